"""Reports as one page that needs no network. Its charts are inline SVG, coloured by the page's own styles."""

import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jinja2
import msgspec
from markupsafe import Markup

import interop
from interop.gate.analysis import causes, differences, wording
from interop.gate.analysis import history as histories
from interop.gate.analysis.comparison import Comparison
from interop.gate.analysis.culprits import Culprit
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.history import History
from interop.gate.analysis.pictures import PictureVerdict
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.analysis.trends import RESOURCES, FindingKind, Reading, Report, Trend
from interop.gate.report import change_table, figures, pictures, verdict
from interop.gate.report import history as history_text
from interop.gate.report.charts import Chart
from interop.gate.report.verdict import Section
from interop.gate.results.outcomes import Verdict
from interop.gate.results.pictures import DamagedError
from interop.gate.results.run import Run
from interop.gate.results.store import Store

Warn = Callable[[str], None]

_MAX_CHANGES, _MAX_PICTURE_CHANGES = 10, 6  # of a history, whose evidence is shown
_MAX_KERNEL_BARS, _MAX_PHASE_CARDS = 12, 4
_MIN_VERSIONS = 3  # a chart of fewer says no more than the comparison itself
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
# This matches our commands and flags. Other backticks are a user's own.
_CODE = r"`interop [\w .-]+`|(?<![\w-])--[a-z][a-z-]{1,20}"
_CODE_OR_LONG_WORD = re.compile(rf"({_CODE}|\S{{24,}})")
_AFTER_PUNCTUATION = re.compile(r"(?<=[_/:,=])(?=\w)")


def _sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."


