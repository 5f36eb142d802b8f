"""What the measuring commands share: from options to stored runs, with what was finished kept on Ctrl-C."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from interop.analysis.comparison import known_failures
from interop.analysis.scene import LIVE_THRESHOLD_PERCENT
from interop.bench import schedule, workloads
from interop.bench.subject import FaultError, Subject, default_label
from interop.bench.workloads import Task
from interop.drivers.profiles import Profile
from interop.results.run import CheckResult, Environment, Machine, Run, Setup
from interop.results.store import Store, new_id
from interop.system import interrupts

BENCH_SECONDS_A_SCENE = 18
LIVE_SECONDS_A_SCENE = 60


@dataclass
class Session:
    """None stands for a default, or for what an earlier run used."""

    store: Store
    machine: Machine
    note: Callable[[str], None]
    warn: Callable[[str], None]
    device: str | None = None
    display: str | None = None
    transport: str | None = None
    size: tuple[int, int] | None = None
    lap_frames: int | None = None
    budget_seconds: float | None = None
    threshold_percent: float | None = None
    limit_seconds: float = 90
    label: str | None = None
    interrupted: bool = False
    has_started_a_driver: bool = False
    warnings: list[str] = field(default_factory=list)  # that bear on the result, and go into its reports
    stored: dict[Path, Run] = field(default_factory=dict)

    def subject(self, profile: Profile, like: Setup | None = None, *, stores: bool = True) -> Subject:
        """Not yet greeted."""
        self.has_started_a_driver = True
        if stores:
            self.store.prepare()
        like = like or Setup()
        setup = Setup(
            self.device or like.device, self.display or like.display, self.transport or like.transport
        )
        return Subject(profile, setup, self.limit_seconds)

    def greet(self, subject: Subject, specs: Sequence[str], worked: Setup | None = None) -> Subject:
        """Where a setup has `worked`, a driver that does not start is a finding, kept as `failure`."""
        try:
            subject.greet(specs)
        except FaultError as fault:
            mistyped = fault.status == "no-match" and worked and worked.device != subject.setup.device
            if not worked or mistyped or fault.status in ("bad-input", "not-loaded"):
                raise fault.as_error() from None
            subject.failure = f"the driver does not start: {fault.detail}"
        else:
            found, name = subject.environment, subject.profile.name
            self.note(
                f"{name + ': ' if name else ''}{default_label(found)} on {found.cl_device}; "
                f"display {found.display}, transport {found.transport}"
            )
            self.pass_on_warnings(subject)
        return subject

    def pass_on_warnings(self, subject: Subject) -> None:
        for warning in subject.warnings:
            text = f"{subject.profile.name}: {warning}" if subject.profile.name else warning
            if text not in self.warnings:
                self.warnings.append(text)
                self.warn(text)

    def tasks(self, specs: Sequence[str], subject: Subject, earlier: Sequence[Run] = ()) -> list[Task]:
        """A scene that is in one of the `earlier` runs gets the sizes that it had there."""
        tasks = []
        for name, spec in workloads.distinct(specs).items():
            found = [(run, each) for run in earlier if (each := run.scene(name)) and each.workload.lap_frames]
            if not found:
                tasks.append(workloads.pinned(spec, subject.environment, self.size, self.lap_frames))
                continue
            run, measurement = found[-1]
            tasks.append(task := workloads.like(measurement, run.environment, spec))
            if self.size not in (None, task.size):
                size = "{}x{}".format(*task.size)
                self.warn(
                    f"--size has no effect on {name}, which is measured at {size} as in the earlier run."
                )
            if self.lap_frames not in (None, task.lap_frames):
                self.warn(
                    f"--frames has no effect on {name}, which keeps the earlier run's {task.lap_frames}."
                )
        return tasks

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.interrupted = True

    def greet_both(self, before: Profile, after: Profile, specs: Sequence[str]) -> tuple[Subject, Subject]:
        first = self.greet(self.subject(before), specs)
        second = self.subject(after, Setup(display=first.environment.display))
        return first, self.greet(second, [], worked=first.setup)

    def bench(
        self, subject: Subject, tasks: Sequence[Task], *, traced: bool = False, earlier: Sequence[Run] = ()
    ) -> Run:
        """With `earlier` runs, a scene's error is a finding, and what is broken already is not timed."""
        if earlier and _is_broken(
            subject, earlier[-1].environment, [each for run in earlier for each in run.checks]
        ):
            tasks = []
        try:
            with self.interruptible():
                if tasks and not self.interrupted:
                    budget_seconds = self.budget_seconds or BENCH_SECONDS_A_SCENE * len(tasks)
                    schedule.alone(
                        subject, tasks, budget_seconds, self.note, traced=traced, known_good=bool(earlier)
                    )
        finally:
            (run,) = self.keep([subject.run(self.machine, self.label, interrupted=self.interrupted)])
        return run

    def side_by_side(
        self, before: Subject, after: Subject, tasks: Sequence[Task], budget_seconds: float = 0
    ) -> list[Run]:
        try:
            with self.interruptible():
                if not (self.interrupted or _is_broken(after, before.environment, before.checks)):
                    budget_seconds = (
                        budget_seconds or self.budget_seconds or LIVE_SECONDS_A_SCENE * len(tasks)
                    )
                    threshold_percent = self.threshold_percent or LIVE_THRESHOLD_PERCENT
                    schedule.side_by_side(before, after, tasks, budget_seconds, threshold_percent, self.note)
        finally:
            pairing = new_id()
            runs = [
                before.run(self.machine, None, pairing, self.interrupted),
                after.run(self.machine, self.label, pairing, self.interrupted),
            ]
            if runs[0].label == runs[1].label and before.profile != after.profile:  # yet they are no repeats
                runs = [
                    replace(run, label=f"{run.label} ({run.profile})") if run.profile else run for run in runs
                ]
            self.keep(runs)
        return runs

    def keep(self, runs: list[Run]) -> list[Run]:
        with interrupts.deferred(""):
            for run in runs:
                if run.failure or run.checks or any(each.samples or each.failed for each in run.scenes):
                    self.stored[self.store.add(run)] = run
        return runs


def _is_broken(subject: Subject, before: Environment, checks_before: Sequence[CheckResult]) -> bool:
    """In a way that timing adds nothing to. Work sized for a GPU would take a CPU many minutes."""
    known, now = known_failures(checks_before), subject.environment
    lost_its_gpu = (before.cl_gpu and not now.cl_gpu) or (before.gl_gpu and not now.gl_gpu)
    return bool(
        subject.failure
        or lost_its_gpu
        or any(each.failed and each.name not in known for each in subject.checks)
    )
