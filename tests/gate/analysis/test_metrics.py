"""The 1% low, the first frame, the cold build and memory, on seeded made-up samples."""

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate.analysis.comparison import compare
from interop.gate.analysis.criteria import Criteria, MetricName
from interop.gate.results import baseline, frames
from interop.gate.results.run import Sample
from tests import runs
from tests.cli.in_process import interop, interop_json


def measured(seed, frame_ms=10, hitch_ms=0, every=100, processes=8, only_in=None, **figures):
    random, samples = np.random.default_rng(seed), []
    for process in range(processes):
        times = frame_ms * np.exp(random.normal(0, 0.03, 300))
        if only_in is None or process in only_in:
            times[every - 1 :: every] += hitch_ms
        own = {name: value * np.exp(random.normal(0, 0.01)) for name, value in figures.items()}
        samples.append(Sample(len(times), float(times.sum()) / 1000, frame_ms=times.tolist(), **own))
    return runs.scene(samples=samples, summary=frames.summary(samples), hitch_stage="draw")


def judged(old, new, threshold=None, **limits):
    criteria = Criteria({MetricName(name): percent for name, percent in limits.items()})
    before, after = (runs.run(side, pairing="live") for side in (old, new))
    (scene,) = compare([before], [after], threshold, criteria=criteria).scenes
    return scene, {metric.name: metric for metric in scene.metrics}


def test_new_hitches_regress_although_the_mean_holds_and_the_cause_counts_them():
    scene, metrics = judged(measured(1), measured(2, frame_ms=9.5, hitch_ms=50))
    assert (scene.verdict, abs(scene.change_percent) < 1) == ("regressed", True)
    assert (scene.cause.stage, scene.cause.finding) == ("draw", "hitches")
    assert "once in 100 frames, or every 1.0 s" in scene.cause.summary
    low, high = metrics["low_1"].interval_percent
    assert low < 100 * (10.8 / 59.5 - 1) < high < -50


def test_hitches_that_both_sides_have_or_that_went_away_are_no_regression():
    assert judged(measured(1, hitch_ms=50), measured(2, hitch_ms=50))[0].verdict == "pass"
    scene, metrics = judged(measured(1, frame_ms=9.5, hitch_ms=50), measured(2))
    assert (scene.verdict, metrics["low_1"].verdict) == ("pass", "improved")


def test_one_stall_is_a_remark_and_a_few_that_recur_are_no_pass():
    scene, _ = judged(measured(1), measured(2, hitch_ms=400, every=300, only_in=[3]), threshold=20)
    assert scene.verdict == "pass"
    assert any("one stall that the other processes did not repeat" in remark for remark in scene.remarks)
    scene, _ = judged(measured(1), measured(2, hitch_ms=400, every=150, only_in=[3]), threshold=20)
    assert scene.verdict == "inconclusive"
    scene, _ = judged(measured(1), measured(2, hitch_ms=200, every=300, only_in=[1, 3, 5]), threshold=20)
    assert scene.verdict == "inconclusive"


def test_frames_that_are_all_slower_are_left_to_the_threshold():
    scene, metrics = judged(measured(1), measured(2, frame_ms=23), threshold=70)
    assert (scene.verdict, metrics["low_1"].change_percent < -50) == ("pass", True)
    assert judged(measured(1), measured(2, frame_ms=23), threshold=70, low_1=30)[0].verdict == "regressed"


def test_a_stall_of_under_a_millisecond_is_no_hitch():
    assert judged(measured(1, frame_ms=0.2), measured(2, frame_ms=0.2, hitch_ms=0.5))[0].verdict == "pass"


@pytest.mark.parametrize(
    ("name", "field"), [("first_frame", "start_ms"), ("build", "cold_build_ms"), ("memory", "memory_bytes")]
)
def test_a_cost_is_always_reported_and_gated_only_by_its_limit(name, field):
    old, doubled = measured(1, **{field: 1e6}), measured(2, **{field: 2e6})
    scene, metrics = judged(old, doubled)
    assert (scene.verdict, metrics[name].verdict) == ("pass", "regressed")
    assert metrics[name].interval_percent[0] < 100 < metrics[name].interval_percent[1]
    assert f"--limit {name}=PERCENT" in " ".join(scene.remarks)
    assert judged(old, doubled, **{name: 30})[0].verdict == "regressed"
    assert judged(old, doubled, **{name: 200})[0].verdict == "pass"
    assert judged(doubled, old, **{name: 30})[0].verdict == "pass"


def test_a_limit_on_what_was_not_measured_is_no_pass():
    scene, _ = judged(measured(1), measured(2, memory_bytes=1e6), memory=10)
    assert (scene.verdict, "the earlier run has no peak memory" in scene.reason) == ("inconclusive", True)
    assert not scene.is_complete  # so --on-inconclusive pass does not forgive it


@pytest.mark.parametrize(
    ("versions", "growth", "verdict"),
    [((1, 2), 1, "pass"), ((1, 2), 2, "inconclusive"), ((2, 1), 1, "inconclusive"), ((2, 2), 2, "regressed")],
)
def test_memory_that_was_only_a_lower_bound_can_show_no_growth(versions, growth, verdict):
    old = replace(measured(1, memory_bytes=1e6), memory_version=versions[0])
    new = replace(measured(2, memory_bytes=growth * 1e6), memory_version=versions[1])
    scene, metrics = judged(old, new, memory=20)
    is_unknown = verdict == "inconclusive"
    assert (scene.verdict, "memory" not in metrics) == (verdict, is_unknown)
    assert ("accept the baseline again" in scene.reason) == is_unknown
    unlimited, _ = judged(old, new)
    assert (unlimited.verdict, "memory" in " ".join(unlimited.remarks)) == ("pass", verdict == "regressed")


def test_three_logs_a_side_whose_low_fell_tenfold_have_regressed(tmp_path):
    for label, frame_ms in (("old", [10] * 6000), ("new", ([9] * 89 + [99]) * 67)):
        for number in range(3):
            rows = "".join(f"game.exe,{ms + number / 1000}\n" for ms in frame_ms)
            (tmp_path / f"{label}{number}.csv").write_text(f"Application,MsBetweenPresents\n{rows}")
        interop_json("import", *tmp_path.glob(f"{label}?.csv"), "--label", label, cwd=tmp_path)
    compared = interop("compare", "old", "new", cwd=tmp_path)
    assert (compared.returncode, compared.stdout.startswith("regressed: ")) == (1, True)
    unjudged = interop("compare", "new", "old", "--limit=memory=10", "--on-inconclusive=pass", cwd=tmp_path)
    assert (unjudged.returncode, "does not apply" in unjudged.stderr) == (3, True)


def test_a_baseline_keeps_enough_frames_to_tell_new_hitches_from_old(tmp_path):
    path = tmp_path / "baseline.json"
    for old_hitch_ms, verdict in ((0, "regressed"), (80, "pass")):
        baseline.accept(path, runs.run(measured(1, 10 - old_hitch_ms / 100, old_hitch_ms)))
        (accepted,) = baseline.read(path)
        assert not accepted.scenes[0].samples[0].frame_ms
        assert compare([accepted], [runs.run(measured(2, 9.2, 80), hours=5)]).verdict == verdict


def test_hitches_on_a_busy_machine_are_not_blamed_on_the_driver():
    new = measured(2, 9.2, 80)
    new = replace(new, samples=[replace(sample, others_share=0.6) for sample in new.samples])
    assert compare([runs.run(measured(1))], [runs.run(new, hours=5)]).verdict == "inconclusive"
