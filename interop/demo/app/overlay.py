"""The panel over the picture: the scene's controls and readings, and folded below them the timings and the keys."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import time
import typing
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import moderngl
import numpy as np
from slimgui import imgui

from interop.demo.app.loop import FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.demo.render.gui import Gui
from interop.demo.scenes import parameters
from interop.demo.scenes.contract import InputEvent
from interop.errors import InteropError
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

_PACE_RANGE = 0.02, 8
_WIDEST_RANGE = 1000  # limits further apart than this are there to refuse nonsense, and make no useful slider
_REACH = 8  # such a slider spans this many times less and more than the first value
_LOGARITHMIC_RATIO = 20  # of a slider's ends
_LARGEST_VALUE = 2**26  # times the reach, it still fits ImGui's sliders, which take half a C int


class Overlay:
    """Without `keys` it takes no input, and shows only the readings and the timings.

    If it is drawn `in_canvas`, it is in videos and stills too. If not, only the surface shows it.
    """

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

    @contextlib.contextmanager
    def around_frame(self) -> Iterator[None]:
        """Apply the edits, and now and then time the frame. That makes each stage wait for its work."""
        self._sliders.apply()
        if time.perf_counter() - self._refreshed_at < _REFRESH_SECONDS:
            yield
            return
        self._readings = self._loop.scene.demo_readings()
        self._sliders.refresh()
        clock = StageClock(self._loop, finishes=True, on_devices=False)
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
        if self._sliders.has_restarting and imgui.collapsing_header("These restart the scene")[0]:
            self._sliders.show_restarting()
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


class Sliders:
    """A live parameter follows its slider. Any other starts the scene again when its slider is let go."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop, self._first_choice = loop, loop.choice
        self._types = parameters.types_of(loop.choice.scene_class.Parameters)
        self._live = parameters.live_names(loop.choice.parameters)
        self._pace: float | None = None
        self._spans: dict[str, tuple[float, float]] = {}
        self._dragged: dict[str, object] = {}
        self._edits: dict[str, object] = {}
        self._refusal = ""
        self.refresh()

    def refresh(self) -> None:
        self._info = self._loop.scene.demo_info()

    @property
    def has_restarting(self) -> bool:
        return len(self._live) < len(self._types)

    def show_live(self) -> None:
        flags = imgui.SliderFlags.NO_INPUT | imgui.SliderFlags.LOGARITHMIC
        changed, pace = imgui.slider_float("pace##loop", self._loop.pace, *_PACE_RANGE, "%.2g", flags)
        if changed:
            self._pace = pace
        self._show(self._live)
        if self._refusal:
            imgui.text_wrapped(self._refusal)

    def show_restarting(self) -> None:
        self._show([name for name in self._types if name not in self._live])

    def _show(self, names: Collection[str]) -> None:
        current = self._loop.parameters
        for field in dataclasses.fields(current):
            name, value = field.name, getattr(current, field.name)
            value = self._dragged.get(name, self._info.chosen.get(name) if value is None else value)
            if name not in names or name in self._info.unused or value is None:
                continue
            if not (widget := self._widget(field, value)):
                continue
            changed, value = widget
            if text := field.metadata.get("help"):
                imgui.set_item_tooltip(text)
            if changed:
                self._dragged[name] = value
            if name in self._dragged and (name in self._live or not imgui.is_item_active()):
                self._edits[name] = self._dragged.pop(name)

    def _widget(self, field: dataclasses.Field[object], value: Any) -> tuple[bool, object] | None:
        kind, label = self._types[field.name], field.name.replace("_", " ")
        if kind is bool:
            return imgui.checkbox(label, value)
        if choices := typing.get_args(kind):
            changed, index = imgui.combo(label, choices.index(value), list(map(str, choices)))
            return changed, choices[index]
        if kind not in (int, float) or abs(value) > _LARGEST_VALUE:
            return None
        low, high = self._spans.setdefault(field.name, _span(field, value))
        flags = imgui.SliderFlags.NO_INPUT
        if 0 < low < high / _LOGARITHMIC_RATIO:
            flags |= imgui.SliderFlags.LOGARITHMIC
        if kind is int:
            return imgui.slider_int(label, value, int(low), int(high), flags=flags)
        return imgui.slider_float(label, value, low, high, "%.4g", flags)

    def apply(self) -> None:
        """Apply the edits, between frames. One that clashes with earlier edits is tried without them."""
        if self._pace:
            self._loop.set_pace(self._pace)
        edits, self._edits, self._pace = self._edits, {}, None
        if not edits:
            return
        try:
            self._loop.change(edits)
            self._refusal = ""
        except InteropError as error:
            self._refusal = str(error)
            if not set(edits) <= set(self._live):
                with contextlib.suppress(InteropError):
                    self._loop.rebuild(self._first_choice.replace_values(edits))
                    self._refusal = ""
        self.refresh()


def _span(field: dataclasses.Field[object], value: float) -> tuple[float, float]:
    least, most = field.metadata.get("minimum"), field.metadata.get("maximum")
    if least is not None and most is not None and most - least <= _WIDEST_RANGE:
        return least, most
    low, high = sorted((value / _REACH, value * _REACH)) if value else (0, _REACH)
    if least is not None:
        low = max(low, least)
    if most is not None:
        high = min(high, most)
    return low, high


def _rows(texts: Mapping[str, str], em: int) -> None:
    for name, text in texts.items():
        imgui.text_disabled(name)
        imgui.same_line(_COLUMN * em)
        imgui.text(text)
