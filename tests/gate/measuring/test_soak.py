"""Real drivers, and the fault-injecting layer. Time is judged only where the fault is many times the noise."""

import json

import pytest

from tests.commands import interop, interop_json

pytestmark = pytest.mark.slow

QUICK = ("--size", "64x36", "--frames", 2, "--budget", 6)
HOARDER = """
import interop
class Hoarder(interop.Scene):
    def step(self, frame): pass
    def draw(self, view):
        view.target.clear()
        self.bridge.gl.buffer(reserve=16)
"""
KEEPER = """
import interop
kept, make_buffer = [], interop.Bridge.buffer
def leaky_buffer(*arguments):
    kept.append(object())
    return make_buffer(*arguments)
interop.Bridge.buffer = leaky_buffer
class Keeper(interop.Scene):
    def step(self, frame): pass
    def draw(self, view): view.target.clear()
"""


def kinds(result):
    return {(found["kind"], found["subject"], found["live_objects_grew"]) for found in result["findings"]}


def leaks(result):
    return {found for found in kinds(result) if found[0] == "leak"}


def test_a_drivers_leak_is_found_and_blamed_on_it(injected, tmp_path):
    result = interop_json(
        "soak",
        "simplegl:mesh=64",
        *QUICK,
        "--html",
        "a.html",
        cwd=tmp_path,
        code=1,
        **injected("leak", amount=32),
    )
    assert leaks(result) == {("leak", "memory_bytes", False)}
    assert "a kernel launch" in (tmp_path / "a.html").read_text()


def test_a_steady_slowdown_is_found_in_its_stage(injected):
    done = interop("soak", "simplegl:mesh=16", *QUICK, "--json", **injected("creep", amount=0.3))
    result = json.loads(done.stdout)
    if done.returncode == 3:  # the tests that run beside this one took much more of the cores meanwhile
        assert result["in_doubt"] == "compute"
    else:
        assert (done.returncode, ("slowdown", "compute", False) in kinds(result)) == (1, True)
    assert not leaks(result)


def test_a_scenes_own_leak_is_blamed_on_the_scene(tmp_path):
    (tmp_path / "hoarder.py").write_text(HOARDER)
    assert ("leak", "live_objects", True) in leaks(
        interop_json("soak", "hoarder.py", *QUICK, cwd=tmp_path, code=1)
    )


@pytest.mark.parametrize("planted", [False, True])
def test_churning_leaves_nothing_behind(planted, tmp_path):
    (tmp_path / "keeper.py").write_text(KEEPER)
    done = interop(
        "soak", "keeper.py" if planted else "mandelbrot", *QUICK, "--churn", "--json", cwd=tmp_path
    )
    readings = json.loads(done.stdout)["readings"]
    first, last = readings[len(readings) // 3], readings[-1]
    assert "churn" in last["stage_ms"]
    grown = {name: count - first["resources"][name] for name, count in last["resources"].items()}
    assert (grown["live_objects"], grown["descriptors"], grown["threads"]) == (0, 0, 0)
    # The load decides how many frames run. At least every second one churns, and a few blocks come and go.
    allowed_blocks = 10 + (last["frames"] - first["frames"]) / 10
    assert (grown["python_blocks"] > allowed_blocks) == planted


def test_too_short_a_run_says_so():
    assert "Raise --budget" in interop_json("soak", "simplegl:mesh=16", "--budget", 0.5, code=3)["reason"]
