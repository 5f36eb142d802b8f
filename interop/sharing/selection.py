"""Choosing the display, the device and the transports, with a reason for each one passed over."""

from __future__ import annotations

import contextlib
import functools
import shutil
from collections.abc import Sequence

import pyopencl as cl

from interop.errors import MachineError
from interop.sharing import trials
from interop.sharing.bridge import Selection
from interop.sharing.checks import Status
from interop.sharing.choices import displays_to_try, transports_to_try
from interop.sharing.cl import devices, quirks
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import Display
from interop.sharing.transports import gl_sharing
from interop.system.drivers import fetched, fixes

_IF_BUSY = "If the machine is busy, try again or raise INTEROP_TRIAL_SECONDS."


class NoGlError(MachineError):
    def __init__(self, reasons: str) -> None:
        fix = fixes.advice(
            linux="Try another display, or install the GL driver "
            "(Debian and Ubuntu: libgl1 libegl1 libgl1-mesa-dri).",
            windows="Install the driver from your GPU's maker, and run this in a desktop session.",
            macos="Run this in a desktop session.",
        )
        super().__init__(f"No OpenGL 3.3 context could be made ({reasons}).\n{fix}")
        self.reasons = reasons


class NoWorkingDeviceError(MachineError):
    pass


class _NoDriverOfItsOwnError(NoWorkingDeviceError, fetched.NeededError):
    pass


class _UnusableDeviceError(MachineError):
    def __init__(self, reason: str, determined: bool) -> None:
        super().__init__(reason if determined else f"not determined: {reason}")
        self.determined = determined


class _NoTransportError(MachineError):
    pass


_Unusable = dict[str, _UnusableDeviceError]  # by each device's description


def for_context(calls: Calls, device: str | int | None, transport: str) -> Selection:
    """Choose the best working device for an existing GL context, preferring the GPU that it renders on."""
    transports_to_try(transport)
    unusable: _Unusable = {}
    for candidate in devices.candidates(device, near=calls.gpu()):
        try:
            return _select(calls, candidate, transport, unusable, gl_first=True)
        except _UnusableDeviceError as error:
            unusable[devices.describe(candidate)] = error
    raise _no_working_device(unusable)


def connect(display: str, device: str | int | None, transport: str) -> tuple[Display, Selection]:
    """Choose the best working device, and open a display on the same GPU. `auto` shows no window.

    OpenCL starts first: where both bring their own LLVM, the other order can crash.
    """
    transports_to_try(transport)
    displays = displays_to_try(display)
    unusable: _Unusable = {}
    for candidate in candidates(device):
        try:
            return _open_display(displays, candidate, transport, unusable)
        except _UnusableDeviceError as error:
            unusable[devices.describe(candidate)] = error
    raise _no_working_device(unusable)


def candidates(device: str | int | None) -> list[cl.Device]:
    """Return the devices to try when the GL context is yet to be made, best first.

    On Linux, GL is then put on the device's GPU. Windows and macOS choose GL's GPU themselves, so it leads.
    """
    found = devices.candidates(device)
    gpus = [candidate for candidate in found if not quirks.is_cpu(candidate)]
    if fixes.system() == "linux" or len(gpus) < 2:
        return found
    try:
        with Display("hidden") as display:
            gl_gpu = Calls(display.gl).gpu()
    except MachineError:  # it is raised again when the real display is opened
        return found
    return devices.candidates(device, near=gl_gpu)


def _open_display(
    kinds: list[str], device: cl.Device, transport: str, unusable: _Unusable
) -> tuple[Display, Selection]:
    no_gl: list[str] = []
    no_transport: _NoTransportError | None = None
    for kind in kinds:
        try:
            display = Display(kind, devices.gpu_of(device))
        except MachineError as error:
            no_gl.append(f"{kind}: {error}")
            continue
        with contextlib.ExitStack() as on_failure:
            on_failure.enter_context(display)
            try:
                selection = _select(Calls(display.gl), device, transport, unusable, gl_first=False)
            except _NoTransportError as error:  # NVIDIA shares with GLX, and not with EGL
                no_transport = no_transport or error
                continue
            on_failure.pop_all()
            return display, selection
    if no_transport:
        raise MachineError(
            f"{no_transport}\nUse the transport `auto`" + "".join(f"; {why}" for why in no_gl) + "."
        )
    raise NoGlError("; ".join(no_gl))


