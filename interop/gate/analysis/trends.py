"""Leaks and slowdowns in a long run, told apart from warming up and from a machine that slows."""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from interop.gate.analysis import verdicts
from interop.gate.results.outcomes import Verdict

LEAST_READINGS = 15
_WARM_UP_SHARE = 0.2  # of the readings
_KIB, _MIB = 2**10, 2**20

# Growth
_PARTS = 6
_LEVEL_QUANTILE = 0.25  # of each part. It is low, since stalls and uncollected garbage only ever add
_LEAST_RISE = 0.15  # of the mean rise, for a part to count as rising
_LEAST_LATE_SHARE = 0.12  # of the growth, in the last two rises
_LEAST_PYTHON_BLOCKS = 60
_LEAST_JUMP = 0.05  # of a resource, for growth that is not steady to leave a doubt

# A stage's slowdown
_LEAST_TAU, _TAU_PARTS = 0.78, 20  # Kendall's rank correlation with time, of as many medians
_LEAST_OF_STAGE, _LEAST_OF_FRAME = 0.15, 0.02
_LOAD_POWER = 1.5  # threads that wait for each other slow by more than the other stages do
_BUSIER_SHARE = 0.1  # of the cores, newly taken by other programs
_MOST_RATIO_FROM_LOAD, _MOST_LOAD_POWER = 4, 3  # the power is of the ratio of the cores that were left

# A frame's slowdown, of any shape
LIMIT_PERCENT = 10  # of FPS, against a fresh process
_SUSPECT_RISE, _SUSPECT_LOAD = 0.05, 0.15  # of a frame's time, and of the cores
_DOUBTFUL_RISE = 0.4  # of a frame's time. It is no pass, even if a fresh process is as slow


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
    in_doubt: str = ""  # a stage or a resource that rose, with too little evidence for a finding
    doubt: str = ""  # what was seen of it, and what would settle it


@dataclass(frozen=True)
class Control:
    """The stage times of a fresh process and of the soaked one, which took turns and so bore the same load."""

    fresh_ms: Sequence[dict[str, float]]
    soaked_ms: Sequence[dict[str, float]]

    @property
    def log_fps_ratio(self) -> float:
        """Of the soaked process to the fresh one."""
        turns = zip(self.fresh_ms, self.soaked_ms, strict=True)
        return float(
            np.median([math.log(sum(fresh.values()) / sum(soaked.values())) for fresh, soaked in turns])
        )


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
        """Return whether the series rose far, and not in a single jump."""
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


def _after_warm_up(readings: Sequence[Reading]) -> tuple[Sequence[Reading], NDArray[np.float64]]:
    readings = readings[int(len(readings) * _WARM_UP_SHARE) :]
    return readings, np.array([reading.seconds for reading in readings])


def needs_control(readings: Sequence[Reading]) -> bool:
    """Return whether a slowdown is possible and not yet shown: frames slowed, or a load may hide that they did."""
    if len(readings) < LEAST_READINGS or FindingKind.SLOWDOWN in (
        found.kind for found in examine(readings).findings
    ):
        return False
    readings, seconds = _after_warm_up(readings)
    frame = _Series(seconds, [reading.frame_ms for reading in readings])
    return bool(
        frame.ratio > 1 + _SUSPECT_RISE or np.mean([each.others_share for each in readings]) > _SUSPECT_LOAD
    )


def examine(readings: Sequence[Reading], controls: Sequence[Control] = ()) -> Report:
    """Under LEAST_READINGS, which is all that a severe slowdown may leave, only a stage that doubles counts."""
    is_short = len(readings) < LEAST_READINGS
    readings, seconds = _after_warm_up(readings)
    if len(readings) < _PARTS:
        return Report([], [], [])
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
    findings: list[Finding] = []
    remarks: list[str] = []
    doubts: dict[str, str] = {}
    if not is_short:
        for name, text in _leaks(resources, readings):
            summary = f"{text} {blame}"
            findings.append(Finding(FindingKind.LEAK, summary, name, resources[name].per_minute, ours_grew))
        doubts |= _jumps(resources)

    load = _Series(seconds, [each.others_share for each in readings])
    slowdowns = {}
    for name, stage in stages.items():
        least_of_stage_ms = stage.start if is_short else stage.start * _LEAST_OF_STAGE
        is_steady = stage.grows(max(least_of_stage_ms, _LEAST_OF_FRAME * frame.start)) and stage.is_orderly()
        if not is_steady or _slowed_with_the_others(name, stages):
            continue
        if _may_be_the_load(stage, load):
            doubts[name] = _machines_doing(name)
        else:
            slowdowns[name] = (
                f"The stage {name} slows by {stage.per_minute:,.2f} ms a minute. It went from {stage.start:,.2f} to "
                f"{stage.end:,.2f} ms, and a frame from {frame.start:,.2f} to {frame.end:,.2f} ms."
            )
    if not (is_short or slowdowns):
        name, verdict, text = _against_fresh_processes(frame, stages, controls)
        if verdict == Verdict.PASS:
            remarks += filter(None, [text])
        elif verdict == Verdict.INCONCLUSIVE:
            doubts[name] = text
        elif blocks or stages[name].is_orderly():
            slowdowns[name] = text
        else:  # unlike a scene, a program cannot be held to the same work
            doubts[name] = (
                f"{text} The program may have gone on to other work: soak it under another driver to see."
            )
    for name, text in slowdowns.items():
        findings.append(
            Finding(FindingKind.SLOWDOWN, f"{text} {blame}", name, stages[name].per_minute, ours_grew)
        )

    everything = {"frame": frame, **stages, **resources}
    trends = [Trend(name, each.start, each.end, each.per_minute) for name, each in everything.items()]
    found = {finding.subject for finding in findings}
    in_doubt = next((name for name in doubts if name not in found), "")
    return Report(findings, trends, remarks, readings[0].seconds, in_doubt, doubts.get(in_doubt, ""))


