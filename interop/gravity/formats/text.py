"""Text tables of bodies, with or without a header."""

import re
from pathlib import Path

import numpy as np

from interop import tables
from interop.errors import UsageError
from interop.gravity.bodies import Floats
from interop.gravity.formats.reading import COLUMNS, Reading, bodies_of

_SPELLINGS = {
    "mass": ("m", "masses"),
    **{axis: (f"pos{axis}", f"position{axis}", f"r{axis}", f"{axis}pos") for axis in "xyz"},
    **{f"v{axis}": (f"vel{axis}", f"velocity{axis}", f"{axis}vel") for axis in "xyz"},
}
_LEAST_WIDTH = 4  # fewer numbers on a line above the table are its count, time or dimensions
_EXAMPLE = "--columns x,y,z,vx,vy,vz,m, with _ for a column to skip"


def read(path: Path, text: str, columns: str | None) -> Reading:
    if not columns:
        try:
            table = tables.parse(path, text, _SPELLINGS)
        except tables.PartialHeaderError as error:
            raise UsageError(f"{error} Or give their order, as in {_EXAMPLE}.") from None
        except tables.NoHeaderError:
            pass
        else:
            rows = np.column_stack(table.numbers(COLUMNS))
            return _reading(table, rows, "a table with named columns")

    names = _named(columns) if columns else []
    table = tables.parse_numbers(path, text, _LEAST_WIDTH)
    headings = list(table.cells)
    if columns and len(names) != len(headings):
        raise UsageError(
            f"{path} has {len(headings)} columns, and --columns names {len(names)}. Name each, with _ for one to skip."
        )
    names = names or _guessed(table)
    rows = np.column_stack(table.numbers([headings[names.index(name)] for name in COLUMNS]))
    how = "as given" if columns else "by their values; --columns overrides that"
    return _reading(table, rows, f"a table of {','.join(names)} ({how})")


def _reading(table: tables.Table, rows: Floats, description: str) -> Reading:
    """Several programs put the count on a line of its own, above the rows."""
    whole = {
        int(line): number
        for number, line in enumerate(table.preamble, 1)
        if re.fullmatch(r"\s*\d{1,18}\s*", line)
    }
    if whole and len(rows) not in whole and max(whole) > len(rows):
        raise UsageError(
            f"{table.path}, line {whole[max(whole)]}: it claims {max(whole):,} bodies, and the file holds "
            f"{len(rows):,}. Is it cut short? If that is no count, remove the line."
        )
    return Reading(bodies_of(rows, table.error), description, warnings=tuple(table.warnings))


def _named(columns: str) -> list[str]:
    meanings = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
    given = re.split(r"[,;\s]+", columns.strip().lower())
    names = [meanings.get(each.replace("_", ""), "_") for each in given]
    if wrong := [name for name in COLUMNS if names.count(name) != 1]:
        raise UsageError(f"--columns must name {wrong[0]} once, as in {_EXAMPLE}.")
    return names


def _guessed(table: tables.Table) -> list[str]:
    """Positions come before velocities. The mass stands first, between them or last, perhaps after a number."""
    headings = list(table.cells)
    doubt = UsageError(
        f"{table.path} has no header, and the meaning of its {len(headings)} columns is in doubt. "
        f"Give their order, as in {_EXAMPLE}."
    )
    if len(headings) not in (7, 8):
        raise doubt
    skipped = len(headings) - 7
    values = table.numbers(headings)
    if skipped and ((values[0] % 1).any() or len(np.unique(values[0])) < len(values[0])):
        raise doubt
    candidates = {place: values[skipped + place] for place in (0, 3, 6)}
    # A few negative masses are damage, to be named by their line, and no sign of another order.
    places = [
        place for place, each in candidates.items() if each.max() > 0 and (each < 0).sum() <= len(each) // 10
    ]
    if len(places) > 1 and len(values[0]) > 2:
        places = [place for place in places if np.ptp(candidates[place]) == 0]
    elif not places and (negative := np.flatnonzero(candidates[0] < 0)).size:
        problem = f"the mass {candidates[0][negative[0]]:g} is negative, if masses come first."
        raise table.error(negative[0], f"{problem} If not, give the order, as in {_EXAMPLE}.")
    if len(places) != 1:
        raise doubt
    return ["_"] * skipped + [*COLUMNS[1 : places[0] + 1], "mass", *COLUMNS[places[0] + 1 :]]
