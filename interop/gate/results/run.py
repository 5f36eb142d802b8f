"""A run: one driver, measured at one time. docs/formats.md describes the file.

Stored files must open for good, so a field may be added, with a default, and none may change its meaning.
"""

import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from interop.gate.results.commands import OutputFile, Printed
from interop.gate.results.kernels import Kernel
from interop.gate.results.outcomes import Notice, Unit
from interop.sharing.checks import Status

Positive = Annotated[float, Meta(ge=1e-12, le=1e15)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Count = Annotated[int, Meta(ge=1, le=10**15)]

PROGRAM_PREFIX = "program:"  # of a program's spec


class Machine(Struct, frozen=True):
    """A machine, described only by what no driver update changes."""

    cpu: str
    cores: int
    gpus: tuple[str, ...] = ()  # PCI vendor and device ids
    name: str = ""

    @property
    def key(self) -> tuple[object, ...]:
        return (self.name, self.cpu) if self.name else ("", self.cpu, self.cores, self.gpus)

    def __str__(self) -> str:
        cores = f"{self.cores} cores" if self.cores else ""
        parts = ", ".join(filter(None, [self.cpu, cores, *self.gpus]))
        return f"{self.name} ({parts})" if self.name and parts else self.name or parts


class Setup(Struct, frozen=True):
    """The device, display and transport that were asked for. `Environment` has those that were used."""

    device: str | None = None
    display: str = "auto"
    transport: str = "auto"


class Environment(Struct, frozen=True):
    """The drivers and the software that a process really loaded."""

    cl_device: str = ""
    cl_platform: str = ""
    cl_driver: str = ""
    cl_version: str = ""
    cl_library: str = ""
    cl_gpu: str = ""  # its vendor and place on the bus; empty for a CPU
    cl_gpus: list[str] = []  # all that OpenCL lists
    cl_extensions: list[str] = []
    gl_renderer: str = ""
    gl_version: str = ""
    gl_gpu: str = ""  # its vendor; empty for software
    gl_extensions: list[str] = []
    display: str = ""
    transport: str = ""
    texture_transport: str = ""
    passed_over: dict[str, str] = {}
    devices_passed_over: dict[str, str] = {}
    libraries: list[str] = []
    other_libraries: dict[str, str] = {}  # of a program: each one's file and size, by its name
    variables: dict[str, str] = {}
    variables_version: int = 1  # of the rule for which variables are recorded, and how
    software: dict[str, str] = {}  # versions of the system, Python, interop and its packages
    program: str = ""  # the one that loaded all this. Empty for interop's own worker


class Workload(Struct, frozen=True):
    """The exact work, which must be equal for FPS to be compared. A round is frames 1 to `lap_frames`."""

    scene: str
    parameters: dict[str, Any] = {}
    size: tuple[int, int] = (0, 0)
    fps: float = 0  # of the scene's own time
    lap_frames: int = 0
    version: int = 0
    unit: Unit = Unit.FRAMES  # what `lap_frames` and each sample's `frames` count

    @property
    def settings(self) -> dict[str, object]:
        """Return the parameters and the other fields in one dictionary."""
        fields = structs.asdict(self)
        return fields.pop("parameters") | fields


class GpuState(Struct, frozen=True):
    clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_celsius: int | None = None
    throttled_by: list[str] = []


class StepKind(Struct, frozen=True):
    """The steps with the same launches and transfers, in one process of a program that never swaps."""

    signature: int  # a digest of one step's work, which is the sum of those of its calls
    count: Count
    seconds: Amount  # of all of them

    @staticmethod
    def digest(steps: "list[StepKind]") -> int:
        """Return the signature of all this work, however its waits divided it."""
        return sum(step.count * step.signature for step in steps) % 2**32


class Sample(Struct, frozen=True, omit_defaults=True):
    """What one fresh process measured."""

    frames: Count
    seconds: Positive
    printed: Printed | None = None
    stage_ms: dict[str, Amount] = {}  # from a round of its own
    others_share: Annotated[float, Meta(ge=0, le=1)] = 0  # of the cores, used by other programs
    control_ms: Positive | None = None  # fixed work that uses no driver
    gpu: GpuState | None = None
    start_ms: Positive | None = None  # from starting the drivers to the first frame's end, with warm caches
    cold_build_ms: Positive | None = None  # from making the scene to the same, with empty caches
    memory_bytes: Count | None = None  # the most that was resident, with warm caches
    pair_error: Amount | None = None  # of the pair's log ratio, by its own frames. The later side has it
    draws: int = 0  # this and the next are counted only in a program
    launches: int = 0
    frame_ms: list[Amount] = []
    slowest_ms: list[Amount] = []  # what a baseline keeps of `frame_ms`
    steps: list[StepKind] = []  # of a program that never swaps


class FrameTimes(Struct, frozen=True):
    fps: Positive
    median_ms: Amount | None = None
    p99_ms: Amount | None = None
    low_1_mean_fps: Amount | None = None  # the mean rate of the slowest 1% of frames
    low_1_percentile_fps: Amount | None = None  # the rate of the frame at the 99th percentile


class Phase(Struct, frozen=True):
    """A stretch of a program's run in which it does the same kind of work, as it was watched running freely."""

    number: Count
    count: Count  # of the program's phases
    start_seconds: Amount
    end_seconds: Amount
    program_frames: int = 0  # in the whole watch
    program_ended: bool = False  # by itself, in the watch
    was_cut_short: bool = False  # the watch, by a clear loss
    summary: FrameTimes | None = None
    turns: list[Sample] = []  # about two for each second

    @property
    def name(self) -> str:
        return f"phase {self.number} of {self.count} (from {self.start_seconds:.0f} s)"


class StageTime(Struct, frozen=True):
    wall_ms: Amount
    cpu_ms: Amount
    device_ms: Amount | None = None


class HandOver(Struct, frozen=True):
    """The time to hand over one shared object, outside any frame."""

    size_bytes: Count
    stage_ms: dict[str, Amount]


class Part(Struct, frozen=True, omit_defaults=True):
    """A call, a kernel or a shader program in the mean frame, with the work that it starts."""

    kind: str
    name: str
    stage: str
    ms: Amount
    count: Amount  # calls, launches or draws
    call: str = ""  # the function that launches or draws it
    call_ms: Amount = 0  # until that returns
    size_bytes: int = 0  # handed over or transferred, where that is known
    source: str = ""  # of a shader program


class Picture(Struct, frozen=True):
    frame: int
    digest: str  # of the pixels as they were drawn
    quality: int  # 100 is lossless
    reduction: int  # each side of the frame is this many times as long
    webp: bytes = b""
    is_late: bool = False  # it was taken after the timed frames


class Measurement(Struct, frozen=True):
    """All that was measured of one scene or program under one driver."""

    name: str
    spec: str  # as typed, so that it can be measured again
    workload: Workload
    status: Status = Status.PASS
    detail: str = ""
    notices: list[Notice] = []
    summary: FrameTimes | None = None
    stages: dict[str, StageTime] = {}
    alone_ms: dict[str, Amount] = {}  # compute and draw, each with no other stage
    parts: list[Part] = []
    kernels: list[Kernel] = []  # of a program as a whole, each replayed alone
    environment: Environment | None = None  # of a program, which loads drivers of its own
    shared_bytes: int = 0
    sweep: list[HandOver] = []
    kernel_build_ms: Amount | None = None
    cold_builds: dict[str, StageTime] = {}  # of a program that never swaps, by each program's kernels
    first_frame_ms: Amount | None = None  # some drivers compile a kernel when it is first launched
    peak_memory_bytes: int | None = None
    memory_version: int = 1  # 2 is the high-water mark. 1 is the most seen between turns, which can be less
    hitch_stage: str = ""  # where its longest frames spent their time, if that was looked for and found
    code: str = ""  # a digest of what ran, apart from the drivers
    inputs: str = ""  # digests of the data files that a scene loads
    outline: str = ""  # of a program: a digest of what release 1.1.0 stored of it, to find its runs by
    outputs: list[OutputFile] = []
    picture_png: bytes = b""  # a thumbnail of a round's last frame
    pictures: list[Picture] = []
    picture_spread_percent: Amount | None = None  # of a frame, by which a second process's pictures differed
    samples: list[Sample] = []
    watched_seconds: Amount | None = None  # of a program, for phases and for what comes late
    phase: Phase | None = None  # the one that all of the above is of, if the program was watched
    phases: list["Measurement"] = []  # the earlier ones, if this is of the last

    @property
    def all_phases(self) -> list["Measurement"]:
        return [*self.phases, self]

    def in_phase(self, number: int | None) -> "Measurement":
        """Return the measurement of the phase with this number, or else of the last."""
        return next((found for found in self.phases if found.phase and found.phase.number == number), self)

    @property
    def failed(self) -> bool:
        return self.status.failed

    @property
    def is_timed(self) -> bool:
        """Return whether it worked and has samples."""
        return bool(self.samples) and not self.failed

    @property
    def is_program(self) -> bool:
        return self.spec.startswith(PROGRAM_PREFIX)


class CheckResult(Struct, frozen=True):
    name: str
    status: Status
    detail: str = ""
    undetermined: bool = False  # it timed out because the machine was slow, so no driver is to blame

    @property
    def failed(self) -> bool:
        return self.status.failed


class Run(Struct, frozen=True, kw_only=True):
    format: str = "interop-run"
    version: int = 1
    id: str
    created: Annotated[datetime.datetime, Meta(tz=True)]
    label: str
    base_label: str = ""  # the label before the profile's name was added to it, if that was done
    machine: Machine
    source: str = ""  # of an imported run: the tool that wrote its log, or `table`
    source_file: str = ""  # the name of the table that an imported row came from. Release 1.0.0 has none
    profile: str = ""
    kept: str = ""  # in a baseline: the name under which a copy of its drivers was kept
    pairing: str = ""  # the same in two runs whose samples were taken in alternation
    interrupted: bool = False
    failure: str = ""  # why the driver did not start
    setup: Setup = Setup()
    environment: Environment = Environment()
    checks: list[CheckResult] = []
    scenes: list[Measurement] = []

    @property
    def failures(self) -> list[CheckResult | Measurement]:
        results: list[CheckResult | Measurement] = [*self.checks, *self.scenes]
        return [result for result in results if result.failed]

    def scene(self, name: str) -> Measurement | None:
        return next((scene for scene in self.scenes if scene.name == name), None)
