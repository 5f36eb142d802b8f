"""Dust that dims and reddens the stars behind it; kernels/dust.cl has the method."""

from __future__ import annotations

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.render.view import View
from interop.sharing.cl import memory, programs

_SIDE = 640
_CELLS_AN_ITEM = 8
_GRAINS_A_CELL = 160  # were all the dust spread over one square `length`


class Dust:
    """`carriers` are the stars that carry it. `length` is a disc's scale length, in the stars' units."""

    def __init__(
        self, queue: cl.CommandQueue, stars: cl.Buffer, carriers: NDArray[np.intp], length: float, mass: float
    ) -> None:
        self._queue, self._stars, self._length = queue, stars, length
        self._count, self._grains = stars.size // 16, len(carriers)
        self._cell = max((_GRAINS_A_CELL * mass / len(carriers)) ** 0.5, 0.03)
        self._opacity = 60 * mass / len(carriers) / self._cell**2
        self._carriers = memory.upload(queue, carriers.astype(np.uint32))
        self._totals, self._map = (memory.allocate(queue, _SIDE**2 * 8) for _ in range(2))
        self._program = programs.shipped(queue.context, "dust", SIDE=_SIDE)

    def shade(self, view: View, amount: float) -> None:
        queue, program = self._queue, self._program
        cells = np.multiply(view.size, view.distance / (2 * view.focal_pixels * self._cell * self._length))
        camera = (
            view.matrix,
            cells.astype(np.float32),
            np.float32(view.distance),
            np.float32(1 / self._length),
        )
        cl.enqueue_fill_buffer(queue, self._totals, np.zeros(16, np.int32), 0, self._totals.size)
        grains, stars = ((memory.round_up(each, 64),) for each in (self._grains, self._count))
        program.gather(
            queue, grains, (64,), self._stars, self._carriers, self._totals, np.uint32(self._grains), *camera
        )
        row = _SIDE // _CELLS_AN_ITEM
        program.smooth(
            queue, (row, _SIDE), (row, 1), self._totals, self._map, np.float32(self._opacity * amount**0.5)
        )
        program.shade(queue, stars, (64,), self._stars, self._map, np.uint32(self._count), *camera)
