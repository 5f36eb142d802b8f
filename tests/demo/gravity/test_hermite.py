"""The expected values are from REBOUND's IAS15, which benchmarks/encounters.py runs."""

import numpy as np
import pytest

from interop.demo.gravity import energy, hermite, orbits, stepping, verification
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.hermite import Hermite
from interop.sharing.cl import quirks
from tests.demo.scenes import systems
from tests.demo.scenes.systems import body, satellite

PYTHAGOREAN_AT_30 = [(0.85634, 2.287094, 0), (-0.877984, -0.865964, 0), (0.188583, -0.679485, 0)]
COMETS_AXES = """
    6.1983 6.0509 6.5362 5.9048 6.0196 6.3512 6.291 6.7719 6.4939 5.9555 6.0208 6.2887 6.0892 6.2039 6.5669 6.291
    70.7343 6.104 6.0469 6.0785 5.9563 6.0584 8.3502 5.8457 6.6526 5.9479 6.5511 5.9141 6.0337 6.1721 7.2965 6.1057
    6.1145 6.3722 6.1191 6.1775 5.8811 6.2164 6.0244 5.932
"""


@pytest.fixture
def doubles(queue):
    if not quirks.has_doubles(queue.device):
        pytest.skip("the device has no doubles")
    return queue


def advanced(simulation, duration, frames=1):
    for _ in range(frames):
        simulation.advance(duration / frames)
    return simulation.state()


