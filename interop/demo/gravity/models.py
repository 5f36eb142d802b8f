"""The built-in systems."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from interop.demo.gravity import collapse, galaxy, spheres
from interop.demo.gravity.bodies import Floats
from interop.demo.gravity.galaxy import Stars
from interop.demo.gravity.model import Model
from interop.errors import UsageError

_SECONDS = 10
_LEAST_SMOOTH_COUNT = 200  # Fewer bodies are each so heavy that their encounters need shorter steps.
# Galaxies are softened, and have no close orbits to keep. Their median error of force is then about 0.1%.
_GALAXY_SETTINGS = {"theta": 0.7}


@dataclass(frozen=True)
class Encounter:
    """Two galaxies, on the orbit that two points of their masses would have. Angles are in degrees."""

    mass_ratio: float  # the companion's mass, in the primary's
    inclination: float  # of the primary's disc to the orbit: at 0 it spins with it, at 180 against it
    companion_inclination: float
    pericentre: float
    speed: float  # at the start, in escape speeds
    separation: float = 20
    nodes: tuple[float, float] = (30, 110)
    compactness: float = 1  # how many times smaller the companion is than a disc as dense as the primary
    levelled: bool = True  # the primary's disc is horizontal; otherwise the orbit is
    time_per_second: float = 7.5
    elevation_degrees: float = 52


ENCOUNTERS = {
    # Barely bound, and both spinning with the orbit: the recipe for long tails.
    "collision": Encounter(1, 15, 40, 5.5, 0.82, nodes=(30, 290), levelled=False),
    "ring": Encounter(
        0.5,
        90,
        60,
        0.01,
        1.3,
        separation=11,
        nodes=(90, 0),
        compactness=2.2,
        time_per_second=1.6,
        elevation_degrees=38,
    ),
    "minor": Encounter(0.2, 30, 60, 5, 0.7, separation=15, compactness=1.2, time_per_second=6),
}


def build(
    name: str, count: int, tracers: int = 0, softening: float | None = None, seed: int = 0, **orbit: float
) -> Model:
    """`orbit` replaces fields of the model's Encounter."""
    model = _model(name, count, tracers, softening, seed, orbit)
    share = min(max(count / _LEAST_SMOOTH_COUNT, 1 / 20), 1)
    return dataclasses.replace(model, longest_dt=model.longest_dt * share)


def _model(
    name: str, count: int, tracers: int, softening: float | None, seed: int, orbit: dict[str, float]
) -> Model:
    random = np.random.default_rng(seed)
    if name == "plummer":
        softening = 0.5 * count ** (-1 / 3) if softening is None else softening
        cluster = Stars.of(spheres.plummer(random, count, softening), galaxy.DISC)
        return Model([cluster], [], softening, longest_dt=1 / 30, time_per_second=1)
    if name == "collapse":
        softening = max(0.7 * count ** (-1 / 3), 0.012) if softening is None else softening
        cloud = collapse.cloud(random, count)
        return Model([cloud], [], softening, longest_dt=0.004, time_per_second=0.22, seconds=_SECONDS)
    if name == "galaxy" or count == 1:
        softening = _softening(count) if softening is None else softening
        live, traced = _galaxy(random, count, tracers, softening, tracers > 0)
        pace = _longest_dt(softening), 2.5
        return Model(
            [live],
            [traced] if tracers else [],
            softening,
            *pace,
            elevation_degrees=42,
            has_dust=True,
            settings=_GALAXY_SETTINGS,
        )
    return _pair(random, dataclasses.replace(ENCOUNTERS[name], **orbit), count, tracers, softening)  # type: ignore[arg-type]


def _softening(count: float) -> float:
    return float(np.clip(2.5 * count ** (-1 / 3), 0.05, 0.3))


def _longest_dt(softening: float) -> float:
    return float(np.clip(softening * 1.2, 0.075, 0.15))


def _galaxy(
    random: Generator, count: int, tracers: int, softening: float, traced: bool
) -> tuple[Stars, Stars]:
    live = galaxy.live_galaxy(random, count, softening, traced=traced)
    return live, galaxy.tracer_galaxy(random, tracers, softening)


def _pair(
    random: Generator, encounter: Encounter, count: int, tracers: int, softening: float | None
) -> Model:
    ratio = encounter.mass_ratio
    share, size = ratio / (1 + ratio), ratio**0.5 / encounter.compactness
    bodies, stars = max(1, int(count * share)), int(tracers * share)
    softening = _softening(count - bodies) if softening is None else softening
    first, second = _places(encounter)

    def primary() -> list[Stars]:
        parts = _galaxy(random, count - bodies, tracers - stars, softening, tracers > 0)
        return [each.placed(*first) for each in parts]

    def companion(own: Generator) -> list[Stars]:
        parts = _galaxy(own, bodies, stars, softening / size, tracers > 0)
        return [each.scaled(ratio, size).placed(*second) for each in parts]

    with ThreadPoolExecutor() as pool:
        meanwhile = pool.submit(companion, *random.spawn(1))
        live, traced = map(list, zip(primary(), meanwhile.result(), strict=True))
    longest_dt = _longest_dt(softening) * min(1, (size**3 / ratio) ** 0.25)  # a denser core is quicker
    look = encounter.time_per_second, _SECONDS, encounter.elevation_degrees
    return Model(
        live,
        traced if tracers else [],
        softening,
        longest_dt,
        *look,
        has_dust=True,
        settings=_GALAXY_SETTINGS,
    )


def _places(encounter: Encounter) -> list[tuple[Floats, Floats, Floats]]:
    """Each galaxy's rotation, position and velocity."""
    ratio, apart, nearest = encounter.mass_ratio, encounter.separation, encounter.pericentre
    total = (1 + ratio) * galaxy.MASS
    speed_squared = encounter.speed**2 * 2 * total / apart
    sideways_squared = nearest * (speed_squared * nearest + 2 * total * (1 - nearest / apart)) / apart**2
    if nearest > apart or sideways_squared > speed_squared * (1 + 1e-9):
        raise UsageError(
            f"From {apart:g} apart, at a speed of {encounter.speed:g}, the galaxies pass closer than {nearest:g}. "
            "Lower the pericentre or raise the speed."
        )
    position = np.array([apart, 0, 0])
    velocity = np.sqrt([max(speed_squared - sideways_squared, 0), sideways_squared, 0]) * (-1, 1, 0)
    tilts = np.radians([encounter.inclination, encounter.companion_inclination])
    rotations = [_rotation(*each) for each in zip(tilts, np.radians(encounter.nodes), strict=True)]
    level = rotations[0].T if encounter.levelled else np.eye(3)
    return [
        (level @ rotation, level @ position * side, level @ velocity * side)
        for rotation, side in zip(rotations, np.array([-ratio, 1]) / (1 + ratio), strict=True)
    ]


def _rotation(inclination: float, node: float) -> Floats:
    cos, sin = np.cos(inclination), np.sin(inclination)
    about_x = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    cos, sin = np.cos(node), np.sin(node)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ about_x
