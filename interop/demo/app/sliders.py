"""The overlay's controls for a scene's parameters, made from their declaration."""

from __future__ import annotations

import contextlib
import dataclasses
import typing
from collections.abc import Collection
from typing import Any

from slimgui import imgui

from interop.demo.app.loop import FrameLoop
from interop.demo.scenes import parameters
from interop.errors import InteropError

_PACES = 0.02, 8
_NARROW = 1000  # limits further apart than this are there to refuse nonsense, and make no useful slider
_REACH = 8  # such a slider spans this many times less and more than the first value
_LOGARITHMIC_RATIO = 20  # of a slider's ends
_LARGEST = 2**26  # times the reach, it still fits ImGui's sliders, which take half a C int


class Sliders:
    """A live parameter follows its slider. Any other starts the scene again when its slider is let go."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop, self._given = loop, loop.choice.parameters
        self._kinds = parameters.kinds(type(self._given))
        self._live = parameters.live_names(self._given)
        self._pace: float | None = None
        self._spans: dict[str, tuple[float, float]] = {}
        self._dragged: dict[str, object] = {}
        self._settled: dict[str, object] = {}
        self._refusal = ""

    @property
    def has_others(self) -> bool:
        return len(self._live) < len(self._kinds)

    def show_live(self) -> None:
        flags = imgui.SliderFlags.NO_INPUT | imgui.SliderFlags.LOGARITHMIC
        changed, pace = imgui.slider_float("pace##loop", self._loop.pace, *_PACES, "%.2g", flags)
        if changed:
            self._pace = pace
        self._show(self._live)
        if self._refusal:
            imgui.text_wrapped(self._refusal)

    def show_others(self) -> None:
        self._show([name for name in self._kinds if name not in self._live])

    def _show(self, names: Collection[str]) -> None:
        current, in_use = self._loop.parameters, self._loop.extras.in_use()
        unused = self._loop.extras.unused
        for field in dataclasses.fields(current):
            name, value = field.name, getattr(current, field.name)
            value = self._dragged.get(name, in_use.get(name) if value is None else value)
            if (
                name not in names
                or name in unused
                or value is None
                or not (widget := self._widget(field, value))
            ):
                continue
            changed, value = widget
            if text := field.metadata.get("help"):
                imgui.set_item_tooltip(text)
            if changed:
                self._dragged[name] = value
            if name in self._dragged and (name in self._live or not imgui.is_item_active()):
                self._settled[name] = self._dragged.pop(name)

    def _widget(self, field: dataclasses.Field[object], value: Any) -> tuple[bool, object] | None:
        kind, label = self._kinds[field.name], field.name.replace("_", " ")
        if kind is bool:
            return imgui.checkbox(label, value)
        if choices := typing.get_args(kind):
            changed, index = imgui.combo(label, choices.index(value), [str(each) for each in choices])
            return changed, choices[index]
        if kind not in (int, float) or abs(value) > _LARGEST:
            return None
        low, high = self._spans.setdefault(field.name, _span(field, value))
        flags = imgui.SliderFlags.NO_INPUT
        if 0 < low < high / _LOGARITHMIC_RATIO:
            flags |= imgui.SliderFlags.LOGARITHMIC
        if kind is int:
            return imgui.slider_int(label, value, int(low), int(high), flags=flags)
        return imgui.slider_float(label, value, low, high, "%.4g", flags)

    def apply(self) -> None:
        """Between frames. An edit that clashes with earlier edits is tried without them."""
        if self._pace:
            self._loop.set_pace(self._pace)
        edits, self._settled, self._pace = self._settled, {}, None
        if not edits:
            return
        try:
            self._loop.change(edits)
            self._refusal = ""
        except InteropError as error:
            self._refusal = str(error)
            if not set(edits) <= set(self._live):
                with contextlib.suppress(InteropError):
                    self._loop.rebuild(dataclasses.replace(self._given, **edits))
                    self._refusal = ""


def _span(field: dataclasses.Field[object], value: float) -> tuple[float, float]:
    least, most = field.metadata.get("minimum"), field.metadata.get("maximum")
    if least is not None and most is not None and most - least <= _NARROW:
        return least, most
    low, high = sorted((value / _REACH, value * _REACH)) if value else (0, _REACH)
    if least is not None:
        low = max(low, least)
    if most is not None:
        high = min(high, most)
    return low, high
