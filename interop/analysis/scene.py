"""One scene's verdict, from its measurements before and after."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec

from interop.analysis import causes, confounders, drift, verdicts
from interop.analysis.confounders import Confounder
from interop.analysis.drift import Measured
from interop.analysis.verdicts import Estimate, Rule, percent
from interop.errors import UsageError
from interop.results.outcomes import Notice, Verdict
from interop.results.run import Environment, Measurement, Workload

LIVE_THRESHOLD_PERCENT = 5
_EMPTY = {
    Notice.BLANK: "the picture is blank",
    Notice.UNWRITTEN: "OpenCL wrote nothing to the shared objects",
}
_CAPPED = "a vsync or frame cap set the pace, not the work. Turn it off, or use --display hidden or egl"
_BUDGET_MULTIPLES = (2, 4, 8)


@dataclass(frozen=True)
class SceneVerdict:
    scene: str
    verdict: Verdict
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


@dataclass(frozen=True)
class Evidence:
    """All that a verdict on speed rests on."""

    estimate: Estimate
    rule: Rule
    log_fps_before: float
    confounders: Sequence[Confounder]
    was_capped: bool
    is_capped: bool
    pairs: int = 0  # of a live comparison
    remarks: Sequence[str] = ()

    @property
    def verdict(self) -> Verdict:
        if self.objection:
            return Verdict.INCONCLUSIVE
        possible = {self.rule.verdict(each) for found in self.confounders for each in found.otherwise}
        return Verdict.PASS if Verdict.PASS in possible else self.rule.verdict(self.estimate)

    @property
    def objection(self) -> str:
        """Why the estimate cannot be taken at its word, if it cannot."""
        plain = self.rule.verdict(self.estimate)
        # A cap on the earlier side alone can only have made a loss look smaller.
        if self.is_capped or (self.was_capped and plain != Verdict.REGRESSED):
            return _CAPPED
        for confounder in self.confounders:
            possible = {plain, *map(self.rule.verdict, confounder.otherwise)}
            if possible != {Verdict.REGRESSED} and not all(each.is_good for each in possible):
                return f"{confounder.reason}. {confounder.advice}"
        return ""

    @property
    def interval_percent(self) -> tuple[float, float]:
        low, high = self.rule.interval(self.estimate)
        return percent(low), percent(high)

    @property
    def rules_out_percent(self) -> float:
        return max(-percent(self.rule.bound(self.estimate)), 0)


def from_pairs(old: Measurement, new: Measurement, environment: Environment, rule: Rule) -> Evidence:
    """For samples that were taken in turns."""
    pairs = list(zip(drift.log_fps(old), drift.log_fps(new), strict=False))
    estimate = verdicts.paired([after - before for before, after in pairs])
    return Evidence(
        estimate,
        rule,
        statistics.fmean(before for before, _ in pairs),
        list(confounders.when_alternating(estimate, [old, new], environment)),
        was_capped=Notice.CAPPED in old.notices,
        is_capped=Notice.CAPPED in new.notices,
        pairs=len(pairs),
    )


def _from_separate_runs(
    before: Sequence[Measured], after: Sequence[Measured], wander: drift.Drift, rule: Rule
) -> Evidence:
    (old_run, old), (new_run, new) = before[-1], after[-1]
    occasions = drift.occasions(before)
    estimate = verdicts.apart(occasions, drift.occasions(after), wander.deviation)
    remarks = [f"the runs were taken at separate times, and {wander}"]
    if bool(old_run.pairing) != bool(new_run.pairing):
        remarks.append(
            "only one was measured in turns with another driver, which costs quick scenes some FPS"
        )
    return Evidence(
        estimate,
        rule,
        statistics.fmean(map(statistics.fmean, occasions)),
        list(confounders.when_apart(estimate, before, after)),
        was_capped=Notice.CAPPED in old.notices,
        is_capped=Notice.CAPPED in new.notices,
        remarks=remarks,
    )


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
    is_live = bool(old_run.pairing) and old_run.pairing == new_run.pairing and len(before) == len(after) == 1
    if min(len(old.samples), len(new.samples)) < (2 if is_live else 1):
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, "measuring ended before it had enough samples")

    if is_live:
        rule = Rule(threshold_percent or LIVE_THRESHOLD_PERCENT, verdicts.LIVE_LOOKS, scenes)
        evidence = from_pairs(old, new, new_run.environment, rule)
    else:
        wander = max(drift_of(before[-1]), drift_of(after[-1]), key=lambda each: each.deviation)
        rule = Rule(threshold_percent or wander.threshold_percent, 1, scenes)
        evidence = _from_separate_runs(before, after, wander, rule)

    fps_before = math.exp(evidence.log_fps_before)
    fps_after = fps_before * math.exp(evidence.estimate.mean)
    cause = None
    if evidence.verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
        change_ms = 1000 / fps_after - 1000 / fps_before
        cause = causes.explain([each for _, each in before], [each for _, each in after], change_ms)
    return SceneVerdict(
        new.name,
        evidence.verdict,
        evidence.objection or _reason(evidence),
        fps_before,
        fps_after,
        percent(evidence.estimate.mean),
        evidence.interval_percent,
        evidence.rules_out_percent,
        rule.threshold_percent,
        (_sample_count(before), _sample_count(after)),
        cause,
        _remarks(evidence, before, after),
    )


def without_timing(old: Measurement, new: Measurement) -> SceneVerdict | None:
    """The verdict, if no FPS could change it."""
    if new.failed:
        return SceneVerdict(new.name, Verdict.BROKEN, f"{new.status}: {new.detail}")
    if gone := [
        text for notice, text in _EMPTY.items() if notice in new.notices and notice not in old.notices
    ]:
        return SceneVerdict(new.name, Verdict.BROKEN, f"the work did not really run: {' and '.join(gone)}")
    if old.workload != new.workload:
        first, second = flat(old.workload), flat(new.workload)
        changed = "; ".join(
            f"{key} {first.get(key)} and {second.get(key)}"
            for key in first | second
            if first.get(key) != second.get(key)
        )
        reason = f"the workloads differ ({changed}). Measure both with one workload"
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, reason)
    if set(_EMPTY) <= set(old.notices):
        reason = f"the work did not really run in the earlier run: {' and '.join(_EMPTY.values())}"
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, reason)
    return None


def matching(name: str, known: Sequence[str]) -> list[str]:
    """`nbody` also finds `nbody:bodies=512`, and `simplegl` both of the suite's."""
    if name in known:
        return [name]
    if found := [each for each in known if each.startswith((f"{name}:", f"{name}-"))]:
        return found
    raise UsageError(f"These runs have no scene {name}. They have {', '.join(known) or 'none'}.")


