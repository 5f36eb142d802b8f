"""What a presenter asks of the picture: where the camera stands and goes, the pace, and a caption."""

from __future__ import annotations

import itertools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from interop.errors import UsageError
from interop.system import encoding, files

LEAST_PACE, MOST_PACE = 0.001, 100
_LARGEST_FILE_BYTES = 2**20
_EXAMPLE = "azimuth=30,elevation=20,zoom=2,target=0,0,0"
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e60, le=1e60)]


class Pose(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Angles are in degrees, and lengths in the user's units. What is None is left to the camera."""

    azimuth: Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)] | None = None
    elevation: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    zoom: Annotated[float, msgspec.Meta(ge=1e-3, le=1e6)] | None = None  # from the camera's own framing
    distance: Annotated[float, msgspec.Meta(ge=1e-60, le=1e60)] | None = None  # from the target
    target: tuple[_Coordinate, _Coordinate, _Coordinate] | str | None = None  # a place, or a body's name

    def __post_init__(self) -> None:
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


class Keyframe(Pose, frozen=True, kw_only=True):
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)]  # of video at a pace of 1


class _KeyframeFile(msgspec.Struct, forbid_unknown_fields=True):
    keyframe: Annotated[list[Keyframe], msgspec.Meta(min_length=1)]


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


def parse_view(text: str) -> Pose:
    fields: dict[str, list[str]] = {}
    for item in filter(None, map(str.strip, text.split(","))):
        key, equals, value = item.partition("=")
        if equals and key.strip() not in fields:
            fields[key.strip()] = [value.strip()]
        elif not equals and list(fields)[-1:] == ["target"]:
            fields["target"].append(item)
        else:
            raise UsageError(f"--view: {item!r} is repeated, or is not key=value. Write it like {_EXAMPLE}.")
    try:
        given: dict[str, object] = {key: float(each[0]) for key, each in fields.items() if key != "target"}
        if target := fields.get("target"):
            given["target"] = target[0] if len(target) == 1 else [float(each) for each in target]
        return msgspec.convert(given, Pose)
    except ValueError as error:
        raise UsageError(f"--view: {_plain(error)}.\nWrite it like {_EXAMPLE}.") from None


def view_text(pose: Pose) -> str:
    """As `parse_view` reads it."""
    parts = []
    for key, value in msgspec.to_builtins(pose).items():
        parts.append(f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else value}")
    return ",".join(parts)


def read_keyframes(path: Path) -> tuple[Keyframe, ...]:
    text = encoding.decode(path, files.read(path, _LARGEST_FILE_BYTES))
    try:
        keyframes = msgspec.convert(tomllib.loads(text), _KeyframeFile).keyframe
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path}: {_plain(error)}.\n"
            "Each [[keyframe]] has seconds, and any of azimuth, elevation, zoom, distance and target."
        ) from None
    keyframes.sort(key=lambda each: each.seconds)
    for first, second in itertools.pairwise(keyframes):
        if first.seconds == second.seconds:
            raise UsageError(f"{path}: two keyframes are at {first.seconds:g} seconds. Keep one.")
    return tuple(keyframes)


def write_keyframes(path: Path, poses_by_seconds: dict[float, Pose]) -> None:
    tables = []
    for seconds, pose in sorted(poses_by_seconds.items()):
        fields = {"seconds": seconds, **msgspec.to_builtins(pose)}
        lines = [f"{key} = {msgspec.json.encode(value).decode()}\n" for key, value in fields.items()]
        tables.append("[[keyframe]]\n" + "".join(lines))
    files.write_text(path, "\n".join(tables))


def _plain(error: Exception) -> str:
    """msgspec's words, without its marks."""
    return str(error).replace("`$.", "").replace("`", "").replace(" - at ", ", at ")[:300]
