"""One workload's speed by label on one machine, and the changes in it."""

import datetime
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from interop.gate.analysis import changes, confounders, drift, scene, verdicts, wording
from interop.gate.analysis.causes import Cause, explain
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.lineage import Order, labels_in_order
from interop.gate.analysis.steps import hide_their_speed
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Machine, Run, Workload
from interop.gate.results.store import Acceptance, ChangeKind

THRESHOLD_PERCENT = 4
_Z_95, _Z_99, _TAIL_95 = 1.96, 2.576, 0.025
_MAX_MARGIN = 5  # in log FPS
_LOCATION_ERROR = 2  # a step's position is known to about this many runs
_JUMP_SIGMAS = 5  # of the noise, for a jump between neighbours to be looked at
_RUNS_FOR_A_CAUSE = 3

ReadWhole = Callable[[Run], Run]  # adds the frame times and pictures that a store's list of runs leaves out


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
        """Return the FPS, and the low and the high end of its interval."""
        middle = self.log_fps
        return math.exp(middle), math.exp(middle - self.margin), math.exp(middle + self.margin)


@dataclass(frozen=True)
class Change:
    index: int  # of the first point after a step, or the first of a creep
    change_percent: float
    interval_percent: tuple[float, float]  # 99%
    end: int | None = None  # the last point of a creep
    before: Sequence[Measured] = ()
    after: Sequence[Measured] = ()
    cause: Cause | None = None
    is_confirmed: bool = True  # otherwise it is past the threshold, but may be noise
    note: str | None = None  # if it has been accepted

    @property
    def kind(self) -> ChangeKind:
        if self.end is not None:
            return ChangeKind.CREEP
        return ChangeKind.DROP if self.change_percent < 0 else ChangeKind.RISE

    @property
    def verdict(self) -> Verdict:
        if self.note is not None:
            return Verdict.PASS
        if self.change_percent < 0:
            return Verdict.REGRESSED if self.is_confirmed else Verdict.INCONCLUSIVE
        return Verdict.IMPROVED if self.is_confirmed else Verdict.PASS


@dataclass(frozen=True)
class Series:
    machine: Machine
    scene: str
    workload: Workload
    points: list[Point]
    all_changes: list[Change]  # the unconfirmed ones come last, from the clearest
    two_modes: bool
    order: Order
    title: str = ""  # the scene, and what sets this series apart from others of it
    is_current: bool = True  # the scene's newest run on this machine is in it, and did not fail
    kernel: str = ""  # of a series of one kernel's launches, whose `scene` is PROGRAM/KERNEL
    owner: str = ""  # the program that it is a kernel or a phase of

    @property
    def terms(self) -> wording.Terms:
        return wording.KERNEL_TERMS if self.kernel else wording.terms_of(self.points[0].measured[0][1])

    def figures(self, point: Point) -> tuple[float, float, float]:
        """Return a point's figure as it is shown, and the low and the high end of its interval."""
        middle, *ends = map(self.terms.figure, point.fps)
        return middle, min(ends), max(ends)

    @property
    def is_capped(self) -> bool:
        """Return whether vsync or a frame cap set the pace of the last label, and so may hide a loss."""
        return any(Notice.CAPPED in measurement.notices for _, measurement in self.points[-1].measured)

    @property
    def tunes_itself(self) -> bool:
        """Return whether it chose other work under some label, so that the rate of its steps says nothing."""
        return _tunes_itself(self.points)

    @property
    def changes(self) -> list[Change]:
        """Return the changes that are confirmed or accepted, in order."""
        settled = (change for change in self.all_changes if change.is_confirmed or change.note is not None)
        return sorted(settled, key=lambda change: change.index)

    @property
    def unconfirmed(self) -> Change | None:
        """Return the one other change that is reported: the clearest loss, or else the clearest gain."""
        doubts = (change for change in self.all_changes if not change.is_confirmed and change.note is None)
        return min(doubts, key=lambda doubt: doubt.change_percent > 0, default=None)

    @property
    def reported(self) -> list[Change]:
        return [*self.changes, self.unconfirmed] if self.unconfirmed else self.changes


