"""Comparisons and runs as sections of tables and lines, and those sections as plain text."""

import math
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from interop.gate.analysis import causes, compilers, confounders, drift, metrics, steps, wording
from interop.gate.analysis.comparison import Comparison, describe_failure
from interop.gate.analysis.criteria import MetricName
from interop.gate.analysis.kernels import KernelVerdict
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.scene import PhaseVerdict, SceneVerdict
from interop.gate.analysis.wording import number as number
from interop.gate.report import change_table
from interop.gate.results.outcomes import Notice, Result, Unit, Verdict
from interop.gate.results.run import Measurement, Run
from interop.sharing.checks import Status

_MAX_KERNELS = 12
_NOTICES = {
    Notice.CAPPED: "a vsync or frame cap sets its pace, so its FPS says nothing of the driver",
    Notice.DISTURBED: "as it was timed, it did other work than when it runs freely",
    Notice.BLANK: "its picture is blank",
    Notice.UNWRITTEN: "OpenCL wrote nothing to its shared objects",
}


@dataclass(frozen=True)
class Section:
    heading: str = ""
    lines: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()  # a table above the lines, with its header
    text_columns: int = 2  # of the table. The other columns hold figures


def printable(text: str) -> str:
    """Return the text on one line, without any character that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.ljust(width) if column < text_columns else cell.rjust(width)
            for column, (cell, width) in cells
        ).rstrip()


def as_lines(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        yield ""
        if section.heading:
            yield printable(section.heading)
        for line in (*table(section.rows, section.text_columns), *map(printable, section.lines)):
            yield f"  {line}" if section.heading else line


def verdict_line(comparison: Comparison) -> str:
    return f"{comparison.verdict}: {printable(comparison.reason)}"


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    """Yield the verdict first, and then what it rests on."""
    yield verdict_line(comparison)
    if comparison.before:
        yield from as_lines([Section(rows=[("Before", comparison.before), ("After", comparison.after)])])
    yield from as_lines(sections(comparison))


def sections(comparison: Comparison) -> list[Section]:
    """Return all that follows the verdict and the names of the two sides."""
    metric_rows, details = [], list[Section]()
    for scene in comparison.scenes:
        for row in change_table.of_metrics(scene.metrics).rows:
            metric_rows.append((scene.scene, row.name, *row.figures, row.verdict or ""))
        details += _details(scene)
    metric_header = "Scene", "Metric", "Before", "After", "Change", "99% interval", "Limit", "Verdict"
    other_scenes = [
        f"{scene.scene}: {with_cause(scene)}"
        for scene in comparison.scenes
        if scene.verdict != Verdict.PASS and scene is not comparison.headline_scene
    ]
    differences = [
        f"{difference.name}: {difference.before or '(none)'} -> {difference.after or '(none)'}"
        for difference in comparison.differences
    ]
    found = [
        Section(rows=change_table.of_scenes(comparison.scenes).text_rows),
        Section(rows=metric_rows and [metric_header, *metric_rows]),
        *details,
        Section("Broken", comparison.broken),
        Section("Scenes", other_scenes),
        Section("Already failing", comparison.known_failures),
        Section("Differences", differences),
        Section("Remarks", remarks(comparison)),
    ]
    return [section for section in found if section.rows or section.lines]


def _details(scene: SceneVerdict) -> Iterator[Section]:
    if scene.phases:
        reasons = [f"In {phase.name}, {phase.reason}." for _, phase in other_phases(scene)]
        yield Section(f"The phases of {scene.scene}", reasons, change_table.of_phases(scene.phases).text_rows)
    if scene.kernels:
        rows = change_table.of_kernels(scene.kernels[:_MAX_KERNELS]).text_rows
        lines = kernel_notes(scene.kernels)
        if hidden := len(scene.kernels[_MAX_KERNELS:]):
            lines.append(f"--html and --json show the other {hidden} kernels.")
        yield Section(f"The kernels of {scene.scene}, each replayed alone", lines, rows)
    if compiled := compiler_section(scene.cause):
        yield compiled
    if scene.cause and scene.cause.stages:
        yield _stage_section(scene, scene.cause.stages)


def other_phases(scene: SceneVerdict) -> list[tuple[int, PhaseVerdict]]:
    """Return the phases that did not pass, with their numbers, apart from the one that the scene's reason is about."""
    numbered = enumerate(scene.phases, start=1)
    return [
        (place, phase)
        for place, phase in numbered
        if place != scene.phase_number and not phase.verdict.is_good
    ]


