"""Text tables, as people and spreadsheets really save them."""

from __future__ import annotations

import collections
import contextlib
import csv
import io
import itertools
import math
import re
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop import hardware
from interop.errors import UsageError

_SEPARATORS = (",;\t|", " ")
_HEADER_WITHIN_LINES = 200
_SAMPLE_ROWS = 200
_ROW_BYTES = 650  # while it is parsed, with seven columns
_UNIT = re.compile(r"[(\[].*")
# A comment or a Markdown fence; not a spreadsheet's error in the first cell, such as #DIV/0! or #####.
_REMARK = re.compile(r"\s*(```|//|#(?![A-Z/0]+[!?]|N/[AV]|#+[,;\t|]))")
_NUMBER_START = re.compile(r"[-+−]?([.,]?\d|nan|inf)|#", re.IGNORECASE)
_NUMBER = re.compile(r"[-+−]?((\d[\d.,]*)?\d\.?|[.,]\d+|nan|inf)([ed][-+]?\d+)?", re.IGNORECASE)
_SURELY_DECIMAL = re.compile(r"[-+−]?(0[.,]\d+|\d+[.,]\d{4,}|\d+,\d\d?)")  # and no date or version
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")

Spellings = Mapping[str, Sequence[str]]  # each column's name, and its other names


class NoHeaderError(UsageError):
    pass


class PartialHeaderError(NoHeaderError):
    pass


@dataclass
class Table:
    path: Path
    preamble: list[str]  # the lines above the rows
    separator: str
    cells: dict[str, list[str]]
    lines: list[int] = field(default_factory=list)  # each row's line in the file
    other_cells: list[str] = field(default_factory=list)  # a sample, which helps to tell the decimal mark
    first_row: dict[str, str] = field(default_factory=dict)  # of every column, by its heading in lower case
    warnings: list[str] = field(default_factory=list)
    ends_abruptly: bool = False  # in the last row, with no line break

    def error(self, row: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.lines[row]}: {problem}")

    def texts(self, name: str) -> list[str]:
        return [cell.strip() for cell in self.cells[name]]

    def numbers(self, names: Sequence[str], missing: Collection[str] = ()) -> list[NDArray[np.float64]]:
        """Finite numbers, but NaN for a cell that is one of `missing`, in lower case."""
        decimal_comma = self._has_decimal_commas(names)
        return [self._column(name, decimal_comma, missing) for name in names]

    def _column(self, name: str, decimal_comma: bool, missing: Collection[str]) -> NDArray[np.float64]:
        cells = self.cells[name]
        values, joined = np.full(len(cells), math.nan), "\0".join(cells)
        # All at once where that is safe, and then one by one whatever that left.
        if (
            "_" not in joined
            and ("." if decimal_comma else ",") not in joined
            and joined.count("\0") < len(cells)
        ):
            plain = joined.replace(",", ".").split("\0")
            for start in range(0, len(cells), 1000):
                with contextlib.suppress(ValueError):
                    values[start : start + 1000] = np.array(plain[start : start + 1000], float)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            text = cells[row].strip()
            values[row] = (
                math.nan if text.lower() in missing else self._number(row, name, text, decimal_comma)
            )
        return values

    def _has_decimal_commas(self, names: Sequence[str]) -> bool:
        """The file's own numbers decide: 1,500 alone could be either."""

        def marked(mark: str) -> Iterator[tuple[int, str]]:
            for column in (self.cells[name] for name in names):
                if mark in "".join(column):
                    yield from ((row, text.strip()) for row, text in enumerate(column) if mark in text)

        def evidence(mark: str) -> Iterator[str]:
            yield from (text for _, text in marked(mark))
            yield from (text for text in self.other_cells if mark in text and _SURELY_DECIMAL.fullmatch(text))

        # With semicolons, 26.705 may be a spreadsheet's way of writing a whole number.
        doubtful = next(marked(","), None) or (next(marked("."), None) if self.separator == ";" else None)
        if not doubtful:
            return False
        grouped = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
        if "," in doubtful[1] and any(
            text.rfind(",") > text.rfind(".") and not grouped.fullmatch(text) for text in evidence(",")
        ):
            return True
        if any(not _COULD_BE_THOUSANDS.fullmatch(text) for text in evidence(".")):
            return False
        row, text = doubtful
        mark = "comma" if "," in text else "point"
        raise self.error(
            row,
            f"is the {mark} in {text} a decimal mark? Save it with commas between columns, points and no grouping.",
        )

    def _number(self, row: int, name: str, text: str, decimal_comma: bool) -> float:
        group, mark = (".", ",") if decimal_comma else (",", ".")
        plain = text.replace("−", "-")
        if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{group}'’\s]\d{{3}})+([{mark}]\d*)?", plain):  # noqa: RUF001
            plain = re.sub(rf"[{group}'’\s]", "", plain)  # noqa: RUF001
        try:
            if group in plain or "_" in plain:
                raise ValueError
            value = float(plain.replace(mark, ".").lower().replace("d", "e"))  # Fortran writes 1.0D+00
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            shown = repr(text[:40]) if text else "empty"
            hint = " with a decimal comma, as elsewhere in the file" if decimal_comma else ""
            raise self.error(row, f"{name} is {shown}. It must be a finite number{hint}.")
        return value


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def text_of(path: Path, data: bytes) -> str:
    hardware.require_memory(f"Reading {path}", 3 * len(data) + _ROW_BYTES * data.count(b"\n"))
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace").read()


