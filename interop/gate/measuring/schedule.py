"""Spending a time budget on targets, under one driver or two, until each result is clear.

Both schedules yield a target's progress after each experiment, so that Ctrl-C loses only the one under way. They go
round the targets, so that a slow spell of the machine falls on all of them.
"""

from __future__ import annotations

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from interop.gate.analysis import confounders, drift, pictures, scene, verdicts, wording
from interop.gate.analysis.causes import Finding
from interop.gate.analysis.criteria import Criteria, MetricName
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.measuring import replays
from interop.gate.measuring.progress import Progress, inspected
from interop.gate.results.outcomes import Verdict
from interop.gate.targets.contract import Target
from interop.gate.targets.driver import Driver

# It is given the number of targets that are compared, and returns None if there is nothing to compare with.
Judge = Callable[[Progress, int], SceneVerdict | None]

_SAMPLE_SECONDS, _LONGEST_SAMPLE_SECONDS = 0.5, 10
_START_SECONDS = 1  # of a fresh process, roughly
_SAMPLES_WANTED, _MIN_SAMPLES = 8, 2
_PAIRS_WANTED = 24
_SECONDS_TO_NOTE = 1.5  # of a pair, from which each one is shown
# A process must run for a while to show a hitch that comes only now and then.
_LONG_SAMPLE_FRAMES, _LONG_SAMPLE_SECONDS, _LONG_SAMPLE_SHARE = 150, 2.5, 0.1
# On a noisy machine, a longer pair is cheaper than another one, until its error nears that between processes.
_PAIR_ERROR_WANTED, _LONGEST_PAIR_SHARE = 0.035, 0.07
_MAX_PAIRS_OUT_OF_TURN = 8
_MAX_PAIRS_OF_A_PHASE = 50  # by default, or one at the threshold would use up what all the others have saved
_PAIRS_AT_A_CLEAR_LOSS = (
    8  # if it is not settled sooner, even where a slow start has used up the default budget
)
# Samples that agree this well say all that more of them could. What is left is the drift between runs.
_AGREEMENT_IN_THRESHOLDS = 0.2


@dataclass(frozen=True)
class Agenda:
    """What to measure, in how much time, and how to tell when a result is clear."""

    targets: Sequence[Target]
    budget_seconds: float
    criteria: Criteria
    judge: Judge
    note: Callable[[str], None]
    replay_plan: replays.Plan
    is_compared: bool = True
    threshold_percent: float = scene.LIVE_THRESHOLD_PERCENT
    is_budget_fixed: bool = (
        True  # if not, it grows by the time of each watch, and by a share for each further phase
    )

    @property
    def share_seconds(self) -> float:
        """The budget of one target."""
        return self.budget_seconds / len(self.targets)


@dataclass(frozen=True)
class _Queued:
    """A target that waits to be sampled again."""

    progress: Progress
    cost_seconds: float = 0  # of its last sample
    looks: Sequence[int] = ()  # the counts of pairs at which it may stop
    verdict: SceneVerdict | None = None  # so far

    @property
    def count(self) -> int:
        return self.progress.sample_count


class _Budget:
    """The time that is left. A verdict needs a few samples whatever they cost, so it may be overrun."""

    def __init__(self, agenda: Agenda) -> None:
        self._agenda, self._has_said_so = agenda, False
        self._deadline = time.monotonic() + agenda.budget_seconds

    def inspected(
        self, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
    ) -> Iterator[Progress]:
        agenda = self._agenda
        for target in agenda.targets:
            agenda.note(f"Checking {target.name}")
            for progress in inspected(
                target, drivers, longest_round_seconds, agenda.threshold_percent, agenda.note, traced
            ):
                if not agenda.is_budget_fixed:
                    self._deadline += (
                        _watching_seconds(progress) if progress.is_last_phase else agenda.share_seconds
                    )
                yield self._with_kernels(target, progress) if progress.is_last_phase else progress

    def _with_kernels(self, target: Target, progress: Progress) -> Progress:
        """Replay the kernels of a target that will be timed. They have a budget of their own."""
        if not _will_be_timed(progress):
            return progress
        started = time.monotonic()
        results = replays.measure(target, progress.drivers, progress.measurements, self._agenda.replay_plan)
        self._deadline += time.monotonic() - started
        return dataclasses.replace(progress, results=results)

    def allows(self, queued: _Queued, is_needed: bool) -> bool:
        if (
            queued.progress.phase_number
            and queued.count >= _MAX_PAIRS_OF_A_PHASE
            and not self._agenda.is_budget_fixed
        ):
            return False
        if time.monotonic() + queued.cost_seconds < self._deadline:
            return True
        if is_needed and not self._has_said_so:
            self._has_said_so = True
            cost = (
                f"each takes {queued.cost_seconds:.0f} s" if queued.count else "checking it took all the time"
            )
            self._agenda.note(
                f"Going over the budget: {queued.progress.title} needs more samples for a verdict, and {cost}"
            )
        return is_needed


