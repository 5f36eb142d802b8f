"""Whole pictures drawn by OpenCL on a CPU, which leaves GL only a copy; kernels/bands.cl has the method."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from interop.demo.render.picture import Picture
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs, quirks

_WIDEST_VECTOR = 16
_GROUP = 256
_BANDS_A_CORE = 4  # more share the work out better, but each looks through all the points


def suits(bridge: Bridge) -> bool:
    return quirks.computes_in_host_memory(bridge.device)


def vector_width(device: cl.Device) -> int:
    """The programs' WIDTH."""
    return _WIDEST_VECTOR // 2 if quirks.breaks_wide_vectors(device) else _WIDEST_VECTOR


class Bands(Picture):
    def __init__(self, bridge: Bridge, program: programs.Program, size: tuple[int, int], count: int) -> None:
        super().__init__(bridge, size, stride=memory.round_up(size[0], _WIDEST_VECTOR) + _WIDEST_VECTOR)
        self._queue, self._program, self._count = bridge.queue, program, count
        self._rows = memory.allocate(bridge.queue, count * 4)

    def paint(self, view: View, points: tuple[object, ...], *settings: object) -> None:
        """Run the program's `find_rows` on `points`, and then its `splat`, which takes `settings` too."""
        queue, program = self._queue, self._program
        common = self._rows, np.array(self.size, np.int32), view.matrix, np.uint32(self._count), *points
        program.find_rows(queue, (memory.round_up(self._count, _GROUP),), (_GROUP,), *common)
        bands = min(_BANDS_A_CORE * queue.device.max_compute_units, self.size[1])
        program.splat(queue, (bands,), (1,), self.light, np.int32(self.stride), *common, *settings)
