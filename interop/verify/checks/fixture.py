"""What a check works with: the device under test, and short ways to run a kernel on it."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from interop.compute import devices, memory, programs
from interop.graphics.display import Display
from interop.sharing.bridge import Bridge
from interop.sharing.connection import Connection
from interop.sharing.plan import Plan
from interop.verify.messages import Setup


class SkipError(Exception):
    """The device does not claim what this check is about."""


class Fixture:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.device = devices.all_devices()[setup.device_index]
        self.random = np.random.default_rng(0)
        self._bridge: Bridge | None = None

    @functools.cached_property
    def queue(self) -> cl.CommandQueue:
        return devices.queue_on(cl.Context([self.device]))

    @property
    def group(self) -> int:
        """A work-group size that is a power of two, and that any kernel here can have."""
        return min(128, 2 ** math.floor(math.log2(self.device.max_work_group_size)))

    def program(self, file: str, section: str, **defines: object) -> programs.Program:
        """One section of a file, so that what does not compile fails its own check and no other."""
        return programs.shipped(
            self.queue.context, f"verify/{file}", **{section: 1, "GROUP": self.group}, **defines
        )

    def run(
        self, kernel: cl.Kernel, size: tuple[int, ...], group: tuple[int, ...] | None, *arguments: object
    ) -> None:
        """Arrays go to the device, and come back changed in place."""
        given: list[Any] = [
            memory.upload(self.queue, each) if isinstance(each, np.ndarray) else each for each in arguments
        ]
        try:
            kernel(self.queue, size, group, *given).wait()
        except cl.Error as error:
            # A kernel's own limit may be below the device's. It is asked afterwards, since NVIDIA understates it.
            most = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
            if error.code == cl.status_code.INVALID_WORK_GROUP_SIZE and group and math.prod(group) > most:
                raise SkipError(f"this kernel's groups are limited to {most}") from None
            raise
        for array, buffer in zip(arguments, given, strict=True):
            if isinstance(array, np.ndarray):
                cl.enqueue_copy(self.queue, array, buffer)

    def integers(
        self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint32, below: int | None = None
    ) -> NDArray[Any]:
        kind: Any = np.dtype(dtype)
        return self.random.integers(below or np.iinfo(kind).max + 1, size=shape, dtype=kind)

    def bridge(self, transport: str) -> Bridge:
        """Built with no trial: the survey has just made one."""
        if self._bridge is None or self._bridge.transport != transport:
            self.close()
            display = Display(self.setup.displays[transport], devices.gpu_of(self.device))
            textures = transport if transport in self.setup.texture_transports else "copy"
            self._bridge = Bridge(
                Connection.owning(display, Plan(self.device, transport, textures, strict=True))
            )
        return self._bridge

    def close(self) -> None:
        if self._bridge:
            self._bridge.close()
            self._bridge = None
