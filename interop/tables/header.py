"""Finding the header, and the column and unit that each of its headings names."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.tables import dialect, units

_LONGEST_HEADING = 120
_COMMENTS_TRIED = 1000
_BRACKETED = re.compile(r"([^(\[{]*)[(\[{](.*)")
_WORD_BREAK = re.compile(r"[\s_/,:.-]+|(?<=[a-z])(?=[A-Z])")
_LABEL = re.compile(r"[^:]*+:")  # as in "# columns: x y z"
_SPACED_HEADING = re.compile(r'"([^"]*+)"|((?:[^\s(\[]|\s*+[(\[][^()\[\]]*+[)\]]|[(\[])++)')


class NoHeaderError(UsageError):
    pass


class PartialHeaderError(NoHeaderError):
    def __init__(self, message: str, may_be_prose: bool) -> None:
        super().__init__(message)
        self.may_be_prose = may_be_prose  # in which case the table has no header


class _Match(enum.IntEnum):
    EXACT = enum.auto()
    WITH_UNIT = enum.auto()
    LOOSE = enum.auto()


@dataclass(frozen=True)
class Heading:
    text: str  # as it was written
    name: str | None = None  # of the schema's column that it stands for
    unit: str = ""  # what it says in brackets or after its name, or what the row of units says below it
    is_loose: bool = False  # what follows its name is no known unit, and may be none


@dataclass(frozen=True)
class Schema:
    """The columns that a reader knows. Every one that the file has is read."""

    spellings: Mapping[str, Sequence[str]]  # each name and its other names, in lower case with no punctuation
    # A header has every column of one of these. The first that fits is taken.
    layouts: Sequence[Sequence[str]]
    texts: Collection[str] = ()  # the columns that do not hold numbers
    together: Collection[str] = ()  # a header has all of these or none
    is_log: bool = False  # its writer may have been stopped in the last row
    takes_any_suffix: bool = False  # x_initial stands for x, if nothing else does

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        return {spelling: name for name, others in self.spellings.items() for spelling in (name, *others)}

    def headings(self, cells: Sequence[str]) -> list[Heading]:
        """Of several that could stand for one column, the plainest does: x before x_km, and that before x_old."""
        found = [self._heading(cell) for cell in cells]
        plainest: dict[str | None, _Match] = {}
        for heading, match in found:
            plainest[heading.name] = min(match, plainest.get(heading.name, match))
        return [
            heading if match == plainest[heading.name] else Heading(heading.text) for heading, match in found
        ]

    def layout_of(self, names: Collection[str | None]) -> tuple[str, ...]:
        """Empty if none fits."""
        if 0 < len(set(names).intersection(self.together)) < len(self.together):
            return ()
        return next((tuple(each) for each in self.layouts if set(names).issuperset(each)), ())

    def _heading(self, text: str) -> tuple[Heading, _Match]:
        stem, unit = text[:_LONGEST_HEADING], ""
        if bracketed := _BRACKETED.match(stem):
            stem, unit = bracketed[1], bracketed[2].rstrip(")]} ")
        if name := self._names.get(_key(stem)):
            return Heading(text, name, unit), _Match.EXACT
        loose = Heading(text, None, unit)
        for gap in reversed(list(_WORD_BREAK.finditer(stem))):
            name, rest = self._names.get(_key(stem[: gap.start()])), stem[gap.end() :].strip()
            if name and name not in self.texts:
                is_unit = rest.lower() != "min" and units.parse(rest, units.Quantity.SPEED)  # a minimum
                if is_unit and not unit:
                    return Heading(text, name, rest.removeprefix("in ")), _Match.WITH_UNIT
                if self.takes_any_suffix and gap[0] == "_" and not loose.name:
                    loose = Heading(text, name, unit or rest, is_loose=not unit)
        return loose, _Match.LOOSE


@dataclass(frozen=True)
class Header:
    line: int  # the rows start below it; 0 if they start the file
    separator: str
    headings: tuple[Heading, ...]
    layout: tuple[str, ...]  # the columns that every row must have
    texts: Collection[str]

    @functools.cached_property
    def places(self) -> dict[str, int]:
        """Of the layout's columns, in its order, and then of the other known ones."""
        names = [heading.name for heading in self.headings]
        return {name: names.index(name) for name in (*self.layout, *names) if name}

    @functools.cached_property
    def number_places(self) -> list[int]:
        return sorted(self.places[name] for name in self.layout if name not in self.texts)

    @functools.cached_property
    def least_width(self) -> int:
        return max(self.places[name] for name in self.layout) + 1

    def with_units(self, labels: Mapping[int, str]) -> Header:
        headings = (
            dataclasses.replace(heading, unit=labels[place], is_loose=False) if place in labels else heading
            for place, heading in enumerate(self.headings)
        )
        return dataclasses.replace(self, headings=tuple(headings))


