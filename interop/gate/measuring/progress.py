"""What is known so far of one target, or of one of its phases.

Each experiment gives a new value, and a driver's failure becomes a status.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.gate.analysis import hitches
from interop.gate.analysis.scene import LIVE_THRESHOLD_PERCENT
from interop.gate.measuring import experiments, failures, phases
from interop.gate.measuring.experiments import Inspection
from interop.gate.results.commands import OutputFile
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Measurement, Phase, Workload
from interop.gate.targets.contract import Target, WritesFiles
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status
from interop.sharing.stages import Span

_CAUSE_SECONDS, _CAUSE_SECONDS_AT_A_CLEAR_LOSS = 6, 1.5


def inspected(
    target: Target,
    drivers: Sequence[Driver],
    longest_round_seconds: float,
    threshold_percent: float = LIVE_THRESHOLD_PERCENT,
    note: Callable[[str], None] = lambda _: None,
    traced: bool = False,
) -> Iterator[Progress]:
    """Yield the first progress of each of the target's phases. The last phase comes first, since it matters most."""
    start = Progress(target, drivers, [None] * len(drivers), note=note)
    for driver in drivers:
        if (error := driver.unconfirmed_failure) and driver.environment.program in ("", target.name):
            yield start.with_failure(DriverError(driver, error.status, error.detail), is_confirmed=False)
            return

    def split(progress: Progress) -> tuple[list[list[OutputFile]], list[phases.TimedPhase]]:
        written = target.outputs(progress.drivers) if isinstance(target, WritesFiles) else []
        return written, phases.of(target, progress.drivers, longest_round_seconds, threshold_percent, note)

    def inspect(progress: Progress) -> Progress:
        if progress.records:
            note(f"{progress.title}: taking its pictures and timing its calls")
        inspection = experiments.inspect(progress.target, progress.drivers, longest_round_seconds, traced)
        results = list(inspection.measurements)
        for place, record in enumerate(progress.records):
            results[place] = replace(
                results[place], phase=record, watched_seconds=timed_phases[0].watched_seconds
            )
        for place, files in enumerate(written if progress.is_last_phase else ()):
            results[place] = replace(results[place], outputs=files)
        return dataclasses.replace(progress, results=results, inspection=inspection)

    try:
        written, timed_phases = split(start)
    except DriverError as error:
        yield start.after_failure_of(split, error)
        return
    for phase in reversed(timed_phases):
        yield dataclasses.replace(start, target=phase.target, records=phase.records).after(inspect)


@dataclass(frozen=True)
class Progress:
    target: Target
    drivers: Sequence[Driver]  # one, or the earlier and the later
    results: Sequence[Measurement | None]  # for each driver. None if the other one failed first
    inspection: Inspection | None = None
    error: DriverError | None = None
    records: Sequence[Phase] = ()  # of its phase under each driver, if it was watched
    note: Callable[[str], None] = lambda _: None

    @property
    def phase_number(self) -> int | None:
        """The number of its phase, if the target has several."""
        return self.records[0].number if self.records and self.records[0].count > 1 else None

    @property
    def title(self) -> str:
        return f"{self.target.name}, phase {self.phase_number}" if self.phase_number else self.target.name

    @property
    def is_last_phase(self) -> bool:
        return not self.records or self.records[0].number == self.records[0].count

    @property
    def has_clear_loss(self) -> bool:
        """Whether its watch ended early, since the later driver was far slower in this phase."""
        return self.is_last_phase and any(record.was_cut_short for record in self.records)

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
        def sampled(progress: Progress) -> Progress:
            assert progress.inspection
            results = experiments.add_sample(progress.inspection, progress.measurements, seconds, cold)
            return dataclasses.replace(progress, results=results)

        return self.after(sampled)

    def with_more_pictures(self) -> Progress:
        def repeated(progress: Progress) -> Progress:
            assert progress.inspection
            results = experiments.add_pictures(progress.inspection, progress.measurements)
            return dataclasses.replace(progress, results=results)

        return self.after(repeated) if self.records else self

    def with_cause_evidence(self) -> Progress:
        def explained(progress: Progress) -> Progress:
            assert progress.inspection
            seconds = _CAUSE_SECONDS_AT_A_CLEAR_LOSS if self.has_clear_loss else _CAUSE_SECONDS
            results = experiments.add_cause_evidence(progress.inspection, progress.measurements, seconds)
            return dataclasses.replace(progress, results=results)

        return self._after_search(explained)

    def with_hitch_stage(self) -> Progress:
        """Return it with the stage of the last driver's hitches, if that driver has any."""
        *others, last = self.measurements
        overrun_ms = hitches.overrun_ms(last.samples)

        def located(progress: Progress) -> Progress:
            assert progress.inspection
            assert overrun_ms
            stage = experiments.hitch_stage(progress.inspection, overrun_ms / 2)
            return dataclasses.replace(progress, results=[*others, replace(last, hitch_stage=stage)])

        return self if overrun_ms is None else self._after_search(located)

    def _after_search(self, experiment: Callable[[Progress], Progress]) -> Progress:
        """Search for a cause. The verdict stands if the earlier driver fails in that."""
        progress = self.after(experiment)
        return self if progress.error and progress.error.driver is not self.drivers[-1] else progress

    def after(self, experiment: Callable[[Progress], Progress]) -> Progress:
        try:
            return experiment(self)
        except DriverError as error:
            return self.after_failure_of(experiment, error)

    def after_failure_of(self, experiment: Callable[[Progress], object], error: DriverError) -> Progress:
        """Record a failure. One that would make the later driver `broken`, and may be chance, is repeated first."""
        later = self.drivers[-1]
        if not (error.may_be_chance and error.driver is later and later.has_reference):
            return self.with_failure(error)
        self.note(f"{self.title} failed. Trying again, to see whether the driver is to blame")
        control = (lambda: experiment(self._earlier_on_both_sides())) if len(self.drivers) == 2 else None
        if why := failures.doubt(error, later, lambda: experiment(self), control):
            error = DriverError(later, error.status, f"{error.detail}, {why}", error.output)
        return self.with_failure(error, is_confirmed=not why)

    def _earlier_on_both_sides(self) -> Progress:
        drivers = [self.drivers[0]] * 2
        inspection = self.inspection and dataclasses.replace(
            self.inspection, drivers=drivers, measurements=[self.inspection.measurements[0]] * 2
        )
        return dataclasses.replace(
            self, drivers=drivers, results=[self.results[0]] * 2, inspection=inspection
        )

    def with_failure(self, error: DriverError, is_confirmed: bool = True) -> Progress:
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
                notices = so_far.notices if is_confirmed else [*so_far.notices, Notice.UNCONFIRMED]
                results[place] = replace(so_far, status=status, detail=error.detail, notices=notices)
        return dataclasses.replace(self, results=results, error=error)


def joined(of_phases: Sequence[Progress], place: int) -> Measurement | None:
    """Return one driver's measurement of a target: its last phase, which holds the others, or else one that failed."""
    measurements = [progress.results[place] for progress in of_phases]
    failed = [measurement for measurement in measurements if measurement and measurement.failed]
    if failed:
        return min(failed, key=lambda measurement: Notice.UNCONFIRMED in measurement.notices)
    last, *earlier = measurements
    return last and replace(last, phases=list(filter(None, reversed(earlier))))
