"""The all-pairs solvers: two for CPUs, one for any GPU, and one for NVIDIA's GPUs."""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl

from interop.demo.gravity.solver import Problem, Solver
from interop.sharing.cl import memory, programs, quirks

_WARP_SIZE = 32  # work items that run in lockstep on NVIDIA's GPUs


class Vector(Solver):
    """Sums the forces with a CPU's SIMD instructions."""

    name = "vector"

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        width = problem.vector_width(queue.device)
        super().__init__(queue, problem, width)
        kernel = programs.shipped(
            queue.context, "direct_vector", DOUBLE=int(problem.double), WIDTH=width
        ).accelerate
        kernel.set_args(self.bodies, self.accelerations, np.uint32(self.padded), problem.softening_squared)
        self._launches = [(kernel, (self.padded // width,), (1,))]


class Symmetric(Solver):
    """Computes each pair once and applies the force to both bodies, with a CPU's SIMD instructions."""

    name = "symmetric"
    _MIN_COUNT, _MAX_COUNT = 2048, 16_384  # the partial sums take memory as the square of the count
    _MIN_TILES = 16  # more waste less on the pairs within a tile, but make shorter loops
    _MAX_TILE = 512  # bodies, which fit the first-level cache

    @classmethod
    def suits(cls, device: cl.Device, problem: Problem) -> bool:
        """Return whether this solver can run the problem on the device, and is the fastest there."""
        return cls._MIN_COUNT <= problem.count <= cls._MAX_COUNT and quirks.suits_cpu_kernels(device)

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        tiles = max(self._MIN_TILES, math.ceil(problem.count / self._MAX_TILE))
        width = problem.vector_width(queue.device)
        super().__init__(queue, problem, tiles * width)
        sizes = {"WIDTH": width, "MAX_TILE": self._MAX_TILE}
        program = programs.shipped(queue.context, "direct_symmetric", DOUBLE=int(problem.double), **sizes)
        parts, tile = memory.allocate(queue, tiles * self.bodies.size), np.uint32(self.padded // tiles)
        program.accelerate.set_args(self.bodies, parts, np.uint32(tiles), tile, problem.softening_squared)
        program.gather.set_args(parts, self.accelerations, np.uint32(tiles))
        self._launches = [
            (program.accelerate, (tiles * (tiles + 1) // 2,), (1,)),
            (program.gather, (self.padded,), (width,)),
        ]


class Tiled(Solver):
    """Sums the forces on any GPU, with tiles of sources in local memory."""

    name = "tiled"
    _MAX_PARTS = 32
    _SOURCES_IN_A_SHORT_LOOP = 8192

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        device = queue.device
        group = min(128, device.max_work_group_size)
        max_targets = 2 if problem.double else 4
        targets = 1 if problem.count < 4096 else max_targets
        super().__init__(queue, problem, group * targets)
        program = programs.shipped(
            queue.context,
            "direct_tiled",
            DOUBLE=int(problem.double),
            PTX=int(quirks.accepts_ptx(device)),
            GROUP=group,
            TARGETS=targets,
        )
        # Enough groups that the last, partly filled wave of them is a small share of the time.
        parts_to_fill_device = math.ceil(64 * device.max_compute_units / (self.padded // (group * targets)))
        parts = min(parts_to_fill_device, self._MAX_PARTS, self.padded // group)
        self._parts = memory.allocate(queue, parts * self.padded * problem.body_bytes)
        rounds = math.ceil(self.padded / (parts * group))  # each part takes one tile of sources per round
        self.slices = min(problem.slices(device, problem.count), rounds)
        if quirks.cuts_long_loops(device):
            self.slices = math.ceil(rounds * group / self._SOURCES_IN_A_SHORT_LOOP)
        arguments = self.bodies, self._parts, np.uint32(self.padded), problem.softening_squared
        self._add_slices(program.accelerate, (self.padded // targets, parts), (group, 1), *arguments)
        program.gather.set_args(self._parts, self.accelerations, np.uint32(parts))
        self._launches.append((program.gather, (self.padded,), None))


class Pairs(Solver):
    """Computes each pair once and applies the force to both bodies, with NVIDIA's warp shuffles."""

    name = "pairs"
    _TARGETS = 12  # fewer spend more on shuffles; more leave too few warps resident
    _WARPS_PER_UNIT = 512  # small pieces, so that no unit idles long at the end
    _MIN_COUNT = 8192
    _MIN_SOFTENING = 1e-5
    _MAX_TILES_PER_SUM = 128  # bounds the rounding error of a float32 sum

    @classmethod
    def suits(cls, device: cl.Device, problem: Problem) -> bool:
        """Return whether this solver can run the problem on the device, and is the fastest there."""
        # The fixed-point sums must hold the strongest pull, 1 / softening², and resolve one of about 1.
        in_range = problem.softening >= cls._MIN_SOFTENING and problem.count >= cls._MIN_COUNT
        return quirks.accepts_ptx(device) and in_range and not problem.double

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        targets = self._TARGETS
        super().__init__(queue, problem, _WARP_SIZE * targets)
        program = programs.shipped(queue.context, "direct_pairs", TARGETS=targets)
        blocks = self.padded // (_WARP_SIZE * targets)
        tiles = (blocks // 2 + 1) * targets
        tiles_per_warp = round(blocks * tiles / (self._WARPS_PER_UNIT * queue.device.max_compute_units))
        parts = math.ceil(tiles / min(max(tiles_per_warp, 2), self._MAX_TILES_PER_SUM))
        scale = np.float32(2.0 ** (62 + math.floor(math.log2(min(problem.softening, 1e6) ** 2))))
        self._totals = memory.upload(queue, np.zeros((3, self.padded), np.int64))
        self.slices = min(problem.slices(queue.device, problem.count), blocks)
        size = math.ceil(blocks / self.slices) * _WARP_SIZE, parts
        arguments = self.bodies, self._totals, np.uint32(self.padded), problem.softening_squared, scale
        self._add_slices(program.accelerate, size, (_WARP_SIZE, 1), *arguments)
        program.gather.set_args(self._totals, self.accelerations, scale)
        self._launches.append((program.gather, (self.padded,), None))


def best_for(queue: cl.CommandQueue, problem: Problem) -> Solver:
    """Return the fastest all-pairs solver for the queue's device."""
    if Symmetric.suits(queue.device, problem):
        return Symmetric(queue, problem)
    return for_measuring(queue, problem)


def for_measuring(queue: cl.CommandQueue, problem: Problem) -> Solver:
    """Return the all-pairs solver whose work stored baselines hold."""
    if quirks.suits_cpu_kernels(queue.device):
        return Vector(queue, problem)
    return Pairs(queue, problem) if Pairs.suits(queue.device, problem) else Tiled(queue, problem)
