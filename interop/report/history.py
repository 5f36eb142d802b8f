"""A history as text, as JSON, and in other tools' formats."""

from __future__ import annotations

import collections
import csv
import io
import json
import re
import statistics
from collections.abc import Iterator
from typing import Any

from interop.analysis import drift
from interop.analysis.history import Change, CheckChange, History, Point, Series
from interop.report.verdict import number, printable, table


def told(series: Series, change: Change) -> str:
    label = series.points[change.place].label
    if change.end is not None:
        end = series.points[change.end].label
        what = f"crept {change.change_percent:+.1f}% from {label} to {end}, with no single step"
    else:
        what = (
            f"{'fell' if change.change_percent < 0 else 'rose'} {abs(change.change_percent):.1f}% at {label}"
        )
    return f"{series.title} {what}."


def _mark(change: Change) -> str:
    size = f"{change.change_percent:+.1f}%"
    return size if change.note is None else f"{size} accepted"


def lines(history: History, with_tables: bool) -> Iterator[str]:
    for series in history.series if with_tables else ():
        marks = {change.place: _mark(change) for change in series.changes if change.end is None}
        remark = " (its runs fall in two modes)" if series.two_modes else ""
        yield printable(f"{series.title} on {series.machine}{remark}")
        rows = [("Label", "First run", "Runs", "FPS", "95% interval", "Change")]
        for place, point in enumerate(series.points):
            fps, low, high = map(number, point.fps)
            rows.append(
                (
                    point.label,
                    point.created.date().isoformat(),
                    str(len(point.measured)),
                    fps,
                    f"{low} to {high}",
                    marks.get(place, ""),
                )
            )
        yield from (f"  {line}" for line in table(rows, 2))
        yield ""
    if "Changes" not in (sections := notes(history)):
        yield "No step or creep to raise."
    for heading, texts in sections.items():
        yield from (heading, *(f"  {printable(text)}" for text in texts))


def unconfirmed_told(series: Series) -> str:
    jump = f"{series.unconfirmed_percent:+.1f}% in its last run, at {series.points[-1].label}"
    return f"{series.title} moved {jump}. Three such runs would tell that from an outlier."


def check_told(change: CheckChange) -> str:
    return f"{change.check} went from {change.before} to {change.after} at {change.label}."


def notes(history: History) -> dict[str, list[str]]:
    several = len({series.machine.key for series in history.series}) > 1

    def on(machine: object, text: str) -> str:
        return f"On {machine}: {text}" if several else text

    sections: dict[str, list[str]] = {"Changes": [], "Accepted": []}
    for series, change in history.changes():
        text = on(series.machine, told(series, change))
        if change.note is None:
            sections["Changes"].append(f"{text} {change.cause.summary}" if change.cause else text)
        else:
            sections["Accepted"].append(f"{text} Note: {change.note}")
    sections["Unconfirmed"] = [
        on(series.machine, unconfirmed_told(series))
        for series in history.series
        if series.unconfirmed_percent
    ]
    sections["Checks that changed"] = [on(each.machine, check_told(each)) for each in history.check_changes]
    return {heading: texts for heading, texts in sections.items() if texts}


def facts(history: History) -> dict[str, Any]:
    found: dict[str, list[dict[str, Any]]] = {"change_points": [], "creep": [], "accepted": []}
    for series, change in history.changes():
        entry = {
            "scene": series.scene,
            "label": series.points[change.place].label,
            "change_percent": change.change_percent,
            "machine": str(series.machine),
            "summary": told(series, change),
            "end_label": None if change.end is None else series.points[change.end].label,
            "cause": change.cause and {"stage": change.cause.stage, "summary": change.cause.summary},
            "note": change.note,
        }
        if change.note is not None:
            found["accepted"].append(entry)
        elif change.end is None:
            found["change_points"].append(entry)
        else:
            found["creep"].append(entry)
    return {
        **found,
        "check_changes": [vars(each) | {"machine": str(each.machine)} for each in history.check_changes],
        "series": [
            {
                "scene": series.scene,
                "title": series.title,
                "machine": str(series.machine),
                "workload_version": series.workload.version,
                "two_modes": series.two_modes,
                "unconfirmed_percent": series.unconfirmed_percent,
                "points": [*map(_point, series.points)],
            }
            for series in history.series
        ],
    }


def _point(point: Point) -> dict[str, Any]:
    fps, *interval = point.fps
    return {
        "label": point.label,
        "created": point.created.isoformat(),
        "runs": len(point.measured),
        "fps": fps,
        "interval_fps": interval,
    }


def as_csv(history: History) -> str:
    def text(cell: str) -> str:
        """A spreadsheet runs what starts like a formula, also after a separator of its own language."""
        return re.sub(r"(^|;)(?=[\s\"]*[-=+@])", r"\1'", printable(cell))

    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    file.write("machine,scene,label,created,runs,fps,fps_low,fps_high,change_percent,creep_percent,note\n")
    for series in history.series:
        steps = {change.place: change for change in series.changes if change.end is None}
        creeps = {change.place: change for change in series.changes if change.end is not None}
        for place, point in enumerate(series.points):
            found = steps.get(place), creeps.get(place)
            sizes = [round(each.change_percent, 2) if each else "" for each in found]
            note = "; ".join(each.note for each in found if each and each.note)
            names = map(text, (str(series.machine), series.title, point.label))
            writer.writerow(
                [
                    *names,
                    point.created.isoformat(),
                    len(point.measured),
                    *(f"{each:.7g}" for each in point.fps),
                    *sizes,
                    text(note),
                ]
            )
    return file.getvalue()


def _newest(history: History) -> dict[str, Point]:
    """Those services keep their own history, so they get each scene's newest run alone, if it worked."""
    current = [series for series in history.series if series.is_current]
    machines, found = collections.Counter(series.scene for series in current), {}
    for series in current:
        point = max(series.points, key=lambda each: each.measured[-1][0].created)
        own = statistics.fmean(drift.log_fps(point.measured[-1][1]))
        name = series.scene if machines[series.scene] == 1 else f"{series.scene} on {series.machine}"
        found[name] = Point(
            point.label, point.measured[-1:], [own], own, point.margin * len(point.occasions) ** 0.5
        )
    return found


def _bencher_measures(point: Point) -> dict[str, dict[str, float]]:
    """Bencher's built-in throughput is in operations a second."""
    fps, low, high = point.fps
    return {"throughput": {"value": fps, "lower_value": low, "upper_value": high}}


def as_bencher(history: History) -> str:
    """Bencher Metric Format, version 0."""
    return json.dumps({name: _bencher_measures(point) for name, point in _newest(history).items()}, indent=2)


def as_bencher_v1(history: History) -> str:
    """Version 1 gives each benchmark a list of results, one for each set of parameters."""
    results = {name: [{"measures": _bencher_measures(point)}] for name, point in _newest(history).items()}
    return json.dumps(results, indent=2)


def as_github_benchmark(history: History) -> str:
    """For github-action-benchmark's tool customBiggerIsBetter."""
    entries = [
        {
            "name": name,
            "unit": "FPS",
            "value": point.fps[0],
            "range": f"± {(point.fps[2] - point.fps[1]) / 2:.3g}",
            "extra": point.label,
        }
        for name, point in _newest(history).items()
    ]
    return json.dumps(entries, indent=2)
