"""Any command as a target. It is judged by the number that it prints, or else by the time that it runs.

Its timed runs have no probe in them, and never overlap, so its own clock and its number are what they would be alone.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from interop.errors import MachineError, UsageError
from interop.gate.drivers import in_use
from interop.gate.results import pictures, privacy
from interop.gate.results.commands import LARGEST, SMALLEST, OutputFile, Printed
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Environment, HandOver, Measurement, Workload
from interop.gate.targets.contract import (
    Breakdown,
    Output,
    Pace,
    Purpose,
    Resources,
    Running,
    StartUp,
    Steps,
    Target,
)
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import environment, kinds, metric, output_runs, process, screens
from interop.gate.targets.program import target as probed
from interop.gate.targets.program.base import BaseTarget
from interop.gate.targets.program.child import ProgramError
from interop.gate.targets.program.definition import Better, Clock, Program
from interop.gate.targets.program.process import Process
from interop.sharing.checks import Status
from interop.sharing.stages import Span
from interop.system.drivers import loaded

_MAPS_SECONDS = 0.02  # between two looks at what a command has loaded
_PICTURE_FRAMES = (10, 30, 60)
_PATIENCE_TIMES, _PATIENCE_SECONDS = 4, 4  # beside a whole run, for an answer while pictures are taken

_environments: dict[str, Environment] = {}  # by the program and the profile


@dataclass(frozen=True)
class _Trial:
    """What a command's first run under one driver showed."""

    measurement: Measurement
    seconds: float
    printed_unit: str


@dataclass(frozen=True)
class CommandTarget(BaseTarget):
    trials: Mapping[str, _Trial] = field(default_factory=dict)  # by the profile's name, once it is fitted

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> Target:
        """Run it once under each driver. With no metric, the probe times it if it sees any of its work."""
        found = identify(drivers[0], self.program).environment
        is_seen = bool(found.cl_device or found.gl_renderer)
        if is_seen and not self.program.metric:
            return probed.ProgramTarget(self.program, self.warn).fitted(drivers, longest_round_seconds)
        if not is_seen:
            self.warn(f"No call of GL or OpenCL is seen in {self.name}, so a change in it has no culprit.")
        if not self.program.metric:
            self.warn(
                f"{self.name} is judged by its run time. If it runs for a fixed time, give it a metric."
            )
        return dataclasses.replace(
            self, trials={driver.profile.name: self._trial(driver) for driver in drivers}
        )

    def _trial(self, driver: Driver) -> _Trial:
        program, unit, printed_unit = self.program, Unit.RUNS, ""
        parameters = {"command_digest": program.digest, "display": screens.kind(program.display)}
        found = identify(driver, program).environment
        with _run(driver, program) as ended:
            if program.metric:
                reading = _reading(ended, Status.BAD_INPUT)
                unit = Unit.PRINTED_LOWER if program.better == Better.LOWER else Unit.PRINTED_HIGHER
                printed_unit = reading.unit
                parameters["metric_digest"] = privacy.digest(program.metric, "metric")
                parameters["printed_unit_digest"] = privacy.digest(printed_unit, "unit")
                if reading.matches > 1:
                    self.warn(f"The metric of {self.name} matches more than once. The last match is judged.")
            measurement = Measurement(
                self.name,
                self.spec,
                Workload(self.name, parameters, lap_frames=1, unit=unit),
                detail="exit status 0",
                environment=found,
                code=ended.code(),
            )
            return _Trial(measurement, ended.start_seconds, printed_unit)

    def start(
        self, driver: Driver, purpose: Purpose, screen: int = 0
    ) -> contextlib.AbstractContextManager[Running]:
        if purpose.is_soak:  # it looks at frames and memory, and never lets a program end
            return probed.ProgramTarget(self.program, self.warn).start(driver, purpose, screen)
        return contextlib.nullcontext(_WholeRuns(self.program, driver, self.trials[driver.profile.name]))

    def outputs(self, drivers: Sequence[Driver]) -> list[list[OutputFile]]:
        return output_runs.written(self.program, drivers)