def _watching_seconds(progress: Progress) -> float:
    """Return how long a target was watched. One that never swaps also compiled with empty caches in that."""
    if not progress.measurements:
        return 0
    first = progress.measurements[0]
    compiling_ms = sum(build.wall_ms for build in first.cold_builds.values())
    return len(progress.drivers) * (first.watched_seconds or 0) + compiling_ms / 1000


def _will_be_timed(progress: Progress) -> bool:
    return progress.works and (len(progress.drivers) == 1 or not scene.without_timing(*progress.measurements))


def _sampled(queued: _Queued, seconds: float, agenda: Agenda) -> _Queued:
    """Take one more sample. The first is cold and long, and so are later ones if the build or hitches need it."""
    assert queued.progress.inspection
    is_first = queued.count == 0 and not _only_speed_is_left(queued.progress, agenda.criteria)
    # For a limit on the build, half are cold: in turn one in which each side goes first.
    is_cold = is_first or (MetricName.BUILD in agenda.criteria.limits_percent and queued.count % 4 in (0, 3))
    metrics = queued.verdict.metrics if queued.verdict else ()
    if is_first or any(metric.name == MetricName.LOW_1 and metric.may_be_past_limit for metric in metrics):
        wanted_seconds = _LONG_SAMPLE_FRAMES * queued.progress.inspection.round.step_seconds
        longest_seconds = min(_LONG_SAMPLE_SECONDS, _LONG_SAMPLE_SHARE * agenda.share_seconds)
        seconds = max(seconds, min(wanted_seconds, longest_seconds))
    started = time.monotonic()
    progress = queued.progress.with_sample(seconds, is_cold)
    return dataclasses.replace(queued, progress=progress, cost_seconds=time.monotonic() - started)


def _only_speed_is_left(progress: Progress, criteria: Criteria) -> bool:
    """Return whether the pictures agree and the loss is clear, so that neither hitches nor a repeat could matter."""
    if not progress.has_clear_loss:
        return False
    old, new = progress.measurements
    return pictures.judge(old, new, criteria).likeness == pictures.Likeness.SAME


def alone(driver: Driver, agenda: Agenda, traced: bool = False) -> Iterator[Progress]:
    """Measure under one driver. If there is an earlier run to judge by, a target stops once its result is clear."""
    even_share_seconds = agenda.share_seconds / _SAMPLES_WANTED - _START_SECONDS
    sample_seconds = min(max(even_share_seconds, _SAMPLE_SECONDS), _LONGEST_SAMPLE_SECONDS)
    budget, queue, compared = _Budget(agenda), [], 0
    for progress in budget.inspected([driver], math.inf, traced):
        yield progress
        compared += 1
        if progress.works:
            queue.append(_Queued(progress))

    while queue:
        queued = queue.pop(0)
        (measurement,) = queued.progress.measurements
        timed_seconds = sum(sample.seconds for sample in measurement.samples)
        has_too_few = queued.count < _MIN_SAMPLES and timed_seconds < _LONGEST_SAMPLE_SECONDS
        if budget.allows(queued, is_needed=has_too_few):
            is_screening = agenda.is_compared and queued.count < _MIN_SAMPLES
            queued = _sampled(queued, _SAMPLE_SECONDS if is_screening else sample_seconds, agenda)
            if queued.count == 1 and queued.progress.works and not agenda.is_compared:
                # After an update this driver is gone, and it must be known by then whether it repeats its picture.
                queued = dataclasses.replace(queued, progress=queued.progress.with_more_pictures())
            yield queued.progress
            if not queued.progress.works:
                continue
            (measurement,) = queued.progress.measurements
            latest = wording.terms_of(measurement).amount(math.exp(drift.log_fps(measurement)[-1]))
            agenda.note(f"{queued.progress.title}: process {queued.count}, {latest}")
            queued = dataclasses.replace(queued, verdict=agenda.judge(queued.progress, compared))
            if not _is_clear(queued):
                queue.append(queued)
                continue
        # After an update this driver is gone, so look now. On a busy machine, hitches say nothing of the driver.
        has_passed = queued.verdict and queued.verdict.verdict.is_good
        if not has_passed and not confounders.busy_share([measurement], driver.environment):
            yield queued.progress.with_hitch_stage()


def _is_clear(queued: _Queued) -> bool:
    found = queued.verdict
    if found and (found.verdict == Verdict.BROKEN or _is_a_kernels_doing(found)):
        return True
    if not (found and found.is_settled and found.threshold_percent) or queued.count < _MIN_SAMPLES:
        return False
    log_fps = drift.log_fps(queued.progress.measurements[0])
    return verdicts.percent(max(log_fps) - min(log_fps)) < _AGREEMENT_IN_THRESHOLDS * found.threshold_percent


