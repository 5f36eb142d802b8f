"""Finding out whether vsync or a frame limiter sets the pace, by its effect and however the program waits.

Either the program idles, or a pause in a frame costs less than its length or a whole period.
"""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Sequence

from interop.gate.measuring.turns import Round
from interop.gate.targets.contract import Running, Steps
from interop.gate.targets.driver import DriverError

_TEST_FRAMES, _MAX_REPEATS = 16, 2
_SHORTEST_SPUN_MS, _LONGEST_TESTED_MS = 4, 110  # of a program's frame
_MAX_IDLE, _MAX_SLEEP = 0.2, 0.25  # of the time
MAX_SLEEPS = 3  # in a frame, of a limiter. A program that sleeps more often is polling for work that goes on
_NOTABLE_WAIT = 0.04  # of the time. No larger loss can hide in a shorter one
_ABSORBED_COST = 0.7  # of a pause, in its own lengths
_SPIN_CPU_RATIO = 0.92  # by which pauses lower a frame's CPU time, if it spins through the rest of its period
_REFRESH_RATES = (24, 25, 30, 48, 50, 60, 72, 75, 85, 90, 100, 120, 144, 165, 240)
_RATE_TOLERANCE = 0.02  # how near to a screen's rate a cap holds frames
_UNSTEADY_TOLERANCE = 0.08  # how far a busy machine can move their median from it
_PAUSE_SHARE = 0.3  # of a period
_UNCAPPED_COST = (0.25, 2.5)  # of a pause, in its own lengths. Under a cap it is 0, or 1 / _PAUSE_SHARE
_MAX_LATENESS = 0.25  # of a period, for a frame that is in phase
_MIN_IN_PHASE = 0.85  # of the frames


def is_capped(running: Running, round_: Round, steps: Steps, idle_share: float = 0) -> bool:
    """Return whether a cap set the pace of these steps. If they allow for one, further frames are run to test it."""
    if idle_share > _MAX_IDLE or _sleeps_in_each_frame(steps):
        return True
    if not steps.frame_ms:
        return False
    try:
        if _are_too_few_to_tell(steps.frame_ms):
            steps = _test_frames(running, round_, pause_ms=0)
        period_ms = statistics.median(steps.frame_ms)
        is_at_a_screens_rate = _is_at_a_screens_rate(steps.frame_ms)
        may_limit_itself = bool(steps.work.cpu_seconds) and period_ms < _LONGEST_TESTED_MS
        if not (is_at_a_screens_rate or may_limit_itself):
            return False
        pause_ms = _PAUSE_SHARE * period_ms
        paused = _test_frames(running, round_, pause_ms)
        if is_at_a_screens_rate and _shows_a_cap(paused.frame_ms, pause_ms):
            # So few frames can look capped by chance.
            repeats = (_test_frames(running, round_, pause_ms) for _ in range(_MAX_REPEATS))
            if any(_shows_a_cap(repeat.frame_ms, pause_ms) for repeat in repeats):
                return True
    except DriverError as error:
        if not error.is_normal_end:
            raise
        # The program is too short for the test, so its rate alone must decide.
        return bool(_periods_near(statistics.median(steps.frame_ms), _RATE_TOLERANCE))
    if not (may_limit_itself and _absorbs_pauses(steps, paused, pause_ms)):
        return False
    # Pauses may also hide behind another thread's work. Under a limiter they come out of its waiting or spinning.
    if idle_share + steps.waited_share > _NOTABLE_WAIT:
        return True
    return period_ms > _SHORTEST_SPUN_MS and _spins_unseen(running, steps, paused, pause_ms)


def _spins_unseen(running: Running, plain: Steps, paused: Steps, pause_ms: float) -> bool:
    """Return whether pauses saved CPU time. An animation's cost changes as it goes, so later frames must agree."""
    if not _takes_less_cpu(paused, plain):
        return False
    try:
        later = running.advance(_TEST_FRAMES)
    except DriverError as error:
        if not error.is_normal_end:
            raise
        return False
    return _takes_less_cpu(paused, later) and _absorbs_pauses(later, paused, pause_ms)


def _test_frames(running: Running, round_: Round, pause_ms: float) -> Steps:
    """Run the frames of a test. A program is started again only if it ends in them."""
    if not round_.repeats:
        try:
            return running.advance(_TEST_FRAMES, pause_ms)
        except DriverError as error:
            if not error.is_normal_end:
                raise
    running.rewind(_TEST_FRAMES)
    return running.advance(_TEST_FRAMES, pause_ms)


def _sleeps_in_each_frame(steps: Steps) -> bool:
    work = steps.work
    return work.slept_seconds > _MAX_SLEEP * steps.seconds and work.timeouts <= MAX_SLEEPS * steps.count


def _absorbs_pauses(plain: Steps, paused: Steps, pause_ms: float) -> bool:
    """Return whether pauses cost less than their length. A limiter may make up for one in the next frame."""
    # The first frames after a stop owe the limiter no time.
    plain_ms, paused_ms = plain.frame_ms[2:] or plain.frame_ms, paused.frame_ms[2:]
    pairs_ms = [first + second for first, second in zip(paused_ms[0::2], paused_ms[1::2], strict=True)]
    return any(
        average(pairs_ms) - 2 * average(plain_ms) < _ABSORBED_COST * pause_ms
        for average in (statistics.median, statistics.fmean)
    )


def _takes_less_cpu(paused: Steps, plain: Steps) -> bool:
    return paused.work.cpu_seconds / paused.count < _SPIN_CPU_RATIO * plain.work.cpu_seconds / plain.count


def _are_too_few_to_tell(frame_ms: Sequence[float]) -> bool:
    """Return whether one late frame could have moved the median of these away from a screen's rate."""
    shortest_period_ms, longest_period_ms = 1000 / max(_REFRESH_RATES), 1000 / min(_REFRESH_RATES)
    is_in_range = max(frame_ms) > shortest_period_ms / 1.5 and min(frame_ms) < 1.5 * longest_period_ms
    return is_in_range and len(frame_ms) < _TEST_FRAMES


def _is_at_a_screens_rate(frame_ms: Sequence[float]) -> bool:
    period_ms = statistics.median(frame_ms)
    tolerance = min(_RATE_TOLERANCE + _interquartile_range(frame_ms) / period_ms / 2, _UNSTEADY_TOLERANCE)
    return bool(_periods_near(period_ms, tolerance))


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
    if len(values) < 2:
        return 0
    lower, _, upper = statistics.quantiles(values, method="inclusive")
    return upper - lower
