"""Spending a time budget on workloads: under one driver or two, until each result is clear.

Both schedules yield a workload's progress after each step, so that Ctrl-C loses only the step under way. They go
round the workloads, so that a slow spell of the machine falls on all of them.
"""

from __future__ import annotations

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from interop.gate.analysis import confounders, drift, scene, verdicts
from interop.gate.analysis.causes import Finding
from interop.gate.analysis.criteria import Criteria, MetricName
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.measuring import sampler
from interop.gate.measuring.driver import Driver
from interop.gate.measuring.sampler import Progress
from interop.gate.results.outcomes import Verdict
from interop.gate.targets.contract import Workload

Note = Callable[[str], None]
# The number is that of the workloads that are compared.
Judge = Callable[[Progress, int], SceneVerdict | None]

SAMPLE_SECONDS = 0.5
_LONGEST_SAMPLE_SECONDS = 10
_START_SECONDS = 1  # of a fresh process, roughly
_SAMPLES_WANTED, _LEAST_SAMPLES = 8, 2
_PAIRS_WANTED = 24
# A process must run for a while to show a hitch that comes only now and then.
_LONG_SAMPLE_FRAMES, _LONG_SAMPLE_SECONDS, _LONG_SAMPLE_SHARE = 150, 2.5, 0.1
# On a noisy machine, a longer pair is cheaper than another one, until its error nears that between processes.
_PAIR_ERROR_WANTED, _LONGEST_PAIR_SHARE = 0.035, 0.07
_MOST_PAIRS_OUT_OF_TURN = 8
# Samples that agree this well say all that more of them could. What is left is the drift between runs.
_AGREEMENT_IN_THRESHOLDS = 0.2


@dataclass(frozen=True)
class Plan:
    workloads: Sequence[Workload]
    budget_seconds: float
    criteria: Criteria
    judge: Judge
    note: Note
    is_compared: bool = True

    @property
    def share_seconds(self) -> float:
        return self.budget_seconds / len(self.workloads)


@dataclass(frozen=True)
class _Turn:
    """A workload that waits to be sampled again."""

    progress: Progress
    cost_seconds: float = 0  # of its last sample
    looks: Sequence[int] = ()  # the counts of pairs at which it may stop
    judged: SceneVerdict | None = None

    @property
    def count(self) -> int:
        return len(self.progress.measurements[0].samples)


def _sampled(turn: _Turn, seconds: float, plan: Plan) -> _Turn:
    """The first sample is cold and long. So are later ones where the build or the hitches need them."""
    assert turn.progress.inspected
    is_first = turn.count == 0
    is_cold = is_first or (MetricName.BUILD in plan.criteria.limits_percent and turn.count % 2 == 0)
    metrics = turn.judged.metrics if turn.judged else ()
    if is_first or any(each.name == MetricName.LOW_1 and each.may_be_past_limit for each in metrics):
        wanted_seconds = _LONG_SAMPLE_FRAMES * turn.progress.inspected.frame_seconds
        seconds = max(
            seconds, min(wanted_seconds, _LONG_SAMPLE_SECONDS, _LONG_SAMPLE_SHARE * plan.share_seconds)
        )
    started = time.monotonic()
    progress = sampler.sample(turn.progress, seconds, is_cold)
    return dataclasses.replace(turn, progress=progress, cost_seconds=time.monotonic() - started)


def alone(driver: Driver, plan: Plan, traced: bool = False) -> Iterator[Progress]:
    """Where the plan can judge against an earlier run, a workload stops as soon as its result is clear."""
    deadline = time.monotonic() + plan.budget_seconds
    even_share_seconds = plan.share_seconds / _SAMPLES_WANTED - _START_SECONDS
    sample_seconds = min(max(even_share_seconds, SAMPLE_SECONDS), _LONGEST_SAMPLE_SECONDS)
    queue = []
    for workload in plan.workloads:
        plan.note(f"Checking {workload.name}")
        progress = sampler.inspect(workload, [driver], math.inf, traced)
        yield progress
        if progress.works:
            queue.append(_Turn(progress))

    while queue:
        turn = queue.pop(0)
        (measured,) = turn.progress.measurements
        timed_seconds = sum(each.seconds for each in measured.samples)
        is_owed = turn.count < _LEAST_SAMPLES and timed_seconds < _LONGEST_SAMPLE_SECONDS
        if is_owed or time.monotonic() + turn.cost_seconds < deadline:
            is_screening = plan.is_compared and turn.count < _LEAST_SAMPLES
            turn = _sampled(turn, SAMPLE_SECONDS if is_screening else sample_seconds, plan)
            yield turn.progress
            if not turn.progress.works:
                continue
            (measured,) = turn.progress.measurements
            latest = measured.samples[-1]
            plan.note(f"{measured.name}: process {turn.count}, {latest.frames / latest.seconds:,.1f} FPS")
            turn = dataclasses.replace(turn, judged=plan.judge(turn.progress, len(plan.workloads)))
            if not _is_clear(turn):
                queue.append(turn)
                continue
        # Now, since after an update this driver is gone. On a busy machine, hitches say nothing of it.
        has_passed = turn.judged and turn.judged.verdict.is_good
        if not has_passed and not confounders.busy_share([measured], driver.environment):
            yield sampler.locate_hitches(turn.progress)


