"""What a reader of other programs' files gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity import galaxy
from interop.demo.gravity.bodies import Bodies, Floats
from interop.demo.gravity.looks import Looks
from interop.errors import UsageError
from interop.system import hardware

COLUMNS = ("mass", "x", "y", "z", "vx", "vy", "vz")
_BODY_BYTES = 250  # at the peak of loading
LARGEST = 1e60  # cubes of lengths, and energies, must stay within float64


@dataclass(frozen=True)
class Reading:
    bodies: Bodies
    description: str
    population: NDArray[np.uint8] | int = galaxy.DISC
    G: float | None = None  # if the file names its units
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # its units, and what was left out
    is_G_certain: bool = False  # its units are a person's, and no defaults that a program wrote
    looks: Looks = field(default_factory=Looks)
    length_and_time: tuple[str, float] | None = None  # its unit of length by name, and of time in seconds


def require_room(path: Path | str, count: int, most: int) -> None:
    """Before the bodies are unpacked."""
    if count > most:
        raise UsageError(f"{path} claims {count:,} bodies. At most {most:,} can be run.")
    hardware.require_memory(f"The {count:,} bodies of {path}", count * _BODY_BYTES)


def bodies_of(rows: Floats, error: Callable[[int, str], UsageError]) -> Bodies:
    """From rows of COLUMNS. `error` says where a row is in the file."""
    bad = np.flatnonzero(~(np.abs(rows) <= LARGEST))  # NaN too
    if len(bad):
        row, column = divmod(int(bad[0]), len(COLUMNS))
        if np.isfinite(rows[row, column]):
            raise error(row, f"a value is beyond {LARGEST:g}. Use larger units.")
        raise error(row, f"{COLUMNS[column]} is {rows[row, column]}. It must be a finite number.")
    negative = np.flatnonzero(rows[:, 0] < 0)
    if len(negative):
        raise error(int(negative[0]), f"the mass {rows[negative[0], 0]:g} is negative.")
    return Bodies(rows[:, 0].copy(), rows[:, 1:4].copy(), rows[:, 4:].copy())


def of_parts(kind: str, parts: list[tuple[str, int, Bodies]], G: float | None = None) -> Reading:
    """From each part's name, population and bodies."""
    counts = ", ".join(f"{len(bodies):,} {name}" for name, _, bodies in parts)
    gas = "; gas feels only gravity here" if any(name == "gas" for name, _, _ in parts) else ""
    population = np.concatenate([np.full(len(bodies), code, np.uint8) for _, code, bodies in parts])
    return Reading(
        Bodies.joined([bodies for _, _, bodies in parts]), f"{kind} ({counts}{gas})", population, G
    )
