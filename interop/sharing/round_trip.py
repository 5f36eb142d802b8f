"""The trial itself: patterns that a kernel wrote must reach GL, and GL's must reach the kernel."""

import contextlib
from typing import Protocol

import numpy as np
import pyopencl as cl

from interop.errors import MachineError
from interop.sharing.checks import Check
from interop.sharing.cl import programs
from interop.sharing.shared import AnyShared, SharedBuffer, SharedTexture

_ROUNDS = 3  # a transport that only copies when an object is made would pass the first


class Sharing(Protocol):
    """A `Bridge`, or the connection that a trial makes before there can be one."""

    @property
    def queue(self) -> cl.CommandQueue: ...
    @property
    def transport(self) -> str: ...
    @property
    def texture_transport(self) -> str: ...
    def buffer(self, size_bytes: int) -> SharedBuffer: ...
    def texture(self, size: tuple[int, int], *, access: str) -> SharedTexture: ...
    def acquire(self, *objects: AnyShared) -> contextlib.AbstractContextManager[None]: ...


def through_buffer(bridge: Sharing, count: int = 4099) -> Check:
    scramble = programs.shipped(bridge.queue.context, "round_trip").scramble
    random = np.random.default_rng(0)
    given = random.integers(2**32, size=(_ROUNDS, count), dtype=np.uint32)
    got = np.zeros_like(given)
    with contextlib.closing(bridge.buffer(count * 4)) as shared:
        _require_transport(shared, bridge.transport)
        for turn in range(_ROUNDS):
            shared.gl.write(given[turn])
            with bridge.acquire(shared):
                scramble(bridge.queue, (count,), None, shared.cl)
            shared.gl.read_into(got[turn])
    return Check.compare("buffer", got, given * 3 + np.arange(count, dtype=np.uint32))


def through_texture(bridge: Sharing, size: tuple[int, int] = (131, 67)) -> Check:
    width, height = size
    given = np.random.default_rng(0).integers(256, size=(_ROUNDS, height, width, 4), dtype=np.uint8)
    got = np.zeros_like(given)
    with (
        contextlib.closing(bridge.texture(size, access="read")) as source,
        contextlib.closing(bridge.texture(size, access="write")) as target,
    ):
        _require_transport(target, bridge.texture_transport)
        mirror = programs.shipped(bridge.queue.context, "round_trip").mirror
        for turn in range(_ROUNDS):
            source.gl.write(given[turn])
            with bridge.acquire(source, target):
                mirror(bridge.queue, size, None, source.cl, target.cl)
            target.gl.read_into(got[turn])
    mirrored = np.flip(given, axis=(1, 2))
    return Check.compare("texture", got, np.roll(mirrored, -1, axis=3))  # the kernel also turns RGBA to GBAR


def _require_transport(shared: AnyShared, name: str) -> None:
    if shared.transport != name:
        raise MachineError(f"{name} declined the object, which went by {shared.transport} instead")
