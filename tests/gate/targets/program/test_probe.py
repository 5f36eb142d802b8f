"""The library inside real programs. Tests that take `both_builds` also run it under ASan and UBSan."""

import contextlib
import runpy
import subprocess
import sys

import numpy as np
import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import messages, process
from interop.gate.targets.program.definition import Clock, Program
from tests import tools
from tests.commands import ROOT
from tests.gate.targets.program.conftest import SDL_TESTS, SOURCES

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("probe")]


@pytest.fixture(scope="module")
def sanitized(built):
    tools.require("gcc", modules=["hatchling"])
    build, library = runpy.run_path(str(ROOT / "probe/build.py")), built / process.LIBRARY.name
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", "-o", library, *build["SOURCES"], *build["FLAGS"], *sanitizers], check=True)
    return library, subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()


@pytest.fixture(params=["released", "sanitized"])
def both_builds(request, monkeypatch):
    if request.param == "sanitized":
        library, runtime = request.getfixturevalue("sanitized")
        monkeypatch.setattr(process, "LIBRARY", library)
        monkeypatch.setenv("LD_PRELOAD", runtime)
        monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0:protect_shadow_gap=0")


@contextlib.contextmanager
def started(*command, clock=Clock.FRAME, detail="", **env):
    driver = Driver(Profile(env=env), Setup(), 60)
    program = Program("tested", tuple(map(str, command)), display="virtual")
    with process.start(driver, program, clock, detail=detail) as running:
        running.wait_for_first_frame()
        yield running


def parts_of(profile):
    return {(part.kind, part.name): part for part in profile.parts}


def test_time_advances_by_frame_and_pictures_are_upright(built, both_builds):
    with started(built / "misbehaving") as running:
        for frames in (1, 9, 30):
            assert len(running.advance(frames).frame_ns) == frames
            expected = np.zeros((48, 64, 3), np.uint8)
            expected[:24, : 8 + running.frame - 1] = (255, 0, 0)
            assert np.array_equal(running.picture(), expected)
        assert running.advance(1).counts.draws == 42  # it exits if the probe leaves a GL error behind


def test_a_spin_moves_the_frame_clock(built):
    with started(built / "misbehaving", "spins") as running:
        first_width = running.picture()[0, :, 0].astype(bool).sum()
        assert running.advance(3).counts.spun_ns > 0
        assert running.picture()[0, :, 0].astype(bool).sum() == first_width + 1 + 3 * 3


def test_a_frame_limiters_sleep_moves_the_frame_clock_and_is_counted_by_the_real_one(built, both_builds):
    with started(built / "misbehaving", "sleeps") as running:
        slept_ns = running.counts().slept_ns  # before the first swap
        assert running.advance(3).counts.slept_ns == slept_ns
        assert (
            running.picture()[0, :, 0].astype(bool).sum() == 8 + 1 + 3 * 3
        )  # a swap, and then 50 ms a frame
    with started(built / "misbehaving", "sleeps", clock=Clock.REAL) as running:
        assert running.advance(3).counts.slept_ns >= 3 * 50_000_000


@pytest.mark.parametrize(
    ("command", "binding"),
    [
        (["glxgears"], "glx"),
        (["es2gears_x11"], "egl"),
        (["glmark2", "-b", "shading", "-s", "160x120"], "glx"),
        (["glmark2-es2", "-b", "desktop:effect=shadow", "-s", "160x120"], "egl"),
        ([SDL_TESTS / "testgl2"], "glx"),
        ([sys.executable, SOURCES / "qt_window.py"], "glx"),
        ([sys.executable, SOURCES / "glfw_window.py"], "glx"),
    ],
    ids=["glxgears", "es2gears", "glmark2", "glmark2-es2", "SDL", "Qt", "GLFW"],
)
def test_a_real_program_moves_and_repeats_its_pictures(command, binding):
    tools.require(str(command[0]), modules=["PySide6"] if "qt_" in str(command[-1]) else [])
    drawn = []
    for turn in (process.Process.advance, process.Process.profile):
        with started(*command, detail="frames") as running:
            running.advance(10)
            first = running.picture()
            turn(running, 10)
            drawn.append(running.picture())
            assert not np.array_equal(first, drawn[-1])
            assert [note for note in running.notes() if isinstance(note, messages.Gl)][-1].binding == binding
    assert np.array_equal(*drawn)


