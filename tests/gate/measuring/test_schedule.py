"""The schedules, on made-up targets and a simulated clock."""

import dataclasses

import pytest

from interop.errors import UsageError
from interop.gate import pipeline
from interop.gate.analysis.criteria import Criteria, MetricName
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import phases, schedule
from interop.gate.options import Log, Options
from interop.gate.results import frames
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Phase, Setup, Workload
from interop.gate.results.store import Store
from interop.gate.targets.contract import Purpose
from interop.gate.targets.driver import Driver
from interop.sharing.checks import Status
from tests import runs
from tests.gate.measuring.made_up import NOISY, MadeUpTarget

OLD = Driver(Profile("old"), Setup(), 90, runs.ON_CPU)
NEW = Driver(Profile("new"), Setup(), 90, runs.ON_CPU)


@pytest.fixture
def options(tmp_path):
    return Options(Store(tmp_path, print), runs.MACHINE, Log(print, print))


@pytest.fixture
def alone(options):
    def measured(targets, budget_seconds, earlier=()):
        chosen = dataclasses.replace(options, budget_seconds=budget_seconds)
        run = pipeline.time_targets(chosen, [OLD], targets, earlier).run
        return {scene.name: scene for scene in run.scenes}

    return measured


@pytest.fixture
def in_pairs(options):
    def measured(targets, budget_seconds, **changes):
        chosen = dataclasses.replace(options, budget_seconds=budget_seconds, **changes)
        results = pipeline.time_targets(chosen, [OLD, NEW], targets)
        (old,), (new,) = results.before, results.after
        return {scene.name: (old.scene(scene.name), scene) for scene in new.scenes}

    return measured


def test_alone_goes_round_the_targets_and_keeps_to_the_budget(clock, alone):
    first, second = MadeUpTarget(clock, "a"), MadeUpTarget(clock, "b")
    found = alone([first, second], 8.5)
    assert (first.sampled_at, second.sampled_at) == ([0, 2, 4, 6], [1, 3, 5, 7])
    assert (len(found["a"].samples), found["a"].peak_memory_bytes) == (4, 98)


def test_alone_takes_two_samples_whatever_the_budget_unless_one_is_very_long(clock, alone):
    found = alone([MadeUpTarget(clock, "quick"), MadeUpTarget(clock, "long", step_seconds=2)], 0.1)
    assert [len(scene.samples) for scene in found.values()] == [2, 1]


def test_a_failure_keeps_earlier_samples_and_the_other_targets_go_on(clock, alone):
    found = alone(
        [
            MadeUpTarget(clock, "a", fails_at=3),
            MadeUpTarget(clock, "b", fails_at=0),
            MadeUpTarget(clock, "c"),
        ],
        10.5,
    )
    assert [(scene.status, len(scene.samples)) for scene in found.values()] == [
        ("crash", 2),
        ("crash", 0),
        ("pass", 8),
    ]


def test_bad_input_is_the_users_unless_the_work_ran_under_another_driver(clock, alone, in_pairs):
    with pytest.raises(UsageError, match="made up"):
        alone([MadeUpTarget(clock, "a", fails_at=0, error=Status.BAD_INPUT)], 1)
    old, new = in_pairs([MadeUpTarget(clock, "a", fails_at=1, error=Status.BAD_INPUT)], 1)["a"]
    assert (old.status, new.status) == ("pass", "error")


def test_a_clear_result_stops_at_the_first_look_and_leaves_its_time_to_an_unclear_one(clock, in_pairs):
    found = in_pairs([MadeUpTarget(clock, "clear"), MadeUpTarget(clock, "unclear", NOISY)], 40.5)
    assert [len(new.samples) for _, new in found.values()] == [4, 36]


def test_what_looks_regressed_is_sampled_before_the_others(clock, in_pairs):
    unclear, suspect = MadeUpTarget(clock, "unclear", NOISY), MadeUpTarget(clock, "suspect", (0.6, 1))
    in_pairs([unclear, suspect], 12.5)
    assert suspect.sampled_at[:8] == [1, 3, 4, 5, 6, 7, 8, 9]


def test_pairs_grow_longer_where_their_frames_are_noisy(clock, in_pairs, monkeypatch):
    monkeypatch.setattr(frames, "pair_error", lambda before, after: 0.1)
    noisy = MadeUpTarget(clock, "a")
    in_pairs([noisy], 30)
    assert [running.timed_steps for running in noisy.timed[1:]] == [210] * 3  # 7% of the budget


def test_only_a_change_is_explained(clock, in_pairs):
    found = in_pairs([MadeUpTarget(clock, "same"), MadeUpTarget(clock, "slower", (0.5, 0.501))], 40)
    assert [[scene.alone_ms for scene in pair] for pair in found.values()] == [[{}, {}], [{"draw": 1}] * 2]


