"""Drawing stars. GL's points and OpenCL's splats give the same picture."""

from __future__ import annotations

import math

import moderngl
import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.render import glow, points, reference, splatter
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs

_REDDENING = (0.78, 1.0, 1.25)  # dust's optical depth in each colour
_BLOOM_OF_SMOOTHED = 0.4  # more would fill in the dust lanes
_WIDE_SIZE, _ANY_SIZE = 4, 1e30  # in thousandths of the picture's height


class StarPoints(points.PointRenderer):
    """`positions` takes a float4 a star: x, y, z, and the optical depth of the dust in front of it.

    If they are `editable`, kernels may read them, and rewrite `styles` before each `paint`.
    """

    name = "points"
    _reddening = _REDDENING

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32], smoothed: bool, editable: bool) -> None:
        self._bridge, self._editable = bridge, editable
        self.bloom = _BLOOM_OF_SMOOTHED if smoothed else 1
        self.shared = bridge.buffer(len(styles) * 16, access="read-write" if editable else "write")
        self.positions = self.shared.cl
        self.all_shared = (
            (self.shared, bridge.buffer(styles.nbytes, access="write")) if editable else (self.shared,)
        )
        super().__init__(self.shared.gl, styles[:, :3], styles[:, 3])

    def _style_buffer(self, styles: NDArray[np.float32]) -> moderngl.Buffer:
        if not self._editable:
            return super()._style_buffer(styles)
        self.styles = memory.upload(self._bridge.queue, styles)
        return self.all_shared[-1].gl

    def resize(self, size: tuple[int, int]) -> None:
        pass

    def paint(self, view: View, brightness: float) -> None:
        self.brightness = brightness
        if self._editable:
            cl.enqueue_copy(self._bridge.queue, self.all_shared[-1].cl, self.styles)

    def close(self) -> None:
        for shared in self.all_shared:
            shared.close()
        super().close()

    def read_positions(self) -> NDArray[np.float32]:
        return np.frombuffer(self.shared.gl.read(), np.float32).reshape(-1, 4)

    def read_styles(self) -> NDArray[np.float32]:
        return np.frombuffer(self._styles.read(), np.float32).reshape(-1, 4)


class StarSplats(splatter.Splatter):
    """The stars stay in OpenCL's memory, and only the finished picture is shared.

    If they are `smoothed`, the wide ones go to a layer of far fewer pixels, where they cost as little as the others.
    """

    def __init__(self, bridge: Bridge, styles: NDArray[np.float32], smoothed: bool) -> None:
        if splatter.uses_bands(bridge.device):
            program = programs.shipped(
                bridge.context, "band_stars", WIDTH=splatter.vector_width(bridge.device)
            )
        else:
            program = programs.shipped(bridge.context, "splat_stars")
        super().__init__(bridge, program, len(styles))
        self._wide = splatter.Layer(bridge, program, len(styles)) if smoothed else None
        self.bloom = _BLOOM_OF_SMOOTHED if smoothed else 1
        styles = points.normalised(styles[:, :3], styles[:, 3], len(styles))
        self.styles, self.brightness = memory.upload(self.queue, styles), 1.0
        # Atomics add integers, which must hold the most light that the stars could put in one pixel. That depends on
        # their sizes or, where those are capped, on how near they can come.
        peaks = styles[:, :3].max(axis=1)
        self._peak_by_size = float((peaks / styles[:, 3] ** 2).sum(dtype=float))
        self._peak_by_nearness = float(peaks.sum(dtype=float)) / 100

    def resize(self, size: tuple[int, int]) -> None:
        super().resize(size)
        self.all_shared = (self.shared,)
        if self._wide:
            self._wide.resize(glow.coarse_size(size))
        self._glow: glow.ClGlow | None = None

    def paint(self, view: View, brightness: float) -> None:
        self.brightness = brightness
        self._paint_layer(self, view, 0, _WIDE_SIZE if self._wide else _ANY_SIZE)
        if self._wide:
            self._paint_layer(self._wide, view, _WIDE_SIZE, _ANY_SIZE)
        self._glow = self._glow or glow.ClGlow(self, view, self.bloom, self._wide)
        self._glow.finish()

    def _paint_layer(self, layer: splatter.Layer, view: View, min_size: float, max_size: float) -> None:
        gain = self.brightness * points.exposure(view) * math.prod(layer.size) / math.prod(view.size)
        stars = (
            self.positions,
            self.styles,
            np.float32(view.distance),
            np.array([min_size, max_size], np.float32),
        )
        reddening = np.array([*_REDDENING, 0], np.float32)
        if layer.in_bands:
            layer.paint_bands(view, stars, np.float32(gain), reddening)
        else:
            quanta = (
                0.95 * 2**32 / (self._peak_by_size * (1000 / min(layer.size)) ** 2 + self._peak_by_nearness)
            )
            arguments = *stars, np.float32(quanta), reddening
            layer.atomics.paint(view, self.count, self.count, *arguments, gain=gain / quanta)

    def read_styles(self) -> NDArray[np.float32]:
        return memory.download(self.queue, self.styles, (self.count, 4), np.float32)


StarRenderer = StarPoints | StarSplats


def expected_picture(renderer: StarRenderer, view: View) -> NDArray[np.float64]:
    light = reference.starlight(view, renderer.read_positions(), renderer.read_styles(), _REDDENING)
    exposed = light * renderer.brightness * points.exposure(view)
    return reference.glow(exposed, glow.level_shares(view.size, renderer.bloom), glow.upsampling_reach(view))
