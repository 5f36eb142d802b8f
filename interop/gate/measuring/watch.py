"""Watching a program as it runs freely, and splitting what it does into phases.

The sides take long turns, by the real clock. So both are at the same moment of their own time, and meet the same noise.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from interop.gate.analysis import changes, watched
from interop.gate.measuring import caps, experiments, host
from interop.gate.measuring.turns import Round
from interop.gate.results import frames
from interop.gate.results.run import Phase, Sample
from interop.gate.targets.contract import WATCH_SECONDS, Position, Purpose, Steps, Watchable, Watched
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status

_CYCLE_SECONDS = 0.5  # in which each side has one turn
_MIN_CYCLES = 2
_NOTE_SECONDS = 5.0
_PHASE_CYCLES, _MIN_PHASE_CYCLES, _PHASE_SHARE = 4, 2, 0.15  # anything shorter is a transition
_MAX_EXTENSION = 0.5  # of the time, to see a last phase that has only just begun
_CLEAR_LOSS_CYCLES = 12
_SETTLING_CYCLES = 2  # at the start of a phase, which may load and compile
_MIN_SHARED_BITS = 2 / 3  # of two signatures of one phase
_STEP_RATIO, _MAX_LOAD_CHANGE = 1.5, 0.15
_EARLY_END_RATIO, _EARLY_END_SECONDS = 2, 2


@dataclass(frozen=True)
class Turn:
    position: Position  # at its start
    started_seconds: float  # since the watch began
    steps: Steps
    others_share: float

    @property
    def frame_seconds(self) -> float:
        return self.steps.seconds / self.steps.count

    def as_sample(self) -> Sample:
        steps = self.steps
        return Sample(
            steps.count,
            round(steps.seconds, 9),
            others_share=round(self.others_share, 3),
            draws=steps.work.draws,
            launches=steps.work.launches,
            frame_ms=[round(ms, 3) for ms in steps.frame_ms],
        )


@dataclass(frozen=True)
class Watch:
    """The turns of each driver, in step with each other."""

    sides: Sequence[Sequence[Turn]]
    seconds: float
    has_ended: bool  # the program ended by itself
    is_capped: Sequence[bool]  # at the end, under each driver
    shows_a_clear_loss: bool = False

    def turns_in(self, cycles: range) -> list[Sequence[Turn]]:
        return [turns[cycles.start : cycles.stop] for turns in self.sides]

    def cycles_of(self, phase: Phase) -> range:
        """Return the cycles that ran at the time of an earlier run's phase."""
        starts = [turn.started_seconds for turn in self.sides[0]]
        first, stop = np.searchsorted(starts, [phase.start_seconds, phase.end_seconds]).tolist()
        return range(first, len(starts) if phase.number == phase.count else stop)

    def phase(self, cycles: range, number: int, count: int, turns: Sequence[Turn]) -> Phase:
        """Return the record of a phase under the driver that had these turns in it."""
        starts = [*(turn.started_seconds for turn in self.sides[0]), self.seconds]
        samples = [turn.as_sample() for turn in settled(turns)]
        return Phase(
            number,
            count,
            start_seconds=round(starts[cycles.start], 1),
            end_seconds=round(starts[cycles.stop], 1),
            summary=frames.summary(samples),
            turns=list(map(frames.only_slowest, samples)),
        )


