"""The bridge: one GL context, one OpenCL device, the objects that they share, and their hand-over."""

# A bridge manages its shared objects through members that are hidden from users only.
# ruff: noqa: SLF001

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import math
import numbers
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, overload

import moderngl
import pyopencl as cl

from interop.errors import InteropError, MachineError, UsageError
from interop.sharing import limits, named, ownership, round_trip, stages
from interop.sharing.cl import crashes, devices
from interop.sharing.cl.programs import Program, ProgramFile
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl import forks
from interop.sharing.gl.calls import Calls, adopt_current_context
from interop.sharing.gl.display import Display
from interop.sharing.gl.reloading import ShaderFile
from interop.sharing.shared import AnyShared, Shared, SharedBuffer, SharedTexture
from interop.sharing.transports.copying import Copy
from interop.sharing.transports.external_memory import ExternalMemory
from interop.sharing.transports.gl_sharing import GlSharing, create_sharing_context
from interop.sharing.transports.mapped import Mapped
from interop.sharing.transports.transport import ACCESS_FLAGS, DeclinedError, Storage, Transport
from interop.system import sources

TRANSPORTS: dict[str, type[Transport]] = {  # best first
    transport.name: transport for transport in (GlSharing, ExternalMemory, Mapped, Copy)
}
_OPENCL_OBJECTS = (cl.MemoryObjectHolder, cl.Kernel, cl.Program, cl.CommandQueue, cl.Context)
_Size3D = tuple[int, int, int]
_Image = moderngl.Texture | moderngl.Texture3D | moderngl.TextureArray | moderngl.Renderbuffer


@dataclass(frozen=True)
class Selection:
    """The device and the transports of a bridge, with the reason why each better one was passed over."""

    device: cl.Device
    buffers: str
    textures: str
    passed_over: dict[str, str] = field(default_factory=dict)
    textures_passed_over: dict[str, str] = field(default_factory=dict)
    devices_passed_over: dict[str, str] = field(default_factory=dict)
    strict: bool = False  # the transport was asked for by name, so a new buffer may not fall back to `copy`
    strict_textures: bool = False  # nor may a new 2D texture, as in a trial


