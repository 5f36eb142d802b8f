"""Finding the header, and the column and unit that each of its headings names."""

from __future__ import annotations

import dataclasses
import enum
import functools
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.system.tables import dialect, units
from interop.system.tables.numbers import is_number

_LONGEST_HEADING = 120
_COMMENTS_TRIED = 1000
_MEANS = ("avg", "avg.", "average", "mean")  # FPS (avg) is plain FPS, unlike FPS (min)
_BRACKETED = re.compile(r"([^(\[{]*)[(\[{](.*)")
_WORD_BREAK = re.compile(r"[\s_/,:.-]+|(?<=[a-z])(?=[A-Z])")
_LABEL = re.compile(r"[^:]*+:")  # as in "# columns: x y z"
_SPACED_HEADING = re.compile(r'"([^"]*+)"|((?:[^\s(\[]|\s*+[(\[][^()\[\]]*+[)\]]|[(\[])++)')


class NoHeaderError(UsageError):
    pass


class _Match(enum.IntEnum):
    EXACT = enum.auto()
    WITH_UNIT = enum.auto()
    WITH_REMARK = enum.auto()
    LOOSE = enum.auto()


@dataclass(frozen=True)
class Heading:
    text: str  # as it was written
    name: str | None = None  # of the schema's column that it stands for
    unit: str = ""  # what it says in brackets or after its name, or what the row of units says below it


@dataclass(frozen=True)
class Schema:
    """The columns that a reader knows. Every one that the file has is read."""

    spellings: Mapping[str, Sequence[str]]  # each name and its other names, in lower case with no punctuation
    # A header has every column of one of these. The first that fits is taken.
    layouts: Sequence[Sequence[str]]
    texts: Collection[str] = ()  # the columns that do not hold numbers
    together: Collection[str] = ()  # a header has all of these or none
    is_log: bool = False  # its writer may have been stopped in the last row
    keeps_all_beside: str = ""  # beside this column, unknown ones are read too, as "column 3" and so on
    takes_any_suffix: bool = False  # x_initial stands for x, if nothing else does

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        return {spelling: name for name, others in self.spellings.items() for spelling in (name, *others)}

    def headings(self, cells: Sequence[str]) -> list[Heading]:
        """Name each cell. Of several that could stand for one column, the plainest does: x, then x_km, then x_old."""
        found = [self._heading(cell) for cell in cells]
        plainest: dict[str | None, _Match] = {}
        for heading, match in found:
            plainest[heading.name] = min(match, plainest.get(heading.name, match))
        return [
            heading if match == plainest[heading.name] else Heading(heading.text) for heading, match in found
        ]

    def layout_of(self, names: Collection[str | None]) -> tuple[str, ...]:
        """Return the first layout that fits, or an empty one."""
        if 0 < len(set(names).intersection(self.together)) < len(self.together):
            return ()
        return next((tuple(layout) for layout in self.layouts if set(names).issuperset(layout)), ())

    def _heading(self, text: str) -> tuple[Heading, _Match]:
        stem, unit = text[:_LONGEST_HEADING], ""
        if bracketed := _BRACKETED.match(stem):
            stem, unit = bracketed[1], bracketed[2].rstrip(")]} ")
        if unit.lower() in _MEANS:
            unit = ""
        if name := self._names.get(_key(stem)):
            is_plain = not unit or (unit.lower() != "min" and units.within(unit))
            return Heading(text, name, unit), _Match.EXACT if is_plain else _Match.WITH_REMARK
        loose = Heading(text, None, unit)
        for gap in reversed(list(_WORD_BREAK.finditer(stem))):
            name, rest = self._names.get(_key(stem[: gap.start()])), stem[gap.end() :].strip()
            if name and name not in self.texts:
                is_unit = rest.lower() != "min" and units.parse(rest, units.Quantity.SPEED)  # a minimum
                if is_unit and not unit:
                    return Heading(text, name, rest.removeprefix("in ")), _Match.WITH_UNIT
                if self.takes_any_suffix and gap[0] == "_" and not loose.name:
                    loose = Heading(text, name, unit or rest)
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
        """Return the places of the layout's columns, in its order, and then of the other known ones."""
        names = [heading.name for heading in self.headings]
        return {name: names.index(name) for name in (*self.layout, *names) if name}

    @functools.cached_property
    def number_places(self) -> list[int]:
        return sorted(self.places[name] for name in self.layout if name not in self.texts)

    @functools.cached_property
    def least_width(self) -> int:
        return max(self.places[name] for name in self.layout) + 1

    def fits(self, cells: list[str]) -> bool:
        """Return whether the cells have a number wherever a row needs one."""
        return len(cells) >= self.least_width and all(is_number(cells[place]) for place in self.number_places)

    def with_units(self, labels: Mapping[int, str]) -> Header:
        headings = (
            dataclasses.replace(heading, unit=labels[place]) if place in labels else heading
            for place, heading in enumerate(self.headings)
        )
        return dataclasses.replace(self, headings=tuple(headings))


