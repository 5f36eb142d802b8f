"""A program as a target, and finding out how it can be timed: whether it shows frames, by which clock, and which."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from interop.gate.results.run import PROGRAM_PREFIX, Workload
from interop.gate.targets.contract import Purpose, Running, Target
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import environment, kinds, process, screens
from interop.gate.targets.program.definition import MAX_FRAMES, Clock, Program
from interop.gate.targets.program.process import EndedError, Process
from interop.gate.targets.program.running import FrameByFrame, Timing
from interop.gate.targets.program.waiting import WaitingTarget
from interop.sharing.checks import Status

_SKIP = 30
_FRAMES_IN_SOFTWARE, _FRAMES_ON_GPU, _MIN_FRAMES = 120, 300, 4
_TRIAL_FRAMES, _TRIAL_SECONDS = 10, 1
# A program that takes this much longer than in its trial is taken to be stuck.
_PATIENCE_TIMES, _PATIENCE_SECONDS = 4, 4


@dataclass(frozen=True)
class _Trial:
    """What a short run of a program showed."""

    start_seconds: float  # to its first frame, or to its end if it shows none
    frame_seconds: float | None
    is_on_gpu: bool


@dataclass(frozen=True)
class ProgramTarget:
    program: Program
    warn: Callable[[str], None]
    timing: Timing | None = None  # once it is fitted
    needs_both_screens: bool = False
    allows_two_copies: bool = True

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def spec(self) -> str:
        """Its name alone, since a command is never taken from a stored run."""
        return PROGRAM_PREFIX + self.name

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> Target:
        """Try the program under each driver. The first one decides, and a slow one only shortens the round."""
        if kinds.find(drivers[0], self.program) == kinds.Kind.WAITS:
            waiting = WaitingTarget(self.program, self.warn).fitted(drivers, longest_round_seconds)
            if waiting.plan:
                return waiting
        self = dataclasses.replace(self, program=kinds.with_its_frames(drivers[0], self.program))
        with _trial(drivers[0], self.program) as reference:
            allows_two_copies = len(drivers) == 1 or _starts_beside(drivers[0], self.program, reference)
        if not allows_two_copies:
            self.warn(f"{self.name} allows only one copy of itself, so the sides run one after the other.")

        trials = [reference]
        for driver in drivers[1:]:
            with _trial(driver, self.program) as trial:
                trials.append(trial)
        frame_seconds = max(trial.frame_seconds or 0 for trial in trials)
        frames = _FRAMES_ON_GPU if reference.is_on_gpu else _FRAMES_IN_SOFTWARE
        # By halves, so that two runs at about the same speed time the same frames.
        while frames > _MIN_FRAMES and len(drivers) * frames * frame_seconds > longest_round_seconds:
            frames = max(frames // 2, _MIN_FRAMES)
        skip = min(_SKIP, frames // 4) if self.program.skip is None else self.program.skip
        frames = self.program.frames or (MAX_FRAMES if self.program.trace else frames)
        timing = self._with_clock(
            Timing(self.program.clock, skip, frames, frame_seconds), drivers[0], reference
        )

        display = screens.kind(self.program.display)
        if len(drivers) > 1 and allows_two_copies and display == screens.DESKTOP:
            self.warn(
                "Both sides of a program draw on one desktop. If one window hides the other, FPS is off."
            )
        # On a GPU, one X server has been 23% faster than another.
        screens_differ = reference.is_on_gpu and display == screens.VIRTUAL
        return dataclasses.replace(
            self, timing=timing, needs_both_screens=screens_differ, allows_two_copies=allows_two_copies
        )

    def _with_clock(self, wanted: Timing, driver: Driver, trial: _Trial) -> Timing:
        """Choose the frame clock, unless the user has named a clock or the program fails under this one."""
        if wanted.clock != Clock.AUTO:
            return _within_its_frames(wanted, self.program, driver)
        impatient = _impatient(driver, trial)
        try:
            return _within_its_frames(dataclasses.replace(wanted, clock=Clock.FRAME), self.program, impatient)
        except DriverError as error:
            timing = _within_its_frames(dataclasses.replace(wanted, clock=Clock.REAL), self.program, driver)
            self.warn(
                f"{self.name} runs by the real clock, so the two sides' frames may differ. "
                f"When time advanced by frame, {error.detail}."
            )
            return timing

    @contextlib.contextmanager
    def start(self, driver: Driver, purpose: Purpose, screen: int = 0) -> Iterator[Running]:
        if purpose == Purpose.SOAK_WITH_CHURN:
            self.warn("--churn has no effect: a program makes its own objects.")
        skip = _SKIP if self.program.skip is None else self.program.skip
        timing = self.timing or Timing(_safest_clock(self.program), skip, MAX_FRAMES, step_seconds=0)
        program = self.program if self.timing else kinds.with_its_frames(driver, self.program)
        running = FrameByFrame(program, timing, driver, purpose, screen, self.warn)
        with contextlib.closing(running):
            running.launch()
            yield running

    def started_early(self, driver: Driver) -> contextlib.AbstractContextManager[ProgramTarget]:
        return contextlib.nullcontext(self)


def identify(driver: Driver, program: Program) -> Driver:
    """Start the program once, and return the driver with what the program loaded."""
    with kinds.first_run(driver, program) as started:
        if kinds.find(driver, program) != kinds.Kind.WAITS:
            _frame_seconds(started, _TRIAL_FRAMES, _TRIAL_SECONDS)
        environment.require_profile(started)
        return dataclasses.replace(driver, environment=environment.describe(started))


def like(program: Program, earlier: Workload) -> Program:
    """Return the program with an earlier run's frames and clock, where the user has left those open."""
    program = dataclasses.replace(program, earlier=earlier)
    skip, clock = earlier.parameters.get("skip"), earlier.parameters.get("clock")
    if not (isinstance(skip, int) and 0 <= skip <= MAX_FRAMES and 0 < earlier.lap_frames <= MAX_FRAMES):
        return program
    if program.clock == Clock.AUTO and clock in (Clock.FRAME, Clock.REAL):
        program = dataclasses.replace(program, clock=Clock(str(clock)))
    return dataclasses.replace(
        program,
        skip=skip if program.skip is None else program.skip,
        frames=program.frames or earlier.lap_frames,
    )


def _safest_clock(program: Program) -> Clock:
    return Clock.FRAME if program.clock == Clock.FRAME else Clock.REAL


def _impatient(driver: Driver, trial: _Trial) -> Driver:
    """Return the driver with a time limit of a few times what the program took in its trial."""
    patience_seconds = _PATIENCE_SECONDS + _PATIENCE_TIMES * (
        trial.start_seconds + (trial.frame_seconds or 0)
    )
    return dataclasses.replace(driver, limit_seconds=min(patience_seconds, driver.limit_seconds))


def _starts_beside(driver: Driver, program: Program, running: _Trial) -> bool:
    """Return whether a second copy draws under the same driver. A lock or a port may keep it from that."""
    try:
        with process.start(_impatient(driver, running), program, _safest_clock(program), screen=1) as second:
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
            found.append(started.advance(1).frame_ns[0] / 1e9)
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
        needed = program.frames or _MIN_FRAMES
        if available - skip < needed:
            raise started.failure(
                Status.ERROR,
                f"ended after frame {started.frame}, too early to skip {skip} frames and time {needed}",
            )
        return dataclasses.replace(wanted, skip=skip, frames=program.frames or available - skip)
