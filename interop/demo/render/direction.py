"""What a presenter asks of the picture: where the camera stands and goes, the pace, and a caption."""

from __future__ import annotations

from dataclasses import dataclass

LEAST_PACE, MOST_PACE = 0.001, 100
_LIMITS = {
    "azimuth": (-1e6, 1e6),
    "elevation": (-90, 90),
    "zoom": (1e-3, 1e6),
    "distance": (1e-60, 1e60),
    "seconds": (0, 1e9),
}
_FARTHEST = 1e60


@dataclass(frozen=True, kw_only=True)
class Pose:
    """Angles are in degrees, and lengths in the user's units. What is None is left to the camera."""

    azimuth: float | None = None
    elevation: float | None = None
    zoom: float | None = None  # from the camera's own framing
    distance: float | None = None  # from the target
    target: tuple[float, float, float] | str | None = None  # a place, or a body's name

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name, None)) is not None and not least <= value <= most:
                raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value:g}")
        if isinstance(self.target, tuple) and not all(abs(each) <= _FARTHEST for each in self.target):
            raise ValueError("target must be three finite numbers")
        if self.zoom and self.distance:
            raise ValueError("zoom and distance both say how near the camera is, so keep one")

    def after(self, earlier: Pose) -> Pose:
        """With what it leaves out taken from an earlier pose."""
        nearness = self if self.zoom or self.distance else earlier
        return Pose(
            azimuth=earlier.azimuth if self.azimuth is None else self.azimuth,
            elevation=earlier.elevation if self.elevation is None else self.elevation,
            zoom=nearness.zoom,
            distance=nearness.distance,
            target=self.target or earlier.target,
        )


@dataclass(frozen=True, kw_only=True)
class Keyframe(Pose):
    seconds: float  # of video at a pace of 1


@dataclass(frozen=True)
class Direction:
    """A run that has one is for an audience. One with none is measured, and its pictures never change."""

    view: Pose | None = None
    keyframes: tuple[Keyframe, ...] = ()
    pace: float | None = None
    caption: str | None = None

    @property
    def named_targets(self) -> list[str]:
        poses = [self.view or Pose(), *self.keyframes]
        return [pose.target for pose in poses if isinstance(pose.target, str)]
