"""Gathering what goes into the archive of a failure."""

from __future__ import annotations

from pathlib import Path

from interop.gate.options import Options
from interop.gate.pipeline import Outcome
from interop.gate.report import archive
from interop.gate.targets import recipes
from interop.gate.targets.catalog import Catalog


def write(path: Path, options: Options, catalog: Catalog, outcome: Outcome) -> None:
    before, after = outcome.results.before, outcome.results.run
    named_programs = catalog.configured_programs([*before, after])
    failed = [judged.scene for judged in outcome.comparison.scenes if judged.verdict.is_bad]
    found = {
        measured.name: recipes.of(measured, after.setup, named_programs)
        for run in (after, *before)  # one that failed at its start has no workload, so the earlier side wins
        for measured in run.scenes
        if measured.name in failed
    }
    archive.write(path, outcome.comparison, before, after, found, options.criteria)
