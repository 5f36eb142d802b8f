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
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.named import NamedImage

ACCESS_FLAGS = {
    "read": cl.mem_flags.READ_ONLY,
    "write": cl.mem_flags.WRITE_ONLY,
    "read-write": cl.mem_flags.READ_WRITE,
}


class DeclinedError(MachineError):
    """This transport cannot carry this object, though another may."""


@dataclass(eq=False)
class Storage:
    gl: Any  # a moderngl object, or one of graphics/named.py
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

    def image(
        self, kind: ImageKind, size: tuple[int, ...], form: TextureFormat, access: str, cleanup: ExitStack
    ) -> Storage:
        image = kind.make(self.gl, size, form)
        cleanup.callback(image.release)
        return self.share(image, access, cleanup)

    def share(self, existing: Any, access: str, cleanup: ExitStack) -> Storage:
        kind = "textures" if ImageKind.of(existing) else "an existing buffer"
        raise DeclinedError(f"{self.name} cannot carry {kind}")

    def acquire(self, storages: Sequence[Storage]) -> None:
        pass

    def release(self, storages: Sequence[Storage]) -> None:
        pass

    def deliver(self, storages: Sequence[Storage]) -> None:
        pass


def contents_of(calls: Calls, thing: Any) -> Any:
    """What reads and writes a GL object. moderngl cannot do so for a renderbuffer."""
    return (
        NamedImage(calls, thing.glo, ImageKind.RENDERBUFFER.value)
        if isinstance(thing, moderngl.Renderbuffer)
        else thing
    )
