"""One workload's FPS by label on one machine, and the steps and creep in it."""

from __future__ import annotations

import collections
import dataclasses
import datetime
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from interop.gate.analysis import changes, confounders, drift, scene, verdicts
from interop.gate.analysis.causes import Cause, explain
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.lineage import Order, labels_in_order
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Machine, Run, Setup, Workload
from interop.gate.results.store import Acceptance, ChangeKind

THRESHOLD_PERCENT = 4
_Z_95, _Z_99, _TAIL_95 = 1.96, 2.576, 0.025
_WIDEST_MARGIN = 5  # in log FPS
_SLACK = 2  # a step's place is known to about this many runs
_JUMP_SIGMAS = 5  # of the noise, for a jump between neighbours to be looked at
_RUNS_FOR_A_CAUSE = 3


@dataclass(frozen=True, slots=True)
class Point:
    """The repeats of one label."""

    label: str
    measured: list[Measured]
    occasions: list[float]  # the mean log FPS of each
    margin: float  # of its 95% interval, in log FPS

    @property
    def created(self) -> datetime.datetime:
        return self.measured[0][0].created

    @property
    def log_fps(self) -> float:
        return sum(self.occasions) / len(self.occasions)

    @property
    def fps(self) -> tuple[float, float, float]:
        """With the ends of its interval."""
        middle = self.log_fps
        return math.exp(middle), math.exp(middle - self.margin), math.exp(middle + self.margin)


@dataclass(frozen=True)
class Change:
    place: int  # of the first point after a step, or the first of a creep
    change_percent: float
    interval_percent: tuple[float, float]  # 99%
    end: int | None = None  # the last point of a creep
    before: Sequence[Measured] = ()
    after: Sequence[Measured] = ()
    cause: Cause | None = None
    note: str | None = None  # if it has been accepted

    @property
    def kind(self) -> ChangeKind:
        if self.end is not None:
            return ChangeKind.CREEP
        return ChangeKind.DROP if self.change_percent < 0 else ChangeKind.RISE

    @property
    def verdict(self) -> Verdict:
        return Verdict.REGRESSED if self.change_percent < 0 else Verdict.IMPROVED


@dataclass(frozen=True)
class Series:
    machine: Machine
    scene: str
    workload: Workload
    setup: Setup
    points: list[Point]
    changes: list[Change]
    two_modes: bool
    doubts: list[Change]  # past the threshold, but they may be noise
    profiles: str = ""
    title: str = ""  # the scene, and what sets this series apart from others of it
    is_current: bool = True  # the scene's newest run on this machine is in it, and did not fail

    @property
    def is_capped(self) -> bool:
        """Whether vsync or a frame cap set the pace of its last label, and so may hide a loss."""
        return any(Notice.CAPPED in measurement.notices for _, measurement in self.points[-1].measured)

    @property
    def unconfirmed(self) -> Change | None:
        """The doubt that is reported: the first loss, or else the first gain."""
        return min(self.doubts, key=lambda doubt: doubt.change_percent > 0, default=None)

    @property
    def findings(self) -> list[Change]:
        return [*self.changes, self.unconfirmed] if self.unconfirmed else self.changes


