"""A buffer or texture that GL and OpenCL both see, with the guards that keep GL from misusing it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Protocol, TypeVar

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.cl import quirks
from interop.sharing.gl import forks
from interop.sharing.gl.texture_drawing import Colormap, TextureDrawing
from interop.sharing.ownership import Ownership
from interop.sharing.transports.staging import Staging
from interop.sharing.transports.transport import Storage, Transport

if TYPE_CHECKING:
    from interop.sharing.bridge import Bridge

GlObject = TypeVar("GlObject", moderngl.Buffer, moderngl.Texture)
ClObject = TypeVar("ClObject", cl.Buffer, cl.Image)

_CONTENT_METHODS = ("read", "read_into", "write", "clear", "read_chunks", "read_chunks_into", "write_chunks")
_REALLOCATING_METHODS = ("orphan", "build_mipmaps")
_OWN_REFERENCES = 2  # to an OpenCL handle: the storage's, and the argument of sys.getrefcount


class Shared(Generic[GlObject, ClObject]):
    """An object from `Bridge.buffer`, `texture` or `share`. Its contents are OpenCL's only inside `acquire`."""

    def __init__(
        self, bridge: Bridge, transport: Transport, storage: Storage, cleanup: ExitStack, is_borrowed: bool
    ) -> None:
        self._bridge, self._transport, self._storage = bridge, transport, storage
        self._cleanup, self._is_borrowed = cleanup, is_borrowed
        self._size = storage.gl.size
        crashes = transport.name == "gl-sharing" and quirks.crashes_on_gl_sub_buffers(transport.queue.device)
        self._ownership = Ownership(storage.cl, transport.queue, allows_sub_buffers=not crashes)
        # moderngl tests `type(x) is Buffer` in many places, so a subclass would not do: guard the instance.
        self._guards = self._make_guards()
        vars(storage.gl).update(self._guards)
        storage.cl.release = _refuse_release

    @property
    def gl(self) -> GlObject:
        self._require_open()
        return self._storage.gl

    @property
    def cl(self) -> ClObject:
        """The OpenCL handle, which stays the same for the object's whole life."""
        self._require_open()
        return self._storage.cl

    @property
    def transport(self) -> str:
        return self._transport.name

    @property
    def access(self) -> str:
        return self._storage.access

    def close(self) -> None:
        """Free the object. One from `share` goes back to being the caller's plain GL object."""
        if self._ownership.is_closed:
            return
        if self._ownership.is_acquired:
            raise UsageError("This object is acquired. Close it after the `with` block.")
        self._bridge.make_current()
        self._mark_closed()
        self._bridge._free_unused()  # noqa: SLF001 (hidden from users only)

    def _mark_closed(self) -> None:
        self._ownership.close()
        if self._is_borrowed:
            for name in self._guards:
                vars(self._storage.gl).pop(name, None)

    def _is_unused(self) -> bool:
        """Return whether it is closed and nobody has kept `.cl`, which pyopencl would pass on even if freed."""
        return self._ownership.is_closed and sys.getrefcount(self._storage.cl) <= _OWN_REFERENCES

    def _free(self) -> None:
        """Free the memory. A handle that someone still holds stays valid, and pyopencl releases it later."""
        if self._is_unused():
            type(self._storage.cl).release(self._storage.cl)
        elif self.transport == "gl-sharing":  # it must not be released after GL's context has gone
            forks.leak(self._storage.cl)
        self._cleanup.close()

    def _require_open(self) -> None:
        forks.require_unforked()
        if self._ownership.is_closed:
            raise UsageError("This shared object is closed.")

    def _require_unacquired(self) -> None:
        self._require_open()
        if self._ownership.is_acquired:
            raise UsageError("This object is acquired: it is OpenCL's until that `with` block ends.")

    def _make_guards(self) -> dict[str, Callable[..., Any]]:
        """Return replacements for the GL object's methods, by their names."""
        gl = self._storage.gl
        guards: dict[str, Callable[..., Any]] = {"release": self._guarded_release}
        guards |= {name: _refuse_reallocation for name in _REALLOCATING_METHODS if hasattr(gl, name)}
        is_buffer = isinstance(gl, moderngl.Buffer)
        for name in _CONTENT_METHODS:
            # moderngl's own `clear` writes out of bounds when given an offset.
            is_staged = is_buffer and (name == "clear" or not self._transport.buffers_can_be_mapped)
            if method := getattr(Staging(gl) if is_staged else gl, name, None):
                guards[name] = functools.partial(self._guarded_call, name, method)
        return guards

    def _guarded_call(self, name: str, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._require_unacquired()
        self._bridge.make_current()
        if not name.startswith("read"):
            self._storage.gl_has_written = True
        return method(*arguments, **options)

    def _guarded_release(self) -> None:
        if not self._ownership.is_closed:
            gl = self._storage.gl
            if self._is_borrowed:  # the caller is done with it: delete it once OpenCL has let go
                self._cleanup.callback(type(gl).release, gl)
            self.close()


AnyShared = Shared[Any, Any]


class SharedBuffer(Shared[moderngl.Buffer, cl.Buffer]):
    pass


class _View(Protocol):
    @property
    def target(self) -> moderngl.Framebuffer: ...


class SharedTexture(Shared[moderngl.Texture, cl.Image]):
    """A texture of any kind, or a renderbuffer."""

    def draw(
        self,
        view: _View | moderngl.Framebuffer,
        colormap: Colormap | None = None,
        range: tuple[float, float] = (0, 1),
        *,
        channel: int = 0,
    ) -> None:
        """Fill a scene's view or a framebuffer with a 2D texture, scaled to fit, its first row at the bottom.

        Values in `range` run through the colour map. With no map, it is shown in its own colours.
        """
        self._require_unacquired()
        self._bridge.make_current()
        if not isinstance(self.gl, moderngl.Texture):
            raise UsageError("Only a 2D texture of moderngl's can be drawn.")
        target = view if isinstance(view, moderngl.Framebuffer) else view.target
        self._drawing.draw(self.gl, target, colormap, range, channel)

    @functools.cached_property
    def _drawing(self) -> TextureDrawing:
        return TextureDrawing(self._bridge.gl, self._cleanup)


def _refuse_release() -> NoReturn:
    raise UsageError("The bridge owns this handle. Close the shared object instead.")


def _refuse_reallocation(*arguments: Any, **options: Any) -> NoReturn:
    raise UsageError("That would reallocate memory that OpenCL shares. Close this object and make another.")
