"""What is judged beside mean FPS: the 1% low, the first frame, the build from a cold cache, and memory."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interop.gate.analysis import hitches
from interop.gate.analysis.criteria import MetricName
from interop.gate.analysis.verdicts import Estimate, Rule, percent
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Measurement, Sample

# A few samples say little of their own noise. So an assumed noise is counted in, as this many samples more.
_ASSUMED_SAMPLES = 8
_LEAST_LOW_ERROR, _UNKNOWN_LOW_ERROR = 0.07, 0.2  # of one side's log
_LOW_FREEDOM = 20
_LEAST_PROCESSES_FOR_A_STALL = 3
_HITCH_CHANCE = 0.004  # of a false alarm, for all looks and scenes together


@dataclass(frozen=True)
class Kind:
    title: str
    unit: str
    reported_percent: float  # a change of this size is called one, where no limit is given
    noise: float = 0  # assumed, of the log of one process's figure
    drifts: float = 0  # how far it moves between separate runs, in multiples of FPS's drift
    least_drift: float = 0
    of_sample: Callable[[Sample], float | None] = lambda sample: None


KINDS = {
    MetricName.LOW_1: Kind("1% low", "FPS", 50, drifts=2.5, least_drift=0.15),
    MetricName.FIRST_FRAME: Kind("first frame", "ms", 50, 0.1, 1.5, 0.1, lambda each: each.start_ms),
    MetricName.BUILD: Kind("cold build", "ms", 50, 0.1, 1.5, 0.1, lambda each: each.cold_build_ms),
    MetricName.MEMORY: Kind(
        "peak memory", "MiB", 20, 0.015, 0, 0.02, lambda each: each.memory_bytes and each.memory_bytes / 2**20
    ),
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
    def may_be_past_limit(self) -> bool:
        """It looks worse than its limit, and more samples could show it."""
        if self.limit_percent is None or self.verdict != Verdict.INCONCLUSIVE:
            return False
        worse_percent = -self.change_percent if self.name == MetricName.LOW_1 else self.change_percent
        return worse_percent > self.limit_percent


@dataclass(frozen=True)
class Judged:
    metrics: Sequence[Metric]
    verdict: Verdict  # of those that are gated
    reason: str  # if that is no pass
    hitch_ms: float | None  # if hitches recur, the length from which a frame is one
    remarks: Sequence[str]
    is_complete: bool  # every limit could be judged


@dataclass(frozen=True)
class Sides:
    before: Sequence[Measurement]
    after: Sequence[Measurement]
    fps_rule: Rule
    fps_drift: float | None  # none if the samples were taken in turns
    is_confounded: bool = False  # then times are reported, and not blamed on the driver
    is_imported: bool = False  # then no two samples need hold the same frames


def values(name: MetricName, series: Sequence[Measurement]) -> list[float]:
    """One for each process that has it; of the 1% low, one for each run."""
    if name == MetricName.LOW_1:
        return [
            each.summary.low_1_mean_fps for each in series if each.summary and each.summary.low_1_mean_fps
        ]
    return [value for each in series for sample in each.samples if (value := KINDS[name].of_sample(sample))]


def judge(sides: Sides, limits_percent: Mapping[MetricName, float]) -> Judged:
    """Judge each metric against its limit. The 1% low has one unasked, against new hitches."""
    rule = replace(sides.fps_rule, scenes=sides.fps_rule.scenes * len({MetricName.LOW_1, *limits_percent}))
    found, remarks, hitch_ms, is_complete = [], [], None, True
    objections: list[tuple[Verdict, str]] = []
    for name, kind in KINDS.items():
        limit = limits_percent.get(name)
        if not (values(name, sides.before) and values(name, sides.after)):
            if limit:
                side = "later" if values(name, sides.before) else "earlier"
                reason = f"--limit {name} cannot be judged, since the {side} run has no {kind.title}"
                objections.append((Verdict.INCONCLUSIVE, reason))
                is_complete = False
            continue
        if name == MetricName.LOW_1:
            metric, hitch_ms = _low_1(sides, rule, limit)
        else:
            metric = _cost(name, sides, rule, limit)
        if sides.is_confounded and name != MetricName.MEMORY and metric.verdict != Verdict.PASS:
            metric = replace(metric, verdict=Verdict.INCONCLUSIVE)
        found.append(metric)

        if metric.verdict.is_good:
            continue
        if not (limit or hitch_ms) and metric.may_be_past_limit and _is_one_stall(metric, sides):
            remarks.append(f"{_told(metric)}, through one stall that the other processes did not repeat")
        elif limit or (name == MetricName.LOW_1 and (hitch_ms or metric.may_be_past_limit)):
            past = f"past the limit of {metric.limit_percent:g}%"
            if metric.verdict == Verdict.INCONCLUSIVE:
                past = f"so a change {past} is neither shown nor ruled out"
            objections.append((metric.verdict, f"{_told(metric)}, {past}"))
        elif metric.verdict == Verdict.REGRESSED and name != MetricName.LOW_1:
            remarks.append(f"{_told(metric)}. To gate it, give --limit {name}=PERCENT")

    verdict = Verdict.worst([Verdict.PASS, *(each for each, _ in objections)])
    reason = "; ".join(text for each, text in objections if each == verdict)
    return Judged(found, verdict, reason, hitch_ms, remarks, is_complete)


def _is_one_stall(low_1: Metric, sides: Sides) -> bool:
    """Return whether a single frame took the 1% low past its limit, where several processes drew the same frames."""
    processes = sum(len(measurement.samples) for measurement in sides.after)
    if sides.is_imported or processes < _LEAST_PROCESSES_FOR_A_STALL or not hitches.has_frames(sides.after):
        return False
    without = low_1.after * hitches.gain_without_longest(sides.after)
    return percent(math.log(without / low_1.before)) >= -KINDS[MetricName.LOW_1].reported_percent


def _drift(name: MetricName, sides: Sides) -> float:
    kind = KINDS[name]
    return 0 if sides.fps_drift is None else max(kind.drifts * sides.fps_drift, kind.least_drift)


def _cost(name: MetricName, sides: Sides, rule: Rule, limit_percent: float | None) -> Metric:
    """A time or a size. The rule is for rates, and a time that grows by half is a rate that falls by a third."""
    kind = KINDS[name]
    old, new = (np.log(values(name, side)) for side in (sides.before, sides.after))
    squares = len(old) * old.var() + len(new) * new.var()
    freedom = _ASSUMED_SAMPLES + len(old) + len(new) - 2
    variance = (_ASSUMED_SAMPLES * kind.noise**2 + squares) / freedom * (1 / len(old) + 1 / len(new))
    rate = Estimate(float(old.mean() - new.mean()), math.sqrt(variance + _drift(name, sides) ** 2), freedom)
    growth_percent = limit_percent or kind.reported_percent
    rule = replace(rule, threshold_percent=100 * growth_percent / (100 + growth_percent))
    low, high = rule.interval(rate)
    return Metric(
        name,
        math.exp(old.mean()),
        math.exp(new.mean()),
        kind.unit,
        percent(-rate.mean),
        (percent(-high), percent(-low)),
        rule.verdict(rate),
        limit_percent,
    )


def _low_1(sides: Sides, rule: Rule, limit_percent: float | None) -> tuple[Metric, float | None]:
    """And, if it fell past its limit through hitches that recur, the length from which a frame is one."""
    name, both = MetricName.LOW_1, (sides.before, sides.after)
    old, new = (statistics.geometric_mean(values(name, side)) for side in both)
    errors = [max(hitches.log_low_error(side) or 0, _LEAST_LOW_ERROR) for side in both]
    if not all(map(hitches.has_frames, both)):
        errors.append(_UNKNOWN_LOW_ERROR)
    estimate = Estimate(math.log(new / old), math.hypot(*errors, _drift(name, sides)), _LOW_FREEDOM)
    limit = limit_percent or KINDS[name].reported_percent
    rule = replace(rule, threshold_percent=limit)
    low, high = map(percent, rule.interval(estimate))
    change = percent(estimate.mean)
    metric = Metric(name, old, new, KINDS[name].unit, change, (low, high), rule.verdict(estimate), limit)
    if change >= -limit:
        return metric, None

    # Where all frames got slower, the slowest did too. Unasked, that is left to the threshold of FPS.
    slowdown = (
        1 if limit_percent else max(hitches.median_ms(sides.after) / hitches.median_ms(sides.before), 1)
    )
    excess = hitches.excess(*both, slow_ms=slowdown * 1000 / old, times=100 / (100 - limit))
    if hitches.has_frames(sides.after) and not (excess.count or limit_percent):
        return replace(metric, limit_percent=None), None
    if excess.chance < _HITCH_CHANCE / rule.looks / rule.scenes:
        return metric, excess.longer_than_ms
    return replace(metric, verdict=Verdict.INCONCLUSIVE), None


def _told(metric: Metric) -> str:
    low, high = metric.interval_percent
    return (
        f"the {KINDS[metric.name].title} went from {_number(metric.before)} to {_number(metric.after)} {metric.unit}, "
        f"{metric.change_percent:+.0f}% (99% interval {low:+.0f}% to {high:+.0f}%)"
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
