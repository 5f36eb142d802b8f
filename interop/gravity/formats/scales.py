"""The units that a table of bodies names, and the G that follows from them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from interop import tables
from interop.errors import UsageError
from interop.gravity.bodies import Floats
from interop.gravity.formats import remarks
from interop.gravity.formats.columns import POSITION, VELOCITY
from interop.tables import units
from interop.tables.units import Quantity, Unit

_UNIT_COLUMNS = {
    Quantity.MASS: "mass unit",
    Quantity.GM: "mass unit",
    Quantity.LENGTH: "length unit",
    Quantity.SPEED: "speed unit",
}
_WORDS = {Quantity.MASS: "mass", Quantity.GM: "GM", Quantity.LENGTH: "length", Quantity.SPEED: "speed"}
_EXAMPLES = {
    Quantity.MASS: "kg or Msun",
    Quantity.GM: "km^3/s^2",
    Quantity.LENGTH: "km, AU or pc",
    Quantity.SPEED: "km/s or AU/day",
}
_NO_UNIT = re.compile(
    r"|-+|1|none|units?|unitless|dimensionless|position|velocity|speed|mass|length|a\.u\."
    r"|[LMV]|L/T|[DLMV]U|[DL]U/TU"
    r"|(code|n-?body|h[eé]non|model|sim|internal|natural|arb|norm|reduced|scaled)[\w. ]*",
    re.IGNORECASE,
)
_SYSTEMS = {"si": ("kg", "m", "m/s"), "mks": ("kg", "m", "m/s"), "cgs": ("g", "cm", "cm/s")}
_TIME_UNITS = ("Gyr", "Myr", "kyr", "years", "days", "hours", "s")


@dataclass(frozen=True)
class Scaled:
    values: dict[str, Floats]  # each quantity in the unit of its first column and row
    G: float | None
    used: tuple[str, ...]  # the columns of units
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    length_and_time: tuple[str, float] | None  # as in a Reading


def scaled(table: tables.Table, values: dict[str, Floats], is_G_given: bool) -> Scaled:
    mass_quantity = Quantity.GM if "gm" in values else Quantity.MASS
    groups = {
        mass_quantity: ["gm" if "gm" in values else "mass"],
        Quantity.LENGTH: [name for name in POSITION if name in values],
        Quantity.SPEED: [name for name in VELOCITY if name in values],
    }
    values, warnings = dict(values), []
    found: dict[Quantity, Unit] = {}
    listed = remarks.listed_units(table)
    for quantity, names in groups.items():
        in_headings, unknown = _in_headings(table, names, quantity, is_G_given)
        warnings += unknown
        in_rows = _in_rows(table, quantity)
        if in_rows:
            found[quantity], factors = in_rows
            if any((factors != unit.si / found[quantity].si).any() for unit in in_headings.values()):
                raise UsageError(
                    f"{table.path}: the headings and the column of units disagree about the {_WORDS[quantity]}."
                )
            values.update({name: values[name] * factors for name in names})
        elif in_headings:
            found[quantity] = first = next(iter(in_headings.values()))
            if len(in_headings) < len(names) and any(unit.si != first.si for unit in in_headings.values()):
                bare = next(name for name in names if name not in in_headings)
                raise UsageError(
                    f"{table.path}: {bare} has no unit, and those beside it differ. Give it one."
                )
            values.update({name: values[name] * (unit.si / first.si) for name, unit in in_headings.items()})
        elif quantity in listed and not unknown:
            found[quantity] = listed[quantity]
    used = tuple(name for name in dict.fromkeys(["units", *_UNIT_COLUMNS.values()]) if name in table.cells)

    notes = []
    length, speed, mass = found.get(Quantity.LENGTH), found.get(Quantity.SPEED), found.get(mass_quantity)
    if length and speed:
        named = ", ".join(tables.shortened(unit.name) for unit in found.values())
        notes.append(f"Its units are {named}, so a unit of time is {_duration(length.si / speed.si)}.")
    G = None
    if length and speed and mass:
        gm_si = mass.si if mass_quantity is Quantity.GM else units.G_SI * mass.si
        G = gm_si / (length.si * speed.si**2)
    elif mass_quantity is Quantity.GM and not mass:
        G = 1.0  # a GM with no unit of its own is in those of the lengths and speeds
    elif not is_G_given and not (G := remarks.stated_G(table)):
        _refuse_unused_units(table, found, groups)
    length_and_time = (tables.shortened(length.name), length.si / speed.si) if length and speed else None
    return Scaled(values, G, used, tuple(notes), tuple(warnings), length_and_time)


def _refuse_unused_units(
    table: tables.Table, found: dict[Quantity, Unit], needed: Iterable[Quantity]
) -> None:
    """Refuse a table that names any unit, since G cannot follow from its units and is unlikely to be 1."""
    if found:
        named = " and ".join(f"{_WORDS[quantity]} ({unit.name})" for quantity, unit in found.items())
        lacking = " or ".join(_WORDS[quantity] for quantity in needed if quantity not in found)
        raise UsageError(
            f"{table.path} names a unit of {named}, but none of {lacking}, so G does not follow from them. "
            "Name the rest, as in 'vx (km/s)', or give --G."
        )
    remarks.refuse_unread_units(table)


def _in_headings(
    table: tables.Table, names: list[str], quantity: Quantity, is_G_given: bool
) -> tuple[dict[str, Unit], list[str]]:
    """Return each column's unit, if it has one, and a warning about a label that is no known unit."""
    found, unknown = {}, {}
    for name in names:
        heading = table.heading(name)
        if unit := _unit_of(heading.unit, quantity):
            found[name] = unit
        elif not _NO_UNIT.fullmatch(heading.unit):
            unknown[name] = heading
    if not unknown:
        return found, []
    name, heading = next(iter(unknown.items()))
    problem = (
        f"{table.path}: '{tables.shortened(heading.unit)}', which labels {name}, "
        f"is no known unit of {_WORDS[quantity]}"
    )
    advice = f"Use one such as {_EXAMPLES[quantity]}"
    if found or len({other.unit.lower() for other in unknown.values()}) > 1:
        raise UsageError(f"{problem}, and the columns beside it are labelled otherwise. {advice}.")
    # What lengths and speeds say alike, such as "initial" or "float64", is no unit.
    is_shared = heading.unit == table.heading("x").unit == table.heading("vx").unit
    if not is_G_given and (units.parse(heading.unit) or not is_shared):
        raise UsageError(f"{problem}. {advice}, or give --G in the file's units.")
    return {}, [f"{problem}. Its numbers are taken as they stand."]


