"""The pace that suits a loaded system, which integrator can follow it, and the leapfrog's softening and step."""

from __future__ import annotations

import math

import numpy as np

from interop.demo.gravity import orbits, reference
from interop.demo.gravity.bodies import Bodies, Floats, Indices, lengths
from interop.demo.gravity.orbits import FEW_BODIES, Orbits

MAX_ADAPTIVE = 1024  # massive bodies
_NEGLIGIBLE_MASS = 1e-6  # of the whole
# How far, in radians, a massive body's quickest pair may turn in one adaptive step. The error goes as its sixth power.
_ANGLE_OF_FEW, _ANGLE_OF_MANY = 0.035, 0.15
_SHORTEST_YEAR_SECONDS, _LONGEST_YEAR_SECONDS = 0.8, 7.5  # of video, for the innermost planet
_STEPS_PER_ANGLE = 2.5  # steps are rounded down to powers of two, and shorter at a pericentre
# In a second of video, whatever the device, so that one command gives one video. Either takes about half a second.
_MAX_STEPS, _MAX_INTERACTIONS = 4e5, 1e8

_SAMPLE = 1024
_SOFTENINGS_PER_PERICENTRE = 30  # which weakens the pull there by 0.2%
_SMOOTH_COUNT = 50_000  # bodies. Among more, single encounters hardly change the energy
_MIN_CLUSTER_STEP = 2e-5  # of the pace. Encounters that need less are too rare to meet in a clip


def sources_among(mass: Floats) -> Indices:
    """Return the bodies that pull, heaviest first.

    Those are all that have mass, unless they are too many and all but a few weigh next to nothing together.
    """
    massive = np.flatnonzero(mass)
    if len(massive) > MAX_ADAPTIVE:
        least = 2 * np.partition(mass, -FEW_BODIES)[-FEW_BODIES]
        if mass[mass <= least].sum() > _NEGLIGIBLE_MASS * mass.sum():
            return massive
        massive = np.flatnonzero(mass > least)
    return massive[np.argsort(-mass[massive], kind="stable")]


def angle_for(massive: int) -> float:
    return _ANGLE_OF_FEW if massive <= FEW_BODIES else _ANGLE_OF_MANY


