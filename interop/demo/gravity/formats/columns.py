"""Which column of a table of bodies is which: by its heading, by --columns, or by its values."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interop.demo.gravity.formats.initial_conditions import COLUMNS
from interop.errors import UsageError
from interop.system.tables import dialect, units
from interop.system.tables.dialect import TextFile
from interop.system.tables.header import (
    Header,
    Heading,
    NoHeaderError,
    Schema,
    find_header,
    split_at_best_separator,
    split_headings,
)
from interop.system.tables.numbers import is_number
from interop.system.tables.rows import RowReader
from interop.system.tables.table import Table

_EXAMPLE = "--columns x,y,z,vx,vy,vz,m, with _ for a column to skip"
_SPATIAL, _PLANAR = COLUMNS[1:], ("x", "y", "vx", "vy")
_MIN_ROW_NUMBERS = 4  # fewer on a line above the table are its count, time or dimensions
_MIN_HEADER_NAMES = 4  # that make a comment or a title a header
_MIN_IDS = 10  # so many values that count up by one are not masses or positions
_MAX_ID = 2**53  # that float64 holds exactly
_COUNT = re.compile(r"\s*+(#\s*+n\w*+\s*+[=:]\s*+)?(\d{1,18})([\s,;]|$)", re.IGNORECASE)
_PANDAS_HEADER = re.compile(r",?0,1,2,3,4(,5(,6(,7(,[\d,]+)?)?)?)?,*")  # over columns that have no names


def _unit_aliases(*quantities: str) -> list[str]:
    return [quantity + unit for quantity in quantities for unit in ("unit", "units")]


_TEXT_COLUMNS = {
    "name": ("names", "body", "object", "label", "planet", "target", "targetname", "bodyname"),
    "id": ("particleid", "bodyid", "pid", "index", "particle"),
    "time": ("t", "date", "datetime", "epoch", "jd", "jdtdb", "mjd", "step", "timestep", "frame", "snapshot"),
    "radius": ("radii", "size"),
    "color": ("colour", "col"),
    "units": ("unit",),
    "mass unit": _unit_aliases("mass", "m"),
    "length unit": _unit_aliases("length", "position", "pos", "distance"),
    "speed unit": _unit_aliases("speed", "velocity", "vel", "v"),
}
_SCHEMA = Schema(
    {
        "mass": ("m", "masses"),
        "gm": ("mu", "\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}"),
        **{
            axis: (f"pos{axis}", f"position{axis}", f"r{axis}", f"{axis}pos", f"{axis}position", f"x{number}")
            for number, axis in enumerate("xyz", start=1)
        },
        **{
            f"v{axis}": (f"vel{axis}", f"velocity{axis}", f"{axis}vel", f"{axis}velocity", f"v{number}")
            for number, axis in enumerate("xyz", start=1)
        },
        **_TEXT_COLUMNS,
    },
    layouts=[(mass, *vectors) for vectors in (_SPATIAL, _PLANAR) for mass in ("mass", "gm")],
    text_columns=tuple(_TEXT_COLUMNS),
    all_or_none=("z", "vz"),
    allows_any_suffix=True,
)


def read_table(file: TextFile, columns_option: str | None) -> tuple[Table, str]:
    """Return the table with its columns named, and a description that says how they were."""
    if columns_option:
        headings = _parse_option(columns_option)
        table = _read_unnamed(file)
        if len(headings) != len(table.columns):
            raise UsageError(
                f"{file.path} has {len(table.columns)} columns, and --columns names {len(headings)}. "
                "Name each, with _ for one to skip."
            )
        source = "as given"
    else:
        try:
            table = RowReader(file, find_header(file, _SCHEMA)).read()
            _check_count(table)
            return table, "a table with named columns"
        except NoHeaderError as error:
            table = _read_unnamed(file)
            if _has_other_headings(table):
                raise UsageError(
                    f"{error} Rename its columns, or give their order, as in {_EXAMPLE}."
                ) from None
        headings, source = _SCHEMA.headings(_guess_order(table)), "by their values; --columns overrides that"
    named = tuple(
        Heading(own.text, given.name, given.unit or own.unit)
        for own, given in zip(table.header.headings, headings, strict=True)
    )
    header = replace(table.header, headings=named, layout=_SCHEMA.layout(named), text_columns=_TEXT_COLUMNS)
    order = ",".join(heading.name or "_" for heading in named)
    return replace(table, header=header), f"a table of {order} ({source})"


def _parse_option(columns: str) -> list[Heading]:
    """Return the headings in --columns, where a name may have its unit, as in x[au]."""
    headings = _SCHEMA.headings(re.findall(r"(?:[^\s,;|\"(\[]|\s*+[(\[][^()\[\]]*+[)\]])++", columns))
    names = [heading.name for heading in headings]
    mass = "gm" if "gm" in names and "mass" not in names else "mass"
    for name in (mass, *(_SPATIAL if "z" in names or "vz" in names else _PLANAR)):
        if names.count(name) != 1:
            raise UsageError(f"--columns must name {name} once, as in {_EXAMPLE}.")
    return headings


def _read_unnamed(file: TextFile) -> Table:
    """Read a table that starts at the first line of numbers. Its columns are named "column 1" and so on."""
    sample = file.sample()
    separator = dialect.find_separator(sample.values())
    if separator == "\t" and any("\t\t" in f"\t{line.rstrip()}" for line in sample.values()):
        separator = dialect.SPACES  # with no headings over them, empty cells only align the others
    lines = {number: dialect.split(line, separator) for number, line in sample.items()}
    rows = {
        number: cells for number, cells in lines.items() if sum(map(is_number, cells)) >= _MIN_ROW_NUMBERS
    }
    used_lines = frozenset([1] if len(rows) > 1 and _PANDAS_HEADER.fullmatch(file.line(1)) else [])
    rows = {number: cells for number, cells in rows.items() if number not in used_lines}
    width = statistics.mode(map(dialect.filled_width, rows.values())) if rows else 0
    names = tuple(f"column {index + 1}" for index in range(width))
    text_columns = [
        name
        for index, name in enumerate(names)
        if sum(index < len(cells) and is_number(cells[index]) for cells in rows.values()) < len(rows) / 2
    ]
    # A few lines of numbers among others are another format, and not a table with bad rows.
    widths = [
        dialect.filled_width(cells) for number, cells in lines.items() if number >= min(rows, default=0)
    ]
    if len(text_columns) == width or widths.count(width) < len(widths) / 2:
        raise NoHeaderError(f"{file.path} holds no table of numbers. It is in no format that is read.")
    headings = tuple(Heading("", name) for name in names)
    header = Header(min(rows) - 1, separator, headings, names, text_columns, used_lines)
    while header.line and names[0] in text_columns and header.is_numbered_row(file.line(header.line)):
        header = replace(header, line=header.line - 1)
    table = RowReader(file, _with_headings_above(file, header)).read()
    _refuse_damaged_first_rows(table)
    return table


def _with_headings_above(file: TextFile, header: Header) -> Header:
    """Add the headings and units that stand above the rows, although the headings' names may be unknown."""
    above = [number for number in range(1, header.line + 1) if not dialect.is_blank(file.line(number))]
    labels = header.units_in(file.line(above[-1])) if above else {}
    has_units = (
        sum(units.parse(label) is not None for label in labels.values()) > len(header.number_indices) / 2
    )
    unit_lines = [above.pop()] if has_units else []
    line = file.line(above[-1]) if above else ""
    cells = split_headings(line, header.separator)
    if dialect.filled_width(cells) != len(header.headings):
        cells = split_at_best_separator(line)
    headings = _SCHEMA.headings(cells)
    known_count = sum(bool(heading.name or heading.unit) for heading in headings)
    is_prose = dialect.is_comment(line) and known_count < _MIN_HEADER_NAMES
    if (
        dialect.filled_width(cells) == len(header.headings)
        and not is_prose
        and not any(map(is_number, cells))
    ):
        renamed = (
            replace(heading, name=name) for heading, name in zip(headings, header.layout, strict=False)
        )
        header = replace(header, headings=tuple(renamed), used_lines=header.used_lines | {above[-1]})
    return header.with_units(labels, unit_lines) if has_units else header


