"""Building the simulation that the parameters ask for, stepping it, and reporting on it."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.gravity import energy, models, orbits, stepping, verification
from interop.demo.gravity.bodies import Bodies, masses_after
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.looks import Looks
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tracers import Tracers
from interop.demo.render import font
from interop.demo.render.camera import World
from interop.demo.render.marks import Mark
from interop.demo.render.view import View
from interop.demo.scenes.contract import BuiltInScene, Frame, Shot
from interop.demo.scenes.nbody import (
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
from interop.demo.scenes.nbody.accuracy import HermiteWatch, LeapfrogWatch
from interop.demo.scenes.nbody.marking import Marker
from interop.demo.scenes.nbody.planets import ELEVATION_DEGREES, Planets
from interop.demo.scenes.nbody.starfield import Starfield
from interop.sharing.bridge import Bridge, connection_of
from interop.sharing.checks import Check
from interop.sharing.cl import devices
from interop.system import files

_STEPS_A_BATCH = 256  # queued commands take memory
_FRAMES_A_TIMING = 16  # in a demo. To time the solver, the host must wait for it
_FIRST_FPS = 30  # until the loop gives its own
_MOST_LOGGED_EXACTLY = 8192  # bodies. The energy of more is logged from a tree
_MERGERS_TO_NAME = 5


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
        self._model = model = building.model(self.parameters, bridge.device, has_audience)
        self._planets = Planets.among(model.bodies) if has_audience and model.looks else None
        self.elevation_degrees = ELEVATION_DEGREES if self._planets else model.elevation_degrees
        self._settings = integration.settled(self.parameters, model, bridge.device)
        self._simulation = simulation = self._build_simulation()
        self._watch = self._build_watch()
        self._longest_dt = model.longest_dt  # until a drift shortens it
        self._corrections: list[str] = []
        x, y, z = (model.origin + simulation.origin).tolist()
        self.world = World(
            (x, y, z), simulation.units.length, "scale lengths" if model.has_dust else model.length_unit
        )
        self._saved_shot = saved = saving.shot_of(model, parameters.load) if has_audience else None
        self.resumed = Shot(saved.frame, saved.pace, saved.camera) if saved else None
        self._tracers = (
            Tracers(simulation, model) if model.tracers and isinstance(simulation, Simulation) else None
        )
        self._stars = self._build_stars()
        self._marker: Marker | None = None
        self._start_marking()
        if self._settings.solver == "tree" or self._stars.renderer.name == "splat":
            self.workload_version = 2  # release 1.0.0 opened more of the tree, and finished splats in GL
        if self._settings.integrator == "hermite":
            self.workload_version = 3  # release 1.1.0 had only the leapfrog
        self._energy_start = self._energy() if parameters.energy else None
        self._energy_at: float | None = None
        self._softening_has_changed = False
        self._solver_seconds, self._timed_steps, self._steps = 0.0, 0, 0
        self._last_saved: Path | None = None
        self.set_fps(_FIRST_FPS, 1)

    @property
    def restarts(self) -> bool:  # type: ignore[override]
        return not self.parameters.save  # since that would replace the snapshot with an earlier one

    def _build_simulation(self) -> Simulation | Hermite:
        queue, model, settings = self.bridge.queue, self._model, self._settings
        double = settings.precision == "double"
        if double:
            devices.require_doubles(self.bridge.device)
        if settings.integrator == "hermite":
            return Hermite(
                queue,
                model.bodies,
                softening=model.softening,
                double=double,
                units=model.units,
                records=model.records,
            )
        return Simulation(
            queue,
            model.bodies,
            dt=model.longest_dt,
            softening=model.softening,
            double=double,
            solver=settings.make_solver,
            units=model.units,
        )

    def _build_watch(self) -> HermiteWatch | LeapfrogWatch:
        simulation, given = self._simulation, self.parameters
        if isinstance(simulation, Hermite):
            return HermiteWatch(simulation)
        is_tuned = given.asks_for_leapfrog or given.steps_per_frame or given.softening is not None
        has_fixed_orbits = self._model.looks is not None and self._settings.dt is not None
        return LeapfrogWatch(simulation, not (given.load or is_tuned), has_fixed_orbits)

    def _build_stars(self) -> Starfield:
        meter = self._saved_shot.meter if self._saved_shot else ()
        parts = self._model, self._simulation, self._tracers
        return Starfield(self.bridge, self.parameters, *parts, self._has_audience, meter)

    @property
    def _names(self) -> NDArray[np.str_] | None:
        return self._model.looks.name if self._model.looks else None

    def _shows(self, name: str) -> int:
        """Return how many of the heaviest bodies get trails, or labels."""
        asked = getattr(self.parameters, name)
        if not self._has_audience or asked is False:
            return 0
        return marking.MOST_MARKED if asked else self._usually_marked

    @functools.cached_property
    def _usually_marked(self) -> int:
        bodies = self._model.bodies
        if self._model.looks is None:
            return 0
        count = (
            len(bodies) if len(bodies) <= marking.MOST_MARKED else len(stepping.sources_among(bodies.mass))
        )
        return count if count <= marking.MOST_MARKED else 0

    def _start_marking(self) -> None:
        self.has_marks = bool(self._shows("trails") or (self._shows("labels") and self._names is not None))
        if not self._marker and (self.has_marks or (self._has_audience and self._names is not None)):
            self._marker = Marker(self._model, self._simulation)

    def parameters_changed(self, old: NbodyParameters) -> None:
        new, before = self.parameters, self._simulation
        self._settings = settings = integration.settled(new, self._model, self.bridge.device)
        if isinstance(before, Hermite) and settings.integrator == "leapfrog":
            self._hand_over_to_leapfrog(before)
        simulation = self._simulation
        softening = self._model.softening if new.softening is None else new.softening
        if softening != simulation.softening or new.theta != old.theta:
            self._softening_has_changed |= softening != before.softening
            if isinstance(simulation, Hermite):
                simulation.retune(softening)
            else:
                simulation.retune(softening, settings.make_solver)
            self._energy_at = None
            self._watch = self._build_watch()
            if not simulation.time:
                self._start_energy_anew()
            self._stars.bind()
            if self._tracers:
                self._tracers.bind()
        if isinstance(self._watch, LeapfrogWatch) and (new.dt or new.steps_per_frame):
            self._watch.is_trusted = False
        if new.dark_matter != old.dark_matter or (new.dust and not old.dust) or simulation is not before:
            self._replace_stars()
        self._start_marking()
        self.set_fps(self._pace.fps, self._speed)

    def _hand_over_to_leapfrog(self, hermite: Hermite) -> None:
        self._simulation = leapfrog = self._build_simulation()
        assert isinstance(leapfrog, Simulation)
        leapfrog.take_over(hermite.state(about_origin=True), hermite.time, hermite.mergers)
        self._watch = self._build_watch()
        self._solver_seconds, self._timed_steps = 0.0, 0
        if self._marker:
            self._marker.simulation = leapfrog

    def _replace_stars(self) -> None:
        old, self._stars = self._stars, self._build_stars()
        self._stars.meter = old.meter
        old.renderer.close()
        old.renderer.shared.close()
        self.resize(self._size)

    def set_fps(self, fps: float, pace: float) -> None:
        self._speed = pace
        model, settings, simulation = self._model, self._settings, self._simulation
        self.notes, self.warnings = [*model.notes], [*model.warnings]
        if (
            model.settings.get("precision") == "double" != settings.precision
            and not self.parameters.precision
        ):
            self.notes.append("This runs in single precision, since the device has no doubles.")
        if isinstance(simulation, Hermite):
            self._pace = pacing.Pace(fps, model.time_per_second / fps, 1)
        else:
            self._pace = pacing.pace_at(fps, model, self._longest_dt, settings.dt, settings.steps_per_frame)
            simulation.set_dt(self._pace.dt)
            self.notes += pacing.notes(model, self._pace, pace)
        if isinstance(self._watch, LeapfrogWatch):
            self.warnings += self._watch.warnings()
        self.duration_seconds = pacing.seconds_left(model, self._pace)
        if self._marker and self._shows("labels") and (lacking := font.lacking("".join(self._marker.names))):
            self.warnings.append(f"The font cannot draw {lacking[:10]!r} in the labels.")

    def resize(self, size: tuple[int, int]) -> None:
        self._size = size
        self._stars.renderer.resize(size)
        self.shared = (self._stars.renderer.shared,)

    def step(self, frame: Frame) -> None:
        if frame.fps != self._pace.fps:
            self.set_fps(frame.fps, self._speed)
        if isinstance(self._simulation, Hermite):
            self._advance(self._simulation, frame)
        else:
            self._leap(self._simulation, frame)

    def _advance(self, simulation: Hermite, frame: Frame) -> None:
        started, steps = time.perf_counter(), simulation.steps
        simulation.advance(self._pace.time_per_frame)
        self._solver_seconds += time.perf_counter() - started
        self._steps += simulation.steps - steps
        self._timed_steps, self._energy_at = self._steps, None
        self._watch.require_accuracy(self.time_text())
        if self._marker:
            self._marker.follow()
        self._stars.update(1 / frame.fps)

    def _leap(self, simulation: Simulation, frame: Frame) -> None:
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
                self._take_timed_steps(simulation, batch)
            else:
                self._take_last_steps(simulation, batch, 1 / frame.fps)
            if self._marker:
                self._marker.follow()
        if is_timed:
            self._stars.update(1 / frame.fps)
        self._steps += steps
        self._energy_at = None
        assert isinstance(self._watch, LeapfrogWatch)
        self._watch.count(steps)
        if self._has_audience and self._watch.is_due():  # a measured frame holds nothing but its own work
            self._watch.require_accuracy(self.time_text())
            self._correct_step(self._watch)

    def _correct_step(self, watch: LeapfrogWatch) -> None:
        if self._settings.dt or self._settings.steps_per_frame or not (halvings := watch.halvings_due()):
            return
        self._longest_dt = self._pace.dt / 2**halvings
        self._corrections.append(
            f"The energy had drifted by {100 * watch.drift():+.2g}% at time {self.time_text()}, so the step "
            f"was shortened to {self._longest_dt:.3g}."
        )
        self.set_fps(self._pace.fps, self._speed)

    def _take_timed_steps(self, simulation: Simulation, count: int) -> None:
        simulation.wait()
        started = time.perf_counter()
        for _ in range(count):
            simulation.step()
        simulation.wait()
        self._solver_seconds += time.perf_counter() - started
        self._timed_steps += count

    def _take_last_steps(self, simulation: Simulation, count: int, frame_seconds: float) -> None:
        """The device sums the last forces while the host goes on to the camera and the exposure."""
        for _ in range(count - 1):
            simulation.step()
        simulation.begin_step()
        self._stars.update(frame_seconds)
        simulation.end_step()
        self.bridge.queue.flush()

    def bounds(self) -> tuple[list[float], float]:
        return self._stars.bounds()

    def points_to_frame(self) -> NDArray[np.floating] | None:
        if self._planets:
            outline = self._planets.outline(self._time / self._model.time_per_second)
            sun = marking.places(self._simulation, np.array([self._planets.sun]))
            return sun + outline / self._simulation.units.length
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
        return self._marker.marks(self._stars.styles, self._shows("trails"), self._shows("labels"))

    def paint(self, view: View) -> None:
        self._stars.paint(view, self.parameters)

    def draw(self, view: View) -> None:
        self._stars.renderer.draw(view)

    def reset(self) -> None:
        self._energy_at = None
        for part in (self._simulation, self._tracers, self._stars, self._marker):
            if part:
                part.reset()
        self._watch = self._build_watch()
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
        if isinstance(self._simulation, Hermite):
            unused["steps_per_frame"] = "the steps are adaptive, unless you give --dt"
        elif self._settings.dt and self._settings.steps_per_frame:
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
            trails = self._marker.trails if self._marker else None
            model = dataclasses.replace(self._model, longest_dt=self._longest_dt)
            saving.write(
                path,
                model,
                self._simulation,
                self._state(),
                self._tracers,
                vars(self._settings),
                saved,
                trails,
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
        if isinstance(self._watch, LeapfrogWatch) and len(self._model.bodies) > _MOST_LOGGED_EXACTLY:
            return {"time": self._time, "energy": self._watch.gauge.now() / self._model.G}
        return {"time": self._time, "energy": self._energy_end()}

    def _energy(self) -> float:
        return energy.of_simulation(self._simulation) / self._model.G

    def _energy_end(self) -> float:
        """Return the energy now. It is kept until the next step, since the log and the summary both ask."""
        if self._energy_at is None:
            self._energy_at = self._energy()
        return self._energy_at

    def late_warnings(self) -> list[str]:
        found = [*self._merger_warnings(), *self._corrections]
        if self._softening_has_changed:
            found.append(
                "The softening was changed during the run. That changes the energy, so its drift counts from then."
            )
        return found

    def _merger_warnings(self) -> list[str]:
        def name(body: int) -> str:
            return (
                str(self._names[body])
                if self._names is not None and self._names[body]
                else f"body {body + 1}"
            )

        model = self._model
        # A snapshot holds the bodies that had merged before it at one point.
        mergers = [merger for merger in self._simulation.mergers if merger.time or not model.units]
        found = [
            f"At time {model.time + merger.time:.6g}, {name(merger.body)} hit {name(merger.host)}. "
            "They were merged, and kept their mass and momentum."
            for merger in mergers[:_MERGERS_TO_NAME]
        ]
        if len(mergers) > len(found):
            found.append(f"{len(mergers) - len(found):,} more bodies were merged in collisions.")
        return found

    def require_accuracy(self) -> None:
        if isinstance(self._watch, HermiteWatch) or self._watch.is_due(at_end=True):
            self._watch.require_accuracy(self.time_text())

    def run_checks(self) -> list[Check]:
        return self._watch.checks()

    def readings(self) -> dict[str, str]:
        method = "Hermite" if isinstance(self._simulation, Hermite) else self._settings.solver
        return {
            "Bodies": f"{len(self._model.bodies):,}, {method}",
            "Time": self.time_text(),
            "Energy drift": f"{self._watch.drift():+.1e}",
        }

    def in_use(self) -> dict[str, object]:
        name = self.parameters.model
        encounter = models.ENCOUNTERS.get(name)
        orbit = {field: getattr(encounter, field) for field in ORBIT} if encounter else {}
        theta = self._settings.theta if self._settings.solver == "tree" else None
        marks = {name: bool(self._shows(name)) for name in ("trails", "labels")}
        return {**orbit, **marks, "theta": theta, "softening": self._simulation.softening}

    def summary(self) -> dict[str, object]:
        model, simulation = self._model, self._simulation
        rate = self._timed_steps / self._solver_seconds if self._timed_steps else 0.0
        if isinstance(simulation, Hermite):
            dt = simulation.time / simulation.steps if simulation.steps else self._pace.dt
            interactions_a_step = simulation.interactions / max(simulation.steps, 1)
        else:
            dt, interactions_a_step = simulation.dt, len(model.bodies) ** 2
        facts: dict[str, object] = {
            "bodies": len(model.bodies),
            "tracers": sum(len(part.bodies) for part in model.tracers),
            "integrator": self._settings.integrator,
            "solver": self._settings.solver,
            "theta": self.in_use()["theta"],
            "renderer": self._stars.renderer.name,
            "precision": self._settings.precision,
            "total_mass": float(sum(part.bodies.mass.sum() for part in model.live)),
            "G": model.G,
            "softening": simulation.softening,
            "dt": dt,
            "time": self._time,
            "steps": self._steps,
            "mergers": len(simulation.mergers),
            "steps_per_second": rate,
            "interactions_per_second": rate * interactions_a_step,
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

    def _state(self) -> Bodies:
        """Return the bodies with the user's masses, about the simulation's origin."""
        now = self._simulation.state(about_origin=True)
        mass = np.concatenate([part.bodies.mass for part in self._model.live])
        return Bodies(masses_after(self._simulation.mergers, mass), now.position, now.velocity)

    def arrays(self) -> dict[str, NDArray[Any]]:
        model, now = self._model, self._state()
        position = now.position + (model.origin + self._simulation.origin)
        arrays = {
            "mass": now.mass,
            "position": position,
            "velocity": now.velocity,
            "G": np.array(float(model.G)),
        }
        looks = {name: values for name, values in vars(model.looks or Looks()).items() if values is not None}
        if "color" in looks:
            looks["color"] = looks["color"] / 255
        return arrays | looks

    def verify(self) -> list[Check]:
        simulation, drawn = self._simulation, self._stars.check()
        if isinstance(simulation, Hermite):
            return [drawn, *verification.check_adaptive_steps(simulation, self._pace.time_per_frame)]
        return [drawn, *verification.check_one_step(simulation)]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._stars.renderer.expected_picture(view)

    def close(self) -> None:
        self._stars.renderer.close()
