"""The change in a scene's mean FPS, and the verdict on it."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from interop.gate.analysis import confounders, same_steps, verdicts, wording
from interop.gate.analysis.confounders import Confounder
from interop.gate.analysis.drift import Drift, Measured, log_fps, occasions
from interop.gate.analysis.verdicts import Estimate, Rule, percent
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Environment, Measurement

_MIN_PAIRS = 2
_OTHER_SCENE_PERCENT = 5  # of a picture
_BUDGET_MULTIPLES = (2, 4, 8)


@dataclass(frozen=True)
class Speed:
    before: Sequence[Measurement]  # the repeats of each side, oldest first
    after: Sequence[Measurement]
    fps_before: float
    estimate: Estimate
    rule: Rule
    confounders: Sequence[Confounder]
    drift: Drift | None = None  # None if the samples were taken in turns
    is_imported: bool = False  # then no two samples need hold the same frames
    is_half_live: bool = False  # only one side took turns with another driver
    basis: same_steps.Basis = same_steps.AS_MEASURED

    @property
    def fps_after(self) -> float:
        return self.fps_before * math.exp(self.estimate.mean)

    @property
    def change_percent(self) -> float:
        return percent(self.estimate.mean)

    @property
    def interval_percent(self) -> tuple[float, float]:
        low, high = self.rule.interval(self.estimate)
        return percent(low), percent(high)

    @property
    def rules_out_percent(self) -> float:
        return max(-percent(self.rule.bound(self.estimate)), 0)

    @property
    def sample_counts(self) -> tuple[int, int]:
        before, after = (sum(len(repeat.samples) for repeat in side) for side in (self.before, self.after))
        return before, after

    @property
    def is_capped(self) -> bool:
        """Return whether a frame cap hides the truth. One on the earlier side can only make a loss look smaller."""
        was_capped, is_capped = (Notice.CAPPED in side[-1].notices for side in (self.before, self.after))
        return is_capped or (was_capped and self.rule.verdict(self.estimate) != Verdict.REGRESSED)

    @cached_property
    def decisive_confounder(self) -> Confounder | None:
        """Return the first confounder without which the verdict might have been another."""
        for confounder in self.confounders:
            possible = {self.rule.verdict(estimate) for estimate in (self.estimate, *confounder.alternatives)}
            if possible != {Verdict.REGRESSED} and not all(verdict.is_good for verdict in possible):
                return confounder
        return None

    @cached_property
    def verdict(self) -> Verdict:
        if self.is_capped or self.decisive_confounder:
            return Verdict.INCONCLUSIVE
        alternatives = [estimate for confounder in self.confounders for estimate in confounder.alternatives]
        if Verdict.PASS in map(self.rule.verdict, alternatives):  # a gain may be the confounder's
            return Verdict.PASS
        return self.rule.verdict(self.estimate)

    @property
    def reason(self) -> str:
        change, threshold = self.change_percent, f"the threshold of {self.rule.threshold_percent:g}%"
        interval = f"99% interval {wording.interval(self.interval_percent)}"
        speed = wording.terms_of(self.before[-1]).went(self.fps_before, self.fps_after)
        if self.verdict == Verdict.PASS:
            return f"{speed} changed by {change:+.1f}%, and a slowdown past {threshold} is ruled out"
        if self.verdict != Verdict.INCONCLUSIVE:
            return f"{speed} {'fell' if change < 0 else 'rose'} by {abs(change):.1f}% ({interval}), past {threshold}"
        return (
            f"{speed} changed by {change:+.1f}% ({interval}), so a slowdown past {threshold} is neither shown nor "
            f"ruled out. {self._advice()}"
        )

    def _advice(self) -> str:
        if self.drift:
            return "Repeat both runs at other times, or compare the drivers live"
        for times in _BUDGET_MULTIPLES:
            error, pairs = self.estimate.error / math.sqrt(times), min(self.sample_counts) * times
            if self.rule.verdict(Estimate(self.estimate.mean, error, pairs - 1)) != Verdict.INCONCLUSIVE:
                return f"About {times}× the --budget should settle it"
        return "The change is too near the threshold, or the noise too great: try a quieter machine"

    def remarks(self) -> Iterator[str]:
        if self.drift:
            yield f"the runs were taken at separate times, and {self.drift}"
        if self.is_half_live:
            yield "only one was measured in turns with another driver, which costs quick work some speed"
        if Notice.ONE_PROCESS in (*self.before[-1].notices, *self.after[-1].notices):
            yield "its samples come from one process, which is weaker evidence than fresh processes give"
        elif min(self.sample_counts) == 1 and self.is_imported:
            yield "one log is one sample, however many frames it has, so its own noise is unknown"
        elif min(self.sample_counts) == 1:
            yield "a side has one sample, so its own noise is unknown"
        if self.verdict == Verdict.PASS and self.interval_percent[0] < -self.rule.threshold_percent:
            yield "a pass needs 95% confidence, so the wider 99% interval can reach past the threshold"
        yield from (confounder.reason for confounder in self.confounders)


def from_pairs(
    old: Measurement, new: Measurement, environment: Environment, threshold_percent: float, scenes: int
) -> Speed | None:
    """Compare samples that were taken in turns. Too few pairs give None."""
    basis = same_steps.of([old], [new])
    (old,), (new,) = basis.before, basis.after
    pairs = list(zip(log_fps(old), log_fps(new), strict=False))
    if len(pairs) < _MIN_PAIRS:
        return None
    errors = [sample.pair_error for sample in new.samples if sample.pair_error is not None]
    if max(old.picture_spread_percent or 0, new.picture_spread_percent or 0) > _OTHER_SCENE_PERCENT:
        errors = []  # each process draws another scene, so its own frames say nothing of the noise between them
    estimate = verdicts.paired([after - before for before, after in pairs], errors)
    fps_before = math.exp(statistics.fmean(before for before, _ in pairs))
    rule = verdicts.live_rule(threshold_percent, len(pairs), scenes)
    found = confounders.of_pairs(estimate, [old, new], environment)
    return Speed([old], [new], fps_before, estimate, rule, list(found), basis=basis)


def from_separate_runs(
    before: Sequence[Measured], after: Sequence[Measured], drift: Drift, rule: Rule
) -> Speed:
    (old_run, _), (new_run, _) = before[-1], after[-1]
    basis = same_steps.of([repeat for _, repeat in before], [repeat for _, repeat in after])
    before = [(run, repeat) for (run, _), repeat in zip(before, basis.before, strict=True)]
    after = [(run, repeat) for (run, _), repeat in zip(after, basis.after, strict=True)]
    estimate = verdicts.unpaired(occasions(before), occasions(after), drift.deviation)
    return Speed(
        basis.before,
        basis.after,
        math.exp(statistics.fmean(map(statistics.fmean, occasions(before)))),
        estimate,
        rule,
        list(confounders.of_separate_runs(estimate, before, after)),
        drift,
        is_imported=bool(old_run.source),
        is_half_live=bool(old_run.pairing) != bool(new_run.pairing),
        basis=basis,
    )
