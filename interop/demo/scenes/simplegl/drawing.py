"""The ways of computing and drawing SimpleGL's wave, each with what it should give in NumPy."""

from __future__ import annotations

import math

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import canvas, reference, splatter
from interop.demo.render.view import View, project
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs
from interop.sharing.gl import shaders
from interop.system import sources

_BACKGROUND = (0.02, 0.025, 0.05)
_TINTS = np.array([(0.25, 0.2, 0.9), (0.1, 0.75, 0.75), (1.0, 0.8, 0.25)], np.float32)  # trough, slope, crest
_QUANTA = 4096  # that atomics add for one point. A million points may fall in one pixel
_POINTS_PER_ITEM, _GROUP = 16, 64


class WavePoints:
    """The classic way: the points are a shared vertex buffer, which GL draws."""

    name = "points"

    def __init__(self, bridge: Bridge, mesh: int) -> None:
        self._gl = gl = bridge.gl
        self._queue, self._mesh = bridge.queue, mesh
        self._wave = bridge.program(sources.kernel("wave")).wave
        self.shared = bridge.buffer(mesh**2 * 16, access="write")
        content = [(self.shared.gl, "4f", "position")]
        self._array = gl.vertex_array(shaders.shipped(gl, "wave_points"), content)
        self._colors = gl.vertex_array(shaders.shipped(gl, "wave_colors"), [])
        self._depth_target: moderngl.Framebuffer | None = None

    def resize(self, size: tuple[int, int]) -> None:
        canvas.release(self._depth_target)
        self._depths = self._gl.depth_texture(size)
        self._depths.compare_func = ""
        self._depth_target = self._gl.framebuffer([], self._depths)

    def compute(self, time: np.float32) -> None:
        size = (memory.round_up(self._mesh**2, 256),)
        self._wave(self._queue, size, None, self.shared.cl, np.uint32(self._mesh), time)

    def paint(self, view: View) -> None:
        pass

    def draw(self, view: View) -> None:
        assert self._depth_target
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

    def read_positions(self) -> NDArray[np.float32]:
        return np.frombuffer(self.shared.gl.read(), np.float32).reshape(-1, 4)

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        points = self.read_positions()
        places, depths = project(view, points[:, :3])
        colors = _shares(points) @ _TINTS
        return reference.depth_tested(view, np.floor(places).astype(int), depths, colors, _BACKGROUND)

    def close(self) -> None:
        canvas.release(self._depth_target, self._array, self._colors)


class WaveSplats(splatter.Splatter):
    """The points stay in OpenCL, which counts the layers in each pixel and colours them.

    If it `is_smooth`, a CPU spreads each point over 4×4 pixels.
    """

    def __init__(self, bridge: Bridge, mesh: int, is_smooth: bool) -> None:
        if splatter.uses_bands(bridge.device):
            defines = {"WIDTH": splatter.vector_width(bridge.device), "SMOOTH": int(is_smooth)}
            program = bridge.program(sources.kernel("band_wave"), defines)
            self._sines = memory.allocate(bridge.queue, mesh * 8)
        else:
            program = programs.shipped(bridge.context, "splat_wave", RUN=_POINTS_PER_ITEM)
            self._wave = bridge.program(sources.kernel("wave")).wave
        super().__init__(bridge, program, mesh**2)
        self._mesh, self._tints = mesh, np.zeros((4, 4), np.float32)
        self._tints[:, :3] = [*_TINTS, _BACKGROUND]

    def compute(self, time: np.float32) -> None:
        queue, mesh = self.queue, np.uint32(self._mesh)
        if self.in_bands:
            self.program.find_sines(queue, (self._mesh,), (1,), self._sines, mesh, time)
            self.program.wave(queue, (self._mesh,), (1,), self.positions, self._sines, mesh, time)
        else:
            self._wave(queue, (memory.round_up(self.count, 256),), None, self.positions, mesh, time)

    def paint(self, view: View) -> None:
        gain = self._pixels_per_point(view)
        if self.in_bands:
            self.paint_bands(view, (self.positions,), np.float32(gain), self.shared.cl, self._tints)
            return
        items, pixels = math.ceil(self.count / _POINTS_PER_ITEM), math.prod(view.size)
        self.atomics.add(view, items, self.count, self.positions, np.float32(_QUANTA))
        self.atomics.resolve(gain / _QUANTA)
        arguments = self.light, self.shared.cl, np.uint32(pixels), self._tints
        self.program.colour(self.queue, (memory.round_up(pixels, _GROUP),), (_GROUP,), *arguments)

    def _pixels_per_point(self, view: View) -> float:
        """Return that ratio where the sheet faces the eye. On a coarse mesh each point is a dot of its own."""
        return min((2 * view.focal_pixels / view.distance) ** 2 / self.count, 12)

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        points = self.read_positions()
        places, amounts = project(view, points[:, :3])[0], _shares(points) * self._pixels_per_point(view)
        layers = np.flipud(reference.bilinear_splats(view, places, amounts))
        total = layers.sum(axis=2, keepdims=True)
        tint = layers @ _TINTS / np.maximum(total, 1e-9)
        tint += (1 - tint) * total / (total + 40)
        return tint + (_BACKGROUND - tint) * np.exp(-1.1 * total)


def _shares(points: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return how much each point is of trough, slope and crest."""
    return np.maximum(1 - np.abs(2 * points[:, 1:2].astype(float) - (-1, 0, 1)), 0)