def test_pairs_are_at_least_three_and_a_large_budget_spreads_the_looks(clock, in_pairs):
    assert len(in_pairs([MadeUpTarget(clock, "a", NOISY)], 0.1)["a"][0].samples) == 3
    assert len(in_pairs([MadeUpTarget(clock, "a")], 96)["a"][0].samples) == 12


def test_the_first_sample_is_cold_and_long_and_a_limit_on_the_build_makes_more_cold(clock, in_pairs):
    usual, gated = MadeUpTarget(clock, "a"), MadeUpTarget(clock, "a")
    in_pairs([usual], 30)
    assert [running.timed_steps for running in usual.timed] == [150, 50, 50, 50]
    assert [running.purpose for running in usual.timed] == [Purpose.COLD_START, *[Purpose.TIMING] * 3]
    in_pairs([gated], 30, criteria=Criteria({MetricName.BUILD: 50}))
    assert [running.purpose == Purpose.COLD_START for running in gated.timed[:4]] == [
        True,
        False,
        False,
        True,
    ]


def test_against_an_earlier_run_samples_that_agree_end_the_timing(clock, alone):
    scenes = [runs.scene(100, name, workload=Workload(name)) for name in ("same", "slower", "unsteady")]
    targets = [
        MadeUpTarget(clock, "same"),
        MadeUpTarget(clock, "slower", (0.3, 0.301)),
        MadeUpTarget(clock, "unsteady", NOISY),
    ]
    found = alone(targets, 20.5, [runs.run(*scenes, environment=runs.ON_CPU)])
    assert [len(scene.samples) for scene in found.values()] == [2, 2, 16]


def test_ctrl_c_keeps_the_finished_pairs_with_the_reference_first(clock, in_pairs, tmp_path):
    targets = [MadeUpTarget(clock, "a", NOISY, fails_at=3, error=KeyboardInterrupt)]
    in_pairs(targets, 60)
    old, new = Store(tmp_path, print).runs()
    assert (old.profile, new.profile, old.pairing) == ("old", "new", new.pairing)
    assert [(run.interrupted, len(run.scenes[0].samples)) for run in (old, new)] == [(True, 2)] * 2


def test_a_crash_of_the_later_driver_in_the_search_for_a_cause_counts(clock, in_pairs):
    faster = MadeUpTarget(clock, "a", (2, 2.001))
    faster.fails_for = Purpose.CAUSE
    old, new = in_pairs([faster], 30)["a"]
    assert (old.status, new.status, len(new.samples)) == ("pass", "crash", 4)


@pytest.mark.parametrize(("is_budget_fixed", "pairs"), [(True, 3), (False, 8)])
def test_only_the_default_budget_is_overrun_to_settle_a_clear_loss(
    clock, monkeypatch, is_budget_fixed, pairs
):
    target = MadeUpTarget(clock, "game").fitted([OLD, NEW], 1)
    found = [phases.TimedPhase(target, [Phase(1, 1, 0, 1, was_cut_short=True)] * 2, 0)]
    monkeypatch.setattr(phases, "of", lambda *_: found)
    unclear = SceneVerdict("game", Verdict.INCONCLUSIVE, "")
    agenda = schedule.Agenda(
        [target], 1, Criteria(), lambda *_: unclear, print, None, is_budget_fixed=is_budget_fixed
    )
    list(schedule.in_pairs(OLD, NEW, agenda))
    assert len(target.timed) == pairs


def test_one_unclear_phase_does_not_use_up_the_default_budget(clock, monkeypatch):
    target = MadeUpTarget(clock, "game").fitted([OLD, NEW], 1)
    monkeypatch.setattr(phases, "of", lambda *_: [phases.TimedPhase(target, [Phase(2, 2, 0, 1)] * 2, 0)])
    unclear = SceneVerdict("game", Verdict.INCONCLUSIVE, "")
    agenda = schedule.Agenda(
        [target], 2000, Criteria(), lambda *_: unclear, print, None, is_budget_fixed=False
    )
    list(schedule.in_pairs(OLD, NEW, agenda))
    assert len(target.timed) == 50


@pytest.mark.parametrize(("verdict", "is_timed"), [(Verdict.BROKEN, False), (Verdict.REGRESSED, True)])
def test_no_other_phase_of_a_broken_program_is_timed(clock, monkeypatch, verdict, is_timed):
    first, last = (MadeUpTarget(clock, "game").fitted([OLD, NEW], 1) for _ in range(2))
    found = [
        phases.TimedPhase(target, [Phase(number, 2, 0, 1)] * 2, 1)
        for number, target in enumerate([first, last], 1)
    ]
    monkeypatch.setattr(phases, "of", lambda *_: found)
    agenda = schedule.Agenda(
        [last], 60, Criteria(), lambda *_: SceneVerdict("game", verdict, ""), print, None
    )
    list(schedule.in_pairs(OLD, NEW, agenda))
    assert bool(first.timed) == is_timed
