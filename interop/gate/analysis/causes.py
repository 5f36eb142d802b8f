"""Why FPS changed: the stages by their share of the change, and an experiment on the first of them."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from interop.gate.analysis import culprits
from interop.gate.analysis.culprits import Culprit
from interop.gate.analysis.hitches import Hitches
from interop.gate.results.run import Measurement
from interop.sharing import stages

_LEADS = 0.6  # the share of the change from which one stage is the cause
_MOSTLY = 0.7
_REPRODUCED, _REPRODUCED_BY_SIZE = 0.4, 0.3  # the share of a change that another measurement must show
_LEAST_SIZES = 3
_LEAST_MS = 1e-3
_SWEPT_CALLS = (
    "clEnqueueAcquireGLObjects",
    "clEnqueueReleaseGLObjects",
    "clEnqueueWriteBuffer",
    "clEnqueueReadBuffer",
)
_OUTSIDE = (
    "That is the time outside the driver's calls that do work: in the program's own code, "
    "or in GL calls that only set state."
)


class Finding(enum.StrEnum):
    """Of the experiment on a stage."""

    COPY = "copy"
    WAIT = "wait"
    COPY_AND_WAIT = "copy-and-wait"
    ITSELF = "itself"  # the stage is as much slower or faster when it runs alone
    NOT_REPRODUCED = "not-reproduced"
    HITCHES = "hitches"  # a few frames are far longer


@dataclass(frozen=True)
class StageChange:
    stage: str
    before_ms: float
    after_ms: float
    share_percent: float


@dataclass(frozen=True)
class Cause:
    stage: str | None
    summary: str
    mixed: bool = True
    finding: Finding | None = None
    stages: Sequence[StageChange] = ()
    culprit: Culprit | None = None


def stage_ms(series: Sequence[Measurement]) -> dict[str, float]:
    """Over every process that timed its stages."""
    timings = [sample.stage_ms for each in series for sample in each.samples if sample.stage_ms]
    timings += [{name: time.wall_ms for name, time in each.stages.items()} for each in series if each.stages]
    if not timings:
        return {}
    besides = [name for name in stages.OF_PROGRAMS if any(name in timing for timing in timings)]
    return {
        name: float(np.median([timing.get(name, 0) for timing in timings]))
        for name in (*stages.STAGES, *besides)
    }


def explain(before: Sequence[Measurement], after: Sequence[Measurement], change_ms: float) -> Cause:
    """`change_ms` is what a frame gained in time, in the rounds whose FPS was judged."""
    first, second = stage_ms(before), stage_ms(after)
    if not (first and second):
        return Cause(None, "These runs hold no stage times, so the cause is unknown.")
    first, second = dict.fromkeys(second, 0.0) | first, dict.fromkeys(first, 0.0) | second
    is_loss = change_ms > 0
    sign = 1 if is_loss else -1
    moved = {name: sign * (second[name] - first[name]) for name in first}
    total = sum(max(each, 0) for each in moved.values()) or math.inf
    ranked = [
        StageChange(name, first[name], second[name], 100 * moved[name] / total)
        for name in sorted(moved, key=moved.__getitem__, reverse=True)
    ]
    lead, runner_up = ranked[:2]
    if sum(moved.values()) < _REPRODUCED * abs(change_ms):
        summary = (
            f"The evidence is mixed. A frame changed by {_ms(abs(change_ms))} ms, but its stages, timed one by one, "
            f"changed by only {_ms(sum(moved.values()))} ms. Look for rare stalls, or a change in how stages overlap."
        )
        return Cause(lead.stage if lead.share_percent > 0 else None, summary, stages=ranked)

    def told(subject: str, change: StageChange | Culprit, each_frame: str = "") -> str:
        return (
            f"{subject} went from {_ms(change.before_ms)} to {_ms(change.after_ms)} ms{each_frame}, "
            f"{change.share_percent:.0f}% of the {'loss' if is_loss else 'gain'}."
        )

    old, new, lead_ms = before[-1], after[-1], sign * moved[lead.stage]
    suspects = culprits.among(old.parts, new.parts, lead.stage, lead_ms, lead.share_percent)
    finding, evidence = _experiment(lead.stage, suspects.culprit, old, new, lead_ms)
    is_spread = lead.share_percent < 100 * _LEADS
    is_mixed = is_spread or finding == Finding.NOT_REPRODUCED
    culprit = None if is_spread else suspects.culprit
    sentences = [told(f"The stage {lead.stage}", lead)]
    if culprit:
        draws = f" in {culprit.count:,.3g} draws" if culprit.count != 1 else " in one draw"
        exceeds_stage = culprit.before_ms > lead.before_ms or culprit.after_ms > lead.after_ms
        subject = f"{'Timed by itself, the' if exceeds_stage else 'The'} {culprit.title}"
        sentences.append(told(subject, culprit, f" a frame{draws if culprit.kind == 'shader' else ''}"))
    elif len(suspects.ranked) > 1 and not suspects.culprit:
        most = " and ".join(f"the {part.title} ({part.share_percent:.0f}%)" for part in suspects.ranked[:2])
        sentences.append(f"No one part of it holds most of that. The largest are {most}.")
    if evidence:
        sentences.append(evidence)
    if is_spread:
        sentences.append(f"But {told(runner_up.stage, runner_up)}")
    sentences.append("These times were taken apart from the FPS, so they need not add up to a frame.")
    if is_mixed:
        sentences.insert(0, "The evidence is mixed.")
    return Cause(lead.stage, " ".join(sentences), is_mixed, finding, ranked, culprit)


def with_hitches(cause: Cause | None, change_ms: float, hitches: Hitches) -> Cause:
    """They are the cause, unless most of a loss in the mean lies in the other frames."""
    if cause and hitches.ms_a_frame < change_ms / 2:
        return replace(cause, summary=f"{cause.summary} {hitches.sentence}")
    return Cause(hitches.stage, hitches.sentence, mixed=hitches.stage is None, finding=Finding.HITCHES)


def _experiment(
    stage: str, culprit: Culprit | None, before: Measurement, after: Measurement, change_ms: float
) -> tuple[Finding | None, str]:
    if stage == stages.OUTSIDE:
        return None, _OUTSIDE
    slower = after if change_ms > 0 else before
    calls = {each.name: each for each in slower.parts if each.kind == "call" and each.stage == stage}
    if not calls:
        if stage in stages.HAND_OVER:
            return _by_size(stage, before, after, change_ms, slower.shared_bytes)
        return _alone(stage, before, after, change_ms)
    if culprit and culprit.name in _SWEPT_CALLS and (call := calls.get(culprit.name)):
        return _by_size(stage, before, after, change_ms, call.size_bytes or slower.shared_bytes, call.count)
    return None, ""


def _alone(
    stage: str, before: Measurement, after: Measurement, change_ms: float
) -> tuple[Finding | None, str]:
    if stage not in before.alone_ms or stage not in after.alone_ms:
        return None, ""
    first, second = before.alone_ms[stage], after.alone_ms[stage]
    alone = f"Run without the other stages, it went from {_ms(first)} to {_ms(second)} ms"
    if (second - first) / change_ms < _REPRODUCED:
        return Finding.NOT_REPRODUCED, f"{alone}, so it changes mostly in their company."
    what = "OpenCL's kernels or their launch" if stage == "compute" else "GL's drawing"
    return Finding.ITSELF, f"{alone}, so the change is in {what} and not in the sharing."


def _by_size(
    stage: str, before: Measurement, after: Measurement, change_ms: float, size_bytes: int, calls: float = 1
) -> tuple[Finding | None, str]:
    """The extra time of a hand-over, fitted as a fixed wait plus a copy."""
    from scipy.optimize import nnls

    fast, slow, now = (before, after, "now") if change_ms > 0 else (after, before, "no longer")
    known = {each.size_bytes: each.stage_ms.get(stage, 0) for each in fast.sweep}
    points = [each for each in slow.sweep if each.size_bytes in known]
    if len(points) < _LEAST_SIZES:
        return None, ""
    sizes = np.array([each.size_bytes for each in points], float)
    took = np.array([each.stage_ms.get(stage, 0) for each in points])
    extra = took - [known[each.size_bytes] for each in points]
    weights = 1 / np.maximum(took, _LEAST_MS)  # the noise grows with the time
    wait_ms, ms_a_byte = nnls(np.column_stack([weights, sizes * weights]), extra * weights)[0]
    calls = max(calls, 1)
    copy_ms = ms_a_byte * size_bytes / calls
    if wait_ms + copy_ms < _REPRODUCED_BY_SIZE * abs(change_ms) / calls:
        return (
            Finding.NOT_REPRODUCED,
            "Handing over a buffer with no frame around it shows little of that, at any size.",
        )
    if wait_ms >= _MOSTLY * (wait_ms + copy_ms):
        where = "even for a small buffer"
        if ms_a_byte * sizes[-1] < wait_ms:
            where = f"at every buffer size from {sizes[0] / 2**10:,.0f} KiB to {sizes[-1] / 2**20:,.0f} MiB"
        return (
            Finding.WAIT,
            f"The difference is {_ms(wait_ms)} ms {where}, so the driver {now} adds a fixed wait.",
        )
    grows = f"The difference grows with buffer size at {1e-6 / ms_a_byte:,.1f} GB/s"
    if copy_ms >= _MOSTLY * (wait_ms + copy_ms):
        return Finding.COPY, f"{grows}, so the driver {now} copies the buffer."
    return (
        Finding.COPY_AND_WAIT,
        f"{grows} from a fixed {_ms(wait_ms)} ms, so the driver {now} both waits and copies.",
    )


def _ms(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"
