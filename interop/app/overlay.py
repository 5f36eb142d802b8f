"""The panel over the picture: speed, stages, transport, the scene's readings and parameters, and the keys."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Iterator, Mapping

import moderngl
import numpy as np
from slimgui import imgui

from interop.app.loop import FrameLoop
from interop.app.sliders import Sliders
from interop.app.stage_clock import StageClock
from interop.render.gui import Gui
from interop.results.stages import STAGES

_GRAPHED_FRAMES = 180
_REFRESH_SECONDS = 0.5
_WIDTH, _MARGIN = 290, 8  # in a picture 720 high
_FLAGS = (
    imgui.WindowFlags.NO_TITLE_BAR
    | imgui.WindowFlags.NO_MOVE
    | imgui.WindowFlags.NO_RESIZE
    | imgui.WindowFlags.ALWAYS_AUTO_RESIZE
)


class Overlay:
    """Without `keys` there is no window, and nothing to take hold of."""

    def __init__(
        self, loop: FrameLoop, keys: Mapping[str, str] | None = None, in_canvas: bool = True
    ) -> None:
        self._loop, self._keys, self.in_canvas = loop, keys, in_canvas
        self._gui, self._sliders = Gui(loop.bridge.gl), Sliders(loop)
        self._frame_seconds = collections.deque[float](maxlen=_GRAPHED_FRAMES)
        self._stage_seconds: Mapping[str, float] = {}
        self._readings: Mapping[str, str] = {}
        self._drawn_at = self._refreshed_at = 0.0
        self._size = loop.canvas.size

    @property
    def has_mouse(self) -> bool:
        return bool(self._gui.io.want_capture_mouse)

    def point(self, x: float, y: float, held: bool) -> None:
        """The mouse, placed as in an InputEvent."""
        width, height = self._size
        self._gui.io.add_mouse_pos_event((width + x * height) / 2, (1 - y) * height / 2)
        self._gui.io.add_mouse_button_event(0, held)

    def scroll(self, clicks: float) -> None:
        self._gui.io.add_mouse_wheel_event(0, clicks)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Around a frame. Timing its stages makes each wait for its work, so only a few frames are timed."""
        self._sliders.apply()
        if time.perf_counter() - self._refreshed_at < _REFRESH_SECONDS:
            yield
            return
        self._readings = self._loop.extras.readings()
        with StageClock(self._loop.app, finishes=True, on_devices=False) as clock:
            yield
        self._stage_seconds, self._refreshed_at = clock.wall_seconds, time.perf_counter()

    def draw(self, target: moderngl.Framebuffer, size: tuple[int, int]) -> None:
        now = time.perf_counter()
        if self._drawn_at:
            self._frame_seconds.append(now - self._drawn_at)
        self._drawn_at, self._size, scale = now, size, max(1, round(size[1] / 720))
        with self._gui.frame(target, size, self._frame_seconds[-1] if self._frame_seconds else 0):
            imgui.get_style().font_scale_main = scale
            imgui.set_next_window_pos((_MARGIN, _MARGIN))
            imgui.set_next_window_size_constraints(
                (_WIDTH * scale, 0), (_WIDTH * scale, size[1] - 2 * _MARGIN)
            )
            if not self._frame_seconds:  # or it would spend its first frame hidden, being measured
                imgui.set_next_window_size((_WIDTH * scale, 280 * scale))
            imgui.set_next_window_bg_alpha(0.72)
            imgui.begin("interop", flags=_FLAGS)
            self._show_speed(scale)
            if transports := self._loop.transports:
                _row("Transport", ", ".join(transports), scale)
            for name, text in self._readings.items():
                _row(name, text, scale)
            if self._keys:
                if imgui.collapsing_header("Keys", flags=imgui.TreeNodeFlags.DEFAULT_OPEN)[0]:
                    for key, action in self._keys.items():
                        _row(key, action, scale)
                if imgui.collapsing_header("Parameters", flags=imgui.TreeNodeFlags.DEFAULT_OPEN)[0]:
                    imgui.push_item_width(110 * scale)
                    self._sliders.show()
                    imgui.pop_item_width()
            imgui.end()

    def _show_speed(self, scale: int) -> None:
        seconds = np.array(self._frame_seconds, np.float32)
        text = f"{1 / seconds[-30:].mean():,.1f} FPS" if len(seconds) else ""
        top = 1.5 / float(np.median(seconds)) if len(seconds) else 1
        imgui.plot_lines("##fps", 1 / seconds, text, 0, top, (-1, 44 * scale))
        total = sum(self._stage_seconds.values())
        for stage in STAGES:
            if (took := self._stage_seconds.get(stage)) is not None:
                imgui.text_disabled(stage)
                imgui.same_line(100 * scale)
                imgui.progress_bar(took / total, (-1, 13 * scale), f"{took * 1000:.2f} ms")

    def close(self) -> None:
        self._gui.close()


def _row(name: str, text: str, scale: int) -> None:
    imgui.text_disabled(name)
    imgui.same_line(100 * scale)
    imgui.text(text)
