"""A history as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator

from interop.gate.analysis.check_changes import PICTURE, CheckChange
from interop.gate.analysis.history import History
from interop.gate.analysis.series import Change, Point, Series
from interop.gate.report.verdict import interval, number, printable, table
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Machine
from interop.sharing.checks import Status


def told(series: Series, change: Change) -> str:
    moved = "fell" if change.change_percent < 0 else "rose"
    size = f"{abs(change.change_percent):.1f}% (99% interval {interval(change.interval_percent)})"
    label = series.points[change.place].label
    if change.end is None:
        return f"{series.title}: FPS {moved} by {size} at {label}."
    end_label = series.points[change.end].label
    return (
        f"{series.title}: FPS {moved} gradually by {size} from {label} to {end_label}, with no single step."
    )


def told_with_cause(series: Series, change: Change) -> str:
    return f"{told(series, change)} {change.cause.summary}" if change.cause else told(series, change)


def _unconfirmed_told(series: Series, change: Change) -> str:
    moved = "fell" if change.change_percent < 0 else "rose"
    return (
        f"{series.title}: FPS {moved} by {abs(change.change_percent):.1f}% at {series.points[change.place].label}, "
        "which is unconfirmed: it may be noise. More runs of the labels on each side would settle it."
    )


def check_told(change: CheckChange) -> str:
    told = f"The check {change.check} went from {change.before} to {change.after} at {change.label}."
    scene = change.check.removesuffix(PICTURE)
    if change.pictures and change.pictures.verdict.blocks_pass:
        told = f"{scene} at {change.label}: {change.pictures.verdict.reason}."
    elif change.pictures:
        how = {Status.PASS: "changed back", Status.SKIP: "changed with the code"}.get(change.after, "changed")
        told = f"The picture of {scene} {how} at {change.label}."
    return told if change.note is None else f"{told} Note: {change.note}"


def _on_machine(history: History, machine: Machine, text: str) -> str:
    """Series are in the order of their machines."""
    if history.series and history.series[0].machine.key != history.series[-1].machine.key:
        return f"On {machine}: {text}"
    return text


def unaccepted(history: History) -> list[tuple[Series, Change]]:
    """From the largest loss to the largest gain."""
    found = [(series, change) for series, change in history.changes() if change.note is None]
    return sorted(found, key=lambda each: each[1].change_percent)


def unresolved(history: History) -> list[CheckChange]:
    """Return each check's latest change if that keeps the history from passing, the worst first."""
    latest = {(change.machine.key, change.check): change for change in history.check_changes}
    found = [change for change in latest.values() if change.verdict != Verdict.PASS]
    return sorted(found, key=lambda change: list(Verdict).index(change.verdict))


def conclusion(history: History) -> tuple[Verdict, str]:
    """The worst that has happened and has not been accepted, and its reason."""
    verdict, reason = _conclusion_on_fps(history)
    for change in unresolved(history)[:1]:
        if Verdict.worst([verdict, change.verdict]) == change.verdict:
            return change.verdict, f"{_on_machine(history, change.machine, check_told(change))} {reason}"
    return verdict, reason


def _conclusion_on_fps(history: History) -> tuple[Verdict, str]:
    changes = unaccepted(history)
    if changes and changes[0][1].verdict == Verdict.REGRESSED:
        series, change = changes[0]
        return Verdict.REGRESSED, _on_machine(history, series.machine, told_with_cause(series, change))
    for series, change in _unconfirmed(history):
        if change.change_percent < 0:
            return Verdict.INCONCLUSIVE, _on_machine(
                history, series.machine, _unconfirmed_told(series, change)
            )
    for series in history.series:
        if series.is_capped and series.is_current:
            capped = f"{series.title}: vsync or a frame cap set the pace at {series.points[-1].label}. Turn it off."
            return Verdict.INCONCLUSIVE, _on_machine(history, series.machine, capped)
    if changes:
        series, change = changes[-1]
        return Verdict.IMPROVED, _on_machine(history, series.machine, told_with_cause(series, change))

    lone = [series for series in history.series if len(series.points) == len(series.points[0].measured) == 1]
    if len(lone) == len(history.series):
        return Verdict.INCONCLUSIVE, "No scene has two runs to compare."
    reason = "No lasting change in FPS stands out from the noise."
    if any(history.changes()):
        reason = "Every change in FPS has been accepted."
    if titles := "; ".join(dict.fromkeys(series.title for series in lone if series.is_current)):
        reason += f" Not judged, since it has one run: {titles}."
    return Verdict.PASS, reason


