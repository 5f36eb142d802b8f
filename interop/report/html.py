"""One page that needs no network. Its charts are inline SVG, which the page's own styles colour for light and dark."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jinja2

import interop
from interop.analysis import causes, differences
from interop.analysis import history as histories
from interop.analysis.comparison import Comparison
from interop.analysis.history import History
from interop.analysis.trends import Reading, Report
from interop.report import figures, soak, verdict
from interop.report import history as history_text
from interop.report.charts import Chart
from interop.results.run import Run
from interop.results.store import Store

_MOST_DETAILS = 10
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("interop.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Detail:
    """One scene, before and after."""

    heading: str
    verdict: str
    text: str
    stages: list[tuple[str, float, float]]
    charts: list[Chart]
    pictures: figures.Pictures | None
    differences: Sequence[differences.Difference] = ()


def _detail(
    heading: str,
    outcome: str,
    text: str,
    scene: str,
    sides: Sequence[Sequence[Run]],
    warn: Callable[[str], None] | None,
    differing: Sequence[differences.Difference] = (),
) -> Detail:
    before, after = ([each for run in side if (each := run.scene(scene))] for side in sides)
    if not (before and after):
        return Detail(heading, outcome, text, [], [], None)
    first, second = (
        causes.stage_ms([each for each in side if each.workload == side[-1].workload])
        for side in (before, after)
    )
    stages = [(name, first[name], second[name]) for name in first if second and (first[name] or second[name])]
    drawn = []
    for side, newest in zip(sides, (before[-1], after[-1]), strict=True):
        if not newest.picture_png:
            continue
        if (pixels := figures.pixels_of(newest.picture_png)) is not None:
            drawn.append(pixels)
            continue
        run = next(run for run in reversed(side) if run.scene(scene))
        damage = f"The picture of {scene} in run {run.id} ({run.label}) is damaged, and is left out."
        text = f"{text} {damage}"
        if warn:
            warn(damage)
    pictures = figures.pictures(*drawn) if len(drawn) == len(sides) else None
    charts = figures.frame_times(before[-1], after[-1])
    return Detail(heading, outcome, text, stages, charts, pictures, differing)


def _page(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(version=interop.__version__, **values)


def of_comparison(
    command: str, comparison: Comparison, before: Sequence[Run], after: Run, store: Store
) -> str:
    own = {run.id: run for run in (*store.runs(), *before, after) if run.machine.key == after.machine.key}
    history = histories.build(sorted(own.values(), key=lambda run: run.created), accepted=store.acceptances())
    compared = {each.scene for each in comparison.scenes}
    shown = [
        series
        for series in history.series
        if series.scene in compared
        and any(run.id == after.id for point in series.points for run, _ in point.measured)
    ]
    ranked = sorted(comparison.scenes, key=lambda each: each.verdict != comparison.verdict)
    notes = verdict.notes(comparison)
    return _page(
        "comparison",
        command=command,
        verdict=comparison.verdict,
        reason=comparison.reason,
        sides={"Before": comparison.before, "After": comparison.after, "Machine": str(after.machine)},
        rows=[verdict.SCENE_HEADER, *map(verdict.scene_row, comparison.scenes)],
        charts=[*map(figures.by_version, shown)],
        details=[
            _detail(
                each.scene,
                each.verdict,
                f"{each.reason}. {each.cause.summary if each.cause else ''}",
                each.scene,
                (before, [after]),
                store.warn,
            )
            for each in ranked[:_MOST_DETAILS]
        ],
        differences=comparison.differences,
        notes={heading: notes[heading] for heading in notes if heading not in ("Scenes", "Differences")},
    )


def of_history(history: History, warn: Callable[[str], None] | None = None) -> str:
    raised = sorted(
        (each for each in history.changes() if each[1].note is None), key=lambda each: each[1].change_percent
    )
    details = []
    for series, change in [
        each for each in raised if each[1].before and each[1].before[-1][0].source != "table"
    ][:_MOST_DETAILS]:
        old, new = ([run for run, _ in side] for side in (change.before, change.after))
        details.append(
            _detail(
                f"{series.title}: {old[-1].label} → {new[-1].label}",
                "regressed" if change.change_percent < 0 else "improved",
                f"{history_text.told(series, change)} {change.cause.summary if change.cause else ''}",
                series.scene,
                (old, new),
                warn,
                differences.between(old[-1], new[-1]),
            )
        )
    failing = {(each.machine.key, each.check): each for each in history.check_changes}.values()
    outcome, reason = (
        "pass",
        "FPS has no step and no creep to raise." if history.series else "There is no FPS to show.",
    )
    if unsure := next((series for series in history.series if (series.unconfirmed_percent or 0) < 0), None):
        outcome, reason = "inconclusive", history_text.unconfirmed_told(unsure)
    if raised:
        series, change = raised[0] if raised[0][1].change_percent < 0 else raised[-1]
        outcome = "regressed" if change.change_percent < 0 else "improved"
        reason = f"{history_text.told(series, change)} {change.cause.summary if change.cause else ''}"
    if broken := next((each for each in failing if each.after not in ("pass", "skip")), None):
        outcome, reason = "broken", f"{history_text.check_told(broken)} {reason}"
    machines: dict[str, list[Chart]] = {}
    for series in history.series:
        machines.setdefault(str(series.machine), []).append(figures.by_version(series))
    return _page(
        "history",
        verdict=outcome,
        reason=reason,
        notes=history_text.notes(history),
        machines=machines,
        details=details,
    )


def of_soak(outcome: str, reason: str, driver: str, report: Report, readings: Sequence[Reading]) -> str:
    found = [each.subject for each in report.findings]
    names = dict.fromkeys([*found, *(trend.name for trend in report.trends)])
    return _page(
        "soak",
        verdict=outcome,
        word=" and ".join(dict.fromkeys(each.kind for each in report.findings))
        if outcome == "regressed"
        else outcome,
        reason=" ".join([reason, *(each.summary for each in report.findings)]),
        sides={"Driver": driver},
        rows=soak.trend_rows(report),
        charts=[figures.over_time(name, readings, report.warm_up_seconds) for name in names],
        notes={"Remarks": report.remarks} if report.remarks else {},
    )
