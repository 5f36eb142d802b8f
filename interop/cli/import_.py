"""The command `interop import`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.errors import InteropError
from interop.gate.drivers import profiles
from interop.gate.results.outcomes import Notice
from interop.system import files

if TYPE_CHECKING:
    from interop.gate.results.reimporting import Changes
    from interop.gate.results.run import Run

_FIGURES = ("fps", "low_1_mean_fps", "low_1_percentile_fps")
_MAX_RUNS_LISTED = 5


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
    from interop.gate.results import importing, reimporting
    from interop.gate.results.logs.frames import ImportOptions
    from interop.gate.results.store import Store

    warn = terminal.Terminal(quiet).warn
    import_options = ImportOptions(
        label=options.name("--label", label),
        scene=options.name("--scene", scene),
        machine=options.name("--machine", machine),
        process=process,
        swap_chain=swap_chain,
        workload_columns=tuple(workload or ()),
        ignored_columns=tuple(ignore or ()),
    )
    imported = importing.read([*map(files.expanded, paths)], import_options, warn)
    if replace and not any(file.is_table for file in imported):
        warn("--replace applies only to tables, and none is given.")
    changes = reimporting.add_to_store(Store(store, warn), imported, drop_missing=replace)
    _warn_of_changes(changes, warn)
    _warn_of_profiles(changes.imported, warn)
    left_out = {str(file.path): file.left_out for file in imported if file.left_out}
    if json:
        terminal.print_json(
            {
                "runs": [_to_json(run, run.id in changes.new_ids) for run in changes.imported],
                "left_out": [{"file": file, "what": what} for file, what in left_out.items()],
                "set_aside": len(changes.set_aside),
                "kept": len(changes.kept),
            }
        )
        return 0
    lines = [_headline(changes, store)]
    if not quiet:
        lines += ["", *_table(changes.imported)]
    lines += [f"Left out of {file}: {what}." for file, what in left_out.items()]
    terminal.show("\n".join([*lines, *_remarks(changes.imported)]))
    return 0


def _frame_count(run: Run) -> int | None:
    return None if run.source == "table" else run.scenes[0].samples[0].frames


def _to_json(run: Run, is_new: bool) -> dict[str, object]:
    (scene,) = run.scenes
    return {
        "label": run.label,
        "scene": scene.name,
        "source": run.source,
        "frames": _frame_count(run),
        **{key: getattr(scene.summary, key) for key in _FIGURES},
        "sampled": Notice.SAMPLED in scene.notices,
        "capped": Notice.CAPPED in scene.notices,
        "settings": scene.workload.parameters,
        "new": is_new,
    }


def _headline(changes: Changes, store: Path) -> str:
    new_count = len(changes.new_ids)
    counts = {
        "there already": len(changes.imported) - new_count,
        "set aside": len(changes.set_aside),
        "kept from before": len(changes.kept),
    }
    others = "".join(f", {count:,} {words}" for words, count in counts.items() if count)
    return f"{new_count:,} {'run' if new_count == 1 else 'runs'} stored in {store}{others}."


def _table(runs: Sequence[Run]) -> list[str]:
    from interop.gate.report import verdict

    rows: list[tuple[str, ...]] = [("Label", "Scene", "Frames", "FPS", "1% low mean", "1% low percentile")]
    for run in runs:
        (scene,) = run.scenes
        figures = (verdict.number(getattr(scene.summary, key)) for key in _FIGURES)
        details = [f"{name} {value}" for name, value in scene.workload.parameters.items()]
        details += ["capped"] if Notice.CAPPED in scene.notices else []
        title = f"{scene.name} ({', '.join(details)})" if details else scene.name
        rows.append((run.label, title, str(_frame_count(run) or ""), *figures))
    return list(verdict.table(rows, 2))


def _remarks(runs: Sequence[Run]) -> Iterator[str]:
    from interop.gate.results.logs.frames import FRAME_GENERATION

    notices = {notice for run in runs for notice in run.scenes[0].notices}
    if Notice.SAMPLED in notices:
        yield "A log that is sampled at intervals misses most frames, so it has no 1% lows."
    if Notice.CAPPED in notices:
        yield "Where vsync or a frame cap set the pace, FPS cannot show that a driver is as fast as another."
    if any(FRAME_GENERATION in run.scenes[0].workload.parameters for run in runs if run.source != "table"):
        yield "Generated frames are not counted: the figures are those of the rendered frames."


def _listed(runs: Sequence[Run]) -> str:
    named = [
        f"{run.label!r} at {scene.summary.fps:g} FPS"
        for run in runs[:_MAX_RUNS_LISTED]
        for scene in run.scenes
        if scene.summary
    ]
    if len(runs) > _MAX_RUNS_LISTED:
        named.append(f"and {len(runs) - _MAX_RUNS_LISTED:,} more")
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
        profile_names = profiles.read(None)
    except InteropError:  # the commands that need the file report it
        return
    for name in sorted({run.label for run in runs} & profile_names.keys()):
        warn(
            f"The label {name!r} is also a driver profile in {profiles.DEFAULT}, which compare would measure. "
            f"Name the stored runs as {f'label:{name}'!r}."
        )
