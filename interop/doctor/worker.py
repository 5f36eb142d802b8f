"""The worker that describes drivers: OpenCL's devices, or one kind of display, or which transports work."""

from __future__ import annotations

import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from interop.drivers import loaded
from interop.errors import InteropError, MachineError
from interop.graphics.calls import Calls
from interop.graphics.display import Display
from interop.system import hardware, workers

if TYPE_CHECKING:
    import pyopencl as cl

Reply = Callable[[Mapping[str, Any]], None]
_MAX_SAMPLES, _MAX_COLOR_TEXTURE_SAMPLES, _MAX_DEPTH_TEXTURE_SAMPLES = 0x8D57, 0x910E, 0x910F


def opencl(request: Any, reply: Reply) -> None:
    from interop.compute import devices, loader, quirks
    from interop.sharing import gl_sharing

    def describe(index: int, device: cl.Device) -> dict[str, object]:
        library = loader.driver_library(device.platform)
        return {
            "index": index,
            "name": device.name.strip(),
            "type": "cpu" if quirks.is_cpu(device) else "gpu",
            "platform": device.platform.name,
            "platform_version": device.platform.version,
            "driver_version": device.driver_version,
            "library": library and str(library),
            "compute_units": device.max_compute_units,
            "memory_bytes": device.global_mem_size,
            "max_allocation_bytes": device.max_mem_alloc_size,
            "local_memory_bytes": device.local_mem_size,
            "max_group_size": device.max_work_group_size,
            "max_image_size": [device.image2d_max_width, device.image2d_max_height]
            if device.image_support
            else None,
            "doubles": quirks.has_doubles(device),
            "advertises_gl_sharing": gl_sharing.is_advertised(device),
        }

    reply(
        {"devices": [describe(*each) for each in enumerate(devices.all_devices())], "libraries": _libraries()}
    )


def display(request: Any, reply: Reply) -> None:
    """With no OpenCL in the process, so that a broken OpenCL driver hides nothing of GL."""
    with Display(request["kind"], hardware.likeliest(hardware.installed_gpus())) as opened:
        calls, info = Calls(opened.gl), opened.gl.info
        facts = {
            "binding": calls.binding and calls.binding.api,
            "renderer": info["GL_RENDERER"],
            "version": info["GL_VERSION"],
            "software": calls.gpu() is None,
            "max_texture_size": info["GL_MAX_TEXTURE_SIZE"],
            "max_samples": calls.integer(_MAX_SAMPLES),
            "max_color_texture_samples": calls.integer(_MAX_COLOR_TEXTURE_SAMPLES),
            "max_depth_texture_samples": calls.integer(_MAX_DEPTH_TEXTURE_SAMPLES),
        }
        reply({"gl": facts, "libraries": _libraries()})


def transports(request: Any, reply: Reply) -> None:
    """Fresh trials of every transport, side by side, on the display that `run` would take.

    If a GPU refuses gl-sharing there, the other displays are tried for it, as `--transport gl-sharing` does.
    """
    from interop.compute import devices
    from interop.sharing import diagnosis, gl_sharing, selection, trials
    from interop.sharing.registry import TRANSPORTS

    candidates = selection.candidates(request["device"])
    device = candidates[min(request["passed_over"], len(candidates) - 1)]
    index, gpu = devices.all_devices().index(device), devices.gpu_of(device)
    reply({"device": {"index": index, "name": devices.describe(device), "candidates": len(candidates)}})
    if not request["transports"]:
        return

    def start(name: str, calls: Calls) -> concurrent.futures.Future[trials.Outcome]:
        if obstacle := TRANSPORTS[name].obstacle(calls, device):
            return pool.submit(trials.Outcome, obstacle, obstacle, "unavailable")
        asked = trials.request_for(name, calls, device, gl_first=False)
        return pool.submit(trials.run, asked, min(request["deadline"] - time.time(), trials.limit_seconds()))

    names, no_gl = list(request["transports"]), []
    first, out_of_time = True, False
    for kind in request["kinds"]:
        try:
            opened = Display(kind, gpu)
        except MachineError as error:
            no_gl.append(f"{kind}: {error}")
            continue
        with opened, concurrent.futures.ThreadPoolExecutor(len(TRANSPORTS)) as pool:
            calls = Calls(opened.gl)
            if first:
                findings = diagnosis.of_bridge(calls, device, chosen=request["device"] is not None)
                reply({"display": kind, "renderer": opened.gl.info["GL_RENDERER"], "findings": findings})
            running = {start(name, calls): name for name in names}
            names = []
            for future in concurrent.futures.as_completed(running):
                name, outcome = running[future], future.result()
                reason = outcome.buffers
                if reason and outcome.determined:
                    reason = selection.explained(name, reason, calls, device)
                claimed = name != "gl-sharing" or gl_sharing.is_advertised(device)
                if first or not reason:
                    reply({name: {**asdict(outcome), "buffers": reason, "display": kind, "claimed": claimed}})
                if name == "gl-sharing" and reason and gpu:
                    reply({"displays_untried": True})
                    if not outcome.determined:
                        out_of_time = True
                    names.append(name)
        first = False
        if not names:
            break
    if first:
        raise selection.NoGlError("; ".join(no_gl))
    reply({"displays_untried": out_of_time})


def _libraries() -> list[str]:
    return [str(path) for path in loaded.loaded_libraries()]


def main() -> None:
    with workers.serving(dict[str, Any]) as (request, reply), contextlib.suppress(BrokenPipeError):
        try:
            {"opencl": opencl, "display": display, "transports": transports}[request["topic"]](request, reply)
        except InteropError as error:
            reply({"error": str(error), "exit_code": error.exit_code})


if __name__ == "__main__":
    main()
