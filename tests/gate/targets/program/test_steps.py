"""Real programs that never swap. What is asserted is their work, or a gap in time of many times."""

import dataclasses
import subprocess

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Setup, StepKind
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import child, kinds, process, slices
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.waiting import WaitingTarget
from tests.gate.targets.program.conftest import SOURCES

pytestmark = pytest.mark.slow
RED, BLUE = [255, 0, 0], [0, 0, 255]


@pytest.fixture(scope="module")
def folder(built):
    for name, libraries in {"computing": ["-lOpenCL"], "offscreen": ["-lEGL", "-lGL"]}.items():
        subprocess.run(
            ["cc", "-Wall", "-Werror", SOURCES / f"{name}.c", "-o", built / name, *libraries], check=True
        )
    return built


@pytest.fixture
def driver(one_opencl):
    return Driver(Profile(env=one_opencl), Setup(), 90)


@pytest.fixture
def program(folder):
    def made(*command, **env):
        return Program("tested", command, cwd=folder, env=env, display="egl")

    return made


def inspected(target, *drivers):
    return experiments.inspect(target.fitted(drivers, 1), drivers, 1)


def whole(driver, program, detail=""):
    """Run it to its end, and stop it at every wait."""
    with slices.start(driver, program, detail=detail, slice_seconds=0) as run:
        while not run.has_ended:
            run.run_slice()
        return run.steps(), [part for profile in run.profiles() for part in profile.parts]


def test_work_that_was_tuned_differs_and_a_seed_or_a_way_of_waiting_does_not(driver, program):
    def digest(habit):
        done, _ = whole(driver, program("./computing", habit, WORK="2"))
        assert sorted(step.count for step in done) == [1, 20]
        return StepKind.digest(done)

    fixed = digest("fixed")
    assert digest("seeded") == digest("polls") == fixed
    assert len({fixed, digest("argument"), digest("range"), digest("buffer")}) == 4


@pytest.mark.parametrize("script", ["./computing; ./computing", "./computing & ./computing; wait"])
def test_all_processes_of_a_command_count(driver, program, script):
    done, _ = whole(driver, program("sh", "-c", script))
    assert sorted(step.count for step in done) == [2, 40]


def test_a_slow_launch_is_not_its_kernels_time(driver, program, fault_layer):
    slow = program("./computing", OPENCL_LAYERS=str(fault_layer), FAULT="wait", FAULT_AMOUNT="20")
    _, parts = whole(driver, slow, detail="run")
    assert sum(part.count for part in parts if (part.kind, part.name) == ("kernel", "spin")) == 20
    assert sum(part.call_ns for part in parts if (part.kind, part.name) == ("launch", "spin")) > 18 * 20e6
    assert {part.name for part in parts if part.kind == "build"} == {"idle, spin"}


def test_a_program_is_asked_for_its_kernels_only_once_it_is_built(driver, program, fault_layer):
    fragile = program("./computing", OPENCL_LAYERS=str(fault_layer), FAULT="unbuilt")
    _, parts = whole(driver, fragile, detail="run")
    assert {part.name for part in parts if part.kind == "build"} == {"idle, spin"}


def test_a_fixed_job_is_timed_whole_and_one_copy_at_a_time_if_it_must(driver, program):
    warnings, other = [], dataclasses.replace(driver)
    target = WaitingTarget(program("./computing", "one-copy"), warnings.append)
    inspection = inspected(target, driver, other)
    for side in experiments.add_sample(inspection, inspection.measurements, 1, cold=True):
        (sample,) = side.samples
        assert (side.workload.unit, sample.frames) == (Unit.RUNS, 1)
        assert sample.seconds > sum(step.seconds for step in sample.steps) > 0
        assert min(sample.cold_build_ms, side.cold_builds["idle, spin"].wall_ms) > 0
    assert not inspection.target.allows_two_copies
    assert "only one copy" in warnings[0]


def test_a_program_need_not_end_and_what_was_not_watched_is_said(driver, program):
    warnings, endless = [], dataclasses.replace(program("./computing", "endless"), watch_seconds=0)
    inspection = inspected(WaitingTarget(endless, warnings.append), driver)
    (measurement,) = experiments.add_sample(inspection, inspection.measurements, 1, cold=False)
    (sample,) = measurement.samples
    assert measurement.workload.unit == Unit.STEPS
    assert sample.frames == sum(step.count for step in sample.steps) > 1
    assert "still running after 1 s" in warnings[0]
    with pytest.raises(child.ProgramError, match="cannot be soaked"):
        kinds.for_soak(driver, endless)


@pytest.mark.parametrize("habit", ["finish", "read", "fence", "pbuffer"])
def test_frames_drawn_offscreen_end_at_waits_and_have_pictures(driver, program, habit):
    with process.start(driver, kinds.offscreen(program("./offscreen", habit)), Clock.FRAME) as started:
        assert started.wait_for_first_frame()
        assert started.advance(38).counts.draws == 39
        picture = started.picture()
        assert picture.shape == (32, 48, 3)
        assert [picture[0, 0].tolist(), picture[-1, 0].tolist(), picture[0, -1].tolist()] == [RED, BLUE, BLUE]
        with pytest.raises(child.EndedError):  # with status 0, so it found its state as it had left it
            started.advance(2)


@pytest.mark.parametrize(
    ("habit", "kind"), [("finish", "OFFSCREEN"), ("depth", "WAITS"), ("once", "WAITS"), ("loading", "SWAPS")]
)
def test_the_kind_of_a_program_that_draws(driver, program, habit, kind, monkeypatch):
    monkeypatch.setattr(kinds, "_TRIAL_SECONDS", 60)  # each ends or swaps at once, unless the machine is slow
    assert kinds.find(driver, program("./offscreen", habit)) == kinds.Kind[kind]


def test_a_swap_that_comes_late_ends_the_frames_from_then_on(driver, program):
    with process.start(driver, kinds.offscreen(program("./offscreen", "loading")), Clock.FRAME) as started:
        started.wait_for_first_frame()
        turn = started.advance(49)
        assert (turn.counts.draws, turn.window_changes) == (50, 1)
    assert not WaitingTarget(program("./offscreen", "loading"), pytest.fail).fitted([driver], 1).plan


def test_a_single_image_is_timed_whole_and_has_its_picture(driver, program):
    inspection = inspected(WaitingTarget(program("./offscreen", "once"), pytest.fail), driver)
    (measurement,) = inspection.measurements
    assert (measurement.workload.unit, [picture.frame for picture in measurement.pictures]) == (
        Unit.RUNS,
        [1],
    )
