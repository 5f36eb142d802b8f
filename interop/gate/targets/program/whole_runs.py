"""A running program whose steps are whole runs. contract.py describes the methods."""

from __future__ import annotations

from collections.abc import Sequence

from interop.gate.results.run import HandOver, Measurement
from interop.gate.targets.contract import Breakdown, Output, Pace, Resources, StartUp, Steps
from interop.gate.targets.program import breakdown, messages, screens
from interop.gate.targets.program.process import Detail
from interop.gate.targets.program.running import RunningProgram
from interop.sharing.checks import Status
from interop.sharing.stages import Span


class WholeRuns(RunningProgram):
    """A program that shows no frames. It runs only when it is asked for a step, so two never run at once."""

    _cold_build_ms: float | None = None

    def launch(self) -> None:
        if self._is_cold:
            self._cold_build_ms = round(1000 * self.advance(1).seconds, 3)

    @property
    def pids(self) -> list[int]:
        return screens.server_pids()

    def _run(self, detail: Detail) -> list[messages.Profile]:
        self._launch(detail)
        if self._process.wait_for_first_frame():
            raise self._process.failure(Status.ERROR, "shows frames, which it did not do before")
        self._process.end()
        return [exited.profile for exited in self._process.exits() if exited.profile]

    def start_up(self) -> StartUp:
        return StartUp(cold_build_ms=self._cold_build_ms)

    def output(self) -> Output:
        return Output()

    def warm_up(self, seconds: float) -> Pace:
        return Pace(Steps(1, self._timing.step_seconds), round_steps=1)

    def rewind(self, round_steps: int) -> None:
        self._is_cold, self._cold_build_ms = False, None

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        self._run("")
        return Steps(1, self._process.start_seconds)

    def profile(self, steps: int) -> Breakdown:
        profiles = self._run("run")
        wall_ns = round(1e9 * self._process.start_seconds)
        return breakdown.profile(1, wall_ns, profiles, breakdown.shader_sources(self._process.notes()))

    def trace(self, steps: int) -> list[Span]:
        return breakdown.spans(self._run("trace"))

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        return []

    def describe(self) -> Measurement:
        counts = self._process.counts()
        detail = f"exit status 0, after {counts.launches:,} kernel launches and {counts.draws:,} draws"
        return self._described({"frame": "a whole run"}, detail)

    def resources(self) -> Resources:
        return Resources(max(exited.peak_memory_bytes for exited in self._process.exits()) or None)