def flat(workload: Workload) -> dict[str, object]:
    fields = msgspec.structs.asdict(workload)
    return fields.pop("parameters") | fields


def _repeats(side: Sequence[Measured]) -> list[Measured]:
    like = drift.circumstances(side[-1][0]), side[-1][1].workload
    return [
        (run, each)
        for run, each in side
        if each.samples and not each.failed and (drift.circumstances(run), each.workload) == like
    ]


def _sample_count(side: Sequence[Measured]) -> int:
    return sum(len(each.samples) for _, each in side)


def _remarks(evidence: Evidence, before: Sequence[Measured], after: Sequence[Measured]) -> list[str]:
    (old_run, old), (_, new) = before[-1], after[-1]
    remarks = list(evidence.remarks)
    if Notice.ONE_PROCESS in (*old.notices, *new.notices):
        remarks.append(
            "its samples come from one process, which is weaker evidence than fresh processes give"
        )
    elif min(_sample_count(before), _sample_count(after)) == 1:
        what = (
            "one log is one sample, however many frames it has" if old_run.source else "a side has one sample"
        )
        remarks.append(f"{what}, so its own noise is unknown")
    if evidence.verdict == Verdict.PASS and evidence.interval_percent[0] < -evidence.rule.threshold_percent:
        remarks.append("a pass needs 95% confidence, so the wider 99% interval can reach past the threshold")
    return [*remarks, *(confounder.reason for confounder in evidence.confounders)]


def _reason(evidence: Evidence) -> str:
    change, threshold = (
        percent(evidence.estimate.mean),
        f"the threshold of {evidence.rule.threshold_percent:g}%",
    )
    low, high = evidence.interval_percent
    interval = f"99% interval {low:+.1f}% to {high:+.1f}%"
    if evidence.verdict == Verdict.REGRESSED:
        return f"FPS fell by {-change:.1f}% ({interval}), past {threshold}"
    if evidence.verdict == Verdict.IMPROVED:
        return f"FPS rose by {change:.1f}% ({interval}), past {threshold}"
    if evidence.verdict == Verdict.PASS:
        return f"FPS changed by {change:+.1f}%, and a slowdown past {threshold} is ruled out"
    return (
        f"FPS changed by {change:+.1f}% ({interval}), so a slowdown past {threshold} is neither shown nor ruled out. "
        f"{_advice(evidence)}"
    )


def _advice(evidence: Evidence) -> str:
    if not evidence.pairs:
        return "Repeat both runs at other times, or compare the drivers live"
    for times in _BUDGET_MULTIPLES:
        error, freedom = evidence.estimate.error / math.sqrt(times), evidence.pairs * times - 1
        if evidence.rule.verdict(Estimate(evidence.estimate.mean, error, freedom)) != Verdict.INCONCLUSIVE:
            return f"About {times}× the --budget should settle it"
    return "The change is too near the threshold, or the noise too great: try a quieter machine"
