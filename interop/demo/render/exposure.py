"""Automatic exposure, metered on a sample of the stars: so it is the same for any count, size and renderer."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from interop.demo.render import reference
from interop.demo.render.easing import Eased
from interop.demo.render.view import View

_BINS = 14  # along the picture's shorter side
_REACH_BINS = 64  # from the centre. Stars further out fall in the outermost bins
_USUAL_CROWDING = 21  # around the typical star: the share of all stars, over the share of a square picture
_CORRECTED = 0.7  # of the difference, so that a dense scene still looks brighter than a thin one
_SETTLE_SECONDS = 0.6

MeterState = tuple[tuple[float], ...]


class Meter:
    def __init__(self, state: MeterState = ()) -> None:
        self._log_crowding = Eased(_SETTLE_SECONDS, state)

    @property
    def state(self) -> MeterState:
        return self._log_crowding.state

    def advance(self, seconds: float, view: View, sample: NDArray[np.float32]) -> None:
        if len(sample) <= _BINS**2:  # separate points, each with its own brightness
            self._log_crowding.advance(seconds, [math.log(_USUAL_CROWDING)])
            return
        places = (reference.project(view, sample[:, :3])[0] - np.divide(view.size, 2)) / view.zoom
        in_bins = np.nan_to_num(places) * (_BINS / min(view.size))
        bins = np.floor(np.clip(in_bins, -_REACH_BINS, _REACH_BINS - 1)).astype(int) + _REACH_BINS
        counts = np.bincount(bins[:, 0] * 2 * _REACH_BINS + bins[:, 1])
        counts = counts[counts > 0]
        self._log_crowding.advance(
            seconds, [float(counts @ np.log(counts * _BINS**2 / len(sample))) / len(sample)]
        )

    @property
    def brightness(self) -> float:
        return (_USUAL_CROWDING / math.exp(self._log_crowding.value[0])) ** _CORRECTED
