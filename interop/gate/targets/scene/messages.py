"""What a parent and a scene's worker say to each other.

The two may be different releases, since a profile's `python` can name another install. So a message only ever
gains fields, with defaults, and keeps its names on the wire. Version 1, of release 1.0.0, sends no `protocol` and no
tags on its replies, so each request's reply has one known type, or is a `Failure`.
"""

from __future__ import annotations

from msgspec import Struct, field

from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Environment, GpuState, Part, Picture, StageTime, Workload
from interop.sharing.checks import Status
from interop.sharing.stages import Span

PROTOCOL = 2


class Start(Struct, frozen=True, kw_only=True, tag_field="start", tag=str.lower):
    """A worker's first request, on its command line."""

    device: str | None
    display: str
    transport: str
    protocol: int = 1


class Identify(Start, frozen=True, kw_only=True, tag="probe"):  # the tag of release 1.0.0
    """Check the scenes' names, start the drivers, and describe them."""

    specs: list[str]
    env: dict[str, str]  # the profile's
    library_folders: list[str] = []  # one of which must supply a library


class RunScene(Start, frozen=True, kw_only=True):
    """Draw a scene's first frame, and then answer requests."""

    spec: str
    size: tuple[int, int]
    fps: float
    round_frames: int = field(name="lap_frames")
    profiling: bool = False


class Request(Struct, frozen=True, tag_field="do"):
    pass


class WarmUp(Request, frozen=True, tag="warm_up"):
    seconds: float


class ShortenRounds(Request, frozen=True, tag="shorten"):
    round_frames: int = field(name="lap_frames")


class TimeFrames(Request, frozen=True, tag="frames"):
    count: int


class ReadState(Request, frozen=True, tag="state"):
    """Straight after timed frames."""


class TimeStages(Request, frozen=True, tag="stages"):
    count: int


class CheckScene(Request, frozen=True, tag="check"):
    """Straight after a round."""


class FindCap(Request, frozen=True, tag="cap"):
    frame_ms: list[float]


class TimeAlone(Request, frozen=True, tag="alone"):
    pass


class TimeHandOvers(Request, frozen=True, tag="sweep"):
    pass


class Soak(Request, frozen=True, tag="soak"):
    seconds: float
    churn: bool


class Trace(Request, frozen=True, tag="trace"):
    count: int


class TakePictures(Request, frozen=True, tag="pictures"):
    """Straight after the first frame. Since version 2."""


class FindHitches(Request, frozen=True, tag="hitches"):
    """Since version 2."""

    longer_by_ms: float  # than a stage usually takes
    seconds: float


AnyRequest = (
    WarmUp
    | ShortenRounds
    | TimeFrames
    | ReadState
    | TimeStages
    | CheckScene
    | FindCap
    | TimeAlone
    | TimeHandOvers
    | Soak
    | Trace
    | TakePictures
    | FindHitches
)


class Reply(Struct, frozen=True, tag_field="reply", tag=True):
    pass


class Failure(Reply, frozen=True):
    """In place of any reply. No other one may have a `status`, by which version 1 knows it."""

    status: Status
    detail: str


class Identified(Reply, frozen=True):
    environment: Environment
    device: int  # its index
    warnings: list[str] = []
    protocol: int = 1
    mapped_files: list[str] = []
    device_memory_bytes: int = 0
    opencl_library: str = ""
    idle_opencl_libraries: list[str] = []  # of the other drivers that the loader opened
    device_in_platform: int = 0


class FirstFrame(Reply, frozen=True):
    workload: Workload
    first_frame_ms: float
    kernel_build_ms: float
    shared_bytes: int
    transports: tuple[str, str] = field(name="path")  # of buffers and of textures
    start_ms: float | None = None  # from starting the drivers
    build_ms: float | None = None  # from making the scene
    protocol: int = 1


class Pictures(Reply, frozen=True):
    pictures: list[Picture]
    code: str
    problem: str = ""  # why they could not be taken, where that is not the driver's doing


class HitchStage(Reply, frozen=True):
    stage: str  # empty if none was found


class WarmedUp(Reply, frozen=True):
    frame_ms: list[float]
    restart_seconds: float


class Done(Reply, frozen=True):
    pass


class FrameTimes(Reply, frozen=True):
    frame_ms: list[float]


class State(Reply, frozen=True):
    gpu: GpuState | None
    peak_memory_bytes: int
    picture_png: bytes


class StageTimes(Reply, frozen=True):
    stages: dict[str, StageTime]


class Checked(Reply, frozen=True):
    outcome: Status
    detail: str = field(name="about")
    notices: list[Notice]
    picture_png: bytes


class Cap(Reply, frozen=True):
    capped: bool


class AloneTimes(Reply, frozen=True):
    alone_ms: dict[str, float]
    parts: list[Part] = []  # of whole frames


class HandOverTimes(Reply, frozen=True):
    sizes: list[tuple[int, dict[str, float]]]  # each size in bytes, with the milliseconds of each stage


class SoakReading(Reply, frozen=True):
    frames: int  # so far
    launches: int
    stage_ms: dict[str, float]
    resources: dict[str, int]


class Spans(Reply, frozen=True):
    spans: list[Span]
