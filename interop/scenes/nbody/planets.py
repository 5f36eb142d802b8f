"""Planets about a sun, as a class knows them: on ellipses, slow enough to follow, the inner ones close up."""

from __future__ import annotations

import math

import numpy as np

from interop.gravity import orbits
from interop.gravity.bodies import Bodies, Floats, lengths

_SUNS_SHARE = 0.9  # of the mass
_SHORTEST_YEAR_SECONDS = 0.8  # of video
_MOST_ECCENTRIC = 0.98
_ANGLES = np.linspace(0, math.tau, 129)[:, None]
_CLOSE_UP = 9  # the radius that is framed in the end, in innermost orbits
_GLIDE_START_SECONDS, _GLIDE_SECONDS = 1.5, 4
_OUTER = 0.3  # of the widest orbit's reach. What lies within needs no framing
_TIGHTER = 0.8  # than the camera frames a system that may grow
ELEVATION_DEGREES = 38


class Planets:
    def __init__(self, bodies: Bodies, sun: int, planets: orbits.Indices) -> None:
        self._sun, self._planets = sun, planets
        found = orbits.Orbits.of(bodies, np.full(len(planets), sun), planets)
        axes = found.semi_major_axis
        self.time_per_second = (
            float((math.tau * np.sqrt(axes**3 / found.mass)).min()) / _SHORTEST_YEAR_SECONDS
        )
        reach = float((axes * (1 + found.eccentricity)).max())
        self._close_up = min(_CLOSE_UP * float(axes.min()) / reach, 1)
        points = np.concatenate(list(self.ellipses(bodies).values())) - bodies.position[sun]
        outer = points[lengths(points) > _OUTER * reach]
        # With its mirror image, so that the sun stays in the middle however eccentric the orbits are.
        self._outline = _TIGHTER * np.concatenate([outer, -outer])

    @classmethod
    def among(cls, bodies: Bodies) -> Planets | None:
        """Moons are no planets, and neither is what escapes."""
        sun = int(bodies.mass.argmax())
        if len(bodies) > orbits.FEW_BODIES or not bodies.mass[sun] > _SUNS_SHARE * bodies.mass.sum():
            return None
        found = orbits.find(bodies).orbits
        moons = found.satellite[(found.primary != sun) & (found.energy < 0)]
        others = np.setdiff1d(np.arange(len(bodies)), [sun, *moons])
        about_sun = orbits.Orbits.of(bodies, np.full(len(others), sun), others)
        planets = others[(about_sun.energy < 0) & (about_sun.eccentricity < _MOST_ECCENTRIC)]
        return cls(bodies, sun, planets) if len(planets) else None

    def ellipses(self, bodies: Bodies) -> dict[int, Floats]:
        """By body, the orbit that it would keep from now on if only the sun pulled it."""
        sun, found = self._sun, {}
        for planet in self._planets.tolist():
            apart = bodies.position[planet] - bodies.position[sun]
            velocity = bodies.velocity[planet] - bodies.velocity[sun]
            mass, distance = bodies.mass[sun] + bodies.mass[planet], math.hypot(*apart)
            inverse_axis = 2 / distance - velocity @ velocity / mass
            if inverse_axis > 0:  # Gauss's f and g, over a turn of the eccentric anomaly
                drop = 1 - np.cos(_ANGLES)
                f = 1 - drop / (distance * inverse_axis)
                g = apart @ velocity * drop / (mass * inverse_axis) + distance * np.sin(_ANGLES) / math.sqrt(
                    mass * inverse_axis
                )
                found[planet] = bodies.position[sun] + f * apart + g * velocity
        return found

    def outline(self, bodies: Bodies, seconds: float) -> Floats:
        """What to frame after that much video: first the outermost orbit, and then the same shape nearer the sun."""
        share = min(max((seconds - _GLIDE_START_SECONDS) / _GLIDE_SECONDS, 0), 1)
        shrunk: Floats = self._outline * self._close_up ** (share * share * (3 - 2 * share))
        return bodies.position[self._sun] + shrunk
