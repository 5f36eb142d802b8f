"""A program that shows no frames. Each whole run is timed as one, and the two sides run one after the other."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from interop.gate.measuring import host
from interop.gate.measuring.driver import Driver
from interop.gate.results.run import Measurement, Sample
from interop.gate.targets.contract import Explanation, Inspection, Sampled
from interop.gate.targets.program import breakdown, environment, process, screens
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.process import Detail, Process
from interop.sharing.checks import Status

_EXPLAINING_SECONDS, _MOST_EXPLAINING_PAIRS = 6, 5


class ByRuns:
    def __init__(
        self,
        program: Program,
        drivers: Sequence[Driver],
        blank: Measurement,
        warn: Callable[[str], None],
        traced: bool,
    ) -> None:
        self._program, self._drivers, self._warn = program, drivers, warn
        self._places = list(range(len(drivers)))  # in the order in which they go
        self.frame_seconds = 0.0
        self.inspections = [self._inspect(driver, blank, traced) for driver in drivers]

    @contextlib.contextmanager
    def _finished(self, driver: Driver, detail: Detail = "") -> Iterator[Process]:
        with process.start(driver, self._program, Clock.REAL, detail=detail) as running:
            running.begin()
            if running.latest:
                raise running.failure(Status.ERROR, "shows frames, which it did not do before")
            yield running

    def _inspect(self, driver: Driver, blank: Measurement, traced: bool) -> Inspection:
        with self._finished(driver, "trace" if traced else "run") as ran:
            for warning in environment.require_profile(ran):
                self._warn(warning)
            self.frame_seconds = max(self.frame_seconds, ran.start_seconds)
            profiled, counts = _profiled(ran), environment.counts_of(ran)
            explained = breakdown.explanation([profiled], ran.notes())
            measurement = replace(
                blank,
                detail=f"exit status 0, after {counts.launches:,} kernel launches and {counts.draws:,} draws",
                environment=environment.describe(ran),
                stages=explained.stages,
                parts=explained.parts,
                kernel_build_ms=round(counts.build_ns / 1e6, 4),
                code=ran.code(),
            )
        return Inspection(measurement, breakdown.spans(profiled))

    def sample(self, seconds: float, cold: bool) -> list[Sampled]:
        self._places.reverse()
        found = {place: self._sample_one(place, cold) for place in self._places}
        return [found[place] for place in sorted(found)]

    def _sample_one(self, place: int, cold: bool) -> Sampled:
        cold_ms = None
        if cold:
            with process.start_cold(self._drivers[place], self._program, Clock.REAL) as running:
                running.begin()
                cold_ms = round(1000 * running.start_seconds, 3)
        control_ms, load = host.control_ms(), host.Load(screens.server_pids())
        with self._finished(self._drivers[place]) as ran:
            environment.require_same(ran, self.inspections[place].measurement)
            memory_bytes = ran.peak_memory_bytes()
        sample = Sample(
            frames=1,
            seconds=round(ran.start_seconds, 9),
            others_share=round(load.others_share(), 3),
            control_ms=round(control_ms, 4),
            cold_build_ms=cold_ms,
            memory_bytes=memory_bytes,
        )
        return Sampled(sample)

    def hitch_stage(self, longer_by_ms: float) -> str:
        return ""

    def explain(self) -> list[Explanation]:
        repeats: dict[int, list[breakdown.Profiled]] = {place: [] for place in self._places}
        found, deadline = {}, time.monotonic() + _EXPLAINING_SECONDS
        for _ in range(_MOST_EXPLAINING_PAIRS):
            self._places.reverse()
            for place in self._places:
                with self._finished(self._drivers[place], "run") as ran:
                    repeats[place].append(_profiled(ran))
                    found[place] = breakdown.explanation(repeats[place], ran.notes())
            if time.monotonic() > deadline:
                break
        return [found[place] for place in sorted(found)]


def _profiled(ran: Process) -> breakdown.Profiled:
    profiles = [each.profile for each in ran.exits() if each.profile]
    return breakdown.Profiled(1, round(1e9 * ran.start_seconds), profiles)
