"""What a live viewer does on any surface. test_window.py and test_serve.py have the real surfaces."""

import shlex

import imageio.v3 as imageio
import numpy as np
import pytest

import interop
from interop import InputEvent
from interop.video.encoder import Encoder
from tests import videos
from tests.cli.in_process import interop_json
from tests.demo.app.scripted import viewing


class EventList(interop.Scene):
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.events = []

    def step(self, frame):
        pass

    def draw(self, view):
        pass

    def on_input(self, event):
        self.events.append((event.kind, event.button))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("saving", "numbers"), [("", [1, 2, 1, 2]), (",save=a.npz", [1, 2, 3, 4])])
def test_the_collision_starts_again_when_it_is_over_unless_it_is_saved(bridge, saving, numbers):
    with viewing(bridge, f"nbody:bodies=40,tracers=200{saving}", fps=0.2) as live:
        frames = [(live.send(), live.loop.number) for _ in numbers]
    assert [number for _, number in frames] == numbers
    assert np.array_equal(frames[0][0], frames[2][0]) == (not saving)


def test_a_scene_that_lists_no_kinds_gets_only_keys_scrolls_and_left_drags(bridge):
    with viewing(bridge, EventList) as live:
        kinds = ("move", "press", "drag", "release", "scroll", "key", "key_release")
        live.send(*map(InputEvent, kinds), InputEvent("drag", button="right"))
        assert live.loop.scene.events == [("drag", "left"), ("scroll", "left"), ("key", "left")]


@pytest.mark.slow
def test_the_printed_command_and_the_keyframe_give_the_view_on_the_screen(bridge, tmp_path):
    with viewing(bridge, "particles:particles=300", (160, 100), fps=30) as live:
        live.press("down", "space")
        assert "paused | pace 0.71" in live.title
        shown = live.press("right")
        for event in (
            InputEvent("drag", dx=0.4, dy=-0.1),
            InputEvent("drag", dx=-0.3, dy=-0.2, button="right"),
            InputEvent("scroll", dy=2),
        ):
            before, shown = shown, live.send(event)
            assert not np.array_equal(before, shown)
        live.press("c", "k")
    command, added = live.messages
    arguments = shlex.split(command)[1:]
    place = arguments.index("--camera")
    keyframed = [*arguments[:place], *added.split()[-2:], *arguments[place + 4 :]]
    for words in (arguments, keyframed):
        interop_json(*words)
        assert np.abs(imageio.imread(tmp_path / "view.png") - shown).mean() < 0.3


def test_the_printed_command_leads_to_where_the_mandelbrot_set_was_steered(bridge, tmp_path):
    with viewing(bridge, "mandelbrot:samples=1", (96, 54)) as live:
        live.send()
        shown = live.send(InputEvent("scroll", x=-0.2, y=0.1, dy=9))
        live.press("c")
    assert interop_json(*shlex.split(live.messages[0])[1:])["warnings"] == []
    assert np.abs(imageio.imread(tmp_path / "view.png") - shown).mean() < 1


def test_a_video_of_a_paused_scene_has_the_orbit(bridge, tmp_path):
    with viewing(bridge, "simplegl:mesh=40", fps=30) as live:
        live.press("space", "v")
        for _ in range(3):
            live.send(InputEvent("drag", dx=0.3))
        live.press("v")
        assert live.loop.number == 1
    (video,) = tmp_path.glob("captures/*")
    frames = videos.frames(video).astype(int)
    assert (len(frames), list(live.status.files)) == (4, [video.name])
    assert np.abs(np.diff(frames, axis=0)).max(axis=(1, 2, 3)).min() > 50


def test_a_still_that_cannot_be_saved_costs_only_a_warning(bridge, tmp_path):
    (tmp_path / "captures").touch()
    with viewing(bridge, EventList) as live:
        live.press("s")
    assert "Cannot make the folder" in live.messages[0]


@pytest.mark.filterwarnings("error")
def test_a_video_that_fails_costs_only_a_warning(bridge, tmp_path, monkeypatch):
    def fail_as_if_full(encoder):
        raise interop.MachineError("The disk is full.")

    with viewing(bridge, EventList) as live:
        live.press("v")
        assert "recording" in live.title
        monkeypatch.setattr(Encoder, "wait_for_room", fail_as_if_full)
        live.send()
        live.press("space")
        assert ("recording" in live.title, live.messages[-1]) == (False, "The disk is full.")
