import json

import pytest

from interop.gate.results.store import Store
from tests.cli.in_process import interop
from tests.commands import assert_refused
from tests.runs import run, scene


@pytest.fixture
def stored(tmp_path):
    return Store(tmp_path / "captures/runs", print).add(run(scene([100] * 4), label="one"))


def test_bencher_gets_both_versions_of_its_format(tmp_path, stored):
    assert interop("history", "--bencher", "0.json", "--bencher-v1", "1.json", cwd=tmp_path).returncode == 0
    ((name, measures),) = json.loads((tmp_path / "0.json").read_text()).items()
    assert measures["throughput"]["value"] == pytest.approx(100)
    assert json.loads((tmp_path / "1.json").read_text()) == {name: [{"measures": measures}]}


def test_an_output_replaces_no_run_and_no_other_output(tmp_path, stored):
    before = stored.read_bytes()
    assert_refused(interop("history", "--bencher-v1", stored, cwd=tmp_path), 2, "store")
    assert_refused(interop("history", "--csv", "a", "--html", "./a", cwd=tmp_path), 2, "--csv", "--html")
    assert stored.read_bytes() == before
    assert not (tmp_path / "a").exists()
