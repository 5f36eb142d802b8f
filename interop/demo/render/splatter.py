"""The base of the renderers in which OpenCL draws points and finishes the picture, which leaves GL only a copy."""

from __future__ import annotations

import moderngl
import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.render import canvas
from interop.demo.render.splat import Splats
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs, quirks

_WIDEST_VECTOR = 16
_GROUP = 256
_BANDS_PER_CORE = 4  # more share the work out better, but each looks through all the points


def uses_bands(device: cl.Device) -> bool:
    """Return whether light is added up in bands of rows (kernels/bands.cl), or with atomics as on a GPU."""
    return quirks.computes_in_host_memory(device)


def vector_width(device: cl.Device) -> int:
    return _WIDEST_VECTOR // 2 if quirks.breaks_wide_vectors(device) else _WIDEST_VECTOR


class Splatter:
    """`positions` holds a float4 a point, `light` a float4 a pixel, and `shared` the picture in RGBA8.

    The rows of both pictures are `stride` pixels long.
    """

    name = "splat"

    def __init__(self, bridge: Bridge, program: programs.Program, count: int) -> None:
        self._bridge, self.queue, self.program, self.count = bridge, bridge.queue, program, count
        self.in_bands = uses_bands(bridge.device)
        self.positions = memory.allocate(self.queue, count * 16)
        self._framebuffer: moderngl.Framebuffer | None = None

    def resize(self, size: tuple[int, int]) -> None:
        self.close()
        bridge, (width, height) = self._bridge, size
        self.stride = memory.round_up(width, _WIDEST_VECTOR) + _WIDEST_VECTOR if self.in_bands else width
        pixels = self.stride * height
        memory.require_room(bridge.device, "pixels", pixels, largest_bytes=16, total_bytes=48, host_bytes=32)
        self.light = memory.allocate(self.queue, pixels * 16)
        # Not a texture, since every transport shares a buffer with no copy.
        self.shared = bridge.buffer(pixels * 4, access="write")
        self._texture = bridge.gl.texture((self.stride, height), 4)
        self._framebuffer = bridge.gl.framebuffer([self._texture])
        if self.in_bands:
            self._rows = memory.allocate(self.queue, self.count * 4)
        else:
            self._atomics = Splats(bridge, self.program, size, self.light)

    def _paint_bands(self, view: View, points: tuple[object, ...], *settings: object) -> None:
        """Run the program's `find_rows` on `points`, and then its `splat`, which takes `settings` too."""
        common = self._rows, np.array(view.size, np.int32), view.matrix, np.uint32(self.count), *points
        self.program.find_rows(self.queue, (memory.round_up(self.count, _GROUP),), (_GROUP,), *common)
        bands = min(_BANDS_PER_CORE * self.queue.device.max_compute_units, view.size[1])
        self.program.splat(self.queue, (bands,), (1,), self.light, np.int32(self.stride), *common, *settings)

    def draw(self, view: View) -> None:
        assert self._framebuffer
        self._texture.write(self.shared.gl)
        self._bridge.gl.copy_framebuffer(view.target, self._framebuffer)  # as much as the target has room for

    def read_positions(self) -> NDArray[np.float32]:
        return memory.download(self.queue, self.positions, (self.count, 4), np.float32)

    def close(self) -> None:
        if self._framebuffer:
            self.shared.close()
            canvas.release(self._framebuffer)
            self._framebuffer = None
