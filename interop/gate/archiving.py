"""Gathering what goes into the archive of a failure."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.gate import installing
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.options import Options
from interop.gate.pipeline import Outcome, Results
from interop.gate.report import bug_report, masking
from interop.gate.report.archive import Archive, add_measurements
from interop.gate.report.bug_report import Reproducer, Side
from interop.gate.reproducing import kernel, trace
from interop.gate.reproducing.failure import Failure
from interop.gate.results import variables
from interop.gate.results.run import Run
from interop.gate.targets import recipes
from interop.gate.targets.catalog import Catalog
from interop.system import files

_INTERRUPTED = "the command was interrupted"
_NOT_ASKED_FOR = "it would hold your source and data. To get one, give --archive FILE.zip"


@dataclass(frozen=True)
class Written:
    path: Path
    reproducers: Sequence[Reproducer]
    users_files: Sequence[str]  # a line on each kind of the user's source and data

    def lines(self) -> Iterator[str]:
        yield f"For the driver's maker: {self.path}"
        for reproducer in self.reproducers:
            yield f"  {reproducer.scene}: {reproducer.detail}"
        if self.users_files:
            yield "  Before you send it, mind that it holds your"
            yield from (f"    {line}" for line in self.users_files)


def write(path: Path | None, options: Options, catalog: Catalog, outcome: Outcome) -> Written:
    """Write the archive of a bad verdict.

    With no path it goes into the store. Stores get published, so it then holds no reproducer with the user's data.
    """
    comparison, results = outcome.comparison, outcome.results
    # The one that the verdict speaks of comes first, and gets the folder `reproduce`.
    bad = [judged for judged in comparison.scenes if judged.verdict.is_bad]
    bad.sort(key=lambda judged: judged is not comparison.headline_scene)
    named_programs = catalog.configured_programs([*results.before, results.run])
    found = {
        measured.name: recipes.of(measured, results.run.setup, named_programs)
        for run in (results.run, *results.before)  # one that failed at its start has no workload
        for measured in run.scenes
        if any(judged.scene == measured.name for judged in bad)
    }
    written = path or options.store.path_of(results.run).with_suffix(".zip")
    obstacle = _INTERRUPTED if results.interrupted else "" if path else _NOT_ASKED_FOR
    with files.replacing(written) as temporary:
        archive = Archive(temporary, masking.Mask(_secrets(catalog, results)))
        reproducers: list[Reproducer] = []
        for judged in bad:
            number = 1 + sum(bool(reproducer.command) for reproducer in reproducers)
            failure = _failure(judged, results, f"reproduce-{number}" if number > 1 else "reproduce")
            reproducers += _reproducers(failure, archive, options, obstacle)
        sides = _sides(results, bad[0].scene if bad else "")
        draft = bug_report.draft(*archive.mask.record((comparison, sides, reproducers)))
        archive.add_unmasked("bug-report.md", draft.encode())
        add_measurements(archive, comparison, results.before, results.run, found, options.criteria)
    return Written(written, reproducers, archive.users_files_listed)


def _runs(results: Results, scene: str) -> dict[str, Run]:
    """Return each side's newest run of the scene, or else its newest run."""
    return {
        role: ([run for run in runs if run.scene(scene)] or runs)[-1]
        for role, runs in (("before", results.before), ("after", results.after))
        if runs
    }


def _failure(judged: SceneVerdict, results: Results, folder: str) -> Failure:
    runs = _runs(results, judged.scene)
    return Failure(
        judged,
        {role: measured for role, run in runs.items() if (measured := run.scene(judged.scene))},
        {role: results.drivers[run.id] for role, run in runs.items() if run.id in results.drivers},
        results.inspections.get((judged.scene, judged.phase_number)),
        folder,
    )


def _reproducers(failure: Failure, archive: Archive, options: Options, obstacle: str) -> list[Reproducer]:
    """Return the reproducer that suits the culprit, if any does. A scene's is its source."""
    judged = failure.judged
    culprit = judged.cause and judged.cause.culprit
    draws = any(side.environment and side.environment.gl_renderer for side in failure.measurements.values())
    is_in_opencl = culprit and (culprit.kind == "kernel" or culprit.name.startswith("cl"))
    if culprit and culprit.kind == "kernel" and any(found.name == culprit.name for found in judged.kernels):
        make = kernel.make
    elif draws and (not is_in_opencl or judged.picture == Likeness.DIFFERENT):
        make = trace.make
    elif any(side.environment for side in failure.measurements.values()):
        return [failure.without_reproducer("no kernel is the culprit")]
    else:
        return []
    if obstacle:
        return [failure.without_reproducer(obstacle)]
    try:
        return [make(failure, archive, options)]
    except KeyboardInterrupt:  # the verdict stands
        return [failure.without_reproducer(_INTERRUPTED)]


def _sides(results: Results, scene: str) -> dict[str, Side]:
    sides = {}
    for role, stored in _runs(results, scene).items():
        run, driver = variables.published_run(stored), results.drivers.get(stored.id)
        environment = ((measured := run.scene(scene)) and measured.environment) or run.environment
        sides[role] = Side(
            run, environment, installing.install_commands(driver, environment) if driver else ()
        )
    return sides


def _secrets(catalog: Catalog, results: Results) -> set[str]:
    secrets = masking.secrets_among(os.environ)
    for driver in results.drivers.values():
        secrets |= masking.secrets_among(driver.profile.env)
    for program in (*catalog.programs.values(), *catalog.configured_programs([results.run]).values()):
        secrets |= masking.secrets_among(program.env, program.command)
    return secrets
