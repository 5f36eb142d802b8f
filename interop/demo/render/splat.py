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
        self._queue, self._program = bridge.queue, program
        self._pixels, self._light = size[0] * size[1], light
        self.totals, self.size = memory.zeros(self._queue, self._pixels * 12), np.array(size, np.int32)

    def add(self, view: View, items: int, count: int, *arguments: object) -> None:
        """Run the program's `splat` on `count` points."""
        common = self.totals, self.size, view.matrix, np.uint32(count)
        self._for_each(self._program.splat, items, *common, *arguments)

    def resolve(self, gain: float) -> None:
        """Move the totals, times `gain`, to `light`."""
        arguments = self.totals, self._light, np.uint32(self._pixels), np.float32(gain)
        self._for_each(self._program.resolve, self._pixels, *arguments)

    def _for_each(self, kernel: programs.Kernel, items: int, *arguments: object) -> None:
        size = (memory.round_up(items, _WORK_GROUP_SIZE),)
        kernel.enqueue(self._queue, size, (_WORK_GROUP_SIZE,), *arguments)
