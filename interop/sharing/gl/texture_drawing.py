"""Drawing a texture as a picture, through a colour map."""

from __future__ import annotations

import contextlib
import difflib
import functools
import math
from collections.abc import Callable
from typing import Any

import moderngl
import numpy as np
from numpy.typing import ArrayLike, NDArray

from interop.errors import UsageError
from interop.sharing.gl import framebuffers, shaders

Colormap = str | ArrayLike | Callable[[NDArray[np.float64]], ArrayLike]

_SHADES = np.linspace(0, 1, 256)
_TEXTURE_UNITS = {"f": 0, "n": 0, "i": 1, "u": 2}  # by the first letter of a dtype, as in the shader


class TextureDrawing:
    def __init__(self, gl: moderngl.Context, cleanup: contextlib.ExitStack) -> None:
        self._array = gl.vertex_array(shaders.shipped(gl, "colormap"), [])
        self._palette = gl.texture((len(_SHADES), 1), 3, dtype="f4")
        self._palette.repeat_x = False
        self._palette_name: str | None = None
        for part in (self._array.program, self._array, self._palette):
            cleanup.callback(part.release)
        shaders.set_uniforms(self._array.program, floats=0, ints=1, uints=2, palette=3)

    def draw(
        self,
        texture: moderngl.Texture,
        target: moderngl.Framebuffer,
        colormap: Colormap | None,
        value_range: tuple[float, float],
        channel: int,
    ) -> None:
        low, high = value_range
        if low == high or not math.isfinite(high - low):
            raise UsageError(f"A range needs two different finite ends, not {low:g} and {high:g}.")
        if channel not in range(texture.components):
            raise UsageError(
                f"This texture has the channels 0 to {texture.components - 1}, and not {channel}."
            )
        if colormap is None and texture.components == 1:
            colormap = "gray"
        if colormap is not None and not (isinstance(colormap, str) and colormap == self._palette_name):
            self._palette.write(_palette_of(colormap))
            self._palette_name = colormap if isinstance(colormap, str) else None
        unit = _TEXTURE_UNITS[texture.dtype[0]]
        texture.use(unit)
        self._palette.use(3)
        target.use()
        texture.ctx.enable_only(moderngl.NOTHING)
        shaders.set_uniforms(
            self._array.program,
            kind=unit,
            box=framebuffers.largest_box(texture.size, within=target.size),
            range=(low, high),
            channel=-1 if colormap is None else channel,
        )
        self._array.render(vertices=3)


@functools.cache
def _named(name: str) -> NDArray[np.float64]:
    """Return a map's shades. The package cmap has all of Matplotlib's maps, by the same names, and many more."""
    import cmap  # slow to import

    catalog, plain_name = cmap.Colormap.catalog(), name.removesuffix("_r")
    try:
        full_name = catalog.resolve(plain_name)  # a short name that two collections share would log a warning
    except KeyError:
        similar = difflib.get_close_matches(plain_name.lower(), catalog.unique_keys(normalized_names=True), 1)
        example = similar[0] if similar else "viridis"
        raise UsageError(
            f"There is no colour map {name!r}. Name one of Matplotlib's, such as {example}, or give colours."
        ) from None
    shades = cmap.Colormap(full_name)(_SHADES)
    return shades if name == plain_name else shades[::-1]


def _palette_of(colormap: Any) -> NDArray[np.float32]:
    if isinstance(colormap, str):
        colormap = _named(colormap)
    stops = np.asarray(colormap(_SHADES) if callable(colormap) else colormap, float)
    if stops.ndim != 2 or len(stops) < 2 or stops.shape[1] not in (3, 4):
        raise UsageError(
            "A colour map is a name, two or more RGB colours from 0 to 1, or one of Matplotlib's."
        )
    positions = np.linspace(0, 1, len(stops))
    channels = [np.interp(_SHADES, positions, channel) for channel in stops.T[:3]]
    return np.column_stack(channels).astype(np.float32)
