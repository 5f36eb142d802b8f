"""One scene's verdict, from its measurements before and after."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from interop.analysis import causes, doubts, drift, verdicts
from interop.analysis.drift import Measured
from interop.analysis.verdicts import Estimate, Rule, percent
from interop.errors import UsageError
from interop.results.run import Measurement, Workload

LIVE_THRESHOLD_PERCENT = 5
_EMPTY = {"blank": "the picture is blank", "unwritten": "OpenCL wrote nothing to the shared objects"}


@dataclass(frozen=True)
class SceneVerdict:
    scene: str
    verdict: str
    reason: str
    fps_before: float | None = None
    fps_after: float | None = None
    change_percent: float | None = None
    interval_percent: tuple[float, float] | None = None
    rules_out_percent: float | None = None  # a slowdown of more than this
    threshold_percent: float | None = None
    samples: tuple[int, int] = (0, 0)
    cause: causes.Cause | None = None
    remarks: Sequence[str] = ()


def matching(name: str, known: Sequence[str]) -> list[str]:
    """`nbody` also finds `nbody:bodies=512`, and `simplegl` both of the suite's."""
    if (
        found := [name]
        if name in known
        else [each for each in known if each.startswith((f"{name}:", f"{name}-"))]
    ):
        return found
    raise UsageError(f"These runs have no scene {name}. They have {', '.join(known) or 'none'}.")


def judge(
    before: Sequence[Measured],
    after: Sequence[Measured],
    threshold_percent: float | None,
    scenes: int,
    drift_of: Callable[[Measured], drift.Drift] = lambda each: drift.assumed(each[0].environment),
) -> SceneVerdict:
    """Each side is oldest first. Its newest run says whether the scene works, and what its workload is."""
    (old_run, old), (new_run, new) = before[-1], after[-1]
    if settled := without_timing(old, new):
        return settled
    before, after = _repeats(before), _repeats(after)
    count = min(len(old.samples), len(new.samples))
    live = bool(old_run.pairing) and old_run.pairing == new_run.pairing and len(before) == len(after) == 1
    if count < 1 + live:
        return SceneVerdict(new.name, "inconclusive", "measuring ended before it had enough samples")

    remarks = []
    if live:
        logs = [drift.log_fps(each)[:count] for each in (old, new)]
        estimate = verdicts.paired([second - first for first, second in zip(*logs, strict=True)])
        rule = Rule(threshold_percent or LIVE_THRESHOLD_PERCENT, verdicts.LIVE_LOOKS, scenes)
        found, start = list(doubts.when_alternating(estimate, before, after)), statistics.fmean(logs[0])
    else:
        wander = max((drift_of(side[-1]) for side in (before, after)), key=lambda each: each.deviation)
        occasions = drift.occasions(before)
        estimate = verdicts.apart(occasions, drift.occasions(after), wander.deviation)
        rule = Rule(threshold_percent or wander.threshold_percent, 1, scenes)
        found = list(doubts.when_apart(estimate, before, after))
        start = statistics.fmean(map(statistics.fmean, occasions))
        remarks.append(f"runs taken at separate times: {wander}")
        if bool(old_run.pairing) != bool(new_run.pairing):
            remarks.append(
                "only one was measured in turns with another driver, which costs quick scenes some FPS"
            )

    verdict, ruled_out = rule.verdict(estimate), max(-percent(rule.bound(estimate)), 0)
    low, high = map(percent, rule.interval(estimate))
    counts = [sum(len(each.samples) for _, each in side) for side in (before, after)]
    if "one-process" in (*old.notices, *new.notices):
        remarks.append(
            "its samples come from one process, which is weaker evidence than fresh processes give"
        )
    elif min(counts) == 1:
        what = (
            "one log is one sample, however many frames it has" if old_run.source else "a side has one sample"
        )
        remarks.append(f"{what}, so only drift stands for its noise")
    result = SceneVerdict(
        new.name,
        verdict,
        _reason(verdict, rule, estimate, ruled_out, count if live else 0),
        math.exp(start),
        math.exp(start + estimate.mean),
        percent(estimate.mean),
        (low, high),
        ruled_out,
        rule.threshold_percent,
        (counts[0], counts[1]),
        remarks=[*remarks, *(doubt.reason for doubt in found)],
    )
    # A cap on the earlier side alone can only have made a loss look smaller.
    if "capped" in new.notices or ("capped" in old.notices and verdict != "regressed"):
        cap = "a vsync or frame cap set the pace, not the work. Turn it off, or use --display hidden or egl"
        return replace(result, verdict="inconclusive", reason=cap)
    for doubt in found:
        others = {rule.verdict(each) for each in doubt.otherwise}
        if others | {verdict} == {"pass", "improved"}:  # no worse either way
            verdict, result = (
                "pass",
                replace(result, verdict="pass", reason=_reason("pass", rule, estimate, ruled_out, 0)),
            )
        elif verdict == "inconclusive" or others != {verdict}:
            return replace(result, verdict="inconclusive", reason=f"{doubt.reason}. {doubt.advice}")
    if verdict in ("regressed", "improved"):
        change_ms = 1000 * math.exp(-start) * math.expm1(-estimate.mean)
        cause = causes.explain([each for _, each in before], [each for _, each in after], change_ms)
        return replace(result, cause=cause)
    return result


