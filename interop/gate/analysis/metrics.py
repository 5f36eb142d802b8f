"""What is judged beside mean FPS: the 1% low, the first frame, the build from a cold cache, and memory."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interop.gate.analysis import hitches
from interop.gate.analysis.criteria import MetricName
from interop.gate.analysis.speed import Speed
from interop.gate.analysis.verdicts import Estimate, Objection, Rule, percent
from interop.gate.analysis.wording import interval, number
from interop.gate.results.outcomes import Unit, Verdict
from interop.gate.results.run import Measurement

# A few samples say little of their own noise. So an assumed noise is counted in, as this many samples more.
_ASSUMED_SAMPLES = 8
_MIN_LOW_ERROR, _UNKNOWN_LOW_ERROR = 0.07, 0.2  # of the log of one side's 1% low
_LOW_DEGREES_OF_FREEDOM = 20
_MIN_PROCESSES_TO_EXCUSE_A_STALL = 3
_HITCH_P_VALUE = 0.004  # for all looks and scenes together


@dataclass(frozen=True)
class Definition:
    title: str
    unit: str
    notable_percent: float  # the change that is reported as one, where no limit is given
    drift_factor: float  # how far it moves between separate runs, in multiples of the drift of FPS
    min_drift: float
    noise: float = 0  # assumed, of the log of one process's value


DEFINITIONS = {
    MetricName.LOW_1: Definition("1% low", "FPS", 50, drift_factor=2.5, min_drift=0.15),
    MetricName.FIRST_FRAME: Definition("first frame", "ms", 50, drift_factor=1.5, min_drift=0.1, noise=0.1),
    MetricName.BUILD: Definition("cold build", "ms", 50, drift_factor=1.5, min_drift=0.1, noise=0.1),
    MetricName.MEMORY: Definition("peak memory", "MiB", 20, drift_factor=0, min_drift=0.02, noise=0.015),
}


@dataclass(frozen=True)
class Metric:
    name: MetricName
    before: float
    after: float
    unit: str
    change_percent: float
    interval_percent: tuple[float, float]
    verdict: Verdict
    limit_percent: float | None  # if it is gated

    @property
    def worse_sign(self) -> int:
        """Return the sign of a change for the worse. The 1% low is a rate, and the others are costs."""
        return -1 if self.name == MetricName.LOW_1 else 1

    @property
    def may_be_past_limit(self) -> bool:
        """Return whether it looks worse than its limit, so that more samples could show that it is."""
        if self.limit_percent is None or self.verdict != Verdict.INCONCLUSIVE:
            return False
        return self.worse_sign * self.change_percent > self.limit_percent

    def __str__(self) -> str:
        return (
            f"the {DEFINITIONS[self.name].title} went from {number(self.before)} to {number(self.after)} "
            f"{self.unit}, {self.change_percent:+.1f}% (99% interval {interval(self.interval_percent)})"
        )


@dataclass(frozen=True)
class Assessment:
    metrics: Sequence[Metric] = ()
    objections: Sequence[Objection] = ()
    remarks: Sequence[str] = ()
    hitch_ms: float | None = None  # if new hitches recur, the length from which a frame is one


def values(name: MetricName, repeats: Sequence[Measurement]) -> list[float]:
    """Return the metric's value in each process that has it. The 1% low has one value for each run."""
    if name == MetricName.MEMORY:
        repeats = [repeat for repeat in repeats if repeat.memory_version == repeats[-1].memory_version]
    if name in (MetricName.LOW_1, MetricName.FIRST_FRAME):
        repeats = [repeat for repeat in repeats if repeat.workload.unit == Unit.FRAMES]
    samples = [sample for repeat in repeats for sample in repeat.samples]
    found = {
        MetricName.LOW_1: (repeat.summary and repeat.summary.low_1_mean_fps for repeat in repeats),
        MetricName.FIRST_FRAME: (sample.start_ms for sample in samples),
        MetricName.BUILD: (sample.cold_build_ms for sample in samples),
        MetricName.MEMORY: ((sample.memory_bytes or 0) / 2**20 for sample in samples),
    }
    return [value for value in found[name] if value]


def judge(speed: Speed, limits_percent: Mapping[MetricName, float]) -> Assessment:
    """Judge each metric against its limit. The 1% low has one by default, against new hitches."""
    rule = replace(speed.rule, scenes=speed.rule.scenes * len({MetricName.LOW_1, *limits_percent}))
    metrics, objections, remarks, hitch_ms = [], [], [], None
    for name in MetricName:
        limit, metric = limits_percent.get(name), None
        if values(name, speed.before) and values(name, speed.after):
            if name == MetricName.LOW_1:
                metric, hitch_ms = _low_1(speed, rule, limit)
            else:
                metric = _cost(name, speed, rule, limit)
        if metric is None:
            if limit:
                reason = f"--limit {name} cannot be judged, since {_why_unknown(name, speed)}"
                objections.append(Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True))
            continue
        # Samples that were taken in turns bear the same load, and no load changes memory.
        if speed.drift and speed.confounders and name != MetricName.MEMORY and metric.verdict != Verdict.PASS:
            metric = replace(metric, verdict=Verdict.INCONCLUSIVE)
        metrics.append(metric)

        if metric.verdict.is_good:
            continue
        is_gated = limit or (name == MetricName.LOW_1 and hitch_ms)
        if not is_gated and metric.may_be_past_limit and _is_one_stall(metric, speed):
            remarks.append(f"{metric}, through one stall that the other processes did not repeat")
        elif is_gated or metric.may_be_past_limit:
            past = f"past the limit of {metric.limit_percent:g}%"
            if metric.verdict == Verdict.INCONCLUSIVE:
                past = f"so a change {past} is neither shown nor ruled out"
            objections.append(Objection(metric.verdict, f"{metric}, {past}"))
        elif metric.verdict == Verdict.REGRESSED and name != MetricName.LOW_1:
            remarks.append(f"{metric}. To gate it, give --limit {name}=PERCENT")
    return Assessment(metrics, objections, remarks, hitch_ms)


