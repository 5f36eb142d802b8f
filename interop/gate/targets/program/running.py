"""A running program whose steps are its frames. contract.py describes the methods."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence

import psutil
from msgspec.structs import replace

from interop.gate.results import pictures
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import PROGRAM_PREFIX, HandOver, Measurement, Picture, Workload
from interop.gate.targets import usage
from interop.gate.targets.contract import (
    Breakdown,
    Output,
    Pace,
    Position,
    Purpose,
    Resources,
    StartUp,
    Steps,
    Work,
)
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import breakdown, environment, messages, process, screens
from interop.gate.targets.program.child import EndedError
from interop.gate.targets.program.definition import MAX_FRAMES, Clock, Program
from interop.gate.targets.program.process import Detail
from interop.gate.targets.program.timings import FAST_FORWARD_FPS, Timing
from interop.sharing import stages
from interop.sharing.checks import Status
from interop.sharing.stages import Span

_SOAK_ROUND_SECONDS = 0.05
_SLOWEST_FRAME = 4  # in usual frames. The time limit allows for it, so that slow work is not taken for a hang
_FIRST_FRAMES = 3  # they compile and upload, so a watch leaves them out
_LAUNCHER_TURN_SECONDS = 1
_STALL_SECONDS = 0.01  # that a hypervisor may take unseen, which must not make a few quick frames look idle
_CLOCK_READING_SECONDS = 3e-6  # around a call, whose CPU time counts inside it and whose wall time outside
_LATE_PICTURES, _LATE_SECONDS, _LATE_FRAMES = 2, 5, 10  # each lies this much after the one before
_SLOWEST_LATE_SECONDS = 0.25  # of a frame


class FrameByFrame:
    """A program that the probe stops before a swap, and lets go on for as many frames as it is asked.

    It has one process at a time, and starts another to run its round again.
    """

    def __init__(
        self,
        program: Program,
        timing: Timing,
        driver: Driver,
        purpose: Purpose,
        screen: int,
        warn: Callable[[str], None],
    ) -> None:
        self._program, self._timing, self._driver = program, timing, driver
        self._purpose, self._screen, self._warn = purpose, screen, warn
        self._is_cold = purpose == Purpose.COLD_START
        self._notes_shaders = purpose in (Purpose.INSPECTION, Purpose.CAUSE)
        self._cleanup = contextlib.ExitStack()
        self._picture_size, self._shared_bytes = "", 0

    def launch(self) -> None:
        self.close()
        detail: Detail = "frames" if self._notes_shaders else ""
        self._process = self._cleanup.enter_context(
            process.start(
                self._driver, self._program, self._timing.clock, self._screen, detail, self._is_cold
            )
        )
        self._process.tick_seconds = self._timing.tick_seconds
        self._latest_steps = Steps(0, 0)
        self._shader_sources: dict[str, str] = {}
        self._start_frame: int | None = None  # the one at the timing's start, once it is there
        self._is_under_way = False  # to that start

    def close(self) -> None:
        self._cleanup.close()

    @property
    def pids(self) -> list[int]:
        return [self._process.pid, *screens.server_pids()]

    def start_up(self) -> StartUp:
        """Send it on to its start too. By the real clock that takes time, in which the other side must not wait."""
        if not self._process.wait_for_first_frame():
            raise self._process.failure(Status.ERROR, "ended without showing a frame", may_be_chance=True)
        if not self._is_under_way:
            self._is_under_way = True
            self._leave_for_start()
        start_ms = round(1000 * self._process.start_seconds, 3)
        return StartUp(cold_build_ms=start_ms) if self._is_cold else StartUp(start_ms=start_ms)

    def _leave_for_start(self) -> None:
        start, started = self._timing.start, self._process
        deadline = time.monotonic() + self._driver.limit_seconds
        while started.handovers < start.process:
            if time.monotonic() > deadline:
                raise started.failure(Status.TIMEOUT, "did not get past its launcher", may_be_chance=True)
            started.begin_turn(MAX_FRAMES, limit_seconds=_LAUNCHER_TURN_SECONDS)
            started.end_turn()
        if start.frames:
            limit_seconds = start.seconds if self._timing.clock == Clock.REAL else 0
            started.begin_turn(
                start.frames, limit_seconds=limit_seconds, tick_seconds=start.seconds / start.frames
            )

    def _skip_loading(self) -> None:
        if self._start_frame is not None:
            return
        self.start_up()
        start = self._timing.start
        if start.frames:
            self._process.end_turn(start.seconds + self._allowance_seconds(start.frames))
        self._start_frame = self._process.frame
        for _ in range(self._timing.skip):
            self._process.advance(1)

    @property
    def _frame(self) -> int:
        """The number of the frame that it has stopped in, had it drawn every frame on the way to its start."""
        assert self._start_frame
        return 1 + self._timing.start.frames + self._process.frame - self._start_frame

    def _allowance_seconds(self, frames: int) -> float:
        return _SLOWEST_FRAME * frames * self._timing.step_seconds

    def output(self) -> Output:
        """Run the round, and take pictures of its first frame, its middle one and its last."""
        timing = self._timing
        # Cold caches could change the pictures, and so could the real clock's running on while the other side drew.
        if self._is_cold or timing.clock == Clock.REAL:
            self._timing = timing.for_pictures
            self._start_again()
        found = self._pictures()
        if timing.pictures_start:
            self._timing = timing
            self._start_again()
        return found

    def _pictures(self) -> Output:
        self._skip_loading()
        started, frames = self._process, self._timing.frames
        turns, replies, taken, is_blank = [], [], [], True
        for done, stop in itertools.pairwise(sorted({0, 1, (frames + 1) // 2, frames})):
            turns.append(self.advance(stop - done))
            assert started.latest
            replies.append(started.latest)
            pixels = started.picture()
            taken.append(pictures.for_run(self._frame, pixels))
            is_blank = is_blank and bool((pixels == pixels[0, 0]).all())
        self._picture_size = f"{pixels.shape[1]}x{pixels.shape[0]}"
        self._latest_steps = Steps.joined(turns)

        if sum(reply.thread_changes for reply in replies) > 1:
            raise started.failure(
                Status.ERROR, "shows frames from several threads, so it has no one frame rate"
            )
        if sum(reply.window_changes for reply in replies) > 1:
            self._warn(f"{self._program.name} draws in several windows. Each swap of one counts as a frame.")
        if is_blank and not (started.counts().draws or started.counts().launches):
            raise started.failure(Status.ERROR, f"shows empty frames: it drew nothing in {started.frame}")
        return Output([*taken, *self._late_pictures()], [Notice.BLANK] if is_blank else [])

    def _late_pictures(self) -> Iterator[Picture]:
        """Run the frame clock fast, to see what the rest of the phase shows. A simulation in OpenCL would diverge."""
        timing, started = self._timing, self._process
        if (
            timing.clock != Clock.FRAME
            or started.counts().launches
            or timing.step_seconds > _SLOWEST_LATE_SECONDS
        ):
            return
        left_seconds = timing.phase_seconds - (timing.skip + timing.frames) / timing.clock_fps
        with contextlib.suppress(EndedError):
            for _ in range(min(int(left_seconds / _LATE_SECONDS), _LATE_PICTURES)):
                started.begin_turn(_LATE_FRAMES, tick_seconds=_LATE_SECONDS / _LATE_FRAMES)
                if not started.end_turn(_LATE_SECONDS + self._allowance_seconds(_LATE_FRAMES)).frame_ns:
                    return
                yield replace(pictures.for_run(self._frame, started.picture()), is_late=True)

    def warm_up(self, seconds: float) -> Pace:
        """Skip the frames of loading. In a soak, a round is as many frames as take a short while."""
        self._skip_loading()
        if self._purpose.is_soak:
            step = self.advance(1)
            return Pace(step, max(round(_SOAK_ROUND_SECONDS / step.seconds), 1))
        first_frame = self._process.frame + 1
        if self._purpose == Purpose.INSPECTION and not self._latest_steps.count:
            self._latest_steps = self.advance(self._timing.frames)
        return Pace(self._latest_steps, self._timing.frames, first_frame=first_frame)

    def rewind(self, round_steps: int) -> None:
        if self._start_frame and self._process.frame != self._start_frame + self._timing.skip:
            self._start_again()

    def _start_again(self) -> None:
        self._is_cold = False
        self.launch()

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        self._skip_loading()
        before = self._process.latest
        turn = self._whole(self._process.advance(steps, pause_ms, self._allowance_seconds(steps)))
        assert before
        return _steps(before, turn)

    def _whole(self, turn: messages.Frames) -> messages.Frames:
        if turn.frame_ns:
            return turn
        if self._purpose.is_soak:
            error = self._process.failure(
                Status.BAD_INPUT, "hands over to another program. Soak that one instead"
            )
        else:
            error = self._process.failure(
                Status.ERROR, "started another program in its timed frames", may_be_chance=True
            )
        error.is_normal_end = True
        raise error

    def profile(self, steps: int) -> Breakdown:
        self._skip_loading()
        is_inspected = self._purpose == Purpose.INSPECTION
        excused_seconds = -self._seconds_not_idle() if is_inspected else 0
        turn = self._whole(self._process.profile(steps, allowance_seconds=self._allowance_seconds(steps)))
        assert turn.profile
        shaders = {part.name for part in turn.profile.parts if part.kind == "shader"}
        if self._notes_shaders and not shaders <= self._shader_sources.keys():
            self._shader_sources |= dict.fromkeys(shaders, "") | breakdown.shader_sources(
                self._process.notes()
            )
        profile = breakdown.profile(steps, sum(turn.frame_ns), [turn.profile], self._shader_sources)
        self._shared_bytes = sum(part.size_bytes for part in profile.parts if part.stage == "acquire")
        if not is_inspected:
            return profile
        excused_seconds += self._seconds_not_idle()
        excused_seconds += _CLOCK_READING_SECONDS * sum(
            part.count for part in turn.profile.parts if part.stage != "state"
        )
        outside = profile.stages[stages.OUTSIDE]
        idle_seconds = steps * (outside.wall_ms - outside.cpu_ms) / 1000 - excused_seconds - _STALL_SECONDS
        return replace(profile, idle_share=max(1e9 * idle_seconds / sum(turn.frame_ns), 0))

    def _seconds_not_idle(self) -> float:
        """Return how long it has waited for a core, or may have waited for its display server or its helpers."""
        drawing = self._process.pid
        others = {member.pid for member in self._process.members()} | set(screens.server_pids())
        _, waited_seconds = usage.scheduled_seconds(drawing)
        return waited_seconds + sum(sum(usage.scheduled_seconds(pid)) for pid in others - {drawing})

    def trace(self, steps: int) -> list[Span]:
        self._skip_loading()
        turn = self._process.profile(
            steps, keeps_spans=True, allowance_seconds=self._allowance_seconds(steps)
        )
        assert turn.profile
        return breakdown.spans([turn.profile])

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        hand_overs = [breakdown.hand_over(size, self._process.sweep(size)) for size in sizes_bytes]
        return [hand_over for hand_over in hand_overs if hand_over.stage_ms]

    def isolate(self, round_steps: int) -> Breakdown:
        return Breakdown(round_steps)

    def describe(self) -> Measurement:
        program, timing = self._program, self._timing
        for warning in environment.require_profile(self._process):
            self._warn(warning)
        parameters = {
            "command_digest": program.digest,
            "display": screens.kind(program.display),
            **timing.parameters,
        }
        fps = timing.clock_fps if timing.clock == Clock.FRAME else 0
        return Measurement(
            program.name,
            PROGRAM_PREFIX + program.name,
            Workload(program.name, parameters, fps=fps, lap_frames=timing.frames),
            detail=f"frames {timing.start.frames + timing.skip + 2} to {self._frame}, at {self._picture_size}",
            notices=[Notice.DISTURBED] if timing.is_disturbed else [],
            environment=environment.describe(self._process),
            shared_bytes=self._shared_bytes,
            kernel_build_ms=round(self._process.counts().build_ns / 1e6, 4),
            code=self._process.code(),
            outline=program.identity.outline,
        )

    def confirm(self, inspected: Measurement) -> None:
        environment.require_same(self._process, inspected)

    def resources(self) -> Resources:
        started = self._process
        if not self._purpose.is_soak:
            return Resources(usage.peak_memory_bytes(started.pid))
        try:
            held = usage.held_by(started.pid)
        except psutil.Error:
            raise started.failure(Status.CRASH, f"vanished after frame {started.frame}") from None
        return Resources(frames=started.frame, launches=started.counts().launches, held=held)


class WatchedProgram(FrameByFrame):
    """A program that runs by the real clock, for as long as it is asked."""

    has_ended = False
    _first_frame_at = 0.0

    def start_up(self) -> StartUp:
        found = super().start_up()
        assert self._process.latest
        self._first_frame_at = self._first_frame_at or self._process.latest.stopped_ns / 1e9
        return found

    @property
    def position(self) -> Position:
        return Position(
            self._process.handovers, time.monotonic() - self._first_frame_at, self._process.frame - 1
        )

    def run_for(self, seconds: float) -> Steps:
        """Run ever longer turns, since the frames of a turn are lost if the program ends in it."""
        started, turns = self._process, list[Steps]()
        deadline = time.monotonic() + seconds
        while not self.has_ended and (not turns or time.monotonic() < deadline):
            before, is_loading = started.latest, started.frame <= _FIRST_FRAMES
            assert before
            started.begin_turn(
                min(started.frame, MAX_FRAMES), limit_seconds=max(deadline - time.monotonic(), 1e-6)
            )
            try:
                turn = started.end_turn(seconds)
            except EndedError:
                self.has_ended = True
                break
            if not turn.frame_ns:
                self._first_frame_at, turns = turn.stopped_ns / 1e9, []
            elif not is_loading:
                turns.append(_steps(before, turn))
        return Steps.joined(turns)

    def rewind(self, round_steps: int) -> None:
        pass


class SurveyedProgram(WatchedProgram):
    """A program whose time is that of the frame clock, as it runs fast."""

    @property
    def position(self) -> Position:
        frames = self._process.frame - 1
        return Position(self._process.handovers, frames / FAST_FORWARD_FPS, frames)

    def run_for(self, seconds: float) -> Steps:
        before = self._process.latest
        assert before
        self._process.begin_turn(round(FAST_FORWARD_FPS * seconds), tick_seconds=1 / FAST_FORWARD_FPS)
        try:
            turn = self._process.end_turn(seconds)
        except EndedError:
            self.has_ended = True
            return Steps(0, 0)
        return _steps(before, turn) if turn.frame_ns else Steps(0, 0)


def _steps(before: messages.Frames, turn: messages.Frames) -> Steps:
    """Return the steps of a turn, from the probe's replies at its two ends."""
    old, new = before.counts, turn.counts
    spun_seconds = (new.spun_ns - old.spun_ns) / 1e9
    work = Work(
        draws=new.draws - old.draws,
        launches=new.launches - old.launches,
        cpu_seconds=max((turn.stopped_cpu_ns - turn.started_cpu_ns) / 1e9 - spun_seconds, 0),
        cpu_between_turns_seconds=(turn.started_cpu_ns - before.stopped_cpu_ns) / 1e9,
        slept_seconds=(new.slept_ns - old.slept_ns) / 1e9,
        spun_seconds=spun_seconds,
        timeouts=new.timeouts - old.timeouts,
        wakeups=new.wakeups - old.wakeups,
        signature=turn.signature,
    )
    return replace(Steps.of_frames([ns / 1e6 for ns in turn.frame_ns]), work=work)
