"""The other columns of a table of FPS: which of them say what was run, and which only mark repeats."""

import collections
import enum
import functools
import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from interop.errors import UsageError
from interop.gate.results.logs import frames
from interop.system.tables.dialect import excerpt
from interop.system.tables.numbers import is_number
from interop.system.tables.table import Table

_MAX_ROWS, _NEARLY_ALL_ROWS = 0.5, 0.9


class _Role(enum.Enum):
    NAME = enum.auto()  # of a game or a benchmark
    SETTING = enum.auto()
    UNUSED = enum.auto()  # it marks repeats, or is another measurement
    NOTE = enum.auto()


# Headings, as words in lower case.
_REPEAT_HEADING = (
    r"((test|bench\w*) )?(run|trial|rep|repeat|repetition|pass|iter|iteration|attempt|sample|round|take|try"
    r"|(durch)?lauf|durchgang|versuch|messung|essai|intento|прогон|запуск)"
    r"( ?(#|id|no|nr|num|number|index))?|#|no|nr|id|index|row|unnamed \d+|"
)
_DATE_OR_TESTER_HEADING = r".*\b(date|day|timestamp|datetime|when)\b.*|(tested )?by|tester|author|user"
_NOTE_HEADING = r"notes?|comments?|remarks?|commit|hash|link|url|file|log|status"
_NAME_HEADING = (
    r"(game|title|bench(mark)?|test|app(lication)?|program|workload|demo|map|level)( name| title)?"
)
_SETTING_HEADING = (
    r"(\w+ )?(res|resolution|width|height|preset|quality|settings?|api|renderer|backend|mode|upscal\w+|dlss|fsr"
    r"|xess|rt|ray ?tracing|msaa|aa|v ?sync|frame ?gen\w*|fg|scale|cap|limit)|gpu|card|cpu|machine"
)
_MEASUREMENT_HEADING = (
    r"min|max|median|frames|.*(%|\b(fps|lows?|p\d+|percentile|std\w*|ms|\w*time|latency|temp\w*|power|watts?"
    r"|load|usage|v?ram|score|duration)\b).*"
)
_CAP_HEADING = r"v ?sync|(fps|frame|frame ?rate) (cap|limit)"
# Cells, in any letter case.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?.*|\d\d?([-/.])\d\d?\1(19|20)\d\d.*|\d\d?/\d\d?/\d\d|\d\d?:\d\d.*"
    rf"|\d\d?[-. ]+{_MONTH}([-, ]+\d+.*)?|{_MONTH} \d\d?, \d+.*"
)
_SWITCH = "on|off|yes|no|true|false|enabled|disabled"
_RESOLUTION = r"\d{3,5} ?[x×] ?\d{3,5}|\d{3,4}p|[248]k"
_NO_CAP = r"|-|0|off|no|none|false|disabled|unlimited|uncapped"
# A column has the role of the first rule that its heading and all its cells match.
_RULES = (
    (_Role.UNUSED, _REPEAT_HEADING, r"\D{0,9}\d\d?|[a-z]|first|second|third|fourth|fifth|\d(st|nd|rd|th)"),
    (_Role.UNUSED, _DATE_OR_TESTER_HEADING, ".*"),
    (_Role.NOTE, _NOTE_HEADING, ".*"),
    (_Role.NAME, _NAME_HEADING, ".*"),
    (_Role.SETTING, _SETTING_HEADING, ".*"),
    (_Role.UNUSED, _MEASUREMENT_HEADING, r"[-+]?[\d.,]+ ?\S{0,3}|-|n/?a"),
    (_Role.UNUSED, ".*", rf"{_DATE}|(run|trial|pass|#) ?#?\d+"),
    (
        _Role.SETTING,
        ".*",
        rf"{_RESOLUTION}|{_SWITCH}|low|medium|high|very high|ultra|(dx|d3d) ?\d+|vulkan|opengl",
    ),
)


@dataclass(frozen=True)
class RowWorkload:
    """What one row measured."""

    names: tuple[str, ...]  # such as its game
    variant: tuple[str, ...]  # the settings that tell it from the other rows of its label and names
    settings: dict[str, str]
    is_capped: bool


@dataclass(frozen=True)
class _Column:
    index: int
    heading: str
    cells: list[str]

    @functools.cached_property
    def is_numeric(self) -> bool:
        return all(map(is_number, set(self.cells) - {"", "-", "NA"}))

    @functools.cached_property
    def role(self) -> _Role | None:
        cells = set(self.cells) - {""}
        for role, heading_pattern, cell_pattern in _RULES:
            cells_match = (re.fullmatch(cell_pattern, cell, re.IGNORECASE) for cell in cells)
            if re.fullmatch(heading_pattern, _words(self.heading)) and all(cells_match):
                return role
        return None

    def varies_within(self, groups: Sequence[object]) -> bool:
        """Return whether any rows of one group differ in this column. `groups` has each row's group."""
        return len(set(zip(groups, self.cells, strict=True))) > len(set(groups))

    def name_part(self, row: int) -> str:
        """Return a cell as a part of a scene's name, with its heading if it says nothing alone."""
        cell = self.cells[row]
        needs_heading = is_number(cell) or re.fullmatch(_SWITCH, cell, re.IGNORECASE)
        return f"{self.heading} {cell}" if needs_heading else cell

    def setting(self, row: int) -> tuple[str, str]:
        """Return a setting's name and value in one spelling, so that tables and logs can be compared."""
        name, value = _words(self.heading), _normalise(self.cells[row])
        if name in ("res", "resolution"):
            return "resolution", frames.resolution_setting(value).get("resolution", value)
        return name, value


