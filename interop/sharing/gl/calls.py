"""The GL calls that moderngl lacks, and the saving and restoring of the caller's GL state around them."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from ctypes import c_int, c_uint, c_uint64
from types import SimpleNamespace
from typing import Any

import moderngl

from interop.errors import UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl import forks
from interop.sharing.gl.binding import Binding, address_of, current_binding, load_function
from interop.sharing.gl.signatures import SIGNATURES
from interop.system import hardware

# Each target, and the query that gives what is bound to it.
TEXTURE_BINDINGS = {
    GL.TEXTURE_2D: GL.TEXTURE_BINDING_2D,
    GL.TEXTURE_2D_ARRAY: GL.TEXTURE_BINDING_2D_ARRAY,
    GL.TEXTURE_3D: GL.TEXTURE_BINDING_3D,
}
_BUFFER_BINDINGS = {
    GL.ARRAY_BUFFER: GL.ARRAY_BUFFER_BINDING,
    GL.COPY_READ_BUFFER: GL.COPY_READ_BUFFER_BINDING,
    GL.COPY_WRITE_BUFFER: GL.COPY_WRITE_BUFFER_BINDING,
    GL.PIXEL_PACK_BUFFER: GL.PIXEL_PACK_BUFFER_BINDING,
    GL.PIXEL_UNPACK_BUFFER: GL.PIXEL_UNPACK_BUFFER_BINDING,
}
_FRAMEBUFFER_BINDINGS = {
    GL.READ_FRAMEBUFFER: GL.READ_FRAMEBUFFER_BINDING,
    GL.DRAW_FRAMEBUFFER: GL.DRAW_FRAMEBUFFER_BINDING,
}
_PIXEL_LAYOUT = (
    *(GL.UNPACK_ROW_LENGTH, GL.UNPACK_SKIP_ROWS, GL.UNPACK_SKIP_PIXELS),
    *(GL.PACK_ROW_LENGTH, GL.PACK_SKIP_ROWS, GL.PACK_SKIP_PIXELS),
    *(GL.UNPACK_IMAGE_HEIGHT, GL.UNPACK_SKIP_IMAGES, GL.PACK_IMAGE_HEIGHT, GL.PACK_SKIP_IMAGES),
)
_PIXEL_STORE = (*_PIXEL_LAYOUT, GL.UNPACK_ALIGNMENT, GL.PACK_ALIGNMENT)
_BLEND_FACTORS = (GL.BLEND_SRC_RGB, GL.BLEND_DST_RGB, GL.BLEND_SRC_ALPHA, GL.BLEND_DST_ALPHA)
_CLIP_DISTANCES = range(GL.CLIP_DISTANCE0, GL.CLIP_DISTANCE0 + 8)
_BLIT_CAPABILITIES = (GL.SCISSOR_TEST, GL.FRAMEBUFFER_SRGB, GL.RASTERIZER_DISCARD)
_DRAW_CAPABILITIES = (*_BLIT_CAPABILITIES, GL.BLEND, GL.CULL_FACE, GL.COLOR_LOGIC_OP, *_CLIP_DISTANCES)
_DRAW_STATE = (GL.VIEWPORT, GL.COLOR_WRITEMASK, GL.POLYGON_MODE, GL.CURRENT_PROGRAM, GL.VERTEX_ARRAY_BINDING)
_MAX_ERRORS = 16  # GL keeps one of each kind


def is_released(gl_object: Any) -> bool:
    """Return whether a moderngl object has been released, which moderngl has no public way to ask."""
    return type(getattr(gl_object, "mglo", None)).__name__ == "InvalidObject"


class _Functions:
    """GL's functions as attributes, by their names in the specification. Each is loaded when first used."""

    def __init__(self, binding: Binding) -> None:
        self.binding = binding

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in SIGNATURES:
            raise AttributeError(name)
        function = load_function(self.binding.api, name)
        setattr(self, name, function)
        return function

    def integer(self, name: int) -> int:
        return self._integers(name)[0]

    def _integers(self, name: int) -> ctypes.Array[c_int]:
        values = (c_int * 4)()
        self.glGetIntegerv(name, values)
        return values

    @contextlib.contextmanager
    def blending_kept(self) -> Iterator[None]:
        factors = list(map(self.integer, _BLEND_FACTORS))
        yield
        self.glBlendFuncSeparate(*factors)