def _machines_doing(stage: str) -> str:
    return f"The stage {stage} slowed, which may be the machine's doing. Soak it again when the machine is quiet."


def _against_fresh_processes(
    frame: _Series, stages: dict[str, _Series], controls: Sequence[Control]
) -> tuple[str, Verdict, str]:
    """Return the stage that lost the most time, whether the process has slowed, and a sentence on that."""
    name = max(stages, key=lambda name: stages[name].rise)
    if not controls:
        has_slowed = 100 * (1 - 1 / frame.ratio) > LIMIT_PERCENT
        return (name, Verdict.INCONCLUSIVE, _machines_doing(name)) if has_slowed else (name, Verdict.PASS, "")

    ratios = [control.log_fps_ratio for control in controls]
    change_percent = verdicts.percent(float(np.mean(ratios)))
    if change_percent >= -LIMIT_PERCENT:
        if frame.has_climbed():
            return name, Verdict.INCONCLUSIVE, _machines_doing(name)
        remark = (
            f"In turns with a fresh process at the end, its FPS differed by {change_percent:+.1f}%, and the limit is "
            f"{LIMIT_PERCENT}%. So the machine accounts for a frame going from {frame.start:,.2f} "
            f"to {frame.end:,.2f} ms."
        )
        return name, Verdict.PASS, remark

    fresh = {
        name: np.median([ms.get(name, 0) for each in controls for ms in each.fresh_ms]) for name in stages
    }
    soaked = {
        name: np.median([ms.get(name, 0) for each in controls for ms in each.soaked_ms]) for name in stages
    }
    name = max(stages, key=lambda name: soaked[name] - fresh[name])
    text = (
        f"At the end its FPS was {-change_percent:.0f}% below that of fresh processes that took turns with it. "
        f"The stage {name} took {soaked[name]:,.2f} ms, against their {fresh[name]:,.2f} ms."
    )
    rule = verdicts.Rule(LIMIT_PERCENT, looks=1, scenes=1)
    # One process can be unlucky for its whole life, so the readings must show that this one has changed.
    has_risen = stages[name].rise >= _SUSPECT_RISE * frame.start
    if has_risen and len(ratios) > 1 and rule.verdict(verdicts.paired(ratios)) == Verdict.REGRESSED:
        return name, Verdict.REGRESSED, text
    return name, Verdict.INCONCLUSIVE, f"{text} That may be noise. Soak it again when the machine is quiet."


def _jumps(resources: dict[str, _Series]) -> dict[str, str]:
    """Return a sentence on each resource that ends far above where it began, steadily or not."""
    found = {}
    for name, series in resources.items():
        quantity = RESOURCES[name]
        if series.rise >= max(quantity.least_growth, _LEAST_JUMP * series.start):
            rise = f"{series.rise / quantity.unit_size:,.0f} {quantity.unit}".strip()
            found[name] = (
                f"Its use of {quantity.words} rose by {rise} and stayed there, though not steadily. "
                "A longer --budget would show whether that happens again."
            )
    return found


def _slowed_with_the_others(name: str, stages: dict[str, _Series]) -> bool:
    usual_ratio = float(np.median([stages[other].ratio for other in stages if other != name] or [1]))
    return stages[name].ratio < (1 + _LEAST_OF_STAGE) * max(usual_ratio, usual_ratio**_LOAD_POWER)


def _may_be_the_load(stage: _Series, load: _Series) -> bool:
    if load.rise <= _BUSIER_SHARE:
        return False
    cores_left = (1 - load.end) / (1 - load.start)
    return stage.ratio < _MOST_RATIO_FROM_LOAD and stage.ratio * cores_left**_MOST_LOAD_POWER < 1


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
