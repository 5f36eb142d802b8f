"""Why FPS changed: the stages by their share of the change, and an experiment on the first of them."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from interop.gate.analysis import culprits
from interop.gate.analysis.compilers import Compilers
from interop.gate.analysis.culprits import Culprit
from interop.gate.analysis.hitches import Hitches
from interop.gate.analysis.wording import TERMS, number
from interop.gate.results.run import Measurement
from interop.sharing import stages

_DOMINANT_SHARE = 0.7  # of a hand-over's extra time, from which it is called a wait or a copy
_REPRODUCED, _REPRODUCED_BY_SIZE = 0.4, 0.3  # the share of a change that another measurement must show
_MIN_SIZES = 3
_MIN_MS = 1e-3
_SWEPT_CALLS = (
    "clEnqueueAcquireGLObjects",
    "clEnqueueReleaseGLObjects",
    "clEnqueueWriteBuffer",
    "clEnqueueReadBuffer",
)
_OUTSIDE = "That is the time outside the driver's calls, in the program's own code."


class Finding(enum.StrEnum):
    """What the experiment on a stage showed."""

    COPY = "copy"
    WAIT = "wait"
    COPY_AND_WAIT = "copy-and-wait"
    ITSELF = "itself"  # the stage is as much slower or faster when it runs alone
    NOT_REPRODUCED = "not-reproduced"
    HITCHES = "hitches"  # a few frames are far longer
    REPLAYED = "replayed"  # a kernel is slower or wrong when one launch of it is replayed alone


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
    compiler: Compilers | None = None  # of a kernel that is the culprit


def stage_times_ms(
    before: Sequence[Measurement], after: Sequence[Measurement]
) -> dict[str, tuple[float, float]]:
    """Return each stage's time on the two sides, or nothing unless both sides timed their stages."""
    first, second = stage_ms(before), stage_ms(after)
    return {name: (first.get(name, 0), second.get(name, 0)) for name in first | second if first and second}


def stage_ms(repeats: Sequence[Measurement]) -> dict[str, float]:
    """Return each stage's median time over every process that timed its stages."""
    timings = [sample.stage_ms for repeat in repeats for sample in repeat.samples]
    timings += [{name: time.wall_ms for name, time in repeat.stages.items()} for repeat in repeats]
    if not (timings := [timing for timing in timings if timing]):
        return {}
    names = dict.fromkeys([*stages.STAGES, *(name for timing in timings for name in timing)])
    return {name: float(np.median([timing.get(name, 0) for timing in timings])) for name in names}


def explain(before: Sequence[Measurement], after: Sequence[Measurement], change_ms: float) -> Cause:
    """Find the cause of a frame taking `change_ms` longer in the rounds whose FPS was judged."""
    if not (times_ms := stage_times_ms(before, after)):
        return Cause(None, "These runs hold no stage times, so the cause is unknown.")
    is_loss, terms = change_ms > 0, TERMS[after[-1].workload.unit]
    sign = 1 if is_loss else -1
    moved_ms = {name: sign * (second - first) for name, (first, second) in times_ms.items()}
    total_ms = sum(max(ms, 0) for ms in moved_ms.values()) or math.inf
    ranked = [
        StageChange(name, *times_ms[name], 100 * moved_ms[name] / total_ms)
        for name in sorted(moved_ms, key=moved_ms.__getitem__, reverse=True)
    ]
    lead, runner_up = ranked[:2]
    if sum(moved_ms.values()) < _REPRODUCED * abs(change_ms):
        summary = (
            f"The evidence is mixed. A {terms.step} changed by {number(abs(change_ms))} ms, but its stages, "
            f"timed one by one, changed by only {number(sum(moved_ms.values()))} ms. Look for rare stalls, or a "
            "change in how stages overlap."
        )
        return Cause(lead.stage if lead.share_percent > 0 else None, summary, stages=ranked)

    def describe(subject: str, change: StageChange | Culprit, detail: str = "") -> str:
        return (
            f"{subject} went from {number(change.before_ms)} to {number(change.after_ms)} ms{detail}, "
            f"{change.share_percent:.0f}% of the {'loss' if is_loss else 'gain'}."
        )

    old, new, lead_ms = before[-1], after[-1], sign * moved_ms[lead.stage]
    culprit, parts = culprits.find(old.parts, new.parts, lead.stage, lead_ms, lead.share_percent)
    finding, evidence = _experiment(lead.stage, culprit, old, new, lead_ms)
    is_shared = lead.share_percent < 100 * culprits.LEADING_SHARE
    is_mixed = is_shared or finding == Finding.NOT_REPRODUCED
    sentences = [describe(f"The stage {lead.stage}", lead)]
    if culprit and not is_shared:
        draws = f" in {culprit.count:,.3g} draws" if culprit.count != 1 else " in one draw"
        exceeds_stage = culprit.before_ms > lead.before_ms or culprit.after_ms > lead.after_ms
        subject = f"{'Timed by itself, the' if exceeds_stage else 'The'} {culprit.title}"
        sentences.append(
            describe(subject, culprit, f" a {terms.step}{draws if culprit.kind == 'shader' else ''}")
        )
    elif len(parts) > 1 and not culprit:
        largest = " and ".join(f"the {part.title} ({part.share_percent:.0f}%)" for part in parts[:2])
        sentences.append(f"No one part of it holds most of that. The largest are {largest}.")
    if evidence:
        sentences.append(evidence)
    if is_shared:
        sentences.append(f"But {describe(runner_up.stage, runner_up)}")
    sentences.append(
        f"These times were taken apart from the {terms.speed}, so they need not add up to a {terms.step}."
    )
    if is_mixed:
        sentences.insert(0, "The evidence is mixed.")
    return Cause(lead.stage, " ".join(sentences), is_mixed, finding, ranked, None if is_shared else culprit)


