"""A spiral galaxy near equilibrium: disc, bulge and dark halo. The disc's mass and scale length are 1."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from interop.demo.gravity import disc, spheres
from interop.demo.gravity.bodies import Bodies, Floats, lengths
from interop.demo.gravity.spheres import RADII

DARK, BULGE, DISC, YOUNG, DUSTY = range(5)  # snapshots store these numbers

_DISC_HEIGHT = 0.13
_DISC_SHARE = np.exp(-RADII) * np.exp(-((RADII / 6.5) ** 8)) / RADII  # as a density, spread over spheres
_DISC = spheres.shell_masses(_DISC_SHARE, 1.0)
# More, lighter stars go to the outskirts, which make the tails and in real spirals are young and bright.
_SPREAD = 3.5
_LIGHT = spheres.shell_masses(_DISC_SHARE * np.exp(RADII / _SPREAD), 1.0)
_GAS = spheres.shell_masses(_DISC_SHARE * np.exp(RADII / 2.5) * RADII**2 / (RADII**2 + 0.5), 1.0)
_BULGE = spheres.shell_masses((1 + (RADII / 0.28) ** 2) ** -2.5 * np.exp(-((RADII / 2.5) ** 2)), 0.42)
# A light, compact halo: a heavier one holds on to the tails (Dubinski, Mihos and Hernquist 1996).
_HALO = spheres.shell_masses(np.exp(-((RADII / 8) ** 2)) / (RADII**2 + 0.85**2), 4.2)
SHELLS = _DISC + _BULGE + _HALO
MASS = float(SHELLS.sum())


@dataclass(frozen=True)
class Stars:
    """Bodies or tracers, with the population that each belongs to."""

    bodies: Bodies
    population: NDArray[np.uint8]
    home_radius: Floats  # distance from its galaxy's centre at the start, in that galaxy's scale lengths
    scale_length: float = 1

    @classmethod
    def of(cls, bodies: Bodies, population: int | NDArray[np.integer]) -> Stars:
        kinds = np.broadcast_to(population, len(bodies)).astype(np.uint8)
        return cls(bodies, kinds, lengths(bodies.position))

    @classmethod
    def joined(cls, parts: list[Stars]) -> Stars:
        return cls(
            Bodies.joined([part.bodies for part in parts]),
            np.concatenate([part.population for part in parts]),
            np.concatenate([part.home_radius for part in parts]),
        )

    def placed(self, rotation: Floats, position: Floats, velocity: Floats) -> Stars:
        return dataclasses.replace(self, bodies=self.bodies.placed(rotation, position, velocity))

    def scaled(self, mass: float, length: float) -> Stars:
        return dataclasses.replace(self, bodies=self.bodies.scaled(mass, length), scale_length=length)


def live_galaxy(random: Generator, count: int, softening: float, *, has_tracers: bool) -> Stars:
    """Return bodies with mass, starting with the bulge's innermost. If tracers give the light, the halo gets more."""
    in_halo = int(count * (0.55 if has_tracers else 0.33))
    in_disc = int(count * (0.3 if has_tracers else 0.58))
    well = spheres.well_depth(SHELLS, softening)
    # Bodies scatter each other, and the fewer the more. A disc of few starts too thick for that to matter.
    height = _DISC_HEIGHT * float(np.clip((400_000 / count) ** 0.4, 1, 3.5))
    spherical_pull = -np.gradient(spheres.well_depth(_BULGE + _HALO, softening), RADII)
    field = disc.Field(spherical_pull, height, _DISC, softening)
    parts = [
        Stars.of(spheres.sample(random, count - in_halo - in_disc, _BULGE, well), BULGE),
        _disc(random, in_disc, field),
        Stars.of(spheres.sample(random, in_halo, _HALO, well), DARK),
    ]
    # Each part is put at rest at the centre, or sampling noise would set them swinging about each other.
    return Stars.joined([_centred(part) for part in parts if len(part.bodies)])


def tracer_galaxy(random: Generator, count: int, softening: float) -> Stars:
    """Return massless stars, in equilibrium in the spherical field that tracers feel."""
    pull = _spherical_pull(softening)
    work_from_outside_in = np.cumsum(np.flip(pull * np.gradient(RADII)))
    well = np.flip(work_from_outside_in) + MASS / RADII[-1]
    in_bulge = int(count * 0.1)
    bulge = Stars.of(spheres.sample(random, in_bulge, _BULGE, well), BULGE)
    return Stars.joined([bulge, _disc(random, count - in_bulge, disc.Field(pull, _DISC_HEIGHT))])


def gas_disc(random: Generator, count: int, softening: float) -> Stars:
    """Return massless parcels, which feel the same field."""
    radius = np.interp(spheres.stratified(random, count), np.cumsum(_GAS) - _GAS / 2, RADII)
    field = disc.Field(_spherical_pull(softening), _DISC_HEIGHT)
    _, position, velocity = disc.orbits(random, radius, field, is_gas=True)
    return Stars.of(Bodies(np.zeros(count), position, velocity), DUSTY)


def _spherical_pull(softening: float) -> Floats:
    return (np.cumsum(SHELLS) - SHELLS / 2) * RADII / (RADII**2 + softening**2) ** 1.5


def _centred(part: Stars) -> Stars:
    bodies = part.bodies
    if len(bodies) < 2:
        return part
    return part.placed(np.eye(3), -bodies.mean(bodies.position), -bodies.mean(bodies.velocity))


def _disc(random: Generator, count: int, field: disc.Field) -> Stars:
    radius = np.interp(spheres.stratified(random, count), np.cumsum(_LIGHT) - _LIGHT / 2, RADII)
    mass = np.exp(-radius / _SPREAD)
    kind, position, velocity = disc.orbits(random, radius, field)
    population = np.array([DISC, YOUNG, DUSTY])[kind]
    return Stars.of(Bodies(mass / (mass.sum() or 1), position, velocity), population)
