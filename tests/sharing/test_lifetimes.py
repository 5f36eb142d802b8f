"""Forking, exiting, and use after close. Each runs in a process of its own, since a failure is a hang or a crash."""

import textwrap

import pytest

from tests import videos
from tests.commands import python

PRELUDE = """
import multiprocessing, os, signal, sys, warnings
import numpy as np, pyopencl as cl, pyopencl.array
import interop

def fill(bridge, shared, value):
    with bridge.acquire(shared):
        cl.enqueue_fill_buffer(bridge.queue, shared.cl, np.uint8(value), 0, shared.cl.size)
    return shared.gl.read(1)[0]

def refusal(use):
    try:
        use()
    except interop.UsageError as error:
        return str(error)
    return "allowed"

def fork():
    if (pid := os.fork()) == 0:
        signal.alarm(100)  # ends a child that hangs
    return pid

def status(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

signal.alarm(200)  # and this, a parent
warnings.simplefilter("ignore")
"""
KERNEL = "kernel void clear(global uchar *bytes) { bytes[get_global_id(0)] = 0; }"


def printed(source, folder):
    (folder / "a.cl").write_text(KERNEL)
    done = python(PRELUDE + textwrap.dedent(source), cwd=folder)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout.split()


@pytest.mark.slow
@pytest.mark.parametrize("display", ["egl", "virtual"])
def test_a_forked_child_is_refused_everything_and_its_exit_leaves_the_parent_whole(tmp_path, display):
    source = f"""
    with interop.Bridge.headless(display={display!r}) as bridge, interop.Recorder("a.mp4", (8, 8)) as recorder:
        bridge.gl.gc_mode = "auto"
        shared, picture = bridge.buffer(64), bridge.gl.simple_framebuffer((8, 8))
        queue, handle, clear = bridge.queue, shared.cl, bridge.program("a.cl").clear
        own = pyopencl.array.zeros(queue, 4, np.float32)
        picture.clear(1, 1, 1)
        recorder.write(picture)
        with bridge.acquire(shared):
            clear(queue, (64,), None, handle)
            if (pid := fork()) == 0:
                for use in (
                    lambda: bridge.buffer(4),
                    lambda: shared.gl,
                    lambda: clear(queue, (64,), None, handle),
                    own.get,
                    lambda: recorder.write(picture),
                    interop.Bridge.headless,
                    lambda: interop.Bridge.attach(picture.ctx),
                ):
                    assert '"spawn"' in refusal(use), refusal(use)
                sys.exit(7)  # through each `with` block, atexit and the finalisers
        print(status(pid), fill(bridge, shared, 5), own.get().sum())
        recorder.write(picture)
    """
    assert printed(source, tmp_path) == ["7", "5", "0.0"]
    assert videos.frames(tmp_path / "a.mp4").mean(axis=(1, 2, 3)) == pytest.approx([255, 255], abs=2)


@pytest.mark.slow
def test_children_work_before_the_drivers_start_and_a_pool_does_not_hold_a_recording_open(tmp_path):
    source = """
    recorder = interop.Recorder("a.mp4", (8, 8))
    if (pid := fork()) == 0:
        with interop.Bridge.headless() as bridge:
            sys.exit(fill(bridge, bridge.buffer(4), 9))
    print(status(pid), flush=True)
    with interop.Bridge.headless() as bridge:
        picture = bridge.gl.simple_framebuffer((8, 8))
        recorder.write(picture)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            for number in pool.map(abs, range(-3, 0)):
                picture.clear(number / 3)
                recorder.write(picture)
            recorder.close()
    if (pid := fork()) == 0:  # closing a bridge does not unload its drivers
        sys.exit("spawn" not in refusal(interop.Bridge.headless))
    print(status(pid))
    """
    assert printed(source, tmp_path) == ["9", "0"]
    assert len(videos.frames(tmp_path / "a.mp4")) == 4


