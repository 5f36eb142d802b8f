"""Which column of a table of bodies is which: by its name, by --columns, or by its values."""

from __future__ import annotations

import re

import numpy as np

from interop.demo.gravity.formats.reading import COLUMNS
from interop.errors import UsageError
from interop.system import tables

POSITION, VELOCITY = COLUMNS[1:4], COLUMNS[4:]
EXAMPLE = "--columns x,y,z,vx,vy,vz,m, with _ for a column to skip"
SKIPPED = "_"
_PLANAR = ("x", "y", "vx", "vy")
_FEWEST_IDS = 10  # so many that count up by one are no masses or positions
_LARGEST_ID = 2**53  # that float64 holds exactly
_TEXT_SPELLINGS = {
    "name": ("names", "body", "object", "label", "planet", "target", "targetname", "bodyname"),
    "id": ("particleid", "bodyid", "pid", "index", "particle"),
    "time": ("t", "date", "datetime", "epoch", "jd", "jdtdb", "mjd", "step", "timestep", "frame", "snapshot"),
    "radius": ("radii", "size"),
    "color": ("colour", "col"),
    "units": ("unit",),
    "mass unit": ("massunit", "massunits", "munit"),
    "length unit": tuple(
        f"{what}{unit}" for what in ("length", "position", "pos", "distance") for unit in ("unit", "units")
    ),
    "speed unit": tuple(
        f"{what}{unit}" for what in ("speed", "velocity", "vel", "v") for unit in ("unit", "units")
    ),
}
SCHEMA = tables.Schema(
    {
        "mass": ("m", "masses"),
        "gm": ("mu", "\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}"),
        **{
            axis: (f"pos{axis}", f"position{axis}", f"r{axis}", f"{axis}pos", f"{axis}position", f"x{number}")
            for number, axis in enumerate("xyz", start=1)
        },
        **{
            f"v{axis}": (f"vel{axis}", f"velocity{axis}", f"{axis}vel", f"{axis}velocity", f"v{number}")
            for number, axis in enumerate("xyz", start=1)
        },
        **_TEXT_SPELLINGS,
    },
    layouts=[(mass, *rest) for rest in (COLUMNS[1:], _PLANAR) for mass in ("mass", "gm")],
    texts=tuple(_TEXT_SPELLINGS),
    together=("z", "vz"),
    takes_any_suffix=True,
)


def given(columns: str) -> list[tables.Heading]:
    """From --columns, where a name may have its unit, as in x[au]."""
    headings = SCHEMA.headings(re.findall(r"(?:[^\s,;|\"(\[]|\s*+[(\[][^()\[\]]*+[)\]])++", columns))
    names = [heading.name for heading in headings]
    needed = ["gm" if "gm" in names and "mass" not in names else "mass"]
    needed += COLUMNS[1:] if "z" in names or "vz" in names else _PLANAR
    if wrong := [name for name in needed if names.count(name) != 1]:
        raise UsageError(f"--columns must name {wrong[0]} once, as in {EXAMPLE}.")
    return headings


def guessed(table: tables.Table, is_counted: bool) -> list[str]:
    """Positions come before velocities. The mass stands first, between them or last.

    Columns of words are skipped, and so is a first column of ids.
    """
    everything = list(table.cells)
    numeric = [name for name in everything if name not in table.header.texts]
    ambiguous = UsageError(
        f"{table.path} has no header, and the meaning of its {len(everything)} columns is in doubt. "
        f"Give their order, as in {EXAMPLE}. Bodies in a plane need no z and vz."
    )
    # Five numbers could be an id, a mass and a position, but not below a count and before each body's picture.
    is_planar = is_counted and numeric == everything[:-1] and len(numeric) == 1 + len(_PLANAR)
    vectors = _PLANAR if is_planar else COLUMNS[1:]
    if len(numeric) == len(vectors) + 2 and numeric[0] == everything[0]:
        (ids,) = table.numbers([numeric.pop(0)])
        if (ids % 1).any() or ids.max() > _LARGEST_ID or len(np.unique(ids)) < len(ids):
            raise ambiguous
    if len(numeric) != len(vectors) + 1:
        raise ambiguous
    candidates = table.numbers([numeric[0], numeric[len(vectors) // 2], numeric[-1]], decided_by=numeric)
    by_place = dict(zip((0, len(vectors) // 2, len(vectors)), candidates, strict=True))
    first = by_place[0]
    if len(first) >= _FEWEST_IDS and (np.diff(first) == 1).all():
        raise ambiguous
    # A few negative masses are damage, to be named by their line, and no sign of another order.
    places = [place for place, values in by_place.items() if values.max() > 0 and np.mean(values < 0) <= 0.1]
    if is_planar and len(places) > 1:
        places = [place for place in places if by_place[place].all()]
    elif len(places) > 1 and len(first) > 2:
        places = [place for place in places if np.ptp(by_place[place]) == 0]
    if len(places) != 1:
        raise ambiguous
    (mass_place,) = places
    if mass_place > 0 and (first < 0).any() and not by_place[mass_place].all():
        raise ambiguous
    meanings = dict(zip(numeric, [*vectors[:mass_place], "mass", *vectors[mass_place:]], strict=True))
    return [meanings.get(name, SKIPPED) for name in everything]
