"""A system of bodies on the device, advanced by kick-drift-kick leapfrog."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from interop.demo.gravity import direct
from interop.demo.gravity.bodies import Bodies, Floats, Merger, Units, masses_after
from interop.demo.gravity.solver import Problem, Solver
from interop.sharing.cl import memory, programs

_ROW_MULTIPLE = 1536  # a common multiple of every solver's padding


class Simulation:
    """Advances bodies given in the user's units. The device holds them relative to `origin`, in `units`.

    Given an earlier simulation's `units` and its state about the origin, it continues that one bit for bit.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        start: Bodies,
        *,
        dt: float,
        softening: float,
        double: bool = False,
        solver: Callable[[cl.CommandQueue, Problem], Solver] = direct.best_for,
        units: Units | None = None,
    ) -> None:
        self.queue, self.start, self.softening = queue, start, softening
        self.units = units or Units.for_system(start.framework)
        self.origin = np.zeros(3) if units else start.framework.centre
        self.problem = Problem(len(start), softening / self.units.length, double)
        self.solver = solver(queue, self.problem)
        self._rows = memory.round_up(len(start), _ROW_MULTIPLE)
        self.velocities = memory.allocate(queue, self._rows * self.problem.body_bytes)
        self._first = self._upload(start, self.origin)
        self._program = programs.shipped(queue.context, "leapfrog", DOUBLE=int(double))
        # Some drivers compile a kernel at its first launch, so take a step of zero length now.
        self.set_dt(0)
        self.reset()
        self.step()
        self.set_dt(dt)
        self.wait()

    def wait(self) -> None:
        """Wait for all queued work."""
        # This avoids clFinish: if a driver makes that slow, only the hand-over's time should show it.
        cl.enqueue_marker(self.queue).wait()

    def set_dt(self, dt: float) -> None:
        self.dt = dt
        arguments = self.velocities, self.solver.accelerations, self.problem.real(dt / self.units.time)
        self._program.kick_and_drift.set_args(self.solver.bodies, *arguments)
        self._program.kick.set_args(*arguments)

    def retune(self, softening: float, solver: Callable[[cl.CommandQueue, Problem], Solver]) -> None:
        """Continue with another softening or solver. This replaces the solver's buffers."""
        problem = dataclasses.replace(self.problem, softening=softening / self.units.length)
        new = solver(self.queue, problem)
        cl.enqueue_copy(self.queue, new.bodies, self._first[0])  # for its padding
        cl.enqueue_copy(
            self.queue, new.bodies, self.solver.bodies, byte_count=problem.count * problem.body_bytes
        )
        self.softening, self.problem, self.solver = softening, problem, new
        self.set_dt(self.dt)
        self.solver.accelerate()

    def reset(self) -> None:
        """Return to the initial state. It is kept on the device, so that a window restarts with no pause."""
        self._load(self._first)
        self.time = 0.0
        self.mergers: list[Merger] = []  # inherited through take_over; leapfrog merges nothing

    def take_over(self, state: Bodies, time: float, mergers: list[Merger]) -> None:
        """Continue from another integrator's state, whose positions are relative to the same origin."""
        self._load(self._upload(state, np.zeros(3)))
        self.time, self.mergers = time, mergers

    def _load(self, buffers: list[cl.Buffer]) -> None:
        for current, new in zip((self.positions, self.velocities), buffers, strict=True):
            cl.enqueue_copy(self.queue, current, new)
        self.solver.accelerate()

    @property
    def positions(self) -> cl.Buffer:
        """Return the buffer that holds x, y, z and mass for each body."""
        return self.solver.bodies

    def _upload(self, start: Bodies, origin: Floats) -> list[cl.Buffer]:
        units = self.units
        bodies, velocities = np.zeros((2, self._rows, 4), self.problem.real)
        bodies[: len(start), :3] = (start.position - origin) / units.length
        bodies[: len(start), 3] = start.mass / units.mass
        velocities[: len(start), :3] = start.velocity / units.speed
        return [memory.upload(self.queue, bodies), memory.upload(self.queue, velocities)]

    def step(self) -> None:
        self._program.kick_and_drift.enqueue(self.queue, (self.solver.padded,), None)
        self.solver.accelerate()
        self._program.kick.enqueue(self.queue, (self.solver.padded,), None)
        self.time += self.dt

    def state(self, about_origin: bool = False) -> Bodies:
        """Download the bodies. `about_origin` leaves the origin out of the positions, which avoids rounding."""
        position = self._read(self.solver.bodies) * self.units.length + (0 if about_origin else self.origin)
        mass = masses_after(self.mergers, self.start.mass)
        return Bodies(mass, position, self._read(self.velocities) * self.units.speed)

    def accelerations(self) -> Floats:
        return self._read(self.solver.accelerations) * (self.units.speed / self.units.time)

    def _read(self, buffer: cl.Buffer) -> Floats:
        rows = memory.download(self.queue, buffer, (len(self.start), 4), self.problem.real)
        return rows[:, :3].astype(float)
