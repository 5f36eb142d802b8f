"""Sorting a store's runs into series, one for each machine and workload."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate.analysis import check_changes, scene, settings
from interop.gate.analysis.check_changes import CheckChange
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.lineage import Order, lineages
from interop.gate.analysis.series import Change, Series, analysed, with_notes
from interop.gate.results.run import Run
from interop.gate.results.store import Acceptance


@dataclass(frozen=True)
class History:
    series: list[Series]
    check_changes: list[CheckChange]

    def changes(self) -> Iterator[tuple[Series, Change]]:
        return ((series, change) for series in self.series for change in series.changes)

    def with_notes(self, accepted: Sequence[Acceptance]) -> History:
        return History(
            [with_notes(each, accepted) for each in self.series],
            check_changes.with_notes(self.check_changes, accepted),
        )


def chosen(runs: Sequence[Run], scenes: Sequence[str], machine: str | None) -> Sequence[Run]:
    if machine and runs:
        machines = dict.fromkeys(str(run.machine) for run in runs)
        named = [run for run in runs if run.machine.name == machine]
        runs = named or [run for run in runs if machine.lower() in str(run.machine).lower()]
        if not runs:
            raise UsageError(f"No machine matches {machine!r}. There are: {'; '.join(machines)}.")
    if not scenes:
        return runs
    known = list(dict.fromkeys(each.name for run in runs for each in run.scenes))
    names = {found for name in scenes for found in scene.matching(name, known)}
    return [replace(run, scenes=[each for each in run.scenes if each.name in names]) for run in runs]


def build(
    runs: Sequence[Run],
    order: Order = Order.AUTO,
    threshold_percent: float | None = None,
    accepted: Sequence[Acceptance] = (),
    whole: Callable[[Run], Run] = lambda run: run,
) -> History:
    """`runs` are oldest first. `whole` adds the bulk that a store leaves out, which a step's cause needs."""
    runs = settings.completed(runs)
    by_machine: dict[object, list[Run]] = collections.defaultdict(list)
    newest_runs: dict[object, Run] = {}
    for run in runs:
        machine = run.machine.key
        by_machine[machine].append(run)
        for each in run.scenes:
            if each.samples or each.failed:
                newest_runs[machine, each.name] = run
    found: list[Series] = []
    changed: list[CheckChange] = []
    for lineage in (each for own in by_machine.values() for each in lineages(own)):
        own_order = order if lineage.is_versions else Order.DATE
        changed += check_changes.of_checks(lineage.runs, own_order)
        for group in _by_workload(lineage.runs):
            run, newest = group[-1]
            series = analysed(group, own_order, threshold_percent, whole)
            changed += check_changes.of_pictures(series, whole)
            is_current = newest_runs[run.machine.key, newest.name] is run
            found.append(dataclasses.replace(series, profiles=lineage.profiles, is_current=is_current))
    titled = sorted(_titled(found), key=lambda series: str(series.machine))
    return History(titled, changed).with_notes(accepted)


def _by_workload(runs: Sequence[Run]) -> list[list[Measured]]:
    groups: dict[object, list[Measured]] = collections.defaultdict(list)
    # Runs of release 1.1.0 do not tell which files a scene loaded, and go with the first that do.
    first_inputs = {
        scene.name: scene.inputs for run in reversed(runs) for scene in run.scenes if scene.inputs
    }
    for run in runs:
        for each in run.scenes:
            if each.samples and not each.failed:
                # A live comparison shortens its rounds to fit the slower driver, so their length may differ.
                workload = replace(each.workload, lap_frames=0) if run.pairing else each.workload
                how = run.setup.display, run.setup.transport, bool(run.pairing)
                groups[each.name, repr(workload), each.inputs or first_inputs.get(each.name), how].append(
                    (run, each)
                )
    return list(groups.values())


def _titled(found: Sequence[Series]) -> Iterator[Series]:
    """Where a machine has several series of a scene, each title says what sets its series apart."""
    namesakes = collections.defaultdict(list)
    for series in found:
        namesakes[series.machine.key, series.scene].append(_traits(series))
    differing = {key: _differing(traits) for key, traits in namesakes.items()}
    for series in found:
        own = _traits(series)
        apart = ", ".join(
            f"{name} {own[name]}" for name in differing[series.machine.key, series.scene] if name in own
        )
        yield dataclasses.replace(series, title=f"{series.scene} ({apart})" if apart else series.scene)


def _traits(series: Series) -> dict[str, object]:
    first_run, _ = series.points[0].measured[0]
    traits = scene.flat(series.workload) | {
        "files": series.points[-1].measured[-1][1].inputs,
        "profile": series.profiles,
        "display": series.setup.display,
        "transport": series.setup.transport,
        "measured": "in live comparisons" if first_run.pairing else "alone",
    }
    if first_run.pairing:
        del traits["lap_frames"]
    return traits


def _differing(traits: Sequence[dict[str, object]]) -> list[str]:
    names = dict.fromkeys(name for own in traits for name in own)
    if len({own["lap_frames"] for own in traits if "lap_frames" in own}) < 2:
        names.pop("lap_frames", None)
    return [name for name in names if len({repr(own.get(name)) for own in traits}) > 1]
