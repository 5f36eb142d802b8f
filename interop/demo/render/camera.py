"""A camera that circles what a scene shows and keeps it framed. It moves in video time, not wall time."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import tracking
from interop.demo.render.poses import Keyframe, Pose
from interop.demo.render.view import Targets, UserUnits, Vector, View
from interop.errors import UsageError


@dataclass(frozen=True)
class _Move:
    degrees_per_second: float = 0
    follows_bounds: bool = True  # after the first frame
    # In, down and out again, once in the length of the action: the zoom and the elevation at the nearest, as
    # multiples of the usual.
    swoop: tuple[float, float] | None = None


MOVES = {
    "still": _Move(follows_bounds=False),
    "orbit": _Move(24),
    "follow": _Move(3),
    "fly-by": _Move(-13, swoop=(1.9, 0.8)),  # this way round, it sees both discs of the collision from above
}

_HALF_FIELD_RADIANS = math.radians(17)
_SETTLE_SECONDS = 0.45
_LEAD_SECONDS = 1.0  # makes up for most of the lag, which would let growing tails leave the picture
_EASED_GROWTH = 0.04
_MIN_ZOOM, _MAX_ZOOM = 0.05, 1e6  # enough to go from the solar system to a planet
_FLIGHT_REACH = 0.8 * math.sin(
    _HALF_FIELD_RADIANS
)  # how far off centre a body may be, over the camera's distance
_Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def check_move(move: str) -> str:
    if move not in MOVES:
        raise UsageError(
            f"There is no camera {move!r}. Choose from {', '.join(MOVES)}, or name a .toml file."
        )
    return move


@dataclass(frozen=True)
class Steering:
    """What the user's mouse adds to the camera's own motion."""

    azimuth: float = 0
    elevation: float = 0
    zoom: float = 1.0
    pan: Vector = (0, 0, 0)


@dataclass(frozen=True)
class CameraState:
    """All that a later run needs to continue the same shot. Snapshots store it."""

    move: str
    pose: Pose
    action_seconds: float
    seconds: float = 0
    steering: Steering = Steering()
    framing: tuple[tuple[float, float, float, float], ...] = ()

    def __post_init__(self) -> None:
        if not (self.action_seconds > 0 and self.steering.zoom > 0):
            raise ValueError("the action's length and the zoom must be above 0")


@dataclass(frozen=True)
class Shot:
    """Where a run stands, apart from its scene. Snapshots store it."""

    frame: int  # how many have been made, with those of earlier runs
    pace: float
    camera: CameraState


class _Placement(NamedTuple):
    """A pose with nothing left open, in the scene's coordinates."""

    azimuth: float
    elevation: float
    zoom: float
    centre: tuple[float, ...]


