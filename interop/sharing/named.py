"""Buffers, textures and renderbuffers that are known only by their GL names."""

from __future__ import annotations

import contextlib
import ctypes
import math
from collections.abc import Iterator
from typing import Any

import moderngl
import numpy as np

from interop.errors import UsageError
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl import enums as GL
from interop.sharing.gl.calls import TEXTURE_BINDINGS, Calls
from interop.sharing.gl.framebuffers import RenderTarget

_BUFFER_TARGETS = (
    *(GL.ARRAY_BUFFER, GL.ELEMENT_ARRAY_BUFFER, GL.PIXEL_PACK_BUFFER, GL.PIXEL_UNPACK_BUFFER),
    *(GL.UNIFORM_BUFFER, GL.SHADER_STORAGE_BUFFER, GL.TRANSFORM_FEEDBACK_BUFFER),
)


def wrap(calls: Calls, name: int, target: int | None) -> NamedBuffer | NamedImage:
    if target is None:
        raise UsageError("A GL name needs its target, as in share(name, target=GL_ARRAY_BUFFER).")
    if target in _BUFFER_TARGETS:
        return NamedBuffer(calls, name)
    if target in (GL.RENDERBUFFER, *TEXTURE_BINDINGS):
        return NamedImage(calls, name, ImageKind(int(target)))
    raise UsageError(
        f"The target {target:#x} cannot be shared. Use GL_ARRAY_BUFFER, GL_TEXTURE_2D, GL_TEXTURE_3D, "
        "GL_TEXTURE_2D_ARRAY or GL_RENDERBUFFER."
    )


def contents_of(calls: Calls, gl_object: Any) -> Any:
    """Return something with the object's `read` and `write`, which moderngl's renderbuffers lack."""
    if isinstance(gl_object, moderngl.Renderbuffer):
        return NamedImage(calls, gl_object.glo, ImageKind.RENDERBUFFER)
    return gl_object


class _Named:
    """It has the members of a moderngl object that sharing uses. The GL object stays its owner's."""

    size_bytes: int

    def __init__(self, calls: Calls, name: int) -> None:
        self._calls, self.ctx, self.glo = calls, calls.gl, name

    def read(self) -> bytes:
        self.read_into(data := bytearray(self.size_bytes))
        return bytes(data)

    def read_into(self, buffer: Any) -> None:
        with self._calls.state_kept():
            self._transfer(self._as_bytes(buffer), is_read=True)

    def write(self, data: Any) -> None:
        with self._calls.state_kept():
            self._transfer(self._as_bytes(data), is_read=False)

    def release(self) -> None:
        pass

    def _as_bytes(self, data: Any) -> np.ndarray:
        memory = np.frombuffer(data, np.uint8)
        if len(memory) != self.size_bytes:
            raise UsageError(f"This object holds {self.size_bytes:,} bytes, not {len(memory):,}.")
        return memory

    def _transfer(self, memory: np.ndarray, is_read: bool) -> None:
        raise NotImplementedError


class NamedBuffer(_Named):
    def __init__(self, calls: Calls, name: int) -> None:
        super().__init__(calls, name)
        self.size_bytes = self.size

    @property
    def size(self) -> int:
        """The size that GL has now, which changes if the owner reallocates the buffer."""
        calls, size = self._calls, ctypes.c_int64()
        if not calls.glIsBuffer(self.glo):
            raise UsageError(f"GL has no buffer {self.glo}. It has been deleted, or was never bound.")
        with calls.array_buffer_kept():
            calls.glBindBuffer(GL.ARRAY_BUFFER, self.glo)
            calls.glGetBufferParameteri64v(GL.ARRAY_BUFFER, GL.BUFFER_SIZE, ctypes.byref(size))
        return size.value

    def _transfer(self, memory: np.ndarray, is_read: bool) -> None:
        # It goes through a scratch buffer, since immutable storage may refuse a direct write.
        calls, size = self._calls, len(memory)
        scratch = self.ctx.buffer(reserve=size) if is_read else self.ctx.buffer(memory)
        source, target = (self.glo, scratch.glo) if is_read else (scratch.glo, self.glo)
        calls.glBindBuffer(GL.COPY_READ_BUFFER, source)
        calls.glBindBuffer(GL.COPY_WRITE_BUFFER, target)
        calls.glCopyBufferSubData(GL.COPY_READ_BUFFER, GL.COPY_WRITE_BUFFER, 0, 0, size)
        if is_read:
            scratch.read_into(memory)
        scratch.release()


