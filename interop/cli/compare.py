"""`interop compare`"""

from typing import Annotated

import typer

from interop import config
from interop.cli.measuring import Judging, Measuring, Scene

_SIDE = "A run file, a driver profile to measure now, or a label in the store."


def compare(
    before: Annotated[str, typer.Argument(metavar="BEFORE", help=_SIDE)],
    after: Annotated[str, typer.Argument(metavar="AFTER", help="Likewise. label:NAME is never a profile.")],
    scene: Scene = None,
    *,
    judging: Judging,
    measuring: Measuring,
) -> int:
    """Say whether FPS regressed from one driver to another, and why."""
    from interop.measure.sides import compare_sides

    session = measuring.session(judging.threshold)
    outcome = compare_sides(session, (before, after), config.profiles(measuring.config), scene or [])
    return judging.conclude("compare", outcome, session, measuring)