def analysed(
    group: Sequence[Measured], order: Order, threshold_percent: float | None, whole: Callable[[Run], Run]
) -> Series:
    """`group` is oldest first. `whole` adds the bulk that a store leaves out, which a step's cause needs."""
    threshold = threshold_percent or THRESHOLD_PERCENT
    repeats: dict[str, list[Measured]] = collections.defaultdict(list)
    for run, measurement in group:
        repeats[run.label].append((run, measurement))
    occasions = {
        label: [sum(each) / len(each) for each in drift.occasions(repeats[label])]
        for label in labels_in_order([run for run, _ in group], order)
    }
    values = np.array([value for own in occasions.values() for value in own])
    owners = [place for place, own in enumerate(occasions.values()) for _ in own]  # each value's point
    found = changes.find(values, threshold)
    is_long = len(values) >= changes.ENOUGH_VALUES
    has_repeats = len(occasions) < len(values)
    machine_drift = drift.estimate([run for run, _ in group] if has_repeats else [], group[-1])

    def margin(label: str) -> float:
        if is_long:
            return _Z_95 * found.noise / math.sqrt(len(occasions[label]))
        own = drift.occasions(repeats[label])
        against_itself = verdicts.apart(own, own, machine_drift.deviation)  # which has twice the variance
        return min(against_itself.margin(_TAIL_95) / math.sqrt(2), _WIDEST_MARGIN)

    points = [Point(label, repeats[label], own, margin(label)) for label, own in occasions.items()]
    steps, taken = _placed(found.steps, points, owners)
    unconfirmed = found.unconfirmed
    if not found.two_modes:
        least_jump = math.log1p(threshold / 100)
        if is_long:
            least_jump = max(least_jump, _JUMP_SIGMAS * found.noise)
        neighbours = _between_neighbours(points, least_jump, machine_drift, threshold_percent, is_long)
        more = [step for step in neighbours if step.place not in taken]
        steps += more
        if more and not is_long:
            known = [changes.Change(owners.index(step.place), 0, 0) for step in more]
            unconfirmed = changes.unconfirmed(values, [*found.steps, *found.creeps, *known], threshold)

    steps = [_explained(step, whole) for step in steps]
    creeps = [_change(each, owners[each.start], owners[each.end or 0]) for each in found.creeps]
    real = [change for change in (*steps, *creeps) if not _may_be_sampling_error(change)]
    doubts = [step for step in steps if step not in real and step.change_percent < 0]
    for doubt in unconfirmed:
        place = owners[doubt.start]
        is_among_few_repeats = place == owners[doubt.start - 1] and len(values) < changes.LEAST_VALUES
        if not is_among_few_repeats and place not in (step.place for step in (*steps, *doubts)):
            doubts.append(_change(doubt, place))
    run, newest = group[-1]
    return Series(
        run.machine,
        newest.name,
        newest.workload,
        run.setup,
        points,
        sorted(real, key=lambda change: change.place),
        found.two_modes,
        doubts,
    )


def _change(found: changes.Change, place: int, end: int | None = None) -> Change:
    margin = _Z_99 * found.error
    interval = verdicts.percent(found.size - margin), verdicts.percent(found.size + margin)
    return Change(place, verdicts.percent(found.size), interval, end)


def _placed(
    found: Sequence[changes.Change], points: Sequence[Point], owners: Sequence[int]
) -> tuple[list[Change], set[int]]:
    """Each step, at a change of label if one is near; and the points whose differences the steps account for."""
    steps, taken = [], set()
    for step in found:
        near = range(max(step.start - _SLACK, 1), min(step.start + _SLACK + 1, len(owners)))
        boundaries = (each for each in near if owners[each] != owners[each - 1])
        start = min(boundaries, key=lambda each: abs(each - step.start), default=step.start)
        place = owners[start]
        taken.add(place)
        if owners[start - 1] == place:  # with no change of label, whose mean then stands for nothing
            occasions, within = drift.by_occasion(points[place].measured), start - owners.index(place)
            before, after = occasions[within - 1], occasions[within]
            taken.add(place + 1)
        else:
            before, after = points[owners[start - 1]].measured, points[place].measured
        steps.append(dataclasses.replace(_change(step, place), before=before, after=after))
    return steps, taken