def read(
    table: Table, used_indices: Collection[int], options: frames.ImportOptions
) -> tuple[list[RowWorkload], list[int]]:
    """Return each row's workload, and the indices of the columns that gave it."""
    others = [
        _Column(index, table.header.headings[index].text, _unify_spelling(cells))
        for index, cells in table.columns.items()
        if index not in used_indices and any(map(str.strip, cells))
    ]
    chosen = _find_columns(table, others, options.workload_columns)
    ignored = _find_columns(table, others, options.ignored_columns)
    columns = [
        column
        for column in others
        if column in chosen or (column not in ignored and _describes_workload(table, column))
    ]
    names = [column for column in columns if column.role is not _Role.SETTING and not column.is_numeric]
    settings = [column for column in columns if column not in names]
    groups = list(
        zip(table.texts("label"), table.texts("scene"), *(column.cells for column in names), strict=True)
    )
    varying = [column for column in settings if column.varies_within(groups)]
    caps = [column for column in settings if re.fullmatch(_CAP_HEADING, _words(column.heading))]
    workloads = [
        RowWorkload(
            names=tuple(column.name_part(row) for column in names if column.cells[row]),
            variant=tuple(column.name_part(row) for column in varying if column.cells[row]),
            settings=dict(column.setting(row) for column in settings),
            is_capped=any(not re.fullmatch(_NO_CAP, column.cells[row], re.IGNORECASE) for column in caps),
        )
        for row in range(len(table))
    ]
    return workloads, [column.index for column in columns]


def is_note(heading: str) -> bool:
    return bool(re.fullmatch(_NOTE_HEADING, _words(heading)))


def _find_columns(table: Table, columns: Sequence[_Column], headings: Sequence[str]) -> list[_Column]:
    wanted = {heading.strip().lower() for heading in headings}
    if missing := wanted - {column.heading.lower() for column in columns}:
        listed = ", ".join(excerpt(column.heading) for column in columns) or "none"
        raise UsageError(
            f"{table.file.path} has no column {min(missing)!r} to choose. Its other columns: {listed}."
        )
    return [column for column in columns if column.heading.lower() in wanted]


def _describes_workload(table: Table, column: _Column) -> bool:
    """Decide by the column's role, or else by whether its values recur from label to label."""
    role, cells, labels = column.role, column.cells, table.texts("label")
    if role is _Role.NAME and "" in cells:
        raise table.error(f"{excerpt(column.heading)} is empty. Fill it in.", cells.index(""))
    if role is _Role.SETTING or (role is _Role.NAME and not column.is_numeric):
        return True
    if role is _Role.UNUSED or len(set(cells)) == 1:
        return False
    label_counts = collections.Counter(cell for cell, _ in set(zip(cells, labels, strict=True)) if cell)
    recurring_share = sum(label_counts[cell] > 1 for cell in cells) / len(cells)
    tells_rows_apart = column.varies_within(list(zip(labels, table.texts("scene"), strict=True)))
    cannot_recur = tells_rows_apart and len(set(labels)) == 1
    if column.is_numeric:  # a measurement may recur by chance, and a run's number always does
        counts_runs = set(cells) <= {str(number) for number in range(len(set(cells)) + 1)}
        recurs = recurring_share == 1 and not counts_runs
        could_be_ids = cannot_recur and "".join(cells).isdigit()
        is_ambiguous = could_be_ids or (tells_rows_apart and recurring_share > _MAX_ROWS)
    else:
        recurs = all(cells) and recurring_share > (_NEARLY_ALL_ROWS if role is _Role.NOTE else _MAX_ROWS)
        has_merged_cells = tells_rows_apart and cells[0] != "" and "" in cells
        is_ambiguous = recurring_share > 0 or cannot_recur or has_merged_cells
    if tells_rows_apart and recurs:
        return True
    if is_ambiguous and role is not _Role.NOTE:
        heading, examples = excerpt(column.heading), excerpt(", ".join(filter(None, dict.fromkeys(cells))))
        raise table.error(
            f"does the column '{heading}' ({examples}) say what was run, or only mark repeats?\n"
            f"Choose with --workload '{heading}' or --ignore '{heading}'."
        )
    return False


def _words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.findall(r"[^\W_]+|[%#]", spaced.lower()))


def _unify_spelling(cells: list[str]) -> list[str]:
    """Return each cell as most rows spell it, so that "harbour" is the same game as "Harbour"."""
    spellings: dict[str, str] = {}
    for cell, _ in collections.Counter(map(str.strip, cells)).most_common():
        spellings.setdefault(_normalise(cell), cell)
    return [spellings[_normalise(cell)] for cell in cells]


def _normalise(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".")
