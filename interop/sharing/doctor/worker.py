"""The worker that describes drivers: OpenCL's devices, or one kind of display, or which transports work.

OpenCL is imported only where it is asked about, so that a broken OpenCL driver hides nothing of GL.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from interop.errors import InteropError, MachineError, UsageError
from interop.sharing.checks import Status
from interop.sharing.doctor import messages
from interop.sharing.doctor.facts import DeviceFacts, WorkingDisplayFacts
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import Display
from interop.system import hardware
from interop.system.channel import Channel
from interop.system.drivers import loaded

if TYPE_CHECKING:
    import pyopencl as cl

Send = Callable[[messages.Reply], None]

GL_MAX_SAMPLES = 0x8D57
GL_MAX_COLOR_TEXTURE_SAMPLES = 0x910E
GL_MAX_DEPTH_TEXTURE_SAMPLES = 0x910F


def list_devices(send: Send) -> None:
    from interop.sharing.cl import devices, loader, quirks
    from interop.sharing.transports import gl_sharing

    def describe(index: int, device: cl.Device) -> DeviceFacts:
        library = loader.driver_library(device.platform)
        max_image_size = None
        if device.image_support:
            max_image_size = (device.image2d_max_width, device.image2d_max_height)
        return DeviceFacts(
            index=index,
            name=device.name.strip(),
            type="cpu" if quirks.is_cpu(device) else "gpu",
            platform=device.platform.name,
            platform_version=device.platform.version,
            driver_version=device.driver_version,
            library=str(library) if library else None,
            compute_units=device.max_compute_units,
            memory_bytes=device.global_mem_size,
            max_allocation_bytes=device.max_mem_alloc_size,
            local_memory_bytes=device.local_mem_size,
            max_group_size=device.max_work_group_size,
            max_image_size=max_image_size,
            doubles=quirks.has_doubles(device),
            advertises_gl_sharing=gl_sharing.is_advertised(device),
        )

    described = [describe(index, device) for index, device in enumerate(devices.all_devices())]
    send(messages.ListedDevices(described, _libraries()))


def describe_display(kind: str, send: Send) -> None:
    with Display(kind, hardware.likeliest(hardware.installed_gpus())) as opened:
        calls, info = Calls(opened.gl), opened.gl.info
        facts = WorkingDisplayFacts(
            kind=kind,
            binding=calls.binding.api if calls.binding else None,
            renderer=info["GL_RENDERER"],
            version=info["GL_VERSION"],
            software=calls.gpu() is None,
            max_texture_size=info["GL_MAX_TEXTURE_SIZE"],
            max_samples=calls.integer(GL_MAX_SAMPLES),
            max_color_texture_samples=calls.integer(GL_MAX_COLOR_TEXTURE_SAMPLES),
            max_depth_texture_samples=calls.integer(GL_MAX_DEPTH_TEXTURE_SAMPLES),
        )
        send(messages.DescribedDisplay(facts, _libraries()))


def try_transports(request: messages.TryTransports, send: Send) -> None:
    """Try every transport, side by side, on the display that `run` would take.

    If a GPU refuses gl-sharing there, that settles nothing: NVIDIA refuses on EGL, and shares on GLX. So the other
    displays are tried for it, as `--transport gl-sharing` does.
    """
    from interop.sharing import diagnosis, selection
    from interop.sharing.cl import devices

    candidates = selection.candidates(request.device)
    device = candidates[min(request.passed_over, len(candidates) - 1)]
    index, gpu = devices.all_devices().index(device), devices.gpu_of(device)
    send(messages.ChosenDevice(index, devices.describe(device), len(candidates)))
    if not request.transports:
        return

    with contextlib.closing(_displays(request.display_kinds, gpu)) as displays:
        kind, calls = next(displays)
        findings = diagnosis.of_bridge(calls, device, chosen=request.device is not None)
        send(messages.OpenedDisplay(kind, calls.gl.info["GL_RENDERER"], findings))
        failed_sharing = None
        for trial in _trials(request.transports, calls, device, kind, request.deadline):
            if trial.name == "gl-sharing" and gpu and not trial.works:
                failed_sharing = trial
            is_open_question = trial is failed_sharing and trial.status is Status.UNAVAILABLE
            send(replace(trial, determined=False) if is_open_question else trial)
        if not failed_sharing:
            return
        all_determined = True
        for kind, calls in displays:
            (trial,) = _trials(["gl-sharing"], calls, device, kind, request.deadline)
            if trial.works:
                send(trial)
                return
            all_determined = all_determined and trial.determined
        if all_determined:
            send(failed_sharing)


def _displays(kinds: list[str], gpu: hardware.Gpu | None) -> Generator[tuple[str, Calls], None, None]:
    """Yield each kind of display that opens, while it is open. Raise NoGlError if none does."""
    from interop.sharing import selection

    failures = []
    for kind in kinds:
        try:
            opened = Display(kind, gpu)
        except MachineError as error:
            failures.append(f"{kind}: {error}")
            continue
        with opened:
            yield kind, Calls(opened.gl)
    if len(failures) == len(kinds):
        raise selection.NoGlError("; ".join(failures))


def _trials(
    names: list[str], calls: Calls, device: cl.Device, display_kind: str, deadline: float
) -> Iterator[messages.Trial]:
    """Yield the trials in the order in which they end."""
    from interop.sharing import selection, trials
    from interop.sharing.transports import gl_sharing

    limit_seconds = min(deadline - time.time(), trials.limit_seconds())
    with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
        # A connection tries `copy` first too. Preparing the others may load libraries, which are in the cache's key.
        running = {
            pool.submit(trials.prepare(name, calls, device, gl_first=False), limit_seconds): name
            for name in sorted(names, key=lambda name: name != "copy")
        }
        for future in concurrent.futures.as_completed(running):
            name, outcome = running[future], future.result()
            reason = outcome.buffers
            if reason and outcome.determined:
                reason = selection.explained(name, reason, calls, device)
            claimed = name != "gl-sharing" or gl_sharing.is_advertised(device)
            yield messages.Trial(
                name, reason, outcome.textures, outcome.status, outcome.determined, display_kind, claimed
            )


def _libraries() -> list[str]:
    return [str(path) for path in loaded.loaded_libraries()]


def main(channel: Channel) -> None:
    try:
        match channel.receive(messages.Request):
            case messages.ListDevices():
                list_devices(channel.send)
            case messages.DescribeDisplay(kind):
                describe_display(kind, channel.send)
            case messages.TryTransports() as request:
                try_transports(request, channel.send)
    except InteropError as error:
        status = Status.BAD_INPUT if isinstance(error, UsageError) else Status.UNAVAILABLE
        channel.send(messages.Failure(status, str(error)))
