"""A live scene's controls and readings. The window's overlay and the browser's panel both draw these."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import numbers
import time
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, runtime_checkable

from interop.demo.app.loop import FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.demo.app.status import Control, Slider
from interop.demo.scenes import parameters, scripts
from interop.errors import InteropError
from interop.sharing.stages import STAGES

_PACE = "loop.pace"  # no parameter can have this name
_PACE_SLIDER = Slider(0.02, 8, is_logarithmic=True)
_WIDEST_RANGE = 1000  # limits further apart than this are there to refuse nonsense, and make no useful slider
_REACH = 8  # such a slider spans this many times less and more than the first value
_LOGARITHMIC_RATIO = 20  # of a slider's ends
_LARGEST_VALUE = 2**49  # times the reach, JavaScript still holds each whole number
_REFRESH_SECONDS = 0.5


@runtime_checkable
class Steerable(Protocol):
    """A scene that has a view of its own. The sliders of the parameters that lead there show and move the view."""

    def demo_view(self) -> Mapping[str, tuple[float, float, float]]:
        """Return the present value of each such parameter, and the two ends of its slider."""

    def demo_steer(self, name: str, value: float) -> None: ...


class Controls:
    """Describes the controls, and applies their edits between frames."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop = loop
        self._edits: dict[str, object] = {}
        self.refusal = ""  # of the last edit
        self.forget_scene()

    def forget_scene(self) -> None:
        """Start afresh, as when the scene's file has been reloaded."""
        self._first_choice = self._loop.choice
        self._types = parameters.types_of(self._loop.choice.scene_class.Parameters)
        self._sliders: dict[str, Slider] = {}
        self.described: list[Control] = []

    def refresh(self) -> None:
        loop, earlier = self._loop, [control.name for control in self.described]
        info, current = loop.scene.demo_info(), loop.parameters
        view = loop.scene.demo_view() if isinstance(loop.scene, Steerable) else {}
        controls = [Control(_PACE, "pace", "How fast the action runs.", loop.pace, slider=_PACE_SLIDER)]
        for field in dataclasses.fields(current):
            name, kind, value = field.name, self._types.get(field.name), getattr(current, field.name)
            value = info.chosen.get(name) if value is None else value
            slider, choices = None, tuple(map(str, typing.get_args(kind)))
            # A control that an edit has left unused stays, or it would vanish under the pointer.
            if value is None or (name in info.unused and name not in (*view, *earlier)):
                continue
            if name in view:
                value, low, high = view[name]
                slider = _slider_between(low, high)
            elif (
                kind in (int, float)
                and isinstance(value, numbers.Real)
                and abs(float(value)) < _LARGEST_VALUE
            ):
                value = kind(value)
                slider = self._slider(field, value)
            elif typing.get_origin(kind) is typing.Literal:
                value = str(value)
            elif kind is bool:
                value = bool(value)
            else:
                continue
            label, text = name.replace("_", " "), field.metadata.get("help", "")
            controls.append(
                Control(name, label, text, value, not field.metadata.get("live"), slider, choices)
            )
        self.described = controls

    def _slider(self, field: dataclasses.Field[object], value: float) -> Slider:
        """Return the parameter's slider. Its ends stay where they are while the value is between them."""
        slider = self._sliders.get(field.name)
        if not (slider and slider.low <= value <= slider.high):
            slider = _slider_between(*_span(field, value), is_whole=self._types[field.name] is int)
        self._sliders[field.name] = slider
        return slider

    def edit(self, name: str, value: object) -> None:
        """Note an edit. It may come from a browser, so it can do only what a described control can."""
        control = next((control for control in self.described if control.name == name), None)
        if not control:
            return
        if not control.slider:
            self._edits[name] = value
        elif isinstance(value, int | float):
            self._edits[name] = min(max(value, control.slider.low), control.slider.high)

    @property
    def has_edits(self) -> bool:
        return bool(self._edits)

    @property
    def will_restart(self) -> bool:
        return any(control.restarts for control in self.described if control.name in self._edits)

    def apply(self) -> None:
        loop, scene = self._loop, self._loop.scene
        edits: dict[str, Any] = self._edits
        self._edits, self.refusal = {}, ""
        try:
            with scripts.blamed(loop.choice.script):
                if _PACE in edits:
                    loop.set_pace(edits.pop(_PACE))
                if isinstance(scene, Steerable):
                    for name in edits.keys() & scene.demo_view():
                        scene.demo_steer(name, edits.pop(name))
                if edits:
                    self._change(loop.choice.parse(edits))
        except InteropError as error:
            self.refusal = str(error)
        self.refresh()

    def _change(self, values: Mapping[str, object]) -> None:
        """Change parameters. If a new scene clashes with earlier edits, it is tried without them."""
        loop = self._loop
        try:
            loop.change(values)
        except InteropError:
            if not loop.restarts_for(values):
                raise
            loop.rebuild(self._first_choice.replace_values(values))
        if loop.restarts_for(values):
            self.described = []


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


def _slider_between(low: float, high: float, is_whole: bool = False) -> Slider:
    if is_whole:
        low, high = math.ceil(low), math.floor(high)
    if 0 < low < high / _LOGARITHMIC_RATIO:
        return Slider(low, high, is_logarithmic=True, is_whole=is_whole)
    shared_digits = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return Slider(low, high, is_whole=is_whole, digits=min(3 + math.ceil(shared_digits), 17))


class Readings:
    """The scene's own readings and the times of a frame's stages. Both cost time, so they are taken now and then."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop, self._taken_at = loop, -math.inf
        self.of_scene: Mapping[str, str] = {}
        self.stage_seconds: Mapping[str, float] = {}

    @contextlib.contextmanager
    def around_frame(self, times_stages: bool = True) -> Iterator[None]:
        if time.perf_counter() - self._taken_at < _REFRESH_SECONDS:
            yield
            return
        self.of_scene = self._loop.scene.demo_readings()
        clock = StageClock(self._loop, finishes=True, on_devices=False)
        with clock if times_stages else contextlib.nullcontext():
            yield
        self.stage_seconds = {name: clock.wall_seconds[name] for name in STAGES if name in clock.wall_seconds}
        self._taken_at = time.perf_counter()
