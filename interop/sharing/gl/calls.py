"""The GL calls that moderngl lacks, by their names in the specification."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from ctypes import c_bool, c_char_p, c_int, c_ssize_t, c_uint, c_uint64, c_void_p
from typing import Any

import moderngl

from interop.errors import MachineError, UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl import forks
from interop.sharing.gl.binding import PROTOTYPE, address_of, current_binding
from interop.system import hardware

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "glActiveTexture": (None, c_uint),
    "glAttachShader": (None, c_uint, c_uint),
    "glBindAttribLocation": (None, c_uint, c_uint, c_char_p),
    "glBindBuffer": (None, c_uint, c_uint),
    "glBindFramebuffer": (None, c_uint, c_uint),
    "glBindRenderbuffer": (None, c_uint, c_uint),
    "glBindSampler": (None, c_uint, c_uint),
    "glBindTexture": (None, c_uint, c_uint),
    "glBindVertexArray": (None, c_uint),
    "glBlendFuncSeparate": (None, *[c_uint] * 4),
    "glBlitFramebuffer": (None, *[c_int] * 8, c_uint, c_uint),
    "glBufferStorage": (None, c_uint, c_ssize_t, c_void_p, c_uint),
    "glBufferStorageMemEXT": (None, c_uint, c_ssize_t, c_uint, c_uint64),
    "glCheckFramebufferStatus": (c_uint, c_uint),
    "glColorMaski": (None, c_uint, *[c_bool] * 4),
    "glCopyBufferSubData": (None, c_uint, c_uint, *[c_ssize_t] * 3),
    "glCreateMemoryObjectsEXT": (None, c_int, c_void_p),
    "glDeleteFramebuffers": (None, c_int, c_void_p),
    "glDeleteMemoryObjectsEXT": (None, c_int, c_void_p),
    "glDeleteQueries": (None, c_int, c_void_p),
    "glDetachShader": (None, c_uint, c_uint),
    "glDisable": (None, c_uint),
    "glEnable": (None, c_uint),
    "glFlush": (None,),
    "glFramebufferRenderbuffer": (None, *[c_uint] * 4),
    "glFramebufferTexture": (None, c_uint, c_uint, c_uint, c_int),
    "glGenFramebuffers": (None, c_int, c_void_p),
    "glGenQueries": (None, c_int, c_void_p),
    "glGetAttachedShaders": (None, c_uint, c_int, c_void_p, c_void_p),
    "glGetBufferParameteri64v": (None, c_uint, c_uint, c_void_p),
    "glGetError": (c_uint,),
    "glGetFramebufferAttachmentParameteriv": (None, c_uint, c_uint, c_uint, c_void_p),
    "glGetInteger64v": (None, c_uint, c_void_p),
    "glGetIntegerv": (None, c_uint, c_void_p),
    "glGetNamedRenderbufferParameteriv": (None, c_uint, c_uint, c_void_p),
    "glGetQueryObjectui64v": (None, c_uint, c_uint, c_void_p),
    "glGetRenderbufferParameteriv": (None, c_uint, c_uint, c_void_p),
    "glGetShaderSource": (None, c_uint, c_int, c_void_p, c_void_p),
    "glGetString": (c_char_p, c_uint),
    "glGetTexImage": (None, c_uint, c_int, c_uint, c_uint, c_void_p),
    "glGetTexLevelParameteriv": (None, c_uint, c_int, c_uint, c_void_p),
    "glGetTextureLevelParameteriv": (None, c_uint, c_int, c_uint, c_void_p),
    "glGetUniformBlockIndex": (c_int, c_uint, c_char_p),
    "glGetUniformLocation": (c_int, c_uint, c_char_p),
    "glGetUnsignedBytei_vEXT": (None, c_uint, c_uint, c_void_p),
    "glImportMemoryFdEXT": (None, c_uint, c_uint64, c_uint, c_int),
    "glIsBuffer": (c_bool, c_uint),
    "glIsFramebuffer": (c_bool, c_uint),
    "glIsProgram": (c_bool, c_uint),
    "glIsRenderbuffer": (c_bool, c_uint),
    "glIsTexture": (c_bool, c_uint),
    "glLinkProgram": (None, c_uint),
    "glMapBufferRange": (c_void_p, c_uint, c_ssize_t, c_ssize_t, c_uint),
    "glPixelStorei": (None, c_uint, c_int),
    "glPolygonMode": (None, c_uint, c_uint),
    "glPrimitiveRestartIndex": (None, c_uint),
    "glQueryCounter": (None, c_uint, c_uint),
    "glReadBuffer": (None, c_uint),
    "glReadPixels": (None, c_int, c_int, c_int, c_int, c_uint, c_uint, c_void_p),
    "glTexStorageMem2DEXT": (None, c_uint, c_int, c_uint, c_int, c_int, c_uint, c_uint64),
    "glTexSubImage2D": (None, c_uint, *[c_int] * 5, c_uint, c_uint, c_void_p),
    "glTexSubImage3D": (None, c_uint, *[c_int] * 7, c_uint, c_uint, c_void_p),
    "glUnmapBuffer": (c_bool, c_uint),
    "glUseProgram": (None, c_uint),
    "glViewport": (None, *[c_int] * 4),
}

# Each target, and the query that gives what is bound to it.
_PIXEL_BUFFERS = {
    GL.PIXEL_PACK_BUFFER: GL.PIXEL_PACK_BUFFER_BINDING,
    GL.PIXEL_UNPACK_BUFFER: GL.PIXEL_UNPACK_BUFFER_BINDING,
}
_BUFFERS = {
    GL.ARRAY_BUFFER: GL.ARRAY_BUFFER_BINDING,
    GL.COPY_READ_BUFFER: GL.COPY_READ_BUFFER_BINDING,
    GL.COPY_WRITE_BUFFER: GL.COPY_WRITE_BUFFER_BINDING,
    **_PIXEL_BUFFERS,
}
_FRAMEBUFFERS = {
    GL.READ_FRAMEBUFFER: GL.READ_FRAMEBUFFER_BINDING,
    GL.DRAW_FRAMEBUFFER: GL.DRAW_FRAMEBUFFER_BINDING,
}
_PIXEL_LAYOUT = (
    *(GL.UNPACK_ROW_LENGTH, GL.UNPACK_SKIP_ROWS, GL.UNPACK_SKIP_PIXELS),
    *(GL.PACK_ROW_LENGTH, GL.PACK_SKIP_ROWS, GL.PACK_SKIP_PIXELS),
    *(GL.UNPACK_IMAGE_HEIGHT, GL.UNPACK_SKIP_IMAGES, GL.PACK_IMAGE_HEIGHT, GL.PACK_SKIP_IMAGES),
)
_PIXEL_ALIGNMENT = (GL.UNPACK_ALIGNMENT, GL.PACK_ALIGNMENT)
_CLIP_DISTANCES = range(GL.CLIP_DISTANCE0, GL.CLIP_DISTANCE0 + 8)
_ALTERING_A_BLIT = (GL.SCISSOR_TEST, GL.FRAMEBUFFER_SRGB, GL.RASTERIZER_DISCARD)
_ALTERING_A_DRAW = (*_ALTERING_A_BLIT, GL.BLEND, GL.CULL_FACE, GL.COLOR_LOGIC_OP, *_CLIP_DISTANCES)
_DRAWING_STATE = (
    GL.VIEWPORT,
    GL.COLOR_WRITEMASK,
    GL.POLYGON_MODE,
    GL.CURRENT_PROGRAM,
    GL.VERTEX_ARRAY_BINDING,
)


def is_released(thing: Any) -> bool:
    return type(getattr(thing, "mglo", None)).__name__ == "InvalidObject"


def _stop_collecting(gl: moderngl.Context) -> None:
    gl.gc_mode = None  # type: ignore[assignment]


class Calls:
    """Raw calls into `gl`, which must be current. A function is looked up when first used."""

    def __init__(self, gl: moderngl.Context) -> None:
        forks.starting_drivers()
        forks.keep_in_copies(gl, _stop_collecting)
        self.gl = gl
        # moderngl does not know its context's handle, so the one that is current at first sight is kept.
        if is_released(gl):
            raise UsageError("This GL context has been released.")
        self.binding = current_binding()
        handle = self.binding and self.binding.context
        if not (handle or gl.mglo.info["GL_VERSION"]) or vars(gl).setdefault("_handle", handle) != handle:
            raise UsageError("This GL context is not current in this thread. Make it current first.")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in SIGNATURES:
            raise AttributeError(name)
        if not (address := self.binding and address_of(self.binding.api, name)):
            raise MachineError(f"This GL driver has no {name}.")
        function = PROTOTYPE(*SIGNATURES[name])(address)
        setattr(self, name, function)
        return function

    def is_current(self) -> bool:
        return not is_released(self.gl) and (self.binding is None or self.binding.is_current())

    def integer(self, name: int) -> int:
        return self._integers(name)[0]

    def _integers(self, name: int) -> ctypes.Array[c_int]:
        values = (c_int * 4)()
        self.glGetIntegerv(name, values)
        return values

    @staticmethod
    def queried(function: Callable[..., Any], *arguments: int) -> int:
        value = c_int()
        function(*arguments, ctypes.byref(value))
        return value.value

    def generate(self, function: Callable[..., Any]) -> int:
        name = c_uint()
        function(1, ctypes.byref(name))
        return name.value

    def renders_in_software(self) -> bool:
        """Not through moderngl's `info`, whose many queries need not all be valid in the caller's context."""
        return hardware.is_software_renderer(self.glGetString(GL.RENDERER).decode(errors="replace"))

    def clock_ns(self) -> int:
        """GL's own clock, now."""
        value = c_uint64()
        self.glGetInteger64v(GL.TIMESTAMP, ctypes.byref(value))
        return value.value

    def stamp(self) -> int:
        """A query that notes GL's clock when all commands so far are done."""
        query = self.generate(self.glGenQueries)
        self.glQueryCounter(query, GL.TIMESTAMP)
        return query

    def stamped_ns(self, query: int) -> int:
        """Waits for a stamp, and deletes it."""
        value = c_uint64()
        self.glGetQueryObjectui64v(query, GL.QUERY_RESULT, ctypes.byref(value))
        self.glDeleteQueries(1, ctypes.byref(c_uint(query)))
        return value.value

    def bare_buffer(self, size_bytes: int, cleanup: contextlib.ExitStack) -> moderngl.Buffer:
        """A buffer bound to ARRAY_BUFFER, for other storage to replace its own.

        moderngl's `external_buffer` would need no storage, but its objects are never freed.
        """
        buffer = self.gl.buffer(reserve=size_bytes)
        cleanup.callback(buffer.release)
        self.glBindBuffer(GL.ARRAY_BUFFER, buffer.glo)
        return buffer

    @contextlib.contextmanager
    def state_kept(self) -> Iterator[None]:
        """For creating and transferring objects in someone else's context.

        Inside, pixels move tightly packed and through no pixel buffer. Afterwards the bindings that
        moderngl changes in passing are as they were.
        """
        if self.binding is None:  # an unknown window system: only moderngl can reach GL
            yield
            return
        buffers = {target: self.integer(query) for target, query in _BUFFERS.items()}
        framebuffers = {target: self.integer(query) for target, query in _FRAMEBUFFERS.items()}
        pixel_store = {name: self.integer(name) for name in _PIXEL_LAYOUT + _PIXEL_ALIGNMENT}
        active_unit = self.integer(GL.ACTIVE_TEXTURE)
        scratch_unit = GL.TEXTURE0 + self.gl.default_texture_unit
        self.glActiveTexture(scratch_unit)
        textures = {target: self.integer(query) for target, query in GL.TEXTURE_BINDINGS.items()}
        renderbuffer = self.integer(GL.RENDERBUFFER_BINDING)
        for target in _PIXEL_BUFFERS:
            self.glBindBuffer(target, 0)
        for name in _PIXEL_LAYOUT:
            self.glPixelStorei(name, 0)
        try:
            yield
        finally:
            self.glActiveTexture(scratch_unit)
            for target, value in textures.items():
                self.glBindTexture(target, value if self.glIsTexture(value) else 0)
            self.glBindRenderbuffer(
                GL.RENDERBUFFER, renderbuffer if self.glIsRenderbuffer(renderbuffer) else 0
            )
            self.glActiveTexture(active_unit)
            for name, value in pixel_store.items():
                self.glPixelStorei(name, value)
            for target, value in buffers.items():
                self.glBindBuffer(target, value if self.glIsBuffer(value) else 0)
            for target, value in framebuffers.items():
                self.glBindFramebuffer(target, value)

    @contextlib.contextmanager
    def array_buffer_kept(self) -> Iterator[None]:
        """The part of `state_kept` that reading or writing a moderngl buffer needs."""
        if self.binding is None:
            yield
            return
        buffer = self.integer(GL.ARRAY_BUFFER_BINDING)
        try:
            yield
        finally:
            self.glBindBuffer(GL.ARRAY_BUFFER, buffer if self.glIsBuffer(buffer) else 0)

    @contextlib.contextmanager
    def blending_kept(self) -> Iterator[None]:
        factors = [self.integer(each) for each in GL.BLEND_FACTORS] if self.binding else None
        yield
        if factors:
            self.glBlendFuncSeparate(*factors)

    @contextlib.contextmanager
    def plain_drawing(self, framebuffer: int, size: tuple[int, int]) -> Iterator[None]:
        """For filling a target with no depth or stencil in someone else's context. Use it inside `state_kept`."""
        viewport, mask, polygons, program, array = map(self._integers, _DRAWING_STATE)
        self.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, framebuffer)
        self.glViewport(0, 0, *size)
        self.glColorMaski(0, True, True, True, True)
        self.glPolygonMode(GL.FRONT_AND_BACK, GL.FILL)
        with self.disabled(self._altering_a_draw):
            yield
        self.glViewport(*viewport)
        self.glColorMaski(0, *mask)
        self.glPolygonMode(GL.FRONT_AND_BACK, polygons[0])
        self.glUseProgram(program[0] if self.glIsProgram(program[0]) else 0)
        self.glBindVertexArray(array[0])

    @functools.cached_property
    def _altering_a_draw(self) -> tuple[int, ...]:
        """Asking a core profile about the old capabilities is an error."""
        if self.integer(GL.CONTEXT_PROFILE_MASK) & GL.CONTEXT_CORE_PROFILE_BIT:
            return _ALTERING_A_DRAW
        return (*_ALTERING_A_DRAW, GL.ALPHA_TEST, GL.POLYGON_STIPPLE)

    @contextlib.contextmanager
    def disabled(self, capabilities: tuple[int, ...]) -> Iterator[None]:
        enabled = list(filter(self.integer, capabilities))
        for each in enabled:
            self.glDisable(each)
        yield
        for each in enabled:
            self.glEnable(each)

    def texture_size(self, target: int, level: int = 0) -> tuple[int, ...]:
        """Of the texture that is bound, as GL has it now. Zeros for a level that does not exist."""
        sides = GL.TEXTURE_WIDTH, GL.TEXTURE_HEIGHT, GL.TEXTURE_DEPTH
        asked = sides[:2] if target == GL.TEXTURE_2D else sides
        return tuple(self.queried(self.glGetTexLevelParameteriv, target, level, side) for side in asked)

    def blit(self, source: int, size: tuple[int, int], target: int, box: tuple[int, int, int, int]) -> None:
        """Scale one framebuffer, of `size`, into the box (x, y, width, height) of another, both by GL name."""
        x, y, width, height = box
        self.glBindFramebuffer(GL.READ_FRAMEBUFFER, source)
        self.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, target)
        if source:  # moderngl leaves it at whichever attachment was read last
            self.glReadBuffer(GL.COLOR_ATTACHMENT0)
        sampling = moderngl.NEAREST if size == (width, height) else moderngl.LINEAR
        with self.disabled(_ALTERING_A_BLIT):
            self.glBlitFramebuffer(0, 0, *size, x, y, x + width, y + height, GL.COLOR_BUFFER_BIT, sampling)

    def gpu(self) -> hardware.Gpu | None:
        """The GPU that renders; None for a software renderer."""
        renderer = self.gl.info["GL_RENDERER"]
        if hardware.is_software_renderer(renderer):
            return None
        vendor = hardware.vendor_in(f"{self.gl.info['GL_VENDOR']} {renderer}")
        return hardware.gpu_with_uuid(vendor, self.device_uuid())

    def device_uuid(self) -> str:
        if not self.binding or "GL_EXT_memory_object" not in self.gl.extensions:
            return ""
        uuid = ctypes.create_string_buffer(16)
        self.glGetUnsignedBytei_vEXT(GL.DEVICE_UUID_EXT, 0, uuid)
        return uuid.raw.hex()
