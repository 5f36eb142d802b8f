"""A run from start to end: connect, build the scene, drive the loop, and report."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from interop.demo.app import captions, surfaces, unused_flags
from interop.demo.app.application import Application
from interop.demo.app.job import Job
from interop.demo.app.listener import Listener
from interop.demo.app.loop import NEXT_FRAME, USUAL_SECONDS, Controller, Cue, FrameLoop
from interop.demo.app.series import Series
from interop.demo.app.sinks.still import StillSink
from interop.demo.app.sinks.video import VideoSink
from interop.demo.app.stage_clock import StageClock
from interop.demo.app.surfaces.contract import Surface
from interop.demo.app.viewer import Viewer
from interop.demo.scenes import scripts
from interop.demo.scenes.contract import BuiltInScene
from interop.errors import MachineError
from interop.sharing import diagnosis, selection
from interop.sharing.checks import Check
from interop.sharing.cl import devices, quirks
from interop.sharing.stages import Span
from interop.system import files, interrupts, x_server
from interop.video import ffmpeg
from interop.video.settings import format_of

_VERIFY_FRAMES = 3
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class _Defaults:
    window_size: tuple[int, int]
    video_size: tuple[int, int]
    fps: float


_ON_CPU = _Defaults(window_size=(854, 480), video_size=(1280, 720), fps=30)
_ON_GPU = _Defaults(window_size=(1280, 720), video_size=(1920, 1080), fps=60)
_GIF = _Defaults(window_size=(640, 360), video_size=(640, 360), fps=25)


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

    def tell(self, text: str) -> None:
        self._listener.tell(text)

    def warn(self, text: str) -> None:
        self._listener.warn(text)
        self.warnings.append(text)

    def error(self, text: str) -> None:
        self._listener.error(text)

    def progress(self, total: int) -> contextlib.AbstractContextManager[Callable[[], None]]:
        return self._listener.progress(total)


class Batch(Controller):
    """Frames as fast as they come, with their progress shown, until a request to stop."""

    def __init__(self, stop: threading.Event, show_progress: Callable[[], None] = lambda: None) -> None:
        self._stop, self._show_progress = stop, show_progress

    def cue(self) -> Cue | None:
        return None if self._stop.is_set() else NEXT_FRAME

    def frame_done(self, cue: Cue) -> None:
        self._show_progress()


def run(job: Job, listener: Listener) -> Outcome:
    listener = remembering = _Remembering(listener)
    _mind_the_screen(job, listener)
    if job.record:
        ffmpeg.require_encoder(job.video_settings(job.size or _ON_CPU.video_size, _GIF.fps))
    with _served(job, listener) as served, scripts.blamed(job.choice.script), _connect(job, listener) as app:
        facts = _introduce(job, app, listener)
        clock = StageClock(app, finishes=False, keeps_spans=True)
        with open_loop(job, app, served) as loop:
            job.require_sources_kept(app.source_files)
            for note in loop.extras.notes:
                listener.note(note)
            for warning in opening_warnings(job, loop):
                listener.warn(warning)
            with interrupts.deferred() as stop, clock if job.trace else contextlib.nullcontext():
                facts |= _play(job, loop, stop, listener)
            facts |= {"transports_in_use": loop.transports, "size": list(loop.canvas.size)}
            facts = {**loop.scene.summary(), **facts}
            checks = [] if stop.is_set() else _review(job, loop, listener)
    job.require_sources_kept(app.source_files)  # it may have read more, and the trace is yet to be written
    return Outcome(facts | {"warnings": remembering.warnings}, checks, stop.is_set(), clock.spans)


@contextlib.contextmanager
def _served(job: Job, listener: Listener) -> Iterator[Surface | None]:
    if not job.serve:
        yield None
        return
    try:
        from interop.demo.app.surfaces.server import Server
    except ModuleNotFoundError:
        raise MachineError(
            "--serve needs websockets. Install it with: pip install 'clgl-interop[serve]'"
        ) from None
    with contextlib.closing(Server(job.host or _LOOPBACK, job.port or 0)) as server:
        if not server.is_private:
            listener.warn(
                f"Others can reach {job.host}, and nothing is encrypted. Whoever learns the token controls the demo."
            )
        listener.tell(server.invitation)
        yield server.surface


def open_loop(job: Job, app: Application, surface: Surface | None = None, reloads: bool = False) -> FrameLoop:
    surface = surface or surfaces.for_display(app.display)
    on_cpu = quirks.is_cpu(app.plan.device) or app.connection.calls.gpu() is None
    usual = _ON_CPU if on_cpu else _ON_GPU
    if job.record and format_of(job.record) == "gif":
        usual = _GIF
    size = usual.window_size if surface.live and not job.record else usual.video_size
    app.reloads = reloads or surface.live
    return FrameLoop(
        app, job.choice, job.size or size, job.fps or usual.fps, job.camera, surface, job.direction
    )


def opening_warnings(job: Job, loop: FrameLoop) -> list[str]:
    found = [*loop.extras.warnings, *captions.warnings(job.direction.caption)]
    keyframes, seconds = job.direction.keyframes, loop.camera.seconds
    if seconds and keyframes and keyframes[-1].seconds <= seconds:
        found.append(
            f"This run carries on at {seconds:.3g} s, after the last keyframe, so the camera stands still."
        )
    return found + unused_flags.warnings(job, loop.extras, loop.surface.live)


def _play(job: Job, loop: FrameLoop, stop: threading.Event, listener: Listener) -> dict[str, object]:
    """Return the facts about the frames and the files. The video is finished first, and the still last."""
    sinks: dict[str, StillSink | VideoSink] = {}
    with contextlib.ExitStack() as outputs:
        if job.screenshot:
            sinks["screenshot"] = StillSink(job.screenshot, loop, listener.warn)
            outputs.enter_context(loop.feeding(sinks["screenshot"]))
        if job.log:
            loop.series = Series(job.log, loop.frames_made + 1, listener.warn)
            outputs.callback(loop.series.close)
        outputs.enter_context(_saved_at_the_end(job, loop, listener))
        if job.record:
            settings = job.video_settings(loop.canvas.size, loop.fps)
            sinks["record"] = VideoSink(job.record, loop, settings, listener.warn)
            outputs.enter_context(loop.feeding(sinks["record"]))
        total = _length_frames(job, loop)
        if loop.surface.live:
            frames, seconds = Viewer(job, loop, stop, listener).watch(total)
        else:
            total = total or _usual_frames(job, loop)
            frames, seconds = _play_offscreen(job, loop, total, stop, listener)
        is_interrupted = frames < total if total else stop.is_set()
        for sink in sinks.values():
            sink.is_interrupted = is_interrupted
        if loop.series and not is_interrupted:
            loop.series.complete()

    paths = {"record": job.record, "screenshot": job.screenshot, "log": job.log}
    for name, sink in sinks.items():
        if sink.written != files.real_path(paths[name] or Path()):
            paths[name] = sink.written
    written = {name: str(path) if path and frames else None for name, path in paths.items()}
    return {"frames": frames, "fps": frames / seconds if frames else 0.0, **written}


def _play_offscreen(
    job: Job, loop: FrameLoop, total: int, stop: threading.Event, listener: Listener
) -> tuple[int, float]:
    """Return the frames that were made, and the seconds that they took."""
    with listener.progress(total) as show_progress, contextlib.ExitStack() as stack:
        if job.overlay:
            from interop.demo.app.overlay import Overlay  # loads ImGui

            loop.overlay = stack.enter_context(contextlib.closing(Overlay(loop)))
        started = time.perf_counter()
        frames = loop.run(total, Batch(stop, show_progress))
        loop.bridge.gl.finish()
        return frames, time.perf_counter() - started


def _review(job: Job, loop: FrameLoop, listener: Listener) -> list[Check]:
    for warning in loop.extras.late_warnings():
        listener.warn(warning)
    if not job.verify:
        loop.extras.require_accuracy()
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
    """A failure need not cost a simulation, unless it came in the middle of a step."""

    def save() -> None:
        if loop.number and not loop.is_mid_step:
            loop.save()

    _mind_the_screen(job, listener, save)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        save()
        raise
    finally:
        _mind_the_screen(job, listener)
    save()


def _connect(job: Job, listener: Listener) -> Application:
    kind = "window" if job.in_window else job.display
    if issubclass(job.choice.kind, BuiltInScene):
        likely_device = devices.candidates(job.device)[0]
        job.choice.kind.prepare(job.choice.parameters, likely_device, job.in_window or job.serve)
    try:
        return Application.connect(kind, job.device, job.transport, profiling=bool(job.trace))
    except selection.NoGlError as error:
        if job.display != "auto" or not job.in_window:
            raise
        if not (job.frames or job.duration_seconds or job.verify or job.log):
            raise MachineError(
                f"No window could be opened ({error.reasons}).\nAdd --record out.mp4 or --serve to run without one."
            ) from None
        listener.warn(f"No window could be opened ({error.reasons}), so this runs offscreen.")
    return Application.connect("auto", job.device, job.transport, profiling=bool(job.trace))


def _introduce(job: Job, app: Application, listener: Listener) -> dict[str, object]:
    plan, renderer, kind = app.plan, app.bridge.gl.info["GL_RENDERER"], app.display.kind
    listener.note(f"OpenCL     {devices.describe(plan.device)}")
    listener.note(f"OpenGL     {renderer}, display {kind}")
    textures = f"; textures {plan.textures}" if plan.textures != plan.buffers else ""
    listener.note(f"Transport  {plan.buffers}{textures}")
    for name, reason in (plan.textures_passed_over | plan.passed_over).items():
        scope = "" if name in plan.passed_over else " for textures"
        listener.note(f"  not {name}{scope}: {reason}")
    warnings = [f"{name} was passed over: {reason}." for name, reason in plan.devices_passed_over.items()]
    warnings += diagnosis.of_bridge(app.connection.calls, plan.device, chosen=job.device is not None)
    for warning in warnings:
        listener.warn(warning)
    return {
        "scene": job.choice.name,
        "transport": plan.buffers,
        "texture_transport": plan.textures,
        "passed_over": plan.passed_over,
        "display": kind,
        "cl_device": plan.device.name.strip(),
        "gl_renderer": renderer,
    }


def _length_frames(job: Job, loop: FrameLoop) -> int | None:
    if job.frames:
        return job.frames
    if job.duration_seconds:
        return max(1, round(job.duration_seconds * loop.fps))
    return _VERIFY_FRAMES if job.verify and not (job.record or job.screenshot or job.log) else None


def frames_to_the_end(job: Job, loop: FrameLoop) -> int:
    """Of the action and the keyframes. Where neither has an end, or that has passed, a usual video's."""
    keyframes = job.direction.keyframes
    keyframed_seconds = keyframes[-1].seconds - loop.camera.seconds if keyframes else 0
    seconds = max((loop.scene.duration_seconds or 0) - loop.seconds, keyframed_seconds)
    return max(round((seconds if seconds > 1e-6 else USUAL_SECONDS) * loop.fps / loop.pace), 1)


def _usual_frames(job: Job, loop: FrameLoop) -> int:
    whole = frames_to_the_end(job, loop)
    if job.record or job.log:
        return whole
    # A still shows the height of the action, if the scene has one.
    return max(whole // 2, 1) if loop.scene.duration_seconds else 1
