"""The units that a table states apart from its headings: in a row of units, or in the comments of Astropy's ECSV."""

from __future__ import annotations

import re
from pathlib import Path

from interop.errors import UsageError
from interop.system.tables import dialect, units
from interop.system.tables.header import Header, cells_of
from interop.system.tables.numbers import is_number
from interop.system.tables.table import shortened

_SPACED_UNIT = re.compile(r'"[^"]*+"|[(\[][^()\[\]]*+[)\]]|(?:[^\s*/]|\s*+[*/]++\s*+)++')  # m * s**-1 is one


def applied(path: Path, lines: list[str], header: Header) -> tuple[Header, set[int]]:
    """Return the header with the stated units, and the numbers of the lines that state them."""
    if re.match(r"\s*#\s*%ECSV", lines[0]):
        return header.with_units(_in_ecsv(lines[: header.line], header)), set(range(1, header.line))
    used_lines = set()
    first_row = min(dialect.sample(lines, header.line), default=len(lines))
    for number in range(header.line + 1, min(first_row, header.line + dialect.SAMPLE_LINES) + 1):
        labels = in_row(lines[number - 1], header)
        for place, label in labels.items():
            heading = header.headings[place]
            above, here = units.parse(heading.unit), units.parse(label)
            if above and here and above.quantity is here.quantity and above.si != here.si:
                raise UsageError(
                    f"{path}, line {number}: the unit {shortened(label)} contradicts the unit "
                    f"{shortened(heading.unit)} above it. Remove one."
                )
        if labels:
            header = header.with_units(labels)
            used_lines.add(number)
    return header, used_lines


def in_row(line: str, header: Header) -> dict[int, str]:
    """Return the label of each column of numbers by its place, or nothing if the line is no row of units."""
    is_comment, is_spaced = dialect.is_marked(line), header.separator in (dialect.SPACES, dialect.GAPS)
    if is_spaced:
        cells = _SPACED_UNIT.findall(dialect.unmarked(line)[: dialect.LONGEST_SAMPLED_LINE])
        if cells and cells[0].endswith(":"):
            del cells[0]
    else:
        cells = cells_of(line, header.separator)
    places = header.number_places
    if (is_comment or is_spaced) and len(cells) == len(places):  # the columns of names are passed over
        written = cells
    elif header.least_width <= len(cells) and dialect.filled_width(cells) <= len(header.headings):
        written = [cells[place] for place in places]
    else:
        return {}
    if any(is_number(cell) for cell in written):
        return {}
    labels = {place: cell.strip('()[]" ') for place, cell in zip(places, written, strict=True) if cell}
    known = sum(units.parse(label) is not None for label in labels.values())
    if is_comment:
        return labels if known > len(places) / 2 else {}
    is_bracketed = any(cell.startswith(("(", "[")) for cell in written)
    return labels if known or is_bracketed else {}


def _in_ecsv(comments: list[str], header: Header) -> dict[int, str]:
    """Read the YAML list of columns, whose items start with their names and units, in flow or block style."""
    listed = re.findall(
        r"^# ?- \{?name: ['\"]?(.*?)['\"]?,?\s[#\s]*+unit: ['\"]?([^,}'\"]*?)(?=[,}'\"]|\s[#\s]*+datatype:)",
        "\n".join(comments),
        re.MULTILINE,
    )
    by_name = {name: re.sub(r"\s[#\s]*", " ", unit) for name, unit in listed}
    return {
        place: by_name[heading.text]
        for place, heading in enumerate(header.headings)
        if heading.text in by_name
    }
