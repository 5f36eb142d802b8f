"""The two-body orbits in a system: planets, moons and binaries, which the step and the softening must respect."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from interop.gravity.bodies import Bodies, Floats, lengths

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

FEW_BODIES = 100
_LEAST_CLUSTER = 17  # bodies
_FEW_MASSES = 5  # in a planetary system, that many bodies' worth of mass is more than matters
_MOST_SEARCHED = 2**17  # the heaviest
_HEAVIEST, _NEAREST, _SURROUNDING = 16, 3, 16  # bodies that are tried as a primary, and as a disturbance
_PLANET_MASS = 100  # in median masses
_HILL_TIDE, _QUIET_TIDE = 0.5, 0.1  # as shares of the pair's own pull
_CHANCE = 0.05  # the share of a cluster's binaries that may be chance neighbours
_HEAD_ON = 1e-6  # a pericentre, as a share of the present distance
_ROUND, _FALLING, _UNDEFLECTED = 0.2, 0.95, 1000  # eccentricities
_ENOUGH_PAIRS = 5


def effective_count(bodies: Bodies) -> float:
    """How many equal bodies would be as grainy."""
    total = bodies.mass.sum()
    return float(1 / ((bodies.mass / total) ** 2).sum()) if total else 0.0


def is_cluster(bodies: Bodies) -> bool:
    """Whether many bodies share the mass, so that they meet at random."""
    return len(bodies) >= _LEAST_CLUSTER and effective_count(bodies) >= _FEW_MASSES


@dataclass(frozen=True)
class Orbits:
    """Kepler orbits, an element of each array for each pair. A primary is at least as heavy as its satellite."""

    primary: Indices
    satellite: Indices
    mass: Floats
    distance: Floats
    energy: Floats  # of the relative motion, for unit reduced mass
    eccentricity: Floats
    pericentre: Floats  # the present distance, if they are parting for good

    @classmethod
    def of(cls, bodies: Bodies, primary: Indices, satellite: Indices) -> Orbits:
        apart = bodies.position[satellite] - bodies.position[primary]
        velocity = bodies.velocity[satellite] - bodies.velocity[primary]
        mass, distance = bodies.mass[primary] + bodies.mass[satellite], lengths(apart)
        with np.errstate(all="ignore"):
            energy = lengths(velocity) ** 2 / 2 - mass / distance
            semi_latus_rectum = lengths(np.cross(apart, velocity)) ** 2 / mass
            eccentricity = np.sqrt(np.maximum(1 + 2 * energy * semi_latus_rectum / mass, 0))
            pericentre = semi_latus_rectum / (1 + eccentricity)
        parting = (energy >= 0) & (np.einsum("ik,ik->i", apart, velocity) >= 0)
        pericentre = np.where(parting, distance, pericentre)
        return cls(primary, satellite, mass, distance, energy, eccentricity, pericentre)

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, chosen: Flags | Indices) -> Orbits:
        return Orbits(*(each[chosen] for each in vars(self).values()))

    def name(self, index: int) -> str:
        first, second = sorted((self.primary[index] + 1, self.satellite[index] + 1))
        return f"bodies {first} and {second}"

    @property
    def semi_major_axis(self) -> Floats:
        """Negative for a pair that is not bound."""
        with np.errstate(divide="ignore"):
            return -self.mass / (2 * self.energy)

    @property
    def head_on(self) -> Flags:
        return self.pericentre < _HEAD_ON * self.distance

    def softened_energy(self, softening: float) -> Floats:
        return self.energy + self.mass * (1 / self.distance - 1 / np.hypot(self.distance, softening))

    def nearest(self, softening: float) -> Floats:
        """The length over which the pull changes at its quickest. An unsoftened collision has none to go by."""
        if softening:
            return np.hypot(self.pericentre, softening)
        return np.where(self.head_on, self.distance, self.pericentre)

    def passage_time(self, softening: float) -> Floats:
        """The time to turn by a radian at the pericentre."""
        nearest = self.nearest(softening)
        speed_squared = np.maximum(2 * (self.energy + self.mass / nearest), self.mass / nearest)
        return nearest / np.sqrt(speed_squared)

    def binding_share(self, softening: float) -> Floats:
        """1 - e: the orbit's energy beside that at its pericentre, by which errors made there are magnified."""
        return np.clip(self.nearest(softening) / np.abs(self.semi_major_axis), 1e-4, 1)


@dataclass(frozen=True)
class Found:
    orbits: Orbits
    doubtful: Orbits  # bound pairs in a cluster, as tight as chance alone might make them


def find(bodies: Bodies) -> Found:
    """Each body's orbit about the heavier one whose tide on it is strongest."""
    by_mass = np.argsort(-bodies.mass, kind="stable")[:_MOST_SEARCHED]
    ranked = Bodies(bodies.mass[by_mass], bodies.position[by_mass], bodies.velocity[by_mass])
    with np.errstate(all="ignore"):  # massless and coincident bodies give NaN, which no comparison keeps
        found = _among_many(ranked) if len(bodies) > FEW_BODIES or is_cluster(bodies) else _among_few(ranked)

    def renumbered(orbits: Orbits) -> Orbits:
        return dataclasses.replace(
            orbits, primary=by_mass[orbits.primary], satellite=by_mass[orbits.satellite]
        )

    return Found(renumbered(found.orbits), renumbered(found.doubtful))


