"""Drawing over the picture: trails, labels, the caption and the scale bar."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import moderngl
import numpy as np
from numpy.typing import NDArray
from slimgui import imgui

from interop.demo.render.gui import Gui
from interop.demo.render.view import Marker, UserUnits, View, project

Box = tuple[float, float, float, float]  # left, top, right, bottom

# In pixels of a picture 720 high.
_CAPTION_SIZE, _LABEL_SIZE, _MIN_TEXT_SIZE, _MARGIN = 36, 24, 12, 28
_TRAIL_WIDTH, _BAR_WIDTH = 2.6, 3
_TRAIL_PIECES = 8  # each brighter than the last
_LONGEST_BAR = 0.2  # of the picture's width
_FARTHEST_PIXELS = 1e5
_WHITE, _BLACK = (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)


class Annotations:
    def __init__(self, gl: moderngl.Context) -> None:
        self._gui = Gui(gl)

    def draw(self, view: View, markers: Sequence[Marker], caption: str | None, units: UserUnits) -> None:
        self._view, self._scale = view, min(view.size) / 720
        with self._gui.frame(view.target, view.size, 0):
            self._list = imgui.get_background_draw_list()
            for marker in markers:
                self._draw_trail(marker)
            self._draw_labels(markers)
            if caption is not None:
                self._draw_caption(caption, has_bar=units.length_name is not None)
                if units.length_name is not None:
                    self._draw_scale_bar(units)

    def _to_pixels(self, points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return pixels from the upper left corner, and whether each point can be drawn."""
        with np.errstate(all="ignore"):
            places, depths = project(self._view, points)
        places[:, 1] = self._view.size[1] - places[:, 1]
        return places, (depths > 0) & (np.abs(places).max(axis=1) < _FARTHEST_PIXELS)

    def _draw_trail(self, marker: Marker) -> None:
        if marker.trail is None:
            return
        places, is_visible = self._to_pixels(_up_to_surface(marker.trail, marker))
        ends = np.linspace(0, len(places) - 1, _TRAIL_PIECES + 1).round().astype(int)
        for number, (first, last) in enumerate(itertools.pairwise(ends), start=1):
            piece = slice(first, last + 1)
            color = _color(marker.color, 0.2 + 0.65 * (number / _TRAIL_PIECES) ** 1.5)
            self._draw_line(places[piece], is_visible[piece], color, _TRAIL_WIDTH)

    def _draw_line(
        self, places: NDArray[np.float64], is_visible: NDArray[np.bool_], color: int, width: float
    ) -> None:
        edges = np.flatnonzero(np.diff(is_visible, prepend=False, append=False))
        for first, end in edges.reshape(-1, 2):
            run = places[first:end].astype(np.float32)
            self._list.add_polyline(run, color, imgui.DrawFlags.NONE, max(width * self._scale, 1))

    def _radius_pixels(self, marker: Marker) -> float:
        depth = np.append(marker.position, 1) @ self._view.matrix[:, 3]
        true_radius = marker.radius * self._view.focal_pixels / depth if depth > marker.radius else 0
        return max(0.72 * marker.size * self._scale, true_radius)

    def _draw_labels(self, markers: Sequence[Marker]) -> None:
        """Put each label on the first side of its body that no body or earlier label takes, if there is one."""
        labelled = [marker for marker in markers if marker.label]
        if not labelled:
            return
        places, is_visible = self._to_pixels(np.array([marker.position for marker in labelled]))
        radii = np.array([[self._radius_pixels(marker)] for marker in labelled])
        taken: list[Box] = [
            tuple(box) for box in np.hstack([places - radii, places + radii])[is_visible].tolist()
        ]
        with self._gui.text_size(self._text_size(_LABEL_SIZE)):
            for marker, (x, y) in itertools.compress(zip(labelled, places.tolist(), strict=True), is_visible):
                width, height = imgui.calc_text_size(marker.label)
                gap = self._radius_pixels(marker) + 6 * self._scale
                sides = [
                    (x + gap, y - height / 2),
                    (x - width / 2, y - gap - height),
                    (x - width / 2, y + gap),
                    (x - gap - width, y - height / 2),
                ]
                boxes = [(left, top, left + width, top + height) for left, top in sides]
                free = [box for box in boxes if not any(_overlap(box, other) for other in taken)]
                if free:
                    taken.append(free[0])
                    paler = tuple(0.6 + 0.4 * channel for channel in marker.color)
                    self._draw_text(free[0][0], free[0][1], marker.label, paler)

    def _draw_caption(self, caption: str, has_bar: bool) -> None:
        width, height = self._view.size
        margin = _MARGIN * self._scale
        room = width - 2 * margin - (_LONGEST_BAR * width + margin if has_bar else 0)
        with self._gui.text_size(self._text_size(_CAPTION_SIZE)):
            top = height - margin - imgui.calc_text_size(caption, wrap_width=room)[1]
            self._draw_text(margin, max(top, 0), caption, _WHITE, room)

    def _draw_scale_bar(self, units: UserUnits) -> None:
        """Draw a round length, true at the depth of the camera's target."""
        view, margin = self._view, _MARGIN * self._scale
        pixels_per_unit = view.focal_pixels / (view.distance * units.length)
        longest = _LONGEST_BAR * view.size[0] / pixels_per_unit
        power = 10.0 ** math.floor(math.log10(longest))
        length = max(step * power for step in (1, 2, 5) if step * power <= longest * (1 + 1e-9))
        right, bottom = view.size[0] - margin, view.size[1] - margin
        top, left = bottom - max(_BAR_WIDTH * self._scale, 1), right - length * pixels_per_unit
        self._list.add_rect_filled((left, top), (right, bottom), _color(_WHITE, 0.9))
        text = f"{length:,g} {units.length_name}".strip()
        with self._gui.text_size(self._text_size(_LABEL_SIZE)):
            width, height = imgui.calc_text_size(text)
            self._draw_text(min((left + right - width) / 2, right - width), top - 1.15 * height, text, _WHITE)

    def _text_size(self, size: float) -> float:
        return max(size * self._scale, _MIN_TEXT_SIZE)

    def _draw_text(self, left: float, top: float, text: str, color: Sequence[float], room: float = 0) -> None:
        """Draw text over a shadow, so that it can be read on any picture."""
        font, size, shadow = imgui.get_font(), imgui.get_font_size(), max(1.5 * self._scale, 1)
        self._list.add_text(font, size, (left + shadow, top + shadow), _color(_BLACK, 0.8), text, room)
        self._list.add_text(font, size, (left, top), _color(color, 1), text, room)

    def close(self) -> None:
        self._gui.close()


def _up_to_surface(trail: NDArray[np.float64], marker: Marker) -> NDArray[np.float64]:
    """Return the trail with its points inside the body moved to where it enters."""
    if not marker.radius:
        return trail
    distances = np.linalg.norm(trail - marker.position, axis=1)
    outside = np.flatnonzero(distances > marker.radius)
    if not len(outside):
        return trail[-1:]
    last, trail = outside[-1], trail.copy()
    trail[last + 1 :] = marker.position + (trail[last] - marker.position) * (marker.radius / distances[last])
    return trail


def _color(rgb: Sequence[float], opacity: float) -> int:
    return imgui.color_convert_float4_to_u32((rgb[0], rgb[1], rgb[2], opacity))


def _overlap(first: Box, second: Box) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]
