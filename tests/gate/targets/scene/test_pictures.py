"""Pictures under real drivers. llvmpipe's LP_PERF makes it draw wrongly.

`texmem` puts one dummy in place of every texture. `no_tex` does much the same, but has no effect in Mesa 25.0.
"""

import json
import shutil

import numpy as np
import pytest

from interop.gate.analysis.pictures import spread_percent
from interop.gate.results import pictures
from tests.commands import ROOT, assert_refused, interop, interop_json, python

pytestmark = pytest.mark.slow

PROFILES = """
[drivers.llvmpipe]
[drivers.no-depth]
env = { LP_PERF = "no_depth" }
[drivers.missing]
env = { CUBES_FAULT = "missing" }
[drivers.frozen]
env = { CUBES_FAULT = "frozen" }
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
QUICK = ("--size", "320x180", "--budget", "0.1", "--threshold", "99", "--on-inconclusive", "pass")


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
    baseline = {scene: pictures.for_baseline(picture) for scene, picture in live.items()}
    assert baseline["particles"].quality < 100
    for earlier in (live, baseline):
        assert differing(earlier, softpipe) == []
        assert {"particles", "cubes"} <= set(differing(earlier, no_depth))
    assert "cubes" in differing(live, drawn(LP_PERF="texmem"))


def test_a_scene_that_does_not_repeat_itself_is_unchecked(folder):
    done = interop("compare", "llvmpipe", "llvmpipe", "--scene", "cubes.py:unseeded=true", *QUICK, cwd=folder)
    assert "does not repeat its own picture" in done.stdout
    assert "broken" not in done.stdout


def test_a_picture_that_cannot_be_stored_is_the_machines_fault(folder):
    with (folder / "cubes.py").open("a") as scene:
        scene.write("import PIL.Image; PIL.Image.init(); PIL.Image.SAVE.pop('WEBP', None)\n")
    done = interop("compare", "llvmpipe", "missing", "--scene", "cubes.py", *QUICK, cwd=folder)
    assert_refused(done, 4, "picture could not be taken")


def test_a_baseline_holds_the_picture_until_the_code_changes_or_it_is_accepted(folder):
    def check(*arguments):
        return json.loads(interop("check", "cubes.py", *QUICK, *arguments, "--json", cwd=folder).stdout)

    check("--accept")
    assert (folder / "interop-baseline.json").stat().st_size < 100_000
    result = check("--driver", "frozen")
    assert (result["verdict"], result["scenes"][0]["picture_detail"]["frame"] > 0) == ("broken", True)
    with (folder / "cubes.glsl").open("a") as shader:
        shader.write("// edited\n")
    (scene,) = check("--driver", "missing")["scenes"]
    assert (scene["picture"], scene["verdict"] != "broken") == ("different", True)
    assert [metric["name"] for metric in scene["metrics"]] == ["low_1", "first_frame", "build", "memory"]


def test_bisect_finds_the_first_wrong_picture(folder):
    (folder / "interop.toml").write_text(PROFILES + "[drivers.again]\n")
    profiles = "llvmpipe", "again", "missing", "no-depth"
    result = interop_json("bisect", *profiles, "--scene", "cubes.py", *QUICK[:-2], code=1, cwd=folder)
    assert (result["last_good"], result["first_bad"]) == ("again", "missing")


@pytest.mark.parametrize(
    ("flag", "value"),
    [("--limit", "fps=3"), ("--limit", "memory"), ("--limit", "low_1=100"), ("--picture-tolerance", "a=lot")],
)
def test_a_bad_limit_or_tolerance_is_refused(folder, flag, value):
    assert_refused(interop("compare", "llvmpipe", "llvmpipe", flag, value, cwd=folder), 2, flag)
