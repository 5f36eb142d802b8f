"""A camera that circles what a scene shows and keeps it framed. It moves in video time, not wall time."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import framing
from interop.demo.render.direction import Direction, Pose
from interop.demo.render.easing import Eased
from interop.demo.render.view import View
from interop.errors import UsageError

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class _Move:
    turn_degrees: float = 0  # a second
    tracks: bool = True  # the scene's bounds, after the first frame
    # In, down and out again, once in the length of the action: the zoom and the elevation at the nearest, as
    # multiples of the usual.
    swoop: tuple[float, float] | None = None


MOVES = {
    "still": _Move(tracks=False),
    "orbit": _Move(24),
    "follow": _Move(3),
    "fly-by": _Move(-13, swoop=(1.9, 0.8)),  # this way round, it sees both discs of the collision from above
}

_HALF_FIELD = math.radians(17)
_SETTLE_SECONDS = 0.45
_Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # takes a y-up world to z-up


def check_move(move: str) -> str:
    if move not in MOVES:
        raise UsageError(
            f"There is no camera {move!r}. Choose from {', '.join(MOVES)}, or name a .toml file."
        )
    return move


@dataclass(frozen=True)
class World:
    """How a scene's coordinates stand to the user's, which are `origin` + `length` × the scene's."""

    origin: Vector = (0, 0, 0)
    length: float = 1
    unit: str | None = None  # the name of the user's unit of length. None if lengths mean nothing here


@dataclass(frozen=True)
class Steering:
    """What the viewer's hands add to the camera's own motion."""

    azimuth: float = 0
    elevation: float = 0
    zoom: float = 1.0
    pan: Vector = (0, 0, 0)


@dataclass(frozen=True)
class CameraState:
    """All that a later run needs to carry on with the same shot."""

    move: str
    pose: Pose
    action_seconds: float
    seconds: float = 0
    steering: Steering = Steering()
    framing: tuple[tuple[float, float, float, float], ...] = ()

    def __post_init__(self) -> None:
        if not (self.action_seconds > 0 and self.steering.zoom > 0):
            raise ValueError("the action's length and the zoom must be above 0")


class _Placement(NamedTuple):
    azimuth: float
    elevation: float
    zoom: float
    centre: tuple[float, ...]


