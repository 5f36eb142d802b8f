"""Drawing stars and their dust. GL's points and OpenCL's splats give the same picture."""

from __future__ import annotations

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.render import glow, points, reference, splatter
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs

_REDDENING = (0.72, 1.0, 1.35)  # dust's optical depth in each colour
_DUST_MAP_SIDE = 640
_CELLS_PER_ITEM = 8
_GRAINS_PER_CELL = 160  # if all the dust were spread over one square scale length


class StarPoints(points.PointRenderer):
    """`positions` takes a float4 a star: x, y, z, and the optical depth of the dust in front of it."""

    name = "points"
    _reddening = _REDDENING

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32], has_dust: bool) -> None:
        self.shared = bridge.buffer(len(styles) * 16, access="read-write" if has_dust else "write")
        self.positions = self.shared.cl
        super().__init__(self.shared.gl, styles[:, :3], styles[:, 3])

    def resize(self, size: tuple[int, int]) -> None:
        pass

    def paint(self, view: View, brightness: float) -> None:
        self.brightness = brightness

    def read_positions(self) -> NDArray[np.float32]:
        return np.frombuffer(self.shared.gl.read(), np.float32).reshape(-1, 4)

    def read_styles(self) -> NDArray[np.float32]:
        return np.frombuffer(self._styles.read(), np.float32).reshape(-1, 4)


class StarSplats(splatter.Splatter):
    """The stars stay in OpenCL's memory, and only the finished picture is shared."""

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32]) -> None:
        if splatter.uses_bands(bridge.device):
            program = programs.shipped(
                bridge.context, "band_stars", WIDTH=splatter.vector_width(bridge.device)
            )
        else:
            program = programs.shipped(bridge.context, "splat_stars")
        super().__init__(bridge, program, len(styles))
        styles = points.normalised(styles[:, :3], styles[:, 3], len(styles))
        self._styles, self.brightness = memory.upload(self.queue, styles), 1.0
        # Atomics add integers, which must hold the most light that the stars could put in one pixel. That depends on
        # their sizes or, where those are capped, on how near they can come.
        peaks = styles[:, :3].max(axis=1)
        self._peak_by_size = float((peaks / styles[:, 3] ** 2).sum(dtype=float))
        self._peak_by_nearness = float(peaks.sum(dtype=float)) / 100

    def resize(self, size: tuple[int, int]) -> None:
        super().resize(size)
        self._glow: glow.ClGlow | None = None

    def paint(self, view: View, brightness: float) -> None:
        self.brightness, gain = brightness, brightness * points.exposure(view)
        stars = self.positions, self._styles, np.float32(view.distance)
        reddening = np.array([*_REDDENING, 0], np.float32)
        if self.in_bands:
            self._paint_bands(view, stars, np.float32(gain), reddening)
        else:
            quanta = (
                0.95 * 2**32 / (self._peak_by_size * (1000 / min(view.size)) ** 2 + self._peak_by_nearness)
            )
            arguments = *stars, np.float32(quanta), reddening
            self._atomics.paint(view, self.count, self.count, *arguments, gain=gain / quanta)
        self._glow = self._glow or glow.ClGlow(self, view)
        self._glow.finish()

    def read_styles(self) -> NDArray[np.float32]:
        return memory.download(self.queue, self._styles, (self.count, 4), np.float32)


def expected_picture(renderer: StarPoints | StarSplats, view: View) -> NDArray[np.float64]:
    light = reference.starlight(view, renderer.read_positions(), renderer.read_styles(), _REDDENING)
    exposed = light * renderer.brightness * points.exposure(view)
    return reference.glow(exposed, glow.level_shares(view.size), glow.upsampling_reach(view))


class Dust:
    """Dims and reddens the stars behind it; kernels/dust.cl has the method.

    `carriers` are the stars that carry it. `length` is a disc's scale length, in the stars' units.
    """

    def __init__(
        self, queue: cl.CommandQueue, stars: cl.Buffer, carriers: NDArray[np.intp], length: float, mass: float
    ) -> None:
        self._queue, self._stars, self._length = queue, stars, length
        self._star_count, self._grain_count = stars.size // 16, len(carriers)
        self._cell = max((_GRAINS_PER_CELL * mass / len(carriers)) ** 0.5, 0.03)
        self._opacity = 60 * mass / len(carriers) / self._cell**2
        self._carriers = memory.upload(queue, carriers.astype(np.uint32))
        self._totals, self._map = (memory.allocate(queue, _DUST_MAP_SIDE**2 * 8) for _ in range(2))
        self._program = programs.shipped(queue.context, "dust", SIDE=_DUST_MAP_SIDE)

    def shade(self, view: View, amount: float) -> None:
        queue, program, length = self._queue, self._program, self._length
        cells = np.multiply(view.size, view.distance / (2 * view.focal_pixels * self._cell * length))
        camera = view.matrix, cells.astype(np.float32), np.float32(view.distance), np.float32(1 / length)
        cl.enqueue_fill_buffer(queue, self._totals, np.zeros(16, np.int32), 0, self._totals.size)
        grains = self._stars, self._carriers, self._totals, np.uint32(self._grain_count)
        program.gather(queue, (memory.round_up(self._grain_count, 64),), (64,), *grains, *camera)
        row, opacity = _DUST_MAP_SIDE // _CELLS_PER_ITEM, np.float32(self._opacity * amount**0.5)
        program.smooth(queue, (row, _DUST_MAP_SIDE), (row, 1), self._totals, self._map, opacity)
        stars = self._stars, self._map, np.uint32(self._star_count)
        program.shade(queue, (memory.round_up(self._star_count, 64),), (64,), *stars, *camera)
