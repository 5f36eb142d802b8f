"""The experiments on a target under one driver or two: its inspection, its samples, and the cause of a change.

Each starts fresh processes, and returns one result for each driver, in the drivers' order. If a process fails, it
raises that driver's `DriverError`.
"""

from __future__ import annotations

import contextlib
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from interop.errors import MachineError
from interop.gate.analysis import pictures
from interop.gate.measuring import breakdowns, caps, host, turns
from interop.gate.measuring.turns import Round
from interop.gate.results import frames
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import HandOver, Measurement, Picture, Sample
from interop.gate.targets.contract import Breakdown, Output, Purpose, Running, Steps, Target
from interop.gate.targets.driver import Driver
from interop.sharing.stages import Span

Item = TypeVar("Item")

_WARM_UP_SECONDS = 0.15
_STAGES_SECONDS, _TRACE_SECONDS = 0.1, 0.5
_LONG_ROUND_SECONDS = 1.5  # from here on, a sample leaves stage times to the inspection
_ISOLATING_SECONDS, _MAX_ISOLATED_ROUNDS = 0.5, 3  # for each side that takes part
_SWEEP_BYTES_ON_CPU, _SWEEP_BYTES_ON_GPU = (2**16, 2**20, 2**22, 2**24), (2**16, 2**22, 2**24, 2**26)
_CAUSE_STAGES_SECONDS = 1.2
_MAX_CAUSE_PROCESSES = 5  # where each process runs only one round
_HITCH_SECONDS, _HITCHES_WANTED, _MIN_HITCH_SHARE = 6, 4, 0.6
_MIN_FREE_BYTES = 2**24  # a compiler that ran out of room has since deleted its files
_MEMORY_VERSION = 2
_PICTURE_REPEATS, _VARIED_PERCENT = 5, 10


@dataclass(frozen=True)
class Inspection:
    """A target that has been shown to work under these drivers, and is ready to be timed."""

    target: Target
    drivers: Sequence[Driver]
    round: Round
    measurements: Sequence[Measurement]  # with pictures and stage times, and no samples
    spans: Sequence[Span] = ()

    def of_one_side(self, place: int) -> Inspection:
        return Inspection(self.target, [self.drivers[place]], self.round, [self.measurements[place]])


@contextlib.contextmanager
def started(target: Target, drivers: Sequence[Driver], purpose: Purpose) -> Iterator[list[Running]]:
    """Start a process for each driver, side by side."""
    _require_temporary_room()
    with contextlib.ExitStack() as stack:
        stack.callback(_require_temporary_room)
        processes = [
            stack.enter_context(target.start(driver, purpose, screen))
            for screen, driver in enumerate(drivers)
        ]
        for running in processes:
            running.start_up()
        yield processes


def _require_temporary_room() -> None:
    """Drivers compile in the temporary folder. If it is full, they fail or draw wrongly through no fault of theirs."""
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
        raise MachineError(
            f"The temporary folder {folder} is full. Make room there, or name another in TMPDIR."
        )


def _in_order(items: Sequence[Item], pair_number: int) -> list[Item]:
    """Reverse every second pair, so that the sides swap their screens and who goes first. This undoes itself."""
    return list(reversed(items)) if pair_number % 2 else list(items)


def _rewind(processes: Sequence[Running], round_: Round) -> None:
    """Programs start again side by side, and none may be timed while another is still starting."""
    for running in processes:
        running.rewind(round_.steps)
    for running in processes:
        running.start_up()


def get_ready(processes: Sequence[Running], round_: Round) -> None:
    """Bring each process, warmed up, to the start of a round."""
    _rewind(processes, round_)
    for running in processes:
        running.warm_up(_WARM_UP_SECONDS)


def advance_in_turns(processes: Sequence[Running], blocks: Sequence[int]) -> list[Steps]:
    all_turns = turns.take(processes, blocks, lambda running, steps: running.advance(steps))
    return list(map(Steps.joined, all_turns))


