"""What the titles and comments of a table of bodies say of its units."""

from __future__ import annotations

import re

from interop import tables
from interop.errors import UsageError
from interop.tables import units
from interop.tables.units import Quantity, Unit

_LONGEST_REMARK = 1000
_LIST = re.compile(r"\W*units?\s*[:=]\s*(.+?)[\s.,;\"]*", re.IGNORECASE)
_STATED_G = re.compile(
    r"(?:--G\s|\bG\s*=(?:[^=,;]{1,8}=)*)\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*(?:$|[.,;)\"]+(?:\s|$))"
)
# An amount, as in "a star of 2 Msun at 5 AU", says nothing of the table's units.
_AMOUNT = re.compile(
    r"(?<!in )(?<![\w.(\[^+-])[\d.]++(?:e[-+]?\d++)?[ -]?[^\s,;]++(?: masses)?", re.IGNORECASE
)
_SURE_UNIT = re.compile(
    r"(?<![a-z])(?-i:AU|au|SI|MKS|CGS|cgs)(?![a-z])|\b(?:kg|[kc]m|[km]?pc|kms|m/s|m \* s|(?:kilo|mega)?parsecs?"
    r"|(?:kilo|centi)?met(?:er|re)s|kilograms|astronomical units?|light[ -]years|solMass|M_?(?:sun|sol|earth|jup)"
    r"|(?:solar|earth|jupiter) mass(?:es)?)\b|M_?[☉⊙]|\\odot|\bG\s*=",
    re.IGNORECASE,
)


def listed_units(table: tables.Table) -> dict[Quantity, Unit]:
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


def stated_G(table: tables.Table) -> float | None:
    found = (_STATED_G.search(remark[:_LONGEST_REMARK]) for remark in table.remarks.values())
    values = {float(stated[1]) for stated in found if stated}
    return values.pop() if len(values) == 1 else None


def refuse_unread_units(table: tables.Table) -> None:
    """Refuse a table whose remarks name units in a form that is not read."""
    for number, remark in table.remarks.items():
        text = remark[:_LONGEST_REMARK]
        if not re.search(r"unit|\bG\s*=", text, re.IGNORECASE):
            text = _AMOUNT.sub("", text)
        if unit := _SURE_UNIT.search(text):
            raise UsageError(
                f"{table.path}, line {number}: this speaks of units ({unit[0]}), in a form that is not read.\n"
                "Put them in the headings, as in 'mass (Msun)', 'x (pc)' and 'vx (km/s)', or give --G."
            )