class NamedImage(_Named):
    def __init__(self, calls: Calls, name: int, kind: ImageKind) -> None:
        super().__init__(calls, name)
        self.image_kind, self._target = kind, kind.value
        self._size, internal_format = self._size_and_format()
        if 0 in self._size:
            raise UsageError(f"The GL object {name} has no storage yet. Allocate it before sharing it.")
        self._format = TextureFormat.from_gl(internal_format)
        self.components, self.dtype = self._format.components, self._format.dtype
        self.size_bytes = math.prod(self._size) * self._format.pixel_bytes

    @property
    def size(self) -> tuple[int, ...]:
        """The size that GL has now, which changes if the owner reallocates the image."""
        return self._size_and_format()[0]

    def _size_and_format(self) -> tuple[tuple[int, ...], int]:
        calls, target = self._calls, self._target

        def parameter(name: int) -> int:
            return calls.query(calls.glGetRenderbufferParameteriv, target, name)

        with self._bound():
            if target != GL.RENDERBUFFER:
                format = calls.query(calls.glGetTexLevelParameteriv, target, 0, GL.TEXTURE_INTERNAL_FORMAT)
                return calls.texture_size(target), format
            if parameter(GL.RENDERBUFFER_SAMPLES):
                raise UsageError("A multisample renderbuffer cannot be shared. Resolve it into a plain one.")
            size = parameter(GL.RENDERBUFFER_WIDTH), parameter(GL.RENDERBUFFER_HEIGHT)
            return size, parameter(GL.RENDERBUFFER_INTERNAL_FORMAT)

    @contextlib.contextmanager
    def _bound(self) -> Iterator[None]:
        calls, target = self._calls, self._target
        if target == GL.RENDERBUFFER:
            noun, exists, bind = "renderbuffer", calls.glIsRenderbuffer, calls.glBindRenderbuffer
        else:
            noun, exists, bind = "texture", calls.glIsTexture, calls.glBindTexture
        if not exists(self.glo):
            raise UsageError(f"GL has no {noun} {self.glo}. It has been deleted, or was never bound.")
        query = TEXTURE_BINDINGS.get(target, GL.RENDERBUFFER_BINDING)
        previous = calls.integer(query)
        bind(target, self.glo)
        if calls.integer(query) != self.glo:
            calls.glGetError()  # clears the error of the refused binding
            raise UsageError(f"The texture {self.glo} was made for another target than {target:#x}.")
        try:
            yield
        finally:
            bind(target, previous)

    def _transfer(self, memory: np.ndarray, is_read: bool) -> None:
        calls, target = self._calls, self._target
        if target == GL.RENDERBUFFER:  # GL has no call that writes to one from memory
            self._transfer_through_texture(memory, is_read)
            return
        pixels = *self._format.gl_format_and_type, memory.ctypes.data
        calls.glPixelStorei(GL.PACK_ALIGNMENT if is_read else GL.UNPACK_ALIGNMENT, 1)
        with self._bound():
            if is_read:
                calls.glGetTexImage(target, 0, *pixels)
            elif target == GL.TEXTURE_2D:
                calls.glTexSubImage2D(target, 0, 0, 0, *self._size, *pixels)
            else:
                calls.glTexSubImage3D(target, 0, 0, 0, 0, *self._size, *pixels)

    def _transfer_through_texture(self, memory: np.ndarray, is_read: bool) -> None:
        calls, (width, height) = self._calls, self._size
        size, box = (width, height), (0, 0, width, height)
        scratch = RenderTarget(calls, size, self.components, dtype=self.dtype)
        framebuffer = calls.generate(calls.glGenFramebuffers)
        calls.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, framebuffer)
        calls.glFramebufferRenderbuffer(GL.DRAW_FRAMEBUFFER, GL.COLOR_ATTACHMENT0, GL.RENDERBUFFER, self.glo)
        if is_read:
            calls.blit(framebuffer, size, scratch.framebuffer, box)
            scratch.texture.read_into(memory)
        else:
            scratch.texture.write(memory)
            calls.blit(scratch.framebuffer, size, framebuffer, box)
        calls.delete(calls.glDeleteFramebuffers, framebuffer)
        scratch.release()
