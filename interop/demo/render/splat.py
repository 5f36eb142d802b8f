"""Draws points in OpenCL, so that only the picture is shared. kernels/splat.cl describes the method."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs, quirks

_WORK_GROUP_SIZE = 128


def suits(bridge: Bridge, points: int) -> bool:
    """Return whether OpenCL draws this many points faster than GL does."""
    # Software GL is slow at any count. A GPU's GL is faster for few points, and more so if the picture is copied.
    if quirks.is_cpu(bridge.device):
        return bridge.calls.gpu() is None
    return points > (2**22 if bridge.transport == "copy" else 2**18)


class Splats:
    """Accumulates points into `light`, which holds a float4 for each pixel."""

    def __init__(
        self, bridge: Bridge, program: programs.Program, size: tuple[int, int], light: cl.Buffer
    ) -> None:
        self._queue, self._program, self._size = bridge.queue, program, np.array(size, np.int32)
        self._pixels, self._light = size[0] * size[1], light
        self._totals = memory.zeros(self._queue, self._pixels * 12)

    def paint(self, view: View, items: int, count: int, *arguments: object, gain: float) -> None:
        """Run the program's `splat` on `count` points, and leave the totals times `gain` in `light`."""
        queue, program = self._queue, self._program
        size = (memory.round_up(items, _WORK_GROUP_SIZE),)
        program.splat(
            queue,
            size,
            (_WORK_GROUP_SIZE,),
            self._totals,
            self._size,
            view.matrix,
            np.uint32(count),
            *arguments,
        )
        size = (memory.round_up(self._pixels, _WORK_GROUP_SIZE),)
        program.resolve(
            queue,
            size,
            (_WORK_GROUP_SIZE,),
            self._totals,
            self._light,
            np.uint32(self._pixels),
            np.float32(gain),
        )
