"""A round trip through a 3D texture, an array or a renderbuffer, which the transport's own trial does not cover.

rusticl on zink shares an array with no error, and with only its first layer right.
"""

import contextlib

import numpy as np

from interop.sharing.cl import memory, programs
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.transports.transport import Transport, contents_of

_SIZE = 13, 9, 5
_SUFFIXES = {ImageKind.TEXTURE_3D: "3d", ImageKind.TEXTURE_ARRAY: "array", ImageKind.RENDERBUFFER: "2d"}


def arrives_whole(transport: Transport, kind: ImageKind) -> bool:
    queue, size, suffix = transport.queue, _SIZE[: kind.sides], _SUFFIXES[kind]
    kernels = programs.shipped(queue.context, "image_kinds")
    can_write = (
        kind is not ImageKind.TEXTURE_3D or "cl_khr_3d_image_writes" in queue.device.extensions.split()
    )
    there, back = np.random.default_rng(0).integers(256, size=(2, *reversed(size), 4), dtype=np.uint8)
    seen, given = (memory.upload(queue, (back / 255).astype(np.float32)) for _ in range(2))
    with contextlib.ExitStack() as cleanup:
        storage = transport.image(kind, size, TextureFormat(4, "f1"), "read-write", cleanup)
        cleanup.callback(storage.cl.release)
        contents = contents_of(transport.calls, storage.gl)
        contents.write(there)
        transport.gl.finish()
        transport.acquire([storage])
        getattr(kernels, f"read_{suffix}")(queue, size, None, storage.cl, seen)
        if can_write:
            getattr(kernels, f"write_{suffix}")(queue, size, None, storage.cl, given)
        transport.release([storage])
        queue.finish()
        is_written = contents.read() == (back if can_write else there).tobytes()
    return is_written and bool(
        (np.rint(255 * memory.download(queue, seen, there.shape, np.float32)) == there).all()
    )
