"""What the runner and verify's worker say to each other. Both are always the same release."""

import enum

from msgspec import Struct

from interop.results.outcomes import Status


class Group(enum.StrEnum):
    """The first part of a check's name. Each has a module in checks/."""

    SHARING = "sharing"
    SCENES = "scenes"
    COMPILER = "compiler"
    ALGORITHMS = "algorithms"
    RESOURCES = "resources"
    DEVICES = "devices"
    EXTRA = "extra"


class Setup(Struct, frozen=True, kw_only=True, tag=True):
    """A worker's first request: what the survey found, and what the user allows."""

    device_index: int
    displays: dict[str, str]  # for each transport, the kind that it was tried on
    texture_transports: list[str]
    best_transport: str
    best_texture_transport: str
    max_memory_bytes: int
    users_scenes: list[str]


class RunCheck(Struct, frozen=True, tag=True):
    name: str


class Checked(Struct, frozen=True, tag=True):
    status: Status
    detail: str
