"""Timing a frame's stages: on the host always, and on the devices where the bridge's queue is profiling."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Iterator
from typing import Self

import pyopencl as cl

from interop.demo.app.loop import FrameLoop
from interop.sharing.cl import programs, quirks
from interop.sharing.stages import HAND_OVER, Span

MAX_SPANS = 500_000
_GL_STAGES = ("draw", "present", "readback")


class StageClock:
    """Inside its `with` block it times a loop's frames.

    GL and OpenCL calls return before their work is done. If it `finishes`, each stage waits for its own
    work and bears its own cost. If not, the frame runs as it always does, which is what a trace should show.
    """

    def __init__(
        self, loop: FrameLoop, *, finishes: bool, keeps_spans: bool = False, on_devices: bool = True
    ) -> None:
        self._loop, self._finishes, self._keeps_spans = loop, finishes, keeps_spans
        self._on_devices = on_devices and loop.bridge.profiling
        self.wall_seconds = collections.defaultdict[str, float](float)
        self.cpu_seconds = collections.defaultdict[str, float](float)
        self.device_seconds = collections.defaultdict[str, float](float)
        self.spans: list[Span] = []
        self._commands: list[tuple[str, str, float, cl.Event, cl.Event]] = []
        self._stamps: list[tuple[str, int, int]] = []
        self._event_tick_ns = quirks.event_tick_ns(loop.bridge.device)

    def __enter__(self) -> Self:
        self._outer, self._loop.timer = self._loop.timer, self._stage
        if self._on_devices:
            programs.on_launch(self._loop.bridge.queue, self._launched)
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._loop.timer = self._outer
        if self._on_devices:
            programs.on_launch(self._loop.bridge.queue, None)
        if kind is None:
            self._collect()

    def _launched(self, kernel: str, event: cl.Event) -> None:
        self._commands.append(("compute", kernel, time.perf_counter(), event, event))

    @contextlib.contextmanager
    def _stage(self, stage: str) -> Iterator[None]:
        """Time one stage. Stages do not nest, so a scene's own hand-over is part of the stage that made it."""
        queue, calls = self._loop.bridge.queue, self._loop.bridge.calls
        marker = cl.enqueue_marker(queue) if self._on_devices and stage in HAND_OVER else None
        stamp = calls.stamp() if self._on_devices and stage in _GL_STAGES else 0
        cpu, started = time.process_time(), time.perf_counter()
        yield
        if marker:
            self._commands.append((stage, stage, started, marker, cl.enqueue_marker(queue)))
        if stamp:
            self._stamps.append((stage, stamp, calls.stamp()))
        if self._finishes and stage in ("acquire", "compute"):
            cl.enqueue_marker(queue).wait()  # not clFinish: if that is what got slow, only `release` calls it
        elif self._finishes and stage != "gl_wait":
            calls.gl.finish()
        seconds = time.perf_counter() - started
        self.cpu_seconds[stage] += time.process_time() - cpu
        self.wall_seconds[stage] += seconds
        self._keep(Span("host", stage, started, seconds))
        if stage == "gl_wait":  # the last frame is done on both devices, so this waits for nothing
            self._collect()

    def _collect(self) -> None:
        for stage, name, queued, first, last in self._commands:
            last.wait()
            start_ticks = first.profile.start if first is last else first.profile.end
            later_ns = (start_ticks - first.profile.queued) * self._event_tick_ns
            took_ns = (last.profile.end - start_ticks) * self._event_tick_ns
            self._add_device_span("OpenCL", stage, name, queued, later_ns, took_ns)
        if self._stamps:
            calls = self._loop.bridge.calls
            now_ns, now = calls.clock_ns(), time.perf_counter()
            for stage, *stamps in self._stamps:
                start_ns, end_ns = map(calls.stamped_ns, stamps)
                self._add_device_span("GL", stage, stage, now, start_ns - now_ns, end_ns - start_ns)
        self._commands.clear()
        self._stamps.clear()

    def _add_device_span(
        self, track: str, stage: str, name: str, moment: float, later_ns: float, took_ns: float
    ) -> None:
        """Record work on a device, whose own clock is tied to the host's at `moment`."""
        seconds = max(took_ns, 0) / 1e9
        self.device_seconds[stage] += seconds
        self._keep(Span(track, name, moment + later_ns / 1e9, seconds))

    def _keep(self, span: Span) -> None:
        if self._keeps_spans and len(self.spans) < MAX_SPANS:
            self.spans.append(span)
