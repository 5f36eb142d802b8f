"""A plain table, with a label and an FPS or a frame time in each row."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from interop import tables
from interop.errors import UsageError
from interop.results.logs import frames
from interop.results.logs.frames import Floats, Warn
from interop.tables import Table, units

TEXTS = ("scene", "label", "unit")
COLUMNS = {"scene": (), "label": ("driver", "version", "driverversion"), "value": (), "unit": ("units",)}
LAYOUTS = (("scene", "label", "value"), ("scene", "label", "fps"), ("label", "value"), ("label", "fps"))
_LEAST_FPS, _MOST_FPS = 1e-9, 1e12
_CUT_SHORT_FACTOR = 5  # a last value this far below all others may have lost digits
_FPS = units.Unit("FPS", units.Quantity.RATE, 1)
_OF_FPS = re.compile(r"avg\.?|average|mean|median|min|max|\d+[pk]|frame ?rate|f/s", re.IGNORECASE)
_OF_A_TIME = re.compile(r"time|latency|duration|(lower|less|smaller) is better", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    label: str
    scene: str  # may be empty
    fps: float
    as_written: float


@dataclass(frozen=True)
class Rows:
    rows: list[Row]
    left_out: str  # of the file's lines and columns


def read(table: Table, warn: Warn) -> Rows:
    layout = table.header.layout
    name = "value" if "value" in layout else "fps"
    labels, (values,) = table.texts("label"), table.numbers([name])
    for row, label in enumerate(labels):
        if not label:
            raise table.error(row, "the label is empty.")
        if tables.is_summary(label):
            raise table.error(
                row, f"{label!r} looks like a summary of the other rows. Remove it, or rename it."
            )
    fps = _as_fps(table, name, values, warn)
    wrong = np.flatnonzero((fps < _LEAST_FPS) | (fps > _MOST_FPS))
    if len(wrong):
        raise table.error(wrong[0], f"{values[wrong[0]]:g} is no FPS or frame time. Mend or remove the row.")
    if table.ends_abruptly and len(fps) > 1 and _looks_cut(values, fps):
        raise table.error(
            -1, f"the file ends in {values[-1]:g}, which looks cut short. If it is whole, end the line."
        )
    _warn_of_decimal_commas(table, name, warn)
    scenes = table.texts("scene") if "scene" in layout else [""] * len(labels)
    used = [*layout, "unit"] if "unit" in table.cells else layout
    return Rows(list(map(Row, labels, scenes, fps.tolist(), values.tolist())), table.left_out(used))


def _looks_cut(values: Floats, fps: Floats) -> bool:
    is_far_off = not fps[:-1].min() / _CUT_SHORT_FACTOR <= fps[-1] <= fps[:-1].max() * _CUT_SHORT_FACTOR
    return bool(is_far_off and values[-1] < values[:-1].min() / _CUT_SHORT_FACTOR)


def _as_fps(table: Table, name: str, values: Floats, warn: Warn) -> Floats:
    stated = _unit_of_heading(table, name, warn)
    cells = table.texts("unit") if "unit" in table.cells else [""] * len(values)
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
    if "" in cells and not stated and any(each.quantity is units.Quantity.TIME for each in known.values()):
        raise table.error(cells.index(""), "the unit is empty, and other rows are times. Fill it in.")
    row_units = [known.get(cell) or stated or _FPS for cell in cells]
    is_time = np.array([each.quantity is units.Quantity.TIME for each in row_units])
    with np.errstate(divide="ignore", over="ignore"):
        in_si = values * [each.si for each in row_units]
        return np.where(is_time, 1 / in_si, in_si)


def _unit_of_heading(table: Table, name: str, warn: Warn) -> units.Unit | None:
    heading = table.heading(name)
    phrase, shown = frames.unit_phrase(table, name), tables.shortened(heading.text)
    unit = frames.unit_in(phrase)
    is_time = unit.quantity is units.Quantity.TIME if unit else bool(_OF_A_TIME.search(phrase))
    if name == "fps":
        if is_time:
            raise UsageError(
                f"{table.path}: '{shown}' is both FPS and a time. Name it value, or remove the unit."
            )
        return unit or _FPS
    if unit or not phrase or _OF_FPS.fullmatch(phrase):
        return unit
    if is_time and "unit" in table.cells and all(table.texts("unit")):
        return None
    if is_time:
        raise UsageError(
            f"{table.path}: '{shown}' is a time, with no unit of a frame's. Give one, as in value (ms)."
        )
    if " " not in phrase:
        raise UsageError(
            f"{table.path}: the unit '{tables.shortened(phrase)}' is neither FPS nor a frame time in ms, µs, ns or "
            "s. If the values are FPS, name the column fps."
        )
    if "unit" not in table.cells:
        warn(f"{table.path}: '{shown}' names no unit that is known, and is read as FPS.")
    return None


def _warn_of_decimal_commas(table: Table, name: str, warn: Warn) -> None:
    """Between commas, 59,8 is two cells, and fits the header if the next column is otherwise empty."""
    place, headings = table.header.places[name], table.header.headings
    if table.header.separator != "," or place + 1 >= len(headings) or headings[place + 1].name in TEXTS:
        return
    for row, cells in enumerate(table.sample):
        whole, *rest = cells[place:]
        if rest and whole.isdigit() and rest[0].isdigit():
            following = tables.shortened(headings[place + 1].text)
            warn(
                f"{table.path}, line {table.lines[row]}: column {place + 2} ({following}) is left out, and may hold "
                f"the decimals of {name}. If {whole},{rest[0]} is one number, write it {whole}.{rest[0]}."
            )
            return
        if "." in whole:
            return
