"""Steady growth in a long run. A one-off step, warming up and a noisy neighbour are none."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LEAST_READINGS = 15
_WARM_UP_SHARE = 0.2  # of the readings
_KIB, _MIB = 2**10, 2**20

# Growth
_PARTS = 6
_LEVEL_QUANTILE = 0.25  # of each part. It is low, since stalls and uncollected garbage only ever add
_LEAST_RISE = 0.15  # of the mean rise, for a part to count as rising
_LEAST_LATE_SHARE = 0.12  # of the growth, in the last two rises
_LEAST_PYTHON_BLOCKS = 60

# A stage's slowdown
_LEAST_TAU, _TAU_PARTS = 0.78, 20  # Kendall's rank correlation with time, of as many medians
_LEAST_OF_STAGE, _LEAST_OF_FRAME = 0.15, 0.02
_LOAD_POWER = 1.5  # threads that wait for each other slow by more than the other stages do
_BUSIER_SHARE = 0.1  # of the cores, newly taken by other programs
_MOST_RATIO_FROM_LOAD, _MOST_LOAD_POWER = 4, 3  # the power is of the ratio of the cores that were left
_DOUBTFUL_RISE = (
    0.4  # of a frame's time, and half of that without its largest jump. No excuse makes it a pass
)
_VISIBLE_RISE = 0.05  # of a frame's time. From here on, a reader wants to know why it is no slowdown


@dataclass(frozen=True)
class Quantity:
    words: str
    unit: str = ""  # empty for a count
    unit_size: int = 1
    least_growth: float = 4  # that counts as a leak


RESOURCES = {
    "memory_bytes": Quantity("process memory", "MiB", _MIB, 1.5 * _MIB),
    "gpu_memory_bytes": Quantity("GPU memory", "MiB", _MIB, 8 * _MIB),
    "whole_gpu_memory_bytes": Quantity("GPU memory of all programs", "MiB", _MIB, 8 * _MIB),
    "descriptors": Quantity("file descriptors"),
    "threads": Quantity("threads"),
    "live_objects": Quantity("live shared and GL objects"),
}


class FindingKind(enum.StrEnum):
    LEAK = "leak"
    SLOWDOWN = "slowdown"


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
    kind: FindingKind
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
    in_doubt: str = ""  # a stage that slowed, which may be the machine's doing


def _levels(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([np.quantile(part, _LEVEL_QUANTILE) for part in np.array_split(values, _PARTS)])


class _Series:
    def __init__(self, seconds: NDArray[np.float64], values: Sequence[float]) -> None:
        self._values = np.array(values, float)
        self._levels = _levels(self._values)
        moments = _levels(seconds)
        self.start, self.end = float(self._levels[0]), float(self._levels[-1])
        self.rise = self.end - self.start
        self.per_second = self.rise / float(moments[-1] - moments[0])
        self.per_minute = 60 * self.per_second
        self.ratio = self.end / self.start if self.start > 0 else 1.0

    def grows(self, least: float) -> bool:
        """By `least` even without its largest jump, in all parts but one, and still in the last third."""
        rises = np.diff(self._levels)
        steady = float(rises.sum() - rises.max()) * len(rises) / (len(rises) - 1)
        is_rising = rises > _LEAST_RISE * steady / len(rises)
        goes_on = rises[-2:].sum() > _LEAST_LATE_SHARE * steady
        return steady >= least and is_rising.sum() >= len(rises) - 1 and goes_on

    def has_climbed(self) -> bool:
        """Far, and in more than one step, however unevenly."""
        least, rises = _DOUBTFUL_RISE * self.start, np.diff(self._levels).clip(0)
        return self.rise >= least and float(rises.sum() - rises.max()) >= least / 2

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
    readings = readings[int(len(readings) * _WARM_UP_SHARE) :]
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
    ours_grew, blame = (
        False,
        "It may be the program's doing or the driver's: soak it under another driver to see.",
    )
    if blocks := resources.pop("python_blocks", None):  # only a scene's objects can be counted
        ours_grew, blame = _whose(resources["live_objects"], blocks)
    findings = []
    if not is_short:
        for name, text in _leaks(resources, readings):
            summary = f"{text} {blame}"
            findings.append(Finding(FindingKind.LEAK, summary, name, resources[name].per_minute, ours_grew))

    load = _Series(seconds, [each.others_share for each in readings])
    in_doubt = ""
    for name, stage in stages.items():
        least_of_stage_ms = stage.start if is_short else stage.start * _LEAST_OF_STAGE
        if not (stage.grows(max(least_of_stage_ms, _LEAST_OF_FRAME * frame.start)) and stage.is_orderly()):
            continue
        if _slowed_with_the_others(name, stages):
            continue
        if _may_be_the_load(stage, load):
            in_doubt = name
            continue
        summary = (
            f"The stage {name} slows by {stage.per_minute:,.2f} ms a minute. It went from {stage.start:,.2f} to "
            f"{stage.end:,.2f} ms, and a frame from {frame.start:,.2f} to {frame.end:,.2f} ms. {blame}"
        )
        findings.append(Finding(FindingKind.SLOWDOWN, summary, name, stage.per_minute, ours_grew))
    remarks = []
    if not is_short and FindingKind.SLOWDOWN not in (each.kind for each in findings):
        remarks = list(_excuses(frame, stages, load))
        if frame.has_climbed():
            in_doubt = max(stages, key=lambda name: stages[name].rise)
    everything = {"frame": frame, **stages, **resources}
    trends = [Trend(name, each.start, each.end, each.per_minute) for name, each in everything.items()]
    return Report(findings, trends, remarks, readings[0].seconds, in_doubt)


def _slowed_with_the_others(name: str, stages: dict[str, _Series]) -> bool:
    usual_ratio = float(np.median([stages[other].ratio for other in stages if other != name] or [1]))
    return stages[name].ratio < (1 + _LEAST_OF_STAGE) * max(usual_ratio, usual_ratio**_LOAD_POWER)


def _may_be_the_load(stage: _Series, load: _Series) -> bool:
    if load.rise <= _BUSIER_SHARE:
        return False
    cores_left = (1 - load.end) / (1 - load.start)
    return stage.ratio < _MOST_RATIO_FROM_LOAD and stage.ratio * cores_left**_MOST_LOAD_POWER < 1


def _excuses(frame: _Series, stages: dict[str, _Series], load: _Series) -> Iterator[str]:
    """Why times that rose are no slowdown."""
    name, stage = max(stages.items(), key=lambda each: each[1].rise)
    is_large = stage.rise >= max(_LEAST_OF_STAGE * stage.start, _LEAST_OF_FRAME * frame.start)
    if not is_large and frame.rise < _VISIBLE_RISE * frame.start:
        return
    if _may_be_the_load(stage, load):
        why = f"other programs went from {load.start:.0%} to {load.end:.0%} of the cores meanwhile"
    elif not is_large:
        why = f"that stage rose by under {_LEAST_OF_STAGE:.0%}, which is within a machine's ordinary drift"
    elif _slowed_with_the_others(name, stages):
        why = "the other stages slowed about as much, which points to the machine and not to the driver"
    else:
        why = "the time rose in a step or by fits and starts, and not steadily. A longer --budget would tell more"
    yield (
        f"A frame went from {frame.start:,.2f} to {frame.end:,.2f} ms, and the stage {name} from {stage.start:,.2f} "
        f"to {stage.end:,.2f} ms. This does not count as a slowdown, because {why}."
    )


def _whose(objects: _Series, blocks: _Series) -> tuple[bool, str]:
    """Whether the scene's own objects grew, and a sentence on that."""
    if objects.grows(RESOURCES["live_objects"].least_growth) or blocks.grows(_LEAST_PYTHON_BLOCKS):
        return True, (
            f"The program holds more objects too ({objects.rise:+,.0f} shared or GL, "
            f"{blocks.rise:+,.0f} in Python), so look in the scene or in interop first."
        )
    return False, "The scene and interop hold no more objects than before, which points to the driver."


def _leaks(resources: dict[str, _Series], readings: Sequence[Reading]) -> Iterator[tuple[str, str]]:
    """Each resource that grows, with a sentence on its rate."""
    first, last = readings[0], readings[-1]
    counts = {"frame": last.frames - first.frames, "kernel launch": last.launches - first.launches}
    for name, series in resources.items():
        quantity = RESOURCES[name]
        if not series.grows(quantity.least_growth):
            continue
        grown, small_unit = series.per_second * (last.seconds - first.seconds), ""
        if quantity.unit:
            grown, small_unit = grown / _KIB, " KiB"
        shares = ", ".join(
            f"{grown / count:,.3g}{small_unit} a {what}" for what, count in counts.items() if count
        )
        rate = f"{series.per_minute / quantity.unit_size:,.1f} {quantity.unit}".strip()
        yield name, f"There is a leak of {quantity.words}, at {rate} a minute ({shares})."
