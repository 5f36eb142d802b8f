"""Finding out whether something holds frames to a screen's rate: a pause then costs nothing, or a whole period."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence

TEST_FRAMES = 16
_REFRESH_RATES = (24, 25, 30, 48, 50, 60, 72, 75, 85, 90, 100, 120, 144, 165, 240)
_RATE_TOLERANCE = 0.02  # how near to a screen's rate a cap holds frames
_UNSTEADY_TOLERANCE = 0.08  # how far a busy machine can move their median from it
_PAUSE_SHARE = 0.3  # of a period
_UNCAPPED_COST = (0.25, 2.5)  # of a pause, in its own lengths. Under a cap it is 0, or 1 / _PAUSE_SHARE
_MOST_LATENESS = 0.25  # of a period, for a frame that ends on the beat
_LEAST_ON_THE_BEAT = 0.85  # of the frames


def are_too_few_to_tell(frame_ms: Sequence[float]) -> bool:
    """One late frame can move the median of a few away from a screen's rate."""
    return len(frame_ms) < TEST_FRAMES and min(frame_ms) < 1.5 * 1000 / min(_REFRESH_RATES)


def pause_to_try_ms(frame_ms: Sequence[float]) -> float | None:
    """None if these frames come at no screen's rate."""
    period_ms = statistics.median(frame_ms)
    tolerance = min(_RATE_TOLERANCE + _interquartile_range(frame_ms) / period_ms / 2, _UNSTEADY_TOLERANCE)
    return _PAUSE_SHARE * period_ms if _periods_near(period_ms, tolerance) else None


def is_shown(frame_ms: Sequence[float], pause_ms: float) -> bool:
    """Every second one of these frames was paused."""
    plain, paused = frame_ms[0::2], frame_ms[1::2]
    steady = max(_interquartile_range(plain), _interquartile_range(paused)) < pause_ms / 2
    cost = (statistics.median(paused) - statistics.median(plain)) / pause_ms
    least, most = _UNCAPPED_COST
    periods_ms = _periods_near(pause_ms / _PAUSE_SHARE, _UNSTEADY_TOLERANCE)
    return (steady and not least < cost < most) or any(_keep_the_beat(frame_ms, each) for each in periods_ms)


def _keep_the_beat(frame_ms: Sequence[float], period_ms: float) -> bool:
    """Under vsync a late frame shortens the next, however unsteady they are. With none, every pause shifts the beat."""
    ends = [total_ms / period_ms for total_ms in itertools.accumulate(frame_ms)]
    on_the_beat = max(sum((end - beat) % 1 < _MOST_LATENESS for end in ends) for beat in ends)
    return on_the_beat >= _LEAST_ON_THE_BEAT * len(ends)


def _periods_near(frame_ms: float, tolerance: float) -> list[float]:
    return [1000 / rate for rate in _REFRESH_RATES if abs(frame_ms * rate / 1000 - 1) < tolerance]


def _interquartile_range(values: Sequence[float]) -> float:
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return upper - lower
