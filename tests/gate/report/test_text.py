"""Markdown, JUnit and the terminal, through their parsers."""

from xml.etree import ElementTree

from markdown_it import MarkdownIt

from interop.gate.analysis.comparison import compare
from interop.gate.report import junit, markdown, prose, verdict
from tests.gate.report.pages import HOSTILE, hostile_runs


def test_markdown_junit_and_the_terminal_keep_text_as_text(tmp_path):
    sides = hostile_runs()
    comparison = compare([sides[0]], [sides[1]])
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.document(comparison))
    inline = [child for token in tokens for child in token.children or ()]
    assert {each.type for each in inline} == {"text"}
    assert any(each.content.replace("\u2060", "") == HOSTILE.replace("\x1b", " ") for each in inline)
    junit.write(tmp_path / "a.xml", HOSTILE, verdict.as_tests(comparison, sides[1], False))
    assert ElementTree.parse(tmp_path / "a.xml").find(".//testcase").get("name") == HOSTILE.replace(
        "\x1b", "?"
    )
    assert "\x1b" not in "\n".join(verdict.comparison_lines(comparison))


def test_a_page_sets_our_commands_as_code_and_keeps_a_users_backticks():
    text = prose.breakable("`a<b` needs `interop check --accept`")
    assert text == "`a&lt;b` needs <code>interop</code> <code>check</code> <code>--accept</code>"
