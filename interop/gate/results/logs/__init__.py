"""Other tools' frame-time logs and plain tables, known by their columns: one module a kind."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from interop.errors import UsageError
from interop.gate.results.logs import capframex, fps_table, mangohud, presentmon
from interop.gate.results.logs.fps_table import Row, Rows
from interop.gate.results.logs.frames import FRAME_GENERATION, Choice, Log, Warn
from interop.system import encoding, files, tables

__all__ = ["FRAME_GENERATION", "Choice", "Log", "Row", "Rows", "Warn", "read"]

_SCHEMA = tables.Schema(
    {**fps_table.COLUMNS, **presentmon.COLUMNS, **mangohud.COLUMNS},
    (*fps_table.LAYOUTS, *presentmon.LAYOUTS, *mangohud.LAYOUTS),
    texts=(*fps_table.TEXTS, *presentmon.TEXTS),
    is_log=True,
    keeps_all_beside="label",
)
_START = 4000  # the characters by which other files are known


def read(path: Path, choice: Choice, warn: Warn) -> Log | Rows:
    text = encoding.decode(path, files.read(path))
    if re.match(r"\s*\{", text):
        _warn_if_unused(path, choice, (), warn)
        return capframex.read(path, text, warn)
    table = _parsed(path, text)
    for warning in table.warnings:
        warn(warning)
    layout = table.header.layout
    _warn_if_unused(path, choice, ["label"] if "label" in layout else table.cells.keys() - {"label"}, warn)
    if "label" in layout:
        return fps_table.read(table, choice)
    if "fps" in layout:
        return mangohud.read(table, warn)
    return presentmon.read(table, choice, warn)


def _parsed(path: Path, text: str) -> tables.Table:
    if "Hardware monitoring log" in text[:_START]:
        raise UsageError(
            f"{path} is an MSI Afterburner log, which is not supported. Log with PresentMon or FrameView."
        )
    try:
        return tables.parse(path, text, _SCHEMA)
    except tables.NoHeaderError:
        if re.search(r"(avg|average) fps", text[:_START], re.IGNORECASE):
            raise UsageError(
                f"{path} is a summary, with no frames and no column named label, driver or version. "
                "Import the log that was saved beside it, or add such a column."
            ) from None
        raise UsageError(
            f"{path} has no header row that is known. In a table, name one column Driver and one FPS.\n"
            "MangoHud's logs have fps and frametime, and those of PresentMon's family MsBetweenPresents or FrameTime."
        ) from None


def _warn_if_unused(path: Path, choice: Choice, columns: Collection[str], warn: Warn) -> None:
    if (choice.workload_columns or choice.ignored_columns) and "label" not in columns:
        warn(f"{path} is a log, so --workload and --ignore do not apply to it.")
    if choice.process and "application" not in columns and "processid" not in columns:
        warn(f"{path} has no processes to choose from, so --process does not apply to it.")
    if choice.swap_chain and "swapchainaddress" not in columns:
        warn(f"{path} has no swap chains to choose from, so --swap-chain does not apply to it.")
