"""Copies through pinned host memory, only in the directions that the access mode needs."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import moderngl
import pyopencl as cl

from interop.compute import memory
from interop.sharing.formats import TextureFormat
from interop.sharing.transport import ACCESS_FLAGS, Storage, Transport


class Copy(Transport):
    name = "copy"

    def share(self, existing: moderngl.Buffer | moderngl.Texture, access: str, cleanup: ExitStack) -> Storage:
        flags = ACCESS_FLAGS[access]
        handle: cl.MemoryObject
        if isinstance(existing, moderngl.Buffer):
            size_bytes = existing.size
            handle = cl.Buffer(self.context, flags, size_bytes)
        else:
            form = TextureFormat(existing.components, existing.dtype)
            size_bytes = existing.width * existing.height * form.pixel_bytes
            handle = cl.create_image(self.context, flags, form.cl, shape=existing.size)
        pinned = cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size_bytes)
        cleanup.callback(pinned.release)
        host = memory.map_for_host(self.queue, pinned)
        cleanup.callback(lambda: host.base.release(self.queue).wait())
        return Storage(existing, handle, access, host)

    def acquire(self, storages: Sequence[Storage]) -> None:
        if needed := [each for each in storages if each.access != "write" or each.gl_has_written]:
            with self.calls.state_kept():
                for each in needed:
                    each.gl_has_written = False
                    type(each.gl).read_into(each.gl, each.host)
                    cl.enqueue_copy(self.queue, each.cl, each.host, **_extent(each))

    def release(self, storages: Sequence[Storage]) -> None:
        for each in storages:
            if each.access != "read":
                cl.enqueue_copy(self.queue, each.host, each.cl, **_extent(each))

    def deliver(self, storages: Sequence[Storage]) -> None:
        if needed := [each for each in storages if each.access != "read"]:
            with self.calls.state_kept():
                for each in needed:
                    type(each.gl).write(each.gl, each.host)


def _extent(storage: Storage) -> dict[str, Any]:
    is_texture = isinstance(storage.gl, moderngl.Texture)
    return {"origin": (0, 0), "region": storage.gl.size} if is_texture else {}
