"""The other columns of a table of FPS: which of them say what was run, and which only mark repeats."""

from __future__ import annotations

import collections
import enum
import functools
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from interop.errors import UsageError
from interop.gate.results.logs import frames
from interop.system import tables
from interop.system.tables import Table

_MOST, _NEARLY_ALL = 0.5, 0.9  # shares of the rows


class Role(enum.Enum):
    NAME = enum.auto()  # of a game or a benchmark
    SETTING = enum.auto()
    UNUSED = enum.auto()  # it marks repeats, or is another measurement
    NOTE = enum.auto()


_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?.*|\d\d?([-/.])\d\d?\1(19|20)\d\d.*|\d\d?/\d\d?/\d\d|\d\d?:\d\d.*"
    rf"|\d\d?[-. ]+{_MONTH}([-, ]+\d+.*)?|{_MONTH} \d\d?, \d+.*"
)
_SWITCH = "on|off|yes|no|true|false|enabled|disabled"
_RESOLUTION = r"\d{3,5} ?[x×] ?\d{3,5}|\d{3,4}p|[248]k"
_ANY = ".*"
# A column's role, its heading as words in lower case, and all its values. The first rule that fits is taken.
_RULES = (
    (
        Role.UNUSED,
        r"((test|bench\w*) )?(run|trial|rep|repeat|repetition|pass|iter|iteration|attempt|sample|round|take|try"
        r"|(durch)?lauf|durchgang|versuch|messung|essai|intento|прогон|запуск)"
        r"( ?(#|id|no|nr|num|number|index))?|#|no|nr|id|index|row|unnamed \d+|",
        r"\D{0,9}\d\d?|[a-z]|first|second|third|fourth|fifth|\d(st|nd|rd|th)",
    ),
    (Role.UNUSED, r".*\b(date|day|timestamp|datetime|when)\b.*|(tested )?by|tester|author|user", _ANY),
    (
        Role.NOTE,
        r"notes?|comments?|remarks?|commit|hash|link|url|file|log|status",
        _ANY,
    ),
    (
        Role.NAME,
        r"(game|title|bench(mark)?|test|app(lication)?|program|workload|demo|map|level)( name| title)?",
        _ANY,
    ),
    (
        Role.SETTING,
        r"(\w+ )?(res|resolution|width|height|preset|quality|settings?|api|renderer|backend|mode|upscal\w+|dlss|fsr"
        r"|xess|rt|ray ?tracing|msaa|aa|v ?sync|frame ?gen\w*|fg|scale|cap|limit)|gpu|card|cpu|machine",
        _ANY,
    ),
    (
        Role.UNUSED,
        r"min|max|median|frames|.*(%|\b(fps|lows?|p\d+|percentile|std\w*|ms|\w*time|latency|temp\w*|power|watts?"
        r"|load|usage|v?ram|score|duration)\b).*",
        r"[-+]?[\d.,]+ ?\S{0,3}|-|n/?a",
    ),
    (Role.UNUSED, _ANY, rf"{_DATE}|(run|trial|pass|#) ?#?\d+"),
    (
        Role.SETTING,
        _ANY,
        rf"{_RESOLUTION}|{_SWITCH}|low|medium|high|very high|ultra|(dx|d3d) ?\d+|vulkan|opengl",
    ),
)
_CAP_HEADING = r"v ?sync|(fps|frame|frame ?rate) (cap|limit)"
_NO_CAP = r"|-|0|off|no|none|false|disabled|unlimited|uncapped"


@dataclass(frozen=True)
class Work:
    """What one row measured."""

    names: tuple[str, ...]  # such as its game
    variant: tuple[str, ...]  # the settings that tell it from the other rows of its label and names
    settings: dict[str, str]
    is_capped: bool


@dataclass(frozen=True)
class _Column:
    name: str  # in the table
    heading: str
    values: list[str]

    @property
    def words(self) -> str:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.heading)
        return " ".join(re.findall(r"[^\W_]+|[%#]", spaced.lower()))

    @property
    def is_numeric(self) -> bool:
        return all(map(tables.is_number, set(self.values) - {"", "-", "NA"}))

    @functools.cached_property
    def role(self) -> Role | None:
        """Return what its heading or its values say that it is."""
        cells = set(self.values) - {""}
        for role, heading, value in _RULES:
            if re.fullmatch(heading, self.words) and all(
                re.fullmatch(value, cell, re.IGNORECASE) for cell in cells
            ):
                return role
        return None

    def varies_within(self, groups: Sequence[object]) -> bool:
        return len(set(zip(groups, self.values, strict=True))) > len(set(groups))

    def shown(self, row: int) -> str:
        """Return a cell as a part of a scene's name, with its heading if it says nothing alone."""
        value = self.values[row]
        is_bare = tables.is_number(value) or re.fullmatch(_SWITCH, value, re.IGNORECASE)
        return f"{self.heading} {value}" if is_bare else value


