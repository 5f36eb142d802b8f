"""A history as text and as JSON."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from interop.gate.analysis import drift
from interop.gate.analysis.check_changes import CheckChange
from interop.gate.analysis.history import History
from interop.gate.analysis.series import Change, Series
from interop.gate.analysis.wording import interval, number
from interop.gate.report.verdict import Section, as_lines, printable
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Machine
from interop.sharing.checks import Status

TWO_MODES = "it keeps switching between two levels"


@dataclass(frozen=True)
class _Entry:
    """One thing that happened in a history."""

    heading: str
    verdict: Verdict
    text: str
    size_percent: float = 0
    is_of_a_check: bool = False


def summary(series: Series, change: Change) -> str:
    moved, size = "fell" if change.change_percent < 0 else "rose", f"{abs(change.change_percent):.1f}%"
    label, speed = series.points[change.index].label, series.terms.speed
    if not change.is_confirmed and change.note is None:
        return (
            f"{series.title}: {speed} {moved} by {size} at {label}, which is unconfirmed: it may be noise. "
            "More runs of the labels on each side would settle it."
        )
    size += f" (99% interval {interval(change.interval_percent)})"
    if change.end is None:
        return f"{series.title}: {speed} {moved} by {size} at {label}{_from_to(series, change)}."
    last = series.points[change.end].label
    return f"{series.title}: {speed} {moved} gradually by {size} from {label} to {last}, with no single step."


def _from_to(series: Series, change: Change) -> str:
    if not (series.terms.subject and change.before):
        return ""
    before, after = (
        math.exp(statistics.fmean(value for _, repeat in side for value in drift.log_fps(repeat)))
        for side in (change.before, change.after)
    )
    return f", where {series.terms.from_to(before, after)}"


def with_cause(series: Series, change: Change) -> str:
    return f"{summary(series, change)} {change.cause.summary}" if change.cause else summary(series, change)


def check_summary(change: CheckChange) -> str:
    if not change.pictures:
        return f"The check {change.check} went from {change.before} to {change.after} at {change.label}."
    _, scene = change.pictures.after
    if change.pictures.verdict.blocks_pass:
        return f"{scene.name} at {change.label}: {change.pictures.verdict.reason}."
    how = {Status.PASS: "changed back", Status.SKIP: "changed with the code"}.get(change.after, "changed")
    return f"The picture of {scene.name} {how} at {change.label}."


def _entries(history: History) -> Iterator[_Entry]:
    has_several_machines = len({series.machine.key for series in history.series}) > 1

    def on(machine: Machine, text: str) -> str:
        return f"On {machine}: {text}" if has_several_machines else text

    for series in history.series:
        for change in series.reported:
            heading, text = (
                "Other changes" if change.is_confirmed else "Unconfirmed",
                with_cause(series, change),
            )
            if change.note is not None:
                heading, text = "Accepted", f"{summary(series, change)} Note: {change.note}"
            yield _Entry(heading, change.verdict, on(series.machine, text), abs(change.change_percent))
        if series.is_capped and series.is_current:
            text = f"{series.title}: vsync or a frame cap set the pace at {series.points[-1].label}. Turn it off."
            yield _Entry("Capped", Verdict.INCONCLUSIVE, on(series.machine, text))
        if series.is_current and series.tunes_itself:
            has_kernels = any(other.kernel and other.owner == series.scene for other in history.series)
            advice = "Its kernels are judged instead" if has_kernels else "Fix its sizes, or use --metric"
            text = f"{series.title}: it tunes itself, so the rate of its steps says nothing. {advice}."
            yield _Entry(
                "Not judged", Verdict.PASS if has_kernels else Verdict.INCONCLUSIVE, on(series.machine, text)
            )
    unresolved = history.unresolved_checks()
    for check in history.check_changes:
        heading, text = "Checks that changed", on(check.machine, check_summary(check))
        if check.note is not None:
            heading, text = "Accepted", f"{text} Note: {check.note}"
        yield _Entry(
            heading, check.verdict if check in unresolved else Verdict.PASS, text, is_of_a_check=True
        )


def conclusion(history: History) -> tuple[Verdict, str, list[Section]]:
    """Return the worst verdict that has not been accepted, its reason, and all else that happened."""
    entries = list(_entries(history))
    ranked = sorted(entries, key=lambda entry: (entry.verdict.rank, -entry.size_percent))
    ranked = [entry for entry in ranked if entry.verdict != Verdict.PASS]
    of_fps = next((entry for entry in ranked if not entry.is_of_a_check), None) or _no_change(history)
    of_check = next((entry for entry in ranked if entry.is_of_a_check), None)
    leading = [of_check, of_fps] if of_check and of_check.verdict.rank <= of_fps.verdict.rank else [of_fps]
    rest = [
        Section(
            heading, [entry.text for entry in entries if entry.heading == heading and entry not in leading]
        )
        for heading in (
            "Other changes",
            "Accepted",
            "Unconfirmed",
            "Capped",
            "Not judged",
            "Checks that changed",
        )
    ]
    reason = " ".join(entry.text for entry in leading)
    return leading[0].verdict, reason, [section for section in rest if section.lines]


def _no_change(history: History) -> _Entry:
    lone = [series for series in history.series if len(series.points) == 1 and not series.changes]
    if len(lone) == len(history.series):
        return _Entry("", Verdict.INCONCLUSIVE, "No scene has runs under two labels to compare.")
    text = f"No lasting change in {speed_of(history.series)} stands out from the noise."
    if any(history.changes()):
        text = f"Every change in {speed_of(history.series)} has been accepted."
    unjudged = (series.title for series in lone if series.is_current and not series.owner)
    if titles := "; ".join(dict.fromkeys(unjudged)):
        text += f" Not judged, since it has one label: {titles}."
    return _Entry("", Verdict.PASS, text)


def speed_of(all_series: Sequence[Series]) -> str:
    """Return `FPS` if that is what each series holds, and otherwise `speed`."""
    return "FPS" if all(series.terms.speed == "FPS" for series in all_series) else "speed"


def lines(history: History, with_tables: bool) -> Iterator[str]:
    """Yield the verdict first, and then what it rests on."""
    verdict, reason, sections = conclusion(history)
    tabled = [series for series in history.series if series.reported or not series.kernel]
    for series in tabled if with_tables else ():
        remark = f" ({TWO_MODES})" if series.two_modes else ""
        sections.append(
            Section(f"{series.title} on {series.machine}{remark}", rows=[header(series), *rows(series)])
        )
    yield f"{verdict}: {printable(reason)}"
    yield from as_lines(sections)


def short_summary(change: Change) -> str:
    gradually = "" if change.end is None else " gradually"
    state = " accepted" if change.note is not None else "" if change.is_confirmed else " unconfirmed"
    return f"{change.change_percent:+.1f}%{gradually}{state}"


def header(series: Series) -> tuple[str, ...]:
    change = "Change" if series.terms.speed == "FPS" else "Change in speed"
    return "Label", "First run", "Runs", series.terms.heading, "95% interval", change


def rows(series: Series) -> list[tuple[str, ...]]:
    """Return a row for each label, with the columns of `header`."""
    marks: list[list[str]] = [[] for _ in series.points]
    for change in series.reported:
        until = "" if change.end is None else f" until {series.points[change.end].label}"
        marks[change.index].append(short_summary(change) + until)
    found: list[tuple[str, ...]] = []
    for point, own in zip(series.points, marks, strict=True):
        figure, low, high = map(number, series.figures(point))
        date, runs = point.created.date().isoformat(), str(len(point.measured))
        found.append((point.label, date, runs, figure, f"{low} to {high}", "; ".join(own)))
    return found


def as_json(history: History) -> dict[str, object]:
    changes: dict[str, list[object]] = {"change_points": [], "creep": [], "accepted": []}
    for series, change in history.changes():
        key = "accepted" if change.note is not None else "change_points" if change.end is None else "creep"
        changes[key].append(_change_json(series, change))
    keys = ("check", "label", "before", "after", "note")
    checks = [
        {"machine": str(change.machine)} | {key: getattr(change, key) for key in keys}
        for change in history.check_changes
    ]
    return {**changes, "check_changes": checks, "series": [*map(_series_json, history.series)]}


def _change_json(series: Series, change: Change) -> dict[str, object]:
    return {
        "scene": series.scene,
        "kernel": series.kernel or None,
        "label": series.points[change.index].label,
        "change_percent": change.change_percent,
        "interval_percent": change.interval_percent,
        "machine": str(series.machine),
        "summary": summary(series, change),
        "end_label": None if change.end is None else series.points[change.end].label,
        "cause": change.cause and {"stage": change.cause.stage, "summary": change.cause.summary},
        "note": change.note,
    }


def _series_json(series: Series) -> dict[str, object]:
    points = [
        {
            "label": point.label,
            "created": point.created.isoformat(),
            "runs": len(point.measured),
            "fps": point.fps[0],
            "interval_fps": point.fps[1:],
            "value": series.figures(point)[0],
        }
        for point in series.points
    ]
    return {
        "scene": series.scene,
        "kernel": series.kernel or None,
        "unit": series.terms.heading,
        "title": series.title,
        "machine": str(series.machine),
        "workload_version": series.workload.version,
        "two_modes": series.two_modes,
        "unconfirmed_percent": series.unconfirmed and series.unconfirmed.change_percent,
        "unconfirmed_label": series.unconfirmed and series.points[series.unconfirmed.index].label,
        "points": points,
    }
