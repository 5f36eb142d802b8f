"""A comparison as Markdown, for a pull request or a job's summary."""

import re
from collections.abc import Iterator, Sequence

from interop.gate.analysis.comparison import Comparison
from interop.gate.report import verdict

# A backslash does not stop GitHub from making links and mentions of these, but a word joiner after them does.
_LINKED = re.compile(r"@|#(?=\d)|:(?=//|\w+:)|(?<=www)\.")
_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])|^[-+#=](?=[ #])|(?<=^\d)[.)](?= )")


def text(raw: str) -> str:
    """Escape what a driver or a user wrote, so that it shows as nothing but text."""
    plain = verdict.printable(raw).strip().replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _LINKED.sub("\\g<0>\u2060", _MARKUP.sub(r"\\\g<0>", plain))


def table(rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    rule = ["---" if column < text_columns else "---:" for column in range(len(rows[0]))]
    for cells in (rows[0], rule, *([*map(text, row)] for row in rows[1:])):
        yield f"| {' | '.join(cells)} |"
    yield ""


def document(comparison: Comparison) -> str:
    lines = [f"## interop: {comparison.verdict}", "", text(comparison.reason), ""]
    if comparison.before:
        lines += [f"- Before: {text(comparison.before)}", f"- After: {text(comparison.after)}", ""]
    for section in verdict.sections(comparison):
        if section.heading:
            lines += [f"### {text(section.heading)}", ""]
        if section.rows:
            lines += table(section.rows, section.text_columns)
        if section.lines:
            lines += [*(f"{'' if section.rows else '- '}{text(line)}" for line in section.lines), ""]
    return "\n".join(lines)
