"""The offscreen framebuffer that every frame is drawn into, and anti-aliasing for it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable

import moderngl
import numpy as np

from interop.demo.render.view import View
from interop.errors import UsageError
from interop.system import hardware

_PIXEL_BYTES = 70  # what software GL takes for the richest scene, or the encoder beside a GPU
_SAMPLES = 4


def create(gl: moderngl.Context, size: tuple[int, int]) -> moderngl.Framebuffer:
    most = min(gl.info["GL_MAX_RENDERBUFFER_SIZE"], gl.info["GL_MAX_TEXTURE_SIZE"])
    if max(size) > most:
        raise UsageError(f"This GL driver draws at most {most} pixels a side. Choose a smaller size.")
    hardware.require_memory("A picture of {}x{}".format(*size), size[0] * size[1] * _PIXEL_BYTES)
    return gl.framebuffer([gl.texture(size, 4)], gl.depth_renderbuffer(size))


def release(*objects: moderngl.Framebuffer | moderngl.VertexArray | moderngl.Buffer | None) -> None:
    """Release GL objects: a framebuffer with its attachments, and a vertex array with its program."""
    for gl_object in filter(None, objects):
        if isinstance(gl_object, moderngl.Framebuffer):
            for attachment in filter(None, (*gl_object.color_attachments, gl_object.depth_attachment)):
                attachment.release()
        elif isinstance(gl_object, moderngl.VertexArray):
            gl_object.program.release()
        gl_object.release()


class Antialiasing:
    """Draws a scene with multisampling, if its first frame shows that it gains from that and allows it."""

    def __init__(self, gl: moderngl.Context) -> None:
        self._gl = gl
        self._multisampled: moderngl.Framebuffer | None = None
        self._tried: tuple[Callable[[View], None], moderngl.Framebuffer] | None = None

    def draw(self, draw: Callable[[View], None], view: View, wanted: bool | None) -> None:
        """Call a scene's `draw`. If `wanted` is None, only a scene that uses the depth test is multisampled."""
        if self._tried != (draw, view.target):
            self._try(draw, view, wanted)
        elif self._multisampled:
            self._draw_multisampled(draw, view, self._multisampled)
        else:
            draw(view)

    def _try(self, draw: Callable[[View], None], view: View, wanted: bool | None) -> None:
        self.close()
        self._tried = draw, view.target
        view.target.clear()
        draw(view)
        if wanted is None:
            depths = np.frombuffer(view.target.read(components=1, attachment=-1, dtype="f4"), np.float32)
            wanted = bool((depths < 1).any())
        if not wanted or self._gl.max_samples < 2 or self._gl.error != "GL_NO_ERROR":
            return
        self._multisampled = self._create_multisampled(view.target)
        self._multisampled.clear()
        with contextlib.suppress(moderngl.Error):
            self._draw_multisampled(draw, view, self._multisampled)
            if self._gl.error == "GL_NO_ERROR":
                return
        # The scene does something that GL allows only with one sample, such as copying into a texture.
        view.target.use()
        self.close()
        view.target.clear()
        draw(view)

    def _create_multisampled(self, canvas: moderngl.Framebuffer) -> moderngl.Framebuffer:
        """Return a framebuffer that a scene can read as it could the canvas, which GL alone does not allow."""
        gl, samples = self._gl, min(_SAMPLES, self._gl.max_samples)
        colors = gl.renderbuffer(canvas.size, samples=samples)
        target = gl.framebuffer([colors], gl.depth_renderbuffer(canvas.size, samples=samples))

        def resolve_and_read(read: Callable[..., object], *arguments: object, **options: object) -> object:
            gl.copy_framebuffer(canvas, target)
            return read(*arguments, **options)

        for name in ("read", "read_into"):
            setattr(target, name, functools.partial(resolve_and_read, getattr(canvas, name)))
        return target

    def _draw_multisampled(self, draw: Callable[[View], None], view: View, to: moderngl.Framebuffer) -> None:
        to.use()
        draw(dataclasses.replace(view, target=to))
        view.target.use()
        self._gl.copy_framebuffer(view.target, to)

    def close(self) -> None:
        release(self._multisampled)
        self._multisampled = None