@pytest.mark.parametrize("frames", [1, 97])
def test_the_pythagorean_problem(doubles, frames):
    simulation = Hermite(doubles, systems.pythagorean())
    assert advanced(simulation, 30, frames).position == pytest.approx(np.array(PYTHAGOREAN_AT_30), abs=2e-6)
    end = advanced(simulation, 40, frames)
    assert energy.total_energy(doubles, end, 0) == pytest.approx(-769 / 60, rel=1e-8)
    assert end.position[0] == pytest.approx((6.93, 20.25, 0), abs=0.2)
    binary = orbits.about_heaviest(end, np.array([1]))
    assert (*binary.semi_major_axis, *binary.eccentricity) == pytest.approx((0.5527, 0.9887), abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("double", [True, False])
def test_comets_that_pass_a_giant(doubles, double):
    end = advanced(Hermite(doubles, systems.comets(40), double=double), 33.524, 7)
    found = orbits.about_heaviest(end, np.arange(2, 42))
    expected = np.array(COMETS_AXES.split(), float)
    is_settled = double | (expected < 10)  # one comet is just then deep in the giant's well
    assert found.semi_major_axis[is_settled] == pytest.approx(
        expected[is_settled], rel=2e-5 if double else 1e-3
    )
    assert found.eccentricity[0] == pytest.approx(0.14705, abs=1e-4)


def test_planets_move_as_they_do_alone_and_asteroids_do_not_wait_for_a_sungrazer(doubles):
    planets = systems.planet_with_moon()
    alone = Hermite(doubles, planets)
    belt = Bodies.joined([systems.asteroids(300), planets])
    quiet = Hermite(doubles, belt)
    grazed = Hermite(doubles, Bodies.joined([belt, satellite(body(1), 0, 0.1, 0.9999)]))
    ends = [advanced(simulation, 0.2, 2) for simulation in (alone, quiet, grazed)]
    assert np.array_equal(ends[1].position[300:], ends[0].position)
    assert np.array_equal(ends[2].position[:-1], ends[1].position)
    assert 0 < (grazed.interactions - quiet.interactions) / len(planets) < 2000


@pytest.mark.parametrize("mass", [0, 1e-9])
def test_a_sungrazer_comes_back(doubles, mass):
    start = Bodies.joined([body(1), satellite(body(1), mass, 1, 0.99999)])
    assert advanced(Hermite(doubles, start), 2 * np.pi, 3).position == pytest.approx(start.position, abs=1e-5)


def test_an_eccentric_binary_keeps_its_energy_at_a_clusters_longer_steps(doubles):
    simulation = Hermite(doubles, Bodies.joined([body(0.6), satellite(body(0.6), 0.4, 1, 0.99)]))
    simulation.angle = stepping.angle_for(200)
    advanced(simulation, 200 * np.pi)
    assert abs(simulation.energy_change / simulation.energy_at_start) < 2e-6


def test_short_launches_and_a_short_history_change_nothing(doubles, monkeypatch):
    start = Bodies.joined(
        [systems.planet_with_moon(), systems.asteroids(9), satellite(body(1), 0, 0.01, 0.5)]
    )
    expected = advanced(Hermite(doubles, start), 0.01)
    monkeypatch.setattr(hermite, "_LONGEST_HISTORY", 5)
    monkeypatch.setattr(hermite, "_MAX_NATIVE_ITERATIONS", 200)
    assert advanced(Hermite(doubles, start), 0.01).position == pytest.approx(expected.position, abs=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize(("double", "on_cpu"), [(True, None), (False, None), (False, False)])
def test_a_cluster_keeps_its_binaries_and_its_energy(doubles, double, on_cpu):
    start = Bodies.joined([systems.cluster_with_binaries(200, 20, 1e-3), systems.asteroids(5)])
    simulation = Hermite(doubles, start, double=double, on_cpu=on_cpu)
    end = advanced(simulation, 0.03)
    before, after = (orbits.Orbits.of(state, np.arange(20), np.arange(180, 200)) for state in (start, end))
    assert after.semi_major_axis == pytest.approx(before.semi_major_axis, rel=5e-3)
    assert energy.total_energy(doubles, end, 0) == pytest.approx(
        energy.total_energy(doubles, start, 0), rel=1e-6
    )
    assert all(check.passed for check in verification.check_adaptive_steps(simulation, 1))


@pytest.mark.parametrize("double", [True, False])
@pytest.mark.parametrize(
    ("colliding", "time", "masses"),
    [
        ([body(1), body(3, (0.6, 0, 0.8), (0, 0, 0))], np.pi / 32**0.5, [0, 4]),
        ([body(1e-12), body(1e-12, (1, 0, 0), (-2, 0, 0))], 0.5, [2e-12, 0]),
        ([body(1), body(0, (0, 1, 0))], np.pi / 8**0.5, [1, 0]),
        ([body(2), body(1, velocity=(1, 0, 0)), body(1), body(0)], 0, [4, 0, 0, 0]),
    ],
    ids=["head-on", "too light to turn", "massless", "at one point"],
)
def test_bodies_that_collide_are_merged(doubles, double, colliding, time, masses):
    start = Bodies.joined([*colliding, body(0, (9, 0, 0), (0, 0.5, 0))])
    simulation = Hermite(doubles, start, double=double)
    end = advanced(simulation, 2, 3)
    assert end.mass.tolist() == [*masses, 0]
    assert [merger.time for merger in simulation.mergers] == pytest.approx(
        [time] * (len(masses) - 1), abs=1e-4
    )
    assert end.mean(end.velocity) == pytest.approx(start.mean(start.velocity), abs=1e-10 if double else 1e-4)
    assert np.ptp(end.position[:-1], axis=0).max() == 0
    assert max(abs(simulation.energy_change), simulation.massless_error) < 1e-5


def test_a_far_star_does_not_turn_a_fly_by_into_a_collision(doubles):
    start = Bodies.joined([body(3e-6), body(1, (270_000, 0, 0)), body(0, (0.002, 1e-4, 0), (-0.2, 0, 0))])
    simulation = Hermite(doubles, start)
    advanced(simulation, 0.02)
    assert simulation.mergers == []


def test_softened_bodies_pass_through_each_other(doubles):
    start = Bodies.joined([body(1), body(1, (1, 0, 0))])
    simulation = Hermite(doubles, start, softening=0.1)
    end = advanced(simulation, 1.2)
    assert (simulation.mergers, end.position[0, 0] > end.position[1, 0]) == ([], True)
    assert energy.total_energy(doubles, end, 0.1) == pytest.approx(energy.total_energy(doubles, start, 0.1))


@pytest.mark.parametrize(
    ("fault", "failed"),
    [
        (None, []),
        ("softening", ["accelerations", "positions", "velocities"]),
        ("clock", ["positions", "velocities"]),
    ],
)
def test_verification_fails_for_an_injected_fault(doubles, monkeypatch, fault, failed):
    simulation = Hermite(doubles, systems.comets(3), softening=0.01 if fault == "softening" else 0)
    simulation.softening = 0
    if fault == "clock":
        advance = simulation.advance
        monkeypatch.setattr(simulation, "advance", lambda duration: advance(duration * 1.00001))
    checks = verification.check_adaptive_steps(simulation, 1)
    assert [check.name for check in checks if not check.passed] == failed


def test_the_measured_errors_show_steps_that_are_too_long(doubles, monkeypatch):
    monkeypatch.setattr(hermite, "_MASSLESS_ANGLE", 1.0)
    simulation = Hermite(doubles, Bodies.joined([systems.pythagorean(), body(0, (0, 0.3, 0))]))
    simulation.angle = 0.5
    end = advanced(simulation, 4)
    assert simulation.energy_change == pytest.approx(energy.total_energy(doubles, end, 0) + 769 / 60, rel=0.1)
    assert min(abs(simulation.energy_change), simulation.massless_error) > 1e-3
