"""What the measuring commands share: from options to stored runs, with what was finished kept on Ctrl-C."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate.analysis import drift, frames, scene
from interop.gate.analysis.comparison import known_failures, newest_like
from interop.gate.analysis.criteria import USUAL, Criteria
from interop.gate.analysis.scene import LIVE_THRESHOLD_PERCENT, SceneVerdict
from interop.gate.drivers.profiles import Profile
from interop.gate.installing import Installer
from interop.gate.measuring import schedule
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.measuring.sampler import Progress
from interop.gate.measuring.schedule import Plan
from interop.gate.results import store
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import CheckResult, Environment, Machine, Measurement, Run, Setup
from interop.gate.targets import names
from interop.gate.targets.contract import Workload
from interop.gate.targets.program import planning
from interop.gate.targets.program import workload as programs
from interop.gate.targets.program.catalog import Catalog
from interop.gate.targets.scene import pinned, process
from interop.gate.targets.scene.workload import SceneWorkload
from interop.sharing.checks import Status
from interop.sharing.stages import Span
from interop.system import interrupts

BENCH_SECONDS_A_SCENE = 18
LIVE_SECONDS_A_SCENE = 60


@dataclass
class Session:
    """None stands for a default, or for what an earlier run used."""

    store: store.Store
    machine: Machine
    note: Callable[[str], None]
    warn: Callable[[str], None]
    device: str | None = None
    display: str | None = None
    transport: str | None = None
    size: tuple[int, int] | None = None
    round_frames: int | None = None
    budget_seconds: float | None = None
    threshold_percent: float | None = None
    criteria: Criteria = USUAL
    limit_seconds: float = 90
    label: str | None = None
    traced: bool = False
    quiet: bool = False
    programs: Catalog = field(default_factory=Catalog)
    # What has happened:
    interrupted: bool = False
    has_started_a_driver: bool = False
    warnings: list[str] = field(default_factory=list)  # that bear on the result, and go into its reports
    stored: dict[Path, Run] = field(default_factory=dict)
    spans: dict[str, Sequence[Span]] = field(default_factory=dict)

    def driver(self, profile: Profile, like: Setup | None = None, *, stores: bool = True) -> Driver:
        """Not yet identified. The profile's packages are installed, if this is their first use."""
        self.has_started_a_driver = True
        if stores:
            self.store.prepare()
        like = like or Setup()
        setup = Setup(
            self.device or like.device, self.display or like.display, self.transport or like.transport
        )
        profile = Installer(Setup(display=setup.display), self.note, self.quiet).ready(profile)
        return Driver(profile, setup, self.limit_seconds)

    def started(self, driver: Driver, specs: Sequence[str]) -> Driver:
        """Where only programs are measured, the first of them shows which drivers load. Raises DriverError."""
        given = [self.programs.program(spec) for spec in specs if names.is_program(spec)]
        if given and len(given) == len(specs):
            return planning.identify(driver, given[0])
        return process.identify(driver, names.scenes_among(specs))

    def identify(self, driver: Driver, specs: Sequence[str], worked: Setup | None = None) -> Driver:
        """Where a setup has `worked`, a driver that does not start is a finding, kept as its `failure`."""
        try:
            driver = self.started(driver, specs)
        except DriverError as error:
            is_mistyped = error.status == Status.NO_MATCH and worked and worked.device != driver.setup.device
            if not worked or is_mistyped or error.status in (Status.BAD_INPUT, Status.NOT_LOADED):
                raise error.as_refusal() from None
            self.show_output(error)
            return dataclasses.replace(driver, failure=error.as_failure())
        self.introduce(driver)
        return driver

    def identify_both(self, before: Profile, after: Profile, specs: Sequence[str]) -> tuple[Driver, Driver]:
        first = self.identify(self.driver(before), specs)
        second = self.driver(after, Setup(display=first.environment.display))
        return first, self.identify(second, specs if first.environment.program else [], worked=first.setup)

    def introduce(self, driver: Driver) -> None:
        found, prefix = driver.environment, f"{driver.profile.name}: " if driver.profile.name else ""
        transport = f", transport {found.transport}" if found.transport else ""
        device = found.cl_device or found.gl_renderer
        self.note(f"{prefix}{driver.versions} on {device}; display {found.display}{transport}")
        for warning in driver.warnings:
            self.caution(prefix + warning)

    def show_output(self, error: DriverError | None) -> None:
        if error and error.output:
            self.warn(error.output)

    def caution(self, warning: str) -> None:
        """Warn, once, of something that bears on the result."""
        if warning not in self.warnings:
            self.warnings.append(warning)
            self.warn(warning)

    def workloads(self, specs: Sequence[str], driver: Driver, earlier: Sequence[Run] = ()) -> list[Workload]:
        scenes = pinned.distinct(names.scenes_among(specs))
        found: list[Workload] = [
            SceneWorkload(self._pinned(name, spec, driver, earlier)) for name, spec in scenes.items()
        ]
        for spec in dict.fromkeys(filter(names.is_program, specs)):
            program = self.programs.program(spec)
            if program.name in scenes:
                raise UsageError(
                    f"A scene and a program are both called {program.name}. Name it in interop.toml."
                )
            if measured := [each for run in earlier if (each := run.scene(program.name))]:
                program = programs.like(program, measured[-1].workload)
            found.append(programs.ProgramWorkload(program, self.caution))
        return found

    def _pinned(self, name: str, spec: str, driver: Driver, earlier: Sequence[Run]) -> pinned.PinnedScene:
        """A scene that is in one of the `earlier` runs gets the sizes that it had there."""
        for run in reversed(earlier):
            measurement = run.scene(name)
            if measurement and measurement.workload.lap_frames:
                like = pinned.like(measurement, run.environment, spec)
                if self.size not in (None, like.size):
                    size = "{}x{}".format(*like.size)
                    self.warn(
                        f"--size has no effect on {name}, which is measured at {size} as in the earlier run."
                    )
                if self.round_frames not in (None, like.round_frames):
                    self.warn(
                        f"--frames has no effect on {name}, which keeps the earlier run's {like.round_frames}."
                    )
                return like
        return pinned.pinned(spec, driver.environment, self.size, self.round_frames)

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = True

    def measure(
        self,
        driver: Driver,
        workloads: Sequence[Workload],
        earlier: Sequence[Run] = (),
        history: Sequence[Run] = (),
    ) -> Run:
        """With `earlier` runs, a scene's error is a finding, and timing ends once the comparison with them is clear.

        `history` shows how far this machine drifts.
        """

        def judge(progress: Progress, scenes: int) -> SceneVerdict | None:
            (new,) = progress.measurements
            before = [(run, old) for run in earlier if (old := run.scene(new.name)) and old.samples]
            if not before:
                return None
            after = [(self.run_of(driver, [], store.now()), new)]
            drift_of = functools.partial(drift.estimate, history)
            return scene.judge(before, after, self.threshold_percent, scenes, drift_of, self.criteria)

        steps: Iterator[Progress] = iter(())
        checks_before = [check for run in earlier for check in run.checks]
        like = newest_like(earlier, of_a_program=bool(driver.environment.program)) if earlier else None
        if workloads and not (like and _is_broken(driver, like.environment, checks_before)):
            budget_seconds = self.budget_seconds or BENCH_SECONDS_A_SCENE * len(workloads)
            driver = dataclasses.replace(driver, has_reference=bool(earlier))
            plan = Plan(workloads, budget_seconds, self.criteria, judge, self.note, is_compared=bool(earlier))
            steps = schedule.alone(driver, plan, self.traced)
        (run,) = self._follow(steps, [driver])
        return run

    def measure_in_pairs(
        self,
        before: Driver,
        after: Driver,
        workloads: Sequence[Workload],
        budget_seconds: float | None = None,
    ) -> list[Run]:
        def judge(progress: Progress, scenes: int) -> SceneVerdict:
            old, new = progress.measurements
            threshold_percent = self.threshold_percent or LIVE_THRESHOLD_PERCENT
            return scene.judge_pairs(old, new, after.environment, threshold_percent, scenes, self.criteria)

        steps: Iterator[Progress] = iter(())
        if not _is_broken(after, before.environment, before.checks):
            budget_seconds = budget_seconds or self.budget_seconds or LIVE_SECONDS_A_SCENE * len(workloads)
            before, after = self._loaded_alike(before, dataclasses.replace(after, has_reference=True))
            steps = schedule.in_pairs(
                before, after, Plan(workloads, budget_seconds, self.criteria, judge, self.note)
            )
        return self._follow(steps, [before, after])

    def _loaded_alike(self, before: Driver, after: Driver) -> tuple[Driver, Driver]:
        """The loader opens every OpenCL driver that it knows, and the idle ones cost memory and start-up time."""
        are_known = before.opencl_library and after.opencl_library
        if not are_known or before.idle_opencl_libraries == after.idle_opencl_libraries:
            return before, after
        if (old := process.isolated(before)) and (new := process.isolated(after)):
            return old, new
        self.caution(
            "The two sides load different OpenCL drivers beside those in use, "
            "and these count in their peak memory and their first frame."
        )
        return before, after

    def _follow(self, steps: Iterator[Progress], drivers: Sequence[Driver]) -> list[Run]:
        """Run a schedule, and store a run for each driver, however it ends."""
        created, latest = store.now(), dict[str, Progress]()
        try:
            with self.interruptible():
                while not self.interrupted and (progress := next(steps, None)):
                    latest[progress.workload.name] = progress
                    self.show_output(progress.error)
        finally:
            runs = self._runs_of(drivers, latest, created)
            self.keep(runs)
        self.spans |= {name: progress.spans for name, progress in latest.items() if progress.spans}
        return runs

    def _runs_of(
        self, drivers: Sequence[Driver], latest: Mapping[str, Progress], created: datetime.datetime
    ) -> list[Run]:
        runs = []
        for place, driver in enumerate(drivers):
            measurements = [each for progress in latest.values() if (each := progress.results[place])]
            # The reference comes first in time, which is how a history knows it.
            runs.append(self.run_of(driver, measurements, created + datetime.timedelta(microseconds=place)))
        if self.label:
            runs[-1] = replace(runs[-1], label=self.label)
        if len(runs) == 1:
            return runs
        if (
            runs[0].label == runs[1].label and drivers[0].profile != drivers[1].profile
        ):  # yet they are no repeats
            runs = [
                replace(run, label=f"{run.label} ({run.profile})") if run.profile else run for run in runs
            ]
        pairing = store.new_id()
        return [replace(run, pairing=pairing) for run in runs]

    def run_of(self, driver: Driver, measurements: Sequence[Measurement], created: datetime.datetime) -> Run:
        """Fit to be published, and labelled with the driver's versions."""
        return Run(
            id=store.new_id(),
            created=created,
            label=driver.versions,
            machine=self.machine,
            profile=driver.profile.name,
            interrupted=self.interrupted,
            failure=scrubbed(driver.failure),
            setup=replace(driver.setup, display=driver.environment.display or driver.setup.display),
            environment=driver.environment,
            checks=[replace(each, detail=scrubbed(each.detail)) for each in driver.checks],
            scenes=[
                replace(
                    each,
                    spec=scrubbed(each.spec),
                    inputs=names.inputs_of(each.spec),
                    detail=scrubbed(each.detail),
                    summary=frames.summary(each.samples),
                )
                for each in measurements
            ],
        )

    def keep(self, runs: Sequence[Run]) -> None:
        with interrupts.deferred("") as requested:
            for run in runs:
                if run.failure or run.checks or any(each.samples or each.failed for each in run.scenes):
                    self.stored[self.store.add(run)] = run
        self.interrupted |= requested.is_set()


def _is_broken(driver: Driver, before: Environment, checks_before: Sequence[CheckResult]) -> bool:
    """In a way that timing adds nothing to. Work sized for a GPU would take a CPU many minutes."""
    known, now = known_failures(checks_before), driver.environment
    lost_its_gpu = before.program == now.program and (
        (before.cl_gpu and not now.cl_gpu) or (before.gl_gpu and not now.gl_gpu)
    )
    newly_fails = any(check.failed and check.name not in known for check in driver.checks)
    return bool(driver.failure or lost_its_gpu or newly_fails)
