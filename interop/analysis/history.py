"""FPS by driver version: one series for each machine and workload, with what changed in it."""

from __future__ import annotations

import collections
import datetime
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from interop.analysis import changes, confounders, drift, scene, verdicts
from interop.analysis.causes import Cause, explain
from interop.analysis.drift import Measured
from interop.analysis.lineage import labels_in_order, lineages
from interop.errors import UsageError
from interop.results.outcomes import Status, Verdict
from interop.results.run import Machine, Run, Setup, Workload
from interop.results.store import Acceptance

THRESHOLD_PERCENT = 4
_RUNS_FOR_A_CAUSE = 3
_Z_95 = 1.96
_SLACK = 2  # a step's place is known to about this many runs


@dataclass(slots=True)
class Point:
    """The repeats of one label."""

    label: str
    measured: list[Measured]
    occasions: list[float]  # the mean log FPS of each
    log_fps: float
    margin: float = 0  # of its 95% interval

    @property
    def created(self) -> datetime.datetime:
        return self.measured[0][0].created

    @property
    def fps(self) -> tuple[float, float, float]:
        """With the ends of its interval."""
        return (
            math.exp(self.log_fps),
            math.exp(self.log_fps - self.margin),
            math.exp(self.log_fps + self.margin),
        )


@dataclass
class Change:
    place: int  # of the first point after a step, or the first of a creep
    change_percent: float
    end: int | None = None  # the last point of a creep
    before: Sequence[Measured] = ()
    after: Sequence[Measured] = ()
    cause: Cause | None = None
    note: str | None = None  # if it has been accepted


@dataclass
class Series:
    machine: Machine
    scene: str
    workload: Workload
    setup: Setup
    points: list[Point]
    profiles: str = ""
    title: str = ""  # the scene, and what sets this series apart from others of it
    changes: list[Change] = field(default_factory=list)
    two_modes: bool = False
    unconfirmed_percent: float | None = None  # a jump in the last run, which may be an outlier
    is_current: bool = True  # the scene's newest run on this machine is in it, and did not fail


@dataclass(frozen=True)
class CheckChange:
    machine: Machine
    check: str
    label: str
    before: Status
    after: Status


@dataclass(frozen=True)
class History:
    series: list[Series]
    check_changes: list[CheckChange]

    def changes(self) -> Iterator[tuple[Series, Change]]:
        return ((series, change) for series in self.series for change in series.changes)


def chosen(runs: Sequence[Run], scenes: Sequence[str], machine: str | None) -> Sequence[Run]:
    if machine and runs:
        machines = dict.fromkeys(str(run.machine) for run in runs)
        named = [run for run in runs if run.machine.name == machine]
        if not (runs := named or [run for run in runs if machine.lower() in str(run.machine).lower()]):
            raise UsageError(f"No machine matches {machine!r}. There are: {'; '.join(machines)}.")
    if not scenes:
        return runs
    known = list(dict.fromkeys(each.name for run in runs for each in run.scenes))
    names = {found for name in scenes for found in scene.matching(name, known)}
    return [replace(run, scenes=[each for each in run.scenes if each.name in names]) for run in runs]


def build(
    runs: Sequence[Run],
    order: str = "auto",
    threshold_percent: float | None = None,
    accepted: Sequence[Acceptance] = (),
    whole: Callable[[Run], Run] = lambda run: run,
) -> History:
    """`runs` are oldest first. `order` is version, date, or auto: version where every label is one.

    `whole` adds the bulk that a store leaves out, which is needed beside a step.
    """
    by_machine: dict[object, list[Run]] = collections.defaultdict(list)
    newest_runs: dict[object, Run] = {}
    for run in runs:
        by_machine[machine := run.machine.key].append(run)
        for each in run.scenes:
            if each.samples or each.failed:
                newest_runs[machine, each.name] = run
    found: list[Series] = []
    check_changes: list[CheckChange] = []
    for lineage in (each for own in by_machine.values() for each in lineages(own)):
        own_order = order if lineage.is_versions else "date"
        check_changes += _check_changes(lineage.runs, own_order)
        for group in _by_workload(lineage.runs):
            run, newest = group[-1]
            points = _points(group, own_order)
            series = Series(run.machine, newest.name, newest.workload, run.setup, points, lineage.profiles)
            series.is_current = newest_runs[run.machine.key, newest.name] is run
            _analyse(series, group, threshold_percent)
            for change in series.changes:
                if change.end is None:
                    _explain(change, whole)
            series.changes = [change for change in series.changes if not _may_be_sampling_error(change)]
            _mark_accepted(series, accepted)
            found.append(series)
    _give_titles(found)
    found.sort(key=lambda series: str(series.machine))
    return History(found, check_changes)


