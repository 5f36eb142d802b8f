"""What is measured: the fixed suite, and the pinned form of any other scene. Sizes never follow measured speed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from interop.errors import UsageError
from interop.results.run import Environment, Measurement
from interop.scenes import specs

SUITE = ("simplegl-small", "simplegl-large", "nbody", "particles", "mandelbrot")
_NBODY = "model=collision,tracers=0,solver=direct,dt=0.01,steps_per_frame=1,precision=single,renderer=points,dust=0"
# Each name's scene, and its settings on a CPU and on a GPU. A change here makes stored runs incomparable.
_PINNED = {
    "simplegl": ("simplegl", "mesh=256,renderer=points", "mesh=1024,renderer=points"),
    "simplegl-small": ("simplegl", "mesh=32,renderer=points", "mesh=256,renderer=points"),
    "simplegl-large": ("simplegl", "mesh=384,renderer=points", "mesh=2048,renderer=points"),
    "nbody": ("nbody", f"bodies=4096,{_NBODY}", f"bodies=65536,{_NBODY}"),
    "particles": ("particles", "particles=4096", "particles=262144"),
    "mandelbrot": ("mandelbrot", "samples=1,precision=single", "samples=2,precision=single"),
}
_NOT_WITH_A_FILE = ("model", "bodies", "dt")
_FPS = 60
_ROUND_FRAMES_ON_CPU, _ROUND_FRAMES_ON_GPU = 8, 60
_ROUND_FRAMES_OF_A_SCRIPT = 30  # on a CPU. It may have to be built again for each round
_MANDELBROT_ROUND_SECONDS = 4  # of its zoom path


@dataclass(frozen=True)
class PinnedScene:
    name: str
    spec: str  # as typed
    full_spec: str  # with every pinned setting
    size: tuple[int, int]
    fps: float
    round_frames: int


def name_of(spec: str) -> str:
    """One spelling for a scene and its settings, with no folders."""
    parsed = specs.parse(spec)
    settings = (
        f"{key}={value.replace(chr(92), '/').rpartition('/')[2]}" for key, value in sorted(parsed.settings)
    )
    return f"{parsed.name}:{','.join(settings)}".rstrip(":")


def distinct(given: Sequence[str]) -> dict[str, str]:
    """Each spec by its name."""
    found: dict[str, str] = {}
    for spec in given:
        if specs.parse(found.setdefault(name_of(spec), spec)).script != specs.parse(spec).script:
            raise UsageError(f"Two scenes would both be called {name_of(spec)}. Rename one file.")
    return found


def full_spec(spec: str, on_gpu: bool) -> str:
    parsed = specs.parse(spec)
    if parsed.script or parsed.name not in _PINNED:
        return spec
    scene, *pinned = _PINNED[parsed.name]
    own = [key for key, _ in parsed.settings]
    replaced = {*own, *(_NOT_WITH_A_FILE if "load" in own else ()), *(("solver",) if "theta" in own else ())}
    kept = [pair for pair in specs.parse(f"{scene}:{pinned[on_gpu]}").settings if pair[0] not in replaced]
    return f"{scene}:" + ",".join(f"{key}={value}" for key, value in (*kept, *parsed.settings))


def pinned(
    spec: str, environment: Environment, size: tuple[int, int] | None, round_frames: int | None
) -> PinnedScene:
    on_gpu = bool(environment.cl_gpu and environment.gl_gpu)
    name = specs.parse(spec).name
    usual_size = (1920, 1080) if on_gpu else (640, 360)
    if name == "simplegl-small":  # so little to draw that the hand-over sets the pace
        usual_size = (320, 180) if on_gpu else (64, 36)
    on_cpu = _ROUND_FRAMES_ON_CPU if name in _PINNED else _ROUND_FRAMES_OF_A_SCRIPT
    round_frames = round_frames or (_ROUND_FRAMES_ON_GPU if on_gpu else on_cpu)
    fps = round_frames / _MANDELBROT_ROUND_SECONDS if name == "mandelbrot" else _FPS
    return PinnedScene(name_of(spec), spec, full_spec(spec, on_gpu), size or usual_size, fps, round_frames)


def like(earlier: Measurement, environment: Environment, spec: str | None = None) -> PinnedScene:
    """The same work as in an earlier run, made in `environment`, whatever the device is now."""
    workload = earlier.workload
    task = pinned(spec or earlier.spec, environment, workload.size, workload.lap_frames)
    return PinnedScene(earlier.name, task.spec, task.full_spec, task.size, workload.fps, task.round_frames)
