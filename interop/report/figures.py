"""What each chart and picture of a report shows."""

from __future__ import annotations

import base64
import io
import math
import struct
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from interop.analysis.series import Change, Point, Series
from interop.analysis.trends import Reading
from interop.report import soak
from interop.report.charts import Axis, Chart, Dot, Line, Mark, axis
from interop.report.verdict import number
from interop.results.outcomes import Notice
from interop.results.run import Measurement

_MOST_POINTS, _MOST_TRACE_POINTS, _LABEL_LETTERS = 1000, 200, 18
_PERCENTILES = (1, 10, 25, 50, 75, 90, 95, 99, 99.9)
_SAME_LEVELS, _DIFFERENCE_GAIN = 6, 4
_MOST_LABELS = 6
_TALLEST_BAR = 3  # times the highest FPS, so that one vast interval does not flatten the rest
_MOST_PIXELS = 2**22
_DAMAGED_PNG = (  # Pillow has no one error for it
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    IndexError,
    struct.error,
    Image.DecompressionBombError,
    Image.DecompressionBombWarning,
)
Pixels = NDArray[np.int32]


def by_version(series: Series) -> Chart:
    """A long series is thinned, but never at a change."""
    count = len(series.points)
    at_changes = {max(change.place - before, 0) for change in series.changes for before in (0, 1)}
    places = sorted({*range(0, count, math.ceil(count / _MOST_POINTS)), count - 1} | at_changes)
    dots = [Dot(place, *series.points[place].fps) for place in places]
    reach = _TALLEST_BAR * max(dot.y for dot in dots)
    names = _shortened([point.label for point in series.points])
    named = np.unique(np.linspace(0, count - 1, min(count, _MOST_LABELS)).round().astype(int)).tolist()
    return Chart(
        f"{series.title}: FPS",
        Axis(-0.5, count - 0.5, [(place, names[place]) for place in named]),
        axis([min(end, reach) for dot in dots for end in (dot.low, dot.high)]),
        lines=[] if series.two_modes else [Line("", "before", [(dot.x, dot.y) for dot in dots])],
        dots=dots,
        marks=[*map(_mark, series.changes)],
        tips=[(place, _tip(series.points[place])) for place in places],
    )


def _tip(point: Point) -> str:
    fps, low, high = point.fps
    runs = "1 run" if len(point.measured) == 1 else f"{len(point.measured)} runs"
    figures = f"{fps:,.2f} FPS (95%: {number(low)} to {number(high)})"
    return f"{point.label}\n{figures}\n{runs}, from {point.created:%Y-%m-%d}"


def _mark(change: Change) -> Mark:
    arrow, style = ("▼", "down") if change.change_percent < 0 else ("▲", "up")
    place, text = change.place - 0.5, f"{arrow} {change.change_percent:+.1f}%"
    if change.end is not None:
        place, text, style = (change.place + change.end) / 2, f"creep {text}", "creep"
    return Mark(place, text, style if change.note is None else "accepted")


def _shortened(labels: Sequence[str]) -> list[str]:
    """Without the words that all have in common."""
    words = [label.replace(",", " ").split() for label in labels]
    common = set.intersection(*map(set, words)) if len(labels) > 1 else set()
    names = (
        " ".join(word for word in own if word not in common) or label
        for own, label in zip(words, labels, strict=True)
    )
    return [name if len(name) <= _LABEL_LETTERS else f"{name[: _LABEL_LETTERS - 1]}…" for name in names]


