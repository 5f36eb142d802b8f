"""A table's columns of names, radii and colours. They change no orbit, so a bad one costs only a warning."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interop import tables
from interop.errors import UsageError
from interop.gravity.formats import columns
from interop.gravity.looks import Looks

_SPELLINGS = {"radius": ("radii", "size"), "color": ("colour", "col")}
SCHEMA = dataclasses.replace(
    columns.SCHEMA,
    spellings={**columns.SCHEMA.spellings, **_SPELLINGS},
    texts=(*columns.SCHEMA.texts, *_SPELLINGS),
)


def read(table: tables.Table, text: str) -> tuple[Looks, list[int], list[str]]:
    """With the places of the columns that it took, and warnings."""
    names = (
        np.array([tables.shortened(each) for each in table.texts("name")]) if "name" in table.cells else None
    )
    looks, places = Looks(names), [table.header.places["name"]] if names is not None else []
    headings = SCHEMA.headings([heading.text for heading in table.header.headings])
    if not any(heading.name in _SPELLINGS for heading in headings):
        return looks, places, []
    try:
        fuller = tables.parse(table.path, text, SCHEMA)
    except UsageError as error:
        return looks, places, [f"{error} Radii and colours are not used."]
    warnings = []
    found: dict[str, Any] = {}
    for name, reader in (("radius", _radii), ("color", _colors)):
        if name in fuller.cells and fuller.lines == table.lines:
            try:
                found[name] = reader(fuller)
                places.append(fuller.header.places[name])
            except UsageError as error:
                warnings.append(f"{error} That column is not used.")
    return Looks(names, **found), places, warnings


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
