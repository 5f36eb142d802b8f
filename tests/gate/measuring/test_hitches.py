"""Hitches in a real scene, and in a log."""

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments
from interop.gate.measuring.experiments import Inspection
from interop.gate.measuring.turns import Round
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.scene import process
from interop.gate.targets.scene.pinned import pinned
from interop.gate.targets.scene.target import SceneTarget
from tests.cli.in_process import interop
from tests.commands import ROOT, interop_json

pytestmark = pytest.mark.slow


def test_a_hitch_is_traced_to_its_stage(tmp_path):
    spec = str(ROOT / "tests/gate/scenes" / "cubes.py")
    driver = process.identify(Driver(Profile(env={"CUBES_FAULT": "hitches"}), Setup(), 90))
    target = SceneTarget(pinned(spec, driver.environment, (64, 36), None))
    inspection = Inspection(target, [driver], Round(30, 0.01, restart_seconds=0), measurements=[])
    assert experiments.hitch_stage(inspection, longer_by_ms=200) == "draw"


def test_logs_give_the_low_and_the_memory_that_they_hold(tmp_path):
    for label, frame_ms, gibibytes in (("smooth", [10] * 100, 1), ("hitches", [8.6] * 99 + [150], 1.5)):
        rows = "".join(f"{1000 / ms:.3f},{ms},{gibibytes}\n" for ms in frame_ms * 30)
        (tmp_path / f"{label}.csv").write_text(f"fps,frametime,process_rss\n{rows}")
        assert interop("import", f"{label}.csv", "--scene", "game", cwd=tmp_path).returncode == 0
    (scene,) = interop_json("compare", "smooth", "hitches", cwd=tmp_path, code=1)["scenes"]
    assert [
        (metric["name"], round(metric["before"], 1), round(metric["after"], 1)) for metric in scene["metrics"]
    ] == [
        ("low_1", 100, 6.9),
        ("memory", 1024, 1536),
    ]
    assert "once in 100 frames" in scene["cause"]["summary"]
