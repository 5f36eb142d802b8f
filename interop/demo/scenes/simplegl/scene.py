"""The wave's frames, and its reference in NumPy."""

from __future__ import annotations

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from interop.demo.render import bands, splat
from interop.demo.render.view import View
from interop.demo.scenes.contract import BuiltInScene, Frame
from interop.demo.scenes.simplegl import SimpleGlParameters
from interop.demo.scenes.simplegl.drawing import WaveBands, WavePoints, WaveSplats
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import memory
from interop.system import sources

_RADIANS_A_SECOND = math.pi / 2
_CLASSIC_MESH, _FINEST_MESH = 512, 4096
_POINTS_A_ROW_ON_CPU, _POINTS_A_ROW_ON_GPU = (
    1.06,
    2.6,
)  # along a side of the mesh, for each row of the picture


class SimpleGl(BuiltInScene):
    Parameters = SimpleGlParameters  # type: ignore[assignment]
    azimuth_degrees = 210  # from here the nearest rows come first, which the depth test likes
    elevation_degrees = 32

    @classmethod
    def for_audience(cls, bridge: Bridge, parameters: SimpleGlParameters, is_live: bool) -> Self:
        return cls(bridge, parameters, has_audience=True)

    def __init__(self, bridge: Bridge, parameters: SimpleGlParameters, has_audience: bool = False) -> None:
        super().__init__(bridge, parameters)
        self._has_audience = has_audience
        # Points more than about a pixel apart beat against the pixels, so a demo's mesh follows its picture.
        self._follows_picture = has_audience and parameters.mesh is None and parameters.renderer != "points"
        self._time = np.float32(0)
        self._build(parameters.mesh or _CLASSIC_MESH)

    def _build(self, mesh: int) -> None:
        bridge, name = self.bridge, self.parameters.renderer
        memory.require_room(bridge.device, "points", mesh**2, largest_bytes=16, total_bytes=32, host_bytes=32)
        splats = self._follows_picture or name == "splat" or (name == "auto" and splat.suits(bridge, mesh**2))
        self._renderer: WavePoints | WaveSplats | WaveBands
        if splats and bands.suits(bridge):
            self._renderer = WaveBands(bridge, mesh, is_smooth=self._has_audience)
            self._compute = self._renderer.compute
        else:
            self._renderer = (WaveSplats if splats else WavePoints)(bridge, mesh**2)
            self._wave = bridge.program(sources.kernel("wave")).wave
            self._compute = self._compute_each_point
        self._mesh = mesh
        if splats:
            self.workload_version = 2  # in release 1.0.0, GL finished the picture

    def _mesh_for(self, size: tuple[int, int]) -> int:
        """A CPU gets fewer points, and spreads each further."""
        a_row = _POINTS_A_ROW_ON_CPU if bands.suits(self.bridge) else _POINTS_A_ROW_ON_GPU
        return min(memory.round_up(math.ceil(a_row * min(size)), 64), _FINEST_MESH)

    def in_use(self) -> dict[str, object]:
        return {"mesh": self._mesh}

    def step(self, frame: Frame) -> None:
        # Wrapped, since float32 would turn a long run's motion into jerks.
        self._time = np.float32(frame.seconds * _RADIANS_A_SECOND % math.tau)
        self._compute(self._time)

    def _compute_each_point(self, time: np.float32) -> None:
        size = (memory.round_up(self._mesh**2, 256),)
        self._wave(self.bridge.queue, size, None, self._renderer.points, np.uint32(self._mesh), time)

    def resize(self, size: tuple[int, int]) -> None:
        if self._follows_picture and self._mesh != self._mesh_for(size):
            self._renderer.close()
            self._build(self._mesh_for(size))
            self._compute(self._time)
        self._renderer.resize(size)
        self.shared = (self._renderer.shared,)

    def paint(self, view: View) -> None:
        self._renderer.paint(view)

    def draw(self, view: View) -> None:
        self._renderer.draw(view)

    def bounds(self) -> tuple[tuple[float, float, float], float]:
        return (0, -0.1, 0), 1.27 if self._has_audience else 1.15

    def reset(self) -> None:
        pass

    def summary(self) -> dict[str, object]:
        return {"mesh": self._mesh, "renderer": self._renderer.name}

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        return {"position": self._renderer.drawn()[:, :3].copy()}

    def verify(self) -> list[Check]:
        mesh, time = self._mesh, float(self._time)
        rows = np.unique(np.linspace(0, mesh - 1, 512).astype(int))
        got = self._renderer.drawn().reshape(mesh, mesh, 4)[rows]
        u, v = np.meshgrid(np.arange(mesh) / mesh * 2 - 1, rows / mesh * 2 - 1)
        expected = np.stack(
            [u, 0.5 * np.sin(4 * u + time) * np.cos(4 * v + time), v, np.ones_like(u)], axis=-1
        )
        return [Check.compare("vertex buffer", got, expected, 1e-5)]

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._renderer.expected_picture(view)

    def close(self) -> None:
        self._renderer.close()
