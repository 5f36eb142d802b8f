"""What the readers of frame logs share: the result, impossible frames, frame caps, settings and units."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.system.tables import units
from interop.system.tables.dialect import excerpt
from interop.system.tables.numbers import Floats
from interop.system.tables.table import Table

Warn = Callable[[str], None]
NOT_MEASURED = ("na", "n/a", "nan", "-nan", "inf")
FRAME_GENERATION = "frame generation"  # the setting of a log that has generated frames
MIN_FRAME_MS, MAX_FRAME_MS = 1e-6, 600_000
_NAMED_RESOLUTIONS = {
    "720": "1280x720",
    "1080": "1920x1080",
    "1440": "2560x1440",
    "2160": "3840x2160",
    "4k": "3840x2160",
}
_AMOUNT = re.compile(r"(?!1 ?/)\d")  # "16 ms" is an amount, but "1/s" is a unit

_SCREEN_RATES_HZ = (30, 60, 72, 75, 90, 120, 144, 165, 180, 240, 360)
# Under a variable refresh rate, limiters are set a little below the screen's rate.
_USUAL_CAPS_FPS = np.array([*_SCREEN_RATES_HZ, 57, 116, 117, 138, 141, 158, 162, 237])
_RATE_TOLERANCE = 0.0025  # a 60 Hz screen may run at 59.94
_MAX_STEADY_JITTER = 0.015  # of the period, for frames that sit on a cap
_MAX_PACED_JITTER = 0.3
_WINDOW_FRAMES = 32
_PACED_STEADINESS = 3  # paced windows vary this many times less than independent frames would make them
_FULL_GPU_LOAD = 0.95


@dataclass(frozen=True)
class ImportOptions:
    """What to take from a file and what to call it, as the user typed it."""

    label: str | None = None
    scene: str | None = None
    machine: str | None = None
    process: str | None = None
    swap_chain: str | None = None
    workload_columns: tuple[str, ...] = ()
    ignored_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class FrameLog:
    tool: str
    frame_ms: Floats  # of the frames that the program rendered
    program: str = ""
    is_sampled: bool = False  # a row is one frame in many, so the slowest may be missing
    is_capped: bool = False
    settings: dict[str, str] = field(default_factory=dict)  # such as the resolution
    cpu: str = ""
    gpu: str = ""
    driver: str = ""
    peak_memory_bytes: int | None = None
    left_out: str = ""  # of the file's lines and columns
    swap_chains_ms: tuple[Floats, ...] = ()  # the frames that each swap chain presented


def is_possible(frame_ms: Floats, max_ms: Floats | float = MAX_FRAME_MS) -> NDArray[np.bool_]:
    return (frame_ms >= MIN_FRAME_MS) & (frame_ms <= max_ms)


def drop_impossible(
    path: Path,
    frame_ms: Floats,
    warn: Warn,
    line_numbers: Sequence[int] = (),
    max_ms: Floats | float = MAX_FRAME_MS,
) -> Floats:
    """Return the possible frames, and warn of the others."""
    is_kept = is_possible(frame_ms, max_ms)
    if not is_kept.any():
        raise UsageError(f"{path} has no frame with a possible time.")
    if dropped := np.flatnonzero(~is_kept).tolist():
        first_ms = frame_ms[dropped[0]]
        what = "a frame with no time" if np.isnan(first_ms) else f"an impossible frame of {first_ms:,.6g} ms"
        more = f", and {len(dropped) - 1:,} more" if len(dropped) > 1 else ""
        place = f"line {line_numbers[dropped[0]]}" if line_numbers else f"frame {dropped[0] + 1}"
        warn(f"{path}, {place}: dropped {what}{more}.")
    return frame_ms[is_kept]


def is_capped(frame_ms: Floats, gpu_load: float, has_vsync: bool = False) -> bool:
    """Return whether vsync or a frame limiter set the pace. Steady frames alone do not show that.

    `gpu_load` is the share of the time that the GPU worked, or 0 if that is not known.
    """
    if gpu_load >= _FULL_GPU_LOAD:
        return False
    period_ms = float(np.median(frame_ms))
    sits_on_cap = _is_usual_cap(period_ms) and _jitter(frame_ms, period_ms) < _MAX_STEADY_JITTER
    return has_vsync or (sits_on_cap and gpu_load > 0) or _is_paced(frame_ms)


def _is_paced(frame_ms: Floats) -> bool:
    """Return whether a late frame shortens the next, so that unsteady frames still add up to a cap's rate."""
    if len(frame_ms) < 4 * _WINDOW_FRAMES:
        return False
    moving_mean_ms = np.convolve(frame_ms, np.full(_WINDOW_FRAMES, 1 / _WINDOW_FRAMES), "valid")
    period_ms = float(np.median(moving_mean_ms))
    min_jitter = _jitter(moving_mean_ms, period_ms) * _WINDOW_FRAMES**0.5 * _PACED_STEADINESS + 1e-6
    return _is_usual_cap(period_ms) and min_jitter < _jitter(frame_ms, period_ms) < _MAX_PACED_JITTER


def _jitter(times_ms: Floats, period_ms: float) -> float:
    return float(np.median(np.abs(times_ms / period_ms - 1)))


def _is_usual_cap(period_ms: float) -> bool:
    return bool(np.abs(period_ms * _USUAL_CAPS_FPS / 1000 - 1).min() < _RATE_TOLERANCE)


def resolution_setting(text: str) -> dict[str, str]:
    """Return the resolution that the text names, if any. FrameView writes WINDOWED where it does not know it."""
    if size := re.search(r"([1-9]\d+) ?[x×] ?([1-9]\d+)", text, re.IGNORECASE):
        return {"resolution": f"{size[1]}x{size[2]}"}
    named = _NAMED_RESOLUTIONS.get(text.strip().lower().removesuffix("p"))
    return {"resolution": named} if named else {}


def optional_numbers(table: Table, name: str) -> Floats:
    """Return a column that the log need not have, with NaN wherever it has no value."""
    return table.numbers([name], ("", *NOT_MEASURED))[0] if name in table else np.full(len(table), np.nan)


def frame_unit(phrase: str) -> units.Unit | None:
    """Return the rate, or the time of a second or less, that a phrase names as a unit."""
    unit = units.search(phrase) or units.search(phrase.replace("_", " "))
    # "144 Hz" and "Series S" say where it was measured.
    if not unit or _AMOUNT.match(unit.name) or (unit.name == "S" and phrase.strip() != "S"):
        return None
    is_short_time = unit.quantity is units.Quantity.TIME and unit.si <= 1
    return unit if is_short_time or unit.quantity is units.Quantity.RATE else None


def unit_phrase(table: Table, name: str) -> str:
    """Return what a column's heading or a row of units says of its unit."""
    heading = table.heading(name)
    if _AMOUNT.match(heading.unit) and heading.unit not in heading.text:
        raise table.error(
            f"the first {name} is '{excerpt(heading.unit)}'. "
            "Leave the number alone in its cell, and put the unit in the heading."
        )
    return heading.unit.strip()


def unit_ms(table: Table, name: str) -> float | None:
    """Return the unit of a column of times, if the table states one."""
    if not (phrase := unit_phrase(table, name)):
        return None
    unit = frame_unit(phrase)
    if not unit or unit.quantity is not units.Quantity.TIME:
        raise table.error(
            f"{name} is in '{excerpt(phrase)}', which is not a unit of time. Give ms, µs, ns or s."
        )
    return unit.si * 1000