def inspect(
    target: Target, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
) -> Inspection:
    """Check that a fitted target works, take its pictures and time its stages. This also fills the drivers' caches.

    Under a single driver it gathers the evidence for a cause too, since after an update that driver is gone.
    """
    if target.allows_two_copies:
        return _inspect_together(target, drivers, longest_round_seconds, traced)
    alone = [_inspect_together(target, [driver], longest_round_seconds, traced) for driver in drivers]
    slowest = max((side.round for side in alone), key=lambda round_: round_.seconds)
    return Inspection(target, drivers, slowest, [side.measurements[0] for side in alone], alone[0].spans)


def _inspect_together(
    target: Target, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool
) -> Inspection:
    with started(target, drivers, Purpose.INSPECTION) as processes:
        outputs = [running.output() for running in processes]
        paces = [running.warm_up(_WARM_UP_SECONDS) for running in processes]
        round_ = Round.of_slowest(paces).within(longest_round_seconds)
        profiles, measurements = [], []
        _rewind(processes, round_)
        for running, output in zip(processes, outputs, strict=True):
            profiles.append(running.profile(round_.steps_in(_STAGES_SECONDS)))
            measurements.append(_checked(running, profiles[-1], output))
        spans = []
        if traced:
            processes[0].rewind(round_.steps)
            spans = processes[0].trace(round_.steps_in(_TRACE_SECONDS))
        if len(drivers) == 1:
            measurements = _with_isolated_times(processes, round_, drivers, measurements)
        # The test for a cap comes last, since a short program may end in it.
        for place, (running, pace) in enumerate(zip(processes, paces, strict=True)):
            if caps.is_capped(running, round_, pace.steps, profiles[place].idle_share):
                notices = list(dict.fromkeys([*measurements[place].notices, Notice.CAPPED]))
                measurements[place] = replace(measurements[place], notices=notices)
    return Inspection(target, drivers, round_, measurements, spans)


def _checked(running: Running, profile: Breakdown, output: Output) -> Measurement:
    """Return the measurement of a process that has just run whole rounds with this profile."""
    breakdown = breakdowns.mean([profile])
    described = running.describe()
    return replace(
        described,
        notices=[*described.notices, *output.notices],
        pictures=output.pictures,
        stages=breakdown.stages,
        parts=breakdowns.longest_parts(breakdown.parts),
        memory_version=_MEMORY_VERSION,
    )


def add_sample(
    inspection: Inspection, so_far: Sequence[Measurement], seconds: float, cold: bool
) -> list[Measurement]:
    """Time the same rounds under each driver, for about this long under the slower one.

    A `cold` process starts with empty caches, and gives the build time. It also takes the pictures again, which shows
    whether the target repeats them.
    """
    number = len(so_far[0].samples)
    if len(so_far) == 2 and not inspection.target.allows_two_copies:
        in_order = [
            add_sample(inspection.of_one_side(place), [so_far[place]], seconds, cold)[0]
            for place in _in_order([0, 1], number)
        ]
        return _in_order(in_order, number)
    samples, pictures_taken = _time_rounds(inspection, number, seconds, cold)
    if len(samples) == 2:
        if inspection.target.needs_both_screens:
            on_other_screens, _ = _time_rounds(inspection, number + 1, seconds, cold=False)
            samples = list(map(_joined, samples, on_other_screens))
        samples[1] = replace(samples[1], pair_error=frames.pair_error(*samples))
    return list(map(_with_sample, so_far, samples, pictures_taken))


