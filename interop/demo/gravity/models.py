"""The built-in systems."""

from __future__ import annotations

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from interop.demo.gravity import galaxy, gas, spheres
from interop.demo.gravity.bodies import Bodies, Floats, Units
from interop.demo.gravity.galaxy import Stars
from interop.demo.gravity.model import Model
from interop.errors import UsageError

_Place = tuple[Floats, Floats, Floats]  # a galaxy's rotation, position and velocity

_ACTION_SECONDS = 10
_MIN_SMOOTH_COUNT = 200  # Fewer bodies are each so heavy that their encounters need shorter steps.
# Galaxies are softened, and have no close orbits to keep. Their median error of force is then about 0.1%.
_GALAXY_SETTINGS = {"theta": 0.7}

# Galactic units are kpc, Myr and solar masses. The disc is the Milky Way's, whose stars circle at about 235 km/s.
_GALACTIC_G, _MYR_SECONDS = 4.498502151e-12, 3.15576e13
_DISC_KPC, _DISC_SOLAR_MASSES = 2.6, 4e10
_GALACTIC_NOTE = "The units are kpc, Myr and solar masses, so a speed of 1 is 978 km/s."

# Of the cold cloud.
_WAVES = 48
_WAVE_NUMBERS = (5, 40)
_CONTRAST = 1.3  # the root mean square of the ripples in density, to first order
_SPIN = 0.3  # in units of the spin that would hold the cloud up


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
    name: str,
    count: int,
    tracers: int = 0,
    softening: float | None = None,
    seed: int = 0,
    is_galactic: bool = False,
    parcels: int = 0,
    **orbit: Any,
) -> Model:
    """Return a built-in model. `orbit` replaces fields of its Encounter. Lengths are in kpc if it `is_galactic`."""
    random, length = np.random.default_rng(seed), _DISC_KPC if is_galactic else 1
    softening = softening and softening / length
    if "pericentre" in orbit:
        orbit["pericentre"] /= length
    if name == "plummer":
        softening = 0.5 * count ** (-1 / 3) if softening is None else softening
        cluster = Stars.of(spheres.plummer(random, count, softening), galaxy.DISC)
        model = Model([cluster], [], softening, longest_dt=1 / 30, time_per_second=1)
    elif name == "collapse":
        softening = max(0.7 * count ** (-1 / 3), 0.012) if softening is None else softening
        cloud = _cold_cloud(random, count)
        model = Model([cloud], [], softening, longest_dt=0.004, time_per_second=0.22, seconds=_ACTION_SECONDS)
    elif name == "galaxy" or count == 1:
        model = _lone_galaxy(random, count, tracers, softening)
        model = _with_gas(random, model, parcels, [(1, (np.eye(3), np.zeros(3), np.zeros(3)))])
    else:
        encounter = dataclasses.replace(ENCOUNTERS[name], **orbit)
        places = _places(encounter, length)
        model = _pair(random, encounter, places, count, tracers, softening)
        model = _with_gas(random, model, parcels, [(1, places[0]), (encounter.mass_ratio, places[1])])
    share = min(max(count / _MIN_SMOOTH_COUNT, 1 / 20), 1)
    model = dataclasses.replace(model, longest_dt=model.longest_dt * share)
    return _in_galactic_units(model) if is_galactic else model


def _with_gas(random: Generator, model: Model, count: int, galaxies: list[tuple[float, _Place]]) -> Model:
    """Return the model with `count` parcels of gas. Each galaxy is given by its mass and its place."""
    if not count:
        return model
    discs, left = [], count
    for part, (mass, place) in reversed(list(zip(model.live, galaxies, strict=True))):
        size = part.scale_length
        own = left if part is model.live[0] else int(count * size**2 / model.disc_area)
        discs.append(galaxy.gas_disc(random, own, model.softening / size).scaled(mass, size).placed(*place))
        left -= own
    return dataclasses.replace(model, gas=gas.parcels(random, discs))