@dataclass(eq=False)
class Camera:
    """The two angles are the scene's own. Unlike a Pose's, its elevation may be any angle."""

    start: CameraState
    up: str
    azimuth_degrees: float
    elevation_degrees: float
    keyframes: Sequence[Keyframe] = ()
    units: UserUnits = UserUnits()
    is_demo: bool = False
    targets: Targets = Targets()

    def __post_init__(self) -> None:
        self._require_targets([self.start.pose, *self.keyframes])
        self.elevation_degrees = math.remainder(self.elevation_degrees, 360)
        self._aspect, self._lead_seconds = 1.0, 0.0
        self.reset()

    def _require_targets(self, poses: Sequence[Pose]) -> None:
        for pose in poses:
            if isinstance(pose.target, str):
                self.targets.index(pose.target)

    @property
    def state(self) -> CameraState:
        steering = replace(self._steering, azimuth=self._steering.azimuth + self._cut_degrees)
        return replace(self.start, seconds=self.seconds, steering=steering, framing=self._framing.state)

    @property
    def asked_pose(self) -> Pose:
        """The view that was asked for, with what the keyframes so far have changed in it."""
        return self._poses[max(self._keyframes_passed - 1, 0)] if self.keyframes else self.start.pose

    def cut(self, view: Pose, move: str, keyframes: Sequence[Keyframe], *, begins: bool, turns: bool) -> None:
        """Change the shot in mid-run. If it `begins`, the move or the keyframes count their seconds from now.

        Unless it `turns` to the view's azimuth, a move goes on from the present one.
        """
        self._require_targets([view, *keyframes])
        azimuth = self._placement().azimuth
        self.start = replace(self.start, move=move, pose=view, steering=Steering())
        self.keyframes, self._steering = keyframes, Steering()
        self._take_up_shot()
        if begins:
            self.start, self.seconds = replace(self.start, seconds=0), 0.0
        if not keyframes:
            self._cut_degrees = ((self._pose.azimuth or 0) if turns else azimuth) - self._along_move().azimuth

    def resume(self, saved: CameraState, keeps_move: bool) -> None:
        """Continue an earlier run's shot, or start a new one if another view or move has been asked for."""
        start = self.start
        if start.pose not in (Pose(), saved.pose) or (not keeps_move and start.move != saved.move):
            turned = self._move.degrees_per_second * saved.seconds
            saved = replace(start, seconds=saved.seconds, steering=Steering(azimuth=-turned))
        elif self.targets.default and not start.pose.target:  # this run was told to follow a body
            saved = replace(saved, pose=replace(saved.pose, target=None))
        self.start = saved
        self.reset()

    def reset(self) -> None:
        self._steering = self.start.steering
        self.restart()

    def restart(self) -> None:
        """Go back to the start, but keep the user's steering."""
        self.seconds = self.start.seconds
        self._take_up_shot()
        self._framing = tracking.LowPass(_SETTLE_SECONDS, self.start.framing)  # of the centre and log radius

    def _take_up_shot(self) -> None:
        self._move, self._cut_degrees = MOVES[check_move(self.start.move)], 0.0
        self._pose: Pose = self.start.pose.filled_from(Pose(azimuth=self.azimuth_degrees))
        filled = itertools.accumulate(
            self.keyframes, lambda pose, next_: next_.filled_from(pose), initial=self._pose
        )
        self._poses: list[Pose] = list(filled)[1:]  # one for each keyframe

    def drag(self, right_degrees: float, up_degrees: float) -> None:
        steering = self._steering
        unsteered = self._placement().elevation - steering.elevation
        elevation = min(max(steering.elevation - up_degrees, -89 - unsteered), 89 - unsteered)
        self._steering = replace(steering, azimuth=steering.azimuth - right_degrees, elevation=elevation)

    def zoom_by(self, factor: float) -> None:
        self._steering = replace(
            self._steering, zoom=min(max(self._steering.zoom * factor, _MIN_ZOOM), _MAX_ZOOM)
        )

    def pan(self, right: float, up: float) -> None:
        """Move so that what lies at the target's depth follows a drag of that many half heights."""
        placement = self._placement()
        across, upwards, _ = _axes(self.up, placement)
        shift = (across * right + upwards * up) * self._distance(placement) / self._focal
        self._steering = replace(self._steering, pan=tuple((self._steering.pan - shift).tolist()))

    def ray(self, x: float, y: float) -> tuple[Vector, Vector] | None:
        """Return the eye, and the unit vector from it through a point that is given as in an InputEvent."""
        if not self._framing.started:
            return None
        placement = self._placement()
        across, upwards, back = _axes(self.up, placement)
        direction = (across * x + upwards * y) / self._focal - back
        eye = placement.centre + back * self._distance(placement)
        return tuple(eye.tolist()), tuple((direction / np.linalg.norm(direction)).tolist())

    def pose(self) -> Pose:
        """Return where the camera is now, in a form that does not depend on its framing."""
        placement, units = self._placement(), self.units
        distance = self._distance(placement) * units.length
        digits = 4 - math.floor(math.log10(distance))
        target = np.multiply(placement.centre, units.length) + units.origin
        x, y, z = (round(coordinate, digits) for coordinate in target.tolist())
        azimuth, elevation = round(placement.azimuth, 2), min(max(round(placement.elevation, 2), -90), 90)
        return Pose(azimuth=azimuth, elevation=elevation, distance=round(distance, digits), target=(x, y, z))

    def advance(self, seconds: float, centre: Sequence[float], radius: float) -> None:
        self.seconds += seconds
        if self._move.follows_bounds or not self._framing.started:
            self._framing.advance(seconds, [*centre, math.log(max(radius, 1e-30))])

    def bounds_to_fit(self, points: NDArray[np.floating], size: tuple[int, int]) -> tuple[list[float], float]:
        """Return the bounds with which the points, seen from this angle, fill a picture of this shape."""
        self._aspect, self._lead_seconds = size[0] / size[1], _LEAD_SECONDS
        slopes = self._aspect / self._focal, 1 / self._focal
        centre, distance = tracking.fit(points, _axes(self.up, self._placement()), slopes)
        return centre, distance * math.sin(_HALF_FIELD_RADIANS)

    def view(self, target: moderngl.Framebuffer) -> View:
        self._aspect = target.width / target.height
        placement, focal = self._placement(), self._focal
        distance = self._distance(placement)
        matrix = _matrix(self.up, placement, distance, focal, self._aspect)
        lens = placement.zoom, focal * target.height / 2
        return View(target, matrix.copy(), distance, *lens, self.is_demo, placement.centre)

    @property
    def _focal(self) -> float:
        return min(self._aspect, 1) / math.tan(_HALF_FIELD_RADIANS)

    def _automatic_framing(self) -> tuple[tuple[float, ...], float]:
        """Return the centre and the distance that the camera would choose by itself."""
        if not self._framing.started:
            return (0, 0, 0), 1
        *centre, log_radius_ahead = self._framing.ahead(self._lead_seconds).tolist()
        # The camera is early only to widen, and eases into that, so that its speed does not jump.
        log_radius = float(self._framing.value[-1])
        growth = max(log_radius_ahead - log_radius, 0)
        log_radius += growth**2 / math.hypot(growth, _EASED_GROWTH)
        return tuple(centre), math.exp(log_radius) / math.sin(_HALF_FIELD_RADIANS)

    def _distance(self, placement: _Placement) -> float:
        return self._automatic_framing()[1] / placement.zoom

    def _placement(self) -> _Placement:
        azimuth, elevation, zoom, centre = self._between_keyframes() if self.keyframes else self._along_move()
        steering, steepest = self._steering, max(abs(self.elevation_degrees), 90)
        return _Placement(
            azimuth + steering.azimuth,
            min(max(elevation + steering.elevation, -steepest), steepest),
            zoom * steering.zoom,
            tuple(coordinate + shift for coordinate, shift in zip(centre, steering.pan, strict=True)),
        )

    def _along_move(self) -> _Placement:
        azimuth, elevation, zoom, centre = self._resolve(self._pose)
        if self._move.swoop:
            depth = math.sin(math.pi * self.seconds / self.start.action_seconds) ** 2
            nearer, lower = self._move.swoop
            zoom, elevation = zoom * nearer**depth, elevation * lower**depth
        turned = self._move.degrees_per_second * self.seconds + self._cut_degrees
        return _Placement(azimuth + turned, elevation, zoom, centre)

    @property
    def _keyframes_passed(self) -> int:
        return bisect.bisect(self.keyframes, self.seconds + 1e-9, key=lambda keyframe: keyframe.seconds)

    def _between_keyframes(self) -> _Placement:
        """Interpolate on a cubic that never overshoots. It depends on two keyframes to either side, and no more."""
        from scipy.interpolate import PchipInterpolator  # slow to import

        passed, last = self._keyframes_passed, len(self.keyframes) - 1
        if not 0 < passed <= last:
            return self._resolve(self.asked_pose)
        # Repeating the first and last keyframes makes the camera start and end at rest.
        numbers = np.arange(passed - 2, passed + 2)
        nearest = numbers.clip(0, last)
        times = [self.keyframes[number].seconds for number in nearest] + (numbers - nearest)
        poses = [self._poses[number] for number in nearest]
        places = list(map(self._resolve, poses))
        rows = np.array(
            [[place.azimuth, place.elevation, math.log(place.zoom), *place.centre] for place in places]
        )
        for outer, inner in ((0, 1), (3, 2)):
            if _is_flight(poses[outer], poses[inner]):  # which starts and ends at rest
                rows[outer, 2:] = rows[inner, 2:]
        azimuth, elevation, log_zoom, *centre = PchipInterpolator(times, rows)(self.seconds).tolist()
        if not _is_flight(poses[1], poses[2]):
            return _Placement(azimuth, elevation, math.exp(log_zoom), tuple(centre))

        share = max((self.seconds - times[1]) / (times[2] - times[1]), 0)
        unzoomed, way = self._automatic_framing()[1] * _FLIGHT_REACH, rows[2, 3:] - rows[1, 3:]
        reaches = unzoomed / places[1].zoom, unzoomed / places[2].zoom
        covered, reach = _flight(*reaches, math.hypot(*way), share * share * (3 - 2 * share))
        return _Placement(azimuth, elevation, unzoomed / reach, tuple((rows[1, 3:] + covered * way).tolist()))

    def _resolve(self, pose: Pose) -> _Placement:
        centre, distance = self._automatic_framing()
        target = pose.target or self.targets.default
        if isinstance(target, str):
            with contextlib.suppress(UsageError):  # a snapshot's view may name what its bodies no longer do
                centre = self.targets.position(target)
        elif target:
            centre = tuple((np.subtract(target, self.units.origin) / self.units.length).tolist())
        zoom = distance * self.units.length / pose.distance if pose.distance else pose.zoom or 1
        elevation = self.elevation_degrees if pose.elevation is None else pose.elevation
        return _Placement(pose.azimuth or 0, elevation, zoom, centre)


