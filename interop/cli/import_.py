"""`interop import`"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.errors import InteropError
from interop.gate.drivers import profiles
from interop.gate.results.outcomes import Notice
from interop.system import files

if TYPE_CHECKING:
    from interop.gate.analysis.reimporting import Changes
    from interop.gate.results.run import Run

_FIGURES = ("fps", "low_1_mean_fps", "low_1_percentile_fps")
_MOST_NAMED = 5
_REMARKS = {
    Notice.SAMPLED: "A log that is sampled at intervals misses most frames, so it has no 1% lows.",
    Notice.CAPPED: "Where vsync or a frame cap set the pace, FPS cannot show that a driver is as fast as another.",
}


def import_(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="From MangoHud, PresentMon, OCAT, CapFrameX or FrameView; or label,value."
        ),
    ],
    label: Annotated[
        str | None, typer.Option(metavar="TEXT", help="A log's driver version. Default: its file's name.")
    ] = None,
    scene: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Default: a log's program, or a table's file name.")
    ] = None,
    process: Annotated[
        str | None, typer.Option(metavar="NAME|ID", help="For a log of several processes.")
    ] = None,
    swap_chain: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Default: the one with the most frames.")
    ] = None,
    workload: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A table's column that says what was run.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A table's column that only marks repeats.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Set aside the stored rows that a table no longer has.")
    ] = False,
    machine: options.Machine = None,
    store: options.Store = profiles.DEFAULT_STORE,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> int:
    """Store other tools' frame-time logs, and tables of FPS, as runs."""
    from interop.gate.analysis import importing, reimporting
    from interop.gate.results import logs
    from interop.gate.results.store import Store

    warn = terminal.Terminal(quiet).warn
    naming = importing.Naming(
        label=options.name("--label", label),
        scene=options.name("--scene", scene),
        machine=options.name("--machine", machine),
        process=process,
        swap_chain=swap_chain,
        workload_columns=tuple(workload or ()),
        ignored_columns=tuple(ignore or ()),
    )
    imported = importing.read([*map(files.expanded, paths)], naming, warn)
    if replace and not any(file.is_table for file in imported):
        warn("--replace applies only to tables, and none is given.")
    stored = Store(store, warn)
    changes = reimporting.plan(stored.runs(), imported, replace, warn)
    reimporting.apply(changes, stored)
    _warn_of_changes(changes, warn)

    unique: dict[str, Run] = {}
    for run in (run for file in imported for run in file.runs):
        unique.setdefault(run.id, run)
    runs, new_ids = list(unique.values()), {run.id for run in changes.added}
    _warn_of_profiles(runs, warn)
    left_out = {str(file.path): file.left_out for file in imported if file.left_out}
    if json:
        terminal.print_json(
            {
                "runs": [_facts(run, run.id in new_ids) for run in runs],
                "left_out": [{"file": file, "what": what} for file, what in left_out.items()],
                "set_aside": len(changes.set_aside),
                "kept": len(changes.kept),
            }
        )
        return 0
    stored_now = "1 run" if len(new_ids) == 1 else f"{len(new_ids):,} runs"
    counts = {
        "there already": len(runs) - len(new_ids),
        "set aside": len(changes.set_aside),
        "kept from before": len(changes.kept),
    }
    others = [f"{count:,} {words}" for words, count in counts.items() if count]
    lines = [", ".join([f"{stored_now} stored in {store}", *others]) + "."]
    if not quiet:
        lines += ["", *_table(runs)]
    lines += [f"Left out of {file}: {what}." for file, what in left_out.items()]
    for notice, remark in _REMARKS.items():
        if any(notice in run.scenes[0].notices for run in runs):
            lines.append(remark)
    if any(
        logs.FRAME_GENERATION in run.scenes[0].workload.parameters for run in runs if run.source != "table"
    ):
        lines.append("Generated frames are not counted: the figures are those of the rendered frames.")
    terminal.show("\n".join(lines))
    return 0


def _frames(run: Run) -> int | None:
    return None if run.source == "table" else run.scenes[0].samples[0].frames


def _facts(run: Run, is_new: bool) -> dict[str, object]:
    (measured,) = run.scenes
    return {
        "label": run.label,
        "scene": measured.name,
        "source": run.source,
        "frames": _frames(run),
        **{key: getattr(measured.summary, key) for key in _FIGURES},
        "sampled": Notice.SAMPLED in measured.notices,
        "capped": Notice.CAPPED in measured.notices,
        "settings": measured.workload.parameters,
        "new": is_new,
    }


def _table(runs: Sequence[Run]) -> list[str]:
    from interop.gate.report import verdict

    rows: list[tuple[str, ...]] = [("Label", "Scene", "Frames", "FPS", "1% low mean", "1% low percentile")]
    for run in runs:
        (measured,) = run.scenes
        figures = (verdict.number(getattr(measured.summary, key)) for key in _FIGURES)
        details = [f"{name} {value}" for name, value in measured.workload.parameters.items()]
        details += ["capped"] if Notice.CAPPED in measured.notices else []
        scene = f"{measured.name} ({', '.join(details)})" if details else measured.name
        rows.append((run.label, scene, str(_frames(run) or ""), *figures))
    return list(verdict.table(rows, 2))


def _listed(runs: Sequence[Run]) -> str:
    named = [
        f"{run.label!r} at {measured.summary.fps:g} FPS"
        for run in runs[:_MOST_NAMED]
        for measured in run.scenes
        if measured.summary
    ]
    if len(runs) > _MOST_NAMED:
        named.append(f"and {len(runs) - _MOST_NAMED:,} more")
    return ", ".join(named)


def _warn_of_changes(changes: Changes, warn: Callable[[str], None]) -> None:
    if changes.set_aside:
        warn(
            f"Set aside from an earlier import: {_listed(changes.set_aside)}. "
            "Such a run no longer counts, and its file stays in the store as NAME.json.replaced."
        )
    if changes.kept:
        warn(
            f"Kept from an earlier import, though not in the table: {_listed(changes.kept)}. "
            "To leave only the table's rows, import it again with --replace."
        )


def _warn_of_profiles(runs: Sequence[Run], warn: Callable[[str], None]) -> None:
    try:
        known = profiles.read(None)
    except InteropError:  # the commands that need the file report it
        return
    for name in sorted({run.label for run in runs} & known.keys()):
        warn(
            f"The label {name!r} is also a driver profile in {profiles.DEFAULT}, which compare would measure. "
            f"Name the stored runs as {f'label:{name}'!r}."
        )
