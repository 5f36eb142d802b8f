"""A running program that never swaps. contract.py describes the methods.

Its own steps may take microseconds or seconds, and may differ between drivers. So what the experiments call a step
is a slice of its time here, and the round's last turn reports all that the program really did.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from interop.gate.results import pictures
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import PROGRAM_PREFIX, HandOver, Measurement, StageTime, Workload
from interop.gate.targets.contract import Breakdown, Output, Pace, Resources, StartUp, Steps
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import breakdown, environment, kinds, process, screens, slices
from interop.gate.targets.program.child import EndedError
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.process import Detail
from interop.gate.targets.program.slices import SLICE_SECONDS, SlicedRun
from interop.sharing.checks import Status
from interop.sharing.stages import Span

Builds = dict[str, StageTime]  # the time to compile each program, by its kernels' names

# A run that takes this much longer than planned is cut short, and is judged by the steps that it has done.
_PATIENCE_TIMES, _PATIENCE_SECONDS = 4, 15


@dataclass(frozen=True)
class Plan:
    """How much of a program a sample runs."""

    unit: Unit
    seconds: float  # of a whole run, or else from its first step on
    watched_seconds: float | None = None  # if it had not ended by then, and so is cut short
    pictured_frames: int = 0  # the few that it draws offscreen

    @property
    def runs_to_its_end(self) -> bool:
        return self.watched_seconds is None

    @property
    def slice_count(self) -> int:
        return max(math.ceil(self.seconds / SLICE_SECONDS), 1)


class StepByStep:
    """It starts only at its first turn, so that its start is timed with the other side standing still."""

    def __init__(
        self,
        program: Program,
        plan: Plan,
        driver: Driver,
        screen: int,
        warn: Callable[[str], None],
        builds: Builds,
        is_cold: bool,
    ) -> None:
        self._program, self._plan, self._driver, self._screen = program, plan, driver, screen
        self._warn, self._builds, self._is_cold = warn, builds, is_cold
        self._cleanup = contextlib.ExitStack()
        self._run: SlicedRun | None = None
        self._slices_given = 0
        self._peak_memory_bytes: int | None = None

    def close(self) -> None:
        self._cleanup.close()
        self._run, self._slices_given = None, 0

    @property
    def pids(self) -> list[int]:
        return screens.server_pids()

    def start_up(self) -> StartUp:
        build_ms = round(sum(build.wall_ms for build in self._builds.values()), 3)
        return StartUp(cold_build_ms=build_ms if self._is_cold and build_ms else None)

    def output(self) -> Output:
        """Take pictures of the first, middle and last of the few frames that it may draw offscreen."""
        count, taken = self._plan.pictured_frames, []
        if not count:
            return Output()
        drawing = process.start(self._driver, kinds.offscreen(self._program), Clock.FRAME, self._screen)
        with drawing as started, contextlib.suppress(EndedError):
            for frame in range(1, count + 1) if started.wait_for_first_frame() else ():
                if frame in (1, (count + 1) // 2, count) and (pixels := started.picture()).shape[:2] != (
                    1,
                    1,
                ):
                    taken.append(pictures.for_run(frame, pixels))
                if frame < count:
                    started.advance(1)
        return Output(taken)

    def warm_up(self, seconds: float) -> Pace:
        return Pace(Steps(1, SLICE_SECONDS), self._plan.slice_count)

    def rewind(self, round_steps: int) -> None:
        self.close()
        self._is_cold = False

    def _take_turn(self, slice_count: int, detail: Detail) -> SlicedRun | None:
        """Run until it has used the time that it has been given so far. Return the run once its round is over."""
        plan = self._plan
        if not self._run:
            self._run = self._cleanup.enter_context(
                slices.start(self._driver, self._program, self._screen, detail)
            )
            self._run.run_slice()
        run = self._run
        self._slices_given += slice_count
        is_last = self._slices_given >= plan.slice_count
        given_seconds = self._slices_given * SLICE_SECONDS
        if not plan.runs_to_its_end:
            given_seconds += run.first_seconds
        elif is_last:
            given_seconds = _PATIENCE_TIMES * plan.seconds + _PATIENCE_SECONDS
        while not (run.has_ended or run.seconds >= given_seconds or run.process.has_mark("swap")):
            run.run_slice()
        if run.process.has_mark("swap"):
            raise run.process.failure(Status.ERROR, "shows frames, which it did not do when it was watched")
        if not is_last:
            return None
        self._peak_memory_bytes = run.peak_memory_bytes()
        run.resume()
        run.process.end()  # only then does its CPU time count as ours, and not as a foreign load
        return run

    def _count(self, run: SlicedRun) -> int:
        return 1 if self._plan.unit == Unit.RUNS else max(sum(kind.count for kind in run.noted_kinds()), 1)

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        if not (run := self._take_turn(steps, "")):
            return Steps(0, 0)
        done = run.steps()
        stepped_seconds = sum(step.seconds for step in done) if self._plan.unit == Unit.STEPS else 0
        return Steps(self._count(run), stepped_seconds or run.seconds, kinds=done)

    def profile(self, steps: int) -> Breakdown:
        if not (run := self._take_turn(steps, "run")):
            return Breakdown(0)
        sources = breakdown.shader_sources(run.process.notes())
        return breakdown.profile(self._count(run), round(1e9 * run.seconds), run.profiles(), sources)

    def trace(self, steps: int) -> list[Span]:
        run = self._take_turn(self._plan.slice_count, "trace")
        assert run
        return breakdown.spans(run.profiles())

    def isolate(self, round_steps: int) -> Breakdown:
        return Breakdown(round_steps)

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        return []

    def describe(self) -> Measurement:
        assert self._run
        run, program = self._run, self._program
        for warning in environment.require_profile(run.process):
            self._warn(warning)
        parts = [part for profile in run.profiles() for part in profile.parts]
        launches = sum(part.count for part in parts if part.kind == "kernel")
        extent = "a whole run" if run.has_ended else f"its first {self._plan.seconds:.3g} s"
        parameters = {"command_digest": program.digest, "display": screens.kind(program.display)}
        return Measurement(
            program.name,
            PROGRAM_PREFIX + program.name,
            Workload(program.name, parameters, lap_frames=1, unit=self._plan.unit),
            detail=f"{extent}, with {launches:,} launches and {sum(kind.count for kind in run.noted_kinds()):,} waits",
            environment=environment.describe(run.process),
            kernel_build_ms=round(
                sum(part.call_ns + part.wait_ns for part in parts if part.stage == "build") / 1e6, 4
            ),
            cold_builds=self._builds,
            watched_seconds=self._plan.watched_seconds,
            code=run.process.code(),
            outline=program.identity.outline,
        )

    def confirm(self, inspected: Measurement) -> None:
        assert self._run
        environment.require_same(self._run.process, inspected)

    def resources(self) -> Resources:
        return Resources(self._peak_memory_bytes)
