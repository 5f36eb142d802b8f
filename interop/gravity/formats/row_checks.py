"""Rows that have the shape of a body and are none: totals, and the same bodies at other times."""

from __future__ import annotations

import collections
from collections.abc import Sequence

import numpy as np

from interop import tables
from interop.errors import UsageError
from interop.gravity.bodies import Floats

_ROUNDING = 1e-3  # of a total that a spreadsheet shows with few digits
_KEY_WEIGHTS = np.array([1, 0.7548776662466927, 0.5698402909980532])  # with no simple ratio between them


def check(table: tables.Table, rows: Floats) -> list[str]:
    """Refuse what is surely no body, and give warnings about the rest. `rows` are mass, position and velocity."""
    _refuse_totals(table, rows)
    return [*_about_times(table, rows), *_about_shared_places(table, rows)]


def _refuse_totals(table: tables.Table, rows: Floats) -> None:
    labelled = [(0, cell) for cell in table.sample[0][:1]] + [(-1, cell) for cell in table.last_row[:2]]
    if "name" in table.cells:
        names = table.texts("name")
        labelled += [(names.index(name), name) for name in set(names) if tables.is_summary(name)]
    for row, label in labelled:
        if len(rows) > 1 and tables.is_summary(label):
            raise table.error(
                row,
                f"'{tables.shortened(label)}' looks like a summary of the other rows. Remove it, or rename it.",
            )
    # A star between two equal planets is also their sum, but then every sum other than the mass is 0.
    sums, last = rows[:-1].sum(axis=0), rows[-1]
    if (
        len(rows) > 2
        and last[1:].any()
        and (np.abs(last - sums) <= _ROUNDING * np.abs(sums) + 1e-12 * np.abs(rows).max(axis=0)).all()
    ):
        raise table.error(-1, "this row is the sum of those above it. Remove it.")


def _about_times(table: tables.Table, rows: Floats) -> list[str]:
    if "time" not in table.cells:
        return []
    times = table.texts("time")
    counts = collections.Counter(times)
    if len(counts) == 1:
        return []
    heading = tables.shortened(table.heading("time").text)
    # With no names, the same bodies show as the same masses at every time.
    key = next((name for name in ("id", "name") if name in table.cells), None)
    identities: Sequence[str | float] = table.texts(key) if key else rows[:, 0].tolist()
    first_times: dict[str | float, str] = {}
    for row, (identity, time) in enumerate(zip(identities, times, strict=True)):
        is_seen_again = first_times.setdefault(identity, time) != time
        if is_seen_again and (key or len(set(counts.values())) == 1):
            raise UsageError(
                f"{table.path}, line {table.lines[row]}: the table has {counts[times[0]]:,} bodies at each of "
                f"{len(counts):,} times or dates, by its column '{heading}'. Keep the rows of one."
            )
    return [f"{table.path}: the column '{heading}' varies, and all bodies are taken to be at one time."]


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
