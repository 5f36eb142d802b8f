"""Results under the real driver, against the same driver with -D LATER or with the fault-injecting layer."""

import os
import shutil
import subprocess
import sys

import msgspec
import pytest

from interop.gate.captures import checking, leeway, records, reproducer
from interop.gate.captures.records import Reason
from interop.gate.captures.replayer import Replayer
from tests.gate.captures.conftest import LIMIT_SECONDS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def captures(capture_program, earlier):
    status, kernels = capture_program("results.py")
    assert status == 0
    assert {checking.record(earlier, kernel.capture) for kernel in kernels} == {None}
    return {kernel.name: kernel.capture for kernel in kernels}


@pytest.fixture(scope="module")
def later(one_opencl):
    with Replayer(one_opencl, LIMIT_SECONDS, options="-D LATER") as replayer:
        yield replayer


@pytest.fixture
def faulty(injected, one_opencl):
    def variables(*fault, **details):
        return one_opencl | {name: str(value) for name, value in injected(*fault, **details).items() if value}

    return variables


def altered(capture, folder, **changes):
    copy = shutil.copytree(capture, folder / "altered")
    launch = records.read(copy / records.LAUNCH, records.Launch)
    records.write(copy / records.LAUNCH, msgspec.structs.replace(launch, **changes))
    return copy


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("in_bytes", "same", None),
        ("append", "same", None),
        ("last_wins", "unchecked", Reason.NOT_REPEATABLE),
        ("chaos", "unchecked", Reason.SENSITIVE),
        ("idle", "unchecked", Reason.NO_OUTPUT),
    ],
)
def test_what_opencl_leaves_to_the_driver_is_no_fault(captures, earlier, later, name, status, reason):
    result = checking.check(later, captures[name], earlier)
    assert (result.status, result.reason) == (status, reason)


def test_the_reproducer_does_not_compare_what_was_excused(captures, earlier, later, tmp_path):
    checking.check(later, captures["chaos"], earlier)
    assert records.EXPECTED not in reproducer.write(captures["chaos"], tmp_path)


def test_a_new_nan_is_a_fault(captures, earlier, later):
    wrong = checking.check(later, captures["new_nan"], earlier).wrong
    assert (wrong.argument, wrong.index, wrong.found, wrong.count) == ("to", 7, "nan", 1)


def test_the_order_of_work_items_excuses_no_new_nan(captures, earlier, later):
    assert checking.check(later, captures["nan_wins"], earlier).wrong.found == "nan"


def test_rounding_excuses_no_single_element_of_a_hash_of_floats(captures, earlier, later):
    assert checking.check(later, captures["hash"], earlier).wrong.index == 7


def test_a_kernel_with_no_floating_point_must_be_exact(captures, earlier, later):
    assert checking.check(later, captures["sums"], earlier).wrong.found == "5000000001"


def test_a_result_that_varies_only_under_the_later_driver_is_left_in_doubt(
    captures, earlier, later, monkeypatch
):
    leeway.of(captures["new_nan"], earlier)
    monkeypatch.setattr(leeway, "repeats", lambda *arguments: False)
    assert checking.check(later, captures["new_nan"], earlier).reason is Reason.UNCONFIRMED


def test_unwritten_output_is_found_against_a_baseline_though_the_buffer_held_the_right_result(
    captures, earlier, later
):
    assert checking.check(later, captures["unwritten"], None).reason is Reason.UNCONFIRMED
    checking.record(earlier, captures["unwritten"], for_baseline=True)
    detail = checking.check(later, captures["unwritten"], None).detail
    assert detail == "element 200 of `to` (int) is left at 0 and was 201; 56 of 256 differ"


def test_a_crash_is_a_fault_and_loses_no_other_kernel(captures, earlier, faulty):
    with Replayer(faulty("crash", kernel="new_nan"), LIMIT_SECONDS) as crashing:
        crashed, other = (checking.check(crashing, captures[name], earlier) for name in ("new_nan", "twice"))
    assert (crashed.status, crashed.detail) == ("different", "its replay crashed (Segmentation fault)")
    assert other.status == "same"


def test_a_work_group_that_is_too_large_for_the_device_is_no_fault(captures, earlier, tmp_path):
    capture = altered(captures["twice"], tmp_path, global_size=[2**20], local_size=[2**20])
    assert checking.check(earlier, capture, earlier).reason is Reason.OTHER_DEVICE


def test_a_failed_build_is_a_fault_only_if_the_source_was_meant_for_such_a_device(
    captures, earlier, faulty, tmp_path
):
    device = msgspec.structs.replace(earlier.device(captures["twice"]), platform="Another")
    with Replayer(faulty("build"), LIMIT_SECONDS) as failing:
        own = checking.check(failing, captures["twice"], earlier)
        foreign = checking.check(failing, altered(captures["twice"], tmp_path, device=device), earlier)
    assert (own.status, own.detail, own.quote) == (
        "different",
        "it does not build",
        "injected by the fault layer",
    )
    assert foreign.reason is Reason.OTHER_DEVICE


def test_the_reproducer_shows_a_wrong_value_with_nothing_installed(captures, one_opencl, faulty, tmp_path):
    reproducer.write(captures["twice"], tmp_path / "reproduce")

    def run(variables):
        command = [sys.executable, "-I", "-S", "reproduce/run"]
        return subprocess.run(
            command, env=os.environ | variables, cwd=tmp_path, capture_output=True, text=True
        )

    right, wrong, absent = (
        run(one_opencl),
        run(faulty("wrong", amount=1)),
        run({"OCL_ICD_VENDORS": str(tmp_path)}),
    )
    assert (right.returncode, wrong.returncode, absent.returncode) == (0, 1, 2)
    assert " ms\n" in right.stdout
    assert "in to, element 0 is 0.275000006 and was 0.200000003" in wrong.stdout
