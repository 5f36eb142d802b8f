"""`interop history`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.errors import UsageError
from interop.gate.drivers import profiles
from interop.system import files

if TYPE_CHECKING:
    from interop.gate.analysis.history import History
    from interop.gate.results.store import Store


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
        typer.Option(metavar="FILE", help="Write the newest FPS in Bencher Metric Format, version 0."),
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
    """FPS by driver version, and where it changed."""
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
        analysis.chosen(runs, scene or [], machine),
        Order(order),
        threshold_percent,
        stored.acceptances(),
        stored.whole,
    )
    if accept is not None:
        found = _accept(found, stored, accept.strip(), options.name("--note", note) or "")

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
        terminal.print_json(report.facts(found))
    else:
        terminal.show("\n".join(report.lines(found, with_tables=not quiet and accept is None)))
    return 0


def _accept(found: History, store: Store, label: str, note: str) -> History:
    from interop.gate.results.store import Acceptance, ChangeKind, now

    changes = [
        (series.points[change.place].label, series.machine, series.scene, change.kind, change.change_percent)
        for series in found.series
        for change in series.findings
    ]
    changes += [(each.label, each.machine, each.check, ChangeKind.CHECK, 0) for each in found.check_changes]
    accepted = [
        Acceptance(
            created=now(),
            machine=machine,
            scene=scene,
            label=label,
            kind=kind,
            change_percent=percent,
            note=note,
        )
        for at, machine, scene, kind, percent in changes
        if at == label
    ]
    if not accepted:
        labels = dict.fromkeys(at for at, *_ in changes)
        raise UsageError(
            f"Nothing changed at {label!r}. There are changes at: {'; '.join(map(repr, labels)) or 'none'}."
        )
    for each in accepted:
        store.accept(each)
    return found.with_notes(accepted)
