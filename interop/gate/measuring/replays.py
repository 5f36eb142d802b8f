"""Timing each of a program's kernels alone, by replaying its captured launch under the drivers in turns."""

from __future__ import annotations

import concurrent.futures
import contextlib
import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from interop.gate.analysis import kernels, scene, verdicts
from interop.gate.analysis.pictures import Likeness
from interop.gate.captures import variants
from interop.gate.captures.records import Times
from interop.gate.captures.replayer import Replayer, ReplayError
from interop.gate.measuring import compiling, host, launches, turns
from interop.gate.measuring.launches import Checked, Side
from interop.gate.options import Options
from interop.gate.results.kernels import Kernel, KernelSample, Replayed
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Environment, Measurement, Run
from interop.gate.targets.contract import Target
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.launches import HasLaunches

_SAMPLE_SECONDS = 0.15  # of one kernel in one process
_TURN_MS, _MAX_LAUNCHES_IN_TURN = 5, 20
# Other work on the machine only ever makes a launch longer, so the quicker launches are the truer.
_TYPICAL_PERCENTILE = 25
_EXAMINED_SHARE = 0.01  # of all kernels' time, from which a cold build is spent on what its compiler tells
_MIN_MS = 1e-6
_MIN_SAMPLES, _USUAL_SAMPLES = 2, 4
_USUAL_BUDGET_SHARE = 0.5  # a kernel whose estimate is past the threshold may have the whole budget
_DOUBTFUL_THRESHOLDS = 0.5  # an uncertain loss of this size is worth more samples


@dataclass(frozen=True)
class Plan:
    options: Options
    earlier: Sequence[Run]  # those that a single driver is compared with
    budget_seconds: float  # of one target
    targets: int


def measure(
    target: Target, drivers: Sequence[Driver], inspected: Sequence[Measurement], plan: Plan
) -> list[Measurement]:
    """Return the measurements with the target's kernels, if it launches any."""
    environments = [measurement.environment or Environment() for measurement in inspected]
    if not (isinstance(target, HasLaunches) and environments[0].cl_device):
        return list(inspected)
    sides = [Side(target.launches, *pair) for pair in zip(drivers, environments, strict=True)]
    log = plan.options.log
    log.note(f"Replaying the kernels of {target.name}")
    try:
        if len(sides) == 2:
            earlier, later = sides
            checked = launches.under_both(earlier, later, log)
        else:
            checked = [_alone(sides[0], target, plan)]
    except DriverError as error:
        log.remark(f"No kernel was captured: {error.detail}.")
        return list(inspected)
    if not (checked[0] or plan.earlier):
        log.remark(f"{target.name} uses OpenCL, but launched no kernel while it was captured.")
    measurements = [
        replace(measurement, kernels=[found.kernel for found in side])
        for measurement, side in zip(inspected, checked, strict=True)
    ]
    folders = {found.kernel.key: found.folder for found in checked[-1] if found.folder}
    measurements = _timed(sides, measurements, folders, plan)
    suspects = _suspects(measurements, sides[-1].environment, plan)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        return list(pool.map(compiling.added, sides, measurements, itertools.repeat(suspects)))


def _suspects(measurements: Sequence[Measurement], environment: Environment, plan: Plan) -> list[str]:
    """Return the captures of the kernels that may be a culprit, now or when this driver is gone."""
    threshold_percent = plan.options.threshold_percent or scene.LIVE_THRESHOLD_PERCENT
    *live, new = measurements
    if live:
        found = kernels.judge_pairs(live[0], new, environment, threshold_percent, plan.targets)
        return [found.kernels[0].capture] if found.is_bad else []
    if stored := [old for run in plan.earlier if (old := run.scene(new.name)) and old.kernels]:
        limits_ms = {old.capture: _best_ms(old) * (1 + threshold_percent / 100) for old in stored[-1].kernels}
        return [
            kernel.capture
            for kernel in new.kernels
            if kernel.result == Replayed.DIFFERENT or _best_ms(kernel) > limits_ms.get(kernel.capture, 0)
        ]
    least_ms = _EXAMINED_SHARE * sum(kernel.device_ms for kernel in new.kernels)
    return [kernel.capture for kernel in new.kernels if kernel.device_ms >= least_ms]


def _best_ms(kernel: Kernel) -> float:
    return min((sample.ms for sample in kernel.samples), default=0)


def _alone(side: Side, target: Target, plan: Plan) -> list[Checked]:
    options = plan.options
    if stored := [found for run in plan.earlier if (found := run.scene(target.name)) and found.is_timed]:
        if not stored[-1].kernels:
            options.log.remark(
                f"The earlier run has no kernels of {target.name}, so none is judged. "
                "To add them, accept or measure the earlier driver again."
            )
        return launches.as_stored(side, stored[-1].kernels, options.log)
    # Two runs can be compared later only if they replayed the same launches. A baseline starts afresh.
    history = [] if options.is_for_baseline else options.store.runs()
    known = {
        kernel.key: kernel
        for run in history
        if not run.pairing and run.machine.key == options.machine.key and (found := run.scene(target.name))
        for kernel in found.kernels
        if kernel.capture
    }
    return launches.anew(side, known, options.log)


