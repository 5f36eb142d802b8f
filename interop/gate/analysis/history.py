"""Sorting a store's runs into series, one for each machine and workload."""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate.analysis import check_changes, kernel_series, scene, settings
from interop.gate.analysis.check_changes import CheckChange
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.lineage import Order, lineages
from interop.gate.analysis.series import Change, ReadWhole, Series, find_changes, with_notes
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import PROGRAM_PREFIX, Measurement, Run, Workload
from interop.gate.results.store import Acceptance, ChangeKind, now

Traits = dict[str, object]  # what may set a series apart from others of its scene
_POSITIONS = ("start", "pictures_start")  # among a workload's parameters


@dataclass(frozen=True)
class History:
    series: list[Series]
    check_changes: list[CheckChange]

    def changes(self) -> Iterator[tuple[Series, Change]]:
        return ((series, change) for series in self.series for change in series.changes)

    def unresolved_checks(self) -> list[CheckChange]:
        """Return each check's latest change if that keeps the history from passing, the worst first."""
        latest = {(change.machine.key, change.check): change for change in self.check_changes}
        failing = (change for change in latest.values() if change.verdict != Verdict.PASS)
        return sorted(failing, key=lambda change: change.verdict.rank)

    def with_notes(self, accepted: Sequence[Acceptance]) -> "History":
        return History(
            [with_notes(series, accepted) for series in self.series],
            check_changes.with_notes(self.check_changes, accepted),
        )

    def acceptances(self, label: str, note: str) -> list[Acceptance]:
        """Return an acceptance of each change at this label, of which there must be some."""
        by_label = collections.defaultdict(list)
        for series in self.series:
            for change in series.reported:
                subject = series.machine, series.scene, change.kind, change.change_percent
                by_label[series.points[change.index].label].append(subject)
        for check in self.check_changes:
            by_label[check.label].append((check.machine, check.check, ChangeKind.CHECK, 0))
        if label not in by_label:
            labels = "; ".join(map(repr, by_label)) or "none"
            raise UsageError(f"Nothing changed at {label!r}. There are changes at: {labels}.")
        accept = functools.partial(Acceptance, created=now(), label=label, note=note)
        return [
            accept(machine=machine, scene=name, kind=kind, change_percent=percent)
            for machine, name, kind, percent in by_label[label]
        ]


def select(runs: Sequence[Run], scenes: Sequence[str], machine: str | None) -> Sequence[Run]:
    """Return the runs of the machines that match, with only the named scenes."""
    if machine and runs:
        machines = dict.fromkeys(str(run.machine) for run in runs)
        named = [run for run in runs if run.machine.name == machine]
        runs = named or [run for run in runs if machine.lower() in str(run.machine).lower()]
        if not runs:
            raise UsageError(f"No machine matches {machine!r}. There are: {'; '.join(machines)}.")
    if not scenes:
        return runs
    known = list(dict.fromkeys(measured.name for run in runs for measured in run.scenes))
    names = {found for name in scenes for found in scene.matching(name, known)}
    return [
        replace(run, scenes=[measured for measured in run.scenes if measured.name in names]) for run in runs
    ]


def build(
    runs: Sequence[Run],
    order: Order = Order.AUTO,
    threshold_percent: float | None = None,
    accepted: Sequence[Acceptance] = (),
    whole: ReadWhole = lambda run: run,
) -> History:
    """Find the series in these runs, which are oldest first, and the changes in speed, checks, pictures and results."""
    runs = [_with_phases_apart(run) for run in settings.completed(runs)]
    newest_runs = {
        (run.machine.key, measured.name): run
        for run in runs
        for measured in run.scenes
        if measured.samples or measured.failed
    }
    found: dict[object, list[tuple[Series, Traits]]] = collections.defaultdict(list)  # by machine and scene
    changed: list[CheckChange] = []
    for lineage in lineages(runs):
        own_order = order if lineage.is_versions else Order.DATE
        changed += check_changes.of_checks(lineage.runs, own_order)
        for group in _by_workload(lineage.runs):
            series = find_changes(group, own_order, threshold_percent, whole)
            changed += check_changes.of_pictures(series, whole)
            changed += check_changes.of_results(series)
            key, (newest_run, newest) = (series.machine.key, series.scene), group[-1]
            if newest.phase and newest.phase.number < newest.phase.count:
                series = dataclasses.replace(series, owner=newest.spec.removeprefix(PROGRAM_PREFIX))
            series = dataclasses.replace(series, is_current=newest_runs[key] is newest_run)
            found[key].append((series, _traits(*group[-1]) | {"profile": lineage.profiles}))
    titled = [
        series
        for namesakes in found.values()
        for scene_series in _titled(namesakes)
        for series in (scene_series, *kernel_series.of_program(scene_series, threshold_percent))
    ]
    return History(sorted(titled, key=lambda series: str(series.machine)), changed).with_notes(accepted)


def _with_phases_apart(run: Run) -> Run:
    """Return the run with each earlier phase of a program as a scene, unless it keeps its own pace, as a logo does."""
    earlier = [
        replace(phase, name=f"{phase.name}/phase {number}")
        for measurement in run.scenes
        for number, phase in enumerate(measurement.phases, start=1)
        if Notice.CAPPED not in phase.notices
    ]
    return replace(run, scenes=[*earlier, *run.scenes]) if earlier else run


def _lasting_workload(measurement: Measurement) -> Workload:
    """Return the workload with a phase known by its place. Each watch finds its start a little earlier or later."""
    workload, phase = measurement.workload, measurement.phase
    if not phase:
        return workload
    parameters = {name: value for name, value in workload.parameters.items() if name not in _POSITIONS}
    return replace(workload, parameters=parameters | ({"phases": phase.count} if phase.count > 1 else {}))


def _traits(run: Run, measurement: Measurement) -> Traits:
    traits = _lasting_workload(measurement).settings | {
        "files": measurement.inputs,
        "display": run.setup.display,
        "transport": run.setup.transport,
        "measured": "in live comparisons" if run.pairing else "alone",
    }
    if run.pairing:
        del traits["lap_frames"]
    return traits


def _by_workload(runs: Sequence[Run]) -> list[list[Measured]]:
    groups: dict[object, list[Measured]] = collections.defaultdict(list)
    for run in runs:
        for measurement in run.scenes:
            if measurement.is_timed:
                # A live comparison shortens its rounds to fit the slower driver, so their length may differ.
                workload = _lasting_workload(measurement)
                if run.pairing:
                    workload = replace(workload, lap_frames=0)
                how = run.setup.display, run.setup.transport, bool(run.pairing)
                groups[measurement.name, repr(workload), measurement.inputs, how].append((run, measurement))
    return list(groups.values())


def _titled(namesakes: Sequence[tuple[Series, Traits]]) -> Iterator[Series]:
    """Give each of a scene's series a title that says what sets it apart from the others."""
    names = dict.fromkeys(name for _, traits in namesakes for name in traits)
    if len({traits["lap_frames"] for _, traits in namesakes if "lap_frames" in traits}) < 2:
        names.pop("lap_frames", None)
    differing = [name for name in names if len({repr(traits.get(name)) for _, traits in namesakes}) > 1]
    for series, traits in namesakes:
        apart = ", ".join(f"{name} {traits[name]}" for name in differing if name in traits)
        yield dataclasses.replace(series, title=f"{series.scene} ({apart})" if apart else series.scene)
