"""Finding out how a program can be measured: whether it shows frames, which clock it bears, and which frames."""

from __future__ import annotations

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.targets.program import environment, process
from interop.gate.targets.program.definition import MOST_FRAMES, Clock, Program
from interop.gate.targets.program.process import EndedError, Process
from interop.sharing.checks import Status

SKIP = 30
_FRAMES_IN_SOFTWARE, _FRAMES_ON_GPU = 120, 300
_LEAST_FRAMES = 4
_TRIAL_FRAMES, _TRIAL_SECONDS = 10, 1
# The frame clock has failed a program that takes this much longer with it than without.
_PATIENCE_TIMES, _PATIENCE_SECONDS = 4, 4


@dataclass(frozen=True)
class Plan:
    """The first frame and `skip` more are loading. The next `frames` are timed."""

    clock: Clock
    skip: int
    frames: int
    frame_seconds: float  # under the slower driver


@dataclass(frozen=True)
class _Start:
    seconds: float  # to the first frame
    frame_seconds: float
    is_on_gpu: bool


def identify(driver: Driver, program: Program) -> Driver:
    """Start the program once, and find out which drivers it loads."""
    with process.start(driver, program, safest_clock(program)) as running:
        running.begin()
        if running.latest:
            _step(running, _TRIAL_FRAMES, _TRIAL_SECONDS)
        environment.require_profile(running)
        return dataclasses.replace(driver, environment=environment.describe(running))


def plan(
    program: Program, drivers: Sequence[Driver], longest_round_seconds: float, warn: Callable[[str], None]
) -> Plan | None:
    """None for a program that shows no frame. The first driver decides, and a slow one only shortens the round."""
    reference = _start(drivers[0], program)
    if not reference:
        return None
    starts = [reference, *(_start(each, program) for each in drivers[1:])]
    frame_seconds = max(each.frame_seconds for each in starts if each)
    usual = _FRAMES_ON_GPU if reference.is_on_gpu else _FRAMES_IN_SOFTWARE
    # By halves, so that two runs at about the same speed time the same frames.
    while usual > _LEAST_FRAMES and len(drivers) * usual * frame_seconds > longest_round_seconds:
        usual = max(usual // 2, _LEAST_FRAMES)
    skip = min(SKIP, usual // 4) if program.skip is None else program.skip
    frames = program.frames or (MOST_FRAMES if program.trace else usual)
    wanted = Plan(program.clock, skip, frames, frame_seconds)
    if program.clock != Clock.AUTO:
        return _fitted(wanted, program, drivers[0])

    patience_seconds = _PATIENCE_SECONDS + _PATIENCE_TIMES * (reference.seconds + reference.frame_seconds)
    impatient = dataclasses.replace(drivers[0], limit_seconds=min(patience_seconds, drivers[0].limit_seconds))
    try:
        return _fitted(dataclasses.replace(wanted, clock=Clock.FRAME), program, impatient)
    except DriverError as error:
        found = _fitted(dataclasses.replace(wanted, clock=Clock.REAL), program, drivers[0])
        warn(
            f"{program.name} runs by the real clock, so the two sides' frames may differ. "
            f"When time advanced by frame, {error.detail}."
        )
        return found


def safest_clock(program: Program) -> Clock:
    return Clock.FRAME if program.clock == Clock.FRAME else Clock.REAL


def _start(driver: Driver, program: Program) -> _Start | None:
    with process.start(driver, program, safest_clock(program)) as running:
        running.begin()
        seconds = running.start_seconds
        if not running.latest:
            return None
        frame_seconds = _step(running, _TRIAL_FRAMES, _TRIAL_SECONDS) or [seconds]
        return _Start(seconds, statistics.median(frame_seconds), bool(environment.describe(running).gl_gpu))


def _step(running: Process, frames: int, seconds: float = math.inf) -> list[float]:
    """The seconds of each frame. One goes at a time, so that the count is right if the program ends."""
    found: list[float] = []
    deadline = time.monotonic() + seconds
    try:
        while len(found) < frames and time.monotonic() < deadline:
            found.append(running.advance(1).frame_ns[0] / 1e9)
    except EndedError:
        pass
    return found


def _fitted(wanted: Plan, program: Program, driver: Driver) -> Plan:
    """To the frames that the program has. Numbers that the user gave stand."""
    with process.start(driver, program, wanted.clock) as running:
        running.begin()
        available = len(_step(running, wanted.skip + wanted.frames))
        if available == wanted.skip + wanted.frames:
            return wanted
        if wanted.clock == Clock.REAL and not program.trace:
            available //= 2  # it may end at a time, and a slower process has fewer frames by then
        skip = min(wanted.skip, available // 4) if program.skip is None else wanted.skip
        needed = program.frames or _LEAST_FRAMES
        if available - skip < needed:
            raise running.failure(
                Status.ERROR,
                f"ended after frame {running.frame}, too early to skip {skip} frames and time {needed}",
            )
        return dataclasses.replace(wanted, skip=skip, frames=program.frames or available - skip)
