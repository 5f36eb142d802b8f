"""The units that a table of bodies names, and the G that follows from them."""

import re

import numpy as np

from interop.demo.gravity.bodies import Floats
from interop.system.tables.dialect import excerpt
from interop.system.tables.table import Table
from interop.system.tables.units import G_SI, Quantity, Unit, parse

Units = dict[Quantity, Unit]

UNIT_COLUMNS = ("units", "mass unit", "length unit", "speed unit")
# Each quantity's columns of values, its own column of units, and examples of its units.
_QUANTITIES = {
    Quantity.MASS: (("mass",), "mass unit", "kg or Msun"),
    Quantity.GM: (("gm",), "mass unit", "km^3/s^2"),
    Quantity.LENGTH: (("x", "y", "z"), "length unit", "km, AU or pc"),
    Quantity.SPEED: (("vx", "vy", "vz"), "speed unit", "km/s or AU/day"),
}
_NO_UNIT = re.compile(
    r"|-+|1|none|units?|unitless|dimensionless|position|velocity|speed|mass|length|a\.u\."
    r"|[LMV]|L/T|[DLMV]U|[DL]U/TU"
    r"|(code|n-?body|h[eé]non|model|sim|internal|natural|arb|norm|reduced|scaled)[\w. ]*",
    re.IGNORECASE,
)
_SYSTEMS = {"si": ("kg", "m", "m/s"), "mks": ("kg", "m", "m/s"), "cgs": ("g", "cm", "cm/s")}
_TIME_UNITS = ("Gyr", "Myr", "kyr", "years", "days", "hours", "s")
_MAX_REMARK_CHARACTERS = 1000
_LIST_OF_UNITS = re.compile(r"\W*units?\s*[:=]\s*(.+?)[\s.,;\"]*", re.IGNORECASE)
_STATED_G = re.compile(
    r"(?:--G\s|\bG\s*=(?:[^=,;]{1,8}=)*)\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*(?:$|[.,;)\"]+(?:\s|$))"
)
# An amount, as in "a star of 2 Msun at 5 AU", says nothing of the table's units.
_AMOUNT = re.compile(
    r"(?<!in )(?<![\w.(\[^+-])[\d.]++(?:e[-+]?\d++)?[ -]?[^\s,;]++(?: masses| radii)?", re.IGNORECASE
)
_MENTION_OF_UNITS = re.compile(
    r"(?<![a-z])(?-i:AU|au|pc|SI|MKS|CGS|cgs)(?![a-z])|\b(?:kg|[kc]m|[km]pc|(?-i:in m)|kms|m/s|m \* s"
    r"|(?:kilo|mega)?parsecs?|(?:kilo|centi)?met(?:er|re)s|kilograms|astronomical units?|light[ -]years|solMass"
    r"|M_?(?:sun|sol|earth|jup)|(?:solar|earth|jupiter) (?:mass|masses|radii))\b|M_?[☉⊙]|\\odot|\bG\s*="
    r"|unit_?(?:length|mass|velocity)|(?:length|mass|velocity)_unit",
    re.IGNORECASE,
)


def convert(
    table: Table, values: dict[str, Floats], is_G_given: bool, warnings: list[str]
) -> tuple[dict[str, Floats], Units]:
    """Return the values with each quantity in the unit of its first column and row, and those units."""
    values, units, listed = dict(values), {}, _listed_units(table)
    for quantity, (all_names, unit_column, _) in _QUANTITIES.items():
        if not (names := [name for name in all_names if name in values]):
            continue
        heading_units = {
            name: unit for name in names if (unit := _unit_of(table.heading(name).unit, quantity))
        }
        bare_names = [name for name in names if name not in heading_units]
        if bare_names and len({unit.si for unit in heading_units.values()}) > 1:
            raise table.error(f"{bare_names[0]} has no unit that is known, and those beside it differ.")
        if unknown := [name for name in bare_names if not _NO_UNIT.fullmatch(table.heading(name).unit)]:
            warnings.append(_check_unknown_unit(table, unknown, quantity, bool(heading_units), is_G_given))
        if row_units := _row_units(table, unit_column if unit_column in table else "units", quantity):
            sizes = np.array([unit.si for unit in row_units])
            if any((sizes != unit.si).any() for unit in heading_units.values()):
                raise table.error(
                    f"the headings and the column of units disagree about the {quantity.name.lower()}."
                )
            units[quantity] = row_units[0]
            values |= {name: values[name] * (sizes / sizes[0]) for name in names}
        elif heading_units:
            units[quantity] = first = next(iter(heading_units.values()))
            values |= {name: values[name] * (unit.si / first.si) for name, unit in heading_units.items()}
        elif quantity in listed and not unknown:
            units[quantity] = listed[quantity]
    return values, units


