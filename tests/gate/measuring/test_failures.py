"""Whether a failure is the later driver's, with made-up programs that fail on cue."""

import dataclasses
import itertools
import random

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import failures
from interop.gate.measuring.progress import Progress
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status
from tests.gate.measuring.made_up import MadeUpTarget

OLD, NEW = Driver(Profile("old"), Setup(), 90), Driver(Profile("new"), Setup(), 90, has_reference=True)


def crash(driver):
    return DriverError(driver, Status.CRASH, "it crashed", may_be_chance=True)


def outcome(fails, drivers=(OLD, NEW), error=None):
    """Return the later side's measurement after it has failed once, where `fails(driver)` decides each repeat."""

    def experiment(progress):
        for driver in progress.drivers:
            if fails(driver):
                raise crash(driver)

    start = Progress(MadeUpTarget(None, "a"), drivers, [None] * len(drivers))
    return start.after_failure_of(experiment, error or crash(NEW)).results[-1]


@pytest.mark.parametrize("drivers", [(OLD, NEW), (NEW,)])
def test_a_failure_counts_only_if_it_comes_every_time(drivers):
    assert outcome(lambda driver: driver is NEW, drivers).notices == []
    cues = itertools.cycle([True, True, False])
    found = outcome(lambda driver: driver is NEW and next(cues), drivers)
    assert (found.notices, "worked in repeat 3" in found.detail) == ([Notice.UNCONFIRMED], True)


def test_a_failure_that_the_earlier_driver_has_beside_itself_is_not_the_later_ones():
    is_second_copy = itertools.cycle([False, True])
    assert "under the earlier driver too" in outcome(lambda driver: next(is_second_copy)).detail


@pytest.mark.parametrize("chance", [0.1, 0.5, 0.9])
def test_a_program_that_fails_at_random_is_hardly_ever_blamed_on_a_driver(chance):
    dice = random.Random(0)
    assert sum(not outcome(lambda driver: dice.random() < chance).notices for _ in range(1000)) <= 1


def test_running_out_of_time_while_waiting_for_a_core_is_no_hang():
    error = DriverError(NEW, Status.TIMEOUT, "it gave no answer", may_be_chance=True)
    error.was_starved = True
    assert "too busy" in outcome(lambda driver: True, error=error).detail


def test_a_first_start_that_fails_only_once_is_remembered():
    cues = iter([True, False])

    def identify(fails):
        if fails:
            raise crash(NEW)
        return dataclasses.replace(NEW)

    assert (
        "worked in repeat 1"
        in failures.until_it_starts(lambda: identify(next(cues))).unconfirmed_failure.detail
    )
    with pytest.raises(DriverError):
        failures.until_it_starts(lambda: identify(True))