class Calls(_Functions):
    """Raw calls into the moderngl context `gl`, which must be current."""

    def __init__(self, gl: moderngl.Context) -> None:
        forks.starting_drivers()
        forks.keep_in_children(gl, lambda context: setattr(context, "gc_mode", None))
        if is_released(gl):
            raise UsageError("This GL context has been released.")
        if not (binding := current_binding()):
            raise UsageError(
                "This GL context is not current in this thread, or is not from GLX, EGL, WGL or CGL."
            )
        # moderngl does not know its context's handle, so the one that is current at first sight is recorded.
        if vars(gl).setdefault("_handle", binding.context) != binding.context:
            raise UsageError("This GL context is not current in this thread. Make it current first.")
        super().__init__(binding)
        self.gl = gl

    def is_current(self) -> bool:
        return not is_released(self.gl) and self.binding.is_current()

    @staticmethod
    def query(function: Callable[..., Any], *arguments: int) -> int:
        """Call a function whose last parameter receives an integer, and return that integer."""
        value = c_int()
        function(*arguments, ctypes.byref(value))
        return value.value

    def generate(self, function: Callable[..., Any]) -> int:
        """Return one new name from a function such as glGenQueries."""
        return self.query(function, 1)

    @staticmethod
    def delete(function: Callable[..., Any], name: int) -> None:
        function(1, ctypes.byref(c_uint(name)))

    def clock_ns(self) -> int:
        value = c_uint64()
        self.glGetInteger64v(GL.TIMESTAMP, ctypes.byref(value))
        return value.value

    def stamp(self) -> int:
        """Return a query that records GL's clock when all commands so far are done."""
        query = self.generate(self.glGenQueries)
        self.glQueryCounter(query, GL.TIMESTAMP)
        return query

    def stamped_ns(self, query: int) -> int:
        """Wait for a query from `stamp`, delete it, and return its time."""
        value = c_uint64()
        self.glGetQueryObjectui64v(query, GL.QUERY_RESULT, ctypes.byref(value))
        self.delete(self.glDeleteQueries, query)
        return value.value

    @contextlib.contextmanager
    def state_kept(self) -> Iterator[None]:
        """Allow creating and transferring objects in someone else's context.

        Inside, pixels move tightly packed and through no pixel buffer. Afterwards the bindings that
        moderngl changes in passing are restored.
        """
        buffers = {target: self.integer(query) for target, query in _BUFFER_BINDINGS.items()}
        framebuffers = {target: self.integer(query) for target, query in _FRAMEBUFFER_BINDINGS.items()}
        pixel_store = {name: self.integer(name) for name in _PIXEL_STORE}
        active_unit = self.integer(GL.ACTIVE_TEXTURE)
        scratch_unit = GL.TEXTURE0 + self.gl.default_texture_unit
        self.glActiveTexture(scratch_unit)
        textures = {target: self.integer(query) for target, query in TEXTURE_BINDINGS.items()}
        renderbuffer = self.integer(GL.RENDERBUFFER_BINDING)
        self.glBindBuffer(GL.PIXEL_PACK_BUFFER, 0)
        self.glBindBuffer(GL.PIXEL_UNPACK_BUFFER, 0)
        for name in _PIXEL_LAYOUT:
            self.glPixelStorei(name, 0)
        try:
            yield
        finally:
            self.glActiveTexture(scratch_unit)
            for target, texture in textures.items():
                self.glBindTexture(target, texture if self.glIsTexture(texture) else 0)
            renderbuffer = renderbuffer if self.glIsRenderbuffer(renderbuffer) else 0
            self.glBindRenderbuffer(GL.RENDERBUFFER, renderbuffer)
            self.glActiveTexture(active_unit)
            for name, value in pixel_store.items():
                self.glPixelStorei(name, value)
            for target, buffer in buffers.items():
                self.glBindBuffer(target, buffer if self.glIsBuffer(buffer) else 0)
            for target, framebuffer in framebuffers.items():
                self.glBindFramebuffer(target, framebuffer)

    @contextlib.contextmanager
    def array_buffer_kept(self) -> Iterator[None]:
        """Restore only the binding that reading or writing a moderngl buffer changes, which is quicker."""
        buffer = self.integer(GL.ARRAY_BUFFER_BINDING)
        try:
            yield
        finally:
            self.glBindBuffer(GL.ARRAY_BUFFER, buffer if self.glIsBuffer(buffer) else 0)

    @contextlib.contextmanager
    def plain_drawing(self, framebuffer: int, size: tuple[int, int]) -> Iterator[None]:
        """Set GL's default state for filling a target with no depth or stencil. Use it inside `state_kept`."""
        viewport, mask, polygons, program, array = map(self._integers, _DRAW_STATE)
        self.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, framebuffer)
        self.glViewport(0, 0, *size)
        self.glColorMaski(0, True, True, True, True)
        self.glPolygonMode(GL.FRONT_AND_BACK, GL.FILL)
        with self.disabled(self._draw_capabilities):
            yield
        self.glViewport(*viewport)
        self.glColorMaski(0, *mask)
        self.glPolygonMode(GL.FRONT_AND_BACK, polygons[0])
        self.glUseProgram(program[0] if self.glIsProgram(program[0]) else 0)
        self.glBindVertexArray(array[0])

    @functools.cached_property
    def _draw_capabilities(self) -> tuple[int, ...]:
        if self.integer(GL.CONTEXT_PROFILE_MASK) & GL.CONTEXT_CORE_PROFILE_BIT:
            return _DRAW_CAPABILITIES  # asking a core profile about the legacy ones is an error
        return (*_DRAW_CAPABILITIES, GL.ALPHA_TEST, GL.POLYGON_STIPPLE)

    @contextlib.contextmanager
    def disabled(self, capabilities: tuple[int, ...]) -> Iterator[None]:
        enabled = list(filter(self.integer, capabilities))
        for capability in enabled:
            self.glDisable(capability)
        yield
        for capability in enabled:
            self.glEnable(capability)

    def texture_size(self, target: int, level: int = 0) -> tuple[int, ...]:
        """Return the size of the bound texture, or zeros for a level that does not exist."""
        sides = [GL.TEXTURE_WIDTH, GL.TEXTURE_HEIGHT]
        if target != GL.TEXTURE_2D:
            sides.append(GL.TEXTURE_DEPTH)
        return tuple(self.query(self.glGetTexLevelParameteriv, target, level, side) for side in sides)

    def blit(self, source: int, size: tuple[int, int], target: int, box: tuple[int, int, int, int]) -> None:
        """Scale one framebuffer, of `size`, into the box (x, y, width, height) of another, both by GL name."""
        x, y, width, height = box
        self.glBindFramebuffer(GL.READ_FRAMEBUFFER, source)
        self.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, target)
        if source:  # moderngl leaves it at whichever attachment was read last
            self.glReadBuffer(GL.COLOR_ATTACHMENT0)
        sampling = moderngl.NEAREST if size == (width, height) else moderngl.LINEAR
        with self.disabled(_BLIT_CAPABILITIES):
            self.glBlitFramebuffer(0, 0, *size, x, y, x + width, y + height, GL.COLOR_BUFFER_BIT, sampling)

    def renders_in_software(self) -> bool:
        # Not through moderngl's `info`, whose many queries need not all be valid in the caller's context.
        return hardware.is_software_renderer(self.glGetString(GL.RENDERER).decode(errors="replace"))

    def gpu(self) -> hardware.Gpu | None:
        """Return the GPU that renders, or None for a software renderer."""
        renderer = self.gl.info["GL_RENDERER"]
        if hardware.is_software_renderer(renderer):
            return None
        vendor = hardware.vendor_in(f"{self.gl.info['GL_VENDOR']} {renderer}")
        return hardware.gpu_with_uuid(vendor, self.device_uuid())

    def device_uuid(self) -> str:
        if "GL_EXT_memory_object" not in self.gl.extensions:
            return ""
        uuid = ctypes.create_string_buffer(16)
        self.glGetUnsignedBytei_vEXT(GL.DEVICE_UUID_EXT, 0, uuid)
        return uuid.raw.hex()


