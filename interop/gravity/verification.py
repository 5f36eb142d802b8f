"""Checking a running simulation against the float64 reference."""

import numpy as np

from interop.gravity import reference
from interop.gravity.simulation import Simulation
from interop.results.checks import Check

_SAMPLE, _MOST_PAIRS = 256, 2**25
_TREE_ERROR = 0.04


def check_one_step(simulation: Simulation) -> list[Check]:
    """Takes a step and judges it on a sample of bodies. Orbits are chaotic, so longer runs cannot be compared."""
    dt, softening, units = simulation.dt, simulation.softening, simulation.units
    before = simulation.state(about_origin=True)
    simulation.step()
    after = simulation.state(about_origin=True)
    sample = np.unique(
        np.linspace(0, len(before) - 1, min(max(_MOST_PAIRS // len(before), 8), _SAMPLE)).astype(np.intp)
    )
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
    place_error = speed_error * dt + 4 * rounding * (np.abs(position) + units.length)
    return [
        Check.compare("accelerations", simulation.accelerations()[sample], pull_after, force_error),
        Check.compare("positions", after.position[sample], position, place_error),
        Check.compare("velocities", after.velocity[sample], velocity, speed_error),
    ]
