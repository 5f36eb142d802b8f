"""Round trips that test a transport: what a kernel wrote must reach GL, and what GL wrote must reach the kernel."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from interop.errors import MachineError
from interop.sharing import named
from interop.sharing.checks import Check
from interop.sharing.cl import memory, programs
from interop.sharing.formats import RGBA8, ImageKind

if TYPE_CHECKING:
    from interop.sharing.bridge import Bridge
    from interop.sharing.shared import AnyShared

_ROUNDS = 3  # a transport that only copies when an object is made would pass the first
_KERNEL_SUFFIXES = {ImageKind.TEXTURE3D: "3d", ImageKind.TEXTURE_ARRAY: "array", ImageKind.RENDERBUFFER: "2d"}


def through_buffer(bridge: Bridge, count: int = 4099) -> Check:
    scramble = programs.shipped(bridge.context, "round_trip").scramble
    sent = np.random.default_rng(0).integers(2**32, size=(_ROUNDS, count), dtype=np.uint32)
    received = np.zeros_like(sent)
    with closing(bridge.buffer(count * 4)) as shared:
        _require_transport(shared, bridge.transport)
        for turn in range(_ROUNDS):
            shared.gl.write(sent[turn])
            with bridge.acquire(shared):
                scramble(bridge.queue, (count,), None, shared.cl)
            shared.gl.read_into(received[turn])
    return Check.compare("buffer", received, sent * 3 + np.arange(count, dtype=np.uint32))


def through_texture(bridge: Bridge, size: tuple[int, int] = (131, 67)) -> Check:
    width, height = size
    sent = np.random.default_rng(0).integers(256, size=(_ROUNDS, height, width, 4), dtype=np.uint8)
    received = np.zeros_like(sent)
    with (
        closing(bridge.texture(size, access="read")) as source,
        closing(bridge.texture(size, access="write")) as target,
    ):
        _require_transport(target, bridge.texture_transport)
        mirror = programs.shipped(bridge.context, "round_trip").mirror
        for turn in range(_ROUNDS):
            source.gl.write(sent[turn])
            with bridge.acquire(source, target):
                mirror(bridge.queue, size, None, source.cl, target.cl)
            target.gl.read_into(received[turn])
    expected = np.roll(np.flip(sent, axis=(1, 2)), -1, axis=3)  # the kernel also turns RGBA to GBAR
    return Check.compare("texture", received, expected)


def through_image(bridge: Bridge, kind: ImageKind) -> bool:
    """Return whether a 3D texture, an array or a renderbuffer arrives whole, which no trial covers.

    rusticl on zink shares an array with no error, and with only its first layer right.
    """
    queue, size, suffix = bridge.queue, (13, 9, 5)[: kind.dimensions], _KERNEL_SUFFIXES[kind]
    can_write = kind is not ImageKind.TEXTURE3D or "cl_khr_3d_image_writes" in queue.device.extensions.split()
    from_gl, from_cl = np.random.default_rng(0).integers(256, size=(2, *reversed(size), 4), dtype=np.uint8)
    with closing(bridge.image(kind, size, RGBA8, "read-write")) as image:
        _require_transport(image, bridge.texture_transport)
        kernels = programs.shipped(bridge.context, "image_kinds")
        read, to_write = (memory.upload(queue, (from_cl / 255).astype(np.float32)) for _ in range(2))
        contents = named.contents_of(bridge.calls, image.gl)
        contents.write(from_gl)
        with bridge.acquire(image):
            getattr(kernels, f"read_{suffix}")(queue, size, None, image.cl, read)
            if can_write:
                getattr(kernels, f"write_{suffix}")(queue, size, None, image.cl, to_write)
        reached_gl = contents.read() == (from_cl if can_write else from_gl).tobytes()
    seen_by_kernel = np.rint(255 * memory.download(queue, read, from_gl.shape, np.float32))
    return reached_gl and np.array_equal(seen_by_kernel, from_gl)


def _require_transport(shared: AnyShared, name: str) -> None:
    if shared.transport != name:
        raise MachineError(f"{name} declined the object, which went by {shared.transport} instead")
