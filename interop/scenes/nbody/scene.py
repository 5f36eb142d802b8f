"""Building the simulation that the parameters ask for, stepping it, and reporting on it."""

from __future__ import annotations

import dataclasses
import functools
import time

import numpy as np
from numpy.typing import NDArray

from interop.compute import devices, memory, quirks
from interop.gravity import direct, energy, loading, models, tree, verification
from interop.gravity.model import Model
from interop.gravity.simulation import Simulation
from interop.gravity.tracers import Tracers
from interop.render.view import View
from interop.results.checks import Check
from interop.scenes.contract import BuiltInScene, Frame
from interop.scenes.nbody import MOST_BODIES, ORBIT, NbodyParameters, defaults, pacing
from interop.scenes.nbody.accuracy import Accuracy
from interop.scenes.nbody.starfield import Starfield
from interop.sharing.bridge import Bridge
from interop.system import files

_STEPS_A_BATCH = 256  # queued commands take memory
_FIRST_FPS = 30  # until the loop gives its own


@dataclasses.dataclass(frozen=True)
class _Settings:
    """How to integrate. Each is named as the parameter that sets it, and a snapshot keeps them."""

    precision: str
    solver: str
    theta: float = tree.DEFAULT_THETA
    dt: float | None = None
    steps_per_frame: int | None = None


