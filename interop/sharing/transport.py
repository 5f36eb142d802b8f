"""The contract of a transport: one way of making memory that GL and OpenCL both see."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar

import moderngl
import pyopencl as cl

from interop.errors import MachineError
from interop.graphics.calls import Calls
from interop.sharing.formats import TextureFormat

ACCESS_FLAGS = {
    "read": cl.mem_flags.READ_ONLY,
    "write": cl.mem_flags.WRITE_ONLY,
    "read-write": cl.mem_flags.READ_WRITE,
}


class DeclinedError(MachineError):
    """This transport cannot carry this object, though another may."""


@dataclass(eq=False)
class Storage:
    gl: Any  # a moderngl Buffer or Texture
    cl: Any  # a pyopencl Buffer or Image
    access: str
    host: Any = None  # the array that a copy passes through
    gl_has_written: bool = True  # through the object's own methods, since the last hand-over


class Transport:
    """Makes storage, registering with `cleanup` how to free all but its `cl`, which is released first.

    A hand-over is glFinish, `acquire`, the caller's kernels, `release`, clFinish, `deliver`.
    """

    name: ClassVar[str]
    buffers_can_be_mapped: ClassVar[bool] = True  # by glMapBufferRange, which moderngl's `read` uses

    def __init__(self, calls: Calls, queue: cl.CommandQueue) -> None:
        self.calls, self.gl, self.queue, self.context = calls, calls.gl, queue, queue.context

    @staticmethod
    def obstacle(calls: Calls, device: cl.Device) -> str:
        """Why this transport cannot work here, where that is known without trying."""
        return ""

    def buffer(self, size_bytes: int, access: str, cleanup: ExitStack) -> Storage:
        buffer = self.gl.buffer(reserve=size_bytes, dynamic=True)
        cleanup.callback(buffer.release)
        return self.share(buffer, access, cleanup)

    def texture(self, size: tuple[int, int], form: TextureFormat, access: str, cleanup: ExitStack) -> Storage:
        texture = self.gl.texture(size, form.components, dtype=form.dtype)
        cleanup.callback(texture.release)
        return self.share(texture, access, cleanup)

    def share(self, existing: moderngl.Buffer | moderngl.Texture, access: str, cleanup: ExitStack) -> Storage:
        kind = "an existing buffer" if isinstance(existing, moderngl.Buffer) else "textures"
        raise DeclinedError(f"{self.name} cannot carry {kind}")

    def acquire(self, storages: Sequence[Storage]) -> None:
        pass

    def release(self, storages: Sequence[Storage]) -> None:
        pass

    def deliver(self, storages: Sequence[Storage]) -> None:
        pass
