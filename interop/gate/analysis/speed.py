"""The evidence on a scene's mean FPS, and what it shows."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.analysis import confounders, drift, verdicts
from interop.gate.analysis.confounders import Confounder
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.verdicts import Estimate, Rule, percent
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Environment, Measurement

_CAPPED = "a vsync or frame cap set the pace, not the work. Turn it off, and measure again"
_BUDGET_MULTIPLES = (2, 4, 8)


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
    drift: float | None = None  # between separate runs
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


def from_pairs(
    old: Measurement, new: Measurement, environment: Environment, threshold_percent: float, scenes: int
) -> Evidence:
    """For samples that were taken in turns."""
    pairs = list(zip(drift.log_fps(old), drift.log_fps(new), strict=False))
    errors = [each.pair_error for each in new.samples if each.pair_error is not None]
    estimate = verdicts.paired([after - before for before, after in pairs], errors)
    rule = verdicts.live_rule(threshold_percent, len(pairs), scenes)
    return Evidence(
        estimate,
        rule,
        statistics.fmean(before for before, _ in pairs),
        list(confounders.when_alternating(estimate, [old, new], environment)),
        was_capped=Notice.CAPPED in old.notices,
        is_capped=Notice.CAPPED in new.notices,
        pairs=len(pairs),
    )


def from_separate_runs(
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
        drift=wander.deviation,
        remarks=remarks,
    )


def reason(evidence: Evidence) -> str:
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
