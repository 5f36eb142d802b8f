"""What every reader of a frame log gives, and the frames that it may keep."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.system import tables
from interop.system.tables import Table, units

Warn = Callable[[str], None]
Floats = NDArray[np.float64]
NOT_MEASURED = ("na", "n/a", "nan", "-nan", "inf")
LONGEST_FRAME_MS = 600_000
FRAME_GENERATION = "frame generation"  # the setting of a log that has generated frames
_NAMED_RESOLUTIONS = {
    "720": "1280x720",
    "1080": "1920x1080",
    "1440": "2560x1440",
    "2160": "3840x2160",
    "4k": "3840x2160",
}
_SHORTEST_FRAME_MS = 1e-6
_AMOUNT = re.compile(r"(?!1 ?/)\d")  # but 1/s is a unit


@dataclass(frozen=True)
class Choice:
    """What to take from a file, as the user typed it."""

    process: str | None = None
    swap_chain: str | None = None
    workload_columns: tuple[str, ...] = ()
    ignored_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Log:
    tool: str
    frame_ms: Floats  # of the frames that the program rendered
    scene: str = ""
    sampled: bool = False  # a row is one frame in many, so the slowest may be missing
    is_capped: bool = False
    settings: dict[str, str] = field(default_factory=dict)  # such as the resolution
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
    warn: Warn,
    lines: Sequence[int] | NDArray[np.intp] = (),
    longest_ms: Floats | float = LONGEST_FRAME_MS,
) -> Floats:
    """Return the possible frames, and warn of the others, by their `lines` if they have any."""
    kept = is_possible(frame_ms, longest_ms)
    if not kept.any():
        raise UsageError(f"{path} has no frame with a possible time.")
    dropped = np.flatnonzero(~kept)
    if len(dropped):
        first = frame_ms[dropped[0]]
        what = "a frame with no time" if np.isnan(first) else f"an impossible frame of {first:,.6g} ms"
        more = f", and {len(dropped) - 1:,} more" if len(dropped) > 1 else ""
        place = f"line {lines[dropped[0]]}" if len(lines) else f"frame {dropped[0] + 1}"
        warn(f"{path}, {place}: dropped {what}{more}.")
    return frame_ms[kept]


def optional_numbers(table: Table, name: str) -> Floats:
    """Return a column that says something of the frames, with NaN wherever the log does not have it."""
    if name not in table.cells:
        return np.full(len(table.lines), np.nan)
    times = [time for time in table.header.layout if time not in table.header.texts]
    (values,) = table.numbers([name], ("", *NOT_MEASURED), decided_by=[*times, name])
    return values


def resolution_in(text: str) -> dict[str, str]:
    """Return the setting that `text` gives. FrameView writes WINDOWED where it does not know the resolution."""
    if size := re.search(r"([1-9]\d+) ?[x×] ?([1-9]\d+)", text, re.IGNORECASE):
        return {"resolution": f"{size[1]}x{size[2]}"}
    named = _NAMED_RESOLUTIONS.get(text.strip().lower().removesuffix("p"))
    return {"resolution": named} if named else {}


def api_in(text: str) -> dict[str, str]:
    """Return the setting that `text` gives. PresentMon's DXGI and Other name no graphics API."""
    api = text.lower().replace("d3d", "dx")
    return {"api": api} if re.fullmatch(r"dx\d+|vulkan|opengl", api) else {}


def unit_in(phrase: str) -> units.Unit | None:
    """Return a rate, or a time that a frame could be given in. "144 Hz" and "Series S" say where it was measured."""
    unit = units.within(phrase) or units.within(phrase.replace("_", " "))
    if not unit or _AMOUNT.match(unit.name) or (unit.name == "S" and phrase.strip() != "S"):
        return None
    is_short_time = unit.quantity is units.Quantity.TIME and unit.si <= 1  # "min" is a minimum
    return unit if is_short_time or unit.quantity is units.Quantity.RATE else None


def unit_phrase(table: Table, name: str) -> str:
    """Return what a column's heading or a row of units says of its unit."""
    heading = table.heading(name)
    if _AMOUNT.match(heading.unit) and heading.unit not in heading.text:
        raise UsageError(
            f"{table.path}: the first {name} is '{tables.shortened(heading.unit)}'. "
            "Leave the number alone in its cell, and put the unit in the heading."
        )
    return heading.unit.strip()


def unit_ms(table: Table, name: str) -> float | None:
    """Return the unit of a column of times, if one is given."""
    if not (phrase := unit_phrase(table, name)):
        return None
    unit = unit_in(phrase)
    if not unit or unit.quantity is not units.Quantity.TIME:
        raise UsageError(
            f"{table.path}: {name} is in '{tables.shortened(phrase)}', which is no unit of time. "
            "Give ms, µs, ns or s."
        )
    return unit.si * 1000