def _among_few(bodies: Bodies) -> Found:
    orbits = _about_primaries(bodies, _heaviest(len(bodies), len(bodies)))
    orbits = orbits[orbits.eccentricity < _UNDEFLECTED]
    tide = _tide(bodies, orbits, _heaviest(len(orbits), len(bodies)), orbits.distance)
    # Where others pull as hard, the ellipse foretells nothing.
    pericentre = np.where(tide < _HILL_TIDE, orbits.pericentre, orbits.distance)
    return Found(dataclasses.replace(orbits, pericentre=pericentre), orbits[np.arange(0)])


def _among_many(bodies: Bodies) -> Found:
    from scipy.spatial import KDTree  # slow to import

    tree = KDTree(bodies.position, balanced_tree=False)
    _, nearest = tree.query(bodies.position, _NEAREST + 1)
    orbits = _about_primaries(bodies, np.hstack([_heaviest(len(bodies), _HEAVIEST), nearest]))
    orbits = orbits[orbits.energy < 0]
    distances, surrounding = tree.query(bodies.position[orbits.primary], _SURROUNDING + 1)
    # The heaviest are counted once, among themselves.
    others = np.where(surrounding < _HEAVIEST, orbits.primary[:, None], surrounding)
    others = np.hstack([_heaviest(len(orbits), _HEAVIEST), others])

    apocentre = orbits.semi_major_axis * (1 + orbits.eccentricity)
    is_quiet = (_tide(bodies, orbits, others, apocentre) < _QUIET_TIDE) & ~orbits.head_on
    by_chance = np.where(is_quiet, _count_by_chance(bodies, orbits, surrounding, distances[:, -1]), np.inf)
    # Benjamini and Hochberg's rule: many binaries vouch for each other.
    ordered = np.sort(by_chance)
    is_real = by_chance <= ordered[ordered <= _CHANCE * np.arange(1, len(ordered) + 1)].max(initial=-1)
    # A tenth of true binaries are so eccentric. If most are, these are neighbours falling together in a cold flow.
    if is_real.sum() >= _ENOUGH_PAIRS and np.median(orbits.eccentricity[is_real]) > _FALLING:
        is_real[:] = False
    if not is_cluster(bodies):
        about_planet = bodies.mass[orbits.primary] > _PLANET_MASS * np.median(bodies.mass)
        is_real |= about_planet & (_tide(bodies, orbits, others, orbits.distance) < _HILL_TIDE)
    return Found(orbits[is_real], orbits[~is_real & (by_chance < 1)])


def _heaviest(rows: int, count: int) -> Indices:
    return np.broadcast_to(np.arange(count), (rows, count))


def _distances(bodies: Bodies, centres: Indices, others: Indices) -> Floats:
    """From each centre to each in its row of `others`. A column at a time takes less memory."""
    position = bodies.position[centres]
    return np.column_stack([lengths(bodies.position[column] - position) for column in others.T])


def _about_primaries(bodies: Bodies, candidates: Indices) -> Orbits:
    """The bodies are in order of falling mass, and each has a row of candidates."""
    each = np.arange(len(bodies))
    distances = _distances(bodies, each, candidates)
    tides = (bodies.mass[candidates] + bodies.mass[:, None]) / distances**3
    tides = np.where((candidates < each[:, None]) & (distances > 0), tides, 0)
    has_primary = tides.max(axis=1) > 0
    return Orbits.of(bodies, candidates[each, tides.argmax(axis=1)][has_primary], each[has_primary])


def _tide(bodies: Bodies, orbits: Orbits, others: Indices, separation: Floats) -> Floats:
    """How hard `others` pull each pair apart at that separation, as a share of its own pull."""
    nearness = np.minimum(separation[:, None] / _distances(bodies, orbits.primary, others), 1)
    outside = (others != orbits.primary[:, None]) & (others != orbits.satellite[:, None])
    return 2 * np.sum(bodies.mass[others] * nearness**3, axis=1, where=outside) / orbits.mass


def _count_by_chance(bodies: Bodies, orbits: Orbits, surrounding: Indices, radius: Floats) -> Floats:
    """How many pairs as tight, heavy and round would be bound among bodies placed at random."""
    sphere = 4 / 3 * math.pi
    density = _SURROUNDING / (sphere * radius**3)
    velocities = bodies.velocity[surrounding]
    spread = np.linalg.norm(velocities - np.median(velocities, axis=1, keepdims=True), axis=2)
    dispersion = np.median(spread, axis=1) / math.sqrt(3)
    axis = orbits.semi_major_axis
    # The phase space of smaller orbits, filled from a Maxwellian; or, if that is cold, all within reach.
    volume = np.minimum(
        (2 * math.pi * orbits.mass * axis) ** 1.5 / (3 * dispersion**3), sphere * (2 * axis) ** 3
    )
    as_heavy = np.searchsorted(-bodies.mass, -bodies.mass[orbits.primary] / 2, side="right")
    # Of chance pairs, a share of e² have an eccentricity below e.
    as_round = np.where(orbits.eccentricity < _ROUND, _ROUND**2, 1)
    count: Floats = as_heavy * as_round * density * volume / 2
    return count
