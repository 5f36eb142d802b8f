"""The ways of computing and drawing SimpleGL's wave, each with what it should give in NumPy."""

from __future__ import annotations

import contextlib
import math

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import reference
from interop.demo.render.bands import Bands, vector_width
from interop.demo.render.picture import Picture
from interop.demo.render.splat import Splats
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs
from interop.sharing.gl import shaders
from interop.system import sources

_BACKGROUND = (0.02, 0.025, 0.05)
_TINTS = np.array([(0.25, 0.2, 0.9), (0.1, 0.75, 0.75), (1.0, 0.8, 0.25)], np.float32)  # trough, slope, crest


class WavePoints:
    """The classic: the points are a shared vertex buffer, which GL draws."""

    name = "points"

    def __init__(self, bridge: Bridge, count: int) -> None:
        self._gl = gl = bridge.gl
        self.shared = bridge.buffer(count * 16, access="write")
        self.points = self.shared.cl
        self._array = gl.vertex_array(
            shaders.shipped(gl, "wave_points"), [(self.shared.gl, "4f", "position")]
        )
        self._colors = gl.vertex_array(shaders.shipped(gl, "wave_colors"), [])
        self._sized = contextlib.ExitStack()

    def resize(self, size: tuple[int, int]) -> None:
        self._sized.close()
        self._depths = self._gl.depth_texture(size)
        self._depths.compare_func = ""
        self._depth_target = self._gl.framebuffer([], self._depths)
        self._sized.callback(self._depths.release)
        self._sized.callback(self._depth_target.release)

    def paint(self, view: View) -> None:
        pass

    def draw(self, view: View) -> None:
        self._depth_target.use()
        self._depth_target.clear()
        self._gl.enable_only(moderngl.DEPTH_TEST)
        shaders.set_uniforms(self._array.program, matrix=view.matrix)
        self._array.render(moderngl.POINTS)

        view.target.use()
        self._gl.enable_only(moderngl.NOTHING)
        self._depths.use(0)
        inverse = np.linalg.inv(view.matrix.astype(float)).astype(np.float32, order="C")
        shaders.set_uniforms(
            self._colors.program, inverse_matrix=inverse, tints=_TINTS, background=_BACKGROUND
        )
        self._colors.render(vertices=3)

    def drawn(self) -> NDArray[np.float32]:
        return np.frombuffer(self.shared.gl.read(), np.float32).reshape(-1, 4)

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        points = self.drawn()
        places, depths = reference.project(view, points[:, :3])
        colors = _shares(points) @ _TINTS
        return reference.nearest(view, np.floor(places).astype(int), depths, colors, _BACKGROUND)

    def close(self) -> None:
        self._sized.close()
        for array in (self._array, self._colors):
            array.program.release()
            array.release()


class _InOpenCl:
    """The points stay in OpenCL, which counts the layers in each pixel and colours them."""

    name = "splat"

    def __init__(self, bridge: Bridge, count: int) -> None:
        self._bridge, self._count = bridge, count
        self.points = memory.allocate(bridge.queue, count * 16)
        self._sized = contextlib.ExitStack()
        self._tints = np.zeros((4, 4), np.float32)
        self._tints[:, :3] = [*_TINTS, _BACKGROUND]

    def _use(self, picture: Picture) -> None:
        self._picture, self.shared = picture, picture.shared
        self._sized.callback(picture.close)

    def draw(self, view: View) -> None:
        self._picture.show(view)

    def close(self) -> None:
        self._sized.close()

    def _pixels_a_point(self, view: View) -> float:
        """Where the sheet faces the eye. On a coarse mesh each point is a dot of its own."""
        return min((2 * view.focal_pixels / view.distance) ** 2 / self._count, 12)

    def drawn(self) -> NDArray[np.float32]:
        return memory.download(self._bridge.queue, self.points, (self._count, 4), np.float32)

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        points = self.drawn()
        places = reference.project(view, points[:, :3])[0]
        layers = np.flipud(reference.shared_out(view, places, _shares(points) * self._pixels_a_point(view)))
        total = layers.sum(axis=2, keepdims=True)
        tint = layers @ _TINTS / np.maximum(total, 1e-9)
        tint += (1 - tint) * total / (total + 40)
        return tint + (_BACKGROUND - tint) * np.exp(-1.1 * total)


class WaveSplats(_InOpenCl):
    """On a GPU, the layers are added up with atomics."""

    _QUANTA = 4096  # a point's; a million points may fall in one pixel
    _RUN, _GROUP = 16, 64

    def __init__(self, bridge: Bridge, count: int) -> None:
        super().__init__(bridge, count)
        self._program = programs.shipped(bridge.context, "splat_wave", RUN=self._RUN)

    def resize(self, size: tuple[int, int]) -> None:
        self._sized.close()
        self._use(Picture(self._bridge, size, stride=size[0]))
        self._splats = Splats(self._bridge, self._program, size, self._picture.light)

    def paint(self, view: View) -> None:
        items, gain = math.ceil(self._count / self._RUN), self._pixels_a_point(view) / self._QUANTA
        self._splats.paint(view, items, self._count, self.points, np.float32(self._QUANTA), gain=gain)
        pixels = math.prod(view.size)
        size = (memory.round_up(pixels, self._GROUP),)
        arguments = self._picture.light, self.shared.cl, np.uint32(pixels), self._tints
        self._program.colour(self._bridge.queue, size, (self._GROUP,), *arguments)


class WaveBands(_InOpenCl):
    """On a CPU, they are added up in bands of rows. If it `is_smooth`, each point is spread over 4×4 pixels."""

    def __init__(self, bridge: Bridge, mesh: int, is_smooth: bool) -> None:
        super().__init__(bridge, mesh**2)
        self._mesh, self._columns = mesh, memory.allocate(bridge.queue, mesh * 8)
        self._program = bridge.program(
            sources.kernel("band_wave"), {"WIDTH": vector_width(bridge.device), "SMOOTH": int(is_smooth)}
        )

    def resize(self, size: tuple[int, int]) -> None:
        self._sized.close()
        self._bands = Bands(self._bridge, self._program, size, self._count)
        self._use(self._bands)

    def compute(self, time: np.float32) -> None:
        queue, arguments = self._bridge.queue, (self._columns, np.uint32(self._mesh), time)
        self._program.find_sines(queue, (self._mesh,), (1,), *arguments)
        self._program.wave(queue, (self._mesh,), (1,), self.points, *arguments)

    def paint(self, view: View) -> None:
        gain = np.float32(self._pixels_a_point(view))
        self._bands.paint(view, (self.points,), gain, self.shared.cl, self._tints)


def _shares(points: NDArray[np.float32]) -> NDArray[np.float64]:
    """How much each point is of trough, slope and crest."""
    return np.maximum(1 - np.abs(2 * points[:, 1:2].astype(float) - (-1, 0, 1)), 0)
