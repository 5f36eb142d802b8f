"""What the runner and verify's worker say to each other. Both are always the same release."""

import enum

from msgspec import Struct

from interop.gate.verify.checks.fixture import MemoryLimits
from interop.gate.verify.checks.gl_fixture import Transports
from interop.sharing.checks import Status


class Group(enum.StrEnum):
    """The first part of a check's name."""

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
    transports: Transports
    limits: MemoryLimits
    users_scenes: list[str]


class RunCheck(Struct, frozen=True, tag=True):
    name: str


class Checked(Struct, frozen=True, tag=True):
    status: Status
    detail: str