def cells_of(line: str, separator: str) -> list[str]:
    """Split a header, which may be a comment. Between spaces, a unit in brackets belongs to the word before."""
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
    if label and (separator.isspace() or separator not in label[0]):
        return text[label.end() :]
    return text


def words_of(line: str) -> list[str]:
    """Split a header at the separator that gives the most cells, since a comment need not use that of the rows."""
    return max(
        ([cell for cell in cells_of(line, separator) if cell] for separator in dialect.SEPARATORS),
        key=lambda cells: sum(not cell.endswith((",", ";", "|")) for cell in cells),
    )


def find(path: Path, lines: list[str], schema: Schema) -> Header:
    """Find the first line with every column of one of the schema's layouts."""
    sample = dialect.sample(lines)
    separator = dialect.separator_of(sample.values())
    # Comments come last, and of those the nearest above the rows is likeliest.
    first_row, last_row = min(sample, default=len(lines)), max(sample, default=0)
    nearest_first = itertools.chain(range(first_row, 0, -1), range(first_row + 1, last_row))
    comments = (number for number in nearest_first if dialect.is_marked(lines[number - 1]))
    numbers = [*sample, *itertools.islice(comments, _COMMENTS_TRIED)]
    candidates = itertools.chain(
        ((number, cells_of(lines[number - 1], separator)) for number in numbers),
        ((number, words_of(lines[number - 1])) for number in numbers),
    )
    needed = schema.layouts[0]
    most_names: set[str] = set()
    for number, cells in candidates:
        headings = schema.headings(cells)
        names = [heading.name for heading in headings if heading.name]
        if layout := schema.layout_of(names):
            if twice := [name for name in layout if names.count(name) > 1]:
                raise UsageError(f"{path}, line {number}: two columns stand for {twice[0]}. Rename one.")
            if schema.keeps_all_beside in layout:
                headings = [
                    dataclasses.replace(heading, name=f"column {place + 1}")
                    if not heading.name or names.count(heading.name) > 1
                    else heading
                    for place, heading in enumerate(headings)
                ]
            if separator == dialect.SPACES and _has_index(dialect.sample(lines, number), len(headings)):
                headings.insert(0, Heading(""))
            return Header(number, separator, tuple(headings), layout, schema.texts)
        most_names = max(most_names, set(names).intersection(needed), key=len)
    missing = ", ".join(name for name in needed if name not in most_names)
    raise NoHeaderError(f"The header of {path} lacks {missing}.")


def _has_index(sample: dict[int, str], width: int) -> bool:
    """Return whether the rows are numbered in a column with no heading, as pandas and R print them."""
    numbers = [row[0] for row in map(str.split, sample.values()) if len(row) == width + 1]
    places = range(len(sample))
    as_pandas, as_r = [str(place) for place in places], [f'"{place + 1}"' for place in places]
    return len(numbers) > 1 and numbers in (as_pandas, as_r)


def _key(text: str) -> str:
    return re.sub(r"[\s_.*`'$\ufeff\u200b-]", "", text).lower()
