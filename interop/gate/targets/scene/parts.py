"""A scene's frame by kernel and by shader program. Each is waited for, so that it bears the cost of its own work."""

from __future__ import annotations

import collections
import time
from collections.abc import Callable
from typing import Any

import moderngl
import pyopencl as cl

from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Part
from interop.gate.targets.scene.rounds import Rounds
from interop.sharing.gl import shaders


class _Stopwatch:
    def __init__(self, rounds: Rounds) -> None:
        self._bridge = rounds.loop.bridge
        self.seconds = collections.defaultdict[tuple[str, str], float](float)
        self.call_seconds = collections.defaultdict[tuple[str, str], float](float)
        self.counts = collections.Counter[tuple[str, str]]()
        self.sources: dict[str, str] = {}
        self._names: dict[int, str] = {}  # by GL's name

    def launch(self, queue: cl.CommandQueue, kernel: cl.Kernel, call: Callable[[], cl.Event]) -> cl.Event:
        # Not clFinish: if that is what got slow, no kernel should bear it.
        return self._timed(("kernel", kernel.function_name), call, lambda: cl.enqueue_marker(queue).wait())

    def draw(self, program: moderngl.Program, call: Callable[[], None]) -> None:
        if program.glo not in self._names:
            name = shaders.file_name(program) or f"program {len(self._names) + 1}"
            self._names[program.glo] = name
            self.sources[name] = shaders.text_of(self._bridge.calls, program.glo)
        self._timed(("shader", self._names[program.glo]), call, self._bridge.gl.finish)

    def _timed(self, key: tuple[str, str], call: Callable[[], Any], wait: Callable[[], object]) -> Any:
        wait()
        started = time.perf_counter()
        result = call()
        self.call_seconds[key] += time.perf_counter() - started
        wait()
        self.seconds[key] += time.perf_counter() - started
        self.counts[key] += 1
        return result


def time_a_round(rounds: Rounds) -> list[Part]:
    """Time each kernel and shader. This patches pyopencl and moderngl, since a user's scene calls them directly."""
    from unittest import mock  # slow to import, and seldom needed

    watch = _Stopwatch(rounds)
    call, enqueue = cl.Kernel.__call__, cl.enqueue_nd_range_kernel

    def timed_call(kernel: cl.Kernel, queue: cl.CommandQueue, *rest: Any, **options: Any) -> cl.Event:
        return watch.launch(queue, kernel, lambda: call(kernel, queue, *rest, **options))

    def timed_enqueue(queue: cl.CommandQueue, kernel: cl.Kernel, *rest: Any, **options: Any) -> cl.Event:
        return watch.launch(queue, kernel, lambda: enqueue(queue, kernel, *rest, **options))

    def timed_draw(draw: Callable[..., None]) -> Callable[..., None]:
        return lambda array, *rest, **options: watch.draw(
            array.program, lambda: draw(array, *rest, **options)
        )

    draws: dict[str, Any] = {
        name: timed_draw(getattr(moderngl.VertexArray, name))
        for name in ("render", "render_indirect", "transform")
    }
    for stretch in rounds.stretches(rounds.length):
        with (
            mock.patch.object(cl.Kernel, "__call__", timed_call),
            mock.patch.object(cl, "enqueue_nd_range_kernel", timed_enqueue),
            mock.patch.multiple(moderngl.VertexArray, **draws),
        ):
            rounds.run(stretch)
    scale = 1000 / rounds.length
    return [
        Part(
            kind,
            name,
            stage="compute" if kind == "kernel" else "draw",
            ms=scale * seconds,
            count=watch.counts[kind, name] / rounds.length,
            call="clEnqueueNDRangeKernel" if kind == "kernel" else "",
            call_ms=scale * watch.call_seconds[kind, name],
            source=scrubbed(watch.sources[name]) if kind == "shader" else "",
        )
        for (kind, name), seconds in watch.seconds.items()
    ]
