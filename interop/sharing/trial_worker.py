"""The worker that makes a trial's round trips, and reports on each."""

from collections.abc import Callable

import pyopencl as cl

from interop.errors import InteropError, MachineError
from interop.sharing.checks import Check
from interop.sharing.cl import devices
from interop.sharing.connection import Connection
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import Display
from interop.sharing.plan import Plan
from interop.sharing.round_trip import Sharing, through_buffer, through_texture
from interop.sharing.trials import BuffersTried, NotStarted, Request, Started, TexturesTried, Tried
from interop.system.channel import Channel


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


def main(channel: Channel) -> None:
    request = channel.receive(Request)
    if not request.gl_first:
        devices.all_devices()
    try:
        display = Display(request.display, egl_window=request.egl_window, egl_index=request.egl_index)
    except MachineError as error:
        channel.send(NotStarted(str(error)))
        return
    with display:
        if (renderer := display.gl.info["GL_RENDERER"]) != request.renderer:
            channel.send(NotStarted(f"its GL landed on {renderer}"))
            return
        channel.send(Started())
        device = devices.all_devices()[request.device]
        attempt(Calls(display.gl), device, request.transport, channel.send)
