"""Converting frames to the encoder's own format in GL, which leaves three eighths of the bytes to move."""

import contextlib

import moderngl

from interop.graphics import shaders
from interop.graphics.calls import Calls


def pays(calls: Calls) -> bool:
    """ffmpeg converts more quickly than software GL does."""
    return calls.binding is not None and calls.gpu() is not None


class Converter:
    """Make and use it inside `Calls.state_kept`."""

    def __init__(self, calls: Calls, size: tuple[int, int], cleanup: contextlib.ExitStack) -> None:
        self._calls, self._size, gl = calls, size, calls.gl
        self._picture = gl.texture(size, 4)
        self._picture.repeat_x = self._picture.repeat_y = False
        pairs = gl.renderbuffer((size[0] // 2, size[1] * 3 // 2), 2)
        self._copy, self._converted = gl.framebuffer([self._picture]), gl.framebuffer([pairs])
        with calls.plain_drawing(self._converted):
            self._array = gl.vertex_array(shaders.shipped(gl, "nv12"), [])
            shaders.set_uniforms(self._array.program, picture=gl.default_texture_unit)
        for part in (self._picture, pairs, self._copy, self._converted, self._array.program, self._array):
            cleanup.callback(part.release)

    def convert(self, framebuffer: moderngl.Framebuffer) -> moderngl.Framebuffer:
        calls, size = self._calls, self._size
        calls.blit(framebuffer.glo, size, self._copy.glo, (0, 0, *size))
        self._picture.use(calls.gl.default_texture_unit)
        with calls.plain_drawing(self._converted):
            self._array.render(vertices=3)
        return self._converted
