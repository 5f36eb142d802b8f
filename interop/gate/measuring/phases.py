"""From a target to one for each of its phases, which is timed in a way that leaves its work as it was."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from interop.gate.measuring import harm, splitting, survey, watch
from interop.gate.measuring.splitting import Turn
from interop.gate.measuring.turns import Round
from interop.gate.measuring.watch import Side
from interop.gate.results import frames
from interop.gate.results.run import Phase, Sample
from interop.gate.targets.contract import Harm, Steps, Stretch, Target, Watchable
from interop.gate.targets.driver import Driver

_MIN_TURNS_TO_SEEK, _MIN_TURNS_TO_STALL = 3, 8
_MIN_PHASES_TO_SURVEY = 3  # the second can be early by no more than its own loading
_STALL_RATIO = 1.8
_ROUND_SHARE_AT_A_CLEAR_LOSS = 0.5
_MIN_STEP_PERCENT = 10  # in the ratio of the two sides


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
    sides = watch.watch(target, drivers, threshold_percent, note, may_cut_short=True)
    if sides[-1].was_cut_short:
        round_seconds = _ROUND_SHARE_AT_A_CLEAR_LOSS * longest_round_seconds
        found, (old, new) = _timed_phases(target, drivers, sides, round_seconds, threshold_percent, note)
        if old.seconds / new.seconds < 1 - threshold_percent / 100:
            return found
        note(f"{target.name} lost speed as it was watched, but not in fresh processes")
        sides = watch.watch(target, drivers, threshold_percent, note)
    elif _stalls_more(sides, target.earlier_phases):
        note(f"{target.name} stalled, as it may while a new driver fills its caches")
        sides = watch.watch(target, drivers, threshold_percent, note)
    return _timed_phases(target, drivers, sides, longest_round_seconds, threshold_percent, note)[0]


def _timed_phases(
    target: Watchable,
    drivers: Sequence[Driver],
    sides: Sequence[Side],
    longest_round_seconds: float,
    threshold_percent: float,
    note: Callable[[str], None],
) -> tuple[list[TimedPhase], list[Steps]]:
    """Return the phases of a watch, and the steps of the last one's trial under each driver."""
    first, trials = sides[0], list[list[Steps]]()
    is_on_gpu = all(driver.environment.gl_gpu for driver in drivers)

    def harm_of(
        turns: Sequence[Sequence[Turn]],
        may_be_capped: Sequence[bool],
        timed: Target,
        steps: int,
        step_seconds: float,
    ) -> Harm | None:
        trials.append(harm.trial(timed, Round(steps, step_seconds), drivers))
        return harm.gravest(trials[-1], turns, may_be_capped, is_on_gpu)

    all_cycles = [_cycles_at(phase, first.turns) for phase in target.earlier_phases]
    if not all_cycles:
        all_cycles = splitting.phases(
            [side.turns for side in sides], max(threshold_percent, _MIN_STEP_PERCENT)
        )
    start_up_seconds = max(side.start_up_seconds for side in sides)
    is_surveyed = len(all_cycles) >= _MIN_PHASES_TO_SURVEY and not target.earlier_phases
    surveyed = survey.take(target, drivers[0], first.turns) if is_surveyed else []

    found = []
    for number, cycles in enumerate(all_cycles, start=1):
        is_last, own = number == len(all_cycles), first.turns[cycles.start : cycles.stop]
        turns = [own, *(splitting.counterpart(own, cycles, side.turns) for side in sides[1:])]
        records = [
            _record(side, of_side, number, len(all_cycles))
            for side, of_side in zip(sides, turns, strict=True)
        ]
        if len(all_cycles) > 1:
            note(f"{target.name}: finding {records[0].name}")
        # A cap is tested only at the end of the watch.
        may_be_capped = [side.is_capped or side.has_ended or not is_last for side in sides]
        stretch = Stretch(
            number, cycles.start == 0, is_last, first.has_ended or not is_last, start_up_seconds
        )
        stretch = _filled(stretch, turns)
        stretch = replace(stretch, frame_clock_seconds=survey.seconds_of(stretch, own, surveyed))
        timed = target.timed_in(
            stretch, longest_round_seconds, functools.partial(harm_of, turns, may_be_capped)
        )
        found.append(TimedPhase(timed, records, round(first.running_seconds, 1)))
    return found, trials[-1]


def _stalls_more(sides: Sequence[Side], earlier_phases: Sequence[Phase]) -> bool:
    """Return whether the last side's slowest frames stand out far more than they did under the earlier driver."""
    summaries = [_record(side, side.turns, 1, 1).summary for side in sides]
    if len(sides) == 1:
        summaries = [*(phase.summary for phase in earlier_phases), *summaries]
    if len(summaries) < 2 or len(sides[-1].turns) < _MIN_TURNS_TO_STALL:
        return False
    *earlier, later = (found.fps / (found.low_1_mean_fps or found.fps) if found else 1 for found in summaries)
    return later > _STALL_RATIO * max(earlier)


def _cycles_at(phase: Phase, turns: Sequence[Turn]) -> range:
    """Return the cycles that ran at the time of an earlier run's phase."""
    starts = [turn.started_seconds for turn in turns]
    first, stop = np.searchsorted(starts, [phase.start_seconds, phase.end_seconds]).tolist()
    return range(first, len(turns) if phase.number == phase.count else stop)


def _record(side: Side, turns: Sequence[Turn], number: int, count: int) -> Phase:
    samples = [
        Sample(
            turn.steps.count,
            round(turn.steps.seconds, 9),
            others_share=round(turn.others_share, 3),
            draws=turn.steps.work.draws,
            launches=turn.steps.work.launches,
            frame_ms=[round(ms, 3) for ms in turn.steps.frame_ms],
        )
        for turn in splitting.settled(turns)
    ]
    return Phase(
        number,
        count,
        start_seconds=round(turns[0].started_seconds, 2) if turns else 0,
        end_seconds=round(turns[-1].started_seconds + turns[-1].steps.seconds, 2) if turns else 0,
        program_frames=sum(turn.steps.count for turn in side.turns),
        program_ended=side.has_ended,
        was_cut_short=side.was_cut_short,
        summary=frames.summary(samples),
        turns=list(map(frames.only_slowest, samples)),
    )


def _filled(stretch: Stretch, sides: Sequence[Sequence[Turn]]) -> Stretch:
    """Return the stretch with the place and the length of these turns, if the first side has any."""
    if not sides[0]:
        return stretch
    settled = [splitting.settled(turns) for turns in sides if turns]
    return replace(
        stretch,
        is_brief=len(settled[0]) < _MIN_TURNS_TO_SEEK,
        position=settled[0][0].position,
        frames=min(sum(turn.steps.count for turn in turns) for turns in settled),
        seconds=settled[0][-1].started_seconds - settled[0][0].started_seconds,
        frame_seconds=max(statistics.median(turn.frame_seconds for turn in turns) for turns in settled),
    )
