"""Converting frames to the encoder's own format in GL, which leaves three eighths of the bytes to move."""

import contextlib

import moderngl

from interop.sharing.gl import enums as GL
from interop.sharing.gl import shaders
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.framebuffers import Target


def pays(calls: Calls) -> bool:
    """ffmpeg converts more quickly than software GL does."""
    return calls.binding is not None and not calls.renders_in_software()


class Converter:
    """Make and use it inside `Calls.state_kept`."""

    def __init__(self, calls: Calls, size: tuple[int, int], cleanup: contextlib.ExitStack) -> None:
        self._calls, gl = calls, calls.gl
        self._converted = Target(calls, (size[0] // 2, size[1] * 3 // 2), components=2)
        with calls.plain_drawing(self._converted.framebuffer, self._converted.size):
            self._array = gl.vertex_array(shaders.shipped(gl, "nv12"), [])
            shaders.set_uniforms(self._array.program, picture=gl.default_texture_unit)
        for part in (self._converted, self._array.program, self._array):
            cleanup.callback(part.release)

    def convert(self, picture: moderngl.Texture) -> Target:
        """The picture must be clamped at its edges."""
        calls, unit = self._calls, self._calls.gl.default_texture_unit
        picture.use(unit)
        sampler = calls.integer(GL.SAMPLER_BINDING)
        calls.glBindSampler(unit, 0)
        with calls.plain_drawing(self._converted.framebuffer, self._converted.size):
            self._array.render(vertices=3)
        calls.glBindSampler(unit, sampler)
        return self._converted
