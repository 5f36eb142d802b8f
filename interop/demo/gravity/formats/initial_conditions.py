"""The bodies that a reader returns, and the checks that every reader applies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity import galaxy
from interop.demo.gravity.bodies import Bodies, Floats
from interop.demo.gravity.model import Looks
from interop.errors import UsageError
from interop.system import hardware

COLUMNS = ("mass", "x", "y", "z", "vx", "vy", "vz")
MAX_VALUE = 1e60  # cubes of lengths, and energies, must stay within float64
_BODY_BYTES = 250  # at the peak of loading


@dataclass(frozen=True)
class InitialConditions:
    bodies: Bodies
    description: str
    population: NDArray[np.uint8] | int = galaxy.DISC
    G: float | None = None  # if the file names its units
    is_G_certain: bool = False  # a person wrote its units, which are not just a program's defaults
    length_and_time: tuple[str, float] | None = None  # its unit of length by name, and of time in seconds
    looks: Looks = field(default_factory=Looks)
    radius_unit_metres: float | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # its units, and what was left out


def require_room(path: Path | str, count: int, max_bodies: int) -> None:
    """Refuse more bodies than can be run or held. Call this before they are unpacked."""
    if count > max_bodies:
        raise UsageError(f"{path} claims {count:,} bodies. At most {max_bodies:,} can be run.")
    hardware.require_memory(f"The {count:,} bodies of {path}", count * _BODY_BYTES)


def checked_bodies(rows: Floats, row_name: str, row_numbers: Sequence[int] = ()) -> Bodies:
    """Return the bodies in rows of COLUMNS. A message calls a row by `row_name` and its number, or else its index."""
    row_numbers = row_numbers or range(len(rows))
    is_in_range = np.abs(rows) <= MAX_VALUE  # which NaN is not
    if not is_in_range.all():
        row, column = divmod(int(is_in_range.argmin()), len(COLUMNS))
        if np.isfinite(rows[row, column]):
            problem = f"a value is beyond {MAX_VALUE:g}. Use larger units."
        else:
            problem = f"{COLUMNS[column]} is {rows[row, column]}. It must be a finite number."
    elif rows[:, 0].min() < 0:
        row = int(np.argmax(rows[:, 0] < 0))
        problem = f"the mass {rows[row, 0]:g} is negative."
    else:
        return Bodies(rows[:, 0].copy(), rows[:, 1:4].copy(), rows[:, 4:].copy())
    raise UsageError(f"{row_name} {row_numbers[row]}: {problem}")


def from_components(format_name: str, components: list[tuple[str, int, Bodies]]) -> InitialConditions:
    """Join a snapshot's components, each of which is a name, a population and its bodies."""
    names, populations, parts = zip(*components, strict=True)
    counts = ", ".join(f"{len(part):,} {name}" for name, part in zip(names, parts, strict=True))
    about_gas = "; gas feels only gravity here" if "gas" in names else ""
    population = np.repeat(np.array(populations, np.uint8), list(map(len, parts)))
    return InitialConditions(Bodies.joined(parts), f"{format_name} ({counts}{about_gas})", population)
