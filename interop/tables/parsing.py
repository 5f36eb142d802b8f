"""Reading a table by its header, or by the places of its columns."""

from __future__ import annotations

import dataclasses
import itertools
import re
import statistics
from pathlib import Path

from interop.errors import UsageError
from interop.tables import dialect, header, rules, units
from interop.tables.header import Header, Heading, NoHeaderError, Schema
from interop.tables.numbers import is_number
from interop.tables.rows import RowReader
from interop.tables.table import LineKind, Table

_FEWEST_NAMES = 4  # that make a comment a header
_ALIGNING_TABS = re.compile(r"(^|\t)\t\S")


def parse(path: Path, text: str, schema: Schema) -> Table:
    """The header is the first line with every column of one of the schema's layouts."""
    lines = dialect.lines_of(path, text)
    decided = rules.decide(path, lines, header.find(path, lines, schema))
    preamble = lines[: decided.header.line - 1]
    for number, line in dialect.sample(preamble):
        cells = dialect.split(line, decided.header.separator)
        # With two columns, a title such as "Year, 2024" has the shape of a row.
        is_as_wide = dialect.filled_width(cells) == len(decided.header.headings) > 2
        if is_as_wide and rules.fits(decided.header, cells):
            raise UsageError(
                f"{path}, line {number}: this is a row, above the header in line {decided.header.line}. "
                "Move the header up, or put # before this line."
            )
    return _with_preamble(RowReader(path, lines, decided, schema.is_log).read(), preamble, set())


def parse_numbers(path: Path, text: str, least_numbers: int, schema: Schema) -> Table:
    """A table that starts at the first line with `least_numbers`. Its columns are "column 1" and so on.

    A header above it, if there is one, gives the columns only their text and units.
    """
    lines = dialect.lines_of(path, text)
    sample = list(itertools.islice(dialect.sample(lines), 2 * dialect.SAMPLE_LINES))
    separator, rows = _separator_and_rows(sample, least_numbers)
    if not rows:
        raise NoHeaderError(f"{path} holds no table of numbers.")
    has_numbered_columns = len(rows) > 1 and separator == "," and _is_numbering(rows.get(1, []))
    if has_numbered_columns:
        del rows[1]
    width = statistics.mode(map(dialect.filled_width, rows.values()))
    names = tuple(f"column {place + 1}" for place in range(width))
    texts = [
        name
        for place, name in enumerate(names)
        if 2 * sum(place < len(row) and is_number(row[place]) for row in rows.values()) < len(rows)
    ]
    if len(texts) == width:
        raise NoHeaderError(f"{path} holds no table of numbers.")
    found = Header(min(rows) - 1, separator, tuple(Heading("", name) for name in names), names, texts)
    # Rows such as "#1 Ceres" may come before the first that is surely one.
    first_rules = rules.for_marks(lines, found)
    for above in reversed(lines[: found.line]):
        if not (dialect.is_marked(above) and first_rules.is_marked_row(above)):
            break
        found = dataclasses.replace(found, line=found.line - 1)
    preamble = lines[: found.line]
    found, used_lines = _with_headings_above(found, preamble, schema)
    if has_numbered_columns:
        used_lines.add(1)
    decided = dataclasses.replace(first_rules, header=found)
    return _with_preamble(RowReader(path, lines, decided, is_log=False).read(), preamble, used_lines)


def _is_numbering(cells: list[str]) -> bool:
    """pandas heads its columns 0, 1, 2 and so on, if they have no names."""
    filled = [cell for cell in cells if cell]
    return bool(filled) and filled == [str(place) for place in range(len(filled))]


def _separator_and_rows(
    sample: list[tuple[int, str]], least_numbers: int
) -> tuple[str, dict[int, list[str]]]:
    """The separator that gives the most rows, and those rows by their lines."""
    rows = {}
    for separator in (";", "\t", "|", ",", dialect.SPACES):  # commas may be decimal marks, so they come late
        split = ((number, dialect.split(line, separator)) for number, line in sample)
        rows[separator] = {
            number: cells for number, cells in split if sum(map(is_number, cells)) >= least_numbers
        }
    best = max(rows, key=lambda separator: len(rows[separator]))
    if best == "\t" and any(_ALIGNING_TABS.search(line) for _, line in sample):
        best = dialect.SPACES
    return best, rows[best]


def _with_headings_above(found: Header, preamble: list[str], schema: Schema) -> tuple[Header, set[int]]:
    """Also gives the lines that the headings and their units are on."""
    above = (number for number in range(len(preamble), 0, -1) if not dialect.is_blank(preamble[number - 1]))
    labels: dict[int, str] = {}
    used_lines = set()
    for number in itertools.islice(above, 2):
        line = preamble[number - 1]
        row_of_units = {} if labels else rules.units_in(line, found)
        known = sum(units.parse(label) is not None for label in row_of_units.values())
        if 2 * known > len(found.number_places):
            labels = row_of_units
            used_lines.add(number)
            continue
        for separator in (found.separator, *dialect.SEPARATORS):
            cells = header.cells_of(line, separator)
            if dialect.filled_width(cells) != len(found.headings) or any(map(is_number, cells)):
                continue
            named = schema.headings(cells)
            if (
                dialect.is_marked(line)
                and sum(bool(each.name or each.unit) for each in named) < _FEWEST_NAMES
            ):
                continue  # prose that happens to have as many words
            headings = (
                dataclasses.replace(each, name=name) for each, name in zip(named, found.layout, strict=False)
            )
            found = dataclasses.replace(found, headings=tuple(headings))
            used_lines.add(number)
            break
        break
    return found.with_units(labels), used_lines


def _with_preamble(table: Table, preamble: list[str], used_lines: set[int]) -> Table:
    skipped = table.skipped.copy()
    titles = []
    for number, line in enumerate(preamble, start=1):
        if number in used_lines:
            continue
        if dialect.is_blank(line):
            skipped[LineKind.BLANK] += 1
        elif dialect.is_marked(line):
            skipped[LineKind.COMMENT] += 1
        else:
            skipped[LineKind.TITLE] += 1
            titles.append((number, line))
    return dataclasses.replace(table, preamble=preamble, titles=titles, skipped=skipped)
