"""Finding a table's header, and the name and unit of each column."""

from __future__ import annotations

import enum
import functools
import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from interop.errors import UsageError
from interop.system.tables import dialect, units
from interop.system.tables.dialect import TextFile, excerpt
from interop.system.tables.numbers import is_number

_MAX_HEADING_CHARACTERS = 120
_MAX_COMMENTS_TRIED = 1000
_MEAN_WORDS = ("avg", "avg.", "average", "mean")  # FPS (avg) is plain FPS, unlike FPS (min)
_WORD_BREAK = re.compile(r"[\s_/,:.-]+|(?<=[a-z])(?=[A-Z])")
# Between spaces, "x (km)" is one heading, and "m * s**-1" is one unit.
_SPACED_HEADING = re.compile(r'"([^"]*+)"|((?:[^\s(\[]|\s*+[(\[][^()\[\]]*+[)\]]|[(\[])++)')
_SPACED_UNIT = re.compile(r'"[^"]*+"|[(\[][^()\[\]]*+[)\]]|(?:[^\s*/]|\s*+[*/]++\s*+)++')
# An item in ECSV's YAML list of columns starts with its name and unit, in flow or block style.
_ECSV_COLUMN = re.compile(
    r"^# ?- \{?name: ['\"]?(.*?)['\"]?,?\s[#\s]*+unit: ['\"]?([^,}'\"]*?)(?=[,}'\"]|\s[#\s]*+datatype:)",
    re.MULTILINE,
)


class NoHeaderError(UsageError):
    pass


class _Match(enum.IntEnum):
    """How closely a heading matches a column's name, the closest first."""

    EXACT = enum.auto()  # x, or x (km)
    UNIT_SUFFIX = enum.auto()  # x_km
    REMARK = enum.auto()  # x (old)
    OTHER_SUFFIX = enum.auto()  # x_old


@dataclass(frozen=True)
class Heading:
    text: str  # as it was written
    name: str | None = None  # of the schema's column that it stands for
    unit: str = ""  # what it says in brackets or after its name, or what the row of units says below it


@dataclass(frozen=True)
class Schema:
    """The columns that a reader knows."""

    aliases: Mapping[str, Sequence[str]]  # each name and its other names, in lower case with no punctuation
    layouts: Sequence[Sequence[str]]  # a header has every column of one of these
    text_columns: Collection[str] = ()
    all_or_none: Collection[str] = ()  # a header cannot have only some of these columns
    allows_any_suffix: bool = False  # x_initial stands for x, if nothing else does

    def headings(self, cells: Sequence[str]) -> list[Heading]:
        """Name each cell. Of several that could stand for one column, the closest match does."""
        matches = [self._match(cell) for cell in cells]
        closest: dict[str | None, _Match] = {}
        for heading, match in matches:
            closest[heading.name] = min(match, closest.get(heading.name, match))
        return [
            heading if match == closest[heading.name] else Heading(heading.text) for heading, match in matches
        ]

    def layout(self, headings: Sequence[Heading]) -> tuple[str, ...]:
        """Return the first layout that the headings fill, or an empty one."""
        names = {heading.name for heading in headings}
        if 0 < len(names.intersection(self.all_or_none)) < len(self.all_or_none):
            return ()
        return next((tuple(layout) for layout in self.layouts if names.issuperset(layout)), ())

    @functools.cached_property
    def _names_by_alias(self) -> dict[str, str]:
        return {alias: name for name, aliases in self.aliases.items() for alias in (name, *aliases)}

    def _name(self, text: str) -> str | None:
        return self._names_by_alias.get(re.sub(r"[\s_.*`'$\ufeff\u200b-]", "", text).lower())

    def _match(self, text: str) -> tuple[Heading, _Match]:
        stem, *bracketed = re.split(r"[(\[{]", text[:_MAX_HEADING_CHARACTERS], maxsplit=1)
        unit = "".join(bracketed).rstrip(")]} ")
        if unit.lower() in _MEAN_WORDS:
            unit = ""
        # In a heading, "min" is a minimum and not a minute.
        if name := self._name(stem):
            is_exact = not unit or (unit.lower() != "min" and units.search(unit))
            return Heading(text, name, unit), _Match.EXACT if is_exact else _Match.REMARK
        fallback = Heading(text, None, unit)
        for gap in reversed(list(_WORD_BREAK.finditer(stem))):
            name, suffix = self._name(stem[: gap.start()]), stem[gap.end() :].strip()
            if not name or name in self.text_columns:
                continue
            if not unit and suffix.lower() != "min" and units.parse(suffix, units.Quantity.SPEED):
                return Heading(text, name, suffix.removeprefix("in ")), _Match.UNIT_SUFFIX
            if self.allows_any_suffix and gap[0] == "_" and not fallback.name:
                fallback = Heading(text, name, unit or suffix)
        return fallback, _Match.OTHER_SUFFIX


