"""Rows that have the shape of a body and are none: totals, and the same bodies at other times."""

from __future__ import annotations

import numpy as np

from interop import tables
from interop.gravity.bodies import Floats

_ROUNDING = 1e-3  # of a total that a spreadsheet shows with few digits
_NOISE = 1e-12  # of a sum that should be 0
_SAMPLE_ROWS = 1000
_KEY_WEIGHTS = np.array([1, 0.7548776662466927, 0.5698402909980532])  # with no simple ratio between them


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
    """Refuse what is surely no body, and warn of the rest. `rows` are mass, position and velocity."""
    _require_one_time(table, rows)
    return [*_about_sum(table, rows), *_about_shared_places(table, rows)]


def _about_sum(table: tables.Table, rows: Floats) -> list[str]:
    sums, last = rows[:-1].sum(axis=0), rows[-1]
    # A star between two equal planets is also their sum, but then every sum other than the mass is 0.
    if len(rows) < 3 or not last[1:].any():
        return []
    noise = _NOISE * np.abs(rows[:_SAMPLE_ROWS]).max(axis=0)
    if (np.abs(last - sums) > _ROUNDING * np.abs(sums) + noise).any():
        return []
    if len(rows) > 3 and np.count_nonzero(last) > 2:
        raise table.error(-1, "this row is the sum of those above it. Remove it.")
    return [f"{table.path}, line {table.lines[-1]}: this body is the sum of those above it. Is it a total?"]


def _require_one_time(table: tables.Table, rows: Floats) -> None:
    """Refuse bodies at several times, which show in a column of times or in names and masses that come again."""
    times = table.texts("time") if "time" in table.cells else []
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
    keys = (rows[:, 1:4] * _KEY_WEIGHTS).sum(axis=1)
    if np.diff(np.sort(keys)).all():
        return []
    order = np.argsort(keys, kind="stable")
    places = rows[order, 1:4]
    twins = np.flatnonzero((places[1:] == places[:-1]).all(axis=1))
    if not len(twins):
        return []
    first, second = (table.lines[row] for row in order[twins[0] : twins[0] + 2])
    others = f", and so are {len(twins) - 1:,} more" if len(twins) > 1 else ""
    return [
        f"{table.path}: the bodies in lines {first} and {second} are at one point{others}. Is a row repeated?"
    ]
