"""Why FPS changed: the stages by their share of the change, and an experiment on the first of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interop.results import stages
from interop.results.run import Measurement

_LEADS = 0.6  # the share of the change from which one stage is the cause
_MOSTLY = 0.7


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
    finding: str | None = None  # of the experiment: copy, wait, copy-and-wait, itself or not-reproduced
    stages: Sequence[StageChange] = ()


def stage_ms(series: Sequence[Measurement]) -> dict[str, float]:
    """Over every process that timed its stages."""
    laps = [sample.stage_ms for each in series for sample in each.samples if sample.stage_ms]
    laps += [{name: time.wall_ms for name, time in each.stages.items()} for each in series if each.stages]
    return {name: float(np.median([lap.get(name, 0) for lap in laps])) for name in stages.STAGES if laps}


def explain(before: Sequence[Measurement], after: Sequence[Measurement], change_ms: float) -> Cause:
    """`change_ms` is what a frame gained in time, in the laps whose FPS was judged."""
    first, second = stage_ms(before), stage_ms(after)
    if not (first and second):
        return Cause(None, "These runs hold no stage times, so the cause is unknown.")
    sign, word = (1, "loss") if change_ms > 0 else (-1, "gain")
    moved = {name: sign * (second[name] - first[name]) for name in first}
    total = sum(max(each, 0) for each in moved.values()) or math.inf
    ranked = [
        StageChange(name, first[name], second[name], 100 * moved[name] / total)
        for name in sorted(moved, key=moved.__getitem__, reverse=True)
    ]
    lead, runner_up = ranked[:2]
    if sum(moved.values()) < 0.4 * abs(change_ms):
        summary = (
            f"The evidence is mixed: a frame changed by {_ms(abs(change_ms))} ms, but its stages, finished one by one, "
            f"by {_ms(sum(moved.values()))} ms. Look for rare stalls, or a change in how stages overlap."
        )
        return Cause(lead.stage if lead.share_percent > 0 else None, summary, stages=ranked)

    def told(change: StageChange) -> str:
        return (
            f"{change.stage} went from {_ms(change.before_ms)} to {_ms(change.after_ms)} ms, "
            f"{change.share_percent:.0f}% of the {word}"
        )

    slow, fast = (after[-1], before[-1])[::sign]
    test = _sweep if lead.stage in stages.HAND_OVER else _alone
    finding, evidence = test(lead.stage, fast, slow, moved[lead.stage], "now" if sign > 0 else "no longer")
    spread = lead.share_percent < 100 * _LEADS
    summary = (
        told(lead) + (f"; {evidence}" if evidence else "") + (f". But {told(runner_up)}" if spread else "")
    )
    mixed = spread or finding == "not-reproduced"
    return Cause(lead.stage, f"{'The evidence is mixed: ' * mixed}{summary}.", mixed, finding, ranked)


def _alone(
    stage: str, fast: Measurement, slow: Measurement, extra_ms: float, now: str
) -> tuple[str | None, str]:
    if stage not in fast.alone_ms or stage not in slow.alone_ms:
        return None, ""
    first, second = (fast.alone_ms[stage], slow.alone_ms[stage])[:: 1 if now == "now" else -1]
    alone = f"alone it went from {_ms(first)} to {_ms(second)} ms"
    if slow.alone_ms[stage] - fast.alone_ms[stage] < 0.4 * extra_ms:
        return "not-reproduced", f"but {alone}, so it changed mostly in company with the other stages"
    what = "OpenCL's kernels or their launch" if stage == "compute" else "GL's drawing"
    return "itself", f"{alone}, so the change is in {what} and not in the sharing"


def _sweep(
    stage: str, fast: Measurement, slow: Measurement, extra_ms: float, now: str
) -> tuple[str | None, str]:
    """The extra time of a hand-over, fitted as a fixed wait plus a copy."""
    from scipy.optimize import nnls

    known = {each.size_bytes: each.stage_ms.get(stage, 0) for each in fast.sweep}
    points = [each for each in slow.sweep if each.size_bytes in known]
    if len(points) < 3:
        return None, ""
    sizes = np.array([each.size_bytes for each in points], float)
    took = np.array([each.stage_ms.get(stage, 0) for each in points])
    extra = took - [known[each.size_bytes] for each in points]
    weights = 1 / np.maximum(took, 1e-3)  # the noise grows with the time
    wait_ms, ms_a_byte = nnls(np.column_stack([weights, sizes * weights]), extra * weights)[0]
    copy_ms = ms_a_byte * slow.shared_bytes
    if wait_ms + copy_ms < 0.3 * extra_ms:
        return "not-reproduced", "but a hand-over alone shows little of that at any buffer size"
    if wait_ms >= _MOSTLY * (wait_ms + copy_ms):
        span = f"from {sizes[0] / 2**10:,.0f} KiB to {sizes[-1] / 2**20:,.0f} MiB"
        flat = ms_a_byte * sizes[-1] < wait_ms
        where = f"at every buffer size {span}" if flat else "even for a small buffer"
        return "wait", f"the difference is {_ms(wait_ms)} ms {where}, so the driver {now} adds a fixed wait"
    grows = f"it grows with buffer size at {1e-6 / ms_a_byte:,.1f} GB/s"
    if copy_ms >= _MOSTLY * (wait_ms + copy_ms):
        return "copy", f"{grows}, so the driver {now} copies the buffer"
    return (
        "copy-and-wait",
        f"{grows} from a fixed {_ms(wait_ms)} ms, so the driver {now} both waits and copies",
    )


def _ms(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
