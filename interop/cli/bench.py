"""`interop bench`"""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from interop.cli import options, terminal
from interop.cli.measuring import Label, MeasuringFlags, Scenes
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
    measuring: MeasuringFlags,
) -> int:
    """Measure FPS in fresh processes, and store the run."""
    import msgspec

    from interop.gate import pipeline, sides
    from interop.gate.report import trace as trace_report
    from interop.gate.report import verdict
    from interop.gate.results import documents

    measuring.protect_inputs({"--output": output, "--trace": trace}, scenes)
    output, trace = (path and files.writable(path) for path in (output, trace))
    gate_options = dataclasses.replace(measuring.gate_options(label), traced=bool(trace))
    catalog = measuring.catalog(scenes).or_suite()
    identified = sides.identify(gate_options, catalog, measuring.profile(driver, scenes))
    results = pipeline.measure(gate_options, catalog, [identified])
    run, path = results.run, next(iter(results.paths), None)
    if output and path:
        documents.write(output, run)
    if trace and results.spans:
        trace_report.write(trace, results.spans)

    warnings = verdict.run_warnings(run)
    for warning in warnings:
        terminal.warn(warning)
    if measuring.json:
        facts = {"path": path, "warnings": [*gate_options.log.remarks, *warnings]}
        terminal.print_json(msgspec.to_builtins(run) | facts)
    else:
        terminal.show(
            "\n".join([*verdict.run_lines(run), f"Stored {path}" if path else "Nothing was finished."])
        )
    if results.interrupted:
        return terminal.INTERRUPTED
    return 1 if any(scene.failed for scene in run.scenes) else 0