class Nbody(BuiltInScene):
    Parameters = NbodyParameters  # type: ignore[assignment]
    chaotic = True
    camera = "follow"
    up = "z"
    azimuth_degrees = 0

    def __init__(self, bridge: Bridge, parameters: NbodyParameters) -> None:
        super().__init__(bridge, defaults.sized_for(parameters, bridge))
        self._save_path = parameters.save and files.writable(parameters.save, ".npz")
        self.restarts = not self._save_path  # which would replace the snapshot with an earlier one
        model = self._build_model()
        self._accuracy = Accuracy(
            model, is_loaded=bool(parameters.load), is_softening_given=parameters.softening is not None
        )
        if self._accuracy.longest_dt != model.longest_dt:
            model = dataclasses.replace(model, longest_dt=self._accuracy.longest_dt)
        self._model = model
        self.elevation_degrees = model.elevation_degrees
        self.adjustable = ("exposure", "dust") if parameters.dust else ("exposure",)
        self._settings = self._settled()
        self._simulation = self._build_simulation()
        self._tracers = Tracers(self._simulation, model) if model.tracers else None
        self._stars = Starfield(bridge, parameters, model, self._simulation, self._tracers)
        if self._settings.solver == "tree" or self._stars.renderer.name == "splat":
            self.workload_version = 2  # release 1.0.0 opened more of the tree, and finished splats in GL
        self._energy_start = self._energy() if parameters.energy else None
        self._energy_at: tuple[int, float] | None = None
        self._drift: energy.Drift | None = None
        self._solver_seconds, self._steps = 0.0, 0
        self.set_fps(_FIRST_FPS)

    def _build_model(self) -> Model:
        given = self.parameters
        if given.load:
            model = loading.load(
                given.load, MOST_BODIES, columns=given.columns, G=given.G, softening=given.softening
            )
            self._require_room(len(model.bodies), sum(len(part.bodies) for part in model.tracers))
            return model
        self._require_room(given.bodies, given.tracers)
        orbit = {name: getattr(given, name) for name in ORBIT if getattr(given, name) is not None}
        return models.build(given.model, given.bodies, given.tracers, given.softening, given.seed, **orbit)

    def _require_room(self, bodies: int, tracers: int) -> None:
        device = self.bridge.device
        body_bytes = 32 if self.parameters.precision == "double" else 16
        memory.require_room(
            device,
            "bodies",
            bodies,
            largest_bytes=2 * body_bytes,
            total_bytes=12 * body_bytes + 96,
            host_bytes=12 * body_bytes + 170,
        )
        memory.require_room(
            device, "stars", bodies + tracers, largest_bytes=16, total_bytes=96, host_bytes=240
        )

    def _settled(self) -> _Settings:
        """How to integrate: as the user says, else as a snapshot was run, else as suits the device."""
        given, device = self.parameters, self.bridge.device
        double = self._accuracy.needs_double and quirks.has_doubles(device)
        chosen: dict[str, object] = {
            "precision": "double" if double else "single",
            "solver": defaults.solver_for(device, len(self._model.bodies)),
            **self._model.settings,
        }
        if given.dt:  # the saved count of steps was for another step
            chosen.pop("steps_per_frame", None)
        if given.theta is not None:
            chosen["solver"] = "tree"
        for field in dataclasses.fields(_Settings):
            if getattr(given, field.name) not in (None, "auto"):
                chosen[field.name] = getattr(given, field.name)
        return _Settings(**chosen)  # type: ignore[arg-type]

    def _build_simulation(self) -> Simulation:
        model, settings = self._model, self._settings
        double = settings.precision == "double"
        if double:
            devices.require_doubles(self.bridge.device)
        in_tree = functools.partial(tree.Tree, theta=settings.theta)
        return Simulation(
            self.bridge.queue,
            model.bodies,
            dt=model.longest_dt,
            softening=model.softening,
            double=double,
            solver=in_tree if settings.solver == "tree" else direct.best_for,
            units=model.units,
        )

    def set_fps(self, fps: float) -> None:
        dt, steps = self._settings.dt, self._settings.steps_per_frame
        coarsest_dt = self._accuracy.coarsest_dt
        self._pace = pacing.pace_at(fps, self._model, dt, steps, coarsest_dt)
        self._simulation.set_dt(self._pace.dt)
        self.duration_seconds = pacing.seconds_left(self._model, self._pace)
        self.notes = [
            *self._model.notes,
            *self._precision_notes(),
            *self._accuracy.notes(),
            *pacing.notes(self._model, self._pace, self._accuracy.step_reason),
        ]
        risks = self._accuracy.risks(self._simulation)
        self.warnings = [*self._model.warnings, *(risk.warning for risk in risks)]

    def _precision_notes(self) -> list[str]:
        is_chosen = self.parameters.precision or "precision" in self._model.settings
        if is_chosen or self._settings.precision == "single":
            return []
        return ["This runs in double precision, since single would lose its tightest orbit to rounding."]

    def resize(self, size: tuple[int, int]) -> None:
        self._stars.renderer.resize(size)
        self.shared = (self._stars.renderer.shared,)

    def step(self, frame: Frame) -> None:
        if frame.fps != self._pace.fps:
            self.set_fps(frame.fps)
        left = self._pace.steps_per_frame
        while left:
            if self._tracers:
                self._tracers.step()
            batch = 1 if self._tracers else min(left, _STEPS_A_BATCH)
            self._simulation.wait()
            started = time.perf_counter()
            for _ in range(batch):
                self._simulation.step()
            self._simulation.wait()
            self._solver_seconds += time.perf_counter() - started
            self._steps += batch
            left -= batch
        self._stars.update(1 / frame.fps)
        if self.parameters.save_every and (frame.number + 1) % self.parameters.save_every == 0:
            self.save()

    def bounds(self) -> tuple[list[float], float]:
        return self._stars.bounds()

    def paint(self, view: View) -> None:
        self._stars.paint(view, self.parameters)

    def draw(self, view: View) -> None:
        self._stars.renderer.draw(view)

    def reset(self) -> None:
        self._energy_at = None
        for part in (self._simulation, self._tracers, self._stars):
            if part:
                part.reset()

    @property
    def unused(self) -> dict[str, str]:
        given, unused = self.parameters, self._stars.unused.copy()
        if given.load:
            unused["seed"] = "a loaded file has nothing random"
        if given.load and self._model.tracers:
            unused["tracers"] = "a snapshot goes on with the tracers that it has"
        if given.bodies == 1:
            unused |= dict.fromkeys(ORBIT, "one body makes one galaxy")
        return unused

    def save(self) -> None:
        if not self._save_path:
            return
        from interop.gravity.formats import snapshot

        model, simulation = self._model, self._simulation
        now = dataclasses.replace(
            model,
            live=snapshot.moved(model.live, simulation.state(about_origin=True)),
            tracers=snapshot.moved(model.tracers, self._tracers.state()) if self._tracers else [],
            time=model.time + simulation.time,
            units=simulation.units,
            origin=model.origin + simulation.origin,
            settings={name: each for name, each in vars(self._settings).items() if each is not None},
        )
        snapshot.write(self._save_path, now)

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
        if not (self.parameters.energy or energy.is_cheap(self._simulation, self._steps)):
            return []
        return self._accuracy.drift_warnings(self._simulation, self._drift_now())

    def run_checks(self) -> list[Check]:
        return self._accuracy.checks(self._simulation, self._drift_now())

    def readings(self) -> dict[str, str]:
        self._drift = self._drift or energy.Drift(self._simulation)
        return {
            "Bodies": f"{len(self._model.bodies):,}, {self._settings.solver}",
            "Time": f"{self._model.time + self._simulation.time:.4g}",
            "Energy drift": f"{self._drift.now():+.1e}",
        }

    def in_use(self) -> dict[str, object]:
        name = self.parameters.model
        encounter = models.ENCOUNTERS.get(name)
        orbit = {each: getattr(encounter, each) for each in ORBIT} if encounter else {}
        theta = self._settings.theta if self._settings.solver == "tree" else None
        return {**orbit, "theta": theta, "softening": self._simulation.softening}

    def summary(self) -> dict[str, object]:
        model, simulation = self._model, self._simulation
        rate = self._steps / self._solver_seconds if self._steps else 0.0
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
            "time": model.time + simulation.time,
            "steps": self._steps,
            "steps_per_second": rate,
            "interactions_per_second": rate * len(model.bodies) ** 2,
            "save": str(self.parameters.save) if self._save_path and self._steps else None,
        }
        if self._energy_start is not None:
            method = "direct" if energy.is_exact(simulation) else "tree"
            facts |= {
                "energy_start": self._energy_start,
                "energy_end": self._energy_end(),
                "energy_method": method,
            }
        return facts

    def verify(self) -> list[Check]:
        return [self._stars.check(), *verification.check_one_step(self._simulation)]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._stars.renderer.expected_picture(view)

    def close(self) -> None:
        self._stars.renderer.close()
