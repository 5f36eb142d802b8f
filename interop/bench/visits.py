"""One visit to a scene: a fresh process on each side. With two sides they take turns, A B B A, in short blocks."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from interop.bench import host
from interop.bench.subject import FaultError, Process, Subject
from interop.bench.workloads import Task
from interop.results.privacy import scrubbed
from interop.results.run import GpuState, HandOver, Measurement, Sample, StageTime, Workload
from interop.results.stages import Span
from interop.scenes.builtin import BUILT_IN

_BLOCK_SECONDS = 0.02  # so short that both sides meet the same noise
_WARM_UP_SECONDS = 0.15
_STAGES_SECONDS, _EXPERIMENT_SECONDS = 0.1, 1.2
_LONG_LAP_SECONDS = 1.5  # from here on, a sample leaves stage times to the inspection
_TRACE_SECONDS = 0.5
_PICTURE_LEVELS = 4


class Visits:
    """Raises FaultError when a side fails."""

    def __init__(self, subjects: Sequence[Subject], task: Task) -> None:
        self.subjects, self.task = subjects, task
        self._frame_seconds = self._restart_seconds = 0.0  # of the slower side
        self._count = 0

    @property
    def _lap_seconds(self) -> float:
        return self._frame_seconds * self.task.lap_frames + self._restart_seconds

    def _laps_in(self, seconds: float) -> int:
        return max(round(seconds / self._lap_seconds), 1)

    def _frames_in(self, seconds: float) -> int:
        return self._laps_in(seconds) * self.task.lap_frames

    def _blocks(self, seconds: float) -> list[dict[str, int]]:
        """Whole laps that take about this long on the slower side. One side alone need hardly stop."""
        total = self._frames_in(seconds)
        block = max(round((_BLOCK_SECONDS if len(self.subjects) > 1 else 1) / self._frame_seconds), 1)
        return [{"count": min(block, total - done)} for done in range(0, total, block)]

    @contextlib.contextmanager
    def _started(self, profiling: bool = False) -> Iterator[dict[Process, dict[str, Any]]]:
        """Each process with its first answer. The side that goes first changes from visit to visit."""
        self._count += 1
        with contextlib.ExitStack() as stack:
            order = self.subjects[:: 1 if self._count % 2 else -1]
            processes = [stack.enter_context(each.start(self.task, profiling)) for each in order]
            answers = {process: process.answer() for process in processes}
            for process, answer in answers.items():
                process.lap_seconds, environment = self._lap_seconds, process.subject.environment
                if answer["path"] != [environment.transport, environment.texture_transport]:
                    raise FaultError(process.subject, "error", f"the transports changed to {answer['path']}")
            yield answers
            for process in processes:
                process.worker.dismiss()

    def inspect(self, longest_lap_seconds: float = math.inf, traced: bool = False) -> None:
        """All but FPS: correctness, stage times on host and devices, and the experiments. It fills the caches."""
        name = self.task.name
        for subject in self.subjects:
            subject.scenes.pop(name, None)
        with self._started(profiling=True) as started:
            warm = {process: process.ask("warm_up", seconds=_WARM_UP_SECONDS) for process in started}
            self._frame_seconds = max(statistics.median(each["frame_ms"]) for each in warm.values()) / 1000
            self._restart_seconds = max(each["restart_seconds"] for each in warm.values())
            fitting = max(int(min(longest_lap_seconds / self._frame_seconds, self.task.lap_frames)), 1)
            self.task = dataclasses.replace(self.task, lap_frames=fitting)
            for process, first in started.items():
                process.lap_seconds = self._lap_seconds
                process.ask("shorten", lap_frames=fitting)
                stages = process.ask("stages", count=self._frames_in(_STAGES_SECONDS))["stages"]
                checked = process.ask("check")
                capped = process.ask("cap", frame_ms=warm[process]["frame_ms"])["capped"]
                process.subject.scenes[name] = Measurement(
                    name,
                    self.task.spec,
                    workload=msgspec.convert(scrubbed(first["workload"]) | {"lap_frames": fitting}, Workload),
                    status=checked["outcome"],
                    detail=checked["about"],
                    notices=checked["notices"] + ["capped"] * capped,
                    picture_png=msgspec.convert(checked["picture_png"], bytes),
                    stages=msgspec.convert(_rounded(stages), dict[str, StageTime]),
                    shared_bytes=first["shared_bytes"],
                    kernel_build_ms=_rounded(first["kernel_build_ms"]),
                    first_frame_ms=_rounded(first["first_frame_ms"]),
                )
                if traced:
                    spans = process.ask("trace", count=self._frames_in(_TRACE_SECONDS))["spans"]
                    process.subject.spans[name] = msgspec.convert(spans, list[Span])
            if len(started) == 1:  # two sides are still both there when it is known whether they differ
                self._experiment(list(started), rounds=min(self._laps_in(0.4), 3))

    def experiment(self) -> None:
        """Stage times and the experiments, with both sides in turns."""
        with self._started() as started:
            for process in started:
                process.ask("warm_up", seconds=_WARM_UP_SECONDS)
            staged = _in_turns(list(started), "stages", blocks := self._blocks(_EXPERIMENT_SECONDS))
            self._experiment(list(started), rounds=min(self._laps_in(1), 6))
        weights = [block["count"] for block in blocks]
        for process, answers in staged.items():
            stages = dict(process.subject.scenes[self.task.name].stages)
            for stage, inspected in stages.items():
                times = [[each["stages"][stage][key] for key in ("wall_ms", "cpu_ms")] for each in answers]
                wall_ms, cpu_ms = np.average(times, axis=0, weights=weights).round(4).tolist()
                stages[stage] = StageTime(wall_ms, cpu_ms, inspected.device_ms)
            process.subject.update(self.task.name, stages=stages)

    def _experiment(self, processes: list[Process], rounds: int) -> None:
        alone, sweeps = (
            _in_turns(processes, "alone", [{}] * rounds),
            _in_turns(processes, "sweep", [{}] * rounds),
        )
        for process in processes:
            by_size = zip(*(each["sizes"] for each in sweeps[process]), strict=True)
            process.subject.update(
                self.task.name,
                alone_ms=_medians([each["alone_ms"] for each in alone[process]]),
                sweep=[HandOver(same[0][0], _medians([times for _, times in same])) for same in by_size],
            )

    def sample(self, seconds: float) -> None:
        """Time whole laps for about this long on the slower side, and give each side one more sample."""
        with self._started() as started:
            processes, control_ms = list(started), host.control_ms()
            for process in processes:
                process.worker.tell({"do": "warm_up", "seconds": _WARM_UP_SECONDS})
            for process in processes:
                process.answer()
            load = host.Load([each.worker.pid for each in processes])
            timed = _in_turns(processes, "frames", self._blocks(seconds))
            others_share = load.others_share()
            states = {process: process.ask("state") for process in processes}
            staged = [{"count": self._frames_in(_STAGES_SECONDS)}] * (
                len(processes) == 1 and self._lap_seconds < _LONG_LAP_SECONDS
            )
            stages = _in_turns(processes, "stages", staged)
        for process, state in states.items():
            self._require_same_picture(process.subject, msgspec.convert(state["picture_png"], bytes))
        for process, state in states.items():
            frame_ms = [ms for each in timed[process] for ms in each["frame_ms"]]
            stage_ms = {
                stage: time["wall_ms"] for each in stages[process] for stage, time in each["stages"].items()
            }
            sample = Sample(
                frames=len(frame_ms),
                seconds=round(sum(frame_ms) / 1000, 9),
                stage_ms=_rounded(stage_ms),
                others_share=round(others_share, 3),
                control_ms=_rounded(control_ms),
                gpu=msgspec.convert(state["gpu"], GpuState | None),
                frame_ms=[round(each, 3) for each in frame_ms],
            )
            so_far = process.subject.scenes[self.task.name]
            peak_bytes = max(so_far.peak_memory_bytes or 0, state["peak_memory_bytes"])
            process.subject.update(
                self.task.name, samples=[*so_far.samples, sample], peak_memory_bytes=peak_bytes
            )

    def _require_same_picture(self, subject: Subject, png: bytes) -> None:
        """Only the inspection is verified, so the timed frames must end where it did. A user's scene may be random."""
        measured = subject.scenes[self.task.name]
        if measured.workload.scene in BUILT_IN:
            got, checked = (
                np.asarray(Image.open(io.BytesIO(each)), float) for each in (png, measured.picture_png)
            )
            if np.abs(got - checked).mean() > _PICTURE_LEVELS:
                raise FaultError(
                    subject, "wrong-result", "the timed frames drew another picture than the checked ones"
                )


def _in_turns(
    processes: list[Process], do: str, requests: Sequence[dict[str, int]]
) -> dict[Process, list[dict[str, Any]]]:
    answers: dict[Process, list[dict[str, Any]]] = {process: [] for process in processes}
    for number, request in enumerate(requests):
        for process in processes[:: -1 if number % 2 else 1]:
            answers[process].append(process.ask(do, **request))
    return answers


def _medians(rounds: Sequence[dict[str, float]]) -> dict[str, float]:
    return {stage: _rounded(statistics.median(each[stage] for each in rounds)) for stage in rounds[0]}


def _rounded(ms: Any) -> Any:
    if isinstance(ms, dict):
        return {key: _rounded(each) for key, each in ms.items()}
    return ms and round(ms, 4)
