"""From accumulated light to a picture: bloom, then a tone curve that keeps colour. GL and OpenCL give the same."""

from __future__ import annotations

import itertools

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.demo.render import canvas
from interop.demo.render.splatter import Layer, Splatter
from interop.demo.render.view import View
from interop.sharing.cl import memory, programs
from interop.sharing.gl import shaders

# The share of the light that is spread to each width, in 720ths of the picture's height. Tying the
# widths to the picture rather than to pixels gives every size of picture the same look.
_WIDTHS = np.log2([1, 2, 4, 8, 16, 32, 64, 128])
_SHARES = [0.001, 0.14, 0.2, 0.14, 0.07, 0.04, 0.025, 0.001]
_SKY = 0.0003, 0.0004, 0.0011
_DOWNSAMPLING_REACH = 0.75  # of the taps to either side, in the source's pixels
_GROUP = 64
_TAPS = np.dtype([("at", np.int32, 4), ("weights", np.float32, 4)])


def upsampling_reach(view: View) -> float:
    # At 0.4 the taps make nearly a cubic B-spline, and halos are round. Baselines hold the square ones of 0.6.
    return 0.4 if view.for_audience else 0.6


def level_shares(size: tuple[int, int], bloom: float = 1) -> list[float]:
    """Return the share of the light for each level of the pyramid."""
    pixel = np.log2(720 / min(size))
    count = max(2, int(np.ceil(_WIDTHS[-1] - pixel)))
    spread = (bloom * np.interp(pixel + np.arange(1, count), _WIDTHS, _SHARES)).tolist()
    return [1 - sum(spread), *spread]


def _level_sizes(size: tuple[int, int]) -> list[tuple[int, int]]:
    return [(max(1, size[0] >> level), max(1, size[1] >> level)) for level in range(len(level_shares(size)))]


def coarse_size(size: tuple[int, int]) -> tuple[int, int]:
    """Return the size of the pyramid's level that is nearest to 200 pixels high, but not the first level's."""
    return min(_level_sizes(size)[1:], key=lambda level: abs(np.log(min(level) / 200)))


class GlGlow:
    def __init__(self, gl: moderngl.Context) -> None:
        self._gl = gl
        self._blur = gl.vertex_array(shaders.shipped(gl, "blur"), [])
        self._tone = gl.vertex_array(shaders.shipped(gl, "tone"), [])
        self._textures: list[moderngl.Texture] = []
        self._levels: list[moderngl.Framebuffer] = []

    def begin(self, size: tuple[int, int], bloom: float = 1) -> None:
        """Bind an empty floating-point framebuffer, for the light to add up in."""
        if not self._levels or self._levels[0].size != size:
            canvas.release(*self._levels)
            # Full floats: a half stops growing after 2,048 equal stars have landed on a pixel.
            self._textures = [self._gl.texture(level, 4, dtype="f4") for level in _level_sizes(size)]
            self._levels = [self._gl.framebuffer([texture]) for texture in self._textures]
            for texture in self._textures:
                texture.repeat_x = texture.repeat_y = False
        self._shares = level_shares(size, bloom)
        self._levels[0].use()
        self._levels[0].clear()

    def finish(self, view: View, over: bool) -> None:
        gl, shares = self._gl, self._shares
        gl.enable_only(moderngl.NOTHING)
        for level in range(1, len(shares)):
            self._resample(level - 1, level, _DOWNSAMPLING_REACH, gain=1)
        # Going back up, each level adds the sum of the coarser ones, in units of its own share.
        gl.enable(moderngl.BLEND)
        gl.blend_func = moderngl.ONE, moderngl.ONE
        for level in range(len(shares) - 1, 1, -1):
            self._resample(level, level - 1, upsampling_reach(view), gain=shares[level] / shares[level - 1])
        gl.enable_only(moderngl.BLEND if over else moderngl.NOTHING)
        gl.blend_func = moderngl.ONE, moderngl.ONE_MINUS_SRC_COLOR if over else moderngl.ONE
        view.target.use()
        self._textures[0].use(0)
        self._textures[1].use(1)
        sky = (0, 0, 0) if over else _SKY
        shaders.set_uniforms(self._tone.program, sharp=0, bloom=1, shares=(shares[0], shares[1]), sky=sky)
        self._tone.render(vertices=3)
        gl.disable(moderngl.BLEND)

    def _resample(self, source: int, target: int, reach: float, gain: float) -> None:
        width, height = self._textures[source].size
        self._textures[source].use(0)
        self._levels[target].use()
        shaders.set_uniforms(self._blur.program, reach=(reach / width, reach / height), gain=gain)
        self._blur.render(vertices=3)

    def close(self) -> None:
        canvas.release(*self._levels, self._blur, self._tone)
        self._levels = []


