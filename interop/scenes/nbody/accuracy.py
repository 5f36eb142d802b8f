"""Whether `nbody`'s step, softening and precision can follow a system, and whether they did."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from interop.gravity import orbits, stepping
from interop.gravity.bodies import Bodies, Floats, lengths
from interop.gravity.model import Model
from interop.gravity.simulation import Simulation
from interop.results.checks import Check

_TOO_COARSE = 5  # times the step that would be chosen
_TOO_SOFT = 0.2  # of a pericentre, where the pull is then 6% weaker
# What one rounding of a position does to an orbit's energy. A clip's steps add up to about 150 times this.
_ROUNDING_TO_AVOID, _ROUNDING_TO_WARN_OF = 1e-5, 1e-4
# Of the time in a second of video. Less moves the slowest bodies by few last digits.
_LEAST_SINGLE_STEP = 1e-5
_MOST_DRIFT, _GOOD_DRIFT = 0.01, 0.001
_CLIP_SECONDS, _MOST_CLIP_STEPS = 8, 1e5  # of a usual video
_PAIRS_TO_NAME = 3
_LOST_ORBIT = 0.1  # a change in its energy


@dataclass(frozen=True)
class Risk:
    """A setting that may give wrong orbits."""

    warning: str
    fails_verify: bool = True  # if an orbit is then lost


class Accuracy:
    """`longest_dt` is the step to take by default, and one above `coarsest_dt` gives wrong orbits."""

    def __init__(self, model: Model, *, is_loaded: bool, is_softening_given: bool) -> None:
        self._model, self._is_loaded = model, is_loaded
        bodies, is_resumed = model.bodies, model.units is not None
        if is_loaded:
            found = orbits.find(bodies)
            self._pairs, self._doubtful = found.orbits, found.doubtful
        else:  # a built-in model's bodies are samples of a smooth one
            self._pairs = self._doubtful = orbits.Orbits.of(bodies, np.arange(0), np.arange(0))
        if is_resumed and not is_softening_given:  # what it dissolves was no orbit before the snapshot either
            self._pairs = self._pairs[model.softening <= _TOO_SOFT * self._pairs.pericentre]
            self._doubtful = self._doubtful[np.arange(0)]
        self._steps = stepping.steps_for(self._pairs, model.softening)
        self._pair_dt = float(self._steps.min(initial=math.inf))
        self._good_dt = min(model.longest_dt, self._pair_dt)
        # A snapshot goes on exactly as it would have.
        self.longest_dt = model.longest_dt if is_resumed and not is_softening_given else self._good_dt
        # Few bodies get far shorter steps than they need, since those cost little.
        self._is_few = is_loaded and len(bodies) <= orbits.FEW_BODIES and not orbits.is_cluster(bodies)
        self.coarsest_dt = _TOO_COARSE * (self._pair_dt if self._is_few else self._good_dt)

    @property
    def _tightest(self) -> str:
        return self._pairs.name(int(self._steps.argmin()))

    @property
    def step_reason(self) -> str:
        """What needs the default step, with its verb."""
        if self._pair_dt <= _TOO_COARSE * self._good_dt:
            return f"{self._tightest} need"
        return "this system needs"

    @property
    def needs_double(self) -> bool:
        if not self._is_loaded:
            return False
        is_step_tiny = self.longest_dt < _LEAST_SINGLE_STEP * self._model.time_per_second
        return is_step_tiny or self._roundings(np.float32).max(initial=0) > _ROUNDING_TO_AVOID

    def _roundings(self, real: type[np.floating]) -> Floats:
        """For each orbit, the share of its energy by which rounding a position may change it."""
        model, pairs, bodies = self._model, self._pairs, self._model.bodies
        if not len(pairs):
            return np.zeros(0)
        origin = np.zeros(3) if model.units else bodies.centre
        middle, place = bodies.mean(bodies.position), bodies.position[pairs.primary]
        # The pair may circle the centre of mass, which itself moves on during a clip.
        clip_time = min(_CLIP_SECONDS * model.time_per_second, _MOST_CLIP_STEPS * self._good_dt)
        travel = np.linalg.norm(bodies.mean(bodies.velocity)) * clip_time
        reach = np.linalg.norm(middle - origin) + lengths(place - middle) + travel
        held = pairs.nearest(model.softening) * pairs.binding_share(model.softening)
        roundings: Floats = np.finfo(real).eps * reach / held
        return roundings

    def notes(self) -> list[str]:
        doubtful = self._doubtful[self._model.softening > _TOO_SOFT * self._doubtful.pericentre]
        if not len(doubtful):
            return []
        names = [doubtful.name(index) for index in np.argsort(doubtful.pericentre)[:_PAIRS_TO_NAME]]
        if len(doubtful) > len(names):
            names.append(f"{len(doubtful) - len(names):,} more")
        return [
            f"The softening parts bound pairs that look like chance neighbours: {', '.join(names)}. If they are "
            f"binaries, use --softening {stepping.softening_that_keeps(doubtful):.2g}."
        ]

    def risks(self, simulation: Simulation) -> list[Risk]:
        """What is known before the first step."""
        found = self._about_step(simulation.dt), self._about_precision(simulation), self._about_softening()
        return [each for each in found if each]

    def _about_step(self, dt: float) -> Risk | None:
        if dt > _TOO_COARSE * self._pair_dt:
            index, softening = int(self._steps.argmin()), self._model.softening
            return Risk(
                f"A step of {dt:.3g} is too coarse for {self._tightest}, which come within "
                f"{self._pairs.nearest(softening)[index]:.3g} and pass in a time of "
                f"{self._pairs.passage_time(softening)[index]:.3g}. Use --dt {self._pair_dt:.2g} or less."
            )
        if dt > self.coarsest_dt:
            return Risk(
                f"A step of {dt:.3g} is too coarse for this system. Use --dt {self._good_dt:.2g} or less."
            )
        return None

    def _about_precision(self, simulation: Simulation) -> Risk | None:
        roundings = self._roundings(simulation.problem.real)
        if roundings.max(initial=0) <= _ROUNDING_TO_WARN_OF:
            return None
        index = int(roundings.argmax())
        precision, advice = "Single", "Use --precision double, on a device that has it."
        if simulation.problem.double:
            precision, advice = "Double", "Merge them into one body, or run them alone."
        return Risk(
            f"{precision} precision cannot hold the orbit of {self._pairs.name(index)}, which come within "
            f"{self._pairs.nearest(self._model.softening)[index]:.3g}, so far from the system's centre. {advice}"
        )

    def _about_softening(self) -> Risk | None:
        pairs, softening = self._pairs, self._model.softening
        if not softening and pairs.head_on.any():
            index = int(pairs.head_on.argmax())
            return Risk(
                f"With no softening, no step can follow {pairs.name(index)}, which are on course to collide. "
                f"Give one, such as --softening {pairs.distance[index] / 100:.2g}."
            )
        loosened = pairs[(pairs.energy < 0) & ~pairs.head_on & (softening > _TOO_SOFT * pairs.pericentre)]
        if not len(loosened):
            return None
        index = int(loosened.pericentre.argmin())
        return Risk(
            f"A softening of {softening:.3g} weakens or undoes the orbit of {loosened.name(index)}, which come "
            f"within {loosened.pericentre[index]:.3g}. Use --softening {stepping.softening_that_keeps(loosened):.2g} "
            "or less to keep it.",
            # A milder one gives the softened orbit that was asked for.
            fails_verify=bool((softening > loosened.semi_major_axis / 2).any()),
        )

    def drift_warnings(self, simulation: Simulation, drift: float) -> list[str]:
        if abs(drift) <= _MOST_DRIFT:
            return []
        # Leapfrog's error goes as the step's square, though an encounter that was jumped over follows no law.
        shorter = simulation.dt * max(math.sqrt(_GOOD_DRIFT / abs(drift)), 0.02)
        text = f"The energy drifted by {100 * drift:+.3g}%, so this run is not to be trusted."
        if len(self._pairs):
            text += f" The tightest orbit at the start was that of {self._tightest}."
        text += f" Try --dt {min(shorter, self._good_dt):.2g}"
        if simulation.solver.theta:
            text += ", or a smaller --theta"
        if not simulation.softening:
            text += ", or some --softening if bodies pass very close"
        return [f"{text}."]

    def checks(self, simulation: Simulation, drift: float) -> list[Check]:
        """Of the whole run. These judge its settings, where the check of one step judges the device."""
        detail = f"it drifted by {drift:+.1e} of itself, and {_MOST_DRIFT:g} is allowed"
        checks = [Check("energy", abs(drift) <= _MOST_DRIFT, detail)]
        if (self._pairs.energy < 0).any():
            checks.append(self._check_orbits(simulation, simulation.state(about_origin=True)))
        return checks

    def _check_orbits(self, simulation: Simulation, now: Bodies) -> Check:
        """A light moon is lost with no trace in the total energy."""
        is_bound = self._pairs.energy < 0
        before = self._pairs[is_bound]
        after = orbits.Orbits.of(now, before.primary, before.satellite)
        # Other bodies may rightly change an orbit, so a change counts only where the settings are in doubt.
        change = after.softened_energy(simulation.softening) - before.softened_energy(simulation.softening)
        is_lost = ~(np.abs(change / before.energy) <= _LOST_ORBIT)
        failed = bool(is_lost.any()) and any(risk.fails_verify for risk in self.risks(simulation))
        steps = self._steps[is_bound]
        if failed:
            steps = np.where(is_lost, steps, np.inf)
        index = int(steps.argmin())
        distances = f"were {before.distance[index]:.3g} apart and are now {after.distance[index]:.3g}"
        if failed:
            return Check("orbits", False, f"{before.name(index)} have left their orbit: they {distances}")
        return Check("orbits", True, f"the tightest pair, {before.name(index)}, {distances}")
