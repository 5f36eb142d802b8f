"""The live window: pacing, what the keys do, and the title."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import glfw

from interop.app.controls import Controls
from interop.app.job import Job
from interop.app.loop import FrameLoop
from interop.compute.programs import Program
from interop.errors import InteropError, MachineError
from interop.graphics.reloading import Shader
from interop.scenes.contract import InputEvent
from interop.system import files
from interop.video import stills
from interop.video.recorder import Recorder

if TYPE_CHECKING:
    from interop.app.overlay import Overlay

_KEYS = {
    "drag, wheel": "orbit, zoom",
    "space, right": "pause, step",
    "R, F": "reset, full screen",
    "S, V": "still, video",
    "O, Q": "overlay, quit",
}
_CAPTURES = Path("captures")
_IDLE_SECONDS = 0.1
_TITLE_SECONDS = 0.5


class Viewer:
    def __init__(
        self, job: Job, loop: FrameLoop, note: Callable[[str], None], warn: Callable[[str], None]
    ) -> None:
        assert loop.bridge._display
        assert loop.bridge._display.window
        self._job, self._loop, self._note, self._warn = job, loop, note, warn
        self._window = loop.bridge._display.window
        self._controls = Controls(self._window, self._on_mouse)
        self._overlay: Overlay | None = None
        self._recorder: Recorder | None = None
        self._video: Path | None = None
        self._paused = False
        self._steps_asked = 0
        self._fps = 0.0
        self._not_compiling: set[Program | Shader] = set()

    def run(self, total_frames: int | None, stop: threading.Event) -> tuple[int, float]:
        """Until the window is closed or `total_frames` have run. Gives the frames and the seconds they took."""
        loop, window = self._loop, self._window
        with contextlib.ExitStack() as ending:
            ending.push(self._end_video)
            if self._job.record:
                self._start_video(self._job.record)
            ending.callback(self._hide_overlay)
            if self._job.overlay:
                self._show_overlay()
            window.show(loop.canvas.size)
            self._set_title()
            self._note("; ".join(f"{key}: {action}" for key, action in _KEYS.items()))
            frames = counted = 0
            running_seconds = 0.0
            due = counted_at = time.perf_counter()
            while (
                frames != total_frames and not stop.is_set() and not glfw.window_should_close(window.handle)
            ):
                started = time.perf_counter()
                resting = window.minimised and not total_frames and not self._recorder
                self._wait(started + _IDLE_SECONDS if resting else due)
                if resting:
                    continue
                due = (
                    0
                    if self._job.uncapped and not self._paused
                    else max(due + 1 / loop.fps, time.perf_counter())
                )
                if self._show_frame(restarts=total_frames is None and loop.extras.restarts):
                    frames += 1
                    running_seconds += time.perf_counter() - started
                if (now := time.perf_counter()) - counted_at >= _TITLE_SECONDS:
                    self._fps, counted, counted_at = (frames - counted) / (now - counted_at), frames, now
                    self._reload_saved_files()
                    self._set_title()
        return frames, running_seconds

    def _wait(self, until: float) -> None:
        while True:
            for event in self._controls.poll(until - time.perf_counter()):
                self._handle(event)
            if time.perf_counter() >= until:
                return

    def _show_frame(self, restarts: bool) -> bool:
        loop, window = self._loop, self._window
        advance = not self._paused or self._steps_asked > 0
        self._steps_asked = max(self._steps_asked - 1, 0)
        length = loop.scene.duration_seconds
        if advance and restarts and length and loop.number >= length * loop.fps and not self._not_compiling:
            loop.restart()
        if not self._recorder and not window.minimised:  # a video keeps the size that it began with
            loop.resize(window.size_pixels)
        overlay, captured = self._overlay, self._job.overlay
        with overlay.watching() if overlay else contextlib.nullcontext():
            loop.frame(advance)
            if overlay and captured:
                overlay.draw(loop.canvas, loop.canvas.size)
            if self._recorder and advance:
                self._record_frame(self._recorder)
            if not window.minimised:
                loop.present(window, None if captured else self._draw_overlay)
        return advance

    def _show_overlay(self) -> None:
        from interop.app.overlay import Overlay

        self._overlay = Overlay(self._loop, _KEYS)

    def _hide_overlay(self) -> None:
        overlay, self._overlay = self._overlay, None
        if overlay:
            overlay.close()

    def _draw_overlay(self) -> None:
        if self._overlay:
            self._overlay.draw(self._window.gl.screen, self._window.size_pixels)

    def _on_mouse(self, x: float, y: float, held: bool) -> None:
        if self._overlay:
            self._overlay.point(x, y, held)

    def _record_frame(self, recorder: Recorder) -> None:
        try:
            recorder.write(self._loop.canvas)
        except MachineError as error:
            if self._video == self._job.record:
                raise
            self._end_video(type(error), error, None)
            self._warn(str(error))

    def _handle(self, event: InputEvent) -> None:
        if self._overlay and self._overlay.has_mouse and event.kind != "key":
            self._overlay.scroll(event.dy if event.kind == "scroll" else 0)
            return
        if self._loop.scene.on_input(event):
            return
        if event.kind == "drag":
            self._loop.camera.drag(event.dx * 90, event.dy * 90)
        elif event.kind == "scroll":
            self._loop.camera.zoom_by(1.15**event.dy)
        else:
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
            case "r":
                loop.restart()
                loop.camera.reset()
            case "s":
                path = self._capture_path(".png")
                stills.save(loop.canvas, path)
                self._note(f"Saved {path}")
            case "v" if self._job.record:
                self._warn(f"This run is being recorded to {self._job.record}. Quit to finish it.")
            case "v" if self._recorder:
                self._end_video(None, None, None)
            case "v":
                width, height = loop.canvas.size
                loop.resize((max(width - width % 2, 2), max(height - height % 2, 2)))
                self._start_video(self._capture_path(".mp4"))
            case "o" | "f1" | "tab":
                (self._hide_overlay if self._overlay else self._show_overlay)()
            case "f" | "f11":
                self._window.toggle_full_screen()
            case "q" | "escape":
                glfw.set_window_should_close(self._window.handle, True)

    def _reload_saved_files(self) -> None:
        watched = self._loop.bridge._reloadable or ()
        self._not_compiling.intersection_update(watched)
        for each in watched:
            if not each._watch.changed():
                continue
            each._watch.settle()
            try:
                each._reload()
            except InteropError as error:
                self._not_compiling.add(each)
                self._warn(f"{error}\nThe last good version keeps running.")
            else:
                self._not_compiling.discard(each)
                self._note(f"Reloaded {each._path.name}")

    def _capture_path(self, suffix: str) -> Path:
        try:
            _CAPTURES.mkdir(exist_ok=True)
        except OSError as error:
            raise MachineError(f"Cannot make the folder {_CAPTURES.absolute()}: {error.strerror}.") from None
        name = f"{Path(self._loop.choice.name).stem}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}"
        (path := files.claim(_CAPTURES / name)).unlink()
        return path

    def _start_video(self, path: Path) -> None:
        self._recorder, self._video = self._job.recorder(path, self._loop), path

    def _end_video(self, *exception: Any) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.__exit__(*exception)
            if self._video and self._video != self._job.record and self._video.exists():
                self._note(f"Saved {self._video}")

    def _set_title(self) -> None:
        parts = [
            f"interop {self._loop.choice.name}",
            "paused" if self._paused else f"{self._fps:.0f} FPS",
            *self._loop.transports,
            *(["recording"] if self._recorder else []),
            *sorted(f"error in {each._path.name}" for each in self._not_compiling),
        ]
        glfw.set_window_title(self._window.handle, " | ".join(parts))
