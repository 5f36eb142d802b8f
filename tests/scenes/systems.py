"""Systems with tight orbits, in units where G is 1."""

import numpy as np

from interop.gravity import spheres
from interop.gravity.bodies import Bodies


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


def written(path, bodies):
    rows = np.column_stack([bodies.mass, bodies.position, bodies.velocity])
    np.savetxt(path, rows, header="m x y z vx vy vz", comments="")
    return path
