"""Captures of a real program, replayed under the real driver."""

import signal

import numpy as np
import pytest

from interop.gate.captures import records
from interop.gate.captures.records import Reason

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kernels(capture_program):
    status, found = capture_program("arguments.py", INTEROP_PROBE_CAPTURE_BYTES=f"{2**20} {2**30}")
    assert status == -signal.SIGKILL  # so it got its own results right, and did not hang
    return found


def named(kernels, name):
    (kernel,) = (kernel for kernel in kernels if kernel.name == name)
    return kernel


def test_sub_buffers_overlap_as_they_did_and_a_clone_keeps_its_arguments(kernels, earlier):
    expected = np.arange(1024, 4096, dtype=np.int32)
    expected[1028:1036] *= -3
    assert earlier.run(named(kernels, "overlap").capture) == {0: expected.tobytes()}


def test_an_image_that_the_host_may_not_read_is_sampled_as_it_was(kernels, earlier):
    pixels = np.arange(48, dtype=np.float32).reshape(3, 4, 4)
    assert earlier.run(named(kernels, "sample").capture) == {1: pixels[[1, 2, 2]][:, [1, 2, 3, 3]].tobytes()}


def test_inputs_are_read_after_the_events_that_the_launch_waits_for(kernels, earlier):
    assert earlier.run(named(kernels, "gated").capture) == {1: np.full(8, 42, np.int32).tobytes()}


def test_the_launch_that_holds_the_time_is_the_one_that_is_kept(kernels):
    spin = named(kernels, "spin")
    assert spin.launches == 16
    assert spin.device_ms > 0
    turns = records.read(spin.capture / records.LAUNCH, records.Launch).arguments[1]
    assert bytes.fromhex(turns.value) == np.int32(10_000_000).tobytes()


def test_a_launch_that_cannot_be_captured_has_its_reason(kernels):
    reasons = {kernel.name: kernel.unchecked.reason for kernel in kernels if not kernel.capture}
    assert reasons == {"large": Reason.TOO_LARGE, "shared": Reason.SVM, "add": Reason.BINARY_ONLY}


def test_included_linked_and_cached_programs_build_from_their_folders_alone(kernels, earlier):
    captures = [kernel.capture for kernel in kernels if kernel.name == "add" and kernel.capture]
    assert sorted(np.frombuffer(earlier.run(capture)[0], np.int32)[0] for capture in captures) == [1, 3, 6]
    assert not any("/" in (capture / records.LAUNCH).read_text() for capture in captures)
