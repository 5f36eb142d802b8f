"""Advancing a model frame by frame, with adaptive steps or with the leapfrog, and watching the error."""

from __future__ import annotations

import dataclasses
import math
import time
from abc import ABC, abstractmethod

import numpy as np
import pyopencl as cl

from interop.demo.gravity import energy, verification
from interop.demo.gravity.bodies import Bodies, masses_after
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tracers import Tracers
from interop.demo.scenes.contract import Frame, SceneTime
from interop.demo.scenes.nbody import NbodyParameters, accuracy, timing
from interop.demo.scenes.nbody.setup import Settings
from interop.demo.scenes.nbody.trails import Trails
from interop.sharing.checks import Check

_STEPS_PER_BATCH = 256  # queued commands take memory
_FRAMES_PER_TIMING = 64  # in a demo. To time the solver, the host must wait for it
_TRAIL_POINTS_PER_SECOND = 120
_MERGERS_TO_NAME = 5
_MAX_VERIFIED_DRIFT_IN_DOUBLE = 1e-4  # with adaptive steps


class Integrator(ABC):
    simulation: Simulation | Hermite
    frame_steps: timing.FrameSteps
    tracers: Tracers | None = None

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.steps, self.solver_seconds = 0, 0.0
        self.longest_dt = model.longest_dt  # until a drift shortens it

    @property
    def time(self) -> float:
        return self.model.time + self.simulation.time

    @property
    def scene_time(self) -> SceneTime:
        return timing.scene_time(self.model, self.time, self.frame_steps.time_per_frame)

    @property
    def time_text(self) -> str:
        return self.scene_time.text

    def bodies(self) -> Bodies:
        """Return the bodies with the user's masses, about the simulation's origin."""
        now = self.simulation.state(about_origin=True)
        mass = np.concatenate([part.bodies.mass for part in self.model.live])
        return Bodies(masses_after(self.simulation.mergers, mass), now.position, now.velocity)

    def current_model(self) -> Model:
        """Return the model as it now stands, from which a later run continues exactly."""
        from interop.demo.gravity.formats import snapshot  # needs msgspec

        model, simulation = self.model, self.simulation
        return dataclasses.replace(
            model,
            live=snapshot.moved(model.live, self.bodies()),
            tracers=snapshot.moved(model.tracers, self.tracers.state())
            if self.tracers and model.tracers
            else [],
            gas=self.tracers.parcels() if self.tracers else None,
            softening=simulation.softening,
            longest_dt=self.longest_dt,
            time=self.time,
            units=simulation.units,
            origin=model.origin + simulation.origin,
            settings={name: value for name, value in vars(self.settings).items() if value is not None},
            records=simulation.records() if isinstance(simulation, Hermite) else None,
        )

    def warnings(self) -> list[str]:
        model = self.model

        def name(body: int) -> str:
            return (model.names is not None and str(model.names[body])) or f"body {body + 1}"

        # Bodies that merged before a snapshot are at one point in it, and merge again at time 0.
        is_resumed = model.units is not None
        mergers = [merger for merger in self.simulation.mergers if merger.time or not is_resumed]
        warnings = [
            f"At time {model.time + merger.time:.6g}, {name(merger.body)} hit {name(merger.host)}. "
            "They were merged, and kept their mass and momentum."
            for merger in mergers[:_MERGERS_TO_NAME]
        ]
        if len(mergers) > _MERGERS_TO_NAME:
            warnings.append(f"{len(mergers) - _MERGERS_TO_NAME:,} more bodies were merged in collisions.")
        return warnings

    @abstractmethod
    def configure(self, given: NbodyParameters, settings: Settings, softening: float, fps: float) -> None:
        """Continue from where the simulation stands, with these values."""

    @abstractmethod
    def advance(self, frame: Frame, trails: Trails | None) -> None:
        """Take a frame's steps."""

    def reset(self) -> None:
        self.simulation.reset()

    @abstractmethod
    def drift(self) -> float:
        """Return the energy's change since the start, as a share of it."""

    @abstractmethod
    def require_accuracy(self) -> None:
        """Raise an AccuracyError if the run's error is past the limit."""

    @abstractmethod
    def run_checks(self) -> list[Check]:
        """Judge the error of the whole run."""

    @abstractmethod
    def verify(self) -> list[Check]:
        """Take the simulation a little further, and compare that with a reference."""

    @abstractmethod
    def rates(self) -> tuple[float, float, float]:
        """Return the mean step, and the steps and interactions in a second of the solver's time."""