@dataclass(frozen=True)
class Header:
    line: int  # the rows start below it, so it is 0 if they start the file
    separator: str
    headings: tuple[Heading, ...]
    layout: tuple[str, ...]  # the columns that every row must have
    text_columns: Collection[str]
    used_lines: frozenset[int] = frozenset()  # those that gave headings or units

    @functools.cached_property
    def indices(self) -> dict[str, int]:
        """Return the index of each column that has a name."""
        names = [heading.name for heading in self.headings]
        return {name: names.index(name) for name in names if name}

    @functools.cached_property
    def number_indices(self) -> list[int]:
        """Return the indices at which every row must have a number."""
        return sorted(self.indices[name] for name in self.layout if name not in self.text_columns)

    @functools.cached_property
    def min_width(self) -> int:
        return max(self.indices[name] for name in self.layout) + 1

    def is_row(self, cells: list[str]) -> bool:
        return len(cells) >= self.min_width and all(is_number(cells[index]) for index in self.number_indices)

    def is_numbered_row(self, line: str) -> bool:
        """Return whether a line that looks like a comment is a row, such as that of "#1 Ceres"."""
        if not re.match(r"\s*+#\d", line):
            return False
        cells = dialect.split(line, self.separator)
        return self.is_row(cells) or (self.separator != dialect.SPACES and len(cells) >= self.min_width)

    def with_units(self, units_by_index: Mapping[int, str], from_lines: Collection[int]) -> Header:
        headings = tuple(
            replace(heading, unit=units_by_index.get(index, heading.unit))
            for index, heading in enumerate(self.headings)
        )
        return replace(self, headings=headings, used_lines=self.used_lines.union(from_lines))

    def units_in(self, line: str) -> dict[int, str]:
        """Return the unit of each column of numbers by its index, or nothing if the line is not a row of units."""
        is_comment, is_spaced = dialect.is_comment(line), self.separator in dialect.WHITESPACE
        if is_spaced:
            cells = _SPACED_UNIT.findall(dialect.uncomment(line)[: dialect.SAMPLE_CHARACTERS])
            if cells and cells[0].endswith(":"):
                del cells[0]
        else:
            cells = split_headings(line, self.separator)
        indices = self.number_indices
        skips_text_columns = (is_comment or is_spaced) and len(cells) == len(indices)
        if not skips_text_columns:
            if len(cells) < self.min_width or dialect.filled_width(cells) > len(self.headings):
                return {}
            cells = [cells[index] for index in indices]
        if any(map(is_number, cells)):
            return {}
        labels = {index: cell.strip('()[]" ') for index, cell in zip(indices, cells, strict=True) if cell}
        known_count = sum(units.parse(label) is not None for label in labels.values())
        if is_comment:
            return labels if known_count > len(indices) / 2 else {}
        return labels if known_count or any(cell.startswith(("(", "[")) for cell in cells) else {}


def split_headings(line: str, separator: str) -> list[str]:
    """Return the cells of a header, which may be a comment."""
    text = line[: dialect.SAMPLE_CHARACTERS].lstrip("\ufeff")
    if dialect.is_comment(text):
        text = _without_prefix(text, separator)
    if separator == dialect.SPACES:
        return [quoted or bare for quoted, bare in _SPACED_HEADING.findall(" ".join(text.split()))]
    cells = dialect.split(text, separator)
    if text.startswith('"') and cells and dialect.is_comment(cells[0]):  # as a spreadsheet quotes a comment
        cells[0] = _without_prefix(cells[0], separator).strip()
    return cells


def split_at_best_separator(line: str) -> list[str]:
    """Split a header at the separator that gives the most cells, since a comment need not use that of the rows."""
    return max(
        ([cell for cell in split_headings(line, separator) if cell] for separator in dialect.SEPARATORS),
        key=lambda cells: sum(not cell.endswith((",", ";", "|")) for cell in cells),
    )


