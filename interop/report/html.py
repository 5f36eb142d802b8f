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
from interop.analysis.scene import SceneVerdict
from interop.analysis.trends import Reading, Report
from interop.report import figures, soak, verdict
from interop.report import history as history_text
from interop.report.charts import Chart
from interop.results.outcomes import Verdict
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
    verdict: Verdict
    text: str
    stages: list[tuple[str, float, float]]
    charts: list[Chart]
    pictures: figures.Pictures | None
    differences: Sequence[differences.Difference] = ()


def _detail(
    heading: str,
    outcome: Verdict,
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
                "" if _leads(each, comparison) else verdict.with_cause(each),
                each.scene,
                (before, [after]),
                store.warn,
            )
            for each in ranked[:_MOST_DETAILS]
        ],
        differences=comparison.differences,
        notes={heading: notes[heading] for heading in notes if heading not in ("Scenes", "Differences")},
    )


def _leads(scene: SceneVerdict, comparison: Comparison) -> bool:
    """Whether the top of the page has told of it already."""
    return f"{scene.scene}: {scene.reason}" in comparison.reason


def of_history(history: History, warn: Callable[[str], None] | None = None) -> str:
    explained = [
        (series, change)
        for series, change in history_text.unaccepted(history)
        if change.before and change.before[-1][0].source != "table"
    ]
    details = []
    for series, change in explained[:_MOST_DETAILS]:
        old, new = ([run for run, _ in side] for side in (change.before, change.after))
        details.append(
            _detail(
                f"{series.title}: {old[-1].label} → {new[-1].label}",
                change.verdict,
                history_text.told_with_cause(series, change),
                series.scene,
                (old, new),
                warn,
                differences.between(old[-1], new[-1]),
            )
        )
    outcome, reason = history_text.conclusion(history)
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


def of_soak(outcome: Verdict, reason: str, driver: str, report: Report, readings: Sequence[Reading]) -> str:
    found = [each.subject for each in report.findings]
    names = dict.fromkeys([*found, *(trend.name for trend in report.trends)])
    kinds = dict.fromkeys(each.kind for each in report.findings)
    return _page(
        "soak",
        verdict=outcome,
        word=" and ".join(kinds) if outcome == Verdict.REGRESSED else outcome,
        reason=" ".join([reason, *(each.summary for each in report.findings)]),
        sides={"Driver": driver},
        rows=soak.trend_rows(report),
        charts=[figures.over_time(name, readings, report.warm_up_seconds) for name in names],
        notes={"Remarks": report.remarks} if report.remarks else {},
    )
