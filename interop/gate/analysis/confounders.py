"""Confounders: what may have moved FPS besides the driver. They can void a verdict, and never change a figure."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interop.gate.analysis.drift import Measured
from interop.gate.analysis.verdicts import Estimate
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Environment, Measurement

_BUSY_SHARE, _BUSY_SHARE_BESIDE_A_GPU = 0.15, 0.5
_MAX_BUSY_SHARE = 0.99
_LOAD_POWER = 1.5  # threads that wait for each other lose more than the share taken from them
_CONTROL_NOISE = 0.15
_SAMPLED_PERCENTILES = (1, 99)


@dataclass(frozen=True)
class Confounder:
    reason: str
    alternatives: Sequence[Estimate]  # what the change might have been without it
    advice: str = "Measure again when it is quiet"


def busy_share(measurements: Sequence[Measurement], environment: Environment) -> float:
    """Return the share of the cores that other programs took, or 0 if that was too little to matter."""
    share = statistics.fmean(sample.others_share for repeat in measurements for sample in repeat.samples)
    limit = _BUSY_SHARE_BESIDE_A_GPU if environment.cl_gpu and environment.gl_gpu else _BUSY_SHARE
    return min(share, _MAX_BUSY_SHARE) if share > limit else 0


def busy_reason(share: float) -> str:
    return f"the machine was busy: other programs took {share:.0%} of its cores"


def of_pairs(
    estimate: Estimate, measurements: Sequence[Measurement], environment: Environment
) -> Iterator[Confounder]:
    # Both sides bear the same load, so it causes no loss. But it lengthens all frames, which can dilute one.
    if share := busy_share(measurements, environment):
        yield Confounder(busy_reason(share), [replace(estimate, mean=estimate.mean / (1 - share), error=0)])


def sampling_error(before: Sequence[Measured], after: Sequence[Measured]) -> tuple[float, float]:
    """Return the least and the most that logs sampled at intervals may have taken from the change in log FPS.

    Such a log is biased: it mostly catches the frame before a long one. So all that is known of the true mean
    is that it lies between the short frames and the long ones.
    """

    def bounds(side: Sequence[Measured]) -> tuple[float, float]:
        frame_ms = [
            ms
            for _, repeat in side
            if Notice.SAMPLED in repeat.notices
            for sample in repeat.samples
            for ms in sample.frame_ms
        ]
        if not frame_ms:
            return 0, 0
        short_ms, long_ms = np.percentile(frame_ms, _SAMPLED_PERCENTILES)
        return math.log(np.mean(frame_ms) / long_ms), math.log(np.mean(frame_ms) / short_ms)

    (before_low, before_high), (after_low, after_high) = bounds(before), bounds(after)
    return after_low - before_high, after_high - before_low


def of_separate_runs(
    estimate: Estimate, before: Sequence[Measured], after: Sequence[Measured]
) -> Iterator[Confounder]:
    def shifted(by: float) -> list[Estimate]:
        return [replace(estimate, mean=estimate.mean + by)]

    least, most = sampling_error(before, after)
    if least or most:
        yield Confounder(
            "a log that is sampled at intervals misses most frames, so its FPS is only roughly known",
            shifted(least) + shifted(most),
            "Log every frame (in MangoHud, log_interval=0)",
        )
    for side, when, sign in ((before, "earlier", 1), (after, "later", -1)):
        if share := busy_share([repeat for _, repeat in side], side[-1][0].environment):
            yield Confounder(
                f"in the {when} run {busy_reason(share)}", shifted(sign * _LOAD_POWER * math.log(1 - share))
            )
    first, second = (
        [sample.control_ms for _, repeat in side for sample in repeat.samples if sample.control_ms]
        for side in (before, after)
    )
    if first and second and (min(first) > max(second) or min(second) > max(first)):
        ratio = min(second) / min(first)
        if abs(math.log(ratio)) > _CONTROL_NOISE:
            reason = f"the machine itself changed speed: work that uses no driver took {ratio:.2f}× as long"
            yield Confounder(reason, shifted(math.log(ratio)))
