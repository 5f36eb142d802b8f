"""Systems with tight orbits, in units where G is 1."""

import numpy as np

from interop.demo.gravity import spheres
from interop.demo.gravity.bodies import Bodies


def body(mass, position=(0, 0, 0), velocity=(0, 0, 0)):
    return Bodies(np.array([mass], float), np.array([position], float), np.array([velocity], float))


def satellite(host, mass, axis, eccentricity=0.0):
    """At its apocentre."""
    distance = axis * (1 + eccentricity)
    speed = np.sqrt((host.mass[0] + mass) * (1 - eccentricity) / distance)
    return body(mass, np.add(host.position[0], (distance, 0, 0)), np.add(host.velocity[0], (0, speed, 0)))


def planet_with_moon(asteroids=0):
    """Bodies 2 and 3 are 5e-4 apart."""
    sun = body(1)
    planet = satellite(sun, 1e-3, 1)
    angle, radius = np.arange(asteroids) * 2.4, np.linspace(2, 6, asteroids)[:, None]
    outwards = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    belt = Bodies(np.full(asteroids, 1e-12), outwards * radius, np.cross((0, 0, 1), outwards) / radius**0.5)
    outer = [body(1e-5, (0, far, 0), (-(far**-0.5), 0, 0)) for far in (4, 8)]
    return Bodies.joined([sun, planet, satellite(planet, 1e-10, 5e-4), *outer, belt])


def cluster(count, seed=0, warmth=1.0):
    """Plummer's, with Salpeter's masses."""
    random = np.random.default_rng(seed)
    equal = spheres.plummer(random, count, 0.0)
    mass = random.uniform(100**-1.35, 1, count) ** (-1 / 1.35)
    return Bodies(mass / mass.sum(), equal.position, equal.velocity * warmth)


def cluster_with_binary(count, axis):
    """Bodies 1 and 2."""
    star = body(2 / count, (0.5, 0.2, 0))
    return Bodies.joined([star, satellite(star, 1 / count, axis), cluster(count)])


def cluster_with_binaries(count, binaries, axis):
    """The first bodies have the last as companions, on orbits of one to three times that size."""
    stars, random = cluster(count - binaries), np.random.default_rng(0)
    companions = [
        satellite(stars[[index]], stars.mass[index] / 2, axis * random.uniform(1, 3), random.uniform(0, 0.5))
        for index in range(binaries)
    ]
    return Bodies.joined([stars, *companions])


def pythagorean():
    return Bodies.joined([body(3, (1, 3, 0)), body(4, (-2, -1, 0)), body(5, (1, -1, 0))])


def comets(count):
    """A star, a giant planet, and massless comets that pass it closely."""
    star, giant = body(1, (-0.004995, 0, 0), (0, -0.00044699, 0)), body(0.001, (4.995, 0, 0), (0, 0.44699, 0))
    spread = np.random.default_rng(0).normal(size=(2, count, 3)) * np.minimum(np.arange(count), 1)[:, None]
    position = (5.60521, 0.747512, 0.000817223) + 0.01 * spread[0]
    velocity = (-0.0790336, 0.421704, -0.00778766) + 0.001 * spread[1]
    return Bodies.joined([star, giant, Bodies(np.zeros(count), position, velocity)])


def asteroids(count, sun_mass=1.0):
    """Massless, from 2 to 3.5 away from a sun at the origin."""
    random = np.random.default_rng(0)
    angle, radius = random.uniform(0, 2 * np.pi, count), random.uniform(2, 3.5, (count, 1))
    outwards = np.column_stack([np.cos(angle), np.sin(angle), 0 * angle])
    velocity = np.cross((0, 0, 1), outwards) + random.normal(0, 0.04, (count, 3))
    return Bodies(np.zeros(count), outwards * radius, velocity * np.sqrt(sun_mass / radius))


def perihelion_degrees(bodies, planet):
    """Its longitude, about the first body."""
    apart, velocity = (values[planet] - values[0] for values in (bodies.position, bodies.velocity))
    x, y, _ = np.cross(velocity, np.cross(apart, velocity)) / bodies.mass[
        [0, planet]
    ].sum() - apart / np.linalg.norm(apart)
    return np.degrees(np.arctan2(y, x))


def written(path, bodies):
    rows = np.column_stack([bodies.mass, bodies.position, bodies.velocity])
    np.savetxt(path, rows, header="m x y z vx vy vz", comments="")
    return path
