import json
import re
import signal
import subprocess
import sys

import imageio.v3 as imageio
import imageio_ffmpeg
import numpy as np
import pytest

from tests import commands, videos
from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused, children_of, is_alive, start, until

NO_SCREEN = {"DISPLAY": None, "WAYLAND_DISPLAY": None}
SMALL = ("--bodies", 200, "--tracers", 500, "--size", "160x90")
PAIR = "mass,x,y,z,vx,vy,vz\n1,0.5,0,0,0,0.7071067811865476,0\n1,-0.5,0,0,0,-0.7071067811865476,0\n"


@pytest.mark.slow
def test_the_main_job_with_no_screen(tmp_path):
    arguments = ("run", "nbody", *SMALL, "--record", "out.mp4", "--screenshot", "last.png", "--crf", 10)
    result = commands.interop_json(
        *arguments, "--duration", 2, "--fps", 12, "--energy", "--verify", cwd=tmp_path, **NO_SCREEN
    )
    assert result.keys() >= {
        "texture_transport",
        "cl_device",
        "gl_renderer",
        "solver",
        "transport",
        "passed_over",
    }
    assert (result["scene"], result["display"], result["frames"]) == ("nbody", "egl", 24)
    assert (result["bodies"], result["tracers"], result["total_mass"]) == (200, 500, pytest.approx(11.24))
    assert result["interactions_per_second"] == pytest.approx(result["steps_per_second"] * 200**2)
    assert result["energy_end"] == pytest.approx(result["energy_start"], rel=0.01)
    assert {check["status"] for check in result["checks"]} == {"pass"}

    frames = videos.frames(tmp_path / "out.mp4")
    assert frames.shape == (24, 90, 160, 3)
    assert (
        np.abs(frames[-1] - imageio.imread(tmp_path / "last.png")).mean()
        < 4
        < np.abs(frames[-1] - frames[0]).mean()
    )
    stored = re.search(rb'\{"interop".*?"gl_renderer": "[^"]*"\}', (tmp_path / "out.mp4").read_bytes())
    settings = json.loads(stored[0])
    assert (settings["parameters"]["bodies"], settings["crf"], settings["fps"]) == (200, 10, 12)


@pytest.mark.slow
def test_exactly_frames_times_steps_run(tmp_path):
    (tmp_path / "pair.csv").write_text(PAIR)
    options = ("--dt", 0.001, "--steps-per-frame", 300, "--frames", 7, "--softening", 0)
    options += ("--precision", "double", "--size", "16x16")
    result = interop_json("run", "nbody", "--load", tmp_path / "pair.csv", *options, "--energy", "--verify")
    assert (result["steps"], result["dt"], result["bodies"], result["tracers"]) == (2100, 0.001, 2, 0)
    assert result["energy_start"] == pytest.approx(-0.5, abs=1e-14)
    assert result["energy_end"] == pytest.approx(-0.5, abs=1e-9)


@pytest.mark.slow
def test_the_frame_rate_changes_smoothness_and_not_speed():
    results = [interop_json("run", "nbody", *SMALL, "--duration", 1, "--fps", fps) for fps in (7, 60)]
    assert [result["frames"] for result in results] == [7, 60]
    assert results[0]["steps"] * results[0]["dt"] == pytest.approx(results[1]["steps"] * results[1]["dt"])