def compiler_section(cause: causes.Cause | None) -> Section | None:
    """Return the figures that either compiler gives of the culprit, if there are any."""
    if not (cause and cause.compiler and cause.culprit):
        return None
    old, new = (
        compilers.figures(side) | ({"bytes of code": side.code_bytes} if side.code_bytes else {})
        for side in (cause.compiler.before, cause.compiler.after)
    )
    rows = [
        (name.capitalize(), *(f"{side[name]:,}" if name in side else "not told" for side in (old, new)))
        for name in old | new
        if old.get(name) or new.get(name)
    ]
    heading = f"What the compilers made of {cause.culprit.name}"
    return Section(heading, rows=[("Figure", "Before", "After"), *rows], text_columns=1) if rows else None


def kernel_notes(kernels: Sequence[KernelVerdict]) -> list[str]:
    """Return a sentence for each reason why results differ or are unchecked, with the kernels that it is about."""
    names_by_note: dict[tuple[Likeness, str], dict[str, None]] = {}
    for kernel in kernels:
        if kernel.detail and kernel.results != Likeness.SAME:
            names_by_note.setdefault((kernel.results, kernel.detail), {})[kernel.name] = None
    return [
        f"{results.capitalize()} in {', '.join(names)}: {detail.rstrip('.')}."
        for (results, detail), names in names_by_note.items()
    ]


def with_cause(scene: SceneVerdict) -> str:
    return f"{scene.reason}. {scene.cause.summary}" if scene.cause else scene.reason


def remarks(comparison: Comparison) -> list[str]:
    """Return each remark once, with the scenes that it is about unless that is all of them."""
    scenes_by_remark: dict[str, list[str]] = {}
    for scene in comparison.scenes:
        for remark in scene.remarks:
            scenes_by_remark.setdefault(remark, []).append(scene.scene)
    of_scenes = [
        remark if len(scenes) == len(comparison.scenes) else f"{', '.join(scenes)}: {remark}"
        for remark, scenes in scenes_by_remark.items()
    ]
    return [*comparison.remarks, *of_scenes]


def _stage_section(scene: SceneVerdict, stages: Sequence[causes.StageChange]) -> Section:
    rows = [
        (stage.stage, f"{stage.before_ms:.3f}", f"{stage.after_ms:.3f}", f"{round(stage.share_percent)}%")
        for stage in stages
        if stage.before_ms or stage.after_ms
    ]
    note = stage_note(
        [(stage.before_ms, stage.after_ms) for stage in stages],
        (scene.fps_before, scene.fps_after),
        scene.unit,
    )
    header = "Stage", "ms before", "ms after", "Share of the change"
    return Section(f"Where the time went in {scene.scene}", [note], [header, *rows], text_columns=1)


def stage_note(stage_ms: Iterable[tuple[float, float]], speeds: Iterable[float | None], unit: Unit) -> str:
    """Return a note that sets the sums of the stages' times, before and after, beside the steps' own times."""
    totals = " and ".join(number(sum(side)) for side in zip(*stage_ms, strict=True))
    took = " and ".join(number(1000 / speed) for speed in speeds if speed and not unit.is_printed)
    terms = wording.TERMS[unit]
    note = f"Stages are timed in runs of their own, and add up to {totals} ms."
    return f"{note} The {terms.step}s that gave the {terms.speed} took {took} ms." if took else note


def run_lines(run: Run) -> Iterator[str]:
    yield printable(f"Measured {run.label} on {run.machine}")
    rows_by_unit: dict[Unit, list[dict[str, str]]] = {}
    for measurement in run.scenes:
        for phase in measurement.all_phases:
            rows_by_unit.setdefault(phase.workload.unit, []).append(_run_row(phase))
    for place, rows in enumerate(rows_by_unit.values()):
        columns = [column for column in rows[0] if any(row[column] for row in rows)]
        yield from [""] if place else []
        yield from table([columns, *([row[column] for column in columns] for row in rows)], text_columns=2)
    yield from as_lines(_run_kernels(measurement) for measurement in run.scenes if measurement.kernels)


