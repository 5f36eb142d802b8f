"""A spiral galaxy near equilibrium: disc, bulge and dark halo. The disc's mass and scale length are 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from interop.gravity import spheres
from interop.gravity.bodies import Bodies, Floats
from interop.gravity.spheres import RADII

DARK, BULGE, DISC, YOUNG = range(4)

_DISC_HEIGHT = 0.12
_DISC_SHARE = np.exp(-RADII) * np.exp(-((RADII / 6.5) ** 8)) / RADII  # as a density, spread over spheres
_DISC = spheres.shell_masses(_DISC_SHARE, 1.0)
# More, lighter stars go to the outskirts, which make the tails and in real spirals are young and bright.
_SPREAD = 3.5
_LIGHT = spheres.shell_masses(_DISC_SHARE * np.exp(RADII / _SPREAD), 1.0)
_BULGE = spheres.shell_masses((1 + (RADII / 0.35) ** 2) ** -2.5 * np.exp(-((RADII / 2.5) ** 2)), 0.35)
# A light, compact halo: a heavier one holds on to the tails (Dubinski, Mihos and Hernquist 1996).
_HALO = spheres.shell_masses(np.exp(-((RADII / 8.5) ** 2)) / (RADII**2 + 1.2**2), 4.0)
SHELLS = _DISC + _BULGE + _HALO
MASS = float(SHELLS.sum())

_TOOMRE_Q = 1.4
_YOUNG_SHARE = 0.3
_ARM_PITCH = np.radians(20)


@dataclass(frozen=True)
class Stars:
    """Bodies or tracers, with what they stand for."""

    bodies: Bodies
    population: NDArray[np.uint8]
    home_radius: Floats  # distance from its galaxy's centre at the start

    @classmethod
    def of(cls, bodies: Bodies, population: int | NDArray[np.integer]) -> Stars:
        kinds = np.broadcast_to(population, len(bodies)).astype(np.uint8)
        return cls(bodies, kinds, np.linalg.norm(bodies.position, axis=1))

    @classmethod
    def joined(cls, parts: list[Stars]) -> Stars:
        return cls(
            Bodies.joined([part.bodies for part in parts]),
            np.concatenate([part.population for part in parts]),
            np.concatenate([part.home_radius for part in parts]),
        )

    def placed(self, rotation: Floats, position: Floats, velocity: Floats) -> Stars:
        return Stars(self.bodies.placed(rotation, position, velocity), self.population, self.home_radius)


def live_galaxy(random: Generator, count: int, softening: float, *, traced: bool) -> Stars:
    """Massive bodies, the bulge's first and innermost first. If tracers supply the light, more go to the halo."""
    in_halo = int(count * (0.55 if traced else 0.33))
    in_disc = int(count * (0.3 if traced else 0.58))
    well = spheres.depth(SHELLS, softening)
    pull = -np.gradient(spheres.depth(_BULGE + _HALO, softening), RADII) + _disc_pull(softening)
    parts = [
        Stars.of(spheres.sample(random, count - in_halo - in_disc, _BULGE, well), BULGE),
        _disc(random, in_disc, pull, self_gravitating=True),
        Stars.of(spheres.sample(random, in_halo, _HALO, well), DARK),
    ]
    # Each part is put at rest at the centre, or sampling noise would set them swinging about each other.
    return Stars.joined([_centred(part) for part in parts if len(part.bodies)])


def tracer_galaxy(random: Generator, count: int, softening: float) -> Stars:
    """Massless stars, in equilibrium in the spherical field that tracers feel."""
    pull = (np.cumsum(SHELLS) - SHELLS / 2) * RADII / (RADII**2 + softening**2) ** 1.5
    well = np.cumsum((pull * np.gradient(RADII))[::-1])[::-1] + MASS / RADII[-1]
    in_bulge = int(count * 0.1)
    bulge = Stars.of(spheres.sample(random, in_bulge, _BULGE, well), BULGE)
    return Stars.joined([bulge, _disc(random, count - in_bulge, pull, self_gravitating=False)])


