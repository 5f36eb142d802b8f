"""Plain float64 NumPy gravity, to judge the device by. Bodies at one point exert no force on each other."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from interop.gravity.bodies import Bodies, Floats

_PAIRS_AT_ONCE = 2**18


def _separations(
    bodies: Bodies, softening: float, targets: NDArray[np.intp]
) -> Iterator[tuple[Floats, Floats]]:
    """For a few targets at a time, the vectors to every source and the softened inverse distances."""
    rows = max(1, _PAIRS_AT_ONCE // len(bodies))
    for first in range(0, len(targets), rows):
        chunk = targets[first : first + rows]
        apart = bodies.position - bodies.position[chunk, None]
        square = np.einsum("tsk,tsk->ts", apart, apart) + softening**2
        square[np.arange(len(chunk)), chunk] = 0
        yield apart, 1 / np.sqrt(np.where(square > 0, square, np.inf))


def accelerations(bodies: Bodies, softening: float, targets: NDArray[np.intp] | None = None) -> Floats:
    chunks = _separations(bodies, softening, np.arange(len(bodies)) if targets is None else targets)
    return np.concatenate(
        [np.einsum("tsk,ts->tk", apart, bodies.mass * inverse**3) for apart, inverse in chunks]
    )


def pull_sizes(bodies: Bodies, softening: float, targets: NDArray[np.intp]) -> Floats:
    """The sum of the sizes of the pulls on each target: what rounding errors scale with where they cancel."""
    chunks = _separations(bodies, softening, targets)
    return np.concatenate([inverse**2 @ bodies.mass for _, inverse in chunks])


def tide_sizes(bodies: Bodies, softening: float) -> Floats:
    """The sum of the sizes of the tides on each body: the inverse square of its dynamical time."""
    chunks = _separations(bodies, softening, np.arange(len(bodies)))
    return np.concatenate([inverse**3 @ bodies.mass for _, inverse in chunks])


def potential_energy(bodies: Bodies, softening: float) -> float:
    chunks = _separations(bodies, softening, np.arange(len(bodies)))
    return float(-bodies.mass @ np.concatenate([inverse @ bodies.mass for _, inverse in chunks]) / 2)
