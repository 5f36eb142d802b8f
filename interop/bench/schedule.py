"""Spending a time budget on scenes: for one driver in even shares, for two until each verdict is clear."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Sequence

from interop.analysis import scene, verdicts
from interop.bench.subject import FaultError, Subject
from interop.bench.visits import Visits
from interop.bench.workloads import Task
from interop.results.run import Machine, Measurement, Workload

Note = Callable[[str], None]
_SAMPLE_SECONDS = 0.5
_LONGEST_SAMPLE_SECONDS = 10
_SAMPLES_WANTED = 8
_LEAST_SAMPLES = 2


def _survives(
    visits: Visits, visit: Callable[..., None], *arguments: object, lenient: Sequence[Subject]
) -> bool:
    """A failure becomes the scene's status. Bad input is the user's, unless this side has an earlier one to go by."""
    try:
        visit(*arguments)
    except FaultError as fault:
        if fault.status == "bad-input" and fault.subject not in lenient:
            raise fault.as_error() from None
        status = "error" if fault.status == "bad-input" else fault.status
        task = visits.task
        fault.subject.scenes.setdefault(task.name, Measurement(task.name, task.spec, Workload(task.name)))
        fault.subject.update(task.name, status=status, detail=fault.detail)
        return False
    return not any(each.scenes[visits.task.name].failed for each in visits.subjects)


def alone(
    subject: Subject,
    tasks: Sequence[Task],
    budget_seconds: float,
    note: Note,
    *,
    traced: bool = False,
    known_good: bool = False,
) -> None:
    """Round the scenes, so that a slow spell of the machine falls on all of them."""
    deadline, lenient = time.monotonic() + budget_seconds, [subject] * known_good
    seconds = min(
        max(budget_seconds / len(tasks) / _SAMPLES_WANTED - 1, _SAMPLE_SECONDS), _LONGEST_SAMPLE_SECONDS
    )
    cost: dict[Visits, float] = {}
    for task in tasks:
        note(f"Checking {task.name}")
        visits = Visits([subject], task)
        if _survives(visits, visits.inspect, math.inf, traced, lenient=lenient):
            cost[visits] = 0
    rounds = 0
    while cost:
        rounds += 1
        for visits in list(cost):
            started = time.monotonic()
            owed = rounds <= _LEAST_SAMPLES and cost[visits] < _LONGEST_SAMPLE_SECONDS
            if (owed or started + cost[visits] < deadline) and _survives(
                visits, visits.sample, seconds, lenient=lenient
            ):
                cost[visits] = time.monotonic() - started
                latest = subject.scenes[visits.task.name].samples[-1]
                note(f"{visits.task.name}: process {rounds}, {latest.frames / latest.seconds:,.1f} FPS")
            else:
                del cost[visits]


def side_by_side(
    before: Subject,
    after: Subject,
    tasks: Sequence[Task],
    budget_seconds: float,
    threshold_percent: float,
    note: Note,
) -> None:
    """A scene that is settled early leaves its time to the others."""
    deadline, share_seconds = time.monotonic() + budget_seconds, budget_seconds / len(tasks)
    cost: dict[Visits, float] = {}
    for task in tasks:
        note(f"Checking {task.name}")
        visits = Visits([before, after], task)
        # With a very slow driver, shorter laps leave room for enough pairs.
        works = _survives(visits, visits.inspect, max(share_seconds / 24, _SAMPLE_SECONDS), lenient=[after])
        if works and not scene.without_timing(before.scenes[task.name], after.scenes[task.name]):
            cost[visits] = 0
    working, looks, pairs = list(cost), dict[Visits, list[int]](), 0

    def judged(visits: Visits) -> scene.SceneVerdict:
        runs = [each.run(Machine("", 0), pairing="live") for each in (before, after)]
        first, second = (
            [(run, each) for each in run.scenes if each.name == visits.task.name] for run in runs
        )
        return scene.judge(first, second, threshold_percent, len(working))

    while cost:
        pairs += 1
        for visits in list(cost):
            started = time.monotonic()
            in_time = pairs <= verdicts.LEAST_PAIRS or started + cost[visits] < deadline
            if in_time and not _survives(visits, visits.sample, _SAMPLE_SECONDS, lenient=[after]):
                del cost[visits]
                continue
            cost[visits] = time.monotonic() - started
            if in_time and pairs not in looks.setdefault(
                visits, verdicts.early_looks(share_seconds / cost[visits])
            ):
                continue
            look = judged(visits)
            note(f"{look.scene}: {look.change_percent:+.1f}% after {look.samples[0]} pairs, {look.verdict}")
            if not in_time or verdicts.is_settled(look.verdict, look.change_percent or 0, threshold_percent):
                del cost[visits]
                if look.cause:
                    with contextlib.suppress(FaultError):  # the verdict stands without it
                        visits.experiment()


def glance(before: Subject, after: Subject, tasks: Sequence[Task]) -> None:
    """One pair a scene, which is too little for a verdict."""
    for task in tasks:
        visits = Visits([before, after], task)
        if _survives(visits, visits.inspect, _SAMPLE_SECONDS, lenient=[after]):
            _survives(visits, visits.sample, _SAMPLE_SECONDS, lenient=[after])
