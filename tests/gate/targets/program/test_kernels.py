"""A program's kernels through the commands, on a real driver. A fault-injecting layer makes one slow or wrong."""

import json
import shutil
import subprocess

import pytest

from tests.commands import interop_json
from tests.gate.targets.program.conftest import SOURCES

pytestmark = pytest.mark.slow
BRIEFLY = ("--budget", 1, "--store", "runs")


@pytest.fixture(scope="module")
def computing(built):
    subprocess.run(["cc", SOURCES / "computing.c", "-o", built / "computing", "-lOpenCL"], check=True)
    return built / "computing"


@pytest.fixture
def project(tmp_path, computing, fault_layer, one_opencl, monkeypatch):
    monkeypatch.setenv("INTEROP_CAPTURES_DIR", str(tmp_path / "captures"))
    faulty = {"OPENCL_LAYERS": str(fault_layer), "FAULT_KERNEL": "spin"}
    profiles = {
        "good": {},
        "wrong": faulty | {"FAULT": "wrong", "FAULT_AMOUNT": 1},
    }
    lines = ["[programs.spinner]", f"command = {json.dumps([str(computing), 'fixed'])}"]
    for name, env in profiles.items():
        lines += [
            f"[drivers.{name}.env]",
            *(f"{key} = {json.dumps(value)}" for key, value in (env | one_opencl).items()),
        ]
    (tmp_path / "interop.toml").write_text("\n".join(lines))
    return tmp_path


def assert_spin_is_wrong(result):
    (scene,) = result["scenes"]
    assert (scene["verdict"], scene["results"]) == ("broken", "different")
    assert (scene["cause"]["culprit"]["kind"], scene["cause"]["culprit"]["name"]) == ("kernel", "spin")
    assert "elements of `values` differ, and the first is element" in result["reason"]


def test_a_wrong_kernel_is_broken_live_and_its_stored_runs_hold_no_source_or_data(project):
    result = interop_json("compare", "good", "wrong", "--scene", "spinner", *BRIEFLY, code=1, cwd=project)
    assert_spin_is_wrong(result)
    (values,) = [remark for remark in result["remarks"] if " and was " in remark]
    wrong_value = values.partition(" and was ")[0].split()[-1]
    for file in (project / "runs").glob("*.json"):
        text = file.read_text()
        assert not any(
            private in text for private in ("get_global_id", f"is {wrong_value} ", str(project / "captures"))
        )


def test_a_baseline_and_a_later_bench_share_captures_until_those_are_gone(project):
    check = ("check", "spinner", *BRIEFLY, "--driver")
    accepted = interop_json(*check, "good", "--accept", "--on-inconclusive=pass", cwd=project)
    assert "get_global_id" not in (project / "interop-baseline.json").read_text()
    assert_spin_is_wrong(interop_json(*check, "wrong", code=1, cwd=project))

    benched = interop_json("bench", "spinner", "--driver", "wrong", *BRIEFLY, cwd=project)
    shutil.rmtree(project / "captures")
    runs = accepted["runs"][-1], benched["path"]
    assert_spin_is_wrong(interop_json("compare", *runs, *BRIEFLY[2:], code=1, cwd=project))

    # No load can make a loss of this threshold.
    result = interop_json(*check, "wrong", "--threshold", 99, code=3, cwd=project)
    assert "captures of spin were not on this machine" in result["reason"]
