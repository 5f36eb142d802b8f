"""Automatic framing and exposure. Both follow a sample of the scene's points, smoothed in video time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interop.demo.render.view import View, project

_FEW_POINTS = 100
_MARGIN = 1.3  # for what lies beyond the bulk
_FIT_MARGIN = 1.38
_ESCAPERS, _TIP = (
    1 / 2000,
    1 / 300,
)  # shares of the points, from an edge inwards. Those between them place that edge

_BINS = 14  # along the picture's shorter side
_OUTERMOST_BIN = 64  # from the centre. Stars further out are counted in it
_USUAL_CROWDING = 21  # around the typical star: the share of all stars, over the share of a square picture
_CORRECTED_SHARE = 0.7  # of the difference, so that a dense scene still looks brighter than a thin one
_EXPOSURE_SETTLE_SECONDS = 0.6

MeterState = tuple[tuple[float], ...]


class LowPass:
    """Two first-order lags in series, so that the output's speed never jumps.

    They are solved exactly, so the frame rate does not matter. With an earlier one's `state`, it continues that.
    """

    def __init__(self, settle_seconds: float, state: Sequence[Sequence[float]] = ()) -> None:
        self._settle_seconds = settle_seconds
        # The last input, and the output of each lag.
        self._stages = tuple(np.array(stage, float) for stage in state) if len(state) == 3 else ()

    @property
    def state(self) -> tuple[Any, ...]:
        return tuple(tuple(stage.tolist()) for stage in self._stages)

    @property
    def started(self) -> bool:
        return bool(self._stages)

    @property
    def value(self) -> NDArray[np.float64]:
        return self._stages[-1]

    def ahead(self, seconds: float) -> NDArray[np.float64]:
        """Return what the value will be by then, at its present speed."""
        _, once, twice = self._stages
        return twice + (once - twice) * (seconds / self._settle_seconds)

    def advance(self, seconds: float, wanted: Sequence[float]) -> None:
        """Take the first input at once. Afterwards, the input is assumed to change linearly between calls."""
        now = np.array(wanted, float)
        if not self._stages:
            self._stages = now, now, now
        elif seconds and np.isfinite(now).all():
            before, once, twice = self._stages
            span = seconds / self._settle_seconds
            lag, decay = (now - before) / span, math.exp(-span)
            first, second = once - before + lag, twice - before + 2 * lag
            self._stages = now, now - lag + first * decay, now - 2 * lag + (second + first * span) * decay


def sphere_around(points: NDArray[np.float32]) -> tuple[list[float], float]:
    """Return a centre and a radius that hold all of a few points, or the bulk of many, without the escapers."""
    finite = points[np.isfinite(points).all(axis=1)].astype(float)
    if len(finite) == 0:
        return [0, 0, 0], 1
    if len(finite) <= _FEW_POINTS:
        centre = finite.mean(axis=0)
        return centre.tolist(), float(np.linalg.norm(finite - centre, axis=1).max()) * _MARGIN or 1
    # The outer twelfth decides, less the outermost hundredth, since tails hold few of the stars.
    ordered, first, last = np.sort(finite, axis=0), len(finite) // 100, len(finite) // 12
    low, high = ordered[first:last].mean(axis=0), np.flipud(ordered)[first:last].mean(axis=0)
    centre = (low + high + np.median(ordered, axis=0)) / 3
    distances = np.sort(np.linalg.norm(finite - centre, axis=1))
    return centre.tolist(), float(distances[len(finite) * 4 // 5 : len(finite) * 49 // 50].mean()) * 1.12 or 1


def fit(
    points: NDArray[np.floating], axes: NDArray[np.float64], slopes: tuple[float, float]
) -> tuple[list[float], float]:
    """Return the centre and the distance from which the points fill the picture, but for escapers.

    `axes` are the picture's right, up and back. `slopes` are those of its side and of its top, seen from the eye.
    """
    right, up, back = axes @ points.T  # rows, since NumPy sorts a row far more quickly than a column
    # Each edge of the picture is a plane through the eye. These tell how far out a point lies across each plane.
    sides, tops = slopes[0] * back, slopes[1] * back
    ordered = np.sort([sides + right, tops + up, sides - right, tops - up, back])
    count = len(points)
    outermost = ordered[:4, count - 1 - int(count * _TIP) : count - int(count * _ESCAPERS)]
    (high, low), depth = outermost.mean(axis=1).reshape(2, 2), ordered[4, count // 2]
    distance = float(((high + low) / slopes).max() / 2 - depth)
    return ([*(high - low) / 2, depth] @ axes).tolist(), max(distance, 0) * _FIT_MARGIN or 1


class ExposureMeter(LowPass):
    """Meters how crowded a sample of the stars is, so the exposure is the same for any count, size and renderer."""

    def __init__(self, state: MeterState = ()) -> None:
        super().__init__(_EXPOSURE_SETTLE_SECONDS, state)

    def measure(self, seconds: float, view: View, sample: NDArray[np.float32]) -> None:
        log_crowding = math.log(_USUAL_CROWDING)
        if len(sample) > _BINS**2:  # fewer are separate points, each with its own brightness
            from_centre = (project(view, sample[:, :3])[0] - np.divide(view.size, 2)) / view.zoom
            in_bins = from_centre * (_BINS / min(view.size)) + _OUTERMOST_BIN
            bins = np.fmin(np.fmax(in_bins, 0), 2 * _OUTERMOST_BIN - 1).astype(int)
            counts = np.bincount(bins[:, 0] * 2 * _OUTERMOST_BIN + bins[:, 1])
            counts = counts[counts > 0]
            log_crowding = float(counts @ np.log(counts * _BINS**2 / len(sample))) / len(sample)
        self.advance(seconds, [log_crowding])

    @property
    def brightness(self) -> float:
        return (_USUAL_CROWDING / math.exp(self.value[0])) ** _CORRECTED_SHARE
