"""The verdict on a program's kernels, from made-up replays."""

import pytest
from msgspec.structs import replace

from interop.gate.analysis.comparison import compare
from interop.gate.results.kernels import Kernel, KernelSample, Replayed
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Part, Workload
from tests.runs import ON_CPU, run, scene

STEADY, NOISY = (1, 1.01, 0.99, 1), (1, 1.4, 0.7, 1)
WRONG = {"result": Replayed.DIFFERENT, "detail": "the first is element 7"}


def kernel(name, ms, launches=10, noise=STEADY, **fields):
    samples = [KernelSample(ms * factor) for factor in noise]
    return replace(Kernel(name, name, launches, 0, f"of {name}", Replayed.SAME, samples=samples), **fields)


def program(kernels, fps=100, **fields):
    workload = Workload("wave", unit=Unit.RUNS)
    return scene(fps, kernels=kernels, environment=ON_CPU, workload=workload, **fields)


def live(before, after):
    sides = (side if not isinstance(side, list) else program(side) for side in (before, after))
    return compare(*([run(side, pairing="x", environment=ON_CPU)] for side in sides), threshold_percent=10)


def stored(before, after):
    return compare(
        [run(program(before), environment=ON_CPU)], [run(program(after), hours=5, environment=ON_CPU)]
    )


@pytest.mark.parametrize("judge", [live, stored])
def test_a_slower_kernel_decides_though_the_program_keeps_its_pace(judge):
    found = judge([kernel("blur", 9), kernel("median", 2)], [kernel("blur", 9), kernel("median", 14)])
    (only,) = found.scenes
    assert (found.verdict, only.results, only.change_percent) == ("regressed", "same", pytest.approx(0))
    assert (only.kernels[0].name, only.kernels[0].verdict) == ("median", "regressed")
    assert only.kernels[0].change_percent == pytest.approx(100 / 7 - 100)
    culprit = only.cause.culprit
    assert (culprit.kind, culprit.name, culprit.capture) == ("kernel", "median", "of median")
    assert "7.00 times as long" in found.reason
    assert "slower alone too" in found.reason
    assert "with the same result" in found.reason


@pytest.mark.parametrize(
    ("before_ms", "after_ms", "launches", "verdict"),
    [
        (0.2, 0.8, 10, "pass"),  # it holds under 1% of the time on both sides
        (0.2, 40, 10, "regressed"),  # it has become large
        (0.2, 0.8, 10_000, "regressed"),  # its launches add up
        (0.01, 0.04, 10**6, "pass"),  # that is the cost of a launch, which the program's own time shows
    ],
)
def test_only_a_real_share_of_the_time_decides(before_ms, after_ms, launches, verdict):
    sides = ([kernel("large", 100), kernel("small", ms, launches)] for ms in (before_ms, after_ms))
    assert live(*sides).verdict == verdict


def test_many_even_kernels_all_matter():
    sides = ([kernel(f"k{number}", ms) for number in range(49)] for ms in (1, 2))
    found = live(*sides)
    assert found.verdict == "regressed"
    assert all(row.matters for row in found.scenes[0].kernels)


def test_the_culprit_lost_the_most_time_and_not_the_most_percent():
    found = live([kernel("a", 1), kernel("b", 10)], [kernel("a", 5), kernel("b", 26)])
    culprit = found.scenes[0].cause.culprit
    assert (culprit.name, culprit.share_percent) == ("b", pytest.approx(80))
    assert "Slower too: a" in found.reason


@pytest.mark.parametrize(("after_ms", "verdict"), [(12, "inconclusive"), (10.5, "pass")])
def test_an_uncertain_estimate_past_the_threshold_blocks_a_pass(after_ms, verdict):
    assert live([kernel("blur", 10)], [kernel("blur", after_ms, noise=NOISY)]).verdict == verdict


