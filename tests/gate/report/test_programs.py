"""What the reports and the history say of a program with no frames, from made-up runs."""

import csv
import json
import re

import pytest
from msgspec.structs import replace

from interop.gate.analysis import history
from interop.gate.analysis.comparison import compare
from interop.gate.report import exports, markdown, verdict
from interop.gate.report import history as history_report
from interop.gate.results.commands import Printed
from interop.gate.results.kernels import Kernel, KernelSample, Replayed
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Measurement, Sample, Workload
from tests.gate.report.pages import HOSTILE, comparison_page, history_page_of
from tests.runs import run

NOISE = (0.998, 1, 1.002, 1)
OF_FRAMES = re.compile(r"FPS|1% low|[Ff]rame (time|ms)|[Pp]icture")


def kernel(name, ms, launches=10, **fields):
    samples = [KernelSample(ms * factor) for factor in NOISE]
    return replace(
        Kernel(name, name, launches, capture=name, result=Replayed.SAME, samples=samples), **fields
    )


def program(seconds=6, median_ms=2, unit=Unit.RUNS, printed=None, **median):
    samples = [
        Sample(1, seconds * factor, printed and Printed(printed * factor, 1e-4), start_ms=5)
        for factor in NOISE
    ]
    kernels = [
        kernel("median", median_ms, **median),
        kernel("blur", 5),
        kernel("tiny", median_ms / 1000),
        kernel(HOSTILE, 1, result=Replayed.UNCHECKED, detail="it uses SVM"),
    ]
    workload = Workload("filters", lap_frames=1, unit=unit)
    return Measurement("filters", "program:filters", workload, samples=samples, kernels=kernels)


def visible(page):
    return " ".join(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", " ", page).split())


def reports(before, after, folder):
    comparison = compare([before], [after])
    page = visible(comparison_page(before, after, folder))
    return "\n".join(verdict.comparison_lines(comparison)), markdown.document(comparison), page


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ({}, {"seconds": 12}, "a run went from 6.00 s to 12.0 s, so speed fell by 50.0%"),
        (
            {"seconds": 0.002, "unit": Unit.STEPS},
            {"seconds": 0.004, "unit": Unit.STEPS},
            "went from 2.00 ms to 4.00 ms, so speed fell by 50.0%",
        ),
        (
            {"printed": 0.0125, "unit": Unit.PRINTED_LOWER},
            {"printed": 0.025, "unit": Unit.PRINTED_LOWER},
            "went from 0.0125 to 0.025, so speed fell by 50.0%",
        ),
    ],
)
def test_no_report_of_a_program_without_frames_speaks_of_them(tmp_path, before, after, words):
    runs = run(program(**before)), run(program(**after), label="2.0", hours=1)
    texts = reports(*runs, tmp_path)
    assert all(words in text for text in texts)
    found = history.build(runs)
    others = [
        "\n".join(verdict.run_lines(runs[0])),
        "\n".join(history_report.lines(found, with_tables=True)),
        visible(history_page_of(runs)),
        exports.as_github_benchmark(found),
        repr(verdict.as_tests(compare(runs[:1], runs[1:]), runs[1], False)),
    ]
    assert [OF_FRAMES.findall(text) for text in (*texts, *others)] == [[]] * 8


def test_each_report_shows_the_kernels(tmp_path):
    for text in reports(run(program()), run(program(median_ms=14), label="2.0", hours=1), tmp_path):
        assert re.search(r"median[ |▼&nbsp;]+regressed[ |]+2.00[ |]+14.0[ |]+-85.7%", text)
        assert re.search(r"tiny[ |]+0.002[ |]+0.014", text)
        assert "it uses SVM" in text


def test_a_history_finds_a_step_that_only_a_kernel_shows():
    runs = [
        run(program(median_ms=ms), label=f"{index}.0", hours=index) for index, ms in enumerate([2, 2, 14, 14])
    ]
    found = history.build(runs)
    outcome, reason, _ = history_report.conclusion(found)
    assert outcome == "regressed"
    assert re.fullmatch(
        r"filters, kernel median: speed fell by 85.7% .* at 2.0, .* 2.00 ms to 14.0 ms.", reason
    )
    assert [change["kernel"] for change in history_report.as_json(found)["change_points"]] == ["median"]
    rows = [
        row for row in csv.DictReader(exports.as_csv(found).splitlines()) if row["scene"].endswith("median")
    ]
    assert [(round(float(row["value"])), row["unit"]) for row in rows[1:3]] == [
        (2, "ms a launch"),
        (14, "ms a launch"),
    ]
    assert "filters/median" in json.loads(exports.as_bencher(found))
    assert history_report.conclusion(found.with_notes(found.acceptances("2.0", "known")))[0] == "pass"


def test_a_step_in_a_kernel_whose_source_changed_is_unconfirmed():
    runs = [run(program()), run(program(median_ms=14, key="other"), label="2.0", hours=1)]
    assert history_report.conclusion(history.build(runs))[0] == "inconclusive"


def test_a_history_finds_where_results_went_wrong_and_right_again():
    results = [Replayed.SAME, Replayed.DIFFERENT, Replayed.DIFFERENT, Replayed.SAME]
    runs = [
        run(program(result=result), label=f"{index}.0", hours=index) for index, result in enumerate(results)
    ]
    changes = history.build(runs).check_changes
    assert [(change.check, change.label, change.after) for change in changes] == [
        ("filters/results", "1.0", "wrong-result"),
        ("filters/results", "3.0", "pass"),
    ]
    assert history_report.conclusion(history.build(runs[:3]))[0] == "broken"


def test_a_history_with_one_label_has_compared_nothing():
    assert history_report.conclusion(history.build([run(), run(hours=1)]))[0] == "inconclusive"