def _time_rounds(
    inspection: Inspection, pair_number: int, seconds: float, cold: bool
) -> tuple[list[Sample], list[list[Picture]]]:
    round_, drivers = inspection.round, _in_order(inspection.drivers, pair_number)
    with started(inspection.target, drivers, Purpose.COLD_START if cold else Purpose.TIMING) as processes:
        builds_ms = [running.start_up().cold_build_ms for running in processes]
        pictures_taken = [running.output().pictures if cold else [] for running in processes]
        control_ms = host.control_ms()
        get_ready(processes, round_)

        load = host.Load([pid for running in processes for pid in running.pids])
        blocks = round_.blocks(seconds, len(processes))
        all_steps = advance_in_turns(processes, blocks)
        others_share = load.others_share()

        all_resources = [running.resources() for running in processes]
        for running, inspected in zip(
            processes, _in_order(inspection.measurements, pair_number), strict=True
        ):
            running.confirm(inspected)
        stages = {}
        if len(processes) == 1 and round_.repeats and round_.seconds < _LONG_ROUND_SECONDS:
            stages = processes[0].profile(round_.steps_in(_STAGES_SECONDS)).stages
        # A program's cold process has been replaced by a warm one, which has a start time and a peak memory.
        start_ups = [running.start_up() for running in processes]

    samples = [
        Sample(
            frames=timed.count,
            seconds=round(timed.seconds, 9),
            printed=timed.printed,
            draws=timed.work.draws,
            launches=timed.work.launches,
            stage_ms={stage: round(took.wall_ms, 4) for stage, took in stages.items()},
            others_share=round(others_share, 3),
            control_ms=round(control_ms, 4),
            gpu=resources.gpu,
            start_ms=start_up.start_ms,
            cold_build_ms=build_ms,
            memory_bytes=None if start_up.cold_build_ms else resources.peak_memory_bytes,
            frame_ms=[round(ms, 3) for ms in timed.frame_ms],
            steps=timed.kinds,
        )
        for timed, resources, start_up, build_ms in zip(
            all_steps, all_resources, start_ups, builds_ms, strict=True
        )
    ]
    return _in_order(samples, pair_number), _in_order(pictures_taken, pair_number)


def _joined(first: Sample, second: Sample) -> Sample:
    return replace(
        first,
        frames=first.frames + second.frames,
        seconds=first.seconds + second.seconds,
        draws=first.draws + second.draws,
        launches=first.launches + second.launches,
        others_share=max(first.others_share, second.others_share),
        frame_ms=[*first.frame_ms, *second.frame_ms],
    )


def _with_sample(so_far: Measurement, new: Sample, new_pictures: Sequence[Picture]) -> Measurement:
    samples = [*so_far.samples, new]
    return replace(
        _with_spread(so_far, new_pictures),
        samples=samples,
        summary=frames.summary(samples),
        peak_memory_bytes=max(
            (sample.memory_bytes for sample in samples if sample.memory_bytes), default=None
        ),
    )


def _with_spread(so_far: Measurement, new_pictures: Sequence[Picture]) -> Measurement:
    """Note how far the pictures differ between processes. A late one that does so is dropped, to spare the others."""
    kept = [
        picture
        for picture in so_far.pictures
        if not (picture.is_late and pictures.spread_percent([picture], new_pictures))
    ]
    spreads = [so_far.picture_spread_percent, pictures.spread_percent(kept, new_pictures)]
    spread = max((spread for spread in spreads if spread is not None), default=None)
    return replace(so_far, pictures=kept, picture_spread_percent=spread)


def add_pictures(inspection: Inspection, so_far: Sequence[Measurement]) -> list[Measurement]:
    """Take the pictures several times more. A program whose threads race can repeat its picture once by chance."""
    found = []
    for driver, measurement in zip(inspection.drivers, so_far, strict=True):
        found.append(measurement)
        for _ in range(_PICTURE_REPEATS):
            if (found[-1].picture_spread_percent or 0) > _VARIED_PERCENT:
                break
            with started(inspection.target, [driver], Purpose.TIMING) as (running,):
                found[-1] = _with_spread(found[-1], running.output().pictures)
    return found


def add_cause_evidence(
    inspection: Inspection, so_far: Sequence[Measurement], seconds: float
) -> list[Measurement]:
    """Time the stages, the parts and the hand-over under both drivers, in turns. No pair starts after `seconds`."""
    if not inspection.target.allows_two_copies:  # each side was inspected alone, which gathered this
        return list(so_far)
    round_, deadline = inspection.round, time.monotonic() + seconds
    blocks = round_.blocks(_CAUSE_STAGES_SECONDS, len(inspection.drivers))
    pairs: list[list[Breakdown]] = []
    while True:
        number = len(pairs)
        drivers = _in_order(inspection.drivers, number)
        with started(inspection.target, drivers, Purpose.CAUSE) as processes:
            get_ready(processes, round_)
            all_turns = turns.take(processes, blocks, lambda running, steps: running.profile(steps))
            pairs.append(_in_order([breakdowns.mean(profiled) for profiled in all_turns], number))
            if round_.repeats or len(pairs) == _MAX_CAUSE_PROCESSES or time.monotonic() > deadline:
                measurements = list(map(_with_breakdown, so_far, zip(*pairs, strict=True)))
                return _with_isolated_times(
                    _in_order(processes, number), round_, inspection.drivers, measurements
                )


