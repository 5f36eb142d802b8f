"""Runs and comparisons as plain text, and as rows that the other reports share."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterator, Sequence

from interop.gate.analysis import causes, confounders, metrics
from interop.gate.analysis.comparison import Comparison
from interop.gate.analysis.criteria import MetricName
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.results.outcomes import Notice, Result, Verdict
from interop.gate.results.run import Measurement, Run
from interop.sharing.checks import Status

SCENE_HEADER = (
    "Scene",
    "Verdict",
    "FPS before",
    "FPS after",
    "Change",
    "99% interval",
    "Threshold",
    "Picture",
)
_METRIC_HEADER = ("Scene", "Metric", "Before", "After", "Change", "99% interval", "Limit", "Verdict")
_RUN_HEADER = (
    "Scene",
    "Check",
    "FPS",
    "Median ms",
    "p99 ms",
    "1% low mean",
    "1% low percentile",
    "First frame ms",
    "Cold build ms",
    "Memory MiB",
    "Samples",
    "Longest stage",
)
_LARGEST_PERCENT = 9999
_NOTICES = {
    Notice.CAPPED: "a vsync or frame cap sets its pace, so its FPS says nothing of the driver",
    Notice.BLANK: "its picture is blank",
    Notice.UNWRITTEN: "OpenCL wrote nothing to its shared objects",
}


def number(value: float | None) -> str:
    if value is None:
        return ""
    if value >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def interval(percent: tuple[float, float]) -> str:
    low, high = percent
    return f"{low:+.1f}% to {min(high, _LARGEST_PERCENT):+.1f}%"


def with_cause(each: SceneVerdict) -> str:
    return f"{each.reason}. {each.cause.summary}" if each.cause else each.reason


def scene_row(each: SceneVerdict) -> tuple[str, ...]:
    if each.interval_percent is None:
        return (each.scene, each.verdict, "", "", "", "", "", each.picture)
    return (
        each.scene,
        each.verdict,
        number(each.fps_before),
        number(each.fps_after),
        f"{each.change_percent:+.1f}%",
        interval(each.interval_percent),
        f"{each.threshold_percent:g}%",
        each.picture,
    )


def metric_rows(comparison: Comparison) -> list[tuple[str, ...]]:
    """With a header, if there are any. A verdict is shown only for a change that is certain or looks past its limit."""
    rows = []
    for scene in comparison.scenes:
        for each in scene.metrics:
            is_news = each.verdict in (Verdict.REGRESSED, Verdict.IMPROVED) or each.may_be_past_limit
            rows.append(
                (
                    scene.scene,
                    f"{metrics.KINDS[each.name].title}, {each.unit}",
                    number(each.before),
                    number(each.after),
                    f"{each.change_percent:+.1f}%",
                    interval(each.interval_percent),
                    f"{each.limit_percent:g}%" if each.limit_percent else "",
                    each.verdict if is_news else "",
                )
            )
    return [_METRIC_HEADER, *rows] if rows else []


def table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width) for place, (cell, width) in cells
        ).rstrip()


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def notes(comparison: Comparison) -> dict[str, list[str]]:
    """What goes under the table, by heading."""
    remarks: dict[str, list[str]] = {}
    for each in comparison.scenes:
        for remark in each.remarks:
            remarks.setdefault(remark, []).append(each.scene)
    sections = {
        "Broken": list(comparison.broken),
        "Scenes": [
            f"{each.scene}: {with_cause(each)}"
            for each in comparison.scenes
            if each.verdict != Verdict.PASS and f"{each.scene}: {each.reason}" not in comparison.reason
        ],
        "Already failing": list(comparison.known_failures),
        "Differences": [
            f"{each.name}: {each.before or '(none)'} -> {each.after or '(none)'}"
            for each in comparison.differences
        ],
        "Remarks": [
            *comparison.remarks,
            *(
                text if len(scenes) == len(comparison.scenes) else f"{', '.join(scenes)}: {text}"
                for text, scenes in remarks.items()
            ),
        ],
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def stage_rows(cause: causes.Cause) -> list[tuple[str, ...]]:
    rows = [
        (each.stage, f"{each.before_ms:.3f}", f"{each.after_ms:.3f}", f"{round(each.share_percent)}%")
        for each in cause.stages
        if each.before_ms or each.after_ms
    ]
    return [("Stage", "ms before", "ms after", "Share of the change"), *rows] if rows else []


def stage_note(stage_ms: Sequence[tuple[float, float]], fps: Sequence[float | None]) -> str:
    """Say how the stages' times, before and after, stand to the frames' times."""
    totals = " and ".join(number(sum(side)) for side in zip(*stage_ms, strict=True))
    frames = " and ".join(number(1000 / rate) for rate in fps if rate)
    note = f"Stages are timed in runs of their own, and add up to {totals} ms."
    return f"{note} The frames that gave the FPS took {frames} ms." if frames else note


def cause_note(scene: SceneVerdict, cause: causes.Cause) -> str:
    stage_ms = [(stage.before_ms, stage.after_ms) for stage in cause.stages]
    return stage_note(stage_ms, (scene.fps_before, scene.fps_after))


def comparison_lines(comparison: Comparison) -> Iterator[str]:
    """The verdict first, and then what it rests on."""
    yield verdict_line(comparison)
    if comparison.before:
        yield ""
        yield from table([("Before", comparison.before), ("After", comparison.after)], 2)
    if comparison.scenes:
        yield ""
        yield from table([SCENE_HEADER, *map(scene_row, comparison.scenes)], 2)
    if rows := metric_rows(comparison):
        yield ""
        yield from table(rows, 2)
    for each in comparison.scenes:
        if each.cause and each.cause.stages:
            yield from ("", f"Where the time went in {printable(each.scene)}")
            yield from (f"  {line}" for line in table(stage_rows(each.cause)))
            yield f"  {cause_note(each, each.cause)}"
    for heading, lines in notes(comparison).items():
        yield from ("", heading)
        yield from (f"  {printable(line)}" for line in lines)


def verdict_line(comparison: Comparison) -> str:
    return f"{comparison.verdict}: {printable(comparison.reason)}"


def run_lines(run: Run) -> Iterator[str]:
    yield printable(f"Measured {run.label} on {run.machine}")
    yield from table([_RUN_HEADER, *map(_run_row, run.scenes)], 2)


def _run_row(measured: Measurement) -> tuple[str, ...]:
    figures = ["", "", "", "", ""]
    if times := measured.summary:
        lows = times.low_1_mean_fps, times.low_1_percentile_fps
        figures = [number(each) for each in (times.fps, times.median_ms, times.p99_ms, *lows)]
    for name in (MetricName.FIRST_FRAME, MetricName.BUILD, MetricName.MEMORY):
        values = metrics.values(name, [measured])
        figures.append(number(statistics.geometric_mean(values)) if values else "")
    longest = ""
    if stage_ms := causes.stage_ms([measured]):
        stage = max(stage_ms, key=stage_ms.__getitem__)
        longest = f"{stage} {stage_ms[stage] / sum(stage_ms.values()):.0%}"
    return (measured.name, measured.status, *figures, str(len(measured.samples)), longest)


def run_warnings(run: Run) -> list[str]:
    found = [
        f"{device} was passed over: {reason}"
        for device, reason in run.environment.devices_passed_over.items()
    ]
    for each in run.scenes:
        if each.failed:
            found.append(f"{each.name}: {each.status}: {each.detail}")
        found += [f"{each.name}: {_NOTICES[notice]}" for notice in each.notices if notice in _NOTICES]
        if throttles := {why for sample in each.samples if sample.gpu for why in sample.gpu.throttled_by}:
            found.append(f"{each.name}: the GPU was throttled ({', '.join(sorted(throttles))})")
    measured = [each for each in run.scenes if each.samples]
    if share := measured and confounders.busy_share(measured, run.environment):
        found.append(f"the machine was busy: other programs took {share:.0%} of its cores")
    return found


def as_tests(comparison: Comparison, run: Run, inconclusive_passes: bool) -> list[Result]:
    """Each check and each scene as one test, and the verdict as the last."""

    def status(verdict: Verdict) -> Status | Verdict:
        if verdict == Verdict.INCONCLUSIVE and inconclusive_passes:
            return Status.SKIP
        return Status.PASS if verdict.is_good else verdict

    def is_known(name: str) -> bool:
        return any(text.startswith(f"{name}: ") for text in comparison.known_failures)

    return [
        *(
            Result(each.name, Status.SKIP if is_known(each.name) else each.status, each.detail)
            for each in run.checks
        ),
        *(Result(f"fps/{each.scene}", status(each.verdict), with_cause(each)) for each in comparison.scenes),
        Result("gate/verdict", status(comparison.verdict), comparison.reason),
    ]
