"""`interop soak`"""

import dataclasses
from typing import Annotated

import typer

from interop.cli import options, terminal
from interop.cli.measuring import MeasuringFlags
from interop.errors import UsageError
from interop.system import files


def soak(
    scene: Annotated[str | None, typer.Argument(metavar="SCENE", help="As for bench.")] = None,
    churn: Annotated[
        bool, typer.Option("--churn", help="Also make and destroy shared objects all the time.")
    ] = False,
    html: options.Html = None,
    driver: options.Driver = None,
    *,
    measuring: MeasuringFlags,
) -> int:
    """Run a scene or a program for --budget seconds (60), and report leaks and creeping slowdown."""
    from interop.gate import sides
    from interop.gate.measuring.soak import soak as run
    from interop.gate.report import soak as text

    scenes = [] if scene is None else [scene]
    if len(scenes) + len(measuring.program or ()) != 1:
        raise UsageError("Name one scene, or give one --program.")
    measuring.protect_inputs({"--html": html}, scenes)
    measuring.warn_if_given("soak stores nothing", "store", "machine")
    html, gate_options = html and files.writable(html), measuring.gate_options()
    catalog, log = measuring.catalog(scenes), gate_options.log
    identified = sides.identify(gate_options, catalog, measuring.profile(driver, scenes))
    (target,) = catalog.targets(identified, log)
    result = run(target, identified, gate_options.budget_seconds, churn, log.note, log.warn)
    report, (verdict, reason) = result.report, result.conclusion()

    if html:
        from interop.gate.report import html as pages

        files.write_text(html, pages.of_soak(verdict, reason, result.driver, report, result.readings))
    if measuring.json:
        facts = {name: getattr(result, name) for name in ("scene", "frames", "seconds", "interrupted")}
        readings = [dataclasses.asdict(reading) for reading in result.readings]
        facts |= {"verdict": verdict, "reason": reason, "readings": readings}
        terminal.print_json(facts | dataclasses.asdict(report))
    else:
        shown = dataclasses.replace(report, trends=[]) if measuring.quiet else report
        terminal.show("\n".join([f"{verdict}: {reason}", *text.lines(shown)]))
    return terminal.INTERRUPTED if result.interrupted else verdict.exit_code
