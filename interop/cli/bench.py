"""`interop bench`"""

from pathlib import Path
from typing import Annotated

import typer

from interop.cli import options, terminal
from interop.cli.measuring import Label, Measuring, Scenes
from interop.gate.drivers import profiles
from interop.system import files


def bench(
    scenes: Scenes = None,
    label: Label = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="RUN.json", help="Write the run here too.")
    ] = None,
    trace: options.Trace = None,
    driver: options.Driver = None,
    *,
    measuring: Measuring,
) -> int:
    """Measure FPS in fresh processes, and store the run."""
    import msgspec

    from interop.gate.report import trace as trace_report
    from interop.gate.report import verdict
    from interop.gate.results import documents
    from interop.gate.targets.scene.pinned import SUITE

    files.require_separate({"--output": output, "--trace": trace}, options.inputs(measuring.config, scenes))
    if driver is None:
        measuring.warn_of_unused_config("no profile is named with --driver", scenes)
    output, trace = (path and files.writable(path) for path in (output, trace))
    session = measuring.session(label=label)
    specs = measuring.specs(session, scenes) or SUITE
    session.traced = bool(trace)
    identified = session.identify(session.driver(profiles.named(driver, measuring.config)), specs)
    run = session.measure(identified, session.workloads(specs, identified))
    if output and session.stored:
        documents.write(output, run)
    if trace and session.spans:
        trace_report.write(trace, session.spans)

    stored, warnings = next(map(str, session.stored), None), verdict.run_warnings(run)
    for warning in warnings:
        terminal.warn(warning)
    if measuring.json:
        terminal.print_json(
            {**msgspec.to_builtins(run), "path": stored, "warnings": [*session.warnings, *warnings]}
        )
    else:
        terminal.show(
            "\n".join([*verdict.run_lines(run), f"Stored {stored}" if stored else "Nothing was finished."])
        )
    if session.interrupted:
        return terminal.INTERRUPTED
    return 1 if any(each.failed for each in run.scenes) else 0
