"""Markdown, JUnit and the terminal, through their parsers."""

from xml.etree import ElementTree

from markdown_it import MarkdownIt

from interop.gate.analysis.comparison import compare
from interop.gate.report import html, junit, markdown, verdict
from interop.gate.results.run import CheckResult
from interop.sharing.checks import Status
from tests.gate.report.pages import HOSTILE, hostile_runs
from tests.runs import run, scene


def test_markdown_junit_and_the_terminal_keep_text_as_text(tmp_path):
    sides = hostile_runs()
    comparison = compare([sides[0]], [sides[1]])
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown.document(comparison))
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} == {"text"}
    assert any(token.content.replace("\u2060", "") == HOSTILE.replace("\x1b", " ") for token in inline)
    junit.write(tmp_path / "a.xml", HOSTILE, verdict.as_tests(comparison, sides[1], False))
    assert ElementTree.parse(tmp_path / "a.xml").find(".//testcase").get("name") == HOSTILE.replace(
        "\x1b", "?"
    )
    assert "\x1b" not in "\n".join(verdict.comparison_lines(comparison))


def test_a_page_sets_our_commands_as_code_and_keeps_a_users_backticks():
    text = html.breakable("`a<b` needs `interop check --accept`")
    assert text == "`a&lt;b` needs <code>interop</code> <code>check</code> <code>--accept</code>"


def test_junit_skips_only_the_checks_that_failed_before():
    known, new = CheckResult("a/known", Status.ERROR), CheckResult("a/new", Status.ERROR)
    after = run(checks=[known, new])
    tests = verdict.as_tests(compare([run(checks=[known])], [after]), after, False)
    assert [(test.name, test.status) for test in tests[:2]] == [("a/known", "skip"), ("a/new", "error")]


def test_each_scene_that_did_not_pass_is_explained_once():
    comparison = compare([run(scene(name="a"), scene(name="b"))], [run(scene(500, "a"), scene(400, "b"))])
    for report in ("\n".join(verdict.comparison_lines(comparison)), markdown.document(comparison)):
        assert [report.count(f"FPS fell by {loss}.0%") for loss in (50, 60)] == [1, 1]
