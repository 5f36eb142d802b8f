"""A plain table, with a label and an FPS or a frame time in each row."""

import bisect
import itertools
import re
from dataclasses import dataclass

import numpy as np

from interop.gate.results.logs import frames, workloads
from interop.gate.results.logs.frames import ImportOptions
from interop.system.tables.dialect import excerpt
from interop.system.tables.numbers import Floats
from interop.system.tables.table import SUMMARY_LABEL, Table
from interop.system.tables.units import Quantity, Unit


def _means_of(*names: str) -> list[str]:
    """Return each name with a word for the mean before or after it."""
    pairs = itertools.product(names, ("avg", "average", "mean", "ø"))
    return [alias for name, mean in pairs for alias in (mean + name, name + mean)]


TEXT_COLUMNS = ("scene", "label", "unit", "metric")
COLUMNS = {
    "scene": (),
    "label": ("driver", "version", "driverversion"),
    "unit": ("units",),
    "metric": ("measure", "measurement", "statistic", "stat"),
    "value": (),
    "fps": ("framerate", "framespersecond", *_means_of("fps", "framerate", "framespersecond")),
    "meanframetime": ("frametimes", *_means_of("frametime", "frametimes")),  # plain FrameTime is PresentMon's
}
LAYOUTS = tuple(
    (*names, value)
    for value in ("value", "fps", "meanframetime", "frametime")
    for names in (("scene", "label"), ("label",))
)
_MIN_FPS, _MAX_FPS = 1e-9, 1e12
_CUT_SHORT_FACTOR = 5  # a last value this far below all others may have lost digits
_FPS = Unit("FPS", Quantity.RATE, 1)
_UNKNOWN_UNIT = "is neither FPS nor a frame time in ms, µs, ns or s."
_HEADING_OF_FPS = re.compile(r"median|min|max|\d+[pk]|frame ?rate|f/s", re.IGNORECASE)
_HEADING_OF_TIME = re.compile(r"time|latency|duration|(lower|less|smaller) is better", re.IGNORECASE)
_REMARK_ON_TIME = re.compile(r"\bms\b|millisecond|frame ?time|lower is better", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    label: str
    scene: str  # may be empty
    fps: float
    value: float  # as it was written, in any unit
    workload: workloads.RowWorkload


@dataclass(frozen=True)
class FpsTable:
    rows: list[Row]
    left_out: str  # of the file's lines and columns


def read(table: Table, options: ImportOptions) -> FpsTable:
    column = table.header.layout[-1]
    _refuse_split_cells(table, column)
    labels, (values,) = table.texts("label"), table.numbers([column])
    fps = _to_fps(table, column, values)
    for row, label in enumerate(labels):
        if not label:
            raise table.error("the label is empty.", row)
        if SUMMARY_LABEL.fullmatch(label):
            raise table.error(
                f"{label!r} looks like a summary of the other rows. Remove it, or rename it.", row
            )
        if not _MIN_FPS <= fps[row] <= _MAX_FPS:
            raise table.error(
                f"{values[row]:g} is not a possible FPS or frame time. Fix or remove the row.", row
            )
    lacks_line_break = table.line_numbers[-1] == len(table.file.lines)
    is_far_below = len(values) > 1 and values[-1] < values[:-1].min() / _CUT_SHORT_FACTOR
    if lacks_line_break and is_far_below and len(set(table.texts("unit"))) == 1:
        problem = f"the file ends in {values[-1]:g}, which looks cut short."
        raise table.error(f"{problem} If it is whole, end the line.", row=-1)
    used_indices = table.indices(*table.header.layout, "unit")
    row_workloads, workload_indices = workloads.read(table, used_indices, options)
    rows = list(map(Row, labels, table.texts("scene"), fps.tolist(), values.tolist(), row_workloads))
    _refuse_several_tables(table, rows)
    return FpsTable(rows, table.left_out([*used_indices, *workload_indices]))


def _refuse_several_tables(table: Table, rows: list[Row]) -> None:
    """Refuse sections that only their titles tell apart, such as one for each game."""
    starts = sorted({bisect.bisect(table.line_numbers, number) for number in table.remarks} - {len(rows)})
    above: set[object] = set()
    for start, end in itertools.pairwise([*starts, len(rows)]):
        section = {
            (row.label, row.scene, row.workload.names, row.workload.variant) for row in rows[start:end]
        }
        if len(above & section) > 1:
            raise table.error(
                "the same labels come again under another title. Name what was run in a column such as Game, "
                "or remove the title if these are repeats.",
                start,
            )
        above = set(section)


def _to_fps(table: Table, column: str, values: Floats) -> Floats:
    """Convert each value from the unit in its row, or else in the heading, or else take it for FPS."""
    heading_unit, cells = _heading_unit(table, column), table.texts("unit")
    units = {"": heading_unit or _FPS}
    for cell in filter(None, dict.fromkeys(cells)):
        unit = frames.frame_unit(cell)
        if not unit:
            raise table.error(f"the unit '{excerpt(cell)}' {_UNKNOWN_UNIT}", cells.index(cell))
        if heading_unit and (unit.quantity, unit.si) != (heading_unit.quantity, heading_unit.si):
            problem = (
                f"the unit '{excerpt(cell)}' contradicts the heading '{excerpt(table.heading(column).text)}'."
            )
            raise table.error(f"{problem} Fix one.", cells.index(cell))
        units[cell] = unit
    is_time = np.array([units[cell].quantity is Quantity.TIME for cell in cells])
    if "" in cells and is_time.any() and not heading_unit:
        raise table.error("the unit is empty, and other rows are times. Fill it in.", cells.index(""))
    with np.errstate(divide="ignore", over="ignore"):
        in_si = values * [units[cell].si for cell in cells]
        return np.where(is_time, 1 / in_si, in_si)


def _heading_unit(table: Table, column: str) -> Unit | None:
    """Return the unit in the heading, if any. Refuse values that may be times, but have no unit."""
    phrase, heading = frames.unit_phrase(table, column), excerpt(table.heading(column).text)
    unit = frames.frame_unit(phrase)
    is_time = unit.quantity is Quantity.TIME if unit else bool(_HEADING_OF_TIME.search(f"{column} {phrase}"))
    if column == "fps":
        if is_time:
            raise table.error(f"'{heading}' is both FPS and a time. Name it value, or remove the unit.")
        return unit or _FPS
    if unit or all(table.texts("unit")):
        return unit
    if is_time:
        raise table.error(f"'{heading}' is a time, with no unit. Give one, as in value (ms).")
    if phrase and not _HEADING_OF_FPS.fullmatch(phrase):
        raise table.error(
            f"the unit '{excerpt(phrase)}' {_UNKNOWN_UNIT} If the values are FPS, name the column fps."
        )
    metrics = dict(zip(table.line_numbers, table.texts("metric"), strict=True))
    for number, remark in (table.remarks | metrics).items():
        if _REMARK_ON_TIME.search(remark) and "fps" not in remark.lower():
            problem = f"this speaks of times, and '{heading}' has no unit."
            raise table.file.error(number, f"{problem} Name the column value (ms) or fps.")
    return None


def _refuse_split_cells(table: Table, column: str) -> None:
    """Refuse a heading or a number that the separator may have cut in two."""
    index, separator = table.header.indices[column], table.header.separator
    before, heading, after = ["", *(heading.text for heading in table.header.headings), ""][index : index + 3]
    if separator == " " and re.fullmatch(r"avg\.?|average|mean|median|min|max|low", before, re.IGNORECASE):
        raise table.error(
            f"is '{before} {heading}' one heading? Put two spaces or a comma between the columns."
        )
    if (
        separator == ","
        and workloads.is_note(after)
        and not any("." in row[index] for row in table.first_rows)
    ):
        for row, cells in enumerate(table.first_rows):
            whole, decimals = cells[index : index + 2]
            if whole.isdigit() and decimals.isdigit():
                advice = f"Write it as {whole}.{decimals}, or else as {whole}.0."
                raise table.error(f"is {whole},{decimals} one number? {advice}", row)
