"""Rocking the tank, and drawing its spheres."""

from __future__ import annotations

import dataclasses
import itertools
import math

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import canvas, reference
from interop.demo.render.view import View, project
from interop.demo.scenes.contract import Frame, Scene
from interop.demo.scenes.particles import ParticlesParameters
from interop.demo.scenes.particles.sphere_box import SphereBox
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import devices, memory, quirks
from interop.sharing.gl import shaders

_STEPS_PER_SECOND = 420
_STEPS_PER_TILT = 7
_MAX_TILT_RADIANS = 0.42
_BACKGROUND = (0.03, 0.035, 0.06)
_BANDS = np.array(
    [(0.03, 0.12, 0.6), (0.0, 0.5, 0.8), (0.55, 0.9, 0.85), (1.0, 0.62, 0.08), (0.95, 0.13, 0.1)]
)
_LIGHT = np.array([-0.36, 0.66, 0.66])


class Particles(Scene):
    Parameters = ParticlesParameters  # type: ignore[assignment]
    chaotic = True
    antialias = False
    azimuth_degrees = 22
    elevation_degrees = 20

    def __init__(self, bridge: Bridge, parameters: ParticlesParameters) -> None:
        device, gl = bridge.device, bridge.gl
        suited = 2 ** min(max(int(math.log2(max(devices.peak_gflops(device), 1) * 40)), 14), 20)
        count = parameters.particles or (8192 if quirks.is_cpu(device) else suited)
        super().__init__(bridge, dataclasses.replace(parameters, particles=count))
        memory.require_room(device, "particles", count, largest_bytes=16, total_bytes=144, host_bytes=230)
        self._box = box = SphereBox(bridge.queue, count, parameters.seed)
        self._steps = 0
        self._vertices = bridge.buffer(count * 16, access="write")
        self.shared = (self._vertices,)

        level = box.start[:, 1] / box.start[:, 1].max() * (len(_BANDS) - 1)
        self._colors = np.column_stack([np.interp(level, range(len(_BANDS)), band) for band in _BANDS.T])
        corners = list(itertools.product(*[(0, side) for side in box.size]))
        edges = [
            pair for pair in itertools.combinations(corners, 2) if np.count_nonzero(np.subtract(*pair)) == 1
        ]
        self._buffers = colors, lines = gl.buffer(self._colors.astype("f4")), gl.buffer(np.array(edges, "f4"))
        content = [(self._vertices.gl, "4f", "sphere"), (colors, "3f", "paint")]
        self._spheres = gl.vertex_array(shaders.shipped(gl, "spheres"), content)
        self._edges = gl.vertex_array(shaders.shipped(gl, "edges"), [(lines, "3f", "position")])

    def step(self, frame: Frame) -> None:
        due = (frame.number + 1) * _STEPS_PER_SECOND / frame.fps + frame.shift_seconds * _STEPS_PER_SECOND
        while self._steps < round(due):
            if self._steps % _STEPS_PER_TILT == 0:
                self._box.tilt(_MAX_TILT_RADIANS * math.sin(math.tau * self._steps / self._box.slosh_steps))
            self._box.step()
            self._steps += 1
        self._box.publish(self._vertices.cl)

    def draw(self, view: View) -> None:
        view.target.clear(*_BACKGROUND, 1)
        self.bridge.gl.enable_only(moderngl.DEPTH_TEST | moderngl.PROGRAM_POINT_SIZE)
        shaders.set_uniforms(self._edges.program, matrix=view.matrix)
        self._edges.render(moderngl.LINES)
        shaders.set_uniforms(
            self._spheres.program,
            matrix=view.matrix,
            picture=view.size,
            focal=view.focal_pixels,
            light=tuple(_LIGHT),
        )
        self._spheres.render(moderngl.POINTS)

    def bounds(self) -> tuple[list[float], float]:
        size = self._box.size
        return (size * (0.5, 0.42, 0.5)).tolist(), float(np.linalg.norm(size)) * 0.35

    def reset(self) -> None:
        self._box.reset()
        self._steps = 0

    def summary(self) -> dict[str, object]:
        return {"particles": self._box.count, "steps": self._steps}

    def _read_vertices(self) -> NDArray[np.float32]:
        return np.frombuffer(self._vertices.gl.read(), np.float32).reshape(-1, 4)

    def arrays(self) -> dict[str, NDArray[np.floating]]:
        position, velocity, _ = self._box.state()
        return {"position": position, "velocity": velocity}

    def verify(self) -> list[Check]:
        vertices = Check.compare("vertex buffer", self._read_vertices()[:, :3], self._box.state()[0])
        return [vertices, *self._box.check_one_step()]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        """Draw as shaders/spheres.glsl does, without the tank's edges."""
        spheres = self._read_vertices()
        centres, depths = project(view, spheres[:, :3])
        radii = np.maximum(0.5 * view.focal_pixels / depths, 0.75)
        pixels, sphere, offsets = reference.pixels_in_discs(view, centres, radii)
        flat = offsets / radii[sphere, None]
        facing = np.column_stack([flat, np.sqrt(1 - (flat**2).sum(axis=1))]) @ _LIGHT
        openness = np.clip(1.75 - spheres[sphere, 3] / 22, 0.25, 1)[:, None]
        lit = np.maximum(facing, 0)[:, None]
        colors = np.sqrt((self._colors[sphere] * (0.14 + 0.86 * lit) + 0.4 * lit**32) * openness)
        return reference.depth_tested(view, pixels, depths[sphere], colors, _BACKGROUND)

    def close(self) -> None:
        canvas.release(self._spheres, self._edges, *self._buffers)
