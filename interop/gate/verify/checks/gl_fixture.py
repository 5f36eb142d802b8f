"""The fixture of the checks that need GL as well."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl

from interop.gate.verify.checks.fixture import Fixture, MemoryLimits
from interop.sharing.bridge import Bridge
from interop.sharing.cl import devices
from interop.sharing.connection import Connection
from interop.sharing.gl.display import Display
from interop.sharing.plan import Plan


@dataclass(frozen=True)
class Transports:
    """What the survey found."""

    displays: dict[str, str]  # for each transport, the kind that it was tried on
    for_textures: list[str]
    best: str
    best_for_textures: str


class GlFixture(Fixture):
    def __init__(
        self, device: cl.Device, kernels: Path, limits: MemoryLimits, transports: Transports
    ) -> None:
        super().__init__(device, kernels, limits)
        self.transports = transports
        self._bridge: Bridge | None = None

    def bridge(self, transport: str, textures: str | None = None) -> Bridge:
        """Built with no trial: the survey has just made one. By default, textures go as they were seen to work."""
        textures = textures or (transport if transport in self.transports.for_textures else "copy")
        if not self._bridge or (self._bridge.transport, self._bridge.texture_transport) != (
            transport,
            textures,
        ):
            self.close()
            plan = Plan(self.device, transport, textures, strict=True)
            self._bridge = Bridge(self.connect(self.transports.displays[transport], plan))
        return self._bridge

    def connect(self, display_kind: str, plan: Plan) -> Connection:
        return Connection.owning(Display(display_kind, devices.gpu_of(self.device)), plan)

    def close(self) -> None:
        if self._bridge:
            self._bridge.close()
            self._bridge = None
