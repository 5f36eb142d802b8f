"""A run from start to end: connect, build the scene, drive the loop, and report."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from interop.app import unused_flags
from interop.app.job import Job
from interop.app.loop import USUAL_SECONDS, FrameLoop
from interop.app.stage_clock import StageClock
from interop.compute import devices, quirks
from interop.errors import MachineError
from interop.results.checks import Check
from interop.results.stages import Span
from interop.scenes import scripts
from interop.sharing import diagnosis, selection
from interop.sharing.bridge import Bridge
from interop.system import files, interrupts, x_server
from interop.video import ffmpeg, stills

_VERIFY_FRAMES = 3


class Listener(Protocol):
    def note(self, text: str) -> None: ...
    def warn(self, text: str) -> None: ...
    def error(self, text: str) -> None: ...
    def progress(self, total: int) -> contextlib.AbstractContextManager[Callable[[], None]]: ...


@dataclass(frozen=True)
class Outcome:
    facts: dict[str, object]
    checks: list[Check]
    interrupted: bool
    spans: list[Span]


class _Remembering:
    """A listener that keeps the warnings, for the result."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.warnings: list[str] = []

    def note(self, text: str) -> None:
        self._listener.note(text)

    def warn(self, text: str) -> None:
        self._listener.warn(text)
        self.warnings.append(text)

    def error(self, text: str) -> None:
        self._listener.error(text)

    def progress(self, total: int) -> contextlib.AbstractContextManager[Callable[[], None]]:
        return self._listener.progress(total)


def run(job: Job, listener: Listener) -> Outcome:
    listener = remembering = _Remembering(listener)
    _mind_the_screen(job, listener)
    if job.record:
        ffmpeg.require_encoder(job.video_settings(job.size or (1280, 720), 30))
    with scripts.blamed(job.choice.script), _connect(job, listener) as bridge:
        facts = _introduce(job, bridge, listener)
        on_cpu = quirks.is_cpu(bridge.device) or bridge._calls.gpu() is None
        live = facts["display"] == "window"
        window_size, video_size = ((854, 480), (1280, 720)) if on_cpu else ((1280, 720), (1920, 1080))
        size = job.size or (window_size if live and not job.record else video_size)
        fps = job.fps or (30 if on_cpu else 60)
        if live:
            bridge._reloadable = []
        clock = StageClock(bridge, finishes=False, keeps_spans=True)
        with FrameLoop(bridge, job.choice, size, fps, job.camera) as loop:
            for note in loop.extras.notes:
                listener.note(note)
            for warning in (*loop.extras.warnings, *unused_flags.warnings(job, loop.extras, live)):
                listener.warn(warning)
            drive = _in_window if live else _offscreen
            with interrupts.deferred() as stop, clock if job.trace else contextlib.nullcontext():
                with _saved_at_the_end(job, loop, listener):
                    frames, seconds = drive(job, loop, stop, listener)
                if job.screenshot and frames:
                    stills.save(loop.canvas, files.writable(job.screenshot))
            facts |= {
                "transports_in_use": loop.transports,
                "size": list(loop.canvas.size),
                "frames": frames,
                "fps": frames / seconds if frames else 0.0,
            }
            facts |= {
                name: str(path) if path and frames else None
                for name, path in (("record", job.record), ("screenshot", job.screenshot))
            }
            facts = {**loop.scene.summary(), **facts}
            checks = [] if stop.is_set() else _review(job, loop, listener)
    return Outcome(facts | {"warnings": remembering.warnings}, checks, stop.is_set(), clock.spans)


def _review(job: Job, loop: FrameLoop, listener: Listener) -> list[Check]:
    for warning in loop.extras.late_warnings():
        listener.warn(warning)
    if not job.verify:
        return []
    of_the_run = loop.extras.run_checks()  # first, since verify() may move the scene on
    checks = [*loop.verify(), *of_the_run]
    if not checks:
        listener.warn(f"{job.choice.name} defines no verify(), so nothing was checked.")
    return checks


def _mind_the_screen(job: Job, listener: Listener, rescue: Callable[[], object] = tuple) -> None:
    """With no X server, GL is out of reach. OpenCL is not, and ffmpeg finishes its file by itself."""
    video = " An unfinished video is kept as NAME.partial.mp4." if job.record or job.in_window else ""

    def last_words() -> None:
        listener.error(f"The X server has gone.{video}\nWith --display egl, a run needs none.")
        rescue()

    x_server.on_lost_x_server(last_words)


