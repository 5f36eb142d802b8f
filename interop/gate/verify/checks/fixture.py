"""What a check works with: the device under test, and short ways to run a kernel on it.

It is copied into stand-alone scripts, so it uses pyopencl directly.
"""

from __future__ import annotations

import functools
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from interop.errors import BuildError
from interop.sharing.cl import memory, quirks


class SkipError(Exception):
    """The device does not claim what this check is about."""


@dataclass(frozen=True)
class MemoryLimits:
    largest_bytes: int  # of one allocation
    free_host_bytes: int


class Fixture:
    def __init__(self, device: cl.Device, kernels: Path, limits: MemoryLimits) -> None:
        self.device, self.kernels, self.limits = device, kernels, limits
        self.random = np.random.default_rng(0)

    @functools.cached_property
    def context(self) -> cl.Context:
        return cl.Context([self.device])

    @functools.cached_property
    def queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self.context)

    @property
    def group(self) -> int:
        """A work-group size that is a power of two. Kernels know it as GROUP."""
        most = min(128, self.device.max_work_group_size, self.device.max_work_item_sizes[0])
        return 1 << math.floor(math.log2(most))

    def program(self, name: str, context: cl.Context | None = None, **defines: object) -> SimpleNamespace:
        """The kernels of one file, by their names."""
        path = self.kernels / f"{name}.cl"
        options = ["-w", f"-DGROUP={self.group}", *(f"-D{key}={value}" for key, value in defines.items())]
        if not quirks.breaks_on_argument_info(self.device):
            options.append("-cl-kernel-arg-info")
        # This skips pyopencl's own cache, which hides the log of a failed build.
        program = cl.Program(cl._cl._Program(context or self.context, path.read_text("utf-8")))  # noqa: SLF001
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                program.build(options)
        except cl.Error as error:
            log = program.get_build_info(self.device, cl.program_build_info.LOG).strip()
            raise BuildError(f"{path.name} did not compile:\n{log or error}") from None
        return SimpleNamespace(**{kernel.function_name: kernel for kernel in program.all_kernels()})

    def launch(
        self, kernel: cl.Kernel, size: tuple[int, ...], group: tuple[int, ...] | None, *arguments: Any
    ) -> cl.Event:
        """With no wait."""
        try:
            return kernel(self.queue, size, group, *arguments)
        except cl.Error as error:
            # A kernel's own limit may be below the device's. It is asked afterwards, since NVIDIA understates it.
            most = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self.device)
            if error.code == cl.status_code.INVALID_WORK_GROUP_SIZE and group and math.prod(group) > most:
                raise SkipError(f"this kernel's groups are limited to {most}") from None
            raise

    def run(
        self, kernel: cl.Kernel, size: tuple[int, ...], group: tuple[int, ...] | None, *arguments: Any
    ) -> None:
        """Arrays go to the device, and come back changed in place."""
        given = [
            memory.upload(self.queue, each) if isinstance(each, np.ndarray) else each for each in arguments
        ]
        self.launch(kernel, size, group, *given).wait()
        for array, buffer in zip(arguments, given, strict=True):
            if isinstance(array, np.ndarray):
                cl.enqueue_copy(self.queue, array, buffer)

    def integers(
        self, shape: int | tuple[int, ...], dtype: DTypeLike = np.uint32, below: int | None = None
    ) -> NDArray[Any]:
        kind: Any = np.dtype(dtype)
        return self.random.integers(below or np.iinfo(kind).max + 1, size=shape, dtype=kind)

    def close(self) -> None:
        """Nothing here needs it."""
