"""The evidence that `broken` needs: the failure comes again, and never under the earlier driver in its place."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable

from interop.gate.targets.driver import Driver, DriverError
from interop.system.drivers import caches

# A program that fails half of the time under any driver gets through these once in 256 times, or in 64.
_REPEATS_WITH_A_CONTROL, _REPEATS_ALONE = 4, 6
_REPEATING_SECONDS = 45  # after which the later driver is not tried again. A hang takes longer than that
_BUSY = "but the machine was too busy to tell a hang from slow work. Measure again when it is quiet"


def doubt(
    error: DriverError, later: Driver, repeat: Callable[[], object], control: Callable[[], object] | None
) -> str:
    """Return why the failure may not be the later driver's, or an empty string.

    `repeat` runs what failed, and `control` runs the same with the earlier driver in the place of the later.
    """
    if error.was_starved:
        return _BUSY
    seconds = 0.0
    for count in range(1, 1 + (_REPEATS_WITH_A_CONTROL if control else _REPEATS_ALONE)):
        if seconds < _REPEATING_SECONDS:
            started, again = time.monotonic(), _failure_of(repeat)
            seconds += time.monotonic() - started
            if not again:
                return _not_every_time(count)
            if again.driver is not later:
                return _also_earlier(again)
        if control and (earlier := _failure_of(control)):
            return _also_earlier(earlier)
    return ""


def until_it_starts(identify: Callable[[], Driver], would_be_broken: bool = False) -> Driver:
    """Identify a driver, and try again after a failure that may be chance. One that is not repeated is kept with it."""
    started = time.monotonic()
    try:
        return identify()
    except DriverError as error:
        first = error
    if first.was_starved:
        detail = f"{first.detail}, {_BUSY}"
        unconfirmed = DriverError(first.driver, first.status, detail)
        return dataclasses.replace(first.driver, unconfirmed_failure=unconfirmed)
    for count in range(1, 1 + _REPEATS_ALONE):
        has_time = time.monotonic() < started + _REPEATING_SECONDS or (would_be_broken and count == 1)
        if not (first.may_be_chance and has_time):
            break
        with contextlib.suppress(DriverError):
            unconfirmed = DriverError(first.driver, first.status, f"{first.detail}, {_not_every_time(count)}")
            return dataclasses.replace(identify(), unconfirmed_failure=unconfirmed)
    raise first


def in_its_place(earlier: Driver, identify: Callable[[Driver], object]) -> DriverError | None:
    """Return the failure of the earlier driver, if it has one when it starts with empty caches as a new one does."""
    with caches.empty() as variables:
        profile = dataclasses.replace(earlier.profile, env={**earlier.profile.env, **variables})
        for _ in range(_REPEATS_WITH_A_CONTROL):
            error = _failure_of(lambda: identify(dataclasses.replace(earlier, profile=profile)))
            if error and error.may_be_chance:
                error.driver = earlier
                return error
    return None


def _not_every_time(count: int) -> str:
    return f"but not every time: it worked in repeat {count}. Find out why it fails at random"


def _failure_of(experiment: Callable[[], object]) -> DriverError | None:
    try:
        experiment()
    except DriverError as error:
        return error
    return None


def _also_earlier(error: DriverError) -> str:
    return f"but it fails under the earlier driver too: {error.detail}"
