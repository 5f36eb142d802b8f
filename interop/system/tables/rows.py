"""One pass over a table's lines, in which each is read, counted or refused."""

import collections
import csv
import itertools
import operator
from collections.abc import Iterator

from interop.errors import UsageError
from interop.system import hardware
from interop.system.tables import dialect
from interop.system.tables.dialect import TextFile, excerpt
from interop.system.tables.header import Header, split_headings
from interop.system.tables.numbers import is_number
from interop.system.tables.table import LineKind, Table

_CELL_BYTES = 90  # while it is parsed
_MAX_COMMENT_MARKS_TRIED = 4
_FIRST_HEADING_CHARACTERS = 80  # a repeated header has its first heading among this many
_OPEN_QUOTE = 'a quote (") is left open, or its cell is too long. Close it, or write out what it stands for.'


class RowReader:
    def __init__(self, file: TextFile, header: Header) -> None:
        self._file, self._header, self._separator = file, header, header.separator
        self._headings = [heading.text.lower() for heading in header.headings if heading.text]
        self._skipped: collections.Counter[LineKind] = collections.Counter()
        self._remarks: dict[int, str] = {}
        self._commented_rows: list[int] = []

        rows = (dialect.split(line, self._separator) for line in file.sample(header.line).values())
        first_cells = [cells[0] for cells in rows if header.is_row(cells)]
        self._starts_with_names = 0 not in header.number_indices and (
            header.headings[0].name in header.layout
            or not first_cells
            or not all(map(is_number, first_cells))
        )
        self._all_rows_look_like_comments = self._starts_with_names and not first_cells

    def read(self, all_columns: bool = False, may_be_cut_short: bool = False) -> Table:
        """Read the named columns, or all. The writer of a log may have been stopped in the last row."""
        file, header = self._file, self._header
        width = len(header.headings)
        indices = list(range(width) if all_columns else header.indices.values())
        hardware.require_memory(f"Reading {file.path}", len(file.lines) * len(indices) * _CELL_BYTES)
        last_line = len(file.lines)
        while dialect.is_blank(file.line(last_line)):
            last_line -= 1
        pick = operator.itemgetter(*indices, 0)  # with one more, since it gives a sequence only for several
        cells: list[str] = []
        widths: dict[int, int] = {}  # of the rows, by their line numbers
        first_rows: list[list[str]] = []
        row_above: list[str] = []
        warnings = []
        for number, row in self._rows():
            is_end_of_log = may_be_cut_short and number == last_line
            if is_end_of_log and self._is_cut_short(number, row, row_above):
                self._skipped[LineKind.CUT_SHORT] += 1
                warnings.append(f"{file.path}, line {number}: the last row is cut short, and is left out.")
                continue
            widths[number] = width
            if len(row) != width:
                if len(row) < header.min_width or any(map(str.strip, row[width:])):
                    raise self._width_error(number, len(row), width)
                if len(row) < width and not is_end_of_log:
                    widths[number] = len(row)
                row += [""] * (width - len(row))
            cells += pick(row)
            row_above = row
            if len(first_rows) < dialect.SAMPLE_LINES:
                first_rows.append([cell.strip() for cell in row])
        if not widths:
            raise UsageError(f"{file.path} has a header and no rows.")
        if min(widths.values()) < width:
            self._require_even_widths(widths)
        if self._commented_rows:
            first, *others = self._commented_rows
            more = f" So are {len(others):,} more." if others else ""
            warnings.append(
                f"{file.path}, line {first}: this looks like a row, and is left out as a comment."
                f"{more} To read such a row, remove its mark, or put its first cell in quotes."
            )
        columns = {index: cells[offset :: len(indices) + 1] for offset, index in enumerate(indices)}
        return Table(file, header, columns, list(widths), first_rows, self._remarks, self._skipped, warnings)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row with the number of its first line, and count the other lines."""
        lines = self._file.lines
        numbered_lines = enumerate(lines if lines[-1] else lines[:-1], start=1)
        for number, line in numbered_lines:
            if number in self._header.used_lines:
                continue
            if kind := self._classify(number, line):
                self._skipped[kind] += 1
                if kind in (LineKind.TITLE, LineKind.COMMENT):
                    self._remarks[number] = line
                continue
            if "#" in line:
                line = self._without_trailing_comment(line)
            if '"' not in line and self._separator != dialect.WIDE_SPACES:
                # This is what csv would give, in a third of its time.
                yield number, line.split(None if self._separator == dialect.SPACES else self._separator)
                continue
            row = self._read_record(number, line, numbered_lines)
            is_quoted_comment = dialect.is_comment(row[0]) and not any(map(str.strip, row[1:]))
            if is_quoted_comment:
                self._skipped[LineKind.COMMENT] += 1
                self._remarks[number] = row[0]
            else:
                yield number, row

    def _classify(self, number: int, line: str) -> LineKind | None:
        """Return what the line is, or None if it is a row."""
        header, headings = self._header, self._headings
        may_be_header = bool(headings) and headings[0] in line[:_FIRST_HEADING_CHARACTERS].lower()
        if number > header.line and line[:1].isalnum() and not may_be_header:  # most lines, quickly
            return None
        if dialect.is_blank(line):
            return LineKind.BLANK
        if number <= header.line:
            return LineKind.COMMENT if dialect.is_comment(line) else LineKind.TITLE
        if (
            may_be_header
            and [cell.lower() for cell in split_headings(line, self._separator) if cell] == headings
        ):
            return LineKind.REPEATED_HEADER
        if not dialect.is_comment(line) or (self._starts_with_names and header.is_numbered_row(line)):
            return None
        if header.is_row(dialect.split(dialect.uncomment(line), self._separator)):
            if self._all_rows_look_like_comments:
                return None
            self._commented_rows.append(number)
        return LineKind.COMMENT

    def _without_trailing_comment(self, line: str) -> str:
        header = self._header
        for mark in itertools.islice(dialect.TRAILING_COMMENT.finditer(line), _MAX_COMMENT_MARKS_TRIED):
            before = line[: mark.start()]
            width = len(dialect.split(before, self._separator))
            if width < header.min_width or before.count('"') % 2:
                continue
            # Within a cell of words, as in "100,PR #7", the mark is part of the cell.
            if self._separator == dialect.SPACES or width - 1 in header.number_indices:
                return before
            if width >= len(header.headings) and header.headings[-1].name not in header.layout:
                return before
        return line

    def _read_record(self, number: int, line: str, following: Iterator[tuple[int, str]]) -> list[str]:
        """Return the cells of a row whose quoted cells may go on in the `following` lines."""
        taken = [line]

        def lines() -> Iterator[str]:
            yield line
            for _, next_line in following:
                taken.append(next_line)
                yield next_line
            raise csv.Error

        try:
            row = next(dialect.records(lines(), self._separator))
        except csv.Error:
            raise self._file.error(number, _OPEN_QUOTE) from None
        # Two ditto marks would pass for the quotes around one cell, and hide the rows between them.
        as_rows = (dialect.split(part.replace('"', "'"), self._separator) for part in taken)
        if len(taken) > 1 and sum(map(self._header.is_row, as_rows)) > 1:
            raise self._file.error(number, _OPEN_QUOTE)
        return row

    def _is_cut_short(self, number: int, row: list[str], row_above: list[str]) -> bool:
        """Return whether the row has lost a needed cell. Its last cell may itself be only a part."""
        usual_width = dialect.filled_width(row_above) or len(self._header.headings)
        width = dialect.filled_width(row)
        is_ended = number < len(self._file.lines) and len(row) >= usual_width  # a spreadsheet pads the row
        whole_cells = width if is_ended else width - 1
        return width < usual_width and whole_cells < self._header.min_width

    def _require_even_widths(self, widths: dict[int, int]) -> None:
        """Refuse a row that has lost a cell. Some tools fill the last columns in the first row alone."""
        counts = collections.Counter(widths.values())
        usual = max(counts, key=lambda width: (counts[width], width))
        is_spaced = self._separator in dialect.WHITESPACE
        for number, width in widths.items():
            if width < usual:
                raise self._width_error(number, width, usual)
            # Spaces cannot show which cell is empty, so one more number may as well be the end of a name.
            if is_spaced and width > usual:
                cells = dialect.split(self._file.line(number), self._separator)
                if any(map(is_number, cells[usual : usual + 1])):
                    raise self._width_error(number, width, usual)
        if is_spaced and len(self._header.headings) not in counts:
            raise UsageError(
                f"{self._file.path}: the header has {len(self._header.headings)} columns, and the rows {usual}. "
                "If a heading holds a space, put it in quotes."
            )

    def _width_error(self, number: int, width: int, usual: int) -> UsageError:
        line = self._file.line(number).strip()
        if not any(map(is_number, dialect.split(line, self._separator))):
            return self._file.error(number, f"'{excerpt(line)}' is not a row. Remove it, or put # before it.")
        values = "1 value" if width == 1 else f"{width:,} values"
        hint = f" If a cell holds {self._separator!r}, put it in quotes." if width > usual else ""
        return self._file.error(
            number, f"{values}, but the table has {usual:,} columns. Fix or remove it.{hint}"
        )