@dataclass(frozen=True)
class _WholeRuns:
    """A command whose step is one run. contract.py describes the methods, of which few apply."""

    program: Program
    driver: Driver
    trial: _Trial

    @property
    def pids(self) -> list[int]:
        return screens.server_pids()

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        with _run(self.driver, self.program) as ended:
            if not self.program.metric:
                return Steps(1, ended.start_seconds)
            reading = _reading(ended, Status.ERROR)
        if reading.unit != self.trial.printed_unit:
            raise UsageError(
                f"{self.program.name} printed its number in {self.trial.printed_unit!r} and then in "
                f"{reading.unit!r}, which cannot be compared. Make it keep to one unit."
            )
        last_digit = 10.0 ** int(reading.number.as_tuple().exponent)
        return Steps(
            1, ended.start_seconds, printed=Printed(float(reading.number), last_digit, reading.scale)
        )

    def describe(self) -> Measurement:
        return self.trial.measurement

    def warm_up(self, seconds: float) -> Pace:
        return Pace(Steps(1, self.trial.seconds), round_steps=1)

    def start_up(self) -> StartUp:
        return StartUp()

    def output(self) -> Output:
        """Take pictures in a run of their own, with the probe. Its number cannot show that it drew the right thing."""
        driver, program, loaded_drivers = self.driver, self.program, self.trial.measurement.environment
        if (
            not (loaded_drivers and loaded_drivers.gl_renderer)
            or kinds.find(driver, program) == kinds.Kind.WAITS
        ):
            return Output()
        limit_seconds = min(_PATIENCE_SECONDS + _PATIENCE_TIMES * self.trial.seconds, driver.limit_seconds)
        driver = dataclasses.replace(driver, limit_seconds=limit_seconds)
        clock, taken = Clock.REAL if program.clock == Clock.REAL else Clock.FRAME, []
        with (
            process.start(driver, kinds.with_its_frames(driver, program), clock) as started,
            contextlib.suppress(ProgramError, MachineError),  # it may end sooner, or allow no picture
        ):
            started.wait_for_first_frame()
            for frame in _PICTURE_FRAMES:
                while started.frame < frame:
                    started.advance(1)
                taken.append(pictures.for_run(frame, started.picture()))
        return Output(taken)

    def rewind(self, round_steps: int) -> None:
        pass

    def profile(self, steps: int) -> Breakdown:
        return Breakdown(steps)

    def isolate(self, round_steps: int) -> Breakdown:
        return Breakdown(round_steps)

    def trace(self, steps: int) -> list[Span]:
        return []

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        return []

    def confirm(self, inspected: Measurement) -> None:
        pass

    def resources(self) -> Resources:
        return Resources()


@contextlib.contextmanager
def _run(driver: Driver, program: Program) -> Iterator[Process]:
    """Run the command to its end. Its outputs are there until the block ends."""
    with process.start(driver, program, Clock.REAL, has_probe=False) as started:
        started.wait_for_end()
        yield started


def _reading(ended: Process, status: Status) -> metric.Reading:
    """Return the number that it printed. `status` is that of a run that printed none that can be a speed."""
    program = ended.program
    assert program.metric
    try:
        reading = metric.read(program.metric, ended.printed())
    except metric.UnclearError as error:
        if not error.numbers:
            raise ended.failure(status, "printed no number where its metric points") from None
        raise UsageError(
            f"The metric of {program.name} matches {error.numbers} numbers at once. "
            "Put one of them in a group, as in 'Score: (\\d+)'."
        ) from None
    if not reading:
        raise ended.failure(status, "printed nothing that its metric matches")
    if reading.is_time and not program.better:
        raise UsageError(f"{program.name} prints a time. Give --better lower, or better in interop.toml.")
    if reading.number == 0 and program.better == Better.LOWER:  # a quicker driver may have rounded it away
        raise UsageError(
            f"{program.name} printed 0, which no percentage can describe. Make it print more digits."
        )
    if not SMALLEST <= reading.number <= LARGEST:
        raise ended.failure(
            status, f"printed {reading.number:.3g}, and a metric must be above 0 and below {LARGEST:g}"
        )
    return reading


def identify(driver: Driver, program: Program) -> Driver:
    """Return the driver with what the command loads: as the probe sees it, or else as its memory maps show."""
    key = repr((program.name, program.command, program.env, program.cwd, driver.profile))
    if key not in _environments:
        try:
            _environments[key] = probed.identify(driver, program).environment
        except ProgramError as error:
            if error.status == Status.TIMEOUT:
                raise
            _environments[key] = _mapped_environment(driver, program)  # which shows a real failure too
    return dataclasses.replace(driver, environment=_environments[key])


def _mapped_environment(driver: Driver, program: Program) -> Environment:
    mapped: set[Path] = set()
    with process.start(driver, program, Clock.REAL, has_probe=False) as started:
        deadline = time.monotonic() + driver.limit_seconds
        while not started.has_ended(_MAPS_SECONDS) and time.monotonic() < deadline:
            for member in started.members():
                with contextlib.suppress(OSError):
                    maps = os.fsdecode(Path(f"/proc/{member.pid}/maps").read_bytes())
                    mapped.update(loaded.files_in_maps(maps))
        started.wait_for_end()
        described = environment.describe(started)
    libraries = loaded.drivers_among(sorted(mapped))
    if libraries and (reason := in_use.unused_folders(driver.profile.library_folders, sorted(mapped))):
        raise DriverError(driver, Status.NOT_LOADED, f"{reason} in the program {program.name}")
    return replace(described, libraries=privacy.scrubbed(list(map(str, libraries))))
