"""The softening, the time step and the pace that suit a loaded system."""

from __future__ import annotations

import math

import numpy as np

from interop.gravity import reference
from interop.gravity.bodies import Bodies, Floats, lengths

_FEW = 100  # taken for a planetary system; more, for a sample of a smooth one
_SAMPLE = 1024


def softening_for(bodies: Bodies, distance: Floats) -> float:
    """A fraction of the spacing of the inner half. About one dominant mass, it shrinks as Hill's radius does."""
    if len(bodies) <= _FEW:
        return 0.0
    rest = 1 - float(bodies.mass.max() / (bodies.mass.sum() or 1))
    return 0.5 * float(np.median(distance) or bodies.radius) * (rest / len(bodies)) ** (1 / 3)


def pace_for(bodies: Bodies, seen: Bodies, softening: float) -> tuple[float, float]:
    """The time in a second of video, and the longest step."""
    size = seen.radius
    within = bodies.mass[lengths(bodies.position - seen.centre) <= size].sum()
    stirring = float(np.median(lengths(seen.velocity - np.median(seen.velocity, axis=0))))
    crossing_time = size / (max(math.sqrt(within / size), stirring) or np.abs(bodies.velocity).max() or 1)
    if len(bodies) > _FEW:
        pace = float(0.5 * crossing_time)
        # A step must resolve the fall through a softening length, for all but the most pulled.
        sample = reduced(bodies)
        pull = float(
            np.quantile(lengths(reference.accelerations(sample, _coarser(sample, bodies, softening))), 0.98)
        )
        fall_time = math.sqrt(softening / pull) if softening and pull else math.inf
        return pace, min(max(0.5 * fall_time, pace / 1200), pace / 30)
    pace = float(1.5 * crossing_time)
    # A step must resolve the tightest orbit.
    apart = np.linalg.norm(bodies.position[:, None] - bodies.position, axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        times = np.sqrt(np.hypot(apart, softening) ** 3 / (bodies.mass[:, None] + bodies.mass))[apart > 0]
    return pace, min(max(float(times.min(initial=math.inf)) / 60, pace / 30_000), pace / 1500)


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
