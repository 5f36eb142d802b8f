"""A program that shows frames. Under two drivers its copies take turns, A B B A, in blocks of about 20 ms."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import time
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from interop.gate.analysis.pictures import spread_percent
from interop.gate.measuring import host
from interop.gate.measuring.driver import Driver
from interop.gate.results import pictures
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import HandOver, Measurement, Picture, Sample
from interop.gate.targets import caps
from interop.gate.targets.contract import Explanation, Inspection, Sampled
from interop.gate.targets.program import breakdown, environment, messages, process, screens
from interop.gate.targets.program.definition import Program
from interop.gate.targets.program.planning import Plan
from interop.gate.targets.program.process import Detail, Process
from interop.gate.targets.turns import blocks, take
from interop.sharing.checks import Status
from interop.sharing.stages import SWEEP_BYTES_ON_CPU, SWEEP_BYTES_ON_GPU

Turn = Callable[[Process, int], messages.Frames]

_EXPLAINING_SECONDS, _MOST_EXPLAINING_PAIRS = 6, 5
_MOST_OF_THE_HITCHES = 0.6
_MOST_SLEEP = 0.25  # of a frame. A program that sleeps longer caps its own rate


class ByFrames:
    def __init__(
        self,
        program: Program,
        plan: Plan,
        drivers: Sequence[Driver],
        blank: Measurement,
        warn: Callable[[str], None],
        traced: bool,
    ) -> None:
        self._program, self._plan, self._drivers, self._warn = program, plan, drivers, warn
        self._pairs, self.frame_seconds = 0, plan.frame_seconds
        self.inspections = [self._inspect(driver, blank, traced) for driver in drivers]

    @contextlib.contextmanager
    def _loaded(self, driver: Driver, screen: int = 0, detail: Detail = "") -> Iterator[Process]:
        """A fresh process that has stopped just before the frames that are timed."""
        with process.start(driver, self._program, self._plan.clock, screen, detail) as running:
            self._load([running])
            yield running

    def _load(self, processes: Collection[Process]) -> None:
        for running in processes:
            running.begin()
            if not running.latest:
                raise running.failure(Status.ERROR, "ended without showing a frame")
        for running in processes:
            for count in blocks(self._plan.skip, self.frame_seconds):
                running.advance(count)

    def _inspect(self, driver: Driver, blank: Measurement, traced: bool) -> Inspection:
        """One process runs as it will when timed. A second times each call, and shows whether pictures repeat."""
        with self._loaded(driver) as running:
            assert running.latest
            before = running.latest.counts
            turns, drawn = self._round_with_pictures(running, Process.advance)
            for warning in environment.require_profile(running):
                self._warn(warning)
            found = environment.describe(running)
            self._require_one_frame_rate(running, turns)
            notices = [Notice.BLANK] if all(map(_is_blank, drawn)) else []
            if notices and not (turns[-1].counts.draws or turns[-1].counts.launches):
                raise running.failure(Status.ERROR, f"shows empty frames: it drew nothing in {running.frame}")
        frame_ms = [ns / 1e6 for turn in turns for ns in turn.frame_ns]
        slept_ms = (turns[-1].counts.slept_ns - before.slept_ns) / 1e6
        if slept_ms > _MOST_SLEEP * sum(frame_ms) or self._is_held_to_a_screens_rate(driver, frame_ms):
            notices.append(Notice.CAPPED)

        with self._loaded(driver, detail="frames") as running:
            profiled, drawn_again = self._round_with_pictures(
                running, lambda each, count: each.profile(count, traced)
            )
            explained = breakdown.explanation([breakdown.of_turns(profiled)], running.notes())
            sweep = _sweep(running) if len(self._drivers) == 1 else []
        height, width, _ = pictures.pixels(drawn[-1]).shape
        measurement = replace(
            blank,
            detail=f"frames {self._plan.skip + 2} to {running.frame}, at {width}x{height}",
            notices=notices,
            environment=found,
            stages=explained.stages,
            parts=explained.parts,
            sweep=sweep,
            shared_bytes=sum(each.size_bytes for each in explained.parts if each.stage == "acquire"),
            kernel_build_ms=round(turns[-1].counts.build_ns / 1e6, 4),
            code=running.code(),
            pictures=drawn,
            picture_spread_percent=spread_percent(drawn, drawn_again),
        )
        return Inspection(measurement, breakdown.spans(breakdown.of_turns(profiled)))

    def _round_with_pictures(
        self, running: Process, turn: Turn
    ) -> tuple[list[messages.Frames], list[Picture]]:
        """They are of the first timed frame, the middle one and the last."""
        turns, drawn = [], []
        stops = sorted({0, 1, (self._plan.frames + 1) // 2, self._plan.frames})
        for done, stop in itertools.pairwise(stops):
            turns += [turn(running, count) for count in blocks(stop - done, self.frame_seconds)]
            drawn.append(pictures.for_run(running.frame, running.picture()))
        return turns, drawn

    def _require_one_frame_rate(self, running: Process, turns: Sequence[messages.Frames]) -> None:
        if sum(turn.thread_changes for turn in turns) > 1:
            raise running.failure(
                Status.ERROR, "shows frames from several threads, so it has no one frame rate"
            )
        if sum(turn.window_changes for turn in turns) > 1:
            self._warn(f"{self._program.name} draws in several windows. Each swap of one counts as a frame.")

    def _is_held_to_a_screens_rate(self, driver: Driver, frame_ms: Sequence[float]) -> bool:
        if self._plan.frames < caps.TEST_FRAMES or not (pause_ms := caps.pause_to_try_ms(frame_ms)):
            return False
        with self._loaded(driver) as running:
            paused = running.advance(caps.TEST_FRAMES, pause_ms / 1000)
        return caps.is_shown([ns / 1e6 for ns in paused.frame_ns], pause_ms)

    @contextlib.contextmanager
    def _fresh_processes(self, detail: Detail = "") -> Iterator[dict[int, Process]]:
        """By their drivers' places, in the order in which they go.

        Two X servers can differ in speed, so the sides swap them each time. Who goes first changes every second time.
        """
        self._pairs += 1
        places = list(range(len(self._drivers)))
        if self._pairs // 2 % 2:
            places.reverse()
        with contextlib.ExitStack() as stack:
            processes = {}
            for place in places:
                screen = (place + self._pairs) % len(places)
                processes[place] = stack.enter_context(
                    process.start(self._drivers[place], self._program, self._plan.clock, screen, detail)
                )
            self._load(processes.values())
            yield processes

    def _in_turns(self, processes: dict[int, Process], turn: Turn) -> dict[int, list[messages.Frames]]:
        counts = blocks(self._plan.frames, self.frame_seconds, len(processes))
        return dict(zip(processes, take(list(processes.values()), counts, turn), strict=True))

    def sample(self, seconds: float, cold: bool) -> list[Sampled]:
        """Always of the same frames, however long they take, since a program cannot be wound back."""
        samples = self._one_process_each()
        if self._needs_both_screens:
            samples = list(map(_joined, samples, self._one_process_each()))
        if cold:
            samples = [
                replace(each, cold_build_ms=ms)
                for each, ms in zip(samples, self._cold_starts_ms(), strict=True)
            ]
        return list(map(Sampled, samples))

    @property
    def _needs_both_screens(self) -> bool:
        """On a GPU, one X server has been 23% faster than another. Each side then bears both in every sample."""
        found = self.inspections[0].measurement.environment
        return bool(len(self._drivers) > 1 and found and found.gl_gpu and found.display == screens.VIRTUAL)

    def _cold_starts_ms(self) -> list[float]:
        with contextlib.ExitStack() as stack:
            processes = [
                stack.enter_context(process.start_cold(driver, self._program, self._plan.clock, screen))
                for screen, driver in enumerate(self._drivers)
            ]
            for running in processes:
                running.begin()
            return [round(1000 * running.start_seconds, 3) for running in processes]

    def _one_process_each(self) -> list[Sample]:
        found = []
        with self._fresh_processes() as processes:
            control_ms = host.control_ms()
            load = host.Load([*(each.pid for each in processes.values()), *screens.server_pids()])
            timed = self._in_turns(processes, Process.advance)
            others_share = load.others_share()
            for place, inspection in enumerate(self.inspections):
                running = processes[place]
                environment.require_same(running, inspection.measurement)
                frame_ns = [ns for turn in timed[place] for ns in turn.frame_ns]
                sample = Sample(
                    frames=len(frame_ns),
                    seconds=sum(frame_ns) / 1e9,
                    others_share=round(others_share, 3),
                    control_ms=round(control_ms, 4),
                    start_ms=round(1000 * running.start_seconds, 3),
                    memory_bytes=running.peak_memory_bytes(),
                    frame_ms=[round(ns / 1e6, 3) for ns in frame_ns],
                )
                found.append(sample)
        return found

    def hitch_stage(self, longer_by_ms: float) -> str:
        with self._loaded(self._drivers[-1]) as running:
            turns = [running.profile(1) for _ in range(self._plan.frames)]
        timed = [breakdown.stage_times(breakdown.of_turns([turn])) for turn in turns]
        overruns_ms = {}
        for stage in {stage for each in timed for stage in each}:
            ms = np.array([each[stage].wall_ms if stage in each else 0 for each in timed])
            over_ms = ms - np.median(ms)
            overruns_ms[stage] = over_ms[over_ms > longer_by_ms].sum()
        least_ms = _MOST_OF_THE_HITCHES * sum(overruns_ms.values())
        return next((stage for stage, ms in overruns_ms.items() if ms > least_ms), "")

    def explain(self) -> list[Explanation]:
        places = range(len(self._drivers))
        repeats: list[list[breakdown.Profiled]] = [[] for _ in places]
        deadline = time.monotonic() + _EXPLAINING_SECONDS
        while True:
            with self._fresh_processes("frames") as processes:
                for place, turns in self._in_turns(processes, Process.profile).items():
                    repeats[place].append(breakdown.of_turns(turns))
                if time.monotonic() > deadline or len(repeats[0]) == _MOST_EXPLAINING_PAIRS:
                    return [
                        dataclasses.replace(
                            breakdown.explanation(repeats[place], processes[place].notes()),
                            sweep=_sweep(processes[place]),
                        )
                        for place in places
                    ]


def _joined(first: Sample, second: Sample) -> Sample:
    return replace(
        first,
        frames=first.frames + second.frames,
        seconds=first.seconds + second.seconds,
        others_share=max(first.others_share, second.others_share),
        frame_ms=[*first.frame_ms, *second.frame_ms],
    )


def _sweep(running: Process) -> list[HandOver]:
    sizes = SWEEP_BYTES_ON_GPU if environment.describe(running).cl_gpu else SWEEP_BYTES_ON_CPU
    return breakdown.hand_overs({size: running.sweep(size) for size in sizes})


def _is_blank(picture: Picture) -> bool:
    pixels = pictures.pixels(picture)
    return bool(np.all(pixels == pixels[0, 0]))
