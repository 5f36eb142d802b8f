"""Watching a program as it runs freely.

The sides take long turns, by the real clock. So both are at the same moment of their own time, and meet the same noise.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from interop.gate.measuring import caps, experiments, host, splitting
from interop.gate.measuring.splitting import Turn
from interop.gate.measuring.turns import Round
from interop.gate.targets.contract import WATCH_SECONDS, Position, Purpose, Watchable, Watched
from interop.gate.targets.driver import Driver, DriverError

_CYCLE_SECONDS = 0.5  # in which each side has one turn
_MIN_CYCLES = 2
_NOTE_SECONDS = 5
_MAX_EXTRA_CYCLES = 8  # to see a last phase that has only just begun
_CLEAR_LOSS_CYCLES, _CLEAR_LOSS_PERCENT = 8, 10  # past the threshold
_CONFIRMING_SECONDS = 0.4


@dataclass(frozen=True)
class Side:
    """What one driver's process did. Its turns are in step with the other side's."""

    turns: Sequence[Turn]
    start_up_seconds: float
    has_ended: bool  # by itself
    is_capped: bool  # at the end
    was_cut_short: bool = False  # by a clear loss

    @property
    def running_seconds(self) -> float:
        return _running_seconds(self.turns)


def _running_seconds(turns: Sequence[Turn]) -> float:
    return sum(turn.steps.seconds for turn in turns)


def watch(
    target: Watchable,
    drivers: Sequence[Driver],
    threshold_percent: float,
    note: Callable[[str], None],
    may_cut_short: bool = False,
) -> list[Side]:
    """Let the target run under each driver. A clear loss may cut the default time short, since only a pass needs it."""
    if len(drivers) == 2 and not target.allows_two_copies:
        return [side for driver in drivers for side in watch(target, [driver], threshold_percent, note)]

    seconds = WATCH_SECONDS if target.watch_seconds is None else target.watch_seconds
    loss_percent = threshold_percent + _CLEAR_LOSS_PERCENT
    note(f"Watching {target.name} for {seconds:g} s{' under each driver' if len(drivers) == 2 else ''}")
    all_turns: list[list[Turn]] = [[] for _ in drivers]
    with experiments.started(target, drivers, Purpose.WATCH) as started:
        processes = [running for running in started if isinstance(running, Watched)]
        load = host.Load([pid for running in processes for pid in running.pids])
        began = noted = time.monotonic()
        _run_past(target.skipped, processes)
        extra_cycles, is_cut_short = 0, False
        while not processes[0].has_ended:
            for running, turns in zip(processes, all_turns, strict=True):
                turns += _turn(running, _CYCLE_SECONDS / len(drivers), began, load)
            is_cut_short = (
                may_cut_short
                and target.watch_seconds is None
                and _is_far_slower(all_turns, loss_percent)
                and _is_slower_in_short_turns(processes, all_turns[1][-1], loss_percent)
            )
            if is_cut_short:
                break
            running_seconds = _running_seconds(all_turns[0])
            if running_seconds >= seconds and len(all_turns[0]) >= _MIN_CYCLES:
                extra_cycles += 1
                if extra_cycles > _MAX_EXTRA_CYCLES or not splitting.has_just_changed(all_turns[0]):
                    break
            if time.monotonic() > noted + max(_NOTE_SECONDS, seconds / 10):
                note(f"{target.name}: {running_seconds:.0f} s watched")
                noted = time.monotonic()
        return [
            Side(
                turns,
                (running.start_up().start_ms or 0) / 1000,
                running.has_ended,
                _is_capped(running, turns),
                is_cut_short,
            )
            for running, turns in zip(processes, all_turns, strict=True)
        ]


def _run_past(skipped: Position, processes: Sequence[Watched]) -> None:
    def is_before(running: Watched) -> bool:
        position = running.position
        return not running.has_ended and (
            position.frames < skipped.frames or position.seconds < skipped.seconds
        )

    while any(map(is_before, processes)):
        for running in processes:
            running.run_for(_CYCLE_SECONDS / len(processes))


def _turn(running: Watched, seconds: float, began: float, load: host.Load) -> list[Turn]:
    """Return one turn, or none if the program has ended."""
    load.restart()
    position, started_seconds = running.position, time.monotonic() - began
    steps = running.run_for(seconds)
    return [Turn(position, started_seconds, steps, load.others_share())] if steps.count else []


def _is_capped(running: Watched, turns: Sequence[Turn]) -> bool:
    if running.has_ended or not turns:
        return False
    return caps.is_capped(running, Round(turns[-1].steps.count, turns[-1].frame_seconds), turns[-1].steps)


def _is_far_slower(sides: Sequence[Sequence[Turn]], loss_percent: float) -> bool:
    """Return whether the later side has been far slower throughout the last several seconds, in one phase."""
    if len(sides) < 2 or not _CLEAR_LOSS_CYCLES <= len(sides[0]) == len(sides[1]):
        return False
    old, new = (splitting.log_fps(turns[-_CLEAR_LOSS_CYCLES:]) for turns in sides)
    if np.quantile(new - old, 0.75) > math.log1p(-min(loss_percent, 99) / 100):
        return False
    return len(splitting.phases(sides, loss_percent)[-1]) >= _CLEAR_LOSS_CYCLES


def _is_slower_in_short_turns(processes: Sequence[Watched], last: Turn, loss_percent: float) -> bool:
    """Return whether the loss is there too when both sides meet the very same noise."""
    round_ = Round(math.ceil(_CONFIRMING_SECONDS / last.frame_seconds), last.frame_seconds)
    try:
        old, new = experiments.advance_in_turns(processes, round_.blocks(0, len(processes)))
    except DriverError as error:
        if not error.is_normal_end:
            raise
        return False
    return old.seconds / new.seconds < 1 - loss_percent / 100
