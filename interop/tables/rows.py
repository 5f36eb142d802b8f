"""One pass over the lines below a header, in which each is taken, counted or refused."""

from __future__ import annotations

import collections
import csv
import itertools
import operator
from collections.abc import Iterator
from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware
from interop.tables import dialect
from interop.tables.header import cells_of
from interop.tables.numbers import is_number
from interop.tables.rules import Rules, fits
from interop.tables.table import LineKind, Table, shortened

_CELL_BYTES = 90  # while it is parsed
_MOST_MARKS_TRIED = 4


class RowReader:
    def __init__(self, path: Path, lines: list[str], rules: Rules, is_log: bool) -> None:
        self._path, self._lines, self._rules, self._is_log = path, lines, rules, is_log
        self._header = header = rules.header
        self._separator = header.separator
        self._numbered = enumerate(itertools.islice(lines, header.line, None), start=header.line + 1)
        self._taken_width = max(header.places.values()) + 1
        self._heading_keys = [heading.text.lower() for heading in header.headings if heading.text]
        self._skipped: collections.Counter[LineKind] = collections.Counter()
        self._row_lines: list[int] = []
        self._narrow_rows: dict[int, int] = {}  # by line, the width of each that is narrower than the header
        # By line, the rows that their first line alone does not give.
        self._whole_rows: dict[int, list[str]] = {}
        self._commented_rows: list[int] = []
        self._warnings: list[str] = []
        self._last_line = next(
            (number for number in range(len(lines), 0, -1) if not dialect.is_blank(lines[number - 1])), 0
        )

    def read(self) -> Table:
        header, path = self._header, self._path
        hardware.require_memory(f"Reading {path}", len(self._lines) * len(header.places) * _CELL_BYTES)
        cells = self._take_cells()
        if not self._row_lines:
            raise UsageError(f"{path} has a header and no rows.")
        self._require_even_widths()
        if self._commented_rows:
            more = len(self._commented_rows) - 1
            others = f" So are {more:,} more." if more else ""
            self._warnings.append(
                f"{path}, line {self._commented_rows[0]}: this looks like a row, and is left out as a comment."
                f"{others} To read such a row, remove its mark, or put its first cell in quotes."
            )
        stride = len(header.places) + 1  # as `_take_cells` gives them
        return Table(
            path,
            header,
            preamble=[],
            titles=[],
            cells={name: cells[index::stride] for index, name in enumerate(header.places)},
            lines=self._row_lines,
            sample=[self._row_at(number) for number in self._row_lines[: dialect.SAMPLE_LINES]],
            last_row=self._row_at(self._row_lines[-1]),
            skipped=self._skipped,
            warnings=self._warnings,
            ends_abruptly=self._row_lines[-1] == len(self._lines),
        )

    def _take_cells(self) -> list[str]:
        """Those of the known columns, row after row. Most lines are plain, and are split only as far as needed."""
        header, separator, taken_width = self._header, self._separator, self._taken_width
        full_width, number_place = len(header.headings), header.number_places[0]
        heading = header.headings[number_place].text
        special_lines = {self._last_line, self._rules.units_line}
        # With one place more, since itemgetter gives a sequence only for several.
        take = operator.itemgetter(*header.places.values(), 0)
        cells: list[str] = []
        for number, line in self._numbered:
            bare = self._without_comment(line) if "#" in line else line
            if '"' in bare:
                row = dialect.split_whole(bare, separator)
                width = len(row)
            elif separator == dialect.SPACES:
                row = bare.split()
                width = len(row)
            else:
                row = bare.split(separator, taken_width)
                width = bare.count(separator) + 1
            if width == full_width + 1 and bare.endswith(separator):
                width = full_width
            cell = row[number_place].strip(" .") if taken_width <= width <= full_width else ""
            is_plain = (
                cell[-1:].isdigit()
                and cell != heading
                and line.lstrip()[0] not in dialect.COMMENT_STARTS
                and number not in special_lines
            )
            if not is_plain:
                row = self._row_with_care(number, line)
                if not row:
                    continue
            elif width < full_width:
                self._narrow_rows[number] = width
            cells += take(row)
            self._row_lines.append(number)
        return cells

    def _row_with_care(self, number: int, line: str) -> list[str]:
        """The cells, or none if the line is no data."""
        if number == self._rules.units_line or (number == len(self._lines) and not line):
            return []
        if kind := self._kind_of_other(number, line):
            self._skipped[kind] += 1
            return []
        row = self._cells_from(number, line)
        if dialect.is_marked(row[0]) and not any(map(str.strip, row[1:])):  # as a spreadsheet quotes one
            self._skipped[LineKind.COMMENT] += 1
            return []
        if self._is_log and number == self._last_line:
            if self._is_cut_short(number, row):
                self._skipped[LineKind.CUT] += 1
                self._warnings.append(
                    f"{self._path}, line {number}: the last row is cut short, and is left out."
                )
                return []
        elif len(row) < len(self._header.headings):
            self._narrow_rows[number] = len(row)
        if len(row) < self._header.least_width or any(map(str.strip, row[len(self._header.headings) :])):
            raise self._wrong_width(number, row)
        return row + [""] * (self._taken_width - len(row))

    def _kind_of_other(self, number: int, line: str) -> LineKind | None:
        """None for data."""
        if line[:1].isdigit():
            return None
        if dialect.is_blank(line):
            return LineKind.BLANK
        if self._is_header_again(line):
            return LineKind.REPEATED_HEADER
        if dialect.is_marked(line) and not self._rules.is_marked_row(line):
            cells = dialect.split(dialect.unmarked(line), self._separator)
            is_wide_enough = len(cells) >= self._header.least_width
            if is_wide_enough and sum(map(is_number, cells)) >= len(self._header.number_places):
                self._commented_rows.append(number)
            return LineKind.COMMENT
        return None

    def _is_header_again(self, line: str) -> bool:
        """As in files that were joined end to end."""
        keys = self._heading_keys
        if not keys or keys[-1] not in line.lower():
            return False
        return [cell.lower() for cell in cells_of(line, self._separator) if cell] == keys

    def _cells_from(self, number: int, line: str) -> list[str]:
        bare = self._without_comment(line) if "#" in line else line
        row = (
            self._quoted_record(number, bare)
            if '"' in bare
            else dialect.split_unquoted(bare, self._separator)
        )
        if len(self._row_lines) < dialect.SAMPLE_LINES or number == self._last_line or "\n" in "".join(row):
            self._whole_rows[number] = row
        return row

    def _without_comment(self, line: str) -> str:
        """One may follow the last cell of a row, after a space."""
        header, separator = self._header, self._separator
        for mark in itertools.islice(dialect.COMMENT_AFTER_A_ROW.finditer(line), _MOST_MARKS_TRIED):
            before = line[: mark.start()]
            width = len(dialect.split_unquoted(before, separator))
            if width < header.least_width or before.count('"') % 2:
                continue
            # Within a cell of words, as in "100,PR #7", it is part of the cell.
            if separator == dialect.SPACES or width - 1 in header.number_places:
                return before
            if width >= len(header.headings) and header.headings[-1].name not in header.layout:
                return before
        return line

    def _quoted_record(self, number: int, line: str) -> list[str]:
        taken = [line]
        left_open = UsageError(
            f'{self._path}, line {number}: a quote (") is left open. Close it, or write out what it stands for.'
        )

        def following() -> Iterator[str]:
            yield line
            for _, each in self._numbered:
                taken.append(each)
                yield each
            raise left_open

        try:
            row = next(dialect.records(following(), self._separator))
        except csv.Error:
            if len(taken) > 1:
                raise left_open from None
            raise UsageError(f"{self._path}, line {number}: a cell is too long. Mend or remove it.") from None
        # Two ditto marks would pass for the quotes around one cell, and hide the rows between them.
        if len(taken) > 1:
            as_rows = (dialect.split_unquoted(each.replace('"', "'"), self._separator) for each in taken)
            if sum(fits(self._header, cells) for cells in as_rows) > 1:
                raise left_open
        return row

    def _is_cut_short(self, number: int, row: list[str]) -> bool:
        """Where it has fewer cells than the row above, its last one may be a part. A spreadsheet pads it."""
        usual = len(self._header.headings)
        if self._row_lines:
            usual = dialect.filled_width(self._row_at(self._row_lines[-1]))
        filled = dialect.filled_width(row)
        is_ended = number < len(self._lines) and len(row) >= usual
        whole_cells = filled if is_ended else filled - 1
        return filled < usual and whole_cells < self._header.least_width

    def _require_even_widths(self) -> None:
        """Some tools fill the last columns in the first row alone. A row short in its own way has lost a cell."""
        if not self._narrow_rows:
            return
        full_width = len(self._header.headings)
        widths = collections.Counter(self._narrow_rows.values())
        widths[full_width] = len(self._row_lines) - len(self._narrow_rows)
        usual = max(widths, key=lambda width: (widths[width], width))
        for number, width in self._narrow_rows.items():
            if width < usual:
                raise self._wrong_width(number, self._row_at(number))
        if self._separator == dialect.SPACES and usual < full_width:
            self._require_no_shift(usual)

    def _require_no_shift(self, usual_width: int) -> None:
        """Spaces cannot show an empty cell, so one more number may as well be the end of a name."""
        header = self._header
        first_rows = map(self._row_at, self._row_lines[: dialect.SAMPLE_LINES])
        has_names = not all(is_number(cell) for row in first_rows for cell in row[: header.least_width])
        wider = (number for number in self._row_lines if self._narrow_rows.get(number) != usual_width)
        for number in wider if has_names else ():
            row = self._row_at(number)
            if is_number(row[usual_width]):
                raise UsageError(
                    f"{self._path}, line {number}: {len(row)} values, but other rows have {usual_width}. "
                    "If a name holds a space, put it in quotes."
                )
        self._warnings.append(
            f"{self._path}: the header has {len(header.headings)} columns, and most rows {usual_width}. "
            "It is the last that are taken to be missing."
        )

    def _row_at(self, number: int) -> list[str]:
        if row := self._whole_rows.get(number):
            return [cell.strip() for cell in row]
        return dialect.split(self._without_comment(self._lines[number - 1]), self._separator)

    def _wrong_width(self, number: int, row: list[str]) -> UsageError:
        width = len(self._header.headings)
        if not any(map(is_number, row)):
            problem = (
                f"'{shortened(self._lines[number - 1].strip())}' is no row. Remove it, or put # before it."
            )
            return UsageError(f"{self._path}, line {number}: {problem}")
        advice = "Mend or remove it."
        if len(row) > width and self._separator == dialect.SPACES:
            advice = "If a name holds a space, put it in quotes."
        elif len(row) > width and self._separator == ",":
            advice = "If a cell holds a comma, put it in quotes."
        values = "1 value" if len(row) == 1 else f"{len(row):,} values"
        return UsageError(
            f"{self._path}, line {number}: {values}, but the table has {width:,} columns. {advice}"
        )