def settled(turns: Sequence[Turn]) -> Sequence[Turn]:
    """Return a phase's turns without its first ones, as far as it can spare them."""
    return turns[min(_SETTLING_CYCLES, len(turns) // 2) :]


def watch(
    target: Watchable, drivers: Sequence[Driver], threshold_percent: float, note: Callable[[str], None]
) -> Watch:
    """Watch the target under each driver. The default time is cut short by a clear loss, since only a pass needs it."""
    if len(drivers) == 2 and not target.allows_two_copies:
        first, second = (watch(target, [driver], threshold_percent, note) for driver in drivers)
        cycles = min(len(first.sides[0]), len(second.sides[0]))
        return Watch(
            [first.sides[0][:cycles], second.sides[0][:cycles]],
            min(first.seconds, second.seconds),
            first.has_ended or second.has_ended,
            [*first.is_capped, *second.is_capped],
        )

    seconds = WATCH_SECONDS if target.watch_seconds is None else target.watch_seconds
    clear_loss_percent = watched.limit_percent(threshold_percent, drivers[0].environment)
    note(f"Watching {target.name} for {seconds:g} s")
    sides: list[list[Turn]] = [[] for _ in drivers]
    with experiments.started(target, drivers, Purpose.WATCH) as started:
        processes = [running for running in started if isinstance(running, Watched)]
        began, next_note_seconds = time.monotonic(), _NOTE_SECONDS
        while True:
            cycle = [_turn(running, _CYCLE_SECONDS / len(drivers), began) for running in processes]
            if all(cycle):
                for turns, turn in zip(sides, filter(None, cycle), strict=True):
                    turns.append(turn)
            elapsed = time.monotonic() - began
            if any(running.has_ended for running in processes):
                _require_no_early_end(target, drivers, processes, began, seconds)
                return Watch(sides, elapsed, has_ended=True, is_capped=[False] * len(drivers))
            has_clear_loss = _has_clear_loss(sides, clear_loss_percent)
            is_over = elapsed >= seconds and (
                _ends_in_a_phase(sides) or elapsed >= (1 + _MAX_EXTENSION) * seconds
            )
            if (is_over and len(sides[0]) >= _MIN_CYCLES) or (
                has_clear_loss and target.watch_seconds is None
            ):
                break
            if elapsed > next_note_seconds:
                note(f"{target.name}: {elapsed:.0f} s watched")
                next_note_seconds += max(_NOTE_SECONDS, seconds / 10)
        is_capped = [
            caps.is_capped(running, Round(turns[-1].steps.count, turns[-1].frame_seconds), turns[-1].steps)
            for running, turns in zip(processes, sides, strict=True)
        ]
    return Watch(sides, elapsed, has_ended=False, is_capped=is_capped, shows_a_clear_loss=has_clear_loss)


def _turn(running: Watched, seconds: float, began: float) -> Turn | None:
    """Return a turn, or None if the process showed no frame in it."""
    load = host.Load(running.pids)
    position, started_seconds = running.position, time.monotonic() - began
    steps = running.run_for(seconds)
    return Turn(position, started_seconds, steps, load.others_share()) if steps.count else None


def _require_no_early_end(
    target: Watchable, drivers: Sequence[Driver], processes: Sequence[Watched], began: float, seconds: float
) -> None:
    """Raise an error if the later side has ended, and the earlier goes on for far more frames and far longer."""
    earlier, later = processes[0], processes[-1]
    ended_seconds = time.monotonic() - began
    far_later_seconds = _EARLY_END_RATIO * ended_seconds + _EARLY_END_SECONDS
    while not earlier.has_ended and later.has_ended:
        earlier.run_for(_CYCLE_SECONDS)
        elapsed = time.monotonic() - began
        if elapsed > far_later_seconds and earlier.position.frames > _EARLY_END_RATIO * later.position.frames:
            what = f"the program {target.name} ended after {ended_seconds:.1f} s, and goes on under the earlier driver"
            raise DriverError(drivers[-1], Status.ERROR, what, may_be_chance=True)
        if elapsed > max(seconds, far_later_seconds):
            return


def _has_clear_loss(sides: Sequence[Sequence[Turn]], loss_percent: float) -> bool:
    """Return whether the later side has been far slower throughout the last several seconds, in one phase."""
    if len(sides) < 2 or len(sides[0]) < _CLEAR_LOSS_CYCLES:
        return False
    log_ratios = _log_fps(sides[1]) - _log_fps(sides[0])
    is_far_slower = np.quantile(log_ratios[-_CLEAR_LOSS_CYCLES:], 0.75) < math.log1p(
        -min(loss_percent, 99) / 100
    )
    last = phases(sides, loss_percent)[-1]
    return bool(is_far_slower) and len(last) >= _CLEAR_LOSS_CYCLES and last.stop == len(log_ratios)


def _ends_in_a_phase(sides: Sequence[Sequence[Turn]]) -> bool:
    return bool(sides[0]) and _by_what_is_in_use(sides[0])[-1].stop == len(sides[0])


def _log_fps(turns: Sequence[Turn]) -> changes.Values:
    return -np.log([turn.frame_seconds for turn in turns])


def _commands_per_frame(turns: Sequence[Turn]) -> float:
    return statistics.median(
        (turn.steps.work.draws + turn.steps.work.launches) / turn.steps.count for turn in turns
    )


def signature_of(turns: Sequence[Turn]) -> int:
    return functools.reduce(operator.or_, (turn.steps.work.signature for turn in turns))


def are_alike(first: int, second: int) -> bool:
    """Return whether two signatures share most of their shaders, kernels and windows."""
    return (first & second).bit_count() >= _MIN_SHARED_BITS * (first | second).bit_count()


def phases(sides: Sequence[Sequence[Turn]], threshold_percent: float) -> list[range]:
    """Return the cycles of each phase. There is at least one, and the transitions between them are left out."""
    found: list[range] = []
    for cycles in _by_what_is_in_use(sides[0]):
        cuts = [cycles.start]
        for step in sorted(_steps([turns[cycles.start : cycles.stop] for turns in sides], threshold_percent)):
            if cycles.start + step > cuts[-1] + 1:  # several series show one step, a cycle apart
                cuts.append(cycles.start + step)
        found += itertools.starmap(range, itertools.pairwise([*cuts, cycles.stop]))
    least = _least_cycles(len(sides[0]))
    return [cycles for cycles in found if len(cycles) >= least or cycles is found[-1]]


def _least_cycles(total: int) -> int:
    return min(max(round(_PHASE_SHARE * total), _MIN_PHASE_CYCLES), _PHASE_CYCLES)


def _by_what_is_in_use(turns: Sequence[Turn]) -> list[range]:
    """Split the turns where the process, the window, the shaders, the kernels or their use change for good."""

    def is_same(first: range, second: range) -> bool:
        if turns[first.start].position.process != turns[second.start].position.process:
            return False
        both = [turns[part.start : part.stop] for part in (first, second)]
        fewer, more = sorted(map(_commands_per_frame, both))
        return are_alike(*map(signature_of, both)) and more + 1 < _STEP_RATIO * (fewer + 1)

    def joined(parts: Sequence[range], belong_together: Callable[[range, range], bool]) -> list[range]:
        found = list(parts[:1])
        for previous, part in itertools.pairwise(parts):
            if belong_together(previous, part):
                found[-1] = range(found[-1].start, part.stop)
            else:
                found.append(part)
        return found

    def are_both_short(first: range, second: range) -> bool:
        is_one_process = turns[first.start].position.process == turns[second.start].position.process
        return is_one_process and max(len(first), len(second)) < least

    least = _least_cycles(len(turns))
    steady = joined([range(cycle, cycle + 1) for cycle in range(len(turns))], is_same)
    parts = joined(steady, are_both_short)  # what keeps changing is a phase too
    return joined([part for part in parts if len(part) >= least], is_same) or parts[-1:] or [range(0)]


def _steps(sides: Sequence[Sequence[Turn]], threshold_percent: float) -> Iterator[int]:
    """Yield the cycles at which the frame time steps, or the ratio of the two sides."""

    def steps_in(values: changes.Values, least_ratio: float) -> Iterator[int]:
        for shift in changes.detect(values, 0).confirmed if len(values) >= changes.MIN_VALUES else ():
            if shift.end is None and abs(shift.size) > math.log(least_ratio):
                yield shift.start

    turns = sides[0]
    others = np.array([turn.others_share for turn in turns])
    for step in steps_in(_log_fps(turns), _STEP_RATIO):
        before, after = others[max(step - _PHASE_CYCLES, 0) : step], others[step : step + _PHASE_CYCLES]
        if abs(before.mean() - after.mean()) < _MAX_LOAD_CHANGE:
            yield step
    if len(sides) == 2:
        yield from steps_in(_log_fps(sides[1]) - _log_fps(turns), 1 + threshold_percent / 100)
