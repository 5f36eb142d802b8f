"""A program as a target, and finding out how it can be timed: whether it shows frames, by which clock, and which."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from interop.gate.results.run import Measurement, Phase, Workload
from interop.gate.targets.contract import WATCH_SECONDS, Harm, Position, Purpose, Running, Stretch, Target
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import environment, kinds, process, screens, timings
from interop.gate.targets.program.base import BaseTarget
from interop.gate.targets.program.child import EndedError
from interop.gate.targets.program.definition import MAX_FRAMES, Clock, Program
from interop.gate.targets.program.process import Process
from interop.gate.targets.program.running import FrameByFrame, SurveyedProgram, WatchedProgram
from interop.gate.targets.program.timings import Timing
from interop.gate.targets.program.waiting import WaitingTarget
from interop.sharing.checks import Status

_TRIAL_FRAMES, _TRIAL_SECONDS = 10, 0.3
# A program that takes this much longer than in its trial is taken to be stuck.
_PATIENCE_TIMES, _PATIENCE_SECONDS = 4, 4
_SCENE_LOADING_SECONDS = 10
_ROUND_IN_START_UPS = 0.25  # a round this long adds little to a pair, and a few frames may not be typical

HarmOf = Callable[[Target, int, float], Harm | None]


@dataclass(frozen=True)
class _Trial:
    """What a short run of a program showed."""

    start_seconds: float  # to its first frame, or to its end if it shows none
    frame_seconds: float | None
    is_on_gpu: bool


@dataclass(frozen=True)
class ProgramTarget(BaseTarget):
    timing: Timing | None = None  # once it is fitted
    timed_before: Sequence[Workload] = ()  # in the store, whose frames are timed again if they can be
    drivers: Sequence[Driver] = ()  # that it is fitted to
    trial: _Trial | None = None  # under the first of them
    patience_seconds: float = math.inf  # a shorter time limit, while a timing that may make it hang is tried

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> Target:
        """Try the program under the first driver. Only a trace gets its timing from that, and needs no watch."""
        if kinds.find(drivers[0], self.program) == kinds.Kind.WAITS:
            waiting = WaitingTarget(self.program, self.warn).fitted(drivers, longest_round_seconds)
            if waiting.plan:
                return waiting
        self = dataclasses.replace(self, program=kinds.with_its_frames(drivers[0], self.program))
        with _trial(drivers[0], self.program) as reference:
            allows_two_copies = len(drivers) == 1 or _starts_beside(drivers[0], self.program, reference)
        if not allows_two_copies:
            self.warn(f"{self.name} allows only one copy of itself, so the sides run one after the other.")

        timing = None
        if self.program.trace:
            step_seconds = reference.frame_seconds or 0
            for driver in drivers[1:]:
                with _trial(driver, self.program) as trial:
                    step_seconds = max(step_seconds, trial.frame_seconds or 0)
            whole = timings.usual(
                self.program, step_seconds, reference.is_on_gpu, longest_round_seconds / len(drivers)
            )
            timing = _within_its_frames(whole, self.program, drivers[0])

        display = screens.kind(self.program.display)
        if len(drivers) > 1 and allows_two_copies and display == screens.DESKTOP:
            self.warn(
                "Both sides of a program draw on one desktop. If one window hides the other, FPS is off."
            )
        # On a GPU, one X server has been 23% faster than another.
        screens_differ = reference.is_on_gpu and display == screens.VIRTUAL
        return dataclasses.replace(
            self,
            timing=timing,
            needs_both_screens=screens_differ,
            allows_two_copies=allows_two_copies,
            drivers=drivers,
            trial=reference,
        )

    @property
    def needs_watch(self) -> bool:
        return not self.timing

    @property
    def earlier_phases(self) -> list[Phase]:
        return [earlier.phase for earlier in self.program.earlier_phases if earlier.phase]

    @property
    def watch_seconds(self) -> float | None:
        if self.program.watch_seconds is None and self.earlier_phases:
            return max(math.floor(self.program.earlier_phases[-1].watched_seconds or 0), WATCH_SECONDS)
        return self.program.watch_seconds

    @property
    def skipped(self) -> Position:
        """The user's `skip` counts frames, and by the frame clock it is also a time."""
        skip = self.program.skip or 0
        if skip <= timings.SKIP:
            return Position()
        return Position(0, 0 if self.program.clock == Clock.REAL else skip / timings.FRAME_CLOCK_FPS, skip)

    def timed_in(self, stretch: Stretch, longest_round_seconds: float, harm_of: HarmOf) -> ProgramTarget:
        *precise, last_resort = self._timings(stretch, longest_round_seconds)
        pictures_start, objection = None, ""
        on_trial = dataclasses.replace(
            self, patience_seconds=_patience_seconds(stretch.start_up_seconds + stretch.frame_seconds)
        )
        for timing in precise:
            try:
                target, harm = _tried(on_trial, timing, stretch, harm_of)
            except DriverError as error:
                if error.status == Status.CRASH and error.driver.profile != self.drivers[0].profile:
                    error.driver = self.drivers[-1]
                    raise
                objection = error.detail
                break
            if not harm:
                return dataclasses.replace(target, patience_seconds=math.inf)
            objection = harm
            if harm != Harm.OTHER_FRAMES:
                pictures_start = timing.start
            if harm == Harm.WAITS_RUN_OUT:
                break

        if precise and last_resort.clock == Clock.REAL:
            self.warn(
                f"{self.name} is timed by the real clock, which is noisier. When time advanced by frame, {objection}."
            )
            last_resort = dataclasses.replace(last_resort, pictures_start=pictures_start)
        target, harm = _tried(self, last_resort, stretch, harm_of, is_last_resort=True)
        assert target.timing
        # By the real clock and with no turns, only the frames can be wrong. Any other difference is noise.
        is_disturbed = harm == Harm.OTHER_FRAMES or (
            bool(harm) and (last_resort.clock == Clock.FRAME or not stretch.is_last)
        )
        return dataclasses.replace(
            target, timing=dataclasses.replace(target.timing, is_disturbed=is_disturbed)
        )

    def _timings(self, stretch: Stretch, longest_round_seconds: float) -> list[Timing]:
        assert self.trial
        step_seconds = stretch.frame_seconds or self.trial.frame_seconds or 0
        for earlier in self.program.earlier_phases[stretch.number - 1 :]:
            return list(filter(None, [timings.stored(earlier.workload, step_seconds)]))
        longest_seconds = max(
            longest_round_seconds / len(self.drivers), _ROUND_IN_START_UPS * stretch.start_up_seconds
        )
        found = timings.to_try(self.program, stretch, step_seconds, self.trial.is_on_gpu, longest_seconds)
        return timings.preferring(found, self.timed_before, stretch)

    @contextlib.contextmanager
    def start(self, driver: Driver, purpose: Purpose, screen: int = 0) -> Iterator[Running]:
        if purpose == Purpose.SOAK_WITH_CHURN:
            self.warn("--churn has no effect: a program makes its own objects.")
        skip = timings.SKIP if self.program.skip is None else self.program.skip
        timing = self.timing or Timing(_safest_clock(self.program), skip, MAX_FRAMES, step_seconds=0)
        program = self.program if self.trial else kinds.for_soak(driver, self.program)
        kind = FrameByFrame
        if purpose == Purpose.WATCH:
            kind, timing = WatchedProgram, Timing(Clock.REAL, 0, MAX_FRAMES, step_seconds=0)
        elif purpose == Purpose.SURVEY:
            assert self.trial
            kind, timing = SurveyedProgram, Timing(Clock.FRAME, 0, MAX_FRAMES, step_seconds=0)
            driver = _limited(driver, _patience_seconds(self.trial.start_seconds) + _SCENE_LOADING_SECONDS)
        running = kind(program, timing, _limited(driver, self.patience_seconds), purpose, screen, self.warn)
        with contextlib.closing(running):
            running.launch()
            yield running


