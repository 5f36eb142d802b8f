"""Spending a time budget on workloads: under one driver in even shares, and under two until each result is clear.

Both schedules yield a workload's progress after each step, so that Ctrl-C loses only the step under way. They go
round the workloads, so that a slow spell of the machine falls on all of them.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from interop.analysis import scene, verdicts
from interop.bench import sampler
from interop.bench.driver import Driver
from interop.bench.sampler import Progress
from interop.bench.workloads.contract import Workload
from interop.results.outcomes import Verdict

Note = Callable[[str], None]

SAMPLE_SECONDS = 0.5
_LONGEST_SAMPLE_SECONDS = 10
_START_SECONDS = 1  # of a fresh process, roughly
_SAMPLES_WANTED, _LEAST_SAMPLES = 8, 2
_PAIRS_WANTED = 24


@dataclass(frozen=True)
class _Turn:
    """A workload that waits to be sampled again."""

    progress: Progress
    cost_seconds: float = 0  # of its last sample
    looks: Sequence[int] = ()  # the counts of pairs at which it may stop


def _sampled(turn: _Turn, seconds: float) -> _Turn:
    started = time.monotonic()
    progress = sampler.sample(turn.progress, seconds)
    return _Turn(progress, time.monotonic() - started, turn.looks)


def alone(
    driver: Driver, workloads: Sequence[Workload], budget_seconds: float, note: Note, traced: bool = False
) -> Iterator[Progress]:
    deadline = time.monotonic() + budget_seconds
    even_share_seconds = budget_seconds / len(workloads) / _SAMPLES_WANTED - _START_SECONDS
    sample_seconds = min(max(even_share_seconds, SAMPLE_SECONDS), _LONGEST_SAMPLE_SECONDS)
    queue = []
    for workload in workloads:
        note(f"Checking {workload.name}")
        progress = sampler.inspect(workload, [driver], math.inf, traced)
        yield progress
        if progress.works:
            queue.append(_Turn(progress))

    while queue:
        turn = queue.pop(0)
        count = len(turn.progress.measurements[0].samples)
        is_owed = count < _LEAST_SAMPLES and turn.cost_seconds < _LONGEST_SAMPLE_SECONDS
        if not is_owed and time.monotonic() + turn.cost_seconds >= deadline:
            continue
        turn = _sampled(turn, sample_seconds)
        yield turn.progress
        if turn.progress.works:
            (measured,) = turn.progress.measurements
            latest = measured.samples[-1]
            note(f"{measured.name}: process {count + 1}, {latest.frames / latest.seconds:,.1f} FPS")
            queue.append(turn)


def in_pairs(
    before: Driver,
    after: Driver,
    workloads: Sequence[Workload],
    budget_seconds: float,
    threshold_percent: float,
    note: Note,
) -> Iterator[Progress]:
    """A workload that is settled early leaves its time to the others."""
    deadline, share_seconds = time.monotonic() + budget_seconds, budget_seconds / len(workloads)
    # Under a very slow driver, shorter rounds leave room for enough pairs.
    longest_round_seconds = max(share_seconds / _PAIRS_WANTED, SAMPLE_SECONDS)
    queue = []
    for workload in workloads:
        note(f"Checking {workload.name}")
        progress = sampler.inspect(workload, [before, after], longest_round_seconds)
        yield progress
        if progress.works and not scene.without_timing(*progress.measurements):
            queue.append(_Turn(progress))
    rule = verdicts.Rule(threshold_percent, verdicts.LIVE_LOOKS, scenes=len(queue))

    while queue:
        turn = queue.pop(0)
        pairs = len(turn.progress.measurements[0].samples)
        has_time = pairs < verdicts.LEAST_PAIRS or time.monotonic() + turn.cost_seconds < deadline
        if has_time:
            turn = _sampled(turn, SAMPLE_SECONDS)
            pairs += 1
            yield turn.progress
            if not turn.progress.works:
                continue
            if pairs == 1:
                turn = _Turn(
                    turn.progress, turn.cost_seconds, verdicts.early_looks(share_seconds / turn.cost_seconds)
                )
            if pairs not in turn.looks:
                queue.append(turn)
                continue

        old, new = turn.progress.measurements
        evidence = scene.from_pairs(old, new, after.environment, rule)
        verdict, change_percent = evidence.verdict, verdicts.percent(evidence.estimate.mean)
        note(f"{new.name}: {change_percent:+.1f}% after {pairs} pairs, {verdict}")
        if has_time and not verdicts.is_settled(verdict, change_percent, threshold_percent):
            queue.append(turn)
        elif verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
            yield sampler.explain(turn.progress)