def _in_galactic_units(model: Model) -> Model:
    disc = Units(_DISC_KPC, _GALACTIC_G * _DISC_SOLAR_MASSES)

    def converted(part: Stars) -> Stars:
        mass, position, velocity = part.bodies.mass, part.bodies.position, part.bodies.velocity
        bodies = Bodies(mass * _DISC_SOLAR_MASSES, position * disc.length, velocity * disc.speed)
        return dataclasses.replace(part, bodies=bodies)

    return dataclasses.replace(
        model,
        live=list(map(converted, model.live)),
        tracers=list(map(converted, model.tracers)),
        softening=model.softening * disc.length,
        longest_dt=model.longest_dt * disc.time,
        time_per_second=model.time_per_second * disc.time,
        G=_GALACTIC_G,
        notes=(*model.notes, _GALACTIC_NOTE),
        length_unit="kpc",
        time_unit_seconds=_MYR_SECONDS,
        disc_units=disc,
    )


def _softening(count: float) -> float:
    return float(np.clip(2.5 * count ** (-1 / 3), 0.05, 0.3))


def _longest_dt(softening: float) -> float:
    return float(np.clip(softening * 1.2, 0.075, 0.15))


def _lone_galaxy(random: Generator, count: int, tracers: int, softening: float | None) -> Model:
    softening = _softening(count) if softening is None else softening
    live = galaxy.live_galaxy(random, count, softening, has_tracers=tracers > 0)
    traced = [galaxy.tracer_galaxy(random, tracers, softening)] if tracers else []
    model = Model([live], traced, softening, _longest_dt(softening), time_per_second=2.5)
    return dataclasses.replace(model, elevation_degrees=42, has_dust=True, settings=_GALAXY_SETTINGS)


def _pair(
    random: Generator,
    encounter: Encounter,
    places: list[_Place],
    count: int,
    tracers: int,
    softening: float | None,
) -> Model:
    ratio = encounter.mass_ratio
    share, size = ratio / (1 + ratio), ratio**0.5 / encounter.compactness
    companion_bodies, companion_tracers = max(1, int(count * share)), int(tracers * share)
    softening = _softening(count - companion_bodies) if softening is None else softening
    first, second = places

    def build_galaxy(random: Generator, bodies: int, own_tracers: int, softening: float) -> list[Stars]:
        live = galaxy.live_galaxy(random, bodies, softening, has_tracers=tracers > 0)
        return [live, galaxy.tracer_galaxy(random, own_tracers, softening)]

    def build_companion(random: Generator) -> list[Stars]:
        parts = build_galaxy(random, companion_bodies, companion_tracers, softening / size)
        return [part.scaled(ratio, size).placed(*second) for part in parts]

    with ThreadPoolExecutor() as pool:
        companion = pool.submit(build_companion, *random.spawn(1))
        parts = build_galaxy(random, count - companion_bodies, tracers - companion_tracers, softening)
        primary = [part.placed(*first) for part in parts]
        live, traced = map(list, zip(primary, companion.result(), strict=True))
    return Model(
        live,
        traced if tracers else [],
        softening,
        longest_dt=_longest_dt(softening) * min(1, (size**3 / ratio) ** 0.25),  # a denser core is quicker
        time_per_second=encounter.time_per_second,
        seconds=_ACTION_SECONDS,
        elevation_degrees=encounter.elevation_degrees,
        has_dust=True,
        settings=_GALAXY_SETTINGS,
    )


def _places(encounter: Encounter, scale_length: float) -> list[_Place]:
    """Return where the two galaxies start. The `scale_length` puts a refusal in the user's units."""
    ratio, apart, nearest = encounter.mass_ratio, encounter.separation, encounter.pericentre
    total = (1 + ratio) * galaxy.MASS
    speed_squared = encounter.speed**2 * 2 * total / apart
    sideways_squared = nearest * (speed_squared * nearest + 2 * total * (1 - nearest / apart)) / apart**2
    if nearest > apart or sideways_squared > speed_squared * (1 + 1e-9):
        raise UsageError(
            f"From {apart * scale_length:g} apart, at a speed of {encounter.speed:g}, the galaxies pass closer than "
            f"{nearest * scale_length:g}. Lower the pericentre or raise the speed."
        )
    position = np.array([apart, 0, 0])
    velocity = np.sqrt([max(speed_squared - sideways_squared, 0), sideways_squared, 0]) * (-1, 1, 0)
    tilts = np.radians([encounter.inclination, encounter.companion_inclination])
    rotations = list(map(_rotation, tilts, np.radians(encounter.nodes)))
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


def _cold_cloud(random: Generator, count: int) -> Stars:
    """Return a cloud of mass 1 and radius 1, whose ripples grow into filaments and clumps as it falls in."""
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
