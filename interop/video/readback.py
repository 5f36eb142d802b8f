"""Reading frames from GL through a pixel buffer, so that the transfer can run beside other work."""

import contextlib

import moderngl

from interop.graphics.calls import DRAW_FRAMEBUFFER, Calls
from interop.video import nv12
from interop.video.settings import Layout, frame_bytes

_SAMPLE_BUFFERS = 0x80A8


class Readback:
    def __init__(self, gl: moderngl.Context, size: tuple[int, int]) -> None:
        self._gl, self._size = gl, size
        self._calls = Calls(gl)
        self._resources = contextlib.ExitStack()
        self._resolved: moderngl.Framebuffer | None = None
        self.pending = False
        with self._calls.state_kept():
            self._converter = (
                nv12.Converter(self._calls, size, self._resources) if nv12.pays(self._calls) else None
            )
            self.layout: Layout = "nv12" if self._converter else "rgb0"
            self._pixels = gl.buffer(reserve=frame_bytes(size, self.layout), dynamic=True)
        self._resources.callback(self._pixels.release)

    @property
    def reachable(self) -> bool:
        return self._calls.is_current()

    def start(self, framebuffer: moderngl.Framebuffer) -> None:
        with self._calls.state_kept():
            if self._converter:
                self._converter.convert(framebuffer).read_into(self._pixels, components=2)
            else:
                source = self._resolve(framebuffer) if self._is_multisampled(framebuffer) else framebuffer
                source.read_into(self._pixels, viewport=(0, 0, *self._size), components=4)
        if self._calls.binding:
            self._calls.glFlush()
        self.pending = True

    def collect(self, frame: bytearray) -> None:
        with self._calls.state_kept():
            self._pixels.read_into(frame)
        self.pending = False

    def _is_multisampled(self, framebuffer: moderngl.Framebuffer) -> bool:
        if framebuffer.glo or self._calls.binding is None:
            return framebuffer.samples > 0
        self._calls.glBindFramebuffer(DRAW_FRAMEBUFFER, 0)  # moderngl does not know a window's samples
        return self._calls.integer(_SAMPLE_BUFFERS) > 0

    def _resolve(self, framebuffer: moderngl.Framebuffer) -> moderngl.Framebuffer:
        if self._resolved is None:
            colour = self._gl.renderbuffer(self._size)
            self._resolved = self._gl.framebuffer([colour])
            self._resources.callback(colour.release)
            self._resources.callback(self._resolved.release)
        self._calls.blit(framebuffer.glo, self._size, self._resolved.glo, (0, 0, *self._size))
        return self._resolved

    def close(self) -> None:
        if self.reachable:
            self._resources.close()
