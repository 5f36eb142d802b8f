"""Joining the breakdowns of several turns and processes into one."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from interop.gate.results.run import Part, StageTime
from interop.gate.targets.contract import Breakdown

_MAX_PARTS, _MAX_SOURCES = 200, 16  # that a run stores

Average = Callable[[Sequence[float]], float]


def mean(turns: Sequence[Breakdown]) -> Breakdown:
    """Return the breakdown of all the steps of one process."""
    return _joined(turns, functools.partial(statistics.fmean, weights=[turn.steps for turn in turns]))


def median(repeats: Sequence[Breakdown]) -> Breakdown:
    """Return the median of each figure, so that one stall blames nothing."""
    return _joined(repeats, statistics.median)


def _joined(breakdowns: Sequence[Breakdown], average: Average) -> Breakdown:
    """Average each figure. A stage or a part that a breakdown lacks took no time there."""

    def rounded(values: Sequence[float]) -> float:
        return round(average(values), 4)

    stages = {}
    for stage in dict.fromkeys(stage for breakdown in breakdowns for stage in breakdown.stages):
        times = [breakdown.stages.get(stage, StageTime(0, 0)) for breakdown in breakdowns]
        is_on_device = any(time.device_ms is not None for time in times)
        stages[stage] = StageTime(
            wall_ms=rounded([time.wall_ms for time in times]),
            cpu_ms=rounded([time.cpu_ms for time in times]),
            device_ms=rounded([time.device_ms or 0 for time in times]) if is_on_device else None,
        )

    by_name = [{(part.kind, part.name): part for part in breakdown.parts} for breakdown in breakdowns]
    parts = []
    for key, part in {key: part for found in by_name for key, part in found.items()}.items():
        absent = replace(part, ms=0, count=0, call_ms=0, size_bytes=0)
        repeats = [found.get(key, absent) for found in by_name]
        parts.append(
            replace(
                part,
                ms=rounded([repeat.ms for repeat in repeats]),
                count=rounded([repeat.count for repeat in repeats]),
                call_ms=rounded([repeat.call_ms for repeat in repeats]),
                size_bytes=round(average([repeat.size_bytes for repeat in repeats])),
            )
        )
    return Breakdown(sum(breakdown.steps for breakdown in breakdowns), stages, parts)


def longest_parts(parts: Sequence[Part]) -> list[Part]:
    """Return as many parts and shader sources as a run stores, the longest first."""
    longest = sorted(parts, key=lambda part: part.ms, reverse=True)[:_MAX_PARTS]
    with_source = [part for part in longest if part.source][:_MAX_SOURCES]
    return [part if part in with_source else replace(part, source="") for part in longest]
