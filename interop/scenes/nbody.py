"""Bodies under their own gravity, drawn as stars."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interop import files
from interop.checks import Check
from interop.compute import devices, memory
from interop.gravity import direct, energy, loading, models, tree, verification
from interop.gravity.model import Model
from interop.gravity.simulation import Simulation
from interop.gravity.tracers import Tracers
from interop.render.view import View
from interop.scenes import nbody_defaults
from interop.scenes.builtin import MOST_BODIES, ORBIT, NbodyParameters
from interop.scenes.contract import Extras, Frame, Scene
from interop.scenes.starfield import Starfield
from interop.sharing.bridge import Bridge

_STEPS_A_BATCH = 256  # queued commands take memory


class Nbody(Scene):
    Parameters = NbodyParameters  # type: ignore[assignment]
    camera = "follow"
    up = "z"
    azimuth_degrees = 0

    def __init__(self, bridge: Bridge, parameters: NbodyParameters) -> None:
        super().__init__(bridge, nbody_defaults.sized_for(parameters, bridge))
        self._save_path = parameters.save and files.writable(parameters.save, ".npz")
        self._model = model = self._build_model()
        self.duration_seconds, self.elevation_degrees = model.seconds, model.elevation_degrees
        self._adjustable = ("exposure", "dust") if parameters.dust else ("exposure",)
        self._settings = self._settled()
        self._simulation = self._build_simulation()
        self._tracers = Tracers(self._simulation, model) if model.tracers else None
        self._stars = Starfield(bridge, parameters, model, self._simulation, self._tracers)
        self._energy_start = self._energy() if parameters.energy else None
        self._drift: energy.Drift | None = None
        self._fps = self._solver_seconds = 0.0
        self._steps_per_frame = self._steps = 0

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
        device, width = self.bridge.device, 32 if self.parameters.precision == "double" else 16
        memory.require_room(
            device,
            "bodies",
            bodies,
            largest_bytes=2 * width,
            total_bytes=12 * width + 96,
            host_bytes=12 * width + 170,
        )
        memory.require_room(
            device, "stars", bodies + tracers, largest_bytes=16, total_bytes=96, host_bytes=240
        )

    def _settled(self) -> dict[str, Any]:
        """How to integrate: as the user says, else as a snapshot was run, else as suits the device."""
        given = self.parameters
        solver = nbody_defaults.solver_for(self.bridge.device, len(self._model.bodies))
        settings = {
            "precision": "single",
            "solver": solver,
            "theta": tree.DEFAULT_THETA,
            **self._model.settings,
        }
        if given.dt or given.steps_per_frame:
            settings = {
                name: each for name, each in settings.items() if name not in ("dt", "steps_per_frame")
            }
        if given.theta is not None:
            settings["solver"] = "tree"
        asked = {
            name: getattr(given, name) for name in ("precision", "solver", "theta", "dt", "steps_per_frame")
        }
        return settings | {name: each for name, each in asked.items() if each not in (None, "auto")}

    def _build_simulation(self) -> Simulation:
        model, settings = self._model, self._settings
        double = settings["precision"] == "double"
        if double:
            devices.require_doubles(self.bridge.device)
        in_tree = functools.partial(tree.Tree, theta=settings["theta"])
        return Simulation(
            self.bridge.queue,
            model.bodies,
            dt=model.longest_dt,
            softening=model.softening,
            double=double,
            solver=in_tree if settings["solver"] == "tree" else direct.best_for,
            units=model.units,
        )

    def _set_pace(self, fps: float) -> None:
        """Whatever the frame rate, a second of video covers the same simulated time."""
        dt, steps = self._settings.get("dt"), self._settings.get("steps_per_frame")
        frame_time = self._model.time_per_second / fps
        if steps is None:
            steps = (
                round(min(frame_time / dt, 10_000))
                if dt
                else math.ceil(frame_time / self._model.longest_dt - 1e-6)
            )
        self._fps, self._steps_per_frame = fps, max(steps, 1)
        self._simulation.set_dt(dt or frame_time / self._steps_per_frame)

    def resize(self, size: tuple[int, int]) -> None:
        self._stars.renderer.resize(size)
        self.shared = (self._stars.renderer.shared,)

    def step(self, frame: Frame) -> None:
        if frame.fps != self._fps:
            self._set_pace(frame.fps)
        left = self._steps_per_frame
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
            self._save()

    def bounds(self) -> tuple[list[float], float]:
        return self._stars.bounds()

    def paint(self, view: View) -> None:
        self._stars.paint(view, self.parameters)

    def draw(self, view: View) -> None:
        self._stars.renderer.draw(view)

    def reset(self) -> None:
        for part in (self._simulation, self._tracers, self._stars):
            if part:
                part.reset()

    def _interop_extras(self) -> Extras:
        return Extras(
            self._model.notes,
            self._model.warnings,
            restarts=not self._save_path,  # which would replace the snapshot with an earlier one
            save=self._save,
            adjustable=self._adjustable,
            readings=self._readings,
            in_use=self._in_use,
        )

    def _save(self) -> None:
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
            settings=self._settings,
        )
        snapshot.write(self._save_path, now)

    def _energy(self) -> float:
        return energy.of_simulation(self._simulation) / self._model.G

    def _readings(self) -> dict[str, str]:
        self._drift = self._drift or energy.Drift(self._simulation)
        return {
            "Bodies": f"{len(self._model.bodies):,}, {self._settings['solver']}",
            "Time": f"{self._model.time + self._simulation.time:.4g}",
            "Energy drift": f"{self._drift.now():+.1e}",
        }

    def _in_use(self) -> dict[str, Any]:
        name = self.parameters.model
        orbit = {each: getattr(models.ENCOUNTERS[name], each) for each in ORBIT if name in models.ENCOUNTERS}
        theta = self._settings["theta"] if self._settings["solver"] == "tree" else None
        return {**orbit, "theta": theta, "softening": self._simulation.softening}

    def summary(self) -> dict[str, object]:
        model, simulation = self._model, self._simulation
        rate = self._steps / self._solver_seconds if self._steps else 0.0
        facts: dict[str, object] = {
            "bodies": len(model.bodies),
            "tracers": sum(len(part.bodies) for part in model.tracers),
            "solver": self._settings["solver"],
            "theta": self._in_use()["theta"],
            "renderer": self._stars.renderer.name,
            "precision": self._settings["precision"],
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
                "energy_end": self._energy(),
                "energy_method": method,
            }
        return facts

    def verify(self) -> list[Check]:
        return [self._stars.check(), *verification.check_one_step(self._simulation)]

    def _expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._stars.renderer.expected_picture(view)

    def close(self) -> None:
        self._stars.renderer.close()
