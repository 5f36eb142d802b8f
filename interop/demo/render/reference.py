"""Rasterising in NumPy, to judge a driver's pictures by. Pictures are RGB from 0 to 1, top row first."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from interop.demo.render.view import View, project

Floats = NDArray[np.float64]


def _is_in_picture(view: View, places: Floats | NDArray[np.intp]) -> NDArray[np.bool_]:
    return np.all((places >= 0) & (places < view.size), axis=1)


def pixels_in_discs(
    view: View, centres: Floats, radii: Floats
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """Return each pixel whose centre lies in a disc: its place, the disc, and its offset from the centre."""
    reach = range(-int(radii.max()) - 1, int(radii.max()) + 2)
    visible = np.flatnonzero(_is_in_picture(view, centres))
    found = []
    for step in ((right, up) for right in reach for up in reach):
        pixels = centres[visible].astype(int) + step
        offsets = pixels + 0.5 - centres[visible]
        inside = ((offsets**2).sum(axis=1) < radii[visible] ** 2) & _is_in_picture(view, pixels)
        found.append((pixels[inside], visible[inside], offsets[inside]))
    pixels, discs, offsets = map(np.concatenate, zip(*found, strict=True))
    return pixels, discs, offsets


def starlight(
    view: View, positions: NDArray[np.floating], styles: NDArray[np.floating], reddening: ArrayLike
) -> Floats:
    """Return the light that shaders/stars.glsl and kernels/splat_stars.cl add up, bottom row first."""
    centres, depths = project(view, positions[:, :3])
    nearness = np.minimum(view.distance / depths, 3)
    radii = np.clip(styles[:, 3] * nearness * min(view.size) / 1000, 1.4, 30)
    pixels, star, offsets = pixels_in_discs(view, np.where(depths[:, None] > 0, centres, -1), radii)
    weights = ((1 - (offsets**2).sum(axis=1) / radii[star] ** 2) * (nearness / radii)[star]) ** 2 * 3 / np.pi
    colors = styles[:, :3] * np.exp(-positions[:, 3:] * np.asarray(reddening))
    light = np.zeros((view.size[1], view.size[0], 3))
    np.add.at(light, (pixels[:, 1], pixels[:, 0]), colors[star] * weights[:, None])
    return light


def bilinear_splats(view: View, places: Floats, amounts: Floats) -> Floats:
    """Divide each row of `amounts` among the four pixels around its place, bottom row first."""
    totals = np.zeros((view.size[1], view.size[0], amounts.shape[1]))
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        pixels = np.floor(places - 0.5).astype(int) + step
        weights = (1 - np.abs(pixels + 0.5 - places)).prod(axis=1, keepdims=True)
        inside = _is_in_picture(view, pixels)
        np.add.at(totals, (pixels[inside, 1], pixels[inside, 0]), (amounts * weights)[inside])
    return totals


def depth_tested(
    view: View, pixels: NDArray[np.intp], depths: Floats, colors: Floats, background: ArrayLike
) -> Floats:
    """Return a picture with the colour of the nearest fragment in each pixel."""
    picture = np.full((view.size[1], view.size[0], 3), background, float)
    order = np.argsort(-depths)
    order = order[_is_in_picture(view, pixels[order])]
    picture[pixels[order, 1], pixels[order, 0]] = colors[order]
    return np.clip(np.flipud(picture), 0, 1)


def _resampled(source: Floats, shape: tuple[int, ...], reach: float) -> Floats:
    """Resample as shaders/blur.glsl does, by bilinear taps `reach` texels either side."""
    for axis in (0, 1):
        length = source.shape[axis]
        middles = (np.arange(shape[axis]) + 0.5) / shape[axis] * length - 0.5
        taps = np.clip([middles - reach, middles + reach], 0, length - 1)
        weights = np.maximum(1 - np.abs(taps[..., None] - np.arange(length)), 0).mean(axis=0)
        source = np.moveaxis(np.tensordot(weights, source, (1, axis)), 0, axis)
    return source


def glow(light: Floats, shares: list[float], reach_up: float) -> Floats:
    """Apply the bloom and shaders/tone.glsl to light whose bottom row is first."""
    levels = [light]
    for level in range(1, len(shares)):
        levels.append(_resampled(levels[-1], tuple(max(1, side >> level) for side in light.shape), 0.75))
    bloom = levels[-1] * shares[-1]
    for level in range(len(shares) - 2, -1, -1):
        coarser = _resampled(bloom, levels[level].shape, reach_up if level else 0)
        bloom = levels[level] * shares[level] + coarser
    peak = np.maximum(bloom.max(axis=2, keepdims=True), 1e-9)
    stretched = np.log2(1 + peak * 1.8) * 0.29 * (peak + 0.03) / (peak + 0.1)
    brightness = stretched / np.sqrt(1 + stretched**2 * 0.35)
    ramp = np.clip((brightness - 0.7) / 0.8, 0, 1)
    whiteness = 0.5 * ramp**2 * (3 - 2 * ramp)
    color = (bloom / peak * (1 - whiteness) + whiteness) * brightness + (0.0003, 0.0004, 0.0011)
    return np.minimum(np.flipud(color), 1) ** (1 / 2.2)
