"""One GL context joined to one OpenCL device: the memory that they share, its hand-over, and its end.

`Bridge` is the public face of a connection. Whoever makes the connection may use it directly as well.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import math
import numbers
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import moderngl
import pyopencl as cl

from interop.errors import InteropError, MachineError, UsageError
from interop.sharing import image_trial, limits, ownership, sealing, stages
from interop.sharing.cl import devices
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl import forks, named
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import Display
from interop.sharing.plan import Plan
from interop.sharing.resource import Resource
from interop.sharing.shared import AnyShared, Shared, SharedBuffer, SharedTexture
from interop.sharing.transports import gl_sharing
from interop.sharing.transports.registry import TRANSPORTS
from interop.sharing.transports.transport import ACCESS_FLAGS, DeclinedError, Storage, Transport, contents_of

_OPENCL_OBJECTS = (cl.MemoryObjectHolder, cl.Kernel, cl.Program, cl.CommandQueue, cl.Context)


class Connection:
    """Used from the thread that made it. It closes its `display`, and leaves a caller's own context open."""

    def __init__(self, calls: Calls, plan: Plan, display: Display | None = None) -> None:
        self.calls, self.plan, self.display = calls, plan, display
        self.resources: list[Resource] = []  # those not yet freed
        self._resource_of = weakref.WeakKeyDictionary[AnyShared, Resource]()
        self._thread = threading.get_ident()
        self._closed = False
        ownership.wrap_pyopencl()
        if "gl-sharing" in (plan.buffers, plan.textures):
            assert calls.binding
            context = gl_sharing.create_context(calls.binding, plan.device)
        else:
            context = cl.Context([plan.device])
        self.queue = devices.queue_on(context, plan.device, profiling=plan.profiling)
        names = {plan.buffers, plan.textures, "copy"}
        self._transports = {name: TRANSPORTS[name](calls, self.queue) for name in names}
        self._image_transports = {ImageKind.TEXTURE: plan.textures}  # other kinds are tried when first used
        forks.keep_in_copies(self, Connection._disable_in_copy)
        atexit.register(self._close_at_exit)

    @classmethod
    def owning(cls, display: Display, plan: Plan) -> Self:
        """The display is closed with the connection, or at once if none can be made."""
        try:
            return cls(Calls(display.gl), plan, display)
        except BaseException:
            display.close()
            raise

    @property
    def transport(self) -> str:
        return self.plan.buffers

    @property
    def texture_transport(self) -> str:
        return self.plan.textures

    @property
    def in_window(self) -> bool:
        return self.display is not None and self.display.kind == "window"

    def buffer(self, size_bytes: int, *, access: str = "read-write") -> SharedBuffer:
        self.enter()
        size_bytes = limits.checked_buffer_size(self.queue, size_bytes)
        resource = self._make(
            self.transport,
            access,
            lambda by, cleanup: by.buffer(size_bytes, access, cleanup),
            may_copy=not self.plan.strict,
        )
        shared = SharedBuffer(resource)
        self._resource_of[shared] = resource
        with self.calls.state_kept():
            shared.gl.clear()
        return shared

    def texture(self, size: tuple[int, int], *, access: str) -> SharedTexture:
        """Of RGBA8."""
        return self.image(ImageKind.TEXTURE, size, TextureFormat(4, "f1"), access)

    def image(
        self,
        kind: ImageKind,
        size: Sequence[int],
        form: TextureFormat,
        access: str,
        allows_faulty: bool = False,
    ) -> SharedTexture:
        """With `allows_faulty`, it takes a format that this driver is known to get wrong, for a check of that."""
        self.enter()
        if not allows_faulty:
            limits.require_sound_format(self.plan.device, form)
        sides = limits.checked_image_size(self.calls.gl, self.queue, kind, size, form)
        resource = self._make(
            self._transport_for(kind),
            access,
            lambda by, cleanup: by.image(kind, sides, form, access, cleanup),
            may_copy=not self.plan.strict_textures or kind is not ImageKind.TEXTURE,
        )
        shared = SharedTexture(resource)
        self._resource_of[shared] = resource
        with self.calls.state_kept():
            contents_of(self.calls, shared.gl).write(bytes(math.prod(sides) * form.pixel_bytes))
        return shared

    def share(self, existing: Any, access: str, target: int | None = None) -> AnyShared:
        self.enter()
        if isinstance(existing, numbers.Integral | ctypes.c_uint):
            existing = self._named(int(getattr(existing, "value", existing)), target)
        limits.require_shareable(self.calls.gl, self.queue, existing)
        kind = ImageKind.of(existing)
        name = self._transport_for(kind) if kind else self.transport
        resource = self._make(
            name, access, lambda by, cleanup: by.share(existing, access, cleanup), borrowed=True
        )
        shared = SharedTexture(resource) if kind else SharedBuffer(resource)
        self._resource_of[shared] = resource
        return shared

    def _transport_for(self, kind: ImageKind) -> str:
        if kind not in self._image_transports:
            name = self.texture_transport
            try:
                with self.calls.state_kept():
                    works = name == "copy" or image_trial.arrives_whole(self._transports[name], kind)
            except (InteropError, cl.Error):
                works = False
            self._image_transports[kind] = name if works else "copy"
        return self._image_transports[kind]

    def _named(self, name: int, target: int | None) -> object:
        if target is None:
            raise UsageError("A GL name needs its target, as in share(name, target=GL_ARRAY_BUFFER).")
        found = named.wrap(self.calls, name, int(target))
        for other in (each.storage.gl for each in self.resources if not each.closed):
            if (other.glo, ImageKind.of(other)) == (name, ImageKind.of(found)):
                raise UsageError("This object is shared already.")
        return found

    def _make(
        self,
        name: str,
        access: str,
        make: Callable[[Transport, contextlib.ExitStack], Storage],
        borrowed: bool = False,
        may_copy: bool = True,
    ) -> Resource:
        if access not in ACCESS_FLAGS:
            raise UsageError(f"access is 'read', 'write' or 'read-write', not {access!r}.")
        self.sweep()
        carrier = self._transports[name]
        try:
            with self.calls.state_kept(), contextlib.ExitStack() as cleanup:
                storage = make(carrier, cleanup)
                resource = Resource(self, carrier, storage, cleanup.pop_all(), borrowed=borrowed)
        except DeclinedError:
            if not may_copy:
                raise
            return self._make("copy", access, make, borrowed)
        except (cl.Error, moderngl.Error) as error:
            raise MachineError(f"The driver could not make a shared object: {error}") from None
        self.resources.append(resource)
        return resource

    @contextlib.contextmanager
    def acquire(self, *objects: AnyShared, timer: stages.Timer = stages.untimed) -> Iterator[None]:
        """A hand-over to OpenCL, and back when the block ends. `timer` is entered around each part of it."""
        self.enter()
        resources, groups = self._grouped(objects)
        with timer("gl_wait"):
            self.calls.gl.finish()
        acquired: list[tuple[Transport, list[Storage]]] = []
        try:
            for resource in resources:
                resource.ownership.acquired = True
            with timer("acquire"):
                for carrier, storages in groups.items():
                    carrier.acquire(storages)
                    acquired.append((carrier, storages))
            yield
        finally:
            try:
                if not self._closed:  # as it is if the process ends or forks inside the block
                    with timer("release"):
                        self._release(resources, acquired)
            finally:
                for resource in resources:
                    resource.ownership.acquired = False

    def _release(self, resources: list[Resource], acquired: list[tuple[Transport, list[Storage]]]) -> None:
        for resource in resources:
            resource.ownership.finish_other_queues()
        for carrier, storages in acquired:
            carrier.release(storages)
        self.queue.finish()
        for carrier, storages in acquired:
            carrier.deliver(storages)

    def _grouped(
        self, objects: tuple[AnyShared, ...]
    ) -> tuple[list[Resource], dict[Transport, list[Storage]]]:
        """The objects' resources, and their storage by transport."""
        resources: list[Resource] = []
        groups: dict[Transport, list[Storage]] = {}
        for each in objects:
            if not isinstance(each, Shared):
                raise UsageError(
                    f"acquire takes objects from buffer, texture or share, not {type(each).__name__}."
                )
            resource = self._resource_of.get(each)
            if resource is None:
                raise UsageError("This object belongs to another bridge.")
            resource.require_free()
            if resource.storage.gl.size != resource.size:
                raise UsageError(
                    "This object was reallocated after it was shared. Close it and share it again."
                )
            if resource in resources:
                raise UsageError("The same object is given twice.")
            resources.append(resource)
            groups.setdefault(resource.carrier, []).append(resource.storage)
        return resources, groups

    def require_open(self) -> None:
        forks.require_original()
        if self._closed:
            raise UsageError("This bridge is closed.")

    def _require_thread(self) -> None:
        if threading.get_ident() != self._thread:
            raise UsageError(
                "A bridge works only in the thread that made it, where its GL context is current."
            )

    def enter(self) -> None:
        """Make sure that GL calls will reach this bridge's context."""
        self.require_open()
        self._require_thread()
        if self.display:
            self.display.activate()
        elif not self.calls.is_current():
            raise UsageError("This bridge's GL context is released, or not current. Make it current first.")

    def sweep(self) -> None:
        """Free what has been closed, and is no longer held by the caller."""
        if unused := [each for each in self.resources if each.is_unused()]:
            self.queue.finish()
            for each in unused:
                self.resources.remove(each)
                each.free()

    def close(self) -> None:
        """Free everything: OpenCL's objects, then GL's, then the contexts, as drivers need."""
        if self._closed:
            return
        self._require_thread()
        if any(each.acquired for each in self.resources):
            raise UsageError("Objects are still acquired. Close the bridge after that `with` block.")
        if self.display:
            self.display.activate()
        elif not self.calls.is_current():
            self._abandon()
            return
        self._mark_closed()
        self.queue.finish()
        while self.resources:
            self.resources.pop().free()
        self._transports.clear()
        sealing.seal(self.queue)
        del self.queue
        if self.display:
            self.display.close()

    def _mark_closed(self) -> None:
        self._closed = True
        atexit.unregister(self._close_at_exit)
        for each in self.resources:
            each.mark_closed()

    def _abandon(self) -> None:
        """The GL context is gone or out of reach. Releasing anything now can crash, so keep it for good."""
        self._disable()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def _disable(self) -> None:
        """Close it with no call to a driver."""
        if not self._closed:
            self._mark_closed()
            sealing.seal(self.queue)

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
