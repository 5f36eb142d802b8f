"""A scene as a target. Its process is a worker, to which most calls are passed on."""

from __future__ import annotations

import contextlib
import dataclasses
import io
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from PIL import Image, ImageOps

from interop.demo.scenes.specs import BUILT_IN
from interop.gate.analysis import pixels
from interop.gate.results.run import HandOver, Measurement
from interop.gate.targets.contract import Breakdown, Output, Pace, Purpose, Resources, StartUp, Steps
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.scene import messages, pinned, process
from interop.sharing.checks import Status
from interop.sharing.stages import Span

Value = TypeVar("Value")

_ROUNDS_IN_A_CALL = 4  # at most. The time limit allows for them, so that slow work is not taken for a hang
_THUMBNAIL_ZOOM = 4
_THUMBNAIL_TOLERANCE_PERCENT = 10  # by the end of a round, a chaotic scene's rounding errors have grown


class SceneTarget:
    needs_both_screens = False  # each worker opens a display of its own
    allows_two_copies = True

    def __init__(self, scene: pinned.PinnedScene, early: process.Process | None = None) -> None:
        self.scene, self.name, self.spec = scene, scene.name, scene.spec
        self._early = early  # it is for the inspection, which is the first to call `start`

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> SceneTarget:
        """Return it as it is. A scene's round can be shortened while it runs."""
        return self

    @contextlib.contextmanager
    def start(self, driver: Driver, purpose: Purpose, screen: int = 0) -> Iterator[RunningScene]:
        early, self._early = self._early, None
        if early:
            assert purpose == Purpose.INSPECTION
            yield RunningScene(dataclasses.replace(early, driver=driver), purpose, is_early=True)
            early.worker.end(process.EXIT_SECONDS)  # or the next early one would be timed beside its exit
        else:
            with self._new_process(driver, purpose) as started:
                yield RunningScene(started, purpose)

    @contextlib.contextmanager
    def started_early(self, driver: Driver) -> Iterator[SceneTarget]:
        if driver.has_room_for_many and self.spec in pinned.SUITE:  # any other scene may take much memory
            with self._new_process(driver, Purpose.INSPECTION) as started:
                yield SceneTarget(self.scene, started)
        else:
            yield self

    def _new_process(self, driver: Driver, purpose: Purpose) -> AbstractContextManager[process.Process]:
        request = messages.RunScene(process.identified_setup(driver), self.scene, purpose)
        return process.start(driver, request, cold=purpose == Purpose.COLD_START)


class RunningScene:
    """contract.py says what each method does, and worker.py does it."""

    def __init__(self, started: process.Process, purpose: Purpose, is_early: bool = False) -> None:
        self._process, self._purpose = started, purpose
        self._first_frame: messages.FirstFrame | None = None
        self._round_seconds = 0.0
        self.pids = [started.worker.pid]
        self._is_early = is_early  # then it started beside others, and its start says nothing

    def _call(self, method: str, kind: type[Value], *arguments: object) -> Value:
        self._process.worker.send(messages.Call(method, list(arguments)))
        limit_seconds = self._process.driver.limit_seconds + _ROUNDS_IN_A_CALL * self._round_seconds
        return self._process.receive(kind, limit_seconds)

    def start_up(self) -> StartUp:
        driver = self._process.driver
        if not self._first_frame:
            self._first_frame = self._process.receive(messages.FirstFrame, driver.limit_seconds)
        first = self._first_frame
        if first.transports != (driver.environment.transport, driver.environment.texture_transport):
            raise DriverError(driver, Status.ERROR, f"the transports changed to {list(first.transports)}")
        if self._purpose == Purpose.COLD_START:
            return StartUp(cold_build_ms=first.build_ms)
        return StartUp(start_ms=first.start_ms)

    def output(self) -> Output:
        return self._call("output", Output)

    def warm_up(self, seconds: float) -> Pace:
        pace = self._call("warm_up", Pace, seconds)
        self._round_seconds = pace.round_steps * pace.steps.seconds / pace.steps.count + (
            pace.restart_seconds or 0
        )
        return pace

    def rewind(self, round_steps: int) -> None:
        self._call("rewind", type(None), round_steps)

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        return self._call("advance", Steps, steps, pause_ms)

    def profile(self, steps: int) -> Breakdown:
        return self._call("profile", Breakdown, steps)

    def trace(self, steps: int) -> list[Span]:
        return self._call("trace", list[Span], steps)

    def isolate(self, round_steps: int) -> Breakdown:
        return self._call("isolate", Breakdown, round_steps)

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        return self._call("sweep", list[HandOver], sizes_bytes)

    def resources(self) -> Resources:
        return self._call("resources", Resources)

    def describe(self) -> Measurement:
        found = self._call("describe", Measurement)
        if self._is_early:
            found = replace(found, kernel_build_ms=None, first_frame_ms=None)
        return replace(found, code=self._process.driver.code(found.code))

    def confirm(self, inspected: Measurement) -> None:
        if inspected.workload.scene not in BUILT_IN:  # a user's scene may be random
            return
        if thumbnails_differ(inspected.picture_png, self._call("thumbnail", bytes)):
            reason = "the timed frames drew another picture than the checked ones"
            raise DriverError(self._process.driver, Status.WRONG_RESULT, reason)


def thumbnails_differ(first_png: bytes, second_png: bytes) -> bool:
    # A thumbnail's pixel is many of the frame's. Unless it is enlarged, a move by that much is forgiven.
    first, second = (
        np.asarray(ImageOps.scale(Image.open(io.BytesIO(png)), _THUMBNAIL_ZOOM, Image.Resampling.NEAREST))
        for png in (first_png, second_png)
    )
    return pixels.share_percent(pixels.differing(first, second)) > _THUMBNAIL_TOLERANCE_PERCENT
