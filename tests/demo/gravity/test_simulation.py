import numpy as np
import pytest

from interop.demo.gravity import direct, energy, galaxy, loading, models, reference, verification
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.solver import Problem
from interop.demo.gravity.tracers import Tracers
from interop.sharing.cl import memory


def advanced(simulation, steps):
    for _ in range(steps):
        simulation.step()
    return simulation.state()


def kepler():
    """Released at the far end of an ellipse with semi-major axis 1 and eccentricity 1/2: the period is 2π."""
    speed = np.sqrt(1 / 3)
    position, velocity = (
        np.array([[0.75, 0, 0], [-0.75, 0, 0]]),
        np.array([[0, speed, 0], [0, -speed, 0]]) / 2,
    )
    return Bodies(np.array([0.5, 0.5]), position, velocity)


def test_leapfrog_converges_at_second_order(queue):
    def error(steps):
        end = advanced(Simulation(queue, kepler(), dt=2 * np.pi / steps, softening=0, double=True), steps)
        return np.abs(end.position - kepler().position).max()

    assert error(400) / error(800) == pytest.approx(4, rel=0.02)


def test_leapfrog_is_reversible(queue):
    simulation = Simulation(queue, kepler(), dt=0.02, softening=0, double=True)
    assert np.abs(advanced(simulation, 100).position - kepler().position).max() > 0.1
    simulation.set_dt(-0.02)
    assert advanced(simulation, 100).position == pytest.approx(kepler().position, abs=1e-12)


def test_a_collision_keeps_energy_momentum_and_angular_momentum(queue):
    model = models.build("collision", 1500, 0, None, seed=1)
    start = model.bodies
    end = advanced(Simulation(queue, start, dt=model.longest_dt, softening=model.softening), 300)
    before, after = (energy.total_energy(queue, state, model.softening) for state in (start, end))
    assert after == pytest.approx(before, rel=3e-3)
    assert end.mean(end.velocity) == pytest.approx(start.mean(start.velocity), abs=1e-6)
    angular_momenta = [state.mass @ np.cross(state.position, state.velocity) for state in (start, end)]
    assert angular_momenta[1] == pytest.approx(
        angular_momenta[0], abs=1e-5 * np.linalg.norm(angular_momenta[0])
    )


def test_the_published_five_body_energy(queue, outside_data):
    bodies = loading.load(outside_data / "bodies/benchmarks_game_5body.csv").bodies
    assert energy.total_energy(queue, bodies, 0) == pytest.approx(-0.169075164, abs=1e-9)
    end = advanced(Simulation(queue, bodies, dt=0.01, softening=0, double=True), 1000)
    assert energy.total_energy(queue, end, 0) == pytest.approx(-0.169075065, abs=1e-9)


def test_the_figure_eight_closes(queue, outside_data):
    bodies = loading.load(outside_data / "bodies/figure_eight.csv").bodies
    end = advanced(Simulation(queue, bodies, dt=6.32591398 / 1000, softening=0), 1000)
    assert np.abs(end.position - bodies.position).max() < 2e-4


def test_verification_passes_a_right_solver_and_fails_one_that_is_slightly_off(queue):
    def softer(queue, problem):
        return direct.best_for(queue, Problem(problem.count, problem.softening * 1.01, problem.double))

    bodies = models.build("plummer", 500, 0, None, seed=0).bodies
    for solver, verdict in ((direct.best_for, True), (softer, False)):
        checks = verification.check_one_step(
            Simulation(queue, bodies, dt=0.03, softening=0.05, solver=solver)
        )
        assert [check.passed for check in checks if check.name != "positions"] == [verdict, verdict]


@pytest.mark.parametrize("name", ["collision", "ring", "minor", "galaxy", "collapse", "plummer"])
@pytest.mark.parametrize("count", [1, 2, 3, 5, 1001])
def test_models_have_exactly_the_bodies_asked_for(name, count):
    model = models.build(name, count, 7, None, seed=0)
    assert len(model.bodies) == count
    assert sum(len(part.bodies) for part in model.tracers) == (0 if name in ("collapse", "plummer") else 7)
    assert np.isfinite([model.bodies.position, model.bodies.velocity]).all()


def test_the_seed_decides_the_model():
    first, again, other = (
        models.build("collision", 100, 0, None, seed).bodies.position for seed in (1, 1, 2)
    )
    assert (first == again).all()
    assert (first != other).all()


def test_plummer_is_in_henon_units():
    cluster = models.build("plummer", 4000, 0, 0.0, seed=0).bodies
    assert cluster.mass.sum() == pytest.approx(1)
    assert cluster.kinetic_energy == pytest.approx(0.25, rel=0.04)
    assert reference.potential_energy(cluster, 0) == pytest.approx(-0.5, rel=0.03)


@pytest.mark.slow
def test_a_lone_galaxys_tracers_keep_their_sizes(queue):
    model = models.build("galaxy", 3000, 4000, None, seed=0)
    simulation = Simulation(queue, model.bodies, dt=model.longest_dt, softening=model.softening)
    tracers = Tracers(simulation, model)
    for _ in range(round(16 / model.longest_dt)):  # one turn of the disc
        tracers.step()
        simulation.step()
    (stars,), position = model.tracers, memory.download(queue, tracers.positions, (4000, 4), "f4")[:, :3]
    assert np.median(np.linalg.norm(position - stars.bodies.position, axis=1)) > 1
    radius = np.linalg.norm(position - np.median(position[stars.population == galaxy.BULGE], axis=0), axis=1)
    for population in np.unique(stars.population):
        part = stars.population == population
        assert np.median(radius[part]) == pytest.approx(np.median(stars.home_radius[part]), rel=0.15)


@pytest.mark.parametrize("count", [41, 47, 48])
def test_each_tracer_takes_one_step_whatever_their_number(queue, count):
    model = models.build("galaxy", 500, count, None, seed=0)
    tracers = Tracers(Simulation(queue, model.bodies, dt=0.01, softening=model.softening), model)
    before = tracers.state()
    tracers.step()
    after = tracers.state()
    assert len(after) == count
    assert (after.velocity != before.velocity).any(axis=1).all()
    assert after.position - before.position == pytest.approx(0.01 * after.velocity, abs=1e-5)
