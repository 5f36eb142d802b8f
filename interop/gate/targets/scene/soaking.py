"""What a scene's worker adds in a soak: counts of all that it holds, and churn."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import pyopencl as cl

from interop.demo.scenes.contract import Scene
from interop.gate.results.run import StageTime
from interop.gate.targets import usage
from interop.gate.targets.contract import Resources
from interop.gate.targets.scene.rounds import Rounds
from interop.sharing.bridge import Bridge
from interop.sharing.cl import devices, programs
from interop.sharing.gl import enums as GL
from interop.sharing.shared import AnyShared
from interop.system import heap

_WHOLE_GPU = "whole_gpu_memory_bytes"
_FREE_KIB = {
    "GL_NVX_gpu_memory_info": GL.GPU_MEMORY_INFO_CURRENT_AVAILABLE_VIDMEM_NVX,
    "GL_ATI_meminfo": GL.VBO_FREE_MEMORY_ATI,
}
# Python's attribute cache keeps up to 4,096 copies of names that were made at run time. It fills over thousands of
# frames, which would look like a leak. Python 3.13 renamed the function.
_clear_attribute_cache = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache  # noqa: SLF001


class Soaking:
    def __init__(self, rounds: Rounds, churns: bool, cleanup: contextlib.ExitStack) -> None:
        self._rounds, self._bridge, self._churns = rounds, rounds.loop.bridge, churns
        self._launches = self._dropped_gl_objects = 0
        self._gpu_memory = _gpu_memory_reader(self._bridge, cleanup)
        programs.on_launch(self._bridge.queue, self._count_launch)
        # moderngl then lists the objects that are dropped and not released.
        self._bridge.gl.gc_mode = "context_gc"
        # Rounds keep the work steady. But building a scene again would hide what piles up inside it.
        rounds.restarts = type(rounds.loop.scene).reset is not Scene.reset

    def _count_launch(self, kernel: str, event: cl.Event) -> None:
        self._launches += 1

    def churn(self, frames: int) -> dict[str, StageTime]:
        """If asked to, make, hand over and close a buffer and a texture for each frame. Return that as a stage."""
        if not self._churns:
            return {}
        bridge, started, started_cpu = self._bridge, time.perf_counter(), time.process_time()
        for number in range(frames):
            objects: list[AnyShared] = [bridge.buffer(4096 * 2 ** (number % 8))]
            if bridge.device.image_support:
                objects.append(bridge.texture((32 * 2 ** (number % 3), 64)))
            with bridge.acquire(*objects):
                pass
            for shared in objects:
                shared.close()
        scale = 1000 / frames
        return {
            "churn": StageTime(
                scale * (time.perf_counter() - started), scale * (time.process_time() - started_cpu)
            )
        }

    def resources(self) -> Resources:
        gc.collect()
        _clear_attribute_cache()
        heap.return_freed_memory()  # a leak could grow unseen in it
        dropped = self._bridge.gl.objects
        self._dropped_gl_objects += sum(type(gl_object).__name__ != "InvalidObject" for gl_object in dropped)
        dropped.clear()
        held = {
            **usage.held_by(os.getpid()),
            **self._gpu_memory(),
            "live_objects": len(self._bridge.live_objects) + self._dropped_gl_objects,
            "python_blocks": sys.getallocatedblocks(),
        }
        return Resources(frames=self._rounds.frames_run, launches=self._launches, held=held)


def _gpu_memory_reader(bridge: Bridge, cleanup: contextlib.ExitStack) -> Callable[[], dict[str, int]]:
    """Return a function that reads this process's GPU memory, where NVML tells it.

    Elsewhere it reads the whole GPU's, of which GL tells only how much it has changed.
    """
    gpu, calls = devices.gpu_of(bridge.device), bridge.calls
    if gpu and gpu.vendor == "NVIDIA":
        library, handle = cleanup.enter_context(usage.nvml(gpu))
        if handle:
            return lambda: _memory_from_nvml(library, handle)
    query = next((query for extension, query in _FREE_KIB.items() if extension in calls.gl.extensions), None)
    if not (query and calls.gpu()):
        return dict
    at_first_kib = calls.integer(query)
    return lambda: {_WHOLE_GPU: 1024 * (at_first_kib - calls.integer(query))}


def _memory_from_nvml(library: Any, handle: Any) -> dict[str, int]:
    with contextlib.suppress(library.NVMLError):
        for process in library.nvmlDeviceGetComputeRunningProcesses(handle):
            if process.pid == os.getpid() and process.usedGpuMemory:
                return {"gpu_memory_bytes": process.usedGpuMemory}
        return {_WHOLE_GPU: library.nvmlDeviceGetMemoryInfo(handle).used}
    return {}
