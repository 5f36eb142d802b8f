"""`interop bisect`"""

import dataclasses
from typing import Annotated

import typer

from interop.cli import terminal
from interop.cli.judging import CriteriaFlags
from interop.cli.measuring import MeasuringFlags, Scene
from interop.errors import UsageError
from interop.gate.drivers import profiles as driver_profiles


def bisect(
    profiles: Annotated[
        list[str],
        typer.Argument(
            metavar="PROFILE...",
            help="Or versions, such as mesalib=26.1. Oldest first; the first is taken as good.",
        ),
    ],
    scene: Scene = None,
    *,
    criteria: CriteriaFlags,
    measuring: MeasuringFlags,
) -> int:
    """Find the first of several drivers that is slow, broken or draws another picture."""
    from interop.gate import bisect as gate
    from interop.gate.report import verdict

    if len(profiles) < 2 or len(set(profiles)) < len(profiles):
        raise UsageError("Name two or more driver profiles, each once, oldest first.")
    gate_options, catalog = criteria.applied_to(measuring.gate_options()), measuring.catalog(scene).or_suite()
    search = gate.search(
        gate_options, catalog, [driver_profiles.named(name, measuring.config) for name in profiles]
    )
    found, step = search.found, search.step

    if measuring.json:
        facts = {
            "profiles": [dataclasses.asdict(row) for row in search.rows],
            "step": step and dataclasses.asdict(step),
            "runs": search.paths,
            "interrupted": search.interrupted,
        }
        terminal.print_json(dataclasses.asdict(found) | facts)
    else:
        lines = [f"{found.verdict}: {verdict.printable(found.reason)}"]
        if not measuring.quiet:
            lines += ["", *verdict.table([(row.profile, row.verdict) for row in search.rows], 2)]
            if step:
                lines += [
                    "",
                    f"From {found.last_good} to {found.first_bad}:",
                    *verdict.comparison_lines(step),
                ]
        terminal.show("\n".join(lines))
    return terminal.INTERRUPTED if search.interrupted else found.verdict.exit_code
