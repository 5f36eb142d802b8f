"""The contract of a transport: one way of making memory that GL and OpenCL both see."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, ClassVar

import moderngl
import pyopencl as cl

from interop.errors import MachineError
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl import enums as GL
from interop.sharing.gl.calls import Calls

ACCESS_FLAGS = {
    "read": cl.mem_flags.READ_ONLY,
    "write": cl.mem_flags.WRITE_ONLY,
    "read-write": cl.mem_flags.READ_WRITE,
}


class DeclinedError(MachineError):
    """This transport cannot carry this object, though another may."""


@dataclass(eq=False)
class Storage:
    """The two handles of one shared object."""

    gl: Any  # a moderngl object, or one from named.py
    cl: Any  # a pyopencl Buffer or Image
    access: str
    host: Any = None  # the array that a copy passes through
    gl_has_written: bool = True  # through the object's own methods, since the last hand-over


class Transport:
    """Creates storage, and registers with `cleanup` how to free all of it but `cl`, which is released first.

    A hand-over is glFinish, `acquire`, the caller's kernels, `release`, clFinish, `deliver`.
    """

    name: ClassVar[str]
    buffers_can_be_mapped: ClassVar[bool] = True  # by glMapBufferRange, which moderngl's `read` uses

    def __init__(self, calls: Calls, queue: cl.CommandQueue) -> None:
        self.calls, self.gl, self.queue, self.context = calls, calls.gl, queue, queue.context

    @staticmethod
    def obstacle(calls: Calls, device: cl.Device) -> str:
        """Return why this transport cannot work here, if that is known without a trial, or else an empty string."""
        return ""

    def buffer(self, size_bytes: int, access: str, cleanup: ExitStack) -> Storage:
        buffer = self.gl.buffer(reserve=size_bytes, dynamic=True)
        cleanup.callback(buffer.release)
        return self.share(buffer, access, cleanup)

    def image(
        self, kind: ImageKind, size: tuple[int, ...], format: TextureFormat, access: str, cleanup: ExitStack
    ) -> Storage:
        image = kind.create(self.gl, size, format)
        cleanup.callback(image.release)
        return self.share(image, access, cleanup)

    def share(self, existing: Any, access: str, cleanup: ExitStack) -> Storage:
        kind = "textures" if ImageKind.of(existing) else "an existing buffer"
        raise DeclinedError(f"{self.name} cannot carry {kind}")

    def acquire(self, storages: Sequence[Storage]) -> None:
        """Give OpenCL what GL has written."""

    def release(self, storages: Sequence[Storage]) -> None:
        """Enqueue the commands that end OpenCL's turn."""

    def deliver(self, storages: Sequence[Storage]) -> None:
        """Give GL what OpenCL has written, now that the queue has finished."""

    def _bound_buffer(self, size_bytes: int, cleanup: ExitStack) -> moderngl.Buffer:
        """Return a buffer that is bound to ARRAY_BUFFER, for other storage to replace its own."""
        # moderngl's `external_buffer` would need no storage, but its objects are never freed.
        buffer = self.gl.buffer(reserve=size_bytes)
        cleanup.callback(buffer.release)
        self.calls.glBindBuffer(GL.ARRAY_BUFFER, buffer.glo)
        return buffer
