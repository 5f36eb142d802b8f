"""Made-up workers that never answer, each for another reason."""

import pytest

from interop.system import hangs, workers

SPIN = "while :; do :; done"


def ask(monkeypatch, script):
    monkeypatch.setattr(hangs, "_STILL_SECONDS", 0.3)
    monkeypatch.setattr(workers, "interpreter", lambda *_: (["/bin/sh", "-c", script], {}))
    return hangs.ask("made-up", None, dict, 1.5)


def test_a_worker_that_sleeps_has_hung(monkeypatch):
    assert ask(monkeypatch, "exec /bin/sleep 600").how == "hung"


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", [SPIN, f"({SPIN}) & wait", "kill -STOP $$"], ids=["working", "its child works", "given no core"]
)
def test_a_worker_that_is_only_slow_is_not_determined(monkeypatch, script):
    answer = ask(monkeypatch, script)
    assert (answer.determined, answer.ended.status) == (False, None)
    assert "hung" not in answer.how


def test_a_worker_that_spins_for_long_has_hung(monkeypatch):
    monkeypatch.setattr(hangs, "_SPINNING_CPU_SECONDS", 0.01)
    assert ask(monkeypatch, SPIN).how == "hung"
