"""Text tables of bodies, with or without a header."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from interop.demo.gravity.formats import appearance, columns, foreign, row_checks, scales
from interop.demo.gravity.formats.reading import COLUMNS, Reading, bodies_of, require_room
from interop.errors import UsageError
from interop.system import encoding, tables

_LEAST_NUMBERS = 4  # fewer on a line above the table are its count, time or dimensions
_COUNT = re.compile(r"\s*+(#\s*+n\w*+\s*+[=:]\s*+)?(\d{1,18})([\s,;]|$)", re.IGNORECASE)
_LONGEST_COUNT_LINE = 10_000


def read(path: Path, data: bytes, most: int, given_columns: str | None, is_G_given: bool) -> Reading:
    given = columns.given(given_columns) if given_columns else None
    try:
        text = _decoded(path, data)
        table, description = _as_given(path, text, given) if given else _as_found(path, text)
        require_room(path, len(table.lines), most)
        return _reading(table, description, is_G_given)
    except UsageError:
        foreign.refuse(path, data)
        raise


def _decoded(path: Path, data: bytes) -> str:
    try:
        return encoding.decode(path, data)
    except UsageError as error:
        raise UsageError(f"{error}\n{foreign.FORMATS_READ}") from None


def _as_given(path: Path, text: str, given: list[tables.Heading]) -> tuple[tables.Table, str]:
    table = _by_place(path, text)
    if len(given) != len(table.cells):
        raise UsageError(
            f"{path} has {len(table.cells)} columns, and --columns names {len(given)}. "
            "Name each, with _ for one to skip."
        )
    order = ",".join(heading.name or columns.SKIPPED for heading in given)
    return table.named(given, columns.SCHEMA), f"a table of {order} (as given)"


def _as_found(path: Path, text: str) -> tuple[tables.Table, str]:
    try:
        return tables.parse(path, text, columns.SCHEMA), "a table with named columns"
    except tables.NoHeaderError as error:
        lacking = UsageError(f"{error} Rename its columns, or give their order, as in {columns.EXAMPLE}.")
    table = _by_place(path, text)
    named_titles = (
        sum(heading.name in COLUMNS for heading in columns.SCHEMA.headings(_words(title)))
        for title in table.titles.values()
    )
    if (
        any(heading.text for heading in table.header.headings)
        or max(named_titles, default=0) >= _LEAST_NUMBERS
    ):
        raise lacking
    order = columns.guessed(table, _is_counted(table))
    description = f"a table of {','.join(order)} (by their values; --columns overrides that)"
    return table.named(columns.SCHEMA.headings(order), columns.SCHEMA), description


def _by_place(path: Path, text: str) -> tables.Table:
    try:
        table = tables.parse_numbers(path, text, _LEAST_NUMBERS, columns.SCHEMA)
    except tables.NoHeaderError as error:
        raise UsageError(f"{error} It is in no format that is read.\n{foreign.FORMATS_READ}") from None
    _require_whole(table)
    return table


def _reading(table: tables.Table, description: str, is_G_given: bool) -> Reading:
    _is_counted(table)
    row_checks.refuse_labelled_totals(table)
    layout = table.header.layout
    values = dict(zip(layout, table.numbers(layout), strict=True))
    with np.errstate(over="ignore"):  # which bodies_of names by its line
        scaled = scales.scaled(table, values, is_G_given)
    zeros = np.zeros(len(table.lines))
    rows = np.column_stack([scaled.values.get(name, zeros) for name in (layout[0], *COLUMNS[1:])])
    bodies = bodies_of(rows, table.error)
    looks, columns_of_looks, about_looks = appearance.read(table)
    warnings = [*table.warnings, *scaled.warnings, *row_checks.check(table, rows), *about_looks]
    notes = list(scaled.notes)
    if "z" not in layout:
        description += ", in the plane z = 0"
    if left_out := table.left_out([*layout, *scaled.used, *columns_of_looks]):
        notes.append(f"Left out: {left_out}.")
    return Reading(
        bodies,
        description,
        G=scaled.G,
        is_G_certain=True,
        warnings=tuple(warnings),
        notes=tuple(notes),
        looks=looks,
        length_and_time=scaled.length_and_time,
    )


def _words(line: str) -> list[str]:
    return re.findall(r"[^\s,;|\"]+", line[:_LONGEST_COUNT_LINE])


def _is_counted(table: tables.Table) -> bool:
    """Several programs put the count above the rows. A file that holds fewer is refused."""
    held = len(table.lines)
    claims = {
        int(found[2]): number
        for number, line in enumerate(table.preamble, start=1)
        if (found := _COUNT.match(line)) and all(map(tables.is_number, _words(line[found.end() :])))
    }
    if held not in claims and (most := max(claims, default=0)) > held:
        raise UsageError(
            f"{table.path}, line {claims[most]}: it claims {most:,} bodies, and the file holds "
            f"{held:,}. Is it cut short? If that is no count, remove the line."
        )
    return held in claims


def _require_whole(table: tables.Table) -> None:
    """With no header to mark the start, a damaged first row could pass for a title."""
    is_counted = _is_counted(table)
    for number, line in table.titles.items():
        words = _words(line)
        numbers = sum(map(tables.is_number, words))
        others = [word for word in words if not tables.is_number(word) and word.upper() not in ("NA", "N/A")]
        if others:
            is_row = numbers >= len(table.header.number_places) - 1
        else:
            is_lone_word = line.split() == words[:1]
            is_row = numbers >= _LEAST_NUMBERS or (numbers > 0 and not is_counted and not is_lone_word)
        if is_row:
            raise UsageError(
                f"{table.path}, line {number}: this is unlike the rows below, which have {len(table.cells)} "
                f"values with {table.header.separator!r} between. Mend it, or put # before it."
            )
