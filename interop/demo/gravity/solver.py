"""The base class of the force solvers, and the description of the problem that they solve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyopencl as cl

from interop.sharing.cl import memory, programs, quirks, watchdog

_FLOPS_PER_INTERACTION = 20


@dataclass(frozen=True)
class Problem:
    """Describes an N-body problem, in units where the system's size and mass are at most about 1."""

    count: int
    softening: float
    double: bool

    @property
    def real(self) -> type[np.float32 | np.float64]:
        return np.float64 if self.double else np.float32

    @property
    def body_bytes(self) -> int:
        return 32 if self.double else 16

    @property
    def softening_squared(self) -> np.float32 | np.float64:
        # With this floor a body's pull on itself is 0 × a finite number, so no kernel needs a branch.
        # It is far below what the type can resolve in a position.
        return self.real(max(self.softening**2, 1e-200 if self.double else 1e-24))

    def vector_width(self, device: cl.Device) -> int:
        """Return how many targets a CPU kernel handles in one SIMD vector."""
        vector_bytes = 32 if quirks.breaks_wide_vectors(device) else 64
        return vector_bytes // np.dtype(self.real).itemsize

    def slices(self, device: cl.Device, sources_per_body: float) -> int:
        """Return how many launches must share the work so that none trips the display's watchdog."""
        flops = self.count * sources_per_body * _FLOPS_PER_INTERACTION
        return watchdog.launches_for(device, flops, self.double)


class Solver:
    """Computes `accelerations` from `bodies` (x, y, z, mass), which the caller fills. Both have `padded` rows."""

    name: ClassVar[str]
    theta = 0.0  # the opening angle, which is 0 for exact forces
    slices = 1  # the launches that share the force kernel's work; the result does not depend on it

    def __init__(
        self, queue: cl.CommandQueue, problem: Problem, multiple: int, lender: Solver | None = None
    ) -> None:
        self.queue = queue
        self.padded = memory.round_up(problem.count, multiple)
        size_bytes = self.padded * problem.body_bytes
        self.bodies: cl.Buffer = lender.bodies if lender else memory.allocate(queue, size_bytes)
        self.accelerations: cl.Buffer = lender.accelerations if lender else memory.zeros(queue, size_bytes)
        self._launches: list[tuple[programs.Kernel, tuple[int, ...], tuple[int, ...] | None]] = []

    def _add_slices(
        self,
        kernel: programs.Kernel,
        size: tuple[int, ...],
        group: tuple[int, ...],
        *arguments: object,
    ) -> None:
        """Add one launch for each slice. The kernel's last two arguments are the slice's index and the count."""
        for index in range(self.slices):
            slice_kernel = kernel.another()
            slice_kernel.set_args(*arguments, np.uint32(index), np.uint32(self.slices))
            self._launches.append((slice_kernel, size, group))

    def accelerate(self) -> None:
        for kernel, size, group in self._launches:
            kernel.enqueue(self.queue, size, group)
            if self.slices > 1:
                self.queue.flush()  # or the driver may submit them as one batch, which is timed whole
