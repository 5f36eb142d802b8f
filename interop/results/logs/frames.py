"""What every reader of a frame log gives, and the frames that it may keep."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop import tables
from interop.errors import UsageError
from interop.tables import Table, units

Warn = Callable[[str], None]
Floats = NDArray[np.float64]
NOT_MEASURED = ("na", "n/a", "nan", "-nan", "inf")
LONGEST_FRAME_MS = 600_000
_SHORTEST_FRAME_MS = 1e-6
_AMOUNT = re.compile(r"(?!1 ?/)\d")  # but 1/s is a unit


@dataclass(frozen=True)
class Log:
    tool: str
    frame_ms: Floats
    scene: str = ""
    sampled: bool = False  # a row is one frame in many, so the slowest may be missing
    cpu: str = ""
    gpu: str = ""
    driver: str = ""
    memory_bytes: int | None = None  # the most that the program had resident
    left_out: str = ""  # of the file's lines and columns
    other_readings: tuple[Floats, ...] = ()  # the frames that an earlier import of this log may have stored


def is_possible(frame_ms: Floats, longest_ms: Floats | float = LONGEST_FRAME_MS) -> NDArray[np.bool_]:
    return (frame_ms >= _SHORTEST_FRAME_MS) & (frame_ms <= longest_ms)


def possible(
    path: Path,
    frame_ms: Floats,
    place: Callable[[int], str],
    warn: Warn,
    longest_ms: Floats | float = LONGEST_FRAME_MS,
) -> Floats:
    """Without the others, which a warning counts. `place` says where a frame is in the file."""
    kept = is_possible(frame_ms, longest_ms)
    if not kept.any():
        raise UsageError(f"{path} has no frame with a possible time.")
    dropped = np.flatnonzero(~kept)
    if len(dropped):
        first = frame_ms[dropped[0]]
        what = "a frame with no time" if np.isnan(first) else f"an impossible frame of {first:,.6g} ms"
        more = f", and {len(dropped) - 1:,} more" if len(dropped) > 1 else ""
        warn(f"{path}, {place(dropped[0])}: dropped {what}{more}.")
    return frame_ms[kept]


def unit_in(phrase: str) -> units.Unit | None:
    """A rate, or a time that a frame could be given in. "144 Hz" and "Series S" say where it was measured."""
    unit = units.within(phrase) or units.within(phrase.replace("_", " "))
    if not unit or _AMOUNT.match(unit.name) or (unit.name == "S" and phrase.strip() != "S"):
        return None
    is_short_time = unit.quantity is units.Quantity.TIME and unit.si <= 1  # "min" is a minimum
    return unit if is_short_time or unit.quantity is units.Quantity.RATE else None


def unit_phrase(table: Table, name: str) -> str:
    """What a column's heading or a row of units says of its unit."""
    heading = table.heading(name)
    if _AMOUNT.match(heading.unit) and heading.unit not in heading.text:
        raise UsageError(
            f"{table.path}: the first {name} is '{tables.shortened(heading.unit)}'. "
            "Leave the number alone in its cell, and put the unit in the heading."
        )
    return heading.unit.strip()


def unit_ms(table: Table, name: str) -> float | None:
    """The unit of a column of times, if one is given."""
    if not (phrase := unit_phrase(table, name)):
        return None
    unit = unit_in(phrase)
    if not unit or unit.quantity is not units.Quantity.TIME:
        raise UsageError(
            f"{table.path}: {name} is in '{tables.shortened(phrase)}', which is no unit of time. "
            "Give ms, µs, ns or s."
        )
    return unit.si * 1000
