"""Massless gas that dissipates, and forms clusters of stars where it is compressed. kernels/gas.cl has the method."""

from __future__ import annotations

import numpy as np
import pyopencl as cl
from numpy.random import Generator
from numpy.typing import NDArray

from interop.demo.gravity.bodies import Floats
from interop.demo.gravity.galaxy import Stars
from interop.sharing.cl import memory, programs

# A parcel is a row of ten numbers in the disc's units: its position, its velocity, and gas.cl's Cloud.
Parcels = NDArray[np.float32]
COLUMNS = 10
POSITION, VELOCITY, CLOUD = slice(0, 3), slice(3, 6), slice(6, 10)
PROGRESS, AGE = 8, 9

CLUSTER_SECONDS = 2.0  # of video, for which a cluster shines
_FINEST_CELL = 0.25  # finer cells would count the thin edge of every quiet arm as a starburst
_GROUP = 64


def cell_size(count: int, area: float) -> float:
    """Return a size with which a cell of a disc holds some ten parcels. `area` sums the squared scale lengths."""
    return float(np.clip(35 * (area / count) ** 0.5, _FINEST_CELL, 1))


def parcels(random: Generator, discs: list[Stars]) -> Parcels:
    """Return the discs' parcels, as dense as they have been for a while, and with clusters in their denser parts."""
    bodies = Stars.joined(discs).bodies
    count, area = len(bodies), sum(disc.scale_length**2 for disc in discs)
    cell = cell_size(count, area)
    shifted = [_neighbours(bodies.position / cell + shift) for shift in random.random((4, 3))]
    density = np.mean(shifted, axis=0) * area / (count * cell**3)
    ring = (np.concatenate([disc.home_radius + 20 * number for number, disc in enumerate(discs)]) * 4).astype(
        int
    )
    contrast = density * np.bincount(ring)[ring] / (np.bincount(ring, density)[ring] + 1e-9)
    age = np.where(random.random(count) < 0.2 * (contrast - 1), random.random(count), 1)
    columns = bodies.position, bodies.velocity, density, density, random.random(count), age
    return np.column_stack(columns).astype(np.float32)


def _neighbours(places: Floats) -> NDArray[np.intp]:
    """Return for each place how many others are in its unit cube."""
    _, cube, counts = np.unique(np.floor(places) @ (1, 2**16, 2**32), return_inverse=True, return_counts=True)
    return counts[cube] - 1


class Gas:
    """Acts on the last `count` rows of `positions` and `velocities`. `centres` is as in kernels/tracers.cl."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        positions: cl.Buffer,
        velocities: cl.Buffer,
        centres: cl.Buffer,
        count: int,
        area: float,
    ) -> None:
        self._queue, self.count = queue, count
        slot_count = 1 << max(count * 3 // 2, _GROUP).bit_length()
        self.clouds = memory.allocate(queue, count * 16)
        sums, keys = memory.zeros(queue, slot_count * 16), memory.zeros(queue, slot_count * 4)
        slots, first = memory.allocate(queue, count * 4), np.uint32(positions.size // 16 - count)
        self._program, cell = programs.shipped(queue.context, "gas"), cell_size(count, area)
        self._density_of_one = np.float32(area / (count * cell**3))
        self._common = velocities, first, np.uint32(count), slots, sums
        grid = keys, centres, np.uint32(slot_count), np.float32(cell)
        self._program.deposit.set_args(positions, *self._common, *grid)
        self._program.clear_cells.set_args(np.uint32(count), slots, sums, keys)

    def set_dt(self, dt: float, video_seconds: float) -> None:
        times = np.float32(dt), np.float32(video_seconds / CLUSTER_SECONDS)
        self._program.collide.set_args(*self._common, self.clouds, self._density_of_one, *times)

    def step(self) -> None:
        for kernel in (self._program.deposit, self._program.collide, self._program.clear_cells):
            kernel.enqueue(self._queue, (memory.round_up(self.count, _GROUP),), (_GROUP,))
