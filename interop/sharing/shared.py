"""A buffer or texture that GL and OpenCL both see."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.graphics import forks
from interop.sharing.staging import Staging
from interop.sharing.transport import Storage, Transport

if TYPE_CHECKING:
    from interop.sharing.bridge import Bridge

GlObject = TypeVar("GlObject", moderngl.Buffer, moderngl.Texture)
ClObject = TypeVar("ClObject", cl.Buffer, cl.Image)

_CONTENT_METHODS = ("read", "read_into", "write", "clear", "read_chunks", "read_chunks_into", "write_chunks")
_REALLOCATING_METHODS = ("orphan", "build_mipmaps")


class Shared(Generic[GlObject, ClObject]):
    """Made by `Bridge.buffer`, `texture` and `share`. Its contents are OpenCL's only inside `acquire`."""

    def __init__(
        self, bridge: Bridge, carrier: Transport, storage: Storage, cleanup: ExitStack, *, borrowed: bool
    ) -> None:
        self._bridge, self._carrier, self._storage, self._cleanup = bridge, carrier, storage, cleanup
        self._borrowed = borrowed
        self._fallback_reason = ""
        self._size = storage.gl.size
        self._acquired = self._closed = False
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
        """One handle for the object's whole life."""
        self._require_open()
        return self._storage.cl

    @property
    def transport(self) -> str:
        return self._carrier.name

    @property
    def access(self) -> str:
        return self._storage.access

    def close(self) -> None:
        """Free the object. One from `share` goes back to being the caller's plain GL object."""
        if self._closed:
            return
        if self._acquired:
            raise UsageError("This object is acquired. Close it after the `with` block.")
        self._bridge._enter()
        self._mark_closed()
        self._bridge._sweep()

    def _mark_closed(self) -> None:
        self._closed = True
        self._storage.cl.closed = not forks.is_copy()  # in a copy, the queue refuses with a better reason
        if self._borrowed:
            for name in self._guards:
                vars(self._storage.gl).pop(name, None)

    def _is_unused(self) -> bool:
        """Closed, and nobody has kept `.cl`: pyopencl would pass a freed handle straight to the driver."""
        return self._closed and sys.getrefcount(self._storage.cl) <= 2

    def _free(self) -> None:
        """A handle that someone still holds stays valid: pyopencl releases it later or, if it may not
        outlive GL's context, nobody does."""
        if self._is_unused():
            type(self._storage.cl).release(self._storage.cl)
        elif self.transport == "gl-sharing":
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._storage.cl))
        self._cleanup.close()

    def _require_open(self) -> None:
        forks.require_original()
        if self._closed:
            raise UsageError("This shared object is closed.")

    def _require_free(self) -> None:
        self._require_open()
        if self._acquired:
            raise UsageError("This object is acquired: it is OpenCL's until that `with` block ends.")

    def _make_guards(self) -> dict[str, Callable[..., Any]]:
        gl = self._storage.gl
        guards: dict[str, Callable[..., Any]] = {"release": self._release}
        guards |= {name: self._refuse_reallocation for name in _REALLOCATING_METHODS if hasattr(gl, name)}
        is_buffer = isinstance(gl, moderngl.Buffer)
        for name in _CONTENT_METHODS:
            # moderngl's own `clear` writes out of bounds when given an offset.
            staged = is_buffer and (name == "clear" or not self._carrier.buffers_can_be_mapped)
            if method := getattr(Staging(gl) if staged else gl, name, None):
                guards[name] = functools.partial(self._while_free, name, method)
        return guards

    def _while_free(self, name: str, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self._require_free()
        self._bridge._enter()
        if not name.startswith("read"):
            self._storage.gl_has_written = True
        return method(*arguments, **options)

    def _refuse_reallocation(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UsageError(
            "That would reallocate memory that OpenCL shares. Close this object and make another."
        )

    def _release(self) -> None:
        if not self._closed:
            gl = self._storage.gl
            if self._borrowed:  # the caller is done with it: delete it once OpenCL has let go
                self._cleanup.callback(type(gl).release, gl)
            self.close()


def _refuse_release() -> NoReturn:
    raise UsageError("The bridge owns this handle. Close the shared object instead.")


class SharedBuffer(Shared[moderngl.Buffer, cl.Buffer]):
    pass


class SharedTexture(Shared[moderngl.Texture, cl.Image]):
    pass
