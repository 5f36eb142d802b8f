"""What makes stars look like a galaxy: smooth light, dust lanes and young clusters.

Each rewrites a part of a renderer's positions or styles on the device, before the stars are drawn.
"""

from __future__ import annotations

import functools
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


class Passes:
    """What the passes share. Their program is built when the first of them needs it."""

    def __init__(self, queue: cl.CommandQueue, renderer: StarRenderer) -> None:
        self.queue, self.renderer = queue, renderer

    @functools.cached_property
    def program(self) -> programs.Program:
        return programs.shipped(self.queue.context, "galaxies", SIDE=_DENSITY_MAP_SIDE)


def _for_each(kernel: programs.Kernel, queue: cl.CommandQueue, count: int, *arguments: object) -> None:
    kernel.enqueue(queue, (memory.round_up(count, _GROUP),), (_GROUP,), *arguments)


class Smoothing:
    """Widens the first `count` stars where they are sparse; kernels/smoothing.cl has the method."""

    def __init__(self, passes: Passes, count: int, min_size: float) -> None:
        self._queue, self._renderer, self._program = passes.queue, passes.renderer, passes.program
        self._count, self._min_size = count, min_size
        # The radius where there is one star in a square thousandth. More stars buy both less grain and more detail.
        self._spread = 1.7 * max(count / 100_000, 1) ** 0.35
        self._counts, self._radii = (memory.zeros(self._queue, _DENSITY_MAP_SIDE**2 * 4) for _ in range(2))

    def apply(self, view: View) -> None:
        queue, program, count, side = self._queue, self._program, self._count, _DENSITY_MAP_SIDE
        cell_pixels = max(min(view.size) / _DENSITY_CELLS, max(view.size) / (side - 16))
        extent = np.ceil(np.divide(view.size, cell_pixels)).astype(np.int32)
        stars, stride = (
            (self._renderer.positions, np.uint32(count), view.matrix, extent),
            count // _MAX_COUNTED + 1,
        )
        _for_each(program.tally, queue, math.ceil(count / stride), *stars, self._counts, np.uint32(stride))
        spread = np.float32(self._spread * (1000 * cell_pixels / min(view.size)) ** 2)
        program.find_radii.enqueue(
            queue, (side - 4, side - 4), (_GROUP, 1), self._counts, self._radii, spread
        )
        sizes = self._renderer.styles, np.float32(view.distance), np.float32(self._min_size)
        _for_each(program.widen, queue, count, *stars, self._counts, self._radii, *sizes)


class Dust:
    """Dims and reddens the stars behind it; kernels/dust.cl has the method.

    `carriers` are the rows of the stars that carry it. `length` is a disc's scale length, in the stars' units.
    """

    def __init__(self, passes: Passes, carriers: NDArray[np.intp], length: float, mass: float) -> None:
        self._queue, self._stars, self._program = passes.queue, passes.renderer.positions, passes.program
        self._star_count, self._grain_count, self._length = self._stars.size // 16, len(carriers), length
        self._grain_mass = mass / len(carriers)
        self._carriers = memory.upload(self._queue, carriers.astype(np.uint32))
        self._totals, self._map = (memory.zeros(self._queue, _DUST_MAP_SIDE**2 * 8) for _ in range(2))

    def apply(self, view: View, amount: float) -> None:
        queue, program, length = self._queue, self._program, self._length
        extent = np.multiply(view.size, view.distance / (view.focal_pixels * length))  # in scale lengths
        finest = max(_GRAINS_PER_CELL * self._grain_mass, _FINEST_DUST_CELL**2) ** 0.5
        cell = max(finest, extent.max() / (_DUST_MAP_SIDE - 2 * _DUST_MARGIN))
        width, height = (memory.round_up(int(side / cell) + 2 * _DUST_MARGIN, _GROUP) for side in extent)
        size, scale = np.array([width, height], np.int32), (extent / cell / 2).astype(np.float32)
        camera = size, view.matrix, scale, np.float32(view.distance), np.float32(1 / length)

        grains = self._stars, self._carriers, self._totals, np.uint32(self._grain_count)
        _for_each(program.gather, queue, self._grain_count, *grains, *camera)
        opacity = np.float32(_OPACITY * amount**0.5 * self._grain_mass / cell**2)
        items = width // _CELLS_PER_ITEM, height
        program.smooth.enqueue(queue, items, (8, 8), self._totals, self._map, size, opacity)
        stars = self._stars, self._totals, self._map, np.uint32(self._star_count)
        _for_each(program.shade, queue, self._star_count, *stars, *camera)


class Clusters:
    """Lights the last rows, which are gas, by the age of their clusters. The styles that they start with are peaks."""

    def __init__(self, passes: Passes, clouds: cl.Buffer) -> None:
        queue, renderer = passes.queue, passes.renderer
        self._queue, self._count = queue, clouds.size // 16
        first, peaks = renderer.styles.size // 16 - self._count, memory.allocate(queue, clouds.size)
        cl.enqueue_copy(queue, peaks, renderer.styles, src_offset=first * 16, byte_count=peaks.size)
        self._shine = passes.program.shine
        counts = np.uint32(first), np.uint32(self._count)
        self._shine.set_args(clouds, peaks, *counts, renderer.positions, renderer.styles)

    def apply(self) -> None:
        _for_each(self._shine, self._queue, self._count)
