"""Lines, the marks that start a comment, and the separators between cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware

SPACES = " "  # any run of spaces and tabs
SEPARATORS = (",", ";", "\t", "|", SPACES)
SAMPLE_LINES = 200  # the rules for a file are decided from this many
LONGEST_SAMPLED_LINE = 10_000
_LONGEST_LINE = 2**20
_LINE_BYTES = 100  # beside its characters
COMMENT_STARTS = "#%/`"
# Not a spreadsheet's error in the first cell, such as #DIV/0! or #####.
_COMMENT_MARK = re.compile(r"\s*+(```|//|%+|#(?![A-Z/0]++[!?]|N/[AV]|#++[,;\t|])#*)")
# Nor a colour, such as #ff8800.
COMMENT_AFTER_A_ROW = re.compile(r"[ \t]#(?![A-Z/0]++[!?]|N/[AV]|#|[0-9a-fA-F]{6}\b)")
_COMMENT_AFTER_A_NUMBER = re.compile(rf"(?<=[\d.])[ \t]*{COMMENT_AFTER_A_ROW.pattern}.*")
# Empty cells, the rules that are drawn across a table, and the mark that ends a file in DOS.
_FILLER = ' \t\xa0,;|"-=+:*_\x1a\ufeff'


def lines_of(path: Path, text: str) -> list[str]:
    line_count = max(text.count("\n"), text.count("\r"))
    hardware.require_memory(f"Reading {path}", 2 * len(text) + _LINE_BYTES * line_count)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if max(map(len, lines)) > _LONGEST_LINE:
        number = next(number for number, line in enumerate(lines, start=1) if len(line) > _LONGEST_LINE)
        raise UsageError(
            f"{path}, line {number}: it has over {_LONGEST_LINE:,} characters, so it is no row of a table."
        )
    return lines


def is_blank(line: str) -> bool:
    return not line.strip(_FILLER)


def is_marked(line: str) -> bool:
    """Whether it starts as a comment does."""
    return bool(_COMMENT_MARK.match(line))


def unmarked(line: str) -> str:
    mark = _COMMENT_MARK.match(line)
    return line[mark.end() :] if mark else line


def sample(lines: list[str], start: int = 0) -> Iterator[tuple[int, str]]:
    """The lines from index `start` that are neither blank nor marked, each with its number in the file."""
    for index in range(start, len(lines)):
        line = lines[index]
        if not is_blank(line) and not is_marked(line):
            yield index + 1, _COMMENT_AFTER_A_NUMBER.sub("", line[:LONGEST_SAMPLED_LINE])


def records(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """The cells of each record. A quoted cell may hold separators and line breaks."""
    if separator == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> list[str]:
    """The cells of one line, or none if it is no record."""
    return [cell.strip() for cell in _record(line, separator)]


def split_whole(line: str, separator: str) -> list[str]:
    """The same, but none if a quoted cell goes on in the next line."""
    cells = _record(line, separator)
    return [] if cells and cells[-1].endswith("\n") else cells


def _record(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = " ".join(line.split())
    try:
        return next(csv.reader((line + "\n",), delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def split_unquoted(line: str, separator: str) -> list[str]:
    return line.split() if separator == SPACES else line.split(separator)


def filled_width(cells: list[str]) -> int:
    """Without the empty cells that a spreadsheet pads a row with."""
    return max((place for place, cell in enumerate(cells, start=1) if cell.strip()), default=0)
