"""A camera that circles what a scene shows and keeps it framed. It moves in video time, not wall time."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.render.easing import Eased
from interop.render.view import View


@dataclass(frozen=True)
class _Move:
    turn_degrees: float = 0  # a second
    tracks: bool = True  # the scene's bounds, after the first frame
    swoops: bool = False  # in, down and out again, once in the length of the action


MOVES = {
    "still": _Move(tracks=False),
    "orbit": _Move(24),
    "follow": _Move(3),
    "fly-by": _Move(13, swoops=True),
}

_SWOOP_ZOOM, _SWOOP_ELEVATION = 2.1, 0.3  # at the nearest, as multiples of the usual
_HALF_FIELD = math.radians(17)
_SETTLE_SECONDS = 0.45
_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # takes a y-up world to z-up


def check_move(move: str) -> str:
    if move not in MOVES:
        raise UsageError(f"There is no camera {move!r}. Choose from {', '.join(MOVES)}.")
    return move


class Camera:
    def __init__(
        self, move: str, up: str, azimuth_degrees: float, elevation_degrees: float, action_seconds: float = 8
    ) -> None:
        self._move, self._action_seconds = MOVES[check_move(move)], action_seconds
        self._up = up
        self._home = (azimuth_degrees, elevation_degrees)
        self.reset()

    def reset(self) -> None:
        self._azimuth, self._elevation = self._home
        self._zoom = 1.0
        self.restart()

    def restart(self) -> None:
        """Frame the next bounds at once, from the angle that the viewer chose."""
        self._seconds = 0.0
        self._framing = Eased(_SETTLE_SECONDS)  # centre and log radius

    def drag(self, right_degrees: float, up_degrees: float) -> None:
        self._azimuth -= right_degrees
        self._elevation = min(max(self._elevation - up_degrees, -89), 89)

    def zoom_by(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, 0.05), 200)

    def advance(self, seconds: float, centre: Sequence[float], radius: float) -> None:
        self._seconds += seconds
        if self._move.tracks or not self._framing.started:
            self._framing.advance(seconds, [*centre, math.log(max(radius, 1e-30))])

    def view(self, target: moderngl.Framebuffer) -> View:
        *centre, log_radius = self._framing.value.tolist()
        swoop = math.sin(math.pi * self._seconds / self._action_seconds) ** 2 if self._move.swoops else 0
        zoom = self._zoom * _SWOOP_ZOOM**swoop
        aspect = target.width / target.height
        focal = min(aspect, 1) / math.tan(_HALF_FIELD)
        distance = math.exp(log_radius) / math.sin(_HALF_FIELD) / zoom

        azimuth = math.radians(self._azimuth + self._move.turn_degrees * self._seconds)
        elevation = math.radians(self._elevation) * _SWOOP_ELEVATION**swoop
        matrix = _matrix(self._up, azimuth, elevation, tuple(centre), distance, focal, aspect)
        return View(target, matrix.copy(), distance, zoom, focal * target.height / 2)


@functools.lru_cache(1)  # the GPU waits for this, and a still camera asks for the same in every frame
def _matrix(
    up_axis: str,
    azimuth: float,
    elevation: float,
    centre: tuple[float, ...],
    distance: float,
    focal: float,
    aspect: float,
) -> NDArray[np.float32]:
    cos_a, sin_a = math.cos(azimuth), math.sin(azimuth)
    cos_e, sin_e = math.cos(elevation), math.sin(elevation)
    right, up, back = (
        (cos_a, sin_a, 0),
        (-sin_a * sin_e, cos_a * sin_e, cos_e),
        (sin_a * cos_e, -cos_a * cos_e, sin_e),
    )
    look = np.eye(4)
    look[:3, :3] = np.array([right, up, back]) @ (_Y_UP if up_axis == "y" else np.eye(3))
    look[:3, 3] = -look[:3, :3] @ centre - (0, 0, distance)
    near = distance / 50
    # No far plane: the depth buffer's precision hardly depends on it, and tails reach a long way.
    lens = np.array([[focal / aspect, 0, 0, 0], [0, focal, 0, 0], [0, 0, -0.99999, -2 * near], [0, 0, -1, 0]])
    return np.ascontiguousarray((lens @ look).T, np.float32)
