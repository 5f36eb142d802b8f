"""Getting frames into the form that the encoder takes: from GL, or from arrays."""

import collections
import contextlib
import ctypes

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.errors import MachineError, UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl import framebuffers, shaders
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.framebuffers import ColorBuffer, RenderTarget
from interop.video.encoder import QUEUE_FRAMES
from interop.video.settings import Layout, frame_bytes

_BLACK_LUMA = 16
_RGB_BITS = 0x00FFFFFF


def converts_in_gl(calls: Calls) -> bool:
    # ffmpeg converts more quickly than software GL does.
    return not calls.renders_in_software()


def frame_of_array(picture: NDArray[np.uint8], size: tuple[int, int]) -> memoryview:
    """Return a copy of the picture in the layout rgb0."""
    width, height = size
    if picture.dtype != np.uint8 or picture.shape not in ((height, width, 3), (height, width, 4)):
        raise UsageError(
            f"A video of {width}x{height} takes uint8 arrays of the shape ({height}, {width}, 3), "
            f"and this is {picture.dtype} of the shape {picture.shape}."
        )
    frame = np.zeros((height, width, 4), np.uint8)
    frame[::-1, :, :3] = picture[..., :3]
    return frame.ravel().data


class _Nv12Converter:
    """Converts frames to the encoder's format, which has 3/8 of the bytes. Use it inside `Calls.state_kept`."""

    def __init__(self, calls: Calls, size: tuple[int, int], cleanup: contextlib.ExitStack) -> None:
        self._calls, gl = calls, calls.gl
        self._converted = RenderTarget(calls, (size[0] // 2, size[1] * 3 // 2), components=2)
        with calls.plain_drawing(self._converted.framebuffer, self._converted.size):
            self._array = gl.vertex_array(shaders.shipped(gl, "nv12"), [])
            shaders.set_uniforms(self._array.program, picture=gl.default_texture_unit)
        for part in (self._converted, self._array.program, self._array):
            cleanup.callback(part.release)

    def convert(self, picture: moderngl.Texture) -> RenderTarget:
        """Convert a picture, which must be clamped at its edges."""
        calls, unit = self._calls, self._calls.gl.default_texture_unit
        picture.use(unit)
        sampler = calls.integer(GL.SAMPLER_BINDING)
        calls.glBindSampler(unit, 0)
        with calls.plain_drawing(self._converted.framebuffer, self._converted.size):
            self._array.render(vertices=3)
        calls.glBindSampler(unit, sampler)
        return self._converted


class Readback:
    """Reads frames through a pixel buffer, so that the transfer can run beside other work.

    With `zero_copy`, frames are GL's own mapped memory, so the context must outlive their use.
    """

    def __init__(
        self, gl: moderngl.Context, size: tuple[int, int], keeps_rgb: bool = False, zero_copy: bool = False
    ) -> None:
        self._size = size
        self._calls = Calls(gl)
        self._resources = contextlib.ExitStack()
        self._resolved: RenderTarget | None = None
        self._fitted: RenderTarget | None = None
        self._fitted_box = (0, 0, *size)
        self._converter: _Nv12Converter | None = None
        self.is_pending = False
        with self._calls.state_kept():
            if converts_in_gl(self._calls) and not keeps_rgb:
                self._converter = _Nv12Converter(self._calls, size, self._resources)
            self.layout: Layout = "nv12" if self._converter else "rgb0"
            size_bytes, queued = frame_bytes(size, self.layout), QUEUE_FRAMES[self.layout]
            mapped = queued if zero_copy else 0
            self._buffers = collections.deque(
                gl.buffer(reserve=size_bytes, dynamic=True) for _ in range(1 + mapped)
            )
        self._mapped: collections.deque[moderngl.Buffer] = collections.deque()
        self._copies = collections.deque(bytearray(size_bytes) for _ in range(queued - mapped))
        for buffer in self._buffers:
            self._resources.callback(buffer.release)  # which unmaps it

    @property
    def is_current(self) -> bool:
        return self._calls.is_current()

    def start(self, framebuffer: moderngl.Framebuffer) -> None:
        calls = self._calls
        if framebuffer.ctx is not calls.gl:
            Calls(framebuffer.ctx)  # which refuses another context, and takes a second wrapper of this one
        calls.glFlush()  # so that a GPU draws while the many calls below are made
        with calls.state_kept(), framebuffers.reading(calls, framebuffer, self._size) as source:
            self._read(source)
        calls.glFlush()
        self.is_pending = True

    def collect(self) -> memoryview:
        """Return the frame that was started last. It reuses the memory of the one from QUEUE_FRAMES calls ago."""
        with self._calls.array_buffer_kept():
            frame = self._copy() if self._copies else self._map()
        self.is_pending = False
        return frame

    def _copy(self) -> memoryview:
        self._copies.rotate()
        self._buffers[0].read_into(self._copies[0])
        return memoryview(self._copies[0])

    def _map(self) -> memoryview:
        calls, buffer = self._calls, self._buffers.popleft()
        self._mapped.append(buffer)
        if not self._buffers:
            self._buffers.append(self._mapped.popleft())
            calls.glBindBuffer(GL.ARRAY_BUFFER, self._buffers[0].glo)
            calls.glUnmapBuffer(GL.ARRAY_BUFFER)
        calls.glBindBuffer(GL.ARRAY_BUFFER, buffer.glo)
        if not (address := calls.glMapBufferRange(GL.ARRAY_BUFFER, 0, buffer.size, GL.MAP_READ_BIT)):
            raise MachineError(f"GL could not map a frame of {buffer.size:,} bytes ({calls.gl.error}).")
        return memoryview((ctypes.c_ubyte * buffer.size).from_address(address))

    def is_black(self, frame: memoryview) -> bool:
        if self.layout == "nv12":
            luma = np.frombuffer(frame, np.uint8, count=self._size[0] * self._size[1])
            return bool(luma.max() <= _BLACK_LUMA)
        return not np.bitwise_or.reduce(np.frombuffer(frame, "<u4")) & _RGB_BITS

    def _read(self, source: ColorBuffer) -> None:
        if source.multisampled:
            source = self._resolve(source)
        # A video's sides are even. Dropping an odd last row or column is better than blurring the rest.
        even_size = (source.size[0] - source.size[0] % 2, source.size[1] - source.size[1] % 2)
        if even_size == self._size:
            source = ColorBuffer(source.framebuffer, self._size)
        if self._converter:
            converted = self._converter.convert(self._fit(source).texture)
            self._read_pixels(converted.framebuffer, converted.size, GL.RG)
        elif source.size == self._size:
            self._read_pixels(source.framebuffer, self._size, GL.RGBA)
        else:
            self._read_pixels(self._fit(source).framebuffer, self._size, GL.RGBA)

    def _read_pixels(self, framebuffer: int, size: tuple[int, int], channels: int) -> None:
        calls = self._calls
        calls.glBindFramebuffer(GL.READ_FRAMEBUFFER, framebuffer)
        calls.glBindBuffer(GL.PIXEL_PACK_BUFFER, self._buffers[0].glo)
        calls.glPixelStorei(GL.PACK_ALIGNMENT, 1)
        with calls.disabled((GL.FRAMEBUFFER_SRGB,)):  # the video takes the stored values, as a screen does
            calls.glReadPixels(0, 0, *size, channels, GL.UNSIGNED_BYTE, None)

    def _resolve(self, source: ColorBuffer) -> ColorBuffer:
        # GL resolves samples only at the same size and, on some drivers, in the same format.
        target = self._resolved
        if not target or (target.size, target.internal_format) != (source.size, source.internal_format):
            if target:
                target.release()
            target = self._resolved = RenderTarget(
                self._calls, source.size, internal_format=source.internal_format
            )
        self._calls.blit(source.framebuffer, source.size, target.framebuffer, (0, 0, *source.size))
        return ColorBuffer(target.framebuffer, source.size, source.internal_format)

    def _fit(self, source: ColorBuffer) -> RenderTarget:
        """Scale the source to the video's size, between black bars if its shape differs."""
        if not self._fitted:
            self._fitted = RenderTarget(self._calls, self._size)
            self._fitted.texture.repeat_x = self._fitted.texture.repeat_y = False
        box = framebuffers.largest_box(source.size, within=self._size)
        if box != self._fitted_box:
            self._fitted.texture.write(bytes(frame_bytes(self._size, "rgb0")))
            self._fitted_box = box
        self._calls.blit(source.framebuffer, source.size, self._fitted.framebuffer, box)
        return self._fitted

    def close(self) -> None:
        if self.is_current:
            for target in (self._resolved, self._fitted):
                if target:
                    target.release()
            self._resources.close()
