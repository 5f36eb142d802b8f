"""Saving a scene's .py while it runs. tests/demo/scenes/test_scripts.py has the .cl and .glsl files."""

import dataclasses
import os

import pytest

from interop import InputEvent, UsageError
from interop.demo.app.surfaces import Edit
from tests.demo.app.scripted import viewing

SCENE = """from __future__ import annotations
import pathlib, typing, dataclasses, numpy, interop
RATE = 1
class Plain(interop.Scene):
    camera = "orbit"
    class Parameters:
        red: float = interop.parameter(0.0, minimum=0, maximum=1, live=True)
        green: float = interop.parameter(0.0, minimum=0, maximum=1, live=True)
        mood: typing.Literal["calm", "wild"] = "calm"
    def resize(self, size):
        pass  # in resize
    def step(self, frame):
        pass  # in step
    def draw(self, view):
        view.target.clear(1, 1, 1)
        pass  # in draw
        view.target.clear(self.parameters.red, self.parameters.green, 0)
    def on_input(self, event):
        pass  # in on_input
"""
RED, YELLOW = [255, 0, 0], [255, 255, 0]


@pytest.fixture
def live(bridge, tmp_path, monkeypatch):
    monkeypatch.setattr("interop.demo.app.viewer._TITLE_SECONDS", 0)
    (script := tmp_path / "a.py").write_text(SCENE)

    def save(old="", new=""):
        """Return the colour after the script has been saved with one change to the original."""
        assert old in SCENE
        later_ns = script.stat().st_mtime_ns + 10**9
        script.write_text(SCENE.replace(old, new))
        os.utime(script, ns=(later_ns, later_ns))
        live.send()
        return live.send()[0, 0].tolist()

    with viewing(bridge, script, (8, 8), fps=100, has_panel=True) as live:
        live.save = save
        live.send(Edit("red", 1))
        yield live


def test_it_keeps_the_camera_and_moved_sliders_and_takes_new_defaults(live):
    live.send(InputEvent("drag", dx=0.3, dy=0.1), InputEvent("scroll", dy=2), Edit("loop.pace", 2))
    camera = live.loop.camera.state
    assert live.save("parameter(0.0", "parameter(0.2") == [255, 51, 0]
    assert (live.loop.number, live.loop.pace, live.loop.camera.state.steering) == (1, 2, camera.steering)
    assert live.loop.camera.seconds == pytest.approx(camera.seconds + 2 * 2 / 100)
    assert live.messages == ["Reloaded a.py"]
    assert live.save("maximum=1", "maximum=0.5") == [0, 0, 0]  # the slider's value is no longer allowed
    assert live.control("red").slider.high == 0.5
    live.save('camera = "orbit"', "azimuth_degrees = 70")
    assert live.loop.camera.pose().azimuth == 70


@pytest.mark.parametrize(
    ("old", "new", "words", "keeps_running"),
    [
        ("pass  # in step", "pass)", "a.py:13: SyntaxError", True),
        ("import pathlib, typing,", "import missing,", "a.py:2: ModuleNotFoundError", True),
        ("RATE = 1", "raise SystemExit", "a.py:3: The file calls sys.exit(None)", True),
        ("def draw", "def drew", "lacks the method draw", True),
        ("pass  # in resize", "1 / 0", "a.py:11: ZeroDivisionError", True),
        ('"orbit"', '"obit"', "no camera 'obit'", True),
        ("pass  # in resize", "self.shared = 1", "contract: TypeError", False),
        ("pass  # in step", "self.bounds = lambda: ('abc', 1)", "a.py: ValueError", False),
        ("pass  # in step", "oops", "a.py:13: NameError", False),
        ("pass  # in draw", "oops", "a.py:16: NameError", False),
    ],
)
def test_a_mistake_is_shown_over_the_last_good_picture(live, old, new, words, keeps_running):
    assert live.save(old, new) == RED
    assert words in live.status.error
    assert words in live.messages[-1]
    assert live.send(Edit("green", 1))[0, 0].tolist() == (YELLOW if keeps_running else RED)
    assert words in live.status.error
    assert (live.save(), live.status.error) == (YELLOW, "")


def test_a_value_that_one_version_refuses_is_told_of_and_comes_back(live):
    live.loop.choice = dataclasses.replace(live.loop.choice, given=frozenset(["red"]))
    assert live.save("red", "rde") == [0, 0, 0]
    assert "no longer accepts red=1" in live.messages[-1]
    assert live.save("0.0, minimum=0, maximum=1", "0.0, minimum=0, maximum=0.5") == [0, 0, 0]
    assert live.save("0.0, minimum=0, maximum=1", "0.2, minimum=0, maximum=0.5") == [51, 51, 0]
    assert live.save() == RED


def test_a_script_that_overwrites_its_parameters_does_not_end_the_run(live):
    live.save("pass  # in resize", "self.parameters = 1")
    assert "a.py:17: AttributeError" in live.status.error
    assert live.save() == RED


def test_a_parameter_that_is_an_array_does_not_prevent_the_next_reload(live):
    array = "weights: object = dataclasses.field(default_factory=lambda: numpy.ones(3))"
    live.save('mood: typing.Literal["calm", "wild"] = "calm"', array)
    assert (live.save(), live.messages) == (RED, ["Reloaded a.py"] * 2)


def test_the_error_shown_is_that_of_the_file_as_it_is_now(live):
    live.save("pass  # in draw", "oops")
    live.save("pass  # in draw", "oops(")
    live.press("r")
    assert "SyntaxError" in live.status.error


def test_a_video_of_a_halted_scene_shows_the_last_good_picture(live, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    live.size_pixels = 9, 9  # which the video makes even
    live.save("pass  # in draw", "oops")
    assert live.press("v")[0, 0].tolist() == RED


def test_mending_a_new_kernel_reloads_the_script_that_needs_it(live, tmp_path):
    (kernel := tmp_path / "new.cl").write_text("kernel void k() { oops; }")
    live.save("pass  # in resize", "self.bridge.program(pathlib.Path(__file__).with_name('new.cl'))")
    assert "new.cl:1:" in live.status.error
    kernel.write_text("kernel void k() { }")
    live.send()
    assert (live.status.error, live.messages[-1]) == ("", "Reloaded a.py")


def test_a_slider_can_undo_the_error_that_it_caused(live):
    live.save("pass  # in draw", "1 / self.parameters.red")
    assert live.send(Edit("red", 0))[0, 0].tolist() == RED
    assert "ZeroDivisionError" in live.status.error
    assert (live.send(Edit("red", 0.2))[0, 0, 0], live.status.error) == (51, "")


def test_a_run_that_is_quit_while_it_is_halted_has_failed(live):
    live.save("pass  # in on_input", "oops")
    live.press("x")
    live.events.append(InputEvent("key", key="q"))
    with pytest.raises(UsageError, match=r"a\.py:19: NameError"):
        live.viewer.play(None)
