"""What to frame, from a sample of points."""

import numpy as np
from numpy.typing import NDArray

_FEW = 100
_MARGIN = 1.3  # the camera lags behind a system that grows


def sphere_around(points: NDArray[np.float32]) -> tuple[list[float], float]:
    """All of a few points; the bulk of many, so that escapers do not shrink the rest to a dot."""
    finite = points[np.isfinite(points).all(axis=1)].astype(float)
    if len(finite) == 0:
        return [0, 0, 0], 1
    if len(finite) <= _FEW:
        centre = finite.mean(axis=0)
        return centre.tolist(), float(np.linalg.norm(finite - centre, axis=1).max()) * 1.3 or 1
    # The outer twentieths decide, but for the last hundredths: tails hold few of the stars.
    ordered, first, last = np.sort(finite, axis=0), len(finite) // 100, len(finite) // 12
    low, high = ordered[first:last].mean(axis=0), np.flipud(ordered)[first:last].mean(axis=0)
    centre = (low + high + np.median(ordered, axis=0)) / 3
    distances = np.sort(np.linalg.norm(finite - centre, axis=1))
    return centre.tolist(), float(distances[len(finite) * 4 // 5 : len(finite) * 49 // 50].mean()) * 1.12 or 1


def fit(
    points: NDArray[np.floating], axes: NDArray[np.float64], slopes: tuple[float, float]
) -> tuple[list[float], float]:
    """The centre and the distance from which the bulk of the points fills the picture.

    `axes` are the picture's right, up and back. `slopes` are those of its side and of its top, seen from the eye.
    """
    seen = axes @ points.T  # a row for each axis, which NumPy goes along far more quickly than a column
    ordered, outer = np.sort(seen), slice(len(points) // 500, len(points) // 60 + 1)
    centre = (ordered[:, outer] + np.fliplr(ordered)[:, outer]).mean(axis=1) / 2
    centre[2] = ordered[2, len(points) // 2]
    right, up, back = seen - centre[:, np.newaxis]
    needed = back + np.maximum(np.abs(right) / slopes[0], np.abs(up) / slopes[1])
    return (centre @ axes).tolist(), float(np.flipud(np.sort(needed))[outer].mean()) * _MARGIN or 1
