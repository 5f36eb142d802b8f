"""Leaks and slowdowns in a long run, told apart from warming up and from a machine that slows."""

import enum
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from interop.gate.analysis import verdicts
from interop.gate.results.outcomes import Verdict

MIN_READINGS = 15
_WARM_UP_SHARE = 0.2  # of the readings
_KIB, _MIB = 2**10, 2**20

# Growth
_PARTS = 6
_LEVEL_QUANTILE = 0.25  # of each part. It is low, since stalls and uncollected garbage only ever add
_MIN_RISE = 0.15  # of the mean rise, for a part to count as rising
_MIN_LATE_SHARE = 0.12  # of the growth, in the last two rises
_MIN_PYTHON_BLOCKS = 60
_MIN_JUMP = 0.05  # of a resource, for growth that is not steady to leave a doubt

# A stage's steady slowdown
_MIN_TAU, _TAU_PARTS = 0.78, 20  # Kendall's rank correlation with time, of so many medians
_MIN_SHARE_OF_STAGE, _MIN_SHARE_OF_FRAME = 0.15, 0.02
_LOAD_POWER = 1.5  # threads that wait for each other slow by more than the other stages do
_BUSIER_SHARE = 0.1  # of the cores, newly taken by other programs
_MAX_RATIO_FROM_LOAD, _MAX_LOAD_POWER = 4, 3  # the power is of the ratio of the cores that were left

# A frame's slowdown, of any shape
LIMIT_PERCENT = 10  # of FPS, against a fresh process
_SUSPECT_RISE, _SUSPECT_LOAD = 0.05, 0.15  # of a frame's time, and of the cores
_DOUBTFUL_RISE = 0.4  # of a frame's time. It is no pass, even if a fresh process is as slow

_TRY_AGAIN = "Soak it again when the machine is quiet."
_MAY_BE_THE_MACHINE = f"The stage {{}} slowed, and the machine may be the cause. {_TRY_AGAIN}"


@dataclass(frozen=True)
class Quantity:
    title: str
    unit: str = ""  # empty for a count
    unit_size: int = 1
    min_growth: float = 4  # that counts as a leak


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
    """The times and the resources at the end of a short window of frames."""

    seconds: float
    frames: int  # so far
    launches: int
    stage_ms: dict[str, float]
    resources: dict[str, int]  # those that can be read, and `python_blocks`
    others_share: float = 0

    @property
    def values(self) -> dict[str, float]:
        return {"frame": sum(self.stage_ms.values()), **self.stage_ms, **self.resources}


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
        """Return the log of the soaked process's FPS over the fresh one's."""
        turns = zip(self.fresh_ms, self.soaked_ms, strict=True)
        ratios = [sum(fresh.values()) / sum(soaked.values()) for fresh, soaked in turns]
        return float(np.median(np.log(ratios)))


Observation = tuple[
    Verdict, str, str
]  # a finding, a doubt or a remark; its stage or resource; and a sentence


class _Curve:
    """One quantity over time, reduced to its level in each of a few equal parts."""

    def __init__(self, values: NDArray[np.float64], levels: NDArray[np.float64], minutes: float) -> None:
        self._values, self._rises = values, np.diff(levels)
        self.start, self.end = float(levels[0]), float(levels[-1])
        self.rise = self.end - self.start
        self.per_minute = self.rise / minutes
        self.ratio = self.end / self.start if self.start > 0 else 1.0

    def grows(self, minimum: float) -> bool:
        """Return whether it grows so much without its largest jump, in all parts but one, and still at the end."""
        count = len(self._rises)
        steady = float(self._rises.sum() - self._rises.max()) * count / (count - 1)
        rising_parts = (self._rises > _MIN_RISE * steady / count).sum()
        goes_on = self._rises[-2:].sum() > _MIN_LATE_SHARE * steady
        return steady >= minimum and rising_parts >= count - 1 and goes_on

    def has_climbed(self) -> bool:
        """Return whether it rose far, and not in a single jump."""
        minimum, rises = _DOUBTFUL_RISE * self.start, self._rises.clip(0)
        return self.rise >= minimum and float(rises.sum() - rises.max()) >= minimum / 2

    def is_monotonic(self) -> bool:
        from scipy.stats import kendalltau

        parts = np.array_split(self._values, min(len(self._values), _TAU_PARTS))
        tau, _ = kendalltau(range(len(parts)), [np.median(part) for part in parts])
        return bool((self._rises > 0).all() and tau >= _MIN_TAU)