def gravitational_constant(table: Table, units: Units, is_G_given: bool) -> float | None:
    """Return the G that the table implies or states. Refuse units that do not give one, since 1 would be wrong."""
    mass = Quantity.GM if table.header.layout[0] == "gm" else Quantity.MASS
    missing = [quantity for quantity in (mass, Quantity.LENGTH, Quantity.SPEED) if quantity not in units]
    if not missing:
        gm_si = units[mass].si if mass is Quantity.GM else G_SI * units[mass].si
        return gm_si / (units[Quantity.LENGTH].si * units[Quantity.SPEED].si ** 2)
    if Quantity.GM in missing:  # a GM with no unit of its own is in those of the lengths and speeds
        return 1.0
    if is_G_given:
        return None
    remarks = {number: remark[:_MAX_REMARK_CHARACTERS] for number, remark in table.remarks.items()}
    stated = {float(match[1]) for match in map(_STATED_G.search, remarks.values()) if match}
    if len(stated) == 1 and (G := stated.pop()):
        return G
    if units:
        named = " and ".join(f"{quantity.name.lower()} ({unit.name})" for quantity, unit in units.items())
        raise table.error(
            f"it names a unit of {named}, but none of {' or '.join(quantity.name.lower() for quantity in missing)}, "
            "so G does not follow from them. Name the rest, as in 'vx (km/s)', or give --G."
        )
    for number, remark in remarks.items():
        is_about_units = re.search(r"unit|\bG\s*=", remark, re.IGNORECASE)
        if mention := _MENTION_OF_UNITS.search(remark if is_about_units else _AMOUNT.sub("", remark)):
            raise table.file.error(
                number,
                f"this speaks of units ({mention[0]}), in a form that is not read.\n"
                "Put them in the headings, as in 'mass (Msun)', 'x (pc)' and 'vx (km/s)', or give --G.",
            )
    return None


def length_and_time(units: Units) -> tuple[str, float] | None:
    """Return the name of the unit of length, and the unit of time in seconds."""
    length, speed = units.get(Quantity.LENGTH), units.get(Quantity.SPEED)
    return (excerpt(length.name), length.si / speed.si) if length and speed else None


def radius_metres(table: Table) -> float | None:
    """Return the size of the unit that the radii's heading names, if it names one."""
    unit = _unit_of(table.heading("radius").unit, Quantity.LENGTH)
    return unit.si if unit else None


def describe(units: Units) -> list[str]:
    """Return a note that names the units, if they give one of time."""
    if not (scales := length_and_time(units)):
        return []
    seconds = scales[1]
    time_unit = next((unit for unit in map(parse, _TIME_UNITS) if unit and seconds > 0.999 * unit.si), None)
    amount, name = (f"{seconds / time_unit.si:.4g}", time_unit.name) if time_unit else (f"{seconds:.4g}", "s")
    if amount == "1" and name != "s":
        name = name.removesuffix("s")
    names = ", ".join(excerpt(unit.name) for unit in units.values())
    return [f"Its units are {names}, so a unit of time is {amount} {name}."]


def _listed_units(table: Table) -> Units:
    """Return the units in a line that holds nothing else, such as "# units: Msun, pc, km/s"."""
    for remark in table.remarks.values():
        if match := _LIST_OF_UNITS.fullmatch(remark[:_MAX_REMARK_CHARACTERS]):
            items = re.split(r"\s*[,;]\s*(?:and )?| and ", match[1])
            units = {unit.quantity: unit for unit in map(parse, items) if unit}
            if len(units) != len(items):
                continue
            length, time = units.get(Quantity.LENGTH), units.get(Quantity.TIME)
            if length and time:
                speed = Unit(f"{length.name}/{time.name}", Quantity.SPEED, length.si / time.si)
                units.setdefault(Quantity.SPEED, speed)
            return units
    return {}


def _unit_of(label: str, quantity: Quantity) -> Unit | None:
    units = (parse(spelling, quantity) for spelling in _SYSTEMS.get(label.lower(), [label]))
    return next((unit for unit in units if unit and unit.quantity is quantity), None)


def _check_unknown_unit(
    table: Table, names: list[str], quantity: Quantity, others_have_units: bool, is_G_given: bool
) -> str:
    """Refuse the unknown unit of these columns, or return a warning if it can do no harm."""
    label = table.heading(names[0]).unit
    problem = f"'{excerpt(label)}', which labels {names[0]}, is not a known unit of {quantity.name.lower()}"
    advice = f"Use one such as {_QUANTITIES[quantity][2]}"
    if others_have_units or any(table.heading(name).unit.lower() != label.lower() for name in names):
        raise table.error(f"{problem}, and the columns beside it are labelled otherwise. {advice}.")
    # What lengths and speeds say alike, such as "initial" or "float64", is only a remark.
    is_remark = label == table.heading("x").unit == table.heading("vx").unit and not parse(label)
    if not is_G_given and not is_remark:
        raise table.error(f"{problem}. {advice}, or give --G in the file's units.")
    return f"{table.file.path}: {problem}. Its numbers are taken as they stand."


def _row_units(table: Table, column: str, quantity: Quantity) -> list[Unit]:
    """Return each row's unit from a column of units, or an empty list if no row names one of this quantity."""
    labels, units = table.texts(column), {}
    for label in dict.fromkeys(labels):
        unit = _unit_of(label, quantity)
        if not unit and not _NO_UNIT.fullmatch(label):
            # One cell may list several, as in "kg km km/s".
            listed = [parse(label)] if parse(label) else list(map(parse, re.split(r"[\s,;]+", label)))
            if column != "units" or None in listed:
                raise table.error(f"'{excerpt(label)}' is not a known unit here.", labels.index(label))
            unit = next((unit for unit in listed if unit and unit.quantity is quantity), None)
        if unit:
            units[label] = unit
    if not units:
        return []
    for row, label in enumerate(labels):
        if label not in units:
            raise table.error(f"other rows name a unit of {quantity.name.lower()}. Give it one.", row)
    return [units[label] for label in labels]
