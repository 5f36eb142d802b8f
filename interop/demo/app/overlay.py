"""A window's panel over the picture: the scene's controls and readings, and folded below, the timings and keys."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Mapping
from typing import Any

import moderngl
import numpy as np
from slimgui import imgui

from interop.demo.app.controls import Controls, Readings
from interop.demo.app.loop import FrameLoop
from interop.demo.app.status import Control
from interop.demo.render.gui import Gui
from interop.demo.scenes.contract import InputEvent

_GRAPHED_FRAMES = 180
_LINES_IN_THE_HEIGHT, _MIN_TEXT_PIXELS = 28, 13
_WIDTH, _COLUMN, _MARGIN = 12.5, 5.8, 0.3  # in heights of the text
_FLAGS = (
    imgui.WindowFlags.NO_TITLE_BAR
    | imgui.WindowFlags.NO_MOVE
    | imgui.WindowFlags.NO_RESIZE
    | imgui.WindowFlags.ALWAYS_AUTO_RESIZE
)


class Overlay:
    """Without `controls` it takes no input, and shows only the readings and the timings.

    If it is drawn `in_canvas`, it is in videos and stills too. If not, only the surface shows it.
    """

    def __init__(
        self,
        loop: FrameLoop,
        controls: Controls | None = None,
        keys: Mapping[str, str] | None = None,
        in_canvas: bool = True,
    ) -> None:
        self._loop, self._controls, self._keys, self.in_canvas = loop, controls, keys or {}, in_canvas
        self._gui, self._readings = Gui(loop.bridge.gl), Readings(loop)
        self._frame_seconds = collections.deque[float](maxlen=_GRAPHED_FRAMES)
        self._dragged: dict[str, object] = {}  # the values of controls that are still held
        self._drawn_at = 0.0
        self._size, self._shows_timings = loop.canvas.size, not controls
        self._box = (0.0, 0.0)  # its right and bottom edges
        self._is_held = False

    def takes(self, event: InputEvent) -> bool:
        """Pass on the mouse, and return whether the event is over the panel or of a drag that began there."""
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

    def around_frame(self) -> contextlib.AbstractContextManager[None]:
        return self._readings.around_frame(self._shows_timings)

    def draw(self, target: moderngl.Framebuffer, size: tuple[int, int]) -> None:
        now = time.perf_counter()
        if self._drawn_at:
            self._frame_seconds.append(now - self._drawn_at)
        self._drawn_at, self._size = now, size
        em = max(round(size[1] / _LINES_IN_THE_HEIGHT), _MIN_TEXT_PIXELS)
        seconds = self._frame_seconds[-1] if self._frame_seconds else 0
        with self._gui.frame(target, size, seconds), self._gui.text_size(em):
            width, margin = _WIDTH * em, _MARGIN * em
            imgui.set_next_window_pos((margin, margin))
            imgui.set_next_window_size_constraints((width, 0), (width, size[1] - 2 * margin))
            if not self._frame_seconds:  # or it would spend its first frame hidden, being measured
                imgui.set_next_window_size((width, 12 * em))
            imgui.set_next_window_bg_alpha(0.72)
            imgui.begin("interop", flags=_FLAGS)
            if self._controls:
                self._show_all(self._controls, em)
            else:
                _rows(self._readings.of_scene, em)
                self._show_timings(em)
            self._box = margin + width, margin + imgui.get_window_height()
            imgui.end()

    def _show_all(self, controls: Controls, em: int) -> None:
        imgui.push_item_width(_COLUMN * em)
        restarting = [control for control in controls.described if control.restarts]
        for control in controls.described:
            if not control.restarts:
                self._show_control(controls, control)
        _rows(self._readings.of_scene, em)
        if restarting and imgui.collapsing_header("These restart the scene")[0]:
            for control in restarting:
                self._show_control(controls, control)
        imgui.pop_item_width()
        self._shows_timings = imgui.collapsing_header("Timings")[0]
        if self._shows_timings:
            self._show_timings(em)
        if imgui.collapsing_header("Keys")[0]:
            _rows(self._keys, em)
        if controls.refusal:  # last, so that it moves no row
            imgui.text_wrapped(controls.refusal)

    def _show_control(self, controls: Controls, control: Control) -> None:
        name = control.name
        changed, value = _widget(control, self._dragged.get(name, control.value))
        if control.help:
            imgui.set_item_tooltip(control.help)
        if changed:
            self._dragged[name] = value
        if name in self._dragged and not (control.restarts and imgui.is_item_active()):
            controls.edit(name, self._dragged.pop(name))

    def _show_timings(self, em: int) -> None:
        seconds = np.array(self._frame_seconds, np.float32)
        text = f"{1 / seconds[-30:].mean():,.1f} FPS" if len(seconds) else ""
        top = 1.5 / float(np.median(seconds)) if len(seconds) else 1
        imgui.plot_lines("##fps", 1 / seconds, text, 0, top, (-1, 2.5 * em))
        total = sum(self._readings.stage_seconds.values())
        for stage, took in self._readings.stage_seconds.items():
            imgui.text_disabled(stage)
            imgui.same_line(_COLUMN * em)
            imgui.progress_bar(took / total, (-1, em), f"{took * 1000:.2f} ms")
        if transports := self._loop.transports:
            _rows({"Transport": ", ".join(transports)}, em)

    def close(self) -> None:
        self._gui.close()


def _widget(control: Control, value: Any) -> tuple[bool, object]:
    label = f"{control.label}##{control.name}"
    if slider := control.slider:  # ImGui's own scales have too few digits for a deep zoom
        flags = imgui.SliderFlags.NO_INPUT | imgui.SliderFlags.NO_ROUND_TO_FORMAT
        changed, share = imgui.slider_float(label, slider.share_of(value), 0, 1, slider.text_of(value), flags)
        return changed, slider.value_at(share)
    if choices := list(control.choices):
        changed, index = imgui.combo(label, choices.index(value) if value in choices else -1, choices)
        return changed, choices[index]
    return imgui.checkbox(label, value)


def _rows(texts: Mapping[str, str], em: int) -> None:
    for name, text in texts.items():
        imgui.text_disabled(name)
        imgui.same_line(_COLUMN * em)
        imgui.text(text)
