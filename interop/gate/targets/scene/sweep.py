"""Timing the hand-over of objects of several sizes. A copy grows with the size, and a wait does not."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from interop.demo.app.loop import FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.gate.results.run import HandOver
from interop.sharing.formats import TextureFormat
from interop.sharing.shared import AnyShared, SharedBuffer
from interop.sharing.stages import HAND_OVER

_MIN_REPEATS, _MAX_REPEATS, _SECONDS_A_SIZE = 3, 9, 0.05


def size_bytes(shared: AnyShared) -> int:
    gl = shared.gl
    if isinstance(shared, SharedBuffer):
        return gl.size
    return math.prod(gl.size) * TextureFormat(gl.components, gl.dtype).pixel_bytes


class Sweep:
    """It keeps an object of each size, of the same kind as the scene's largest."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop = loop
        self._objects: dict[int, AnyShared] = {}

    def hand_overs(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        largest = max(self._loop.scene.shared, key=size_bytes, default=None)
        if not largest:
            return []
        if not self._objects:
            self._objects = {size: self._new_object(largest, size) for size in sizes_bytes}
        return [HandOver(size, self._median_stage_ms(shared)) for size, shared in self._objects.items()]

    def _new_object(self, like: AnyShared, size: int) -> AnyShared:
        if isinstance(like, SharedBuffer):
            return self._loop.bridge.buffer(size, access=like.access)
        side = math.isqrt(size // 4)
        return self._loop.bridge.texture((side, side), access=like.access)

    def _median_stage_ms(self, shared: AnyShared) -> dict[str, float]:
        loop, until = self._loop, time.perf_counter() + _SECONDS_A_SIZE
        clocks: list[StageClock] = []
        while len(clocks) < _MIN_REPEATS or (len(clocks) < _MAX_REPEATS and time.perf_counter() < until):
            with StageClock(loop, finishes=True) as clock, loop.bridge.acquire(shared, timer=loop.timer):
                if isinstance(shared.cl, cl.Buffer):  # a driver may skip the copy of what nothing touched
                    cl.enqueue_fill_buffer(loop.bridge.queue, shared.cl, np.ones(1, np.uint32), 0, 4).wait()
            clocks.append(clock)
        return {
            stage: 1000 * statistics.median(clock.wall_seconds[stage] for clock in clocks[1:])
            for stage in HAND_OVER
        }