def parse(
    path: Path, text: str, known: Spellings, layouts: Sequence[Collection[str]] = (), is_log: bool = False
) -> Table:
    """The header is the first line with every column of one of the `layouts`, by default all that are `known`.

    Other columns are ignored. A log may be cut in its last row, and its rows may start with text, such as #101.
    """
    lines = text.split("\n")
    return _read(path, lines, *_find_header(path, lines, known, layouts or [known]), is_log)


def parse_numbers(path: Path, text: str, least_width: int) -> Table:
    """A table whose header, if any, is not used: its columns are "column 1" and so on.

    It starts at the first line with `least_width` numbers.
    """
    lines = text.split("\n")
    plain = (each for each in enumerate(lines) if not _REMARK.match(each[1]))
    start = list(itertools.islice(plain, _HEADER_WITHIN_LINES + _SAMPLE_ROWS))

    def rows_by(separator: str) -> list[tuple[int, list[str]]]:
        rows = ((number, _split(line[:10_000], separator)) for number, line in start)
        return [row for row in rows if sum(map(is_number, row[1])) >= least_width]

    separator = max(";\t|, ", key=lambda each: len(rows_by(each)))
    if separator == "\t" and any(re.search(r"(^|\t)\t\S", line) for _, line in start):  # tabs that only align
        separator = " "
    if not (rows := rows_by(separator)):
        raise NoHeaderError(f"{path} holds no table of numbers. Save it as UTF-8 text.")
    widths = (max(place for place, cell in enumerate(cells, start=1) if cell) for _, cells in rows)
    names = [f"column {place + 1}" for place in range(statistics.mode(widths))]
    return _read(path, lines, rows[0][0], separator, names, {name: place for place, name in enumerate(names)})


def _read(
    path: Path,
    lines: list[str],
    header_line: int,
    separator: str,
    header: list[str],
    places: dict[str, int],
    is_log: bool = False,
) -> Table:
    table = Table(path, lines[:header_line], separator, {name: [] for name in places})
    last_place = max(places.values())
    takers = [(table.cells[name].append, place) for name, place in places.items()]
    widths: list[int] = []
    last_line = next(
        number for number in range(len(lines), 0, -1) if lines[number - 1].strip(separator + " \t")
    )
    for line, row, width in _rows(path, lines, header_line, separator, last_place, is_log):
        if (
            len(row) > last_place
            and row[last_place].strip() == header[last_place]
            and _split(lines[line - 1].lstrip("\ufeff"), separator) == header
        ):
            continue  # files joined end to end
        if line == header_line + 1:
            cells = _split(lines[line - 1], separator)
            if not any(_NUMBER_START.match(cell) or (is_log and re.search(r"\d", cell)) for cell in cells):
                table.warnings.append(f"{path}, line {line}: taken for a row of units, and left out.")
                continue
        if is_log and line >= last_line:
            # Where it has fewer cells than the row above, its last one may be a part. A spreadsheet pads it.
            above = lines[table.lines[-1] - 1] if table.lines else lines[header_line - 1]
            filled, usual = (
                len(_split(each.rstrip(separator + " "), separator)) for each in (lines[line - 1], above)
            )
            is_ended = line < len(lines) and width >= usual
            if filled < usual and filled <= last_place + (not is_ended):
                table.warnings.append(f"{path}, line {line}: the last row is cut short, and is left out.")
                continue
            width = max(width, len(header))
        table.lines.append(line)
        if width <= last_place or (
            width > len(header) and any(_split(lines[line - 1], separator)[len(header) :])
        ):
            raise table.error(
                -1, f"{width} values, but the table has {len(header)} columns. Mend or remove it."
            )
        widths.append(width)
        for take, place in takers:
            take(row[place])
    if not table.lines:
        raise UsageError(f"{path} has a header and no rows.")

    # Some tools fill the last columns in the first row alone. A row short in its own way has lost a cell.
    usual = min(collections.Counter(widths).most_common(1)[0][0], len(header))
    if min(widths) < usual:
        row_number = next(number for number, width in enumerate(widths) if width < usual)
        raise table.error(
            row_number,
            f"{widths[row_number]} values, but the table has {len(header)} columns. Mend or remove it.",
        )
    table.first_row = dict(
        zip(map(str.lower, header), _split(lines[table.lines[0] - 1], separator), strict=False)
    )
    table.ends_abruptly = table.lines[-1] == len(lines)
    sample = (enumerate(_split(lines[line - 1], separator)) for line in table.lines[:_SAMPLE_ROWS])
    table.other_cells = [cell for cells in sample for place, cell in cells if place not in places.values()]
    return table


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    with contextlib.suppress(csv.Error):
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    return []


