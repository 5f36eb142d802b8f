"""The wave's frames, and its reference in NumPy."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from interop.demo.render import splat, splatter
from interop.demo.render.view import View
from interop.demo.scenes.contract import Frame, Scene, SceneInfo
from interop.demo.scenes.simplegl import SimpleGlParameters
from interop.demo.scenes.simplegl.drawing import WavePoints, WaveSplats
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import memory

_RADIANS_PER_SECOND = math.pi / 2
_CLASSIC_MESH, _FINEST_MESH = 512, 4096
# Along a side of the mesh, for each row of the picture. A CPU gets fewer points, and spreads each further.
_POINTS_PER_ROW_ON_CPU, _POINTS_PER_ROW_ON_GPU = 1.06, 2.6


class SimpleGl(Scene):
    Parameters = SimpleGlParameters  # type: ignore[assignment]
    antialias = False
    azimuth_degrees = 210  # from here the nearest rows come first, which the depth test likes
    elevation_degrees = 32

    @classmethod
    def demo_create(cls, bridge: Bridge, parameters: SimpleGlParameters, is_live: bool) -> Self:
        return cls(bridge, parameters, is_demo=True)

    def __init__(self, bridge: Bridge, parameters: SimpleGlParameters, is_demo: bool = False) -> None:
        super().__init__(bridge, parameters)
        self._is_demo = is_demo
        # Points more than about a pixel apart beat against the pixels, so a demo's mesh follows its picture.
        self._follows_picture = is_demo and parameters.mesh is None and parameters.renderer != "points"
        self._time = np.float32(0)
        self._build(parameters.mesh or _CLASSIC_MESH)

    def _build(self, mesh: int) -> None:
        bridge, name = self.bridge, self.parameters.renderer
        memory.require_room(bridge.device, "points", mesh**2, largest_bytes=16, total_bytes=32, host_bytes=32)
        splats = self._follows_picture or name == "splat" or (name == "auto" and splat.suits(bridge, mesh**2))
        self._renderer = WaveSplats(bridge, mesh, self._is_demo) if splats else WavePoints(bridge, mesh)
        self._mesh = mesh
        if splats:
            self.workload_version = 2  # in version 1, GL finished the picture

    def _mesh_for(self, size: tuple[int, int]) -> int:
        per_row = (
            _POINTS_PER_ROW_ON_CPU if splatter.uses_bands(self.bridge.device) else _POINTS_PER_ROW_ON_GPU
        )
        return min(memory.round_up(math.ceil(per_row * min(size)), 64), _FINEST_MESH)

    def demo_info(self) -> SceneInfo:
        return SceneInfo(chosen={"mesh": self._mesh})

    def step(self, frame: Frame) -> None:
        # Wrapped, since float32 would turn a long run's motion into jerks.
        self._time = np.float32(frame.seconds * _RADIANS_PER_SECOND % math.tau)
        self._renderer.compute(self._time)

    def resize(self, size: tuple[int, int]) -> None:
        if self._follows_picture and self._mesh != self._mesh_for(size):
            self._renderer.close()
            self._build(self._mesh_for(size))
            self._renderer.compute(self._time)
        self._renderer.resize(size)
        self.shared = (self._renderer.shared,)

    def paint(self, view: View) -> None:
        self._renderer.paint(view)

    def draw(self, view: View) -> None:
        self._renderer.draw(view)

    def bounds(self) -> tuple[tuple[float, float, float], float]:
        return (0, -0.1, 0), 1.27 if self._is_demo else 1.15

    def reset(self) -> None:
        pass

    def summary(self) -> dict[str, object]:
        return {"mesh": self._mesh, "renderer": self._renderer.name}

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        return {"position": self._renderer.read_positions()[:, :3].copy()}

    def verify(self) -> list[Check]:
        mesh, time = self._mesh, float(self._time)
        rows = np.unique(np.linspace(0, mesh - 1, 512).astype(int))
        got = self._renderer.read_positions().reshape(mesh, mesh, 4)[rows]
        u, v = np.meshgrid(np.arange(mesh) / mesh * 2 - 1, rows / mesh * 2 - 1)
        height = 0.5 * np.sin(4 * u + time) * np.cos(4 * v + time)
        expected = np.stack([u, height, v, np.ones_like(u)], axis=-1)
        return [Check.compare("vertex buffer", got, expected, 1e-5)]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._renderer.expected_picture(view)

    def close(self) -> None:
        self._renderer.close()
