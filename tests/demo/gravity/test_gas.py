import numpy as np
import pytest

from interop.demo.gravity import gas, models
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tracers import Tracers


def evolve(queue, name, times, *, bodies=1200, parcels=8000, dissipates=True):
    """The gas at each of these times, and the bodies at the last."""
    model = models.build(name, bodies, parcels=parcels)
    simulation = Simulation(queue, model.bodies, dt=0.125, softening=model.softening)
    tracers, seen = Tracers(simulation, model), []
    if not dissipates:
        tracers.gas.step = lambda: None
    for time in times:
        while simulation.time < time:
            tracers.step()
            simulation.step()
        seen.append(tracers.parcels())
    return seen, simulation.state()


def births(earlier, later):
    return np.floor(later[:, gas.PROGRESS]) - np.floor(earlier[:, gas.PROGRESS])


@pytest.mark.slow
def test_the_first_passage_sets_off_a_starburst_and_a_lone_galaxy_has_none(bridge):
    times = 0, 12, 22, 34  # the passage is at about 18
    pair, lone = (
        evolve(bridge.queue, name, times, bodies=1200 * galaxies, parcels=8000 * galaxies)[0]
        for name, galaxies in (("collision", 2), ("galaxy", 1))
    )
    before, after = births(*pair[:2]).mean(), births(*pair[2:]).mean()
    assert after > 3 * before > 0
    assert after > 2 * births(*lone[2:]).mean() > 0


@pytest.mark.slow
def test_gas_gathers_because_it_dissipates_and_the_bodies_feel_nothing_of_it(bridge):
    ((sticky,), bodies), ((free,), same_bodies) = (
        evolve(bridge.queue, "collision", [70], dissipates=dissipates) for dissipates in (True, False)
    )

    def crowding(parcels):
        _, counts = np.unique(np.floor(parcels[:, gas.POSITION] / 0.5), axis=0, return_counts=True)
        return counts @ counts

    assert crowding(sticky) > 3 * crowding(free)
    assert np.array_equal(bodies.position, same_bodies.position)


@pytest.mark.slow
def test_the_ring_galaxy_lights_up_in_its_ring(bridge):
    (start, unhit, earlier, later), _ = evolve(
        bridge.queue, "ring", [0, 1.5, 7.5, 9], bodies=2400, parcels=16_000
    )
    disc = slice(-14_000, None)  # the primary's gas comes last
    born = births(earlier, later)[disc] > 0
    assert born.mean() > 5 * births(start, unhit)[disc].mean()

    def quartiles(parcels, chosen):
        place = parcels[disc, gas.POSITION]
        return np.quantile(np.linalg.norm((place - place.mean(axis=0))[chosen, :2], axis=1), [0.25, 0.75])

    inner, outer = quartiles(later, born)
    assert inner > 0.6 * outer
    assert outer - inner < np.ptp(quartiles(start, slice(None))) / 2


def test_a_single_parcel_only_orbits(bridge):
    (start, later), _ = evolve(bridge.queue, "collision", [0, 1], bodies=10, parcels=1)
    assert (later[:, gas.POSITION] != start[:, gas.POSITION]).all()
    assert later[0, gas.PROGRESS] == start[0, gas.PROGRESS]


def test_collisions_keep_momentum_lose_energy_and_repeat(queue):
    model = models.build("collision", 100, parcels=5000)
    tracers = Tracers(Simulation(queue, model.bodies, dt=0.125, softening=model.softening), model)
    tracers.step()
    before = tracers.parcels()
    tracers.gas.set_dt(1, 0)
    tracers.gas.step()
    tracers.bind()
    old, new = before[:, gas.VELOCITY].astype(float), tracers.parcels()[:, gas.VELOCITY].astype(float)
    assert np.abs((new - old).sum(axis=0)).max() < 0.01 * np.abs(new - old).sum()
    assert (new**2).sum() < 0.999 * (old**2).sum()
    tracers.reset()
    tracers.step()
    assert np.array_equal(tracers.parcels(), before)
