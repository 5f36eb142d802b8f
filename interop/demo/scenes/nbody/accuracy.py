"""Measuring a run's error as it goes, and ending the run when that passes the limit."""

from __future__ import annotations

import math

import numpy as np

from interop.demo.gravity import energy, orbits, stepping
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.simulation import Simulation
from interop.errors import AccuracyError
from interop.sharing.checks import Check

_MOST_DRIFT, _GOOD_DRIFT = 0.01, 0.001
_MOST_VERIFIED_IN_DOUBLE = 1e-4  # with adaptive steps
_HALVING_DRIFTS = (0.004, 0.006, 0.008)  # past each, a step that the user did not fix is halved
# Between measurements. One costs as much as a few steps, or as much as a few launches if the bodies are few.
_STEPS_APART, _STEPS_APART_IF_TRUSTED, _STEPS_APART_OF_FEW, _FEW = 100, 400, 10, 1024
_TOO_COARSE = 5  # times the step that an orbit needs
_LOST_ORBIT = 0.1  # a change in its energy


class HermiteWatch:
    """The integrator measures its own errors in every frame."""

    def __init__(self, simulation: Hermite) -> None:
        self._simulation = simulation
        self._scale = energy.scale_of(simulation.start, simulation.energy_at_start, simulation.problem.double)

    def drift(self) -> float:
        return self._simulation.energy_change / (self._scale or math.inf)

    def require_accuracy(self, time_text: str) -> None:
        simulation, drift = self._simulation, self.drift()
        if not abs(drift) <= _MOST_DRIFT:
            problem = f"The energy has drifted by {100 * drift:+.3g}%"
        elif not simulation.massless_error <= _MOST_DRIFT:
            problem = f"A massless body's energy is wrong by {100 * simulation.massless_error:.3g}%"
        else:
            return
        cause = "Bodies passed too close to be followed. Give some --softening."
        if not simulation.problem.double:
            cause = (
                "Single precision cannot follow it. Use double, on a device that has it, or some --softening."
            )
        raise _error(problem, time_text, cause)

    def checks(self) -> list[Check]:
        simulation = self._simulation
        limit = _MOST_VERIFIED_IN_DOUBLE if simulation.problem.double else _MOST_DRIFT
        checks = [_check_energy(self.drift(), limit)]
        if len(simulation.sources) < len(simulation.start):
            error = simulation.massless_error
            detail = (
                f"the worst massless body's energy is off by {error:.1e} of itself, and {limit:g} is allowed"
            )
            checks.append(Check("orbits", error <= limit, detail))
        return checks


class LeapfrogWatch:
    """Measures the energy every so many steps, and more often at first if the settings are not known to be good."""

    def __init__(self, simulation: Simulation, is_trusted: bool, has_fixed_orbits: bool) -> None:
        """With `has_fixed_orbits`, the bodies are real ones and the step is the user's, so orbits are checked too."""
        self._simulation, self.is_trusted = simulation, is_trusted
        self._gauge: energy.Gauge | None = None
        self._start_energy = None if simulation.time == 0 else self.gauge.now()
        self._scale: float | None = None
        self._steps = self._measured_steps = self._judged_steps = self._halvings = 0
        self._drift = 0.0
        self._pairs = orbits.lasting(simulation.start) if has_fixed_orbits else None

    @property
    def gauge(self) -> energy.Gauge:
        self._gauge = self._gauge or energy.Gauge(self._simulation)
        return self._gauge

    def count(self, steps: int) -> None:
        self._steps += steps

    def is_due(self, at_end: bool = False) -> bool:
        apart = _STEPS_APART_IF_TRUSTED if self.is_trusted else _STEPS_APART
        if self._simulation.problem.count <= _FEW:
            apart = _STEPS_APART_OF_FEW
        if at_end:
            is_due = self._steps >= min(apart, _STEPS_APART) or not self.is_trusted
        else:
            wait = apart if self.is_trusted else min(apart, self._judged_steps + 1)
            is_due = self._steps >= self._judged_steps + wait
        return is_due and energy.Gauge.fits(self._simulation)

    def drift(self) -> float:
        if self._measured_steps == self._steps:
            return self._drift
        simulation = self._simulation
        if self._start_energy is None:
            self._start_energy = self.gauge.at_start()
        if self._scale is None:
            self._scale = energy.scale_of(simulation.start, self._start_energy, simulation.problem.double)
        self._drift = (self.gauge.now() - self._start_energy) / (self._scale or math.inf)
        self._measured_steps = self._steps
        return self._drift

    def halvings_due(self) -> int:
        """Return how many more times the step should now be halved."""
        due = max(sum(abs(self.drift()) > level for level in _HALVING_DRIFTS) - self._halvings, 0)
        self._halvings += due
        return due

    def require_accuracy(self, time_text: str) -> None:
        simulation, drift = self._simulation, self.drift()
        if abs(drift) <= _MOST_DRIFT:
            self._judged_steps = self._steps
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
        if self._pairs is not None and np.count_nonzero(simulation.start.mass) <= stepping.MOST_ADAPTIVE:
            advice += ". With no --dt, a table of so few bodies gets adaptive steps"
        raise _error(f"The energy has drifted by {100 * drift:+.3g}%", time_text, f"{advice}.")

    def _unresolved(self) -> orbits.Orbits | None:
        """Return the orbits for which the user's step is too long, tightest first."""
        if self._pairs is None:
            return None
        steps = self._pairs.leapfrog_steps(self._simulation.softening)
        return self._pairs[np.argsort(steps)[: np.count_nonzero(self._simulation.dt > _TOO_COARSE * steps)]]

    def warnings(self) -> list[str]:
        if not energy.Gauge.fits(self._simulation):
            return [
                "The device has no room to measure the energy of so many bodies, so a drift would go unseen."
            ]
        if not (pairs := self._unresolved()):
            return []
        dt, needed = self._simulation.dt, pairs.leapfrog_steps(self._simulation.softening)[0]
        return [
            f"A step of {dt:.3g} is too coarse for {pairs.name(0)}. Use --dt {needed:.2g} or less, or leave it out."
        ]

    def checks(self) -> list[Check]:
        """Judge the settings of the whole run. A light moon is lost with no trace in the total energy."""
        simulation, checks = self._simulation, [_check_energy(self.drift(), _MOST_DRIFT)]
        if before := self._unresolved():
            after = orbits.Orbits.of(simulation.state(about_origin=True), before.primary, before.satellite)
            change = after.softened_energy(simulation.softening) - before.softened_energy(
                simulation.softening
            )
            shares = np.abs(change / before.energy)
            worst = int(shares.argmax())
            detail = f"the energy of {before.name(worst)} changed by {shares[worst]:.1e} of itself"
            checks.append(Check("orbits", bool(shares[worst] <= _LOST_ORBIT), detail))
        return checks


def _error(problem: str, time_text: str, advice: str) -> AccuracyError:
    return AccuracyError(f"{problem} at time {time_text}, and {_MOST_DRIFT:.0%} is allowed.\n{advice}")


def _check_energy(drift: float, limit: float) -> Check:
    return Check(
        "energy", abs(drift) <= limit, f"it drifted by {drift:+.1e} of itself, and {limit:g} is allowed"
    )