def find_changes(
    group: Sequence[Measured], order: Order, threshold_percent: float | None, whole: ReadWhole
) -> Series:
    """Make a series of one workload's measurements, which are oldest first, and find its changes."""
    threshold, runs = threshold_percent or THRESHOLD_PERCENT, [run for run, _ in group]
    repeats: dict[str, list[Measured]] = {label: [] for label in labels_in_order(runs, order)}
    for run, measurement in group:
        repeats[run.label].append((run, measurement))
    occasions = {label: drift.occasions(measured) for label, measured in repeats.items()}
    means = {label: [sum(samples) / len(samples) for samples in own] for label, own in occasions.items()}
    values = np.array([mean for own in means.values() for mean in own])
    point_indexes = [index for index, own in enumerate(means.values()) for _ in own]  # of each value
    found = changes.detect(values, threshold)
    is_long = len(values) >= changes.LONG_SERIES
    machine_drift = drift.estimate(runs if len(repeats) < len(values) else [], group[-1])

    def margin(own: Sequence[Sequence[float]]) -> float:
        if is_long:
            return _Z_95 * found.noise / math.sqrt(len(own))
        against_itself = verdicts.unpaired(own, own, machine_drift.deviation)  # which has twice the variance
        return min(against_itself.margin(_TAIL_95) / math.sqrt(2), _MAX_MARGIN)

    points = [Point(label, repeats[label], means[label], margin(occasions[label])) for label in repeats]
    steps = [_located(shift, points, point_indexes) for shift in found.confirmed if shift.end is None]
    creeps = [_change(shift.reindexed(point_indexes)) for shift in found.confirmed if shift.end is not None]
    unconfirmed = found.unconfirmed
    if not found.two_modes:
        # A label with a step among its own runs has a mean that stands for nothing.
        taken = {step.index + 1 for step in steps if step.before[0][0].label == step.after[0][0].label}
        taken |= {step.index for step in steps}
        min_jump = max(math.log1p(threshold / 100), _JUMP_SIGMAS * found.noise if is_long else 0)
        neighbours = _between_neighbours(points, min_jump, machine_drift, threshold_percent, is_long)
        more = [step for step in neighbours if step.index not in taken]
        steps += more
        if more and not is_long:
            known = [changes.Shift(point_indexes.index(step.index), 0, 0) for step in more]
            unconfirmed = changes.unconfirmed(values, [*found.confirmed, *known], threshold)

    all_changes = [*(_explained(step, whole) for step in steps), *creeps]
    taken = {step.index for step in steps}
    for shift in unconfirmed:
        index = point_indexes[shift.start]
        is_among_few_repeats = index == point_indexes[shift.start - 1] and len(values) < changes.MIN_VALUES
        if not is_among_few_repeats and index not in taken:
            all_changes.append(replace(_change(shift.reindexed(point_indexes)), is_confirmed=False))
            taken.add(index)
    if _tunes_itself(points):
        all_changes = []
    run, newest = group[-1]
    return Series(run.machine, newest.name, newest.workload, points, all_changes, found.two_modes, order)


def _tunes_itself(points: Sequence[Point]) -> bool:
    newest = [measurement for point in points if (measurement := point.measured[-1][1]).samples[0].steps]
    return any(itertools.starmap(hide_their_speed, itertools.pairwise(newest)))


def _change(shift: changes.Shift) -> Change:
    margin = _Z_99 * shift.error
    interval = verdicts.percent(shift.size - margin), verdicts.percent(shift.size + margin)
    return Change(shift.start, verdicts.percent(shift.size), interval, shift.end)


def _located(step: changes.Shift, points: Sequence[Point], point_indexes: Sequence[int]) -> Change:
    """Return the step with the runs on each side. It is moved to a change of label, if one is near."""
    near = range(
        max(step.start - _LOCATION_ERROR, 1), min(step.start + _LOCATION_ERROR + 1, len(point_indexes))
    )
    if new_labels := [start for start in near if point_indexes[start] != point_indexes[start - 1]]:
        index = point_indexes[min(new_labels, key=lambda start: abs(start - step.start))]
        before, after = points[index - 1].measured, points[index].measured
    else:
        index = point_indexes[step.start]
        occasions, within = drift.by_occasion(points[index].measured), step.start - point_indexes.index(index)
        before, after = occasions[within - 1], occasions[within]
    return replace(_change(step), index=index, before=before, after=after)