def _by_workload(runs: Sequence[Run]) -> list[list[Measured]]:
    groups: dict[object, list[Measured]] = collections.defaultdict(list)
    for run in runs:
        for each in run.scenes:
            if each.samples and not each.failed:
                # A live comparison shortens its laps to fit the slower side, so their length is a measurement.
                workload = replace(each.workload, lap_frames=0) if run.pairing else each.workload
                how = run.setup.display, run.setup.transport, bool(run.pairing)
                groups[each.name, repr(workload), how].append((run, each))
    return list(groups.values())


def _may_be_sampling_error(change: Change) -> bool:
    least, most = confounders.sampling_error(change.before, change.after)
    return least < -math.log1p(change.change_percent / 100) < most


def _points(group: Sequence[Measured], order: str) -> list[Point]:
    repeats: dict[str, list[Measured]] = collections.defaultdict(list)
    for each in group:
        repeats[each[0].label].append(each)
    points = []
    for label in labels_in_order([run for run, _ in group], order):
        occasions = [sum(each) / len(each) for each in drift.occasions(repeats[label])]
        points.append(Point(label, repeats[label], occasions, sum(occasions) / len(occasions)))
    return points


def _analyse(series: Series, group: Sequence[Measured], threshold_percent: float | None) -> None:
    points, threshold = series.points, threshold_percent or THRESHOLD_PERCENT
    owners = [place for place, point in enumerate(points) for _ in point.occasions]
    values = np.array([value for point in points for value in point.occasions])
    found = (
        changes.find(values, threshold) if len(values) >= changes.LEAST_VALUES else changes.Found([], [], 0)
    )
    is_long, series.two_modes = len(values) >= changes.ENOUGH_VALUES, found.two_modes
    has_repeats = len(points) < len(values)
    wander = drift.estimate([run for run, _ in group] * has_repeats, group[-1])
    for point in points:
        if is_long:
            point.margin = _Z_95 * found.noise / math.sqrt(len(point.occasions))
        else:  # a side against itself has twice the variance of one
            own = drift.occasions(point.measured)
            point.margin = min(verdicts.apart(own, own, wander.deviation).margin(0.025) / math.sqrt(2), 5)

    steps, taken = [], set()
    for step in found.steps:
        near = range(max(step.start - _SLACK, 1), min(step.start + _SLACK + 1, len(owners)))
        boundaries = (each for each in near if owners[each] != owners[each - 1])
        start = min(boundaries, key=lambda each: abs(each - step.start), default=step.start)
        place = owners[start]
        sides = [points[owners[start - 1]].measured, points[place].measured]
        taken.add(place)
        if owners[start - 1] == place:  # with no change of label, whose mean then stands for nothing
            within = start - owners.index(place)
            sides = drift.by_occasion(points[place].measured)[within - 1 : within + 1]
            taken.add(place + 1)
        steps.append(Change(place, verdicts.percent(step.size), before=sides[0], after=sides[1]))
    if not series.two_modes:
        least = max(math.log1p(threshold / 100), 5 * found.noise * is_long)
        neighbours = _between_neighbours(points, least, wander, threshold_percent, short=not is_long)
        steps += [change for change in neighbours if change.place not in taken]
        if is_long and not any(change.place >= owners[-3] for change in steps):
            since = owners.index(max((change.place for change in steps), default=owners[0]))
            jump = float(values[-1] - np.median(values[since:][-10:-2]))
            series.unconfirmed_percent = verdicts.percent(jump) if abs(jump) > least else None
    creeps = [
        Change(owners[each.start], verdicts.percent(each.size), owners[each.end or 0])
        for each in found.creeps
    ]
    series.changes = sorted([*steps, *creeps], key=lambda each: each.place)


def _explain(change: Change, whole: Callable[[Run], Run]) -> None:
    def filled(side: Sequence[Measured]) -> list[Measured]:
        runs = [(whole(run), each) for run, each in side[-_RUNS_FOR_A_CAUSE:]]
        return [(run, run.scene(each.name) or each) for run, each in runs]

    change.before, change.after = filled(change.before), filled(change.after)
    before, after = ([each for _, each in side] for side in (change.before, change.after))
    frame_ms = 1000 * math.exp(-statistics.fmean(drift.log_fps(before[-1])))
    cause = explain(before, after, frame_ms * (100 / (100 + change.change_percent) - 1))
    change.cause = cause if cause.stages else None


