"""What each chart of a report shows."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from interop.gate.analysis import wording
from interop.gate.analysis.series import Change, Series
from interop.gate.analysis.trends import Reading, Report, Trend
from interop.gate.report import history, soak
from interop.gate.report.charts import Axis, Chart, Dot, Line, Mark, Row, axis
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Measurement

_MAX_POINTS, _MAX_TRACE_POINTS, _LABEL_LETTERS = 1000, 200, 18
_PERCENTILES = (1, 10, 25, 50, 75, 90, 95, 99, 99.9)
_MAX_LABELS = 6
_TALLEST_BAR = 3  # times the highest figure, so that one vast interval does not flatten the rest


def by_version(series: Series) -> Chart:
    """Chart a series by label. A long series is thinned, but never at a change."""
    count, changes = len(series.points), series.reported
    at_changes = {max(change.index - before, 0) for change in changes for before in (0, 1)}
    shown = sorted({*range(0, count, math.ceil(count / _MAX_POINTS)), count - 1} | at_changes)
    dots = [Dot(index, *series.figures(series.points[index])) for index in shown]
    reach = _TALLEST_BAR * max(dot.y for dot in dots)
    names, rows = _shortened([point.label for point in series.points]), history.rows(series)
    named = np.unique(np.linspace(0, count - 1, min(count, _MAX_LABELS)).round().astype(int)).tolist()
    notes = [f"No line is drawn, since {history.TWO_MODES}."] if series.two_modes else []
    if series.terms.inverse_of:
        notes.append("Lower is better.")
    if len(shown) < count:
        notes.append(f"This shows {len(shown):,} of {count:,} labels, and history --csv writes them all.")
    return Chart(
        f"{series.title}: {_in_a_sentence(series.terms.heading)}",
        Axis(-0.5, count - 0.5, [(index, names[index]) for index in named]),
        axis([min(end, reach) for dot in dots for end in (dot.low, dot.high)]),
        history.header(series),
        [Row(index, rows[index]) for index in shown],
        note=" ".join(notes),
        lines=[] if series.two_modes else [Line("", "before", [(dot.x, dot.y) for dot in dots])],
        dots=dots,
        marks=sorted((_mark(series, change) for change in changes), key=lambda mark: mark.x),
    )


def _in_a_sentence(heading: str) -> str:
    return heading if heading.isupper() else heading.lower()


def _mark(series: Series, change: Change) -> Mark:
    sign, style = ("▼", "down") if change.change_percent < 0 else ("▲", "up")
    subject = "speed " if series.terms.inverse_of else ""  # the line rises where that falls
    text, x, span = f"{sign} {subject}{history.short_summary(change)}", change.index - 0.5, None
    if change.end is not None:
        style, x, span = "creep", (change.index + change.end) / 2, (change.index, change.end)
    if change.note is not None:
        style = "accepted"
    elif not change.is_confirmed:
        sign, style = "?", "unconfirmed"
    return Mark(x, sign, text, style, span)


def _shortened(labels: Sequence[str]) -> list[str]:
    """Return the labels without the words that all have in common."""
    words = [label.replace(",", " ").split() for label in labels]
    common = set.intersection(*map(set, words)) if len(labels) > 1 else set()
    names = (
        " ".join(word for word in own if word not in common) or label
        for own, label in zip(words, labels, strict=True)
    )
    return [name if len(name) <= _LABEL_LETTERS else f"{name[: _LABEL_LETTERS - 1]}…" for name in names]


def frame_times(before: Measurement, after: Measurement) -> list[Chart]:
    """Chart the frame times in order and by percentile, if both runs have a time for every frame."""
    frame_ms = {
        name: np.concatenate([sample.frame_ms for sample in side.samples] or [[]])
        for name, side in (("before", before), ("after", after))
    }
    if not all(map(len, frame_ms.values())) or Notice.SAMPLED in (*before.notices, *after.notices):
        return []
    step = wording.terms_of(after).step
    longest = max(map(len, frame_ms.values()))
    width = math.ceil(longest / _MAX_TRACE_POINTS)
    traces = {
        name: np.maximum.reduceat(times, range(0, len(times), width)).tolist()
        for name, times in frame_ms.items()
    }
    levels = {name: np.percentile(times, _PERCENTILES).tolist() for name, times in frame_ms.items()}
    frames = {
        start: f"{step.capitalize()} {start:,}" if width == 1 else f"{width} {step}s from {start:,}"
        for start in range(1, longest + 1, width)
    }
    ticks = [(x, f"{percentile:g}") for x, percentile in enumerate(_PERCENTILES)]
    percentiles = {x: f"Percentile {name}" for x, name in ticks}
    title, thinned = f"{step.capitalize()} time (ms)", f", the slowest of each {width}" if width > 1 else ""
    return [
        _two_lines(title + thinned, axis([0, longest], padded=False), step, frames, traces),
        _two_lines(
            f"{title} by percentile", Axis(-0.3, len(ticks) - 0.7, ticks), "percentile", percentiles, levels
        ),
    ]


def _two_lines(
    title: str, x_axis: Axis, x_title: str, names_by_x: dict[int, str], frame_ms: dict[str, list[float]]
) -> Chart:
    rows = [
        Row(x, (name, *(f"{side[index]:,.3f} ms" if index < len(side) else "" for side in frame_ms.values())))
        for index, (x, name) in enumerate(names_by_x.items())
    ]
    lines = [Line(side, side, [*zip(names_by_x, values, strict=False)]) for side, values in frame_ms.items()]
    columns = (x_title.capitalize(), *map(str.capitalize, frame_ms))
    return Chart(title, x_axis, axis([0, *map(max, frame_ms.values())]), columns, rows, x_title, lines=lines)


def over_time(trend: Trend, readings: Sequence[Reading], report: Report) -> Chart:
    quantity = soak.quantity_of(trend.name)
    points = [
        (reading.seconds, reading.values[trend.name] / quantity.unit_size)
        for reading in readings
        if trend.name in reading.values
    ]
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
        alarm=next((finding.kind for finding in report.findings if finding.subject == trend.name), ""),
    )


def load_over_time(readings: Sequence[Reading], report: Report) -> Chart:
    points = [(reading.seconds, 100 * reading.others_share) for reading in readings]
    chart = _over_time("other programs (% of the cores)", points, axis([0, 100], padded=False), 0, report)
    return dataclasses.replace(chart, note="The machine's own load")


def _over_time(
    title: str, points: Sequence[tuple[float, float]], y: Axis, decimals: int, report: Report
) -> Chart:
    points = points[:: math.ceil(len(points) / _MAX_POINTS)]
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