def test_kernels_shaders_and_calls_are_told_apart(three_parts, both_builds):
    with started(*three_parts, detail="frames") as running:
        turn = running.profile(4, keeps_spans=True)
        parts = parts_of(turn.profile)
        for key in [("kernel", "first"), ("kernel", "third"), ("shader", "2"), ("call", "glXSwapBuffers")]:
            assert parts[key].count == 4
        assert parts["call", "clEnqueueWriteBuffer"].bytes == 4 * 2**16
        assert sum(part.call_ns + part.wait_ns for part in parts.values()) <= sum(turn.frame_ns)
        assert {span.track for span in turn.profile.spans} == {"host", "OpenCL", "GL"}
        sources = {note.number: note.source for note in running.notes() if isinstance(note, messages.Shader)}
        assert sources[2].startswith("#define BAND 2.0\nuniform int steps;")
        assert running.advance(2).profile is None
        assert parts_of(running.profile(1).profile)["kernel", "first"].count == 1


def test_hand_overs_are_counted_and_swept(built, simplegl, one_opencl, both_builds):
    with started(*simplegl, 64, OPENCL_LAYERS=str(built / "pretend_sharing"), **one_opencl) as running:
        turn = running.profile(3)
        assert turn.counts.acquires == 4
        assert parts_of(turn.profile)["call", "clEnqueueAcquireGLObjects"].bytes == 3 * 64 * 64 * 16
        sweep = running.sweep(2**16)
        assert all([sweep.acquire_ns, sweep.release_ns, sweep.write_ns, sweep.read_ns])
        running.advance(1)
        assert running.picture().any()


def test_gles_and_functions_found_by_name(both_builds):
    tools.require("glmark2-es2")
    with started("glmark2-es2", "-b", "build", "-s", "64x32", detail="frames") as running:
        assert parts_of(running.profile(2).profile)["shader", "1"].count == 2
        assert running.picture().shape == (32, 64, 3)


def test_pyopencls_own_loader_is_seen_in_a_program_with_no_swap():
    with started(sys.executable, SOURCES / "only_kernels.py", clock=Clock.REAL, detail="run") as ran:
        (exited,) = ran.exits()
        assert not ran.latest
        assert [parts_of(exited.profile)["kernel", name].count for name in ("first", "second")] == [5, 5]
        assert any(isinstance(note, messages.Cl) and note.driver for note in ran.notes())


def test_a_function_that_the_program_lacks_is_not_found(probe):
    script = "import ctypes; print([hasattr(ctypes.CDLL(None), name) for name in ('eglSwapBuffers', 'time')])"
    said = subprocess.check_output([sys.executable, "-c", script], env={"LD_PRELOAD": str(probe)}, text=True)
    assert said == "[False, True]\n"


def test_another_preloaded_library_keeps_its_place(built, tmp_path):
    tools.require("apitrace")
    trace = tmp_path / "recorded.trace"
    with started("apitrace", "trace", "-o", trace, built / "misbehaving") as running:
        running.advance(3)
        assert running.picture().any()
    assert trace.exists()


def test_it_needs_no_new_glibc_and_exports_only_hooks(probe):
    tools.require("objdump")
    symbols = [
        line.split() for line in subprocess.check_output(["objdump", "-T", probe], text=True).splitlines()
    ]
    versions = {word.strip("()") for line in symbols for word in line if "GLIBC_" in word}
    assert max(int(version.split(".")[1]) for version in versions) <= 17
    exported = {line[-1] for line in symbols if ".text" in line}
    others = {name for name in exported if not name.startswith(("gl", "egl", "cl"))}
    clocks = {"gettimeofday", "time", "nanosleep", "usleep", "poll", "ppoll", "select"}
    clocks |= {"epoll_wait", "sem_timedwait", "pthread_cond_timedwait", "pthread_cond_clockwait"}
    assert others == {"dlopen", "dlsym", "__asan_default_options", *clocks}
