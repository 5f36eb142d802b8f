"""The decision rule: from an estimated change in log FPS to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from interop.gate.results.outcomes import Verdict

MIN_PAIRS = 3
_EARLY_LOOKS = (4, 8, 16)
_LIVE_LOOKS = len(_EARLY_LOOKS) + 1
_PAIRS_FOR_LATER_LOOKS = 32  # each multiple of this that the budget affords spreads the looks further
_INTERVAL_CONFIDENCE, _BOUND_CONFIDENCE = 0.99, 0.95
_MIN_ERROR = 1e-6
_NORMAL_DEGREES = 1e6  # of freedom, at which Student's t is the normal distribution
_LARGEST_LOG_RATIO = 30
# With two or three samples, Student's t allows for noise of any size, and no loss is ever large enough. But the
# truth does not lie more than a factor of two beyond every sample.
_BEYOND_ALL_SAMPLES = math.log(2)
_DRIFTS_IN_WIDEST_MARGIN = 4
# Beside the noise that a pair's own frames show, two processes are taken to differ by this much.
_PROCESS_NOISE = 0.025
_MAX_SCATTER = 1.5  # in multiples of the noise that is expected, up to which that noise explains the pairs
_KNOWN_NOISE_DEGREES = 8  # of freedom, which that knowledge is worth


@dataclass(frozen=True)
class Objection:
    """A reason why a verdict cannot be `pass` or `improved`."""

    verdict: Verdict
    reason: str
    is_unmeasured: bool = False  # something was not compared at all, so noise is not to blame


@dataclass(frozen=True)
class Estimate:
    """An estimate of log(FPS after / FPS before), as Student's t about `mean`."""

    mean: float
    error: float
    degrees_of_freedom: float
    widest_margin: float = math.inf

    def margin(self, tail: float) -> float:
        quantile = float(stdtrit(self.degrees_of_freedom, 1 - tail))
        return min(max(self.error, _MIN_ERROR) * quantile, self.widest_margin)


@dataclass(frozen=True)
class Rule:
    threshold_percent: float
    looks: float  # the error rates are divided by this, since the samples are looked at more than once
    scenes: int

    def interval(self, estimate: Estimate) -> tuple[float, float]:
        """Return the interval that holds at 99% for all looks and scenes together."""
        margin = estimate.margin((1 - _INTERVAL_CONFIDENCE) / 2 / self.looks / self.scenes)
        return estimate.mean - margin, estimate.mean + margin

    def bound(self, estimate: Estimate) -> float:
        """Return the lower bound that holds at 95% for all looks together."""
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
    """Estimate from two or more pairs of processes, and the standard error that each pair's own frames show.

    A few pairs say little of their noise, and Student's t is then wide. Where they scatter as their frames
    predict, the noise is better known than that.
    """
    count, mean = len(log_ratios), float(np.mean(log_ratios))
    scatter = float(np.std(log_ratios, ddof=1))
    farthest = max(abs(ratio - mean) for ratio in log_ratios)
    plain = Estimate(mean, scatter / math.sqrt(count), count - 1, farthest + _BEYOND_ALL_SAMPLES)
    if len(errors) < count:
        return plain
    expected = math.sqrt(_PROCESS_NOISE**2 + float(np.mean(np.square(errors))))
    if scatter > _MAX_SCATTER * expected:
        return plain
    error = max(scatter, expected) / math.sqrt(count)
    informed = replace(plain, error=error, degrees_of_freedom=count - 1 + _KNOWN_NOISE_DEGREES)
    return min(plain, informed, key=lambda estimate: estimate.margin(1 - _INTERVAL_CONFIDENCE))


def unpaired(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]], drift: float) -> Estimate:
    """Estimate from separate runs. Each side is a list of occasions, and each occasion its processes' log FPS."""
    known = drift**2 / 2 * (1 / len(before) + 1 / len(after))
    sampled = [
        (float(np.var(occasion, ddof=1)) / len(occasion) / len(side) ** 2, len(occasion) - 1)
        for side in (before, after)
        for occasion in side
        if len(occasion) > 1
    ]
    variance = known + sum(part for part, _ in sampled)
    uncertainty = sum(part**2 / degrees for part, degrees in sampled)  # Welch and Satterthwaite
    first, second = (float(np.mean([np.mean(occasion) for occasion in side])) for side in (before, after))
    farthest = sum(
        max(abs(value - mean) for occasion in side for value in occasion)
        for side, mean in ((before, first), (after, second))
    )
    widest_margin = farthest + max(_BEYOND_ALL_SAMPLES, _DRIFTS_IN_WIDEST_MARGIN * math.sqrt(known))
    degrees = min(variance**2 / uncertainty, _NORMAL_DEGREES) if uncertainty else _NORMAL_DEGREES
    return Estimate(second - first, math.sqrt(variance), degrees, widest_margin)


def early_looks(affordable_pairs: float) -> list[int]:
    """Return the counts of pairs at which a live comparison may stop. Its last look is when the budget ends."""
    return [count * max(round(affordable_pairs / _PAIRS_FOR_LATER_LOOKS), 1) for count in _EARLY_LOOKS]


def live_rule(threshold_percent: float, pairs: int, scenes: int) -> Rule:
    """Return this look's rule. Each early look has an equal share of the error rates, and the last has the rest."""
    if pairs % _EARLY_LOOKS[0] == 0:  # it may be an early one
        return Rule(threshold_percent, _LIVE_LOOKS, scenes)
    passed = sum(count < pairs for count in _EARLY_LOOKS)
    return Rule(threshold_percent, _LIVE_LOOKS / (_LIVE_LOOKS - passed), scenes)


def is_settled(verdict: Verdict, change_percent: float, threshold_percent: float) -> bool:
    """Return whether to stop at an early look. A pass that may yet be an improvement is worth more pairs."""
    if verdict == Verdict.PASS:
        return change_percent <= threshold_percent
    return verdict != Verdict.INCONCLUSIVE
