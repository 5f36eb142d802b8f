"""Buffers, textures and renderbuffers that are known only by their GL names."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np

from interop.errors import UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.framebuffers import Target

_BUFFER_TARGETS = (GL.ARRAY_BUFFER, GL.ELEMENT_ARRAY_BUFFER, GL.PIXEL_PACK_BUFFER, GL.PIXEL_UNPACK_BUFFER)
_MORE_BUFFER_TARGETS = (GL.UNIFORM_BUFFER, GL.SHADER_STORAGE_BUFFER, GL.TRANSFORM_FEEDBACK_BUFFER)
# For each of moderngl's dtypes: the type of a component, and the internal formats of 1, 2 and 4 components.
_DTYPES = {
    "f1": (GL.UNSIGNED_BYTE, (GL.R8, GL.RG8, GL.RGBA8)),
    "f2": (GL.HALF_FLOAT, (GL.R16F, GL.RG16F, GL.RGBA16F)),
    "f4": (GL.FLOAT, (GL.R32F, GL.RG32F, GL.RGBA32F)),
    "nu2": (GL.UNSIGNED_SHORT, (GL.R16, GL.RG16, GL.RGBA16)),
    "u1": (GL.UNSIGNED_BYTE, (GL.R8UI, GL.RG8UI, GL.RGBA8UI)),
    "u2": (GL.UNSIGNED_SHORT, (GL.R16UI, GL.RG16UI, GL.RGBA16UI)),
    "u4": (GL.UNSIGNED_INT, (GL.R32UI, GL.RG32UI, GL.RGBA32UI)),
    "i1": (GL.BYTE, (GL.R8I, GL.RG8I, GL.RGBA8I)),
    "i2": (GL.SHORT, (GL.R16I, GL.RG16I, GL.RGBA16I)),
    "i4": (GL.INT, (GL.R32I, GL.RG32I, GL.RGBA32I)),
}
_FORMATS = {
    **{GL.RED: (1, "f1"), GL.RG: (2, "f1"), GL.RGBA: (4, "f1")},
    **{
        internal_format: (components, dtype)
        for dtype, (_, formats) in _DTYPES.items()
        for components, internal_format in zip((1, 2, 4), formats, strict=True)
    },
}
_CHANNELS = {1: (GL.RED, GL.RED_INTEGER), 2: (GL.RG, GL.RG_INTEGER), 4: (GL.RGBA, GL.RGBA_INTEGER)}


def wrap(calls: Calls, name: int, target: int) -> NamedBuffer | NamedImage:
    if target in (*_BUFFER_TARGETS, *_MORE_BUFFER_TARGETS):
        return NamedBuffer(calls, name)
    if target in (GL.RENDERBUFFER, *GL.TEXTURE_BINDINGS):
        return NamedImage(calls, name, target)
    raise UsageError(
        f"The target {target:#x} cannot be shared. Use GL_ARRAY_BUFFER, GL_TEXTURE_2D, GL_TEXTURE_3D, "
        "GL_TEXTURE_2D_ARRAY or GL_RENDERBUFFER."
    )


class _Named:
    """It has the members of a moderngl object that sharing uses. The GL object stays its owner's."""

    size_bytes: int

    def __init__(self, calls: Calls, name: int) -> None:
        self._calls, self.ctx, self.glo = calls, calls.gl, name

    def read(self) -> bytes:
        self.read_into(data := bytearray(self.size_bytes))
        return bytes(data)

    def read_into(self, buffer: Any) -> None:
        self._transfer(buffer, reads=True)

    def write(self, data: Any) -> None:
        self._transfer(data, reads=False)

    def _transfer(self, data: Any, reads: bool) -> None:
        memory = np.frombuffer(data, np.uint8)
        if len(memory) != self.size_bytes:
            raise UsageError(f"This object holds {self.size_bytes:,} bytes, not {len(memory):,}.")
        with self._calls.state_kept():
            self._move(memory, reads)

    def _move(self, memory: np.ndarray, reads: bool) -> None:
        raise NotImplementedError

    def release(self) -> None:
        pass


class NamedBuffer(_Named):
    def __init__(self, calls: Calls, name: int) -> None:
        super().__init__(calls, name)
        self.size_bytes = self.size

    @property
    def size(self) -> int:
        """As GL has it now."""
        calls, size = self._calls, ctypes.c_int64()
        if not calls.glIsBuffer(self.glo):
            raise UsageError(f"GL has no buffer {self.glo}. It has been deleted, or was never bound.")
        with calls.array_buffer_kept():
            calls.glBindBuffer(GL.ARRAY_BUFFER, self.glo)
            calls.glGetBufferParameteri64v(GL.ARRAY_BUFFER, GL.BUFFER_SIZE, ctypes.byref(size))
        return size.value

    def _move(self, memory: np.ndarray, reads: bool) -> None:
        """Through a scratch buffer, since immutable storage may refuse a direct write."""
        calls, size = self._calls, len(memory)
        scratch = self.ctx.buffer(reserve=size) if reads else self.ctx.buffer(memory)
        source, target = (self.glo, scratch.glo) if reads else (scratch.glo, self.glo)
        calls.glBindBuffer(GL.COPY_READ_BUFFER, source)
        calls.glBindBuffer(GL.COPY_WRITE_BUFFER, target)
        calls.glCopyBufferSubData(GL.COPY_READ_BUFFER, GL.COPY_WRITE_BUFFER, 0, 0, size)
        if reads:
            scratch.read_into(memory)
        scratch.release()


