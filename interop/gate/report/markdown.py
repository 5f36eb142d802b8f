"""A comparison as Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterator, Sequence

from interop.gate.analysis.comparison import Comparison
from interop.gate.report import verdict

# A backslash does not stop GitHub from making links and mentions of these, but a word joiner after them does.
_LINKED = re.compile(r"@|#(?=\d)|:(?=//|\w+:)|(?<=www)\.")
_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])|^[-+#=](?=[ #])|(?<=^\d)[.)](?= )")


def text(raw: str) -> str:
    """What a driver or a user wrote, as nothing but text."""
    plain = verdict.printable(raw).strip().replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _LINKED.sub("\\g<0>\u2060", _MARKUP.sub(r"\\\g<0>", plain))


def _table(rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    rule = ["---" if place < text_columns else "---:" for place in range(len(rows[0]))]
    for cells in (rows[0], rule, *([*map(text, row)] for row in rows[1:])):
        yield f"| {' | '.join(cells)} |"
    yield ""


def document(comparison: Comparison) -> str:
    lines = [f"## interop: {comparison.verdict}", "", text(comparison.reason), ""]
    if comparison.before:
        lines += [f"- Before: {text(comparison.before)}", f"- After: {text(comparison.after)}", ""]
    if comparison.scenes:
        lines += _table([verdict.SCENE_HEADER, *map(verdict.scene_row, comparison.scenes)], 2)
    if rows := verdict.metric_rows(comparison):
        lines += _table(rows, 2)
    for each in comparison.scenes:
        if each.cause and each.cause.stages:
            lines += [
                f"### Where the time went in {text(each.scene)}",
                "",
                *_table(verdict.stage_rows(each.cause), 1),
                verdict.cause_note(each, each.cause),
                "",
            ]
    for heading, notes in verdict.notes(comparison).items():
        lines += [f"### {heading}", "", *(f"- {text(note)}" for note in notes), ""]
    return "\n".join(lines)
