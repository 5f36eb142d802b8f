"""Where the camera stands, and the text forms of that: `--view`, and files of keyframes."""

from __future__ import annotations

import dataclasses
import itertools
import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from interop.errors import UsageError
from interop.system import checked, encoding, files

_FARTHEST = 1e60
_LIMITS = {
    "azimuth": (-1e6, 1e6),
    "elevation": (-90, 90),
    "zoom": (1e-3, 1e6),
    "distance": (1e-60, _FARTHEST),
    "seconds": (0, 1e9),
}
_LARGEST_FILE_BYTES = 2**20
_EXAMPLE = "azimuth=30,elevation=20,zoom=2,target=0,0,0"


@dataclass(frozen=True, kw_only=True)
class Pose:
    """Angles are in degrees, and lengths in the user's units. The camera chooses what is None."""

    azimuth: float | None = None
    elevation: float | None = None
    zoom: float | None = None  # from the camera's own framing
    distance: float | None = None  # from the target
    target: tuple[float, float, float] | str | None = None  # a position, or a body's name

    def __post_init__(self) -> None:
        for name, (least, most) in _LIMITS.items():
            if (value := getattr(self, name, None)) is not None and not least <= value <= most:
                raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value:g}")
        if isinstance(self.target, tuple) and not all(abs(number) <= _FARTHEST for number in self.target):
            raise ValueError("target must be three finite numbers")
        if self.zoom and self.distance:
            raise ValueError("zoom and distance both say how near the camera is, so keep one")

    def filled_from(self, earlier: Pose) -> Pose:
        """Return this pose, with what it leaves out taken from an earlier one."""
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
class _KeyframeFile:
    keyframe: list[dict[str, object]]


Record = TypeVar("Record", bound=Pose | _KeyframeFile)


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
    target = fields.pop("target", None)
    try:
        given: dict[str, object] = {key: float(words[0]) for key, words in fields.items()}
        if target:
            given["target"] = target[0] if len(target) == 1 else [float(word) for word in target]
        return _convert(given, Pose)
    except ValueError as error:
        raise UsageError(f"--view: {_plain_message(error)}.\nWrite it like {_EXAMPLE}.") from None


def changed_view(earlier: Pose, view: object) -> Pose:
    """Return a pose with the keys that a program gave, as text or in a mapping. None unsets one of them, or all."""
    if view is None or isinstance(view, str):
        return Pose() if view is None else parse_view(view).filled_from(earlier)
    if not isinstance(view, Mapping):
        raise checked.wrong_type("view", 'a dict such as {"target": "Earth", "zoom": 4}', view)
    try:
        given = {str(key): np.asarray(value).tolist() for key, value in view.items()}  # NumPy's numbers too
        pose = _convert(given, Pose).filled_from(earlier)
    except ValueError as error:
        raise UsageError(
            f"view: {_plain_message(error)}.\nIts keys are azimuth, elevation, zoom or distance, and target."
        ) from None
    return dataclasses.replace(pose, **{key: None for key, value in given.items() if value is None})


def format_view(pose: Pose) -> str:
    """Return the text that `parse_view` reads."""
    return ",".join(
        f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
        for key, value in _fields_set(pose).items()
    )


def read_keyframes(path: Path) -> tuple[Keyframe, ...]:
    text = encoding.decode(path, files.read(path, _LARGEST_FILE_BYTES))
    try:
        tables = _convert(tomllib.loads(text), _KeyframeFile).keyframe
        if not tables:
            raise ValueError("it has no keyframe")
        keyframes = [_convert(table, Keyframe) for table in tables]
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path}: {_plain_message(error)}.\n"
            "Each [[keyframe]] has seconds, and any of azimuth, elevation, zoom, distance and target."
        ) from None
    keyframes.sort(key=lambda keyframe: keyframe.seconds)
    for first, second in itertools.pairwise(keyframes):
        if first.seconds == second.seconds:
            raise UsageError(f"{path}: two keyframes are at {first.seconds:g} seconds. Keep one.")
    return tuple(keyframes)


def write_keyframes(path: Path, poses_by_seconds: dict[float, Pose]) -> None:
    tables = []
    for seconds, pose in sorted(poses_by_seconds.items()):
        fields = {"seconds": seconds, **_fields_set(pose)}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in fields.items()]
        tables.append("[[keyframe]]\n" + "".join(lines))
    files.write_text(path, "\n".join(tables))


def _convert(given: dict[str, object], kind: type[Record]) -> Record:
    import msgspec  # verify's scripts run without it

    if unknown := given.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise ValueError(f"there is no key {min(unknown)!r}")
    return msgspec.convert(given, kind)


def _fields_set(pose: Pose) -> dict[str, object]:
    return {name: value for name, value in vars(pose).items() if value is not None}


def _plain_message(error: Exception) -> str:
    """Return msgspec's message without its markup."""
    return str(error).replace("`$.", "").replace("`", "").replace(" - at ", ", at ")[:300]
