"""Points drawn as glowing stars."""

from __future__ import annotations

import operator

import moderngl
import numpy as np
from numpy.typing import ArrayLike, NDArray

from interop.demo.render import canvas
from interop.demo.render.glow import GlGlow
from interop.demo.render.view import View
from interop.errors import UsageError
from interop.sharing.gl import shaders

_FULL_LIGHT = 0.11  # the mean of the picture, were it square and all the points in it
_FULL_COUNT = 5000  # fewer points than this give less light in all, or each would be a floodlight


def normalised(colors: ArrayLike, sizes: ArrayLike, count: int) -> NDArray[np.float32]:
    """Return rows of colour and size, with the same light in all for any number of points."""
    styles = np.empty((count, 4), np.float32)
    try:
        styles[:, :3], styles[:, 3] = colors, sizes
    except ValueError:
        raise UsageError(f"Give one RGB colour and one size, or one for each of {count:,} points.") from None
    total = float(styles[:, :3].sum(dtype=float)) / 3 or 1
    styles[:, :3] *= _FULL_LIGHT * min(1, count / _FULL_COUNT) ** 0.4 / total
    return styles


def exposure(view: View) -> float:
    # Zooming in spreads the points out; like a real surface, the cloud stays about as bright.
    return min(view.size) ** 2 * view.zoom**1.5


class PointRenderer:
    """Adds up the light of points in HDR, blooms it and tone-maps it into the view's target.

    `positions` holds a float4 a point, of which x, y and z count. `colors` is linear RGB and `sizes` a radius
    in thousandths of the picture's height, for all points or for each. Only the ratios between colours matter:
    the total light is the same for any number of points and any size of picture, times `brightness`.
    """

    _reddening = (0.0, 0.0, 0.0)
    bloom = 1.0

    def __init__(
        self,
        positions: moderngl.Buffer,
        colors: ArrayLike = (0.55, 0.7, 1.0),
        sizes: ArrayLike = 1.5,
        brightness: float = 1.0,
    ) -> None:
        self.brightness = brightness
        self._gl = gl = positions.ctx
        self._count = positions.size // 16
        styles = normalised(colors, sizes, self._count)
        self._styles = self._style_buffer(styles)
        content = [(positions, "4f", "position"), (self._styles, "4f", "style")]
        self._points = gl.vertex_array(shaders.shipped(gl, "stars"), content)
        self._glow = GlGlow(gl)

    def _style_buffer(self, styles: NDArray[np.float32]) -> moderngl.Buffer:
        return self._gl.buffer(styles)

    def draw(self, view: View, count: int | None = None, *, over: bool = False) -> None:
        """Draw the first `count` points, or all. With `over`, their light adds to what the target holds."""
        gl, count = self._gl, self._count if count is None else operator.index(count)
        if not 0 <= count <= self._count:
            raise UsageError(f"The buffer holds {self._count:,} points, so {count:,} cannot be drawn.")
        self._glow.begin(view.size, self.bloom)
        gl.enable_only(moderngl.BLEND | moderngl.PROGRAM_POINT_SIZE)
        gl.blend_func = moderngl.ONE, moderngl.ONE
        shaders.set_uniforms(
            self._points.program,
            matrix=view.matrix,
            picture=view.size,
            focus=view.distance,
            exposure=self.brightness * exposure(view),
            reddening=self._reddening,
        )
        self._points.render(moderngl.POINTS, vertices=count)
        self._glow.finish(view, over)

    def close(self) -> None:
        self._glow.close()
        canvas.release(self._points, self._styles)
