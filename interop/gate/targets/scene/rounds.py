"""Timing the frame loop in rounds: the same frames again and again, so that any two processes do the same work."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator

from interop.demo.app.loop import FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.gate.results.run import StageTime
from interop.sharing.stages import Span


class Rounds:
    """A round starts the scene again, runs frame 0 untimed, and then runs `length` frames."""

    def __init__(self, loop: FrameLoop, length: int) -> None:
        self.loop, self.length = loop, length
        loop.surface.show(loop.canvas.size)
        self.restarts, self.restart_seconds = True, 0.0
        self.frames_run = 0
        self._frames_left = 0  # in this round

    def run(self, count: int, on_acquired: Callable[[], None] | None = None) -> None:
        for _ in range(count):
            self.loop.frame(on_acquired=on_acquired)
            self.loop.surface.poll()  # or the desktop would call the window hung. Its input is ignored
        self.frames_run += count

    def rewind(self, length: int) -> None:
        """Make the next frame that is timed the first of a round of this length."""
        self.length, self._frames_left = length, 0

    def stretches(self, count: int) -> Iterator[int]:
        """Split the next frames where a round ends, and start each new round. The caller runs the frames."""
        while count:
            if not self._frames_left:
                self._start_round()
            stretch = min(count, self._frames_left)
            yield stretch
            self._frames_left -= stretch
            count -= stretch

    def _start_round(self) -> None:
        self._frames_left = self.length
        if self.restarts:
            started = time.perf_counter()
            self.loop.restart()
            self.restart_seconds = time.perf_counter() - started
            self.run(1)

    def time_frames(self, count: int, pause_ms: float = 0) -> list[float]:
        """Return the milliseconds of each of the next frames. `pause_ms` holds up every second one.

        A frame runs from one hand-over to the next, when both devices have finished its work. Timing adds nothing
        to it but a reading of the clock.
        """
        bridge = self.loop.bridge
        frame_ms: list[float] = []
        ticks: list[float] = []

        def tick() -> None:
            ticks.append(time.perf_counter())
            if pause_ms:
                bridge.queue.finish()
                if len(ticks) % 2 == 0:
                    time.sleep(pause_ms / 1000)

        for stretch in self.stretches(count):
            ticks.clear()
            self.run(stretch, tick)
            with bridge.acquire(*self.loop.scene.shared):
                ticks.append(time.perf_counter())
            frame_ms += [1000 * (end - start) for start, end in itertools.pairwise(ticks)]
        return frame_ms

    def time_stages(self, count: int) -> dict[str, StageTime]:
        return _stage_times(self._run_under(StageClock(self.loop, finishes=True), count), count)

    def trace(self, count: int) -> list[Span]:
        return self._run_under(StageClock(self.loop, finishes=False, keeps_spans=True), count).spans

    def _run_under(self, clock: StageClock, count: int) -> StageClock:
        for stretch in self.stretches(count):
            self.loop.bridge.gl.finish()
            with clock:
                self.run(stretch)
        return clock

    def time_stages_alone(self) -> dict[str, StageTime]:
        """Time a round of compute with no hand-over and no drawing, and then a round of drawing alone."""
        loop, clock = self.loop, StageClock(self.loop, finishes=True)
        for stretch in self.stretches(self.length):
            with loop.bridge.acquire(*loop.scene.shared), clock:
                for _ in range(stretch):
                    view = loop.compute()
            with clock:
                for _ in range(stretch):
                    loop.draw(view)
        return _stage_times(clock, self.length)


def _stage_times(clock: StageClock, frames: int) -> dict[str, StageTime]:
    scale = 1000 / frames
    times = {}
    for stage, seconds in clock.wall_seconds.items():
        device_ms = scale * clock.device_seconds[stage] if stage in clock.device_seconds else None
        times[stage] = StageTime(scale * seconds, scale * clock.cpu_seconds[stage], device_ms)
    return times