class Camera:
    def __init__(
        self,
        move: str,
        up: str,
        azimuth_degrees: float,
        elevation_degrees: float,
        action_seconds: float = 8,
        direction: Direction | None = None,
        world: World = World(),
    ) -> None:
        self._up, self._direction, self.world = up, direction, world
        # A scene's own elevation may be any angle, where a Pose's may not.
        self._home, self._own_elevation = (
            Pose(azimuth=azimuth_degrees),
            math.remainder(elevation_degrees, 360),
        )
        self._keyframes = direction.keyframes if direction else ()
        self._start = CameraState(check_move(move), (direction and direction.view) or Pose(), action_seconds)
        self._places: Mapping[str, Sequence[float]] = {}
        self._aspect = 1.0
        self.reset()

    @property
    def move(self) -> str:
        return self._start.move

    @property
    def state(self) -> CameraState:
        return replace(
            self._start, seconds=self.seconds, steering=self._steering, framing=self._framing.state
        )

    def resume(self, state: CameraState, keeps_move: bool) -> None:
        """Another view than the one that the earlier run began with starts a new shot."""
        view = self._direction and self._direction.view
        if (view and view != state.pose) or (not keeps_move and self.move != state.move):
            turned = MOVES[self.move].turn_degrees * state.seconds
            state = replace(self._start, seconds=state.seconds, steering=Steering(azimuth=-turned))
        self._start = replace(state, move=check_move(state.move))
        self.reset()

    def reset(self) -> None:
        self._steering = self._start.steering
        self.restart()

    def restart(self) -> None:
        """Frame the next bounds at once, from the angle that the viewer chose."""
        self.seconds = self._start.seconds
        self._move, self._pose = MOVES[self.move], self._start.pose.after(self._home)
        self._framing = Eased(_SETTLE_SECONDS, self._start.framing)  # centre and log radius

    def drag(self, right_degrees: float, up_degrees: float) -> None:
        steering, own = self._steering, self._angles()[1] - self._steering.elevation
        elevation = min(max(steering.elevation - up_degrees, -89 - own), 89 - own)
        self._steering = replace(steering, azimuth=steering.azimuth - right_degrees, elevation=elevation)

    def zoom_by(self, factor: float) -> None:
        self._steering = replace(self._steering, zoom=min(max(self._steering.zoom * factor, 0.05), 200))

    def pan(self, right: float, up: float) -> None:
        """What lies at the target's depth follows a drag of that many half heights."""
        placement = self._placement()
        across, upwards, _ = self._axes(placement.azimuth, placement.elevation)
        shift = (across * right + upwards * up) * self._distance(placement) / self._focal
        self._steering = replace(self._steering, pan=tuple((self._steering.pan - shift).tolist()))

    def ray(self, x: float, y: float) -> tuple[Vector, Vector] | None:
        """The eye, and the unit vector from it through a place given as in an InputEvent."""
        if not self._framing.started:
            return None
        placement = self._placement()
        across, upwards, back = self._axes(placement.azimuth, placement.elevation)
        way = (across * x + upwards * y) / self._focal - back
        eye = placement.centre + back * self._distance(placement)
        return tuple(eye.tolist()), tuple((way / np.linalg.norm(way)).tolist())

    def pose(self) -> Pose:
        """Where it is now, in a form that does not depend on its framing."""
        placement, world = self._placement(), self.world
        distance = self._distance(placement) * world.length
        digits = 4 - math.floor(math.log10(distance))
        x, y, z = (
            round(each, digits)
            for each in (np.multiply(placement.centre, world.length) + world.origin).tolist()
        )
        azimuth, elevation = round(placement.azimuth, 2), min(max(round(placement.elevation, 2), -90), 90)
        return Pose(azimuth=azimuth, elevation=elevation, distance=round(distance, digits), target=(x, y, z))

    def advance(self, seconds: float, centre: Sequence[float], radius: float) -> None:
        self.seconds += seconds
        if self._move.tracks or not self._framing.started:
            self._framing.advance(seconds, [*centre, math.log(max(radius, 1e-30))])

    def track(self, places: Mapping[str, Sequence[float]]) -> None:
        """Where the bodies are that a pose may name."""
        self._places = places

    def bounds_to_fit(self, points: NDArray[np.floating], size: tuple[int, int]) -> tuple[list[float], float]:
        """For `advance`, so that from this angle the points fill a picture of this shape."""
        self._aspect = size[0] / size[1]
        slopes = self._aspect / self._focal, 1 / self._focal
        centre, distance = framing.fit(points, self._axes(*self._angles()), slopes)
        return centre, distance * math.sin(_HALF_FIELD)

    def view(self, target: moderngl.Framebuffer) -> View:
        self._aspect = aspect = target.width / target.height
        placement, focal = self._placement(), self._focal
        azimuth, elevation = math.radians(placement.azimuth), math.radians(placement.elevation)
        distance, focal_pixels = self._distance(placement), focal * target.height / 2
        matrix = _matrix(self._up, azimuth, elevation, placement.centre, distance, focal, aspect)
        return View(target, matrix.copy(), distance, placement.zoom, focal_pixels, bool(self._direction))

    @property
    def _focal(self) -> float:
        return min(self._aspect, 1) / math.tan(_HALF_FIELD)

    @property
    def _framed(self) -> tuple[tuple[float, ...], float]:
        """The centre and the distance that it would choose by itself."""
        if not self._framing.started:
            return (0, 0, 0), 1
        *centre, log_radius = self._framing.value.tolist()
        return tuple(centre), math.exp(log_radius) / math.sin(_HALF_FIELD)

    def _distance(self, placement: _Placement) -> float:
        return self._framed[1] / placement.zoom

    def _axes(self, azimuth_degrees: float, elevation_degrees: float) -> NDArray[np.float64]:
        return _axes(self._up, math.radians(azimuth_degrees), math.radians(elevation_degrees))

    def _angles(self) -> tuple[float, float]:
        placement = self._placement()
        return placement.azimuth, placement.elevation

    def _placement(self) -> _Placement:
        azimuth, elevation, zoom, centre = (
            self._between_keyframes() if self._keyframes else self._on_its_move()
        )
        steering, steepest = self._steering, max(abs(self._own_elevation), 90)
        return _Placement(
            azimuth + steering.azimuth,
            min(max(elevation + steering.elevation, -steepest), steepest),
            zoom * steering.zoom,
            tuple(place + shift for place, shift in zip(centre, steering.pan, strict=True)),
        )

    def _on_its_move(self) -> _Placement:
        azimuth, elevation, zoom, centre = self._resolved(self._pose)
        if self._move.swoop:
            depth = math.sin(math.pi * self.seconds / self._start.action_seconds) ** 2
            nearer, lower = self._move.swoop
            zoom, elevation = zoom * nearer**depth, elevation * lower**depth
        return _Placement(azimuth + self._move.turn_degrees * self.seconds, elevation, zoom, centre)

    def _between_keyframes(self) -> _Placement:
        """On a cubic that never overshoots. Repeating the first and last keyframes makes it start and end at rest."""
        from scipy.interpolate import PchipInterpolator

        rows, pose = [], self._pose
        for keyframe in self._keyframes:
            pose = keyframe.after(pose)
            azimuth, elevation, zoom, centre = self._resolved(pose)
            rows.append([azimuth, elevation, math.log(zoom), *centre])
        times = [each.seconds for each in self._keyframes]
        curve = PchipInterpolator([times[0] - 1, *times, times[-1] + 1], [rows[0], *rows, rows[-1]])
        azimuth, elevation, log_zoom, *middle = curve(min(max(self.seconds, times[0]), times[-1])).tolist()
        return _Placement(azimuth, elevation, math.exp(log_zoom), tuple(middle))

    def _resolved(self, pose: Pose) -> _Placement:
        (centre, distance), world = self._framed, self.world
        if isinstance(pose.target, str):
            centre = tuple(self._places.get(pose.target.casefold(), centre))
        elif pose.target:
            centre = tuple((np.subtract(pose.target, world.origin) / world.length).tolist())
        zoom = distance * world.length / pose.distance if pose.distance else pose.zoom or 1
        elevation = self._own_elevation if pose.elevation is None else pose.elevation
        return _Placement(pose.azimuth or 0, elevation, zoom, centre)


def _axes(up_axis: str, azimuth: float, elevation: float) -> NDArray[np.float64]:
    """The picture's right, up and back, as rows."""
    cos_a, sin_a = math.cos(azimuth), math.sin(azimuth)
    cos_e, sin_e = math.cos(elevation), math.sin(elevation)
    right, up, back = (
        (cos_a, sin_a, 0),
        (-sin_a * sin_e, cos_a * sin_e, cos_e),
        (sin_a * cos_e, -cos_a * cos_e, sin_e),
    )
    axes: NDArray[np.float64] = np.array([right, up, back]) @ (_Y_UP if up_axis == "y" else np.eye(3))
    return axes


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
    look = np.eye(4)
    look[:3, :3] = _axes(up_axis, azimuth, elevation)
    look[:3, 3] = -look[:3, :3] @ centre - (0, 0, distance)
    near = distance / 50
    # No far plane: the depth buffer's precision hardly depends on it, and tails reach a long way.
    lens = np.array([[focal / aspect, 0, 0, 0], [0, focal, 0, 0], [0, 0, -0.99999, -2 * near], [0, 0, -1, 0]])
    return np.ascontiguousarray((lens @ look).T, np.float32)
