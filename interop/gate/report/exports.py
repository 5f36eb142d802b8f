"""A history in other tools' formats: CSV, Bencher's and github-action-benchmark's."""

from __future__ import annotations

import collections
import csv
import io
import json
import math
import statistics

from interop.gate.analysis import drift
from interop.gate.analysis.history import History
from interop.gate.analysis.series import Point
from interop.system.spreadsheets import as_text


def as_csv(history: History) -> str:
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
            names = map(as_text, (str(series.machine), series.title, point.label))
            writer.writerow(
                [
                    *names,
                    point.created.isoformat(),
                    len(point.measured),
                    *(f"{each:.7g}" for each in point.fps),
                    *sizes,
                    as_text(note),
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
        margin_of_one = point.margin * math.sqrt(len(point.occasions))
        found[name] = Point(point.label, point.measured[-1:], [own], margin_of_one)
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
