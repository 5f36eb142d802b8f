"""Rows that have the shape of a body and are none: totals, and the same bodies at other times."""

from __future__ import annotations

import numpy as np

from interop.demo.gravity.bodies import Floats
from interop.system import tables

_ROUNDING = 1e-3  # of a total that a spreadsheet shows with few digits
_NOISE = 1e-12  # of a sum that should be 0
_SAMPLE_ROWS = 1000


def refuse_labelled_totals(table: tables.Table) -> None:
    labelled = [(0, cell) for cell in table.sample[0][:1]] + [(-1, cell) for cell in table.last_row[:2]]
    if "name" in table.cells:
        names = table.cells["name"]
        if row := next((names.index(name) for name in filter(tables.is_summary, names)), None):
            labelled.append((row, names[row].strip()))
    for row, label in labelled:
        if len(table.lines) > 1 and tables.is_summary(label):
            problem = f"'{tables.shortened(label)}' looks like a summary of the other rows."
            raise table.error(row, f"{problem} Remove it, or rename it.")


def check(table: tables.Table, rows: Floats) -> list[str]:
    """Refuse what is no body, and warn of bodies at one point. `rows` are mass, position and velocity."""
    _require_one_time(table, rows)
    # In a tidy figure, a body may be the sum of the others by chance, but then most of its values are 0.
    is_telling = len(rows) > 2 and np.count_nonzero(rows[-1]) > (2 if len(rows) > 3 else 3)
    noise = _NOISE * np.abs(rows[:_SAMPLE_ROWS]).max(axis=0)
    if is_telling and np.isclose(rows[-1], rows[:-1].sum(axis=0), rtol=_ROUNDING, atol=noise).all():
        raise table.error(
            -1, "this row is the sum of those above it. Remove it, or if it is a body, move it up."
        )
    return _about_shared_places(table, rows)


def _require_one_time(table: tables.Table, rows: Floats) -> None:
    """Refuse bodies at several times, which show in a column of times or in names and masses that come again."""
    times = table.texts("time")
    if len(set(times)) > 1:
        raise table.error(
            next(row for row, time in enumerate(times) if time != times[0]),
            f"the table holds {len(set(times)):,} times or dates, by its column "
            f"'{tables.shortened(table.heading('time').text)}'. Keep the rows of one, or rename that column.",
        )
    keys = next((table.cells[name] for name in ("id", "name") if name in table.cells), [])
    if not keys or keys.count(keys[0]) == 1:
        return
    period = keys.index(keys[0], 1)
    if period > 1 and keys[period:] == keys[:-period] and (rows[period:, 0] == rows[:-period, 0]).all():
        raise table.error(
            period,
            f"the same {period:,} names and masses come again. Keep the rows of one time, or rename the bodies.",
        )


def _about_shared_places(table: tables.Table, rows: Floats) -> list[str]:
    if len(np.unique(rows[:, 1])) == len(rows):  # which spares most large tables the slow sort
        return []
    order = np.lexsort(rows[:, 1:4].T)
    places = rows[order, 1:4]
    twins = np.flatnonzero((places[1:] == places[:-1]).all(axis=1))
    if not len(twins):
        return []
    first, second = (table.lines[row] for row in order[twins[0] : twins[0] + 2])
    others = f", and so are {len(twins) - 1:,} more" if len(twins) > 1 else ""
    return [
        f"{table.path}: the bodies in lines {first} and {second} are at one point{others}. Is a row repeated?"
    ]
