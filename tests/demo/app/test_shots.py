"""A clip of several shots, from one Player."""

import runpy

import imageio.v3 as imageio
import numpy as np
import pytest

import interop
from interop import Player, UsageError
from interop.demo.render import text
from interop.demo.render.poses import Pose
from interop.demo.scenes.contract import SceneTime
from tests import commands, videos
from tests.demo.app.test_player import SMALL, Counter

# On a circle, at a quarter of a radian in a unit of time.
BINARY = {
    "name": ["Castor", "Pollux"],
    "mass": [3, 1],
    "position": [(9, 0, 0), (13, 0, 0)],
    "velocity": [(0, -0.25, 0), (0, 0.75, 0)],
}


def pose(player):
    return player._loop.camera.pose()


def test_run_until_ends_on_the_time_and_keeps_the_pace():
    with Player("nbody", bodies=BINARY, **SMALL) as player:
        player.picture()
        assert player.time == 0
        for end in (1e-4, 2.5, 2.5, 7):
            player.run_until(end)
            assert player.time == pytest.approx(end, rel=1e-12)
        heavy, light = player.state()["position"]
        assert light - heavy == pytest.approx([4 * np.cos(7 / 4), 4 * np.sin(7 / 4), 0], abs=1e-6)
        assert player._loop.pace == 1
        with pytest.raises(UsageError, match="already at time 7"):
            player.run_until(-100)


@pytest.mark.parametrize(
    ("steps", "reached"), [({}, 0.537), ({"dt": 0.01}, 0.54), ({"dt": 0.01, "steps_per_frame": 20}, 0.6)]
)
def test_a_fixed_step_is_not_shortened(steps, reached):
    with Player("nbody", model="plummer", bodies=50, **steps, **SMALL) as player:
        player.run_until(0.537)
        assert player.time == pytest.approx(reached)


def test_other_scenes_count_seconds():
    with Player(Counter, **SMALL) as player:
        player.run_until(0.3)
        assert (player.time, player.state()["count"]) == (pytest.approx(0.3), 3)
        with pytest.raises(UsageError, match="Counter has no snapshots"):
            player.save("never.npz")


def test_save_writes_this_moment_once(tmp_path):
    with Player("nbody", bodies=BINARY, save=tmp_path / "{frame}.npz", save_every=1, **SMALL) as player:
        player.picture()
        player.save(tmp_path / "start.npz")
        player.run_until(0.01)
        player.save(tmp_path / "later.npz")
        state = player.state()
        player.step()
        with pytest.raises(UsageError, match=r"\.npz"):
            player.save(tmp_path / "later.png")
    for name, time, position in [
        ("start", 0, BINARY["position"]),
        ("later", 0.01, state["position"]),
        ("00001", 0.01, state["position"]),
    ]:
        with Player("nbody", load=tmp_path / f"{name}.npz", **SMALL) as resumed:
            assert (resumed.time, resumed._loop.pace) == (pytest.approx(time), 1)
            assert (resumed.state()["position"] == position).all()
            assert resumed.picture().max() > 100


def test_every_stepped_frame_goes_into_the_recording_across_restarts(tmp_path):
    with Player(Counter, **SMALL) as player, Player(Counter, **SMALL) as other:
        with player.recording(tmp_path / "{frame}.png"):
            player.picture()
            player.step(2)
            player.set(start=100)
            player.picture()
            player.run_until(0.2)
            other.step()
        player.step()
        with pytest.warns(UserWarning, match="No frame was stepped"), player.recording(tmp_path / "a.mp4"):
            pass
    assert [imageio.imread(file)[0, 0, 1] for file in sorted(tmp_path.iterdir())] == [1, 2, 101, 102]


def test_closing_the_player_finishes_its_recording(tmp_path):
    player = Player(Counter, **SMALL)
    with player.recording(tmp_path / "a.mp4"):
        player.step(3)
        player.close()
    assert len(videos.frames(tmp_path / "a.mp4")) == 3


