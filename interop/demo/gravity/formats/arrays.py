"""Bodies that a program gives as arrays."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from interop.demo.gravity.formats import initial_conditions
from interop.demo.gravity.formats.initial_conditions import MAX_VALUE, InitialConditions
from interop.demo.gravity.model import Looks
from interop.errors import UsageError
from interop.system.tables.dialect import excerpt

_SHAPES = {"mass": (), "position": (3,), "velocity": (3,), "radius": (), "color": (3,), "name": ()}
_REQUIRED = ("mass", "position", "velocity")


def read(given: Mapping[str, ArrayLike], max_bodies: int) -> InitialConditions:
    if missing := [name for name in _REQUIRED if name not in given]:
        raise UsageError(f"The bodies have no {missing[0]!r}. Give arrays of {', '.join(_REQUIRED)}.")
    if unknown := [name for name in given if name not in (*_SHAPES, "G")]:
        raise UsageError(
            f"The bodies have the array {unknown[0]!r}. The known ones are {', '.join(_SHAPES)} and G."
        )
    count = np.size(given["mass"])
    if not count:
        raise UsageError("There are no bodies.")
    initial_conditions.require_room("the arrays", count, max_bodies)

    def array(name: str) -> NDArray[np.float64]:
        try:
            values = np.array(given[name], str if name == "name" else float)
        except (TypeError, ValueError):
            raise UsageError(f"The bodies' {name} must be an array of plain numbers.") from None
        if values.shape != (shape := (count, *_SHAPES[name])):
            raise UsageError(f"For {count:,} bodies, {name} must have the shape {shape}, not {values.shape}.")
        return values

    rows = np.column_stack([array(name) for name in _REQUIRED])
    bodies = initial_conditions.checked_bodies(rows, "The body at index")
    colors = None
    if "color" in given:
        if (array("color") > 1 + 1e-6).any():
            raise UsageError("The bodies' color must be RGB from 0 to 1. Divide bytes by 255.")
        colors = np.rint(255 * np.nan_to_num(array("color")).clip(0, 1)).astype(np.uint8)
    names = np.array([excerpt(name) for name in array("name").tolist()]) if "name" in given else None
    radii = np.nan_to_num(array("radius"), posinf=0) if "radius" in given else None
    G = _checked_G(given["G"]) if "G" in given else None
    return InitialConditions(bodies, "plain numbers", G=G, looks=Looks(names, radii, colors))


def _checked_G(given: ArrayLike) -> float:
    value = np.unique(given)
    if value.size != 1 or value.dtype.kind not in "iuf" or not 1 / MAX_VALUE <= value.item() <= MAX_VALUE:
        raise UsageError(
            f"The bodies' G must be one number from {1 / MAX_VALUE:g} to {MAX_VALUE:g}, the same for all."
        )
    return float(value.item())
