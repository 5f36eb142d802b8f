"""Which of a program's frames are timed, and by which clock."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec

from interop.gate.results.run import Workload
from interop.gate.targets.contract import Position, Stretch
from interop.gate.targets.program.definition import MAX_FRAMES, Clock, Program

FRAME_CLOCK_FPS = 60
SKIP, MIN_FRAMES = 30, 4
_FRAMES_IN_SOFTWARE, _FRAMES_ON_GPU = 120, 300
FAST_FORWARD_FPS = 10  # programs take a longer frame for a stall, and do not advance by all of it
_SETTLING_SECONDS = 0.8  # of a phase, that a stretch leaves out
_PHASE_ROUND_SECONDS = 0.6  # at most, to which a quick phase's round is lengthened
_MAX_REPLAY_TIMES = 4  # of the time that it took to come so far in the watch


@dataclass(frozen=True)
class Timing:
    """The program is brought to `start`. The next `skip` frames are loading, and `frames` more are the round."""

    clock: Clock
    skip: int
    frames: int
    step_seconds: float  # roughly, under the slower driver
    start: Position = Position()
    pictures_start: Position | None = None  # by the frame clock, if the real one only times it
    phase_seconds: float = 0  # for which its phase goes on
    is_disturbed: bool = False  # it does other work than when it runs freely
    clock_fps: int = FRAME_CLOCK_FPS

    @property
    def tick_seconds(self) -> float:
        """How far the probe is to advance time in a frame, or 0 if that is as usual."""
        return 1 / self.clock_fps if self.clock == Clock.FRAME and self.clock_fps != FRAME_CLOCK_FPS else 0

    @property
    def parameters(self) -> dict[str, object]:
        """Return what a workload stores of it, apart from its frames."""
        found: dict[str, object] = {"skip": self.skip, "clock": str(self.clock)}
        if self.start != Position():
            found["start"] = msgspec.to_builtins(self.start)
        if self.pictures_start:
            found["pictures_start"] = msgspec.to_builtins(self.pictures_start)
        if self.clock_fps != FRAME_CLOCK_FPS:
            found["clock_fps"] = self.clock_fps
        return found

    @property
    def for_pictures(self) -> Timing:
        if not self.pictures_start:
            return self
        return dataclasses.replace(self, clock=Clock.FRAME, start=self.pictures_start, pictures_start=None)


class _Parameters(msgspec.Struct):
    skip: int
    clock: Clock
    start: Position = Position()
    pictures_start: Position | None = None
    clock_fps: Annotated[int, msgspec.Meta(gt=0)] = FRAME_CLOCK_FPS


def stored(workload: Workload, step_seconds: float = 0) -> Timing | None:
    """Return the timing of an earlier run, or None if it has none that makes sense."""
    try:
        found = msgspec.convert(workload.parameters, _Parameters)
    except msgspec.ValidationError:
        return None
    if (
        not (0 <= found.skip <= MAX_FRAMES and 0 < workload.lap_frames <= MAX_FRAMES)
        or found.clock == Clock.AUTO
    ):
        return None
    return Timing(
        found.clock,
        found.skip,
        workload.lap_frames,
        step_seconds,
        found.start,
        found.pictures_start,
        clock_fps=found.clock_fps,
    )


def usual(
    program: Program,
    step_seconds: float,
    is_on_gpu: bool,
    longest_seconds: float,
    most_frames: float = math.inf,
) -> Timing:
    """Return the timing of the first frames, with a round that keeps within these limits on each side."""
    frames = _FRAMES_ON_GPU if is_on_gpu else _FRAMES_IN_SOFTWARE
    # By halves, so that two runs at about the same speed time the same frames.
    while frames > MIN_FRAMES and (frames * step_seconds > longest_seconds or frames > most_frames):
        frames = max(frames // 2, MIN_FRAMES)
    skip = min(SKIP, frames // 4) if program.skip is None else program.skip
    return Timing(
        program.clock, skip, program.frames or (MAX_FRAMES if program.trace else frames), step_seconds
    )


def _lengthened(timing: Timing, stretch: Stretch, longest_seconds: float) -> Timing:
    """Give a quick phase more frames, by a finer clock. It may be short, and each pair must first reach it."""
    most_frames = min(min(longest_seconds, _PHASE_ROUND_SECONDS) / stretch.frame_seconds, stretch.frames / 2)
    while 2 * timing.frames <= most_frames:
        timing = dataclasses.replace(timing, frames=2 * timing.frames, clock_fps=2 * timing.clock_fps)
    return timing


def to_try(
    program: Program, stretch: Stretch, step_seconds: float, is_on_gpu: bool, longest_seconds: float
) -> list[Timing]:
    """Return the ways to time a phase, the most precise first. The last is the nearest to running freely.

    A phase may begin at a time or at a frame. Fast-forwarding the frame clock soon reaches the first kind. Drawing
    as many frames in as much time as the watch did reaches both.
    """
    is_placed_by_user = program.skip is not None and stretch.number == 1
    unplaced = dataclasses.replace(program, skip=None)
    room_frames = min(stretch.frames, FRAME_CLOCK_FPS * stretch.seconds) / 2
    from_the_start = usual(
        program if is_placed_by_user else unplaced,
        step_seconds,
        is_on_gpu,
        longest_seconds,
        math.inf if stretch.is_last else room_frames,
    )
    later = usual(
        unplaced, step_seconds, is_on_gpu, longest_seconds, room_frames if stretch.ends else math.inf
    )
    if stretch.frame_seconds and not (
        program.frames or is_placed_by_user or (stretch.is_first and stretch.is_last)
    ):
        from_the_start, later = (
            _lengthened(timing, stretch, longest_seconds) for timing in (from_the_start, later)
        )

    replay = Position(stretch.position.process, round(stretch.position.seconds, 1), stretch.position.frames)
    seconds = replay.seconds if stretch.frame_clock_seconds is None else round(stretch.frame_clock_seconds, 1)
    quick = Position(replay.process, seconds, min(round(FAST_FORWARD_FPS * seconds), replay.frames))
    if is_placed_by_user:
        # The user has counted frames of the frame clock, unless they chose the real one.
        is_a_time = program.clock != Clock.REAL and from_the_start.skip > SKIP and replay.frames
        by_frame, by_real_time = (
            [from_the_start],
            dataclasses.replace(later, start=replay) if is_a_time else from_the_start,
        )
    elif stretch.is_first and (stretch.is_brief or not replay.seconds):
        by_frame, by_real_time = [from_the_start], from_the_start
    else:
        by_real_time = dataclasses.replace(later, start=replay)
        by_frame = [from_the_start if stretch.is_first else dataclasses.replace(later, start=quick)]
        if replay != by_frame[0].start and replay.frames * step_seconds < _MAX_REPLAY_TIMES * replay.seconds:
            by_frame.append(by_real_time)
    found = []
    if program.clock != Clock.REAL:
        found += [dataclasses.replace(timing, clock=Clock.FRAME) for timing in by_frame]
    if program.clock != Clock.FRAME:
        found.append(dataclasses.replace(by_real_time, clock=Clock.REAL))
    return found


def preferring(found: Sequence[Timing], timed_before: Sequence[Workload], stretch: Stretch) -> list[Timing]:
    """Return the ways to try, with a stored run's first if it lies in the same phase. No two watches end alike."""
    *precise, last_resort = found
    for earlier in filter(None, (stored(workload, last_resort.step_seconds) for workload in timed_before)):
        lateness_seconds = earlier.start.seconds - last_resort.start.seconds
        is_inside = -_SETTLING_SECONDS < lateness_seconds < stretch.seconds / 2
        if last_resort.start.frames and is_inside and earlier.start.process == last_resort.start.process:
            if earlier.clock == last_resort.clock:
                return [*precise, earlier]
            if earlier.clock == Clock.FRAME and precise:
                return [earlier, *found]
    return list(found)