def wrap_current_context(get_address: Callable[[str], object]) -> moderngl.Context:
    moderngl.init_context(SimpleNamespace(load_opengl_function=get_address, release=lambda: None))
    return moderngl.get_context()


def adopt_current_context() -> moderngl.Context:
    """Return a moderngl context for another toolkit's, and restore the state that moderngl sets as it starts."""
    if not (binding := current_binding()):
        raise UsageError(
            "No GL context is current in this thread. Make one current first, or use Bridge.headless."
        )
    calls = _Functions(binding)
    capabilities = GL.TEXTURE_CUBE_MAP_SEAMLESS, GL.PRIMITIVE_RESTART, GL.PRIMITIVE_RESTART_FIXED_INDEX
    disabled = [capability for capability in capabilities if not calls.integer(capability)]
    restart_index = calls.integer(GL.PRIMITIVE_RESTART_INDEX)
    framebuffers = {target: calls.integer(query) for target, query in _FRAMEBUFFER_BINDINGS.items()}

    with calls.blending_kept():
        gl = wrap_current_context(functools.partial(address_of, binding.api))
        _ = gl.info, gl.extensions  # cached now, since not all of their queries are valid in every context

    for capability in disabled:
        calls.glDisable(capability)
    calls.glPrimitiveRestartIndex(restart_index)
    for target, framebuffer in framebuffers.items():
        calls.glBindFramebuffer(target, framebuffer)
    for _ in range(_MAX_ERRORS):  # PyOpenGL would raise them at the program's next call
        calls.glGetError()
    return gl
