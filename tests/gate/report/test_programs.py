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
from interop.gate.results.compiled import Compiled
from interop.gate.results.kernels import Kernel, KernelSample, Replayed
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Measurement, Phase, Sample, StepKind, Workload
from tests.gate.report.pages import HOSTILE, comparison_page, history_page_of
from tests.runs import run, scene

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
    return " ".join(re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>|&nbsp;", " ", page).split())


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
        assert re.search(r"median[ |▼]+regressed[ |]+2.00[ |]+14.0[ |]+-85.7%", text)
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


def in_phases(*rates, start_frames=0):
    """Return a program whose phases have these FPS. Where each starts differs a little from watch to watch."""
    *earlier, last = (
        scene(
            fps,
            "game",
            spec="program:game",
            phase=Phase(number, len(rates), 5 * number - 5, 5 * number, 15),
            workload=Workload("game", {"start": {"frames": start_frames + number}}, lap_frames=4),
        )
        for number, fps in enumerate(rates, start=1)
    )
    return replace(last, phases=earlier)


def test_each_report_shows_the_phases_and_explains_those_that_lost(tmp_path):
    before, after = run(in_phases(100, 200, 300)), run(in_phases(50, 80, 300), label="2.0", hours=1)
    for text in reports(before, after, tmp_path):
        assert re.search(r"phase 3 of 3 \(from 10 s\)\W+pass[ |]+300.0[ |]+300.0", text)
        assert ["FPS fell by 50.0%" in text, "FPS fell by 60.0%" in text] == [True, True]
    assert "game, phase 2 of 3 (from 5 s)" in "\n".join(verdict.run_lines(after))


def test_a_history_finds_a_step_in_an_earlier_phase():
    runs = [
        run(in_phases(fps, 300, start_frames=index), label=f"{index}.0", hours=index)
        for index, fps in enumerate([100, 100, 50, 50])
    ]
    found = history.build(runs)
    assert [(series.scene, len(series.points)) for series in found.series] == [
        ("game/phase 1", 4),
        ("game", 4),
    ]
    assert history_report.conclusion(found)[1].startswith("game/phase 1: FPS fell by 50.0%")


def test_each_report_shows_what_the_compilers_made_of_the_culprit(tmp_path):
    before = run(program(compiled=Compiled(registers=64, spill_store_bytes=0)))
    after = run(program(median_ms=14, compiled=Compiled(registers=24, spill_store_bytes=1320)), hours=1)
    for text in reports(before, after, tmp_path):
        assert re.search(r"Registers[ |]+64[ |]+24[ |\n]+Bytes of spill stores[ |]+0[ |]+1,320", text)


def test_a_history_does_not_judge_the_steps_of_a_program_that_tunes_itself():
    def tuned(signature, seconds):
        samples = [Sample(1, seconds * factor, steps=[StepKind(signature, 1, seconds)]) for factor in NOISE]
        return replace(program(unit=Unit.STEPS), samples=samples, kernels=[])

    found = history.build([run(tuned(1, 1)), run(tuned(2, 1.2), label="2.0", hours=1)])
    outcome, reason, _ = history_report.conclusion(found)
    assert (outcome, "it tunes itself" in reason, list(found.changes())) == ("inconclusive", True, [])
