"""Playing live, on any surface: pacing, the mouse and the keys, and the status."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Iterator

from interop.demo.app.captures import Captures, view_command
from interop.demo.app.controls import Controls, Readings
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import Console
from interop.demo.app.reloading import Reloader
from interop.demo.app.status import STARTING, Messages, Status
from interop.demo.app.surfaces import Command, Edit
from interop.demo.scenes import scripts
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
    "O, Q": "controls, quit",
}
_IDLE_SECONDS = 0.1
_TITLE_SECONDS = 0.5
_DEGREES_PER_HALF_HEIGHT = 90  # of a drag
_ZOOM_PER_CLICK = 1.15
_PACE_PER_PRESS = 2**0.5


class Viewer:
    def __init__(self, options: RunOptions, loop: FrameLoop, stop: threading.Event, console: Console) -> None:
        self._options, self._loop, self._stop, self._console = options, loop, stop, console
        self._surface, self._messages = loop.surface, Messages(console)
        self._captures, self._reloader = Captures(options, loop, self._messages), Reloader(loop)
        self._controls, self._readings = Controls(loop), Readings(loop)
        self._has_reloaded = False
        # These are the last good frame's, since a script's mistake may be in `shared`.
        self._transports: list[str] = []
        self._notice, self._is_status_stale = STARTING, False
        self._is_endless, self._is_paused, self._is_quitting = True, False, False
        self._single_steps = 0  # asked for, and not yet taken
        self._frames, self._running_seconds = 0, 0.0
        self._fps, self._frames_at_tick = 0.0, 0
        self._due = self._ticked_at = time.perf_counter()

    def play(self, total_frames: int | None) -> tuple[int, float]:
        """Play until the user quits or `total_frames` have run. Return the frames, and the seconds that they took."""
        self._is_endless = total_frames is None
        with self.opened():
            self._console.note("; ".join(f"{key}: {action}" for key, action in _KEYS.items()))
            while self._frames != total_frames and self.next_frame():
                pass
        if self._reloader.halted_by:
            raise self._reloader.halted_by
        return self._frames, self._running_seconds

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Show the surface, for a block that calls `next_frame`."""
        with self._captures, contextlib.closing(self._reloader):
            try:
                self._show_overlay(self._options.overlay)
                self._surface.show(self._loop.canvas.size)
                self._send_status()
                self._due = self._ticked_at = time.perf_counter()
                yield
            finally:
                self._show_overlay(False)
        self._send_status()  # which may tell of a video that has just been finished

    @property
    def seconds_until_due(self) -> float:
        return max(self._due - time.perf_counter(), 0)

    @property
    def _is_recording(self) -> bool:
        return bool(self._options.record or self._captures.video)

    def next_frame(self) -> bool:
        """Handle input until the next frame is due, and make it. Return False if the run has ended."""
        loop, started = self._loop, self._wait_for_frame()
        if started is None:
            return False
        if self._controls.has_edits:
            self._apply_edits()
        is_playing = not (self._is_paused or self._reloader.halted_by)
        is_uncapped = self._options.uncapped and is_playing
        self._due = 0 if is_uncapped else max(self._due + 1 / loop.fps, time.perf_counter())
        advance = is_playing or self._single_steps > 0
        self._single_steps = max(self._single_steps - 1, 0)

        if not self._reloader.halted_by:
            with self._surviving_mistakes():
                self._make_frame(advance)
        if self._reloader.halted_by:
            self._reloader.restore_picture()
            loop.present()
        elif advance:
            self._frames += 1
            self._running_seconds += time.perf_counter() - started
        self._captures.record_frame()

        now = time.perf_counter()
        is_tick = now - self._ticked_at >= _TITLE_SECONDS
        if is_tick or self._is_status_stale or self._notice:
            self._notice = ""
            self._reloader.keep_picture()  # not in every frame, since it takes software GL a millisecond
            if is_tick:
                self._fps = (self._frames - self._frames_at_tick) / (now - self._ticked_at)
                self._frames_at_tick, self._ticked_at = self._frames, now
                self._reload_saved_files()
            self._send_status()
        return True

    def _make_frame(self, advance: bool) -> None:
        loop, size = self._loop, self._surface.size_pixels
        if advance and self._is_time_to_restart():
            loop.restart()
        if size and not self._is_recording:  # a video keeps the size that it began with
            loop.resize(size)
        with self._readings.around_frame() if self._surface.shows_readings else contextlib.nullcontext():
            loop.frame(advance, present=size is not None)
        self._transports = loop.transports

    @contextlib.contextmanager
    def _surviving_mistakes(self) -> Iterator[None]:
        """A run that has a length may be unattended, so it waits for a mend only if it has been edited before."""
        earlier = self._reloader.halted_by
        with self._reloader.halting(is_allowed=self._is_endless or self._has_reloaded):
            yield
        if self._reloader.halted_by is not earlier:
            self._console.warn(f"{self._reloader.halted_by}\nThe scene goes on when its file is saved again.")
            self._is_status_stale = True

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
        return not (loop.choice.snapshot_path or self._reloader.errors)

    def _announce_start(self) -> None:
        self._notice = STARTING
        self._send_status()

    def _apply_edits(self) -> None:
        if self._controls.will_restart:
            self._announce_start()
        self._controls.apply()
        if self._controls.refusal:
            self._messages.show(self._controls.refusal, is_failure=True)
        else:
            self._reloader.resume()
        self._is_status_stale = True

    def _reload_saved_files(self) -> None:
        for path in self._reloader.saved_files():
            is_script = path == self._loop.choice.script
            if is_script:
                self._announce_start()
            refused_earlier = self._reloader.refused
            self._reloader.reload(path)
            if error := self._reloader.errors.get(path):
                runs = "" if self._reloader.halted_by else "\nThe last good version keeps running."
                self._console.warn(error + runs)
                continue
            self._messages.note(f"Reloaded {path.name}")
            for name, value in self._reloader.refused.items():
                if name not in refused_earlier:
                    self._messages.note(f"{path.name} no longer accepts {name}={value}, so that is not used.")
            self._has_reloaded = True
            if is_script:
                self._controls.forget_scene()

    def _show_overlay(self, is_shown: bool) -> None:
        loop = self._loop
        if is_shown:
            from interop.demo.app.overlay import Overlay  # loads ImGui

            controls = None if self._surface.has_panel else self._controls
            loop.overlay = Overlay(loop, controls, _KEYS, in_canvas=self._options.overlay)
        elif loop.overlay:
            loop.overlay.close()
            loop.overlay = None

    def _handle(self, event: InputEvent | Command | Edit) -> None:
        overlay = None if self._surface.has_panel else self._loop.overlay
        if isinstance(event, Edit):
            self._controls.edit(event.name, event.value)
        elif isinstance(event, Command):
            self._act(event.name)
        elif not ((overlay and overlay.takes(event)) or self._scene_takes(event)):
            self._steer(event)

    def _scene_takes(self, event: InputEvent) -> bool:
        scene, camera = self._loop.scene, self._loop.camera
        # A scene that never asked for buttons would take any drag for the left one's.
        is_wanted = event.kind in scene.input_kinds and (
            event.button == "left" or "press" in scene.input_kinds
        )
        if is_wanted and not self._reloader.halted_by:
            with self._surviving_mistakes():
                return scene.on_input(dataclasses.replace(event, ray=camera.ray(event.x, event.y)))
        return False

    def _steer(self, event: InputEvent) -> None:
        camera = self._loop.camera
        if event.kind == "drag" and (event.button != "left" or "shift" in event.modifiers):
            camera.pan(event.dx, event.dy)
        elif event.kind == "drag":
            camera.drag(event.dx * _DEGREES_PER_HALF_HEIGHT, event.dy * _DEGREES_PER_HALF_HEIGHT)
        elif event.kind == "scroll":
            camera.zoom_by(_ZOOM_PER_CLICK**event.dy)
        elif event.kind == "key":
            self._act(event.key)

    def _act(self, name: str) -> None:
        """Act on a key, or on a button of the surface's panel."""
        try:
            with scripts.blamed(self._loop.choice.script):
                self._press(name)
        except InteropError as error:  # a still that cannot be saved should not end a demonstration
            self._messages.warn(str(error))
        self._send_status()

    def _press(self, name: str) -> None:
        loop = self._loop
        match name:
            case "space":
                self._is_paused = not self._is_paused
            case "pause" | "resume":
                self._is_paused = name == "pause"
            case "right" | "." | "step":
                self._is_paused = True
                self._single_steps += 1
            case "up":
                loop.set_pace(round(loop.pace * _PACE_PER_PRESS, 12))
            case "down":
                loop.set_pace(round(loop.pace / _PACE_PER_PRESS, 12))
            case "r" | "reset":
                self._announce_start()
                loop.restart()
                loop.camera.reset()
                self._reloader.resume()
            case "c":
                self._messages.say(view_command(loop))
            case "k":
                self._captures.add_keyframe()
            case "s" | "still":
                self._captures.save_still()
            case "v":
                self._captures.set_recording(not self._captures.video)
            case "record" | "stop":
                self._captures.set_recording(name == "record")
            case "o" | "f1" | "tab" if not self._surface.has_panel:
                self._show_overlay(not loop.overlay)
            case "f" | "f11":
                self._surface.toggle_full_screen()
            case "q" | "escape":
                self._is_quitting = True

    def _send_status(self) -> None:
        self._is_status_stale = False
        if self._surface.has_panel or self._loop.overlay:
            self._controls.refresh()
        timings = {stage: f"{took * 1000:.2f} ms" for stage, took in self._readings.stage_seconds.items()}
        status = Status(
            title=self._title(),
            error="\n".join(self._reloader.errors.values()),
            notice=self._notice,
            is_paused=self._is_paused,
            is_recording=self._is_recording,
            controls=self._controls.described,
            readings={**self._readings.of_scene, **timings},
            keys=_KEYS,
            messages=tuple(self._messages.latest),
            files=self._messages.files,
        )
        self._surface.set_status(status)

    def _title(self) -> str:
        loop = self._loop
        parts = [f"interop {loop.choice.name}", "paused" if self._is_paused else f"{self._fps:.0f} FPS"]
        if not math.isclose(loop.pace, 1):
            parts.append(f"pace {loop.pace:.2g}")
        parts += self._transports
        if self._is_recording:
            parts.append("recording")
        parts += [f"error in {path.name}" for path in self._reloader.errors]
        return " | ".join(parts)
