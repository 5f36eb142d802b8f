import shutil
import signal
import sys

import moderngl
import pytest

import interop
from interop.sharing import round_trip, trials
from interop.sharing.bridge import TRANSPORTS
from interop.sharing.cl import devices, quirks
from interop.sharing.gl.display import Display
from interop.system import children, workers
from interop.system.drivers import caches, loaded
from tests import tools
from tests.commands import assert_refused, interop_json, python
from tests.commands import interop as run

TINY = ("run", "simplegl:mesh=8", "--frames", 1, "--size", "16x16", "--display", "egl")


@pytest.fixture(scope="module", autouse=True)
def no_screen():
    """GLFW serves one screen in a process, so a bridge on the desktop would rule out the virtual display."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DISPLAY", raising=False)
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        yield


def test_auto_gives_a_reason_for_every_better_transport(bridge):
    names = list(TRANSPORTS)
    assert list(bridge.passed_over) == names[: names.index(bridge.transport)]
    assert all(bridge.passed_over.values())
    assert bridge.transport != "copy"


@pytest.mark.slow
def test_a_named_transport_is_used_or_the_command_fails():
    assert interop_json(*TINY, "--transport", "copy")["transport"] == "copy"
    assert_refused(run(*TINY, "--transport", "gl-sharing", "--device", "cpu"), 4, "gl-sharing", "auto")


def test_a_second_bridge_needs_no_trial(bridge, monkeypatch):
    interop.Bridge.headless().close()
    monkeypatch.setattr(trials, "run", lambda *_: pytest.fail("a child was started"))
    with interop.Bridge.headless() as again:
        assert again.transport == bridge.transport


def test_with_no_child_process_copy_still_works(monkeypatch, tmp_path):
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    with interop.Bridge.headless() as bridge:
        assert bridge.transport == "copy"
        assert "no child process" in bridge.passed_over["gl-sharing"]
        assert round_trip.through_buffer(bridge).passed
    assert not list(tmp_path.rglob("*.json"))


@pytest.mark.slow
def test_a_spoilt_or_unwritable_cache_changes_nothing(tmp_path):
    expected = interop_json(*TINY, INTEROP_CACHE_DIR=tmp_path)["transport"]
    entries = list(tmp_path.rglob("*.json"))
    assert entries
    for entry in entries:
        entry.write_text('{"buff')
    assert interop_json(*TINY, INTEROP_CACHE_DIR=tmp_path)["transport"] == expected
    assert interop_json(*TINY, INTEROP_CACHE_DIR=entries[0])["transport"] == expected


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["drop", "crash"])
def test_a_device_with_an_injected_fault_is_passed_over(injected, fault):
    best, *others = devices.candidates(None)
    if not others:
        pytest.skip("there is only one OpenCL device")
    tools.require_known_cpu(others[0])
    result = interop_json(*TINY, **injected(fault, device=best.driver_version))
    assert result["cl_device"] != best.name
    assert best.name in result["warnings"][0]


@pytest.mark.slow
def test_an_injected_hang_is_an_error_and_is_not_cached(injected):
    variables = injected("hang")
    assert_refused(run(*TINY, "--device", "0", INTEROP_TRIAL_SECONDS=12, **variables), 4, "hung")
    assert not list(variables["INTEROP_CACHE_DIR"].rglob("*.json"))


def test_a_trial_with_no_time_blames_no_driver_and_is_not_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(trials, "limit_seconds", lambda: 0)
    monkeypatch.setattr(workers, "interpreter", lambda *_: (["sh", "-c", "while :; do :; done"], {}))
    with pytest.raises(interop.MachineError, match=r"not determined.*INTEROP_TRIAL_SECONDS") as raised:
        interop.Bridge.headless(display="egl")
    assert "reinstall" not in str(raised.value)
    assert not list(tmp_path.rglob("*.json"))


def test_a_trial_that_the_system_killed_is_not_cached(bridge, monkeypatch, tmp_path):
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(tmp_path))
    killed = children.Ended(-signal.SIGKILL, "", "")
    monkeypatch.setattr(workers, "ask", lambda *_, **__: workers.Answer([trials.Started()], killed))
    assert not trials.outcome("gl-sharing", bridge.calls, bridge.device, gl_first=False).determined
    assert not list(tmp_path.rglob("*.json"))


def test_a_trial_is_not_repeated_for_a_cold_sample(bridge, monkeypatch, tmp_path):
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(tmp_path))
    tried = []
    monkeypatch.setattr(trials, "run", lambda request, _: tried.append(request) or trials.Outcome("", ""))
    for _ in range(2):
        with caches.empty() as variables, loaded.variables_set(variables):
            trials.outcome("copy", bridge.calls, bridge.device, gl_first=False)
    assert len(tried) == 1


@pytest.mark.slow
def test_an_injected_hidden_copy_is_never_called_mapped(injected):
    result = interop_json(*TINY, "--device", "cpu", **injected("lose-writes"))
    assert result["transport"] == "copy"
    assert "copy of GL's memory" in result["passed_over"]["mapped"]


@pytest.mark.slow
def test_pocls_wheel_is_the_last_resort_and_is_enough(tmp_path):
    last = devices.candidates(None)[-1]
    if not any(map(quirks.is_bundled_pocl, devices.all_devices())):
        pytest.skip("PoCL's wheel is not installed")
    assert quirks.is_bundled_pocl(last)
    tools.require_known_cpu(last)
    # No system driver, and no linker or anything else on PATH.
    options = {"OCL_ICD_VENDORS": tmp_path, "PATH": tmp_path, "POCL_CACHE_DIR": tmp_path / "pocl"}
    result = interop_json(
        "run", "nbody:bodies=99,tracers=99,energy=1", "--verify", "--display", "egl", **options
    )
    assert (result["cl_device"], result["transport"]) == (last.name, "mapped")


@pytest.mark.slow
def test_pocl_without_a_linker_names_binutils(tmp_path):
    system = list(filter(quirks.needs_system_linker, devices.all_devices()))
    if not system or not shutil.which("ld"):
        pytest.skip("this needs the system's PoCL")
    done = run(
        *TINY, "--device", devices.all_devices().index(system[0]), PATH=tmp_path, POCL_KERNEL_CACHE=None
    )
    if done.returncode == 0:
        pytest.skip("this PoCL finds its linker without PATH")
    assert_refused(done, 4, "binutils")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["glx", "egl window", "egl"])
def test_attach_tries_transports_in_a_context_like_the_callers(kind):
    gpu = devices.gpu_of(devices.candidates(None)[0])
    if gpu and kind == "egl window":
        pytest.skip("a GPU's EGL has no windows on Xvfb")
    with Display("egl" if kind == "egl" else "virtual", gpu, egl_window=kind == "egl window") as display:
        assert display.binding.api == kind[:3]
        with interop.Bridge.attach(display.gl) as bridge:
            assert bridge.gl is display.gl
            assert bridge.transport != "copy"
            assert round_trip.through_buffer(bridge).passed
        assert display.gl.error == "GL_NO_ERROR"
        assert display.gl.buffer(b"mine").read() == b"mine"


def test_two_bridges_take_turns_and_keep_their_objects_apart(bridge):
    with interop.Bridge.headless(display="virtual") as other:
        theirs = other.buffer(4)
        with pytest.raises(interop.UsageError, match="another bridge"), bridge.acquire(theirs):
            pass
        with pytest.raises(interop.UsageError, match="another GL context"):
            bridge.share(theirs.gl)
        assert round_trip.through_buffer(bridge).passed
        assert round_trip.through_buffer(other).passed
    assert bridge.gl.buffer(b"back").read() == b"back"
    for name in ("gl", "queue", "context", "device"):
        with pytest.raises(interop.UsageError, match="closed"):
            getattr(other, name)


def test_what_cannot_be_shared_is_refused(bridge):
    gl = bridge.gl
    released = gl.buffer(reserve=4)
    released.release()
    for attempt, words in [
        (lambda: bridge.buffer(0), "holds 1 to"),
        (lambda: bridge.buffer(2**40), "holds 1 to"),
        (lambda: bridge.buffer(4, access="rw"), "read-write"),
        (lambda: bridge.texture((4, 4), 3), "3 components"),
        (lambda: bridge.texture((4, 4), dtype="f8"), "dtype"),
        (lambda: bridge.texture((0, 4)), "pixels a side"),
        (lambda: bridge.share(gl.depth_texture((4, 4))), "depth"),
        (lambda: bridge.share(gl.texture_cube((4, 4), 4)), "TextureCube"),
        (lambda: bridge.share(released), "released"),
        (lambda: bridge.acquire(gl.buffer(reserve=4)).__enter__(), "not Buffer"),
    ]:
        with pytest.raises(interop.UsageError, match=words):
            attempt()


def test_a_buffer_reallocated_behind_the_bridges_back_is_noticed(bridge):
    shared = bridge.share(bridge.gl.buffer(reserve=16))
    moderngl.Buffer.orphan(shared.gl, 8)
    with pytest.raises(interop.UsageError, match="reallocated"), bridge.acquire(shared):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(
    "ending",
    [
        "",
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


def test_an_array_kept_past_the_bridge_raises():
    done = python(
        "import interop, pyopencl.array\n"
        "with interop.Bridge.headless() as bridge:\n"
        "    array = pyopencl.array.Array(bridge.queue, 2**20, 'f4', data=bridge.buffer(2**22).cl)\n"
        "array.get()"
    )
    assert done.returncode == 1
    assert "bridge is closed" in done.stderr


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


def test_two_virtual_bridges_may_close_in_any_order():
    first, second = (interop.Bridge.headless(display="virtual") for _ in range(2))
    with pytest.raises(interop.UsageError, match="not current"):
        interop.Bridge.attach(first.gl)
    first.close()
    assert round_trip.through_buffer(second).passed
    second.close()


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


@pytest.mark.slow
def test_a_home_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    done = run(*TINY, HOME=tmp_path / "file", XDG_CACHE_HOME=None, INTEROP_CACHE_DIR=None)
    assert done.returncode == 0, done.stderr
    assert "XDG_CACHE_HOME" in done.stderr
