"""The ways of drawing a scene's stars, which give the same picture: GL's points, and OpenCL's splats."""

from __future__ import annotations

import contextlib

import numpy as np
from numpy.typing import NDArray

from interop.demo.render import points, reference
from interop.demo.render.bands import Bands, vector_width
from interop.demo.render.glow import reach_up, shares_for
from interop.demo.render.picture import Picture, PictureGlow
from interop.demo.render.points import PointRenderer
from interop.demo.render.splat import Splats
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs

_REDDENING = (0.72, 1.0, 1.35)  # dust's optical depth in each colour


class StarPoints(PointRenderer):
    """`positions` takes a float4 a star: its place, and the optical depth of the dust before it."""

    name = "points"

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32], is_read: bool) -> None:
        self.shared = bridge.buffer(len(styles) * 16, access="read-write" if is_read else "write")
        self.positions = self.shared.cl
        super().__init__(self.shared.gl, styles[:, :3], styles[:, 3])
        self._reddening = _REDDENING

    def resize(self, size: tuple[int, int]) -> None:
        pass

    def paint(self, view: View, brightness: float) -> None:
        self.brightness = brightness

    def drawn(self) -> NDArray[np.float32]:
        return np.frombuffer(self.shared.gl.read(), np.float32).reshape(-1, 4)

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        styles = np.frombuffer(self._styles.read(), np.float32).reshape(-1, 4)
        light = reference.starlight(view, self.drawn(), styles, _REDDENING)
        return reference.glowing(
            light * self.brightness * points.exposure(view), self._glow.shares, reach_up(view)
        )


class _InOpenCl:
    """The stars stay in OpenCL's memory, and only the finished picture is shared."""

    name = "splat"

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32], program: programs.Program) -> None:
        self._bridge, self._program, self._count = bridge, program, len(styles)
        self.positions = memory.allocate(bridge.queue, self._count * 16)
        self._styles = memory.upload(bridge.queue, styles)
        self._brightness = 1.0
        self._sized = contextlib.ExitStack()

    def _use(self, picture: Picture, by_rows: bool) -> None:
        self._picture, self.shared = picture, picture.shared
        self._sized.callback(picture.close)
        self._glow = PictureGlow(self._bridge.queue, self._program, picture, by_rows)

    def draw(self, view: View) -> None:
        self._picture.show(view)

    def close(self) -> None:
        self._sized.close()

    def drawn(self) -> NDArray[np.float32]:
        return memory.download(self._bridge.queue, self.positions, (self._count, 4), np.float32)

    def expected_picture(self, view: View) -> NDArray[np.float64]:
        styles = memory.download(self._bridge.queue, self._styles, (self._count, 4), np.float32)
        light = reference.starlight(view, self.drawn(), styles, _REDDENING)
        return reference.glowing(
            light * self._brightness * points.exposure(view), shares_for(view.size), reach_up(view)
        )


class StarSplats(_InOpenCl):
    """On a GPU, the light is added up with atomics."""

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32]) -> None:
        styles = points.normalised(styles[:, :3], styles[:, 3], len(styles))
        super().__init__(bridge, styles, programs.shipped(bridge.context, "splat_stars"))
        # The most that the stars could put in one pixel, by size or, where that is capped, by nearness.
        peaks = styles[:, :3].max(axis=1)
        self._most = float((peaks / styles[:, 3] ** 2).sum(dtype=float)), float(peaks.sum(dtype=float)) / 100

    def resize(self, size: tuple[int, int]) -> None:
        self._sized.close()
        self._use(Picture(self._bridge, size, stride=size[0]), by_rows=False)
        self._splats = Splats(self._bridge, self._program, size, self._picture.light)

    def paint(self, view: View, brightness: float) -> None:
        self._brightness = brightness
        quanta = 0.95 * 2**32 / (self._most[0] * (1000 / min(view.size)) ** 2 + self._most[1])
        scalars = np.float32(view.distance), np.float32(quanta), np.array([*_REDDENING, 0], np.float32)
        gain = brightness * points.exposure(view) / quanta
        self._splats.paint(view, self._count, self._count, self.positions, self._styles, *scalars, gain=gain)
        self._glow.finish(view)


class StarBands(_InOpenCl):
    """On a CPU, it is added up in bands of rows."""

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32]) -> None:
        program = programs.shipped(bridge.context, "band_stars", WIDTH=vector_width(bridge.device))
        super().__init__(bridge, points.normalised(styles[:, :3], styles[:, 3], len(styles)), program)

    def resize(self, size: tuple[int, int]) -> None:
        self._sized.close()
        self._bands = Bands(self._bridge, self._program, size, self._count)
        self._use(self._bands, by_rows=True)

    def paint(self, view: View, brightness: float) -> None:
        self._brightness = brightness
        stars = self.positions, self._styles, np.float32(view.distance)
        gain = np.float32(brightness * points.exposure(view))
        self._bands.paint(view, stars, gain, np.array([*_REDDENING, 0], np.float32))
        self._glow.finish(view)
