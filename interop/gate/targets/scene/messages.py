"""What a parent and a scene's worker say to each other."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from msgspec import Struct

from interop.gate.results.run import Environment, Setup
from interop.gate.targets.contract import Purpose
from interop.gate.targets.scene.pinned import PinnedScene
from interop.sharing.checks import Status

Value = TypeVar("Value")


class Identify(Struct, frozen=True, tag=True):
    """A first request: check that these scenes load, start the drivers, and reply with `Identified`."""

    setup: Setup
    specs: list[str]
    env: dict[str, str]  # the profile's
    library_folders: list[str]  # one of them must supply a library


class Identified(Struct, frozen=True):
    environment: Environment
    device_index: int
    warnings: list[str]
    mapped_files: list[str]
    device_memory_bytes: int
    opencl_library: str
    idle_opencl_libraries: list[str]  # of the other drivers that the loader opened
    device_in_platform: int


class RunScene(Struct, frozen=True, tag=True):
    """A first request: draw a scene's first frame, reply with `FirstFrame`, and then answer each `Call`."""

    setup: Setup
    scene: PinnedScene
    purpose: Purpose


class FirstFrame(Struct, frozen=True):
    transports: tuple[str, str]  # of buffers and of textures
    start_ms: float  # from starting the drivers
    build_ms: float  # from making the scene


class Call(Struct, frozen=True):
    """A call of one of `worker.Runner`'s methods. The reply is what it returns."""

    method: str
    arguments: list[Any]


class Reply(Struct, Generic[Value], frozen=True, tag="Reply"):
    value: Value


class Failure(Struct, frozen=True, tag=True):
    """It comes in place of any reply, and the worker then ends."""

    status: Status
    detail: str
    is_machines_fault: bool = False