def _words(line: str) -> list[str]:
    return re.findall(r"[^\s,;|\"]+", line[: dialect.SAMPLE_CHARACTERS])


def _titles(table: Table) -> dict[int, str]:
    """Return the lines above the rows that are neither comments nor headings, by their numbers."""
    remarks = table.remarks.items()
    return {
        number: line
        for number, line in remarks
        if number <= table.header.line and not dialect.is_comment(line)
    }


def _has_other_headings(table: Table) -> bool:
    """Return whether the columns have headings, which a guess from their values might contradict."""
    for title in _titles(table).values():
        if sum(heading.name in COLUMNS for heading in _SCHEMA.headings(_words(title))) >= _MIN_HEADER_NAMES:
            return True
    return any(heading.text for heading in table.header.headings)


def _check_count(table: Table) -> bool:
    """Return whether the count of the bodies stands above the rows, as many programs write it. Refuse a larger one."""
    lines_by_count = {
        int(match[2]): number
        for number, line in enumerate(table.preamble, start=1)
        if (match := _COUNT.match(line)) and all(map(is_number, _words(line[match.end() :])))
    }
    if len(table) not in lines_by_count and (claimed := max(lines_by_count, default=0)) > len(table):
        problem = f"it claims {claimed:,} bodies, and the file holds {len(table):,}."
        advice = "Is it cut short? If that is not a count, remove the line."
        raise table.file.error(lines_by_count[claimed], f"{problem} {advice}")
    return len(table) in lines_by_count


