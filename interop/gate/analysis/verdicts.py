"""The decision rule: from an estimated change in log FPS to a verdict."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from interop.gate.results.outcomes import Verdict

LEAST_PAIRS = 3
_EARLY_LOOKS = (4, 8, 16)
_LIVE_LOOKS = len(_EARLY_LOOKS) + 1
_PAIRS_FOR_LATER_LOOKS = 32  # each multiple of this that the budget affords spreads the looks further
_INTERVAL_CONFIDENCE, _BOUND_CONFIDENCE = 0.99, 0.95
_LEAST_ERROR = 1e-6
_NORMAL_FREEDOM = 1e6  # at which Student's t is the normal distribution
_LARGEST_LOG_RATIO = 30
# With two or three samples, Student's t allows for noise of any size, and no loss is ever large enough. But the
# truth does not lie more than a factor of two beyond every sample.
_BEYOND_ALL_SAMPLES = math.log(2)
_DRIFTS_IN_WIDEST_MARGIN = 4
# Beside the noise that a pair's own frames show, two processes are taken to differ by this much.
_PROCESS_NOISE = 0.025
_MOST_SCATTER = 1.5  # in multiples of the noise that is expected, up to which that noise explains the pairs
_KNOWN_NOISE_FREEDOM = 8


@dataclass(frozen=True)
class Estimate:
    """Of log(FPS after / FPS before): Student's t about `mean`."""

    mean: float
    error: float
    freedom: float
    widest_margin: float = math.inf

    def margin(self, tail: float) -> float:
        return min(max(self.error, _LEAST_ERROR) * float(stdtrit(self.freedom, 1 - tail)), self.widest_margin)


@dataclass(frozen=True)
class Rule:
    threshold_percent: float
    looks: float  # this one may use the error rates divided by this
    scenes: int

    def interval(self, estimate: Estimate) -> tuple[float, float]:
        """99% for all looks and scenes together."""
        margin = estimate.margin((1 - _INTERVAL_CONFIDENCE) / 2 / self.looks / self.scenes)
        return estimate.mean - margin, estimate.mean + margin

    def bound(self, estimate: Estimate) -> float:
        """From below: 95% for all looks together."""
        return estimate.mean - estimate.margin((1 - _BOUND_CONFIDENCE) / self.looks)

    def verdict(self, estimate: Estimate) -> Verdict:
        change, threshold = percent(estimate.mean), self.threshold_percent
        low, high = map(percent, self.interval(estimate))
        if change < -threshold and high < -threshold / 2:
            return Verdict.REGRESSED
        if change > threshold and low > threshold / 2:
            return Verdict.IMPROVED
        return Verdict.PASS if percent(self.bound(estimate)) > -threshold else Verdict.INCONCLUSIVE


def percent(log_ratio: float) -> float:
    return 100 * math.expm1(min(log_ratio, _LARGEST_LOG_RATIO))


def paired(log_ratios: Sequence[float], errors: Sequence[float] = ()) -> Estimate:
    """From two or more pairs of fresh processes, and the standard error that each pair's own frames show.

    A few pairs say little of their noise, and Student's t is then wide. Where they scatter as their frames
    foretold, the noise is better known than that.
    """
    count, mean = len(log_ratios), float(np.mean(log_ratios))
    scatter = float(np.std(log_ratios, ddof=1))
    farthest = max(abs(each - mean) for each in log_ratios)
    plain = Estimate(mean, scatter / math.sqrt(count), count - 1, farthest + _BEYOND_ALL_SAMPLES)
    if len(errors) < count:
        return plain
    expected = math.sqrt(_PROCESS_NOISE**2 + float(np.mean(np.square(errors))))
    if scatter > _MOST_SCATTER * expected:
        return plain
    error = max(scatter, expected) / math.sqrt(count)
    informed = replace(plain, error=error, freedom=plain.freedom + _KNOWN_NOISE_FREEDOM)
    return min(plain, informed, key=lambda each: each.margin(1 - _INTERVAL_CONFIDENCE))


def apart(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]], drift: float) -> Estimate:
    """Each side is a list of occasions, and each of those the log FPS of its processes."""
    known = drift**2 / 2 * (1 / len(before) + 1 / len(after))
    sampled = [
        (float(np.var(occasion, ddof=1)) / len(occasion) / len(side) ** 2, len(occasion) - 1)
        for side in (before, after)
        for occasion in side
        if len(occasion) > 1
    ]
    variance = known + sum(part for part, _ in sampled)
    uncertainty = sum(part**2 / freedom for part, freedom in sampled)  # Welch and Satterthwaite
    first, second = (float(np.mean([np.mean(occasion) for occasion in side])) for side in (before, after))
    farthest = sum(
        max(abs(value - mean) for occasion in side for value in occasion)
        for side, mean in ((before, first), (after, second))
    )
    widest_margin = farthest + max(_BEYOND_ALL_SAMPLES, _DRIFTS_IN_WIDEST_MARGIN * math.sqrt(known))
    freedom = min(variance**2 / uncertainty, _NORMAL_FREEDOM) if uncertainty else _NORMAL_FREEDOM
    return Estimate(second - first, math.sqrt(variance), freedom, widest_margin)


def early_looks(affordable_pairs: float) -> list[int]:
    """The counts of pairs at which a live comparison may stop. Its last look is when the budget ends."""
    return [count * max(round(affordable_pairs / _PAIRS_FOR_LATER_LOOKS), 1) for count in _EARLY_LOOKS]


def live_rule(threshold_percent: float, pairs: int, scenes: int) -> Rule:
    """Each early look has an equal share of the error rates. The last has all that the earlier ones have left."""
    if pairs % _EARLY_LOOKS[0] == 0:  # it may be an early one
        return Rule(threshold_percent, _LIVE_LOOKS, scenes)
    passed = sum(count < pairs for count in _EARLY_LOOKS)
    return Rule(threshold_percent, _LIVE_LOOKS / (_LIVE_LOOKS - passed), scenes)


def is_settled(verdict: Verdict, change_percent: float, threshold_percent: float) -> bool:
    """At an early look. A pass that may yet turn out to be an improvement is worth more pairs."""
    if verdict == Verdict.PASS:
        return change_percent <= threshold_percent
    return verdict != Verdict.INCONCLUSIVE
