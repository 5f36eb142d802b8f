"""What every reader of a frame log gives, and the frames that it may keep."""

from __future__ import annotations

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


@dataclass(frozen=True)
class Log:
    tool: str
    frame_ms: Floats
    scene: str = ""
    sampled: bool = False  # a row is one frame in many, so the slowest may be missing
    cpu: str = ""
    gpu: str = ""
    driver: str = ""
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
    if len(dropped := np.flatnonzero(~kept)):
        first = frame_ms[dropped[0]]
        what = "a frame with no time" if np.isnan(first) else f"an impossible frame of {first:,.6g} ms"
        more = f", and {len(dropped) - 1:,} more" if len(dropped) > 1 else ""
        warn(f"{path}, {place(dropped[0])}: dropped {what}{more}.")
    return frame_ms[kept]


def unit_ms(table: Table, name: str) -> float | None:
    """The unit of a column of times, if its heading or a row of units gives one."""
    heading = table.heading(name)
    if not heading.unit:
        return None
    unit = units.within(heading.unit)
    if not unit or unit.quantity is not units.Quantity.TIME:
        raise UsageError(
            f"{table.path}: {name} is in '{tables.shortened(heading.unit)}', which is no unit of time. "
            "Give ms, µs, ns or s."
        )
    return unit.si * 1000
