"""A table's columns of names, radii and colours. They change no orbit, so a bad one costs only a warning."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity.looks import Looks
from interop.errors import UsageError
from interop.system import tables


def read(table: tables.Table) -> tuple[Looks, list[str], list[str]]:
    """Return the looks, the columns that gave them, and warnings."""
    found: dict[str, Any] = {}
    warnings = []
    for name, reader in (("name", _names), ("radius", _radii), ("color", _colors)):
        if name in table.cells:
            try:
                found[name] = reader(table)
            except UsageError as error:
                warnings.append(f"{error} That column is not used.")
    return Looks(**found), list(found), warnings


def _names(table: tables.Table) -> NDArray[np.str_]:
    return np.array([tables.shortened(name) for name in table.texts("name")])


def _radii(table: tables.Table) -> NDArray[np.float64]:
    (radii,) = table.numbers(["radius"], decided_by=[*table.header.layout, "radius"])
    if (radii < 0).any():
        raise table.error(int(np.argmax(radii < 0)), "the radius is negative.")
    return radii


def _colors(table: tables.Table) -> NDArray[np.uint8]:
    from PIL import ImageColor

    rgb_of, rows = functools.cache(ImageColor.getrgb), []
    for row, text in enumerate(table.texts("color")):
        try:
            rows.append(rgb_of(text.replace(" ", "") or "white")[:3])
        except ValueError:
            raise table.error(
                row, f"'{tables.shortened(text)}' is no colour such as gold or #ffd700."
            ) from None
    return np.minimum(rows, 255).astype(np.uint8)
