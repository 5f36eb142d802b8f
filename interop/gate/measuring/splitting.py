"""Splitting the turns of a watch into phases. A cycle is one turn of each side."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from interop.gate.analysis import changes
from interop.gate.targets.contract import Position, Steps

_PHASE_CYCLES, _MIN_PHASE_CYCLES, _PHASE_SHARE = 4, 2, 0.15  # anything shorter is a transition
_SETTLING_CYCLES = 2  # at the start of a phase, which may load and compile
_MIN_LAST_FRAMES = 8  # fewer cannot be timed, and are a program's way out
_MIN_SHARED_BITS = 2 / 3  # of two signatures of one phase
_STEP_RATIO, _MAX_LOAD_CHANGE = 1.5, 0.15


@dataclass(frozen=True)
class Turn:
    position: Position  # at its start
    started_seconds: float  # since the watch began
    steps: Steps
    others_share: float

    @property
    def frame_seconds(self) -> float:
        return self.steps.seconds / self.steps.count


def settled(turns: Sequence[Turn]) -> Sequence[Turn]:
    """Return a phase's turns without its first ones, as far as it can spare them."""
    return turns[min(_SETTLING_CYCLES, len(turns) // 2) :]


def log_fps(turns: Sequence[Turn]) -> changes.Values:
    return -np.log([turn.frame_seconds for turn in turns])


def signature_of(turns: Sequence[Turn]) -> int:
    return functools.reduce(operator.or_, (turn.steps.work.signature for turn in turns))


def are_alike(first: int, second: int) -> bool:
    """Return whether two signatures share most of their shaders, kernels and windows."""
    return (first & second).bit_count() >= _MIN_SHARED_BITS * (first | second).bit_count()


def are_same_work(first: Sequence[Turn], second: Sequence[Turn]) -> bool:
    if first[0].position.process != second[0].position.process:
        return False
    fewer, more = sorted(
        statistics.median(
            (turn.steps.work.draws + turn.steps.work.launches) / turn.steps.count for turn in turns
        )
        for turns in (first, second)
    )
    return are_alike(signature_of(first), signature_of(second)) and more + 1 < _STEP_RATIO * (fewer + 1)


def phases(sides: Sequence[Sequence[Turn]], threshold_percent: float) -> list[range]:
    """Return the cycles of each phase of the first side. There is at least one, and transitions are left out."""
    found: list[range] = []
    for cycles in _by_what_is_in_use(sides[0]):
        cuts = [cycles.start]
        for step in sorted(_steps([turns[cycles.start : cycles.stop] for turns in sides], threshold_percent)):
            if cycles.start + step > cuts[-1] + 1:  # several series show one step, a cycle apart
                cuts.append(cycles.start + step)
        found += itertools.starmap(range, itertools.pairwise([*cuts, cycles.stop]))
    least = _least_cycles(len(sides[0]))
    return [cycles for cycles in found if len(cycles) >= least or cycles is found[-1]]


def has_just_changed(turns: Sequence[Turn]) -> bool:
    last = _by_what_is_in_use(turns)[-1]
    return last.stop < len(turns) or len(last) < _least_cycles(len(turns))


def counterpart(phase: Sequence[Turn], cycles: range, later: Sequence[Turn]) -> Sequence[Turn]:
    """Return the later side's turns in a phase. One that is counted in frames comes at another time there."""
    meanwhile = later[cycles.start : cycles.stop]
    alike = [place for place, turn in enumerate(meanwhile) if not phase or are_same_work(phase, [turn])]
    if 2 * len(alike) > len(meanwhile):
        # The sides pass from phase to phase at slightly different times, so its ends may belong to its neighbours.
        first = alike[0] if cycles.start else 0
        stop = alike[-1] + 1 if cycles.stop < len(later) else len(meanwhile)
        return meanwhile[first:stop]
    return [turn for turn in later if phase and are_same_work(phase, [turn])] or meanwhile


def _least_cycles(total: int) -> int:
    return min(max(round(_PHASE_SHARE * total), _MIN_PHASE_CYCLES), _PHASE_CYCLES)


def _by_what_is_in_use(turns: Sequence[Turn]) -> list[range]:
    """Split the turns where the process, the window, the shaders, the kernels or their use change for good."""

    def are_same(first: range, second: range) -> bool:
        return are_same_work(turns[first.start : first.stop], turns[second.start : second.stop])

    def are_both_short(first: range, second: range) -> bool:
        is_one_process = turns[first.start].position.process == turns[second.start].position.process
        return is_one_process and max(len(first), len(second)) < least

    least = _least_cycles(len(turns))
    steady = _joined([range(cycle, cycle + 1) for cycle in range(len(turns))], are_same)
    parts = _joined(steady, are_both_short)  # what keeps changing is a phase too
    lasting = [part for part in parts if len(part) >= least]
    for last in parts[-1:]:  # it counts however short it is, since it may be what the program came to do
        frames = sum(turn.steps.count for turn in turns[last.start :])
        if last not in lasting and (frames >= _MIN_LAST_FRAMES or not lasting):
            lasting.append(last)
    return _joined(lasting, are_same) or [range(0)]


def _joined(parts: Sequence[range], belong_together: Callable[[range, range], bool]) -> list[range]:
    found = list(parts[:1])
    for previous, part in itertools.pairwise(parts):
        if belong_together(previous, part):
            found[-1] = range(found[-1].start, part.stop)
        else:
            found.append(part)
    return found


def _steps(sides: Sequence[Sequence[Turn]], threshold_percent: float) -> Iterator[int]:
    """Yield the cycles at which the frame time steps, or the ratio of the two sides."""

    def steps_in(values: changes.Values, least_ratio: float) -> Iterator[int]:
        for shift in changes.detect(values, 0).confirmed if len(values) >= changes.MIN_VALUES else ():
            if shift.end is None and abs(shift.size) > math.log(least_ratio):
                yield shift.start

    turns = sides[0]
    others = np.array([turn.others_share for turn in turns])
    for step in steps_in(log_fps(turns), _STEP_RATIO):
        before, after = others[max(step - _PHASE_CYCLES, 0) : step], others[step : step + _PHASE_CYCLES]
        if abs(before.mean() - after.mean()) < _MAX_LOAD_CHANGE:
            yield step
    if len(sides) == 2:
        count = min(map(len, sides))
        yield from steps_in(log_fps(sides[1][:count]) - log_fps(turns[:count]), 1 + threshold_percent / 100)
