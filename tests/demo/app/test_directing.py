"""A demo's loop: live parameters, the pace, marks and anti-aliasing."""

import contextlib
import math

import moderngl
import numpy as np
import pytest

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions
from interop.demo.gravity import loading, reference
from interop.demo.render.annotations import Annotations
from interop.demo.render.poses import Pose
from interop.demo.render.view import Marker, UserUnits, project
from interop.demo.scenes.catalog import Choice, choose
from interop.video import stills

SUN_AND_PLANETS = [
    ("Sun", 1, 0),
    ("Inner", 1e-7, 0.4),
    ("Earth", 3e-6, 1),
    ("Giant", 1e-3, 5),
    ("Far", 5e-5, 30),
]


@pytest.fixture
def demo(bridge):
    with contextlib.ExitStack() as stack:

        def start(scene, size=(160, 90), fps=10, **asked):
            choice = choose(scene) if isinstance(scene, str) else Choice("own", scene, scene.Parameters())
            return stack.enter_context(FrameLoop(bridge, choice, size, fps, demo=DemoOptions(**asked)))

        yield start


def planets(folder, **columns):
    lines = [",".join(["name,mass,x,y,vx,vy", *columns])]
    for row, (name, mass, radius) in enumerate(SUN_AND_PLANETS):
        speed = radius and math.tau / radius**0.5
        lines.append(
            ",".join(
                map(str, [name, mass, radius, 0, 0, speed, *(values[row] for values in columns.values())])
            )
        )
    (folder / "planets.csv").write_text("\n".join(lines))
    return folder / "planets.csv"


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["points", "splat"])
def test_live_parameters_change_the_forces_and_the_picture_as_the_run_goes_on(demo, renderer):
    loop = demo(f"nbody:bodies=700,tracers=300,renderer={renderer}")
    loop.run(3)
    scene, before, simulation = loop.scene, stills.pixels(loop.canvas), loop.scene._integrator.simulation
    state = simulation.state()
    loop.change({"dark_matter": True, "softening": 1.0, "theta": 0.1})
    loop.frame(advance=False)
    assert (loop.scene, loop.number) == (scene, 3)
    assert (simulation.state().position == state.position).all()
    assert simulation.accelerations() == pytest.approx(reference.accelerations(state, 1.0), abs=1e-3)
    assert np.abs(stills.pixels(loop.canvas).astype(int) - before).mean() > 2
    loop.run(2)
    assert [check for check in loop.verify() if not check.passed] == []
    assert "softening was changed" in loop.scene.demo_info().warnings[0]
    loop.change({"bodies": 500})
    assert (loop.scene is not scene, loop.number, loop.parameters.softening) == (True, 0, 1.0)


def test_a_change_of_pace_goes_on_from_the_same_moment(demo):
    loop = demo("nbody:bodies=50,tracers=0")
    loop.run(4)
    loop.set_pace(0.25)
    loop.run(8)
    assert loop.seconds == pytest.approx(0.6)
    assert loop.scene.summary()["time"] == pytest.approx(0.6 * 7.5)


@pytest.mark.parametrize("scene", ["simplegl:mesh=40", "particles:particles=100", "mandelbrot"])
def test_slow_motion_shows_the_same_action(demo, scene):
    def after(frames, pace):
        loop = demo(scene, pace=pace)
        loop.run(frames)
        return stills.pixels(loop.canvas)

    # These two draw a frame at its start, and the spheres at its end.
    frames = 8 if scene.startswith("particles") else 5
    assert np.abs(after(2, None).astype(int) - after(frames, 0.25)).mean() < 0.1


def test_planets_are_named_on_their_trails_at_a_pace_that_can_be_followed(demo, tmp_path):
    loop = demo(f"nbody:load={planets(tmp_path)},G=39.478", size=(640, 360), view=Pose(target="earth"))
    loop.run(10)
    marks = {mark.label: mark for mark in loop.scene.demo_subjects().markers}
    assert loop.time.text == "0.32 years"  # the innermost year of 0.25 takes most of a second
    assert marks["Sun"].size > marks["Giant"].size > marks["Earth"].size > marks["Inner"].size
    from_sun = np.linalg.norm(marks["Giant"].trail - marks["Sun"].position, axis=1) * loop.camera.units.length
    assert from_sun == pytest.approx(5, rel=0.01)
    view = loop.camera.view(loop.canvas)
    assert project(view, marks["Earth"].position[None])[0][0] == pytest.approx((320, 180), abs=0.1)
    loop.run(25)  # for the trails to grow
    marked = stills.pixels(loop.canvas)
    for name in ("labels", "trails"):
        loop.change({name: False})
        loop.frame(advance=False)
        plainer = stills.pixels(loop.canvas)
        assert (np.abs(marked.astype(int) - plainer).max(axis=2) > 30).sum() > 100
        marked = plainer


def test_a_comet_leaves_the_sun_in_the_picture(demo, tmp_path):
    table = planets(tmp_path)
    table.write_text("\n".join([*table.read_text().splitlines()[:4], "Comet,1e-12,35,0,0,0.25"]))
    loop = demo(f"nbody:load={table},G=39.478", size=(320, 180), fps=2)
    for frames in (1, 13):
        loop.run(frames)
        inner = np.array(
            [mark.position for mark in loop.scene.demo_subjects().markers if mark.label != "Comet"]
        )
        places, _ = project(loop.camera.view(loop.canvas), inner)
        assert ((places > 0) & (places < (320, 180))).all()


