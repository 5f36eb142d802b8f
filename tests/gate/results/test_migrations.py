"""What earlier releases held only as wording, or not at all, becomes a field as a file is read."""

import pytest

from interop.gate.analysis import history
from interop.gate.results import baseline
from interop.gate.results.run import CheckResult
from interop.gate.results.store import Store, read_run
from interop.sharing.checks import Status
from tests.runs import run, scene


@pytest.fixture(params=["run file", "store", "baseline"])
def reread(request, tmp_path):
    def reread(stored):
        if request.param == "baseline":
            baseline.accept(tmp_path / "baseline.json", stored)
            return baseline.read(tmp_path / "baseline.json")[-1]
        path = Store(tmp_path, print).add(stored)
        return read_run(path) if request.param == "run file" else Store(tmp_path, print).runs()[-1]

    return reread


def test_a_check_that_was_not_determined(reread):
    checks = [
        CheckResult("a", Status.TIMEOUT, "not determined: slow"),
        CheckResult("b", Status.TIMEOUT, "hung"),
    ]
    assert [check.undetermined for check in reread(run(checks=checks)).checks] == [True, False]


@pytest.mark.parametrize(("profile", "base_label"), [("new", "Mesa 25"), ("other", "")])
def test_a_label_that_ends_in_its_profile(reread, profile, base_label):
    assert reread(run(label="Mesa 25 (new)", profile=profile)).base_label == base_label


def test_the_table_that_a_row_came_from(reread):
    assert reread(run(scene(detail="a row of fps.csv"), source="table")).source_file == "fps.csv"


def test_only_a_programs_peak_memory_was_the_high_water_mark(reread):
    stored = reread(run(scene(), scene(name="game", spec="program:game")))
    assert [measured.memory_version for measured in stored.scenes] == [1, 2]


def test_a_run_that_did_not_record_its_data_files_joins_the_first_series_that_did(tmp_path):
    store = Store(tmp_path, print)
    for hours, inputs in enumerate(["", "first", "second"]):
        store.add(run(scene(inputs=inputs), label=str(hours), hours=hours))
    found = history.build(store.runs())
    assert [[point.label for point in series.points] for series in found.series] == [["0", "1"], ["2"]]