def cells_of(line: str, separator: str) -> list[str]:
    """A header may be a comment, with a label. Between spaces, a unit in brackets belongs to the word before."""
    text = line[: dialect.LONGEST_SAMPLED_LINE].lstrip("\ufeff")
    if dialect.is_marked(text):
        text = _without_mark(text, separator)
    if separator == dialect.SPACES:
        return [quoted or bare for quoted, bare in _SPACED_HEADING.findall(" ".join(text.split()))]
    cells = dialect.split(text, separator)
    # A comment that a spreadsheet has quoted.
    if text.startswith('"') and cells and dialect.is_marked(cells[0]):
        cells[0] = _without_mark(cells[0], separator).strip()
    return cells


def _without_mark(line: str, separator: str) -> str:
    text = dialect.unmarked(line)
    label = _LABEL.match(text)
    if label and (separator == dialect.SPACES or separator not in label[0]):
        return text[label.end() :]
    return text


def find(path: Path, lines: list[str], schema: Schema) -> Header:
    most_names: set[str] = set()
    may_be_prose = False
    for number, separator in _candidates(lines):
        headings = schema.headings(cells_of(lines[number - 1], separator))
        names = [heading.name for heading in headings if heading.name]
        if layout := schema.layout_of(names):
            if twice := [name for name in layout if names.count(name) > 1]:
                raise UsageError(f"{path}, line {number}: two columns stand for {twice[0]}. Rename one.")
            return Header(number, separator, tuple(headings), layout, schema.texts)
        needed_names = set(names).intersection(schema.layouts[0])
        if len(needed_names) > len(most_names):
            most_names = needed_names
            may_be_prose = dialect.is_marked(lines[number - 1]) or 2 * len(names) < len(headings)
    needed = schema.layouts[0]
    if len(most_names) > 1:
        missing = ", ".join(name for name in needed if name not in most_names)
        raise PartialHeaderError(
            f"The header of {path} lacks {missing}. It needs the columns {', '.join(needed)}.", may_be_prose
        )
    raise NoHeaderError(f"{path} has no header row naming {', '.join(needed)}. Add one.")


def _candidates(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Line numbers and separators. Spaces and comments come late, or a title's words would pass for a header."""
    plain = [number for number, _ in itertools.islice(dialect.sample(lines), dialect.SAMPLE_LINES)]
    end = plain[-1] if plain else len(lines)
    # Of the comments, the nearest above the rows is likeliest.
    first_row = plain[0] if plain else end
    nearest_first = itertools.chain(range(first_row, 0, -1), range(first_row + 1, end + 1))
    comments = (number for number in nearest_first if dialect.is_marked(lines[number - 1]))
    marked = list(itertools.islice(comments, _COMMENTS_TRIED))
    punctuation = [each for each in dialect.SEPARATORS if each != dialect.SPACES]
    for numbers in (plain, marked):
        for separators in (punctuation, [dialect.SPACES]):
            for number, separator in itertools.product(numbers, separators):
                if separator in (",", dialect.SPACES) or separator in lines[number - 1]:
                    yield number, separator


def _key(text: str) -> str:
    return re.sub(r"[\s_.*`'$\ufeff\u200b-]", "", text).lower()
