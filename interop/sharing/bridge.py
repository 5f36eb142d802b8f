"""The bridge: one GL context, one OpenCL device, and the objects that they share."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Self, overload

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.cl.programs import Program, ProgramFile
from interop.sharing.connection import Connection
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl import adoption, forks
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.reloading import ShaderFile
from interop.sharing.shared import AnyShared, SharedBuffer, SharedTexture
from interop.system import sources

_Image = moderngl.Texture | moderngl.Texture3D | moderngl.TextureArray | moderngl.Renderbuffer
_connections: weakref.WeakKeyDictionary[Bridge, Connection] = weakref.WeakKeyDictionary()


class Bridge:
    """Made by `attach` or `headless`, and used from the thread that made it."""

    def __init__(
        self, connection: Connection, on_build: Callable[[ProgramFile | ShaderFile], None] | None = None
    ) -> None:
        self._connection, self._on_build = connection, on_build
        _connections[self] = connection

    @classmethod
    def attach(
        cls, gl: moderngl.Context | None = None, *, device: str | int | None = None, transport: str = "auto"
    ) -> Self:
        """A bridge to the caller's context, which must be current. Close the bridge before the context.

        With no `gl`, it is whichever context is current, of any toolkit.
        `device` is an index or part of a name; by default it is the GPU that `gl` renders on.
        """
        from interop.sharing import selection  # verify's scripts run without the packages that it needs

        if gl is None:
            gl = adoption.current_context()
        if not isinstance(gl, moderngl.Context):
            raise UsageError(f"attach takes a moderngl context, not {type(gl).__name__}.")
        calls = Calls(gl)
        return cls(Connection(calls, selection.plan_for(calls, device, transport)))

    @classmethod
    def headless(
        cls, *, device: str | int | None = None, transport: str = "auto", display: str = "auto"
    ) -> Self:
        """A bridge with a GL context of its own, `.gl`. `display` is auto, hidden, virtual or egl."""
        from interop.sharing import selection

        if display == "window":
            raise UsageError("A headless bridge has no window. Make your own, and use Bridge.attach.")
        forks.starting_drivers()
        return cls(Connection.owning(*selection.connect(display, device, transport)))

    @property
    def gl(self) -> moderngl.Context:
        self._connection.require_open()
        return self._connection.calls.gl

    @property
    def queue(self) -> cl.CommandQueue:
        self._connection.require_open()
        return self._connection.queue

    @property
    def context(self) -> cl.Context:
        return self.queue.context

    @property
    def device(self) -> cl.Device:
        self._connection.require_open()
        return self._connection.plan.device

    @property
    def transport(self) -> str:
        """How new buffers are shared. Each object has its own `.transport`."""
        return self._connection.transport

    @property
    def texture_transport(self) -> str:
        return self._connection.texture_transport

    @property
    def passed_over(self) -> Mapping[str, str]:
        """Why each better transport is not in use."""
        return dict(self._connection.plan.passed_over)

    def program(self, path: str | os.PathLike[str], defines: Mapping[str, object] | None = None) -> Program:
        """Build a .cl file, or OpenCL C given as text. Its kernels are the result's attributes."""
        file = ProgramFile(self.context, sources.file_or_text(path), defines)
        if self._on_build:
            self._on_build(file)
        return Program(file)

    def shader(self, path: str | os.PathLike[str], varyings: Sequence[str] = ()) -> moderngl.Program:
        """Build a .glsl file or text, whose stages stand under `#ifdef VERTEX_SHADER` and `FRAGMENT_SHADER`."""
        self._connection.enter()
        file = ShaderFile(self._connection.calls, sources.file_or_text(path), tuple(varyings))
        if self._on_build:
            self._on_build(file)
        return file.program

    def buffer(self, size_bytes: int, *, access: str = "read-write") -> SharedBuffer:
        """A new buffer of zeros.

        `access` is a promise: with "read" no kernel changes it, and with "write" each hand-over overwrites all of it.
        """
        return self._connection.buffer(size_bytes, access=access)

    def texture(
        self, size: tuple[int, int], components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        """A new 2D texture of zeros, with moderngl's `components` and `dtype`: RGBA8 by default."""
        return self._connection.image(ImageKind.TEXTURE, size, TextureFormat(components, dtype), access)

    def texture3d(
        self,
        size: tuple[int, int, int],
        components: int = 4,
        *,
        dtype: str = "f1",
        access: str = "read-write",
    ) -> SharedTexture:
        return self._connection.image(ImageKind.TEXTURE_3D, size, TextureFormat(components, dtype), access)

    def texture_array(
        self,
        size: tuple[int, int, int],
        components: int = 4,
        *,
        dtype: str = "f1",
        access: str = "read-write",
    ) -> SharedTexture:
        """`size` is the width, the height and the number of layers."""
        return self._connection.image(ImageKind.TEXTURE_ARRAY, size, TextureFormat(components, dtype), access)

    def renderbuffer(
        self, size: tuple[int, int], components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        return self._connection.image(ImageKind.RENDERBUFFER, size, TextureFormat(components, dtype), access)

    @overload
    def share(self, existing: moderngl.Buffer, *, access: str = "read-write") -> SharedBuffer: ...
    @overload
    def share(self, existing: _Image, *, access: str = "read-write") -> SharedTexture: ...
    @overload
    def share(self, existing: int, *, access: str = "read-write", target: int) -> AnyShared: ...
    def share(
        self,
        existing: moderngl.Buffer | _Image | int,
        *,
        access: str = "read-write",
        target: int | None = None,
    ) -> AnyShared:
        """Share the caller's own object, in the storage that it has. Only gl-sharing does so with no copy.

        An object's GL name needs its `target`, such as GL_ARRAY_BUFFER or GL_TEXTURE_2D.
        """
        return self._connection.share(existing, access, target)

    def acquire(self, *objects: AnyShared) -> contextlib.AbstractContextManager[None]:
        """Lend objects to OpenCL: inside, kernels on `.queue` see all that GL did; after, the reverse.

        A hand-over has a fixed cost on most drivers, so acquire all of a frame's objects at once.
        """
        return self._connection.acquire(*objects)

    def close(self) -> None:
        """Free everything: OpenCL's objects, then GL's, then the contexts, as drivers need."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connection_of(bridge: Bridge) -> Connection:
    """For code that a public interface hands only a bridge: a built-in scene, or `assert_fps`."""
    return _connections[bridge]
