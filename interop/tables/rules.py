"""The rules that tell rows from other lines, decided once for a file."""

from __future__ import annotations

import dataclasses
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.tables import dialect, units
from interop.tables.header import Header, Heading, cells_of
from interop.tables.numbers import is_number
from interop.tables.table import shortened

_NUMBERED_NAME = re.compile(r"\s*+#\d")
_MANY_COLUMNS = 4  # with words in all of so many columns of numbers, a line is no damaged row


@dataclass(frozen=True)
class Rules:
    header: Header
    units_line: int | None
    names_may_be_numbered: bool  # "#1 Ceres" in the first column is a name
    all_rows_are_marked: bool  # every row starts with #, which therefore starts no comment there

    def is_marked_row(self, line: str) -> bool:
        """Whether a line that starts as a comment does is data."""
        separator = self.header.separator
        cells = dialect.split(line, separator)
        if self.names_may_be_numbered and _NUMBERED_NAME.match(line):
            return fits(self.header, cells) or (
                separator != dialect.SPACES and len(cells) >= self.header.least_width
            )
        return self.all_rows_are_marked and fits(self.header, cells)


def fits(header: Header, cells: list[str]) -> bool:
    """Whether they have a number wherever a row needs one."""
    return len(cells) >= header.least_width and all(is_number(cells[place]) for place in header.number_places)


def decide(path: Path, lines: list[str], header: Header) -> Rules:
    sample = [line for _, line in _first_lines(lines, header)]
    header = _with_index(_with_separator_of_rows(header, sample), sample)
    units_line, header = _with_row_of_units(path, lines, header)
    return for_marks(lines, header, units_line)


def for_marks(lines: list[str], header: Header, units_line: int | None = None) -> Rules:
    """Decide what # means at the start of a line, once the columns are known."""
    unmarked = [line for number, line in _first_lines(lines, header) if number != units_line]
    first = header.headings[0].name
    if first in header.layout:
        starts_with_names = first in header.texts
    else:
        split = (dialect.split(line, header.separator) for line in unmarked)
        rows = [cells for cells in split if fits(header, cells)]
        starts_with_names = not rows or not all(is_number(cells[0]) for cells in rows)
    return Rules(header, units_line, starts_with_names, starts_with_names and not unmarked)


def _first_lines(lines: list[str], header: Header) -> list[tuple[int, str]]:
    return list(itertools.islice(dialect.sample(lines, header.line), dialect.SAMPLE_LINES))


def _with_separator_of_rows(header: Header, sample: list[str]) -> Header:
    """A header may be spaced otherwise than its rows, as when it is a comment, or tabs only align the columns."""
    best, most = header, sum(fits(header, dialect.split(line, header.separator)) for line in sample)
    filled = tuple(heading for heading in header.headings if heading.text)
    for separator, headings in itertools.product(dialect.SEPARATORS, (filled, header.headings)):
        if most == len(sample):
            break
        other = dataclasses.replace(header, separator=separator, headings=headings)
        rows = (dialect.split(line, separator) for line in sample)
        count = sum(dialect.filled_width(cells) == len(headings) and fits(other, cells) for cells in rows)
        if count > most:
            best, most = other, count
    return best


def _with_index(header: Header, sample: list[str]) -> Header:
    """Between spaces, pandas and R give no heading to the column in which they number the rows."""
    rows = [line.split() for line in sample]
    if header.separator != dialect.SPACES or any(len(row) != len(header.headings) + 1 for row in rows):
        return header
    numbers = [row[0] for row in rows]
    as_pandas, as_r = [str(each) for each in range(len(rows))], [f'"{each + 1}"' for each in range(len(rows))]
    if len(rows) > 1 and numbers in (as_pandas, as_r):
        return dataclasses.replace(header, headings=(Heading(""), *header.headings))
    return header


def _with_row_of_units(path: Path, lines: list[str], header: Header) -> tuple[int | None, Header]:
    below = (
        number for number in range(header.line + 1, len(lines) + 1) if not dialect.is_blank(lines[number - 1])
    )
    number = next(below, None)
    if number is None or not (labels := units_in(lines[number - 1], header)):
        return None, header
    for place, label in labels.items():
        heading = header.headings[place]
        above, here = units.parse(heading.unit), units.parse(label)
        if above and here and above.quantity is here.quantity and above.si != here.si:
            raise UsageError(
                f"{path}, line {number}: the unit {shortened(label)} contradicts the heading "
                f"{shortened(heading.text)}. Remove one."
            )
    return number, header.with_units(labels)


def units_in(line: str, header: Header) -> dict[int, str]:
    """The label of each column of numbers, if this is a row of units."""
    is_comment = dialect.is_marked(line)
    if header.separator == dialect.SPACES:
        cells = re.findall(
            r"[(\[][^()\[\]]*+[)\]]|\S+", dialect.unmarked(line)[: dialect.LONGEST_SAMPLED_LINE]
        )
        if cells and cells[0].endswith(":"):
            del cells[0]
    else:
        cells = cells_of(line, header.separator)
    places = header.number_places
    may_skip_names = is_comment or header.separator == dialect.SPACES
    if may_skip_names and len(cells) == len(places):
        written = cells
    elif header.least_width <= len(cells) and dialect.filled_width(cells) <= len(header.headings):
        written = [cells[place] for place in places]
    else:
        return {}
    if any(is_number(cell) for cell in written):
        return {}
    labels = {place: cell.strip('()[]" ') for place, cell in zip(places, written, strict=True) if cell}
    known = sum(units.parse(label) is not None for label in labels.values())
    if is_comment:
        return labels if known > len(places) / 2 else {}
    is_bracketed = any(cell.startswith(("(", "[")) for cell in written)
    is_all_words = len(labels) == len(places) >= _MANY_COLUMNS and not any(
        label.lower() in ("na", "n/a", "null", "none") or label.startswith("#") for label in labels.values()
    )
    return labels if known or is_bracketed or is_all_words else {}
