"""A table that has been read: its cells, their lines, and what was left out."""

import collections
import enum
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from interop.errors import UsageError
from interop.system.tables import numbers
from interop.system.tables.dialect import TextFile, excerpt
from interop.system.tables.header import Header, Heading
from interop.system.tables.numbers import Floats

_MAX_COLUMNS_LISTED = 6
# The label of a row that is a total or an average of the others.
SUMMARY_LABEL = re.compile(
    r"\W*+((grand|sub)[ -]?)?(totals?|sums?|averages?|avg|means?|median|overall|summe|gesamt|totaal|totale)"
    r"( mass| fps| result| of .{1,30}| ?\(.{1,30})?\W*",
    re.IGNORECASE,
)


class LineKind(enum.Enum):
    """The lines that are neither the header nor data. Each value is the singular and the plural."""

    TITLE = ("line above the table", "lines above the table")
    COMMENT = ("comment", "comments")
    BLANK = ("blank line", "blank lines")
    REPEATED_HEADER = ("repeated header", "repeated headers")
    CUT_SHORT = ("row that is cut short", "rows that are cut short")


@dataclass(frozen=True)
class Table:
    file: TextFile
    header: Header
    columns: dict[int, list[str]]  # the cells of each column that was read, by its index
    line_numbers: list[int]  # of the rows
    first_rows: list[list[str]]  # with all their cells
    remarks: dict[int, str]  # the titles and comments that gave no headings or units, by their line numbers
    skipped: collections.Counter[LineKind]
    warnings: list[str]

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __contains__(self, name: str) -> bool:
        return name in self.header.indices

    @property
    def preamble(self) -> list[str]:
        """Return the lines above the rows."""
        return self.file.lines[: self.header.line]

    def heading(self, name: str) -> Heading:
        return self.header.headings[self.header.indices[name]]

    def error(self, problem: str, row: int | None = None) -> UsageError:
        if row is None:
            return UsageError(f"{self.file.path}: {problem}")
        return self.file.error(self.line_numbers[row], problem)

    def left_out(self, used_indices: Collection[int]) -> str:
        """Say what a reader of these columns leaves out, such as "2 comments and 1 column (colour)"."""
        parts = []
        for kind in LineKind:
            if count := self.skipped[kind]:
                singular, plural = kind.value
                parts.append(f"{count:,} {singular if count == 1 else plural}")
        unused = [
            excerpt(heading.text) or f"number {index + 1}"
            for index, heading in enumerate(self.header.headings)
            if index not in used_indices and (heading.text or any(row[index] for row in self.first_rows))
        ]
        if unused:
            listed = ", ".join(unused[:_MAX_COLUMNS_LISTED])
            more = ", ..." if len(unused) > _MAX_COLUMNS_LISTED else ""
            parts.append(f"{len(unused):,} {'column' if len(unused) == 1 else 'columns'} ({listed}{more})")
        if len(parts) > 1:
            return f"{', '.join(parts[:-1])} and {parts[-1]}"
        return "".join(parts)

    def indices(self, *names: str) -> list[int]:
        """Return the indices of those of the columns that the table has."""
        return [self.header.indices[name] for name in names if name in self]

    def texts(self, name: str) -> list[str]:
        """Return a column's cells, which are all empty if the table lacks it."""
        return list(map(str.strip, self._cells(name))) if name in self else [""] * len(self)

    def numbers(self, names: Sequence[str], missing: Collection[str] = ()) -> list[Floats]:
        """Return each column's finite numbers, with NaN for a cell that is one of `missing` in lower case."""
        required = [name for name in self.header.layout if name not in self.header.text_columns]
        decimal_comma = self._has_decimal_commas(list(dict.fromkeys([*required, *names])))
        return [self._to_floats(name, decimal_comma, missing) for name in names]

    def _cells(self, name: str) -> list[str]:
        return self.columns[self.header.indices[name]]

    def _to_floats(self, name: str, decimal_comma: bool, missing: Collection[str]) -> Floats:
        cells = self._cells(name)
        values = numbers.to_floats(cells, decimal_comma)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            text = cells[row].strip()
            if text.lower() not in missing:
                shown = f"'{excerpt(text)}'" if text else "empty"
                hint = " with a decimal comma, as elsewhere in the file" if decimal_comma else ""
                raise self.error(f"{name} is {shown}. It must be a finite number{hint}.", row)
        return np.where(np.isfinite(values), values, np.nan)

    def _has_decimal_commas(self, names: Sequence[str]) -> bool:
        """Decide from the file's own numbers, since 1,500 alone could be either."""
        doubtful = next(self._cells_with(",", names), None)
        if not doubtful and self.header.separator == ";":  # where 26.705 may be a whole number
            doubtful = next(self._cells_with(".", names), None)
        if not doubtful:
            return False
        row, text = doubtful
        if "," in text and any(map(numbers.has_decimal_comma, self._evidence(",", names))):
            return True
        if any(map(numbers.has_decimal_point, self._evidence(".", names))) or not numbers.is_number(text):
            return False
        question = f"is the {'comma' if ',' in text else 'point'} in {excerpt(text)} a decimal mark?"
        raise self.error(f"{question} Save it with commas between columns, points and no grouping.", row)

    def _cells_with(self, mark: str, names: Sequence[str]) -> Iterator[tuple[int, str]]:
        for cells in map(self._cells, names):
            if mark in "".join(cells):
                yield from ((row, text.strip()) for row, text in enumerate(cells) if mark in text)

    def _evidence(self, mark: str, names: Sequence[str]) -> Iterator[str]:
        """Yield these columns' cells that have the mark, and then the other columns' decimal numbers."""
        yield from (text for _, text in self._cells_with(mark, names))
        text_indices = self.indices(*self.header.text_columns)
        for row in self.first_rows:
            others = (text for index, text in enumerate(row) if index not in text_indices)
            yield from filter(numbers.SURELY_DECIMAL.fullmatch, others)
