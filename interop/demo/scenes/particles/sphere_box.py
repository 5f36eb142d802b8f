"""Spheres in a box on the device, and an all-pairs reference. kernels/particles.cl has the method."""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.sharing.checks import Check
from interop.sharing.cl import memory, programs

# In diameters and steps. A contact lasts about five steps, and a close packing stays stable.
_STIFFNESS, _DAMPING, _TOP_SPEED = 0.2, 0.25, 0.45
_SPACING = 1.02
_PACKED_CROWDING = 18  # at the start. It is stored beside each velocity, and shades the sphere
_GROUP = 64


class SphereBox:
    """A block of spheres that stands at one end of a tank and is let go."""

    def __init__(self, queue: cl.CommandQueue, count: int, seed: int) -> None:
        self._queue, self.count = queue, count
        depth = max(1, round((count / 1.3) ** (1 / 3)))
        height = math.ceil(count / depth**2)
        self.size = np.ceil(np.array([2.7 * depth, 1.05 * height, depth]) * _SPACING + 0.6).astype(int)
        # A fall from the top gains at most a fifth of a diameter a step, and takes at least 400 steps.
        self._weight = min(0.2, height / 200) ** 2 / (2 * height)
        # The period of a shallow wave's trip there and back. Rocking at it keeps the waves up.
        length, _, width = self.size
        self.slosh_steps = 1.7 * length / math.sqrt(self._weight * count / (length * width))
        layer, rest = np.divmod(np.arange(count), depth**2)
        self.start = (np.column_stack([rest % depth, layer, rest // depth]) + 0.5) * _SPACING
        self.start += np.random.default_rng(seed).uniform(0, 0.02, (count, 3))
        self.start[layer % 2 == 1] += (0.3, 0, 0.3)  # every other layer is shifted sideways

        nx, ny, nz = map(int, self.size + 2)
        physics = {"STIFFNESS": f"{_STIFFNESS}f", "DAMPING": f"{_DAMPING}f", "TOP_SPEED": f"{_TOP_SPEED}f"}
        self._program = program = programs.shipped(
            queue.context, "particles", COUNT=count, NX=nx, NY=ny, NZ=nz, **physics
        )
        self._state = [memory.allocate(queue, count * 16) for _ in range(2)]
        in_order = [memory.allocate(queue, count * 16) for _ in range(2)]
        counts, starts = (memory.upload(queue, np.zeros((nx + 1) * ny * nz, np.uint32)) for _ in range(2))
        slots, identities, claimed = (memory.allocate(queue, size) for size in (count * 4, count * 4, 4))
        program.count.set_args(self._state[0], counts, slots, claimed)
        program.place_rows.set_args(counts, starts, claimed)
        program.list.set_args(self._state[0], starts, slots, identities)
        program.sort.set_args(*self._state, starts, identities, *in_order)
        program.collide.set_args(*in_order, starts, *self._state, np.zeros(4, np.float32))
        self._launches = [
            (program.count, count),
            (program.place_rows, ny * nz),
            (program.list, count),
            (program.sort, count),
            (program.collide, count),
        ]
        self.tilt(0)
        self.reset()

    def reset(self) -> None:
        positions = np.column_stack([self.start, np.arange(self.count)]).astype(np.float32)
        cl.enqueue_copy(self._queue, self._state[0], positions)
        velocities = np.zeros((self.count, 4), np.float32)
        velocities[:, 3] = _PACKED_CROWDING
        cl.enqueue_copy(self._queue, self._state[1], velocities)

    def tilt(self, radians: float) -> None:
        self._gravity = self._weight * np.array([math.sin(radians), -math.cos(radians), 0])
        self._program.collide.set_arg(5, np.array([*self._gravity, 0], np.float32))

    def step(self) -> None:
        for kernel, items in self._launches:
            self._launch(kernel, items)

    def publish(self, vertices: cl.Buffer) -> None:
        self._program.publish.set_args(*self._state, vertices)
        self._launch(self._program.publish, self.count)

    def _launch(self, kernel: programs.Kernel, items: int) -> None:
        kernel.enqueue(self._queue, (memory.round_up(items, _GROUP),), (_GROUP,))

    def state(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float32]]:
        """Return the positions, velocities and identities, in order of identity."""
        position, velocity = (
            memory.download(self._queue, buffer, (self.count, 4), "f4") for buffer in self._state
        )
        order = np.argsort(position[:, 3])
        return position[order, :3].astype(float), velocity[order, :3].astype(float), position[order, 3]

    def check_one_step(self) -> list[Check]:
        """Take a step, and compare a sample of spheres with a float64 search of all the others."""
        position, velocity, _ = self.state()
        self.step()
        new_position, new_velocity, identities = self.state()
        sample_size = min(2000, max(100, 2**25 // self.count))
        sample = np.unique(np.linspace(0, self.count - 1, sample_size).astype(int))
        inside = np.clip(position[sample], 0.5, self.size - 0.5) - position[sample]
        push = self._gravity + _STIFFNESS * inside - _DAMPING * np.abs(inside) * velocity[sample]
        x = position[:, 0].copy()
        for row, sphere in enumerate(sample):
            near = np.flatnonzero(np.abs(x - x[sphere]) < 1)
            apart = position[sphere] - position[near]
            distance = np.sqrt(np.einsum("sk,sk->s", apart, apart))
            touching = np.flatnonzero((distance < 1) & (distance > 0))
            normal = apart[touching] / distance[touching, None]
            closing = ((velocity[near[touching]] - velocity[sphere]) * normal).sum(axis=1)
            push[row] += ((1 - distance[touching]) * (_STIFFNESS + _DAMPING * closing)) @ normal
        expected = np.clip(velocity[sample] + push, -_TOP_SPEED, _TOP_SPEED)
        return [
            Check.compare("identities", identities, np.arange(self.count)),
            Check.compare("velocities", new_velocity[sample], expected, 1e-6),
            Check.compare(
                "positions", new_position[sample], position[sample] + expected, 1e-6 + 2e-7 * self.size
            ),
        ]
