"""The panel over the picture: the scene's controls and readings, and folded below them the timings and the keys."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Iterator, Mapping

import moderngl
import numpy as np
from slimgui import imgui

from interop.demo.app.loop import FrameLoop
from interop.demo.app.sliders import Sliders
from interop.demo.app.stage_clock import StageClock
from interop.demo.render.gui import Gui
from interop.demo.scenes.contract import InputEvent
from interop.sharing.stages import STAGES

_GRAPHED_FRAMES = 180
_REFRESH_SECONDS = 0.5
_LINES_IN_THE_HEIGHT, _LEAST_TEXT_PIXELS = 28, 13
_WIDTH, _COLUMN, _MARGIN = 12.5, 5.8, 0.3  # in heights of the text
_FLAGS = (
    imgui.WindowFlags.NO_TITLE_BAR
    | imgui.WindowFlags.NO_MOVE
    | imgui.WindowFlags.NO_RESIZE
    | imgui.WindowFlags.ALWAYS_AUTO_RESIZE
)


class Overlay:
    """Without `keys` nobody can take hold of it, and it shows the timings alone."""

    def __init__(
        self, loop: FrameLoop, keys: Mapping[str, str] | None = None, in_canvas: bool = True
    ) -> None:
        self._loop, self._keys, self.in_canvas = loop, keys, in_canvas
        self._gui, self._sliders = Gui(loop.bridge.gl), Sliders(loop)
        self._frame_seconds = collections.deque[float](maxlen=_GRAPHED_FRAMES)
        self._stage_seconds: Mapping[str, float] = {}
        self._readings: Mapping[str, str] = {}
        self._drawn_at = self._refreshed_at = 0.0
        self._size, self._shows_timings = loop.canvas.size, not keys
        self._box = (0.0, 0.0)  # its right and bottom edges
        self._is_held = False

    def takes(self, event: InputEvent) -> bool:
        """It hears of the mouse, and keeps to itself what happens over it and the drags that begin there."""
        width, height = self._size
        x, y = (width + event.x * height) / 2, (1 - event.y) * height / 2
        is_over = 0 <= x < self._box[0] and 0 <= y < self._box[1]
        io, was_held = self._gui.io, self._is_held
        match event.kind:
            case "move":
                io.add_mouse_pos_event(x, y)
                return is_over or was_held
            case "press" | "release" if event.button == "left":
                io.add_mouse_pos_event(x, y)
                io.add_mouse_button_event(0, event.kind == "press")
                self._is_held = event.kind == "press" and (is_over or bool(io.want_capture_mouse))
                return self._is_held or was_held
            case "scroll" if is_over:
                io.add_mouse_wheel_event(0, event.dy)
                return True
        return event.kind == "drag" and was_held

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around a frame. Timing its stages makes each wait for its work, so only a few frames are timed."""
        self._sliders.apply()
        if time.perf_counter() - self._refreshed_at < _REFRESH_SECONDS:
            yield
            return
        self._readings = self._loop.extras.readings()
        clock = StageClock(self._loop.app, finishes=True, on_devices=False)
        with clock if self._shows_timings else contextlib.nullcontext():
            yield
        self._stage_seconds, self._refreshed_at = clock.wall_seconds, time.perf_counter()

    def draw(self, target: moderngl.Framebuffer, size: tuple[int, int]) -> None:
        now = time.perf_counter()
        if self._drawn_at:
            self._frame_seconds.append(now - self._drawn_at)
        self._drawn_at, self._size = now, size
        em = max(round(size[1] / _LINES_IN_THE_HEIGHT), _LEAST_TEXT_PIXELS)
        seconds = self._frame_seconds[-1] if self._frame_seconds else 0
        with self._gui.frame(target, size, seconds), self._gui.text_size(em):
            width, margin = _WIDTH * em, _MARGIN * em
            imgui.set_next_window_pos((margin, margin))
            imgui.set_next_window_size_constraints((width, 0), (width, size[1] - 2 * margin))
            if not self._frame_seconds:  # or it would spend its first frame hidden, being measured
                imgui.set_next_window_size((width, 12 * em))
            imgui.set_next_window_bg_alpha(0.72)
            imgui.begin("interop", flags=_FLAGS)
            if self._keys:
                self._show_all(self._keys, em)
            else:
                _rows(self._readings, em)
                self._show_timings(em)
            self._box = margin + width, margin + imgui.get_window_height()
            imgui.end()

    def _show_all(self, keys: Mapping[str, str], em: int) -> None:
        imgui.push_item_width(_COLUMN * em)
        self._sliders.show_live()
        _rows(self._readings, em)
        if self._sliders.has_others and imgui.collapsing_header("These restart the scene")[0]:
            self._sliders.show_others()
        imgui.pop_item_width()
        self._shows_timings = imgui.collapsing_header("Timings")[0]
        if self._shows_timings:
            self._show_timings(em)
        if imgui.collapsing_header("Keys")[0]:
            _rows(keys, em)

    def _show_timings(self, em: int) -> None:
        seconds = np.array(self._frame_seconds, np.float32)
        text = f"{1 / seconds[-30:].mean():,.1f} FPS" if len(seconds) else ""
        top = 1.5 / float(np.median(seconds)) if len(seconds) else 1
        imgui.plot_lines("##fps", 1 / seconds, text, 0, top, (-1, 2.5 * em))
        total = sum(self._stage_seconds.values())
        for stage in STAGES:
            if (took := self._stage_seconds.get(stage)) is not None:
                imgui.text_disabled(stage)
                imgui.same_line(_COLUMN * em)
                imgui.progress_bar(took / total, (-1, em), f"{took * 1000:.2f} ms")
        if transports := self._loop.transports:
            _rows({"Transport": ", ".join(transports)}, em)

    def close(self) -> None:
        self._gui.close()


def _rows(texts: Mapping[str, str], em: int) -> None:
    for name, text in texts.items():
        imgui.text_disabled(name)
        imgui.same_line(_COLUMN * em)
        imgui.text(text)
