"""What makes stars look like a galaxy: smooth light, dust lanes and young clusters.

Each rewrites a part of a renderer's positions or styles on the device, before the stars are drawn.
"""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.render.stars import StarRenderer
from interop.demo.render.view import View
from interop.sharing.cl import memory, programs

_GROUP = 64

_DENSITY_MAP_SIDE = 196
_DENSITY_CELLS = 90  # along the picture's shorter side
_MAX_COUNTED = 2**19

_DUST_MAP_SIDE, _DUST_MARGIN = 1024, 16
_CELLS_PER_ITEM = 8
_GRAINS_PER_CELL = 240  # if all the dust were spread over one square scale length
_FINEST_DUST_CELL = 0.075  # in scale lengths. Thinner lanes would not show in a wide view
_OPACITY = 150


def _for_each(kernel: programs.Kernel, queue: cl.CommandQueue, count: int, *arguments: object) -> None:
    kernel(queue, (memory.round_up(count, _GROUP),), (_GROUP,), *arguments)


class Smoothing:
    """Widens the first `count` stars where they are sparse; kernels/smoothing.cl has the method."""

    def __init__(self, queue: cl.CommandQueue, renderer: StarRenderer, count: int, min_size: float) -> None:
        self._queue, self._renderer, self._count, self._min_size = queue, renderer, count, min_size
        # The radius where there is one star in a square thousandth. More stars buy both less grain and more detail.
        self._spread = 1.7 * max(count / 100_000, 1) ** 0.35
        self._counts, self._radii = (memory.allocate(queue, _DENSITY_MAP_SIDE**2 * 4) for _ in range(2))
        self._program = programs.shipped(queue.context, "smoothing", SIDE=_DENSITY_MAP_SIDE)

    def apply(self, view: View) -> None:
        queue, program, count, side = self._queue, self._program, self._count, _DENSITY_MAP_SIDE
        cell_pixels = max(min(view.size) / _DENSITY_CELLS, max(view.size) / (side - 16))
        extent = np.ceil(np.divide(view.size, cell_pixels)).astype(np.int32)
        stars, stride = (
            (self._renderer.positions, np.uint32(count), view.matrix, extent),
            count // _MAX_COUNTED + 1,
        )
        cl.enqueue_fill_buffer(queue, self._counts, np.zeros(4, np.int32), 0, self._counts.size)
        _for_each(program.tally, queue, math.ceil(count / stride), *stars, self._counts, np.uint32(stride))
        spread = np.float32(self._spread * (1000 * cell_pixels / min(view.size)) ** 2)
        program.find_radii(queue, (side - 4, side - 4), (_GROUP, 1), self._counts, self._radii, spread)
        sizes = self._renderer.styles, np.float32(view.distance), np.float32(self._min_size)
        _for_each(program.widen, queue, count, *stars, self._radii, *sizes)


class Dust:
    """Dims and reddens the stars behind it; kernels/dust.cl has the method.

    `carriers` are the rows of `stars` that carry it. `length` is a disc's scale length, in the stars' units.
    """

    def __init__(
        self, queue: cl.CommandQueue, stars: cl.Buffer, carriers: NDArray[np.intp], length: float, mass: float
    ) -> None:
        self._queue, self._stars, self._length = queue, stars, length
        self._star_count, self._grain_count = stars.size // 16, len(carriers)
        self._grain_mass = mass / len(carriers)
        self._carriers = memory.upload(queue, carriers.astype(np.uint32))
        self._totals, self._map = (memory.allocate(queue, _DUST_MAP_SIDE**2 * 8) for _ in range(2))
        self._program = programs.shipped(queue.context, "dust")

    def apply(self, view: View, amount: float) -> None:
        queue, program, length = self._queue, self._program, self._length
        extent = np.multiply(view.size, view.distance / (view.focal_pixels * length))  # in scale lengths
        finest = max(_GRAINS_PER_CELL * self._grain_mass, _FINEST_DUST_CELL**2) ** 0.5
        cell = max(finest, extent.max() / (_DUST_MAP_SIDE - 2 * _DUST_MARGIN))
        width, height = (memory.round_up(int(side / cell) + 2 * _DUST_MARGIN, _GROUP) for side in extent)
        size, scale = np.array([width, height], np.int32), (extent / cell / 2).astype(np.float32)
        camera = size, view.matrix, scale, np.float32(view.distance), np.float32(1 / length)

        cl.enqueue_fill_buffer(queue, self._totals, np.zeros(16, np.int32), 0, width * height * 8)
        grains = self._stars, self._carriers, self._totals, np.uint32(self._grain_count)
        _for_each(program.gather, queue, self._grain_count, *grains, *camera)
        opacity = np.float32(_OPACITY * amount**0.5 * self._grain_mass / cell**2)
        items = width // _CELLS_PER_ITEM, height
        program.smooth(queue, items, (8, 8), self._totals, self._map, size, opacity)
        stars = self._stars, self._map, np.uint32(self._star_count)
        _for_each(program.shade, queue, self._star_count, *stars, *camera)


class Clusters:
    """Lights the last rows, which are gas, by the age of their clusters. The styles that they start with are peaks."""

    def __init__(self, queue: cl.CommandQueue, renderer: StarRenderer, clouds: cl.Buffer) -> None:
        self._queue, self._count = queue, clouds.size // 16
        first, peaks = renderer.styles.size // 16 - self._count, memory.allocate(queue, clouds.size)
        cl.enqueue_copy(queue, peaks, renderer.styles, src_offset=first * 16, byte_count=peaks.size)
        self._arguments = (
            clouds,
            peaks,
            np.uint32(first),
            np.uint32(self._count),
            renderer.positions,
            renderer.styles,
        )
        self._shine = programs.shipped(queue.context, "clusters").shine

    def apply(self) -> None:
        _for_each(self._shine, self._queue, self._count, *self._arguments)