def frame_times(before: Measurement, after: Measurement) -> list[Chart]:
    """A trace and the percentiles, where both runs have a time for every frame."""
    frame_ms = {
        name: np.concatenate([sample.frame_ms for sample in each.samples] or [[]])
        for name, each in (("before", before), ("after", after))
    }
    if not all(map(len, frame_ms.values())) or Notice.SAMPLED in (*before.notices, *after.notices):
        return []
    longest = max(map(len, frame_ms.values()))
    width = math.ceil(longest / _MOST_TRACE_POINTS)
    traces = {
        name: np.maximum.reduceat(times, range(0, len(times), width)).tolist()
        for name, times in frame_ms.items()
    }
    levels = {name: np.percentile(times, _PERCENTILES).tolist() for name, times in frame_ms.items()}
    starts = range(1, longest + 1, width)
    named = [(place, f"{each:g}") for place, each in enumerate(_PERCENTILES)]
    return [
        _two_lines(
            "Frame time (ms)" + (f", the slowest of each {width}" if width > 1 else ""),
            axis([0, longest], padded=False),
            "frame",
            [
                (start, f"Frame {start:,}" if width == 1 else f"{width} frames from {start:,}")
                for start in starts
            ],
            traces,
        ),
        _two_lines(
            "Frame time (ms) by percentile",
            Axis(-0.3, len(named) - 0.7, named),
            "percentile",
            [(place, f"Percentile {name}") for place, name in named],
            levels,
        ),
    ]


def _two_lines(
    title: str, x: Axis, x_title: str, places: Sequence[tuple[int, str]], frame_ms: dict[str, list[float]]
) -> Chart:
    tips = []
    for at, (place, heading) in enumerate(places):
        figures = [f"{name} {values[at]:,.3f} ms" for name, values in frame_ms.items() if at < len(values)]
        tips.append((place, "\n".join([heading, *figures])))
    return Chart(
        title,
        x,
        axis([0, *map(max, frame_ms.values())]),
        x_title,
        [
            Line(name, name, [*zip((place for place, _ in places), values, strict=False)])
            for name, values in frame_ms.items()
        ],
        tips=tips,
    )


def over_time(name: str, readings: Sequence[Reading], warm_up_seconds: float) -> Chart:
    quantity, stride = soak.quantity_of(name), math.ceil(len(readings) / _MOST_POINTS)
    points = []
    for each in readings[::stride]:
        known = {"frame": each.frame_ms, **each.stage_ms, **each.resources}
        if name in known:
            points.append((each.seconds, known[name] / quantity.unit_size))
    shown = [value for _, value in points]
    if quantity.unit != "MiB":  # from zero, a leak of memory would be too small to see
        shown.append(0)
    decimals = 3 if quantity.unit else 0
    return Chart(
        soak.title_of(quantity),
        axis([0, readings[-1].seconds], padded=False),
        axis(shown),
        "seconds",
        [Line("", "before", points)],
        marks=[Mark(warm_up_seconds, "warmed up", "accepted")],
        tips=[(at, f"{at:,.1f} s\n{value:,.{decimals}f} {quantity.unit}") for at, value in points],
    )


@dataclass(frozen=True)
class Pictures:
    sources: dict[str, str]  # by caption
    differing_percent: float = 0


def pixels_of(png: bytes) -> Pixels | None:
    """None if it is damaged, or far larger than any that a run stores."""
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(png), formats=["PNG"])
        if image.width * image.height > _MOST_PIXELS:
            return None
        return np.asarray(image.convert("RGB"), np.int32)
    except _DAMAGED_PNG:
        return None


def pictures(first: Pixels, second: Pixels) -> Pictures:
    """Encoded anew, so that nothing but pixels gets from a run file into a page."""
    shown, differing = {"Before": first, "After": second}, 0.0
    if first.shape == second.shape:
        difference = np.abs(first - second)
        if differing := 100 * float((difference.max(axis=2) > _SAME_LEVELS).mean()):
            shown[f"Difference, ×{_DIFFERENCE_GAIN}"] = np.minimum(_DIFFERENCE_GAIN * difference, 255)
    sources = {}
    for caption, pixels in shown.items():
        file = io.BytesIO()
        Image.fromarray(pixels.astype(np.uint8)).save(file, "PNG")
        sources[caption] = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return Pictures(sources, differing)
