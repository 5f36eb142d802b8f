"""Copies through pinned host memory, only in the directions that the access mode needs."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyopencl as cl

from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.named import contents_of
from interop.sharing.transports.transport import ACCESS_FLAGS, Storage, Transport


class Copy(Transport):
    name = "copy"

    def share(self, existing: Any, access: str, cleanup: ExitStack) -> Storage:
        flags = ACCESS_FLAGS[access]
        handle: cl.MemoryObject
        if not (kind := ImageKind.of(existing)):
            size_bytes = existing.size
            handle = cl.Buffer(self.context, flags, size_bytes)
        else:
            format = TextureFormat(existing.components, existing.dtype)
            size_bytes = math.prod(existing.size) * format.pixel_bytes
            handle = cl.create_image(
                self.context, flags, format.cl, shape=existing.size, is_array=kind is ImageKind.TEXTURE_ARRAY
            )
        pinned = cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size_bytes)
        cleanup.callback(pinned.release)
        map_flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        host: Any = cl.enqueue_map_buffer(
            self.queue, pinned, map_flags, 0, (size_bytes,), np.dtype(np.uint8)
        )[0]
        cleanup.callback(lambda: host.base.release(self.queue).wait())
        return Storage(existing, handle, access, host)

    def acquire(self, storages: Sequence[Storage]) -> None:
        stale = [storage for storage in storages if storage.access != "write" or storage.gl_has_written]
        if stale:
            with self.calls.state_kept():
                for storage in stale:
                    storage.gl_has_written = False
                    contents = contents_of(self.calls, storage.gl)
                    # Calling through the class passes the guards that are on the instance.
                    type(contents).read_into(contents, storage.host)
                    cl.enqueue_copy(self.queue, storage.cl, storage.host, **_extent(storage))

    def release(self, storages: Sequence[Storage]) -> None:
        for storage in storages:
            if storage.access != "read":
                cl.enqueue_copy(self.queue, storage.host, storage.cl, **_extent(storage))

    def deliver(self, storages: Sequence[Storage]) -> None:
        if written := [storage for storage in storages if storage.access != "read"]:
            with self.calls.state_kept():
                for storage in written:
                    contents = contents_of(self.calls, storage.gl)
                    type(contents).write(contents, storage.host)


def _extent(storage: Storage) -> dict[str, Any]:
    return {"origin": (0, 0), "region": storage.gl.size} if isinstance(storage.cl, cl.Image) else {}