def _in_rows(table: tables.Table, quantity: Quantity) -> tuple[Unit, Floats] | None:
    """Return, from a column of units, the first row's, and each row's size in it."""
    column = _UNIT_COLUMNS[quantity] if _UNIT_COLUMNS[quantity] in table.cells else "units"
    if column not in table.cells:
        return None
    labels = table.texts(column)
    meant: dict[str, Unit | None] = {}
    for label in dict.fromkeys(labels):
        meant[label] = _unit_of(label, quantity)
        if meant[label] or _NO_UNIT.fullmatch(label):
            continue
        # One cell may list several, as in "kg km km/s".
        words = [label] if units.parse(label) else re.split(r"[\s,;]+", label)
        listed = [units.parse(word) for word in words]
        if column != "units" or None in listed:
            raise table.error(labels.index(label), f"'{tables.shortened(label)}' is no known unit here.")
        meant[label] = next((unit for unit in listed if unit and unit.quantity is quantity), None)
    known = {label: unit for label, unit in meant.items() if unit}
    if not known:
        return None
    if lacking := [label for label in meant if label not in known]:
        raise table.error(
            labels.index(lacking[0]), f"other rows name a unit of {_WORDS[quantity]}. Give it one."
        )
    first = known[labels[0]]
    return first, np.array([known[label].si for label in labels]) / first.si


def _unit_of(label: str, quantity: Quantity) -> Unit | None:
    for spelling in _SYSTEMS.get(label.lower(), (label,)):
        unit = units.parse(spelling, quantity)
        if unit and unit.quantity is quantity:
            return unit
    return None


def _duration(seconds: float) -> str:
    for name in _TIME_UNITS:
        if (unit := units.parse(name)) and seconds > 0.999 * unit.si:
            count = f"{seconds / unit.si:.4g}"
            return f"1 {name.removesuffix('s') or name}" if count == "1" else f"{count} {name}"
    return f"{seconds:.4g} s"
