"""The systems that `nbody` starts from, each with the time step and pace that suit it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from interop.errors import UsageError
from interop.gravity import galaxy, spheres
from interop.gravity.bodies import Bodies, Floats
from interop.gravity.galaxy import Stars

_SEPARATION, _PERICENTRE, _ECCENTRICITY = 20.0, 5.5, 0.82
_TILTS_DEGREES = ((15, 30), (-40, 110))  # each disc's inclination to the orbit, and its line of nodes


@dataclass(frozen=True)
class Model:
    live: list[Stars]  # one entry a galaxy
    tracers: list[Stars]
    softening: float
    longest_dt: float
    time_per_second: float  # simulated time in one second of video

    @property
    def bodies(self) -> Bodies:
        return Bodies.joined([part.bodies for part in self.live])


def build(name: str, count: int, tracers: int, softening: float | None, seed: int) -> Model:
    random = np.random.default_rng(seed)
    if name == "plummer":
        softening = 0.5 * count ** (-1 / 3) if softening is None else softening
        cluster = Stars.of(spheres.plummer(random, count, softening), galaxy.DISC)
        return Model([cluster], [], softening, longest_dt=1 / 30, time_per_second=1)

    galaxies = min(count, 2) if name == "collision" else 1
    softening = (
        float(np.clip(2.5 * (count / galaxies) ** (-1 / 3), 0.05, 0.3)) if softening is None else softening
    )
    places = _encounter() if galaxies == 2 else [(np.eye(3), np.zeros(3), np.zeros(3))]
    live, traced = [], []
    for number, place in enumerate(places):
        bodies, stars = ((total + number) // galaxies for total in (count, tracers))
        live.append(galaxy.live_galaxy(random, bodies, softening, traced=tracers > 0).placed(*place))
        traced += [galaxy.tracer_galaxy(random, stars, softening).placed(*place)] if stars else []
    longest_dt = float(np.clip(softening * 1.2, 0.075, 0.15))
    return Model(live, traced, softening, longest_dt, time_per_second=7.5 if galaxies == 2 else 4.5)


def from_bodies(bodies: Bodies, softening: float | None) -> Model:
    """Someone's own system. A few bodies are taken for a planetary system, many for a sampled one."""
    radius, few = bodies.radius, len(bodies) <= 100
    crossing_time = radius / (np.sqrt(bodies.mass.sum() / radius) or np.abs(bodies.velocity).max() or 1)
    if softening and softening > 1e6 * radius:
        raise UsageError(
            f"A softening of {softening:g} dwarfs this system, whose size is {radius:.3g}. Use less."
        )
    if softening is None:
        softening = 0.0 if few else 0.2 * radius * len(bodies) ** (-1 / 3)
    distance = np.linalg.norm(bodies.position - bodies.mean(bodies.position), axis=1)
    stars = Stars(bodies, np.full(len(bodies), galaxy.DISC, np.uint8), distance * (4 / radius))
    pace = float(crossing_time * (1.5 if few else 0.4))
    return Model([stars], [], softening, longest_dt=pace / (1500 if few else 120), time_per_second=pace)


def _encounter() -> list[tuple[Floats, Floats, Floats]]:
    """Two equal galaxies on a barely bound orbit, both spinning with it: the recipe for long tails."""
    total = 2 * galaxy.MASS
    sideways = np.sqrt((1 + _ECCENTRICITY) * total * _PERICENTRE) / _SEPARATION
    inward = np.sqrt(total * (2 / _SEPARATION - (1 - _ECCENTRICITY) / _PERICENTRE) - sideways**2)
    position, velocity = np.array([_SEPARATION, 0, 0]), np.array([-inward, sideways, 0])
    return [
        (_rotation(*np.radians(tilt)), side * position, side * velocity)
        for side, tilt in zip((-0.5, 0.5), _TILTS_DEGREES, strict=True)
    ]


def _rotation(inclination: float, node: float) -> Floats:
    cos, sin = np.cos(inclination), np.sin(inclination)
    about_x = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    cos, sin = np.cos(node), np.sin(node)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ about_x
