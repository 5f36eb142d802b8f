"""The trial itself: patterns that a kernel wrote must reach GL, and GL's must reach the kernel."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

from interop.compute import devices
from interop.errors import InteropError, MachineError
from interop.graphics.calls import Calls
from interop.graphics.display import Display
from interop.results.checks import Check
from interop.sharing.bridge import Bridge
from interop.sharing.plan import Plan
from interop.sharing.shared import Shared
from interop.sharing.trials import WRONG
from interop.system import sources, workers

_ROUNDS = 3  # a transport that only copies when an object is made would pass the first


def through_buffer(bridge: Bridge, count: int = 4099) -> Check:
    scramble = bridge.program(sources.kernel("round_trip")).scramble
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


def through_texture(bridge: Bridge, size: tuple[int, int] = (131, 67)) -> Check:
    given = np.random.default_rng(0).integers(256, size=(_ROUNDS, *size[::-1], 4), dtype=np.uint8)
    got = np.zeros_like(given)
    with (
        contextlib.closing(bridge.texture(size, access="read")) as source,
        contextlib.closing(bridge.texture(size, access="write")) as target,
    ):
        _require_transport(target, bridge.texture_transport)
        mirror = bridge.program(sources.kernel("round_trip")).mirror
        for turn in range(_ROUNDS):
            source.gl.write(given[turn])
            with bridge.acquire(source, target):
                mirror(bridge.queue, size, None, source.cl, target.cl)
            target.gl.read_into(got[turn])
    return Check.compare("texture", got, given[:, ::-1, ::-1][..., [1, 2, 3, 0]])


def _require_transport(shared: Shared[Any, Any], name: str) -> None:
    if shared.transport != name:
        raise MachineError(shared._fallback_reason)


def _failure(trip: Callable[[Bridge], Check], bridge: Bridge) -> str:
    try:
        check = trip(bridge)
    except (InteropError, cl.Error) as error:
        return " ".join(str(error).split())[:300]
    return "" if check.passed else f"{WRONG} ({check.detail})"


def attempt(calls: Calls, device: cl.Device, name: str, report: Callable[[dict[str, str]], None]) -> None:
    """Report on buffers before trying textures, so that a crash costs only what is left."""
    try:
        bridge = Bridge(calls, Plan(device, name, name))
    except (InteropError, cl.Error) as error:
        report({"buffers": str(error), "textures": str(error)})
        return
    with bridge:
        report({"buffers": _failure(through_buffer, bridge)})
        report({"textures": _failure(through_texture, bridge)})


def main() -> None:
    with workers.serving(dict[str, Any]) as (request, reply):
        if not request["gl_first"]:
            devices.all_devices()
        try:
            display = Display(
                request["display"], egl_window=request["egl_window"], egl_index=request["egl_index"]
            )
        except MachineError as error:
            reply({"reason": str(error)})
            return
        with display:
            if (renderer := display.gl.info["GL_RENDERER"]) != request["renderer"]:
                reply({"reason": f"its GL landed on {renderer}"})
                return
            reply({"started": True})
            device = devices.all_devices()[request["device"]]
            attempt(Calls(display.gl), device, request["transport"], reply)


if __name__ == "__main__":
    main()
