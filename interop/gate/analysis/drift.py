"""Drift: how far one machine's FPS moves between runs taken at separate times, with nothing changed."""

from __future__ import annotations

import collections
import datetime
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtri

from interop.gate.results.run import Environment, Measurement, Run

Measured = tuple[Run, Measurement]

_APART = datetime.timedelta(minutes=10)
_LEAST_REPEATS = 8
_LEAST_DRIFT = 0.01
_MEDIAN_EFFICIENCY = 0.3  # of a median of overlapping differences, beside a standard deviation
_CONFIDENCE = 0.8  # of the upper limit that is used in place of the estimate
_MEDIAN_SIGMAS = float(ndtri(0.75))  # a Gaussian's median absolute value, in standard deviations
_ASSUMED_ZERO_COPY_ON_GPU, _ASSUMED_ELSEWHERE = 0.03, 0.1
_THRESHOLD_DRIFTS = 3.5
_LEAST_THRESHOLD_PERCENT, _MOST_THRESHOLD_PERCENT = 5, 90


@dataclass(frozen=True)
class Drift:
    deviation: float  # of the difference in log FPS
    repeats: int = 0  # the differences that it was estimated from; none if it is assumed

    @property
    def threshold_percent(self) -> float:
        percent = 100 * _THRESHOLD_DRIFTS * self.deviation
        return round(min(max(percent, _LEAST_THRESHOLD_PERCENT), _MOST_THRESHOLD_PERCENT), 1)

    def __str__(self) -> str:
        if self.repeats:
            return f"{self.repeats} repeats show that FPS drifts by {self.deviation:.1%} between runs"
        return f"FPS is assumed to drift by {self.deviation:.1%} between runs until there are more repeats"


def assumed(environment: Environment) -> Drift:
    if environment.cl_gpu and environment.gl_gpu and environment.transport != "copy":
        return Drift(_ASSUMED_ZERO_COPY_ON_GPU)
    return Drift(_ASSUMED_ELSEWHERE)


def log_fps(measurement: Measurement) -> list[float]:
    return [math.log(each.frames / each.seconds) for each in measurement.samples]


def circumstances(run: Run) -> tuple[object, ...]:
    """Runs of one label and workload are repeats only if these are the same too."""
    found = run.environment
    return found.display, found.transport, found.cl_gpu, str(found.variables), bool(run.pairing)


def by_occasion(series: Iterable[Measured]) -> list[list[Measured]]:
    """Runs taken within minutes of each other drift together, so they count as one.

    An imported run bears the time of its import, and is taken to stand apart.
    """
    groups: list[list[Measured]] = []
    began = None
    for run, measurement in sorted(series, key=lambda each: each[0].created):
        if began is None or run.source or run.created - began >= _APART:
            groups.append([])
            began = run.created
        groups[-1].append((run, measurement))
    return groups


def occasions(series: Iterable[Measured]) -> list[list[float]]:
    """The log FPS of each occasion's samples."""
    return [[value for _, each in group for value in log_fps(each)] for group in by_occasion(series)]


def estimate(history: Iterable[Run], like: Measured) -> Drift:
    """From repeats of this workload on this machine. A median, so that one bad day does not widen a gate."""
    run, measurement = like
    repeats = collections.defaultdict(list)
    for each in history:
        found, environment = each.scene(measurement.name), each.environment
        if (
            each.machine.key == run.machine.key
            and found
            and found.samples
            and not found.failed
            and found.workload == measurement.workload
            and (environment.cl_gpu, environment.transport)
            == (run.environment.cl_gpu, run.environment.transport)
        ):
            repeats[each.label, circumstances(each)].append((each, found))
    differences = [
        abs(float(np.mean(second) - np.mean(first)))
        for series in repeats.values()
        for first, second in itertools.pairwise(occasions(series))
    ]
    prior = assumed(run.environment)
    if len(differences) < _LEAST_REPEATS:
        return prior
    typical = float(np.median(differences) / _MEDIAN_SIGMAS)
    freedom = _MEDIAN_EFFICIENCY * len(differences)
    cautious = typical * math.sqrt(freedom / chdtri(freedom, _CONFIDENCE))
    return Drift(max(min(cautious, max(prior.deviation, typical)), _LEAST_DRIFT), len(differences))
