"""What to frame, from a sample of points."""

import numpy as np
from numpy.typing import NDArray

_FEW = 100


def sphere_around(points: NDArray[np.float32]) -> tuple[list[float], float]:
    """All of a few points; the bulk of many, so that escapers do not shrink the rest to a dot."""
    finite = points[np.isfinite(points).all(axis=1)].astype(float)
    if len(finite) == 0:
        return [0, 0, 0], 1
    if len(finite) <= _FEW:
        centre = finite.mean(axis=0)
        return centre.tolist(), float(np.linalg.norm(finite - centre, axis=1).max()) * 1.3 or 1
    ordered, trim = np.sort(finite, axis=0), len(finite) // 20
    centre = ordered[trim:-trim].mean(axis=0)
    distances = np.sort(np.linalg.norm(finite - centre, axis=1))
    return centre.tolist(), float(distances[len(finite) * 7 // 10 : len(finite) * 19 // 20].mean()) * 1.2 or 1
