"""Experiments that tell causes apart. Every run keeps them, since after an update the old driver is gone."""

from __future__ import annotations

import contextlib
import io
import math
import statistics
import time

import numpy as np
import pyopencl as cl
from PIL import Image

from interop.demo.app.loop import FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.gate.results.outcomes import Notice
from interop.gate.targets import caps
from interop.gate.targets.scene.rounds import Rounds
from interop.sharing.bridge import Bridge
from interop.sharing.cl import quirks
from interop.sharing.formats import TextureFormat
from interop.sharing.shared import AnyShared, SharedBuffer
from interop.sharing.stages import HAND_OVER, SWEEP_BYTES_ON_CPU, SWEEP_BYTES_ON_GPU
from interop.sharing.transports.transport import contents_of
from interop.video import stills

_FEWEST_SWEEP_REPEATS, _MOST_SWEEP_REPEATS, _SWEEP_SECONDS = 3, 9, 0.05
_PICTURE_SIDE = 128
_HITCHES_WANTED, _MOST_OF_THE_HITCHES = 4, 0.6


def alone_ms(rounds: Rounds) -> dict[str, float]:
    """A round of compute with no hand-over and no drawing, and a round of drawing with neither of those."""
    loop, bridge = rounds.loop, rounds.loop.bridge
    rounds.abandon()
    rounds.begin()
    with bridge.acquire(*loop.scene.shared), StageClock(loop.app, finishes=True) as clock:
        for _ in range(rounds.length):
            view = loop.compute()
    with clock:
        for _ in range(rounds.length):
            loop.draw(view)
    return {stage: 1000 * seconds / rounds.length for stage, seconds in clock.wall_seconds.items()}


def hitch_stage(rounds: Rounds, longer_by_ms: float, seconds: float) -> str:
    """The stage that holds most of the time by which stages now and then overrun, if one does."""
    clock = StageClock(rounds.loop.app, finishes=True, keeps_spans=True, on_devices=False)
    until, overruns_ms = time.perf_counter() + seconds, dict[str, list[float]]()
    while time.perf_counter() < until and sum(map(len, overruns_ms.values())) < _HITCHES_WANTED:
        rounds.clocked(clock, rounds.length)
        for stage in clock.wall_seconds:
            ms = 1000 * np.array([span.seconds for span in clock.spans if span.name == stage])
            over_ms = ms - np.median(ms)
            overruns_ms[stage] = over_ms[over_ms > longer_by_ms].tolist()
    total_ms = sum(map(sum, overruns_ms.values()))
    return next((stage for stage, ms in overruns_ms.items() if sum(ms) > _MOST_OF_THE_HITCHES * total_ms), "")


def size_bytes(shared: AnyShared) -> int:
    gl = shared.gl
    if isinstance(shared, SharedBuffer):
        return gl.size
    return math.prod(gl.size) * TextureFormat(gl.components, gl.dtype).pixel_bytes


class Sweep:
    """Objects of several sizes, of the same kind as a scene's largest."""

    def __init__(self, loop: FrameLoop) -> None:
        self._app, bridge = loop.app, loop.bridge
        self._objects: dict[int, AnyShared] = {}
        if model := max(loop.scene.shared, key=size_bytes, default=None):
            for size in SWEEP_BYTES_ON_CPU if quirks.is_cpu(bridge.device) else SWEEP_BYTES_ON_GPU:
                self._objects[size] = _like(bridge, model, size)

    def hand_overs(self) -> dict[int, dict[str, float]]:
        """For each size, the median milliseconds of acquire and of release."""
        return {size: self._hand_over(shared) for size, shared in self._objects.items()}

    def _hand_over(self, shared: AnyShared) -> dict[str, float]:
        app, connection = self._app, self._app.connection
        clocks: list[StageClock] = []
        until = time.perf_counter() + _SWEEP_SECONDS
        while len(clocks) < _FEWEST_SWEEP_REPEATS or (
            len(clocks) < _MOST_SWEEP_REPEATS and time.perf_counter() < until
        ):
            with StageClock(app, finishes=True) as clock, connection.acquire(shared, timer=app.timer):
                if isinstance(shared.cl, cl.Buffer):  # a driver may skip the copy of what nothing touched
                    cl.enqueue_fill_buffer(connection.queue, shared.cl, np.ones(1, np.uint32), 0, 4).wait()
            clocks.append(clock)
        return {
            stage: 1000 * statistics.median(each.wall_seconds[stage] for each in clocks[1:])
            for stage in HAND_OVER
        }


def _like(bridge: Bridge, model: AnyShared, size: int) -> AnyShared:
    if isinstance(model, SharedBuffer):
        return bridge.buffer(size, access=model.access)
    side = math.isqrt(size // 4)
    return bridge.texture((side, side), access=model.access)


def is_capped(rounds: Rounds, frame_ms: list[float]) -> bool:
    if caps.are_too_few_to_tell(frame_ms):
        frame_ms = rounds.timed_unbroken(caps.TEST_FRAMES)
    pause_ms = caps.pause_to_try_ms(frame_ms)
    if not pause_ms:
        return False

    def pause(frame: int) -> None:
        rounds.loop.bridge.queue.finish()
        if frame % 2:
            time.sleep(pause_ms / 1000)

    return caps.is_shown(rounds.timed_unbroken(caps.TEST_FRAMES, pause), pause_ms)


def emptiness(loop: FrameLoop) -> list[Notice]:
    """The signs that no work was done, which is all there is to go by for a scene with no `verify`."""
    pixels = stills.pixels(loop.canvas)
    calls = loop.app.connection.calls
    written = [contents_of(calls, each.gl) for each in loop.scene.shared if each.access != "read"]
    unwritten = bool(written) and not any(np.frombuffer(each.read(), np.uint8).any() for each in written)
    notices = []
    if (pixels == pixels[0, 0]).all():
        notices.append(Notice.BLANK)
    if unwritten:
        notices.append(Notice.UNWRITTEN)
    return notices


def picture_png(loop: FrameLoop) -> bytes:
    image = Image.fromarray(stills.pixels(loop.canvas))
    image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE), Image.Resampling.BOX)
    with contextlib.closing(io.BytesIO()) as file:
        image.save(file, "PNG")
        return file.getvalue()