class Adaptive(Integrator):
    """The Hermite integrator measures its own errors in every frame."""

    simulation: Hermite

    def __init__(self, queue: cl.CommandQueue, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        self._is_double = settings.precision == "double"
        self.simulation = Hermite(
            queue,
            model.bodies,
            softening=model.softening,
            double=self._is_double,
            units=model.units,
            records=model.records,
        )
        self._measure_energy_scale()

    def _measure_energy_scale(self) -> None:
        simulation = self.simulation
        self._energy_scale = energy.drift_scale(simulation.start, simulation.energy_at_start, self._is_double)

    def configure(self, given: NbodyParameters, settings: Settings, softening: float, fps: float) -> None:
        self.settings = settings
        self.frame_steps = timing.FrameSteps(fps, self.model.time_per_second / fps, 1)
        if softening != self.simulation.softening:
            self.simulation.retune(softening)

    def advance(self, frame: Frame, trails: Trails | None) -> None:
        started, steps = time.perf_counter(), self.simulation.steps
        self.simulation.advance(self.frame_steps.time_per_frame)
        self.solver_seconds += time.perf_counter() - started
        self.steps += self.simulation.steps - steps
        self.require_accuracy()
        if trails:
            trails.extend(self.simulation)

    def reset(self) -> None:
        super().reset()
        self._measure_energy_scale()

    def drift(self) -> float:
        return self.simulation.energy_change / self._energy_scale

    def require_accuracy(self) -> None:
        if not abs(self.drift()) <= accuracy.MAX_DRIFT:
            problem = f"The energy has drifted by {100 * self.drift():+.3g}%"
        elif not self.simulation.massless_error <= accuracy.MAX_DRIFT:
            problem = f"A massless body's energy is wrong by {100 * self.simulation.massless_error:.3g}%"
        else:
            return
        if self._is_double:
            advice = "Bodies passed too close to be followed. Give some --softening."
        else:
            advice = (
                "Single precision cannot follow it. Use double, on a device that has it, or some --softening."
            )
        raise accuracy.error(problem, self.time_text, advice)

    def run_checks(self) -> list[Check]:
        limit = _MAX_VERIFIED_DRIFT_IN_DOUBLE if self._is_double else accuracy.MAX_DRIFT
        checks = [accuracy.check_energy(self.drift(), limit)]
        if len(self.simulation.sources) < len(self.simulation.start):
            error = self.simulation.massless_error
            detail = (
                f"the worst massless body's energy is off by {error:.1e} of itself, and {limit:g} is allowed"
            )
            checks.append(Check("orbits", error <= limit, detail))
        return checks

    def verify(self) -> list[Check]:
        return verification.check_adaptive_steps(self.simulation, self.frame_steps.time_per_frame)

    def rates(self) -> tuple[float, float, float]:
        simulation, rate = self.simulation, self.steps / self.solver_seconds if self.steps else 0.0
        dt = simulation.time / simulation.steps if simulation.steps else self.frame_steps.dt
        return dt, rate, rate * simulation.interactions / max(simulation.steps, 1)


class Leapfrog(Integrator):
    """With an `earlier` integrator, it takes over from where that one stands."""

    simulation: Simulation

    def __init__(
        self,
        queue: cl.CommandQueue,
        model: Model,
        settings: Settings,
        is_demo: bool,
        earlier: Integrator | None = None,
    ) -> None:
        super().__init__(model, settings)
        self._is_demo, self._timed_steps = is_demo, 0
        self._step_warnings: list[str] = []
        self.simulation = Simulation(
            queue,
            model.bodies,
            dt=model.longest_dt,
            softening=earlier.simulation.softening if earlier else model.softening,
            double=settings.precision == "double",
            solver=settings.solver_for(is_demo),
            units=model.units,
        )
        if earlier:
            source, self.steps = earlier.simulation, earlier.steps
            self.simulation.take_over(source.state(about_origin=True), source.time, source.mergers)
        self.tracers = Tracers(self.simulation, model) if model.tracers or model.gas is not None else None
        self._start_monitor()

    def _start_monitor(self) -> None:
        checks_orbits = self.model.looks is not None and self.settings.dt is not None
        self.monitor = accuracy.EnergyMonitor(self.simulation, checks_orbits, self._is_demo)

    def configure(self, given: NbodyParameters, settings: Settings, softening: float, fps: float) -> None:
        old, self.settings = self.settings, settings
        if (softening, settings.solver, settings.theta) != (self.simulation.softening, old.solver, old.theta):
            self.simulation.retune(softening, settings.solver_for(self._is_demo))
            self._start_monitor()
            if self.tracers:
                self.tracers.bind()
        is_tuned = given.asks_for_leapfrog or given.steps_per_frame or given.softening is not None
        self._has_default_settings = not (given.load or is_tuned)
        self._choose_steps(fps)

    def _choose_steps(self, fps: float) -> None:
        dt, steps_per_frame = self.settings.dt, self.settings.steps_per_frame
        self.frame_steps = timing.choose_steps(fps, self.model, self.longest_dt, dt, steps_per_frame)
        self.simulation.set_dt(self.frame_steps.dt)

    def advance(self, frame: Frame, trails: Trails | None) -> None:
        steps_left = steps = self.frame_steps.count
        largest_batch = 1 if self.tracers else _STEPS_PER_BATCH
        if trails:
            largest_batch = min(largest_batch, math.ceil(steps * frame.fps / _TRAIL_POINTS_PER_SECOND))
        is_timed = not self._is_demo or frame.number % _FRAMES_PER_TIMING == 0 or steps > _STEPS_PER_BATCH
        while steps_left:
            if self.tracers:
                self.tracers.step()
            batch = min(steps_left, largest_batch)
            steps_left -= batch
            if is_timed:
                self._take_timed_steps(batch)
            else:  # with no wait, which would leave the device idle
                for _ in range(batch):
                    self.simulation.step()
                self.simulation.queue.flush()
            if trails:
                trails.extend(self.simulation)
        self.steps += steps
        self.monitor.steps += steps
        # A measured frame holds nothing but its own work.
        if self._is_demo and self.monitor.is_due(self._has_default_settings):
            self.monitor.require_accuracy(self.time_text)
            self._shorten_step_if_drifting()

    def _take_timed_steps(self, count: int) -> None:
        self.simulation.wait()
        started = time.perf_counter()
        for _ in range(count):
            self.simulation.step()
        self.simulation.wait()
        self.solver_seconds += time.perf_counter() - started
        self._timed_steps += count

    def _shorten_step_if_drifting(self) -> None:
        if self.settings.dt or self.settings.steps_per_frame or not (halvings := self.monitor.halvings_due()):
            return
        self.longest_dt = self.frame_steps.dt / 2**halvings
        self._step_warnings.append(
            f"The energy had drifted by {100 * self.drift():+.2g}% at time {self.time_text}, so the step "
            f"was shortened to {self.longest_dt:.3g}."
        )
        self._choose_steps(self.frame_steps.fps)

    def reset(self) -> None:
        super().reset()
        if self.tracers:
            self.tracers.reset()
        self.monitor.restart()

    def warnings(self) -> list[str]:
        return [*super().warnings(), *self.monitor.warnings(), *self._step_warnings]

    def drift(self) -> float:
        return self.monitor.drift()

    def require_accuracy(self) -> None:
        if self.monitor.is_due_at_end(self._has_default_settings):
            self.monitor.require_accuracy(self.time_text)

    def run_checks(self) -> list[Check]:
        return self.monitor.checks()

    def verify(self) -> list[Check]:
        return verification.check_one_step(self.simulation)

    def rates(self) -> tuple[float, float, float]:
        rate = self._timed_steps / self.solver_seconds if self._timed_steps else 0.0
        return self.simulation.dt, rate, rate * len(self.model.bodies) ** 2
