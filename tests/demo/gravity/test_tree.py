import functools

import numpy as np
import pytest

from interop.demo.gravity import direct, energy, models, reference, tree, verification
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tree import Tree
from interop.sharing.cl import quirks


@pytest.fixture(scope="module")
def queue(bridge):
    return bridge.queue


@pytest.fixture(params=[True, False], ids=["vector walk", "work-group walk"])
def simulate(request, queue):
    """Return a function that makes a simulation with the CPU's kernels or the GPU's, on any device."""

    def simulation(bodies, softening=0.0, double=False, **options):
        solver = functools.partial(Tree, on_cpu=request.param, **options)
        return Simulation(queue, bodies, dt=0.01, softening=softening, double=double, solver=solver)

    return simulation


def errors(simulation):
    sample = np.unique(np.linspace(0, len(simulation.start) - 1, 500).astype(int))
    expected = reference.accelerations(simulation.state(about_origin=True), simulation.softening, sample)
    return np.linalg.norm(simulation.accelerations()[sample] - expected, axis=1) / np.linalg.norm(
        expected, axis=1
    )


def cloud(count):
    random = np.random.default_rng(count)
    return Bodies(np.full(count, 1 / count), random.normal(size=(count, 3)), np.zeros((count, 3)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plummer", "collision"])
def test_the_default_accuracy(simulate, name):
    model = models.build(name, 20_000)
    median, percentile_99 = np.quantile(errors(simulate(model.bodies, model.softening)), [0.5, 0.99])
    assert 1e-5 < median < 0.002
    assert percentile_99 < 0.01


@pytest.mark.slow
def test_the_error_falls_with_theta(simulate):
    wide, narrow = (np.median(errors(simulate(cloud(8000), 0.02, theta=theta))) for theta in (0.8, 0.3))
    assert narrow < wide / 5


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 3, 127, 129, 4097])
def test_theta_zero_is_exact_at_any_count(simulate, count):
    assert errors(simulate(cloud(count), 0.02, theta=0)).max() < 1e-4


def test_one_body_feels_nothing(simulate):
    assert simulate(cloud(1)).accelerations().tolist() == [[0, 0, 0]]


def coincident(bodies):
    bodies.position[1000:] = bodies.position[0]


def escaper(bodies):
    bodies.position[7] = 1e12


def unequal(bodies):
    bodies.mass[:] = 10 ** np.linspace(-14, 0, len(bodies))
    bodies.mass[::5] = 0


def nested(bodies):
    """Make the deepest tree that the keys allow."""
    bodies.position[:] *= 2.0 ** -(np.arange(len(bodies))[:, None] % 25)


def flat(bodies):
    bodies.position[:, 1:] = 0


@pytest.mark.slow
@pytest.mark.parametrize("change", [coincident, escaper, unequal, nested, flat])
def test_awkward_systems(simulate, change):
    change(bodies := cloud(3000))
    simulation = simulate(bodies, 0.01)
    everyone = np.arange(len(bodies))
    error = np.linalg.norm(simulation.accelerations() - reference.accelerations(bodies, 0.01), axis=1)
    assert np.median(error / reference.pull_sizes(bodies, 0.01, everyone)) < 0.005  # net forces may cancel
    assert [check for check in verification.check_one_step(simulation) if not check.passed] == []


def test_all_bodies_at_one_point_with_no_softening(simulate):
    assert not simulate(Bodies(np.ones(700), np.ones((700, 3)), np.zeros((700, 3)))).accelerations().any()


@pytest.mark.slow
def test_a_stack_with_no_room_to_spare_gives_the_same_forces(simulate):
    nested(bodies := cloud(3000))
    roomy, tight = (simulate(bodies, 0.01, stack=stack).accelerations() for stack in (512, 100))
    assert np.abs(tight - roomy).max() < 1e-4 * np.abs(roomy).max()


def test_the_same_input_gives_the_same_bits(simulate):
    first, second = (simulate(cloud(9001), 0.02).accelerations() for _ in range(2))
    assert (first == second).all()


@pytest.mark.parametrize("change", [coincident, flat])
def test_the_forces_do_not_depend_on_the_order_that_earlier_steps_left(simulate, change):
    change(bodies := cloud(9001))
    bodies.velocity[:] = np.random.default_rng(0).normal(scale=50, size=(len(bodies), 3))
    simulation = simulate(bodies, 0.02, theta=1)
    first = simulation.accelerations()
    simulation.step()
    simulation.reset()
    assert (simulation.accelerations() == first).all()


@pytest.mark.slow
@pytest.mark.parametrize("cell_bytes", [(11, 2), (2, 1)], ids=["roomy lists", "full lists"])
def test_two_levels_of_cells(queue, monkeypatch, cell_bytes):
    """The second level usually begins at millions of bodies. These are enough for two rounds of the sort."""
    monkeypatch.setattr(tree, "_MIN_CELLS", 1)
    monkeypatch.setattr(tree, "_CELL_BYTES_PER_BODY", cell_bytes)
    solver = functools.partial(Tree, on_cpu=False)
    simulation = Simulation(queue, cloud(33_000), dt=0.01, softening=0.02, solver=solver)
    median, percentile_99 = np.quantile(errors(simulation), [0.5, 0.99])
    assert median < 0.0005
    assert percentile_99 < 0.003


@pytest.mark.slow
def test_a_cell_feels_large_nodes_accurately(queue):
    """An error that all of a core's bodies share does work on its orbit, which makes the energy drift."""
    galaxy, core = models.build("galaxy", 8000).bodies, cloud(1500)
    places = 9 * cloud(12).position
    cores = [Bodies(core.mass * 1e-6, core.position / 100 + place, core.velocity) for place in places]
    bodies = Bodies.joined([galaxy, *cores])
    solver = functools.partial(Tree, theta=0.7, on_cpu=False)
    simulation = Simulation(queue, bodies, dt=0.01, softening=0.1, solver=solver)
    assert np.median(errors(simulation)[200:]) < 0.001


@pytest.mark.slow
def test_double_precision(queue, simulate):
    if not quirks.has_doubles(queue.device):
        pytest.skip("the device has no doubles")
    assert errors(simulate(cloud(1500), double=True, theta=0)).max() < 1e-12


@pytest.mark.slow
@pytest.mark.parametrize("solver", [direct.best_for, Tree])
def test_the_energy_from_a_tree_is_close_to_the_exact_one_and_leaves_the_forces_alone(queue, solver):
    model = models.build("collision", 9000)
    simulation = Simulation(queue, model.bodies, dt=0.1, softening=model.softening, solver=solver)
    forces = simulation.accelerations()
    quick = energy.Gauge(simulation).now()
    assert quick == pytest.approx(energy.total_energy(queue, model.bodies, model.softening), rel=5e-4)
    assert np.array_equal(simulation.accelerations(), forces)
