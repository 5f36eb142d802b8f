"""The trial itself: patterns that a kernel wrote must reach GL, and GL's must reach the kernel."""

import contextlib
from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyopencl as cl

from interop.compute import devices, programs
from interop.errors import InteropError, MachineError
from interop.graphics.calls import Calls
from interop.graphics.display import Display
from interop.results.checks import Check
from interop.sharing.connection import Connection
from interop.sharing.plan import Plan
from interop.sharing.shared import AnyShared, SharedBuffer, SharedTexture
from interop.sharing.trials import BuffersTried, NotStarted, Request, Started, TexturesTried, Tried
from interop.system import workers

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


def _result(trip: Callable[[Sharing], Check], bridge: Sharing) -> tuple[str, bool]:
    """Why it failed, if it did, and whether that is because it came back wrong."""
    try:
        check = trip(bridge)
    except (InteropError, cl.Error) as error:
        return " ".join(str(error).split())[:300], False
    if check.passed:
        return "", False
    return f"a round trip came back wrong ({check.detail})", True


def attempt(calls: Calls, device: cl.Device, name: str, report: Callable[[Tried], None]) -> None:
    """Report on buffers before trying textures, so that a crash costs only what is left."""
    try:
        connection = Connection(calls, Plan(device, name, name, strict=True, strict_textures=True))
    except (InteropError, cl.Error) as error:
        report(BuffersTried(str(error)))
        report(TexturesTried(str(error)))
        return
    with connection:
        report(BuffersTried(*_result(through_buffer, connection)))
        report(TexturesTried(*_result(through_texture, connection)))


def main() -> None:
    with workers.serving(Request) as (request, reply):
        if not request.gl_first:
            devices.all_devices()
        try:
            display = Display(request.display, egl_window=request.egl_window, egl_index=request.egl_index)
        except MachineError as error:
            reply(NotStarted(str(error)))
            return
        with display:
            if (renderer := display.gl.info["GL_RENDERER"]) != request.renderer:
                reply(NotStarted(f"its GL landed on {renderer}"))
                return
            reply(Started())
            device = devices.all_devices()[request.device]
            attempt(Calls(display.gl), device, request.transport, reply)


if __name__ == "__main__":
    main()
