"""A history in other tools' formats: CSV, Bencher's and github-action-benchmark's."""

import collections
import csv
import io
import json
import math
import statistics

from interop.gate.analysis import drift
from interop.gate.analysis.history import History
from interop.gate.analysis.series import Point, Series
from interop.system.spreadsheets import as_text


def as_csv(history: History) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    file.write("machine,scene,label,created,runs,fps,fps_low,fps_high,change_percent,creep_percent,note,")
    file.write("value,value_low,value_high,unit\n")
    for series in history.series:
        changes = {(change.index, change.end is not None): change for change in series.changes}
        for index, point in enumerate(series.points):
            step_and_creep = changes.get((index, False)), changes.get((index, True))
            sizes = [round(change.change_percent, 2) if change else "" for change in step_and_creep]
            note = as_text("; ".join(change.note for change in step_and_creep if change and change.note))
            names = map(as_text, (str(series.machine), series.title, point.label))
            fps, figures = ([f"{value:.7g}" for value in own] for own in (point.fps, series.figures(point)))
            created, runs = point.created.isoformat(), len(point.measured)
            writer.writerow([*names, created, runs, *fps, *sizes, note, *figures, series.terms.heading])
    return file.getvalue()


def _newest(history: History) -> dict[str, tuple[Series, Point]]:
    """Return each scene's newest run, if it worked. That is all that services with a history of their own need."""
    current = [series for series in history.series if series.is_current]
    machines, found = collections.Counter(series.scene for series in current), {}
    for series in current:
        point = max(series.points, key=lambda point: point.measured[-1][0].created)
        own = statistics.fmean(drift.log_fps(point.measured[-1][1]))
        name = series.scene if machines[series.scene] == 1 else f"{series.scene} on {series.machine}"
        margin_of_one = point.margin * math.sqrt(len(point.occasions))
        found[name] = series, Point(point.label, point.measured[-1:], [own], margin_of_one)
    return found


def _bencher_measures(point: Point) -> dict[str, dict[str, float]]:
    """Return the speed as Bencher's built-in throughput, which is in operations a second."""
    fps, low, high = point.fps
    return {"throughput": {"value": fps, "lower_value": low, "upper_value": high}}


def as_bencher(history: History) -> str:
    """Return version 0 of Bencher Metric Format."""
    return json.dumps(
        {name: _bencher_measures(point) for name, (_, point) in _newest(history).items()}, indent=2
    )


def as_bencher_v1(history: History) -> str:
    """Return version 1, which gives each benchmark a list of results, one for each set of parameters."""
    results = {
        name: [{"measures": _bencher_measures(point)}] for name, (_, point) in _newest(history).items()
    }
    return json.dumps(results, indent=2)


def as_github_benchmark(history: History) -> str:
    """Return the input of github-action-benchmark's tool customBiggerIsBetter."""
    entries = [
        {
            "name": name,
            "unit": series.terms.rate,
            "value": point.fps[0],
            "range": f"± {(point.fps[2] - point.fps[1]) / 2:.3g}",
            "extra": point.label,
        }
        for name, (series, point) in _newest(history).items()
    ]
    return json.dumps(entries, indent=2)