def _run_row(measurement: Measurement) -> dict[str, str]:
    def typical(name: MetricName) -> str:
        values = metrics.values(name, [measurement])
        return number(statistics.geometric_mean(values)) if values else ""

    terms, longest = wording.terms_of(measurement), ""
    if stage_ms := causes.stage_ms([measurement]):
        stage = max(stage_ms, key=stage_ms.__getitem__)
        longest = f"{stage} {stage_ms[stage] / sum(stage_ms.values()):.0%}"
    row = {"Scene": measurement.name, "Check": measurement.status}
    if measurement.phase and measurement.phase.count > 1:
        row["Scene"] += f", {measurement.phase.name}"
    if measurement.workload.unit == Unit.FRAMES:
        times = msgspec.structs.asdict(measurement.summary) if measurement.summary else {}
        row |= {
            "FPS": number(times.get("fps")),
            "Median ms": number(times.get("median_ms")),
            "p99 ms": number(times.get("p99_ms")),
            "1% low mean": number(times.get("low_1_mean_fps")),
            "1% low percentile": number(times.get("low_1_percentile_fps")),
            "First frame ms": typical(MetricName.FIRST_FRAME),
        }
    else:
        speeds = drift.log_fps(measurement)
        row[terms.heading] = number(terms.figure(math.exp(statistics.fmean(speeds)))) if speeds else ""
    return row | {
        "Cold build ms": typical(MetricName.BUILD),
        "Memory MiB": typical(MetricName.MEMORY),
        "Samples": str(len(measurement.samples)),
        "Longest stage": longest,
    }


def _run_kernels(measurement: Measurement) -> Section:
    launch_ms = {
        kernel.key: statistics.geometric_mean(sample.ms for sample in kernel.samples)
        for kernel in measurement.kernels
        if kernel.samples
    }
    ranked = sorted(measurement.kernels, key=lambda kernel: -kernel.launches * launch_ms.get(kernel.key, 0))
    rows = [(kernel.name, f"{kernel.launches:,}", number(launch_ms.get(kernel.key))) for kernel in ranked]
    lines = [f"--json shows the other {hidden} kernels."] if (hidden := len(rows[_MAX_KERNELS:])) else []
    header = "Kernel", "Launches", wording.KERNEL_TERMS.heading
    return Section(
        f"The kernels of {measurement.name}, each replayed alone", lines, [header, *rows[:_MAX_KERNELS]], 1
    )


def run_warnings(run: Run) -> list[str]:
    found = [
        f"{device} was passed over: {why}" for device, why in run.environment.devices_passed_over.items()
    ]
    for scene in run.scenes:
        if scene.failed:
            found.append(describe_failure(scene))
        found += [f"{scene.name}: {_NOTICES[notice]}" for notice in scene.notices if notice in _NOTICES]
        if scene.samples and steps.hide_their_speed(scene, scene):
            found.append(
                f"{scene.name}: it tunes itself, so the rate of its steps says nothing. See its kernels"
            )
        if throttles := {why for sample in scene.samples if sample.gpu for why in sample.gpu.throttled_by}:
            found.append(f"{scene.name}: the GPU was throttled ({', '.join(sorted(throttles))})")
    sampled = [scene for scene in run.scenes if scene.samples]
    if sampled and (share := confounders.busy_share(sampled, run.environment)):
        found.append(confounders.busy_reason(share))
    return found


def as_tests(comparison: Comparison, run: Run, inconclusive_passes: bool) -> list[Result]:
    """Return each check and each scene as one test, and the verdict as the last."""

    def status(verdict: Verdict) -> Status | Verdict:
        if verdict == Verdict.INCONCLUSIVE and inconclusive_passes:
            return Status.SKIP
        return Status.PASS if verdict.is_good else verdict

    known = comparison.known_failure_names
    return [
        *(
            Result(check.name, Status.SKIP if check.name in known else check.status, check.detail)
            for check in run.checks
        ),
        *(
            Result(
                f"{wording.TERMS[scene.unit].speed.lower()}/{scene.scene}",
                status(scene.verdict),
                with_cause(scene),
            )
            for scene in comparison.scenes
        ),
        Result("gate/verdict", status(comparison.verdict), comparison.reason),
    ]
