"""Following a value smoothly, in video time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Eased:
    """Two lags in series, so its speed never jumps. They are solved exactly, so the frame rate does not matter."""

    def __init__(self, settle_seconds: float, state: Sequence[Sequence[float]] = ()) -> None:
        """`state` is an earlier one's, to carry on from."""
        self._settle_seconds = settle_seconds
        # What was last wanted, and that after each lag.
        self._state = tuple(np.array(each, float) for each in state) if len(state) == 3 else ()

    @property
    def state(self) -> tuple[Any, ...]:
        return tuple(tuple(each.tolist()) for each in self._state)

    @property
    def started(self) -> bool:
        return bool(self._state)

    @property
    def value(self) -> NDArray[np.float64]:
        return self._state[-1]

    def advance(self, seconds: float, wanted: Sequence[float]) -> None:
        """The first value is taken at once. Afterwards, what is wanted is taken to have moved evenly."""
        now = np.array(wanted, float)
        if not self._state:
            self._state = now, now, now
        elif seconds and np.isfinite(now).all():
            before, once, twice = self._state
            span = seconds / self._settle_seconds
            lag, decay = (now - before) / span, math.exp(-span)
            first, second = once - before + lag, twice - before + 2 * lag
            self._state = now, now - lag + first * decay, now - 2 * lag + (second + first * span) * decay
