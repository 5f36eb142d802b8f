"""Text tables with a header row, as people and spreadsheets really save them."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError

LARGEST_BYTES = 2**31
_SEPARATORS = ",;\t| "
_HEADER_WITHIN_LINES = 200
_UNIT = re.compile(r"[(\[].*")
# A comment or a Markdown fence; not a spreadsheet's error in the first cell, such as #DIV/0! or #####.
_REMARK = re.compile(r"\s*(```|#(?![A-Z/0]+[!?]|N/[AV]|#+[,;\t|]))")
_NUMBER_START = re.compile(r"[-+−]?([.,]?\d|nan|inf)|#", re.IGNORECASE)
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[float]]
    lines: list[int]  # each row's line in the file

    def error(self, row: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.lines[row]}: {problem}")


def read_numbers(path: Path, wanted: Mapping[str, Sequence[str]]) -> Table:
    """The `wanted` columns, each known by its name or its other spellings. Other columns are ignored."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise UsageError(f"{path} is larger than {LARGEST_BYTES // 2**30} GiB, the most that is read.")
        lines = path.read_text("utf-8-sig", errors="replace").split("\n")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    header_line, separator, header, places = _find_header(path, lines, wanted)

    cells: dict[str, list[str]] = {name: [] for name in wanted}
    table = Table(path, {}, [])
    for line, row in _rows(path, lines, header_line, separator):
        if row == header:  # files joined end to end
            continue
        if line == header_line + 1 and not any(map(_NUMBER_START.match, row)):  # a row of units
            continue
        table.lines.append(line)
        if len(row) <= max(places.values()) or any(row[len(header) :]):
            raise table.error(
                -1, f"{len(row)} values, but the header names {len(header)}. Mend or remove it."
            )
        for name, place in places.items():
            cells[name].append(row[place])
    if not table.lines:
        raise UsageError(f"{path} has a header and no rows.")
    decimal_comma = _has_decimal_commas(table, cells)
    for name, column in cells.items():
        table.columns[name] = [
            _number(table, row, name, text, decimal_comma) for row, text in enumerate(column)
        ]
    return table


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _find_header(
    path: Path, lines: list[str], wanted: Mapping[str, Sequence[str]]
) -> tuple[int, str, list[str], dict[str, int]]:
    names = {spelling: name for name, others in wanted.items() for spelling in (name, *others)}
    best: set[str] = set()
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        # A header may be a comment, with a label: "# columns: x y z".
        text = re.sub(r"^\s*#+\s*(\w+:)?", "", line[:10_000])
        for separator in _SEPARATORS:
            header = _split(text, separator)
            known = [names.get(re.sub(r"[\s_.-]", "", _UNIT.sub("", cell)).lower()) for cell in header]
            found = {name for name in known if name}
            if len(found) == len(wanted):
                if twice := [name for name in wanted if known.count(name) > 1]:
                    raise UsageError(f"{path}, line {number}: two columns stand for {twice[0]}. Rename one.")
                return number, separator, header, {name: known.index(name) for name in wanted}
            best = max(best, found, key=len)
    if len(best) > 1:
        missing = ", ".join(name for name in wanted if name not in best)
        raise UsageError(f"The header of {path} lacks {missing}. It needs the columns {', '.join(wanted)}.")
    raise UsageError(
        f"{path} has no header row naming {', '.join(wanted)}. Add one, and save it as UTF-8 text."
    )


def _rows(path: Path, lines: list[str], after: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    body = (
        line.replace("\t", " ").strip() + "\n" if separator == " " else line + "\n" for line in lines[after:]
    )
    reader = csv.reader(
        ("" if _REMARK.match(line) else line for line in body),
        delimiter=separator,
        skipinitialspace=True,
    )
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield after + reader.line_num, cells
    except csv.Error as error:
        raise UsageError(f"{path}, line {after + reader.line_num}: {error}. Is a quote left open?") from None


def _has_decimal_commas(table: Table, cells: dict[str, list[str]]) -> bool:
    """The file's own numbers decide: 1,500 alone could be either."""
    marked = [(row, text) for column in cells.values() for row, text in enumerate(column) if "," in text]
    if not marked:
        return False
    if any(
        text.rfind(",") > text.rfind(".") and not re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", text)
        for _, text in marked
    ):
        return True
    if any(
        "." in text and not _COULD_BE_THOUSANDS.fullmatch(text)
        for column in cells.values()
        for text in column
    ):
        return False
    row, text = marked[0]
    raise table.error(row, f"is the comma in {text} a decimal mark? Save it with points and no grouping.")


def _number(table: Table, row: int, name: str, text: str, decimal_comma: bool) -> float:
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
        raise table.error(row, f"{name} is {shown}. It must be a finite number{hint}.")
    return value
