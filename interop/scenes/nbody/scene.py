"""Building the simulation that the parameters ask for, stepping it, and reporting on it."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.compute import devices
from interop.gravity import energy, models, orbits, verification
from interop.gravity.simulation import Simulation
from interop.gravity.tracers import Tracers
from interop.render import font
from interop.render.camera import World
from interop.render.marks import Mark
from interop.render.view import View
from interop.results.checks import Check
from interop.scenes.contract import BuiltInScene, Frame, Shot
from interop.scenes.nbody import (
    ORBIT,
    NbodyParameters,
    building,
    clock,
    defaults,
    integration,
    marking,
    pacing,
    saving,
)
from interop.scenes.nbody.accuracy import Accuracy
from interop.scenes.nbody.marking import Marker
from interop.scenes.nbody.planets import ELEVATION_DEGREES, Planets
from interop.scenes.nbody.starfield import Starfield
from interop.sharing.bridge import Bridge, connection_of
from interop.system import files

_STEPS_A_BATCH = 256  # queued commands take memory
_FRAMES_A_TIMING = 16  # in a demo. To time the solver, the host must wait for it
_FIRST_FPS = 30  # until the loop gives its own
_MOST_LOGGED_EXACTLY = 8192  # bodies. The energy of more is logged from a tree


class Nbody(BuiltInScene):
    Parameters = NbodyParameters  # type: ignore[assignment]
    chaotic = True
    camera = "follow"
    up = "z"
    azimuth_degrees = 0

    @classmethod
    def prepare(cls, parameters: NbodyParameters, device: cl.Device, is_live: bool) -> None:
        building.begin(defaults.sized_for(parameters, device, software_gl=False, live=is_live), device)

    @classmethod
    def for_audience(cls, bridge: Bridge, parameters: NbodyParameters, is_live: bool) -> Self:
        return cls(bridge, parameters, has_audience=True, is_live=is_live)

    def __init__(
        self, bridge: Bridge, parameters: NbodyParameters, has_audience: bool = False, is_live: bool = False
    ) -> None:
        connection = connection_of(bridge)
        software_gl, live = connection.calls.gpu() is None, is_live or connection.in_window
        super().__init__(bridge, defaults.sized_for(parameters, bridge.device, software_gl, live))
        self._has_audience = has_audience
        if parameters.save:
            files.writable(parameters.save, ".npz")
        self.restarts = not parameters.save  # which would replace the snapshot with an earlier one
        model = building.model(self.parameters, bridge.device)
        self._accuracy = Accuracy(
            model, is_loaded=bool(parameters.load), is_softening_given=parameters.softening is not None
        )
        self._planets = Planets.among(model.bodies) if has_audience and model.looks else None
        pace = model.time_per_second
        if self._planets and not model.units:  # a snapshot has its pace
            pace = min(pace, self._planets.time_per_second)
        if (self._accuracy.longest_dt, pace) != (model.longest_dt, model.time_per_second):
            model = dataclasses.replace(model, longest_dt=self._accuracy.longest_dt, time_per_second=pace)
        self._model = model
        self.elevation_degrees = ELEVATION_DEGREES if self._planets else model.elevation_degrees
        self._settings = integration.settled(
            self.parameters, model, bridge.device, self._accuracy.needs_double
        )
        self._simulation = simulation = self._build_simulation()
        x, y, z = (model.origin + simulation.origin).tolist()
        self.world = World(
            (x, y, z), simulation.units.length, "scale lengths" if model.has_dust else model.length_unit
        )
        self._saved_shot = saved = saving.shot_of(model, parameters.load) if has_audience else None
        self.resumed = Shot(saved.frame, saved.pace, saved.camera) if saved else None
        self._tracers = Tracers(simulation, model) if model.tracers else None
        self._stars = self._build_stars()
        self._marker: Marker | None = None
        self._start_marking()
        if self._settings.solver == "tree" or self._stars.renderer.name == "splat":
            self.workload_version = 2  # release 1.0.0 opened more of the tree, and finished splats in GL
        self._energy_start = self._energy() if parameters.energy else None
        self._energy_at: tuple[int, float] | None = None
        self._drift: energy.Drift | None = None
        self._softening_has_changed = False
        self._solver_seconds, self._timed_steps, self._steps = 0.0, 0, 0
        self._last_saved: Path | None = None
        self.set_fps(_FIRST_FPS, 1)

    def _build_simulation(self) -> Simulation:
        model, settings = self._model, self._settings
        double = settings.precision == "double"
        if double:
            devices.require_doubles(self.bridge.device)
        return Simulation(
            self.bridge.queue,
            model.bodies,
            dt=model.longest_dt,
            softening=model.softening,
            double=double,
            solver=settings.make_solver,
            units=model.units,
        )

    def _build_stars(self) -> Starfield:
        meter = self._saved_shot.meter if self._saved_shot else ()
        parts = self._model, self._simulation, self._tracers
        return Starfield(self.bridge, self.parameters, *parts, self._has_audience, meter)

    @property
    def _names(self) -> NDArray[np.str_] | None:
        return self._model.looks.name if self._model.looks else None

    def _shows(self, name: str) -> bool:
        """Trails or labels."""
        is_usual = self._model.looks is not None and len(self._model.bodies) <= marking.MOST_MARKED
        asked = getattr(self.parameters, name)
        return self._has_audience and (is_usual if asked is None else asked)

    def _start_marking(self) -> None:
        self.has_marks = self._shows("trails") or (self._shows("labels") and self._names is not None)
        if not self._marker and (self.has_marks or (self._has_audience and self._names is not None)):
            self._marker = Marker(self._model, self._simulation, self._planets, self._model.trail)

    def parameters_changed(self, old: NbodyParameters) -> None:
        new, simulation = self.parameters, self._simulation
        settings = integration.settled(new, self._model, self.bridge.device, simulation.problem.double)
        if (new.softening, new.theta) != (old.softening, old.theta):
            softening = self._model.softening if new.softening is None else new.softening
            self._softening_has_changed |= softening != simulation.softening
            simulation.retune(softening, settings.make_solver)
            self._drift = self._energy_at = None
            if not simulation.time:
                self._start_energy_anew()
            self._stars.bind()
            if self._tracers:
                self._tracers.bind()
        self._settings = settings
        if new.dark_matter != old.dark_matter or (new.dust and not old.dust):
            self._replace_stars()
        self._start_marking()
        self.set_fps(self._pace.fps, self._speed)

    def _replace_stars(self) -> None:
        old, self._stars = self._stars, self._build_stars()
        self._stars.meter = old.meter
        old.renderer.close()
        old.renderer.shared.close()
        self.resize(self._size)

    def set_fps(self, fps: float, pace: float) -> None:
        self._speed = pace
        dt, steps = self._settings.dt, self._settings.steps_per_frame
        coarsest_dt = self._accuracy.coarsest_dt
        self._pace = pacing.pace_at(fps, self._model, dt, steps, coarsest_dt)
        self._simulation.set_dt(self._pace.dt)
        self.duration_seconds = pacing.seconds_left(self._model, self._pace)
        self.notes = [
            *self._model.notes,
            *self._precision_notes(),
            *self._accuracy.notes(),
            *pacing.notes(self._model, self._pace, self._accuracy.step_reason, pace),
        ]
        risks = self._accuracy.risks(self._simulation)
        self.warnings = [*self._model.warnings, *(risk.warning for risk in risks)]
        if self._marker and self._shows("labels") and (lacking := font.lacking("".join(self._marker.names))):
            self.warnings.append(f"The font cannot draw {lacking[:10]!r} in the labels.")

    def _precision_notes(self) -> list[str]:
        is_chosen = self.parameters.precision or "precision" in self._model.settings
        if is_chosen or self._settings.precision == "single":
            return []
        return ["This runs in double precision, since single would lose its tightest orbit to rounding."]

    def resize(self, size: tuple[int, int]) -> None:
        self._size = size
        self._stars.renderer.resize(size)
        self.shared = (self._stars.renderer.shared,)

    def step(self, frame: Frame) -> None:
        if frame.fps != self._pace.fps:
            self.set_fps(frame.fps, self._speed)
        left = steps = self._pace.steps_per_frame
        most = 1 if self._tracers else _STEPS_A_BATCH
        if self._marker:
            most = min(most, math.ceil(steps * frame.fps / marking.POINTS_A_SECOND))
        is_timed = not self._has_audience or frame.number % _FRAMES_A_TIMING == 0
        while left:
            if self._tracers:
                self._tracers.step()
            batch = min(left, most)
            left -= batch
            if left or is_timed:
                self._take_timed_steps(batch)
            else:
                self._take_last_steps(batch, 1 / frame.fps)
            self._steps += batch
            if self._marker:
                self._marker.follow(batch / steps / frame.fps)
        if is_timed:
            self._stars.update(1 / frame.fps)

    def _take_timed_steps(self, count: int) -> None:
        self._simulation.wait()
        started = time.perf_counter()
        for _ in range(count):
            self._simulation.step()
        self._simulation.wait()
        self._solver_seconds += time.perf_counter() - started
        self._timed_steps += count

    def _take_last_steps(self, count: int, frame_seconds: float) -> None:
        """The device sums the last forces while the host goes on to the camera and the exposure."""
        for _ in range(count - 1):
            self._simulation.step()
        self._simulation.begin_step()
        self._stars.update(frame_seconds)
        self._simulation.end_step()
        self.bridge.queue.flush()

    def bounds(self) -> tuple[list[float], float]:
        return self._stars.bounds()

    def points_to_frame(self) -> NDArray[np.floating] | None:
        if self._planets:
            now, seconds = self._simulation.state(about_origin=True), self._time / self._model.time_per_second
            return self._planets.outline(now, seconds) / self._simulation.units.length
        return (
            self._stars.sample
            if self._model.has_dust and len(self._stars.sample) > orbits.FEW_BODIES
            else None
        )

    def places(self) -> dict[str, Sequence[float]]:
        return self._marker.places() if self._marker else {}

    def marks(self) -> list[Mark]:
        if not (self._marker and self.has_marks):
            return []
        now = self._simulation.state(about_origin=True) if self._planets else None
        return self._marker.marks(now, self._stars.styles, self._shows("trails"), self._shows("labels"))

    def paint(self, view: View) -> None:
        self._stars.paint(view, self.parameters)

    def draw(self, view: View) -> None:
        self._stars.renderer.draw(view)

    def reset(self) -> None:
        self._energy_at = None
        for part in (self._simulation, self._tracers, self._stars, self._marker):
            if part:
                part.reset()
        self._start_energy_anew()

    def _start_energy_anew(self) -> None:
        """The run stands at its start, so its drift can be known again."""
        if self._softening_has_changed:
            self._softening_has_changed = False
            self._energy_start = self._energy() if self.parameters.energy else None

    @property
    def unused(self) -> dict[str, str]:
        given, unused = self.parameters, self._stars.unused.copy()
        if given.load:
            unused["seed"] = "a loaded file has nothing random"
        if given.load and self._model.tracers:
            unused["tracers"] = "a snapshot goes on with the tracers that it has"
        if self._names is None:
            unused["labels"] = "only a table with a column called name has labels"
        if self._settings.dt and self._settings.steps_per_frame:
            unused["pace"] = "dt and steps_per_frame together fix the pace"
        elif (
            self._settings.dt
            and self._pace.time_per_frame * self._pace.fps > 1.5 * self._model.time_per_second
        ):
            unused["pace"] = "one step of this dt is already longer than a frame"
        if given.bodies == 1:
            unused |= dict.fromkeys(ORBIT, "one body makes one galaxy")
        return unused

    def is_save_due(self, frame: int) -> bool:
        return bool(self.parameters.save_every) and frame % self.parameters.save_every == 0

    def save(self, shot: Shot) -> None:
        if path := self.parameters.save:
            saved = saving.SavedShot(shot.frame, shot.pace, shot.camera, self._stars.meter.state)
            trail = self._marker.trail if self._marker else None
            saving.write(
                path, self._model, self._simulation, self._tracers, vars(self._settings), saved, trail
            )
            self._last_saved = files.numbered(path, shot.frame)

    @property
    def _time(self) -> float:
        return self._model.time + self._simulation.time

    def time_text(self) -> str:
        return clock.time_text(self._model, self._time, self._pace.time_per_frame)

    def log_values(self) -> dict[str, float]:
        if not self.parameters.energy:
            return {"time": self._time}
        if len(self._model.bodies) <= _MOST_LOGGED_EXACTLY:
            return {"time": self._time, "energy": self._energy_end()}
        self._drift = self._drift or energy.Drift(self._simulation)
        found = self._drift.energy(self._simulation.solver.bodies, self._simulation.velocities)
        return {"time": self._time, "energy": found / self._model.G}

    def _energy(self) -> float:
        return energy.of_simulation(self._simulation) / self._model.G

    def _energy_end(self) -> float:
        """Kept until the next step, since the summary, the warnings and the checks all ask."""
        if self._energy_at is None or self._energy_at[0] != self._steps:
            self._energy_at = self._steps, self._energy()
        return self._energy_at[1]

    def _drift_now(self) -> float:
        if self._energy_start is None:
            return energy.drift(self._simulation)
        G = self._model.G
        return energy.drift(self._simulation, (self._energy_start * G, self._energy_end() * G))

    def late_warnings(self) -> list[str]:
        if self._softening_has_changed:
            return [
                "The softening was changed during the run. That changes the energy, so its drift is not known."
            ]
        if not (self.parameters.energy or energy.is_cheap(self._simulation, self._steps)):
            return []
        return self._accuracy.drift_warnings(self._simulation, self._drift_now())

    def run_checks(self) -> list[Check]:
        return self._accuracy.checks(self._simulation, self._drift_now())

    def readings(self) -> dict[str, str]:
        self._drift = self._drift or energy.Drift(self._simulation)
        return {
            "Bodies": f"{len(self._model.bodies):,}, {self._settings.solver}",
            "Time": self.time_text(),
            "Energy drift": "unknown" if self._softening_has_changed else f"{self._drift.now():+.1e}",
        }

    def in_use(self) -> dict[str, object]:
        name = self.parameters.model
        encounter = models.ENCOUNTERS.get(name)
        orbit = {each: getattr(encounter, each) for each in ORBIT} if encounter else {}
        theta = self._settings.theta if self._settings.solver == "tree" else None
        marks = {name: self._shows(name) for name in ("trails", "labels")}
        return {**orbit, **marks, "theta": theta, "softening": self._simulation.softening}

    def summary(self) -> dict[str, object]:
        model, simulation = self._model, self._simulation
        rate = self._timed_steps / self._solver_seconds if self._timed_steps else 0.0
        facts: dict[str, object] = {
            "bodies": len(model.bodies),
            "tracers": sum(len(part.bodies) for part in model.tracers),
            "solver": self._settings.solver,
            "theta": self.in_use()["theta"],
            "renderer": self._stars.renderer.name,
            "precision": self._settings.precision,
            "total_mass": float(sum(part.bodies.mass.sum() for part in model.live)),
            "G": model.G,
            "softening": simulation.softening,
            "dt": simulation.dt,
            "time": self._time,
            "steps": self._steps,
            "steps_per_second": rate,
            "interactions_per_second": rate * len(model.bodies) ** 2,
            "save": str(self._last_saved) if self._last_saved else None,
        }
        if self._energy_start is not None:
            method = "direct" if energy.is_exact(simulation) else "tree"
            facts |= {
                "energy_start": self._energy_start,
                "energy_end": self._energy_end(),
                "energy_method": method,
            }
        return facts

    def arrays(self) -> dict[str, NDArray[np.float64]]:
        model, now = self._model, self._simulation.state()
        mass = np.concatenate([part.bodies.mass for part in model.live])
        return {"mass": mass, "position": now.position + model.origin, "velocity": now.velocity}

    def verify(self) -> list[Check]:
        return [self._stars.check(), *verification.check_one_step(self._simulation)]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._stars.renderer.expected_picture(view)

    def close(self) -> None:
        self._stars.renderer.close()
