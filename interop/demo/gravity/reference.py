"""Plain float64 NumPy gravity, to judge the device by. Bodies at one point exert no force on each other."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from interop.demo.gravity.bodies import Bodies, Floats, Indices

_PAIRS_AT_ONCE, _MAX_PAIRS_IN_MEMORY = 2**18, 2**21


def _summed(
    bodies: Bodies,
    softening: float,
    targets: Indices | None,
    sum_up: Callable[[Floats, Floats], Floats],
) -> Floats:
    """Call `sum_up` for a few targets at a time, with the vectors to every source and the inverse distances."""

    def of_chunk(chunk: Indices) -> Floats:
        apart = bodies.position - bodies.position[chunk, None]
        square = np.einsum("tsk,tsk->ts", apart, apart) + softening**2
        square[np.arange(len(chunk)), chunk] = 0
        return sum_up(apart, 1 / np.sqrt(np.where(square > 0, square, np.inf)))

    targets = np.arange(len(bodies)) if targets is None else targets
    rows = max(1, _PAIRS_AT_ONCE // len(bodies))
    chunks = [targets[first : first + rows] for first in range(0, len(targets), rows)]
    threads = min(os.cpu_count() or 1, max(_MAX_PAIRS_IN_MEMORY // (rows * len(bodies)), 1))
    if len(chunks) == 1:
        return of_chunk(targets)
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(of_chunk, chunks)))


def accelerations(bodies: Bodies, softening: float, targets: Indices | None = None) -> Floats:
    def sum_up(apart: Floats, inverse: Floats) -> Floats:
        return np.einsum("tsk,ts->tk", apart, bodies.mass * inverse**3)

    return _summed(bodies, softening, targets, sum_up)


def pull_sizes(bodies: Bodies, softening: float, targets: Indices) -> Floats:
    """Return the sum of the magnitudes of the pulls on each target, which rounding errors scale with."""
    return _summed(bodies, softening, targets, lambda _, inverse: inverse**2 @ bodies.mass)


def tide_sizes(bodies: Bodies, softening: float) -> Floats:
    """Return the sum of the magnitudes of the tides on each body: the inverse square of its dynamical time."""
    return _summed(bodies, softening, None, lambda _, inverse: inverse**3 @ bodies.mass)


def potential_energy(bodies: Bodies, softening: float) -> float:
    potentials = _summed(bodies, softening, None, lambda _, inverse: inverse @ bodies.mass)
    return float(-bodies.mass @ potentials / 2)
