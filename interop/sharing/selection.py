"""Choosing the display, the device and the transports, with a reason for each one passed over."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import shutil
from collections.abc import Mapping, Sequence

import pyopencl as cl

from interop.errors import MachineError
from interop.sharing import trial_worker, trials
from interop.sharing.checks import Status
from interop.sharing.cl import devices, quirks
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import Display
from interop.sharing.gl.kinds import to_try
from interop.sharing.plan import Plan
from interop.sharing.transports import gl_sharing, names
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


def plan_for(calls: Calls, device: str | int | None, transport: str) -> Plan:
    """For a GL context that exists: the best device that works, preferring the GPU that it renders on."""
    names.to_try(transport)
    unusable: dict[str, _UnusableDeviceError] = {}
    for candidate in devices.candidates(device, near=calls.gpu()):
        try:
            plan = _plan(calls, candidate, transport, gl_first=True)
        except _UnusableDeviceError as error:
            unusable[devices.describe(candidate)] = error
        else:
            return _passing_over(plan, unusable)
    raise _no_working_device(unusable)


def candidates(device: str | int | None) -> list[cl.Device]:
    """The devices to try when the GL context is yet to be made, best first.

    On Linux, GL is then put on the device's GPU. Windows and macOS choose GL's GPU themselves, so it leads.
    """
    found = devices.candidates(device)
    gpus = [each for each in found if not quirks.is_cpu(each)]
    if fixes.system() == "linux" or len(gpus) < 2:
        return found
    try:
        with Display("hidden") as display:
            gl_gpu = Calls(display.gl).gpu()
    except MachineError:  # which is met again, and reported, when the real display is opened
        return found
    return devices.candidates(device, near=gl_gpu)


def connect(display: str, device: str | int | None, transport: str) -> tuple[Display, Plan]:
    """The best device that works, and a GL context on the same GPU. `auto` shows no window.

    OpenCL starts first: where both bring their own LLVM, the other order can crash.
    """
    names.to_try(transport)
    kinds = to_try(display)
    unusable: dict[str, _UnusableDeviceError] = {}
    for candidate in candidates(device):
        try:
            opened, plan = _connect(kinds, candidate, transport)
        except _UnusableDeviceError as error:
            unusable[devices.describe(candidate)] = error
        else:
            return opened, _passing_over(plan, unusable)
    raise _no_working_device(unusable)


def _passing_over(plan: Plan, unusable: Mapping[str, _UnusableDeviceError]) -> Plan:
    reasons = {device: str(error) for device, error in unusable.items()}
    return dataclasses.replace(plan, devices_passed_over=reasons)


def _connect(kinds: list[str], device: cl.Device, transport: str) -> tuple[Display, Plan]:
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
                plan = _plan(Calls(display.gl), device, transport, gl_first=False)
            except _NoTransportError as error:  # NVIDIA shares with GLX, and not with EGL
                no_transport = no_transport or error
                continue
            on_failure.pop_all()
            return display, plan
    if no_transport:
        raise MachineError(
            f"{no_transport}\nUse the transport `auto`" + "".join(f"; {why}" for why in no_gl) + "."
        )
    raise NoGlError("; ".join(no_gl))


def _plan(calls: Calls, device: cl.Device, transport: str, gl_first: bool) -> Plan:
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

    buffers, passed_over = first_working(names.to_try(transport), "buffers")
    for_textures = (*names.to_try(transport), "copy")
    textures, textures_passed_over = first_working(for_textures, "textures")
    return Plan(device, buffers, textures, passed_over, textures_passed_over, strict=transport != "auto")


def explained(name: str, reason: str, calls: Calls, device: cl.Device) -> str:
    """A trial's reason, led by the likely cause where one is known."""
    if name == "copy" and quirks.needs_system_linker(device) and not shutil.which("ld"):
        return "PoCL needs `ld`: install binutils"
    if name != "gl-sharing":
        return reason
    gpu = devices.gpu_of(device)
    if gpu and not gpu.likeness(calls.gpu()):
        return f"GL renders on another device than OpenCL's ({reason})"
    on_egl = calls.binding is not None and calls.binding.api == "egl"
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
    """With no child to take the risk, the one transport that is safe to try in this process."""
    reports: list[trials.Tried] = []
    trial_worker.attempt(calls, device, "copy", reports.append)
    buffers, _ = reports
    return buffers.failure


def _no_working_device(unusable: Mapping[str, _UnusableDeviceError]) -> MachineError:
    reasons = "; ".join(f"{device}: {error}" for device, error in unusable.items())
    if not all(error.determined for error in unusable.values()):
        return MachineError(f"Whether an OpenCL device works was not determined. {_IF_BUSY}\n{reasons}")
    if all(map(quirks.is_bundled_pocl, devices.all_devices())) and fetched.would_help():
        return _NoDriverOfItsOwnError(
            "This machine has no OpenCL driver of its own, and the one that pip installed does not work on it.\n"
            + fetched.ADVICE
        )
    return NoWorkingDeviceError(
        f"No OpenCL device ran a test kernel rightly. Repair or reinstall the driver.\n{reasons}"
    )
