"""Splitting a watch into phases, and telling whether a way of timing is harmless, on made-up turns."""

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import harm, phases, splitting, survey, watch
from interop.gate.results.run import Setup, Workload
from interop.gate.targets.contract import Harm, Position, Steps, Stretch, Work
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import timings
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.target import ProgramTarget

FRAMES = 50


def steps(frame_ms=5, signature=0b1, **per_frame):
    per_frame = {"draws": 10, "cpu_seconds": frame_ms / 1000} | per_frame
    work = Work(signature=signature, **{name: FRAMES * amount for name, amount in per_frame.items()})
    return replace(Steps.of_frames([frame_ms] * FRAMES), work=work)


def turns(count, frame_ms=5, process=0, others_share=0, seed=0, **work):
    noise = np.random.default_rng([seed, count]).lognormal(0, 0.04, count)
    return [splitting.Turn(Position(process), 0, steps(frame_ms * by, **work), others_share) for by in noise]


def split(*sides):
    return [(cycles.start, cycles.stop) for cycles in splitting.phases(sides, threshold_percent=10)]


@pytest.mark.parametrize("logo", [{"signature": 0b10}, {"draws": 1}, {"frame_ms": 2}, {"process": -1}])
def test_a_logo_is_a_phase_whatever_sets_it_apart(logo):
    assert split(turns(8, **logo) + turns(22)) == [(0, 8), (8, 30)]


def test_a_logo_that_only_the_later_driver_sets_apart_is_a_phase():
    assert split(turns(30), turns(8, seed=1) + turns(22, frame_ms=6.5, seed=1)) == [(0, 8), (8, 30)]


def test_noise_and_a_change_of_load_make_no_phase():
    assert all(split(turns(30, seed=seed), turns(30, seed=seed + 100)) == [(0, 30)] for seed in range(50))
    assert split(turns(15) + turns(15, frame_ms=10, others_share=0.5)) == [(0, 30)]


def test_a_transition_is_left_out_and_an_effect_that_comes_and_goes_is_not_a_phase():
    assert split(turns(2, signature=0b10) + turns(28)) == [(2, 30)]
    assert split(turns(10) + turns(1, signature=0b110) + turns(19)) == [(0, 30)]
    assert split(turns(15, signature=0b1111) + turns(15, signature=0b11111)) == [(0, 30)]


def test_what_comes_last_is_a_phase_however_short():
    late = turns(29) + turns(1, draws=40)
    assert (split(late), splitting.has_just_changed(late)) == ([(0, 29), (29, 30)], True)


def test_a_phase_that_is_counted_in_frames_comes_later_under_a_slower_driver():
    game, later = turns(10, draws=40), turns(22) + turns(8, draws=40)
    assert splitting.counterpart(game, range(10, 20), later) == later[22:]


def test_a_turn_of_the_next_phase_is_no_part_of_this_one():
    later = turns(5) + turns(5, signature=0b10)
    assert splitting.counterpart(turns(6), range(6), later) == later[:5]
    assert splitting.counterpart(turns(6), range(6), later[:6]) == later[:6]  # no phase follows


def test_shaders_that_keep_changing_are_one_phase():
    changing = [turn for bit in range(1, 21) for turn in turns(1, signature=1 << bit)]
    assert split(turns(10) + changing) == [(0, 10), (10, 30)]


@pytest.mark.parametrize(
    ("free", "timed", "is_capped", "found"),
    [
        ({}, {"frame_ms": 6}, False, None),
        ({}, {"signature": 0b10}, False, Harm.OTHER_FRAMES),
        ({}, {"draws": 5}, False, Harm.OTHER_FRAMES),
        ({"launches": 0.2}, {"launches": 1}, False, Harm.OTHER_WORK),
        ({}, {"cpu_seconds": 0.002}, False, Harm.OTHER_WORK),
        ({}, {"cpu_seconds": 0.012}, False, Harm.OTHER_WORK),
        ({"wakeups": 1}, {"wakeups": 0.4, "timeouts": 0.6}, False, Harm.WAITS_RUN_OUT),
        ({}, {"timeouts": 1}, False, None),  # a limiter that the program was too slow to need
        ({"timeouts": 1, "slept_seconds": 0.001}, {"frame_ms": 4}, False, None),
        ({"timeouts": 20, "slept_seconds": 0.003}, {}, False, Harm.WAITS_RUN_OUT),
        ({"spun_seconds": 0.003}, {}, False, Harm.WAITS_RUN_OUT),
        ({}, {"frame_ms": 2.5, "cpu_seconds": 0.005}, False, Harm.OTHER_PACE),
        ({"frame_ms": 33, "cpu_seconds": 0.007, "slept_seconds": 0.026}, {}, True, None),
        ({}, {"cpu_between_turns_seconds": 0.002}, False, Harm.WORK_BETWEEN_TURNS),
    ],
)
def test_timed_frames_are_held_against_free_ones(free, timed, is_capped, found):
    assert harm.difference(steps(**timed), turns(6, **free), is_capped) == found


def test_a_gpus_driver_may_spin_between_turns_if_the_frames_keep_their_time():
    spinning, free = {"cpu_between_turns_seconds": 0.002}, turns(6)
    assert harm.difference(steps(**spinning), free, False, is_on_gpu=True) is None
    sooner = steps(frame_ms=4, cpu_seconds=0.005, **spinning)
    assert harm.difference(sooner, free, False, is_on_gpu=True) == Harm.WORK_BETWEEN_TURNS


