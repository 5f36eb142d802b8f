"""A program that never swaps, as a target: watching it once, and choosing how much of it a sample runs."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from interop.gate.results.outcomes import Unit
from interop.gate.results.run import PROGRAM_PREFIX, StageTime, StepKind
from interop.gate.targets.contract import Purpose, Running
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import kinds, messages, slices
from interop.gate.targets.program.definition import Program
from interop.gate.targets.program.slices import SlicedRun
from interop.gate.targets.program.step_by_step import Builds, Plan, StepByStep
from interop.system.drivers import caches

_WATCH_SECONDS = 15
_MIN_ROUND_SECONDS = 1  # past the last kind of step that is new
# Of the watched time, from which a kind of step is waited for. Counts change more often than kernels and ranges.
_SHAPE_SHARE, _SIGNATURE_SHARE = 0.01, 0.1


@dataclass(frozen=True)
class _Watch:
    """What a run with empty caches showed, in which each call was timed."""

    builds: Builds
    has_ended: bool
    has_swapped: bool
    digest: int
    last_novelty_seconds: float
    offscreen_frames: int


@dataclass(frozen=True)
class WaitingTarget:
    program: Program
    warn: Callable[[str], None]
    plan: Plan | None = None  # once it is fitted
    builds: dict[str, Builds] = field(default_factory=dict)  # by profile
    unused_builds: dict[str, list[Builds]] = field(default_factory=dict)  # that no sample has taken yet
    needs_both_screens: bool = False
    allows_two_copies: bool = True

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def spec(self) -> str:
        return PROGRAM_PREFIX + self.name

    @property
    def _watch_seconds(self) -> float:
        given = self.program.watch_seconds
        return _WATCH_SECONDS if given is None else max(given, _MIN_ROUND_SECONDS)

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> WaitingTarget:
        """Watch it under each driver. If it swaps after all, `kinds.find` says so from now on."""
        allows_two_copies = True
        try:
            watches = self._watch(drivers)
            if len(drivers) > 1 and not watches[0].has_swapped:
                self._start_beside_each_other(drivers)
        except DriverError:
            if len(drivers) == 1:
                raise
            watches, allows_two_copies = [self._watch([driver])[0] for driver in drivers], False
            self.warn(f"{self.name} allows only one copy of itself, so the sides run one after the other.")
        if watches[0].has_swapped:
            kinds.note_late_swap(self.program)
            return self
        unused = collections.defaultdict[str, list[Builds]](list)
        for driver, watch in zip(drivers, watches, strict=True):
            unused[_key(driver)].append(watch.builds)
        return dataclasses.replace(
            self,
            plan=self._plan(drivers[0], watches[0]),
            builds={key: found[0] for key, found in unused.items()},
            unused_builds=unused,
            allows_two_copies=allows_two_copies,
        )

    def _watch(self, drivers: Sequence[Driver]) -> list[_Watch]:
        """Run it with empty caches, under all drivers at once, since compiling takes long and uses one core.

        Two share the device, so the first goes on alone for as long again, to be watched for its whole time.
        """
        seconds = self._watch_seconds * (1 if len(drivers) == 1 else 2 / 3)
        patient = [
            dataclasses.replace(driver, limit_seconds=driver.limit_seconds + seconds) for driver in drivers
        ]
        with contextlib.ExitStack() as stack:
            try:
                runs = [
                    stack.enter_context(slices.start(driver, self.program, screen, "run", True, seconds))
                    for screen, driver in enumerate(patient)
                ]
                for run in runs:
                    run.run_slice()
                if len(runs) > 1 and not (runs[0].has_ended or runs[0].process.has_mark("swap")):
                    runs[0].run_slice()
            except DriverError as error:
                error.driver = drivers[[driver is error.driver for driver in patient].index(True)]
                raise
            for run in runs:
                _keep_caches(run)
            return [_watched(run) for run in runs]

    def _start_beside_each_other(self, drivers: Sequence[Driver]) -> None:
        """Raise an error if a second copy cannot start while the first stands still, as with a lock or a port."""
        with contextlib.ExitStack() as stack:
            for screen, driver in enumerate(drivers):
                stack.enter_context(slices.start(driver, self.program, screen)).run_slice()

    def _plan(self, driver: Driver, watch: _Watch) -> Plan:
        """Time whole runs if it ends and repeats its work, and otherwise its steps. An earlier run's choice stands."""
        earlier = self.program.earlier.unit if self.program.earlier else None
        pictured_frames = watch.offscreen_frames if watch.offscreen_frames < kinds.MIN_OFFSCREEN_FRAMES else 0
        if not watch.has_ended:
            if earlier == Unit.RUNS:
                return Plan(Unit.RUNS, self._watch_seconds)
            seconds = min(watch.last_novelty_seconds + _MIN_ROUND_SECONDS, self._watch_seconds)
            self.warn(
                f"{self.name} was still running after {self._watch_seconds:g} s. Its first {seconds:.2g} s are timed, "
                "which hold the kinds of step that it had shown by then. To judge later ones, give a longer --watch."
            )
            return Plan(Unit.STEPS, seconds, watched_seconds=self._watch_seconds)
        digest, seconds = self._whole_run(driver)
        # What a program does with empty caches may be more than it does later.
        repeats = digest == watch.digest or digest == self._whole_run(driver)[0]
        unit = earlier if earlier in (Unit.RUNS, Unit.STEPS) else Unit.RUNS if repeats else Unit.STEPS
        return Plan(unit, seconds, pictured_frames=pictured_frames)

    def _whole_run(self, driver: Driver) -> tuple[int, float]:
        """Return the digest of its work, and its time."""
        with slices.start(driver, self.program, slice_seconds=2 * self._watch_seconds) as run:
            run.run_slice()
            return StepKind.digest(run.steps()), run.seconds

    def _cold_builds(self, driver: Driver) -> Builds:
        unused = self.unused_builds[_key(driver)]
        return unused.pop(0) if unused else self._watch([driver])[0].builds

    @contextlib.contextmanager
    def start(self, driver: Driver, purpose: Purpose, screen: int = 0) -> Iterator[Running]:
        assert self.plan
        is_cold = purpose == Purpose.COLD_START
        builds = self._cold_builds(driver) if is_cold else self.builds[_key(driver)]
        running = StepByStep(self.program, self.plan, driver, screen, self.warn, builds, is_cold)
        with contextlib.closing(running):
            yield running

    def started_early(self, driver: Driver) -> contextlib.AbstractContextManager[WaitingTarget]:
        return contextlib.nullcontext(self)


