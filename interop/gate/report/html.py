"""One page that needs no network. Its charts are inline SVG, which the page's own styles colour for light and dark."""

from __future__ import annotations

import dataclasses
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jinja2
import msgspec

import interop
from interop.gate.analysis import causes, differences
from interop.gate.analysis import history as histories
from interop.gate.analysis import pictures as likeness
from interop.gate.analysis.check_changes import CheckChange
from interop.gate.analysis.comparison import Comparison
from interop.gate.analysis.criteria import USUAL
from interop.gate.analysis.culprits import Culprit
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.history import History
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.analysis.trends import RESOURCES, FindingKind, Reading, Report, Trend
from interop.gate.report import figures, intervals, pictures, prose, verdict
from interop.gate.report import history as history_text
from interop.gate.report.charts import Chart
from interop.gate.results.outcomes import Verdict
from interop.gate.results.pictures import DamagedError
from interop.gate.results.run import Measurement, Run
from interop.gate.results.store import Store

_MOST_CHANGES, _MOST_PICTURE_CHANGES = 10, 6  # of a history, whose evidence is shown
_LEAST_VERSIONS = 3  # a chart of fewer says no more than the comparison itself
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("interop.gate.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["breakable"] = prose.breakable
_TEMPLATES.globals.update(
    version=interop.__version__, forgiven_color=pictures.FORGIVEN_COLOR, plain_color=pictures.PLAIN_COLOR
)


@dataclass(frozen=True)
class Detail:
    """One scene, before and after."""

    heading: str
    verdict: Verdict
    text: str
    stages: Sequence[tuple[str, float, float]] = ()
    stage_note: str = ""
    charts: Sequence[Chart] = ()
    pictures: pictures.Shown | None = None
    metrics: intervals.Table | None = None
    differences: Sequence[differences.Difference] = ()
    culprit: Culprit | None = None


def _with_evidence(
    detail: Detail,
    scene: str,
    sides: Sequence[Sequence[Run]],
    judged: likeness.PictureVerdict | None,
    warn: Callable[[str], None] | None,
) -> Detail:
    before, after = ([each for run in side if (each := run.scene(scene))] for side in sides)
    if not (before and after):
        return detail
    before, after = (
        [measured for measured in side if measured.workload == side[-1].workload] for side in (before, after)
    )
    first, second = causes.stage_ms(before), causes.stage_ms(after)
    rows = [(name, first.get(name, 0), second.get(name, 0)) for name in first | second]
    stages = [row for row in rows if first and second and any(row[1:])]
    note = verdict.stage_note([row[1:] for row in stages], (_fps(before), _fps(after)))
    charts = figures.frame_times(before[-1], after[-1])
    detail = dataclasses.replace(detail, stages=stages, stage_note=note, charts=charts)
    return _with_pictures(detail, (sides[0][-1], before[-1]), (sides[1][-1], after[-1]), judged, warn)


def _fps(side: Sequence[Measurement]) -> float | None:
    rates = [sample.frames / sample.seconds for measurement in side for sample in measurement.samples]
    return statistics.geometric_mean(rates) if rates else None


def _with_pictures(
    detail: Detail,
    before: Measured,
    after: Measured,
    judged: likeness.PictureVerdict | None,
    warn: Callable[[str], None] | None,
) -> Detail:
    (_, old), (_, new) = before, after
    try:
        shown = pictures.shown(old, new, judged or likeness.judge(old, new, USUAL))
    except DamagedError:
        runs = " or ".join(f"{run.id} ({run.label})" for run, _ in (before, after))
        damage = f"A picture of {new.name} in run {runs} is damaged, so the pictures are left out."
        if warn:
            warn(damage)
        return dataclasses.replace(detail, text=f"{detail.text} {damage}")
    return dataclasses.replace(detail, pictures=shown)


def _page(template: str, reason: str, paragraphs: Sequence[str] = (), **values: object) -> str:
    """The reason's first sentence stands out."""
    lead, *rest = _SENTENCE_END.split(reason, maxsplit=1)
    return _TEMPLATES.get_template(f"{template}.html").render(
        lead=lead, paragraphs=[*rest, *paragraphs], **values
    )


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
        and len(series.points) >= _LEAST_VERSIONS
        and any(run.id == after.id for point in series.points for run, _ in point.measured)
    ]
    ranked = sorted(comparison.scenes, key=lambda each: list(Verdict).index(each.verdict))
    before = [_unthinned(run, store) for run in before]
    details = []
    for each in ranked:
        text = "" if _leads(each, comparison) else prose.sentence(verdict.with_cause(each))
        culprit = each.cause.culprit if each.cause else None
        detail = Detail(
            each.scene, each.verdict, text, metrics=intervals.of_metrics(each.metrics), culprit=culprit
        )
        details.append(_with_evidence(detail, each.scene, (before, [after]), each.picture_detail, store.warn))
    notes = verdict.notes(comparison)
    return _page(
        "comparison",
        comparison.reason,
        command=command,
        verdict=comparison.verdict,
        sides={"Before": comparison.before, "After": comparison.after, "Machine": str(after.machine)},
        scenes=intervals.of_scenes(ranked),
        charts=[*map(figures.by_version, shown)],
        details=details,
        differences=comparison.differences,
        broken={heading: notes[heading] for heading in notes if heading == "Broken"},
        notes={
            heading: notes[heading] for heading in notes if heading not in ("Broken", "Scenes", "Differences")
        },
    )


