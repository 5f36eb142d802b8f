"""`interop compare`"""

from pathlib import Path
from typing import Annotated

import typer

from interop.cli import options
from interop.cli.criteria import Holding
from interop.cli.measuring import Judging, Measuring, Scene
from interop.gate.drivers import profiles
from interop.system import files

_SIDE = "A run file, a driver profile to measure now, or a label in the store."


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="Likewise. label:NAME is never a profile.")],
    scene: Scene = None,
    *,
    judging: Judging,
    holding: Holding,
    measuring: Measuring,
) -> int:
    """Say whether FPS regressed from one driver to another, and why."""
    from interop.gate.compare import compare_sides

    run_files = {"BEFORE": Path(before), "AFTER": Path(after)}
    inputs = {name: path for name, path in run_files.items() if files.expanded(path).is_file()}
    files.require_separate(judging.outputs, {**inputs, **measuring.inputs(scene)})
    session = measuring.session(judging.threshold, criteria=holding.criteria())
    known = profiles.among((before, after), measuring.config)
    outcome = compare_sides(session, (before, after), known, measuring.specs(session, scene))
    if not session.has_started_a_driver:
        options.warn_unused("both sides are stored, so nothing is measured", **measuring.given_for_drivers())
    return judging.conclude("compare", outcome, session, measuring)