def massless_sample(count: int, sources: Indices, most: int) -> Indices:
    massless = np.delete(np.arange(count), sources)
    return massless[:: len(massless) // most + 1]


def pace_for(bodies: Bodies, seen: Bodies, sources: Indices) -> float:
    """Return the simulated time in a second of video. Massless bodies count only if nothing else moves."""
    if len(sources) > FEW_BODIES:
        return 0.5 * _crossing_time(bodies, seen.framework)
    pace = 1.5 * _crossing_time(bodies, seen.framework)
    if not (orbits.has_sun(bodies) or len(sources) == 2):
        return pace
    planets = orbits.planets(bodies, sources)
    if not len(planets):
        planets = orbits.planets(bodies, massless_sample(len(bodies), sources, FEW_BODIES))
    if not len(planets):
        return pace
    if orbits.has_sun(bodies):
        size = float(np.quantile(planets.distance, 0.9, method="higher"))
        pace = 1.5 * math.sqrt(size**3 / bodies.mass.sum())
    year = float(planets.period.min())
    return min(max(pace, year / _LONGEST_YEAR_SECONDS), year / _SHORTEST_YEAR_SECONDS)


def _crossing_time(bodies: Bodies, seen: Bodies) -> float:
    size = seen.radius
    within = bodies.mass[lengths(bodies.position - seen.centre) <= size].sum()
    dispersion = float(np.median(lengths(seen.velocity - np.median(seen.velocity, axis=0))))
    return float(size / (max(math.sqrt(within / size), dispersion) or np.abs(seen.velocity).max() or 1))


def affordable_pace(bodies: Bodies, sources: Indices, softening: float) -> tuple[float, str]:
    """Return the quickest pace at which adaptive steps take a bearable time, and the pair that needs the most."""
    sample = massless_sample(len(bodies), sources, _SAMPLE)
    pairs = orbits.tightest(bodies, sources, np.concatenate([sources, sample]))
    if not len(pairs):
        return math.inf, ""
    frequencies = np.sqrt(pairs.mass / np.hypot(pairs.semi_major_axis, softening) ** 3)
    steps = frequencies * _STEPS_PER_ANGLE / angle_for(len(sources))
    # At each step all the massive bodies are predicted, which costs as much as four sums.
    interactions = (steps[np.isin(pairs.satellite, sources)].sum() + 4 * steps.max()) * len(sources)
    pace = min(_MAX_STEPS / steps.max(), _MAX_INTERACTIONS / interactions)
    return float(pace), pairs.name(int(steps.argmax()))


def leapfrog_softening(bodies: Bodies, pairs: Orbits) -> float:
    """Return a fraction of the spacing of the inner half, or less if that would loosen one of the pairs.

    About one dominant mass, it shrinks as Hill's radius does.
    """
    massive = bodies.framework
    if np.count_nonzero(bodies.mass) <= FEW_BODIES and not orbits.is_cluster(bodies):
        return 0.0
    rest = 1 - float(massive.mass.max() / massive.mass.sum())
    inner = float(np.median(lengths(massive.position - massive.centre)) or massive.radius)
    usual = 0.5 * inner * (rest / len(massive)) ** (1 / 3)
    if len(massive) <= FEW_BODIES:  # steps are cheap, so only the closest passes need softening
        usual /= 10
    return min(usual, float(pairs.pericentre.min(initial=math.inf)) / _SOFTENINGS_PER_PERICENTRE)


def leapfrog_step(bodies: Bodies, pairs: Orbits, softening: float, pace: float) -> float:
    """Return a first guess at the longest step, which a run shortens if its energy drifts."""
    massive = bodies.framework
    step = pace / (30 if len(massive) > FEW_BODIES else 1500)
    if orbits.is_cluster(massive):
        step = min(step, max(_cluster_step(massive, softening), _MIN_CLUSTER_STEP * pace))
    else:
        step = min(step, max(0.5 * _fall_time(massive, softening), pace / 1200))
    return float(pairs.leapfrog_steps(softening).min(initial=step))


def _cluster_step(bodies: Bodies, softening: float) -> float:
    """Return a step whose factors are fitted to keep the energy of steady, cold, lumpy and cusped clusters to 0.1%."""
    if not softening:
        return 0.0
    sample = reduced(bodies)
    sample_softening = _sample_softening(sample, bodies, softening)
    binding = -reference.potential_energy(sample, softening)
    kinetic = sample.inner_kinetic_energy
    speed = math.sqrt(2 * max(binding, kinetic) / sample.mass.sum())
    encounter = softening / speed * max(0.25, orbits.effective_count(bodies) / _SMOOTH_COUNT)
    pass_of_heaviest = 0.12 * math.sqrt(softening**3 / bodies.mass.max())
    dynamical_time = 1 / math.sqrt(np.quantile(reference.tide_sizes(sample, sample_softening), 0.9))
    # With few bodies a clump may be no larger than the softening, and errors have less chance to cancel.
    densest = dynamical_time * (0.04 if len(bodies) <= _SAMPLE else 0.08)
    # A cold system will fall together, and be denser and quicker than it is now.
    warmth = min(0.2 + 2 * kinetic / binding, 1)
    return min(warmth * min(encounter, densest, 0.5 * _fall_time(bodies, softening)), pass_of_heaviest)


def _fall_time(bodies: Bodies, softening: float) -> float:
    """Return the time to fall through a softening length, for all but the most strongly pulled."""
    sample = reduced(bodies)
    pulls = lengths(reference.accelerations(sample, _sample_softening(sample, bodies, softening)))
    pull = float(np.quantile(pulls, 0.98))
    return math.sqrt(softening / pull) if softening and pull else math.inf


def reduced(bodies: Bodies) -> Bodies:
    """Return a system small enough for NumPy: the heaviest bodies, and a sample that stands for the rest."""
    if len(bodies) <= _SAMPLE:
        return bodies
    heavy = bodies.mass > bodies.mass.sum() * 4 / _SAMPLE
    rest = np.flatnonzero(~heavy)
    some = np.random.default_rng(0).choice(rest, min(_SAMPLE, len(rest)), replace=False)
    chosen, mass = np.concatenate([np.flatnonzero(heavy), some]), bodies.mass.copy()
    mass[some] *= mass[rest].sum() / (mass[some].sum() or 1)
    return Bodies(mass[chosen], bodies.position[chosen], bodies.velocity[chosen])


def _sample_softening(sample: Bodies, bodies: Bodies, softening: float) -> float:
    return softening * (len(bodies) / len(sample)) ** (1 / 3)
