import numpy as np
import pytest

from interop.demo.gravity import galaxy, models
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tree import Tree
from interop.errors import UsageError

ROTATION = 16  # the disc's period at its half-mass radius is a little shorter


def shape(stars, position):
    """Radii that hold a quarter, half and three quarters of each part, and the disc's half-thickness."""
    is_disc = ~np.isin(stars.population, (galaxy.DARK, galaxy.BULGE))
    position = position - np.median(position[stars.population == galaxy.BULGE], axis=0)
    parts = is_disc, stars.population == galaxy.BULGE, stars.population == galaxy.DARK
    radii = [np.quantile(np.linalg.norm(position[part], axis=1), [0.25, 0.5, 0.75]) for part in parts]
    inner = position[is_disc][np.linalg.norm(position[is_disc], axis=1) < 4]
    axis = np.linalg.eigh(np.cov(inner.T))[1][:, 0]  # a disc may tilt without thickening
    return np.array(radii), np.median(np.abs(inner @ axis - np.median(inner @ axis)))


@pytest.mark.slow
def test_a_lone_galaxy_keeps_its_profile_and_thickness_for_five_rotations(bridge):
    # Fewer bodies scatter each other too much: with 16,000, some seeds just miss the bound on the radii.
    model = models.build("galaxy", 24_000)
    (stars,) = model.live
    disc = stars.population == galaxy.DISC
    radius, speed = (
        np.median(np.hypot(*vectors[disc, :2].T))
        for vectors in (stars.bodies.position, stars.bodies.velocity)
    )
    assert 2 * np.pi * radius / speed < ROTATION
    simulation = Simulation(
        bridge.queue, model.bodies, dt=model.longest_dt, softening=model.softening, solver=Tree
    )
    for _ in range(round(5 * ROTATION / model.longest_dt)):
        simulation.step()
    (radii, thickness), (later_radii, later_thickness) = (
        shape(stars, bodies.position) for bodies in (model.bodies, simulation.state())
    )
    assert later_radii == pytest.approx(radii, rel=0.2)
    assert later_thickness == pytest.approx(thickness, rel=0.3)


def test_an_encounter_has_the_masses_tilts_and_orbit_asked_for():
    asked = {"mass_ratio": 0.25, "inclination": 30, "companion_inclination": 150, "pericentre": 3, "speed": 1}
    pair = models.build("collision", 20_000, **asked).live
    masses = [stars.bodies.mass.sum() for stars in pair]
    assert masses[1] / masses[0] == pytest.approx(0.25)

    apart, closing = (
        pair[1].bodies.mean(getattr(pair[1].bodies, name))
        - pair[0].bodies.mean(getattr(pair[0].bodies, name))
        for name in ("position", "velocity")
    )
    orbit = np.cross(apart, closing)
    assert closing @ closing == pytest.approx(2 * sum(masses) / np.linalg.norm(apart), rel=0.03)
    assert orbit @ orbit / (2 * sum(masses)) == pytest.approx(3, rel=0.1)  # a parabola's pericentre
    for stars, degrees in zip(pair, (30, 150), strict=True):
        position, velocity = (
            vectors[stars.population == galaxy.DISC]
            for vectors in (stars.bodies.position, stars.bodies.velocity)
        )
        spin = np.cross(position - position.mean(axis=0), velocity - velocity.mean(axis=0)).sum(axis=0)
        cosine = spin @ orbit / np.linalg.norm(spin) / np.linalg.norm(orbit)
        assert np.degrees(np.arccos(cosine)) == pytest.approx(degrees, abs=3)


def test_an_orbit_that_cannot_be_is_refused():
    with pytest.raises(UsageError, match="Lower the pericentre or raise the speed"):
        models.build("collision", 100, pericentre=15, speed=0.1)
