"""Reading a caller's framebuffer, and making simple ones of our own. Use all of this inside `Calls.state_kept`.

moderngl knows little of a toolkit's framebuffer, and nothing of what has happened to it since. Its methods also
bind the framebuffer that it saw last, which the toolkit may have deleted.

Nothing here calls glGetError, which would take the caller's pending errors. Whatever would make GL refuse a
read is checked beforehand.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import moderngl

from interop.errors import UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl.binding import current_binding
from interop.sharing.gl.calls import Calls

_NO_WINDOW = (
    "This GL context has no window to read. Pass the framebuffer that you draw in: "
    "in a QOpenGLWidget, gl.detect_framebuffer()."
)


@dataclass(frozen=True)
class ColorBuffer:
    """A window's picture, or a framebuffer object's first colour attachment."""

    framebuffer: int
    size: tuple[int, int]
    internal_format: int = GL.RGBA8
    multisampled: bool = False


class RenderTarget:
    """A texture, and a framebuffer that draws into it."""

    def __init__(
        self,
        calls: Calls,
        size: tuple[int, int],
        components: int = 4,
        internal_format: int | None = None,
        dtype: str = "f1",
    ) -> None:
        self._calls, self.size, self.internal_format = calls, size, internal_format
        self.texture = calls.gl.texture(size, components, dtype=dtype, internal_format=internal_format)
        self.framebuffer = calls.generate(calls.glGenFramebuffers)
        calls.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, self.framebuffer)
        calls.glFramebufferTexture(GL.DRAW_FRAMEBUFFER, GL.COLOR_ATTACHMENT0, self.texture.glo, 0)

    def release(self) -> None:
        self._calls.delete(self._calls.glDeleteFramebuffers, self.framebuffer)
        self.texture.release()


def largest_box(size: tuple[int, int], within: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the x, y, width and height of a picture that is centred and scaled to fit, keeping its shape."""
    scale = min(within[0] / size[0], within[1] / size[1])
    width, height = round(size[0] * scale), round(size[1] * scale)
    return (within[0] - width) // 2, (within[1] - height) // 2, width, height


@contextlib.contextmanager
def reading(
    calls: Calls, framebuffer: moderngl.Framebuffer, expected_size: tuple[int, int]
) -> Iterator[ColorBuffer]:
    """Make a framebuffer's colour buffer its read buffer for the block, or raise if it cannot be read."""
    name = framebuffer.glo
    if name and not calls.glIsFramebuffer(name):
        raise UsageError(
            "This framebuffer has been deleted, as a toolkit's is when its window is resized. "
            "Call gl.detect_framebuffer() for each frame."
        )
    calls.glBindFramebuffer(GL.FRAMEBUFFER, name)  # for drawing too: GL tells the samples of that one only
    if calls.glCheckFramebufferStatus(GL.FRAMEBUFFER) != GL.FRAMEBUFFER_COMPLETE:
        raise UsageError("This framebuffer is incomplete, so GL cannot read it." if name else _NO_WINDOW)
    multisampled = calls.integer(GL.SAMPLE_BUFFERS) > 0
    if name:
        size, internal_format = _attached_image(calls) or (framebuffer.size, GL.RGBA8)
        read_buffer = GL.COLOR_ATTACHMENT0
    else:
        size, internal_format = _window_size(framebuffer, expected_size), GL.RGBA8
        read_buffer = GL.BACK if calls.integer(GL.DOUBLEBUFFER) else GL.FRONT
    previous_read_buffer = calls.integer(GL.READ_BUFFER)
    calls.glReadBuffer(read_buffer)
    try:
        yield ColorBuffer(name, size, internal_format, multisampled)
    finally:
        calls.glBindFramebuffer(GL.READ_FRAMEBUFFER, name)
        calls.glReadBuffer(previous_read_buffer)


def _window_size(screen: moderngl.Framebuffer, expected: tuple[int, int]) -> tuple[int, int]:
    binding = current_binding()  # its surface may have changed since the first frame
    assert binding
    size = binding.surface_size_pixels()
    # A toolkit that draws offscreen makes its context current on one pixel, or on nothing.
    if size == (1, 1) or binding.is_surfaceless:
        raise UsageError(_NO_WINDOW)
    if size:
        return size
    # A viewport that reaches further than expected is the one sign left of a HiDPI window.
    x, y, width, height = screen.viewport
    return max(expected[0], x + width), max(expected[1], y + height)


def _attached_image(calls: Calls) -> tuple[tuple[int, int], int] | None:
    """Return the size and internal format of the bound framebuffer's first colour attachment, if GL knows."""

    def attachment(parameter: int) -> int:
        query = calls.glGetFramebufferAttachmentParameteriv
        return calls.query(query, GL.READ_FRAMEBUFFER, GL.COLOR_ATTACHMENT0, parameter)

    kind = attachment(GL.FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE)
    if kind == GL.NONE:
        raise UsageError("This framebuffer has no first colour attachment, so it holds no picture.")
    if attachment(GL.FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE) in (GL.INT, GL.UNSIGNED_INT):
        raise UsageError("This framebuffer holds integers, not colours. Draw it into one of f1, f2 or f4.")
    # Without this, a texture can be asked only through its target, which GL does not tell.
    if "GL_ARB_direct_state_access" not in calls.gl.extensions:
        return None
    name = attachment(GL.FRAMEBUFFER_ATTACHMENT_OBJECT_NAME)
    if kind == GL.RENDERBUFFER and calls.glIsRenderbuffer(name):
        width, height, internal_format = (
            calls.query(calls.glGetNamedRenderbufferParameteriv, name, parameter)
            for parameter in (GL.RENDERBUFFER_WIDTH, GL.RENDERBUFFER_HEIGHT, GL.RENDERBUFFER_INTERNAL_FORMAT)
        )
    elif kind == GL.TEXTURE and calls.glIsTexture(name):
        level = attachment(GL.FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL)
        width, height, internal_format = (
            calls.query(calls.glGetTextureLevelParameteriv, name, level, parameter)
            for parameter in (GL.TEXTURE_WIDTH, GL.TEXTURE_HEIGHT, GL.TEXTURE_INTERNAL_FORMAT)
        )
    else:  # deleted, and alive only as an attachment
        return None
    return (width, height), internal_format