class Bridge:
    """Make one with `attach` or `headless`, and use it from the thread that made it.

    The constructor, `image`, `make_current`, `acquire`'s `timer` and the attributes that the manual does not
    list are for interop's own frame loop and checks.
    """

    def __init__(
        self, context: Display | moderngl.Context, selection: Selection, *, profiling: bool = False
    ) -> None:
        """A display is closed with the bridge, or at once if this fails. A caller's own context is left open."""
        self.selection = selection
        self.profiling = profiling  # events carry device times, which costs some drivers speed
        self.display = context if isinstance(context, Display) else None
        self.on_build: Callable[[ProgramFile | ShaderFile], None] | None = None
        self.live_objects: list[AnyShared] = []  # those not yet freed
        self._thread = threading.get_ident()
        self._is_closed = False
        self._image_transports = {ImageKind.TEXTURE: selection.textures}  # other kinds are tried at first use
        try:
            self.calls = Calls(context.gl if isinstance(context, Display) else context)
            self._start_opencl()
        except BaseException:
            if self.display:
                self.display.close()
            raise
        forks.keep_in_children(self, Bridge._disable_after_fork)
        atexit.register(self._close_at_exit)

    def _start_opencl(self) -> None:
        ownership.wrap_pyopencl()
        device, names = self.selection.device, {self.transport, self.texture_transport, "copy"}
        context = (
            create_sharing_context(self.calls, device) if "gl-sharing" in names else cl.Context([device])
        )
        self._queue = devices.queue_on(context, device, profiling=self.profiling)
        self._transports = {name: TRANSPORTS[name](self.calls, self._queue) for name in names}

    @classmethod
    def attach(
        cls, gl: moderngl.Context | None = None, *, device: str | int | None = None, transport: str = "auto"
    ) -> Self:
        """Return a bridge to the caller's context, which must be current. Close the bridge before the context.

        With no `gl`, it is whichever context is current, of any toolkit.
        `device` is an index or part of a name; by default it is the GPU that `gl` renders on.
        """
        from interop.sharing import selection  # its trials make bridges

        if gl is None:
            gl = adopt_current_context()
        if not isinstance(gl, moderngl.Context):
            raise UsageError(f"attach takes a moderngl context, not {type(gl).__name__}.")
        return cls(gl, selection.for_context(Calls(gl), device, transport))

    @classmethod
    def headless(
        cls, *, device: str | int | None = None, transport: str = "auto", display: str = "auto"
    ) -> Self:
        """Return a bridge with a GL context of its own, `.gl`. `display` is auto, hidden, virtual or egl."""
        from interop.sharing import selection

        if display == "window":
            raise UsageError("A headless bridge has no window. Make your own, and use Bridge.attach.")
        forks.starting_drivers()
        return cls(*selection.connect(display, device, transport))

    @property
    def gl(self) -> moderngl.Context:
        self._require_open()
        return self.calls.gl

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
        return self.selection.device

    @property
    def transport(self) -> str:
        """The transport of new buffers. Each object has its own `.transport`."""
        return self.selection.buffers

    @property
    def texture_transport(self) -> str:
        return self.selection.textures

    @property
    def passed_over(self) -> Mapping[str, str]:
        """The reason why each better transport is not in use."""
        return dict(self.selection.passed_over)

    def program(self, path: str | os.PathLike[str], defines: Mapping[str, object] | None = None) -> Program:
        """Build a .cl file, or OpenCL C given as text. Its kernels are the result's attributes."""
        file = ProgramFile(self.context, sources.file_or_text(path), defines)
        if self.on_build:
            self.on_build(file)
        return Program(file)

    def shader(self, path: str | os.PathLike[str], varyings: Sequence[str] = ()) -> moderngl.Program:
        """Build a .glsl file or text, whose stages stand under `#ifdef VERTEX_SHADER` and `FRAGMENT_SHADER`."""
        self.make_current()
        file = ShaderFile(self.calls, sources.file_or_text(path), tuple(varyings))
        if self.on_build:
            self.on_build(file)
        return file.program

    def buffer(self, size_bytes: int, *, access: str = "read-write") -> SharedBuffer:
        """Return a new buffer of zeros.

        `access` is a promise: with "read" no kernel changes it, and with "write" each hand-over overwrites all of it.
        """
        self.make_current()
        size_bytes = limits.checked_buffer_size(self._queue, size_bytes)
        shared = self._create(
            self.transport,
            access,
            lambda transport, cleanup: transport.buffer(size_bytes, access, cleanup),
            may_copy=not self.selection.strict,
        )
        with self.calls.state_kept():
            shared.gl.clear()
        return shared

    def texture(
        self, size: tuple[int, int], components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        """Return a new 2D texture of zeros, with moderngl's `components` and `dtype`: RGBA8 by default."""
        return self.image(ImageKind.TEXTURE, size, TextureFormat(components, dtype), access)

    def texture3d(
        self, size: _Size3D, components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        return self.image(ImageKind.TEXTURE3D, size, TextureFormat(components, dtype), access)

    def texture_array(
        self, size: _Size3D, components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        """Return a new texture array of zeros. `size` is the width, the height and the number of layers."""
        return self.image(ImageKind.TEXTURE_ARRAY, size, TextureFormat(components, dtype), access)

    def renderbuffer(
        self, size: tuple[int, int], components: int = 4, *, dtype: str = "f1", access: str = "read-write"
    ) -> SharedTexture:
        return self.image(ImageKind.RENDERBUFFER, size, TextureFormat(components, dtype), access)

    def image(
        self,
        kind: ImageKind,
        size: Sequence[int],
        format: TextureFormat,
        access: str,
        allow_faulty: bool = False,
    ) -> SharedTexture:
        """Return a new image of any kind. `allow_faulty` is for checking a format that the driver gets wrong."""
        self.make_current()
        if not allow_faulty:
            limits.require_working_format(self.device, format)
        sides = limits.checked_image_size(self.gl, self._queue, kind, size, format)
        shared = self._create(
            self._transport_for(kind),
            access,
            lambda transport, cleanup: transport.image(kind, sides, format, access, cleanup),
            may_copy=not self.selection.strict_textures or kind is not ImageKind.TEXTURE,
        )
        with self.calls.state_kept():
            named.contents_of(self.calls, shared.gl).write(bytes(math.prod(sides) * format.pixel_bytes))
        return shared

    @overload
    def share(self, existing: moderngl.Buffer, *, access: str = "read-write") -> SharedBuffer: ...
    @overload
    def share(self, existing: _Image, *, access: str = "read-write") -> SharedTexture: ...
    @overload
    def share(self, existing: int, *, access: str = "read-write", target: int) -> AnyShared: ...
    def share(self, existing: Any, *, access: str = "read-write", target: int | None = None) -> AnyShared:
        """Share the caller's own object, in the storage that it has. Only gl-sharing does so with no copy.

        An object's GL name needs its `target`, such as GL_ARRAY_BUFFER or GL_TEXTURE_2D.
        """
        self.make_current()
        if isinstance(existing, numbers.Integral | ctypes.c_uint):
            existing = named.wrap(self.calls, int(getattr(existing, "value", existing)), target)
        in_use = [shared.gl for shared in self.live_objects if not shared._ownership.is_closed]
        limits.require_shareable(self.gl, self._queue, existing, in_use)
        kind = ImageKind.of(existing)
        return self._create(
            self._transport_for(kind) if kind else self.transport,
            access,
            lambda transport, cleanup: transport.share(existing, access, cleanup),
            is_borrowed=True,
        )

    def _transport_for(self, kind: ImageKind) -> str:
        if kind not in self._image_transports:
            self._image_transports[kind] = self.texture_transport  # for the round trip's own image
            works = False
            try:
                with contextlib.suppress(InteropError, cl.Error), self.calls.state_kept():
                    works = self.texture_transport == "copy" or round_trip.through_image(self, kind)
            finally:
                if not works:
                    self._image_transports[kind] = "copy"
        return self._image_transports[kind]

    def _create(
        self,
        transport_name: str,
        access: str,
        create_storage: Callable[[Transport, contextlib.ExitStack], Storage],
        is_borrowed: bool = False,
        may_copy: bool = True,
    ) -> Any:
        if access not in ACCESS_FLAGS:
            raise UsageError(f"access is 'read', 'write' or 'read-write', not {access!r}.")
        self._free_unused()
        transport = self._transports[transport_name]
        try:
            with self.calls.state_kept(), contextlib.ExitStack() as cleanup:
                storage = create_storage(transport, cleanup)
                shared_class = SharedTexture if ImageKind.of(storage.gl) else SharedBuffer
                shared = shared_class(self, transport, storage, cleanup.pop_all(), is_borrowed)
        except DeclinedError:
            if not may_copy:
                raise
            return self._create("copy", access, create_storage, is_borrowed)
        except (cl.Error, moderngl.Error) as error:
            raise MachineError(f"The driver could not make a shared object: {error}") from None
        self.live_objects.append(shared)
        return shared

    @contextlib.contextmanager
    def acquire(self, *objects: AnyShared, timer: stages.Timer | None = None) -> Iterator[None]:
        """Lend objects to OpenCL: inside, kernels on `.queue` see all that GL did; after, the reverse.

        A hand-over has a fixed cost on most drivers, so acquire all of a frame's objects at once.
        """
        self.make_current()
        timer = timer or stages.untimed
        by_transport = self._storages_by_transport(objects)
        with timer("gl_wait"):
            self.calls.gl.finish()
        acquired: dict[Transport, list[Storage]] = {}
        try:
            for shared in objects:
                shared._ownership.is_acquired = True
            with timer("acquire"):
                for transport, storages in by_transport.items():
                    transport.acquire(storages)
                    acquired[transport] = storages
            yield
        finally:
            try:
                if not self._is_closed:  # as it is if the process ends or forks inside the block
                    with timer("release"):
                        self._release(objects, acquired)
            finally:
                for shared in objects:
                    shared._ownership.is_acquired = False

    def _storages_by_transport(self, objects: tuple[AnyShared, ...]) -> dict[Transport, list[Storage]]:
        by_transport: dict[Transport, list[Storage]] = {}
        for shared in objects:
            if not isinstance(shared, Shared):
                given = type(shared).__name__
                raise UsageError(f"acquire takes objects from buffer, texture or share, not {given}.")
            if shared._bridge is not self:
                raise UsageError("This object belongs to another bridge.")
            shared._require_unacquired()
            if shared._storage.gl.size != shared._size:
                raise UsageError(
                    "This object was reallocated after it was shared. Close it and share it again."
                )
            if objects.count(shared) > 1:
                raise UsageError("The same object is given twice.")
            by_transport.setdefault(shared._transport, []).append(shared._storage)
        return by_transport

    def _release(self, objects: tuple[AnyShared, ...], acquired: dict[Transport, list[Storage]]) -> None:
        for shared in objects:
            shared._ownership.finish_other_queues()
        for transport, storages in acquired.items():
            transport.release(storages)
        self._queue.finish()
        if crashes.record:
            crashes.record.note_finished()
        for transport, storages in acquired.items():
            transport.deliver(storages)

    def make_current(self) -> None:
        """Make the bridge's own GL context current. An attached one must be current already."""
        self._require_open()
        self._require_own_thread()
        if self.display:
            self.display.activate()
        elif not self.calls.is_current():
            raise UsageError("This bridge's GL context is released, or not current. Make it current first.")

    def _require_open(self) -> None:
        forks.require_unforked()
        if self._is_closed:
            raise UsageError("This bridge is closed.")

    def _require_own_thread(self) -> None:
        if threading.get_ident() != self._thread:
            raise UsageError(
                "A bridge works only in the thread that made it, where its GL context is current."
            )

    def _free_unused(self) -> None:
        if unused := [shared for shared in self.live_objects if shared._is_unused()]:
            self._queue.finish()
            for shared in unused:
                self.live_objects.remove(shared)
                shared._free()

    def close(self) -> None:
        """Free everything: OpenCL's objects, then GL's, then the contexts, as drivers need."""
        if self._is_closed:
            return
        self._require_own_thread()
        if any(shared._ownership.is_acquired for shared in self.live_objects):
            raise UsageError("Objects are still acquired. Close the bridge after that `with` block.")
        if self.display:
            self.display.activate()
        elif not self.calls.is_current():
            self._abandon()
            return
        self._mark_closed()
        self._queue.finish()
        while self.live_objects:
            self.live_objects.pop()._free()
        self._transports.clear()
        ownership.close_queue(self._queue)
        del self._queue
        if self.display:
            self.display.close()

    def _mark_closed(self) -> None:
        self._is_closed = True
        atexit.unregister(self._close_at_exit)
        for shared in self.live_objects:
            shared._mark_closed()

    def _abandon(self) -> None:
        """Close with no call to a driver, and free nothing: without its GL context, that can crash."""
        if not self._is_closed:
            self._mark_closed()
            ownership.close_queue(self._queue)
        forks.leak(self)

    def _disable_after_fork(self) -> None:
        if not self._is_closed:
            self._abandon()
            for candidate in gc.get_objects():  # pyopencl would release the caller's own objects too
                if issubclass(type(candidate), _OPENCL_OBJECTS):
                    forks.leak(candidate)

    def _close_at_exit(self) -> None:
        try:
            self.close()
        except UsageError:
            self._abandon()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
