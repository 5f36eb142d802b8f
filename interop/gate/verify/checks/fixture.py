"""What a check works with: the device under test, and short ways to run a kernel on it."""

from __future__ import annotations

import functools
import math
import sys
import warnings
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from interop.errors import BuildError
from interop.gate.verify.messages import Setup
from interop.sharing.cl import devices, memory, quirks
from interop.system import sources

if TYPE_CHECKING:
    from interop.sharing.bridge import Bridge


class SkipError(Exception):
    """The device does not claim what this check is about."""


class Fixture:
    def __init__(self, device: cl.Device, setup: Setup, has_glfw: bool = True) -> None:
        self.device, self.setup, self._has_glfw = device, setup, has_glfw
        self.random = np.random.default_rng(0)
        self._bridge: Bridge | None = None

    @functools.cached_property
    def context(self) -> cl.Context:
        return cl.Context([self.device])

    @functools.cached_property
    def queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self.context)

    @property
    def group_size(self) -> int:
        """A work-group size that is a power of two. Kernels know it as GROUP."""
        most = min(128, self.device.max_work_group_size, self.device.max_work_item_sizes[0])
        return 1 << math.floor(math.log2(most))

    def program(self, name: str, context: cl.Context | None = None, **defines: object) -> SimpleNamespace:
        """Return the kernels of one file, by their names."""
        path = sources.kernel(name)
        options = [
            "-w",
            f"-DGROUP={self.group_size}",
            *(f"-D{key}={value}" for key, value in defines.items()),
        ]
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
        """Launch a kernel, and do not wait for it."""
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
        """Run a kernel. Arrays among its arguments go to the device, and come back changed in place."""
        given = [
            memory.upload(self.queue, value) if isinstance(value, np.ndarray) else value
            for value in arguments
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

    def bridge(self, transport: str, textures: str | None = None) -> Bridge:
        """Return a bridge, with no trial, since the survey has just made one. It lasts until another is asked for."""
        textures = textures or (transport if transport in self.setup.texture_transports else "copy")
        if self._bridge and (self._bridge.transport, self._bridge.texture_transport) != (transport, textures):
            self.close()
        self._bridge = self._bridge or self._connect(transport, textures)
        return self._bridge

    def _connect(self, transport: str, textures: str) -> Bridge:
        import moderngl  # here, since a script whose check needs no GL runs without it

        from interop.sharing.bridge import Bridge, Selection
        from interop.sharing.gl.display import Display

        kind, selection = (
            self.setup.displays[transport],
            Selection(self.device, transport, textures, strict=True),
        )
        if self._has_glfw or kind == "egl":
            return Bridge(Display(kind, devices.gpu_of(self.device)), selection)
        # This is the same kind of context as a hidden window's.
        libraries: Any = {"libgl": "libGL.so.1", "libx11": "libX11.so.6"} if sys.platform == "linux" else {}
        gl = moderngl.create_context(standalone=True, **libraries)
        gl.simple_framebuffer((4, 4)).use()
        return Bridge(gl, selection)

    def close(self) -> None:
        if self._bridge:
            self._bridge.close()
            self._bridge = None
