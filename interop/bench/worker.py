"""The worker that runs one scene and does what its parent asks, one request at a time.

The parent may be another release (a profile's `python`), so requests and replies only ever gain keys.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import psutil

from interop.app.loop import FrameLoop
from interop.app.stage_clock import StageClock
from interop.bench import environment, experiments, gpu_state
from interop.bench.laps import Laps
from interop.bench.soaking import Soaking
from interop.compute import devices
from interop.compute.failures import status_of
from interop.compute.programs import Program
from interop.drivers import caches, loaded
from interop.errors import MachineError, UsageError
from interop.results.run import StageTime, Workload
from interop.scenes import parameters, scripts
from interop.scenes.catalog import choose
from interop.sharing import diagnosis, selection
from interop.sharing.bridge import Bridge
from interop.system import workers

Reply = Callable[[Mapping[str, Any]], None]


def _connect(request: Any) -> Bridge:
    display, plan = selection.connect(request["display"], request["device"], request["transport"])
    return Bridge._owning(display, dataclasses.replace(plan, profiling=request.get("profiling", False)))


def greet(request: Any, reply: Reply) -> None:
    """Check the scenes' names, start the drivers, and describe them."""
    for spec in request["specs"]:
        choose(spec)
    try:
        bridge = _connect(request)
    except (MachineError, UsageError) as error:
        if missing := environment.not_in_use(request["env"], None):
            reply({"status": "not-loaded", "detail": missing})
        elif isinstance(error, selection.NoWorkingDeviceError):
            reply({"status": "error", "detail": str(error)})
        else:
            reply(
                {
                    "status": "no-match" if isinstance(error, UsageError) else "unavailable",
                    "detail": str(error),
                }
            )
        return
    with bridge:
        if not bridge._plan.devices_passed_over and (
            missing := environment.not_in_use(request["env"], bridge)
        ):
            reply({"status": "not-loaded", "detail": missing})
            return
        warnings = diagnosis.of_bridge(bridge._calls, bridge.device, chosen=request["device"] is not None)
        if (folders := request.get("library_folders")) and loaded.mapped_files():
            listed, supplied = ", ".join(folders), environment.supplied_by(folders)
            if not supplied and not bridge._plan.devices_passed_over:
                reply(
                    {"status": "not-loaded", "detail": f"nothing was loaded from the library path {listed}"}
                )
                return
            if supplied and not any(map(environment.is_driver, supplied)):
                names = ", ".join(library.name for library in supplied[:3])
                warnings.append(f"{listed} supplied no GL or OpenCL driver, only libraries such as {names}.")
        index = devices.all_devices().index(bridge.device)
        described = environment.describe(bridge, request["env"])
        reply({"environment": described, "device": index, "warnings": warnings})


class Runner:
    """Each public method answers the request of its name."""

    def __init__(self, loop: FrameLoop, lap_frames: int, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._loop, self._laps = loop, Laps(loop, lap_frames)
        self._process, self._peak_bytes = psutil.Process(), 0

    def start(self) -> dict[str, Any]:
        loop, started = self._loop, time.perf_counter()
        self._laps.frame()
        loop.bridge.gl.finish()
        settings = parameters.as_json(getattr(loop.scene, "parameters", loop.choice.parameters))
        return {
            "first_frame_ms": 1000 * (time.perf_counter() - started),
            "kernel_build_ms": 1000 * Program._building_seconds,
            "workload": Workload(
                loop.choice.name,
                settings,
                loop.canvas.size,
                loop.fps,
                self._laps.length,
                loop.scene.workload_version,
            ),
            "shared_bytes": sum(map(experiments.size_bytes, loop.scene.shared)),
        }

    def warm_up(self, seconds: float) -> dict[str, Any]:
        return {"frame_ms": self._laps.warm_up(seconds), "restart_seconds": self._laps.restart_seconds}

    def shorten(self, lap_frames: int) -> dict[str, Any]:
        self._laps.length = lap_frames
        return {}

    def frames(self, count: int) -> dict[str, Any]:
        frame_ms = self._laps.timed(count)
        self._peak_bytes = max(self._peak_bytes, self._process.memory_info().rss)
        return {"frame_ms": frame_ms}

    def state(self) -> dict[str, Any]:
        """Straight after the timed frames."""
        return {
            "gpu": gpu_state.read(devices.gpu_of(self._loop.bridge.device)),
            "peak_memory_bytes": self._peak_bytes,
            "picture_png": experiments.picture_png(self._loop),
        }

    def stages(self, count: int) -> dict[str, Any]:
        self._laps.clocked(clock := StageClock(self._loop.bridge, finishes=True), count)
        scale = 1000 / count
        times = {
            stage: StageTime(
                scale * seconds,
                scale * clock.cpu_seconds[stage],
                scale * clock.device_seconds[stage] if stage in clock.device_seconds else None,
            )
            for stage, seconds in clock.wall_seconds.items()
        }
        return {"stages": times}

    def check(self) -> dict[str, Any]:
        """Straight after a lap."""
        found = {
            "notices": experiments.emptiness(self._loop),
            "picture_png": experiments.picture_png(self._loop),
        }
        self._laps.abandon()  # verify() may move the scene on
        checks = self._loop.verify()
        if wrong := [f"{check.name}: {check.detail}" for check in checks if not check.passed]:
            return found | {"outcome": "wrong-result", "about": "; ".join(wrong)}
        names = ", ".join(check.name for check in checks)
        return found | {
            "outcome": "pass" if checks else "skip",
            "about": names or "the scene defines no verify()",
        }

    def cap(self, frame_ms: list[float]) -> dict[str, Any]:
        return {"capped": experiments.is_capped(self._laps, frame_ms)}

    def alone(self) -> dict[str, Any]:
        return {"alone_ms": experiments.alone_ms(self._laps)}

    @functools.cached_property
    def _sweep(self) -> experiments.Sweep:
        return experiments.Sweep(self._loop)

    def sweep(self) -> dict[str, Any]:
        return {"sizes": list(self._sweep.hand_overs().items())}

    @functools.cached_property
    def _soaking(self) -> Soaking:
        return Soaking(self._laps, self._cleanup)

    def soak(self, seconds: float, churn: bool) -> dict[str, Any]:
        return self._soaking.window(seconds, churn)

    def trace(self, count: int) -> dict[str, Any]:
        self._laps.clocked(clock := StageClock(self._loop.bridge, finishes=False, keeps_spans=True), count)
        return {"spans": clock.spans}


def run_scene(request: Any, reply: Reply) -> None:
    choice = choose(request["spec"])
    with (
        scripts.blamed(choice.script),
        _connect(request) as bridge,
        FrameLoop(bridge, choice, tuple(request["size"]), request["fps"]) as loop,
        contextlib.ExitStack() as cleanup,
    ):
        runner = Runner(loop, request["lap_frames"], cleanup)
        reply(runner.start() | {"path": [bridge.transport, bridge.texture_transport]})
        for asked in workers.further_requests():
            # Python caches each string used to find an attribute, which `soak` would count as a leak.
            reply(getattr(runner, sys.intern(asked.pop("do")))(**asked))


def main() -> None:
    with workers.serving() as (request, send), contextlib.suppress(BrokenPipeError):

        def reply(answer: Mapping[str, Any]) -> None:
            send(msgspec.to_builtins(answer))

        caches.replace_unwritable_cache()
        try:
            (run_scene if "spec" in request else greet)(request, reply)
        except Exception as error:
            status = "bad-input" if isinstance(error, UsageError) else status_of(error)
            reply({"status": status, "detail": str(error) or type(error).__name__})


if __name__ == "__main__":
    main()