def _key(driver: Driver) -> str:
    return repr(driver.profile)


def _watched(run: SlicedRun) -> _Watch:
    builds: Builds = {}
    for part in (part for profile in run.profiles() for part in profile.parts if part.stage == "build"):
        so_far = builds.get(part.name, StageTime(0, 0))
        wall_ms, cpu_ms = (part.call_ns + part.wait_ns) / 1e6, part.cpu_ns / 1e6
        builds[part.name] = StageTime(round(so_far.wall_ms + wall_ms, 3), round(so_far.cpu_ms + cpu_ms, 3))
    noted = run.noted_kinds()
    return _Watch(
        builds,
        run.has_ended,
        run.process.has_mark("swap"),
        StepKind.digest(run.steps()),
        max(
            _last_novelty_seconds(noted, lambda kind: kind.shape, _SHAPE_SHARE),
            _last_novelty_seconds(noted, lambda kind: kind.signature, _SIGNATURE_SHARE),
        ),
        sum(note.frames for note in kinds.step_notes(run.process)),
    )


def _last_novelty_seconds(
    noted: Sequence[messages.StepKind], key_of: Callable[[messages.StepKind], int], least_share: float
) -> float:
    """Return when the last group of steps with this share of the time was first seen."""
    took_ns, first_ns = collections.Counter[int](), dict[int, int]()
    for kind in noted:
        took_ns[key_of(kind)] += kind.ns
        first_ns.setdefault(key_of(kind), kind.first_ns)
    least_ns = least_share * took_ns.total()
    return max((first_ns[key] for key, ns in took_ns.items() if ns >= least_ns), default=0) / 1e9


def _keep_caches(run: SlicedRun) -> None:
    """Add what was compiled to the driver's own caches, so that it is not compiled once more."""
    for variable, folder in run.process.driver.variables.items():
        if folder and (caches.is_location(variable) or variable == "XDG_CACHE_HOME"):
            with contextlib.suppress(OSError):
                shutil.copytree(
                    run.process.variables[variable], folder, copy_function=_add_whole, dirs_exist_ok=True
                )


def _add_whole(source: str, destination: str) -> None:
    """Copy a file that is not there yet. Another command may be using the cache, so it appears all at once."""
    if not os.path.lexists(destination):
        partial = f"{destination}.{os.getpid()}"
        shutil.copy2(source, partial)
        Path(partial).replace(destination)
