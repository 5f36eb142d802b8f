from types import SimpleNamespace

import pytest

from interop.gate.measuring import host


def test_load_is_what_others_use_of_our_cores(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(host.hardware, "cores", lambda: [0, 1])
    monkeypatch.setattr(host, "time", SimpleNamespace(perf_counter=lambda: now.seconds))
    monkeypatch.setattr(host.psutil, "cpu_times", lambda percpu: [SimpleNamespace(user=now.seconds)] * 8)
    monkeypatch.setattr(
        host.psutil, "Process", lambda: SimpleNamespace(cpu_times=lambda: (1.2 * now.seconds, 0))
    )
    load = host.Load([])
    now.seconds = 100
    assert load.others_share() == pytest.approx(0.4, abs=0.001)
