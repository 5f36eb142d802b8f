import asyncio
import json
import runpy
import signal
import subprocess
import sys
import threading

import imageio.v3 as imageio
import numpy as np
import pytest

import interop
from interop import Player, UsageError
from tests import commands, tools, videos
from tests.cli.in_process import interop_json
from tests.commands import ROOT

SMALL = {"size": (160, 90), "fps": 10}
BINARY = {"mass": [3, 1], "position": [(9, 0, 0), (13, 0, 0)], "velocity": [(0, -0.5, 0), (0, 1.5, 0)]}


class Counter(interop.Scene):
    class Parameters:
        level: float = interop.parameter(0, minimum=0, maximum=1, live=True)
        start: int = 0

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.count = parameters.start

    def step(self, frame):
        self.count += 1

    def draw(self, view):
        view.target.clear(self.parameters.level, self.count / 255, 0)
        view.target.clear(0, 0, 1, viewport=(0, 0, 4, 4))

    def arrays(self):
        return {"count": np.array(self.count)}


@pytest.mark.slow
def test_it_makes_the_commands_frames(tmp_path):
    spec, shot = "nbody:bodies=300,tracers=2000", {"view": "zoom=2", "pace": 2, "caption": "{time}"}
    flags = [word for name, value in shot.items() for word in (f"--{name}", value)]
    flags += ["--size", "160x90", "--fps", 10, "--frames", 5]
    interop_json("run", spec, *flags, "--record", tmp_path / "{frame}.png")
    with Player(spec, **SMALL, **shot) as player:
        assert (player.picture() == imageio.imread(tmp_path / "00001.png")).all()
        player.step(3)
        assert (player.picture() == imageio.imread(tmp_path / "00003.png")).all()
        player.record(tmp_path / "own_{frame}.png", seconds=0.2)
    assert (imageio.imread(tmp_path / "own_00005.png") == imageio.imread(tmp_path / "00005.png")).all()


def test_frames_that_wait_for_the_encoder_are_not_drawn_over(tmp_path):
    with Player(Counter, size=(800, 600), fps=10) as player:  # a frame is more than the pipe holds
        player.record(tmp_path / "{frame}.png", seconds=1.4)
    greens = [np.unique(imageio.imread(file)[:-4, :, 1]).tolist() for file in sorted(tmp_path.glob("*.png"))]
    assert greens == [[count] for count in range(1, 15)]


def test_a_demo_is_the_same_whether_or_not_its_solver_is_timed(monkeypatch):
    def played():
        with Player("nbody:bodies=300,tracers=2000,steps_per_frame=3", **SMALL) as player:
            player.step(5)
            return player.picture(), *player.state().values()

    usual = played()
    monkeypatch.setattr("interop.demo.scenes.nbody.integrators._FRAMES_PER_TIMING", 1)
    assert all(np.array_equal(*pair) for pair in zip(usual, played(), strict=True))


def test_parameters_change_live_or_start_it_again(tmp_path):
    with Player(Counter, **SMALL, start=10) as player, Player(Counter, size=(8, 6)) as other:
        player.step(5)
        other.step(2)
        player.set(level=1)
        picture = player.picture()
        assert (picture.shape, picture[0, 0].tolist(), picture[-1, 0].tolist()) == (
            (90, 160, 3),
            [255, 15, 0],
            [0, 0, 255],
        )
        player.set(start=np.int64(100))
        player.step()
        assert (player.state()["count"], other.picture()[0, 7, 1]) == (101, 2)
        player.record(tmp_path / "a.mp4", seconds=0.4)
        assert (len(videos.frames(tmp_path / "a.mp4")), player.scene.count) == (4, 105)
        for bad, words in [
            ({"level": 2}, "at most 1"),
            ({"start": 0.5}, "whole"),
            ({"lvl": 1}, "level, start"),
        ]:
            with pytest.raises(UsageError, match=words):
                player.set(**bad)
    for use in (player.step, player.picture, player.state, player.set, player.show):
        with pytest.raises(UsageError, match="closed"):
            use()
    player.close()


