"""What a built-in scene declares about itself. This imports nothing heavy, since `--help` reads it.

Settings are written as after the colon of a spec: `mesh=32,renderer=points`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Facts = Mapping[str, Any]  # what `run --json` prints

# For the scenes that draw points, which share one flag.
Renderer = Literal["auto", "points", "splat"]
RENDERER_HELP = "What draws the points: OpenGL (points) or OpenCL (splat)."


class Load(NamedTuple):
    """How much work a benchmark gives one kind of device."""

    settings: str
    size: tuple[int, int] | None = None  # in pixels. None is the usual size for that kind of device


class Benchmark(NamedTuple):
    """A scene as it is measured. Any change to one makes stored runs incomparable."""

    cpu: Load
    gpu: Load
    in_suite: bool = False  # measured when no scene is named
    round_seconds: float | None = None  # of the action, however many frames a round has. None is 60 FPS


@dataclass(frozen=True, eq=False)
class Arrays:
    """Arrays that a program gives in the place of a file's path."""

    by_name: Mapping[str, Any]
    name = "the arrays"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Description:
    """A scene's package has one, called DESCRIPTION. The scene's name is the package's."""

    parameters: type  # a frozen dataclass. Each field becomes a flag of `run`
    scene: str  # `module:class`, imported only when the scene is chosen
    benchmarks: Mapping[str, Benchmark]  # by the name that `bench` takes, the scene's own among them
    verified: Mapping[str, str]  # the settings for each NAME in the checks `scenes/NAME/…` of `verify`
    smallest: str  # settings that draw a moving picture at once, for the test of every transport
    # For a parameter that the user sets, the benchmarks' settings that give way to it.
    replaces: Mapping[str, Sequence[str]] = field(default_factory=dict)
    lists: Sequence[str] = ()  # parameters whose value may hold commas
    # For a parameter that a program may give as a mapping of arrays, the one that then holds them as Arrays.
    arrays: Mapping[str, str] = field(default_factory=dict)
    has_snapshots: bool = False  # and so the parameters `save`, `save_every` and `load`
    # `module:function` that takes the parameters, the likely device and `is_live`, and starts slow work before GL does.
    prefetch: str | None = None
    summary: Callable[[Facts], list[str]] | None = None  # its lines at the end of `run`
