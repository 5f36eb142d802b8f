"""Lines, the marks that start a comment, and the separator between cells."""

from __future__ import annotations

import collections
import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware
from interop.system.tables.numbers import is_number

SPACES = " "  # any run of spaces and tabs
GAPS = "  "  # tabs, or two spaces or more, which align cells that hold single spaces
SEPARATORS = ("|", "\t", ";", ",", GAPS, SPACES)  # of two that fit alike, the first is taken
SAMPLE_LINES = 200  # the rules for a file are decided from this many
LONGEST_SAMPLED_LINE = 10_000
_LONGEST_LINE = 2**20
_LINE_BYTES = 100  # beside its characters
# Not a spreadsheet's error in the first cell, such as #DIV/0! or #####.
_COMMENT_MARK = re.compile(r"\s*+(```|//|%+|#(?![A-Z/0]++[!?]|N/[AV]|#++[,;\t|])#*)")
# Nor a colour, such as #ff8800.
COMMENT_AFTER_A_ROW = re.compile(r"[ \t]#(?![A-Z/0]++[!?]|N/[AV]|#|[0-9a-fA-F]{6}\b)")
_COMMENT_AFTER_A_NUMBER = re.compile(rf"(?<=[\d.])[ \t]*{COMMENT_AFTER_A_ROW.pattern}.*")
# Empty cells, the rules that are drawn across a table, and the mark that ends a file in DOS.
_FILLER = ' \t\xa0,;|"-=+:*_\x1a\ufeff'
_GAP = re.compile(r"\s{2,}|\t")
_SEVERAL_CELLS = re.compile(r".*[|\t;,]|[-+.\deE]++ [-+.\deE ]++$")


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
    """Return whether the line starts as a comment does."""
    return bool(_COMMENT_MARK.match(line))


def unmarked(line: str) -> str:
    mark = _COMMENT_MARK.match(line)
    return line[mark.end() :] if mark else line


def sample(lines: list[str], start: int = 0) -> dict[int, str]:
    """Return the first lines from index `start` that are neither blank nor marked, by their numbers."""
    plain = (
        (number, _COMMENT_AFTER_A_NUMBER.sub("", line[:LONGEST_SAMPLED_LINE]))
        for number, line in enumerate(itertools.islice(lines, start, None), start=start + 1)
        if not is_blank(line) and not is_marked(line)
    )
    return dict(itertools.islice(plain, SAMPLE_LINES))


def separator_of(lines: Iterable[str]) -> str:
    """Return the separator that cuts the most lines into rows of one width, whatever their headings say."""
    rows = {separator: [split(line, separator) for line in lines] for separator in SEPARATORS}
    if rows[GAPS] == rows[SPACES]:  # further down, a wide number may leave only one space
        del rows[GAPS]
    return max(rows, key=lambda separator: _evenness(rows[separator]))


def _evenness(rows: list[list[str]]) -> float:
    """Count the rows of the commonest width, and a header for them. One that seems cut wrongly counts half."""
    counts: dict[int, float] = collections.defaultdict(float)
    header_widths = set()
    for cells in rows:
        words = [cell for cell in cells if not is_number(cell)]
        if len(words) == len(cells):
            header_widths.add(len(cells))
        elif len(cells) > 1:
            counts[len(cells)] += 0.5 if any(map(_SEVERAL_CELLS.match, words)) else 1
    alone = 0.1 if max(header_widths, default=0) > 1 else 0  # every row may be damaged, or start with #
    return max((count + (width in header_widths) for width, count in counts.items()), default=alone)


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Return the cells of each record. A quoted cell may hold separators and line breaks."""
    if separator == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    elif separator == GAPS:
        lines, separator = (_GAP.sub("\t", line.strip()) for line in lines), "\t"
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> list[str]:
    """Return the cells of one line."""
    return [cell.strip() for cell in next(records([line[:LONGEST_SAMPLED_LINE]], separator), [])]


def filled_width(cells: list[str]) -> int:
    """Count the cells, without the empty ones that a spreadsheet pads a row with."""
    return max((place for place, cell in enumerate(cells, start=1) if cell.strip()), default=0)
