"""A scene under one driver or two. Two take turns."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import shutil
import statistics
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace
from PIL import Image, ImageOps

from interop.demo.scenes.builtin import BUILT_IN
from interop.errors import MachineError
from interop.gate.analysis import pixels
from interop.gate.measuring import host
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.results.outcomes import Notice
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import HandOver, Measurement, Part, Sample, StageTime, Workload
from interop.gate.targets import turns
from interop.gate.targets.contract import Explanation, Inspection, Sampled
from interop.gate.targets.scene import messages, process
from interop.gate.targets.scene.pinned import PinnedScene
from interop.gate.targets.scene.process import Process, Reply
from interop.sharing.checks import Status
from interop.system import workers

Item = TypeVar("Item")

_WARM_UP = messages.WarmUp(seconds=0.15)
_STAGES_SECONDS, _STAGES_SECONDS_IN_TURNS = 0.1, 1.2
_LONG_ROUND_SECONDS = 1.5  # from here on, a sample leaves stage times to the inspection
_EXPERIMENT_SECONDS_ALONE, _MOST_REPEATS_ALONE = 0.4, 3
_EXPERIMENT_SECONDS_IN_TURNS, _MOST_REPEATS_IN_TURNS = 1, 6
_TRACE_SECONDS, _HITCH_SECONDS = 0.5, 6
_LEAST_FREE_BYTES = 2**24  # a compiler that ran out of room has since deleted its files
_THUMBNAIL_ZOOM = 4
_THUMBNAIL_TOLERANCE_PERCENT = 10  # by the end of a round, a chaotic scene's rounding errors have grown


@dataclass(frozen=True)
class _Pace:
    """How long a scene takes under the slower driver."""

    frame_seconds: float
    restart_seconds: float
    round_frames: int

    @property
    def round_seconds(self) -> float:
        return self.frame_seconds * self.round_frames + self.restart_seconds

    def rounds_in(self, seconds: float) -> int:
        return max(round(seconds / self.round_seconds), 1)

    def frames_in(self, seconds: float) -> int:
        """In whole rounds."""
        return self.rounds_in(seconds) * self.round_frames

    def blocks(self, seconds: float, sides: int) -> list[int]:
        return turns.blocks(self.frames_in(seconds), self.frame_seconds, sides)


@dataclass(frozen=True)
class SceneWorkload:
    scene: PinnedScene
    early: workers.Worker | None = None  # of its inspection, if that has been started already

    @property
    def name(self) -> str:
        return self.scene.name

    @property
    def spec(self) -> str:
        return self.scene.spec

    @contextlib.contextmanager
    def started_early(self, driver: Driver) -> Iterator[SceneWorkload]:
        """To be inspected under this driver alone. Its process draws the first frame meanwhile, and then waits."""
        with process.start(driver, self.scene, profiling=True) as started:
            yield dataclasses.replace(self, early=started.worker)

    def inspect(
        self, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
    ) -> InspectedScene:
        with _started(drivers, self.scene, profiling=True, early=self.early) as first_frames:
            drawn = _pictures(first_frames)
            warm = {each: each.ask(_WARM_UP, messages.WarmedUp) for each in first_frames}
            frame_seconds = max(statistics.median(each.frame_ms) for each in warm.values()) / 1000
            round_frames = max(int(min(longest_round_seconds / frame_seconds, self.scene.round_frames)), 1)
            pace = _Pace(frame_seconds, max(each.restart_seconds for each in warm.values()), round_frames)
            inspections = [
                self._inspect_one(each, first_frames[each], drawn[each], warm[each], pace, traced)
                for each in first_frames
            ]
            if len(drivers) == 1:
                repeats = min(pace.rounds_in(_EXPERIMENT_SECONDS_ALONE), _MOST_REPEATS_ALONE)
                (found,) = _experiments(list(first_frames), repeats)
                measurement = replace(
                    inspections[0].measurement, alone_ms=found.alone_ms, sweep=found.sweep, parts=found.parts
                )
                inspections = [Inspection(measurement, inspections[0].spans)]
        return InspectedScene(
            drivers, dataclasses.replace(self.scene, round_frames=round_frames), pace, inspections
        )

    def _inspect_one(
        self,
        worker: Process,
        first: messages.FirstFrame,
        drawn: messages.Pictures,
        warm: messages.WarmedUp,
        pace: _Pace,
        traced: bool,
    ) -> Inspection:
        worker.round_seconds = pace.round_seconds
        worker.ask(messages.ShortenRounds(pace.round_frames), messages.Done)
        stages = worker.ask(messages.TimeStages(pace.frames_in(_STAGES_SECONDS)), messages.StageTimes).stages
        checked = worker.ask(messages.CheckScene(), messages.Checked)
        notices = list(checked.notices)
        if worker.ask(messages.FindCap(warm.frame_ms), messages.Cap).capped:
            notices.append(Notice.CAPPED)
        workload = msgspec.convert(scrubbed(msgspec.to_builtins(first.workload)), Workload)
        measurement = Measurement(
            self.name,
            self.spec,
            replace(workload, lap_frames=pace.round_frames),
            checked.outcome,
            checked.detail,
            notices,
            code=drawn.code and worker.driver.code(drawn.code),
            picture_png=checked.picture_png,
            pictures=drawn.pictures,
            stages={stage: _rounded_stage(time) for stage, time in stages.items()},
            shared_bytes=first.shared_bytes,
            kernel_build_ms=None if self.early else _rounded(first.kernel_build_ms),
            first_frame_ms=None if self.early else _rounded(first.first_frame_ms),
        )
        if not traced:
            return Inspection(measurement)
        return Inspection(
            measurement, worker.ask(messages.Trace(pace.frames_in(_TRACE_SECONDS)), messages.Spans).spans
        )


class InspectedScene:
    def __init__(
        self, drivers: Sequence[Driver], scene: PinnedScene, pace: _Pace, inspections: Sequence[Inspection]
    ) -> None:
        self._drivers, self._scene, self._pace, self.inspections = drivers, scene, pace, inspections
        self.frame_seconds = pace.frame_seconds
        self._last_goes_first = False

    @contextlib.contextmanager
    def _fresh_processes(self, cold: bool = False) -> Iterator[dict[Process, messages.FirstFrame]]:
        """In the order in which they go, which changes each time."""
        self._last_goes_first = not self._last_goes_first
        with _started(self._in_order(self._drivers), self._scene, cold=cold) as first_frames:
            for each in first_frames:
                each.round_seconds = self._pace.round_seconds
            yield first_frames

    def _in_order(self, items: Sequence[Item]) -> list[Item]:
        """From the drivers' order to the processes', or back."""
        return list(reversed(items)) if self._last_goes_first else list(items)

    def sample(self, seconds: float, cold: bool) -> list[Sampled]:
        pace, is_alone = self._pace, len(self._drivers) == 1
        blocks = pace.blocks(seconds, len(self._drivers))
        stages: Mapping[str, StageTime] = {}
        with self._fresh_processes(cold) as first_frames:
            processes = list(first_frames)
            drawn = _pictures(first_frames) if cold else {}
            control_ms = host.control_ms()
            for each in processes:
                each.worker.tell(_WARM_UP)
            for each in processes:
                each.answer(messages.WarmedUp)
            load = host.Load([each.worker.pid for each in processes])
            timed = _in_turns(
                processes, [messages.TimeFrames(count) for count in blocks], messages.FrameTimes
            )
            others_share = load.others_share()
            states = [each.ask(messages.ReadState(), messages.State) for each in processes]
            if is_alone and pace.round_seconds < _LONG_ROUND_SECONDS:
                request = messages.TimeStages(pace.frames_in(_STAGES_SECONDS))
                stages = processes[0].ask(request, messages.StageTimes).stages

        found = []
        for inspection, worker, replies, state in zip(
            self.inspections,
            self._in_order(processes),
            self._in_order(timed),
            self._in_order(states),
            strict=True,
        ):
            _require_same_picture(worker.driver, inspection.measurement, state.picture_png)
            frame_ms = [ms for reply in replies for ms in reply.frame_ms]
            sample = Sample(
                frames=len(frame_ms),
                seconds=round(sum(frame_ms) / 1000, 9),
                stage_ms={stage: _rounded(time.wall_ms) for stage, time in stages.items()},
                others_share=round(others_share, 3),
                control_ms=_rounded(control_ms),
                gpu=state.gpu,
                frame_ms=[round(each, 3) for each in frame_ms],
            )
            first = first_frames[worker]
            if cold:
                sample = replace(sample, cold_build_ms=first.build_ms and _rounded(first.build_ms))
                found.append(Sampled(sample, drawn[worker].pictures))
            else:
                start_ms = first.start_ms and _rounded(first.start_ms)
                found.append(
                    Sampled(replace(sample, start_ms=start_ms, memory_bytes=state.peak_memory_bytes))
                )
        return found

    def hitch_stage(self, longer_by_ms: float) -> str:
        with _started(self._drivers[-1:], self._scene) as first_frames:
            ((worker, first),) = first_frames.items()
            if first.protocol == 1:
                return ""
            worker.round_seconds = self._pace.round_seconds + _HITCH_SECONDS
            worker.ask(_WARM_UP, messages.WarmedUp)
            return worker.ask(messages.FindHitches(longer_by_ms, _HITCH_SECONDS), messages.HitchStage).stage

    def explain(self) -> list[Explanation]:
        blocks = self._pace.blocks(_STAGES_SECONDS_IN_TURNS, len(self._drivers))
        repeats = min(self._pace.rounds_in(_EXPERIMENT_SECONDS_IN_TURNS), _MOST_REPEATS_IN_TURNS)
        with self._fresh_processes() as first_frames:
            processes = list(first_frames)
            for each in processes:
                each.ask(_WARM_UP, messages.WarmedUp)
            timed = _in_turns(
                processes, [messages.TimeStages(count) for count in blocks], messages.StageTimes
            )
            experiments = _experiments(processes, repeats)

        found = []
        for inspection, replies, experiment in zip(
            self.inspections, self._in_order(timed), self._in_order(experiments), strict=True
        ):
            stages = {}
            for stage, inspected in inspection.measurement.stages.items():
                wall_ms = statistics.fmean([reply.stages[stage].wall_ms for reply in replies], blocks)
                cpu_ms = statistics.fmean([reply.stages[stage].cpu_ms for reply in replies], blocks)
                stages[stage] = _rounded_stage(StageTime(wall_ms, cpu_ms, inspected.device_ms))
            found.append(dataclasses.replace(experiment, stages=stages))
        return found


def _require_temporary_room() -> None:
    """Drivers compile in the temporary folder, so when it is full they fail or draw wrongly through no fault."""
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise MachineError(
            f"The temporary folder {folder} is full. Make room there, or name another in TMPDIR."
        )


@contextlib.contextmanager
def _started(
    drivers: Sequence[Driver],
    scene: PinnedScene,
    profiling: bool = False,
    cold: bool = False,
    early: workers.Worker | None = None,
) -> Iterator[dict[Process, messages.FirstFrame]]:
    _require_temporary_room()
    with contextlib.ExitStack() as stack:
        stack.callback(_require_temporary_room)
        if early:
            processes = [Process(drivers[0], early)]
        else:
            processes = [stack.enter_context(process.start(each, scene, profiling, cold)) for each in drivers]
        first_frames = {each: each.answer(messages.FirstFrame) for each in processes}
        for each, first in first_frames.items():
            identified = each.driver.environment
            if first.transports != (identified.transport, identified.texture_transport):
                raise DriverError(
                    each.driver, Status.ERROR, f"the transports changed to {list(first.transports)}"
                )
        yield first_frames
        if early:  # the next one has started too, and would be timed beside this one's exit
            early.end(process.EXIT_SECONDS)


def _pictures(first_frames: Mapping[Process, messages.FirstFrame]) -> dict[Process, messages.Pictures]:
    """Release 1.0.0 takes none."""
    able = [each for each, first in first_frames.items() if first.protocol > 1]
    for each in able:
        each.worker.tell(messages.TakePictures())
    drawn = dict.fromkeys(first_frames, messages.Pictures([], code=""))
    for worker in able:
        drawn[worker] = worker.answer(messages.Pictures)
        if problem := drawn[worker].problem:
            raise MachineError(f"The scene's picture could not be taken ({problem}).")
    return drawn


def _in_turns(
    processes: Sequence[Process], requests: Sequence[messages.Request], kind: type[Reply]
) -> list[list[Reply]]:
    """Each process's replies to all the requests."""
    return turns.take(processes, requests, lambda each, request: each.ask(request, kind))