@pytest.mark.slow
def test_flags_and_the_short_form_and_the_seed(tmp_path):
    def picture(*arguments):
        interop_json("run", *arguments, "--frames", 2, "--size", "64x36", "--screenshot", tmp_path / "a.png")
        return (tmp_path / "a.png").read_bytes()

    by_flags = picture("nbody", "--model", "plummer", "--bodies", 99, "--seed", 3)
    assert (
        by_flags
        == picture("nbody:model=plummer,bodies=99,seed=3")
        != picture("nbody:model=plummer,bodies=99")
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "kernel"), [("simplegl:mesh=16", "wave"), ("nbody:bodies=50,tracers=0", "kick")]
)
def test_verify_fails_when_an_injected_fault_drops_work(injected, scene, kernel):
    result = commands.interop_json(
        "run", scene, "--verify", "--size", "16x16", code=1, **injected("drop", kernel), **NO_SCREEN
    )
    assert "wrong-result" in [check["status"] for check in result["checks"]]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("nbody --bodies 0", 2, "bodies must be at least 1"),
        ("nbody --bodies 1e12", 2, "bodies must be at most"),
        ("nbody --bodies 2.5", 2, "whole number"),
        ("nbody --dt nan", 2, "finite"),
        ("nbody --softening -1", 2, "at least 0"),
        ("nbody --model teapot", 2, "collision, ring, minor"),
        ("nbody --mesh 4", 2, "no parameter 'mesh'"),
        ("nbody:bodies", 2, "key=value"),
        ("nbody:bodies=4 --bodies 5", 2, "two values"),
        ("nbody --load absent.csv", 2, "absent.csv"),
        ("nbody --load out.mp4", 2, "which is also --load"),
        ("nbody --load out.mp4 --bodies 3", 2, "Leave out"),
        ("teapot", 2, "simplegl, nbody"),
        ("simplegl --size 641x360", 2, "642x360"),
        ("simplegl --size 640", 2, "1280x720"),
        ("simplegl --size 99999x2", 2, "8192"),
        ("simplegl --fps 0", 2, "--fps"),
        ("simplegl --frames 2 --duration 2", 2, "Keep one"),
        ("simplegl --crf 99", 2, "crf"),
        ("simplegl --encoder-preset quick", 2, "veryfast"),
        ("simplegl --encoder h264_videotoolbox", 4, "Use libx264"),
        ("simplegl --camera wild", 2, "orbit"),
        ("simplegl --device voodoo", 2, "0: "),
        ("simplegl --device 77", 2, "0: "),
        ("simplegl --transport magic", 2, "gl-sharing"),
        ("simplegl --display tv", 2, "virtual"),
        ("simplegl --display window", 4, "DISPLAY"),
        ("simplegl --screenshot absent/a.png", 2, "does not exist"),
        ("simplegl --screenshot a.jpg", 2, ".png"),
        ("simplegl --screenshot .", 2, "folder"),
        ("simplegl --colour red", 2, "--colour"),
    ],
)
def test_bad_input_is_refused_and_harms_nothing(tmp_path, arguments, code, words):
    (tmp_path / "out.mp4").write_text("precious")
    done = interop("run", *arguments.split(), "--record", "out.mp4", cwd=tmp_path)
    assert_refused(done, code, words)
    assert done.stdout == ""
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.mp4": "precious"}


def test_with_nothing_to_show_or_write_it_says_what_to_do():
    assert_refused(interop("run", "nbody"), 2, "no screen", "--record")


@pytest.mark.slow
def test_no_opencl_and_no_gl(tmp_path):
    tiny = ("run", "simplegl", "--frames", 1)
    assert_refused(
        commands.interop(*tiny, OCL_ICD_VENDORS=tmp_path / "none.icd"),
        4,
        "No OpenCL device",
        "pocl-opencl-icd",
    )
    no_gl = {"__EGL_VENDOR_LIBRARY_FILENAMES": tmp_path / "none.json", "PATH": tmp_path}
    assert_refused(commands.interop(*tiny, **no_gl, **NO_SCREEN), 4, "No OpenGL", "xvfb", "libegl")


@pytest.mark.slow
def test_auto_falls_back_from_a_dead_display_and_from_egl(tmp_path):
    tiny = ("run", "simplegl:mesh=8", "--frames", 1, "--size", "16x16")
    dead = {"DISPLAY": f"{tmp_path}/none:0", "WAYLAND_DISPLAY": None}
    assert commands.interop_json(*tiny, **dead)["display"] == "egl"
    assert_refused(commands.interop("run", "simplegl", **dead), 4, "No window", "--record")
    assert (
        commands.interop_json(*tiny, __EGL_VENDOR_LIBRARY_FILENAMES=tmp_path / "none", **NO_SCREEN)["display"]
        == "virtual"
    )


