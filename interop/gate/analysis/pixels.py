"""Where two pictures plainly differ, and how much of the frame that is.

GL lets drivers place points and edges a pixel apart, and smooth them in their own ways. So a colour counts only where
it lies outside the range of the colours near the same place in the other picture. The limits are in levels of 255.
They were chosen on the built-in scenes, glmark2 and glxgears, under llvmpipe 22.3, llvmpipe 26.2 and softpipe.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from interop.gate.results.pictures import Pixels

Plane = NDArray[np.int16]
Mask = NDArray[np.bool_]

_SPECK_RADIUS = 7  # the holes between crowded points move further than the points do
_MIN_LINE_PIXELS = 40  # the moiré of crowded points makes shorter streaks
_MIN_CELL_PIXELS, _AREA_RADIUS_CELLS, _AREA_LEVELS = 3, 5, 5
_PATCH_PIXELS, _PATCH_LEVELS = 2, 80
_ONE_WAY_SHARE = 0.7
_SMOOTHING_WEIGHT = 16  # the sum of the 3×3 binomial kernel
_TILES = 900  # 40 across a frame of 16:9


@dataclass(frozen=True)
class Limits:
    sharp_levels: int
    smoothed_levels: int


FINE = Limits(sharp_levels=12, smoothed_levels=8)
COARSE = Limits(sharp_levels=28, smoothed_levels=12)  # above the artefacts of strong compression


def differing(first: Pixels, second: Pixels, limits: Limits = FINE) -> Mask:
    """Return the pixels that plainly differ. If the sizes differ, that is all of the second picture."""
    if first.shape != second.shape:
        return np.ones(second.shape[:2], bool)
    is_changed = np.maximum(first, second) - np.minimum(first, second) > _AREA_LEVELS
    changed: Mask = is_changed[..., 0] | is_changed[..., 1] | is_changed[..., 2]
    if not changed.any():
        return changed
    found = changed & _in_areas(first, second)
    for one, other in zip(_planes(first), _planes(second), strict=True):
        found |= _in_details(one, other, limits)
    return found


def share_percent(mask: Mask) -> float:
    """Return the share of the frame that these pixels spoil.

    A line has almost no area, and yet is plain to see. So the frame is cut into tiles, and a tile counts in full once
    it holds as many of the pixels as a line across it has.
    """
    side = _tile_pixels(*mask.shape)
    tops, lefts = (np.arange(0, length, side) for length in mask.shape)
    counts = np.add.reduceat(np.add.reduceat(mask, lefts, axis=1, dtype=np.int32), tops, axis=0)
    areas = np.outer(np.diff(tops, append=mask.shape[0]), np.diff(lefts, append=mask.shape[1]))
    return 100 * float(np.minimum(counts * side, areas).sum()) / mask.size


def _tile_pixels(height: int, width: int) -> int:
    return max(round(math.sqrt(height * width / _TILES)), 1)


def _in_details(first: Plane, second: Plane, limits: Limits) -> Mask:
    """Find lines and patches that the other picture lacks within a pixel, and specks that it lacks within several."""
    change = second - first
    large = np.abs(change) > limits.sharp_levels
    if not large.any():
        return large
    excess = _excess(first, second, 1)
    found = excess > limits.sharp_levels
    # What merely moves takes from some pixels what it gives to others.
    changes = change[np.abs(change) > limits.sharp_levels // 2]
    if not found.any() or abs(changes.sum()) >= _ONE_WAY_SHARE * np.abs(changes).sum():
        return found

    patches = _patches(excess > _PATCH_LEVELS)
    smoothed = _smoothed(first), _smoothed(second)  # a multisampled edge is now much like a hard one
    levels = _SMOOTHING_WEIGHT * limits.smoothed_levels
    found &= _excess(*smoothed, 1, widened=True) > levels
    if not found.any():
        return patches
    specks = found & (_excess(*smoothed, _SPECK_RADIUS, widened=True) > levels)
    return patches | specks | _long_runs(found & (change > 0)) | _long_runs(found & (change < 0))


def _in_areas(first: Pixels, second: Pixels) -> Mask:
    """Find areas whose mean colour differs, which a busy texture hides from a comparison of details."""
    height, width, _ = first.shape
    cell_pixels = max(_tile_pixels(height, width) // _AREA_RADIUS_CELLS, _MIN_CELL_PIXELS)
    blur = ImageFilter.BoxBlur(_AREA_RADIUS_CELLS)
    means = [Image.fromarray(side).reduce(cell_pixels).filter(blur).split() for side in (first, second)]
    by_channel = [
        _excess(np.asarray(one, np.int16), np.asarray(other, np.int16), 1) > _AREA_LEVELS
        for one, other in zip(*means, strict=True)
    ]
    cells: Mask = np.logical_or.reduce(by_channel)
    return cells.repeat(cell_pixels, axis=0).repeat(cell_pixels, axis=1)[:height, :width]


def _planes(picture: Pixels) -> Iterator[Plane]:
    """Yield the channels and their differences, which show a hue that no mix of its neighbours has."""
    red, green, blue = np.moveaxis(picture, 2, 0).astype(np.int16, order="C")
    yield from (red, green, blue, red - green, green - blue, blue - red)


def _excess(first: Plane, second: Plane, radius: int, widened: bool = False) -> Plane:
    """Return how far either plane lies outside the range of the other's values within `radius`.

    A range that is `widened` grows by half at each end, since contrast nearby hides a difference.
    """
    found = np.zeros_like(first)
    for own, other in ((first, second), (second, first)):
        least, most = _extreme(other, radius, np.minimum), _extreme(other, radius, np.maximum)
        outside = np.maximum(own - most, least - own)
        found = np.maximum(found, outside - (most - least) // 2 if widened else outside)
    return found


def _extreme(plane: Plane, radius: int, choose: np.ufunc) -> Plane:
    """Do the work of scipy's `minimum_filter` or `maximum_filter`, which take many times as long."""
    plane = np.pad(plane, radius, mode="edge")
    covered, window = 1, 2 * radius + 1
    while covered < window:
        step = min(covered, window - covered)
        plane = choose(plane[step:], plane[:-step])
        plane = choose(plane[:, step:], plane[:, :-step])
        covered += step
    return plane


def _smoothed(plane: Plane) -> Plane:
    plane = np.pad(plane, 1, mode="edge")
    for _ in range(2):
        plane = plane[1:] + plane[:-1]
        plane = plane[:, 1:] + plane[:, :-1]
    return plane


def _patches(mask: Mask) -> Mask:
    """Keep the parts that are more than a pixel thick, such as a shape leaves when it moves too far."""
    from scipy import ndimage

    opened: Mask = (
        ndimage.binary_opening(mask, np.ones((_PATCH_PIXELS, _PATCH_PIXELS))) if mask.any() else mask
    )
    return opened


def _long_runs(mask: Mask) -> Mask:
    from scipy import ndimage

    labels, _ = ndimage.label(mask, structure=np.ones((3, 3)))
    is_long = [
        max(rows.stop - rows.start, columns.stop - columns.start) >= _MIN_LINE_PIXELS
        for rows, columns in ndimage.find_objects(labels)
    ]
    long_runs = mask.copy()
    long_runs[mask] = np.array([False, *is_long])[labels[mask]]
    return long_runs
