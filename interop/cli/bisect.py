"""`interop bisect`"""

import dataclasses
from typing import Annotated

import typer

from interop.cli import terminal
from interop.cli.criteria import Holding
from interop.cli.measuring import Measuring, Scene, Threshold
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
    threshold: Threshold = None,
    *,
    holding: Holding,
    measuring: Measuring,
) -> int:
    """Find the first of several drivers that is slow, broken or draws another picture."""
    from interop.gate.bisect import Search
    from interop.gate.report import verdict
    from interop.gate.targets.scene.pinned import SUITE

    if len(profiles) < 2 or len(set(profiles)) < len(profiles):
        raise UsageError("Name two or more driver profiles, each once, oldest first.")
    session = measuring.session(threshold, criteria=holding.criteria())
    search = Search(
        session,
        [driver_profiles.named(name, measuring.config) for name in profiles],
        measuring.specs(session, scene) or SUITE,
    )
    found = search.run()

    rows: list[tuple[str, str, str]] = []
    reference = next(name for name in profiles if name not in search.skipped)
    for name in profiles:
        if judged := search.comparisons.get(name):
            rows.append((name, judged.verdict, judged.reason))
        elif name in search.skipped:
            rows.append((name, "skipped", search.skipped[name]))
        else:
            rows.append((name, "reference" if name == reference else "not judged", ""))
    if measuring.json:
        terminal.print_json(
            {
                **dataclasses.asdict(found),
                "profiles": [dict(zip(("profile", "verdict", "reason"), row, strict=True)) for row in rows],
                "step": search.step and dataclasses.asdict(search.step),
                "runs": [str(path) for path in session.stored],
                "interrupted": session.interrupted,
            }
        )
    else:
        lines = [f"{found.verdict}: {verdict.printable(found.reason)}"]
        if not measuring.quiet:
            lines += ["", *verdict.table([row[:2] for row in rows], 2)]
            if search.step:
                lines += [
                    "",
                    f"From {found.last_good} to {found.first_bad}:",
                    *verdict.comparison_lines(search.step),
                ]
        terminal.show("\n".join(lines))
    return terminal.INTERRUPTED if session.interrupted else found.verdict.exit_code
