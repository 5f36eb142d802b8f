import dataclasses
import re
import types

import pytest
import typer

import interop
from interop.cli.main import app
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions
from interop.demo.scenes import specs
from interop.demo.scenes.catalog import Choice, choose
from interop.demo.scenes.contract import SceneInfo
from interop.demo.scenes.specs import BUILT_IN
from interop.gate.targets.scene import pinned
from tests.commands import python

NBODY = "model=collision,tracers=0,solver=direct,dt=0.01,steps_per_frame=1,precision=single,renderer=points,dust=0"
# As release 1.0.0 measures them: the full spec, the size, the FPS and the frames of a round.
RELEASED = {
    ("simplegl", "cpu"): ("simplegl:mesh=256,renderer=points", (640, 360), 60, 8),
    ("simplegl", "gpu"): ("simplegl:mesh=1024,renderer=points", (1920, 1080), 60, 60),
    ("simplegl-small", "cpu"): ("simplegl:mesh=32,renderer=points", (64, 36), 60, 8),
    ("simplegl-small", "gpu"): ("simplegl:mesh=256,renderer=points", (320, 180), 60, 60),
    ("simplegl-large", "cpu"): ("simplegl:mesh=384,renderer=points", (640, 360), 60, 8),
    ("simplegl-large", "gpu"): ("simplegl:mesh=2048,renderer=points", (1920, 1080), 60, 60),
    ("nbody", "cpu"): (f"nbody:bodies=4096,{NBODY}", (640, 360), 60, 8),
    ("nbody", "gpu"): (f"nbody:bodies=65536,{NBODY}", (1920, 1080), 60, 60),
    ("particles", "cpu"): ("particles:particles=4096", (640, 360), 60, 8),
    ("particles", "gpu"): ("particles:particles=262144", (1920, 1080), 60, 60),
    ("mandelbrot", "cpu"): ("mandelbrot:samples=1,precision=single", (640, 360), 2, 8),
    ("mandelbrot", "gpu"): ("mandelbrot:samples=2,precision=single", (1920, 1080), 15, 60),
    ("mine.py", "cpu"): ("mine.py", (640, 360), 60, 30),
    ("mine.py", "gpu"): ("mine.py", (1920, 1080), 60, 60),
}
# The parameters that those specs leave at their defaults, which are stored with a run too.
RELEASED_DEFAULTS = {
    "simplegl": {},
    "nbody": {"exposure": 0, "dark_matter": False, "energy": False, "seed": 0},
    "particles": {"seed": 0},
    "mandelbrot": {"real": -0.7756837680090538, "imaginary": 0.1364673682946901, "zoom": 30000},
}


@pytest.mark.parametrize(("name", "device"), RELEASED)
def test_what_is_measured_is_what_the_first_release_measured(name, device):
    made_up_machine = types.SimpleNamespace(cl_gpu=device == "gpu", gl_gpu=device == "gpu")
    scene = pinned.pinned(name, made_up_machine, None, None)
    assert (scene.full_spec, scene.size, scene.fps, scene.round_frames) == RELEASED[name, device]


@pytest.mark.parametrize("name", RELEASED_DEFAULTS)
def test_the_defaults_that_are_measured_are_the_first_releases(name):
    choice = choose(pinned.full_spec(name, on_gpu=False))
    values = dataclasses.asdict(choice.parameters)
    defaults = {key: value for key, value in values.items() if key not in choice.given and value is not None}
    assert defaults == RELEASED_DEFAULTS[name]


def test_the_suite_is_the_first_releases():
    assert pinned.SUITE == ("simplegl-small", "simplegl-large", "nbody", "particles", "mandelbrot")


@pytest.mark.parametrize(
    ("own", "replaced"),
    [("load=a.csv,columns=x,y,z", {"model", "bodies", "dt"}), ("theta=0.3", {"solver"}), ("dust=1", set())],
)
def test_pinned_settings_give_way_to_the_users(own, replaced):
    usual, asked, used = (
        dict(specs.parse(spec).settings)
        for spec in (f"nbody:bodies=4096,{NBODY}", f"nbody:{own}", pinned.full_spec(f"nbody:{own}", False))
    )
    assert used == {key: value for key, value in usual.items() if key not in replaced} | asked


@pytest.mark.parametrize("scene", ["nbody", "mine.py"])
def test_a_list_may_hold_commas(scene):
    assert specs.parse(f"{scene}:columns=x, y,z,dt=1").settings == [("columns", "x,y,z"), ("dt", "1")]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_description_agrees_with_its_scene(name):
    description = BUILT_IN[name]
    assert choose(name).scene_class.Parameters is description.parameters
    assert name in description.benchmarks
    assert name in description.verified  # the gate asks for `scenes/NAME/*`


def test_the_command_line_imports_nothing_heavy():
    done = python(
        "import interop.cli.main, sys; print({'numpy', 'pyopencl', 'moderngl', 'glfw'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n"


def test_a_users_scene_may_give_common_names_a_meaning_of_its_own(bridge):
    class Mine(interop.Scene):
        notes = warnings = marks = save = world = unused = places = prepare = resumed = "the user's own"

        class Parameters:
            save: str = "a.txt"
            save_every: int = 1

        def step(self, frame):
            pass

        def draw(self, view):
            pass

    choice = Choice("mine.py", Mine, Mine.Parameters())
    with FrameLoop(bridge, choice, (8, 8), fps=30, demo=DemoOptions()) as loop:
        loop.frame()
        loop.save()
        assert loop.scene.demo_info() == SceneInfo()
        assert loop.restarts_for({"save": "b.txt"})


def test_help_lists_every_option_under_a_heading_within_80_columns():
    command = typer.main.get_command(app).commands["run"]
    text = command.get_help(typer.Context(command, terminal_width=78))
    listed = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
    assert listed == {"--help", *(flag.opts[0] for flag in command.params if flag.name != "scene")}
    assert max(map(len, text.splitlines())) < 80
    assert "--zoom" in text.partition("The scene mandelbrot:")[2]
