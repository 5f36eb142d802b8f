"""The units that a table of bodies names, and the G that follows from them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from interop.demo.gravity.bodies import Floats
from interop.demo.gravity.formats.columns import POSITION, VELOCITY
from interop.errors import UsageError
from interop.system import tables
from interop.system.tables import units
from interop.system.tables.units import Quantity, Unit

_UNIT_COLUMNS = {
    Quantity.MASS: "mass unit",
    Quantity.GM: "mass unit",
    Quantity.LENGTH: "length unit",
    Quantity.SPEED: "speed unit",
}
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
_LONGEST_REMARK = 1000
_LIST = re.compile(r"\W*units?\s*[:=]\s*(.+?)[\s.,;\"]*", re.IGNORECASE)
_STATED_G = re.compile(
    r"(?:--G\s|\bG\s*=(?:[^=,;]{1,8}=)*)\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*(?:$|[.,;)\"]+(?:\s|$))"
)
# An amount, as in "a star of 2 Msun at 5 AU", says nothing of the table's units.
_AMOUNT = re.compile(
    r"(?<!in )(?<![\w.(\[^+-])[\d.]++(?:e[-+]?\d++)?[ -]?[^\s,;]++(?: masses| radii)?", re.IGNORECASE
)
_SURE_UNIT = re.compile(
    r"(?<![a-z])(?-i:AU|au|pc|SI|MKS|CGS|cgs)(?![a-z])|\b(?:kg|[kc]m|[km]pc|(?-i:in m)|kms|m/s|m \* s"
    r"|(?:kilo|mega)?parsecs?|(?:kilo|centi)?met(?:er|re)s|kilograms|astronomical units?|light[ -]years|solMass"
    r"|M_?(?:sun|sol|earth|jup)|(?:solar|earth|jupiter) (?:mass|masses|radii))\b|M_?[☉⊙]|\\odot|\bG\s*="
    r"|unit_?(?:length|mass|velocity)|(?:length|mass|velocity)_unit",
    re.IGNORECASE,
)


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
    listed = _listed_units(table)
    for quantity, names in groups.items():
        in_headings, unknown = _in_headings(table, names, quantity, is_G_given)
        warnings += unknown
        if in_rows := _in_rows(table, quantity):
            first, factors = in_rows
            if any((factors != unit.si / first.si).any() for unit in in_headings.values()):
                word = quantity.name.lower()
                raise UsageError(
                    f"{table.path}: the headings and the column of units disagree about the {word}."
                )
            found[quantity] = first
            values.update({name: values[name] * factors for name in names})
        elif in_headings:
            found[quantity] = first = next(iter(in_headings.values()))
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
    elif not is_G_given and not (G := _stated_G(table)):
        _refuse_unused_units(table, found, groups)
    length_and_time = (tables.shortened(length.name), length.si / speed.si) if length and speed else None
    return Scaled(values, G, used, tuple(notes), tuple(warnings), length_and_time)


def _listed_units(table: tables.Table) -> dict[Quantity, Unit]:
    """Return the units in a line that holds nothing else, such as "# units: Msun, pc, km/s"."""
    for remark in table.remarks.values():
        if listed := _LIST.fullmatch(remark[:_LONGEST_REMARK]):
            found = [units.parse(part) for part in re.split(r"\s*[,;]\s*(?:and )?| and ", listed[1])]
            by_quantity = {unit.quantity: unit for unit in found if unit}
            if len(by_quantity) != len(found):
                continue
            length, time = by_quantity.get(Quantity.LENGTH), by_quantity.get(Quantity.TIME)
            if length and time:
                speed = Unit(f"{length.name}/{time.name}", Quantity.SPEED, length.si / time.si)
                by_quantity.setdefault(Quantity.SPEED, speed)
            return by_quantity
    return {}


def _stated_G(table: tables.Table) -> float | None:
    found = (_STATED_G.search(remark[:_LONGEST_REMARK]) for remark in table.remarks.values())
    values = {float(stated[1]) for stated in found if stated}
    return values.pop() if len(values) == 1 else None


def _refuse_unused_units(
    table: tables.Table, found: dict[Quantity, Unit], needed: Iterable[Quantity]
) -> None:
    """Refuse a table that names any unit, since G cannot follow from its units and is unlikely to be 1."""
    if found:
        named = " and ".join(f"{quantity.name.lower()} ({unit.name})" for quantity, unit in found.items())
        lacking = " or ".join(quantity.name.lower() for quantity in needed if quantity not in found)
        raise UsageError(
            f"{table.path} names a unit of {named}, but none of {lacking}, so G does not follow from them. "
            "Name the rest, as in 'vx (km/s)', or give --G."
        )
    for number, remark in table.remarks.items():
        text = remark[:_LONGEST_REMARK]
        if not re.search(r"unit|\bG\s*=", text, re.IGNORECASE):
            text = _AMOUNT.sub("", text)
        if unit := _SURE_UNIT.search(text):
            raise UsageError(
                f"{table.path}, line {number}: this speaks of units ({unit[0]}), in a form that is not read.\n"
                "Put them in the headings, as in 'mass (Msun)', 'x (pc)' and 'vx (km/s)', or give --G."
            )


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
    bare = [name for name in names if name not in found]
    if bare and len({unit.si for unit in found.values()}) > 1:
        raise UsageError(f"{table.path}: {bare[0]} has no unit that is known, and those beside it differ.")
    if not unknown:
        return found, []
    name, heading = next(iter(unknown.items()))
    problem = (
        f"{table.path}: '{tables.shortened(heading.unit)}', which labels {name}, "
        f"is no known unit of {quantity.name.lower()}"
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
            labels.index(lacking[0]), f"other rows name a unit of {quantity.name.lower()}. Give it one."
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
