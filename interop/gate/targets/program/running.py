"""A running program whose steps are its frames. contract.py describes the methods."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psutil
from msgspec.structs import replace

from interop.gate.results import pictures
from interop.gate.results.outcomes import Notice, Unit
from interop.gate.results.run import PROGRAM_PREFIX, HandOver, Measurement, Workload
from interop.gate.targets import usage
from interop.gate.targets.contract import Breakdown, Output, Pace, Purpose, Resources, StartUp, Steps
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import breakdown, environment, messages, process, screens
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.process import Detail, Process
from interop.sharing.checks import Status
from interop.sharing.stages import Span

_FRAME_CLOCK_FPS = 60
_SOAK_ROUND_SECONDS = 0.05
_SLOWEST_FRAME = 4  # in usual frames. The time limit allows for it, so that slow work is not taken for a hang


@dataclass(frozen=True)
class Timing:
    """Which frames are timed. The first one and `skip` more are loading, and the next `frames` are the round."""

    clock: Clock
    skip: int
    frames: int  # 0 if the program shows none
    step_seconds: float  # roughly, under the slower driver


class RunningProgram:
    """What both kinds share. Each has one process at a time, and starts another to run its round again."""

    _process: Process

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

    def _launch(self, detail: Detail) -> None:
        self.close()
        self._process = self._cleanup.enter_context(
            process.start(
                self._driver, self._program, self._timing.clock, self._screen, detail, self._is_cold
            )
        )

    def close(self) -> None:
        self._cleanup.close()

    def isolate(self, round_steps: int) -> Breakdown:
        return Breakdown(round_steps)

    def confirm(self, inspected: Measurement) -> None:
        environment.require_same(self._process, inspected)

    def _described(self, parameters: dict[str, object], detail: str, shared_bytes: int = 0) -> Measurement:
        program, timing = self._program, self._timing
        for warning in environment.require_profile(self._process):
            self._warn(warning)
        parameters = {
            "command_digest": program.digest,
            "display": screens.kind(program.display),
            **parameters,
        }
        fps = _FRAME_CLOCK_FPS if timing.clock == Clock.FRAME else 0
        unit = Unit.FRAMES if timing.frames else Unit.RUNS
        return Measurement(
            program.name,
            PROGRAM_PREFIX + program.name,
            Workload(program.name, parameters, fps=fps, lap_frames=timing.frames or 1, unit=unit),
            detail=detail,
            environment=environment.describe(self._process),
            shared_bytes=shared_bytes,
            kernel_build_ms=round(self._process.counts().build_ns / 1e6, 4),
            code=self._process.code(),
            outline=program.identity.outline,
        )


class FrameByFrame(RunningProgram):
    """A program that the probe stops before a swap, and lets go on for as many frames as it is asked."""

    _picture_size = ""
    _shared_bytes = 0
    _waits_for_compositor = False

    def launch(self) -> None:
        self._launch("frames" if self._notes_shaders else "")
        self._latest_steps = Steps(0, 0)
        self._shader_sources: dict[str, str] = {}

    @property
    def pids(self) -> list[int]:
        return [self._process.pid, *screens.server_pids()]

    def start_up(self) -> StartUp:
        if not self._process.wait_for_first_frame():
            if self._purpose.is_soak:
                reason = "shows no frames and ends by itself, so it cannot be soaked"
                raise self._process.failure(Status.BAD_INPUT, reason)
            raise self._process.failure(Status.ERROR, "ended without showing a frame")
        start_ms = round(1000 * self._process.start_seconds, 3)
        return StartUp(cold_build_ms=start_ms) if self._is_cold else StartUp(start_ms=start_ms)

    def _skip_loading(self) -> None:
        self.start_up()
        while self._process.frame <= self._timing.skip:
            self._process.advance(1)

    def _allowance_seconds(self, frames: int) -> float:
        return _SLOWEST_FRAME * frames * self._timing.step_seconds

    def output(self) -> Output:
        """Run the round, and take pictures of its first frame, its middle one and its last."""
        # Cold caches could change the pictures, and so could the real clock's running on while the other side drew.
        if self._is_cold or self._timing.clock == Clock.REAL:
            self._start_again()
        self._skip_loading()
        started, frames = self._process, self._timing.frames
        slept_before_ns = started.counts().slept_ns
        turns, taken, is_blank = [], [], True
        for done, stop in itertools.pairwise(sorted({0, 1, (frames + 1) // 2, frames})):
            turns.append(started.advance(stop - done, allowance_seconds=self._allowance_seconds(stop - done)))
            pixels = started.picture()
            taken.append(pictures.for_run(started.frame, pixels))
            is_blank = is_blank and bool((pixels == pixels[0, 0]).all())
        self._picture_size = f"{pixels.shape[1]}x{pixels.shape[0]}"
        self._latest_steps = _steps(turns, slept_before_ns)

        if sum(turn.thread_changes for turn in turns) > 1:
            raise started.failure(
                Status.ERROR, "shows frames from several threads, so it has no one frame rate"
            )
        if sum(turn.window_changes for turn in turns) > 1:
            self._warn(f"{self._program.name} draws in several windows. Each swap of one counts as a frame.")
        if is_blank and not (started.counts().draws or started.counts().launches):
            raise started.failure(Status.ERROR, f"shows empty frames: it drew nothing in {started.frame}")
        return Output(taken, [Notice.BLANK] if is_blank else [])

    def warm_up(self, seconds: float) -> Pace:
        """Skip the frames of loading. In a soak, a round is as many frames as take a short while."""
        self._skip_loading()
        if not self._purpose.is_soak:
            return Pace(self._latest_steps, self._timing.frames, first_frame=self._process.frame + 1)
        step = self.advance(1)
        return Pace(step, max(round(_SOAK_ROUND_SECONDS / step.seconds), 1))

    def rewind(self, round_steps: int) -> None:
        if self._process.frame > self._timing.skip + 1:
            self._start_again()

    def _start_again(self) -> None:
        self._is_cold = False
        self.launch()

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        self._skip_loading()
        slept_before_ns = self._process.counts().slept_ns
        return _steps(
            [self._process.advance(steps, pause_ms, self._allowance_seconds(steps))], slept_before_ns
        )

    def profile(self, steps: int) -> Breakdown:
        self._skip_loading()
        turn = self._process.profile(steps, allowance_seconds=self._allowance_seconds(steps))
        assert turn.profile
        shaders = {part.name for part in turn.profile.parts if part.kind == "shader"}
        if self._notes_shaders and not shaders <= self._shader_sources.keys():
            self._shader_sources |= dict.fromkeys(shaders, "") | breakdown.shader_sources(
                self._process.notes()
            )
        profile = breakdown.profile(steps, sum(turn.frame_ns), [turn.profile], self._shader_sources)
        self._shared_bytes = sum(part.size_bytes for part in profile.parts if part.stage == "acquire")
        # Wayland has no vsync to turn off: a program asks when to draw, and the answers come at no set rate.
        if self._process.uses_only_wayland:
            self._waits_for_compositor = breakdown.is_idle_between_calls(profile)
        return profile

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

    def describe(self) -> Measurement:
        timing = self._timing
        detail = f"frames {timing.skip + 2} to {self._process.frame}, at {self._picture_size}"
        parameters: dict[str, object] = {"skip": timing.skip, "clock": str(timing.clock)}
        described = self._described(parameters, detail, self._shared_bytes)
        return replace(described, notices=[Notice.CAPPED] if self._waits_for_compositor else [])

    def resources(self) -> Resources:
        started = self._process
        if not self._purpose.is_soak:
            return Resources(usage.peak_memory_bytes(started.pid))
        try:
            held = usage.held_by(started.pid)
        except psutil.Error:
            raise started.failure(Status.CRASH, f"vanished after frame {started.frame}") from None
        return Resources(frames=started.frame, launches=started.counts().launches, held=held)


def _steps(turns: Sequence[messages.Frames], slept_before_ns: int) -> Steps:
    frame_ms = [ns / 1e6 for turn in turns for ns in turn.frame_ns]
    return Steps.of_frames(frame_ms, (turns[-1].counts.slept_ns - slept_before_ns) / 1e9)
