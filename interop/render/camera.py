"""A camera that circles what a scene shows and keeps it framed. It moves in video time, not wall time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import moderngl
import numpy as np

from interop.errors import UsageError
from interop.render.view import View

# Each move's turn in degrees a second, and whether it tracks the scene's bounds after the first frame.
MOVES = {"still": (0, False), "orbit": (24, True), "follow": (3, True)}

_HALF_FIELD = math.radians(17)
_SETTLE_SECONDS = 0.45
_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # takes a y-up world to z-up


def check_move(move: str) -> str:
    if move not in MOVES:
        raise UsageError(f"There is no camera {move!r}. Choose from {', '.join(MOVES)}.")
    return move


class Camera:
    def __init__(self, move: str, up: str, azimuth_degrees: float, elevation_degrees: float) -> None:
        self._turn_degrees, self._tracks = MOVES[check_move(move)]
        self._to_z_up = _Y_UP if up == "y" else np.eye(3)
        self._home = (azimuth_degrees, elevation_degrees)
        self.reset()

    def reset(self) -> None:
        self._azimuth, self._elevation = self._home
        self._zoom = 1.0
        self.restart()

    def restart(self) -> None:
        """Frame the next bounds at once, from the angle that the viewer chose."""
        self._turned = 0.0
        self._framing: np.ndarray | None = None  # centre and log radius, smoothed once and twice

    def drag(self, right_degrees: float, up_degrees: float) -> None:
        self._azimuth -= right_degrees
        self._elevation = min(max(self._elevation - up_degrees, -89), 89)

    def zoom_by(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, 0.05), 200)

    def advance(self, seconds: float, centre: Sequence[float], radius: float) -> None:
        wanted = np.array([*centre, math.log(max(radius, 1e-30))])
        if self._framing is None:
            self._framing = np.array([wanted, wanted])
            return
        self._turned += self._turn_degrees * seconds
        if self._tracks and np.isfinite(wanted).all():
            # Two lags in series: the camera's speed never jumps, however the bounds do.
            share = -math.expm1(-seconds / _SETTLE_SECONDS)
            self._framing[0] += (wanted - self._framing[0]) * share
            self._framing[1] += (self._framing[0] - self._framing[1]) * share

    def view(self, target: moderngl.Framebuffer) -> View:
        assert self._framing is not None
        centre, radius = self._framing[1, :3], math.exp(self._framing[1, 3])
        aspect = target.width / target.height
        focal = min(aspect, 1) / math.tan(_HALF_FIELD)
        distance = radius / math.sin(_HALF_FIELD) / self._zoom

        azimuth, elevation = math.radians(self._azimuth + self._turned), math.radians(self._elevation)
        cos_a, sin_a, cos_e, sin_e = (
            math.cos(azimuth),
            math.sin(azimuth),
            math.cos(elevation),
            math.sin(elevation),
        )
        right, up, back = (
            (cos_a, sin_a, 0),
            (-sin_a * sin_e, cos_a * sin_e, cos_e),
            (sin_a * cos_e, -cos_a * cos_e, sin_e),
        )
        look = np.eye(4)
        look[:3, :3] = np.array([right, up, back]) @ self._to_z_up
        look[:3, 3] = -look[:3, :3] @ centre - (0, 0, distance)
        near = distance / 50
        # No far plane: the depth buffer's precision hardly depends on it, and tails reach a long way.
        lens = np.array(
            [[focal / aspect, 0, 0, 0], [0, focal, 0, 0], [0, 0, -0.99999, -2 * near], [0, 0, -1, 0]]
        )
        matrix = np.ascontiguousarray((lens @ look).T, np.float32)
        return View(target, matrix, distance, self._zoom, focal * target.height / 2)