def test_a_look_at_the_first_frame_changes_nothing(tmp_path):
    with Player("nbody", **SMALL, bodies=BINARY, G=4) as player:
        player.picture()
        player.set(pace=0.5)
        assert player.state()["position"] == pytest.approx(np.array(BINARY["position"]))

    class Short(Counter):
        duration_seconds = 0.5

    with Player(Short, **SMALL) as player:
        player.picture()
        player.record(tmp_path / "{frame}.png")
    assert len(list(tmp_path.iterdir())) == 5


def test_a_step_that_was_cut_short_is_not_saved(tmp_path, monkeypatch):
    with Player("nbody", **SMALL, bodies=BINARY, G=4, save=tmp_path / "s.npz") as player:
        player.step()
        monkeypatch.setattr(player.scene, "step", lambda frame: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            player.step()
    assert not list(tmp_path.iterdir())


def test_setting_where_to_save_keeps_the_run_and_writes_it(tmp_path):
    with Player("nbody", **SMALL, bodies=BINARY, G=4) as player:
        player.step(2)
        reached = player.state()["position"]
        with pytest.raises(UsageError, match="does not exist"):
            player.set(save=tmp_path / "absent/s.npz")
        player.set(save=tmp_path / "s_{frame}.npz", save_every=3)
        assert (player.state()["position"] == reached).all()
        player.step(2)
    assert sorted(file.stem for file in tmp_path.iterdir()) == ["s_00002", "s_00003", "s_00004"]


def test_each_part_of_a_run_is_kept(tmp_path):
    snapshot, video = tmp_path / "s.npz", tmp_path / "a.mp4"
    with Player("nbody", **SMALL, bodies=BINARY, G=4) as player:
        player.set(save=snapshot)
        assert np.allclose(np.load(snapshot)["position"], BINARY["position"])
        player.record(video, seconds=0.2)
        reached = player.state()["position"]
        player.set(G=5)
    assert (np.load(snapshot)["position"] == reached).all()
    with Player("nbody", **SMALL, load=snapshot) as player:
        with pytest.warns(UserWarning, match="a.earlier.mp4"):
            player.record(video, seconds=0.1)
        (tmp_path / "b.mp4").touch()  # as the window's V key claims its name
        player.record(tmp_path / "b.mp4", seconds=0.1)
    assert not (tmp_path / "b.earlier.mp4").exists()
    assert [len(videos.frames(tmp_path / name)) for name in ("a.earlier.mp4", "a.mp4")] == [2, 1]


def test_ctrl_c_costs_neither_the_run_nor_an_earlier_video(tmp_path, monkeypatch):
    (tmp_path / "a.mp4").write_text("old")
    with Player("nbody", **SMALL, bodies=BINARY, G=4, save=tmp_path / "s.npz") as player:
        step = player.scene.step
        monkeypatch.setattr(
            player.scene, "step", lambda frame: (signal.raise_signal(signal.SIGINT), step(frame))
        )
        with pytest.warns(UserWarning, match="ended early"), pytest.raises(KeyboardInterrupt):
            player.record(tmp_path / "a.mp4")
    assert (tmp_path / "a.mp4").read_text() == "old"
    assert len(videos.frames(tmp_path / "a.partial.mp4")) == 1
    assert (tmp_path / "s.npz").exists()


def test_a_dropped_player_closes_and_leaves_the_current_context_current():
    with interop.Bridge.headless() as first, interop.Bridge.headless():
        player, in_another_thread = Player(Counter, **SMALL), [Player(Counter, **SMALL)]
        bridges = player.scene.bridge, in_another_thread[0].scene.bridge
        thread = threading.Thread(target=in_another_thread.clear)
        thread.start()
        thread.join()
        first.buffer(4)
        del player
        assert first.calls.is_current()
        Player(Counter, **SMALL)
    for bridge in bridges:
        with pytest.raises(UsageError, match="closed"):
            bridge.buffer(4)


@pytest.mark.slow
def test_a_player_that_is_open_at_the_programs_end_saves(tmp_path):
    source = "import interop; p = interop.Player('nbody:bodies=50,tracers=0,save=s.npz', (8, 8)); p.step()"
    assert "Traceback" not in commands.python(source, cwd=tmp_path).stderr
    assert np.load(tmp_path / "s.npz")["mass"].shape == (50,)


def test_a_texture_left_out_of_shared_is_refused():
    class Forgetful(runpy.run_path(str(commands.ROOT / "examples/reaction.py"))["Reaction"]):
        def step(self, frame):
            self.react(
                self.bridge.queue, (1, 1), None, self.shared[0], self.bridge.texture((1, 1)), 0, 0, (0, 0)
            )

    with Player(Forgetful, **SMALL) as player, pytest.raises(UsageError, match=r"self\.shared"):
        player.step()


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["reaction.py", "fluid.py:sweeps=3", "attractor.py:points=300"])
def test_an_example_reaches_the_same_moment_at_any_rate_and_pace(scene):
    def shared_after(frames, **timing):
        with Player(f"{commands.ROOT}/examples/{scene}", size=(8, 8), **timing) as player:
            player.step(frames)
            return np.frombuffer(player.scene.shared[0].gl.read(), np.float32)

    assert np.abs(shared_after(1, fps=20, pace=4) - shared_after(9, fps=45)).max() < 0.01


