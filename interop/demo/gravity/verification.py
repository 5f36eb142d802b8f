"""Checking a running simulation against the float64 reference."""

import numpy as np

from interop.demo.gravity import reference, stepping
from interop.demo.gravity.bodies import Bodies, Floats
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.simulation import Simulation
from interop.sharing.checks import Check

_SAMPLE, _MAX_PAIRS = 256, 2**25
_TREE_ERROR = 0.04
_CHECKED_ANGLE = 0.3  # radians, in which not even a head-on pair can meet


def check_one_step(simulation: Simulation) -> list[Check]:
    """Take a step and judge it on a sample of bodies. Orbits are chaotic, so longer runs cannot be compared."""
    dt, softening, units = simulation.dt, simulation.softening, simulation.units
    before = simulation.state(about_origin=True)
    simulation.step()
    after = simulation.state(about_origin=True)
    sample_size = min(max(_MAX_PAIRS // len(before), 8), _SAMPLE)
    sample = np.unique(np.linspace(0, len(before) - 1, sample_size).astype(np.intp))
    pull_before = reference.accelerations(before, softening, sample)
    pull_after = reference.accelerations(after, softening, sample)

    rounding = float(np.finfo(simulation.problem.real).eps)
    relative = 1e-12 if simulation.problem.double else 1e-5
    force_error = relative * np.linalg.norm(pull_after, axis=1, keepdims=True)
    sizes, theta = reference.pull_sizes(after, softening, sample)[:, None], simulation.solver.theta
    force_error += 2 * rounding * sizes
    force_error += relative * np.linalg.norm(pull_before - pull_after, axis=1, keepdims=True)
    # A tree's error is a share of the pulls' sizes that goes as theta². Its median is several times smaller.
    if theta:
        sizes_before = reference.pull_sizes(before, softening, sample)[:, None]
        force_error += _TREE_ERROR * theta**2 * np.maximum(sizes_before, sizes)
    midway = before.velocity[sample] + pull_before * dt / 2
    position, velocity = before.position[sample] + midway * dt, midway + pull_after * dt / 2
    speed_error = force_error * dt + 4 * rounding * (np.abs(midway) + np.abs(velocity) + units.speed)
    position_error = speed_error * dt + 4 * rounding * (np.abs(position) + units.length)
    return [
        Check.compare("accelerations", simulation.accelerations()[sample], pull_after, force_error),
        Check.compare("positions", after.position[sample], position, position_error),
        Check.compare("velocities", after.velocity[sample], velocity, speed_error),
    ]


def check_adaptive_steps(simulation: Hermite, longest: float) -> list[Check]:
    """Take several steps of the quickest pair, and judge the massive bodies and some others by SciPy's DOP853."""
    from scipy.integrate import solve_ivp  # slow to import

    softening, sources = simulation.softening, simulation.sources
    chosen = np.concatenate([sources, stepping.massless_sample(len(simulation.start), sources, _SAMPLE)])
    absorbed = [merger.body for merger in simulation.mergers]
    chosen = chosen[~np.isin(chosen, absorbed)]
    before = simulation.state(about_origin=True)[chosen]
    mass = np.where(np.isin(chosen, sources), before.mass, 0)
    before = Bodies(mass, before.position, before.velocity)
    duration = min(longest, _CHECKED_ANGLE / (_quickest_rate(before, softening) or 1 / longest))
    simulation.advance(duration)
    after = simulation.state(about_origin=True)[chosen]

    def slope(_: float, changes: Floats) -> Floats:
        shift, kick = changes.reshape(2, -1, 3)
        pulls = reference.accelerations(Bodies(mass, before.position + shift, before.velocity), softening)
        return np.concatenate([before.velocity + kick, pulls], axis=None)

    rounding = float(np.finfo(simulation.problem.real).eps)
    relative = max(10 * max(simulation.angle, 0.05) ** 6, 100 * rounding)
    speeds = np.abs(before.velocity).max() + simulation.units.speed
    position_rounding = 8 * (
        np.finfo(float).eps * np.abs(before.position).max() + rounding * speeds * duration
    )
    force_error = relative * reference.pull_sizes(before, softening, np.arange(len(chosen)))
    force_error = (force_error + position_rounding * reference.tide_sizes(before, softening))[:, None]
    speed_error = force_error * duration + 8 * rounding * speeds
    position_error = speed_error * duration + position_rounding
    tolerances = np.repeat(np.concatenate([position_error, speed_error]), 3) / 100 + np.finfo(float).tiny
    start = np.zeros(6 * len(chosen))
    solved = solve_ivp(
        slope, (0, duration), start, "DOP853", rtol=1e-12, atol=tolerances, first_step=duration / 2
    )
    shift, kick = solved.y[:, -1].reshape(2, -1, 3)
    pulls = reference.accelerations(Bodies(mass, after.position, after.velocity), softening)
    return [
        Check.compare("accelerations", simulation.accelerations()[chosen], pulls, 10 * force_error),
        Check.compare("positions", after.position, before.position + shift, position_error),
        Check.compare("velocities", after.velocity, before.velocity + kick, speed_error),
    ]


def _quickest_rate(bodies: Bodies, softening: float) -> float:
    """Return how many radians the quickest pair turns or falls in a unit of time."""
    mass = bodies.mass[:, None] + bodies.mass
    distance = np.hypot(np.linalg.norm(bodies.position[:, None] - bodies.position, axis=2), softening)
    speed = np.linalg.norm(bodies.velocity[:, None] - bodies.velocity, axis=2)
    interacts = (mass > 0) & (distance > 0)
    rates = np.sqrt(speed[interacts] ** 2 + mass[interacts] / distance[interacts]) / distance[interacts]
    return float(rates.max(initial=0))
