"""Playing live, on any surface: pacing, the mouse and the keys, reloading, and the title."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Iterator

from interop.demo.app.captures import Captures, view_command
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import Console
from interop.demo.scenes.contract import InputEvent
from interop.errors import InteropError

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
_IDLE_SECONDS = 0.1
_TITLE_SECONDS = 0.5
_DEGREES_PER_HALF_HEIGHT = 90  # of a drag
_ZOOM_PER_CLICK = 1.15
_PACE_PER_PRESS = 2**0.5


class Viewer:
    def __init__(self, options: RunOptions, loop: FrameLoop, stop: threading.Event, console: Console) -> None:
        self._options, self._loop, self._stop, self._console = options, loop, stop, console
        self._surface, self._captures = loop.surface, Captures(options, loop, console)
        self._broken_files: set[object] = set()  # their last good versions keep running
        self._is_endless, self._is_paused, self._is_quitting = True, False, False
        self._single_steps = 0  # asked for, and not yet taken
        self._frames, self._running_seconds = 0, 0.0
        self._fps, self._frames_at_title = 0.0, 0
        self._due = self._titled_at = time.perf_counter()

    def play(self, total_frames: int | None) -> tuple[int, float]:
        """Play until the user quits or `total_frames` have run. Return the frames, and the seconds that they took."""
        self._is_endless = total_frames is None
        with self.opened():
            self._console.note("; ".join(f"{key}: {action}" for key, action in _KEYS.items()))
            while self._frames != total_frames and self.next_frame():
                pass
        return self._frames, self._running_seconds

    @contextlib.contextmanager
    def opened(self, shows_overlay: bool = False) -> Iterator[None]:
        """Show the surface, for a block that calls `next_frame`."""
        with self._captures:
            try:
                self._show_overlay(self._options.overlay or shows_overlay)
                self._surface.show(self._loop.canvas.size)
                self._set_title()
                self._due = self._titled_at = time.perf_counter()
                yield
            finally:
                self._show_overlay(False)

    @property
    def seconds_until_due(self) -> float:
        return max(self._due - time.perf_counter(), 0)

    @property
    def _is_recording(self) -> bool:
        return bool(self._options.record or self._captures.is_recording)

    def next_frame(self) -> bool:
        """Handle input until the next frame is due, and make it. Return False if the run has ended."""
        loop, started = self._loop, self._wait_for_frame()
        if started is None:
            return False
        is_uncapped = self._options.uncapped and not self._is_paused
        self._due = 0 if is_uncapped else max(self._due + 1 / loop.fps, time.perf_counter())
        advance = not self._is_paused or self._single_steps > 0
        self._single_steps = max(self._single_steps - 1, 0)
        if advance and self._is_time_to_restart():
            loop.restart()
        size = self._surface.size_pixels
        if size and not self._is_recording:  # a video keeps the size that it began with
            loop.resize(size)

        loop.frame(advance, present=size is not None)

        now = time.perf_counter()
        if advance:
            self._frames += 1
            self._running_seconds += now - started
        if self._captures.video_failure:
            self._captures.close()
        if now - self._titled_at >= _TITLE_SECONDS:
            self._fps = (self._frames - self._frames_at_title) / (now - self._titled_at)
            self._frames_at_title, self._titled_at = self._frames, now
            self._reload_saved_files()
            self._set_title()
        return True

    def _wait_for_frame(self) -> float | None:
        """Return when this frame's wait began, or None at the end. With nobody to see or need frames, it rests."""
        while not (self._is_quitting or self._stop.is_set() or self._surface.closed):
            started = time.perf_counter()
            if self._is_recording or not self._is_endless or self._surface.size_pixels:
                self._handle_input(until=self._due)
                return started
            self._handle_input(until=started + _IDLE_SECONDS)
        return None

    def _handle_input(self, until: float) -> None:
        while True:
            for event in self._surface.poll(until - time.perf_counter()):
                self._handle(event)
            if time.perf_counter() >= until:
                return

    def _is_time_to_restart(self) -> bool:
        loop, length_seconds = self._loop, self._loop.scene.duration_seconds
        if not (self._is_endless and length_seconds and loop.seconds >= length_seconds * (1 - 1e-9)):
            return False
        # A restart would replace the snapshot with an earlier one, or fail to build a broken file.
        return not (loop.choice.snapshot_path or self._broken_files)

    def _reload_saved_files(self) -> None:
        self._broken_files.intersection_update(self._loop.reloadable)
        for file in self._loop.reloadable:
            if not file.watch.changed():
                continue
            file.watch.settle()
            try:
                file.reload()
            except InteropError as error:
                self._broken_files.add(file)
                self._console.warn(f"{error}\nThe last good version keeps running.")
            else:
                self._broken_files.discard(file)
                self._console.note(f"Reloaded {file.path.name}")

    def _show_overlay(self, is_shown: bool) -> None:
        loop = self._loop
        if is_shown:
            from interop.demo.app.overlay import Overlay  # loads ImGui

            loop.overlay = Overlay(loop, _KEYS, in_canvas=self._options.overlay)
        elif loop.overlay:
            loop.overlay.close()
            loop.overlay = None

    def _handle(self, event: InputEvent) -> None:
        scene, camera, overlay = self._loop.scene, self._loop.camera, self._loop.overlay
        if overlay and overlay.takes(event):
            return
        # A scene that never asked for buttons would take any drag for the left one's.
        is_wanted = event.kind in scene.input_kinds and (
            event.button == "left" or "press" in scene.input_kinds
        )
        if is_wanted and scene.on_input(dataclasses.replace(event, ray=camera.ray(event.x, event.y))):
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
                self._console.warn(str(error))
            self._set_title()

    def _press(self, key: str) -> None:
        loop = self._loop
        match key:
            case "space":
                self._is_paused = not self._is_paused
            case "right" | ".":
                self._is_paused = True
                self._single_steps += 1
            case "up":
                loop.set_pace(round(loop.pace * _PACE_PER_PRESS, 12))
            case "down":
                loop.set_pace(round(loop.pace / _PACE_PER_PRESS, 12))
            case "r":
                loop.restart()
                loop.camera.reset()
            case "c":
                self._console.say(view_command(loop))
            case "k":
                self._captures.add_keyframe()
            case "s":
                self._captures.save_still()
            case "v":
                self._captures.toggle_video()
            case "o" | "f1" | "tab":
                self._show_overlay(not loop.overlay)
            case "f" | "f11":
                self._surface.toggle_full_screen()
            case "q" | "escape":
                self._is_quitting = True

    def _set_title(self) -> None:
        loop = self._loop
        parts = [f"interop {loop.choice.name}", "paused" if self._is_paused else f"{self._fps:.0f} FPS"]
        if not math.isclose(loop.pace, 1):
            parts.append(f"pace {loop.pace:.2g}")
        parts += loop.transports
        if self._is_recording:
            parts.append("recording")
        parts += [f"error in {file.path.name}" for file in loop.reloadable if file in self._broken_files]
        self._surface.set_title(" | ".join(parts))
