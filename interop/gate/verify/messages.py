"""What the runner and verify's worker say to each other.

These are plain dataclasses, since the scripts in an archive use them too, and those run without msgspec.
"""

from dataclasses import dataclass

from interop.sharing.checks import Status


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A worker's first request: what the survey found, and what the user allows."""

    device_index: int
    max_allocation_bytes: int
    free_host_bytes: int
    displays: dict[str, str]  # for each transport, the kind of display that it was tried on
    texture_transports: list[str]  # those that carry textures
    best_transport: str
    best_texture_transport: str


@dataclass(frozen=True)
class CheckCall:
    """A request to run one check, which is a function in a module of the package `checks`."""

    module: str
    function: str
    arguments: tuple[str, ...] = ()  # its transport or its scene, which follow the fixture
    runs_users_scene: bool = False

    @property
    def needs_gl(self) -> bool:
        return self.module in ("sharing", "scenes")


@dataclass(frozen=True)
class Checked:
    status: Status
    detail: str
