"""A real driver behind the fault-injecting layer gets the right verdict and cause. Each gap is of many times."""

import dataclasses
import math
import sys

import psutil
import pytest

from interop.gate import accept, pipeline, sides
from interop.gate.drivers import profiles
from interop.gate.measuring import progress
from interop.gate.options import Log, Options
from interop.gate.results.store import Store
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver
from interop.system.children import wait_for_endings
from tests import runs
from tests.commands import until

pytestmark = pytest.mark.slow

TINY = "simplegl:mesh=16"


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("runs"), pytest.fail)
    return Options(store, runs.MACHINE, Log(print, print), display="egl", budget_seconds=1)


@pytest.fixture(scope="module")
def drivers(tmp_path_factory, profiles_toml, options):
    """The drivers by their profiles' names. They differ only in the layer, so one is identified for all."""
    config = tmp_path_factory.mktemp("config") / "interop.toml"
    config.write_text(profiles_toml)
    named = profiles.read(config)
    good = sides.identify(options, Catalog(), named["good"])
    return {name: dataclasses.replace(good, profile=profile) for name, profile in named.items()}


@pytest.fixture(scope="module")
def earlier(options, drivers):
    return pipeline.measure(options, small(TINY), [drivers["good"]]).after


def small(spec):
    return Catalog([str(spec)], size=(64, 36), round_frames=2)


def inspected(targets, drivers):
    """Return the measurement of one target under one driver, before any sample."""
    (measurement,) = next(progress.inspected(targets[0], drivers, math.inf)).measurements
    return measurement


def test_a_slow_kernel_is_named_against_a_stored_run(options, drivers, earlier):
    (scene,) = pipeline.compare(
        options, Catalog().like(earlier), [drivers["slow"]], earlier
    ).comparison.scenes
    assert (scene.scene, scene.verdict, scene.cause.stage) == (TINY, "regressed", "compute")
    assert (scene.cause.culprit.kind, scene.cause.culprit.name) == ("kernel", "wave")


def test_a_wrong_result_is_broken_before_any_timing(options, drivers, earlier):
    verifying = dataclasses.replace(options, verify=True)
    outcome = pipeline.compare(verifying, small(TINY), [drivers["idle"]], earlier)
    assert (outcome.comparison.verdict, outcome.results.run.scenes) == ("broken", [])
    assert "scenes/simplegl/numbers: wrong-result" in outcome.comparison.reason


def test_a_verification_that_was_killed_is_not_accepted(options, drivers, tmp_path):
    wrapper = tmp_path / "python"
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *verify.worker*) kill -KILL $$;; esac\nexec {sys.executable} "$@"\n'
    )
    wrapper.chmod(0o755)
    profile = dataclasses.replace(drivers["good"].profile, python=str(wrapper))
    driver = sides.verified(options, small(TINY), dataclasses.replace(drivers["good"], profile=profile))
    results = pipeline.Results([], [runs.run(checks=driver.checks)])
    outcome = accept.accept_results(results, tmp_path / "baseline.json", even_if_busy=True)
    assert "did not finish, so nothing was accepted" in outcome.comparison.reason
    assert not (tmp_path / "baseline.json").exists()


def test_a_scene_that_fails_its_own_check_is_not_timed(options, drivers, tmp_path):
    (tmp_path / "wrong.py").write_text(
        """import interop
class Wrong(interop.Scene):
    def step(self, frame): pass
    def draw(self, view): view.target.clear(1, 0, 0)
    def verify(self): return [interop.Check.compare("value", 0, 1)]
"""
    )
    (scene,) = pipeline.measure(options, small(tmp_path / "wrong.py"), [drivers["good"]]).run.scenes
    assert (scene.status, scene.samples) == ("wrong-result", [])
    assert scene.detail.startswith("value")


def test_a_scene_that_crashes_is_broken(options, drivers):
    comparison = pipeline.compare(options, small(TINY), [drivers["good"], drivers["crashing"]]).comparison
    assert comparison.verdict == "broken"
    assert "crash" in comparison.reason


def test_a_scene_that_hangs_is_broken(options, drivers, earlier):
    hanging = dataclasses.replace(drivers["hanging"], limit_seconds=3)
    comparison = pipeline.compare(options, small(TINY), [hanging], earlier).comparison
    assert comparison.verdict == "broken"
    assert "timeout" in comparison.reason


def test_a_users_scene_whose_kernel_is_dropped_is_broken_with_no_verify(options, drivers, tmp_path):
    (tmp_path / "mine.py").write_text(
        """import numpy, interop, interop.system.sources
class Mine(interop.Scene):
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared, self.wave = [bridge.buffer(4096)], bridge.program(interop.system.sources.kernel("wave")).wave
    def step(self, frame):
        self.wave(self.bridge.queue, (256,), None, self.shared[0].cl, numpy.uint32(16), numpy.float32(0))
    def draw(self, view):
        view.target.clear()
"""
    )
    outcome = pipeline.compare(options, small(tmp_path / "mine.py"), [drivers["good"], drivers["idle"]])
    assert outcome.comparison.verdict == "broken"
    assert "did not really run" in outcome.comparison.reason


def test_a_slow_finish_is_blamed_on_the_hand_over_and_not_on_kernels(options, drivers):
    options = dataclasses.replace(options, threshold_percent=20)
    pair = drivers["good"], drivers["slow-finish"]
    (scene,) = pipeline.compare(options, small("nbody:bodies=64"), pair).comparison.scenes
    assert (scene.verdict, scene.cause.stage, scene.cause.finding) == ("regressed", "release", "wait")


def test_a_hidden_copy_is_called_a_copy(options, drivers, tmp_path):
    (tmp_path / "large.py").write_text(
        """import interop
class Large(interop.Scene):
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared = [bridge.buffer(2**22)]
    def reset(self): pass
    def step(self, frame): pass
    def draw(self, view):
        self.shared[0].gl.write(b"1234")
"""
    )
    options = dataclasses.replace(options, threshold_percent=20, transport="copy")
    good = sides.identify(options, Catalog(), drivers["good"].profile)
    pair = good, dataclasses.replace(good, profile=drivers["copying"].profile)
    (scene,) = pipeline.compare(options, small(tmp_path / "large.py"), pair).comparison.scenes
    assert (scene.verdict, scene.cause.stage, scene.cause.finding) == ("regressed", "acquire", "copy")


def test_a_frame_cap_is_noticed(options, drivers):
    assert (
        "capped"
        in inspected(small(TINY).targets(drivers["capped"], options.log), [drivers["capped"]]).notices
    )


def test_on_a_large_machine_the_scene_starts_while_the_checks_run(options, drivers, earlier, monkeypatch):
    """This machine is made to pass for a large one, and the checks only note what runs beside them."""

    def run_checks(driver, only):
        beside[only[0]] = set(psutil.Process().children()) - children
        return []

    wait_for_endings()
    beside, children = {}, set(psutil.Process().children())
    monkeypatch.setattr(Driver, "has_room_for_many", True)
    monkeypatch.setattr(sides, "_run_checks", run_checks)
    monkeypatch.setattr(
        pipeline, "time_targets", lambda options, drivers, targets, _: inspected(targets, drivers)
    )
    verifying = dataclasses.replace(options, verify=True)
    measurement = pipeline.measure(verifying, small("simplegl-small"), [drivers["good"]], earlier)

    assert sorted(beside) == ["scenes/simplegl/*", "sharing/*"]
    assert all(beside.values())
    assert measurement.status == "pass"
    until(lambda: set(psutil.Process().children()) <= children)