def _find_header(
    path: Path, lines: list[str], known: Spellings, layouts: Sequence[Collection[str]]
) -> tuple[int, str, list[str], dict[str, int]]:
    names = {spelling: name for name, others in known.items() for spelling in (name, *others)}
    best: set[str] = set()
    # Spaces last, or a title's words would pass for a header.
    for separators, (number, line) in itertools.product(
        _SEPARATORS, enumerate(lines[:_HEADER_WITHIN_LINES], start=1)
    ):
        # A header may be a comment, with a label: "# columns: x y z".
        text = re.sub(r"^\s*#+\s*(\w+:)?", "", line[:10_000])
        for separator in separators:
            header = _split(text, separator)
            meant = [names.get(re.sub(r"[\s_.-]", "", _UNIT.sub("", cell)).lower()) for cell in header]
            found = {name for name in meant if name}
            if layout := next((each for each in layouts if found.issuperset(each)), None):
                if twice := [name for name in layout if meant.count(name) > 1]:
                    raise UsageError(f"{path}, line {number}: two columns stand for {twice[0]}. Rename one.")
                return number, separator, header, {name: meant.index(name) for name in layout}
            best = max(best, found, key=len)
    needed = layouts[0]
    if len(best) > 1:
        missing = ", ".join(name for name in needed if name not in best)
        raise PartialHeaderError(
            f"The header of {path} lacks {missing}. It needs the columns {', '.join(needed)}."
        )
    raise NoHeaderError(
        f"{path} has no header row naming {', '.join(needed)}. Add one, and save it as UTF-8 text."
    )


def _rows(
    path: Path, lines: list[str], after: int, separator: str, last_place: int, is_log: bool
) -> Iterator[tuple[int, list[str], int]]:
    """Each row's line, its cells as far as `last_place` at least, and how many it has.

    Most lines have no quotes, and splitting off only the cells that are wanted is several times quicker.
    """
    numbered, filler = enumerate(lines[after:], start=after + 1), separator + " \t-:|"
    for number, line in numbered:
        if not line[:1].isalnum():
            is_remark = _REMARK.match(line) and not (is_log and re.match(rf"#\d+[{separator}]", line))
            if is_remark or not line.strip(filler):
                continue
        if '"' not in line:
            row = line.split() if separator == " " else line.split(separator, last_place + 1)
            yield number, row, len(row) if separator == " " else line.count(separator) + 1
            continue
        first = line.replace("\t", " ").strip() if separator == " " else line
        rest = (each + "\n" for _, each in numbered)  # a quoted cell may hold line breaks
        try:
            row = next(
                csv.reader(itertools.chain([first + "\n"], rest), delimiter=separator, skipinitialspace=True)
            )
        except csv.Error as error:
            raise UsageError(f"{path}, line {number}: {error}. Is a quote left open?") from None
        if any(cell.count("\n") > 1 and separator in cell for cell in row):
            raise UsageError(f"{path}, line {number}: a quote is left open. Close or remove it.")
        if any(map(str.strip, row)):
            yield number, row, len(row)
