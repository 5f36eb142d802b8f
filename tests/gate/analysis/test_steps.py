"""Programs that never swap, on seeded made-up samples."""

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate.analysis import steps
from interop.gate.analysis.comparison import compare
from interop.gate.results import migrations
from interop.gate.results.kernels import Kernel, KernelSample, Replayed
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Measurement, Part, Sample, StageTime, StepKind, Workload
from interop.gate.targets.program import messages, slices
from tests import runs

LOADING, SMALL, LARGE = 11, 22, 33


def measured(seed, work, unit=Unit.STEPS, start_seconds=0, kernel_ms=None, busy=0, **fields):
    """`work` gives the count of each kind of step, and the seconds of one."""
    random, samples = np.random.default_rng(seed), []
    for _ in range(8):
        noise = np.exp(random.normal(0, 0.005))
        done = [StepKind(kind, count, count * seconds * noise) for kind, (count, seconds) in work.items()]
        count = 1 if unit == Unit.RUNS else sum(step.count for step in done)
        seconds = start_seconds * noise + sum(step.seconds for step in done)
        samples.append(Sample(count, seconds, steps=done, others_share=busy))
    replays = [
        KernelSample(kernel_ms * np.exp(random.normal(0, 0.005))) for _ in range(4 if kernel_ms else 0)
    ]
    kernels = (
        [Kernel("hash", "hash-1", 100, 1000, "digest", Replayed.SAME, samples=replays)] if replays else []
    )
    workload = Workload("job", lap_frames=1, unit=unit)
    return Measurement("job", "program:job", workload, samples=samples, kernels=kernels, **fields)


def judged(old, new, pairing="live"):
    before, after = (runs.run(migrated, pairing=pairing) for migrated in (old, new))
    (scene,) = compare([migrations.upgraded(before)], [after], 10).scenes
    return scene


@pytest.mark.parametrize("pairing", ["live", ""])
def test_a_benchmark_of_fixed_duration_is_judged_by_its_steps_even_if_it_was_taken_for_a_fixed_job(pairing):
    for unit in (Unit.STEPS, Unit.RUNS):
        fast, slow = measured(1, {SMALL: (200, 0.01)}, unit), measured(2, {SMALL: (100, 0.02)}, unit)
        loss, gain = judged(fast, slow, pairing), judged(slow, fast, pairing)
        assert (loss.verdict, loss.change_percent) == ("regressed", pytest.approx(-50, abs=1))
        assert (gain.verdict, gain.change_percent) == ("improved", pytest.approx(100, abs=2))


def test_a_slower_side_that_got_less_far_is_judged_on_what_it_did():
    scene = judged(measured(1, {SMALL: (100, 0.01), LARGE: (10, 0.1)}), measured(2, {SMALL: (50, 0.04)}))
    assert (scene.verdict, scene.change_percent) == ("regressed", pytest.approx(-75, abs=1))


@pytest.mark.parametrize("step_seconds", [0.05, 0.1, 0.2])
def test_the_step_rate_of_a_program_that_tunes_itself_decides_nothing(step_seconds):
    old = measured(1, {LOADING: (1, 0.1), LARGE: (20, 0.1)})
    new = measured(2, {LOADING: (1, 0.1), SMALL: (20, step_seconds)})
    scene = judged(old, new)
    assert (scene.verdict, scene.is_complete) == ("inconclusive", False)
    assert "tunes itself" in scene.reason
    assert steps.hide_their_speed(old, new)
    assert not steps.hide_their_speed(old, old)


@pytest.mark.parametrize(
    ("kernel_ms", "verdict", "change_percent"), [(20, "regressed", -49), (10, "pass", 0), (5, "improved", 91)]
)
def test_its_kernels_replays_decide_in_its_place(kernel_ms, verdict, change_percent):
    old = measured(1, {LOADING: (1, 0.1), LARGE: (20, 0.1)}, kernel_ms=10)
    scene = judged(old, measured(2, {LOADING: (1, 0.1), SMALL: (20, 0.1)}, kernel_ms=kernel_ms))
    assert (scene.verdict, scene.change_percent) == (verdict, pytest.approx(change_percent, abs=2))
    assert any("replaying" in remark for remark in scene.remarks)


