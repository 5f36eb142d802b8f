"""MangoHud's logs. Versions differ in units under the same header, so each is found from a column that must agree."""

from __future__ import annotations

import itertools
import math
import re

import numpy as np

from interop.gate.results.logs import caps, frames
from interop.gate.results.logs.frames import Floats, Log, Warn
from interop.system import tables
from interop.system.tables import Table, dialect

COLUMNS = {"elapsed": (), "processrss": (), "gpuload": ()}
LAYOUTS = (("fps", "frametime", "elapsed"), ("fps", "frametime"))
_BEFORE_THE_LOG_MS = 5000  # a log's first frame may have begun this much sooner
_CLOCK_UNITS_MS = (1e-6, 1e-3, 1, 1e3)  # MangoHud writes nanoseconds, and wrote microseconds at first
_BLOCK_ROWS = 20
_MOST_GIBIBYTES = 2**16
_CLOCK_TOLERANCE = 0.05
_AGREEING_FACTOR = 5  # within which fps × frametime must be a second
_CLOSEST_ROWS_PER_FRAME = 100
_TIMER_STEADINESS = 4  # a timer's gaps vary this many times less than the frames do


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def read(table: Table, warn: Warn) -> Log:
    layout = table.header.layout
    fps, times, *elapsed = table.numbers(layout, frames.NOT_MEASURED)
    frame_ms = times * 1000 / _times_per_second(table, fps, times)
    sampled = False
    longest_ms: Floats | float = frames.LONGEST_FRAME_MS
    if not elapsed:
        warn(f"{table.path} has no elapsed column, so every frame is taken to be in it.")
    elif len(frame_ms) > 1:
        clock_ms = elapsed[0] * (frames.unit_ms(table, "elapsed") or _clock_unit_ms(elapsed[0], frame_ms))
        longest_ms = np.fmin(clock_ms + _BEFORE_THE_LOG_MS, longest_ms)
        sampled = _is_sampled(np.diff(clock_ms), frame_ms[1:])
    system = _system(table)
    gibibytes = frames.optional_numbers(table, "processrss")  # all 0 without MangoHud's option procmem
    memory_bytes = round(2**30 * float(gibibytes[gibibytes < _MOST_GIBIBYTES].max(initial=0))) or None
    program = re.fullmatch(r"(.+)_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d", table.path.stem)
    frame_ms = frames.possible(table.path, frame_ms, warn, table.lines, longest_ms)
    return Log(
        "MangoHud",
        frame_ms,
        program[1] if program else "",
        sampled,
        caps.is_capped(frame_ms, gpu_load=_median(frames.optional_numbers(table, "gpuload")) / 100),
        cpu=system.get("cpu", ""),
        gpu=system.get("gpu", ""),
        driver=system.get("driver", ""),
        memory_bytes=memory_bytes,
        left_out=table.left_out({*table.cells} - (set() if memory_bytes else {"processrss"})),
    )


def _median(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else math.nan


def _times_per_second(table: Table, fps: Floats, times: Floats) -> float:
    """Return 1000 if frametime is in milliseconds."""
    stated_ms = frames.unit_ms(table, "frametime")
    candidates = [float(f"{1000 / stated_ms:.12g}")] if stated_ms else [1e3, 1e6]
    products = fps * times
    usual = _median(products[products > 0])
    for candidate in candidates:
        if 1 / _AGREEING_FACTOR < usual / candidate < _AGREEING_FACTOR:
            return candidate
    tried = tables.shortened(table.heading("frametime").unit) or "milliseconds or in microseconds"
    raise table.error(0, f"fps and frametime do not agree, in {tried}.")


def _clock_unit_ms(elapsed: Floats, frame_ms: Floats) -> float:
    """Return the smallest unit in which the rows are not far closer than the frames."""
    gap, usual_ms = _median(np.diff(elapsed)), _median(frame_ms)
    return next(
        (unit for unit in _CLOCK_UNITS_MS if gap * unit > usual_ms / _CLOSEST_ROWS_PER_FRAME),
        _CLOCK_UNITS_MS[0],
    )


def _is_sampled(gap_ms: Floats, frame_ms: Floats) -> bool:
    """With a row a frame, the frames fill the time between rows. Otherwise a timer sets the rows apart.

    Medians over blocks of rows overlook a pause, a bogus frame and a clock that is read a frame late.
    """
    usable = frames.is_possible(frame_ms) & (gap_ms >= 0)
    gap_ms, frame_ms = gap_ms[usable], frame_ms[usable]
    if not gap_ms.any():
        return False
    if _median(np.abs(gap_ms - frame_ms) / frame_ms) < _CLOCK_TOLERANCE:
        return False
    starts = range(0, len(gap_ms), _BLOCK_ROWS)
    filled = _median(np.add.reduceat(gap_ms, starts) / np.add.reduceat(frame_ms, starts))
    is_timer = _median(np.abs(np.diff(gap_ms))) < _median(np.abs(np.diff(frame_ms))) / _TIMER_STEADINESS
    return abs(filled - 1) > _CLOCK_TOLERANCE or is_timer


def _system(table: Table) -> dict[str, str]:
    """Read two lines above the header: the names os, cpu, gpu and so on, and their values."""
    rows = filter(any, (dialect.split(line, table.header.separator) for line in table.preamble))
    for names, values in itertools.pairwise(rows):
        if names[0].lower() == "os":
            return dict(zip(map(str.lower, names), values, strict=False))
    return {}
