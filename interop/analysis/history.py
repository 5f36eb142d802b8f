"""FPS by driver version: one series for each machine and workload, with what changed in it."""

from __future__ import annotations

import collections
import datetime
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from interop.analysis import changes, drift, scene, verdicts
from interop.analysis.causes import Cause, explain
from interop.analysis.drift import Measured
from interop.errors import UsageError
from interop.results.run import Machine, Run, Workload
from interop.results.store import Acceptance

THRESHOLD_PERCENT = 4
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
    display: str
    points: list[Point]
    title: str = ""  # the scene, and what sets this series apart from others of it
    changes: list[Change] = field(default_factory=list)
    two_modes: bool = False


@dataclass(frozen=True)
class CheckChange:
    machine: Machine
    check: str
    label: str
    before: str
    after: str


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
) -> History:
    """`runs` are oldest first. `order` is version, date, or auto: version where every label is one."""
    groups: dict[object, list[Measured]] = collections.defaultdict(list)
    by_machine: dict[object, list[Run]] = collections.defaultdict(list)
    for run in runs:
        by_machine[machine := run.machine.key].append(run)
        for each in run.scenes:
            if each.samples and not each.failed:
                groups[machine, each.name, repr(each.workload), run.environment.display].append((run, each))
    found = []
    for group in groups.values():
        run, newest = group[-1]
        series = Series(
            run.machine, newest.name, newest.workload, run.environment.display, _points(group, order)
        )
        _analyse(series, group, threshold_percent)
        _mark_accepted(series, accepted)
        found.append(series)
    _give_titles(found)
    found.sort(key=lambda series: str(series.machine))
    return History(found, [change for own in by_machine.values() for change in _check_changes(own, order)])


def _in_order(runs: Sequence[Run], order: str) -> list[str]:
    labels = list(dict.fromkeys(run.label for run in runs))
    if order == "auto":
        is_version = re.compile(r"(?!(?=.*[a-f])[0-9a-f]{7,40}$).*\d")  # a number, and no commit's hash
        by_version = not any(run.source == "table" for run in runs) and all(map(is_version.match, labels))
        order = "version" if by_version else "date"
    return sorted(labels, key=_version_key) if order == "version" else labels


def _version_key(label: str) -> list[tuple[int, int, str]]:
    """3.9 comes before 3.10, and 24.1-rc2 before 24.1, which comes before 24.1.1."""
    parts = re.findall(r"\d{1,30}|[^\W\d_]+|,", f"{label.lower()},")
    early = ("rc", "alpha", "beta", "dev", "devel", "pre")
    return [
        (3, int(part), "") if part.isdecimal() else (0 if part in early else 1 if part == "," else 2, 0, part)
        for part in parts
    ]


def _points(group: Sequence[Measured], order: str) -> list[Point]:
    repeats: dict[str, list[Measured]] = collections.defaultdict(list)
    for each in group:
        repeats[each[0].label].append(each)
    points = []
    for label in _in_order([run for run, _ in group], order):
        occasions = [sum(each) / len(each) for each in drift.occasions(repeats[label])]
        points.append(Point(label, repeats[label], occasions, sum(occasions) / len(occasions)))
    return points


