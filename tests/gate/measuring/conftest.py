from types import SimpleNamespace

import pytest

from interop.gate.measuring import experiments, schedule


@pytest.fixture
def clock(monkeypatch):
    """A simulated clock, on a simulated machine with no other load."""
    now = SimpleNamespace(seconds=0)
    quiet = SimpleNamespace(control_ms=lambda: 1, Load=lambda pids: SimpleNamespace(others_share=lambda: 0))
    monkeypatch.setattr(experiments, "host", quiet)
    for module in (experiments, schedule):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now