def in_pairs(before: Driver, after: Driver, agenda: Agenda) -> Iterator[Progress]:
    """Measure under two drivers in turns.

    A target that is settled early leaves its time to the others, and one that looks regressed goes first.
    """
    # Under a very slow driver, shorter rounds leave room for enough pairs.
    longest_round_seconds = max(agenda.share_seconds / _PAIRS_WANTED, _SAMPLE_SECONDS)
    budget, queue, compared = _Budget(agenda), [], 0
    for progress in budget.inspected([before, after], longest_round_seconds):
        yield progress
        if all(progress.results) and not progress.measurements[0].failed:
            compared += 1
        if _will_be_timed(progress):
            queue.append(_Queued(progress))

    # The targets whose last phase has failed, so that the others cannot change the verdict.
    decided: set[str] = set()
    while queue:
        queued = queue.pop(0)
        is_worth_more = queued.progress.has_clear_loss and not agenda.is_budget_fixed
        is_needed = queued.count < (_PAIRS_AT_A_CLEAR_LOSS if is_worth_more else verdicts.MIN_PAIRS)
        if (is_needed or queued.progress.target.name not in decided) and budget.allows(queued, is_needed):
            queued = _sampled(queued, _pair_seconds(queued, agenda), agenda)
            yield queued.progress
            found = agenda.judge(queued.progress, compared) if queued.progress.works else None
            if found and found.picture_detail.fails and queued.progress.records:
                agenda.note(f"{queued.progress.title}: the pictures differ. Taking them again")
                queued = dataclasses.replace(queued, progress=queued.progress.with_more_pictures())
                yield queued.progress
                found = agenda.judge(queued.progress, compared) if queued.progress.works else None
            if not found:
                continue
            queued = dataclasses.replace(queued, verdict=found)
            if queued.count == 2:  # the first pair was cold, and cost more
                affordable_pairs = agenda.share_seconds / queued.cost_seconds
                if queued.progress.has_clear_loss:  # so the earliest look will likely settle it
                    affordable_pairs = 0
                queued = dataclasses.replace(queued, looks=verdicts.early_looks(affordable_pairs))
            may_stop = queued.count in queued.looks or found.verdict == Verdict.BROKEN
            may_stop |= queued.count >= _MIN_SAMPLES and _is_a_kernels_doing(found)
            if may_stop or queued.cost_seconds > _SECONDS_TO_NOTE:
                agenda.note(_so_far(queued.progress.title, found, may_stop))
            if not (may_stop and found.is_settled):
                is_urgent = found.looks_regressed and queued.count < _MAX_PAIRS_OUT_OF_TURN
                queue.insert(0 if is_urgent else len(queue), queued)
                continue
        assert queued.verdict
        if queued.verdict.verdict == Verdict.BROKEN:  # so its other phases are not worth their time
            queue = [other for other in queue if other.progress.target.name != queued.progress.target.name]
        if queued.progress.target.name in decided:
            continue
        if queued.verdict.verdict.is_bad and queued.progress.is_last_phase:
            decided.add(queued.progress.target.name)
        if queued.verdict.cause and not _is_a_kernels_doing(queued.verdict):
            agenda.note(f"{queued.progress.title}: looking for the cause")
            yield from _with_cause(queued.progress, queued.verdict)


def _is_a_kernels_doing(found: SceneVerdict) -> bool:
    """Return whether a kernel's replay has decided the verdict and shown its cause."""
    return bool(found.cause and found.cause.finding == Finding.REPLAYED)


def _with_cause(progress: Progress, found: SceneVerdict) -> Iterator[Progress]:
    """Run the experiments that explain a change."""
    assert found.cause
    if found.cause.finding != Finding.HITCHES:
        progress = progress.with_cause_evidence()
        yield progress
    has_hitches = any(
        metric.name == MetricName.LOW_1 and not metric.verdict.is_good for metric in found.metrics
    )
    if has_hitches and progress.works:
        yield progress.with_hitch_stage()


def _pair_seconds(queued: _Queued, agenda: Agenda) -> float:
    """Return how long the next pair should run. A pair's squared error falls in proportion to its length."""
    needed_seconds = [
        sample.seconds * (sample.pair_error / _PAIR_ERROR_WANTED) ** 2
        for sample in queued.progress.measurements[-1].samples
        if sample.pair_error is not None
    ]
    longest_seconds = min(_LONG_SAMPLE_SECONDS, _LONGEST_PAIR_SHARE * agenda.share_seconds)
    return max(min(statistics.fmean(needed_seconds or [0]), longest_seconds), _SAMPLE_SECONDS)


def _so_far(title: str, found: SceneVerdict, may_stop: bool) -> str:
    if found.change_percent is None:
        return f"{title}: {found.verdict if may_stop else 'the first pair is timed'}"
    verdict = f", {found.verdict}" if may_stop else ""
    return f"{title}: {found.change_percent:+.1f}% after {found.samples[0]} pairs{verdict}"


def quick_looks(target: Target, drivers: Sequence[Driver]) -> Iterator[Progress]:
    """Take the quickest look at each phase that can show a large change: its inspection and one pair."""
    for progress in inspected(target, drivers, _SAMPLE_SECONDS):
        yield progress.with_sample(_SAMPLE_SECONDS, cold=True) if progress.works else progress