def breakable(text: str) -> Markup:
    """Set commands and flags as code, and let a long name or path break after its punctuation."""
    pieces = _CODE_OR_LONG_WORD.split(text)
    for index in range(1, len(pieces), 2):
        if re.fullmatch(_CODE, pieces[index]):
            words = pieces[index].strip("`").split()
            pieces[index] = Markup(" ").join(Markup("<code>{}</code>").format(word) for word in words)
        else:
            pieces[index] = Markup("<wbr>").join(_AFTER_PUNCTUATION.split(pieces[index]))
    return Markup().join(pieces)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("interop.gate.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(breakable=breakable, position=change_table.position, sentence=_sentence)
_TEMPLATES.globals.update(
    version=interop.__version__, slight_color=pictures.SLIGHT_COLOR, plain_color=pictures.PLAIN_COLOR
)


@dataclass(frozen=True)
class Card:
    """The evidence on one scene, before and after."""

    heading: str
    verdict: Verdict
    text: str
    stage_ms: Sequence[tuple[str, float, float]] = ()
    stage_note: str = ""
    charts: Sequence[Chart] = ()
    picture: pictures.Pair | None = None
    damage: str = ""  # why there is no picture
    step: str = "frame"  # what its stages and charts are of
    metrics: change_table.ChangeTable | None = None
    phases: change_table.ChangeTable | None = None
    shown_phase: str = ""  # the one that its pictures and times are of
    kernels: change_table.ChangeTable | None = None
    kernel_ms: Sequence[tuple[str, float, float]] = ()  # of all launches of the longest, before and after
    kernel_notes: Sequence[str] = ()
    compiled: Section | None = None
    changed: Sequence[differences.Difference] = ()  # in the environment
    culprit: Culprit | None = None


def _with_times(card: Card, before: Sequence[Measured], after: Sequence[Measured]) -> Card:
    old, new = (
        [measurement for _, measurement in side if measurement.workload == side[-1][1].workload]
        for side in (before, after)
    )
    stage_ms = {stage: times for stage, times in causes.stage_times_ms(old, new).items() if any(times)}
    rates = (
        [sample.frames / sample.seconds for repeat in side for sample in repeat.samples]
        for side in (old, new)
    )
    unit = old[-1].workload.unit
    return replace(
        card,
        stage_ms=[(stage, *times) for stage, times in stage_ms.items()],
        stage_note=verdict.stage_note(
            stage_ms.values(), map(statistics.geometric_mean, filter(None, rates)), unit
        ),
        charts=figures.frame_times(old[-1], new[-1]),
        step=wording.TERMS[unit].step,
    )


def _card(scene: SceneVerdict, text: str) -> Card:
    """Return a card with all that the verdict itself holds."""
    totals_ms = [
        (kernel.name, kernel.launches * kernel.before_ms, kernel.launches * kernel.after_ms)
        for kernel in scene.kernels
        if kernel.before_ms and kernel.after_ms and kernel.launches
    ]
    return Card(
        scene.scene,
        scene.verdict,
        text,
        culprit=scene.cause.culprit if scene.cause else None,
        metrics=change_table.of_metrics(scene.metrics) if scene.metrics else None,
        phases=change_table.of_phases(scene.phases) if scene.phases else None,
        shown_phase=scene.phases[scene.phase_number - 1].name if scene.phase_number else "",
        compiled=verdict.compiler_section(scene.cause),
        kernels=change_table.of_kernels(scene.kernels) if scene.kernels else None,
        kernel_ms=sorted(totals_ms, key=lambda total: -max(total[1:]))[:_MAX_KERNEL_BARS],
        kernel_notes=verdict.kernel_notes(scene.kernels),
    )


def _with_picture(
    card: Card, before: Measured, after: Measured, judged: PictureVerdict | None, warn: Warn
) -> Card:
    (_, old), (_, new) = before, after
    try:
        return replace(card, picture=pictures.pair(old, new, judged))
    except DamagedError:
        runs = " or ".join(f"{run.id} ({run.label})" for run, _ in (before, after))
        warn(damage := f"A picture of {new.name} in run {runs} is damaged, so the pictures are left out.")
        return replace(card, damage=damage)


def _page(template: str, reason: str, paragraphs: Sequence[str] = (), **values: object) -> str:
    lead, *rest = _SENTENCE_END.split(reason, maxsplit=1)  # the first sentence is set larger
    return _TEMPLATES.get_template(template).render(lead=lead, paragraphs=[*rest, *paragraphs], **values)


def of_comparison(
    command: str, comparison: Comparison, before: Sequence[Run], after: Run, store: Store
) -> str:
    own = {run.id: run for run in (*before, after, *store.runs()) if run.machine.key == after.machine.key}
    history = histories.build(sorted(own.values(), key=lambda run: run.created), accepted=store.acceptances())
    charted = [
        series
        for series in history.series
        if any(scene.scene in (series.scene, series.owner) for scene in comparison.scenes)
        and len(series.points) >= _MIN_VERSIONS
        and any(run.id == after.id for point in series.points for run, _ in point.measured)
    ]
    scenes = sorted(comparison.scenes, key=lambda scene: scene.verdict.rank)
    before = [_with_bulk(run, store) for run in before]

    def with_evidence(card: Card, name: str, phase_number: int | None, picture: PictureVerdict) -> Card:
        old, new = (
            [(run, found.in_phase(phase_number)) for run in side if (found := run.scene(name))]
            for side in (before, [after])
        )
        if not (old and new):
            return card
        return _with_picture(_with_times(card, old, new), old[-1], new[-1], picture, store.warn)

    cards, phase_cards = [], []
    for scene in scenes:
        card = _card(
            scene, "" if scene is comparison.headline_scene else _sentence(verdict.with_cause(scene))
        )
        cards.append(with_evidence(card, scene.scene, scene.phase_number, scene.picture_detail))
        worst_first = sorted(verdict.other_phases(scene), key=lambda other: other[1].verdict.rank)
        for number, phase in worst_first[:_MAX_PHASE_CARDS]:
            card = Card(f"{scene.scene}, {phase.name}", phase.verdict, _sentence(phase.reason))
            phase_cards.append(with_evidence(card, scene.scene, number, phase.picture_detail))
    return _page(
        "comparison.html",
        comparison.reason,
        command=command,
        verdict=comparison.verdict,
        sides={"Before": comparison.before, "After": comparison.after, "Machine": str(after.machine)},
        comparison=comparison,
        scenes=change_table.of_scenes(scenes),
        charts=[figures.by_version(series) for series in charted],
        speed=history_text.speed_of(charted),
        cards=[*cards, *phase_cards],
        remarks=verdict.remarks(comparison),
    )


def _with_bulk(run: Run, store: Store) -> Run:
    """Return a baseline's run with its frame times and full pictures, if the store still has them."""
    if all(sample.frame_ms for scene in run.scenes for sample in scene.samples):
        return run
    whole, scenes = store.whole(run), []
    for compact in run.scenes:
        full = whole.scene(compact.name) or compact
        digests = [
            [picture.digest for phase in scene.all_phases for picture in phase.pictures]
            for scene in (full, compact)
        ]
        scenes.append(full if digests[0] == digests[1] else compact)
    return msgspec.structs.replace(run, scenes=scenes)


def of_history(history: History, warn: Warn) -> str:
    def new_card(name: str, outcome: Verdict, text: str, before: Measured, after: Measured) -> Card:
        (old, _), (new, _) = before, after
        heading = f"{name}: {old.label} → {new.label}"
        return Card(heading, outcome, text, changed=differences.between(old, new))

    steps = [
        (series, change)
        for series, change in sorted(history.changes(), key=lambda found: found[1].change_percent)
        if change.note is None and change.before and change.before[-1][0].source != "table"
    ]
    step_cards = []
    for series, step in steps[:_MAX_CHANGES]:
        sides = step.before[-1], step.after[-1]
        card = new_card(series.title, step.verdict, history_text.with_cause(series, step), *sides)
        step_cards.append(_with_picture(_with_times(card, step.before, step.after), *sides, None, warn))

    leading = [change for change in history.unresolved_checks() if change.pictures]
    others = [change for change in reversed(history.check_changes) if change.pictures and change.note is None]
    picture_changes = [*leading, *(change for change in others if change not in leading)]
    picture_cards = []
    for change in picture_changes[:_MAX_PICTURE_CHANGES]:
        assert change.pictures
        sides, fails = (change.pictures.before, change.pictures.after), change.verdict == Verdict.BROKEN
        _, scene = change.pictures.after
        card = new_card(
            scene.name, change.verdict, "" if fails else history_text.check_summary(change), *sides
        )
        picture_cards.append(_with_picture(card, *sides, replace(change.pictures.verdict, fails=fails), warn))

    outcome, reason, sections = history_text.conclusion(history)
    machines: dict[str, list[Chart]] = {}
    for series in history.series:
        machines.setdefault(str(series.machine), []).append(figures.by_version(series))
    return _page(
        "history.html",
        reason,
        verdict=outcome,
        sections=sections,
        machines=machines,
        speed=history_text.speed_of(history.series),
        leading=picture_cards[: len(leading)],
        cards=[*step_cards, *picture_cards[len(leading) :]],
        changes=len(steps) + len(picture_changes),
    )


def of_soak(outcome: Verdict, reason: str, driver: str, report: Report, readings: Sequence[Reading]) -> str:
    def order(trend: Trend) -> tuple[bool, float]:
        """Return a key that puts findings first. Resources then keep their order, and the longest times lead."""
        is_found = any(finding.subject == trend.name for finding in report.findings)
        return not is_found, 0 if trend.name in RESOURCES else -trend.end

    charts = {
        trend.name: figures.over_time(trend, readings, report) for trend in sorted(report.trends, key=order)
    }
    times = [chart for name, chart in charts.items() if name not in RESOURCES]
    if times:
        times.insert(1, figures.load_over_time(readings, report))
    kinds = list(dict.fromkeys(finding.kind for finding in report.findings))
    return _page(
        "soak.html",
        reason,
        [*(finding.summary for finding in report.findings), *report.remarks],
        verdict=outcome,
        word=" and ".join(kinds) if outcome == Verdict.REGRESSED else outcome,
        sides={"Driver": driver},
        resources=[chart for name, chart in charts.items() if name in RESOURCES],
        times=times,
        leads_with_times=kinds == [FindingKind.SLOWDOWN],
    )
