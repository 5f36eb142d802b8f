"""Scenes with all of their work fixed, so that two runs can be compared. No size follows a measured speed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from interop.demo.scenes import specs
from interop.errors import UsageError
from interop.gate.results.run import Environment, Measurement

# Each benchmark by its name, with the name of its scene.
_BENCHMARKS = {
    name: (scene, benchmark)
    for scene, description in specs.BUILT_IN.items()
    for name, benchmark in description.benchmarks.items()
}
SUITE = tuple(name for name, (_, benchmark) in _BENCHMARKS.items() if benchmark.in_suite)
_SEPARATOR = re.compile(r"[/\\]")  # of either system's paths
_FPS = 60
_SIZE_ON_CPU, _SIZE_ON_GPU = (640, 360), (1920, 1080)
_ROUND_FRAMES_ON_CPU, _ROUND_FRAMES_ON_GPU = 8, 60
_ROUND_FRAMES_OF_A_SCRIPT = 30  # on a CPU. It may have to be built again for each round


@dataclass(frozen=True)
class PinnedScene:
    name: str
    spec: str  # as typed
    full_spec: str  # with every pinned setting
    size: tuple[int, int]
    fps: float
    round_frames: int


def name_of(spec: str) -> str:
    """Return the one spelling of a scene and its settings, which is the same on every machine."""
    parsed = specs.parse(spec)
    settings = ",".join(f"{key}={_SEPARATOR.split(value)[-1]}" for key, value in sorted(parsed.settings))
    return f"{parsed.name}:{settings}".rstrip(":")


def distinct(given: Sequence[str]) -> dict[str, str]:
    """Return the specs by their names, and refuse two different scenes with one name."""
    by_name: dict[str, str] = {}
    for spec in given:
        first = by_name.setdefault(name_of(spec), spec)
        one, other = specs.parse(first), specs.parse(spec)
        if (one.script, sorted(one.settings)) != (other.script, sorted(other.settings)):
            raise UsageError(f"Two scenes would both be called {name_of(spec)}. Rename one file.")
    return by_name


def full_spec(spec: str, on_gpu: bool) -> str:
    """Return the spec with its benchmark's settings, where the user's do not replace them."""
    parsed = specs.parse(spec)
    if parsed.script or parsed.name not in _BENCHMARKS:
        return spec
    scene, benchmark = _BENCHMARKS[parsed.name]
    load = benchmark.gpu if on_gpu else benchmark.cpu
    replaced: set[str] = set()
    for key, _ in parsed.settings:
        replaced |= {key, *specs.BUILT_IN[scene].replaces.get(key, ())}
    usual = specs.parse(f"{scene}:{load.settings}").settings
    kept = [(key, value) for key, value in usual if key not in replaced]
    return f"{scene}:" + ",".join(f"{key}={value}" for key, value in (*kept, *parsed.settings))


def pinned(
    spec: str, environment: Environment, size: tuple[int, int] | None, round_frames: int | None
) -> PinnedScene:
    on_gpu = bool(environment.cl_gpu and environment.gl_gpu)
    name = specs.parse(spec).name
    usual_size = _SIZE_ON_GPU if on_gpu else _SIZE_ON_CPU
    on_cpu = _ROUND_FRAMES_ON_CPU if name in _BENCHMARKS else _ROUND_FRAMES_OF_A_SCRIPT
    round_frames = round_frames or (_ROUND_FRAMES_ON_GPU if on_gpu else on_cpu)
    fps: float = _FPS
    if name in _BENCHMARKS:
        _, benchmark = _BENCHMARKS[name]
        load = benchmark.gpu if on_gpu else benchmark.cpu
        usual_size = load.size or usual_size
        if benchmark.round_seconds:
            fps = round_frames / benchmark.round_seconds
    return PinnedScene(name_of(spec), spec, full_spec(spec, on_gpu), size or usual_size, fps, round_frames)


def like(earlier: Measurement, environment: Environment, spec: str) -> PinnedScene:
    """Return the scene with the work that it had in an earlier run's `environment`, whatever the device is now."""
    workload = earlier.workload
    return replace(pinned(spec, environment, workload.size, workload.lap_frames), fps=workload.fps)
