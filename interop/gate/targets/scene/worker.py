"""The worker that runs one scene and does what its parent asks, one request at a time."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable

import msgspec
import psutil
import pyopencl as cl

from interop.demo.app import surfaces
from interop.demo.app.application import Application
from interop.demo.app.loop import FrameLoop
from interop.demo.app.stage_clock import StageClock
from interop.demo.scenes import parameters, scripts
from interop.demo.scenes.catalog import choose
from interop.errors import InteropError, MachineError, UsageError
from interop.gate.results.run import StageTime, Workload
from interop.gate.targets.scene import environment, experiments, gpu_state, messages, parts, pictures
from interop.gate.targets.scene.rounds import Rounds
from interop.gate.targets.scene.soaking import Soaking
from interop.sharing import diagnosis, selection
from interop.sharing.checks import Status
from interop.sharing.cl import devices, loader
from interop.sharing.cl.failures import status_of
from interop.system import workers
from interop.system.drivers import caches, loaded

Send = Callable[[messages.Reply], None]


def identify(request: messages.Identify) -> messages.Identified | messages.Failure:
    for spec in request.specs:
        choose(spec)
    try:
        app = Application.connect(request.display, request.device, request.transport)
    except (MachineError, UsageError) as error:
        return _failure_to_start(request, error)
    with app:
        bridge = app.bridge
        warnings = diagnosis.of_bridge(app.connection.calls, bridge.device, chosen=request.device is not None)
        # A driver that was passed over did load. It is broken, which the comparison will say.
        if not app.plan.devices_passed_over:
            missing = environment.not_in_use(request.env, app.connection) or environment.unused_folders(
                request.library_folders
            )
            if missing:
                return messages.Failure(Status.NOT_LOADED, missing)
            warnings += environment.folders_with_no_driver(request.library_folders)
        index = devices.all_devices().index(bridge.device)
        platform = bridge.device.platform
        library = loader.driver_library(platform)
        idle = {loader.driver_library(each) for each in cl.get_platforms()} - {library}
        return messages.Identified(
            environment.describe(bridge, request.env),
            index,
            warnings,
            messages.PROTOCOL,
            mapped_files=[str(file) for file in loaded.mapped_files()],
            opencl_library=str(library or ""),
            idle_opencl_libraries=sorted(map(str, idle)),
            device_in_platform=platform.get_devices().index(bridge.device),
            device_memory_bytes=bridge.device.global_mem_size,
        )


def _failure_to_start(request: messages.Identify, error: InteropError) -> messages.Failure:
    if missing := environment.not_in_use(request.env, None):
        return messages.Failure(Status.NOT_LOADED, missing)
    if isinstance(error, selection.NoWorkingDeviceError):
        return messages.Failure(Status.ERROR, str(error))
    if isinstance(error, UsageError):
        return messages.Failure(Status.NO_MATCH, str(error))
    return messages.Failure(Status.UNAVAILABLE, str(error))


class Runner:
    def __init__(self, loop: FrameLoop, round_frames: int, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._loop, self._rounds = loop, Rounds(loop, round_frames)
        self._process, self._peak_bytes = psutil.Process(), 0

    def first_frame(self, drivers_started: float, scene_started: float) -> messages.FirstFrame:
        loop, started = self._loop, time.perf_counter()
        self._rounds.untimed(1)
        loop.bridge.gl.finish()
        ended = time.perf_counter()
        settings = parameters.as_json(loop.parameters)
        return messages.FirstFrame(
            Workload(
                loop.choice.name,
                settings,
                loop.canvas.size,
                loop.fps,
                self._rounds.length,
                loop.scene.workload_version,
            ),
            first_frame_ms=1000 * (ended - started),
            kernel_build_ms=1000 * loop.app.build_seconds,
            shared_bytes=sum(map(experiments.size_bytes, loop.scene.shared)),
            transports=(loop.bridge.transport, loop.bridge.texture_transport),
            start_ms=1000 * (ended - drivers_started),
            build_ms=1000 * (ended - scene_started),
            protocol=messages.PROTOCOL,
        )

    def answer(self, request: messages.AnyRequest) -> messages.Reply:
        rounds = self._rounds
        match request:
            case messages.WarmUp(seconds):
                return messages.WarmedUp(rounds.warm_up(seconds), rounds.restart_seconds)
            case messages.ShortenRounds(round_frames):
                rounds.length = round_frames
                return messages.Done()
            case messages.TimeFrames(count):
                frame_ms = rounds.timed(count)
                self._peak_bytes = max(self._peak_bytes, self._process.memory_info().rss)
                return messages.FrameTimes(frame_ms)
            case messages.ReadState():
                gpu = gpu_state.read(devices.gpu_of(self._loop.bridge.device))
                return messages.State(gpu, self._peak_bytes, experiments.picture_png(self._loop))
            case messages.TimeStages(count):
                return self._time_stages(count)
            case messages.CheckScene():
                return self._check()
            case messages.FindCap(frame_ms):
                return messages.Cap(experiments.is_capped(rounds, frame_ms))
            case messages.TimeAlone():
                return messages.AloneTimes(experiments.alone_ms(rounds), parts.of_a_round(rounds))
            case messages.TimeHandOvers():
                return messages.HandOverTimes(list(self._sweep.hand_overs().items()))
            case messages.Soak(seconds, churn):
                return self._soaking.window(seconds, churn)
            case messages.Trace(count):
                clock = StageClock(self._loop.app, finishes=False, keeps_spans=True)
                rounds.clocked(clock, count)
                return messages.Spans(clock.spans)
            case messages.TakePictures():
                try:
                    return messages.Pictures(pictures.take(rounds), pictures.code_digest(rounds))
                except pictures.EncodingError as error:
                    return messages.Pictures([], code="", problem=str(error))
            case messages.FindHitches(longer_by_ms, seconds):
                return messages.HitchStage(experiments.hitch_stage(rounds, longer_by_ms, seconds))

    def _time_stages(self, count: int) -> messages.StageTimes:
        clock = StageClock(self._loop.app, finishes=True)
        self._rounds.clocked(clock, count)
        scale = 1000 / count
        times = {}
        for stage, seconds in clock.wall_seconds.items():
            device_ms = scale * clock.device_seconds[stage] if stage in clock.device_seconds else None
            times[stage] = StageTime(scale * seconds, scale * clock.cpu_seconds[stage], device_ms)
        return messages.StageTimes(times)

    def _check(self) -> messages.Checked:
        notices, picture_png = experiments.emptiness(self._loop), experiments.picture_png(self._loop)
        self._rounds.abandon()  # verify() may move the scene on
        checks = self._loop.verify()
        if wrong := [f"{check.name}: {check.detail}" for check in checks if not check.passed]:
            return messages.Checked(Status.WRONG_RESULT, "; ".join(wrong), notices, picture_png)
        if not checks:
            return messages.Checked(Status.SKIP, "the scene defines no verify()", notices, picture_png)
        return messages.Checked(Status.PASS, ", ".join(check.name for check in checks), notices, picture_png)

    @functools.cached_property
    def _sweep(self) -> experiments.Sweep:
        return experiments.Sweep(self._loop)

    @functools.cached_property
    def _soaking(self) -> Soaking:
        return Soaking(self._rounds, self._cleanup)


def run_scene(request: messages.RunScene, send: Send) -> None:
    choice = choose(request.spec)
    with scripts.blamed(choice.script), contextlib.ExitStack() as cleanup:
        drivers_started = time.perf_counter()
        app = Application.connect(request.display, request.device, request.transport, request.profiling)
        cleanup.enter_context(app)
        scene_started = time.perf_counter()
        loop = FrameLoop(app, choice, request.size, request.fps, surface=surfaces.for_display(app.display))
        runner = Runner(cleanup.enter_context(loop), request.round_frames, cleanup)
        send(runner.first_frame(drivers_started, scene_started))
        for asked in workers.further_requests(messages.AnyRequest):
            send(runner.answer(asked))


def main() -> None:
    with workers.serving(dict[str, object]) as (fields, send), contextlib.suppress(BrokenPipeError):
        caches.replace_unwritable_cache()
        try:
            if "spec" in fields:  # version 1 does not tag its first request
                run_scene(msgspec.convert(fields, messages.RunScene), send)
            else:
                send(identify(msgspec.convert(fields, messages.Identify)))
        except Exception as error:
            status = Status.BAD_INPUT if isinstance(error, UsageError) else status_of(error)
            send(messages.Failure(status, str(error) or type(error).__name__))