def without_timing(old: Measurement, new: Measurement) -> SceneVerdict | None:
    if failure := _failure(old, new):
        return SceneVerdict(new.name, "broken", failure)
    return SceneVerdict(new.name, "inconclusive", obstacle) if (obstacle := _obstacle(old, new)) else None


def _repeats(side: Sequence[Measured]) -> list[Measured]:
    like = drift.circumstances(side[-1][0]), side[-1][1].workload
    return [
        (run, each)
        for run, each in side
        if each.samples and not each.failed and (drift.circumstances(run), each.workload) == like
    ]


def _failure(old: Measurement, new: Measurement) -> str:
    if new.failed:
        return f"{new.status}: {new.detail}"
    gone = [text for notice, text in _EMPTY.items() if notice in new.notices and notice not in old.notices]
    return f"the work did not really run: {' and '.join(gone)}" if gone else ""


def _obstacle(old: Measurement, new: Measurement) -> str:
    if old.workload != new.workload:
        first, second = flat(old.workload), flat(new.workload)
        changed = [
            f"{key} {first.get(key)} and {second.get(key)}"
            for key in first | second
            if first.get(key) != second.get(key)
        ]
        return f"the workloads differ ({'; '.join(changed)}). Measure both with one workload"
    if set(_EMPTY) <= set(old.notices):
        return f"the work did not really run in the earlier run: {' and '.join(_EMPTY.values())}"
    return ""


def flat(workload: Workload) -> dict[str, object]:
    fields = msgspec.structs.asdict(workload)
    return fields.pop("parameters") | fields


def _reason(verdict: str, rule: Rule, estimate: Estimate, ruled_out: float, pairs: int) -> str:
    change, threshold = percent(estimate.mean), f"the threshold of {rule.threshold_percent:g}%"
    rules_out = (
        f"a slowdown of more than {ruled_out:.1f}% is ruled out" if ruled_out else "any slowdown is ruled out"
    )
    if verdict in ("regressed", "improved"):
        return f"FPS {'fell' if change < 0 else 'rose'} by {abs(change):.1f}%, past {threshold}; {rules_out}"
    if verdict == "pass":
        return f"{rules_out}, within {threshold}"
    if not pairs:
        advice = "Repeat both runs at other times, or compare the drivers live"
    elif more := next((times for times in (2, 4, 8) if _would_settle(rule, estimate, pairs, times)), 0):
        advice = f"About {more}× the --budget should settle it"
    else:
        advice = "The change is too near the threshold, or the noise too great: try a quieter machine"
    return f"FPS changed by {change:+.1f}%; {rules_out}, which is not enough for {threshold}. {advice}"


def _would_settle(rule: Rule, estimate: Estimate, pairs: int, times: int) -> bool:
    return (
        rule.verdict(Estimate(estimate.mean, estimate.error / math.sqrt(times), pairs * times - 1))
        != "inconclusive"
    )