def _is_clear(turn: _Turn) -> bool:
    judged = turn.judged
    if judged and judged.verdict == Verdict.BROKEN:
        return True
    if not (judged and judged.is_settled and judged.threshold_percent) or turn.count < _LEAST_SAMPLES:
        return False
    log_fps = drift.log_fps(turn.progress.measurements[0])
    return verdicts.percent(max(log_fps) - min(log_fps)) < _AGREEMENT_IN_THRESHOLDS * judged.threshold_percent


def in_pairs(before: Driver, after: Driver, plan: Plan) -> Iterator[Progress]:
    """A workload that is settled early leaves its time to the others. One that looks regressed goes first."""
    deadline = time.monotonic() + plan.budget_seconds
    # Under a very slow driver, shorter rounds leave room for enough pairs.
    longest_round_seconds = max(plan.share_seconds / _PAIRS_WANTED, SAMPLE_SECONDS)
    queue, compared = [], 0
    for workload in plan.workloads:
        plan.note(f"Checking {workload.name}")
        progress = sampler.inspect(workload, [before, after], longest_round_seconds)
        yield progress
        if all(progress.results) and not progress.measurements[0].failed:
            compared += 1
        if progress.works and not scene.without_timing(*progress.measurements):
            queue.append(_Turn(progress))

    while queue:
        turn = queue.pop(0)
        if turn.count < verdicts.LEAST_PAIRS or time.monotonic() + turn.cost_seconds < deadline:
            turn = _sampled(turn, _pair_seconds(turn, plan), plan)
            yield turn.progress
            if not turn.progress.works:
                continue
            judged = plan.judge(turn.progress, compared)
            assert judged
            turn = dataclasses.replace(turn, judged=judged)
            if turn.count == 2:  # the first was cold, and cost more
                turn = dataclasses.replace(
                    turn, looks=verdicts.early_looks(plan.share_seconds / turn.cost_seconds)
                )
            may_stop = turn.count in turn.looks or judged.verdict == Verdict.BROKEN
            if may_stop:
                plan.note(_so_far(judged))
            if not (may_stop and judged.is_settled):
                is_urgent = judged.looks_regressed and turn.count < _MOST_PAIRS_OUT_OF_TURN
                queue.insert(0 if is_urgent else len(queue), turn)
                continue

        assert turn.judged
        if cause := turn.judged.cause:
            progress = turn.progress if cause.finding == Finding.HITCHES else sampler.explain(turn.progress)
            yield progress
            if any(
                each.name == MetricName.LOW_1 and not each.verdict.is_good for each in turn.judged.metrics
            ):
                yield sampler.locate_hitches(progress)


def _pair_seconds(turn: _Turn, plan: Plan) -> float:
    """A pair's squared error falls in proportion to its length."""
    needed_seconds = [
        each.seconds * (each.pair_error / _PAIR_ERROR_WANTED) ** 2
        for each in turn.progress.measurements[-1].samples
        if each.pair_error is not None
    ]
    longest_seconds = min(_LONG_SAMPLE_SECONDS, _LONGEST_PAIR_SHARE * plan.share_seconds)
    return max(min(statistics.fmean(needed_seconds or [0]), longest_seconds), SAMPLE_SECONDS)


def _so_far(judged: SceneVerdict) -> str:
    if judged.change_percent is None:
        return f"{judged.scene}: {judged.verdict}"
    return f"{judged.scene}: {judged.change_percent:+.1f}% after {judged.samples[0]} pairs, {judged.verdict}"
