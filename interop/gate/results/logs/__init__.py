"""Other tools' frame-time logs and plain tables of FPS, which are recognised by their columns."""

import re
from pathlib import Path

from interop.errors import UsageError
from interop.gate.results.logs import fps_table, mangohud, presentmon
from interop.gate.results.logs.fps_table import FpsTable
from interop.gate.results.logs.frames import FrameLog, ImportOptions, Warn
from interop.system import encoding, files
from interop.system.tables.dialect import TextFile
from interop.system.tables.header import Header, NoHeaderError, Schema, find_header
from interop.system.tables.rows import RowReader

_SCHEMA = Schema(
    {**fps_table.COLUMNS, **presentmon.COLUMNS, **mangohud.COLUMNS},
    (*fps_table.LAYOUTS, *presentmon.LAYOUTS, *mangohud.LAYOUTS),
    text_columns=(*fps_table.TEXT_COLUMNS, *presentmon.TEXT_COLUMNS),
)
_START_CHARACTERS = 4000  # by which the formats that are refused are recognised


def read(path: Path, options: ImportOptions, warn: Warn) -> FrameLog | FpsTable:
    text = encoding.decode(path, files.read(path))
    if re.match(r"\s*\{", text):
        _warn_of_unused_options(path, options, warn)
        return presentmon.read_capframex_json(path, text, warn)
    file = TextFile.from_text(path, text)
    header = _find_header(file, text[:_START_CHARACTERS])
    is_fps_table = "label" in header.layout
    table = RowReader(file, header).read(all_columns=is_fps_table, may_be_cut_short=True)
    for warning in table.warnings:
        warn(warning)
    if is_fps_table:
        _warn_of_unused_options(path, options, warn, "label")
        return fps_table.read(table, options)
    _warn_of_unused_options(path, options, warn, *header.indices.keys() - {"label"})
    return mangohud.read(table, warn) if "fps" in header.layout else presentmon.read(table, options, warn)


def _find_header(file: TextFile, start: str) -> Header:
    if "Hardware monitoring log" in start:
        raise UsageError(
            f"{file.path} is an MSI Afterburner log, which is not supported. Log with PresentMon or FrameView."
        )
    try:
        return find_header(file, _SCHEMA)
    except NoHeaderError:
        if re.search(r"(avg|average) fps", start, re.IGNORECASE):
            raise UsageError(
                f"{file.path} is a summary, with no frames and no column named label, driver or version. "
                "Import the log that was saved beside it, or add such a column."
            ) from None
        raise UsageError(
            f"{file.path} has no header row that is known. In a table, name one column Driver and one FPS.\n"
            "MangoHud's logs have fps and frametime, and those of PresentMon's family MsBetweenPresents or FrameTime."
        ) from None


def _warn_of_unused_options(path: Path, options: ImportOptions, warn: Warn, *columns: str) -> None:
    if (options.workload_columns or options.ignored_columns) and "label" not in columns:
        warn(f"{path} is a log, so --workload and --ignore do not apply to it.")
    if options.process and "application" not in columns and "processid" not in columns:
        warn(f"{path} has no processes to choose from, so --process does not apply to it.")
    if options.swap_chain and "swapchainaddress" not in columns:
        warn(f"{path} has no swap chains to choose from, so --swap-chain does not apply to it.")
