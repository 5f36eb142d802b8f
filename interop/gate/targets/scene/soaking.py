"""The worker's side of `soak`: frames without end, read off in windows. It keeps nothing from one to the next."""

from __future__ import annotations

import contextlib
import gc
import math
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil
import pyopencl as cl

from interop.demo.app.stage_clock import StageClock
from interop.demo.scenes.contract import Scene
from interop.gate.targets.scene import gpu_state
from interop.gate.targets.scene.messages import SoakReading
from interop.gate.targets.scene.rounds import Rounds
from interop.sharing.cl import devices, programs
from interop.sharing.connection import Connection
from interop.sharing.gl import enums as GL
from interop.sharing.shared import AnyShared
from interop.system import heap

_WHOLE_GPU = "whole_gpu_memory_bytes"
_FREE_KIB = {
    "GL_NVX_gpu_memory_info": GL.GPU_MEMORY_INFO_CURRENT_AVAILABLE_VIDMEM_NVX,
    "GL_ATI_meminfo": GL.VBO_FREE_MEMORY_ATI,
}


class Soaking:
    def __init__(self, rounds: Rounds, cleanup: contextlib.ExitStack) -> None:
        self._rounds, self._app, self._bridge = rounds, rounds.loop.app, rounds.loop.bridge
        self._process, self._frames, self._launches, self._dropped = psutil.Process(), 0, 0, 0
        self._gpu_memory = _gpu_memory_reader(self._app.connection, cleanup)
        programs.on_launch(self._bridge.queue, self._count)
        # moderngl then lists the objects that are dropped and not released.
        self._bridge.gl.gc_mode = "context_gc"
        # Rounds keep the work steady. But building a scene again would hide what piles up inside it.
        rounds.restarts = type(rounds.loop.scene).reset is not Scene.reset

    def window(self, seconds: float, churn: bool) -> SoakReading:
        rounds, until = self._rounds, time.perf_counter() + seconds
        best_ms: dict[str, float] = {}
        while not best_ms or time.perf_counter() < until:
            clock = StageClock(self._app, finishes=True)
            rounds.clocked(clock, rounds.length)
            round_seconds = dict(clock.wall_seconds)
            if churn:
                round_seconds["churn"] = self._churn()
            self._frames += rounds.length
            if rounds.restarts:
                self._frames += 1  # the round's untimed first
            for stage, took in round_seconds.items():
                best_ms[stage] = min(1000 * took / rounds.length, best_ms.get(stage, math.inf))
        return SoakReading(self._frames, self._launches, best_ms, self._resources())

    def _count(self, kernel: str, event: cl.Event) -> None:
        self._launches += 1

    def _churn(self) -> float:
        """A buffer and a texture for each frame of a round: made, handed over and closed."""
        bridge, started = self._bridge, time.perf_counter()
        for number in range(self._rounds.length):
            made: list[AnyShared] = [bridge.buffer(4096 * 2 ** (number % 8))]
            if bridge.device.image_support:
                made.append(bridge.texture((32 * 2 ** (number % 3), 64)))
            with bridge.acquire(*made):
                pass
            for each in made:
                each.close()
        return time.perf_counter() - started

    def _resources(self) -> dict[str, int]:
        gc.collect()
        heap.return_freed_memory()  # in which a leak could grow unseen
        process, gl = self._process, self._bridge.gl
        self._dropped += sum(type(each).__name__ != "InvalidObject" for each in gl.objects)
        gl.objects.clear()
        return {
            "memory_bytes": heap.own_memory_bytes(os.getpid()) or process.memory_info().rss,
            **self._gpu_memory(),
            "descriptors": process.num_handles() if sys.platform == "win32" else process.num_fds(),
            "threads": process.num_threads(),
            "live_objects": len(self._app.connection.resources) + self._dropped,
            "python_blocks": sys.getallocatedblocks(),
        }


def _gpu_memory_reader(connection: Connection, cleanup: contextlib.ExitStack) -> Callable[[], dict[str, int]]:
    """This process's share where NVML tells it; else the whole GPU's, of which GL tells only how it moves."""
    gpu, calls = devices.gpu_of(connection.plan.device), connection.calls
    if gpu and gpu.vendor == "NVIDIA":
        library, handle = cleanup.enter_context(gpu_state.nvml(gpu))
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
