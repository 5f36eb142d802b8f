"""On seeded simulated data, never on a timing."""

import collections
import math

import numpy as np
import pytest
from hypothesis import given, strategies
from msgspec.structs import replace
from scipy import stats

from interop.gate.analysis import drift, verdicts
from interop.gate.results import frames
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Sample
from tests import runs

# The noise of a pair's log ratio: between processes, and within one, where its own frames show it.
QUIET, BUSY, UNEXPLAINED = (0.015, 0.02), (0.015, 0.04), (0.05, 0.02)
PROCESS_NOISE, DRIFT = 0.09, 0.1


def noise(random, deviation, count):
    """Student's t with three degrees of freedom: outliers are common."""
    return random.standard_t(3, count) * deviation / math.sqrt(3)


def live(random, change_percent, threshold_percent, scenes, pairs, deviations):
    between, within = deviations
    for _ in range(scenes):
        changes = math.log1p(change_percent / 100) + noise(random, between, pairs)
        changes += random.normal(0, within, pairs)
        errors = within * np.sqrt(random.chisquare(9, pairs) / 9)
        for count in [look for look in verdicts.early_looks(pairs) if look < pairs] + [pairs]:
            estimate = verdicts.paired(changes[:count], errors[:count])
            verdict = verdicts.live_rule(threshold_percent, count, scenes).verdict(estimate)
            if verdicts.is_settled(verdict, verdicts.percent(estimate.mean), threshold_percent):
                break
        yield verdict


def stored(random, change_percent, threshold_percent, scenes, processes):
    """Half of the drift's variance is common to the scenes."""
    common = noise(random, DRIFT / math.sqrt(2), 1)
    for own in noise(random, DRIFT / math.sqrt(2), scenes):
        before = noise(random, PROCESS_NOISE, processes)
        after = noise(random, PROCESS_NOISE, processes) + math.log1p(change_percent / 100) + common + own
        yield verdicts.Rule(threshold_percent, 1, scenes).verdict(verdicts.unpaired([before], [after], DRIFT))


def shares(method, trials, *arguments):
    random = np.random.default_rng(1)
    counts = collections.Counter(Verdict.worst(method(random, *arguments)) for _ in range(trials))
    return {verdict: counts[verdict] / trials for verdict in Verdict}


@pytest.mark.parametrize(
    ("method", "case"),
    [
        (live, (5, 1, 24, UNEXPLAINED)),
        (live, (10, 5, 9, UNEXPLAINED)),
        (live, (10, 5, 5, BUSY)),
        (stored, (35, 5, 5)),
    ],
)
@pytest.mark.slow
def test_no_change_seldom_alarms_and_mostly_passes(method, case):
    """The gate's aim on shared cores is a pass nine times in ten, and a false verdict under once in a hundred.

    A higher rate cannot be asked of five scenes. All five must rule out a loss at 95% confidence, so the 98% to
    99% of one scene become 91% to 94%. Passing more often would mean passing real losses, which
    test_a_loss_of_just_the_threshold_passes_no_more_than_one_time_in_twenty forbids.
    """
    found = shares(method, 2000, 0, *case)
    assert found["regressed"] + found["improved"] < 0.01
    assert found["pass"] > 0.9


@pytest.mark.parametrize(
    ("method", "case"),
    [(live, (5, 1, 24, UNEXPLAINED)), (live, (10, 1, 9, UNEXPLAINED)), (stored, (35, 1, 5))],
)
@pytest.mark.slow
def test_one_unchanged_scene_passes_nineteen_times_in_twenty(method, case):
    assert shares(method, 1000, 0, *case)["pass"] > 0.95


@pytest.mark.slow
def test_real_changes_are_found():
    assert shares(live, 500, -15, 5, 1, 24, UNEXPLAINED)["regressed"] > 0.95
    assert shares(live, 500, -15, 10, 1, 9, BUSY)["regressed"] > 0.95
    assert shares(live, 500, 20, 5, 1, 24, UNEXPLAINED)["improved"] > 0.95
    assert shares(stored, 500, -55, 35, 1, 5)["regressed"] > 0.95


@pytest.mark.parametrize("case", [(5, 1, 24, UNEXPLAINED), (10, 1, 9, QUIET), (10, 1, 3, BUSY)])
@pytest.mark.slow
def test_a_loss_of_just_the_threshold_passes_no_more_than_one_time_in_twenty(case):
    assert shares(live, 4000, -case[0], *case)["pass"] < 0.05


def test_frames_predict_how_far_pairs_scatter():
    random, changes, errors = np.random.default_rng(0), [], []
    work_ms = np.tile(np.linspace(5, 20, 8), 6)  # the frames of a round differ, alike on both sides
    for _ in range(400):
        old, new = (work_ms + 4 * random.poisson(work_ms / 8) for _ in range(2))
        changes.append(math.log(old.sum() / new.sum()))
        errors.append(frames.pair_error(*(Sample(48, 1, frame_ms=side.tolist()) for side in (old, new))))
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(np.std(changes), rel=0.1)


def test_pairs_that_scatter_more_than_their_frames_predict_keep_students_width():
    changes = [-0.3, 0, 0.2]
    assert verdicts.paired(changes, [0.01] * 3) == verdicts.paired(changes)


def test_the_estimates_are_scipys_t_tests():
    first, second = np.random.default_rng(0).normal(0, [[0.1], [0.2]], (2, 9))
    rule = verdicts.Rule(5, looks=1, scenes=1)
    paired = stats.ttest_rel(second, first).confidence_interval(0.99)
    assert rule.interval(verdicts.paired(second - first)) == pytest.approx(tuple(paired))
    welch = stats.ttest_ind(second, first, equal_var=False).confidence_interval(0.99)
    assert rule.interval(verdicts.unpaired([first], [second], drift=0)) == pytest.approx(tuple(welch))


@given(
    strategies.floats(-3, 3), strategies.floats(0, 1), strategies.integers(1, 50), strategies.floats(0.1, 90)
)
def test_a_verdict_agrees_with_its_own_figures(mean, error, degrees, threshold):
    estimate, rule = verdicts.Estimate(mean, error, degrees), verdicts.Rule(threshold, 4, 3)
    low, high = rule.interval(estimate)
    assert low < rule.bound(estimate) < mean < high
    verdict = rule.verdict(estimate)
    assert (verdict in ("pass", "improved")) == (verdicts.percent(rule.bound(estimate)) > -threshold)
    assert verdict != "regressed" or high < 0


def repeats(deviation, count, hours_apart=1.0):
    wander = np.random.default_rng(3).normal(0, deviation / math.sqrt(2), count)
    return [
        runs.run(runs.scene(1000 * math.exp(offset)), hours=hour * hours_apart)
        for hour, offset in enumerate(wander)
    ]


def estimated(history):
    return drift.estimate(history, (history[0], history[0].scenes[0]))


def test_drift_is_assumed_until_there_are_repeats_at_separate_times():
    assert estimated(repeats(0.001, 4)) == drift.Drift(0.03)
    assert estimated(repeats(0.001, 30, hours_apart=0.01)) == drift.Drift(0.03)
    on_cpu = estimated([replace(run, environment=runs.ON_CPU) for run in repeats(0.001, 2)])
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