def _between_neighbours(
    points: Sequence[Point],
    least_jump: float,
    machine_drift: drift.Drift,
    threshold_percent: float | None,
    is_long: bool,
) -> Iterator[Change]:
    """`compare`'s own verdict. It finds one bad version that was measured well, and serves short series."""

    def may_be_an_outlier(place: int) -> bool:
        (_, first), *repeats = points[place].measured
        if repeats or len(first.samples) > 1:
            return False
        if is_long:
            return True
        if place in (0, len(points) - 1):
            return False
        before, own, after = (each.log_fps for each in points[place - 1 : place + 2])
        return abs(after - before) < min(abs(own - before), abs(own - after)) / 2

    for place, (first, second) in enumerate(itertools.pairwise(points), start=1):
        if abs(second.log_fps - first.log_fps) < least_jump:
            continue
        if may_be_an_outlier(place - 1) or may_be_an_outlier(place):
            continue
        before, after = _last_live_pair(first, second) or (first.measured, _like(second.measured, first))
        if scene.without_timing(before[-1][1], after[-1][1]):
            continue
        found = scene.fps_evidence(before, after, threshold_percent, len(points) - 1, lambda _: machine_drift)
        if found and found.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
            change_percent = verdicts.percent(found.estimate.mean)
            yield Change(place, change_percent, found.interval_percent, before=before, after=after)


def _last_live_pair(first: Point, second: Point) -> tuple[list[Measured], list[Measured]] | None:
    partners = {run.pairing: (run, each) for run, each in first.measured if run.pairing}
    for run, each in reversed(second.measured):
        if run.pairing in partners:
            return [partners[run.pairing]], [(run, each)]
    return None


def _like(measured: Sequence[Measured], point: Point) -> list[Measured]:
    """Within a series, workloads differ only in the length of a shortened round."""
    workload = point.measured[-1][1].workload
    return [(run, replace(each, workload=workload)) for run, each in measured]


def _explained(step: Change, whole: Callable[[Run], Run]) -> Change:
    def with_bulk(measured: Sequence[Measured]) -> list[Measured]:
        runs = [(whole(run), each) for run, each in measured[-_RUNS_FOR_A_CAUSE:]]
        return [(run, run.scene(each.name) or each) for run, each in runs]

    before, after = with_bulk(step.before), with_bulk(step.after)
    frame_ms = 1000 * math.exp(-statistics.fmean(drift.log_fps(before[-1][1])))
    change_ms = frame_ms * (100 / (100 + step.change_percent) - 1)
    cause = explain([each for _, each in before], [each for _, each in after], change_ms)
    return dataclasses.replace(step, before=before, after=after, cause=cause if cause.stages else None)


def _may_be_sampling_error(change: Change) -> bool:
    least, most = confounders.sampling_error(change.before, change.after)
    return least < -math.log1p(change.change_percent / 100) < most


def with_notes(series: Series, accepted: Sequence[Acceptance]) -> Series:
    """More runs can move a change a little, and it stays accepted; but not one that has grown worse."""
    places = {point.label: place for place, point in enumerate(series.points)}
    slack = _SLACK if len(places) >= changes.ENOUGH_VALUES else 0
    noted = [*series.changes, *series.doubts]
    for each in accepted:
        if (each.machine.key, each.scene) != (series.machine.key, series.scene) or each.label not in places:
            continue
        place = places[each.label]
        distances = {at: abs(one.place - place) for at, one in enumerate(noted) if one.kind == each.kind}
        if not distances:
            continue
        nearest = min(distances, key=distances.__getitem__)
        change = noted[nearest]
        if change.end is None:
            is_worse = change.interval_percent[1] < min(each.change_percent, 0) - THRESHOLD_PERCENT
            is_the_same = distances[nearest] <= slack and not is_worse
        else:
            overlaps = distances[nearest] <= change.end - change.place
            is_the_same = overlaps and abs(change.change_percent - each.change_percent) < THRESHOLD_PERCENT
        if is_the_same:
            noted[nearest] = dataclasses.replace(change, note=each.note)
    doubts = [doubt for doubt in noted[len(series.changes) :] if doubt.note is None]
    settled = sorted((change for change in noted if change not in doubts), key=lambda change: change.place)
    return dataclasses.replace(series, changes=settled, doubts=doubts)