class ClGlow:
    """Takes a splatter's light to its pixels. Its program includes band_glow.cl or glow.cl.

    The light of a `coarse` layer, of `coarse_size`, joins the bloom on its way up.
    """

    def __init__(self, splatter: Splatter, view: View, bloom: float = 1, coarse: Layer | None = None) -> None:
        self._queue, self._by_rows = splatter.queue, splatter.in_bands
        self._launches: list[tuple[programs.Kernel, tuple[int, ...], tuple[int, ...]]] = []
        program, shares, sizes = splatter.program, level_shares(view.size, bloom), _level_sizes(view.size)
        strides = [splatter.stride, *(width for width, _ in sizes[1:])]
        levels = [splatter.light]  # the others have a spare pixel, since a CPU reads two at a time
        levels += [memory.allocate(self._queue, 16 * (width * height + 1)) for width, height in sizes[1:]]

        def resampling(source: int, target: int, reach: float) -> list[object]:
            across = _taps(sizes[source][0], sizes[target][0], strides[target], reach)
            up = _taps(sizes[source][1], sizes[target][1], sizes[target][1], reach)
            read = levels[source], np.int32(strides[source])
            written = levels[target] if target else splatter.shared.cl, np.int32(strides[target])
            return [*read, *written, memory.upload(self._queue, across), memory.upload(self._queue, up)]

        steps = list(itertools.pairwise(range(len(shares))))
        for finer, coarser in steps:
            arguments = resampling(finer, coarser, _DOWNSAMPLING_REACH)
            self._add(program.spread, sizes[coarser], *arguments, np.float32(1), np.int32(0))
        if coarse:
            level = sizes.index(coarse.size, 1)
            arguments = [coarse.light, np.int32(coarse.stride), *resampling(level, level, 0)[2:]]
            self._add(program.spread, coarse.size, *arguments, np.float32(1 / shares[level]), np.int32(1))
        for finer, coarser in reversed(steps[1:]):
            arguments = resampling(coarser, finer, upsampling_reach(view))
            gain = np.float32(shares[coarser] / shares[finer])
            self._add(program.spread, sizes[finer], *arguments, gain, np.int32(1))
        self._add(program.tone, sizes[0], levels[0], *resampling(1, 0, 0), np.array(shares[:2], np.float32))

    def _add(self, kernel: programs.Kernel, size: tuple[int, int], *arguments: object) -> None:
        kernel = kernel.another()
        kernel.set_args(*arguments)
        width, height = size
        if self._by_rows:
            self._launches.append((kernel, (height,), (1,)))
        else:
            self._launches.append((kernel, (memory.round_up(width, _GROUP), height), (_GROUP, 1)))

    def finish(self) -> None:
        for kernel, size, group in self._launches:
            kernel.enqueue(self._queue, size, group)


def _taps(source_length: int, length: int, count: int, reach: float) -> NDArray[np.void]:
    """Return two bilinear taps for each of `count` pixels along an axis, `reach` source pixels to either side."""
    middles = (np.arange(count) + 0.5) * source_length / length - 0.5
    places = np.clip(middles[:, None] + (-reach, -reach, reach, reach), 0, source_length - 1)
    is_second = np.array([0, 1, 0, 1])
    taps = np.empty(count, _TAPS)
    taps["at"] = np.minimum(places.astype(int) + is_second, source_length - 1)
    taps["weights"] = np.where(is_second, places % 1, 1 - places % 1) / 2
    return taps
