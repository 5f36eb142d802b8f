"""Drift: how far one machine's FPS moves between runs taken at separate times, with nothing changed."""

import collections
import datetime
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Environment, Measurement, Run

Measured = tuple[Run, Measurement]

_OCCASION_LENGTH = datetime.timedelta(minutes=10)
_MIN_REPEATS = 8
_MIN_DRIFT = 0.01
_MEDIAN_EFFICIENCY = 0.3  # of a median of overlapping differences, beside a standard deviation
_CONFIDENCE = 0.8  # of the upper limit that is used in place of the estimate
_MEDIAN_SIGMAS = float(ndtri(0.75))  # a Gaussian's median absolute value, in standard deviations
_ASSUMED_ZERO_COPY_ON_GPU, _ASSUMED_ELSEWHERE = 0.03, 0.1
_THRESHOLD_IN_DRIFTS = 3.5
_MIN_THRESHOLD_PERCENT, _MAX_THRESHOLD_PERCENT = 5, 90


@dataclass(frozen=True)
class Drift:
    deviation: float  # of the difference in log FPS
    repeats: int = 0  # the differences that it was estimated from; none if it is assumed

    @property
    def threshold_percent(self) -> float:
        percent = 100 * _THRESHOLD_IN_DRIFTS * self.deviation
        return round(min(max(percent, _MIN_THRESHOLD_PERCENT), _MAX_THRESHOLD_PERCENT), 1)

    def __str__(self) -> str:
        if self.repeats:
            return f"{self.repeats} repeats show that speed drifts by {self.deviation:.1%} between runs"
        return f"speed is assumed to drift by {self.deviation:.1%} between runs until there are more repeats"


def assumed(environment: Environment) -> Drift:
    if environment.cl_gpu and environment.gl_gpu and environment.transport != "copy":
        return Drift(_ASSUMED_ZERO_COPY_ON_GPU)
    return Drift(_ASSUMED_ELSEWHERE)


def log_fps(measurement: Measurement) -> list[float]:
    """Return the log of each sample's speed: its steps a second, or else what the number that it printed stands for."""
    sign = -1 if measurement.workload.unit == Unit.PRINTED_LOWER else 1
    return [
        sign * math.log(sample.printed.value * sample.printed.scale)
        if sample.printed
        else math.log(sample.frames / sample.seconds)
        for sample in measurement.samples
    ]


def conditions(run: Run) -> tuple[object, ...]:
    """Return what must be equal, beside the label and the workload, for two runs to be repeats."""
    found = run.environment
    return found.display, found.transport, found.cl_gpu, str(found.variables), bool(run.pairing)


def by_occasion(series: Iterable[Measured]) -> list[list[Measured]]:
    """Group the runs into occasions. Runs taken within minutes of each other drift together, so they count as one.

    An imported run bears the time of its import, and is taken to stand apart.
    """
    groups: list[list[Measured]] = []
    began = None
    for run, measurement in sorted(series, key=lambda measured: measured[0].created):
        if began is None or run.source or run.created - began >= _OCCASION_LENGTH:
            groups.append([])
            began = run.created
        groups[-1].append((run, measurement))
    return groups


def occasions(series: Iterable[Measured]) -> list[list[float]]:
    """Return the log FPS of each occasion's samples."""
    return [[value for _, repeat in group for value in log_fps(repeat)] for group in by_occasion(series)]


def estimate(history: Iterable[Run], like: Measured) -> Drift:
    """Estimate the drift from repeats of this workload on this machine, by a median that one bad day cannot move."""
    like_run, like_scene = like

    def hardware(run: Run) -> tuple[object, ...]:
        return run.machine.key, run.environment.cl_gpu, run.environment.transport

    repeats = collections.defaultdict(list)
    for run in history:
        scene = run.scene(like_scene.name)
        if (
            scene
            and scene.is_timed
            and scene.workload == like_scene.workload
            and hardware(run) == hardware(like_run)
        ):
            repeats[run.label, conditions(run)].append((run, scene))
    differences = [
        abs(float(np.mean(second) - np.mean(first)))
        for series in repeats.values()
        for first, second in itertools.pairwise(occasions(series))
    ]
    prior = assumed(like_run.environment)
    if len(differences) < _MIN_REPEATS:
        return prior
    typical = float(np.median(differences) / _MEDIAN_SIGMAS)
    degrees_of_freedom = _MEDIAN_EFFICIENCY * len(differences)
    cautious = typical * math.sqrt(degrees_of_freedom / chdtri(degrees_of_freedom, _CONFIDENCE))
    return Drift(max(min(cautious, max(prior.deviation, typical)), _MIN_DRIFT), len(differences))
