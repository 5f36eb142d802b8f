import numpy as np
import pytest

from interop.demo.gravity import direct, energy, reference
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.solver import Problem
from interop.sharing.cl import quirks


def cloud(count, length=1.0, mass=1.0):
    random = np.random.default_rng(count)
    masses = mass * 10 ** random.uniform(-3, 0, count) / count
    return Bodies(masses, length * random.normal(size=(count, 3)), np.zeros((count, 3)))


def force_error(simulation):
    sample = np.unique(np.linspace(0, len(simulation.start) - 1, 200).astype(int))
    expected = reference.accelerations(simulation.state(), simulation.softening, sample)
    error = np.linalg.norm(simulation.accelerations()[sample] - expected, axis=1)
    return (error / np.linalg.norm(expected, axis=1)).max()


@pytest.fixture(
    params=[direct.Vector, direct.Symmetric, direct.Tiled, direct.Pairs], ids=lambda solver: solver.name
)
def solver(request, queue):
    if request.param is direct.Pairs and not quirks.accepts_ptx(queue.device):
        pytest.skip("this kernel is for NVIDIA GPUs")
    if request.param is direct.Symmetric and not direct.Symmetric.suits(
        queue.device, Problem(4096, 0, False)
    ):
        pytest.skip("this kernel is for CPUs")
    return request.param


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 17, 1000, 4097, 9001])
def test_forces_match_float64_at_any_count(queue, solver, count):
    assert force_error(Simulation(queue, cloud(count), dt=0.01, softening=0.02, solver=solver)) < 1e-5


@pytest.mark.parametrize(("length", "mass"), [(1e11, 1e40), (1e-20, 1e-30)])
def test_units_that_float32_cannot_hold(queue, solver, length, mass):
    simulation = Simulation(queue, cloud(1000, length, mass), dt=0, softening=0.02 * length, solver=solver)
    assert force_error(simulation) < 1e-5


@pytest.mark.slow
def test_the_same_input_gives_the_same_bits(queue, solver):
    first, second = (Simulation(queue, cloud(9001), dt=0.01, softening=0.02, solver=solver) for _ in range(2))
    assert (first.accelerations() == second.accelerations()).all()


@pytest.mark.slow
@pytest.mark.parametrize("kernel", [direct.Vector, direct.Symmetric, direct.Tiled])
def test_double_precision(queue, kernel):
    if not quirks.has_doubles(queue.device):
        pytest.skip("the device has no doubles")
    assert (
        force_error(Simulation(queue, cloud(1000), dt=0.01, softening=0, double=True, solver=kernel)) < 1e-12
    )


@pytest.mark.parametrize("count", [1000, 9001])
def test_zero_softening_with_two_bodies_at_one_point(queue, count):
    bodies = cloud(count)
    bodies.position[-1] = bodies.position[0]
    assert force_error(Simulation(queue, bodies, dt=0.01, softening=0)) < 2e-5


def test_one_body_drifts(queue):
    simulation = Simulation(
        queue, Bodies(np.ones(1), np.ones((1, 3)), np.array([[2.0, 0, 0]])), dt=0.5, softening=0
    )
    simulation.step()
    assert simulation.state().position.tolist() == [[2, 1, 1]]


@pytest.mark.parametrize(("count", "softening"), [(1, 0), (37, 0), (1000, 0.1)])
def test_energy_on_the_device_matches_numpy(queue, count, softening):
    bodies = cloud(count)
    bodies.velocity[:] = 0.25
    expected = bodies.mass.sum() * 3 / 32 + reference.potential_energy(bodies, softening)
    assert energy.total_energy(queue, bodies, softening) == pytest.approx(expected, rel=1e-12)


def test_the_reference_itself_on_a_pair():
    pair = Bodies(np.array([2.0, 5]), np.array([[0.0, 0, 0], [3, 0, 0]]), np.zeros((2, 3)))
    assert reference.accelerations(pair, 4) == pytest.approx(
        np.array([[5 * 3 / 125, 0, 0], [-2 * 3 / 125, 0, 0]])
    )
    assert reference.potential_energy(pair, 4) == pytest.approx(-2)
