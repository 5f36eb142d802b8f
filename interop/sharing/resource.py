"""The state behind a shared object: whose turn it is, and when its memory may be freed."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NoReturn, Protocol

import moderngl

from interop.errors import UsageError
from interop.sharing.cl import quirks
from interop.sharing.gl import forks
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.texture_drawing import TextureDrawing
from interop.sharing.ownership import Ownership
from interop.sharing.transports.staging import Staging
from interop.sharing.transports.transport import Storage, Transport

_CONTENT_METHODS = ("read", "read_into", "write", "clear", "read_chunks", "read_chunks_into", "write_chunks")
_REALLOCATING_METHODS = ("orphan", "build_mipmaps")
_OWN_REFERENCES = 2  # to an OpenCL handle: the storage's, and the argument of sys.getrefcount


class Owner(Protocol):
    calls: Calls

    def enter(self) -> None: ...
    def sweep(self) -> None: ...


class Resource:
    def __init__(
        self, owner: Owner, carrier: Transport, storage: Storage, cleanup: ExitStack, *, borrowed: bool
    ) -> None:
        self.carrier, self.storage = carrier, storage
        self.size = storage.gl.size
        crashes = carrier.name == "gl-sharing" and quirks.crashes_on_gl_sub_buffers(carrier.queue.device)
        self.ownership = Ownership(storage.cl, carrier.queue, has_sub_buffers=not crashes)
        self._owner, self._cleanup, self._borrowed = owner, cleanup, borrowed
        # moderngl tests `type(x) is Buffer` in many places, so a subclass would not do: guard the instance.
        self._guards = self._make_guards()
        vars(storage.gl).update(self._guards)
        storage.cl.release = _refuse_release

    @property
    def acquired(self) -> bool:
        return self.ownership.acquired

    @property
    def closed(self) -> bool:
        return self.ownership.closed

    def close(self) -> None:
        if self.closed:
            return
        if self.acquired:
            raise UsageError("This object is acquired. Close it after the `with` block.")
        self._owner.enter()
        self.mark_closed()
        self._owner.sweep()

    def mark_closed(self) -> None:
        self.ownership.close()
        if self._borrowed:
            for name in self._guards:
                vars(self.storage.gl).pop(name, None)

    def is_unused(self) -> bool:
        """Closed, and nobody has kept `.cl`: pyopencl would pass a freed handle straight to the driver."""
        return self.closed and sys.getrefcount(self.storage.cl) <= _OWN_REFERENCES

    def free(self) -> None:
        """A handle that someone still holds stays valid: pyopencl releases it later or, if it may not
        outlive GL's context, nobody does."""
        if self.is_unused():
            type(self.storage.cl).release(self.storage.cl)
        elif self.carrier.name == "gl-sharing":
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self.storage.cl))
        self._cleanup.close()

    @functools.cached_property
    def drawing(self) -> TextureDrawing:
        return TextureDrawing(self._owner.calls, self._cleanup)

    def prepare_to_draw(self) -> None:
        self.require_free()
        self._owner.enter()

    def require_open(self) -> None:
        forks.require_original()
        if self.closed:
            raise UsageError("This shared object is closed.")

    def require_free(self) -> None:
        self.require_open()
        if self.acquired:
            raise UsageError("This object is acquired: it is OpenCL's until that `with` block ends.")

    def _make_guards(self) -> dict[str, Callable[..., Any]]:
        gl = self.storage.gl
        guards: dict[str, Callable[..., Any]] = {"release": self._release}
        guards |= {name: self._refuse_reallocation for name in _REALLOCATING_METHODS if hasattr(gl, name)}
        is_buffer = isinstance(gl, moderngl.Buffer)
        for name in _CONTENT_METHODS:
            # moderngl's own `clear` writes out of bounds when given an offset.
            staged = is_buffer and (name == "clear" or not self.carrier.buffers_can_be_mapped)
            if method := getattr(Staging(gl) if staged else gl, name, None):
                guards[name] = functools.partial(self._while_free, name, method)
        return guards

    def _while_free(self, name: str, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        self.require_free()
        self._owner.enter()
        if not name.startswith("read"):
            self.storage.gl_has_written = True
        return method(*arguments, **options)

    def _refuse_reallocation(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UsageError(
            "That would reallocate memory that OpenCL shares. Close this object and make another."
        )

    def _release(self) -> None:
        if not self.closed:
            gl = self.storage.gl
            if self._borrowed:  # the caller is done with it: delete it once OpenCL has let go
                self._cleanup.callback(type(gl).release, gl)
            self.close()


def _refuse_release() -> NoReturn:
    raise UsageError("The bridge owns this handle. Close the shared object instead.")