def _tried(
    target: ProgramTarget, timing: Timing, stretch: Stretch, harm_of: HarmOf, is_last_resort: bool = False
) -> tuple[ProgramTarget, Harm | None]:
    """Return the target with this timing, and its harm. The sides take turns unless that is the harm."""
    if stretch.is_last and stretch.ends and timing.start == Position() and not target.earlier_phases:
        timing = _within_its_frames(
            timing, target.program, _limited(target.drivers[0], target.patience_seconds)
        )
    target = dataclasses.replace(target, timing=dataclasses.replace(timing, phase_seconds=stretch.seconds))
    harm = harm_of(target, timing.frames, timing.step_seconds)
    if harm == Harm.WORK_BETWEEN_TURNS or (harm and is_last_resort and stretch.is_last):
        alone = dataclasses.replace(target, allows_two_copies=False)
        if not harm_of(alone, timing.frames, timing.step_seconds):
            if target.allows_two_copies and len(target.drivers) > 1:
                target.warn(
                    f"The sides of {target.name} run one after the other, which is noisier. In turns, {harm}."
                )
            return alone, None
    return target, harm


def _patience_seconds(usual_seconds: float) -> float:
    return _PATIENCE_SECONDS + _PATIENCE_TIMES * usual_seconds


def _limited(driver: Driver, seconds: float) -> Driver:
    return dataclasses.replace(driver, limit_seconds=seconds) if seconds < driver.limit_seconds else driver


