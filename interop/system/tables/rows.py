"""One pass over a table's lines, in which each is taken, counted or refused."""

from __future__ import annotations

import collections
import csv
import itertools
import operator
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware
from interop.system.tables import dialect
from interop.system.tables.header import Header, cells_of
from interop.system.tables.numbers import is_number
from interop.system.tables.table import LineKind, Table, shortened

_CELL_BYTES = 90  # while it is parsed
_MOST_MARKS_TRIED = 4
_START = 80  # the characters of a line that hold its first heading, if it is a header
_NUMBERED_NAME = re.compile(r"\s*+#\d")


def is_numbered_row(line: str, header: Header) -> bool:
    """Return whether a line that starts as a comment does is a row, such as that of "#1 Ceres"."""
    if not _NUMBERED_NAME.match(line):
        return False
    cells = dialect.split(line, header.separator)
    return header.fits(cells) or (header.separator != dialect.SPACES and len(cells) >= header.least_width)


class RowReader:
    def __init__(self, path: Path, lines: list[str], header: Header, used_lines: Collection[int]) -> None:
        """`used_lines` are those that gave headings or units."""
        self._path, self._lines, self._header, self._used_lines = path, lines, header, used_lines
        self._separator = header.separator
        self._heading_keys = [heading.text.lower() for heading in header.headings if heading.text]
        self._skipped: collections.Counter[LineKind] = collections.Counter()
        self._remarks: dict[int, str] = {}
        self._commented_rows: list[int] = []
        self._sample: list[list[str]] = []

        below = [dialect.split(line, self._separator) for line in dialect.sample(lines, header.line).values()]
        first_cells = [cells[0] for cells in below if header.fits(cells)]
        self._starts_with_names = 0 not in header.number_places and (
            header.headings[0].name in header.layout
            or not first_cells
            or not all(map(is_number, first_cells))
        )
        self._are_all_rows_marked = self._starts_with_names and not first_cells

    def read(self, is_log: bool = False) -> Table:
        """Read the table. The writer of a log may have been stopped in the last row."""
        header, path, lines = self._header, self._path, self._lines
        hardware.require_memory(f"Reading {path}", len(lines) * len(header.places) * _CELL_BYTES)
        last_line = len(lines)
        while dialect.is_blank(lines[last_line - 1]):
            last_line -= 1
        # With one place more, since itemgetter gives a sequence only for several.
        take, full_width = operator.itemgetter(*header.places.values(), 0), len(header.headings)
        cells: list[str] = []
        row_lines: list[int] = []
        narrow_rows: dict[int, int] = {}  # by line, the width of each that is narrower than the header
        last_row: list[str] = []
        warnings = []
        for number, row in self._rows(last_line):
            if is_log and number == last_line and self._is_cut_short(number, row, last_row):
                self._skipped[LineKind.CUT] += 1
                warnings.append(f"{path}, line {number}: the last row is cut short, and is left out.")
                continue
            if len(row) != full_width:
                if len(row) < header.least_width or any(map(str.strip, row[full_width:])):
                    raise self._wrong_width(number, len(row), full_width)
                if len(row) < full_width and not (is_log and number == last_line):
                    narrow_rows[number] = len(row)
                row += [""] * (full_width - len(row))
            cells += take(row)
            row_lines.append(number)
            last_row = row
            if len(self._sample) < dialect.SAMPLE_LINES:
                self._sample.append([cell.strip() for cell in row])
        if not row_lines:
            raise UsageError(f"{path} has a header and no rows.")
        if narrow_rows:
            self._require_even_widths({number: narrow_rows.get(number, full_width) for number in row_lines})
        if self._commented_rows:
            more = len(self._commented_rows) - 1
            others = f" So are {more:,} more." if more else ""
            warnings.append(
                f"{path}, line {self._commented_rows[0]}: this looks like a row, and is left out as a comment."
                f"{others} To read such a row, remove its mark, or put its first cell in quotes."
            )
        stride = len(header.places) + 1
        return Table(
            path,
            header,
            preamble=lines[: header.line],
            remarks=self._remarks,
            cells={name: cells[index::stride] for index, name in enumerate(header.places)},
            lines=row_lines,
            sample=self._sample,
            last_row=[cell.strip() for cell in last_row],
            skipped=self._skipped,
            warnings=warnings,
            ends_abruptly=row_lines[-1] == len(lines),
        )

    def _rows(self, last_line: int) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with the number of its first line, and count the other lines."""
        end = len(self._lines) - (not self._lines[-1])
        numbered = enumerate(itertools.islice(self._lines, end), start=1)
        separator = None if self._separator == dialect.SPACES else self._separator
        full_width, known_width = len(self._header.headings), max(self._header.places.values()) + 1
        padding = [""] * (full_width - known_width - 1)
        for number, line in numbered:
            if number in self._used_lines:
                continue
            if kind := self._kind_of(number, line):
                self._skipped[kind] += 1
                if kind in (LineKind.TITLE, LineKind.COMMENT):
                    self._remarks[number] = line
                continue
            bare = self._without_comment(line) if "#" in line else line
            if '"' not in bare and separator != dialect.GAPS:
                # This is what csv would give, in a third of its time. Most of a wide log need not be split.
                is_inner = len(self._sample) == dialect.SAMPLE_LINES and number < last_line
                if padding and is_inner and separator and bare.count(separator) == full_width - 1:
                    yield number, bare.split(separator, known_width) + padding
                else:
                    yield number, bare.split(separator)
                continue
            row = self._record(number, bare, numbered)
            if dialect.is_marked(row[0]) and not any(map(str.strip, row[1:])):  # as a spreadsheet quotes one
                self._skipped[LineKind.COMMENT] += 1
                self._remarks[number] = row[0]
            else:
                yield number, row

    def _kind_of(self, number: int, line: str) -> LineKind | None:
        """Return None for a row."""
        header = self._header
        keys = self._heading_keys
        may_be_header = bool(keys) and keys[0] in line[:_START].lower()
        if number > header.line and line[:1].isalnum() and not may_be_header:
            return None
        if dialect.is_blank(line):
            return LineKind.BLANK
        if number <= header.line:
            return LineKind.COMMENT if dialect.is_marked(line) else LineKind.TITLE
        if may_be_header and [cell.lower() for cell in cells_of(line, self._separator) if cell] == keys:
            return LineKind.REPEATED_HEADER
        if not dialect.is_marked(line) or (self._starts_with_names and is_numbered_row(line, header)):
            return None
        if header.fits(dialect.split(dialect.unmarked(line), self._separator)):
            if self._are_all_rows_marked:
                return None
            self._commented_rows.append(number)
        return LineKind.COMMENT

    def _without_comment(self, line: str) -> str:
        """Remove the comment that may follow the last cell of a row, after a space."""
        header = self._header
        for mark in itertools.islice(dialect.COMMENT_AFTER_A_ROW.finditer(line), _MOST_MARKS_TRIED):
            before = line[: mark.start()]
            width = len(dialect.split(before, self._separator))
            if width < header.least_width or before.count('"') % 2:
                continue
            # Within a cell of words, as in "100,PR #7", it is part of the cell.
            if self._separator == dialect.SPACES or width - 1 in header.number_places:
                return before
            if width >= len(header.headings) and header.headings[-1].name not in header.layout:
                return before
        return line

    def _record(self, number: int, line: str, following: Iterator[tuple[int, str]]) -> list[str]:
        """Return the cells of a row whose quoted cells may go on in the `following` lines."""
        taken = [line]
        problem = (
            'a quote (") is left open, or its cell is too long. Close it, or write out what it stands for'
        )

        def lines() -> Iterator[str]:
            yield line
            for _, further in following:
                taken.append(further)
                yield further
            raise csv.Error

        try:
            row = next(dialect.records(lines(), self._separator))
        except csv.Error:
            raise UsageError(f"{self._path}, line {number}: {problem}.") from None
        # Two ditto marks would pass for the quotes around one cell, and hide the rows between them.
        as_rows = (dialect.split(part.replace('"', "'"), self._separator) for part in taken)
        if len(taken) > 1 and sum(map(self._header.fits, as_rows)) > 1:
            raise UsageError(f"{self._path}, line {number}: {problem}.")
        return row

    def _is_cut_short(self, number: int, row: list[str], row_above: list[str]) -> bool:
        """Return whether a needed cell is lost. The last cell of a row that is too narrow may be a part."""
        usual = dialect.filled_width(row_above) or len(self._header.headings)
        filled = dialect.filled_width(row)
        is_ended = number < len(self._lines) and len(row) >= usual  # a spreadsheet pads the row
        whole_cells = filled if is_ended else filled - 1
        return filled < usual and whole_cells < self._header.least_width

    def _require_even_widths(self, widths: dict[int, int]) -> None:
        """Refuse a row that has lost a cell. Some tools fill the last columns in the first row alone."""
        counts = collections.Counter(widths.values())
        usual = max(counts, key=lambda width: (counts[width], width))
        # Spaces cannot show which cell is empty, so one more number may as well be the end of a name.
        is_spaced = self._separator in (dialect.SPACES, dialect.GAPS)
        for number, width in widths.items():
            has_more = is_spaced and width > usual
            extra = dialect.split(self._lines[number - 1], self._separator)[usual:] if has_more else []
            if width < usual or any(map(is_number, extra[:1])):
                raise self._wrong_width(number, width, usual)
        if is_spaced and len(self._header.headings) not in counts:
            raise UsageError(
                f"{self._path}: the header has {len(self._header.headings)} columns, and the rows {usual}. "
                "If a heading holds a space, put it in quotes."
            )

    def _wrong_width(self, number: int, width: int, usual: int) -> UsageError:
        line = self._lines[number - 1].strip()
        values = "1 value" if width == 1 else f"{width:,} values"
        problem = f"{values}, but the table has {usual:,} columns. Mend or remove it."
        if not any(map(is_number, dialect.split(line, self._separator))):
            problem = f"'{shortened(line)}' is no row. Remove it, or put # before it."
        elif width > usual:
            problem += f" If a cell holds {self._separator!r}, put it in quotes."
        return UsageError(f"{self._path}, line {number}: {problem}")
