"""What each chart of a report shows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from interop.gate.analysis.series import Change, Series
from interop.gate.analysis.trends import Reading, Report, Trend
from interop.gate.report import soak
from interop.gate.report.charts import Axis, Chart, Dot, Line, Mark, Row, axis
from interop.gate.report.verdict import number
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Measurement

_MOST_POINTS, _MOST_TRACE_POINTS, _LABEL_LETTERS = 1000, 200, 18
_PERCENTILES = (1, 10, 25, 50, 75, 90, 95, 99, 99.9)
_MOST_LABELS = 6
_TALLEST_BAR = 3  # times the highest FPS, so that one vast interval does not flatten the rest


def by_version(series: Series) -> Chart:
    """A long series is thinned, but never at a change."""
    count = len(series.points)
    at_changes = {max(change.place - before, 0) for change in series.findings for before in (0, 1)}
    places = sorted({*range(0, count, math.ceil(count / _MOST_POINTS)), count - 1} | at_changes)
    dots = [Dot(place, *series.points[place].fps) for place in places]
    reach = _TALLEST_BAR * max(dot.y for dot in dots)
    names = _shortened([point.label for point in series.points])
    named = np.unique(np.linspace(0, count - 1, min(count, _MOST_LABELS)).round().astype(int)).tolist()
    notes = ["It keeps switching between two levels."] if series.two_modes else []
    if len(places) < count:
        notes.append(f"This shows {len(places):,} of {count:,} labels, and history --csv writes them all.")
    marks = [_mark(change, change is series.unconfirmed) for change in series.findings]
    return Chart(
        f"{series.title}: FPS",
        Axis(-0.5, count - 0.5, [(place, names[place]) for place in named]),
        axis([min(end, reach) for dot in dots for end in (dot.low, dot.high)]),
        ("Label", "FPS", "Change", "95% interval", "Runs", "First run"),
        [_version_row(series, place) for place in places],
        note=" ".join(notes),
        lines=[] if series.two_modes else [Line("", "before", [(dot.x, dot.y) for dot in dots])],
        dots=dots,
        marks=sorted(marks, key=lambda mark: mark.x),
    )


def _version_row(series: Series, place: int) -> Row:
    point = series.points[place]
    fps, low, high = point.fps
    changes = []
    for change in series.findings:
        if change.place == place:
            span = "" if change.end is None else f" by {series.points[change.end].label}"
            state = "" if change.note is None else ", accepted"
            if change is series.unconfirmed:
                state = ", unconfirmed"
            changes.append(f"{change.change_percent:+.1f}%{span}{state}")
    interval, runs = f"{number(low)} to {number(high)}", str(len(point.measured))
    return Row(
        place, (point.label, f"{fps:,.2f}", "; ".join(changes), interval, runs, f"{point.created:%Y-%m-%d}")
    )


def _mark(change: Change, is_unconfirmed: bool) -> Mark:
    arrow, style = ("▼", "down") if change.change_percent < 0 else ("▲", "up")
    text, span = f"{arrow} {change.change_percent:+.1f}%", None
    place = change.place - 0.5
    if is_unconfirmed:
        return Mark(place, "?", f"{text} unconfirmed", "unconfirmed")
    if change.end is not None:
        text, style, span = f"{text} gradually", "creep", (change.place, change.end)
        place = (change.place + change.end) / 2
    return Mark(place, arrow, text, style if change.note is None else "accepted", span)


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
    rows = []
    for at, (place, heading) in enumerate(places):
        figures = [f"{values[at]:,.3f} ms" if at < len(values) else "" for values in frame_ms.values()]
        rows.append(Row(place, (heading, *figures)))
    lines = [
        Line(name, name, [*zip((place for place, _ in places), values, strict=False)])
        for name, values in frame_ms.items()
    ]
    columns = (x_title.capitalize(), *map(str.capitalize, frame_ms))
    return Chart(title, x, axis([0, *map(max, frame_ms.values())]), columns, rows, x_title, lines=lines)


def over_time(trend: Trend, readings: Sequence[Reading], report: Report) -> Chart:
    quantity = soak.quantity_of(trend.name)
    points = []
    for each in readings:
        known = {"frame": each.frame_ms, **each.stage_ms, **each.resources}
        if trend.name in known:
            points.append((each.seconds, known[trend.name] / quantity.unit_size))
    shown = [value for _, value in points]
    if quantity.unit != "MiB":  # from zero, a leak of memory would be too small to see
        shown.append(0)
    title, start, end, per_minute = soak.trend_row(trend)
    chart = _over_time(
        title, points, axis(shown, is_count=not quantity.unit), 3 if quantity.unit else 0, report
    )
    return dataclasses.replace(
        chart,
        note=f"Steady at {start}" if start == end else f"{start} to {end}, {per_minute} a minute",
        alarm=next((each.kind for each in report.findings if each.subject == trend.name), ""),
    )


def load_over_time(readings: Sequence[Reading], report: Report) -> Chart:
    points = [(each.seconds, 100 * each.others_share) for each in readings]
    chart = _over_time("other programs (% of the cores)", points, axis([0, 100], padded=False), 0, report)
    return dataclasses.replace(chart, note="The machine's own load")


def _over_time(
    title: str, points: Sequence[tuple[float, float]], y: Axis, decimals: int, report: Report
) -> Chart:
    points = points[:: math.ceil(len(points) / _MOST_POINTS)]
    return Chart(
        title,
        axis([0, points[-1][0]], padded=False),
        y,
        ("Time", title),
        [Row(seconds, (f"{seconds:,.1f} s", f"{value:,.{decimals}f}")) for seconds, value in points],
        "seconds",
        lines=[Line("", "before", points)],
        warm_up=report.warm_up_seconds,
    )