def _select(
    calls: Calls, device: cl.Device, transport: str, unusable: _Unusable, gl_first: bool
) -> Selection:
    """Choose the transports for one device, by their trials."""

    @functools.cache
    def outcome(name: str) -> trials.Outcome:
        return trials.outcome(name, calls, device, gl_first=gl_first)

    copy = outcome("copy")
    failure = _copy_failure_here(calls, device) if copy.status == Status.UNTRIED else copy.buffers
    if failure:
        reason = explained("copy", failure, calls, device) if copy.determined else failure
        raise _UnusableDeviceError(reason, copy.determined)

    def first_working(choices: Sequence[str], kind: str) -> tuple[str, dict[str, str]]:
        reasons: dict[str, str] = {}
        for name in choices:
            if name == "copy" or not (reason := getattr(outcome(name), kind)):
                return name, reasons
            if outcome(name).determined:
                reasons[name] = explained(name, reason, calls, device)
            else:
                reasons[name] = f"not determined: {reason}"
        if not outcome(name).determined:
            raise MachineError(f"Whether {name} works was not determined: {reason}.\n{_IF_BUSY}")
        raise _NoTransportError(
            f"The {name} transport does not work on {devices.describe(device)}: {reason}."
        )

    buffers, passed_over = first_working(transports_to_try(transport), "buffers")
    textures, textures_passed_over = first_working((*transports_to_try(transport), "copy"), "textures")
    devices_passed_over = {name: str(error) for name, error in unusable.items()}
    reasons = passed_over, textures_passed_over, devices_passed_over
    return Selection(device, buffers, textures, *reasons, strict=transport != "auto")


def explained(name: str, reason: str, calls: Calls, device: cl.Device) -> str:
    """Return why a transport's trial failed, led by the likely cause where one is known."""
    if name == "copy" and quirks.needs_system_linker(device) and not shutil.which("ld"):
        return "PoCL needs `ld`: install binutils"
    if name != "gl-sharing":
        return reason
    gpu = devices.gpu_of(device)
    if gpu and not gpu.likeness(calls.gpu()):
        return f"GL renders on another device than OpenCL's ({reason})"
    on_egl = calls.binding.api == "egl"
    if on_egl and gpu and gpu.vendor == "NVIDIA":
        return f"NVIDIA's driver shares with GLX, as on the virtual display, and not with EGL ({reason})"
    if on_egl and quirks.is_rocm(device):  # it looks for EGL's functions in libGL, which has none
        return (
            "ROCm shares with GLX and not with EGL, and Xvfb cannot reach an AMD GPU: "
            f"use an X server on this GPU, or Mesa's rusticl ({reason})"
        )
    if not gl_sharing.is_advertised(device):
        return f"the driver has no cl_khr_gl_sharing ({reason})"
    return reason


def _copy_failure_here(calls: Calls, device: cl.Device) -> str:
    """Try `copy` in this process, when no child can be started. No other transport is safe to try here."""
    buffers, _ = trials.round_trips(calls, device, "copy")
    return buffers.failure


def _no_working_device(unusable: _Unusable) -> MachineError:
    reasons = "; ".join(f"{device}: {error}" for device, error in unusable.items())
    if not all(error.determined for error in unusable.values()):
        return MachineError(f"Whether an OpenCL device works was not determined. {_IF_BUSY}\n{reasons}")
    if all(map(quirks.is_bundled_pocl, devices.all_devices())) and fetched.would_help():
        return _NoDriverOfItsOwnError(
            "This machine has no OpenCL driver of its own, and the one that pip installed does not work on it.\n"
            + fetched.ADVICE
        )
    return NoWorkingDeviceError(
        f"No OpenCL device ran a test kernel correctly. Repair or reinstall the driver.\n{reasons}"
    )
