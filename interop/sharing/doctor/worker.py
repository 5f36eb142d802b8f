"""The worker that describes drivers: OpenCL's devices, or one kind of display, or which transports work.

OpenCL is imported only where it is asked about, so that a broken OpenCL driver hides nothing of GL.
"""

from __future__ import annotations

import concurrent.futures
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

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
    """Fresh trials of every transport, side by side, on the display that `run` would take.

    If a GPU refuses gl-sharing there, the other displays are tried for it, as `--transport gl-sharing` does.
    """
    from interop.sharing import diagnosis, selection
    from interop.sharing.cl import devices

    candidates = selection.candidates(request.device)
    device = candidates[min(request.passed_over, len(candidates) - 1)]
    index, gpu = devices.all_devices().index(device), devices.gpu_of(device)
    send(messages.ChosenDevice(index, devices.describe(device), len(candidates)))
    if not request.transports:
        return

    waiting, no_gl = request.transports, []
    is_first, ran_out_of_time = True, False
    for kind in request.display_kinds:
        try:
            opened = Display(kind, gpu)
        except MachineError as error:
            no_gl.append(f"{kind}: {error}")
            continue
        with opened:
            calls = Calls(opened.gl)
            if is_first:
                findings = diagnosis.of_bridge(calls, device, chosen=request.device is not None)
                send(messages.OpenedDisplay(kind, opened.gl.info["GL_RENDERER"], findings))
            tried, waiting = waiting, []
            for trial in _trials(tried, calls, device, kind, request.deadline):
                if is_first or trial.works:
                    send(trial)
                if trial.name == "gl-sharing" and gpu and not trial.works:
                    send(messages.OtherDisplays(untried=True))
                    ran_out_of_time = ran_out_of_time or not trial.determined
                    waiting.append(trial.name)
        is_first = False
        if not waiting:
            break
    if is_first:
        raise selection.NoGlError("; ".join(no_gl))
    send(messages.OtherDisplays(untried=ran_out_of_time))


def _trials(
    names: list[str], calls: Calls, device: cl.Device, display_kind: str, deadline: float
) -> Iterator[messages.Trial]:
    """In the order in which they end."""
    from interop.sharing import selection, trials
    from interop.sharing.transports import gl_sharing
    from interop.sharing.transports.registry import TRANSPORTS

    def start(name: str) -> concurrent.futures.Future[trials.Outcome]:
        if obstacle := TRANSPORTS[name].obstacle(calls, device):
            return pool.submit(trials.Outcome, obstacle, obstacle, Status.UNAVAILABLE)
        asked = trials.request_for(name, calls, device, gl_first=False)
        return pool.submit(trials.run, asked, min(deadline - time.time(), trials.limit_seconds()))

    with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
        running = {start(name): name for name in names}
        for future in concurrent.futures.as_completed(running):
            name, outcome = running[future], future.result()
            reason = outcome.buffers
            if reason and outcome.determined:
                reason = selection.explained(name, reason, calls, device)
            yield messages.Trial(
                name=name,
                buffers=reason,
                textures=outcome.textures,
                status=outcome.status,
                determined=outcome.determined,
                display=display_kind,
                claimed=name != "gl-sharing" or gl_sharing.is_advertised(device),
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
