"""On seeded simulated data, never on a timing."""

import math
import runpy

import numpy as np
import pytest
from hypothesis import given, strategies
from msgspec.structs import replace
from scipy import stats

from interop.analysis import drift, frames, verdicts
from interop.results.run import Sample
from tests import runs
from tests.commands import ROOT

simulation = runpy.run_path(str(ROOT / "benchmarks/simulation.py"))


@pytest.mark.parametrize(
    ("method", "case"), [("live", (5, 1, 24)), ("live", (10, 5, 9)), ("stored", (35, 5, 5))]
)
def test_no_change_seldom_alarms_and_mostly_passes(method, case):
    """The gate's aim on shared cores is a pass nine times in ten, and a false verdict under once in a hundred.

    A higher rate cannot be asked of five scenes. All five must rule out a loss at 95% confidence, so the 98% to
    99% of one scene become 91% to 94%. Passing more often would mean passing real losses, which
    test_a_loss_of_just_the_threshold_passes_no_more_than_one_time_in_twenty forbids.
    """
    found = simulation["shares"](simulation[method], 2000, 0, *case)
    assert found["regressed"] + found["improved"] < 0.01
    assert found["pass"] > 0.9


@pytest.mark.parametrize(
    ("method", "case"), [("live", (5, 1, 24)), ("live", (10, 1, 9)), ("stored", (35, 1, 5))]
)
def test_one_unchanged_scene_passes_nineteen_times_in_twenty(method, case):
    assert simulation["shares"](simulation[method], 1000, 0, *case)["pass"] > 0.95


def test_real_changes_are_found():
    assert simulation["shares"](simulation["live"], 500, -15, 5, 1, 24)["regressed"] > 0.95
    assert simulation["shares"](simulation["live"], 500, 20, 5, 1, 24)["improved"] > 0.95
    assert simulation["shares"](simulation["stored"], 500, -55, 35, 1, 5)["regressed"] > 0.95


def test_a_loss_of_just_the_threshold_passes_no_more_than_one_time_in_twenty():
    assert simulation["shares"](simulation["live"], 2000, -5, 5, 1, 24)["pass"] < 0.05


def test_the_estimates_are_scipys_t_tests():
    first, second = np.random.default_rng(0).normal(0, [[0.1], [0.2]], (2, 9))
    rule = verdicts.Rule(5, looks=1, scenes=1)
    paired = stats.ttest_rel(second, first).confidence_interval(0.99)
    assert rule.interval(verdicts.paired(second - first)) == pytest.approx(tuple(paired))
    welch = stats.ttest_ind(second, first, equal_var=False).confidence_interval(0.99)
    assert rule.interval(verdicts.apart([first], [second], drift=0)) == pytest.approx(tuple(welch))


@given(
    strategies.floats(-3, 3), strategies.floats(0, 1), strategies.integers(1, 50), strategies.floats(0.1, 90)
)
def test_a_verdict_agrees_with_its_own_figures(mean, error, freedom, threshold):
    estimate, rule = verdicts.Estimate(mean, error, freedom), verdicts.Rule(threshold, 4, 3)
    low, high = rule.interval(estimate)
    assert low < rule.bound(estimate) < mean < high
    verdict = rule.verdict(estimate)
    assert (verdict in ("pass", "improved")) == (verdicts.percent(rule.bound(estimate)) > -threshold)
    assert verdict != "regressed" or high < 0


def repeats(deviation, count, hours_apart=1.0):
    wander = np.random.default_rng(3).normal(0, deviation / math.sqrt(2), count)
    return [
        runs.run(runs.scene(1000 * math.exp(each)), hours=hour * hours_apart)
        for hour, each in enumerate(wander)
    ]


def estimated(history):
    return drift.estimate(history, (history[0], history[0].scenes[0]))


def test_drift_is_assumed_until_there_are_repeats_at_separate_times():
    assert estimated(repeats(0.001, 4)) == drift.Drift(0.03)
    assert estimated(repeats(0.001, 30, hours_apart=0.01)) == drift.Drift(0.03)
    on_cpu = estimated([replace(each, environment=runs.ON_CPU) for each in repeats(0.001, 2)])
    assert (on_cpu.deviation, on_cpu.threshold_percent) == (0.1, 35)


def test_drift_is_learnt_cautiously_and_one_bad_day_does_not_widen_it():
    history = repeats(0.02, 60)
    assert 0.02 <= estimated(history).deviation < 0.03
    history[20] = runs.run(runs.scene(300), hours=20)
    assert estimated(history).deviation < 0.03
    assert estimated(repeats(0.0001, 60)).threshold_percent == 5
    assert estimated(repeats(0.08, 60)).deviation > 0.06


def test_fps_is_frames_over_time_and_the_two_lows_differ():
    frame_ms = [10.0] * 197 + [20, 30, 70]
    found = frames.summary([Sample(200, sum(frame_ms) / 1000, frame_ms=frame_ms)])
    assert found.fps == pytest.approx(200 / 2.09)
    assert (found.median_ms, found.low_1_mean_fps, found.low_1_percentile_fps) == (10, 25, 50)
