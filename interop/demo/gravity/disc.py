"""Orbits for an exponential disc of mass 1 and scale length 1, from the epicyclic approximation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from interop.demo.gravity.bodies import Floats
from interop.demo.gravity.spheres import RADII

# For old stars, young ones, the coldest, and gas.
_GAS = 3
_RELATIVE_HEIGHT = np.array([1.0, 0.5, 0.4, 0.4])
_TOOMRE_Q = np.array([1.6, 0.85, 0.7, 0.7])
_RELATIVE_DISPERSION = np.array([0.07, 0.015, 0.012, 0.02])  # of tracers: random speed over orbital speed
_STRETCH = np.array([0.08, 0.13, 0.155, 0.1])
_ARM_LEAD = np.array([0, -0.25, 0.75, 0.75])  # dust lies along an arm's inner edge

_ARM_PITCH = np.radians(20)
_CLUMPS, _CLUMPED_SHARE = 1500, 0.6


@dataclass(frozen=True)
class Field:
    """The field that the disc's stars move in. `shells` are the disc's own masses at RADII, if it feels them."""

    spherical_pull: Floats  # inward, at RADII, from all that is spherical
    height: float  # of the old stars' sech² profile
    shells: Floats | None = None
    softening: float = 0

    def pull(self) -> Floats:
        """Return the pull in the disc's plane. The disc's is summed over rings, and its thickness softens it."""
        if self.shells is None:
            return self.spherical_pull
        angles = np.linspace(0, np.pi, 96, endpoint=False) + np.pi / 192
        here, ring, mass = RADII[:, None], RADII[self.shells > 1e-7], self.shells[self.shells > 1e-7]
        pulls = np.zeros((len(RADII), len(ring)))
        for cos in np.cos(angles):  # one at a time, which stays in the cache
            square = here**2 + ring**2 - 2 * here * ring * cos + self.softening**2 + (0.7 * self.height) ** 2
            pulls += (here - ring * cos) / (square * np.sqrt(square))
        return self.spherical_pull + pulls / len(angles) @ mass

    def vertical_speeds(self) -> Floats:
        """Return the dispersion that holds up each kind at RADII: the root mean of height × downward pull."""
        edges = np.linspace(-1, 1, 33)  # of layers of equal mass
        profile = self.height * np.arctanh((edges[:-1] + edges[1:]) / 2)
        z = (_RELATIVE_HEIGHT[:, None] * profile)[..., None]
        distance = np.hypot(z, RADII)
        pull = np.interp(distance, RADII, self.spherical_pull) * z / distance
        if self.shells is not None:
            above = z - 0.8 * profile
            apart = np.hypot(above, self.softening) + 1e-12
            # A sheet's pull, which fades with height since the disc is finite.
            sheet = above / apart * np.exp(-apart * (2 * np.exp(-RADII / 1.5) - 0.3)[:, None, None, None])
            pull += np.moveaxis(sheet.mean(axis=-1), 0, -1) * np.exp(-RADII)
        return np.sqrt((z * pull).mean(axis=1))


def orbits(
    random: Generator, radius: Floats, field: Field, is_gas: bool = False
) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Return the kind, position and velocity of stars at these radii, with two arms made of aligned ellipses.

    Arms of stars would wind up within a rotation. Aligned ellipses are a wave, which winds far more slowly.
    """
    count, draw = len(radius), random.random(len(radius))
    kind = np.select(
        [draw < 0.48 * radius / (radius + 2), draw > 1 - 0.24 * radius**2 / (radius**2 + 0.4)], [1, 2]
    )
    if is_gas:
        kind[:] = _GAS
    radius, angle, deviates = _clumped(random, radius, kind, (_GAS,) if field.shells is None else (1, 2))

    def at_radii(values: Floats) -> Floats:
        return np.interp(radius, RADII, values)

    omega_squared = np.maximum(field.pull(), 1e-9) / RADII
    kappa_squared = np.maximum(RADII * np.gradient(omega_squared, RADII) + 4 * omega_squared, omega_squared)
    omega, kappa = at_radii(np.sqrt(omega_squared)), at_radii(np.sqrt(kappa_squared))
    if field.shells is None:
        sigma_r = omega * radius * _RELATIVE_DISPERSION[kind]
    else:
        sigma_r = _TOOMRE_Q[kind] * 3.36 * np.exp(-radius) / (2 * np.pi) / kappa
    sigma_phi, sigma_z = sigma_r * kappa / (2 * omega), np.zeros(count)
    for number, speeds in enumerate(field.vertical_speeds()):
        sigma_z[kind == number] = np.interp(radius[kind == number], RADII, speeds)
    # The asymmetric drift: random motion bears part of the weight.
    mean_square = (omega * radius) ** 2 + sigma_r**2 * (1 - 2 * radius) - sigma_phi**2
    v_r = sigma_r * deviates[0]
    v_phi = np.sqrt(np.maximum(mean_square, 0)) + sigma_phi * deviates[1]

    phase = 2 * (angle + np.log(radius) / np.tan(_ARM_PITCH)) + _ARM_LEAD[kind]
    stretch = _STRETCH[kind] * radius**2 / (radius**2 + 0.8**2)
    inward, outward = stretch * np.sin(phase), 1 + stretch * np.cos(phase)
    v_r, v_phi = v_r - inward * radius * kappa, v_phi / outward
    radius, angle = radius * outward, angle - 2 * omega / kappa * inward

    cos, sin = np.cos(angle), np.sin(angle)
    height = field.height * _RELATIVE_HEIGHT[kind] * deviates[3]
    position = np.column_stack([radius * cos, radius * sin, height])
    velocity = np.column_stack([v_r * cos - v_phi * sin, v_r * sin + v_phi * cos, sigma_z * deviates[2]])
    return kind, position, velocity


def _clumped(
    random: Generator, radius: Floats, kind: NDArray[np.intp], clumpy: tuple[int, ...]
) -> tuple[Floats, Floats, Floats]:
    """Return radii, angles, and rows of random deviates: three for velocity and one for height.

    The `clumpy` kinds come in clouds that share an orbit, already sheared into the streaks of a real disc.
    """
    count, radius = len(radius), radius.copy()
    angle = random.uniform(0, 2 * np.pi, count)
    deviates = np.vstack([random.normal(size=(3, count)), np.arctanh(random.uniform(-0.999, 0.999, count))])
    for number in clumpy:
        members = np.flatnonzero((kind == number) & (random.random(count) < _CLUMPED_SHARE))
        if len(members) < 4 * _CLUMPS:
            continue
        # Neighbours in radius join up, so the profile stays as it is.
        firsts = np.append(0, np.sort(random.integers(0, len(members), _CLUMPS)))
        leader = members[firsts[np.searchsorted(firsts, np.arange(len(members)), side="right") - 1]]
        along, across = random.normal(size=(2, len(members))) / np.sqrt(radius[leader] + 0.5)
        angle[members] = angle[leader] + 0.12 * along
        radius[members] = radius[leader] * np.exp(0.016 * across - 0.12 * along * np.tan(_ARM_PITCH) * 0.6)
        deviates[:, members] = 0.96 * deviates[:, leader] + 0.28 * deviates[:, members]
    return radius, angle, deviates
