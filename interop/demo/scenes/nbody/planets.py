"""Framing planets about a sun: first all their orbits, and then the inner ones close up."""

from __future__ import annotations

import math

import numpy as np

from interop.demo.gravity import orbits, stepping
from interop.demo.gravity.bodies import Bodies, Floats, lengths

_ANGLES = np.linspace(0, math.tau, 129)[:, None]
_FRAMED_MASSLESS = 20
_CLOSE_UP = 9  # the radius that is framed in the end, in innermost orbits
_GLIDE_START_SECONDS, _GLIDE_SECONDS = 1.5, 4
_OUTER = 0.3  # of the widest orbit's reach. What lies within needs no framing
_TIGHTER = 0.8  # than the camera frames a system that may grow
ELEVATION_DEGREES = 38


class Planets:
    def __init__(self, bodies: Bodies, found: orbits.Orbits) -> None:
        self.sun = int(found.primary[0])
        axes = found.semi_major_axis
        reach = float((axes * (1 + found.eccentricity)).max())
        self._close_up = min(_CLOSE_UP * float(axes.min()) / reach, 1)
        points = np.concatenate([_ellipse(bodies, self.sun, planet) for planet in found.satellite.tolist()])
        outer = points[lengths(points) > _OUTER * reach]
        # With its mirror image, so that the sun stays in the middle however eccentric the orbits are.
        self._outline = _TIGHTER * np.concatenate([outer, -outer])

    @classmethod
    def among(cls, bodies: Bodies) -> Planets | None:
        sources = stepping.sources_among(bodies.mass)
        if len(sources) > orbits.FEW_BODIES or not orbits.has_sun(bodies):
            return None
        massless = stepping.massless_sample(len(bodies), sources, _FRAMED_MASSLESS)
        found = orbits.planets(bodies, np.concatenate([sources, massless]))
        return cls(bodies, found) if len(found) else None

    def outline(self, seconds: float) -> Floats:
        """Return what to frame about the sun after that much video: the outermost orbit, and then a smaller one."""
        share = min(max((seconds - _GLIDE_START_SECONDS) / _GLIDE_SECONDS, 0), 1)
        shrunk: Floats = self._outline * self._close_up ** (share * share * (3 - 2 * share))
        return shrunk


def _ellipse(bodies: Bodies, sun: int, planet: int) -> Floats:
    """Return the orbit about the sun, by Gauss's f and g over a turn of the eccentric anomaly."""
    apart = bodies.position[planet] - bodies.position[sun]
    velocity = bodies.velocity[planet] - bodies.velocity[sun]
    mass, distance = bodies.mass[sun] + bodies.mass[planet], math.hypot(*apart)
    axis = 1 / (2 / distance - velocity @ velocity / mass)
    drop = 1 - np.cos(_ANGLES)
    f = 1 - drop * axis / distance
    g = apart @ velocity * drop * axis / mass + distance * np.sin(_ANGLES) * math.sqrt(axis / mass)
    ellipse: Floats = f * apart + g * velocity
    return ellipse