def _why_unknown(name: MetricName, speed: Speed) -> str:
    for side, repeats in (("earlier", speed.before), ("later", speed.after)):
        if not values(name, repeats):
            return f"the {side} run has no {DEFINITIONS[name].title}"
    return "an earlier release measured one side's in another way. Measure it again, or accept the baseline again"


def _is_one_stall(low_1: Metric, speed: Speed) -> bool:
    """Return whether a single frame took the 1% low past its limit, where several processes drew the same frames."""
    _, processes = speed.sample_counts
    if (
        speed.is_imported
        or processes < _MIN_PROCESSES_TO_EXCUSE_A_STALL
        or not hitches.has_frames(speed.after)
    ):
        return False
    without = low_1.after * hitches.gain_without_longest(speed.after)
    return percent(math.log(without / low_1.before)) >= -DEFINITIONS[MetricName.LOW_1].notable_percent


def _drift(definition: Definition, speed: Speed) -> float:
    return max(definition.drift_factor * speed.drift.deviation, definition.min_drift) if speed.drift else 0


def _cost(name: MetricName, speed: Speed, rule: Rule, limit_percent: float | None) -> Metric | None:
    """Judge a time or a size. Return None if the two sides' values do not mean the same."""
    definition = DEFINITIONS[name]
    old, new = (np.log(values(name, side)) for side in (speed.before, speed.after))
    squares = _ASSUMED_SAMPLES * definition.noise**2 + len(old) * old.var() + len(new) * new.var()
    degrees_of_freedom = _ASSUMED_SAMPLES + len(old) + len(new) - 2
    variance = squares / degrees_of_freedom * (1 / len(old) + 1 / len(new)) + _drift(definition, speed) ** 2
    # The rule is for rates, and a time that grows by half is a rate that falls by a third.
    rate = Estimate(float(old.mean() - new.mean()), math.sqrt(variance), degrees_of_freedom)
    growth_percent = limit_percent or definition.notable_percent
    rule = replace(rule, threshold_percent=100 * growth_percent / (100 + growth_percent))
    (low, high), verdict = rule.interval(rate), rule.verdict(rate)

    # Version 1 is a lower bound of version 2, so it can show that memory did not grow, but not that it did.
    old_version, new_version = speed.before[-1].memory_version, speed.after[-1].memory_version
    is_sound = old_version == new_version or (old_version < new_version and verdict.is_good)
    if name == MetricName.MEMORY and not is_sound:
        return None
    before, after, bounds = math.exp(old.mean()), math.exp(new.mean()), (percent(-high), percent(-low))
    return Metric(name, before, after, definition.unit, percent(-rate.mean), bounds, verdict, limit_percent)


def _low_1(speed: Speed, rule: Rule, limit_percent: float | None) -> tuple[Metric, float | None]:
    """Judge the 1% low. If recurring hitches took it past its limit, also return the length that makes a hitch."""
    name, sides = MetricName.LOW_1, (speed.before, speed.after)
    definition = DEFINITIONS[name]
    old, new = (statistics.geometric_mean(values(name, side)) for side in sides)
    errors = [max(hitches.log_low_error(side), _MIN_LOW_ERROR) for side in sides]
    if not all(map(hitches.has_frames, sides)):
        errors.append(_UNKNOWN_LOW_ERROR)
    error = math.hypot(*errors, _drift(definition, speed))
    estimate = Estimate(math.log(new / old), error, _LOW_DEGREES_OF_FREEDOM)
    limit = limit_percent or definition.notable_percent
    rule = replace(rule, threshold_percent=limit)
    low, high = map(percent, rule.interval(estimate))
    change = percent(estimate.mean)
    metric = Metric(name, old, new, definition.unit, change, (low, high), rule.verdict(estimate), limit)
    if change >= -limit:
        return metric, None

    # Where all frames got slower, the slowest did too. Without a --limit, that is left to the threshold of FPS.
    slowdown = (
        1 if limit_percent else max(hitches.median_ms(speed.after) / hitches.median_ms(speed.before), 1)
    )
    long_frames = hitches.long_frames(*sides, slow_ms=slowdown * 1000 / old, times=100 / (100 - limit))
    if hitches.has_frames(speed.after) and not (long_frames.count or limit_percent):
        return replace(metric, limit_percent=None), None
    if long_frames.p_value < _HITCH_P_VALUE / rule.looks / rule.scenes:
        return metric, long_frames.longer_than_ms
    return replace(metric, verdict=Verdict.INCONCLUSIVE), None
