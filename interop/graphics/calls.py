"""The GL calls that moderngl lacks, by their names in the specification."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from ctypes import c_bool, c_char_p, c_int, c_ssize_t, c_uint, c_uint64, c_void_p
from typing import Any

import moderngl

from interop import hardware
from interop.errors import MachineError, UsageError
from interop.graphics.binding import PROTOTYPE, address_of, current_binding

ARRAY_BUFFER = 0x8892
TEXTURE_2D = 0x0DE1
READ_FRAMEBUFFER = 0x8CA8
DRAW_FRAMEBUFFER = 0x8CA9

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "glActiveTexture": (None, c_uint),
    "glAttachShader": (None, c_uint, c_uint),
    "glBindAttribLocation": (None, c_uint, c_uint, c_char_p),
    "glBindBuffer": (None, c_uint, c_uint),
    "glBindFramebuffer": (None, c_uint, c_uint),
    "glBindTexture": (None, c_uint, c_uint),
    "glBindVertexArray": (None, c_uint),
    "glBlitFramebuffer": (None, *[c_int] * 8, c_uint, c_uint),
    "glBufferStorage": (None, c_uint, c_ssize_t, c_void_p, c_uint),
    "glBufferStorageMemEXT": (None, c_uint, c_ssize_t, c_uint, c_uint64),
    "glColorMaski": (None, c_uint, *[c_bool] * 4),
    "glCreateMemoryObjectsEXT": (None, c_int, c_void_p),
    "glDeleteMemoryObjectsEXT": (None, c_int, c_void_p),
    "glDeleteQueries": (None, c_int, c_void_p),
    "glDetachShader": (None, c_uint, c_uint),
    "glDisable": (None, c_uint),
    "glEnable": (None, c_uint),
    "glFlush": (None,),
    "glGenQueries": (None, c_int, c_void_p),
    "glGetAttachedShaders": (None, c_uint, c_int, c_void_p, c_void_p),
    "glGetInteger64v": (None, c_uint, c_void_p),
    "glGetIntegerv": (None, c_uint, c_void_p),
    "glGetQueryObjectui64v": (None, c_uint, c_uint, c_void_p),
    "glGetTexLevelParameteriv": (None, c_uint, c_int, c_uint, c_void_p),
    "glGetUniformBlockIndex": (c_int, c_uint, c_char_p),
    "glGetUniformLocation": (c_int, c_uint, c_char_p),
    "glGetUnsignedBytei_vEXT": (None, c_uint, c_uint, c_void_p),
    "glImportMemoryFdEXT": (None, c_uint, c_uint64, c_uint, c_int),
    "glIsBuffer": (c_bool, c_uint),
    "glIsProgram": (c_bool, c_uint),
    "glIsTexture": (c_bool, c_uint),
    "glLinkProgram": (None, c_uint),
    "glMapBufferRange": (c_void_p, c_uint, c_ssize_t, c_ssize_t, c_uint),
    "glPixelStorei": (None, c_uint, c_int),
    "glPolygonMode": (None, c_uint, c_uint),
    "glQueryCounter": (None, c_uint, c_uint),
    "glReadBuffer": (None, c_uint),
    "glTexStorageMem2DEXT": (None, c_uint, c_int, c_uint, c_int, c_int, c_uint, c_uint64),
    "glUseProgram": (None, c_uint),
    "glViewport": (None, *[c_int] * 4),
}

# Each target, and the query that gives what is bound to it.
_PIXEL_BUFFERS = {0x88EB: 0x88ED, 0x88EC: 0x88EF}
_BUFFERS = {ARRAY_BUFFER: 0x8894, 0x8F36: 0x8F36, 0x8F37: 0x8F37, **_PIXEL_BUFFERS}  # array, copy, pixel
_FRAMEBUFFERS = {READ_FRAMEBUFFER: 0x8CAA, DRAW_FRAMEBUFFER: 0x8CA6}
_PIXEL_LAYOUT = (0x0CF2, 0x0CF3, 0x0CF4, 0x0D02, 0x0D03, 0x0D04)  # row length and skips, unpack and pack
_PIXEL_ALIGNMENT = (0x0CF5, 0x0D05)
_ACTIVE_TEXTURE, _TEXTURE0, _TEXTURE_BINDING_2D = 0x84E0, 0x84C0, 0x8069
_TEXTURE_WIDTH, _TEXTURE_HEIGHT = 0x1000, 0x1001
_COLOR_BUFFER_BIT, _COLOR_ATTACHMENT0, _DEVICE_UUID = 0x4000, 0x8CE0, 0x9597
_ALTERING_A_BLIT = (0x0C11, 0x8DB9, 0x8C89)  # scissor, sRGB, rasteriser discard
_ALTERING_A_DRAW = (
    *_ALTERING_A_BLIT,
    0x0BE2,
    0x0B44,
    0x0BF2,
    *range(0x3000, 0x3008),
)  # blend, cull, logic, clip
_DRAWING_STATE = (
    0x0BA2,
    0x0C23,
    0x0B40,
    0x8B8D,
    0x85B5,
)  # viewport, colour mask, polygon mode, program, array
_FRONT_AND_BACK, _FILL = 0x0408, 0x1B02
_TIMESTAMP, _QUERY_RESULT = 0x8E28, 0x8866
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")


def is_released(thing: Any) -> bool:
    return type(thing.mglo).__name__ == "InvalidObject"


class Calls:
    """Raw calls into `gl`, which must be current. A function is looked up when first used."""

    def __init__(self, gl: moderngl.Context) -> None:
        self.gl = gl
        # moderngl does not know its context's handle, so the one that is current at first sight is kept.
        if is_released(gl):
            raise UsageError("This GL context has been released.")
        self.binding = current_binding()
        handle = self.binding and self.binding.context
        if not (handle or gl.mglo.info["GL_VERSION"]) or vars(gl).setdefault("_handle", handle) != handle:
            raise UsageError("This GL context is not current in this thread. Make it current first.")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in _SIGNATURES:
            raise AttributeError(name)
        if not (address := self.binding and address_of(self.binding.api, name)):
            raise MachineError(f"This GL driver has no {name}.")
        function = PROTOTYPE(*_SIGNATURES[name])(address)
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

    def generate(self, function: Callable[..., Any]) -> int:
        name = c_uint()
        function(1, ctypes.byref(name))
        return name.value

    def clock_ns(self) -> int:
        """GL's own clock, now."""
        value = c_uint64()
        self.glGetInteger64v(_TIMESTAMP, ctypes.byref(value))
        return value.value

    def stamp(self) -> int:
        """A query that notes GL's clock when all commands so far are done."""
        query = self.generate(self.glGenQueries)
        self.glQueryCounter(query, _TIMESTAMP)
        return query

    def stamped_ns(self, query: int) -> int:
        """Waits for a stamp, and deletes it."""
        value = c_uint64()
        self.glGetQueryObjectui64v(query, _QUERY_RESULT, ctypes.byref(value))
        self.glDeleteQueries(1, ctypes.byref(c_uint(query)))
        return value.value

    def bare_buffer(self, size_bytes: int, cleanup: contextlib.ExitStack) -> moderngl.Buffer:
        """A buffer bound to ARRAY_BUFFER, for other storage to replace its own.

        moderngl's `external_buffer` would need no storage, but its objects are never freed.
        """
        buffer = self.gl.buffer(reserve=size_bytes)
        cleanup.callback(buffer.release)
        self.glBindBuffer(ARRAY_BUFFER, buffer.glo)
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
        active_unit = self.integer(_ACTIVE_TEXTURE)
        scratch_unit = _TEXTURE0 + self.gl.default_texture_unit
        self.glActiveTexture(scratch_unit)
        texture = self.integer(_TEXTURE_BINDING_2D)
        for target in _PIXEL_BUFFERS:
            self.glBindBuffer(target, 0)
        for name in _PIXEL_LAYOUT:
            self.glPixelStorei(name, 0)
        try:
            yield
        finally:
            self.glActiveTexture(scratch_unit)
            self.glBindTexture(TEXTURE_2D, texture if self.glIsTexture(texture) else 0)
            self.glActiveTexture(active_unit)
            for name, value in pixel_store.items():
                self.glPixelStorei(name, value)
            for target, value in buffers.items():
                self.glBindBuffer(target, value if self.glIsBuffer(value) else 0)
            for target, value in framebuffers.items():
                self.glBindFramebuffer(target, value)

    @contextlib.contextmanager
    def plain_drawing(self, target: moderngl.Framebuffer) -> Iterator[None]:
        """For filling a target with no depth or stencil in someone else's context. Use it inside `state_kept`."""
        viewport, mask, polygons, program, array = map(self._integers, _DRAWING_STATE)
        self.glBindFramebuffer(DRAW_FRAMEBUFFER, target.glo)
        self.glViewport(0, 0, *target.size)
        self.glColorMaski(0, *[True] * 4)
        self.glPolygonMode(_FRONT_AND_BACK, _FILL)
        with self._disabled(_ALTERING_A_DRAW):
            yield
        self.glViewport(*viewport)
        self.glColorMaski(0, *mask)
        self.glPolygonMode(_FRONT_AND_BACK, polygons[0])
        self.glUseProgram(program[0] if self.glIsProgram(program[0]) else 0)
        self.glBindVertexArray(array[0])

    @contextlib.contextmanager
    def _disabled(self, capabilities: tuple[int, ...]) -> Iterator[None]:
        enabled = list(filter(self.integer, capabilities))
        for each in enabled:
            self.glDisable(each)
        yield
        for each in enabled:
            self.glEnable(each)

    def texture_size(self, texture: moderngl.Texture, level: int = 0) -> tuple[int, int]:
        """As GL has it now; (0, 0) for a level that does not exist. Call it inside `state_kept`."""
        width, height = c_int(), c_int()
        self.glBindTexture(TEXTURE_2D, texture.glo)
        self.glGetTexLevelParameteriv(TEXTURE_2D, level, _TEXTURE_WIDTH, ctypes.byref(width))
        self.glGetTexLevelParameteriv(TEXTURE_2D, level, _TEXTURE_HEIGHT, ctypes.byref(height))
        return width.value, height.value

    def blit(self, source: int, size: tuple[int, int], target: int, box: tuple[int, int, int, int]) -> None:
        """Scale one framebuffer, of `size`, into the box (x, y, width, height) of another, both by GL name."""
        x, y, width, height = box
        self.glBindFramebuffer(READ_FRAMEBUFFER, source)
        self.glBindFramebuffer(DRAW_FRAMEBUFFER, target)
        if source:  # moderngl leaves it at whichever attachment was read last
            self.glReadBuffer(_COLOR_ATTACHMENT0)
        sampling = moderngl.NEAREST if size == (width, height) else moderngl.LINEAR
        with self._disabled(_ALTERING_A_BLIT):
            self.glBlitFramebuffer(0, 0, *size, x, y, x + width, y + height, _COLOR_BUFFER_BIT, sampling)

    def gpu(self) -> hardware.Gpu | None:
        """The GPU that renders; None for a software renderer."""
        renderer = self.gl.info["GL_RENDERER"]
        if any(word in renderer.lower() for word in _SOFTWARE_RENDERERS):
            return None
        vendor = hardware.vendor_in(f"{self.gl.info['GL_VENDOR']} {renderer}")
        return hardware.gpu_with_uuid(vendor, self.device_uuid())

    def device_uuid(self) -> str:
        if not self.binding or "GL_EXT_memory_object" not in self.gl.extensions:
            return ""
        uuid = ctypes.create_string_buffer(16)
        self.glGetUnsignedBytei_vEXT(_DEVICE_UUID, 0, uuid)
        return uuid.raw.hex()
