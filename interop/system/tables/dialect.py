"""A text file's lines, the marks that start a comment, and the separator between cells."""

from __future__ import annotations

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware
from interop.system.tables.numbers import is_number

SPACES = " "  # any run of spaces and tabs
WIDE_SPACES = "  "  # tabs, or two spaces or more, which align cells that hold single spaces
WHITESPACE = (SPACES, WIDE_SPACES)
SEPARATORS = ("|", "\t", ";", ",", WIDE_SPACES, SPACES)  # of two that fit equally well, the first is taken
SAMPLE_LINES = 200  # the rules for a file are decided from this many
SAMPLE_CHARACTERS = 10_000  # of each of them
_MAX_LINE_CHARACTERS = 2**20
_MAX_QUOTED_CHARACTERS = 40
_LINE_OVERHEAD_BYTES = 100
# A spreadsheet's error in the first cell, such as #DIV/0! or #####, is no comment.
_COMMENT_MARK = re.compile(r"\s*+(```|//|%+|#(?![A-Z/0]++[!?]|N/[AV]|#++[,;\t|])#*)")
# Nor is a colour, such as #ff8800.
TRAILING_COMMENT = re.compile(r"[ \t]#(?![A-Z/0]++[!?]|N/[AV]|#|[0-9a-fA-F]{6}\b)")
_COMMENT_AFTER_NUMBER = re.compile(rf"(?<=[\d.])[ \t]*{TRAILING_COMMENT.pattern}.*")
# Empty cells, the rules that are drawn across a table, and the mark that ends a file in DOS.
_BLANK_CHARACTERS = ' \t\xa0,;|"-=+:*_\x1a\ufeff'
_SEVERAL_CELLS = re.compile(r".*[|\t;,]|[-+.\deE]++ [-+.\deE ]++$")


@dataclass(frozen=True)
class TextFile:
    """A file's lines, which are numbered from 1."""

    path: Path
    lines: list[str]

    @classmethod
    def from_text(cls, path: Path, text: str) -> TextFile:
        line_count = max(text.count("\n"), text.count("\r"))
        hardware.require_memory(f"Reading {path}", 2 * len(text) + _LINE_OVERHEAD_BYTES * line_count)
        file = cls(path, text.replace("\r\n", "\n").replace("\r", "\n").split("\n"))
        longest = max(file.lines, key=len)
        if len(longest) > _MAX_LINE_CHARACTERS:
            problem = f"it has over {_MAX_LINE_CHARACTERS:,} characters, so it is not a row of a table."
            raise file.error(file.lines.index(longest) + 1, problem)
        return file

    def line(self, number: int) -> str:
        return self.lines[number - 1]

    def sample(self, after_line: int = 0) -> dict[int, str]:
        """Return the first lines that are neither blank nor comments, by their numbers."""
        lines = (
            (number, _COMMENT_AFTER_NUMBER.sub("", line[:SAMPLE_CHARACTERS]))
            for number, line in enumerate(self.lines, start=1)
            if number > after_line and not is_blank(line) and not is_comment(line)
        )
        return dict(itertools.islice(lines, SAMPLE_LINES))

    def error(self, number: int, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {number}: {problem}")


def is_blank(line: str) -> bool:
    return not line.strip(_BLANK_CHARACTERS)


def is_comment(line: str) -> bool:
    return bool(_COMMENT_MARK.match(line))


def uncomment(line: str) -> str:
    mark = _COMMENT_MARK.match(line)
    return line[mark.end() :] if mark else line


def find_separator(lines: Collection[str]) -> str:
    """Return the separator that cuts the most lines into rows of one width, whatever their headings say."""
    rows = {separator: [split(line, separator) for line in lines] for separator in SEPARATORS}
    if rows[WIDE_SPACES] == rows[SPACES]:  # further down, a wide number may leave only one space
        del rows[WIDE_SPACES]
    return max(rows, key=lambda separator: _score(rows[separator]))


def _score(rows: list[list[str]]) -> float:
    """Count the rows of the commonest width, and a header for them. A row that seems cut wrongly counts half."""
    counts: dict[int, float] = collections.defaultdict(float)
    header_widths = set()
    for cells in rows:
        words = [cell for cell in cells if not is_number(cell)]
        if len(words) == len(cells):
            header_widths.add(len(cells))
        elif len(cells) > 1:
            counts[len(cells)] += 0.5 if any(map(_SEVERAL_CELLS.match, words)) else 1
    if not counts:  # every row may be damaged, or start with #
        return 0.1 if max(header_widths, default=0) > 1 else 0
    return max(count + (width in header_widths) for width, count in counts.items())


def records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Return the cells of each record. A quoted cell may hold separators and line breaks."""
    if separator == SPACES:
        lines = (" ".join(line.split()) for line in lines)
    elif separator == WIDE_SPACES:
        lines = (re.sub(r"\s{2,}", "\t", line.strip()) for line in lines)
        separator = "\t"
    return csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)


def split(line: str, separator: str) -> list[str]:
    """Return the cells of one line."""
    return [cell.strip() for cell in next(records([line[:SAMPLE_CHARACTERS]], separator), [])]


def filled_width(cells: list[str]) -> int:
    """Count the cells, without the empty ones that a spreadsheet pads a row with."""
    return max((count for count, cell in enumerate(cells, start=1) if cell.strip()), default=0)


def excerpt(text: str) -> str:
    """Return the start of a file's own text, in characters that are safe to print."""
    start = "".join(letter if letter.isprintable() else "?" for letter in text[:_MAX_QUOTED_CHARACTERS])
    return start if len(text) <= _MAX_QUOTED_CHARACTERS else f"{start}..."
