"""Text tables of bodies, with or without a header."""

import re
from pathlib import Path

import numpy as np

from interop import tables
from interop.errors import UsageError
from interop.gravity.bodies import Floats
from interop.gravity.formats.reading import COLUMNS, Reading, bodies_of

_SPELLINGS = {
    "mass": ("m", "masses"),
    **{
        axis: (f"pos{axis}", f"position{axis}", f"r{axis}", f"{axis}pos", f"x{number}")
        for number, axis in enumerate("xyz", start=1)
    },
    **{
        f"v{axis}": (f"vel{axis}", f"velocity{axis}", f"{axis}vel", f"v{number}")
        for number, axis in enumerate("xyz", start=1)
    },
}
_MEANINGS = {spelling: name for name, others in _SPELLINGS.items() for spelling in (name, *others)}
_LEAST_WIDTH = 4  # fewer numbers on a line above the table are its count, time or dimensions
_EXAMPLE = "--columns x,y,z,vx,vy,vz,m, with _ for a column to skip"
# MATLAB's and pandas' ways: a remark after %, or after a row; and columns headed 0, 1, 2 and so on.
_REMARKS = re.compile(r"^%|\A,?0,1,2,3,4,5,6(,7)?$", re.MULTILINE)
_AFTER_A_ROW = re.compile(r"(?<=[\d.])[ \t]+#(?![A-Z/0]+[!?]|N/[AV]|#).*")
_COUNT = re.compile(r"\s*(#\s*n\w*\s*[=:]\s*)?(\d{1,18})([\s,;]|$)", re.IGNORECASE)


def read(path: Path, text: str, columns: str | None) -> Reading:
    text = _REMARKS.sub("#", text)
    text = _AFTER_A_ROW.sub("", text) if "#" in text else text
    if columns:
        names, table = _named(columns), tables.parse_numbers(path, text, _LEAST_WIDTH)
        if len(names) != len(table.cells):
            raise UsageError(
                f"{path} has {len(table.cells)} columns, and --columns names {len(names)}. "
                "Name each, with _ for one to skip."
            )
        return _in_order(table, names, "as given")
    try:
        table = tables.parse(path, text, _SPELLINGS)
    except UsageError as error:
        return _with_no_plain_header(path, text, error)
    return _reading(table, np.column_stack(table.numbers(COLUMNS)), "a table with named columns")


def _with_no_plain_header(path: Path, text: str, refusal: UsageError) -> Reading:
    """The names may be in a remark, with units, or spaced otherwise than the rows; or there may be none."""
    is_partial = isinstance(refusal, tables.PartialHeaderError)
    has_none = isinstance(refusal, tables.NoHeaderError)
    if is_partial:
        refusal = UsageError(f"{refusal} Or give their order, as in {_EXAMPLE}.")
    try:
        table = tables.parse_numbers(path, text, _LEAST_WIDTH)
    except UsageError:
        if has_none and not is_partial:
            raise
        raise refusal from None
    for number, line in reversed(list(enumerate(table.preamble, start=1))):
        words = _words(re.sub(r"^\s*#+([^:]*:)?|\[.*?]|\(.*?\)", "", line))
        names = [_meaning(word) for word in words]
        if len(words) == len(table.cells) and all(names.count(name) == 1 for name in COLUMNS):
            return _in_order(table, names, f"as line {number} names them")
        is_remark = line.lstrip().startswith("#")
        if is_partial and not is_remark and len(set(names)) > 2:
            raise refusal
        is_heading = len(set(names)) > 3 or not (is_remark or any(map(tables.is_number, words)))
        if has_none and is_heading and len(words) == len(table.cells):
            raise UsageError(
                f"{path}, line {number}: the names {', '.join(words)[:80]} are not all known. "
                f"Give their order, as in {_EXAMPLE}."
            )
    if not has_none:
        raise refusal
    _require_whole(table)
    return _in_order(table, _guessed(table), "by their values; --columns overrides that")


def _words(line: str) -> list[str]:
    return re.findall(r"[^\s,;|\"]+", line)


