"""`interop compare`"""

from pathlib import Path
from typing import Annotated

import typer

from interop.cli import archiving
from interop.cli.judging import CriteriaFlags, ReportFlags
from interop.cli.measuring import MeasuringFlags, Scene
from interop.gate.drivers import profiles
from interop.system import files

_SIDE = "A run file, a driver profile to measure now, or a label in the store."
_FLAGS_OF_A_LIVE_SIDE = (
    "budget",
    "size",
    "frames",
    "watch",
    "metric",
    "better",
    "timeout",
    "display",
    "transport",
    "device",
)


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="Likewise. label:NAME is never a profile.")],
    scene: Scene = None,
    archive: archiving.Archive = None,
    *,
    criteria: CriteriaFlags,
    report: ReportFlags,
    measuring: MeasuringFlags,
) -> int:
    """Say whether FPS regressed from one driver to another, and why."""
    from interop.gate import compare as gate
    from interop.gate.archiving import write as write_archive

    archive = archive and files.writable(archive, ".zip")
    sides = {"BEFORE": Path(before), "AFTER": Path(after)}
    run_files = {name: path for name, path in sides.items() if files.expanded(path).is_file()}
    measuring.protect_inputs({**report.outputs, "--archive": archive}, scene, run_files)
    gate_options, catalog = criteria.applied_to(measuring.gate_options()), measuring.catalog(scene)
    history = gate_options.store.runs()
    found = gate.find_sides(gate_options, (before, after), measuring.config, history)
    if not any(isinstance(side, profiles.Profile) for side in found):
        measuring.warn_if_given("both sides are stored, so nothing is measured", *_FLAGS_OF_A_LIVE_SIDE)
    outcome = gate.compare(gate_options, catalog, found, history)
    is_bad = outcome.comparison.verdict.is_bad
    written = write_archive(archive, gate_options, catalog, outcome) if archive and is_bad else None
    return archiving.conclude("compare", outcome, written, report, gate_options, measuring.json)