def _is_flight(first: Pose, second: Pose) -> bool:
    """Return whether the camera goes to a named body or leaves one."""
    return first.target != second.target and (isinstance(first.target, str) or isinstance(second.target, str))


def _flight(first: float, last: float, apart: float, share: float) -> tuple[float, float]:
    """Return the share of the way that is covered, and the reach, on a flight between two places that far `apart`.

    The reach is the radius that is in view, and goes from `first` to `last`. This is van Wijk and Nuij's path (2003),
    an arc of a circle in the plane of way and reach, on which the nearer of the two places is always within reach.
    """
    if apart < 1e-6 * max(first, last):
        return share, first * (last / first) ** share
    start, end = (
        math.asinh((first**2 - last**2 + sign * apart**2) / (2 * reach * apart))
        for sign, reach in ((-1, first), (1, last))
    )
    now = start + share * (end - start)
    return first * math.sinh(now - start) / math.cosh(now) / apart, first * math.cosh(start) / math.cosh(now)


def _axes(up_axis: str, placement: _Placement) -> NDArray[np.float64]:
    """Return the picture's right, up and back, as rows."""
    azimuth, elevation = math.radians(placement.azimuth), math.radians(placement.elevation)
    cos_a, sin_a = math.cos(azimuth), math.sin(azimuth)
    cos_e, sin_e = math.cos(elevation), math.sin(elevation)
    right = cos_a, sin_a, 0
    up = -sin_a * sin_e, cos_a * sin_e, cos_e
    back = sin_a * cos_e, -cos_a * cos_e, sin_e
    return np.array([right, up, back]) @ (_Y_UP_TO_Z_UP if up_axis == "y" else np.eye(3))


@functools.lru_cache(1)  # the GPU waits for this, and a still camera asks for the same in every frame
def _matrix(
    up_axis: str, placement: _Placement, distance: float, focal: float, aspect: float
) -> NDArray[np.float32]:
    look = np.eye(4)
    look[:3, :3] = _axes(up_axis, placement)
    look[:3, 3] = -look[:3, :3] @ placement.centre - (0, 0, distance)
    near = distance / 50
    # No far plane: the depth buffer's precision hardly depends on it, and tails reach a long way.
    lens = np.array([[focal / aspect, 0, 0, 0], [0, focal, 0, 0], [0, 0, -0.99999, -2 * near], [0, 0, -1, 0]])
    return np.ascontiguousarray((lens @ look).T, np.float32)
