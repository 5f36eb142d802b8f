"""Bodies that a program gives as arrays."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from interop.demo.gravity.formats.reading import LARGEST, Reading, bodies_of, require_room
from interop.demo.gravity.looks import Looks
from interop.errors import UsageError
from interop.system import tables

_SHAPES = {"mass": (), "position": (3,), "velocity": (3,), "radius": (), "color": (3,), "name": ()}
_NEEDED = ("mass", "position", "velocity")


def read(given: Mapping[str, ArrayLike], most: int) -> Reading:
    if lacking := [name for name in _NEEDED if name not in given]:
        raise UsageError(f"The bodies have no {lacking[0]!r}. Give arrays of {', '.join(_NEEDED)}.")
    if unknown := [name for name in given if name not in (*_SHAPES, "G")]:
        raise UsageError(
            f"The bodies have the array {unknown[0]!r}. The known ones are {', '.join(_SHAPES)} and G."
        )
    count = np.size(given["mass"])
    if not count:
        raise UsageError("There are no bodies.")
    require_room("the arrays", count, most)

    def array(name: str) -> NDArray[np.float64]:
        try:
            values = np.array(given[name], str if name == "name" else float)
        except (TypeError, ValueError):
            raise UsageError(f"The bodies' {name} must be an array of plain numbers.") from None
        if values.shape != (shape := (count, *_SHAPES[name])):
            raise UsageError(f"For {count:,} bodies, {name} must have the shape {shape}, not {values.shape}.")
        return values

    rows = np.column_stack([array(name) for name in _NEEDED])
    bodies = bodies_of(rows, lambda row, problem: UsageError(f"The body at index {row}: {problem}"))
    if "color" in given and (array("color") > 1 + 1e-6).any():
        raise UsageError("The bodies' color must be RGB from 0 to 1. Divide bytes by 255.")
    looks = Looks(
        np.array([tables.shortened(name) for name in array("name").tolist()]) if "name" in given else None,
        np.nan_to_num(array("radius"), posinf=0) if "radius" in given else None,
        np.rint(255 * np.nan_to_num(array("color")).clip(0, 1)).astype(np.uint8)
        if "color" in given
        else None,
    )
    return Reading(bodies, "plain numbers", G=_constant(given["G"]) if "G" in given else None, looks=looks)


def _constant(given: ArrayLike) -> float:
    value = np.asarray(given)
    if value.size != 1 or value.dtype.kind not in "iuf" or not 1 / LARGEST <= value.item() <= LARGEST:
        raise UsageError(f"The bodies' G must be one number from {1 / LARGEST:g} to {LARGEST:g}.")
    return float(value.item())
