"""MangoHud's logs. Its versions differ in units under one header, so each is found from a column that must agree."""

import itertools
import math
import re

import numpy as np

from interop.gate.results.logs import frames
from interop.gate.results.logs.frames import FrameLog, Warn
from interop.system.tables import dialect
from interop.system.tables.numbers import Floats
from interop.system.tables.table import Table

COLUMNS = {"elapsed": (), "processrss": (), "gpuload": ()}
LAYOUTS = (("fps", "frametime", "elapsed"), ("fps", "frametime"))
_HEAD_START_MS = 5000  # the first frame may have begun this long before the log
_CLOCK_UNITS_MS = (1e-6, 1e-3, 1, 1e3)  # MangoHud writes nanoseconds, and wrote microseconds at first
_CLOCK_TOLERANCE = 0.05
_BLOCK_ROWS = 20
_MAX_MEMORY_GIB = 2**16
_MAX_DISAGREEMENT = 5  # the factor by which fps × frametime may miss a second
_MAX_ROWS_PER_FRAME = 100
_TIMER_STEADINESS = 4  # a timer's gaps vary this many times less than the frames do


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def read(table: Table, warn: Warn) -> FrameLog:
    path, layout = table.file.path, table.header.layout
    fps, times, *elapsed = table.numbers(layout, frames.NOT_MEASURED)
    frame_ms = times * 1000 / _units_per_second(table, fps, times)
    is_sampled = False
    max_ms: Floats | float = frames.MAX_FRAME_MS
    if not elapsed:
        warn(f"{path} has no elapsed column, so every frame is taken to be in it.")
    elif len(frame_ms) > 1:
        clock_ms = elapsed[0] * (frames.unit_ms(table, "elapsed") or _clock_unit_ms(elapsed[0], frame_ms))
        max_ms = np.fmin(clock_ms + _HEAD_START_MS, max_ms)
        is_sampled = _is_sampled(np.diff(clock_ms), frame_ms[1:])
    frame_ms = frames.drop_impossible(path, frame_ms, warn, table.line_numbers, max_ms)

    memory_gib = frames.optional_numbers(table, "processrss")  # all 0 without MangoHud's option procmem
    peak_memory_bytes = round(2**30 * float(memory_gib[memory_gib < _MAX_MEMORY_GIB].max(initial=0)))
    dated_name = re.fullmatch(r"(.+)_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d", path.stem)
    system = _system_info(table)
    unused = set() if peak_memory_bytes else {"processrss"}
    return FrameLog(
        "MangoHud",
        frame_ms,
        program=dated_name[1] if dated_name else "",
        is_sampled=is_sampled,
        is_capped=frames.is_capped(frame_ms, _median(frames.optional_numbers(table, "gpuload")) / 100),
        cpu=system.get("cpu", ""),
        gpu=system.get("gpu", ""),
        driver=system.get("driver", ""),
        peak_memory_bytes=peak_memory_bytes or None,
        left_out=table.left_out(table.indices(*table.header.indices.keys() - unused)),
    )


def _median(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else math.nan


def _units_per_second(table: Table, fps: Floats, times: Floats) -> float:
    """Return how many of frametime's units make a second, such as 1000 for milliseconds."""
    stated_ms = frames.unit_ms(table, "frametime")
    candidates = [float(f"{1000 / stated_ms:.12g}")] if stated_ms else [1e3, 1e6]
    products = fps * times
    measured = _median(products[products > 0])
    for candidate in candidates:
        if 1 / _MAX_DISAGREEMENT < measured / candidate < _MAX_DISAGREEMENT:
            return candidate
    tried = dialect.excerpt(table.heading("frametime").unit) or "milliseconds or in microseconds"
    raise table.error(f"fps and frametime do not agree, in {tried}.", row=0)


def _clock_unit_ms(elapsed: Floats, frame_ms: Floats) -> float:
    """Return the smallest unit in which the rows are not far closer together than the frames."""
    gap, min_gap_ms = _median(np.diff(elapsed)), _median(frame_ms) / _MAX_ROWS_PER_FRAME
    return next((unit_ms for unit_ms in _CLOCK_UNITS_MS if gap * unit_ms > min_gap_ms), _CLOCK_UNITS_MS[0])


def _is_sampled(gap_ms: Floats, frame_ms: Floats) -> bool:
    """Return whether a timer sets the rows apart. With a row for each frame, the frames fill the gaps.

    Medians over blocks of rows overlook a pause, a bogus frame and a clock that is read a frame late.
    """
    usable = frames.is_possible(frame_ms) & (gap_ms >= 0)
    gap_ms, frame_ms = gap_ms[usable], frame_ms[usable]
    if not gap_ms.any() or _median(np.abs(gap_ms - frame_ms) / frame_ms) < _CLOCK_TOLERANCE:
        return False
    starts = range(0, len(gap_ms), _BLOCK_ROWS)
    gap_per_frame = _median(np.add.reduceat(gap_ms, starts) / np.add.reduceat(frame_ms, starts))
    is_timer = _median(np.abs(np.diff(gap_ms))) < _median(np.abs(np.diff(frame_ms))) / _TIMER_STEADINESS
    return abs(gap_per_frame - 1) > _CLOCK_TOLERANCE or is_timer


def _system_info(table: Table) -> dict[str, str]:
    """Read two lines above the header: the names os, cpu, gpu and so on, and their values."""
    rows = filter(any, (dialect.split(line, table.header.separator) for line in table.preamble))
    for names, values in itertools.pairwise(rows):
        if names[0].lower() == "os":
            return dict(zip(map(str.lower, names), values, strict=False))
    return {}
