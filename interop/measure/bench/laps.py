"""Timing the frame loop in laps: the same frames again and again, so that any two processes do the same work."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable

from interop.app.loop import FrameLoop
from interop.app.stage_clock import StageClock


class Laps:
    """A lap starts the scene again, runs frame 0 untimed, and times `length` frames."""

    def __init__(self, loop: FrameLoop, length: int) -> None:
        self.loop, self.length = loop, length
        display = loop.bridge._display
        self._window = display.window if display and display.kind == "window" else None
        if self._window:
            self._window.show(loop.canvas.size)
        self._left = 0

    def frame(self, meanwhile: Callable[[], None] | None = None) -> None:
        self.loop.frame(meanwhile=meanwhile)
        if self._window:
            self.loop.present(self._window)
            self._window.poll()

    def begin(self) -> None:
        self.loop.restart()
        self.frame()
        self._left = self.length

    def warm_up(self, seconds: float) -> list[float]:
        """At least two frames, and their times. The next frame timed is a lap's first."""
        until, frame_ms = time.perf_counter() + seconds, self.timed(2)
        while time.perf_counter() < until:
            frame_ms += self.timed(1)
        self._left = 0
        return frame_ms

    def timed(self, count: int, pause: Callable[[int], None] | None = None) -> list[float]:
        """The milliseconds of the next `count` frames, with nothing added to a frame but a look at the clock.

        A frame runs from one hand-over to the next, by when both devices have finished its work.
        """
        frame_ms: list[float] = []
        ticks: list[float] = []

        def tick() -> None:
            ticks.append(time.perf_counter())
            if pause:
                pause(len(frame_ms) + len(ticks) - 1)

        while len(frame_ms) < count:
            if not self._left:
                self.begin()
            for _ in range(stretch := min(count - len(frame_ms), self._left)):
                self.frame(tick)
            with self.loop.bridge.acquire(*self.loop.scene.shared):
                ticks.append(time.perf_counter())
            self._left -= stretch
            frame_ms += [1000 * (end - start) for start, end in itertools.pairwise(ticks)]
            ticks.clear()
        return frame_ms

    def clocked(self, clock: StageClock, laps: int = 1) -> None:
        """Whole laps under a clock, whose FPS is not judged."""
        for _ in range(laps):
            self.begin()
            self.loop.bridge.gl.finish()
            with clock:
                for _ in range(self.length):
                    self.frame()
        self._left = 0
