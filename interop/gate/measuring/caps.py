"""Finding out whether vsync or a frame limiter sets the pace. A pause then costs nothing, or a whole period."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence

from interop.gate.measuring.turns import Round
from interop.gate.targets.contract import Running, Steps
from interop.gate.targets.driver import DriverError

_TEST_FRAMES = 16
_MAX_SLEEP = 0.25  # of the time. A program that sleeps longer caps its own rate
_REFRESH_RATES = (24, 25, 30, 48, 50, 60, 72, 75, 85, 90, 100, 120, 144, 165, 240)
_RATE_TOLERANCE = 0.02  # how near to a screen's rate a cap holds frames
_UNSTEADY_TOLERANCE = 0.08  # how far a busy machine can move their median from it
_PAUSE_SHARE = 0.3  # of a period
_UNCAPPED_COST = (0.25, 2.5)  # of a pause, in its own lengths. Under a cap it is 0, or 1 / _PAUSE_SHARE
_MAX_LATENESS = 0.25  # of a period, for a frame that is in phase
_MIN_IN_PHASE = 0.85  # of the frames


def is_capped(running: Running, round_: Round, steps: Steps) -> bool:
    """Return whether a cap set the pace of these steps. If they suggest one, further frames are run to test it."""
    if steps.slept_seconds > _MAX_SLEEP * steps.seconds:
        return True

    def test_frames(pause_ms: float) -> list[float]:
        running.rewind(_TEST_FRAMES)
        return running.advance(_TEST_FRAMES, pause_ms).frame_ms

    if not steps.frame_ms:
        return False
    try:
        frame_ms = test_frames(0) if _are_too_few_to_tell(steps.frame_ms) else steps.frame_ms
        pause_ms = _pause_to_try_ms(frame_ms)
        return pause_ms is not None and _shows_a_cap(test_frames(pause_ms), pause_ms)
    except DriverError:
        if round_.repeats or round_.steps >= _TEST_FRAMES:
            raise
        # The program is too short for the test, so its rate alone must decide.
        return bool(_periods_near(statistics.median(steps.frame_ms), _RATE_TOLERANCE))


def _are_too_few_to_tell(frame_ms: Sequence[float]) -> bool:
    """Return whether one late frame could have moved the median of these away from a screen's rate."""
    shortest_period_ms, longest_period_ms = 1000 / max(_REFRESH_RATES), 1000 / min(_REFRESH_RATES)
    is_in_range = max(frame_ms) > shortest_period_ms / 1.5 and min(frame_ms) < 1.5 * longest_period_ms
    return is_in_range and len(frame_ms) < _TEST_FRAMES


def _pause_to_try_ms(frame_ms: Sequence[float]) -> float | None:
    """Return the pause that would show a cap, or None if these frames come at no screen's rate."""
    period_ms = statistics.median(frame_ms)
    tolerance = min(_RATE_TOLERANCE + _interquartile_range(frame_ms) / period_ms / 2, _UNSTEADY_TOLERANCE)
    return _PAUSE_SHARE * period_ms if _periods_near(period_ms, tolerance) else None


def _shows_a_cap(frame_ms: Sequence[float], pause_ms: float) -> bool:
    """Return whether these frames, of which every second one was paused, were held to a screen's rate."""
    plain, paused = frame_ms[0::2], frame_ms[1::2]
    is_steady = max(_interquartile_range(plain), _interquartile_range(paused)) < pause_ms / 2
    cost = (statistics.median(paused) - statistics.median(plain)) / pause_ms
    least, most = _UNCAPPED_COST
    if is_steady and not least < cost < most:
        return True
    periods_ms = _periods_near(pause_ms / _PAUSE_SHARE, _UNSTEADY_TOLERANCE)
    return any(_end_in_phase(frame_ms, period_ms) for period_ms in periods_ms)


def _end_in_phase(frame_ms: Sequence[float], period_ms: float) -> bool:
    """Return whether most frames end at one phase of the period.

    Under vsync a late frame shortens the next, however unsteady they are. With none, every pause shifts the phase.
    """
    ends = [total_ms / period_ms for total_ms in itertools.accumulate(frame_ms)]
    in_phase = max(sum((end - phase) % 1 < _MAX_LATENESS for end in ends) for phase in ends)
    return in_phase >= _MIN_IN_PHASE * len(ends)


def _periods_near(frame_ms: float, tolerance: float) -> list[float]:
    return [1000 / rate for rate in _REFRESH_RATES if abs(frame_ms * rate / 1000 - 1) < tolerance]


def _interquartile_range(values: Sequence[float]) -> float:
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return upper - lower