def test_a_wrong_result_is_broken_however_small_or_fast_the_kernel_is():
    found = live(
        [kernel("large", 100), kernel("pi", 0.02)], [kernel("large", 900), kernel("pi", 0.01, **WRONG)]
    )
    (only,) = found.scenes
    assert (found.verdict, only.results, only.cause.culprit.name) == ("broken", "different", "pi")
    assert "the kernel pi gives a wrong result: the first is element 7" in found.reason


def test_a_result_that_was_wrong_before_too_is_unchecked():
    found = stored([kernel("pi", 1, **WRONG)], [kernel("pi", 1, **WRONG)])
    assert (found.verdict, found.scenes[0].results) == ("pass", "unchecked")


def test_the_headline_says_what_was_not_checked():
    svm = Kernel("svm", "svm", 3, detail="it uses shared virtual memory")
    nothing = live([svm], [svm])
    assert (nothing.verdict, nothing.scenes[0].results) == ("pass", "unchecked")
    assert "Only speed was judged" in nothing.reason
    some = live([kernel("blur", 1), svm], [kernel("blur", 1), svm])
    assert (some.verdict, some.scenes[0].results) == ("pass", "same")
    assert "Only speed was judged" not in some.reason
    assert "svm was not checked: it uses shared virtual memory" in some.reason
    tuned = kernel("sort", 1, samples=[], detail="it was built for warps")
    assert "speed of the kernel sort was not checked: it was built for warps" in live([tuned], [tuned]).reason


@pytest.mark.parametrize(
    "change", [{"capture": "another"}, {"result": Replayed.UNEXPLAINED, "detail": "crashed"}]
)
def test_a_missing_capture_or_a_failed_replay_is_no_pass_and_no_noise(change):
    found = stored([kernel("blur", 1)], [kernel("blur", 1, **change)])
    assert (found.verdict, found.scenes[0].is_complete) == ("inconclusive", False)
    assert "blur" in found.reason


def test_a_call_that_slowed_the_program_stays_the_culprit():
    def side(fps, call_ms, kernel_ms):
        parts = [Part("call", "clEnqueueReadBuffer", "read", call_ms, 1)]
        stage_ms = {"compute": kernel_ms, "read": call_ms}
        return program([kernel("blur", kernel_ms)], fps, stage_ms=stage_ms, parts=parts)

    cause = live(side(100, 9, 1), side(10, 98, 2)).scenes[0].cause
    assert cause.culprit.name == "clEnqueueReadBuffer"
    assert '"blur" is slower alone too' in cause.summary


@pytest.mark.parametrize(("empty_ms", "culprit"), [(0.03, "blur"), (8, "clEnqueueNDRangeKernel")])
def test_a_kernel_that_runs_inside_its_launch_is_the_culprit_unless_an_empty_launch_is_slow(
    empty_ms, culprit
):
    def side(ms, call_ms, empty_ms):
        samples = [KernelSample(ms * factor, empty_launch_ms=empty_ms) for factor in STEADY]
        parts = [
            Part("kernel", name, "compute", ms, 1, call="clEnqueueNDRangeKernel", call_ms=call_ms)
            for name in ("blur", "median")
        ]
        return program(
            [kernel("blur", ms, samples=samples)], 500 / ms, stage_ms={"compute": 2 * ms}, parts=parts
        )

    assert live(side(1, 0.01, 0.02), side(11, 11, empty_ms)).scenes[0].cause.culprit.name == culprit


@pytest.mark.parametrize("judge", [live, stored])
@pytest.mark.parametrize(("after_ms", "verdict"), [(3, "pass"), (6, "regressed")])
def test_what_an_empty_launch_has_lost_too_is_not_the_kernels(judge, after_ms, verdict):
    def side(ms, empty_ms):
        samples = [KernelSample(ms * factor, empty_launch_ms=empty_ms) for factor in STEADY]
        return [kernel("blur", ms, samples=samples)]

    assert judge(side(1, 0.02), side(after_ms, 2.02)).verdict == verdict
