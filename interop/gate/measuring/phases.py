"""From a target to one for each of its phases, which is timed by a method that leaves its work as it was.

The frame clock and short turns make a comparison precise, but a program that waits for time can notice them. So each
method is tried, and compared with the same phase as it ran freely in the watch.
"""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from interop.gate.measuring import experiments, watch
from interop.gate.measuring.turns import Round
from interop.gate.measuring.watch import Turn, Watch
from interop.gate.results.run import Phase
from interop.gate.targets.contract import Harm, Purpose, Steps, Stretch, Target, Watchable
from interop.gate.targets.driver import Driver

_MIN_TURNS_TO_SEEK = 3
_NEAR_TURNS = 8  # at the start of a phase, among which the timed frames lie
_ROUND_SHARE_AT_A_CLEAR_LOSS = 0.25
_MIN_STEP_PERCENT = 10  # in the ratio of the two sides
# How far a frame's work may lie outside its range in those turns. Animation and cold caches move it this much.
_COMMANDS_RATIO, _COMMANDS = 1.25, 0.1
_TIME_RATIO, _TIME_RATIO_WITHOUT_A_CAP, _TIME_SECONDS = 1.5, 2.5, 0.0003
_WAITS = 0.25  # in a frame, that run out where they had been answered
_NOTABLE_WAIT = 0.15  # of the time
_MAX_WORK_BETWEEN_TURNS, _MAX_SECONDS_BETWEEN_TURNS = (
    0.15,
    0.002,
)  # of the CPU time in them, and beyond that in all
_QUIET_SHARE = 0.15


@dataclass(frozen=True)
class TimedPhase:
    target: Target  # whose round lies in the phase
    records: Sequence[Phase] = ()  # for each driver, if it was watched
    watched_seconds: float | None = None


def of(
    target: Target,
    drivers: Sequence[Driver],
    longest_round_seconds: float,
    threshold_percent: float,
    note: Callable[[str], None],
) -> list[TimedPhase]:
    """Fit the target to the drivers, and return its phases. Those of an earlier run are kept, so that they compare."""
    target = target.fitted(drivers, longest_round_seconds)
    if not (isinstance(target, Watchable) and target.needs_watch):
        return [TimedPhase(target)]
    seen = watch.watch(target, drivers, threshold_percent, note)
    if seen.shows_a_clear_loss:
        longest_round_seconds *= _ROUND_SHARE_AT_A_CLEAR_LOSS
    all_cycles = list(map(seen.cycles_of, target.earlier_phases))
    if not all_cycles:
        all_cycles = watch.phases(seen.sides, max(threshold_percent, _MIN_STEP_PERCENT))
        all_cycles = [
            *(cycles for cycles in all_cycles[:-1] if _is_timed(target, seen, cycles)),
            all_cycles[-1],
        ]
    found = []
    for number, cycles in enumerate(all_cycles, start=1):
        sides = seen.turns_in(cycles)
        records = [seen.phase(cycles, number, len(all_cycles), turns_seen) for turns_seen in sides]
        if len(all_cycles) > 1:
            note(f"{target.name}: finding {records[0].name}")
        is_last = number == len(all_cycles)
        may_be_capped = seen.is_capped if is_last and not seen.has_ended else [True] * len(drivers)
        harm_of = functools.partial(_harm, drivers=drivers, sides=sides, may_be_capped=may_be_capped)
        stretch = _stretch(seen, cycles, number, is_last)
        found.append(
            TimedPhase(
                target.timed_in(stretch, longest_round_seconds, harm_of), records, round(seen.seconds, 1)
            )
        )
    return found


def _is_timed(target: Watchable, seen: Watch, cycles: range) -> bool:
    """Return whether the phase goes on past the frames that the user has said to skip."""
    last = seen.sides[0][cycles.stop - 1]
    return last.position.frames + last.steps.count > target.skipped_frames


