"""Steady growth in a long run. A one-off step, warming up and a noisy neighbour are none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEAST_READINGS = 15
_WARM_UP = 0.2  # of the run
_PARTS = 6
_LEAST_TAU, _TAU_PARTS = 0.78, 20
_LEAST_OF_STAGE, _LEAST_OF_FRAME = 0.15, 0.02
_MIB = 2**20
# Each resource's name in words, its unit, the unit's size, and the least growth that counts.
RESOURCES = {
    "memory_bytes": ("process memory", "MiB", _MIB, 1.5 * _MIB),
    "gpu_memory_bytes": ("GPU memory", "MiB", _MIB, 8 * _MIB),
    "whole_gpu_memory_bytes": ("GPU memory, with other programs'", "MiB", _MIB, 8 * _MIB),
    "descriptors": ("file descriptors", "", 1, 4),
    "threads": ("threads", "", 1, 4),
    "live_objects": ("live shared and GL objects", "", 1, 4),
}
_LEAST_PYTHON_BLOCKS = 60


@dataclass(frozen=True)
class Reading:
    """The end of a short window of frames."""

    seconds: float
    frames: int  # so far
    launches: int
    stage_ms: dict[str, float]
    resources: dict[str, int]  # those that can be read, and `python_blocks`
    others_share: float = 0

    @property
    def frame_ms(self) -> float:
        return sum(self.stage_ms.values())


@dataclass(frozen=True)
class Trend:
    name: str  # a resource, a stage, or `frame`
    start: float
    end: float
    per_minute: float


@dataclass(frozen=True)
class Finding:
    kind: str  # leak or slowdown
    summary: str
    subject: str  # the resource or stage
    per_minute: float  # in the resource's own unit, or in milliseconds
    live_objects_grew: bool


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    trends: list[Trend]
    remarks: list[str]
    warm_up_seconds: float = 0


class _Series:
    def __init__(self, seconds: NDArray[np.float64], values: Sequence[float]) -> None:
        self._values = np.array(values, float)
        # A low quantile of each part: stalls and garbage that is yet to be collected only ever add.
        self._levels = np.array([np.quantile(part, 0.25) for part in np.array_split(self._values, _PARTS)])
        moments = [np.quantile(part, 0.25) for part in np.array_split(seconds, _PARTS)]
        self.start, self.end = float(self._levels[0]), float(self._levels[-1])
        self.per_second = (self.end - self.start) / float(moments[-1] - moments[0])
        self.ratio = self.end / self.start if self.start > 0 else 1.0

    def grows(self, least: float) -> bool:
        """By `least` even without its largest jump, in all parts but one, and still in the last third."""
        rises = np.diff(self._levels)
        steady = float(rises.sum() - rises.max()) * len(rises) / (len(rises) - 1)
        is_rising = rises > 0.15 * steady / len(rises)
        return steady >= least and is_rising.sum() >= len(rises) - 1 and rises[-2:].sum() > 0.12 * steady

    def is_orderly(self) -> bool:
        from scipy.stats import kendalltau

        medians = [
            np.median(part) for part in np.array_split(self._values, min(len(self._values), _TAU_PARTS))
        ]
        return bool(
            (np.diff(self._levels) > 0).all() and kendalltau(range(len(medians)), medians)[0] >= _LEAST_TAU
        )


def examine(readings: Sequence[Reading]) -> Report:
    """Under LEAST_READINGS, which is all that a severe slowdown may leave, only a stage that doubles counts."""
    is_short = len(readings) < LEAST_READINGS
    readings = readings[int(len(readings) * _WARM_UP) :]
    if len(readings) < _PARTS:
        return Report([], [], [])
    seconds = np.array([each.seconds for each in readings])
    resources = {
        name: _Series(seconds, [each.resources[name] for each in readings])
        for name in readings[0].resources
        if all(name in each.resources for each in readings)
    }
    stages = {
        name: _Series(seconds, [each.stage_ms.get(name, 0) for each in readings])
        for name in readings[0].stage_ms
    }
    frame = _Series(seconds, [each.frame_ms for each in readings])
    blocks, objects = resources.pop("python_blocks"), resources["live_objects"]

    ours_grew = objects.grows(RESOURCES["live_objects"][3]) or blocks.grows(_LEAST_PYTHON_BLOCKS)
    counts = f"{objects.end - objects.start:+,.0f} shared or GL, {blocks.end - blocks.start:+,.0f} in Python"
    blame = (
        f"Our own count of live objects grew too ({counts}), so look in the scene or in interop first."
        if ours_grew
        else "Our own count of live objects did not grow, which points to the driver."
    )
    findings = [
        Finding("leak", f"{text} {blame}", name, rate, ours_grew)
        for name, rate, text in _leaks(resources, readings)
        if not is_short
    ]

    remarks = []
    load = _Series(seconds, [each.others_share for each in readings])
    for name, stage in stages.items():
        least_ms = max(stage.start * (1 if is_short else _LEAST_OF_STAGE), _LEAST_OF_FRAME * frame.start)
        if not (stage.grows(least_ms) and stage.is_orderly()):
            continue
        rest = float(np.median([other.ratio for other in stages.values() if other is not stage] or [1]))
        if stage.ratio < (1 + _LEAST_OF_STAGE) * max(rest, rest**1.5) or (
            load.end - load.start > 0.1 and stage.ratio < 4
        ):
            remarks.append(
                f"{name} slowed, but so did the other stages or the machine got busier, so it is no finding."
            )
            continue
        summary = (
            f"{name} slows by {60 * stage.per_second:,.2f} ms a minute: from {stage.start:,.2f} to "
            f"{stage.end:,.2f} ms, and a frame from {frame.start:,.2f} to {frame.end:,.2f} ms. {blame}"
        )
        findings.append(Finding("slowdown", summary, name, 60 * stage.per_second, ours_grew))
    everything = {"frame": frame, **stages, **resources}
    trends = [Trend(name, each.start, each.end, 60 * each.per_second) for name, each in everything.items()]
    return Report(findings, trends, remarks, readings[0].seconds)


def _leaks(resources: dict[str, _Series], readings: Sequence[Reading]) -> Iterator[tuple[str, float, str]]:
    first, last = readings[0], readings[-1]
    for name, series in resources.items():
        words, unit, size, least = RESOURCES[name]
        if not series.grows(least):
            continue
        grown = series.per_second * (last.seconds - first.seconds) / (1024 if unit else 1)
        shares = ", ".join(
            f"{grown / count:,.3g}{' KiB' * bool(unit)} a {what}"
            for what, count in (
                ("frame", last.frames - first.frames),
                ("kernel launch", last.launches - first.launches),
            )
            if count
        )
        rate = f"{60 * series.per_second / size:,.1f} {unit}".strip()
        yield name, 60 * series.per_second, f"{words[0].upper()}{words[1:]}: up {rate} a minute ({shares})."
