"""From accumulated light to a picture: bloom, then a tone curve that keeps colour."""

from __future__ import annotations

import moderngl
import numpy as np

from interop.demo.render.view import View
from interop.sharing.gl import shaders

# The share of the light that is spread to each width, in 720ths of the picture's height. Tying the
# widths to the picture rather than to pixels gives every size of picture the same look.
_WIDTHS = np.log2([1, 2, 4, 8, 16, 32, 64, 128])
_SHARES = [0.001, 0.14, 0.2, 0.14, 0.07, 0.04, 0.025, 0.001]
_SKY = 0.0003, 0.0004, 0.0011
REACH_DOWN = 0.75  # of the taps between two levels, in the source's pixels


def reach_up(view: View) -> float:
    """At 0.4 the taps make nearly a cubic B-spline, and halos are round. At 0.6 they are square."""
    return 0.4 if view.for_audience else 0.6


def shares_for(size: tuple[int, int]) -> list[float]:
    """Of the light, for each level of the pyramid."""
    pixel = np.log2(720 / min(size))
    count = max(2, int(np.ceil(_WIDTHS[-1] - pixel)))
    spread = np.interp(pixel + np.arange(1, count), _WIDTHS, _SHARES).tolist()
    return [1 - sum(spread), *spread]


def level_size(size: tuple[int, int], level: int) -> tuple[int, int]:
    return max(1, size[0] >> level), max(1, size[1] >> level)


class Glow:
    def __init__(self, gl: moderngl.Context) -> None:
        self._gl = gl
        self._blur = gl.vertex_array(shaders.shipped(gl, "blur"), [])
        self._tone = gl.vertex_array(shaders.shipped(gl, "tone"), [])
        self._levels: list[tuple[moderngl.Texture, moderngl.Framebuffer]] = []
        self.shares: list[float] = []

    def begin(self, size: tuple[int, int]) -> None:
        """Make an empty floating-point picture the one in use."""
        self._resize(size)
        self._levels[0][1].use()
        self._levels[0][1].clear()

    def _resize(self, size: tuple[int, int]) -> None:
        if self._levels and self._levels[0][0].size == size:
            return
        self._release_levels()
        self.shares = shares_for(size)
        for level in range(len(self.shares)):
            # Full floats: a half stops growing after 2,048 equal stars have landed on a pixel.
            texture = self._gl.texture(level_size(size, level), 4, dtype="f4")
            texture.repeat_x = texture.repeat_y = False
            self._levels.append((texture, self._gl.framebuffer([texture])))

    def finish(self, view: View, over: bool) -> None:
        gl, shares = self._gl, self.shares
        gl.enable_only(moderngl.NOTHING)
        for level in range(1, len(shares)):
            self._spread(level - 1, level, reach=REACH_DOWN, gain=1)
        # Going back up, each level adds the sum of the coarser ones, in units of its own share.
        gl.enable(moderngl.BLEND)
        gl.blend_func = moderngl.ONE, moderngl.ONE
        for level in range(len(shares) - 1, 1, -1):
            self._spread(level, level - 1, reach=reach_up(view), gain=shares[level] / shares[level - 1])
        gl.enable_only(moderngl.BLEND if over else moderngl.NOTHING)
        gl.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_COLOR if over else moderngl.ONE
        view.target.use()
        self._levels[0][0].use(0)
        self._levels[1][0].use(1)
        shaders.set_uniforms(
            self._tone.program,
            sharp=0,
            bloom=1,
            shares=(shares[0], shares[1]),
            sky=(0, 0, 0) if over else _SKY,
        )
        self._tone.render(vertices=3)
        gl.disable(moderngl.BLEND)

    def _spread(self, source: int, target: int, reach: float, gain: float) -> None:
        texture = self._levels[source][0]
        texture.use(0)
        self._levels[target][1].use()
        shaders.set_uniforms(
            self._blur.program, reach=(reach / texture.width, reach / texture.height), gain=gain
        )
        self._blur.render(vertices=3)

    def _release_levels(self) -> None:
        while self._levels:
            for part in reversed(self._levels.pop()):
                part.release()

    def close(self) -> None:
        self._release_levels()
        for each in (self._blur, self._tone):
            each.program.release()
            each.release()
