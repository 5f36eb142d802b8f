"""The worker that runs one scene, and does what its parent asks."""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Sequence

import msgspec

from interop.demo.app import surfaces
from interop.demo.app.loop import FrameLoop
from interop.demo.scenes import parameters, scripts
from interop.demo.scenes.catalog import choose
from interop.errors import UsageError
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import HandOver, Measurement, Workload
from interop.gate.targets import usage
from interop.gate.targets.contract import Breakdown, Output, Pace, Purpose, Resources, Steps
from interop.gate.targets.scene import environment, messages, outputs, parts
from interop.gate.targets.scene.rounds import Rounds
from interop.gate.targets.scene.soaking import Soaking
from interop.gate.targets.scene.sweep import Sweep, size_bytes
from interop.sharing import selection
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Status
from interop.sharing.cl import devices
from interop.sharing.cl.loader import status_of
from interop.sharing.cl.programs import ProgramFile
from interop.sharing.stages import Span
from interop.system.channel import Channel
from interop.system.drivers import caches


class Runner:
    """The worker's side of `RunningScene`. It draws the first frame as it is made."""

    def __init__(self, request: messages.RunScene, loop: FrameLoop, cleanup: contextlib.ExitStack) -> None:
        self._scene, self._loop = request.scene, loop
        self._rounds = Rounds(loop, request.scene.round_frames)
        started = time.perf_counter()
        self._rounds.run(1)
        loop.bridge.gl.finish()
        self._first_frame_ms = 1000 * (time.perf_counter() - started)
        self._kernel_build_ms = 1000 * ProgramFile.process_build_seconds
        churn = request.purpose == Purpose.SOAK_WITH_CHURN
        self._soaking = Soaking(self._rounds, churn, cleanup) if request.purpose.is_soak else None

    def output(self) -> Output:
        return Output(outputs.take_pictures(self._rounds))

    def warm_up(self, seconds: float) -> Pace:
        rounds = self._rounds
        until, frame_ms = time.perf_counter() + seconds, rounds.time_frames(2)
        while time.perf_counter() < until:
            frame_ms += rounds.time_frames(1)
        rounds.rewind(rounds.length)
        return Pace(Steps.of_frames(frame_ms), rounds.length, rounds.restart_seconds)

    def rewind(self, round_steps: int) -> None:
        self._rounds.rewind(round_steps)

    def advance(self, steps: int, pause_ms: float) -> Steps:
        return Steps.of_frames(self._rounds.time_frames(steps, pause_ms))

    def profile(self, steps: int) -> Breakdown:
        stages = self._rounds.time_stages(steps)
        if self._soaking:
            stages |= self._soaking.churn(steps)
        return Breakdown(steps, stages)

    def trace(self, steps: int) -> list[Span]:
        return self._rounds.trace(steps)

    def isolate(self, round_steps: int) -> Breakdown:
        self._rounds.rewind(round_steps)
        return Breakdown(round_steps, self._rounds.time_stages_alone(), parts.time_a_round(self._rounds))

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        return self._sweep.hand_overs(sizes_bytes)

    @functools.cached_property
    def _sweep(self) -> Sweep:
        return Sweep(self._loop)

    def thumbnail(self) -> bytes:
        return outputs.thumbnail_png(self._loop)

    def resources(self) -> Resources:
        if self._soaking:
            return self._soaking.resources()
        gpu = devices.gpu_of(self._loop.bridge.device)
        return Resources(usage.peak_memory_bytes(os.getpid()), usage.gpu_state(gpu))

    def describe(self) -> Measurement:
        loop, rounds = self._loop, self._rounds
        notices, thumbnail = outputs.signs_of_no_work(loop), self.thumbnail()
        rounds.rewind(rounds.length)  # verify() may move the scene on
        status, detail = outputs.verified(loop)
        settings = parameters.as_json(loop.parameters)
        workload = Workload(
            loop.choice.name, settings, loop.canvas.size, loop.fps, rounds.length, loop.scene.workload_version
        )
        return Measurement(
            self._scene.name,
            self._scene.spec,
            msgspec.convert(scrubbed(msgspec.to_builtins(workload)), Workload),
            status,
            detail,
            notices,
            shared_bytes=sum(map(size_bytes, loop.scene.shared)),
            kernel_build_ms=round(self._kernel_build_ms, 4),
            first_frame_ms=round(self._first_frame_ms, 4),
            code=outputs.code_digest(loop),
            picture_png=thumbnail,
        )


def _run_scene(request: messages.RunScene, channel: Channel) -> None:
    scene, setup = request.scene, request.setup
    choice = choose(scene.full_spec)
    with scripts.blamed(choice.script), contextlib.ExitStack() as cleanup:
        drivers_started = time.perf_counter()
        display, selected = selection.connect(setup.display, setup.device, setup.transport)
        bridge = cleanup.enter_context(
            Bridge(display, selected, profiling=request.purpose == Purpose.INSPECTION)
        )
        scene_started = time.perf_counter()
        loop = FrameLoop(bridge, choice, scene.size, scene.fps, surfaces.for_display(display))
        runner = Runner(request, cleanup.enter_context(loop), cleanup)
        now = time.perf_counter()
        first_frame = messages.FirstFrame(
            (bridge.transport, bridge.texture_transport),
            start_ms=round(1000 * (now - drivers_started), 4),
            build_ms=round(1000 * (now - scene_started), 4),
        )
        channel.send(messages.Reply(first_frame))
        for call in channel.messages(messages.Call):
            method = getattr(runner, call.method)
            channel.send(messages.Reply(method(*call.arguments)))


def main(channel: Channel) -> None:
    request = channel.receive(messages.Identify | messages.RunScene)
    caches.replace_unwritable_cache()
    try:
        if isinstance(request, messages.RunScene):
            _run_scene(request, channel)
        else:
            for spec in request.specs:
                choose(spec)
            channel.send(environment.identify(request))
    except outputs.EncodingError as error:
        channel.send(messages.Failure(Status.ERROR, str(error), is_machines_fault=True))
    except Exception as error:
        status = Status.BAD_INPUT if isinstance(error, UsageError) else status_of(error)
        channel.send(messages.Failure(status, str(error) or type(error).__name__))
