"""Showing that the probe is harmless.

The frame clock and short turns make a comparison precise, but a program that waits for time can notice them. So each
way of timing is tried, and compared with the same phase as it ran freely in the watch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from interop.gate.measuring import caps, experiments, splitting
from interop.gate.measuring.splitting import Turn
from interop.gate.measuring.turns import Round
from interop.gate.targets.contract import Harm, Purpose, Steps, Target
from interop.gate.targets.driver import Driver

_NEAR_TURNS = 8  # at the start of a phase, among which the timed frames lie
# How far a frame's work may lie outside its range in those turns. Animation and cold caches move it this much.
_COMMANDS_RATIO, _COMMANDS = 1.25, 0.1
_TIME_RATIO, _TIME_RATIO_WITHOUT_A_CAP, _TIME_SECONDS = 1.5, 2.5, 0.0003
_WAITS = 0.25  # in a frame, that run out where they had been answered
_NOTABLE_WAIT = 0.15  # of the time
_MAX_WORK_BETWEEN_TURNS = 0.15  # of the CPU time in them
_MAX_SECONDS_BETWEEN_TURNS = 0.002  # beyond that, in all
_QUIET_SHARE = 0.15
_SAME_PACE = 0.95


def trial(target: Target, round_: Round, drivers: Sequence[Driver]) -> list[Steps]:
    """Time a round under each driver, as a sample would."""
    groups = [drivers] if target.allows_two_copies else [[driver] for driver in drivers]
    timed = []
    for group in groups:
        with experiments.started(target, group, Purpose.TIMING) as processes:
            experiments.get_ready(processes, round_)
            timed += experiments.advance_in_turns(processes, round_.blocks(0, len(processes)))
    return timed


def gravest(
    timed: Sequence[Steps], sides: Sequence[Sequence[Turn]], may_be_capped: Sequence[bool], is_on_gpu: bool
) -> Harm | None:
    """Return the gravest way in which a trial differs from the watch, on either side."""
    found = {
        difference(steps, turns_seen[:_NEAR_TURNS], is_capped, is_on_gpu)
        for steps, turns_seen, is_capped in zip(timed, sides, may_be_capped, strict=True)
        if turns_seen
    }
    return next((harm for harm in Harm if harm in found), None)


def difference(
    timed: Steps, free: Sequence[Turn], may_be_capped: bool, is_on_gpu: bool = False
) -> Harm | None:
    """Return how these steps differ from turns in which the program ran freely."""

    def bounds(amount: Callable[[Steps], float]) -> tuple[float, float, float]:
        """Return the least of a free frame, the timed frame's, and the most of a free one."""
        free_amounts = [amount(turn.steps) / turn.steps.count for turn in free]
        return min(free_amounts), amount(timed) / timed.count, max(free_amounts)

    def is_within(amount: Callable[[Steps], float], ratio: float, margin: float) -> bool:
        least, found, most = bounds(amount)
        return least / ratio - margin <= found <= most * ratio + margin

    signatures = [splitting.signature_of(free), *(turn.steps.work.signature for turn in free)]
    if not any(splitting.are_alike(timed.work.signature, signature) for signature in signatures):
        return Harm.OTHER_FRAMES
    if not is_within(lambda steps: steps.work.draws, _COMMANDS_RATIO, _COMMANDS):
        return Harm.OTHER_FRAMES
    if not is_within(lambda steps: steps.work.launches, _COMMANDS_RATIO, _COMMANDS):
        return Harm.OTHER_WORK

    _, timeouts, most_timeouts = bounds(lambda steps: steps.work.timeouts)
    fewest_wakeups, wakeups, _ = bounds(lambda steps: steps.work.wakeups)
    if timeouts > most_timeouts + _WAITS and wakeups < fewest_wakeups - _WAITS:
        return Harm.WAITS_RUN_OUT
    # If no cap made it spin or poll, it was waiting for work.
    least_waited = min(_polling_share(turn.steps) for turn in free)
    if not may_be_capped and least_waited > _NOTABLE_WAIT and timed.waited_share < least_waited / 2:
        return Harm.WAITS_RUN_OUT
    ratio = _TIME_RATIO_WITHOUT_A_CAP if may_be_capped else _TIME_RATIO
    least_seconds, cpu_seconds, most_seconds = bounds(lambda steps: steps.work.cpu_seconds)
    if not least_seconds / ratio - _TIME_SECONDS <= cpu_seconds <= most_seconds * _TIME_RATIO + _TIME_SECONDS:
        return Harm.OTHER_WORK
    least_seconds, seconds, _ = bounds(lambda steps: steps.seconds - steps.work.slept_seconds)
    was_quiet = min(turn.others_share for turn in free) < _QUIET_SHARE
    if was_quiet and not may_be_capped and seconds < least_seconds / _TIME_RATIO - _TIME_SECONDS:
        return Harm.OTHER_PACE
    # A GPU's driver spins for a while after a turn. That is harmless if it takes no work out of the frames.
    if is_on_gpu and not may_be_capped and seconds > _SAME_PACE * least_seconds:
        return None
    between_seconds = timed.work.cpu_between_turns_seconds
    if between_seconds > _MAX_WORK_BETWEEN_TURNS * timed.work.cpu_seconds + _MAX_SECONDS_BETWEEN_TURNS:
        return Harm.WORK_BETWEEN_TURNS
    return None


def _polling_share(steps: Steps) -> float:
    """Return the share of the time that it waited, unless that was a short sleep in each frame to spare the CPU."""
    is_polling = steps.work.timeouts > caps.MAX_SLEEPS * steps.count
    return steps.waited_share if is_polling else steps.work.spun_seconds / steps.seconds
