"""Timing the frame loop in rounds: the same frames again and again, so that any two processes do the same work."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator

from interop.app.loop import FrameLoop
from interop.app.stage_clock import StageClock


class Rounds:
    """A round starts the scene again, runs frame 0 untimed, and times `length` frames."""

    def __init__(self, loop: FrameLoop, length: int) -> None:
        self.loop, self.length = loop, length
        display = loop.bridge._display
        self._window = display.window if display and display.kind == "window" else None
        if self._window:
            self._window.show(loop.canvas.size)
        self._left = 0
        self.restarts, self.restart_seconds = True, 0.0

    def frame(self, meanwhile: Callable[[], None] | None = None) -> None:
        self.loop.frame(meanwhile=meanwhile)
        if self._window:
            self.loop.present(self._window)
            self._window.poll()

    def begin(self) -> None:
        if self.restarts:
            started = time.perf_counter()
            self.loop.restart()
            self.restart_seconds = time.perf_counter() - started
            self.frame()

    def abandon(self) -> None:
        """The next frame timed is a round's first."""
        self._left = 0

    def warm_up(self, seconds: float) -> list[float]:
        """At least two frames, and their times."""
        until, frame_ms = time.perf_counter() + seconds, self.timed(2)
        while time.perf_counter() < until:
            frame_ms += self.timed(1)
        self.abandon()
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

        for stretch in self._stretches(count):
            for _ in range(stretch):
                self.frame(tick)
            with self.loop.bridge.acquire(*self.loop.scene.shared):
                ticks.append(time.perf_counter())
            frame_ms += [1000 * (end - start) for start, end in itertools.pairwise(ticks)]
            ticks.clear()
        return frame_ms

    def clocked(self, clock: StageClock, count: int) -> None:
        """The next `count` frames under a clock. Their FPS is not judged."""
        for stretch in self._stretches(count):
            self.loop.bridge.gl.finish()
            with clock:
                for _ in range(stretch):
                    self.frame()

    def _stretches(self, count: int) -> Iterator[int]:
        while count:
            if not self._left:
                self.begin()
                self._left = self.length
            stretch = min(count, self._left)
            yield stretch
            self._left -= stretch
            count -= stretch
