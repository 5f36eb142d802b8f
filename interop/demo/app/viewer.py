"""Watching live, on any surface: pacing, what the keys do, and the title."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

import moderngl

from interop.demo.app import view_command
from interop.demo.app.job import Job
from interop.demo.app.listener import Audience
from interop.demo.app.loop import Controller, Cue, FrameLoop
from interop.demo.app.poses import write_keyframes
from interop.demo.app.reloader import Reloader
from interop.demo.app.sinks.video import VideoSink
from interop.demo.render.direction import Pose
from interop.demo.scenes.contract import InputEvent, Scene
from interop.errors import InteropError, MachineError
from interop.system import files
from interop.video import stills

if TYPE_CHECKING:
    from interop.demo.app.overlay import Overlay

_KEYS = {
    "drag, wheel": "orbit, zoom",
    "right drag": "pan",
    "space, right": "pause, step",
    "up, down": "faster, slower",
    "R, F": "reset, full screen",
    "S, V": "still, video",
    "C": "print this view",
    "K": "add a keyframe",
    "O, Q": "overlay, quit",
}
_CAPTURES = Path("captures")
_IDLE_SECONDS = 0.1
_TITLE_SECONDS = 0.5
_DEGREES_PER_HALF_HEIGHT = 90  # of a drag
_ZOOM_PER_CLICK = 1.15
_PACE_PER_PRESS = 2**0.5


class _Capture(VideoSink):
    """A video started by a key. Its failure is kept for the viewer, since it should not end a demonstration."""

    failure: MachineError | None = None

    def write(self, framebuffer: moderngl.Framebuffer) -> None:
        try:
            super().write(framebuffer)
        except MachineError as error:
            self.failure = error

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        super().__exit__(kind, error or self.failure, traceback)


class Viewer(Controller):
    def __init__(
        self,
        job: Job,
        loop: FrameLoop,
        stop: threading.Event,
        listener: Audience,
    ) -> None:
        self._job, self._loop, self._stop = job, loop, stop
        self._note, self._tell, self._warn = listener.note, listener.tell, listener.warn
        self._surface = loop.surface
        self._reloader = Reloader(loop.app, listener.note, listener.warn)
        self._overlay: Overlay | None = None
        self._capture: _Capture | None = None
        self._keyframes: dict[float, Pose] = {}
        self._keyframe_path: Path | None = None
        self._capturing = contextlib.ExitStack()
        self._endless = self._paused = self._quitting = False
        self._steps_asked = 0
        self._fps, self._frames_since_title = 0.0, 0
        self._running_seconds = 0.0
        self._due = self._frame_started = self._titled_at = time.perf_counter()

    def watch(self, total_frames: int | None) -> tuple[int, float]:
        """Until the surface is closed or `total_frames` have run. Gives the frames and the seconds they took."""
        with self.watching(is_endless=total_frames is None):
            self._note("; ".join(f"{key}: {action}" for key, action in _KEYS.items()))
            frames = self._loop.run(total_frames, self)
        return frames, self._running_seconds

    @contextlib.contextmanager
    def watching(self, is_endless: bool = True, shows_overlay: bool = False) -> Iterator[None]:
        """Inside, it can control the loop."""
        self._endless = is_endless
        with self._capturing, contextlib.ExitStack() as ending:
            ending.callback(self._hide_overlay)
            if self._job.overlay or shows_overlay:
                self._show_overlay()
            self._surface.show(self._loop.canvas.size)
            self._set_title()
            self._due = self._titled_at = time.perf_counter()
            yield

    @property
    def seconds_until_due(self) -> float:
        return max(self._due - time.perf_counter(), 0)

    @property
    def _recording(self) -> bool:
        return bool(self._job.record or self._capture)

    def cue(self) -> Cue | None:
        if not self._wait_for_frame():
            return None
        loop = self._loop
        if self._job.uncapped and not self._paused:
            self._due = 0
        else:
            self._due = max(self._due + 1 / loop.fps, time.perf_counter())
        advance = not self._paused or self._steps_asked > 0
        self._steps_asked = max(self._steps_asked - 1, 0)
        if advance and self._is_time_to_restart():
            loop.restart()
        size = self._surface.size_pixels
        if size and not self._recording:  # a video keeps the size that it began with
            loop.resize(size)
        return Cue(advance, present=size is not None)

    def frame_done(self, cue: Cue) -> None:
        now = time.perf_counter()
        if cue.advance:
            self._frames_since_title += 1
            self._running_seconds += now - self._frame_started
        if self._capture and self._capture.failure:
            self._capturing.close()
        if now - self._titled_at >= _TITLE_SECONDS:
            self._fps = self._frames_since_title / (now - self._titled_at)
            self._frames_since_title, self._titled_at = 0, now
            self._reloader.reload_saved_files()
            self._set_title()

    def _wait_for_frame(self) -> bool:
        """False if there is to be none. A minimised surface rests, unless something needs its frames."""
        while not (self._quitting or self._stop.is_set() or self._surface.closed):
            self._frame_started = time.perf_counter()
            if self._recording or not self._endless or self._surface.size_pixels:
                self._handle_input(until=self._due)
                return True
            self._handle_input(until=self._frame_started + _IDLE_SECONDS)
        return False

    def _handle_input(self, until: float) -> None:
        while True:
            for event in self._surface.poll(until - time.perf_counter()):
                self._handle(event)
            if time.perf_counter() >= until:
                return

    def _is_time_to_restart(self) -> bool:
        loop, length_seconds = self._loop, self._loop.scene.duration_seconds
        if not (self._endless and length_seconds and loop.seconds >= length_seconds * (1 - 1e-9)):
            return False
        return loop.extras.restarts and not self._reloader.failing

    def _show_overlay(self) -> None:
        from interop.demo.app.overlay import Overlay  # loads ImGui

        self._loop.overlay = self._overlay = Overlay(self._loop, _KEYS, in_canvas=self._job.overlay)

    def _hide_overlay(self) -> None:
        overlay = self._overlay
        self._loop.overlay = self._overlay = None
        if overlay:
            overlay.close()

    def _handle(self, event: InputEvent) -> None:
        scene, camera = self._loop.scene, self._loop.camera
        if self._overlay and self._overlay.takes(event):
            return
        if _is_for(scene, event) and scene.on_input(
            dataclasses.replace(event, ray=camera.ray(event.x, event.y))
        ):
            return
        if event.kind == "drag" and (event.button != "left" or "shift" in event.modifiers):
            camera.pan(event.dx, event.dy)
        elif event.kind == "drag":
            camera.drag(event.dx * _DEGREES_PER_HALF_HEIGHT, event.dy * _DEGREES_PER_HALF_HEIGHT)
        elif event.kind == "scroll":
            camera.zoom_by(_ZOOM_PER_CLICK**event.dy)
        elif event.kind == "key":
            try:
                self._press(event.key)
            except InteropError as error:  # a still that cannot be saved should not end a demonstration
                self._warn(str(error))
            self._set_title()

    def _press(self, key: str) -> None:
        loop = self._loop
        match key:
            case "space":
                self._paused = not self._paused
            case "right" | ".":
                self._paused = True
                self._steps_asked += 1
            case "up":
                loop.set_pace(round(loop.pace * _PACE_PER_PRESS, 12))
            case "down":
                loop.set_pace(round(loop.pace / _PACE_PER_PRESS, 12))
            case "c":
                self._tell(view_command.of(self._job, loop))
            case "k":
                self._add_keyframe()
            case "r":
                loop.restart()
                loop.camera.reset()
            case "s":
                path = self._capture_path(".png")
                stills.save(loop.canvas, path)
                self._note(f"Saved {path}")
            case "v" if self._job.record:
                self._warn(f"This run is being recorded to {self._job.record}. Quit to finish it.")
            case "v" if self._capture:
                self._capturing.close()
            case "v":
                self._start_capture()
            case "o" | "f1" | "tab" if self._overlay:
                self._hide_overlay()
            case "o" | "f1" | "tab":
                self._show_overlay()
            case "f" | "f11":
                self._surface.toggle_full_screen()
            case "q" | "escape":
                self._quitting = True

    def _capture_path(self, suffix: str) -> Path:
        try:
            _CAPTURES.mkdir(exist_ok=True)
        except OSError as error:
            raise MachineError(f"Cannot make the folder {_CAPTURES.absolute()}: {error.strerror}.") from None
        name = f"{Path(self._loop.choice.name).stem}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}"
        path = files.claim(_CAPTURES / name)
        path.unlink()
        return path

    def _add_keyframe(self) -> None:
        """One at the same moment replaces the earlier."""
        camera = self._loop.camera
        self._keyframe_path = self._keyframe_path or self._capture_path(".toml")
        self._keyframes[round(camera.seconds, 3)] = camera.pose()
        write_keyframes(self._keyframe_path, self._keyframes)
        self._tell(f"Added a keyframe at {camera.seconds:.2f} s. Use it with --camera {self._keyframe_path}")

    def _start_capture(self) -> None:
        loop = self._loop
        width, height = loop.canvas.size
        loop.resize((max(width - width % 2, 2), max(height - height % 2, 2)))  # a video's sides are even
        path = self._capture_path(".mp4")
        self._capture = _Capture(path, loop, self._job.video_settings(loop.canvas.size, loop.fps), self._warn)
        self._capturing.callback(self._report_capture, path)
        self._capturing.enter_context(loop.feeding(self._capture))

    def _report_capture(self, path: Path) -> None:
        capture, self._capture = self._capture, None
        if capture and capture.failure:
            self._warn(str(capture.failure))
        elif path.exists():
            self._note(f"Saved {path}")

    def _set_title(self) -> None:
        parts = [f"interop {self._loop.choice.name}", "paused" if self._paused else f"{self._fps:.0f} FPS"]
        if not math.isclose(self._loop.pace, 1):
            parts.append(f"pace {self._loop.pace:.2g}")
        parts += self._loop.transports
        if self._recording:
            parts.append("recording")
        parts += sorted(f"error in {each.path.name}" for each in self._reloader.failing)
        self._surface.set_title(" | ".join(parts))


def _is_for(scene: Scene, event: InputEvent) -> bool:
    """A scene that never asked for buttons would take any drag for the left one's."""
    return event.kind in scene.input_kinds and (event.button == "left" or "press" in scene.input_kinds)
