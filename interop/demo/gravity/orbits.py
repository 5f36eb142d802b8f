"""The two-body orbits in a system: planets, moons and binaries."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from interop.demo.gravity.bodies import Bodies, Flags, Floats, Indices, lengths

FEW_BODIES = 100
_MIN_CLUSTER = 17  # bodies
_FEW_MASSES = 5  # in a planetary system, that many bodies' worth of mass is more than matters
_MAX_SEARCHED = 2**17  # the heaviest
_HEAVIEST, _NEAREST, _SURROUNDING = 16, 3, 16  # bodies that are tried as a primary, and as a disturbance
_PLANET_MASS = 100  # in median masses
_HILL_TIDE, _QUIET_TIDE = 0.5, 0.1  # as shares of the pair's own pull
_CHANCE = 0.05  # the share of a cluster's binaries that may be chance neighbours
_HEAD_ON = 1e-6  # a pericentre, as a share of the present distance
_ROUND, _FALLING = 0.2, 0.95  # eccentricities
_ENOUGH_PAIRS = 5
_SUNS_SHARE = 0.9  # of the mass
_FARTHEST_REACH = 100  # of a planet's orbit, over its present distance


def effective_count(bodies: Bodies) -> float:
    """Return how many equal bodies would be as grainy."""
    total = bodies.mass.sum()
    return float(1 / ((bodies.mass / total) ** 2).sum()) if total else 0.0


def is_cluster(bodies: Bodies) -> bool:
    """Return whether many bodies share the mass, so that they meet at random."""
    return int(np.count_nonzero(bodies.mass)) >= _MIN_CLUSTER and effective_count(bodies) >= _FEW_MASSES


@dataclass(frozen=True)
class Orbits:
    """Kepler orbits, an element of each array for each pair. A primary is at least as heavy as its satellite."""

    primary: Indices
    satellite: Indices
    mass: Floats
    distance: Floats
    energy: Floats  # of the relative motion, for unit reduced mass
    eccentricity: Floats
    pericentre: Floats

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
        return cls(primary, satellite, mass, distance, energy, eccentricity, pericentre)

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, chosen: Flags | Indices) -> Orbits:
        return Orbits(*(values[chosen] for values in vars(self).values()))

    def name(self, index: int) -> str:
        first, second = sorted((self.primary[index] + 1, self.satellite[index] + 1))
        return f"bodies {first} and {second}"

    @property
    def semi_major_axis(self) -> Floats:
        """It is negative for a pair that is not bound."""
        with np.errstate(divide="ignore"):
            return -self.mass / (2 * self.energy)

    @property
    def period(self) -> Floats:
        """It is NaN for a pair that is not bound."""
        with np.errstate(all="ignore"):
            return math.tau * np.sqrt(self.semi_major_axis**3 / self.mass)

    @property
    def head_on(self) -> Flags:
        return self.pericentre < _HEAD_ON * self.distance

    def softened_energy(self, softening: float) -> Floats:
        return self.energy + self.mass * (1 / self.distance - 1 / np.hypot(self.distance, softening))

    def leapfrog_steps(self, softening: float) -> Floats:
        """Return for each orbit the step that keeps its energy to 0.1%, and gives a circle at least 125 steps.

        At the pericentre, leapfrog's error is (step / passage time)² / 8(1 - e) of the orbit's energy.
        """
        nearest = np.hypot(self.pericentre, softening)
        speed = np.sqrt(np.maximum(2 * (self.energy + self.mass / nearest), self.mass / nearest))
        binding_share = np.clip(nearest / self.semi_major_axis, 1e-4, 1)
        return nearest / speed * np.minimum(0.08 * np.sqrt(binding_share), 0.05)


def about_heaviest(bodies: Bodies, satellites: Indices) -> Orbits:
    return Orbits.of(bodies, np.full(len(satellites), bodies.mass.argmax()), satellites)


def has_sun(bodies: Bodies) -> bool:
    return bool(bodies.mass.max() > _SUNS_SHARE * bodies.mass.sum())


def planets(bodies: Bodies, candidates: Indices) -> Orbits:
    """Return the orbits of those that circle the heaviest body. Moons do not, and neither does what escapes."""
    candidates = candidates[candidates != bodies.mass.argmax()]
    found, chosen = about_heaviest(bodies, candidates), bodies[candidates]
    hill_radius = found.distance * np.cbrt(chosen.mass / (3 * bodies.mass.max()))
    apart = np.linalg.norm(chosen.position[:, None] - chosen.position, axis=2)
    is_moon = ((apart < hill_radius) & (chosen.mass[:, None] < chosen.mass)).any(axis=1)
    return found[
        (found.energy < 0) & (2 * found.semi_major_axis < _FARTHEST_REACH * found.distance) & ~is_moon
    ]


def tightest(bodies: Bodies, primaries: Indices, satellites: Indices) -> Orbits:
    """Return each satellite's quickest orbit about one of the primaries, if it is bound to any."""
    shortest = np.full(len(satellites), np.inf)
    best = np.zeros(len(satellites), np.intp)
    for primary in primaries:
        found = Orbits.of(bodies, np.full(len(satellites), primary), satellites)
        is_quicker = (found.period < shortest) & (found.period > 0) & ~found.head_on
        shortest[is_quicker], best[is_quicker] = found.period[is_quicker], primary
    return Orbits.of(bodies, best, satellites)[np.isfinite(shortest)]