def _without_prefix(comment: str, separator: str) -> str:
    """Remove a prefix such as "#" or "# columns:"."""
    text = dialect.uncomment(comment)
    label, colon, rest = text.partition(":")
    return rest if colon and (separator.isspace() or separator not in label) else text


def find_header(file: TextFile, schema: Schema) -> Header:
    """Find the first line that has every column of one of the schema's layouts."""
    sample = file.sample()
    separator = dialect.find_separator(sample.values())
    # Comments are tried last, and of those the nearest above the rows is the likeliest.
    first_line, last_line = min(sample, default=len(file.lines)), max(sample, default=0)
    nearest_first = itertools.chain(range(first_line, 0, -1), range(first_line + 1, last_line))
    comments = (number for number in nearest_first if dialect.is_comment(file.line(number)))
    numbers = [*sample, *itertools.islice(comments, _MAX_COMMENTS_TRIED)]
    candidates = itertools.chain(
        ((number, split_headings(file.line(number), separator)) for number in numbers),
        ((number, split_at_best_separator(file.line(number))) for number in numbers),
    )
    fewest_missing = list(schema.layouts[0])
    for number, cells in candidates:
        headings = schema.headings(cells)
        names = [heading.name for heading in headings]
        if layout := schema.layout(headings):
            if repeated := [name for name in layout if names.count(name) > 1]:
                raise file.error(number, f"two columns stand for {repeated[0]}. Rename one.")
            if separator == dialect.SPACES and _has_row_numbers(file.sample(number).values(), len(headings)):
                headings.insert(0, Heading(""))
            header = Header(
                number, separator, tuple(headings), layout, schema.text_columns, frozenset([number])
            )
            header = _with_stated_units(file, header)
            _refuse_rows_above(file, header)
            return header
        missing = [name for name in schema.layouts[0] if name not in names]
        fewest_missing = min(fewest_missing, missing, key=len)
    raise NoHeaderError(f"The header of {file.path} lacks {', '.join(fewest_missing)}.")


def _has_row_numbers(lines: Collection[str], header_width: int) -> bool:
    """Return whether the rows are numbered in a column with no heading, as pandas and R print them."""
    first_cells = [cells[0] for cells in map(str.split, lines) if len(cells) == header_width + 1]
    as_pandas = [str(row) for row in range(len(lines))]
    as_r = [f'"{row + 1}"' for row in range(len(lines))]
    return len(lines) > 1 and first_cells in (as_pandas, as_r)


def _refuse_rows_above(file: TextFile, header: Header) -> None:
    for number, line in file.sample().items():
        cells = dialect.split(line, header.separator)
        # With two columns, a title such as "Year, 2024" has the shape of a row.
        is_whole_row = dialect.filled_width(cells) == len(header.headings) > 2 and header.is_row(cells)
        if number < header.line and is_whole_row:
            problem = f"this is a row, above the header in line {header.line}."
            raise file.error(number, f"{problem} Move the header up, or put # before this line.")


def _with_stated_units(file: TextFile, header: Header) -> Header:
    """Add the units from the comments of Astropy's ECSV, or from rows of units below the header."""
    if re.match(r"\s*#\s*%ECSV", file.line(1)):
        texts = [heading.text for heading in header.headings]
        columns = _ECSV_COLUMN.findall("\n".join(file.lines[: header.line]))
        labels = {
            texts.index(name): re.sub(r"\s[#\s]*", " ", unit) for name, unit in columns if name in texts
        }
        return header.with_units(labels, range(1, header.line))
    first_row = min(file.sample(header.line), default=len(file.lines))
    for number in range(header.line + 1, min(first_row, header.line + dialect.SAMPLE_LINES) + 1):
        labels = header.units_in(file.line(number))
        for index, label in labels.items():
            above, here = units.parse(header.headings[index].unit), units.parse(label)
            if above and here and above.quantity is here.quantity and above.si != here.si:
                problem = (
                    f"the unit {excerpt(here.name)} contradicts the unit {excerpt(above.name)} above it."
                )
                raise file.error(number, f"{problem} Remove one.")
        if labels:
            header = header.with_units(labels, [number])
    return header