@contextlib.contextmanager
def _saved_at_the_end(job: Job, loop: FrameLoop, listener: Listener) -> Iterator[None]:
    """The failure of the encoder or the screen need not cost a simulation."""

    def save() -> None:
        if loop.number:
            loop.extras.save()

    _mind_the_screen(job, listener, save)
    try:
        yield
    except MachineError:
        save()
        raise
    finally:
        _mind_the_screen(job, listener)
    save()


def _connect(job: Job, listener: Listener) -> Bridge:
    kind = "window" if job.in_window else job.display
    try:
        display, plan = selection.connect(kind, job.device, job.transport)
    except selection.NoGlError as error:
        if job.display != "auto" or not job.in_window:
            raise
        if not (job.frames or job.duration_seconds or job.verify):
            raise MachineError(
                f"No window could be opened ({error.reasons}).\nAdd --record out.mp4 to run without one."
            ) from None
        listener.warn(f"No window could be opened ({error.reasons}), so this runs offscreen.")
        display, plan = selection.connect("auto", job.device, job.transport)
    return Bridge._owning(display, dataclasses.replace(plan, profiling=bool(job.trace)))


def _introduce(job: Job, bridge: Bridge, listener: Listener) -> dict[str, object]:
    assert bridge._display
    plan, renderer, kind = bridge._plan, bridge.gl.info["GL_RENDERER"], bridge._display.kind
    listener.note(f"OpenCL     {devices.describe(bridge.device)}")
    listener.note(f"OpenGL     {renderer}, display {kind}")
    listener.note(
        f"Transport  {plan.buffers}"
        + (f"; textures {plan.textures}" if plan.textures != plan.buffers else "")
    )
    for name, reason in (plan.textures_passed_over | plan.passed_over).items():
        listener.note(f"  not {name}{'' if name in plan.passed_over else ' for textures'}: {reason}")
    warnings = [f"{name} was passed over: {reason}." for name, reason in plan.devices_passed_over.items()]
    warnings += diagnosis.of_bridge(bridge._calls, bridge.device, chosen=job.device is not None)
    for warning in warnings:
        listener.warn(warning)
    return {
        "scene": job.choice.name,
        "transport": plan.buffers,
        "texture_transport": plan.textures,
        "passed_over": plan.passed_over,
        "display": kind,
        "cl_device": bridge.device.name.strip(),
        "gl_renderer": renderer,
    }


def _length_frames(job: Job, loop: FrameLoop) -> int | None:
    if job.frames:
        return job.frames
    if job.duration_seconds:
        return max(1, round(job.duration_seconds * loop.fps))
    return _VERIFY_FRAMES if job.verify and not (job.record or job.screenshot) else None


def _usual_frames(job: Job, loop: FrameLoop) -> int:
    whole = round((loop.scene.duration_seconds or USUAL_SECONDS) * loop.fps)
    if job.record:
        return max(whole, 1)
    # A still shows the height of the action, if the scene has one.
    return max(whole // 2, 1) if loop.scene.duration_seconds else 1


def _offscreen(job: Job, loop: FrameLoop, stop: threading.Event, listener: Listener) -> tuple[int, float]:
    total = _length_frames(job, loop) or _usual_frames(job, loop)
    with (
        job.recorder(job.record, loop) if job.record else contextlib.nullcontext() as recorder,
        listener.progress(total) as advance,
        _frames_of(loop, job.overlay) as frame,
    ):
        record = functools.partial(recorder.write, loop.canvas) if recorder else None
        started = time.perf_counter()
        while loop.number < total and not stop.is_set():
            frame(meanwhile=record if loop.number else None)
            advance()
        if record and loop.number:
            record()
        loop.bridge.gl.finish()
    return loop.number, time.perf_counter() - started


@contextlib.contextmanager
def _frames_of(loop: FrameLoop, with_overlay: bool) -> Iterator[Callable[..., None]]:
    if not with_overlay:
        yield loop.frame
        return
    from interop.app.overlay import Overlay

    def frame(meanwhile: Callable[[], None] | None) -> None:
        with overlay.watching():
            loop.frame(meanwhile=meanwhile)
        overlay.draw(loop.canvas, loop.canvas.size)

    with contextlib.closing(Overlay(loop)) as overlay:
        yield frame


def _in_window(job: Job, loop: FrameLoop, stop: threading.Event, listener: Listener) -> tuple[int, float]:
    from interop.app.viewer import Viewer  # loads GLFW

    return Viewer(job, loop, listener.note, listener.warn).run(_length_frames(job, loop), stop)
