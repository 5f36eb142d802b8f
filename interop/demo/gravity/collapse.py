"""A cold cloud of mass 1 and radius 1, whose ripples grow into filaments and clumps as it falls in."""

import numpy as np
from numpy.random import Generator

from interop.demo.gravity import galaxy, spheres
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.galaxy import Stars

_WAVES = 48
_WAVE_NUMBERS = (5, 40)
_CONTRAST = 1.3  # the root mean square of the ripples in density, to first order
_SPIN = 0.3  # in units of the spin that would hold the cloud up


def cloud(random: Generator, count: int) -> Stars:
    # The waves are drawn first, so that a seed gives the same cloud at any count.
    headings = spheres.directions(random, _WAVES).astype(np.float32)
    numbers = np.geomspace(*_WAVE_NUMBERS, _WAVES, dtype=np.float32)
    phases = random.uniform(0, 2 * np.pi, _WAVES).astype(np.float32)
    radius = np.cbrt(spheres.stratified(random, count))
    position = spheres.directions(random, count) * radius[:, None]

    # Zel'dovich's approximation: each wave shifts bodies along itself.
    amplitude, contrast = _CONTRAST * np.sqrt(2 / _WAVES), np.zeros(count)
    for start in range(0, count, 2**14):
        part = slice(start, start + 2**14)
        angles = position[part].astype(np.float32) @ headings.T * numbers + phases
        position[part] -= amplitude * np.sin(angles) @ (headings / numbers[:, None])
        contrast[part] = amplitude * np.cos(angles).sum(axis=1)

    bodies = Bodies(np.full(count, 1 / count), position, np.cross((0, 0, _SPIN), position))
    bodies = bodies.placed(np.eye(3), -bodies.mean(bodies.position), -bodies.mean(bodies.velocity))
    # Stars age first where matter gathers first.
    population = np.select(
        [contrast > 1.4 * _CONTRAST, contrast > 0], [galaxy.BULGE, galaxy.DISC], galaxy.YOUNG
    )
    return Stars(bodies, population.astype(np.uint8), np.clip(3 - 2 * contrast / _CONTRAST, 0, 6))
