"""The limit on a run's error, and measuring the leapfrog's error as it goes."""

from __future__ import annotations

import functools
import math

import numpy as np

from interop.demo.gravity import energy, orbits, stepping
from interop.demo.gravity.simulation import Simulation
from interop.errors import AccuracyError
from interop.sharing.checks import Check

MAX_DRIFT = 0.01
_GOOD_DRIFT = 0.001
_HALVING_DRIFTS = (0.004, 0.006, 0.008)  # past each, a step that the user did not fix is halved
# Steps between measurements. One costs as much as a few steps, or as much as a few launches if the bodies are few.
_INTERVAL, _INTERVAL_AT_DEFAULTS, _INTERVAL_OF_FEW, _FEW_BODIES = 100, 400, 10, 1024
_TOO_COARSE = 5  # times the step that an orbit needs
_LOST_ORBIT = 0.1  # a change in its energy


def error(problem: str, time_text: str, advice: str) -> AccuracyError:
    return AccuracyError(f"{problem} at time {time_text}, and {MAX_DRIFT:.0%} is allowed.\n{advice}")


def check_energy(drift: float, limit: float) -> Check:
    detail = f"it drifted by {drift:+.1e} of itself, and {limit:g} is allowed"
    return Check("energy", abs(drift) <= limit, detail)


class EnergyMonitor:
    """With `checks_orbits` it watches single orbits too, since a light moon is lost with no trace in the energy.

    Only a demo asks for the drift.
    """

    def __init__(self, simulation: Simulation, checks_orbits: bool, is_demo: bool) -> None:
        self._simulation, self._is_demo = simulation, is_demo
        self._pairs = orbits.lasting(simulation.start) if checks_orbits else None
        self.restart()

    def restart(self) -> None:
        """Measure the drift from here on. A tree is built now, since in mid-run that would hold up many frames."""
        self.steps = self._steps_when_measured = self._steps_when_judged = self._halvings = 0
        self._drift, self._start = 0.0, None
        if self._is_demo and (self._simulation.time or energy.needs_a_tree(self._simulation)):
            self._start = self._with_scale(self.gauge.now())

    def _with_scale(self, start_energy: float) -> tuple[float, float]:
        simulation = self._simulation
        return start_energy, energy.drift_scale(simulation.start, start_energy, simulation.problem.double)

    @functools.cached_property
    def gauge(self) -> energy.Gauge:
        return energy.Gauge(self._simulation)

    def is_due(self, has_default_settings: bool) -> bool:
        """Return whether to measure now. Settings that are not known to be good are measured more often at first."""
        interval = _INTERVAL_AT_DEFAULTS if has_default_settings else _INTERVAL
        if self._simulation.problem.count <= _FEW_BODIES:
            interval = _INTERVAL_OF_FEW
        if not has_default_settings:
            interval = min(interval, self._steps_when_judged + 1)
        return self.steps >= self._steps_when_judged + interval

    def is_due_at_end(self, has_default_settings: bool) -> bool:
        least_steps = _INTERVAL_OF_FEW if self._simulation.problem.count <= _FEW_BODIES else _INTERVAL
        return self.steps >= least_steps or not has_default_settings

    def drift(self) -> float:
        simulation = self._simulation
        if self._steps_when_measured != self.steps:
            self._start = start_energy, scale = self._start or self._with_scale(
                energy.total_energy(simulation.queue, simulation.start, simulation.softening)
            )
            self._drift = (self.gauge.now() - start_energy) / scale
            self._steps_when_measured = self.steps
        return self._drift

    def halvings_due(self) -> int:
        """Return how many more times the step should now be halved."""
        due = max(sum(abs(self.drift()) > level for level in _HALVING_DRIFTS) - self._halvings, 0)
        self._halvings += due
        return due

    def require_accuracy(self, time_text: str) -> None:
        simulation, drift = self._simulation, self.drift()
        if abs(drift) <= MAX_DRIFT:
            self._steps_when_judged = self.steps
            return
        # Leapfrog's error goes as the step's square, though an encounter that was jumped over follows no law.
        shorter = simulation.dt * max(0.02, math.sqrt(_GOOD_DRIFT / abs(drift)))
        if self._pairs:
            shorter = self._pairs.leapfrog_steps(simulation.softening).min(initial=shorter)
        advice = f"Try --dt {shorter:.2g}"
        if simulation.solver.theta:
            advice += ", or a smaller --theta"
        if not simulation.softening:
            advice += ", or some --softening if bodies pass very close"
        if self._pairs is not None and np.count_nonzero(simulation.start.mass) <= stepping.MAX_ADAPTIVE:
            advice += ". With no --dt, a table of so few bodies gets adaptive steps"
        raise error(f"The energy has drifted by {100 * drift:+.3g}%", time_text, f"{advice}.")

    def _unresolved_orbits(self) -> orbits.Orbits | None:
        """Return the orbits for which the user's step is too long, tightest first."""
        if self._pairs is None:
            return None
        steps = self._pairs.leapfrog_steps(self._simulation.softening)
        return self._pairs[np.argsort(steps)[: np.count_nonzero(self._simulation.dt > _TOO_COARSE * steps)]]

    def warnings(self) -> list[str]:
        if not (pairs := self._unresolved_orbits()):
            return []
        dt, needed = self._simulation.dt, pairs.leapfrog_steps(self._simulation.softening)[0]
        return [
            f"A step of {dt:.3g} is too coarse for {pairs.name(0)}. Use --dt {needed:.2g} or less, or leave it out."
        ]

    def checks(self) -> list[Check]:
        checks, softening = [check_energy(self.drift(), MAX_DRIFT)], self._simulation.softening
        if before := self._unresolved_orbits():
            after = orbits.Orbits.of(
                self._simulation.state(about_origin=True), before.primary, before.satellite
            )
            shares = np.abs(
                (after.softened_energy(softening) - before.softened_energy(softening)) / before.energy
            )
            worst = int(shares.argmax())
            detail = f"the energy of {before.name(worst)} changed by {shares[worst]:.1e} of itself"
            checks.append(Check("orbits", bool(shares[worst] <= _LOST_ORBIT), detail))
        return checks