class _Soak:
    """The curves of the readings after the warm-up."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.first, self.last = readings[0], readings[-1]
        rows = [reading.values for reading in readings]
        names = [name for name in rows[0] if name in self.first.stage_ms or all(name in row for row in rows)]
        columns = [[row.get(name, 0) for row in rows] for name in names]
        loads, seconds = zip(*((reading.others_share, reading.seconds) for reading in readings), strict=True)
        table = np.array([*columns, loads, seconds], float)
        parts = np.array_split(table, _PARTS, axis=1)
        levels = np.transpose([np.quantile(part, _LEVEL_QUANTILE, axis=1) for part in parts])
        minutes = float(levels[-1, -1] - levels[-1, 0]) / 60
        *curves, self.load = (_Curve(table[row], levels[row], minutes) for row in range(len(table) - 1))
        self.curves = dict(zip(names, curves, strict=True))
        # Python's objects can be counted only where interop runs the frames.
        self.python_blocks = self.curves.pop("python_blocks", None)
        self.frame = self.curves["frame"]
        self.stages = {name: self.curves[name] for name in self.first.stage_ms}


def _after_warm_up(readings: Sequence[Reading]) -> Sequence[Reading]:
    return readings[int(len(readings) * _WARM_UP_SHARE) :]


def needs_control(readings: Sequence[Reading]) -> bool:
    """Return whether a slowdown is possible and not yet shown: frames slowed, or a load may hide that they did."""
    if len(readings) < MIN_READINGS:
        return False
    soak = _Soak(readings := _after_warm_up(readings))
    is_busy = float(np.mean([reading.others_share for reading in readings])) > _SUSPECT_LOAD
    is_shown = any(verdict.is_bad for verdict, _, _ in _steady_slowdowns(soak, _MIN_SHARE_OF_STAGE))
    return (soak.frame.ratio > 1 + _SUSPECT_RISE or is_busy) and not is_shown


def examine(readings: Sequence[Reading], controls: Sequence[Control] = ()) -> Report:
    """Find leaks and slowdowns. A severe slowdown leaves few readings, and then only a stage that doubles counts."""
    if len(_after_warm_up(readings)) < _PARTS:
        return Report([], [], [])
    soak = _Soak(_after_warm_up(readings))
    if len(readings) < MIN_READINGS:
        observations = list(_steady_slowdowns(soak, min_share=1))
    else:
        slowdowns = list(_steady_slowdowns(soak, _MIN_SHARE_OF_STAGE))
        if not any(verdict.is_bad for verdict, _, _ in slowdowns):
            slowdowns += _against_fresh_processes(soak, controls)
        observations = [*_growing_resources(soak), *slowdowns]

    objects_grew, suspect = _suspect(soak)
    findings, remarks = [], []
    doubts: dict[str, str] = {}
    for verdict, name, text in observations:
        if verdict == Verdict.REGRESSED:
            kind = FindingKind.LEAK if name in RESOURCES else FindingKind.SLOWDOWN
            findings.append(
                Finding(kind, f"{text} {suspect}", name, soak.curves[name].per_minute, objects_grew)
            )
            doubts.pop(name, None)
        elif verdict == Verdict.INCONCLUSIVE:
            doubts[name] = text
        else:
            remarks.append(text)
    trends = [Trend(name, curve.start, curve.end, curve.per_minute) for name, curve in soak.curves.items()]
    return Report(findings, trends, remarks, soak.first.seconds, *next(iter(doubts.items()), ("", "")))


def _suspect(soak: _Soak) -> tuple[bool, str]:
    """Return whether the scene's own objects grew, and a sentence on where to look."""
    if not soak.python_blocks:
        return False, "The program or the driver may be the cause: soak it under another driver to see."
    objects = soak.curves["live_objects"]
    if objects.grows(RESOURCES["live_objects"].min_growth) or soak.python_blocks.grows(_MIN_PYTHON_BLOCKS):
        return True, (
            f"The program holds more objects too ({objects.rise:+,.0f} shared or GL, "
            f"{soak.python_blocks.rise:+,.0f} in Python), so look in the scene or in interop first."
        )
    return False, "The scene and interop hold no more objects than before, which points to the driver."


