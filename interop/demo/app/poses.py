"""The camera's poses as text: `--view`, and files of keyframes."""

from __future__ import annotations

import dataclasses
import itertools
import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from interop.demo.render.direction import Keyframe, Pose
from interop.errors import UsageError
from interop.system import encoding, files

AnyPose = TypeVar("AnyPose", bound=Pose)

_LARGEST_FILE_BYTES = 2**20
_EXAMPLE = "azimuth=30,elevation=20,zoom=2,target=0,0,0"


class _KeyframeFile(msgspec.Struct, forbid_unknown_fields=True):
    keyframe: Annotated[list[dict[str, object]], msgspec.Meta(min_length=1)]


def keyframe_file(camera: str | None) -> Path | None:
    """`--camera` names a move or such a file."""
    return files.expanded(camera) if camera and camera.lower().endswith(".toml") else None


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
        return _converted(given, Pose)
    except ValueError as error:
        raise UsageError(f"--view: {_plain(error)}.\nWrite it like {_EXAMPLE}.") from None


def view_text(pose: Pose) -> str:
    """As `parse_view` reads it."""
    parts = []
    for key, value in _given(pose).items():
        parts.append(f"{key}={','.join(map(str, value)) if isinstance(value, tuple) else value}")
    return ",".join(parts)


def read_keyframes(path: Path) -> tuple[Keyframe, ...]:
    text = encoding.decode(path, files.read(path, _LARGEST_FILE_BYTES))
    try:
        tables = msgspec.convert(tomllib.loads(text), _KeyframeFile).keyframe
        keyframes = [_converted(table, Keyframe) for table in tables]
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
        fields = {"seconds": seconds, **_given(pose)}
        lines = [f"{key} = {msgspec.json.encode(value).decode()}\n" for key, value in fields.items()]
        tables.append("[[keyframe]]\n" + "".join(lines))
    files.write_text(path, "\n".join(tables))


def _converted(given: dict[str, object], kind: type[AnyPose]) -> AnyPose:
    if unknown := given.keys() - {field.name for field in dataclasses.fields(kind)}:
        raise ValueError(f"there is no key {min(unknown)!r}")
    return msgspec.convert(given, kind)


def _given(pose: Pose) -> dict[str, object]:
    return {name: value for name, value in vars(pose).items() if value is not None}


def _plain(error: Exception) -> str:
    """msgspec's words, without its marks."""
    return str(error).replace("`$.", "").replace("`", "").replace(" - at ", ", at ")[:300]
