"""The softening, the time step and the pace that suit a loaded system."""

from __future__ import annotations

import math

import numpy as np

from interop.gravity import orbits, reference
from interop.gravity.bodies import Bodies, Floats, lengths
from interop.gravity.orbits import FEW_BODIES, Orbits

_SAMPLE = 1024
_SOFTENINGS_A_PERICENTRE = 30  # which weakens the pull there by 0.2%
_SMOOTH_COUNT = 50_000  # bodies. Among more, single encounters hardly change the energy
_LEAST_CLUSTER_STEP = 1e-5  # of a crossing time. Encounters that need less are too rare to meet in a clip


def softening_for(bodies: Bodies, distance: Floats) -> float:
    """A fraction of the spacing of the inner half, or less if that would loosen a binary or a moon.

    About one dominant mass, it shrinks as Hill's radius does.
    """
    if len(bodies) <= FEW_BODIES and not orbits.is_cluster(bodies):
        return 0.0
    rest = 1 - float(bodies.mass.max() / (bodies.mass.sum() or 1))
    usual = 0.5 * float(np.median(distance) or bodies.radius) * (rest / len(bodies)) ** (1 / 3)
    if len(bodies) <= FEW_BODIES:  # steps are cheap, so only the closest passes need softening
        usual /= 10
    pairs = orbits.find(bodies).orbits
    return min(usual, softening_that_keeps(pairs[~pairs.head_on]))


def softening_that_keeps(pairs: Orbits) -> float:
    return float(pairs.pericentre.min(initial=math.inf)) / _SOFTENINGS_A_PERICENTRE


def steps_for(pairs: Orbits, softening: float) -> Floats:
    """For each orbit, the step that keeps its energy to 0.1%, and gives a circle at least 125 steps.

    At the pericentre, leapfrog's error is (step / passage time)² / 8(1 - e) of the orbit's energy.
    """
    share = np.minimum(0.08 * np.sqrt(pairs.binding_share(softening)), 0.05)
    return pairs.passage_time(softening) * share


def pace_for(bodies: Bodies, seen: Bodies, softening: float) -> tuple[float, float]:
    """The time in a second of video, and the longest step for the system as a whole. `steps_for` may be less."""
    size = seen.radius
    within = bodies.mass[lengths(bodies.position - seen.centre) <= size].sum()
    stirring = float(np.median(lengths(seen.velocity - np.median(seen.velocity, axis=0))))
    crossing_time = float(
        size / (max(math.sqrt(within / size), stirring) or np.abs(bodies.velocity).max() or 1)
    )
    if len(bodies) > FEW_BODIES:
        pace = 0.5 * crossing_time
        step = pace / 30
    else:
        pace = 1.5 * crossing_time
        step = pace / 1500
    if orbits.is_cluster(bodies):
        step = min(step, max(_cluster_step(bodies, softening), _LEAST_CLUSTER_STEP * crossing_time))
    elif len(bodies) > FEW_BODIES:
        step = min(step, max(0.5 * _fall_time(bodies, softening), pace / 1200))
    else:
        step = min(step, max(_shortest_dynamical_time(bodies, softening) / 60, pace / 30_000))
    return pace, step


def _cluster_step(bodies: Bodies, softening: float) -> float:
    """The factors are fitted, to keep the energy of steady, cold, lumpy and cusped clusters to 0.1%."""
    if not softening:
        return 0.0
    sample = reduced(bodies)
    coarser = _coarser(sample, bodies, softening)
    binding = -reference.potential_energy(sample, softening)
    kinetic = Bodies(
        sample.mass, sample.position, sample.velocity - sample.mean(sample.velocity)
    ).kinetic_energy
    speed = math.sqrt(2 * max(binding, kinetic) / sample.mass.sum())
    encounter = softening / speed * max(0.25, orbits.effective_count(bodies) / _SMOOTH_COUNT)
    pass_of_heaviest = 0.12 * math.sqrt(softening**3 / bodies.mass.max())
    dynamical_time = 1 / math.sqrt(np.quantile(reference.tide_sizes(sample, coarser), 0.9))
    # With few bodies a clump may be no larger than the softening, and errors have less chance to cancel.
    densest = dynamical_time * (0.04 if len(bodies) <= _SAMPLE else 0.08)
    # A cold system will fall together, and be denser and quicker than it is now.
    warmth = min(0.2 + 2 * kinetic / binding, 1)
    return min(warmth * min(encounter, densest, 0.5 * _fall_time(bodies, softening)), pass_of_heaviest)


def _fall_time(bodies: Bodies, softening: float) -> float:
    """Through a softening length, for all but the most pulled."""
    sample = reduced(bodies)
    pulls = lengths(reference.accelerations(sample, _coarser(sample, bodies, softening)))
    pull = float(np.quantile(pulls, 0.98))
    return math.sqrt(softening / pull) if softening and pull else math.inf


def _shortest_dynamical_time(bodies: Bodies, softening: float) -> float:
    apart = np.linalg.norm(bodies.position[:, None] - bodies.position, axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        times = np.sqrt(np.hypot(apart, softening) ** 3 / (bodies.mass[:, None] + bodies.mass))
    return float(times[apart > 0].min(initial=math.inf))


def reduced(bodies: Bodies) -> Bodies:
    """A system small enough for NumPy: the heaviest bodies as they are, and a sample to stand for the rest."""
    if len(bodies) <= _SAMPLE:
        return bodies
    heavy = bodies.mass > bodies.mass.sum() * 4 / _SAMPLE
    rest = np.flatnonzero(~heavy)
    some = np.random.default_rng(0).choice(rest, min(_SAMPLE, len(rest)), replace=False)
    chosen, mass = np.concatenate([np.flatnonzero(heavy), some]), bodies.mass.copy()
    mass[some] *= mass[rest].sum() / (mass[some].sum() or 1)
    return Bodies(mass[chosen], bodies.position[chosen], bodies.velocity[chosen])


def _coarser(sample: Bodies, bodies: Bodies, softening: float) -> float:
    return softening * (len(bodies) / len(sample)) ** (1 / 3)
