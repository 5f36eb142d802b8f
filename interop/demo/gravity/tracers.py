"""Massless stars that follow a simulation's bodies; kernels/tracers.cl has the approximation."""

import math

import numpy as np
import pyopencl as cl

from interop.demo.gravity import galaxy
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.sharing.cl import memory, programs, quirks

_NODES, _NODE_SCALE = 48, 3.0
_STARS_PER_ITEM = 8
LEAST_SOFTENING = 0.05


class Tracers:
    """`positions` are in the model's `disc_units`, about the simulation's origin."""

    def __init__(self, simulation: Simulation, model: Model) -> None:
        self._simulation, self._queue = simulation, simulation.queue
        self._units = model.disc_units
        self._start = Bodies.joined([part.bodies for part in model.tracers])
        self._first_kick_share = 1.0 if model.time else 0.5  # saved velocities are half a step behind
        self._galaxy_count = len(model.live)
        queue = self._queue
        self.positions = memory.allocate(queue, len(self._start) * 16)
        self._velocities = memory.allocate(queue, len(self._start) * 16)
        self._centres = memory.allocate(queue, self._galaxy_count * 16)
        self._remainders = memory.allocate(queue, self._galaxy_count * 16)
        self._enclosed = memory.allocate(queue, self._galaxy_count * (_NODES + 1) * 4)

        spans, first = [], 0
        for part in model.live:
            core = max(1, int(np.count_nonzero(part.population == galaxy.BULGE) * 0.7))
            spans.append((first, core, first + len(part.bodies), np.float32(part.scale_length).view("u4")))
            first += len(part.bodies)
        self._spans = memory.upload(queue, np.array(spans, np.uint32))

        self._group = 1 if quirks.computes_in_host_memory(queue.device) else 64
        self._program = programs.shipped(
            queue.context,
            "tracers",
            DOUBLE=int(simulation.problem.double),
            GALAXIES=self._galaxy_count,
            GROUP=self._group,
            NODES=_NODES,
            NODE_SCALE=f"{_NODE_SCALE}f",
        )
        self.bind()
        self.reset()

    def bind(self) -> None:
        """Use the simulation's present solver and softening."""
        simulation, device, own = self._simulation, self._simulation.units, self._units
        self._softening_squared = np.float32(max(simulation.softening / own.length, LEAST_SOFTENING) ** 2)
        live = simulation.solver.bodies, simulation.solver.accelerations, self._spans
        field = self._centres, self._remainders, self._enclosed
        scales = np.float32(device.length / own.length), np.float32(device.mass / own.mass)
        self._program.weigh.set_args(*live, *field, *scales)
        self._program.find_remainders.set_args(*field, self._softening_squared)

    def reset(self) -> None:
        rows = np.zeros((2, len(self._start), 4), np.float32)
        rows[0, :, :3] = (self._start.position - self._simulation.origin) / self._units.length
        rows[1, :, :3] = self._start.velocity / self._units.speed
        cl.enqueue_copy(self._queue, self.positions, rows[0])
        cl.enqueue_copy(self._queue, self._velocities, rows[1])
        self._kick_share = self._first_kick_share

    def state(self) -> Bodies:
        position, velocity = (
            memory.download(self._queue, buffer, (len(self._start), 4), np.float32)[:, :3].astype(float)
            for buffer in (self.positions, self._velocities)
        )
        return Bodies(self._start.mass, position * self._units.length, velocity * self._units.speed)

    def step(self) -> None:
        """Take a step. Call this before the simulation's own, while both stand at the same time."""
        program, dt = self._program, self._simulation.dt / self._units.time
        program.weigh.enqueue(self._queue, (self._galaxy_count * self._group,), (self._group,))
        program.find_remainders.enqueue(self._queue, (self._galaxy_count,), None)
        program.advance(
            self._queue,
            (math.ceil(len(self._start) / _STARS_PER_ITEM),),
            None,
            self.positions,
            self._velocities,
            np.uint32(len(self._start)),
            self._centres,
            self._remainders,
            self._enclosed,
            self._softening_squared,
            np.float32(dt * self._kick_share),
            np.float32(dt),
        )
        self._kick_share = 1.0
