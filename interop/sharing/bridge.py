"""The bridge: one GL context, one OpenCL device, and the objects that they share."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import operator
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, overload

import moderngl
import pyopencl as cl

from interop.compute import devices
from interop.compute.programs import Program
from interop.errors import MachineError, UsageError
from interop.graphics import forks
from interop.graphics.calls import Calls, is_released
from interop.graphics.display import Display
from interop.graphics.reloading import Shader
from interop.results import stages
from interop.sharing import gl_sharing, sealing, selection
from interop.sharing.formats import TextureFormat
from interop.sharing.plan import Plan
from interop.sharing.registry import TRANSPORTS
from interop.sharing.shared import Shared, SharedBuffer, SharedTexture
from interop.sharing.transport import ACCESS_FLAGS, DeclinedError, Storage, Transport

LARGEST_BUFFER_BYTES = 2**31 - 1  # moderngl keeps sizes in a C int
_OPENCL_OBJECTS = (cl.MemoryObjectHolder, cl.Kernel, cl.Program, cl.CommandQueue, cl.Context)


class Bridge:
    """Made by `attach` or `headless`, and used from the thread that made it."""

    def __init__(self, calls: Calls, plan: Plan, display: Display | None = None) -> None:
        self._calls, self._plan, self._display = calls, plan, display
        self._thread = threading.get_ident()
        self._objects: list[Shared[Any, Any]] = []
        self._reloadable: list[Program | Shader] | None = None  # a list while a window watches the files
        self._stage: stages.Timer = stages.untimed
        self._closed = False
        if "gl-sharing" in (plan.buffers, plan.textures):
            assert calls.binding
            context = gl_sharing.create_context(calls.binding, plan.device)
        else:
            context = cl.Context([plan.device])
        self._queue = devices.queue_on(context, plan.device, profiling=plan.profiling)
        names = {plan.buffers, plan.textures, "copy"}
        self._transports = {name: TRANSPORTS[name](calls, self._queue) for name in names}
        forks.keep_in_copies(self, Bridge._disable_in_copy)
        atexit.register(self._close_at_exit)

    @classmethod
    def attach(
        cls, gl: moderngl.Context, *, device: str | int | None = None, transport: str = "auto"
    ) -> Self:
        """A bridge to the caller's context, which must be current. Close the bridge before the context.

        `device` is an index or part of a name; by default it is the GPU that `gl` renders on.
        """
        if not isinstance(gl, moderngl.Context):
            raise UsageError(f"attach takes a moderngl context, not {type(gl).__name__}.")
        calls = Calls(gl)
        return cls(calls, selection.plan_for(calls, device, transport))

    @classmethod
    def headless(
        cls, *, device: str | int | None = None, transport: str = "auto", display: str = "auto"
    ) -> Self:
        """A bridge with a GL context of its own, `.gl`. `display` is auto, hidden, virtual or egl."""
        if display == "window":
            raise UsageError("A headless bridge has no window. Make your own, and use Bridge.attach.")
        forks.starting_drivers()
        return cls._owning(*selection.connect(display, device, transport))

    @classmethod
    def _owning(cls, display: Display, plan: Plan) -> Self:
        try:
            return cls(Calls(display.gl), plan, display)
        except BaseException:
            display.close()
            raise

    @property
    def gl(self) -> moderngl.Context:
        self._require_open()
        return self._calls.gl

    @property
    def queue(self) -> cl.CommandQueue:
        self._require_open()
        return self._queue

    @property
    def context(self) -> cl.Context:
        return self.queue.context

    @property
    def device(self) -> cl.Device:
        self._require_open()
        return self._plan.device

    @property
    def transport(self) -> str:
        """How new buffers are shared. Each object has its own `.transport`."""
        return self._plan.buffers

    @property
    def texture_transport(self) -> str:
        return self._plan.textures

    @property
    def passed_over(self) -> Mapping[str, str]:
        """Why each better transport is not in use."""
        return dict(self._plan.passed_over)

    def program(self, path: str | os.PathLike[str], defines: Mapping[str, object] | None = None) -> Program:
        """Build a .cl file. Its kernels are the result's attributes."""
        program = Program(self.context, Path(path), defines)
        if self._reloadable is not None:
            self._reloadable.append(program)
        return program

    def shader(self, path: str | os.PathLike[str], varyings: Sequence[str] = ()) -> moderngl.Program:
        """Build a .glsl file, whose stages stand under `#ifdef VERTEX_SHADER` and `FRAGMENT_SHADER`."""
        self._enter()
        shader = Shader(self._calls, Path(path), tuple(varyings))
        if self._reloadable is not None:
            self._reloadable.append(shader)
        return shader.program

    def buffer(self, size_bytes: int, *, access: str = "read-write") -> SharedBuffer:
        """A new buffer of zeros. `access` is what OpenCL does with it: read, write or read-write."""
        size_bytes = self._checked_buffer_size(operator.index(size_bytes))
        shared = self._make(
            self.transport,
            access,
            lambda by, cleanup: by.buffer(size_bytes, access, cleanup),
            may_copy=not self._plan.strict,
        )
        with self._calls.state_kept():
            shared.gl.clear()
        return shared

    def texture(
        self, size: tuple[int, int], components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        """A new 2D texture of zeros, with moderngl's `components` and `dtype`: RGBA8 by default."""
        form = TextureFormat(components, dtype)
        width, height = self._checked_texture_size(size, form)
        shared = self._make(
            self.texture_transport,
            access,
            lambda by, cleanup: by.texture((width, height), form, access, cleanup),
        )
        with self._calls.state_kept():
            shared.gl.write(bytes(width * height * form.pixel_bytes))
        return shared

    @overload
    def share(self, existing: moderngl.Buffer, *, access: str = "read-write") -> SharedBuffer: ...
    @overload
    def share(self, existing: moderngl.Texture, *, access: str = "read-write") -> SharedTexture: ...
    def share(self, existing: Any, *, access: str = "read-write") -> Shared[Any, Any]:
        """Share the caller's own object, in the storage that it has. Only gl-sharing does so with no copy."""
        self._enter()
        if not isinstance(existing, moderngl.Buffer | moderngl.Texture):
            raise UsageError(
                f"Only a moderngl Buffer or Texture can be shared, not {type(existing).__name__}."
            )
        if existing.ctx is not self.gl:
            raise UsageError("This object belongs to another GL context.")
        if "release" in vars(existing):
            raise UsageError("This object is shared already.")
        if is_released(existing):
            raise UsageError("This object has been released.")
        if isinstance(existing, moderngl.Buffer):
            self._checked_buffer_size(existing.size)
        elif existing.samples or existing.depth:
            raise UsageError("A depth or multisample texture cannot be shared. Copy it to a colour texture.")
        else:
            self._checked_texture_size(existing.size, TextureFormat(existing.components, existing.dtype))
        name = self.transport if isinstance(existing, moderngl.Buffer) else self.texture_transport
        return self._make(
            name, access, lambda by, cleanup: by.share(existing, access, cleanup), borrowed=True
        )

    def _checked_buffer_size(self, size_bytes: int) -> int:
        most = min(self.device.max_mem_alloc_size, LARGEST_BUFFER_BYTES)
        if not 1 <= size_bytes <= most:
            raise UsageError(f"A shared buffer on this device holds 1 to {most:,} bytes, not {size_bytes:,}.")
        return size_bytes

    def _checked_texture_size(self, size: tuple[int, int], form: TextureFormat) -> tuple[int, int]:
        device = self.device
        if not device.image_support:
            raise MachineError(f"{device.name.strip()} has no images, so it cannot share textures.")
        kinds = cl.get_supported_image_formats(
            self.context, cl.mem_flags.READ_WRITE, cl.mem_object_type.IMAGE2D
        )
        if form.cl not in kinds:
            raise UsageError(
                f"{device.name.strip()} has no image format for {form.components} × {form.dtype}. "
                "Every device has 4 × f1, f2 and f4."
            )
        width, height = map(operator.index, size)
        most = min(device.image2d_max_width, device.image2d_max_height, self.gl.info["GL_MAX_TEXTURE_SIZE"])
        if not (1 <= width <= most and 1 <= height <= most):
            raise UsageError(f"A shared texture here is 1 to {most:,} pixels a side, not {width}×{height}.")
        return width, height

    def _make(
        self,
        name: str,
        access: str,
        make: Callable[[Transport, contextlib.ExitStack], Storage],
        borrowed: bool = False,
        may_copy: bool = True,
    ) -> Any:
        self._enter()
        if access not in ACCESS_FLAGS:
            raise UsageError(f"access is 'read', 'write' or 'read-write', not {access!r}.")
        self._sweep()
        carrier = self._transports[name]
        try:
            with self._calls.state_kept(), contextlib.ExitStack() as cleanup:
                storage = make(carrier, cleanup)
                kind = SharedBuffer if isinstance(storage.gl, moderngl.Buffer) else SharedTexture
                shared: Any = kind(self, carrier, storage, cleanup.pop_all(), borrowed=borrowed)
        except DeclinedError as reason:
            if not may_copy:
                raise
            shared = self._make("copy", access, make, borrowed)
            shared._fallback_reason = str(reason)
            return shared
        except (cl.Error, moderngl.Error) as error:
            raise MachineError(f"The driver could not make a shared object: {error}") from None
        self._objects.append(shared)
        return shared

    @contextlib.contextmanager
    def acquire(self, *objects: Shared[Any, Any]) -> Iterator[None]:
        """Lend objects to OpenCL: inside, kernels on `.queue` see all that GL did; after, the reverse.

        A hand-over has a fixed cost on most drivers, so acquire all of a frame's objects at once.
        """
        self._enter()
        groups = self._grouped(objects)
        with self._stage("gl_wait"):
            self._calls.gl.finish()
        acquired: list[tuple[Transport, list[Storage]]] = []
        try:
            for each in objects:
                each._acquired = True
            with self._stage("acquire"):
                for carrier, storages in groups.items():
                    carrier.acquire(storages)
                    acquired.append((carrier, storages))
            yield
        finally:
            for each in objects:
                each._acquired = False
            if not self._closed:  # as it is if the process ends or forks inside the block
                with self._stage("release"):
                    for carrier, storages in acquired:
                        carrier.release(storages)
                    self._queue.finish()
                    for carrier, storages in acquired:
                        carrier.deliver(storages)

    def _grouped(self, objects: tuple[Shared[Any, Any], ...]) -> dict[Transport, list[Storage]]:
        groups: dict[Transport, list[Storage]] = {}
        for each in objects:
            if not isinstance(each, Shared):
                raise UsageError(
                    f"acquire takes objects from buffer, texture or share, not {type(each).__name__}."
                )
            if each._bridge is not self:
                raise UsageError("This object belongs to another bridge.")
            each._require_free()
            if each._storage.gl.size != each._size:
                raise UsageError(
                    "This buffer was reallocated after it was shared. Close it and share it again."
                )
            group = groups.setdefault(each._carrier, [])
            if each._storage in group:
                raise UsageError("The same object is given twice.")
            group.append(each._storage)
        return groups

    def _require_open(self) -> None:
        forks.require_original()
        if self._closed:
            raise UsageError("This bridge is closed.")

    def _require_thread(self) -> None:
        if threading.get_ident() != self._thread:
            raise UsageError(
                "A bridge works only in the thread that made it, where its GL context is current."
            )

    def _enter(self) -> None:
        """Make sure that GL calls will reach this bridge's context."""
        self._require_open()
        self._require_thread()
        if self._display:
            self._display.activate()
        elif not self._calls.is_current():
            raise UsageError("This bridge's GL context is released, or not current. Make it current first.")

    def _sweep(self) -> None:
        if unused := [each for each in self._objects if each._is_unused()]:
            self._queue.finish()
            for each in unused:
                self._objects.remove(each)
                each._free()

    def close(self) -> None:
        """Free everything: OpenCL's objects, then GL's, then the contexts, as drivers need."""
        if self._closed:
            return
        self._require_thread()
        if any(each._acquired for each in self._objects):
            raise UsageError("Objects are still acquired. Close the bridge after that `with` block.")
        if self._display:
            self._display.activate()
        elif not self._calls.is_current():
            self._abandon()
            return
        self._mark_closed()
        self._queue.finish()
        while self._objects:
            self._objects.pop()._free()
        self._transports.clear()
        sealing.seal(self._queue)
        del self._queue
        if self._display:
            self._display.close()

    def _mark_closed(self) -> None:
        self._closed = True
        atexit.unregister(self._close_at_exit)
        for each in self._objects:
            each._mark_closed()

    def _abandon(self) -> None:
        """The GL context is gone or out of reach. Releasing anything now can crash, so keep it for good."""
        self._disable()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def _disable(self) -> None:
        """Close it with no call to a driver."""
        if not self._closed:
            self._mark_closed()
            sealing.seal(self._queue)

    def _disable_in_copy(self) -> None:
        """pyopencl releases what is dropped, so the caller's own OpenCL objects are kept for good as well."""
        if not self._closed:
            self._disable()
            for each in gc.get_objects():
                if issubclass(type(each), _OPENCL_OBJECTS):
                    ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))

    def _close_at_exit(self) -> None:
        try:
            self.close()
        except UsageError:
            self._abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