def read(table: Table, used: Collection[str], choice: frames.Choice) -> tuple[list[Work], list[str]]:
    """Return each row's work, and the columns that gave it."""
    others = [
        _Column(name, table.heading(name).text, _in_one_spelling(table.texts(name)))
        for name in table.cells
        if name not in used
    ]
    others = [column for column in others if any(column.values)]
    labels, scenes = table.texts("label"), table.texts("scene")
    asked, ignored = (
        _headed(table, others, headings) for headings in (choice.workload_columns, choice.ignored_columns)
    )
    chosen = [
        column
        for column in others
        if column in asked or (column not in ignored and _names_the_work(table, column, labels, scenes))
    ]
    names = [column for column in chosen if column.role is not Role.SETTING and not column.is_numeric]
    settings = [column for column in chosen if column not in names]
    groups = list(zip(labels, scenes, *(column.values for column in names), strict=True))
    varying = [column for column in settings if column.varies_within(groups)]
    caps = [column for column in settings if re.fullmatch(_CAP_HEADING, column.words)]
    works = [
        Work(
            tuple(column.shown(row) for column in names if column.values[row]),
            tuple(column.shown(row) for column in varying if column.values[row]),
            dict(_setting(column.words, column.values[row]) for column in settings),
            any(not re.fullmatch(_NO_CAP, column.values[row], re.IGNORECASE) for column in caps),
        )
        for row in range(len(labels))
    ]
    return works, [column.name for column in chosen]


def is_note(heading: str) -> bool:
    return _Column("", heading, ["any text"]).role is Role.NOTE


def _setting(words: str, value: str) -> tuple[str, str]:
    """Return a setting's name and value in one spelling, so that tables and logs can be compared."""
    plain = _plain(value)
    if words in ("res", "resolution"):
        return "resolution", frames.resolution_in(plain).get("resolution", plain)
    return words, plain


def _headed(table: Table, others: Sequence[_Column], headings: Sequence[str]) -> list[_Column]:
    wanted = {heading.strip().lower() for heading in headings}
    if missing := wanted - {column.heading.lower() for column in others}:
        listed = ", ".join(tables.shortened(column.heading) for column in others) or "none"
        raise UsageError(
            f"{table.path} has no column {min(missing)!r} to choose. Its other columns: {listed}."
        )
    return [column for column in others if column.heading.lower() in wanted]


def _names_the_work(table: Table, column: _Column, labels: Sequence[str], scenes: Sequence[str]) -> bool:
    """Decide by the column's role, or else by whether its values come again from label to label."""
    role, values = column.role, column.values
    if role is Role.NAME and "" in values:
        raise table.error(values.index(""), f"{tables.shortened(column.heading)} is empty. Fill it in.")
    if role is Role.SETTING or (role is Role.NAME and not column.is_numeric):
        return True
    if role is Role.UNUSED or len(set(values)) == 1:
        return False
    label_counts = collections.Counter(value for value, _ in set(zip(values, labels, strict=True)) if value)
    recurring = sum(label_counts[value] > 1 for value in values) / len(values)
    tells_rows_apart = column.varies_within(list(zip(labels, scenes, strict=True)))
    cannot_recur = tells_rows_apart and len(set(labels)) == 1
    if column.is_numeric:  # a measurement may recur by chance, and a run's number always does
        counts_runs = set(values) <= {str(number) for number in range(len(set(values)) + 1)}
        is_clear = recurring == 1 and not counts_runs
        is_in_doubt = (tells_rows_apart and recurring > _MOST) or (cannot_recur and "".join(values).isdigit())
    else:
        is_clear = all(values) and recurring > (_NEARLY_ALL if role is Role.NOTE else _MOST)
        has_merged_cells = tells_rows_apart and values[0] != "" and "" in values
        is_in_doubt = recurring > 0 or cannot_recur or has_merged_cells
    if tells_rows_apart and is_clear:
        return True
    if is_in_doubt and role is not Role.NOTE:
        heading = tables.shortened(column.heading)
        examples = tables.shortened(", ".join(filter(None, dict.fromkeys(values))))
        raise UsageError(
            f"{table.path}: does the column '{heading}' ({examples}) say what was run, or only mark repeats?\n"
            f"Choose with --workload '{heading}' or --ignore '{heading}'."
        )
    return False


def _in_one_spelling(cells: list[str]) -> list[str]:
    """Return each cell as most rows spell it, so that "harbour" is no other game than "Harbour"."""
    usual: dict[str, str] = {}
    for cell, _ in collections.Counter(cells).most_common():
        usual.setdefault(_plain(cell), cell)
    return [usual[_plain(cell)] for cell in cells]


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")
