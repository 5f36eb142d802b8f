"""Ending `compare` and `check`, which may write an archive."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import terminal
from interop.cli.judging import ReportFlags

if TYPE_CHECKING:
    from interop.gate.archiving import Written
    from interop.gate.options import Options
    from interop.gate.pipeline import Outcome

Archive = Annotated[
    Path | None,
    typer.Option(metavar="FILE.zip", help="On a failure: a reproducer and a report for the driver's maker."),
]


def conclude(
    command: str, outcome: Outcome, written: Written | None, report: ReportFlags, options: Options, json: bool
) -> int:
    """Print the verdict and then what the archive holds, and return the exit code."""
    archive = written.path if written else None
    reproducers = [
        {key: getattr(reproducer, key) for key in ("scene", "command", "shows_fault", "detail")}
        for reproducer in (written.reproducers if written else ())
    ]
    code = report.conclude(command, outcome, options, json, archive=archive, reproducers=reproducers)
    if written:
        terminal.say("\n".join(["", *written.lines()]))
    return code
