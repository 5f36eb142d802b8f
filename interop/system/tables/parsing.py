"""Reading a table by its header, or by the places of its columns."""

from __future__ import annotations

import dataclasses
import re
import statistics
from pathlib import Path

from interop.errors import UsageError
from interop.system.tables import dialect, header, rows, stated_units, units
from interop.system.tables.header import Header, Heading, NoHeaderError, Schema
from interop.system.tables.numbers import is_number
from interop.system.tables.table import Table

_FEWEST_NAMES = 4  # that make a comment a header
_PANDAS_HEADER = re.compile(r",?0,1,2,3,4(,5(,6(,7(,[\d,]+)?)?)?)?,*")  # over columns that have no names


def parse(path: Path, text: str, schema: Schema) -> Table:
    """Read a table whose header is the first line with every column of one of the schema's layouts."""
    lines = dialect.lines_of(path, text)
    found, used_lines = stated_units.applied(path, lines, header.find(path, lines, schema))
    for number, line in dialect.sample(lines[: found.line - 1]).items():
        cells = dialect.split(line, found.separator)
        # With two columns, a title such as "Year, 2024" has the shape of a row.
        if dialect.filled_width(cells) == len(found.headings) > 2 and found.fits(cells):
            raise UsageError(
                f"{path}, line {number}: this is a row, above the header in line {found.line}. "
                "Move the header up, or put # before this line."
            )
    return rows.RowReader(path, lines, found, {found.line, *used_lines}).read(schema.is_log)


def parse_numbers(path: Path, text: str, least_numbers: int, schema: Schema) -> Table:
    """Read a table that starts at the first line with `least_numbers`. Its columns are "column 1" and so on.

    A header above it, if there is one, gives the columns only their text and units.
    """
    lines = dialect.lines_of(path, text)
    sample = dialect.sample(lines)
    separator = dialect.separator_of(sample.values())
    if separator == "\t" and any("\t\t" in f"\t{line.rstrip()}" for line in sample.values()):
        separator = dialect.SPACES  # with no headings over them, empty cells only align the others
    split = {number: dialect.split(line, separator) for number, line in sample.items()}
    by_line = {
        number: cells for number, cells in split.items() if sum(map(is_number, cells)) >= least_numbers
    }
    if len(by_line) > 1 and _PANDAS_HEADER.fullmatch(lines[0]):
        lines[0] = ""
        del by_line[1]
    first_rows = by_line.values()
    width = statistics.mode(map(dialect.filled_width, first_rows)) if first_rows else 0
    names = tuple(f"column {place + 1}" for place in range(width))
    texts = [
        name
        for place, name in enumerate(names)
        if 2 * sum(place < len(row) and is_number(row[place]) for row in first_rows) < len(first_rows)
    ]
    # A few lines of numbers among others are another format, and no table with bad rows.
    below = [cells for number, cells in split.items() if number >= min(by_line, default=0)]
    if len(texts) == width or 2 * sum(dialect.filled_width(cells) == width for cells in below) < len(below):
        raise NoHeaderError(f"{path} holds no table of numbers.")
    found = Header(min(by_line) - 1, separator, tuple(Heading("", name) for name in names), names, texts)
    while found.line and names[0] in texts and rows.is_numbered_row(lines[found.line - 1], found):
        found = dataclasses.replace(found, line=found.line - 1)
    found, used_lines = _with_headings_above(found, lines[: found.line], schema)
    return rows.RowReader(path, lines, found, used_lines).read()


def _with_headings_above(found: Header, preamble: list[str], schema: Schema) -> tuple[Header, set[int]]:
    """Return the header with the headings and units that stand above the rows, and the numbers of their lines."""
    above = [number for number, line in enumerate(preamble, start=1) if not dialect.is_blank(line)]
    labels = stated_units.in_row(preamble[above[-1] - 1], found) if above else {}
    if 2 * sum(units.parse(label) is not None for label in labels.values()) <= len(found.number_places):
        labels = {}
    used_lines = {above.pop()} if labels else set()
    line = preamble[above[-1] - 1] if above else ""
    cells = header.cells_of(line, found.separator)
    if dialect.filled_width(cells) != len(found.headings):
        cells = header.words_of(line)
    named = schema.headings(cells)
    is_prose = dialect.is_marked(line) and sum(bool(word.name or word.unit) for word in named) < _FEWEST_NAMES
    if dialect.filled_width(cells) == len(found.headings) and not is_prose and not any(map(is_number, cells)):
        pairs = zip(named, found.layout, strict=False)
        headings = tuple(dataclasses.replace(heading, name=name) for heading, name in pairs)
        found = dataclasses.replace(found, headings=headings)
        used_lines.add(above[-1])
    return found.with_units(labels), used_lines