def _experiments(processes: Sequence[Process], repeats: int) -> list[Explanation]:
    """Compute and draw each with no other stage, each kernel and shader, and hand-overs of several sizes."""
    all_alone = _in_turns(processes, [messages.TimeAlone()] * repeats, messages.AloneTimes)
    all_sweeps = _in_turns(processes, [messages.TimeHandOvers()] * repeats, messages.HandOverTimes)
    found = []
    for alone, sweeps in zip(all_alone, all_sweeps, strict=True):
        by_size = [dict(each.sizes) for each in sweeps]
        sweep = [HandOver(size, _medians([each[size] for each in by_size])) for size in by_size[0]]
        alone_ms = _medians([each.alone_ms for each in alone])
        parts = _median_parts([part for each in alone for part in each.parts])
        found.append(Explanation(alone_ms=alone_ms, sweep=sweep, parts=parts))
    return found


def _median_parts(parts: Sequence[Part]) -> list[Part]:
    repeats: dict[tuple[str, str], list[Part]] = {}
    for part in parts:
        repeats.setdefault((part.kind, part.name), []).append(part)
    return [
        replace(
            same[0],
            ms=_rounded(statistics.median(each.ms for each in same)),
            call_ms=_rounded(statistics.median(each.call_ms for each in same)),
        )
        for same in repeats.values()
    ]


def _require_same_picture(driver: Driver, inspected: Measurement, png: bytes) -> None:
    """Only the inspection is verified, so the timed frames must end where it did. A user's scene may be random."""
    if inspected.workload.scene not in BUILT_IN:
        return
    # A thumbnail's pixel is many of the frame's, so it is enlarged, or a move by that much would be forgiven.
    timed, checked = (
        np.asarray(ImageOps.scale(Image.open(io.BytesIO(data)), _THUMBNAIL_ZOOM, Image.Resampling.NEAREST))
        for data in (png, inspected.picture_png)
    )
    if pixels.share_percent(pixels.differing(checked, timed)) > _THUMBNAIL_TOLERANCE_PERCENT:
        raise DriverError(
            driver, Status.WRONG_RESULT, "the timed frames drew another picture than the checked ones"
        )


def _medians(repeats: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {stage: _rounded(statistics.median(each[stage] for each in repeats)) for stage in repeats[0]}


def _rounded(ms: float) -> float:
    return round(ms, 4)


def _rounded_stage(time: StageTime) -> StageTime:
    device_ms = None if time.device_ms is None else _rounded(time.device_ms)
    return StageTime(_rounded(time.wall_ms), _rounded(time.cpu_ms), device_ms)