def _stretch(seen: Watch, cycles: range, number: int, is_last: bool) -> Stretch:
    sides = [watch.settled(turns_seen) for turns_seen in seen.turns_in(cycles)]
    if not sides[0]:
        return Stretch(number, is_first=True, is_last=is_last, ends=True)
    return Stretch(
        number,
        is_first=cycles.start == 0,
        is_last=is_last,
        ends=seen.has_ended or not is_last,
        is_brief=len(sides[0]) < _MIN_TURNS_TO_SEEK,
        position=sides[0][0].position,
        frames=min(sum(turn.steps.count for turn in turns_seen) for turns_seen in sides),
        seconds=sides[0][-1].started_seconds - sides[0][0].started_seconds,
        frame_seconds=max(
            statistics.median(turn.frame_seconds for turn in turns_seen) for turns_seen in sides
        ),
    )


def _harm(
    target: Target,
    round_steps: int,
    step_seconds: float,
    *,
    drivers: Sequence[Driver],
    sides: Sequence[Sequence[Turn]],
    may_be_capped: Sequence[bool],
) -> Harm | None:
    """Time a round as a sample would, and return the gravest way in which it differs from the watch."""
    round_ = Round(round_steps, step_seconds)
    groups = [drivers] if target.allows_two_copies else [[driver] for driver in drivers]
    timed = []
    for group in groups:
        with experiments.started(target, group, Purpose.TIMING) as processes:
            experiments.get_ready(processes, round_)
            timed += experiments.advance_in_turns(processes, round_.blocks(0, len(processes)))
    found = {
        difference(steps, turns_seen[:_NEAR_TURNS], is_capped)
        for steps, turns_seen, is_capped in zip(timed, sides, may_be_capped, strict=True)
        if turns_seen
    }
    return next((harm for harm in Harm if harm in found), None)


def difference(timed: Steps, free: Sequence[Turn], may_be_capped: bool) -> Harm | None:
    """Return how these steps differ from turns in which the program ran freely."""

    def bounds(amount: Callable[[Steps], float]) -> tuple[float, float, float]:
        """Return the least of a free frame, the timed frame's, and the most of a free one."""
        free_amounts = [amount(turn.steps) / turn.steps.count for turn in free]
        return min(free_amounts), amount(timed) / timed.count, max(free_amounts)

    def is_within(amount: Callable[[Steps], float], ratio: float, margin: float) -> bool:
        least, found, most = bounds(amount)
        return least / ratio - margin <= found <= most * ratio + margin

    signatures = [watch.signature_of(free), *(turn.steps.work.signature for turn in free)]
    if not any(watch.are_alike(timed.work.signature, signature) for signature in signatures):
        return Harm.OTHER_FRAMES
    if not is_within(lambda steps: steps.work.draws, _COMMANDS_RATIO, _COMMANDS):
        return Harm.OTHER_FRAMES
    if not is_within(lambda steps: steps.work.launches, _COMMANDS_RATIO, _COMMANDS):
        return Harm.OTHER_WORK

    _, timeouts, most_timeouts = bounds(lambda steps: steps.work.timeouts)
    fewest_wakeups, wakeups, _ = bounds(lambda steps: steps.work.wakeups)
    if timeouts > most_timeouts + _WAITS and wakeups < fewest_wakeups - _WAITS:
        return Harm.WAITS_RUN_OUT
    # If no cap made it wait, it was waiting for work.
    least_waited = min(turn.steps.waited_share for turn in free)
    if not may_be_capped and least_waited > _NOTABLE_WAIT and timed.waited_share < least_waited / 2:
        return Harm.WAITS_RUN_OUT
    ratio = _TIME_RATIO_WITHOUT_A_CAP if may_be_capped else _TIME_RATIO
    least_seconds, cpu_seconds, most_seconds = bounds(lambda steps: steps.work.cpu_seconds)
    if not least_seconds / ratio - _TIME_SECONDS <= cpu_seconds <= most_seconds * _TIME_RATIO + _TIME_SECONDS:
        return Harm.OTHER_WORK
    least_seconds, seconds, _ = bounds(lambda steps: steps.seconds)
    was_quiet = min(turn.others_share for turn in free) < _QUIET_SHARE
    if was_quiet and not may_be_capped and seconds < least_seconds / _TIME_RATIO - _TIME_SECONDS:
        return Harm.OTHER_PACE
    between_seconds = timed.work.cpu_between_turns_seconds
    if between_seconds > _MAX_WORK_BETWEEN_TURNS * timed.work.cpu_seconds + _MAX_SECONDS_BETWEEN_TURNS:
        return Harm.WORK_BETWEEN_TURNS
    return None