def _growing_resources(soak: _Soak) -> Iterator[Observation]:
    first, last = soak.first, soak.last
    counts = {"frame": last.frames - first.frames, "kernel launch": last.launches - first.launches}
    for name, curve in soak.curves.items():
        if not (quantity := RESOURCES.get(name)):
            continue
        if curve.grows(quantity.min_growth):
            grown, unit = curve.per_minute * (last.seconds - first.seconds) / 60, ""
            if quantity.unit:
                grown, unit = grown / _KIB, " KiB"
            shares = ", ".join(
                f"{grown / count:,.3g}{unit} a {what}" for what, count in counts.items() if count
            )
            rate = f"{curve.per_minute / quantity.unit_size:,.1f} {quantity.unit}".strip()
            yield (
                Verdict.REGRESSED,
                name,
                f"There is a leak of {quantity.title}, at {rate} a minute ({shares}).",
            )
        elif curve.rise >= max(quantity.min_growth, _MIN_JUMP * curve.start):
            rise = f"{curve.rise / quantity.unit_size:,.0f} {quantity.unit}".strip()
            text = (
                f"Its use of {quantity.title} rose by {rise} and stayed there, though not steadily. "
                "A longer --budget would show whether that happens again."
            )
            yield Verdict.INCONCLUSIVE, name, text


def _steady_slowdowns(soak: _Soak, min_share: float) -> Iterator[Observation]:
    """Yield each stage that slows steadily by this share of its time, and by more than the other stages do."""
    frame, load = soak.frame, soak.load
    for name, stage in soak.stages.items():
        others = float(np.median([soak.stages[other].ratio for other in soak.stages if other != name] or [1]))
        stands_out = stage.ratio >= (1 + _MIN_SHARE_OF_STAGE) * max(others, others**_LOAD_POWER)
        min_ms = max(min_share * stage.start, _MIN_SHARE_OF_FRAME * frame.start)
        if not (stands_out and stage.grows(min_ms) and stage.is_monotonic()):
            continue
        may_be_the_load = (
            load.rise > _BUSIER_SHARE
            and stage.ratio < _MAX_RATIO_FROM_LOAD
            and stage.ratio * ((1 - load.end) / (1 - load.start)) ** _MAX_LOAD_POWER < 1
        )
        if may_be_the_load:
            yield Verdict.INCONCLUSIVE, name, _MAY_BE_THE_MACHINE.format(name)
        else:
            text = (
                f"The stage {name} slows by {stage.per_minute:,.2f} ms a minute. It went from {stage.start:,.2f} to "
                f"{stage.end:,.2f} ms, and a frame from {frame.start:,.2f} to {frame.end:,.2f} ms."
            )
            yield Verdict.REGRESSED, name, text


def _against_fresh_processes(soak: _Soak, controls: Sequence[Control]) -> Iterator[Observation]:
    """Judge a slowdown of any shape by whether fresh processes, under the same load, are faster."""
    frame, stages = soak.frame, soak.stages
    ratios = [control.log_fps_ratio for control in controls]
    change_percent = verdicts.percent(float(np.mean(ratios)) if controls else -math.log(frame.ratio))
    is_slow = change_percent < -LIMIT_PERCENT
    if not (controls and is_slow):
        name = max(stages, key=lambda name: stages[name].rise)
        if is_slow or frame.has_climbed():
            yield Verdict.INCONCLUSIVE, name, _MAY_BE_THE_MACHINE.format(name)
        elif controls:
            text = (
                f"In turns with a fresh process at the end, its FPS differed by {change_percent:+.1f}%, and the "
                f"limit is {LIMIT_PERCENT}%. So the machine accounts for a frame going from {frame.start:,.2f} "
                f"to {frame.end:,.2f} ms."
            )
            yield Verdict.PASS, name, text
        return

    fresh_turns = [turn for control in controls for turn in control.fresh_ms]
    soaked_turns = [turn for control in controls for turn in control.soaked_ms]
    fresh, soaked = (
        {name: np.median([turn.get(name, 0) for turn in turns]) for name in stages}
        for turns in (fresh_turns, soaked_turns)
    )
    name = max(stages, key=lambda name: soaked[name] - fresh[name])
    text = (
        f"At the end its FPS was {-change_percent:.0f}% below that of fresh processes that took turns with it. "
        f"The stage {name} took {soaked[name]:,.2f} ms, against their {fresh[name]:,.2f} ms."
    )
    rule = verdicts.Rule(LIMIT_PERCENT, looks=1, scenes=1)
    is_certain = len(ratios) > 1 and rule.verdict(verdicts.paired(ratios)) == Verdict.REGRESSED
    # One process can be unlucky for its whole life, so the readings must show that this one has changed.
    if not (is_certain and stages[name].rise >= _SUSPECT_RISE * frame.start):
        yield Verdict.INCONCLUSIVE, name, f"{text} That may be noise. {_TRY_AGAIN}"
    elif soak.python_blocks or stages[name].is_monotonic():
        yield Verdict.REGRESSED, name, text
    else:  # only frames that interop runs are known to repeat the same work
        advice = "The program may have gone on to other work: soak it under another driver to see."
        yield Verdict.INCONCLUSIVE, name, f"{text} {advice}"