def _analyse(series: Series, group: Sequence[Measured], threshold_percent: float | None) -> None:
    points, threshold = series.points, threshold_percent or THRESHOLD_PERCENT
    owners = [place for place, point in enumerate(points) for _ in point.occasions]
    values = np.array([value for point in points for value in point.occasions])
    found = changes.find(values, threshold) if len(values) >= changes.LEAST_VALUES else None
    wander = (
        drift.estimate((run for run, _ in group), group[-1])
        if not found or len(points) < len(values)
        else drift.assumed(group[-1][0].environment)
    )

    for point in points:
        if found:
            point.margin = _Z_95 * found.noise / math.sqrt(len(point.occasions))
        else:  # a side against itself has twice the variance of one
            own = drift.occasions(point.measured)
            point.margin = min(verdicts.apart(own, own, wander.deviation).margin(0.025) / math.sqrt(2), 5)

    steps: dict[int, Change] = {}
    if found:
        series.two_modes = found.two_modes
        for step in found.steps:
            near = sorted(
                range(max(step.start - _SLACK, 1), min(step.start + _SLACK + 1, len(owners))),
                key=lambda each: abs(each - step.start),
            )
            start = next((each for each in near if owners[each] != owners[each - 1]), step.start)
            first, second = points[owners[start - 1]].measured, points[owners[start]].measured
            if first is second:  # with no change of label: its oldest run and its newest
                first, second = first[:1], second[-1:]
            steps[owners[start]] = Change(
                owners[start], verdicts.percent(step.size), before=first, after=second
            )
        series.changes = [
            Change(owners[each.start], verdicts.percent(each.size), owners[each.end or 0])
            for each in found.creeps
        ]
    if not series.two_modes:
        least = max(math.log1p(threshold / 100), 5 * found.noise if found else 0)
        steps = dict(_between_neighbours(points, least, wander, threshold_percent, short=not found)) | steps
    for change in steps.values():
        frame_ms = 1000 * math.exp(-points[max(change.place - 1, 0)].log_fps)
        before, after = ([each for _, each in side] for side in (change.before, change.after))
        cause = explain(before, after, frame_ms * (100 / (100 + change.change_percent) - 1))
        change.cause = cause if cause.stages else None
    series.changes = sorted([*steps.values(), *series.changes], key=lambda each: each.place)


def _between_neighbours(
    points: Sequence[Point], least: float, wander: drift.Drift, threshold_percent: float | None, short: bool
) -> Iterator[tuple[int, Change]]:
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
        judged = scene.judge(
            first.measured, second.measured, threshold_percent, len(points) - 1, lambda _: wander
        )
        if judged.verdict in ("regressed", "improved") and judged.change_percent:
            yield place, Change(place, judged.change_percent, before=first.measured, after=second.measured)


def _mark_accepted(series: Series, accepted: Sequence[Acceptance]) -> None:
    """More runs can move a step a little, and it stays accepted."""
    places = {point.label: place for place, point in enumerate(series.points)}
    for each in accepted:
        if (each.machine.key, each.scene) == (series.machine.key, series.scene) and each.label in places:
            same = [change for change in series.changes if kind_of(change) == each.kind]
            nearest = min(same, key=lambda change: abs(change.place - places[each.label]), default=None)
            slack = _SLACK if len(places) >= changes.LEAST_VALUES else 0
            if nearest and abs(nearest.place - places[each.label]) <= slack:
                nearest.note = each.note


def kind_of(change: Change) -> str:
    return "creep" if change.end is not None else "drop" if change.change_percent < 0 else "rise"


def _give_titles(found: Sequence[Series]) -> None:
    namesakes = collections.defaultdict(list)
    for series in found:
        namesakes[series.machine.key, series.scene].append(series)
    for group in namesakes.values():
        facts = [scene.flat(series.workload) | {"display": series.display} for series in group]
        differing = [key for key in facts[-1] if any(each.get(key) != facts[-1][key] for each in facts)]
        for series, own in zip(group, facts, strict=True):
            apart = ", ".join(f"{key} {own.get(key)}" for key in differing)
            series.title = f"{series.scene} ({apart})" if apart else series.scene


def _check_changes(runs: Sequence[Run], order: str) -> Iterator[CheckChange]:
    places = {label: place for place, label in enumerate(_in_order(runs, order))}
    known: dict[str, str] = {}
    for run in sorted(runs, key=lambda run: places[run.label]):
        now = {each.name: each.status for each in run.checks} | {
            each.name: each.status for each in run.scenes
        }
        if not run.source:
            now["driver/start"] = "error" if run.failure else "pass"
        for name, status in now.items():
            if known.get(name, status) != status:
                yield CheckChange(run.machine, name, run.label, known[name], status)
        known |= now
