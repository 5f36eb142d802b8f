import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from tests import videos
from tests.commands import children_of, environment, interop_json, is_alive, until

WAVE = ("run", "simplegl:mesh=96,renderer=points", "--size", "320x200", "--json")


def lit(picture):
    return picture.max(axis=2) > 60


def paused(window):
    window.press("space")
    until(lambda: "paused" in window.title)
    return window.shows(lambda picture: lit(picture).any())


@pytest.mark.slow
def test_pause_step_reset_orbit_zoom_still_and_quit(launch, tmp_path):
    process, window = launch(*WAVE)
    interop_json(*WAVE[:-1], "--frames", 1, "--screenshot", tmp_path / "first.png", "--display", "virtual")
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
    window.press("s")
    (still,) = until(
        lambda: [file for file in tmp_path.glob("captures/simplegl*.png") if file.stat().st_size]
    )
    assert np.array_equal(imageio.imread(still), first)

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
def test_record_in_a_window_ends_with_the_frames_asked_for(desktop, tmp_path):
    arguments = (*WAVE[:-1], "--frames", 9, "--record", tmp_path / "a.mp4")
    assert interop_json(*arguments, **desktop.variables)["display"] == "hidden"
    offscreen = videos.frames(tmp_path / "a.mp4")
    assert interop_json(*arguments, "--display", "window", **desktop.variables)["display"] == "window"
    assert np.array_equal(videos.frames(tmp_path / "a.mp4"), offscreen)


@pytest.mark.slow
def test_a_window_is_paced(desktop):
    result = interop_json(
        "run", "simplegl:mesh=4", "--size", "64x64", "--frames", 11, "--fps", 5, **desktop.variables
    )
    assert result["fps"] <= 5.6  # an upper bound, which a slow machine cannot break


@pytest.mark.slow
def test_the_collision_starts_again_when_it_is_over(launch):
    _, window = launch("run", "nbody:bodies=40,tracers=200", "--size", "160x100", "--fps", 1)
    paused(window)
    window.press("r")
    window.press("Right")
    seen = [window.picture()]
    while not any(np.array_equal(seen[-1], earlier) for earlier in seen[:-1]):
        assert len(seen) < 25
        window.press("Right")
        seen.append(window.shows_other_than(seen[-1]))
    assert len(seen) >= 10


def test_hidpi_gives_a_larger_window_that_is_filled(desktop, launch):
    command = ["xprop", "-root", "-f", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", "Xft.dpi: 192"]
    subprocess.run(command, env=environment(**desktop.variables), check=True)
    _, window = launch(*WAVE)
    window.shows(lambda picture: picture.shape[:2] == (400, 640) and picture.min(axis=2).all())


@pytest.mark.slow
def test_the_overlay_shows_on_a_key_and_stays_out_of_stills(launch, tmp_path):
    process, window = launch(*WAVE)
    paused(window)
    window.press("s")
    (still,) = until(lambda: [file for file in tmp_path.glob("captures/[!.]*.png") if file.stat().st_size])
    plain = window.shows(lambda picture: np.array_equal(picture, imageio.imread(still)))
    still.unlink()
    window.press("o")
    window.shows_other_than(plain)
    window.press("s")
    (still,) = until(lambda: [file for file in tmp_path.glob("captures/[!.]*.png") if file.stat().st_size])
    assert np.array_equal(imageio.imread(still), plain)
    window.press("o")
    window.shows(lambda picture: np.array_equal(picture, plain))
    window.press("q")
    assert process.wait() == 0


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
@pytest.mark.parametrize("wants_all", [False, True])
def test_a_scene_gets_the_events_that_it_asks_for(launch, tmp_path, wants_all):
    process, window = launch("run", f"{Path(__file__).with_name('stage.py')}:wants_all={wants_all}")
    window.drag(30, 0, button=3)
    window.xdotool("keydown", "ctrl")
    window.drag(30, 0)
    window.xdotool("keyup", "ctrl")
    window.press("x")
    window.press("q")
    assert process.wait() == 0
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text().splitlines()]
    seen = {(each["kind"], each["button"], *each["modifiers"]) for each in events}
    if wants_all:
        assert seen > {
            ("press", "right"),
            ("drag", "right"),
            ("release", "left", "control"),
            ("key_release", "left"),
        }
    else:
        assert seen == {("drag", "left", "control"), ("key", "left")}


@pytest.mark.slow
def test_the_printed_command_and_the_keyframe_give_the_view_on_the_screen(launch, desktop, tmp_path):
    process, window = launch("run", "particles:particles=300", "--size", "320x200", "--quiet")
    window.press("Down")
    until(lambda: "pace 0.71" in window.title)
    shown = paused(window)
    window.press("r")
    window.press("Right")
    for steer in (
        lambda: window.drag(40, 10),
        lambda: window.drag(-30, 20, button=3),
        lambda: window.scroll(2),
    ):
        steer()
        shown = window.shows_other_than(shown)
    for key in "sckq":
        window.press(key)
    command, added = process.communicate()[1].splitlines()
    still = imageio.imread(next(tmp_path.glob("captures/*.png"))).astype(int)
    arguments = shlex.split(command)[1:]
    place = arguments.index("--camera")
    keyframed = [*arguments[:place], *added.split()[-2:], *arguments[place + 4 :]]
    for each in (arguments, keyframed):
        interop_json(*each, cwd=tmp_path, **desktop.variables)
        assert np.abs(imageio.imread(tmp_path / "view.png") - still).mean() < 0.3