@pytest.fixture(scope="module")
def counter():
    with Player(Counter, **SMALL) as player:
        yield player


@pytest.mark.parametrize(
    "value", [object(), b"a", [[1]], {1: 2}, 1j, True], ids=lambda value: type(value).__name__
)
def test_a_value_of_a_wrong_type_is_a_usage_error(counter, value):
    keywords = ["scene", "size", "fps", "camera", "view", "pace", "caption", "device", "transport"]
    for name in (*keywords, "load", "G"):
        with pytest.raises(UsageError):
            Player(**{"scene": "nbody", name: value})
    for misuse in (
        lambda: counter.step(value),
        lambda: counter.set(level=value),
        lambda: counter.set(pace=value),
        lambda: counter.record(value),
        lambda: counter.record("a.mp4", value),
        lambda: counter.record("a.mp4", crf=value),
    ):
        with pytest.raises(UsageError):
            misuse()


def test_parameters_may_extend_another_scenes_and_an_unused_pace_is_warned_of():
    class Later(Counter):
        elevation_degrees = 110

        class Parameters(Counter.Parameters):
            start: int = 7
            more: int = interop.parameter(3)

    with Player(Later, **SMALL) as player:
        player.step()
        assert (player.scene.count, player.scene.parameters.more) == (8, 3)
    with pytest.warns(UserWarning, match="pace has no effect"):
        Player("nbody", **SMALL, bodies=BINARY, G=4, dt=0.001, steps_per_frame=1, pace=0.25).close()


def test_bodies_go_in_and_come_out_as_arrays_in_the_users_units():
    with Player(
        "nbody", **SMALL, bodies=BINARY | {"name": ["A", "B"]}, G=4, dt=0.001, steps_per_frame=1571
    ) as player:
        assert player.state()["position"] == pytest.approx(np.array(BINARY["position"]))
        player.step(4)  # half of the period, 4π
        half_way = player.state()
        assert half_way["position"] == pytest.approx(np.array([(11, 0, 0), (7, 0, 0)]), abs=0.01)
        assert half_way["mass"].tolist() == [3, 1]
        player.set(bodies=half_way)
        player.step(4)
        assert player.state()["position"] == pytest.approx(np.array(BINARY["position"]), abs=0.01)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"scene": 3}, "subclass"),
        ({"scene": interop.Scene}, "lacks"),
        ({"scene": "nbody", "size": (1, 2, 3)}, "width and a height"),
        ({"scene": "nbody", "bodies": {"mass": [1]}}, "position"),
        ({"scene": "nbody", "bodies": BINARY | {"velocity": [1, 2]}}, r"shape \(2, 3\)"),
        ({"scene": "nbody", "bodies": BINARY | {"mass": [1, np.nan]}}, "index 1"),
        ({"scene": "nbody", "bodies": BINARY | {"color": [(60, 120, 255)] * 2}}, "from 0 to 1"),
        ({"scene": "nbody", "bodies": BINARY, "view": "target=Sun"}, "Nothing in this scene has a name"),
    ],
)
def test_misuse_is_named(arguments, words):
    with pytest.raises(UsageError, match=words):
        Player(**arguments)