def _between_neighbours(
    points: Sequence[Point],
    min_jump: float,
    machine_drift: drift.Drift,
    threshold_percent: float | None,
    is_long: bool,
) -> Iterator[Change]:
    """Yield the steps that `compare` finds. That serves short series, and one bad version that was measured well."""

    def may_be_an_outlier(index: int) -> bool:
        if sum(len(measurement.samples) for _, measurement in points[index].measured) > 1:
            return False
        if is_long or index in (0, len(points) - 1):
            return is_long
        before, own, after = (point.log_fps for point in points[index - 1 : index + 2])
        return abs(after - before) < min(abs(own - before), abs(own - after)) / 2

    for index, (first, second) in enumerate(itertools.pairwise(points), start=1):
        if abs(second.log_fps - first.log_fps) < min_jump or any(map(may_be_an_outlier, (index - 1, index))):
            continue
        before, after = _sides(first, second)
        if scene.without_timing(before[-1][1], after[-1][1]):
            continue
        speed = scene.compare_speed(
            before, after, threshold_percent, len(points) - 1, lambda _: machine_drift
        )
        if speed and speed.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
            yield Change(index, speed.change_percent, speed.interval_percent, before=before, after=after)


def _sides(first: Point, second: Point) -> tuple[list[Measured], list[Measured]]:
    """Return the newest live comparison of the two labels, or else all their runs."""
    partners = {run.pairing: (run, measurement) for run, measurement in first.measured if run.pairing}
    for run, measurement in reversed(second.measured):
        if run.pairing in partners:
            return [partners[run.pairing]], [(run, measurement)]
    workload = first.measured[-1][1].workload  # within a series, only the length of a round can differ
    after = [(run, msgspec.structs.replace(later, workload=workload)) for run, later in second.measured]
    return first.measured, after


def _explained(step: Change, whole: ReadWhole) -> Change:
    """Return the step with its cause. It is unconfirmed if logs that were sampled at intervals may explain it."""

    def read_whole(side: Sequence[Measured]) -> list[Measured]:
        runs = [(whole(run), measurement) for run, measurement in side[-_RUNS_FOR_A_CAUSE:]]
        return [(run, run.scene(measurement.name) or measurement) for run, measurement in runs]

    before, after = read_whole(step.before), read_whole(step.after)
    least, most = confounders.sampling_error(before, after)
    if least < -math.log1p(step.change_percent / 100) < most:
        return replace(step, is_confirmed=False)
    frame_ms = 1000 * math.exp(-statistics.fmean(drift.log_fps(before[-1][1])))
    change_ms = frame_ms * (100 / (100 + step.change_percent) - 1)
    cause = explain([old for _, old in before], [new for _, new in after], change_ms)
    return replace(step, before=before, after=after, cause=cause if cause.stages else None)


def with_notes(series: Series, accepted: Sequence[Acceptance]) -> Series:
    """Mark the accepted changes. One stays accepted if more runs move it a little, but not if it grows worse."""
    indexes = {point.label: index for index, point in enumerate(series.points)}
    location_error = _LOCATION_ERROR if len(indexes) >= changes.LONG_SERIES else 0
    noted = list(series.all_changes)
    for acceptance in accepted:
        if (acceptance.machine.key, acceptance.scene) != (series.machine.key, series.scene):
            continue
        alike = [change for change in noted if change.kind == acceptance.kind]
        if not alike or acceptance.label not in indexes:
            continue
        index = indexes[acceptance.label]
        change = min(alike, key=lambda change: abs(change.index - index))
        if change.end is None:
            is_worse = change.interval_percent[1] < min(acceptance.change_percent, 0) - THRESHOLD_PERCENT
            is_the_same = abs(change.index - index) <= location_error and not is_worse
        else:
            has_changed = abs(change.change_percent - acceptance.change_percent) >= THRESHOLD_PERCENT
            is_the_same = abs(change.index - index) <= change.end - change.index and not has_changed
        if is_the_same:
            noted[noted.index(change)] = replace(change, note=acceptance.note)
    return replace(series, all_changes=noted)
