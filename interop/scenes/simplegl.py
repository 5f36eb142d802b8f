"""The classic demonstration of sharing: OpenCL writes a wave into a vertex buffer, and GL draws its points."""

from __future__ import annotations

import contextlib
import math

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop import sources
from interop.checks import Check
from interop.compute import memory
from interop.graphics import shaders
from interop.render import reference
from interop.render.view import View
from interop.scenes.builtin import SimpleGlParameters
from interop.scenes.contract import Frame, Scene
from interop.sharing.bridge import Bridge

_RADIANS_A_SECOND = math.pi / 2
_BACKGROUND = (0.02, 0.025, 0.05)


class SimpleGl(Scene):
    Parameters = SimpleGlParameters  # type: ignore[assignment]
    azimuth_degrees = 210  # from here the nearest rows come first, which the depth test likes
    elevation_degrees = 32

    def __init__(self, bridge: Bridge, parameters: SimpleGlParameters) -> None:
        super().__init__(bridge, parameters)
        self._mesh = parameters.mesh
        memory.require_room(bridge.device, "points", self._mesh**2, largest_bytes=16, total_bytes=32)
        self._points = bridge.buffer(self._mesh**2 * 16, access="write")
        self.shared = (self._points,)
        self._wave = bridge.program(sources.kernel("wave")).wave
        gl, content = bridge.gl, [(self._points.gl, "4f", "position")]
        self._array = gl.vertex_array(shaders.shipped(gl, "wave_points"), content)
        self._colors = gl.vertex_array(shaders.shipped(gl, "wave_colors"), [])
        self._sized = contextlib.ExitStack()
        self._time = np.float32(0)

    def step(self, frame: Frame) -> None:
        # Wrapped, since float32 would turn a long run's motion into jerks.
        self._time = np.float32(frame.seconds * _RADIANS_A_SECOND % math.tau)
        size = (memory.round_up(self._mesh**2, 256),)
        self._wave(self.bridge.queue, size, None, self._points.cl, np.uint32(self._mesh), self._time)

    def resize(self, size: tuple[int, int]) -> None:
        self._sized.close()
        self._depths = self.bridge.gl.depth_texture(size)
        self._depths.compare_func = ""
        self._depth_target = self.bridge.gl.framebuffer([], self._depths)
        self._sized.callback(self._depths.release)
        self._sized.callback(self._depth_target.release)

    def draw(self, view: View) -> None:
        self._depth_target.use()
        self._depth_target.clear()
        self.bridge.gl.enable_only(moderngl.DEPTH_TEST)
        shaders.set_uniforms(self._array.program, matrix=view.matrix)
        self._array.render(moderngl.POINTS)

        view.target.use()
        self.bridge.gl.enable_only(moderngl.NOTHING)
        self._depths.use(0)
        inverse = np.linalg.inv(view.matrix.astype(float)).astype(np.float32, order="C")
        shaders.set_uniforms(self._colors.program, inverse_matrix=inverse, background=_BACKGROUND)
        self._colors.render(vertices=3)

    def bounds(self) -> tuple[tuple[float, float, float], float]:
        return (0, -0.1, 0), 1.15

    def reset(self) -> None:
        pass

    def summary(self) -> dict[str, object]:
        return {"mesh": self._mesh}

    def verify(self) -> list[Check]:
        mesh, time = self._mesh, float(self._time)
        rows = np.unique(np.linspace(0, mesh - 1, 512).astype(int))
        got = np.frombuffer(self._points.gl.read(), np.float32).reshape(mesh, mesh, 4)[rows]
        u, v = np.meshgrid(np.arange(mesh) / mesh * 2 - 1, rows / mesh * 2 - 1)
        expected = np.stack(
            [u, 0.5 * np.sin(4 * u + time) * np.cos(4 * v + time), v, np.ones_like(u)], axis=-1
        )
        return [Check.compare("vertex buffer", got, expected, 1e-5)]

    def _expected_picture(self, view: View) -> NDArray[np.float64]:
        """What the two shaders should give."""
        points = np.frombuffer(self._points.gl.read(), np.float32).reshape(-1, 4)
        places, depths = reference.project(view, points[:, :3])
        stops = np.array([(0.25, 0.2, 0.9), (0.1, 0.75, 0.75), (1.0, 0.8, 0.25)])
        colors = np.column_stack([np.interp(points[:, 1], (-0.5, 0, 0.5), each) for each in stops.T])
        return reference.nearest(view, np.floor(places).astype(int), depths, colors, _BACKGROUND)

    def close(self) -> None:
        self._sized.close()
        for array in (self._array, self._colors):
            array.program.release()
            array.release()
