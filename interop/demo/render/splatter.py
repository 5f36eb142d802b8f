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
from interop.sharing.gl import enums as GL

_WIDEST_VECTOR = 16
_GROUP = 256
_BANDS_PER_CORE = 4  # more share the work out better, but each looks through all the points


def uses_bands(device: cl.Device) -> bool:
    """Return whether light is added up in bands of rows (kernels/bands.cl), or with atomics as on a GPU."""
    return quirks.suits_cpu_kernels(device)


def vector_width(device: cl.Device) -> int:
    return _WIDEST_VECTOR // 2 if quirks.breaks_wide_vectors(device) else _WIDEST_VECTOR


class Layer:
    """The light that a program's `splat` adds up from `count` points: a float4 a pixel, in rows `stride` long."""

    def __init__(self, bridge: Bridge, program: programs.Program, count: int) -> None:
        self._bridge, self.queue, self.program, self.count = bridge, bridge.queue, program, count
        self.in_bands = uses_bands(bridge.device)

    def resize(self, size: tuple[int, int]) -> None:
        self.size, (width, height), device = size, size, self._bridge.device
        self.stride = memory.round_up(width, _WIDEST_VECTOR) + _WIDEST_VECTOR if self.in_bands else width
        pixels = self.stride * height
        memory.require_room(device, "pixels", pixels, largest_bytes=16, total_bytes=48, host_bytes=32)
        self.light = memory.allocate(self.queue, pixels * 16)
        if self.in_bands:
            self._rows = memory.allocate(self.queue, memory.round_up(self.count, _GROUP) * 4)
        else:
            self.atomics = Splats(self._bridge, self.program, size, self.light)

    def paint_bands(self, view: View, points: tuple[object, ...], *settings: object) -> None:
        """Run the program's `find_rows` on `points`, and then its `splat`, which takes `settings` too."""
        common = self._rows, np.array(self.size, np.int32), view.matrix, np.uint32(self.count), *points
        self.program.find_rows(self.queue, (memory.round_up(self.count, _GROUP),), (_GROUP,), *common)
        bands = min(_BANDS_PER_CORE * self.queue.device.max_compute_units, self.size[1])
        self.program.splat(self.queue, (bands,), (1,), self.light, np.int32(self.stride), *common, *settings)


class Splatter(Layer):
    """`positions` holds a float4 a point, and `shared` the finished picture in RGBA8, with the light's stride."""

    name = "splat"

    def __init__(self, bridge: Bridge, program: programs.Program, count: int) -> None:
        super().__init__(bridge, program, count)
        self.positions = memory.allocate(self.queue, count * 16)
        self._framebuffer: moderngl.Framebuffer | None = None

    def resize(self, size: tuple[int, int]) -> None:
        self.close()
        super().resize(size)
        bridge, height = self._bridge, size[1]
        # Not a texture, since every transport shares a buffer with no copy.
        self.shared = bridge.buffer(self.stride * height * 4, access="write")
        self._texture = bridge.gl.texture((self.stride, height), 4)
        self._framebuffer = bridge.gl.framebuffer([self._texture])

    def draw(self, view: View) -> None:
        assert self._framebuffer
        colors = view.target.color_attachments[0]
        # A measured scene keeps the second copy, which baselines hold.
        if view.for_audience and isinstance(colors, moderngl.Texture):
            self._bridge.calls.glPixelStorei(GL.UNPACK_ROW_LENGTH, self.stride)
            colors.write(self.shared.gl)
            self._bridge.calls.glPixelStorei(GL.UNPACK_ROW_LENGTH, 0)
        else:
            self._texture.write(self.shared.gl)
            self._bridge.gl.copy_framebuffer(view.target, self._framebuffer)  # as much as it has room for

    def read_positions(self) -> NDArray[np.float32]:
        return memory.download(self.queue, self.positions, (self.count, 4), np.float32)

    def close(self) -> None:
        if self._framebuffer:
            self.shared.close()
            canvas.release(self._framebuffer)
            self._framebuffer = None
