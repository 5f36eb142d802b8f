"""The offscreen picture that every frame is drawn into, whether it is then shown, recorded or both."""

import moderngl

from interop.errors import UsageError
from interop.system import hardware

_PIXEL_BYTES = 70  # what software GL takes for the richest scene, or the encoder beside a GPU


def create(gl: moderngl.Context, size: tuple[int, int]) -> moderngl.Framebuffer:
    most = min(gl.info["GL_MAX_RENDERBUFFER_SIZE"], gl.info["GL_MAX_TEXTURE_SIZE"])
    if max(size) > most:
        raise UsageError(f"This GL driver draws at most {most} pixels a side. Choose a smaller size.")
    hardware.require_memory("A picture of {}x{}".format(*size), size[0] * size[1] * _PIXEL_BYTES)
    return gl.framebuffer([gl.renderbuffer(size)], gl.depth_renderbuffer(size))


def release(canvas: moderngl.Framebuffer) -> None:
    for part in (*canvas.color_attachments, canvas.depth_attachment, canvas):
        if part:
            part.release()
