"""Pictures under real drivers. llvmpipe's LP_PERF makes it draw wrongly.

`texmem` puts one dummy in place of every texture. `no_tex` does much the same, but has no effect in Mesa 25.0.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.commands import assert_refused, interop, interop_json

pytestmark = pytest.mark.slow

PROFILES = """
[drivers.llvmpipe]
[drivers.softpipe]
env = { GALLIUM_DRIVER = "softpipe" }
[drivers.no-textures]
env = { LP_PERF = "texmem" }
[drivers.no-depth]
env = { LP_PERF = "no_depth" }
[drivers.missing]
env = { CUBES_FAULT = "missing" }
[drivers.frozen]
env = { CUBES_FAULT = "frozen" }
"""
QUICK = ("--size", "320x180", "--budget", "0.1", "--threshold", "99", "--on-inconclusive", "pass")


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(Path(__file__).with_name("scenes"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "interop.toml").write_text(PROFILES)
    return tmp_path


@pytest.fixture(autouse=True)
def llvmpipe(bridge):
    if "llvmpipe" not in bridge.gl.info["GL_RENDERER"]:
        pytest.skip("GL is not Mesa's llvmpipe, whose settings make the wrong pictures")


def test_another_rasterizer_draws_the_same_picture(folder):
    done = interop(
        "compare",
        "softpipe",
        "llvmpipe",
        "--scene",
        "cubes.py",
        "--scene",
        "simplegl-small",
        *QUICK,
        "--json",
        cwd=folder,
    )
    assert [each["picture"] for each in json.loads(done.stdout)["scenes"]] == ["same", "same"]


@pytest.mark.parametrize("driver", ["no-textures", "no-depth", "frozen"])
def test_a_wrong_picture_is_broken(folder, driver):
    result = interop_json("compare", "llvmpipe", driver, "--scene", "cubes.py", *QUICK, code=1, cwd=folder)
    assert (result["verdict"], result["scenes"][0]["picture"]) == ("broken", "different")


def test_a_scene_that_does_not_repeat_itself_is_unchecked(folder):
    done = interop("compare", "llvmpipe", "llvmpipe", "--scene", "cubes.py:unseeded=true", *QUICK, cwd=folder)
    assert "does not repeat its own picture" in done.stdout
    assert "broken" not in done.stdout


def test_a_baseline_holds_the_picture_until_the_code_changes_or_it_is_accepted(folder):
    def check(*arguments):
        return json.loads(interop("check", "cubes.py", *QUICK, *arguments, "--json", cwd=folder).stdout)

    check("--accept")
    assert (folder / "interop-baseline.json").stat().st_size < 100_000
    assert check("--driver", "missing")["verdict"] == "broken"
    with (folder / "cubes.glsl").open("a") as shader:
        shader.write("// edited\n")
    (scene,) = check("--driver", "missing")["scenes"]
    assert (scene["picture"], scene["verdict"] != "broken") == ("different", True)
    assert [each["name"] for each in scene["metrics"]] == ["low_1", "first_frame", "build", "memory"]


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