def ways(program=None, **fields):
    usual = {
        "is_first": False,
        "is_last": True,
        "ends": False,
        "is_brief": False,
        "frames": 900,
        "seconds": 9,
    }
    stretch = Stretch(1, position=Position(0, 5, 400), **usual | fields)
    return timings.to_try(Program("a", ("a",), **program or {}), stretch, 0.005, False, 1)


def test_a_later_phase_is_sought_by_time_then_by_frame_and_last_by_the_real_clock():
    found = [(timing.clock, timing.start.seconds, timing.start.frames) for timing in ways()]
    assert found == [(Clock.FRAME, 5, 50), (Clock.FRAME, 5, 400), (Clock.REAL, 5, 400)]
    assert ways(is_first=True)[0].start == Position()


@pytest.mark.parametrize(
    ("signature", "watched_seconds", "found"), [(2, 3.5, 3.5), (2, 7, 4), (4, 1, 6), (8, 5, None)]
)
def test_a_phase_is_sought_where_the_frame_clock_has_room_for_it(signature, watched_seconds, found):
    surveyed = [
        splitting.Turn(Position(0, number / 2), 0, steps(signature=1 << number // 6), 0)
        for number in range(18)
    ]
    stretch = Stretch(2, False, False, True, position=Position(0, watched_seconds), seconds=2)
    assert survey.seconds_of(stretch, turns(6, signature=signature), surveyed) == found
    assert ways(frame_clock_seconds=found)[0].start.seconds == (found or 5)


def test_a_quick_phase_gets_more_frames_in_the_same_time_of_its_own():
    quick = {"frame_seconds": 0.0005, "frames": 2000, "seconds": 2, "is_last": False, "ends": True}
    timing = ways(**quick)[0]
    assert (timing.frames, timing.frames * timing.tick_seconds) == (960, pytest.approx(1))
    assert timings.stored(Workload("a", timing.parameters, lap_frames=960)).clock_fps == timing.clock_fps
    assert ways(**quick)[-1].tick_seconds == 0
    assert ways({"frames": 9}, **quick)[0].frames == 9


def test_a_round_fits_in_a_phase_that_ends_and_the_users_settings_stand():
    assert {timing.frames for timing in ways(is_last=False, ends=True, seconds=1.5)} == {30}
    (timing,) = ways({"skip": 700, "frames": 9, "clock": Clock.REAL})
    assert (timing.clock, timing.start, timing.skip, timing.frames) == (Clock.REAL, Position(), 700, 9)
    by_frame, by_real_time = ways({"skip": 300})
    assert (by_frame.skip, by_real_time.skip, by_real_time.start.seconds) == (300, 30, 5)


@pytest.mark.parametrize(("seconds", "is_kept"), [(4.5, True), (7, True), (2, False), (12, False)])
def test_a_stored_runs_frames_are_timed_again_if_they_lie_in_the_phase(seconds, is_kept):
    start = {"process": 0, "seconds": seconds, "frames": 45}
    earlier = Workload("a", {"skip": 30, "clock": "frame", "start": start}, lap_frames=120)
    first, *_ = timings.preferring(ways(), [earlier], Stretch(1, False, True, False, seconds=9))
    assert (first.parameters == earlier.parameters) == is_kept


@pytest.fixture
def last_phase(monkeypatch):
    """Return a function that takes its watches from a list, and whose trial has frames of this length."""

    def of(watches, later_frame_ms=5, is_cut_short=False):
        def watched(*_, may_cut_short=False):
            return [
                watch.Side(side, 0, False, False, is_cut_short and may_cut_short) for side in watches.pop(0)
            ]

        monkeypatch.setattr(watch, "watch", watched)
        monkeypatch.setattr(harm, "trial", lambda *_: [steps(), steps(later_frame_ms)])
        drivers = [Driver(Profile(), Setup(), 60)] * 2
        return phases.of(ProgramTarget(Program("a", ("a",)), print), drivers, 1, 5, print)[-1]

    def timed_in(target, stretch, seconds, harm_of):
        harm_of(target, FRAMES, 0.005)
        return target

    monkeypatch.setattr(ProgramTarget, "fitted", lambda target, *_: target)
    monkeypatch.setattr(ProgramTarget, "timed_in", timed_in)
    return of


def test_a_later_driver_that_stalls_is_watched_again(last_phase):
    stall = splitting.Turn(Position(), 0, replace(steps(), frame_ms=[5] * 45 + [200] * 5), 0)
    watches = [(turns(20), [*turns(10), stall, *turns(9)]), (turns(20), turns(20)), (turns(20), turns(20))]
    for left in (1, 0):
        phase = last_phase(watches)
        assert (len(watches), phase.records[1].summary.low_1_mean_fps > 100) == (left, True)


@pytest.mark.parametrize(("later_frame_ms", "stays_short"), [(8, True), (5, False)])
def test_a_watch_stays_short_only_if_fresh_processes_show_its_loss(last_phase, later_frame_ms, stays_short):
    watches = [(turns(8), turns(8, frame_ms=8)), (turns(30), turns(30))]
    phase = last_phase(watches, later_frame_ms, is_cut_short=True)
    assert (phase.records[1].was_cut_short, bool(watches)) == (stays_short, stays_short)