@pytest.mark.parametrize(
    ("step_seconds", "verdict"), [(0.05, "pass"), (0.15, "inconclusive"), (0.5, "regressed")]
)
def test_steps_that_are_always_other_and_longer_do_not_pass_by_their_kernels(step_seconds, verdict):
    old = measured(1, {LARGE: (20, 0.1)}, kernel_ms=10)
    assert judged(old, measured(2, {SMALL: (20, step_seconds)}, kernel_ms=10)).verdict == verdict


@pytest.mark.parametrize("counts", [[20] * 8, range(20, 28)])
@pytest.mark.parametrize(
    ("step_seconds", "verdict"), [(0.1, "pass"), (0.15, "inconclusive"), (0.5, "regressed")]
)
def test_a_seed_that_differs_in_each_run_hides_no_loss_outside_the_kernels(counts, step_seconds, verdict):
    def seeded(first_seed, seconds):
        samples = [
            measured(seed, {seed: (count, seconds)}).samples[0]
            for seed, count in enumerate(counts, first_seed)
        ]
        return replace(measured(first_seed, {SMALL: (1, 1)}, kernel_ms=10), samples=samples)

    assert judged(seeded(100, 0.1), seeded(200, step_seconds)).verdict == verdict


def test_a_fixed_job_has_its_whole_time_judged_even_if_it_is_done_in_other_launches():
    old = measured(1, {LARGE: (20, 0.01)}, Unit.RUNS, start_seconds=0.2, kernel_ms=10)
    slow_start = measured(2, {LARGE: (20, 0.01)}, Unit.RUNS, start_seconds=0.6, kernel_ms=10)
    more_launches = measured(2, {SMALL: (120, 0.005)}, Unit.RUNS, start_seconds=0.2, kernel_ms=10)
    for new in (slow_start, more_launches):
        scene = judged(old, new)
        assert (scene.verdict, scene.value_after) == ("regressed", pytest.approx(0.8, rel=0.01))


def test_a_long_start_does_not_hide_slower_launches_unless_they_hardly_count():
    def verdict(start_seconds):
        old = measured(1, {SMALL: (1000, 1e-4)}, Unit.RUNS, start_seconds)
        return judged(old, measured(2, {SMALL: (1000, 1.5e-4)}, Unit.RUNS, start_seconds))

    assert verdict(0.9).verdict == "regressed"
    assert "the steps that it repeats went from" in verdict(0.9).reason
    assert verdict(9).verdict == "pass"


def test_a_side_that_leaves_out_a_long_kernel_does_not_pass():
    first, second = (Part("kernel", name, "compute", 1, 1) for name in ("first", "second"))
    old = measured(1, {SMALL: (100, 0.01), LARGE: (100, 0.01)}, kernel_ms=10, parts=[first, second])
    scene = judged(old, measured(2, {SMALL: (100, 0.01)}, kernel_ms=10, parts=[first]))
    assert scene.verdict == "inconclusive"
    assert "no longer launches the kernel second" in scene.reason


@pytest.mark.parametrize(
    ("cpu_ms", "busy", "is_named"), [(1400, 0.6, True), (700, 0, True), (700, 0.6, False)]
)
def test_a_doubled_compile_time_is_named_unless_the_load_explains_it(cpu_ms, busy, is_named):
    old, new = (
        measured(1, {SMALL: (9, 0.1)}, busy=busy, cold_builds={"blur": StageTime(500, 500), "median": median})
        for median in (StageTime(700, 700), StageTime(1400, cpu_ms))
    )
    remarks = [remark for remark in judged(old, new).remarks if "compiling" in remark]
    assert ["median" in remark and "blur" not in remark for remark in remarks] == [True] * is_named


def test_a_whole_run_of_release_1_1_must_be_accepted_again():
    new = measured(1, {SMALL: (9, 0.1)}, Unit.RUNS)
    old = replace(
        new, workload=Workload("job", {"frame": "a whole run"}, lap_frames=1), samples=[Sample(1, 0.9)] * 4
    )
    scene = judged(old, new, pairing="")
    assert scene.verdict == "inconclusive"
    assert "Accept the baseline again" in scene.reason


def test_a_sample_stores_few_kinds_and_keeps_their_digest_and_time():
    noted = [messages.StepKind(1, 2**31 + number % 900, 3, 1000, 0) for number in range(1800)]
    joined = slices.joined(noted, most_seconds=1)
    assert len(joined) < 600
    assert StepKind.digest(joined) == sum(3 * kind.signature for kind in noted) % 2**32
    assert sum(step.seconds for step in joined) == pytest.approx(1.8e-3)
