"""Massless stars and gas that follow a simulation's bodies; kernels/tracers.cl has the approximation."""

import math

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.gravity import galaxy, gas
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.sharing.cl import memory, programs, quirks

_NODES, _NODE_SCALE = 48, 3.0
_STARS_PER_ITEM = 8
MIN_SOFTENING = 0.05


class Tracers:
    """`positions` are in the model's `disc_units`, about the simulation's origin. The gas comes last."""

    def __init__(self, simulation: Simulation, model: Model) -> None:
        self._simulation, self._queue = simulation, simulation.queue
        self._units = model.disc_units
        self._stars = [part.bodies for part in model.tracers]
        self._parcels = np.zeros((0, gas.COLUMNS), np.float32) if model.gas is None else model.gas
        self._star_count = sum(map(len, self._stars))
        self._count = self._star_count + len(self._parcels)
        self._time_per_second = model.time_per_second
        self._first_kick_share = 1.0 if model.time else 0.5  # saved velocities are half a step behind
        self._galaxy_count = len(model.live)
        queue = self._queue
        self.positions = memory.allocate(queue, self._count * 16)
        self._velocities = memory.allocate(queue, self._count * 16)
        self._centres = memory.allocate(queue, self._galaxy_count * 16)
        self._remainders = memory.allocate(queue, self._galaxy_count * 16)
        self._enclosed = memory.allocate(queue, self._galaxy_count * (_NODES + 1) * 4)
        self.gas = None
        if len(self._parcels):
            motion = self.positions, self._velocities, self._centres
            self.gas = gas.Gas(queue, *motion, len(self._parcels), model.disc_area)

        spans, first = [], 0
        for part in model.live:
            core = max(1, int(np.count_nonzero(part.population == galaxy.BULGE) * 0.7))
            spans.append((first, core, first + len(part.bodies), np.float32(part.scale_length).view("u4")))
            first += len(part.bodies)
        self._spans = memory.upload(queue, np.array(spans, np.uint32))

        self._group = 1 if quirks.suits_cpu_kernels(queue.device) else 128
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
        self._softening_squared = np.float32(max(simulation.softening / own.length, MIN_SOFTENING) ** 2)
        live = simulation.solver.bodies, simulation.solver.accelerations, self._spans
        field = self._centres, self._remainders, self._enclosed
        scales = np.float32(device.length / own.length), np.float32(device.mass / own.mass)
        self._program.weigh.set_args(*live, *field, *scales)
        self._program.find_remainders.set_args(*field, self._softening_squared)
        self._bound_step: tuple[float, float] | None = None

    def _bind_step(self) -> None:
        dt = self._simulation.dt / self._units.time
        stars = self.positions, self._velocities, np.uint32(self._count)
        field = self._centres, self._remainders, self._enclosed, self._softening_squared
        self._program.advance.set_args(*stars, *field, np.float32(dt * self._kick_share), np.float32(dt))
        if self.gas:
            self.gas.set_dt(dt, self._simulation.dt / self._time_per_second)

    def reset(self) -> None:
        rows, units = np.zeros((2, self._count, 4), np.float32), self._units
        stars, parcels = np.split(rows[..., :3], [self._star_count], axis=1)
        if self._stars:
            start = Bodies.joined(self._stars)
            stars[:] = (start.position - self._simulation.origin) / units.length, start.velocity / units.speed
        if self.gas:
            parcels[0] = self._parcels[:, gas.POSITION] - self._simulation.origin / units.length
            parcels[1] = self._parcels[:, gas.VELOCITY]
            cl.enqueue_copy(self._queue, self.gas.clouds, self._parcels[:, gas.CLOUD].copy())
        cl.enqueue_copy(self._queue, self.positions, rows[0])
        cl.enqueue_copy(self._queue, self._velocities, rows[1])
        self._kick_share = self._first_kick_share

    def _read(self, rows: slice) -> list[NDArray[np.float32]]:
        return [
            memory.download(self._queue, buffer, (self._count, 4), np.float32)[rows, :3]
            for buffer in (self.positions, self._velocities)
        ]

    def state(self) -> Bodies:
        """Download the stars."""
        position, velocity = (rows.astype(float) for rows in self._read(slice(self._star_count)))
        mass = np.concatenate([part.mass for part in self._stars])
        return Bodies(mass, position * self._units.length, velocity * self._units.speed)

    def parcels(self) -> gas.Parcels | None:
        """Download the gas."""
        if not self.gas:
            return None
        clouds = memory.download(self._queue, self.gas.clouds, (self.gas.count, 4), np.float32)
        return np.hstack([*self._read(slice(self._star_count, None)), clouds])

    def step(self) -> None:
        """Take a step. Call this before the simulation's own, while both stand at the same time."""
        program, step = self._program, (self._simulation.dt, self._kick_share)
        if step != self._bound_step:  # setting arguments takes longer than a launch
            self._bind_step()
        program.weigh.enqueue(self._queue, (self._galaxy_count * self._group,), (self._group,))
        program.find_remainders.enqueue(self._queue, (self._galaxy_count,), None)
        if self.gas:
            self.gas.step()
        program.advance.enqueue(self._queue, (math.ceil(self._count / _STARS_PER_ITEM),), None)
        self._bound_step, self._kick_share = step, 1.0
