"""Dear ImGui on moderngl. Its own renderer uses PyOpenGL, which may load another libGL than the context's."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator

import moderngl
from slimgui import imgui

from interop.demo.render import canvas, text
from interop.sharing.gl import shaders
from interop.sharing.gl.calls import Calls

_DIM_TEXT = (0.72, 0.74, 0.78, 1)
_ERROR_BACKGROUND, _WHITE = 0xE6181060, 0xFFFFFFFF  # ABGR
_ERROR_LINES_IN_THE_HEIGHT, _MIN_TEXT_PIXELS = 26, 14


class Gui:
    def __init__(self, gl: moderngl.Context) -> None:
        self._gl, self._context = gl, imgui.create_context()
        self._calls = Calls(gl)
        imgui.set_current_context(self._context)
        self.io = imgui.get_io()
        self.io.fonts.add_font_from_memory_ttf(text.font_bytes())
        imgui.get_style().colors[imgui.Col.TEXT_DISABLED] = _DIM_TEXT
        self.io.ini_filename = None
        self.io.backend_flags |= imgui.BackendFlags.RENDERER_HAS_TEXTURES
        # Without this, a draw list ends at 65,536 vertices.
        self.io.backend_flags |= imgui.BackendFlags.RENDERER_HAS_VTX_OFFSET
        self._vertices, self._indices = (gl.buffer(reserve=1024, dynamic=True) for _ in range(2))
        self._array = gl.vertex_array(
            shaders.shipped(gl, "gui"),
            [(self._vertices, "2f 2f 4f1", "position", "place", "tint")],
            self._indices,
            imgui.INDEX_SIZE,
        )
        self._textures: dict[int, moderngl.Texture] = {}

    @contextlib.contextmanager
    def frame(self, target: moderngl.Framebuffer, size: tuple[int, int], seconds: float) -> Iterator[None]:
        """Draw over `target` the widgets that are made inside the block."""
        imgui.set_current_context(self._context)
        self.io.display_size, self.io.delta_time = size, max(seconds, 1e-6)
        imgui.new_frame()
        yield
        imgui.render()
        data = imgui.get_draw_data()
        for texture in data.textures or ():
            self._update_texture(texture)
        # A scene may have enabled the depth test or set its blending only once, when it was built.
        scope = self._gl.scope(target, enable_only=moderngl.BLEND)
        with scope, self._calls.blending_kept():
            self._draw(data, target, size)
        scope.release()

    def _draw(self, data: imgui.DrawData, target: moderngl.Framebuffer, size: tuple[int, int]) -> None:
        unit = self._gl.default_texture_unit
        target.viewport = (0, 0, *size)
        keeping_alpha = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA, moderngl.ZERO, moderngl.ONE
        self._gl.blend_func = keeping_alpha  # type: ignore[assignment]
        shaders.set_uniforms(self._array.program, size=size, atlas=unit)
        for draws in data.commands_lists:
            first_vertex = None
            _fill(self._indices, draws.idx_buffer_data, draws.idx_buffer_size * imgui.INDEX_SIZE)
            for command in draws.commands:
                if command.vtx_offset != first_vertex:  # moderngl cannot draw from a base vertex
                    first_vertex = command.vtx_offset
                    address = draws.vtx_buffer_data + first_vertex * imgui.VERTEX_SIZE
                    _fill(self._vertices, address, (draws.vtx_buffer_size - first_vertex) * imgui.VERTEX_SIZE)
                left, top, right, bottom = map(int, command.clip_rect)
                target.scissor = (left, size[1] - bottom, max(right - left, 0), max(bottom - top, 0))
                self._textures[command.tex_ref.get_tex_id()].use(unit)
                self._array.render(vertices=command.elem_count, first=command.idx_offset)
        target.scissor = (0, 0, 2**15, 2**15)  # None would mean a window's size when it was made

    @contextlib.contextmanager
    def text_size(self, pixels: float) -> Iterator[None]:
        imgui.push_font(None, round(pixels))
        yield
        imgui.pop_font()

    def draw_error(self, target: moderngl.Framebuffer, size: tuple[int, int], message: str) -> None:
        """Draw a message on a red band along the bottom. If it is long, its start fills the lower half."""
        width, height = size
        em = max(height // _ERROR_LINES_IN_THE_HEIGHT, _MIN_TEXT_PIXELS)
        message = message.encode(errors="replace").decode()  # a file's name need not be valid Unicode
        with self.frame(target, size, 0), self.text_size(em):
            text_height = imgui.calc_text_size(message, wrap_width=width - 2 * em)[1]
            top = max(height - text_height - em, height / 2)
            shapes = imgui.get_background_draw_list()
            shapes.add_rect_filled((0, top), size, _ERROR_BACKGROUND)
            shapes.add_text(imgui.get_font(), em, (em, top + em / 2), _WHITE, message, width - 2 * em)

    def _update_texture(self, wanted: imgui.TextureData) -> None:
        status = imgui.TextureStatus
        if wanted.status == status.WANT_CREATE:
            texture = self._gl.texture((wanted.width, wanted.height), 4)
            self._textures[texture.glo] = texture
            wanted.set_tex_id(texture.glo)
        if wanted.status in (status.WANT_CREATE, status.WANT_UPDATES):
            self._textures[wanted.get_tex_id()].write(wanted.get_pixels())
            wanted.set_status(status.OK)
        elif wanted.status == status.WANT_DESTROY:
            self._textures.pop(wanted.get_tex_id()).release()
            wanted.set_tex_id(0)
            wanted.set_status(status.DESTROYED)

    def close(self) -> None:
        imgui.set_current_context(self._context)
        imgui.destroy_context(self._context)
        canvas.release(self._array, self._vertices, self._indices)
        for texture in self._textures.values():
            texture.release()


def _fill(buffer: moderngl.Buffer, address: int, size_bytes: int) -> None:
    buffer.orphan(max(size_bytes, buffer.size))
    buffer.write(ctypes.string_at(address, size_bytes))
