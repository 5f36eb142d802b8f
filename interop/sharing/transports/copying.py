"""Copies through pinned host memory, only in the directions that the access mode needs."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import pyopencl as cl

from interop.sharing.cl import memory
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.transports.transport import ACCESS_FLAGS, Storage, Transport, contents_of


class Copy(Transport):
    name = "copy"

    def share(self, existing: Any, access: str, cleanup: ExitStack) -> Storage:
        flags = ACCESS_FLAGS[access]
        handle: cl.MemoryObject
        if not (kind := ImageKind.of(existing)):
            size_bytes = existing.size
            handle = cl.Buffer(self.context, flags, size_bytes)
        else:
            form = TextureFormat(existing.components, existing.dtype)
            size_bytes = math.prod(existing.size) * form.pixel_bytes
            handle = cl.create_image(
                self.context, flags, form.cl, shape=existing.size, is_array=kind is ImageKind.TEXTURE_ARRAY
            )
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
                    contents = contents_of(self.calls, each.gl)
                    type(contents).read_into(contents, each.host)  # past its guards
                    cl.enqueue_copy(self.queue, each.cl, each.host, **_extent(each))

    def release(self, storages: Sequence[Storage]) -> None:
        for each in storages:
            if each.access != "read":
                cl.enqueue_copy(self.queue, each.host, each.cl, **_extent(each))

    def deliver(self, storages: Sequence[Storage]) -> None:
        if needed := [each for each in storages if each.access != "read"]:
            with self.calls.state_kept():
                for each in needed:
                    contents = contents_of(self.calls, each.gl)
                    type(contents).write(contents, each.host)


def _extent(storage: Storage) -> dict[str, Any]:
    return {"origin": (0, 0), "region": storage.gl.size} if isinstance(storage.cl, cl.Image) else {}
