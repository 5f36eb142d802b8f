"""The experiments, on a made-up target."""

import math
import shutil

import pytest

from interop.errors import MachineError
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import breakdowns, experiments
from interop.gate.results.run import Part, Setup, StageTime
from interop.gate.targets.contract import Breakdown
from interop.gate.targets.driver import Driver
from tests import runs
from tests.gate.measuring.made_up import MadeUpProcess, MadeUpTarget

DRIVERS = [Driver(Profile(name), Setup(), 90, runs.ON_CPU) for name in ("old", "new")]


def inspect(target, drivers, longest_round_seconds):
    return experiments.inspect(target.fitted(drivers, longest_round_seconds), drivers, longest_round_seconds)


def sampled(target, pairs):
    inspection = inspect(target, DRIVERS, math.inf)
    measurements = inspection.measurements
    target.processes.clear()
    for pair in range(pairs):
        measurements = experiments.add_sample(inspection, measurements, 0.5, cold=pair == 0)
    return measurements


def places(target):
    return [(running.driver.profile.name, running.screen) for running in target.processes]


def test_the_sides_swap_screens_and_order_and_each_keeps_its_own_samples(clock):
    target = MadeUpTarget(clock, "a", speeds=[0.5])
    old, new = sampled(target, pairs=2)
    assert places(target) == [("old", 0), ("new", 1), ("new", 0), ("old", 1)]
    assert [(sample.frames, sample.seconds) for sample in old.samples] == [(50, 0.5)] * 2
    assert [(sample.frames, sample.seconds) for sample in new.samples] == [(50, 1)] * 2


def test_where_screens_differ_each_side_runs_on_both_in_one_sample(clock):
    target = MadeUpTarget(clock, "a", speeds=[0.5])
    target.needs_both_screens = True
    old, new = sampled(target, pairs=1)
    assert places(target) == [("old", 0), ("new", 1), ("new", 0), ("old", 1)]
    assert [(sample.frames, sample.seconds) for sample in (*old.samples, *new.samples)] == [
        (100, 1),
        (100, 2),
    ]


def test_a_cold_process_gives_only_the_build_and_a_warm_one_its_start_and_memory(clock):
    _, new = sampled(MadeUpTarget(clock, "a"), pairs=2)
    found = [(sample.cold_build_ms, sample.start_ms, sample.memory_bytes) for sample in new.samples]
    assert found == [(500, None, None), (None, 100, 98)]


def test_a_round_is_shortened_or_repeated_only_if_one_process_can_repeat_it(clock):
    scene, program = MadeUpTarget(clock, "scene"), MadeUpTarget(clock, "program")
    program.restart_seconds = None
    assert [inspect(target, DRIVERS, 0.035).round.steps for target in (scene, program)] == [3, 10]
    assert [sampled(target, pairs=1)[0].samples[0].frames for target in (scene, program)] == [50, 10]


def test_a_cause_takes_several_processes_only_if_each_runs_one_round(clock):
    for restart_seconds, processes in [(0, 2), (None, 10)]:
        target = MadeUpTarget(clock, "a")
        target.restart_seconds = restart_seconds
        inspection = inspect(target, DRIVERS, math.inf)
        target.processes.clear()
        for found in experiments.add_cause_evidence(inspection, inspection.measurements, seconds=6):
            assert (found.stages["draw"].wall_ms, found.alone_ms) == (6, {"draw": 1})
        assert len(target.processes) == processes


def test_hitches_are_put_in_the_stage_that_overruns(clock, monkeypatch):
    def profile(running, steps):
        running.profiled_steps += steps
        clock.seconds += 0.01
        return Breakdown(
            steps,
            {"compute": StageTime(4, 4), "draw": StageTime(6 if running.profiled_steps % 25 else 60, 6)},
        )

    monkeypatch.setattr(MadeUpProcess, "profile", profile)
    inspection = inspect(MadeUpTarget(clock, "a"), DRIVERS, math.inf)
    assert experiments.hitch_stage(inspection, longer_by_ms=20) == "draw"
    assert experiments.hitch_stage(inspection, longer_by_ms=100) == ""


def test_turns_are_weighed_by_their_steps_and_one_stalled_process_blames_nothing():
    def profile(steps, ms):
        parts = [Part("kernel", "move", "compute", ms, 1)] if ms else []
        return Breakdown(steps, {"compute": StageTime(ms, ms)} if ms else {}, parts)

    mean = breakdowns.mean([profile(1, 8), profile(3, 0)])
    assert (mean.steps, mean.stages["compute"].wall_ms, mean.parts[0].ms, mean.parts[0].count) == (
        4,
        2,
        2,
        0.25,
    )
    median = breakdowns.median([profile(4, 2), profile(4, 90), profile(4, 3)])
    assert (median.stages["compute"].wall_ms, median.parts[0].ms) == (3, 3)


def test_a_full_temporary_folder_is_no_finding_about_a_driver(clock, monkeypatch):
    full = shutil.disk_usage(".")._replace(free=12_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: full)
    with pytest.raises(MachineError, match="is full"):
        inspect(MadeUpTarget(clock, "a"), DRIVERS, math.inf)