def _unconfirmed(history: History) -> list[tuple[Series, Change]]:
    """Return the unconfirmed changes, from the largest loss to the largest gain."""
    found = [(series, series.unconfirmed) for series in history.series if series.unconfirmed]
    return sorted(found, key=lambda entry: entry[1].change_percent)


def notes(history: History) -> dict[str, list[str]]:
    """All that the conclusion does not say, by heading."""
    changes, accepted = [], []
    for series, change in history.changes():
        if change.note is None:
            changes.append((series.machine, told_with_cause(series, change)))
        else:
            accepted.append((series.machine, f"{told(series, change)} Note: {change.note}"))
    checks = []
    for each in history.check_changes:
        if each.note is None:
            checks.append((each.machine, check_told(each)))
        else:
            accepted.append((each.machine, check_told(each)))
    sections = {
        "Other changes": changes,
        "Accepted": accepted,
        "Unconfirmed": [
            (series.machine, _unconfirmed_told(series, change)) for series, change in _unconfirmed(history)
        ],
        "Checks that changed": checks,
    }
    _, reason = conclusion(history)
    found = {}
    for heading, entries in sections.items():
        texts = [_on_machine(history, machine, text) for machine, text in entries]
        if rest := [text for text in texts if text not in reason]:
            found[heading] = rest
    return found


def lines(history: History, with_tables: bool) -> Iterator[str]:
    """The verdict first, and then what it rests on."""
    verdict, reason = conclusion(history)
    yield f"{verdict}: {printable(reason)}"
    for heading, texts in notes(history).items():
        yield from ("", heading)
        yield from (f"  {printable(text)}" for text in texts)
    if with_tables:
        for series in history.series:
            yield ""
            yield from _table_of(series)


def _table_of(series: Series) -> Iterator[str]:
    remark = " (its FPS keeps switching between two levels)" if series.two_modes else ""
    yield printable(f"{series.title} on {series.machine}{remark}")
    marks = {change.place: _mark(change) for change in series.changes if change.end is None}
    if series.unconfirmed:
        marks[series.unconfirmed.place] = f"{_mark(series.unconfirmed)} unconfirmed"
    rows = [("Label", "First run", "Runs", "FPS", "95% interval", "Change")]
    for place, point in enumerate(series.points):
        fps, low, high = map(number, point.fps)
        date, runs = point.created.date().isoformat(), str(len(point.measured))
        rows.append((point.label, date, runs, fps, f"{low} to {high}", marks.get(place, "")))
    yield from (f"  {line}" for line in table(rows, 2))


def _mark(change: Change) -> str:
    size = f"{change.change_percent:+.1f}%"
    return size if change.note is None else f"{size} accepted"


def facts(history: History) -> dict[str, object]:
    found: dict[str, list[dict[str, object]]] = {"change_points": [], "creep": [], "accepted": []}
    for series, change in history.changes():
        entry: dict[str, object] = {
            "scene": series.scene,
            "label": series.points[change.place].label,
            "change_percent": change.change_percent,
            "interval_percent": change.interval_percent,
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
        "check_changes": [*map(_check_change, history.check_changes)],
        "series": [
            {
                "scene": series.scene,
                "title": series.title,
                "machine": str(series.machine),
                "workload_version": series.workload.version,
                "two_modes": series.two_modes,
                "unconfirmed_percent": series.unconfirmed and series.unconfirmed.change_percent,
                "unconfirmed_label": series.unconfirmed and series.points[series.unconfirmed.place].label,
                "points": [*map(_point, series.points)],
            }
            for series in history.series
        ],
    }


def _check_change(change: CheckChange) -> dict[str, object]:
    keys = ("check", "label", "before", "after", "note")
    return {"machine": str(change.machine)} | {key: getattr(change, key) for key in keys}


def _point(point: Point) -> dict[str, object]:
    fps, *interval = point.fps
    return {
        "label": point.label,
        "created": point.created.isoformat(),
        "runs": len(point.measured),
        "fps": fps,
        "interval_fps": interval,
    }
