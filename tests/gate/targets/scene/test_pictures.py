"""Pictures under real drivers. llvmpipe's LP_PERF makes it draw wrongly.

`texmem` puts one dummy in place of every texture. `no_tex` does much the same, but has no effect in Mesa 25.0.
"""

import dataclasses
import math
import shutil

import numpy as np
import pytest

from interop.errors import MachineError
from interop.gate import accept, pipeline
from interop.gate.analysis.criteria import Criteria
from interop.gate.analysis.pictures import judge, spread_percent
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments, schedule
from interop.gate.options import Log, Options
from interop.gate.results import baseline, pictures
from interop.gate.results.run import Setup
from interop.gate.results.store import Store
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver
from interop.gate.targets.scene import process
from interop.gate.targets.scene.pinned import pinned
from interop.gate.targets.scene.target import SceneTarget
from tests import runs
from tests.commands import ROOT, assert_refused, interop, interop_json, python

pytestmark = pytest.mark.slow

PROFILES = """
[drivers.llvmpipe]
[drivers.no-depth]
env = { LP_PERF = "no_depth" }
[drivers.missing]
env = { CUBES_FAULT = "missing" }
"""
DRAW = """
import interop, numpy
drawn = {}
for name, spec in (
    ("particles", "particles:particles=4096"), ("wave", "simplegl:mesh=384,renderer=points"), ("cubes", "cubes.py")
):
    with interop.Player(spec, size=(640, 360)) as player:
        player.step(1)
        drawn[name] = player.picture()
numpy.savez("drawn", **drawn)
"""
QUICK = ("--size", "320x180", "--budget", "0.1", "--threshold", "99", "--frames", "4", "--display", "egl")


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "tests/gate/scenes", tmp_path, dirs_exist_ok=True)
    (tmp_path / "interop.toml").write_text(PROFILES)
    return tmp_path


@pytest.fixture(autouse=True)
def llvmpipe(bridge):
    if "llvmpipe" not in bridge.gl.info["GL_RENDERER"]:
        pytest.skip("GL is not Mesa's llvmpipe, whose settings make the wrong pictures")


def test_another_rasterizer_draws_the_same_pictures_and_a_faulty_one_does_not(folder):
    """Without its depth test, `particles` loses only one edge of its tank, which is a pixel wide."""

    def drawn(**variables):
        done = python(DRAW, cwd=folder, **variables)
        assert done.returncode == 0, done.stderr
        with np.load(folder / "drawn.npz") as file:
            return {scene: pictures.for_run(0, pixels) for scene, pixels in file.items()}

    def differing(earlier, later):
        return [scene for scene in earlier if spread_percent([earlier[scene]], [later[scene]]) > 0.5]

    live = drawn()
    softpipe, no_depth = drawn(GALLIUM_DRIVER="softpipe"), drawn(LP_PERF="no_depth")
    reduced = {scene: pictures.for_baseline(picture) for scene, picture in live.items()}
    assert reduced["particles"].quality < 100
    for earlier in (live, reduced):
        assert differing(earlier, softpipe) == []
        assert {"particles", "cubes"} <= set(differing(earlier, no_depth))
    assert "cubes" in differing(live, drawn(LP_PERF="texmem"))


@pytest.fixture(scope="module")
def driver():
    return process.identify(Driver(Profile(), Setup(display="egl"), 120))


def with_fault(driver, fault):
    """The same drivers, with a fault in the scene. They are spared a second identification."""
    return dataclasses.replace(driver, profile=Profile(fault, {"CUBES_FAULT": fault}))


def cubes(folder, driver, settings=""):
    return SceneTarget(pinned(f"{folder / 'cubes.py'}{settings}", driver.environment, (320, 180), 4))


def test_a_scene_that_does_not_repeat_itself_is_unchecked(folder, driver):
    pair = driver, dataclasses.replace(driver)
    found = judge(
        *next(schedule.quick_looks(cubes(folder, driver, ":unseeded=true"), pair)).measurements, Criteria()
    )
    assert (found.likeness, found.fails) == ("unchecked", False)
    assert "does not repeat its own picture" in found.reason


def test_a_picture_that_cannot_be_stored_is_the_machines_fault(folder, driver):
    with (folder / "cubes.py").open("a") as scene:
        scene.write("import PIL.Image; PIL.Image.init(); PIL.Image.SAVE.pop('WEBP', None)\n")
    with pytest.raises(MachineError, match="picture could not be taken"):
        experiments.inspect(cubes(folder, driver), [driver], math.inf)


def test_a_baseline_holds_the_picture_until_the_code_changes(folder, driver):
    options = Options(
        Store(folder / "runs", pytest.fail), runs.MACHINE, Log(print, print), budget_seconds=0.1
    )
    catalog = Catalog([str(folder / "cubes.py")], size=(320, 180), round_frames=4)
    path = folder / "baseline.json"
    accept.accept_results(pipeline.measure(options, catalog, [driver]), path, even_if_busy=True)
    assert path.stat().st_size < 100_000

    def checked(fault):
        outcome = pipeline.compare(options, catalog, [with_fault(driver, fault)], baseline.read(path))
        return outcome.comparison.scenes[0]

    scene = checked("frozen")
    assert (scene.verdict, scene.picture_detail.frame > 0) == ("broken", True)
    with (folder / "cubes.glsl").open("a") as shader:
        shader.write("// edited\n")
    scene = checked("missing")
    assert (scene.picture, scene.verdict != "broken") == ("different", True)
    assert [metric.name for metric in scene.metrics] == ["low_1", "first_frame", "build", "memory"]


def test_bisect_finds_the_first_wrong_picture(folder):
    result = interop_json(
        "bisect", "llvmpipe", "missing", "no-depth", "--scene=cubes.py", *QUICK, code=1, cwd=folder
    )
    assert (result["last_good"], result["first_bad"]) == ("llvmpipe", "missing")


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--limit", "fps=3"), ("--limit", "memory"), ("--limit", "low_1=100"), ("--picture-tolerance", "a=lot")],
)
def test_a_bad_limit_or_tolerance_is_refused(folder, flag, value):
    assert_refused(interop("compare", "llvmpipe", "llvmpipe", flag, value, cwd=folder), 2, flag)
