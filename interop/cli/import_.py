"""`interop import`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from interop import config, files
from interop.cli import options, terminal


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
    machine: options.Machine = None,
    store: options.Store = config.DEFAULT_STORE,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> int:
    """Store other tools' frame-time logs, and tables of FPS, as runs."""
    from interop.analysis import importing
    from interop.report import verdict
    from interop.results.store import Store

    warn = terminal.Terminal(quiet).warn
    label, scene, machine = (
        options.name(*each) for each in (("--label", label), ("--scene", scene), ("--machine", machine))
    )
    runs = importing.runs_of(
        [*map(files.expanded, paths)], importing.Naming(label, scene, machine, process), warn
    )
    stored = Store(store, warn)
    there = stored.add_new(runs)
    if 0 < len(there) < len(runs) and (old := importing.outdated(stored.runs(), runs)):
        listed = ", ".join(str(stored.path_of(run)) for run in old[:5])
        warn(
            f"{len(old):,} stored rows are no longer in the table. If they were wrong, delete their files: {listed}"
        )

    rows: list[dict[str, Any]] = [
        {
            "label": run.label,
            "scene": each.name,
            "source": run.source,
            "frames": None if run.source == "table" else each.samples[0].frames,
            **{key: getattr(each.summary, key) for key in ("fps", "low_1_mean_fps", "low_1_percentile_fps")},
            "sampled": "sampled" in each.notices,
            "new": run.id not in there,
        }
        for run in runs
        for each in run.scenes
    ]
    if json:
        terminal.print_json({"runs": rows})
        return 0
    figures = ("fps", "low_1_mean_fps", "low_1_percentile_fps")
    cells = [
        (row["label"], row["scene"], f"{row['frames'] or ''}", *(verdict.number(row[key]) for key in figures))
        for row in rows
    ]
    lines = (
        []
        if quiet
        else [
            *verdict.table(
                [("Label", "Scene", "Frames", "FPS", "1% low mean", "1% low percentile"), *cells], 2
            )
        ]
    )
    lines += ["A sampled log holds one frame in many, so it has no 1% lows."] * any(
        row["sampled"] for row in rows
    )
    terminal.show(
        "\n".join(
            [
                *lines,
                f"{len(runs) - len(there):,} stored in {store}"
                + f", {len(there):,} there already" * bool(there),
            ]
        )
    )
    return 0