def test_more_trails_than_sixteen_bits_can_index_are_all_drawn(demo):
    loop = demo("simplegl:mesh=2", size=(1280, 720))
    loop.run(1)
    view, along = loop.camera.view(loop.canvas), np.linspace(-0.5, 0.5, 300)
    trails = [
        np.column_stack([along, 0 * along + height, 0 * along]) for height in np.linspace(-0.5, 0.5, 80)
    ]
    loop.canvas.clear()
    with contextlib.closing(Annotations(loop.bridge.gl)) as annotations:
        annotations.draw(
            view, [Marker(trail[-1], (1, 1, 1), 1, "", trail) for trail in trails], None, UserUnits()
        )
    x, y = project(view, np.array([trail[-9] for trail in trails]))[0].astype(int).T
    assert stills.pixels(loop.canvas)[719 - y, x].min() > 60


def test_a_files_radii_and_colours_are_drawn(demo, tmp_path):
    path = planets(tmp_path, Radius=[1, 1, 1, 1, 2], Colour=["red", "Sky Blue", "#0f0", "", "gold"])
    loop = demo(f"nbody:load={path},G=39.478")
    loop.run(1)
    marks = {mark.label: mark for mark in loop.scene.demo_subjects().markers}
    assert marks["Far"].size == pytest.approx(2 * marks["Sun"].size)
    assert [int(np.argmax(marks[name].color)) for name in ("Sun", "Earth", "Inner")] == [0, 1, 2]


def test_a_colour_index_is_no_colour_and_costs_only_a_warning(tmp_path):
    model = loading.load(planets(tmp_path, color=[0.65] * 5, radius=[1] * 5), G=39.478)
    assert (model.looks.color, len(model.looks.radius)) == (None, 5)
    assert "line 2: '0.65' is not a colour" in model.warnings[0]
    assert "Left out: 1 column (color)." in model.notes


class Triangle(interop.Scene):
    uses_depth = True

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        corner = "gl_Position = vec4(gl_VertexID % 2 * 1.7 - 0.8, gl_VertexID * 0.8 - 0.9, 0, 1);"
        program = bridge.gl.program(
            f"#version 330\nvoid main() {{ {corner} }}",
            "#version 330\nout vec4 c; void main() { c = vec4(1); }",
        )
        self.array = bridge.gl.vertex_array(program, [])

    def step(self, frame):
        pass

    def draw(self, view):
        view.target.clear()
        self.bridge.gl.enable_only(moderngl.DEPTH_TEST if self.uses_depth else moderngl.NOTHING)
        self.array.render(vertices=3)
        self.read = np.frombuffer(view.target.read(), np.uint8)


class Flat(Triangle):
    uses_depth = False


class Declining(Triangle):
    antialias = False


class Copying(Triangle):
    def draw(self, view):
        super().draw(view)
        self.copy = getattr(self, "copy", None) or self.bridge.gl.texture(view.size, 4)
        self.bridge.gl.copy_framebuffer(self.copy, view.target)


@pytest.mark.parametrize(
    ("scene", "is_smooth"), [(Triangle, True), (Flat, False), (Declining, False), (Copying, False)]
)
def test_a_mesh_is_antialiased_in_a_demo_where_that_harms_nothing(demo, scene, is_smooth):
    loop = demo(scene)
    loop.run(2)
    levels = np.unique(stills.pixels(loop.canvas))
    assert (len(levels) > 2) == is_smooth
    assert (np.unique(loop.scene.read) == levels).all()


def test_a_measured_mesh_is_left_as_it_is(bridge):
    with FrameLoop(bridge, Choice("own", Triangle, Triangle.Parameters()), (160, 90), 10) as loop:
        loop.run(2)
        assert np.unique(stills.pixels(loop.canvas)).tolist() == [0, 255]


def test_the_waves_demo_has_no_moire(demo):
    def roughness(spec):
        loop = demo(spec, size=(427, 240))
        loop.run(1)
        green = stills.pixels(loop.canvas)[..., 1].astype(float)
        return np.quantile(np.abs(np.diff(green, 2, axis=0))[green[1:-1] > 40], 0.75)

    assert roughness("simplegl") < roughness("simplegl:mesh=256,renderer=points") / 10


class SetOnce(Flat):
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        bridge.gl.enable_only(moderngl.BLEND)
        bridge.gl.blend_func = moderngl.ZERO, moderngl.SRC_COLOR

    def draw(self, view):
        view.target.clear(0.2, 0.2, 0.2)
        self.array.render(vertices=3)

    def close(self):
        self.bridge.gl.enable_only(moderngl.NOTHING)


def test_a_caption_is_drawn_and_leaves_the_scenes_gl_state_alone(demo):
    loop = demo(SetOnce, size=(320, 180), caption="{frame}")
    loop.run(3)
    picture = stills.pixels(loop.canvas)
    assert picture[150:, :30].max() > 200
    assert np.unique(picture[:140]).tolist() == [51]
