"""All-pairs forces: one kernel for CPUs, one for any GPU, and one for NVIDIA's."""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl

from interop.demo.gravity.solver import Problem, Solver
from interop.sharing.cl import memory, programs, quirks

_WARP = 32  # work items that run in step on NVIDIA's GPUs


class Vector(Solver):
    name = "vector"

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        width = problem.vector_width(queue.device)
        super().__init__(queue, problem, width)
        kernel = programs.shipped(
            queue.context, "direct_vector", DOUBLE=int(problem.double), WIDTH=width
        ).accelerate
        kernel.set_args(self.bodies, self.accelerations, np.uint32(self.padded), problem.softening_squared)
        self._launches = [(kernel, (self.padded // width,), (1,))]


class Tiled(Solver):
    name = "tiled"
    _MOST_PARTS = 32

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        device = queue.device
        group = min(128, device.max_work_group_size)
        most_targets = 2 if problem.double else 4
        targets = 1 if problem.count < 4096 else most_targets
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
        wanted = math.ceil(64 * device.max_compute_units / (self.padded // (group * targets)))
        parts = min(wanted, self._MOST_PARTS, self.padded // group)
        self._parts = memory.allocate(queue, parts * self.padded * problem.body_bytes)
        rounds = math.ceil(self.padded / (parts * group))  # in one, each part takes a tile of sources
        self.slices = min(problem.slices(device, problem.count), rounds)
        arguments = self.bodies, self._parts, np.uint32(self.padded), problem.softening_squared
        self._add_slices(program.accelerate, (self.padded // targets, parts), (group, 1), *arguments)
        program.gather.set_args(self._parts, self.accelerations, np.uint32(parts))
        self._launches.append((program.gather, (self.padded,), None))


class Pairs(Solver):
    name = "pairs"
    _TARGETS = 12  # fewer spend more on shuffles; more leave too few warps resident
    _WARPS_A_UNIT = 512  # small pieces, so that no unit idles long at the end
    _LEAST_COUNT = 8192
    _LEAST_SOFTENING = 1e-5
    _MOST_TILES_A_SUM = 128  # bounds the rounding error of a float32 sum

    @classmethod
    def suits(cls, device: cl.Device, problem: Problem) -> bool:
        """The fixed-point sums must hold the strongest pull, 1 / softening², and resolve one of about 1."""
        in_range = problem.softening >= cls._LEAST_SOFTENING and problem.count >= cls._LEAST_COUNT
        return quirks.accepts_ptx(device) and in_range and not problem.double

    def __init__(self, queue: cl.CommandQueue, problem: Problem) -> None:
        targets = self._TARGETS
        super().__init__(queue, problem, _WARP * targets)
        program = programs.shipped(queue.context, "direct_pairs", TARGETS=targets)
        blocks = self.padded // (_WARP * targets)
        tiles = (blocks // 2 + 1) * targets
        tiles_a_warp = round(blocks * tiles / (self._WARPS_A_UNIT * queue.device.max_compute_units))
        parts = math.ceil(tiles / min(max(tiles_a_warp, 2), self._MOST_TILES_A_SUM))
        scale = np.float32(2.0 ** (62 + math.floor(math.log2(min(problem.softening, 1e6) ** 2))))
        self._totals = memory.upload(queue, np.zeros((3, self.padded), np.int64))
        self.slices = min(problem.slices(queue.device, problem.count), blocks)
        size = math.ceil(blocks / self.slices) * _WARP, parts
        arguments = self.bodies, self._totals, np.uint32(self.padded), problem.softening_squared, scale
        self._add_slices(program.accelerate, size, (_WARP, 1), *arguments)
        program.gather.set_args(self._totals, self.accelerations, scale)
        self._launches.append((program.gather, (self.padded,), None))


def best_for(queue: cl.CommandQueue, problem: Problem) -> Solver:
    if quirks.computes_in_host_memory(queue.device):
        return Vector(queue, problem)
    return Pairs(queue, problem) if Pairs.suits(queue.device, problem) else Tiled(queue, problem)
