"""What `check` overlaps on a large machine, which this one is made to pass for."""

import psutil
import pytest

from interop.gate import check
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import host
from interop.gate.measuring.driver import Driver
from interop.gate.measuring.session import Session
from interop.gate.results.store import Store
from interop.gate.targets.scene import process
from tests.commands import until

pytestmark = pytest.mark.slow


def test_the_same_is_verified_and_inspected_and_no_process_is_left(tmp_path, monkeypatch):
    def session():
        store = Store(tmp_path / "runs", pytest.fail)
        return Session(store, host.this_machine(), notes.append, notes.append, budget_seconds=1)

    def start(driver, scene, profiling=False, cold=False):
        if profiling:
            notes.append("an inspection starts")
        return real_start(driver, scene, profiling, cold)

    notes, real_start, path = [], process.start, tmp_path / "baseline.json"
    earlier_children = set(psutil.Process().children())
    monkeypatch.setattr(Driver, "has_room_for_many", False)
    before = check.accept(session(), ["simplegl-small"], path, Profile(), even_if_busy=True).after
    notes.clear()
    monkeypatch.setattr(Driver, "has_room_for_many", True)
    monkeypatch.setattr(process, "start", start)
    outcome = check.against_baseline(session(), [], path, Profile())

    assert notes.count("an inspection starts") == 1
    assert notes.index("an inspection starts") < notes.index("Verifying sharing and the scenes")
    assert outcome.after.checks == before.checks
    assert outcome.comparison.scenes[0].picture == "same"
    until(lambda: set(psutil.Process().children()) <= earlier_children)