@pytest.fixture
def recording(tmp_path):
    """An endless recording on a virtual display, once it has written some video; and its children."""
    (tmp_path / "out.mp4").write_text("old")
    arguments = (
        "--record",
        "out.mp4",
        "--frames",
        10**9,
        "--size",
        "160x90",
        "--display",
        "virtual",
        "--json",
    )
    with start("run", "simplegl:mesh=64", *arguments, cwd=tmp_path) as process:
        try:
            until(
                lambda: sum(file.read_bytes().count(b"moof") for file in tmp_path.glob("*.partial.mp4")) > 2
            )
            children = children_of(process.pid)
            assert {name[:4] for name in children.values()} >= {"Xvfb", "ffmp"}
            yield process
        finally:
            process.kill()
    until(lambda: not any(map(is_alive, children)))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_an_interrupt_finishes_the_video_beside_the_earlier_one(recording, tmp_path, number):
    recording.send_signal(number)
    output, log = recording.communicate()
    assert recording.returncode == 130, log
    result = json.loads(output)
    assert result["record"] == str(tmp_path / "out.partial.mp4")
    assert len(videos.frames(tmp_path / "out.partial.mp4")) == result["frames"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.mp4", "out.partial.mp4"]
    assert (tmp_path / "out.mp4").read_text() == "old"


@pytest.mark.slow
def test_sigkill_leaves_a_playable_partial_file(recording, tmp_path):
    children = children_of(recording.pid)
    recording.kill()
    until(lambda: not any(map(is_alive, children)))
    assert len(videos.frames(tmp_path / "out.partial.mp4")) >= 30
    assert (tmp_path / "out.mp4").read_text() == "old"


@pytest.mark.slow
def test_a_file_that_cannot_grow_is_an_error_with_ffmpegs_reason(tmp_path):
    """A limit on ffmpeg's file size stands in for a full disk, which only root could arrange."""

    wrapper = tmp_path / "limited-ffmpeg"
    wrapper.write_text(
        f"#!/bin/sh\ntrap '' XFSZ\nulimit -f 40\nexec '{imageio_ffmpeg.get_ffmpeg_exe()}' \"$@\"\n"
    )
    wrapper.chmod(0o755)
    (tmp_path / "out.mp4").write_text("old")
    arguments = ("run", "nbody", *SMALL, "--save", "last.npz", "--record", "out.mp4", "--frames", 10**9)
    assert_refused(
        commands.interop(*arguments, cwd=tmp_path, IMAGEIO_FFMPEG_EXE=wrapper),
        4,
        "File too large",
        "out.partial.mp4",
    )
    assert (tmp_path / "out.mp4").read_text() == "old"
    assert np.load(tmp_path / "last.npz")["mass"].shape == (200,)


def test_help_loads_no_driver():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "interop", "run", "--help"],
        env=commands.environment(),
        capture_output=True,
        text=True,
    )
    assert "--steps-per-frame" in done.stdout
    assert not re.search(r"\| +(numpy|pyopencl|moderngl|glfw)$", done.stderr, re.MULTILINE)


@pytest.mark.slow
def test_verify_far_from_the_origin_and_a_step_that_overflows(tmp_path):
    (tmp_path / "far.csv").write_text("mass,x,y,z,vx,vy,vz\n1,100000,0,0,0,0,0\n1e-3,100001,0,0,0,1,0\n")
    far = ("run", "nbody", "--load", tmp_path / "far.csv", "--size", "16x16", "--verify")
    assert {check["status"] for check in interop_json(*far, "--precision", "double")["checks"]} == {"pass"}
    overflowed = interop(*far, "--dt", "1e30")
    assert (overflowed.returncode, "Try --dt 0.05" in overflowed.stderr) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", "| true"])
def test_closed_streams_change_neither_the_work_nor_the_exit_code(tmp_path, redirection):
    """On the virtual display, so that GLFW and Xvfb meet the closed streams too."""
    command = commands.command(
        "run",
        "simplegl:mesh=8",
        "--size",
        "16x16",
        "--screenshot",
        tmp_path / "a.png",
        "--display",
        "virtual",
    )
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "-", *command], env=commands.environment()
    )
    assert done.returncode == 0
    assert (tmp_path / "a.png").exists()


def test_the_help_lists_the_parameters_of_a_users_scene():
    done = interop("run", "--size", "64x64", f"{commands.ROOT}/examples/reaction.py:feed=0.03", "--help")
    words = " ".join(done.stdout.split())
    assert "feed=X Default: 0.037. At least 0. At most 0.1. Live." in words
    assert "--record" in words
    assert "--bodies" not in words
    assert_refused(interop("run", "missing.py", "--help"), 2, "no file missing.py")