def _meaning(word: str) -> str:
    """A unit may follow an underscore, as in mass_kg."""
    word = word.lower()
    return _MEANINGS.get(word.replace("_", "")) or _MEANINGS.get(word.partition("_")[0], "_")


def _in_order(table: tables.Table, names: list[str], how: str) -> Reading:
    _require_whole(table)
    headings = list(table.cells)
    rows = np.column_stack(table.numbers([headings[names.index(name)] for name in COLUMNS]))
    return _reading(table, rows, f"a table of {','.join(names)} ({how})")


def _reading(table: tables.Table, rows: Floats, description: str) -> Reading:
    _is_counted(table)
    return Reading(bodies_of(rows, table.error), description, warnings=tuple(table.warnings))


def _is_counted(table: tables.Table) -> bool:
    """Several programs put the count above the rows. A file that holds fewer is refused."""
    held = len(table.lines)
    claims = {
        int(found[2]): number
        for number, line in enumerate(table.preamble, start=1)
        if (found := _COUNT.match(line)) and all(map(tables.is_number, _words(line[found.end() :])))
    }
    if held not in claims and (most := max(claims, default=0)) > held:
        raise UsageError(
            f"{table.path}, line {claims[most]}: it claims {most:,} bodies, and the file holds "
            f"{held:,}. Is it cut short? If that is no count, remove the line."
        )
    return held in claims


def _require_whole(table: tables.Table) -> None:
    """With no header to mark the start, a damaged first row could pass for a title."""
    is_counted = _is_counted(table)
    for number, line in enumerate(table.preamble, start=1):
        words = _words(line)
        numbers = sum(map(tables.is_number, words))
        is_row = numbers and all(tables.is_number(word) or word.upper() in ("NA", "N/A") for word in words)
        if is_row and (numbers >= _LEAST_WIDTH or not (is_counted or line.split() == words[:1])):
            raise UsageError(
                f"{table.path}, line {number}: this is unlike the rows below, which have {len(table.cells)} "
                f"numbers with {table.separator!r} between. Mend it, or put # before it."
            )


def _named(columns: str) -> list[str]:
    names = [_meaning(word) for word in _words(columns)]
    if wrong := [name for name in COLUMNS if names.count(name) != 1]:
        raise UsageError(f"--columns must name {wrong[0]} once, as in {_EXAMPLE}.")
    return names


def _guessed(table: tables.Table) -> list[str]:
    """Positions come before velocities. The mass stands first, between them or last, perhaps after a number."""
    headings = list(table.cells)
    doubt = UsageError(
        f"{table.path} has no header, and the meaning of its {len(headings)} columns is in doubt. "
        f"Give their order, as in {_EXAMPLE}."
    )
    if len(headings) not in (7, 8):
        raise doubt
    skipped = len(headings) - 7
    values = table.numbers(headings[skipped:])
    if skipped and any(map(tables.is_number, table.texts(headings[0]))):  # ids, where they are not names
        (ids,) = table.numbers(headings[:1])
        if (ids % 1).any() or ids.max() > 2**53 or len(np.unique(ids)) < len(ids):
            raise doubt
    if len(values[0]) > 9 and (np.diff(values[0]) == 1).all():
        raise doubt
    candidates = {place: values[place] for place in (0, 3, 6)}
    # A few negative masses are damage, to be named by their line, and no sign of another order.
    places = [
        place for place, each in candidates.items() if each.max() > 0 and (each < 0).sum() <= len(each) // 10
    ]
    if len(places) > 1 and len(values[0]) > 2:
        places = [place for place in places if np.ptp(candidates[place]) == 0]
    elif not places and (negative := np.flatnonzero(candidates[0] < 0)).size:
        problem = f"the mass {candidates[0][negative[0]]:g} is negative, if masses come first."
        raise table.error(negative[0], f"{problem} If not, give the order, as in {_EXAMPLE}.")
    if len(places) != 1 or (places[0] and (candidates[0] < 0).any() and not candidates[places[0]].all()):
        raise doubt
    return ["_"] * skipped + [*COLUMNS[1 : places[0] + 1], "mass", *COLUMNS[places[0] + 1 :]]
