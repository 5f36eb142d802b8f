"""A run from start to end: connect, build the scene, make the frames, and report."""

from __future__ import annotations

import contextlib
import pkgutil
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from interop.demo.app import outputs, surfaces
from interop.demo.app.log import FrameLog
from interop.demo.app.loop import DEFAULT_SECONDS, FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import Console
from interop.demo.app.stage_clock import StageClock
from interop.demo.app.viewer import Viewer
from interop.demo.render import text
from interop.demo.scenes import scripts
from interop.demo.scenes.contract import SceneInfo
from interop.errors import MachineError
from interop.sharing import diagnosis, selection
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import crashes, devices, quirks
from interop.sharing.stages import Span
from interop.system import files, interrupts, x_server
from interop.video import ffmpeg
from interop.video.outputs import Ending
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
class RunResult:
    facts: dict[str, object]
    checks: list[Check]
    interrupted: bool
    spans: list[Span]


def run(options: RunOptions, console: Console) -> RunResult:
    _handle_lost_screen(options, console)
    if options.record:
        ffmpeg.require_encoder(options.video_settings(options.size or _ON_CPU.video_size, _GIF.fps))
    with (
        _served(options, console) as served,
        scripts.blamed(options.choice.script),
        _connect(options, console) as bridge,
    ):
        facts = _report_drivers(options, bridge, console)
        with open_loop(options, bridge, served) as loop:
            options.require_sources_kept(loop.source_files)
            info = loop.scene.demo_info()
            for note in info.notes:
                console.note(note)
            for warning in opening_warnings(options, loop, info):
                console.warn(warning)
            clock = StageClock(loop, finishes=False, keeps_spans=True)
            with interrupts.deferred() as stop, clock if options.trace else contextlib.nullcontext():
                facts |= _play_into_outputs(options, loop, stop, console)
            facts |= {"transports_in_use": loop.transports, "size": list(loop.canvas.size)}
            facts = {**loop.scene.summary(), **facts}
            checks = [] if stop.is_set() else _review(options, loop, info, console)
    options.require_sources_kept(
        loop.source_files
    )  # it may have read more, and the trace is yet to be written
    return RunResult(facts, checks, stop.is_set(), clock.spans)


@contextlib.contextmanager
def _served(options: RunOptions, console: Console) -> Iterator[surfaces.Surface | None]:
    if not options.serve:
        yield None
        return
    try:
        from interop.demo.app.surfaces.server import Server
    except ModuleNotFoundError:
        raise MachineError("--serve needs websockets: pip install websockets") from None
    with contextlib.closing(Server(options.host or _LOOPBACK, options.port or 0)) as server:
        if not server.is_private:
            console.warn(
                f"Others can reach {options.host}, and nothing is encrypted. "
                "Whoever learns the token controls the demo."
            )
        console.say(server.instructions)
        yield server.surface


def _connect(options: RunOptions, console: Console) -> Bridge:
    def connect(display: str) -> Bridge:
        connected = selection.connect(display, options.device, options.transport)
        return Bridge(*connected, profiling=bool(options.trace))

    choice = options.choice
    if choice.description and choice.description.prefetch:
        prefetch = pkgutil.resolve_name(choice.description.prefetch)
        prefetch(choice.parameters, devices.candidates(options.device)[0], options.in_window or options.serve)
    try:
        return connect("window" if options.in_window else options.display)
    except selection.NoGlError as error:
        if options.display != "auto" or not options.in_window:
            raise
        problem = f"No window could be opened ({error.reasons})"
        if not options.ends_by_itself:
            raise MachineError(f"{problem}.\nAdd --record out.mp4 or --serve to run without one.") from None
        console.warn(f"{problem}, so this runs offscreen.")
    return connect("auto")


def _report_drivers(options: RunOptions, bridge: Bridge, console: Console) -> dict[str, object]:
    """Say which drivers and transports are in use, and return the same for the result."""
    assert bridge.display
    selected, renderer = bridge.selection, bridge.gl.info["GL_RENDERER"]
    console.note(f"OpenCL     {devices.describe(bridge.device)}")
    console.note(f"OpenGL     {renderer}, display {bridge.display.kind}")
    textures = f"; textures {selected.textures}" if selected.textures != selected.buffers else ""
    console.note(f"Transport  {selected.buffers}{textures}")
    for name, reason in (selected.textures_passed_over | selected.passed_over).items():
        scope = "" if name in selected.passed_over else " for textures"
        console.note(f"  not {name}{scope}: {reason}")
    for name, reason in selected.devices_passed_over.items():
        console.warn(f"{name} was passed over: {reason}.")
    for warning in diagnosis.of_bridge(bridge.calls, bridge.device, chosen=options.device is not None):
        console.warn(warning)
    return {
        "scene": options.choice.name,
        "transport": selected.buffers,
        "texture_transport": selected.textures,
        "passed_over": selected.passed_over,
        "display": bridge.display.kind,
        "cl_device": bridge.device.name.strip(),
        "gl_renderer": renderer,
    }


def open_loop(
    options: RunOptions, bridge: Bridge, surface: surfaces.Surface | None = None, reloads: bool = False
) -> FrameLoop:
    if not options.choice.description:  # the scene is the user's
        crashes.watch(bridge.device)
    surface = surface or surfaces.for_display(bridge.display)
    defaults = _ON_CPU if quirks.is_cpu(bridge.device) or bridge.calls.gpu() is None else _ON_GPU
    if options.record and format_of(options.record) == "gif":
        defaults = _GIF
    size = options.size or (
        defaults.window_size if surface.live and not options.record else defaults.video_size
    )
    fps = options.fps or defaults.fps
    return FrameLoop(bridge, options.choice, size, fps, surface, options.demo, reloads or surface.live)