def _refuse_damaged_first_rows(table: Table) -> None:
    """Refuse a title that is mostly numbers. With no header to mark the start, a damaged row could pass for one."""
    has_count = _check_count(table)
    for number, line in _titles(table).items():
        words = _words(line)
        number_count = sum(map(is_number, words))
        if any(not is_number(word) and word.upper() not in ("NA", "N/A") for word in words):
            is_row = number_count >= len(table.header.number_indices) - 1
        else:
            is_lone_word = line.split() == words[:1]
            is_row = number_count >= _MIN_ROW_NUMBERS or (
                number_count > 0 and not has_count and not is_lone_word
            )
        if is_row:
            rows = f"the rows below, which have {len(table.columns)} values with {table.header.separator!r} between"
            raise table.file.error(number, f"this is unlike {rows}. Fix it, or put # before it.")


def _guess_order(table: Table) -> list[str]:
    """Name the columns. Positions come before velocities, and the mass stands first, between them or last.

    Columns of words are skipped, and so is a first column of ids.
    """
    columns = table.header.layout
    numeric = [name for name in columns if name not in table.header.text_columns]
    # Five numbers could be an id, a mass and a position, but not below a count and before each body's picture.
    is_planar = len(numeric) == 1 + len(_PLANAR) and tuple(numeric) == columns[:-1] and _check_count(table)
    vectors = _PLANAR if is_planar else _SPATIAL
    if len(numeric) == len(vectors) + 2 and numeric[0] == columns[0]:
        (ids,) = table.numbers(numeric[:1])
        if not (ids % 1).any() and ids.max() <= _MAX_ID and len(np.unique(ids)) == len(ids):
            del numeric[0]
    mass_index = _find_mass(table, numeric, is_planar) if len(numeric) == len(vectors) + 1 else None
    if mass_index is None:
        raise UsageError(
            f"{table.file.path} has no header, and the meaning of its {len(columns)} columns is in doubt. "
            f"Give their order, as in {_EXAMPLE}. Bodies in a plane need no z and vz."
        )
    names = dict(zip(numeric, [*vectors[:mass_index], "mass", *vectors[mass_index:]], strict=True))
    return [names.get(column, "_") for column in columns]


def _find_mass(table: Table, columns: Sequence[str], is_planar: bool) -> int | None:
    """Return the index of the one column that can be the mass, if the values show which it is."""
    indices = [0, len(columns) // 2, len(columns) - 1]
    values = dict(zip(indices, table.numbers([columns[index] for index in indices]), strict=True))
    if len(table) >= _MIN_IDS and (np.diff(values[0]) == 1).all():
        return None
    # A few negative masses are damage, to be named by their line, and not a sign of another order.
    indices = [index for index in indices if values[index].max() > 0 and np.mean(values[index] < 0) <= 0.1]
    if len(indices) > 1 and is_planar:
        indices = [index for index in indices if values[index].all()]
    elif len(indices) > 1 and len(table) > 2:
        indices = [index for index in indices if np.ptp(values[index]) == 0]
    if len(indices) != 1:
        return None
    # A later column with zeros may be a coordinate, and the first may then be a mass with a wrong sign.
    is_doubtful = indices[0] > 0 and (values[0] < 0).any() and not values[indices[0]].all()
    return None if is_doubtful else indices[0]
