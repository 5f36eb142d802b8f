"""Hitches in a real scene, and in a log."""

import math
from pathlib import Path

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring.session import Session
from interop.gate.results.store import Store
from tests import runs
from tests.commands import interop, interop_json

pytestmark = pytest.mark.slow


def test_a_hitch_is_traced_to_its_stage(tmp_path):
    spec = str(Path(__file__).with_name("scenes") / "cubes.py")
    session = Session(Store(tmp_path, print), runs.MACHINE, print, print, size=(64, 36))
    driver = session.identify(session.driver(Profile(env={"CUBES_FAULT": "hitches"})), [spec])
    (workload,) = session.workloads([spec], driver)
    assert workload.inspect([driver], math.inf).hitch_stage(longer_by_ms=200) == "draw"


def test_logs_give_the_low_and_the_memory_that_they_hold(tmp_path):
    for label, frame_ms, gibibytes in (("smooth", [10] * 100, 1), ("hitches", [8.6] * 99 + [150], 1.5)):
        rows = "".join(f"{1000 / ms:.3f},{ms},{gibibytes}\n" for ms in frame_ms * 30)
        (tmp_path / f"{label}.csv").write_text(f"fps,frametime,process_rss\n{rows}")
        assert interop("import", f"{label}.csv", "--scene", "game", cwd=tmp_path).returncode == 0
    (scene,) = interop_json("compare", "smooth", "hitches", cwd=tmp_path, code=1)["scenes"]
    assert [
        (each["name"], round(each["before"], 1), round(each["after"], 1)) for each in scene["metrics"]
    ] == [
        ("low_1", 100, 6.9),
        ("memory", 1024, 1536),
    ]
    assert "once in 100 frames" in scene["cause"]["summary"]