def opening_warnings(options: RunOptions, loop: FrameLoop, info: SceneInfo) -> list[str]:
    warnings = [*info.warnings, *text.caption_warnings(options.demo.caption or "")]
    keyframes, seconds = options.demo.keyframes, loop.camera.seconds
    if seconds and keyframes and keyframes[-1].seconds <= seconds:
        warnings.append(
            f"This run carries on at {seconds:.3g} s, after the last keyframe, so the camera stands still."
        )
    return warnings + options.unused_flag_warnings(info.unused, loop.surface.live)


def _play_into_outputs(
    options: RunOptions, loop: FrameLoop, stop: threading.Event, console: Console
) -> dict[str, object]:
    """Return the facts about the frames and the files. The video is finished first, and the still last."""
    total, video = _total_frames(options, loop), None
    written = {"record": None, "screenshot": None, "log": options.log}
    with contextlib.ExitStack() as stack:
        if options.log:
            loop.log = FrameLog(options.log, loop.frames_made + 1, console.warn)
            stack.callback(loop.log.close)
        stack.enter_context(_saved_at_the_end(options, loop, console))
        if options.record:
            settings = options.video_settings(loop.canvas.size, loop.fps)
            video = stack.enter_context(outputs.start_video(options.record, loop, settings, console.warn))
            stack.enter_context(loop.feeding(video.write))
        if total is None or loop.surface.live:
            frames, seconds = Viewer(options, loop, stop, console).play(total)
        else:
            frames, seconds = _play_offscreen(loop, total, options.overlay, stop, console)
        is_interrupted = frames < total if total else stop.is_set()
        if video:
            written["record"] = video.finish(Ending.INTERRUPTED if is_interrupted else Ending.COMPLETE)
        if loop.log and not is_interrupted:
            loop.log.complete()

    if options.screenshot and frames:
        written["screenshot"] = outputs.save_screenshot(
            options.screenshot, loop, is_interrupted, console.warn
        )
    facts: dict[str, object] = {"frames": frames, "fps": frames / seconds if frames else 0.0}
    for name, path in written.items():
        if path and path == files.real_path(getattr(options, name)):
            path = getattr(options, name)  # as the user spelled it
        facts[name] = str(path) if path and frames else None
    return facts


def _play_offscreen(
    loop: FrameLoop, total: int, shows_overlay: bool, stop: threading.Event, console: Console
) -> tuple[int, float]:
    """Return the frames that were made, and the seconds that they took."""
    with console.progress(total) as show_progress, contextlib.ExitStack() as stack:
        if shows_overlay:
            from interop.demo.app.overlay import Overlay  # loads ImGui

            loop.overlay = stack.enter_context(contextlib.closing(Overlay(loop)))
        started = time.perf_counter()
        frames = loop.run(total, stop, show_progress)
        loop.bridge.gl.finish()
        return frames, time.perf_counter() - started


def _total_frames(options: RunOptions, loop: FrameLoop) -> int | None:
    """Return the run's length, or None if it goes on until its viewer ends it."""
    if options.frames:
        return options.frames
    if options.duration_seconds:
        return max(1, round(options.duration_seconds * loop.fps))
    if options.verify and not (options.record or options.screenshot or options.log):
        return _VERIFY_FRAMES
    if loop.surface.live:
        return None
    if options.record or options.log:
        return frames_to_the_end(loop)
    # A still shows the height of the action, if the scene has one.
    return max(frames_to_the_end(loop) // 2, 1) if loop.scene.duration_seconds else 1


def frames_to_the_end(loop: FrameLoop) -> int:
    """Return the frames until the action and the keyframes are over. If none are left, return a default video's."""
    keyframes = loop.camera.keyframes
    keyframed_seconds = keyframes[-1].seconds - loop.camera.seconds if keyframes else 0
    seconds = max((loop.scene.duration_seconds or 0) - loop.seconds, keyframed_seconds)
    return max(round((seconds if seconds > 1e-6 else DEFAULT_SECONDS) * loop.fps / loop.pace), 1)


def _review(options: RunOptions, loop: FrameLoop, at_start: SceneInfo, console: Console) -> list[Check]:
    for warning in loop.scene.demo_info().warnings:
        if warning not in at_start.warnings:
            console.warn(warning)
    of_the_run = loop.scene.demo_review(options.verify)  # first, since verify() may move the scene on
    if not options.verify:
        return []
    checks = [*loop.verify(), *of_the_run]
    if not checks:
        console.warn(f"{options.choice.name} defines no verify(), so nothing was checked.")
    return checks


@contextlib.contextmanager
def _saved_at_the_end(options: RunOptions, loop: FrameLoop, console: Console) -> Iterator[None]:
    """Write the snapshot after the block. A failure need not cost a simulation, unless it came within a step."""

    def save() -> None:
        if loop.has_progress:
            loop.save()

    _handle_lost_screen(options, console, save)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        save()
        raise
    finally:
        _handle_lost_screen(options, console)
    save()


def _handle_lost_screen(
    options: RunOptions, console: Console, save: Callable[[], None] = lambda: None
) -> None:
    """If the X server dies, GL is out of reach. OpenCL is not, and ffmpeg finishes its file by itself."""
    video = " An unfinished video is kept as NAME.partial.mp4." if options.record or options.in_window else ""

    def report_and_save() -> None:
        console.say(f"error: The X server has gone.{video}\nWith --display egl, a run needs none.")
        save()

    x_server.on_lost_x_server(report_and_save)