def _between_neighbours(
    points: Sequence[Point], least: float, wander: drift.Drift, threshold_percent: float | None, short: bool
) -> Iterator[Change]:
    """`compare`'s own verdict. It finds one bad version that was measured well, and serves short series."""

    def is_lone(point: Point) -> bool:
        return len(point.measured) == 1 and len(point.measured[0][1].samples) == 1

    def is_outlier(place: int) -> bool:
        if not (is_lone(points[place]) and 0 < place < len(points) - 1):
            return False
        before, own, after = (each.log_fps for each in points[place - 1 : place + 2])
        return abs(after - before) < min(abs(own - before), abs(own - after)) / 2

    for place, (first, second) in enumerate(itertools.pairwise(points), start=1):
        if abs(second.log_fps - first.log_fps) < least:
            continue
        if is_outlier(place - 1) or is_outlier(place) if short else is_lone(first) or is_lone(second):
            continue
        before, after = _last_live_pair(first, second) or (first.measured, _like(second.measured, first))
        judged = scene.judge(before, after, threshold_percent, len(points) - 1, lambda _: wander)
        if judged.verdict in (Verdict.REGRESSED, Verdict.IMPROVED) and judged.change_percent:
            yield Change(place, judged.change_percent, before=before, after=after)


def _last_live_pair(first: Point, second: Point) -> tuple[list[Measured], list[Measured]] | None:
    partners = {run.pairing: (run, each) for run, each in first.measured if run.pairing}
    for run, each in reversed(second.measured):
        if run.pairing in partners:
            return [partners[run.pairing]], [(run, each)]
    return None


def _like(measured: Sequence[Measured], point: Point) -> list[Measured]:
    """Within a series, workloads differ only in the length of a shortened lap."""
    workload = point.measured[-1][1].workload
    return [
        (run, each if each.workload == workload else replace(each, workload=workload))
        for run, each in measured
    ]


def _mark_accepted(series: Series, accepted: Sequence[Acceptance]) -> None:
    """More runs can move a change a little, and it stays accepted; but not a creep that has gone on."""
    places = {point.label: place for place, point in enumerate(series.points)}
    slack = _SLACK if len(places) >= changes.ENOUGH_VALUES else 0
    for each in accepted:
        if (each.machine.key, each.scene) != (series.machine.key, series.scene) or each.label not in places:
            continue
        same = [change for change in series.changes if kind_of(change) == each.kind]
        if nearest := min(same, key=lambda change: abs(change.place - places[each.label]), default=None):
            is_the_same = abs(nearest.place - places[each.label]) <= slack
            if nearest.end is not None:
                overlaps = 2 * nearest.place - nearest.end <= places[each.label] <= nearest.end
                is_the_same = (
                    overlaps and abs(nearest.change_percent - each.change_percent) < THRESHOLD_PERCENT
                )
            nearest.note = each.note if is_the_same else nearest.note


def kind_of(change: Change) -> str:
    return "creep" if change.end is not None else "drop" if change.change_percent < 0 else "rise"


def _give_titles(found: Sequence[Series]) -> None:
    namesakes = collections.defaultdict(list)
    for series in found:
        namesakes[series.machine.key, series.scene].append(series)
    for group in namesakes.values():
        facts = [
            scene.flat(series.workload)
            | {
                "profile": series.profiles,
                "display": series.setup.display,
                "transport": series.setup.transport,
                "measured": "in turns" if series.points[0].measured[0][0].pairing else "alone",
            }
            for series in group
        ]
        for own in facts:
            if own["measured"] == "in turns":
                del own["lap_frames"]
        keys = dict.fromkeys(key for own in facts for key in own)
        differing = [key for key in keys if len({repr(own.get(key)) for own in facts}) > 1]
        if len({own["lap_frames"] for own in facts if "lap_frames" in own}) < 2:
            differing = [key for key in differing if key != "lap_frames"]
        for series, own in zip(group, facts, strict=True):
            apart = ", ".join(f"{key} {own[key]}" for key in differing if key in own)
            series.title = f"{series.scene} ({apart})" if apart else series.scene


def _check_changes(runs: Sequence[Run], order: str) -> Iterator[CheckChange]:
    places = {label: place for place, label in enumerate(labels_in_order(runs, order))}
    known: dict[str, Status] = {}
    for run in sorted(runs, key=lambda run: places[run.label]):
        now = {each.name: each.status for each in run.checks} | {
            each.name: each.status for each in run.scenes
        }
        if not run.source:
            now["driver/start"] = Status.ERROR if run.failure else Status.PASS
        for name, status in now.items():
            if known.get(name, status) != status:
                yield CheckChange(run.machine, name, run.label, known[name], status)
        known |= now
