"""Choosing a device and its transports by trials."""

import shutil
import signal
import sys

import pytest

import interop
from interop.sharing import round_trip, trials
from interop.sharing.bridge import TRANSPORTS
from interop.sharing.cl import devices, quirks
from interop.sharing.gl.display import Display
from interop.system import children, workers
from interop.system.drivers import caches, loaded
from tests import tools
from tests.commands import assert_refused, interop_json
from tests.commands import interop as run

TINY = ("run", "simplegl:mesh=8", "--frames", 1, "--size", "16x16", "--display", "egl")


pytestmark = pytest.mark.usefixtures("no_screen")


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
    monkeypatch.setattr(trials, "_trial", lambda *_: pytest.fail("a child was started"))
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


def test_a_spoilt_or_unwritable_cache_only_repeats_the_trial(bridge, monkeypatch, tmp_path):
    def outcome():
        return trials.outcome("copy", bridge.calls, bridge.device, gl_first=False)

    expected, tried = outcome(), []
    monkeypatch.setattr(trials, "_trial", lambda request, _: tried.append(request) or expected)
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(tmp_path))
    assert (outcome(), outcome(), len(tried)) == (expected, expected, 1)
    (entry,) = tmp_path.rglob("*.json")
    entry.write_text('{"buff')
    assert (outcome(), len(tried)) == (expected, 2)
    monkeypatch.setenv("INTEROP_CACHE_DIR", str(entry))
    assert (outcome(), len(tried)) == (expected, 3)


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
    monkeypatch.setattr(trials, "_trial", lambda request, _: tried.append(request) or trials.Outcome("", ""))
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


@pytest.mark.slow
def test_a_home_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    done = run(*TINY, HOME=tmp_path / "file", XDG_CACHE_HOME=None, INTEROP_CACHE_DIR=None)
    assert done.returncode == 0, done.stderr
    assert "XDG_CACHE_HOME" in done.stderr