def with_hitches(cause: Cause | None, change_ms: float, hitches: Hitches) -> Cause:
    """Return the hitches as the cause, unless most of a loss in the mean lies in the other frames."""
    if cause and hitches.ms_per_frame < change_ms / 2:
        return replace(cause, summary=f"{cause.summary} {hitches.sentence}")
    return Cause(hitches.stage, hitches.sentence, mixed=hitches.stage is None, finding=Finding.HITCHES)


def _experiment(
    stage: str, culprit: Culprit | None, before: Measurement, after: Measurement, change_ms: float
) -> tuple[Finding | None, str]:
    """Return what the experiment that suits this stage showed, and a sentence on it."""
    if stage == stages.OUTSIDE:
        return None, _OUTSIDE
    if culprit and culprit.kind == "launch":
        before_us, after_us = (
            number(1000 * ms / culprit.count) for ms in (culprit.before_ms, culprit.after_ms)
        )
        return None, f"Apart from the kernel's own time, one launch went from {before_us} to {after_us} µs."
    slower = after if change_ms > 0 else before
    calls = {part.name: part for part in slower.parts if part.kind == "call" and part.stage == stage}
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
    alone = f"Run without the other stages, it went from {number(first)} to {number(second)} ms"
    if (second - first) / change_ms < _REPRODUCED:
        return Finding.NOT_REPRODUCED, f"{alone}, so it changes mostly when they run too."
    what = "OpenCL's kernels or their launch" if stage == "compute" else "GL's drawing"
    return Finding.ITSELF, f"{alone}, so the change is in {what} and not in the sharing."


def _by_size(
    stage: str, before: Measurement, after: Measurement, change_ms: float, size_bytes: int, calls: float = 1
) -> tuple[Finding | None, str]:
    """Fit the extra time of a hand-over as a fixed wait plus a copy."""
    from scipy.optimize import nnls

    fast, slow, now = (before, after, "now") if change_ms > 0 else (after, before, "no longer")
    fast_ms, slow_ms = (
        {point.size_bytes: point.stage_ms.get(stage, 0) for point in side.sweep} for side in (fast, slow)
    )
    sizes = np.array([size for size in slow_ms if size in fast_ms], float)
    if len(sizes) < _MIN_SIZES:
        return None, ""
    took_ms = np.array([slow_ms[size] for size in sizes])
    extra_ms = took_ms - [fast_ms[size] for size in sizes]
    weights = 1 / np.maximum(took_ms, _MIN_MS)  # the noise grows with the time
    wait_ms, ms_per_byte = nnls(np.column_stack([weights, sizes * weights]), extra_ms * weights)[0]
    calls = max(calls, 1)
    copy_ms = ms_per_byte * size_bytes / calls
    if wait_ms + copy_ms < _REPRODUCED_BY_SIZE * abs(change_ms) / calls:
        return Finding.NOT_REPRODUCED, "A hand-over outside a frame shows little of that, at any size."
    if wait_ms >= _DOMINANT_SHARE * (wait_ms + copy_ms):
        where = "even for a small buffer"
        if ms_per_byte * sizes[-1] < wait_ms:
            where = f"at every buffer size from {sizes[0] / 2**10:,.0f} KiB to {sizes[-1] / 2**20:,.0f} MiB"
        wait = f"The difference is {number(wait_ms)} ms {where}, so the driver {now} adds a fixed wait."
        return Finding.WAIT, wait
    grows = f"The difference grows with buffer size at {1e-6 / ms_per_byte:,.1f} GB/s"
    if copy_ms >= _DOMINANT_SHARE * (wait_ms + copy_ms):
        return Finding.COPY, f"{grows}, so the driver {now} copies the buffer."
    both = f"{grows} from a fixed {number(wait_ms)} ms, so the driver {now} both waits and copies."
    return Finding.COPY_AND_WAIT, both
