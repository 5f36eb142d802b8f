"""Spherical components in equilibrium: positions from a density, speeds from its distribution function."""

import numpy as np
from numpy.random import Generator

from interop.demo.gravity.bodies import Bodies, Floats, lengths

RADII = np.geomspace(0.01, 60, 200)
_EDGES = np.concatenate([[0], np.sqrt(RADII[1:] * RADII[:-1]), RADII[-1:]])
_VOLUMES = 4 / 3 * np.pi * np.diff(_EDGES**3)
_QUANTILES = np.linspace(0, 1, 129)


def shell_masses(density: Floats, mass: float) -> Floats:
    """Return `mass` shared among shells at RADII, in proportion to a density there."""
    return mass * density * _VOLUMES / (density @ _VOLUMES)


def well_depth(shells: Floats, softening: float) -> Floats:
    """Return minus the potential at RADII, with the same Plummer softening as the solver's."""
    outer, inner = np.hypot(RADII[:, None] + RADII, softening), np.hypot(RADII[:, None] - RADII, softening)
    return 2 / (outer + inner) @ shells


def directions(random: Generator, count: int) -> Floats:
    vectors = random.normal(size=(count, 3))
    return vectors / lengths(vectors)[:, None]


def stratified(random: Generator, count: int) -> Floats:
    """Return one random number from each equal slice of [0, 1), which gives a profile no sampling noise."""
    return (np.arange(count) + random.random(count)) / max(count, 1)


def sample(random: Generator, count: int, shells: Floats, well: Floats) -> Bodies:
    """Return an isotropic component with these shell masses, steady in the potential `-well`, innermost first."""
    volumes = np.interp(stratified(random, count), np.cumsum([0, *shells]) / shells.sum(), _EDGES**3)
    radius = volumes ** (1 / 3)
    table = _speed_quantiles(shells / _VOLUMES, well)
    row = np.interp(radius, RADII, np.arange(len(RADII))) + random.random(count)
    row = np.minimum(row.astype(int), len(RADII) - 1)
    column, rest = np.divmod(random.random(count) * (len(_QUANTILES) - 1), 1)
    speed = table[row, column.astype(int)] * (1 - rest) + table[row, column.astype(int) + 1] * rest
    position = directions(random, count) * radius[:, None]
    velocity = directions(random, count) * speed[:, None]
    return Bodies(np.full(count, shells.sum() / max(count, 1)), position, velocity)


def _speed_quantiles(density: Floats, well: Floats) -> Floats:
    """Return speeds by Eddington's inversion, with a row for each radius and a column for each quantile.

    The distribution function is taken as constant between the energies of neighbouring shells. The density
    at a radius is then a sum over the energies that reach it, which is solved from the outside in.
    """
    floors = np.append(well[1:], well[-1] * 0.9)
    reach = np.sqrt(2 * np.maximum(well[:, None] - floors, 0))  # the top speed in each energy band
    volumes = np.diff(reach**3, axis=1, prepend=0)
    weights = np.zeros(len(RADII))
    for shell in reversed(range(len(RADII))):
        weights[shell] = max(density[shell] - volumes[shell] @ weights, 0) / volumes[shell, shell]
    table = np.zeros((len(RADII), len(_QUANTILES)))
    for shell in range(len(RADII)):
        share = np.cumsum([0, *(volumes[shell] * weights)[shell:]])
        cubes = np.array([0, *reach[shell, shell:] ** 3])
        table[shell] = np.cbrt(np.interp(np.minimum(_QUANTILES, 0.9999) * share[-1], share, cubes))
    return table


def plummer(random: Generator, count: int, softening: float) -> Bodies:
    """Return a star cluster in Hénon's units: mass 1 and, unsoftened, energy −1/4."""
    scale = 3 * np.pi / 16
    shells = shell_masses((1 + (RADII / scale) ** 2) ** -2.5 * np.exp(-((RADII / 30) ** 4)), 1)
    cluster = sample(random, count, shells, well_depth(shells, softening))
    return cluster.placed(np.eye(3), -cluster.mean(cluster.position), -cluster.mean(cluster.velocity))
