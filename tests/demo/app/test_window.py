import json
import os
import signal
import subprocess
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from tests import videos
from tests.cli import in_process
from tests.commands import children_of, environment, interop_json, is_alive, until

WAVE = ("run", "simplegl:mesh=96,renderer=points", "--size", "320x200", "--json")


def lit(picture):
    return picture.max(axis=2) > 60


def paused(window):
    window.press("space")
    until(lambda: "paused" in window.title)
    return window.shows(lambda picture: lit(picture).any())


@pytest.mark.slow
def test_pause_step_reset_orbit_zoom_overlay_still_and_quit(launch, tmp_path):
    process, window = launch(*WAVE)
    in_process.interop_json(*WAVE[:-1], "--frames", 1, "--screenshot", tmp_path / "first.png")
    first = imageio.imread(tmp_path / "first.png")
    window.shows_other_than(window.picture())
    paused(window)

    def reset():
        window.press("r")
        window.shows(lambda picture: np.array_equal(picture, first))

    reset()
    window.press("Right")
    window.shows_other_than(first)
    reset()
    window.drag(60, 20)
    window.shows_other_than(first)
    reset()
    window.scroll(-5)
    window.shows(lambda picture: 0 < lit(picture).any(axis=0).sum() < 0.7 * lit(first).any(axis=0).sum())
    reset()
    window.press("o")
    window.shows_other_than(first)
    window.press("s")
    (still,) = until(
        lambda: [file for file in tmp_path.glob("captures/simplegl*.png") if file.stat().st_size]
    )
    assert np.array_equal(imageio.imread(still), first)  # with no overlay
    window.press("o")
    window.shows(lambda picture: np.array_equal(picture, first))

    title = window.title
    window.press("q")
    result = json.loads(process.communicate()[0])
    assert (process.returncode, result["display"]) == (0, "window")
    assert result["transport"] in title


@pytest.mark.slow
def test_resize_full_screen_and_minimise(launch):
    process, window = launch(*WAVE)
    paused(window)

    def fills(width, height):
        def centred(picture):
            columns, rows = (np.flatnonzero(lit(picture).any(axis=axis)) for axis in (0, 1))
            return (
                picture.shape[:2] == (height, width)
                and picture.min(axis=2).all()  # the scene's background is not black
                and len(columns) > min(width, height) / 4
                and abs(columns.mean() / width - 0.5) < 0.1
                and abs(rows.mean() / height - 0.5) < 0.15
            )

        window.shows(centred)

    window.xdotool("windowsize", window.id, 301, 455)
    fills(301, 455)
    window.press("f")
    fills(1920, 1080)
    window.press("f")
    fills(301, 455)
    window.xdotool("windowminimize", "--sync", window.id)
    window.xdotool("windowactivate", "--sync", window.id)
    fills(301, 455)
    window.press("Escape")
    assert process.wait() == 0


@pytest.mark.slow
def test_a_recording_keeps_its_size_when_the_window_changes(launch, tmp_path):
    process, window = launch("run", "simplegl:mesh=96", "--size", "321x201")
    window.press("v")
    until(lambda: "recording" in window.title)
    window.xdotool("windowsize", window.id, 640, 200)
    window.shows(
        lambda picture: picture.shape[1] == 640 and not picture[:, :100].any() and lit(picture).any()
    )
    window.press("v")
    until(lambda: "recording" not in window.title)
    window.press("q")
    assert process.wait() == 0
    (video,) = tmp_path.glob("captures/*")
    frames = videos.frames(video)
    assert frames.shape[1:3] == (200, 320)
    assert lit(frames[-1]).any()


@pytest.mark.slow
def test_a_recording_in_a_window_is_paced_and_has_the_offscreen_frames(desktop, tmp_path):
    arguments = (*WAVE[:-1], "--frames", 9, "--fps", 8, "--record", tmp_path / "a.mp4")
    assert interop_json(*arguments, **desktop.variables)["display"] == "hidden"
    offscreen = videos.frames(tmp_path / "a.mp4")
    result = interop_json(*arguments, "--display", "window", **desktop.variables)
    assert result["display"] == "window"
    assert np.array_equal(videos.frames(tmp_path / "a.mp4"), offscreen)
    assert result["fps"] <= 9.1  # nine frames have eight waits. A slow machine cannot break this bound


@pytest.mark.slow
def test_hidpi_gives_a_larger_window_that_is_filled(desktop, launch):
    command = ["xprop", "-root", "-f", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", "Xft.dpi: 192"]
    subprocess.run(command, env=environment(**desktop.variables), check=True)
    _, window = launch(*WAVE)
    window.shows(lambda picture: picture.shape[:2] == (400, 640) and picture.min(axis=2).all())


@pytest.mark.slow
def test_a_dying_x_server_costs_neither_the_snapshot_nor_the_video(launch, tmp_path):
    scene = "nbody:bodies=50,tracers=0,save=last.npz"
    process, _ = launch("run", scene, "--display", "window", "--size", "64x48", "--record", "a.mp4")
    until(lambda: any(b"moof" in file.read_bytes() for file in tmp_path.glob("*.mp4")))
    (encoder,) = children_of(process.pid)
    os.kill(max(pid for pid, name in children_of(os.getpid()).items() if name == "Xvfb"), signal.SIGTERM)
    _, log = process.communicate()
    assert (process.returncode, "error: The X server has gone" in log) == (4, True), log
    until(lambda: not is_alive(encoder))
    assert len(videos.frames(tmp_path / "a.partial.mp4")) >= 15
    assert np.load(tmp_path / "last.npz")["mass"].shape == (50,)


@pytest.mark.slow
def test_a_scene_gets_the_windows_buttons_keys_and_modifiers(launch, tmp_path):
    process, window = launch("run", Path(__file__).with_name("event_scene.py"), "--size", "160x120")
    window.drag(30, 0, button=3)
    window.xdotool("keydown", "ctrl")
    window.drag(30, 0)
    window.xdotool("keyup", "ctrl")
    window.press("x")
    window.press("q")
    assert process.wait() == 0
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    seen = {(event["kind"], event["button"], *event["modifiers"]) for event in events}
    assert seen >= {("press", "right"), ("drag", "right"), ("key", "left"), ("key_release", "left")}
    assert seen >= {("drag", "left", "control"), ("release", "left", "control")}


@pytest.mark.slow
def test_a_mistake_in_a_saved_script_is_shown_over_the_picture(launch, tmp_path):
    source = Path(__file__).with_name("event_scene.py").read_text()
    (script := tmp_path / "a.py").write_text(source)
    _, window = launch("run", script, "--size", "320x240")
    window.shows(lambda picture: picture[-2, 2, 2] > 120)
    script.write_text(source.replace("self.number % 64", "self.numbr % 64"))
    window.shows(
        lambda picture: picture[-2, 2, 0] > 70 and picture[2, 2, 2] > 120 and (picture > 240).all(2).any()
    )
    script.write_text(source.replace("(0.5, MARKUP", "(1.0, MARKUP"))
    window.shows(lambda picture: (picture[..., 2] == 255).all())