def _unthinned(run: Run, store: Store) -> Run:
    """A baseline has no frame times, and only small pictures. The store may still hold the run that it came from."""
    if all(sample.frame_ms for each in run.scenes for sample in each.samples):
        return run
    whole, scenes = store.whole(run), []
    for thin in run.scenes:
        full = whole.scene(thin.name)
        is_its_source = full and _digests(full) == _digests(thin)
        scenes.append(full if is_its_source else thin)
    return msgspec.structs.replace(run, scenes=scenes)


def _digests(measurement: Measurement) -> list[str]:
    return [picture.digest for picture in measurement.pictures]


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
    for series, change in explained[:_MOST_CHANGES]:
        old, new = ([run for run, _ in side] for side in (change.before, change.after))
        detail = Detail(
            f"{series.title}: {old[-1].label} → {new[-1].label}",
            change.verdict,
            history_text.told_with_cause(series, change),
            differences=differences.between(old[-1], new[-1]),
        )
        details.append(_with_evidence(detail, series.scene, (old, new), None, warn))
    unresolved = history_text.unresolved(history)
    leading = [change for change in unresolved if change.pictures]
    others = [change for change in history.check_changes if change.pictures and change.note is None]
    repainted = [*leading, *(change for change in reversed(others) if change not in leading)]
    pictured = [_of_picture_change(change, warn) for change in repainted[:_MOST_PICTURE_CHANGES]]
    outcome, reason = history_text.conclusion(history)
    machines: dict[str, list[Chart]] = {}
    for series in history.series:
        machines.setdefault(str(series.machine), []).append(figures.by_version(series))
    return _page(
        "history",
        reason,
        verdict=outcome,
        notes=history_text.notes(history),
        machines=machines,
        leading=pictured[: len(leading)],
        details=[*details, *pictured[len(leading) :]],
        changes=len(explained) + len(repainted),
    )


def _of_picture_change(change: CheckChange, warn: Callable[[str], None] | None) -> Detail:
    assert change.pictures
    before, after = change.pictures.before, change.pictures.after
    detail = Detail(
        f"{after[1].name}: {before[0].label} → {after[0].label}",
        change.verdict,
        "" if change.verdict == Verdict.BROKEN else history_text.check_told(change),
        differences=differences.between(before[0], after[0]),
    )
    judged = dataclasses.replace(change.pictures.verdict, fails=change.verdict == Verdict.BROKEN)
    return _with_pictures(detail, before, after, judged, warn)


def _place(trend: Trend) -> float:
    """Resources keep their order, and the longest times come first."""
    return 0 if trend.name in RESOURCES else -trend.end


def of_soak(outcome: Verdict, reason: str, driver: str, report: Report, readings: Sequence[Reading]) -> str:
    found = [each.subject for each in report.findings]
    resources, times = [], []
    for trend in sorted(report.trends, key=lambda trend: (trend.name not in found, _place(trend))):
        if trend.name in RESOURCES:
            resources.append(figures.over_time(trend, readings, report))
        else:
            times.append(figures.over_time(trend, readings, report))
    if times:
        times.insert(1, figures.load_over_time(readings, report))
    kinds = list(dict.fromkeys(each.kind for each in report.findings))
    return _page(
        "soak",
        reason,
        [*(each.summary for each in report.findings), *report.remarks],
        verdict=outcome,
        word=" and ".join(kinds) if outcome == Verdict.REGRESSED else outcome,
        sides={"Driver": driver},
        resources=resources,
        times=times,
        leads_with_times=kinds == [FindingKind.SLOWDOWN],
    )