def test_a_notebooks_view_gets_frames_between_cells_and_steers(monkeypatch):
    tools.require(modules=["anywidget"])
    from interop.demo.app import player as module
    from interop.demo.app.surfaces import notebook

    shown, sent = [], []
    monkeypatch.setattr(module, "_is_in_notebook", lambda: True)
    monkeypatch.setattr(notebook, "display", shown.append)
    monkeypatch.setattr(
        notebook.Widget, "send", lambda self, text, buffers=None: sent.append(buffers or text)
    )

    async def cells():
        with Player(Counter, **SMALL) as player:
            player.show()
            await asyncio.sleep(0.1)
            assert player.scene.count == 0  # no view has appeared yet
            shown[0]._handle_custom_msg("hello", [])
            while player.scene.count < 5:
                await asyncio.sleep(0.01)
                shown[0]._handle_custom_msg('{"type": "shown"}', [])
            shown[0]._handle_custom_msg(json.dumps({"type": "key", "key": "space", "down": True}), [])
            while not any("paused" in message for message in sent):
                await asyncio.sleep(0.01)
                shown[0]._handle_custom_msg('{"type": "shown"}', [])
            assert player.picture()[5, 5].tolist() == [0, player.scene.count, 0]  # with no overlay

    asyncio.run(cells())
    assert next(message for message in sent if isinstance(message, list))[0].startswith(b"\xff\xd8")


@pytest.mark.slow
def test_show_opens_a_window_and_the_script_goes_on_after_it(desktop):

    script = (
        "import interop\n"
        "player = interop.Player('simplegl:mesh=40', size=(200, 120))\n"
        "player.show()\n"
        "player.step(2)\n"
        "print(player.picture().shape)\n"
    )
    options = {"env": commands.environment(**desktop.variables), "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **options) as process:
        try:
            window = desktop.window(process)
            window.xdotool("windowsize", window.id, 300, 200)
            window.shows(lambda picture: picture.shape[:2] == (200, 300) and picture.max() > 100)
            window.press("q")
            assert (process.communicate()[0], process.returncode) == ("(120, 200, 3)\n", 0)
        finally:
            process.kill()


@pytest.mark.slow
def test_a_refused_target_changes_nothing_and_a_new_frame_of_reference_is_followed(tmp_path):
    def target(player):
        return player._loop.camera.asked_pose.target or player._loop.camera.targets.default

    with Player("nbody", load=ROOT / "examples/solar.csv", G=39.478, size=(64, 36)) as player:
        player.set(view={"target": "Earth"})
        player.run_until(0.05)
        for change in ({"energy": True}, {"frame_of": "Mars"}):
            with pytest.raises(UsageError, match="Nope"):
                player.set(view={"target": "Nope"}, **change)
        assert (player.time, player.scene.parameters.frame_of) == (pytest.approx(0.05), None)
        player.save(tmp_path / "earth.npz")
        player.set(frame_of="Mars")
        player.step()
        assert target(player) == "Mars"
    with Player("nbody", load=tmp_path / "earth.npz", frame_of="Mars", size=(64, 36)) as player:
        player.step()
        assert target(player) == "Mars"
