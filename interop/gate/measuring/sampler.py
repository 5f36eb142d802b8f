"""Sampling one workload. Each step gives new measurements, and a driver's failure becomes its status."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.gate.analysis import frames, hitches, pictures
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.results import run
from interop.gate.results.run import Measurement
from interop.gate.targets.contract import Inspected, Sampled, Workload
from interop.sharing.checks import Status
from interop.sharing.stages import Span


@dataclass(frozen=True)
class Progress:
    """What is known so far of one workload, under one driver or two."""

    workload: Workload
    drivers: Sequence[Driver]
    results: Sequence[Measurement | None]  # for each driver. None: the other one failed first
    inspected: Inspected | None = None
    spans: Sequence[Span] = ()
    error: DriverError | None = None

    @property
    def measurements(self) -> list[Measurement]:
        return [each for each in self.results if each]

    @property
    def works(self) -> bool:
        return all(each and not each.failed for each in self.results)


def inspect(
    workload: Workload, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
) -> Progress:
    try:
        inspected = workload.inspect(drivers, longest_round_seconds, traced)
    except DriverError as error:
        return _failed(Progress(workload, drivers, [None] * len(drivers)), error)
    measurements = [each.measurement for each in inspected.inspections]
    return Progress(workload, drivers, measurements, inspected, inspected.inspections[0].spans)


def sample(progress: Progress, seconds: float, cold: bool) -> Progress:
    """With one more sample for each driver."""
    assert progress.inspected
    try:
        found = progress.inspected.sample(seconds, cold)
    except DriverError as error:
        return _failed(progress, error)
    if len(found) == 2:
        before, after = found
        later = replace(after.sample, pair_error=frames.pair_error(before.sample, after.sample))
        found = [before, dataclasses.replace(after, sample=later)]
    results = [_with_sample(so_far, new) for so_far, new in zip(progress.measurements, found, strict=True)]
    return dataclasses.replace(progress, results=results)


def _with_sample(so_far: Measurement, new: Sampled) -> Measurement:
    samples = [*so_far.samples, new.sample]
    spreads = [so_far.picture_spread_percent, pictures.spread_percent(so_far.pictures, new.pictures)]
    return replace(
        so_far,
        samples=samples,
        summary=frames.summary(samples),
        peak_memory_bytes=max((each.memory_bytes for each in samples if each.memory_bytes), default=None),
        picture_spread_percent=max((each for each in spreads if each is not None), default=None),
    )


def locate_hitches(progress: Progress) -> Progress:
    """With the stage of the last driver's hitches, if it has any."""
    assert progress.inspected
    *others, last = progress.measurements
    overrun_ms = hitches.overrun_ms(last.samples)
    if overrun_ms is None:
        return progress
    try:
        stage = progress.inspected.hitch_stage(overrun_ms / 2)
    except DriverError:  # the verdict stands without it
        return progress
    return dataclasses.replace(progress, results=[*others, replace(last, hitch_stage=stage)])


def explain(progress: Progress) -> Progress:
    """With the evidence for the cause of a change."""
    assert progress.inspected
    try:
        found = progress.inspected.explain()
    except DriverError:  # the verdict stands without it
        return progress
    results = [
        replace(so_far, stages=new.stages, alone_ms=new.alone_ms, sweep=new.sweep, parts=new.parts)
        for so_far, new in zip(progress.measurements, found, strict=True)
    ]
    return dataclasses.replace(progress, results=results)


def _failed(progress: Progress, error: DriverError) -> Progress:
    status = error.status
    if status == Status.BAD_INPUT:
        if not error.driver.has_reference:
            raise error.as_refusal() from None
        status = Status.ERROR
    name, spec = progress.workload.name, progress.workload.spec
    results = list(progress.results)
    for place, driver in enumerate(progress.drivers):
        if driver is error.driver:
            so_far = results[place] or Measurement(name, spec, run.Workload(name))
            results[place] = replace(so_far, status=status, detail=error.detail)
    return dataclasses.replace(progress, results=results, error=error)
