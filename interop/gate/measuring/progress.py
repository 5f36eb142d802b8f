"""What is known so far of one target. Each experiment gives a new value, and a driver's failure becomes a status."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.gate.analysis import hitches
from interop.gate.measuring import experiments
from interop.gate.measuring.experiments import Inspection
from interop.gate.results.run import Measurement, Workload
from interop.gate.targets.contract import Target, WritesFiles
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status
from interop.sharing.stages import Span


@dataclass(frozen=True)
class Progress:
    target: Target
    drivers: Sequence[Driver]  # one, or the earlier and the later
    results: Sequence[Measurement | None]  # for each driver. None if the other one failed first
    inspection: Inspection | None = None
    error: DriverError | None = None

    @classmethod
    def inspected(
        cls, target: Target, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
    ) -> Progress:
        try:
            written = target.outputs(drivers) if isinstance(target, WritesFiles) else [[] for _ in drivers]
            inspection = experiments.inspect(target, drivers, longest_round_seconds, traced)
        except DriverError as error:
            return cls(target, drivers, [None] * len(drivers)).with_failure(error)
        results = [
            replace(side, outputs=own) for side, own in zip(inspection.measurements, written, strict=True)
        ]
        return cls(target, drivers, results, inspection)

    @property
    def measurements(self) -> list[Measurement]:
        return [measurement for measurement in self.results if measurement]

    @property
    def works(self) -> bool:
        return all(measurement and not measurement.failed for measurement in self.results)

    @property
    def sample_count(self) -> int:
        return len(self.measurements[0].samples)

    @property
    def spans(self) -> Sequence[Span]:
        return self.inspection.spans if self.inspection else ()

    def with_sample(self, seconds: float, cold: bool) -> Progress:
        assert self.inspection
        try:
            results = experiments.add_sample(self.inspection, self.measurements, seconds, cold)
        except DriverError as error:
            return self.with_failure(error)
        return dataclasses.replace(self, results=results)

    def with_cause_evidence(self) -> Progress:
        assert self.inspection
        try:
            results = experiments.add_cause_evidence(self.inspection, self.measurements)
        except DriverError as error:
            return self._with_late_failure(error)
        return dataclasses.replace(self, results=results)

    def with_hitch_stage(self) -> Progress:
        """Return it with the stage of the last driver's hitches, if that driver has any."""
        assert self.inspection
        *others, last = self.measurements
        overrun_ms = hitches.overrun_ms(last.samples)
        if overrun_ms is None:
            return self
        try:
            stage = experiments.hitch_stage(self.inspection, overrun_ms / 2)
        except DriverError as error:
            return self._with_late_failure(error)
        return dataclasses.replace(self, results=[*others, replace(last, hitch_stage=stage)])

    def _with_late_failure(self, error: DriverError) -> Progress:
        """Record a failure in the search for a cause. The verdict stands if it was the earlier driver's."""
        return self.with_failure(error) if error.driver is self.drivers[-1] else self

    def with_failure(self, error: DriverError) -> Progress:
        """Record a driver's failure. Bad input is the user's error, unless the work ran under another driver."""
        status = error.status
        if status == Status.BAD_INPUT:
            if not error.driver.has_reference:
                raise error.as_refusal() from None
            status = Status.ERROR
        name, results = self.target.name, list(self.results)
        for place, driver in enumerate(self.drivers):
            if driver is error.driver:
                so_far = results[place] or Measurement(name, self.target.spec, Workload(name))
                results[place] = replace(so_far, status=status, detail=error.detail)
        return dataclasses.replace(self, results=results, error=error)
