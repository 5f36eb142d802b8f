"""A system of point masses on the host, in float64, with G = 1."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
_SAMPLE = 65_536


def lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ik,ik->i", vectors, vectors))


@dataclass(frozen=True)
class Bodies:
    mass: Floats
    position: Floats  # (count, 3)
    velocity: Floats

    def __len__(self) -> int:
        return len(self.mass)

    def __getitem__(self, chosen: Flags | Indices) -> Bodies:
        return Bodies(self.mass[chosen], self.position[chosen], self.velocity[chosen])

    @classmethod
    def joined(cls, parts: Sequence[Bodies]) -> Bodies:
        return cls(
            np.concatenate([part.mass for part in parts]),
            np.concatenate([part.position for part in parts]),
            np.concatenate([part.velocity for part in parts]),
        )

    def placed(self, rotation: Floats, position: Floats, velocity: Floats) -> Bodies:
        return Bodies(self.mass, self.position @ rotation.T + position, self.velocity @ rotation.T + velocity)

    def scaled(self, mass: float, length: float) -> Bodies:
        """Return the same system in the same equilibrium, that many times as heavy and as large."""
        return Bodies(self.mass * mass, self.position * length, self.velocity * math.sqrt(mass / length))

    def mean(self, values: Floats) -> Floats:
        """Return the mean of the values, weighted by mass."""
        total = self.mass.sum()
        return (self.mass / total) @ values if total else values.mean(axis=0)

    @property
    def _sampled_positions(self) -> Floats:
        stride = len(self) // _SAMPLE + 1
        return self.position[::stride]

    @property
    def centre(self) -> Floats:
        """The median position, which an escaper does not move."""
        return np.median(self._sampled_positions, axis=0)

    @property
    def radius(self) -> float:
        """The system's size: nine bodies in ten lie within it. For a single point it is 1."""
        centre = self.centre
        sampled = lengths(self._sampled_positions - centre)
        return float(np.quantile(sampled, 0.9, method="higher") or lengths(self.position - centre).max() or 1)

    @property
    def kinetic_energy(self) -> float:
        return float(self.mass @ np.einsum("ik,ik->i", self.velocity, self.velocity) / 2)

    @property
    def inner_kinetic_energy(self) -> float:
        """The kinetic energy about the centre of mass."""
        return Bodies(self.mass, self.position, self.velocity - self.mean(self.velocity)).kinetic_energy

    @property
    def framework(self) -> Bodies:
        """The bodies that set the system's scales: those with mass, unless they are all at one point."""
        if self.mass.all():
            return self
        massive = self[self.mass > 0]
        return massive if (massive.position != massive.position[:1]).any() else self


@dataclass(frozen=True)
class Merger:
    """One body has hit another, which now has the mass of both. They are numbered from 0, in the user's order."""

    body: int
    host: int
    time: float


def masses_after(mergers: Sequence[Merger], mass: Floats) -> Floats:
    mass = mass.copy()
    for merger in mergers:
        mass[merger.host] += mass[merger.body]
        mass[merger.body] = 0
    return mass


@dataclass(frozen=True)
class Units:
    """Units in which G is 1, given in the user's."""

    length: float
    mass: float

    @classmethod
    def for_system(cls, bodies: Bodies) -> Units:
        """Return the device's units. They bring size and mass near 1, so float32 cannot overflow.

        All are powers of two, so converting loses nothing.
        """
        return cls(_power_of_four(bodies.radius), _power_of_four(float(bodies.mass.sum()) or 1))

    @property
    def speed(self) -> float:
        return math.sqrt(self.mass / self.length)

    @property
    def time(self) -> float:
        return self.length / self.speed


def _power_of_four(at_least: float) -> float:
    return 4.0 ** math.ceil(math.log2(at_least) / 2)