def identify(driver: Driver, program: Program) -> Driver:
    """Start the program once, and return the driver with what the program loaded."""
    with kinds.first_run(driver, program) as started:
        if kinds.find(driver, program) != kinds.Kind.WAITS:
            _frame_seconds(started, _TRIAL_FRAMES, _TRIAL_SECONDS)
        environment.require_profile(started)
        return dataclasses.replace(driver, environment=environment.describe(started))


def like(program: Program, earlier: Measurement, keeps_phases: bool) -> Program:
    """Return the program with an earlier run's frames, where the user has left those open.

    With `keeps_phases` it also has the same phases and clock, so that the two runs compare.
    """
    program = dataclasses.replace(program, earlier=earlier.workload)
    stored = timings.stored(earlier.workload)
    if not stored:
        return program
    first, *later = (timings.stored(phase.workload) for phase in earlier.all_phases)
    agrees = program.frames in (None, stored.frames) and program.clock in (Clock.AUTO, stored.clock)
    if (
        keeps_phases
        and earlier.phase
        and agrees
        and first
        and all(later)
        and program.skip in (None, first.skip)
    ):
        return dataclasses.replace(program, earlier_phases=earlier.all_phases)
    if earlier.phases:
        return program
    program = dataclasses.replace(program, frames=program.frames or stored.frames)
    if earlier.phase or not keeps_phases:
        return program
    skip = stored.skip if program.skip is None else program.skip
    return dataclasses.replace(
        program, skip=skip, clock=stored.clock if program.clock == Clock.AUTO else program.clock
    )


def _safest_clock(program: Program) -> Clock:
    return Clock.FRAME if program.clock == Clock.FRAME else Clock.REAL


def _starts_beside(driver: Driver, program: Program, running: _Trial) -> bool:
    """Return whether a second copy draws under the same driver. A lock or a port may keep it from that."""
    try:
        with process.start(
            _limited(driver, _patience_seconds(running.start_seconds)),
            program,
            _safest_clock(program),
            screen=1,
        ) as second:
            return second.wait_for_first_frame()
    except DriverError:
        return False


@contextlib.contextmanager
def _trial(driver: Driver, program: Program) -> Iterator[_Trial]:
    """Run the program briefly. It stays alive until the block ends."""
    with process.start(driver, program, _safest_clock(program)) as started:
        frame_seconds = None
        if started.wait_for_first_frame():
            timed = _frame_seconds(started, _TRIAL_FRAMES, _TRIAL_SECONDS)
            frame_seconds = statistics.median(timed or [started.start_seconds])
        yield _Trial(started.start_seconds, frame_seconds, bool(environment.describe(started).gl_gpu))


def _frame_seconds(started: Process, most_frames: int, most_seconds: float = math.inf) -> list[float]:
    """Return the time of each frame. They run one at a time, so that the count is right if the program ends."""
    found: list[float] = []
    deadline = time.monotonic() + most_seconds
    with contextlib.suppress(EndedError):
        while len(found) < most_frames and time.monotonic() < deadline:
            found += [ns / 1e9 for ns in started.advance(1).frame_ns]
    return found


def _within_its_frames(wanted: Timing, program: Program, driver: Driver) -> Timing:
    """Shorten the timing to the frames that the program has. Numbers that the user gave stand."""
    with process.start(driver, program, wanted.clock) as started:
        started.wait_for_first_frame()
        available = len(_frame_seconds(started, wanted.skip + wanted.frames))
        if available == wanted.skip + wanted.frames:
            return wanted
        if wanted.clock == Clock.REAL and not program.trace:
            available //= 2  # it may end at a fixed time, and a slower process has fewer frames by then
        skip = min(wanted.skip, available // 4) if program.skip is None else wanted.skip
        needed = program.frames or timings.MIN_FRAMES
        if available - skip < needed:
            raise started.failure(
                Status.ERROR,
                f"ended after frame {started.frame}, too early to skip {skip} frames and time {needed}",
            )
        return dataclasses.replace(wanted, skip=skip, frames=program.frames or available - skip)
