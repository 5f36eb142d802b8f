"""Putting together a system that lies across the edge of a periodic box."""

from __future__ import annotations

import numpy as np

from interop.demo.gravity.bodies import Floats

_SLAB_SHARE = 0.05  # of the bodies
_THINNEST_SLAB = 0.15  # of the box. If no such share is spread over more, the bodies fill it
_HALO_WIDTH = 0.08  # of the box. A quarter of the bodies within it is a halo, even on a background
_MOST_SPAN = 1.001  # of the box, which bodies may have left by a little


def unwrapped(position: Floats, box: Floats) -> Floats:
    """Return the positions with the box cut open where it is emptiest, along each axis that has a size."""
    axes = zip(position.T, np.broadcast_to(box, 3), strict=True)
    return np.column_stack([_unwrapped(places, size) for places, size in axes])


def _unwrapped(places: Floats, size: float) -> Floats:
    if not 0 < np.ptp(places) < _MOST_SPAN * size:
        return places
    count, slab = len(places), int(_SLAB_SHARE * len(places)) + 1
    in_order = np.sort(places)
    around = np.concatenate([in_order, in_order[:slab] + size])
    widths = around[slab:] - around[:-slab]
    quarter = count // 4 + 1
    has_halo = (
        np.append(in_order[quarter:], in_order[:quarter] + size) - in_order
    ).min() < _HALO_WIDTH * size
    if widths.max() < _THINNEST_SLAB * size and not has_halo:
        return places
    start = int(widths.argmax())
    last_below = (start + int(np.diff(around[start : start + slab + 1]).argmax())) % count
    is_below = places <= in_order[last_below]
    # The smaller part moves.
    return places + size * is_below if 2 * is_below.sum() < count else places - size * ~is_below
