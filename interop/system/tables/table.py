"""A table that has been read: its cells, their lines, and what was left out."""

from __future__ import annotations

import collections
import dataclasses
import enum
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.system.tables import dialect, numbers
from interop.system.tables.header import Header, Heading, Schema

_LONGEST_SHOWN = 40
_MOST_COLUMNS_SHOWN = 6
_SUMMARY = re.compile(
    r"\W*+((grand|sub)[ -]?)?(totals?|sums?|averages?|avg|means?|median|overall|summe|gesamt|totaal|totale)"
    r"( mass| fps| result| of .{1,30}| ?\(.{1,30})?\W*",
    re.IGNORECASE,
)


class LineKind(enum.Enum):
    """The lines that are neither the header nor data. Each value is the words for one and for several."""

    TITLE = ("line above the table", "lines above the table")
    COMMENT = ("comment", "comments")
    BLANK = ("blank line", "blank lines")
    REPEATED_HEADER = ("repeated header", "repeated headers")
    CUT = ("row that is cut short", "rows that are cut short")


@dataclass(frozen=True)
class Table:
    path: Path
    header: Header
    preamble: list[str]  # the lines above the header, or above the rows if there is none
    remarks: dict[int, str]  # the titles and comments that gave no headings or units, by their lines
    cells: dict[str, list[str]]  # of each known column: the layout's first, in its order
    lines: list[int]  # each row's line in the file
    sample: list[list[str]]  # the first rows, with all their cells
    last_row: list[str]
    skipped: collections.Counter[LineKind]
    warnings: list[str]
    ends_abruptly: bool  # in the last row, with no line break

    @property
    def titles(self) -> dict[int, str]:
        """Return the remarks above the table that are no comments."""
        above = ((number, line) for number, line in self.remarks.items() if number <= self.header.line)
        return {number: line for number, line in above if not dialect.is_marked(line)}

    @property
    def first_row(self) -> dict[str, str]:
        """Return the first row's cells, by their headings in lower case."""
        headings = (heading.text.lower() for heading in self.header.headings)
        return dict(zip(headings, self.sample[0], strict=False))

    def heading(self, name: str) -> Heading:
        return self.header.headings[self.header.places[name]]

    def named(self, meanings: Sequence[Heading], schema: Schema) -> Table:
        """Return a table from `parse_numbers` with its columns named."""
        headings = tuple(
            Heading(own.text, meant.name, meant.unit)
            if meant.unit
            else dataclasses.replace(own, name=meant.name)
            for own, meant in zip(self.header.headings, meanings, strict=True)
        )
        layout = schema.layout_of([heading.name for heading in headings])
        header = dataclasses.replace(self.header, headings=headings, layout=layout, texts=schema.texts)
        columns = list(self.cells.values())
        cells = {name: columns[place] for name, place in header.places.items()}
        return dataclasses.replace(self, header=header, cells=cells)

    def error(self, row: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.lines[row]}: {problem}")

    def left_out(self, used: Collection[str]) -> str:
        """Say what a reader of the `used` columns leaves out, such as "2 comments and 1 column (colour)"."""
        parts = []
        for kind in LineKind:
            if count := self.skipped[kind]:
                one, several = kind.value
                parts.append(f"{count:,} {one if count == 1 else several}")
        used_places = {self.header.places[name] for name in used}
        filled = {place for row in self.sample for place, cell in enumerate(row) if cell}
        unused = [
            shortened(heading.text) or f"number {place + 1}"
            for place, heading in enumerate(self.header.headings)
            if place not in used_places and (heading.text or place in filled)
        ]
        if unused:
            shown = unused if len(unused) <= _MOST_COLUMNS_SHOWN else [*unused[:_MOST_COLUMNS_SHOWN], "..."]
            parts.append(
                f"{len(unused):,} {'column' if len(unused) == 1 else 'columns'} ({', '.join(shown)})"
            )
        if len(parts) > 1:
            return f"{', '.join(parts[:-1])} and {parts[-1]}"
        return "".join(parts)

    def texts(self, name: str) -> list[str]:
        """Return a column's cells, which are all empty if the table lacks it."""
        return list(map(str.strip, self.cells[name])) if name in self.cells else [""] * len(self.lines)

    def numbers(
        self, names: Sequence[str], missing: Collection[str] = (), decided_by: Sequence[str] = ()
    ) -> list[NDArray[np.float64]]:
        """Return finite numbers, but NaN for a cell that is one of `missing`, in lower case.

        The decimal mark is found from these columns, or from those that it is `decided_by`.
        """
        decimal_comma = self._has_decimal_commas(decided_by or names)
        return [self._column(name, decimal_comma, missing) for name in names]

    def _column(self, name: str, decimal_comma: bool, missing: Collection[str]) -> NDArray[np.float64]:
        cells = self.cells[name]
        values = numbers.plain_values(cells, decimal_comma)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            text = cells[row].strip()
            if text.lower() in missing:
                values[row] = math.nan
                continue
            values[row] = numbers.value_of(text, decimal_comma)
            if not math.isfinite(values[row]):
                shown = f"'{shortened(text)}'" if text else "empty"
                hint = " with a decimal comma, as elsewhere in the file" if decimal_comma else ""
                raise self.error(row, f"{name} is {shown}. It must be a finite number{hint}.")
        return values

    def _has_decimal_commas(self, names: Sequence[str]) -> bool:
        """Decide from the file's own numbers, since 1,500 alone could be either."""
        doubtful = next(self._cells_with(",", names), None)
        if not doubtful and self.header.separator == ";":  # where 26.705 may be a whole number
            doubtful = next(self._cells_with(".", names), None)
        if not doubtful:
            return False
        row, text = doubtful
        if "," in text and numbers.shows_decimal_comma(self._evidence(",", names)):
            return True
        if numbers.shows_decimal_point(self._evidence(".", names)) or not numbers.is_number(text):
            return False
        mark = "comma" if "," in text else "point"
        raise self.error(
            row,
            f"is the {mark} in {shortened(text)} a decimal mark? "
            "Save it with commas between columns, points and no grouping.",
        )

    def _cells_with(self, mark: str, names: Sequence[str]) -> Iterator[tuple[int, str]]:
        for column in (self.cells[name] for name in names):
            if mark in "".join(column):
                yield from ((row, text.strip()) for row, text in enumerate(column) if mark in text)

    def _evidence(self, mark: str, names: Sequence[str]) -> Iterator[str]:
        yield from (text for _, text in self._cells_with(mark, names))
        labels = {place for name, place in self.header.places.items() if name in self.header.texts}
        for row in self.sample:
            others = (text for place, text in enumerate(row) if place not in labels)
            yield from (text for text in others if mark in text and numbers.is_surely_decimal(text))


def is_summary(label: str) -> bool:
    """Return whether a row with this label is a total or an average of the others."""
    return bool(_SUMMARY.fullmatch(label))


def shortened(text: str) -> str:
    """Return a file's own words, made fit for a message."""
    shown = "".join(letter if letter.isprintable() else "?" for letter in text[:_LONGEST_SHOWN])
    return shown if len(text) <= _LONGEST_SHOWN else f"{shown}..."