def _with_breakdown(so_far: Measurement, repeats: Sequence[Breakdown]) -> Measurement:
    """Replace the inspection's stages and parts. Only the inspection has the devices' own times."""
    breakdown = breakdowns.median(repeats)
    device_ms = {stage: took.device_ms for stage, took in so_far.stages.items()}
    stages = {
        stage: replace(took, device_ms=device_ms.get(stage)) for stage, took in breakdown.stages.items()
    }
    return replace(so_far, stages=stages, parts=breakdowns.longest_parts(breakdown.parts))


def _with_isolated_times(
    processes: Sequence[Running], round_: Round, drivers: Sequence[Driver], so_far: Sequence[Measurement]
) -> list[Measurement]:
    """Add the times of stages and parts that run with no other, and of hand-overs of several sizes."""
    sides = len(processes)
    repeats = range(min(round_.count_in(sides * _ISOLATING_SECONDS), sides * _MAX_ISOLATED_ROUNDS))
    environment = so_far[0].environment or drivers[0].environment
    sizes_bytes = _SWEEP_BYTES_ON_GPU if environment.cl_gpu else _SWEEP_BYTES_ON_CPU
    all_isolated = turns.take(processes, repeats, lambda running, _: running.isolate(round_.steps))
    all_sweeps = turns.take(processes, repeats, lambda running, _: running.sweep(sizes_bytes))
    measurements = []
    for measurement, isolated, sweeps in zip(
        so_far, map(breakdowns.median, all_isolated), all_sweeps, strict=True
    ):
        measurements.append(
            replace(
                measurement,
                alone_ms={stage: took.wall_ms for stage, took in isolated.stages.items()},
                parts=breakdowns.longest_parts([*measurement.parts, *isolated.parts]),
                sweep=[_median_hand_over(of_one_size) for of_one_size in zip(*sweeps, strict=True)],
            )
        )
    return measurements


def _median_hand_over(repeats: Sequence[HandOver]) -> HandOver:
    stage_ms = {
        stage: round(statistics.median(repeat.stage_ms[stage] for repeat in repeats), 4)
        for stage in repeats[0].stage_ms
    }
    return HandOver(repeats[0].size_bytes, stage_ms)


def hitch_stage(inspection: Inspection, longer_by_ms: float) -> str:
    """Return the stage that now and then overruns by this much under the last driver, or an empty string."""
    round_, deadline = inspection.round, time.monotonic() + _HITCH_SECONDS
    stage_ms: list[dict[str, float]] = []
    overruns_ms: dict[str, list[float]] = {}
    with started(inspection.target, inspection.drivers[-1:], Purpose.CAUSE) as (running,):
        get_ready([running], round_)
        while time.monotonic() < deadline and sum(map(len, overruns_ms.values())) < _HITCHES_WANTED:
            running.rewind(round_.steps)
            for _ in range(round_.steps):
                stage_ms.append({stage: took.wall_ms for stage, took in running.profile(1).stages.items()})
            for stage in {stage for step in stage_ms for stage in step}:
                took_ms = np.array([step.get(stage, 0) for step in stage_ms])
                over_ms = took_ms - np.median(took_ms)
                overruns_ms[stage] = over_ms[over_ms > longer_by_ms].tolist()
    least_ms = _MIN_HITCH_SHARE * sum(map(sum, overruns_ms.values()))
    return next((stage for stage, over_ms in overruns_ms.items() if sum(over_ms) > least_ms), "")