@pytest.mark.slow
@pytest.mark.parametrize("display", ["egl", "virtual"])
def test_use_after_close_is_refused_whatever_the_warnings_filter(tmp_path, display):
    source = f"""
    with interop.Bridge.headless(display={display!r}) as bridge:
        shared, picture = bridge.buffer(2**24), bridge.gl.simple_framebuffer((8, 8))
        queue, handle, buffer, program = bridge.queue, shared.cl, shared.gl, bridge.program("a.cl")
        array = pyopencl.array.Array(queue, 2**24, np.uint8, data=handle)
        program.clear.set_args(handle)
    warnings.simplefilter("ignore")
    with interop.Bridge.headless(display={display!r}) as another:
        another.gl.simple_framebuffer((8, 8))  # which gets the name that `picture` had
        for use in (
            lambda: cl.enqueue_fill_buffer(queue, handle, np.uint8(1), 0, 2**24).wait(),
            lambda: cl.enqueue_copy(queue, np.empty(2**24, np.uint8), handle),
            lambda: cl.enqueue_nd_range_kernel(queue, program.clear, (2**24,), None).wait(),
            lambda: program.clear(queue, (2**24,), None, handle),
            array.get,
            lambda: array.fill(1),
            buffer.read,
            lambda: interop.Recorder("a.mp4", (8, 8)).write(picture),
            lambda: interop.Bridge.attach(picture.ctx),
        ):
            assert "closed" in refusal(use) or "released" in refusal(use), refusal(use)
    try:
        cl.enqueue_marker(queue)
    except cl.CommandQueueUsedAfterExit:
        print("caught")
    """
    assert printed(source, tmp_path) == ["caught"]


@pytest.mark.slow
def test_a_forked_child_runs_pythons_exit_handlers_and_not_the_c_ones_of_its_parent(tmp_path):
    source = """
    import atexit, ctypes
    libc = ctypes.CDLL(None)
    libc.strdup.restype = ctypes.c_void_p
    bridge = interop.Bridge.headless()
    libc["__cxa_atexit"](libc.puts, ctypes.c_void_p(libc.strdup(b"C")), None)  # stands in for a driver's
    if (pid := fork()) == 0:
        atexit.register(print, "Python")
        sys.exit(7)
    print(status(pid))
    """
    assert printed(source, tmp_path) == ["Python", "7", "C"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemExit",
        "held = bridge.acquire(shared); held.__enter__()",
        "display.close()",
        "display.close(); bridge.close()",
    ],
)
@pytest.mark.parametrize("kind", ["egl", "virtual"])
def test_a_process_that_never_closes_in_order_exits_cleanly(kind, ending):
    done = python(
        "import interop\n"
        "from interop.sharing.gl.display import Display\n"
        "from interop.sharing.cl import devices\n"
        f"display = Display({kind!r}, devices.gpu_of(devices.candidates(None)[0]))\n"
        "bridge = interop.Bridge.attach(display.gl)\n"
        "shared = bridge.buffer(64); handle = shared.cl; texture = bridge.texture((4, 4))\n"
        "with bridge.acquire(shared, texture): pass\n" + ending
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize("display", ["auto", "egl"])
def test_a_headless_bridge_gives_the_callers_window_and_context_back(desktop, display):
    done = python(
        "import glfw, moderngl, interop\n"
        "glfw.init(); window = glfw.create_window(64, 64, '', None, None); glfw.make_context_current(window)\n"
        "mine = moderngl.create_context().buffer(b'mine')\n"
        f"interop.Bridge.headless(display={display!r}).close()\n"
        "glfw.swap_buffers(window); print(mine.read())",
        **desktop.variables,
    )
    assert (done.stdout, done.stderr) == ("b'mine'\n", "")


@pytest.mark.slow
def test_a_kernel_may_be_kept_past_its_display():
    """On NVIDIA this used a closed X connection. MALLOC_PERTURB_ makes freed memory unfit to read."""
    source = """if True:
        import interop, interop.system.sources
        for display in ("virtual", "egl", "virtual"):
            with interop.Bridge.headless(display=display) as bridge:
                kept = bridge.program(interop.system.sources.kernel("wave")).wave
                with bridge.acquire(bridge.buffer(16)):
                    pass
    """
    done = python(source, DISPLAY=None, MALLOC_PERTURB_=165)
    assert done.returncode == 0, done.stderr
