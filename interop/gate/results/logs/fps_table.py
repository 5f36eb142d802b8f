"""A plain table, with a label and an FPS or a frame time in each row."""

from __future__ import annotations

import bisect
import itertools
import re
from dataclasses import dataclass

import numpy as np

from interop.errors import UsageError
from interop.gate.results.logs import frames, workloads
from interop.gate.results.logs.frames import Choice, Floats
from interop.system import tables
from interop.system.tables import Table, units

_MEANS = ("avg", "average", "mean", "ø")


def _spellings(*names: str) -> tuple[str, ...]:
    """Return the names, alone and with a word for the mean before or after them."""
    return (
        *names,
        *(spelling for name in names for mean in _MEANS for spelling in (mean + name, name + mean)),
    )


TEXTS = ("scene", "label", "unit", "metric")
COLUMNS = {
    "scene": (),
    "label": ("driver", "version", "driverversion"),
    "unit": ("units",),
    "metric": ("measure", "measurement", "statistic", "stat"),
    "value": (),
    "fps": _spellings("fps", "framerate", "framespersecond"),
    "meanframetime": _spellings("frametime", "frametimes")[1:],  # a log's reader knows FrameTime itself
}
LAYOUTS = tuple(
    (*names, value)
    for value in ("value", "fps", "meanframetime", "frametime")
    for names in (("scene", "label"), ("label",))
)
_LEAST_FPS, _MOST_FPS = 1e-9, 1e12
_CUT_SHORT_FACTOR = 5  # a last value this far below all others may have lost digits
_FPS = units.Unit("FPS", units.Quantity.RATE, 1)
_OF_FPS = re.compile(r"median|min|max|\d+[pk]|frame ?rate|f/s", re.IGNORECASE)
_OF_A_TIME = re.compile(r"time|latency|duration|(lower|less|smaller) is better", re.IGNORECASE)
_REMARK_ON_A_TIME = re.compile(r"\bms\b|millisecond|frame ?time|lower is better", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    label: str
    scene: str  # may be empty
    fps: float
    as_written: float
    work: workloads.Work


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    left_out: str  # of the file's lines and columns


def read(table: Table, choice: Choice) -> Rows:
    layout = table.header.layout
    name = layout[-1]
    _require_whole_cells(table, name)
    labels, (values,) = table.texts("label"), table.numbers([name])
    for row, label in enumerate(labels):
        if not label:
            raise table.error(row, "the label is empty.")
        if tables.is_summary(label):
            raise table.error(
                row, f"{label!r} looks like a summary of the other rows. Remove it, or rename it."
            )
    fps = _as_fps(table, name, values)
    wrong = np.flatnonzero((fps < _LEAST_FPS) | (fps > _MOST_FPS))
    if len(wrong):
        raise table.error(wrong[0], f"{values[wrong[0]]:g} is no FPS or frame time. Mend or remove the row.")
    is_far_below = len(values) > 1 and values[-1] < values[:-1].min() / _CUT_SHORT_FACTOR
    if table.ends_abruptly and is_far_below and len(set(table.texts("unit"))) == 1:
        raise table.error(
            -1, f"the file ends in {values[-1]:g}, which looks cut short. If it is whole, end the line."
        )
    used = [*layout, "unit"] if "unit" in table.cells else layout
    works, columns_of_work = workloads.read(table, used, choice)
    rows = list(map(Row, labels, table.texts("scene"), fps.tolist(), values.tolist(), works))
    _require_one_table(table, rows)
    return Rows(rows, table.left_out([*used, *columns_of_work]))


def _require_one_table(table: Table, rows: list[Row]) -> None:
    """Refuse sections that only their titles tell apart, such as one for each game."""
    starts = sorted({bisect.bisect(table.lines, number) for number in table.remarks} - {len(rows)})
    sections = [
        {(row.label, row.scene, row.work.names, row.work.variant) for row in rows[start:end]}
        for start, end in itertools.pairwise([*starts, len(rows)])
    ]
    for start, above, section in zip(starts[1:], sections, sections[1:], strict=False):
        if len(above & section) > 1:
            raise table.error(
                start,
                "the same labels come again under another title. Name what was run in a column such as Game, "
                "or remove the title if these are repeats.",
            )


def _as_fps(table: Table, name: str, values: Floats) -> Floats:
    stated = _unit_of_heading(table, name)
    cells = table.texts("unit")
    known: dict[str, units.Unit] = {}
    for row, cell in enumerate(cells):
        if not cell or cell in known:
            continue
        shown = tables.shortened(cell)
        if not (unit := frames.unit_in(cell)):
            raise table.error(row, f"the unit '{shown}' is neither FPS nor a frame time in ms, µs, ns or s.")
        if stated and (unit.quantity, unit.si) != (stated.quantity, stated.si):
            heading = tables.shortened(table.heading(name).text)
            raise table.error(row, f"the unit '{shown}' contradicts the heading '{heading}'. Mend one.")
        known[cell] = unit
    if "" in cells and not stated and any(unit.quantity is units.Quantity.TIME for unit in known.values()):
        raise table.error(cells.index(""), "the unit is empty, and other rows are times. Fill it in.")
    row_units = [known.get(cell) or stated or _FPS for cell in cells]
    is_time = np.array([unit.quantity is units.Quantity.TIME for unit in row_units])
    with np.errstate(divide="ignore", over="ignore"):
        in_si = values * [unit.si for unit in row_units]
        return np.where(is_time, 1 / in_si, in_si)


def _unit_of_heading(table: Table, name: str) -> units.Unit | None:
    phrase, shown = frames.unit_phrase(table, name), tables.shortened(table.heading(name).text)
    unit = frames.unit_in(phrase)
    is_time = unit.quantity is units.Quantity.TIME if unit else bool(_OF_A_TIME.search(f"{name} {phrase}"))
    if name == "fps":
        if is_time:
            raise UsageError(
                f"{table.path}: '{shown}' is both FPS and a time. Name it value, or remove the unit."
            )
        return unit or _FPS
    if unit or all(table.texts("unit")):
        return unit
    if is_time:
        raise UsageError(
            f"{table.path}: '{shown}' is a time, with no unit of a frame's. Give one, as in value (ms)."
        )
    if phrase and not _OF_FPS.fullmatch(phrase):
        raise UsageError(
            f"{table.path}: the unit '{tables.shortened(phrase)}' is neither FPS nor a frame time in ms, µs, ns or "
            "s. If the values are FPS, name the column fps."
        )
    metrics = dict(zip(table.lines, table.texts("metric"), strict=True))
    for number, remark in (table.remarks | metrics).items():
        if _REMARK_ON_A_TIME.search(remark) and "fps" not in remark.lower():
            raise UsageError(
                f"{table.path}, line {number}: this speaks of times, and '{shown}' has no unit. "
                "Name the column value (ms) or fps."
            )
    return None


def _require_whole_cells(table: Table, name: str) -> None:
    """Refuse a heading or a number that the separator may have cut in two."""
    place, separator = table.header.places[name], table.header.separator
    before, heading, after = ["", *(heading.text for heading in table.header.headings), ""][place : place + 3]
    if separator == " " and re.fullmatch(r"avg\.?|average|mean|median|min|max|low", before, re.IGNORECASE):
        raise UsageError(
            f"{table.path}: is '{before} {heading}' one heading? Put two spaces or a comma between the columns."
        )
    if separator == "," and workloads.is_note(after):
        pairs = [cells[place : place + 2] for cells in table.sample]
        cut = [row for row, pair in enumerate(pairs) if all(map(str.isdigit, pair))]
        if cut and not any("." in whole for whole, _ in pairs):
            whole, decimals = pairs[cut[0]]
            raise table.error(
                cut[0],
                f"is {whole},{decimals} one number? Write it as {whole}.{decimals}, or else as {whole}.0.",
            )
