import re
from pathlib import Path

import pytest

from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions, RunOptions
from interop.demo.scenes.catalog import choose
from interop.errors import UsageError
from tests.cli.in_process import interop
from tests.commands import assert_refused

SCENE = """
import dataclasses, pathlib, interop

class Blank(interop.Scene):
    @dataclasses.dataclass(frozen=True)
    class Parameters:
        picture: pathlib.Path | None = None

    def step(self, frame): ...
    def draw(self, view): ...
"""
SNAPSHOT = Path(__file__).parents[2] / "surface/stored/v1/snapshot.npz"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("blank.py").write_text(SCENE)
    Path("b.csv").write_text("m,x,y,z,vx,vy,vz\n1,0,0,0,0,0,0\n1,1,0,0,0,1,0\n")
    Path("link.npz").symlink_to("b.csv")


def checked_options(spec, seed=None, camera=None, **options):
    paths = {
        name: Path(options[name]) for name in options.keys() & {"record", "screenshot", "trace", "config"}
    }
    return RunOptions(choose(spec, seed=seed), DemoOptions(camera), frames=1, **options | paths)


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("nbody:load=b.csv", {"trace": "./b.csv"}),
        ("nbody:load=b.csv,save=link.npz", {}),
        ("nbody:save=s.npz", {"trace": "s.npz"}),
        ("nbody:load=s.npz,save=s.npz", {"trace": "s.npz"}),
        ("simplegl", {"record": "a.mp4", "trace": "a.mp4"}),
        ("simplegl", {"config": "mine.toml", "trace": "mine.toml"}),
        ("simplegl", {"trace": "interop.toml"}),
        ("blank.py", {"trace": "blank.py"}),
        ("blank.py:picture=a.png", {"screenshot": "a.png"}),
    ],
)
def test_an_output_that_is_an_input_or_another_output_is_refused(spec, options):
    with pytest.raises(UsageError, match="which is also"):
        checked_options(spec, **options)


def test_an_output_that_is_a_kernel_of_the_scene_is_refused():
    kernel = "kernel void nothing(global int *unused) {}"
    Path("blank.cl").write_text(kernel)
    constructor = """
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        bridge.program("blank.cl")
"""
    Path("blank.py").write_text(SCENE + constructor)
    done = interop("run", "blank.py", "--frames", 1, "--display", "egl", "--trace", "blank.cl")
    assert_refused(done, 2, "a source file of the scene")
    assert Path("blank.cl").read_text() == kernel


def test_a_read_only_snapshot_is_not_replaced():
    Path("s.npz").touch()
    assert checked_options("nbody:load=s.npz,save=s.npz").choice.parameters.save == Path("s.npz")
    Path("s.npz").chmod(0o444)
    with pytest.raises(UsageError, match="read-only"):
        checked_options("nbody:load=s.npz,save=s.npz")


@pytest.mark.parametrize(
    ("spec", "options", "in_window", "flags"),
    [
        ("simplegl:mesh=4", {"crf": 18, "encoder": "libx264"}, False, "crf encoder"),
        ("simplegl:mesh=4", {"encoder_preset": "slow", "uncapped": True}, False, "encoder-preset uncapped"),
        ("simplegl:mesh=4", {"crf": 10, "uncapped": True, "overlay": True, "camera": "orbit"}, True, ""),
        ("simplegl:mesh=4", {"crf": 10, "record": "a.mp4", "config": "a.toml", "driver": "new"}, False, ""),
        ("simplegl:mesh=4", {"overlay": True, "config": "a.toml", "seed": 0}, False, "overlay config seed"),
        ("simplegl:mesh=4", {"crf": 0, "record": "a.gif", "port": 0}, False, "crf port"),
        ("mandelbrot:zoom=1e9,precision=single", {"camera": "orbit"}, False, "camera zoom"),
        ("nbody:load=b.csv,dust=2,dark_matter=true", {"seed": 0}, False, "dust dark-matter seed"),
        ("nbody:load=b.csv", {}, False, ""),
        ("nbody:bodies=50,tracers=0,dark_matter=true", {"seed": 1}, False, ""),
        (f"nbody:load={SNAPSHOT},tracers=0", {}, False, "tracers"),
    ],
)
def test_a_flag_that_has_no_effect_says_so(bridge, spec, options, in_window, flags):
    asked = checked_options(spec, **options)
    with FrameLoop(bridge, asked.choice, (16, 16), 30) as loop:
        warnings = asked.unused_flag_warnings(loop.scene.demo_info().unused, in_window)
    assert [re.match(r"--(\S+) has no effect: ", warning)[1] for warning in warnings] == flags.split()


def test_the_summary_names_the_transport_of_the_scenes_own_objects():
    done = interop("run", "mandelbrot", "--frames", 1, "--size", "16x16", "--display", "egl", "--crf", 18)
    buffers, textures = re.search(r"Transport  ([\w-]+)(?:; textures (\S+))?", done.stderr).groups()
    assert done.stdout.strip().endswith(f"transport {textures or buffers}")
    assert "warning: --crf has no effect" in done.stderr
