"""A program under `soak`: frames without end, read off in windows."""

from __future__ import annotations

import psutil

from interop.gate.targets.program import breakdown, planning
from interop.gate.targets.program.process import Process
from interop.gate.targets.scene.messages import SoakReading
from interop.sharing.checks import Status
from interop.system import heap

_TURNS_A_WINDOW = 4


def begin(running: Process) -> None:
    running.begin()
    if not running.latest:
        raise running.failure(Status.BAD_INPUT, "shows no frames and ends by itself, so it cannot be soaked")
    for _ in range(planning.SKIP if running.program.skip is None else running.program.skip):
        running.advance(1)


def window(running: Process, seconds: float) -> SoakReading:
    """Each stage's best turn counts, since stalls only ever add."""
    turns = [running.profile(1)]
    while (taken_ns := sum(ns for turn in turns for ns in turn.frame_ns)) < 1e9 * seconds:
        frame_ns = taken_ns / sum(len(turn.frame_ns) for turn in turns)
        count = max(round(1e9 * seconds / _TURNS_A_WINDOW / frame_ns), 1)
        turns.append(running.profile(count))
    timed = [breakdown.stage_times(breakdown.of_turns([turn])) for turn in turns]
    stage_ms = {stage: min(each[stage].wall_ms for each in timed if stage in each) for stage in timed[-1]}
    try:
        process = psutil.Process(running.pid)
        resources = {
            "memory_bytes": heap.own_memory_bytes(running.pid) or process.memory_info().rss,
            "descriptors": process.num_fds(),
            "threads": process.num_threads(),
        }
    except psutil.Error:
        raise running.failure(Status.CRASH, f"vanished after frame {running.frame}") from None
    return SoakReading(running.frame, turns[-1].counts.launches, stage_ms, resources)
