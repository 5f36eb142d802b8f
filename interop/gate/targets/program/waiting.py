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
from interop.gate.results.run import StageTime, StepKind
from interop.gate.targets.contract import Purpose, Running
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import kinds, messages, slices
from interop.gate.targets.program.base import BaseTarget
from interop.gate.targets.program.slices import SlicedRun
from interop.gate.targets.program.step_by_step import Builds, Plan, StepByStep
from interop.system.drivers import caches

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
class WaitingTarget(BaseTarget):
    plan: Plan | None = None  # once it is fitted
    builds: dict[str, Builds] = field(default_factory=dict)  # by profile
    unused_builds: dict[str, list[Builds]] = field(default_factory=dict)  # that no sample has taken yet

    @property
    def _watch_seconds(self) -> float:
        return kinds.watch_seconds(self.program)

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> WaitingTarget:
        """Watch it under each driver. If it swaps after all, `kinds.find` says so from now on."""
        together = self._watch_together(drivers) if len(drivers) > 1 else [None]
        watches = [watch or self._watch(driver) for watch, driver in zip(together, drivers, strict=True)]
        if watches[0].has_swapped:
            kinds.note_late_swap(self.program)
            return self
        allows_two_copies = len(drivers) == 1 or (all(together) and self._start_beside_each_other(drivers))
        if not allows_two_copies:
            self.warn(f"{self.name} allows only one copy of itself, so the sides run one after the other.")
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

    @contextlib.contextmanager
    def _started_cold(self, driver: Driver, seconds: float, screen: int = 0) -> Iterator[SlicedRun]:
        """Start it with empty caches and each call timed. Its slices are this long."""
        patient = dataclasses.replace(driver, limit_seconds=driver.limit_seconds + seconds)
        try:
            with slices.start(patient, self.program, screen, "run", cold=True, slice_seconds=seconds) as run:
                yield run
        except DriverError as error:
            error.driver = driver if error.driver is patient else error.driver
            raise

    def _watch(self, driver: Driver) -> _Watch:
        with self._started_cold(driver, self._watch_seconds) as run:
            run.run_slice()
            return _watched(run)

    def _watch_together(self, drivers: Sequence[Driver]) -> list[_Watch | None]:
        """Watch two at once, since compiling takes long and uses one core. One that fails must be watched alone.

        They share the device, so the first goes on alone for as long again, to be watched for its whole time.
        """
        watches: list[_Watch | None] = [None] * len(drivers)
        with contextlib.ExitStack() as stack:
            runs = [
                stack.enter_context(self._started_cold(driver, 2 / 3 * self._watch_seconds, screen))
                for screen, driver in enumerate(drivers)
            ]
            for place, run in reversed(list(enumerate(runs))):
                with contextlib.suppress(DriverError):
                    run.run_slice()
                    if place == 0 and not (run.has_ended or run.process.has_mark("swap")):
                        run.run_slice()
                    watches[place] = _watched(run)
        return watches

    def _start_beside_each_other(self, drivers: Sequence[Driver]) -> bool:
        """Return whether a second copy starts while the first stands still. A lock or a port may keep it from that."""
        with contextlib.ExitStack() as stack, contextlib.suppress(DriverError):
            for screen, driver in enumerate(drivers):
                stack.enter_context(slices.start(driver, self.program, screen)).run_slice()
            return True
        return False

    def _plan(self, driver: Driver, watch: _Watch) -> Plan:
        """Time whole runs if it ends and repeats its work, and otherwise its steps. An earlier run's choice stands."""
        stored = self.program.earlier
        is_like_stored = stored and set(stored.parameters) == {
            "command_digest",
            "display",
        }  # unlike one of 1.1.0
        earlier = stored.unit if stored and is_like_stored else None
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
        return unused.pop(0) if unused else self._watch(driver).builds

    @contextlib.contextmanager
    def start(self, driver: Driver, purpose: Purpose, screen: int = 0) -> Iterator[Running]:
        assert self.plan
        is_cold = purpose == Purpose.COLD_START
        builds = self._cold_builds(driver) if is_cold else self.builds[_key(driver)]
        running = StepByStep(self.program, self.plan, driver, screen, self.warn, builds, is_cold)
        with contextlib.closing(running):
            yield running


def _key(driver: Driver) -> str:
    return repr(driver.profile)


def _watched(run: SlicedRun) -> _Watch:
    _keep_caches(run)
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