class NamedImage(_Named):
    def __init__(self, calls: Calls, name: int, target: int) -> None:
        super().__init__(calls, name)
        self.target = target
        self._size, internal_format = self._layout()
        if 0 in self._size:
            raise UsageError(f"The GL object {name} has no storage yet. Allocate it before sharing it.")
        if internal_format not in _FORMATS:
            raise UsageError(
                f"OpenCL cannot share the internal format {internal_format:#x}. Use one of 1, 2 or 4 colour "
                "components, such as GL_RGBA8 or GL_R32F."
            )
        self.components, self.dtype = _FORMATS[internal_format]
        self.size_bytes = int(np.prod(self._size)) * self.components * int(self.dtype[-1])

    @property
    def size(self) -> tuple[int, ...]:
        """As GL has it now."""
        return self._layout()[0]

    def _layout(self) -> tuple[tuple[int, ...], int]:
        calls = self._calls
        is_renderbuffer = self.target == GL.RENDERBUFFER
        if not (calls.glIsRenderbuffer if is_renderbuffer else calls.glIsTexture)(self.glo):
            kind = "renderbuffer" if is_renderbuffer else "texture"
            raise UsageError(f"GL has no {kind} {self.glo}. It has been deleted, or was never bound.")
        with self._bound():
            if not is_renderbuffer:
                sides = calls.texture_size(self.target)
                return sides, calls.queried(
                    calls.glGetTexLevelParameteriv, self.target, 0, GL.TEXTURE_INTERNAL_FORMAT
                )
            asked = (
                GL.RENDERBUFFER_WIDTH,
                GL.RENDERBUFFER_HEIGHT,
                GL.RENDERBUFFER_INTERNAL_FORMAT,
                GL.RENDERBUFFER_SAMPLES,
            )
            width, height, internal_format, samples = (
                calls.queried(calls.glGetRenderbufferParameteriv, self.target, each) for each in asked
            )
        if samples:
            raise UsageError("A multisample renderbuffer cannot be shared. Resolve it into a plain one.")
        return (width, height), internal_format

    @contextlib.contextmanager
    def _bound(self) -> Iterator[None]:
        calls, target = self._calls, self.target
        bind = calls.glBindRenderbuffer if target == GL.RENDERBUFFER else calls.glBindTexture
        query = GL.TEXTURE_BINDINGS.get(target, GL.RENDERBUFFER_BINDING)
        callers = calls.integer(query)
        bind(target, self.glo)
        if calls.integer(query) != self.glo:
            calls.glGetError()  # which is that of the refused binding
            raise UsageError(f"The texture {self.glo} was made for another target than {target:#x}.")
        try:
            yield
        finally:
            bind(target, callers)

    def _move(self, memory: np.ndarray, reads: bool) -> None:
        if self.target == GL.RENDERBUFFER:
            self._move_through_a_texture(memory, reads)
            return
        calls, plain, integer = self._calls, *_CHANNELS[self.components]
        pixels = integer if self.dtype[0] in "ui" else plain, _DTYPES[self.dtype][0], memory.ctypes.data
        for alignment in (GL.PACK_ALIGNMENT, GL.UNPACK_ALIGNMENT):
            calls.glPixelStorei(alignment, 1)
        with self._bound():
            if reads:
                calls.glGetTexImage(self.target, 0, *pixels)
            elif self.target == GL.TEXTURE_2D:
                calls.glTexSubImage2D(self.target, 0, 0, 0, *self._size, *pixels)
            else:
                calls.glTexSubImage3D(self.target, 0, 0, 0, 0, *self._size, *pixels)

    def _move_through_a_texture(self, memory: np.ndarray, reads: bool) -> None:
        """GL has no call that writes to a renderbuffer from memory."""
        calls, (width, height) = self._calls, self._size
        size, box = (width, height), (0, 0, width, height)
        scratch, own = (
            Target(calls, size, self.components, dtype=self.dtype),
            calls.generate(calls.glGenFramebuffers),
        )
        calls.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, own)
        calls.glFramebufferRenderbuffer(GL.DRAW_FRAMEBUFFER, GL.COLOR_ATTACHMENT0, GL.RENDERBUFFER, self.glo)
        if reads:
            calls.blit(own, size, scratch.framebuffer, box)
            scratch.texture.read_into(memory)
        else:
            scratch.texture.write(memory)
            calls.blit(scratch.framebuffer, size, own, box)
        calls.glDeleteFramebuffers(1, ctypes.byref(ctypes.c_uint(own)))
        scratch.release()
