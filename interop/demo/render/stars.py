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
        layers, narrow_size = ([self, self._wide], _WIDE_SIZE) if self._wide else ([self], _ANY_SIZE)
        gain_per_pixel = brightness * points.exposure(view) / math.prod(view.size)
        gains = [gain_per_pixel * math.prod(layer.size) for layer in layers]
        stars = self.positions, self.styles, np.float32(view.distance)
        reddening = np.array([*_REDDENING, 0], np.float32)
        if self.in_bands:
            star_sizes = np.array([[0, narrow_size], [narrow_size, _ANY_SIZE]], np.float32)
            for layer, gain, sizes in zip(layers, gains, star_sizes, strict=False):
                layer.paint_bands(view, (*stars, sizes), np.float32(gain), reddening)
        else:
            last, quanta = layers[-1].atomics, [self._quanta(layer) for layer in layers]
            wide = last.totals, last.size, np.float32(quanta[-1]), np.float32(narrow_size)
            self.atomics.add(view, self.count, self.count, *stars, reddening, np.float32(quanta[0]), *wide)
            for layer, gain, in_a_unit in zip(layers, gains, quanta, strict=True):
                layer.atomics.resolve(gain / in_a_unit)
        self._glow = self._glow or glow.ClGlow(self, view, self.bloom, self._wide)
        self._glow.finish()

    def _quanta(self, layer: splatter.Layer) -> float:
        """Return the number that stands for one unit of light in a layer's integers."""
        return 0.95 * 2**32 / (self._peak_by_size * (1000 / min(layer.size)) ** 2 + self._peak_by_nearness)

    def read_styles(self) -> NDArray[np.float32]:
        return memory.download(self.queue, self.styles, (self.count, 4), np.float32)


StarRenderer = StarPoints | StarSplats


def expected_picture(renderer: StarRenderer, view: View) -> NDArray[np.float64]:
    light = reference.starlight(view, renderer.read_positions(), renderer.read_styles(), _REDDENING)
    exposed = light * renderer.brightness * points.exposure(view)
    return reference.glow(exposed, glow.level_shares(view.size, renderer.bloom), glow.upsampling_reach(view))
