"""Timing the frame loop in rounds: the same frames again and again, so that any two processes do the same work."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator

from interop.demo.app.loop import Controller, Cue, FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.demo.app.surfaces.contract import Surface


class _Unattended(Controller):
    """Answers the desktop, which otherwise calls a window hung, and ignores its input."""

    def __init__(self, surface: Surface) -> None:
        self._surface = surface

    def frame_done(self, cue: Cue) -> None:
        if self._surface.live:
            self._surface.poll()


class _Stopwatch(_Unattended):
    """Reads the clock at each hand-over. `pause` is then given the frame's number, counted from `first`."""

    def __init__(self, surface: Surface, first: int, pause: Callable[[int], None] | None) -> None:
        super().__init__(surface)
        self._first, self._pause = first, pause
        self.ticks: list[float] = []

    def handed_over(self) -> None:
        self.ticks.append(time.perf_counter())
        if self._pause:
            self._pause(self._first + len(self.ticks) - 1)


class Rounds:
    """A round starts the scene again, runs frame 0 untimed, and times `length` frames."""

    def __init__(self, loop: FrameLoop, length: int) -> None:
        self.loop, self.length = loop, length
        loop.surface.show(loop.canvas.size)
        self._left = 0
        self.restarts, self.restart_seconds = True, 0.0

    def untimed(self, count: int) -> None:
        self.loop.run(count, _Unattended(self.loop.surface))

    def begin(self) -> None:
        if self.restarts:
            started = time.perf_counter()
            self.loop.restart()
            self.restart_seconds = time.perf_counter() - started
            self.untimed(1)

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
        loop = self.loop
        frame_ms: list[float] = []
        for stretch in self._stretches(count):
            stopwatch = _Stopwatch(loop.surface, len(frame_ms), pause)
            loop.run(stretch, stopwatch)
            with loop.bridge.acquire(*loop.scene.shared):
                stopwatch.ticks.append(time.perf_counter())
            frame_ms += [1000 * (end - start) for start, end in itertools.pairwise(stopwatch.ticks)]
        return frame_ms

    def timed_unbroken(self, count: int, pause: Callable[[int], None] | None = None) -> list[float]:
        """As a round of its own, of that length."""
        self.begin()
        self._left = count
        return self.timed(count, pause)

    def clocked(self, clock: StageClock, count: int) -> None:
        """The next `count` frames under a clock. Their FPS is not judged."""
        for stretch in self._stretches(count):
            self.loop.bridge.gl.finish()
            with clock:
                self.untimed(stretch)

    def _stretches(self, count: int) -> Iterator[int]:
        while count:
            if not self._left:
                self.begin()
                self._left = self.length
            stretch = min(count, self._left)
            yield stretch
            self._left -= stretch
            count -= stretch
