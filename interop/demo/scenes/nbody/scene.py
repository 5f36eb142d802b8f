"""The nbody scene, which joins an integrator, a starfield and trails, and reports on them."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity import energy, models, orbits
from interop.demo.gravity.model import Looks
from interop.demo.render import stars, text, tracking
from interop.demo.render.camera import Shot
from interop.demo.render.view import Targets, UserUnits, View
from interop.demo.scenes.contract import Frame, Scene, SceneInfo, SceneTime, Subjects
from interop.demo.scenes.nbody import ORBIT, NbodyParameters, setup, timing
from interop.demo.scenes.nbody.integrators import Adaptive, Integrator, Leapfrog
from interop.demo.scenes.nbody.starfield import Starfield
from interop.demo.scenes.nbody.trails import (
    MAX_MARKED,
    PlanetFraming,
    Trails,
    galaxy_targets,
    marked_by_default,
)
from interop.errors import UsageError
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import devices
from interop.system import files

_MAX_LOGGED_EXACTLY = 8192  # bodies. The energy of more is logged from a tree
_SOFTENING_CHANGED = (
    "The softening was changed during the run. That changes the energy, so its drift counts from then."
)


@dataclasses.dataclass(frozen=True)
class _SavedShot(Shot):
    meter: tracking.MeterState


class Nbody(Scene):
    Parameters = NbodyParameters  # type: ignore[assignment]
    chaotic = True
    antialias = False
    camera = "follow"
    up = "z"

    @classmethod
    def demo_create(cls, bridge: Bridge, parameters: NbodyParameters, is_live: bool) -> Self:
        return cls(bridge, parameters, is_demo=True, is_live=is_live)

    def __init__(
        self, bridge: Bridge, parameters: NbodyParameters, is_demo: bool = False, is_live: bool = False
    ) -> None:
        parameters = setup.with_default_counts(
            parameters, bridge.device, bridge.calls.gpu() is None, is_live, is_demo
        )
        super().__init__(bridge, parameters)
        if parameters.save:
            files.writable(parameters.save, ".npz")
        self._is_demo, self._configured_parameters = is_demo, parameters
        self._model = model = setup.build_model(parameters, bridge.device, is_demo)
        self._planets = PlanetFraming.if_planetary(model.bodies) if is_demo and model.looks else None
        self.elevation_degrees = (self._planets or model).elevation_degrees
        self._resumed = self._read_shot() if is_demo else None
        self._first_meter = self._resumed.meter if self._resumed else ()

        settings = setup.choose_settings(parameters, model, bridge.device)
        if settings.precision == "double":
            devices.require_doubles(bridge.device)
        self._integrator: Integrator
        if settings.integrator == "hermite":
            self._integrator = Adaptive(bridge.queue, model, settings)
        else:
            self._integrator = Leapfrog(bridge.queue, model, settings, is_demo)
        self._stars = Starfield(bridge, parameters, self._integrator, is_demo, self._first_meter)
        self._trails: Trails | None = None
        self._marked_by_default = marked_by_default(model) if is_demo else 0
        self._last_saved: Path | None = None
        self._energy_now: float | None = None
        self._start_energy_report()
        if settings.integrator == "hermite":
            self.workload_version = 3  # earlier versions had only the leapfrog
        elif settings.solver == "tree" or self._stars.renderer.name == "splat":
            self.workload_version = 4  # earlier versions walked the tree and splatted in other ways
        elif self._stars.dust or self._integrator.tracers:
            self.workload_version = 4  # and had other dust and tracers

    def _read_shot(self) -> _SavedShot | None:
        import msgspec  # verify's scripts run without it

        try:
            return msgspec.convert(self._model.shot, _SavedShot | None)
        except msgspec.ValidationError as error:
            raise UsageError(
                f"Cannot read the snapshot {self.parameters.load}: in its shot, {error}."
            ) from None

    def demo_configure(self, fps: float, pace: float) -> None:
        model, given, old, earlier = (
            self._model,
            self.parameters,
            self._configured_parameters,
            self._integrator,
        )
        self._choose_marked_bodies()  # first, since it may refuse a name
        settings = setup.choose_settings(given, model, self.bridge.device)
        softening = model.softening if given.softening is None else given.softening
        changes_softening = softening != earlier.simulation.softening
        if isinstance(earlier, Adaptive) and settings.integrator == "leapfrog":
            self._integrator = Leapfrog(self.bridge.queue, model, settings, self._is_demo, earlier)
        self._integrator.configure(given, settings, softening, fps)
        if changes_softening:
            self._softening_has_changed, self._energy_now = True, None
            if not self._integrator.simulation.time:
                self._start_energy_report()

        has_other_stars = given.dark_matter != old.dark_matter or (given.dust and not old.dust)
        if has_other_stars or self._integrator is not earlier:
            self._replace_stars()
        self._stars.bind()
        self._configured_parameters, self._pace = given, pace
        self.duration_seconds = timing.seconds_left(model, self._integrator.frame_steps)

    def _replace_stars(self) -> None:
        old = self._stars
        self._stars = Starfield(
            self.bridge, self.parameters, self._integrator, self._is_demo, old.meter.state
        )
        old.close()
        self.resize(self._size)

    def _choose_marked_bodies(self) -> None:
        counts = {True: MAX_MARKED, False: 0, None: self._marked_by_default}
        frame_of = self.parameters.frame_of if self._is_demo else None
        if frame_of and not self._has_names:
            raise UsageError("frame_of names a body, and only a table with a column called name has names.")
        self._trail_count = counts[self.parameters.trails] if self._is_demo else 0
        self._label_count = counts[self.parameters.labels] if self._is_demo and self._has_names else 0
        # The camera may aim at any named body, even one with no label.
        if not self._trails and self._is_demo and (self._trail_count or self._has_names):
            self._trails = Trails(self._model, self._integrator.simulation)
        if self._trails:
            self._trails.see_from(frame_of)

    @property
    def _has_names(self) -> bool:
        return self._model.names is not None

    def resize(self, size: tuple[int, int]) -> None:
        self._size = size
        self._stars.renderer.resize(size)
        self.shared = self._stars.renderer.all_shared

    def step(self, frame: Frame) -> None:
        integrator, earlier_steps = self._integrator, self._integrator.frame_steps
        self._energy_now = None
        with self._stars.advancing(1 / frame.fps):
            integrator.advance(frame, self._trails)
        if integrator.frame_steps is not earlier_steps:  # a drift has shortened the step
            self.duration_seconds = timing.seconds_left(self._model, integrator.frame_steps)

    def bounds(self) -> tuple[list[float], float]:
        return tracking.sphere_around(self._stars.sample)

    def demo_subjects(self) -> Subjects:
        integrator, trails = self._integrator, self._trails
        points: NDArray[np.floating] | None = None
        if self._planets:
            seconds = integrator.time / self._model.time_per_second
            points = self._planets.points(integrator.simulation, seconds, trails.observer if trails else None)
        elif self._model.has_dust and len(self._stars.sample) > orbits.FEW_BODIES:
            points = self._stars.sample
        styles, radii = self._stars.styles, self._stars.globes.radii if self._stars.globes else None
        markers = trails.markers(styles, radii, self._trail_count, self._label_count) if trails else []
        if self._model.has_dust:
            return Subjects(points, galaxy_targets(self._model, integrator.simulation), markers)
        return Subjects(points, trails.targets() if trails else Targets(), markers)

    def demo_time(self) -> SceneTime:
        return self._integrator.scene_time

    def paint(self, view: View) -> None:
        self._stars.paint(view, self.parameters)

    def draw(self, view: View) -> None:
        self._stars.draw(view)

    def reset(self) -> None:
        self._integrator.reset()
        self._stars.reset(self._first_meter)
        if self._trails:
            self._trails.reset(self._integrator.simulation)
        self._energy_now = None
        if self._softening_has_changed:
            self._start_energy_report()

    def _start_energy_report(self) -> None:
        self._softening_has_changed = False
        self._energy_now = None
        self._energy_start = self._energy() if self.parameters.energy else None

    def _energy(self) -> float:
        """Return the total energy. It is kept until the next step, since the log and the summary both ask."""
        if self._energy_now is None:
            self._energy_now = energy.of_simulation(self._integrator.simulation) / self._model.G
        return self._energy_now

    def log_values(self) -> dict[str, float]:
        integrator = self._integrator
        if not self.parameters.energy:
            return {"time": integrator.time}
        if isinstance(integrator, Leapfrog) and len(self._model.bodies) > _MAX_LOGGED_EXACTLY:
            return {"time": integrator.time, "energy": integrator.monitor.gauge.now() / self._model.G}
        return {"time": integrator.time, "energy": self._energy()}

    def demo_info(self) -> SceneInfo:
        model, integrator, simulation = self._model, self._integrator, self._integrator.simulation
        notes, warnings = [*model.notes], [*model.warnings, *integrator.warnings()]
        wanted_precision = self.parameters.precision or model.settings.get("precision")
        if wanted_precision == "double" and not simulation.problem.double:
            notes.append("This runs in single precision, since the device has no doubles.")
        if isinstance(integrator, Leapfrog):
            notes += timing.notes(model, integrator.frame_steps, self._pace)
        if (
            self._trails
            and self._label_count
            and (missing := text.missing_glyphs("".join(self._trails.names)))
        ):
            warnings.append(f"The font cannot draw {missing!r} in the labels.")
        if self._softening_has_changed:
            warnings.append(_SOFTENING_CHANGED)

        encounter = models.ENCOUNTERS.get(self.parameters.model)
        chosen = {name: getattr(encounter, name) for name in ORBIT} if encounter else {}
        if encounter:
            chosen["pericentre"] *= model.disc_units.length
        chosen |= {"trails": bool(self._trail_count), "labels": bool(self._label_count)}
        chosen |= {"theta": self._theta, "softening": simulation.softening}
        x, y, z = (model.origin + simulation.origin).tolist()
        length_name = model.length_unit or ("scale lengths" if model.has_dust else "")
        units = UserUnits((x, y, z), simulation.units.length, length_name)
        return SceneInfo(notes, warnings, self._unused_options(), chosen, units, self._resumed)

    @property
    def _theta(self) -> float | None:
        settings = self._integrator.settings
        return settings.theta if settings.solver == "tree" else None

    def _unused_options(self) -> dict[str, str]:
        given, unused = self.parameters, self._stars.unused.copy()
        settings, steps = self._integrator.settings, self._integrator.frame_steps
        if given.load:
            unused["seed"] = "a loaded file has nothing random"
        if given.load and self._model.tracers:
            unused["tracers"] = "a snapshot goes on with the tracers that it has"
        if given.load and self._model.gas is not None:
            unused["gas"] = "a snapshot goes on with the gas that it has"
        if not self._has_names:
            unused["labels"] = "only a table with a column called name has labels"
            unused["frame_of"] = "only a table with a column called name has names"
        if settings.integrator == "hermite":
            unused["steps_per_frame"] = "the steps are adaptive, unless you give --dt"
        elif settings.dt and settings.steps_per_frame:
            unused["pace"] = "dt and steps_per_frame together fix the pace"
        elif settings.dt and steps.time_per_frame * steps.fps > 1.5 * self._model.time_per_second:
            unused["pace"] = "one step of this dt is already longer than a frame"
        if given.bodies == 1:
            unused |= dict.fromkeys(ORBIT, "one body makes one galaxy")
        return unused

    def demo_readings(self) -> dict[str, str]:
        integrator = self._integrator
        method = "Hermite" if isinstance(integrator, Adaptive) else integrator.settings.solver
        return {
            "Bodies": f"{len(self._model.bodies):,}, {method}",
            "Time": integrator.time_text,
            "Energy drift": f"{integrator.drift():+.1e}",
        }

    def demo_review(self, verifies: bool) -> list[Check]:
        if verifies:
            return self._integrator.run_checks()
        self._integrator.require_accuracy()
        return []

    def demo_save(self, shot: Shot, path: Path) -> None:
        from interop.demo.gravity.formats import snapshot  # needs msgspec

        saved_shot = _SavedShot(shot.frame, shot.pace, shot.camera, self._stars.meter.state)
        trails = self._trails.rows() if self._trails else None
        model = self._integrator.current_model()
        path = files.numbered(path, shot.frame)
        model = dataclasses.replace(model, shot=dataclasses.asdict(saved_shot), trails=trails)
        snapshot.write(files.writable(path), model)
        self._last_saved = path

    def summary(self) -> dict[str, object]:
        model, integrator, simulation = self._model, self._integrator, self._integrator.simulation
        dt, steps_per_second, interactions_per_second = integrator.rates()
        facts: dict[str, object] = {
            "bodies": len(model.bodies),
            "tracers": sum(len(part.bodies) for part in model.tracers),
            "gas": 0 if model.gas is None else len(model.gas),
            "integrator": integrator.settings.integrator,
            "solver": integrator.settings.solver,
            "theta": self._theta,
            "renderer": self._stars.renderer.name,
            "precision": integrator.settings.precision,
            "total_mass": float(sum(part.bodies.mass.sum() for part in model.live)),
            "G": model.G,
            "softening": simulation.softening,
            "dt": dt,
            "time": integrator.time,
            "steps": integrator.steps,
            "mergers": len(simulation.mergers),
            "steps_per_second": steps_per_second,
            "interactions_per_second": interactions_per_second,
            "save": str(self._last_saved) if self._last_saved else None,
        }
        if self._energy_start is not None:
            method = "direct" if energy.is_exact(simulation) else "tree"
            facts |= {
                "energy_start": self._energy_start,
                "energy_end": self._energy(),
                "energy_method": method,
            }
        return facts

    def arrays(self) -> dict[str, NDArray[Any]]:
        model, bodies = self._model, self._integrator.bodies()
        position = bodies.position + (model.origin + self._integrator.simulation.origin)
        arrays = vars(bodies) | {"position": position}
        if model.G != 1:  # one for each body, so that all the arrays can be filtered or joined alike
            arrays["G"] = np.full(len(position), float(model.G))
        looks = {name: values for name, values in vars(model.looks or Looks()).items() if values is not None}
        if "color" in looks:
            looks["color"] = looks["color"] / 255
        return arrays | looks

    def verify(self) -> list[Check]:
        return [self._stars.check(), *self._integrator.verify()]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        return stars.expected_picture(self._stars.renderer, view)

    def close(self) -> None:
        self._stars.close()