def _timed(
    sides: Sequence[Side], measurements: list[Measurement], folders: Mapping[str, Path], plan: Plan
) -> list[Measurement]:
    """Take samples until each kernel is clear. All get the first two, since a small one may have become huge."""
    started, wanted = time.monotonic(), set(folders)
    threshold_percent = plan.options.threshold_percent or scene.LIVE_THRESHOLD_PERCENT
    for count in itertools.count(1):
        if not (folders := {key: folder for key, folder in folders.items() if key in wanted}):
            break
        measurements, folders = _with_sample(sides, measurements, folders, is_reversed=count % 2 == 0)
        spent = (time.monotonic() - started) / plan.budget_seconds
        if count < _MIN_SAMPLES:
            continue
        if len(sides) == 1:  # the drift between runs is larger than what more samples could remove
            wanted = wanted if count < _USUAL_SAMPLES and spent < _USUAL_BUDGET_SHARE else set()
            continue
        old, new = measurements
        found = kernels.judge_pairs(old, new, sides[-1].environment, threshold_percent, plan.targets)
        wanted = _still_wanted(found, wanted, count, spent)
    return measurements


def _still_wanted(found: kernels.Assessment, wanted: set[str], count: int, spent: float) -> set[str]:
    """Return the kernels that get another pair. `spent` is the share of the budget that is gone."""
    is_look = count in verdicts.early_looks(0)
    if found.results == Likeness.DIFFERENT or (spent > 1 and count >= _USUAL_SAMPLES):
        return set()
    if is_look and found.is_bad:
        return found.keys_that_may_be_worse()
    if spent > _USUAL_BUDGET_SHARE:
        return found.keys_that_lose(1)
    if count < _USUAL_SAMPLES:
        return found.keys_that_matter()
    return found.keys_in_doubt(_DOUBTFUL_THRESHOLDS) if is_look else wanted


def _with_sample(
    sides: Sequence[Side], so_far: Sequence[Measurement], folders: Mapping[str, Path], is_reversed: bool
) -> tuple[list[Measurement], dict[str, Path]]:
    """Time these kernels in one fresh process for each driver. Return too those that still work."""
    records = [{kernel.key: kernel for kernel in measurement.kernels} for measurement in so_far]
    places, working = list(range(len(sides)))[:: -1 if is_reversed else 1], {}
    is_on_gpu = all(side.environment.cl_gpu for side in sides)
    with contextlib.ExitStack() as stack:
        replayers = [stack.enter_context(sides[place].replayer()) for place in places]
        any_folder = next(iter(folders.values()))
        empty_ms = [0 if is_on_gpu else _empty_launch_ms(replayer, any_folder) for replayer in replayers]
        for key, folder in folders.items():
            try:
                samples = _sample(replayers, folder, is_on_gpu)
            except ReplayError as error:
                records[-1][key] = _failed(records[-1][key], error)
                continue
            working[key] = folder
            for place, sample, ms in zip(places, samples, empty_ms, strict=True):
                kernel, sample = records[place][key], replace(sample, empty_launch_ms=ms)
                records[place][key] = replace(kernel, samples=[*kernel.samples, sample])
    measurements = [
        replace(measurement, kernels=list(own.values()))
        for measurement, own in zip(so_far, records, strict=True)
    ]
    return measurements, working


def _empty_launch_ms(replayer: Replayer, folder: Path) -> float:
    with contextlib.suppress(ReplayError), variants.doing_nothing(folder) as empty:
        return _typical_ms([replayer.time(empty, _MAX_LAUNCHES_IN_TURN)], is_on_gpu=False)
    return 0


def _failed(kernel: Kernel, error: ReplayError) -> Kernel:
    """Return a kernel that could not be timed. One that was compared keeps a wrong or unchecked result."""
    if kernel.result != Replayed.SAME:
        return kernel
    return replace(kernel, result=Replayed.UNEXPLAINED, detail=scrubbed(f"as it was timed, {error}"))


def _sample(replayers: Sequence[Replayer], folder: Path, is_on_gpu: bool) -> list[KernelSample]:
    """Let the replayers take turns at one launch, and return what each measured."""
    first = [replayer.time(folder, 1) for replayer in replayers]  # each builds it now
    longest_ms = max(times.wall_ms[0] for times in first)
    count = min(max(round(_TURN_MS / longest_ms), 1), _MAX_LAUNCHES_IN_TURN)
    control_ms = round(host.control_ms(), 4)
    load = host.Load([replayer.pid for replayer in replayers if replayer.pid])
    deadline = time.monotonic() + len(replayers) * (_SAMPLE_SECONDS - longest_ms / 1000)
    blocks = itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.repeat(count))
    later = turns.take(replayers[::-1], blocks, lambda replayer, block: replayer.time(folder, block))[::-1]
    others_share = round(load.others_share(), 3)
    return [
        KernelSample(_typical_ms([one, *more], is_on_gpu), others_share, control_ms)
        for one, more in zip(first, later, strict=True)
    ]


def _typical_ms(all_times: Sequence[Times], is_on_gpu: bool) -> float:
    """Return the time of a launch. A GPU's kernel can be far shorter than the wait for it, so its own timer is used."""
    device_ms = [ms for times in all_times for ms in times.device_ms]
    wall_ms = [ms for times in all_times for ms in times.wall_ms]
    launch_ms = device_ms if is_on_gpu and all(device_ms) else wall_ms
    return max(round(float(np.percentile(launch_ms, _TYPICAL_PERCENTILE)), 6), _MIN_MS)
