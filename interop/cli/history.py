"""`interop history`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from interop.cli import options, terminal
from interop.errors import UsageError
from interop.gate.drivers import profiles
from interop.system import files


def history(
    scene: Annotated[
        list[str] | None, typer.Option("--scene", metavar="SCENE", help="Only this scene. Repeatable.")
    ] = None,
    machine: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Only machines whose description holds this.")
    ] = None,
    order: Annotated[
        str, typer.Option(metavar="auto|version|date", help="auto: by version where labels are versions.")
    ] = "auto",
    threshold: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="The least change to report. Default: 4.")
    ] = None,
    accept: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Mark the changes at this label as known.")
    ] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for --accept.")] = None,
    html: options.Html = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write every row as CSV.")] = None,
    bencher: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the newest speeds in Bencher Metric Format, version 0."),
    ] = None,
    bencher_v1: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The same in version 1, which new Bencher projects need."),
    ] = None,
    github_benchmark: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same for github-action-benchmark.")
    ] = None,
    store: options.Store = profiles.DEFAULT_STORE,
    json: options.Json = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Only what changed.")] = False,
) -> int:
    """Speed by driver version, and where it changed."""
    import gc

    from interop.gate.analysis import history as analysis
    from interop.gate.analysis.lineage import Order
    from interop.gate.report import exports
    from interop.gate.report import history as report
    from interop.gate.results.store import Store

    if order not in list(Order):
        raise UsageError(f"--order is auto, version or date, not {order!r}.")
    if (accept is None) != (note is None):
        raise UsageError('--accept and --note go together: --accept LABEL --note "why this is fine".')
    threshold_percent = options.percent(threshold)
    outputs = {
        "--html": html,
        "--csv": csv,
        "--bencher": bencher,
        "--bencher-v1": bencher_v1,
        "--github-benchmark": github_benchmark,
    }
    files.require_separate(outputs, {"--store": store})
    html, csv, bencher, bencher_v1, github_benchmark = (
        path and files.writable(path) for path in outputs.values()
    )

    gc.disable()  # a large store is millions of objects, none of them garbage, and collecting doubles the time
    stored = Store(store, terminal.Terminal(quiet).warn)
    if not (runs := stored.runs()):
        terminal.say(f"warning: {store} holds no runs. Add some with bench, check or import, or use --store.")
    found = analysis.build(
        analysis.select(runs, scene or [], machine),
        Order(order),
        threshold_percent,
        stored.acceptances(),
        stored.whole,
    )
    if accept is not None:
        acceptances = found.acceptances(accept.strip(), options.name("--note", note) or "")
        for acceptance in acceptances:
            stored.accept(acceptance)
        found = found.with_notes(acceptances)

    for path, export in (
        (csv, exports.as_csv),
        (bencher, exports.as_bencher),
        (bencher_v1, exports.as_bencher_v1),
        (github_benchmark, exports.as_github_benchmark),
    ):
        if path:
            files.write_text(path, export(found))
    if html:
        from interop.gate.report import html as pages

        files.write_text(html, pages.of_history(found, stored.warn))
    if json:
        terminal.print_json(report.as_json(found))
    else:
        terminal.show("\n".join(report.lines(found, with_tables=not quiet and accept is None)))
    return 0