def test_a_view_changes_only_the_keys_that_it_has_and_restarts_nothing():
    with Player("nbody", bodies=BINARY, camera="orbit", view={"distance": np.float32(20)}, **SMALL) as player:
        player.step(5)
        scene, time = player.scene, player.time
        player.set(view={"target": "Pollux"})
        assert (player.scene, player.time) == (scene, time)
        assert (pose(player).azimuth, pose(player).distance) == (12, 20)
        assert pose(player).target == pytest.approx(player.state()["position"][1], abs=1e-2)

        player.set(view={"azimuth": 90, "target": np.arange(3)})
        player.step(5)
        assert (pose(player).azimuth, pose(player).target) == (102, (0, 1, 2))
        player.set(camera="still", view="elevation=5")
        player.step(5)
        still = Pose(azimuth=102, elevation=5, distance=20, target=(0, 1, 2))
        assert pose(player) == still

        for view, words in [({"target": "Vega"}, "Castor, Pollux"), ({"zom": 2}, "zom"), (3, "dict")]:
            with pytest.raises(UsageError, match=words):
                player.set(view=view, caption="Refused")
        assert (pose(player), player._loop.demo.caption) == (still, None)
        player.set(view={"distance": None})
        assert (pose(player).elevation, pose(player).distance != 20) == (5, True)
        player.set(view=None)
        assert (pose(player).azimuth, pose(player).elevation) == (0, scene.elevation_degrees)


def test_keyframes_count_from_when_they_are_set_and_a_view_ends_them(tmp_path):
    keyframes = "[[keyframe]]\nseconds = 0\nazimuth = 10\n[[keyframe]]\nseconds = 1\nazimuth = 50"
    (tmp_path / "turn.toml").write_text(keyframes)
    with Player(Counter, **SMALL) as player:
        player.step(30)
        player.set(camera=tmp_path / "turn.toml")
        player.step(5)
        assert pose(player).azimuth == 30
        player.set(view={"elevation": 60})
        player.step(5)
        assert (pose(player).azimuth, pose(player).elevation) == (30, 60)


def test_a_caption_comes_and_goes():
    with Player(Counter, **SMALL) as player:
        player.step()
        plain = player.picture()
        with pytest.warns(UserWarning, match=r"shows \{tiem\} as it is"):
            player.set(caption="Day {tiem}")
        assert (player.picture() != plain).any()
        player.set(caption=None)
        assert (player.picture() == plain).all()


def test_a_scenes_own_parameter_may_be_called_view():
    class Sided(Counter):
        class Parameters(Counter.Parameters):
            view: str = interop.parameter("front", live=True)

    with Player(Sided, **SMALL) as player:
        player.set(view="back")
        assert player.scene.parameters.view == "back"


def test_a_format_takes_the_place_of_the_unit():
    time = SceneTime(value=0.5, per_frame=0.1, text="2.37 years", number=2.37)
    assert text.fill_caption("{time}, {time:.1f}, {frame:03}", time, 7) == "2.37 years, 2.4, 007"
    assert text.caption_warnings("{time:.1f} {frame} x_{0}") == []
    for mistyped in ("{t}", "{Time}", "{time.0f}", "{time:.0f", "{:.0f}", "{}", "{ time }"):
        assert mistyped in text.caption_warnings(mistyped)[0]
    for refused in ("{time:d}", "{time:days}", "{frame:.1}", "{time:999999999}"):
        with pytest.raises(UsageError, match="no format that suits it"):
            text.check_caption(refused)


@pytest.mark.slow
def test_the_example(tmp_path, monkeypatch):
    class Quick(Player):
        def __init__(self, scene, size, fps, **options):
            super().__init__(scene, (160, 90), 4, **options)

        def set(self, **values):
            super().set(**values | ({"bodies": 300, "tracers": 3000} if "bodies" in values else {}))

    monkeypatch.setattr(interop, "Player", Quick)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(commands.ROOT / "examples/clip.py")
    frames = videos.frames(tmp_path / "clip.mp4")
    assert len(frames) > 120
    assert frames[:, :70].max(axis=(1, 2, 3)).min() > 100  # above the caption
    assert frames[-1].mean() > 1.5 * frames[0].mean()


def test_bodies_that_lack_the_cameras_target_are_refused():
    with Player("nbody", bodies=BINARY, view={"target": "Pollux"}, **SMALL) as player:
        player.step()
        with pytest.raises(UsageError, match="'Pollux' is not the name"):
            player.set(bodies=BINARY | {"name": ["Alcor", "Mizar"]})
        player.set(bodies=BINARY | {"name": ["Alcor", "Mizar"]}, view={"target": "Mizar"})
        player.step()
        assert pose(player).target == pytest.approx(player.state()["position"][1], abs=1e-2)