def lasting(bodies: Bodies) -> Orbits:
    """Return the orbits that a shared step must respect, without those of neighbours that are bound by chance."""
    by_mass = np.argsort(-bodies.mass, kind="stable")[:_MAX_SEARCHED]
    with np.errstate(all="ignore"):  # massless and coincident bodies give NaN, which no comparison keeps
        found = _lasting_by_rank(bodies[by_mass])
    return dataclasses.replace(found, primary=by_mass[found.primary], satellite=by_mass[found.satellite])


def _lasting_by_rank(bodies: Bodies) -> Orbits:
    from scipy.spatial import KDTree  # slow to import

    def neighbours(places: Floats, count: int) -> tuple[Floats, Indices]:
        return tree.query(places, range(1, min(count + 1, len(bodies)) + 1))

    tree, heaviest = KDTree(bodies.position, balanced_tree=False), min(_HEAVIEST, len(bodies))
    _, nearest = neighbours(bodies.position, _NEAREST)
    orbits = _about_primaries(bodies, np.hstack([_heaviest(len(bodies), heaviest), nearest]))
    orbits = orbits[(orbits.energy < 0) & ~orbits.head_on]
    distances, surrounding = neighbours(bodies.position[orbits.primary], _SURROUNDING)
    # The heaviest are counted once, among themselves.
    others = np.where(surrounding < heaviest, orbits.primary[:, None], surrounding)
    others = np.hstack([_heaviest(len(orbits), heaviest), others])

    apocentre = orbits.semi_major_axis * (1 + orbits.eccentricity)
    is_quiet = _tide(bodies, orbits, others, apocentre) < _QUIET_TIDE
    by_chance = np.where(is_quiet, _count_by_chance(bodies, orbits, surrounding, distances[:, -1]), np.inf)
    # Benjamini and Hochberg's rule: many binaries vouch for each other.
    ordered = np.sort(by_chance)
    is_real = by_chance <= ordered[ordered <= _CHANCE * np.arange(1, len(ordered) + 1)].max(initial=-1)
    # A tenth of true binaries are so eccentric. If most are, these are neighbours falling together in a cold flow.
    if is_real.sum() >= _ENOUGH_PAIRS and np.median(orbits.eccentricity[is_real]) > _FALLING:
        is_real[:] = False
    if not is_cluster(bodies):
        least_mass = _PLANET_MASS * np.median(bodies.mass) if len(bodies) > FEW_BODIES else 0
        is_undisturbed = _tide(bodies, orbits, others, orbits.distance) < _HILL_TIDE
        is_real |= is_undisturbed & (bodies.mass[orbits.primary] > least_mass)
    return orbits[is_real]


def _heaviest(rows: int, count: int) -> Indices:
    return np.broadcast_to(np.arange(count), (rows, count))


def _distances(bodies: Bodies, centres: Indices, others: Indices) -> Floats:
    """Return the distances from each centre to its row of `others`. A column at a time takes less memory."""
    position = bodies.position[centres]
    return np.column_stack([lengths(bodies.position[column] - position) for column in others.T])


def _about_primaries(bodies: Bodies, candidates: Indices) -> Orbits:
    """Return each body's orbit about the heavier candidate with the strongest tide. Bodies are heaviest first."""
    ranks = np.arange(len(bodies))
    distances = _distances(bodies, ranks, candidates)
    tides = (bodies.mass[candidates] + bodies.mass[:, None]) / distances**3
    tides = np.where((candidates < ranks[:, None]) & (distances > 0), tides, 0)
    has_primary = tides.max(axis=1) > 0
    return Orbits.of(bodies, candidates[ranks, tides.argmax(axis=1)][has_primary], ranks[has_primary])


def _tide(bodies: Bodies, orbits: Orbits, others: Indices, separation: Floats) -> Floats:
    """Return how hard `others` pull each pair apart at that separation, as a share of its own pull."""
    nearness = np.minimum(separation[:, None] / _distances(bodies, orbits.primary, others), 1)
    outside = (others != orbits.primary[:, None]) & (others != orbits.satellite[:, None])
    return 2 * np.sum(bodies.mass[others] * nearness**3, axis=1, where=outside) / orbits.mass


def _count_by_chance(bodies: Bodies, orbits: Orbits, surrounding: Indices, radius: Floats) -> Floats:
    """Return how many pairs as tight, heavy and round would be bound among bodies placed at random."""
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
    return as_heavy * as_round * density * volume / 2