def _centred(part: Stars) -> Stars:
    bodies = part.bodies
    if len(bodies) < 2:
        return part
    return part.placed(np.eye(3), -bodies.mean(bodies.position), -bodies.mean(bodies.velocity))


def _disc_pull(softening: float) -> Floats:
    """The disc's inward pull in its own plane, summed over rings. Its thickness acts as more softening."""
    angle = np.linspace(0, np.pi, 96, endpoint=False)[:, None, None] + np.pi / 192
    here, ring = RADII[:, None], RADII[_DISC > 1e-7]
    square = here**2 + ring**2 - 2 * here * ring * np.cos(angle) + softening**2 + (0.7 * _DISC_HEIGHT) ** 2
    return ((here - ring * np.cos(angle)) / (square * np.sqrt(square))).mean(axis=0) @ _DISC[_DISC > 1e-7]


def _disc(random: Generator, count: int, pull: Floats, *, self_gravitating: bool) -> Stars:
    """Orbits from the epicyclic approximation, with two arms made of aligned ellipses.

    Arms of stars would wind up within a rotation. Aligned ellipses are a wave, which winds far more slowly.
    """
    radius = np.interp(spheres.stratified(random, count), np.cumsum(_LIGHT) - _LIGHT / 2, RADII)
    mass = np.exp(-radius / _SPREAD)
    omega_squared = np.maximum(pull, 1e-9) / RADII
    kappa_squared = np.maximum(RADII * np.gradient(omega_squared, RADII) + 4 * omega_squared, omega_squared)
    omega, kappa = (np.sqrt(np.interp(radius, RADII, values)) for values in (omega_squared, kappa_squared))
    young = random.random(count) < 2 * _YOUNG_SHARE * radius / (radius + 2)

    surface_density = np.exp(-radius) / (2 * np.pi)
    if self_gravitating:
        sigma_r = _TOOMRE_Q * 3.36 * surface_density / kappa * np.where(young, 0.6, 1.1)
        sigma_z = np.sqrt(np.pi * surface_density * _DISC_HEIGHT * 0.6 + (omega * _DISC_HEIGHT * 0.8) ** 2)
    else:
        sigma_r = omega * radius * np.where(young, 0.015, 0.07)
        sigma_z = omega * _DISC_HEIGHT * 0.9
    thinness = np.where(young, 0.5, 1.0)
    sigma_phi = sigma_r * kappa / (2 * omega)
    # The asymmetric drift: random motion bears part of the weight.
    mean_square = (omega * radius) ** 2 + sigma_r**2 * (1 - 2 * radius) - sigma_phi**2
    v_r = sigma_r * random.normal(size=count)
    v_phi = np.sqrt(np.maximum(mean_square, 0)) + sigma_phi * random.normal(size=count)

    angle = random.uniform(0, 2 * np.pi, count)
    phase = 2 * (angle + np.log(radius) / np.tan(_ARM_PITCH))
    stretch = np.where(young, 0.13, 0.08) * radius**2 / (radius**2 + 0.8**2)
    v_r -= stretch * radius * kappa * np.sin(phase)
    v_phi /= 1 + stretch * np.cos(phase)
    angle -= 2 * omega / kappa * stretch * np.sin(phase)
    radius = radius * (1 + stretch * np.cos(phase))

    cos, sin = np.cos(angle), np.sin(angle)
    height = _DISC_HEIGHT * thinness * np.arctanh(random.uniform(-0.999, 0.999, count))
    v_z = sigma_z * thinness * random.normal(size=count)
    position = np.column_stack([radius * cos, radius * sin, height])
    velocity = np.column_stack([v_r * cos - v_phi * sin, v_r * sin + v_phi * cos, v_z])
    return Stars.of(Bodies(mass / (mass.sum() or 1), position, velocity), np.where(young, YOUNG, DISC))
