"""What the experiments ask of the thing that they measure.

A **target** is a scene, a program or a trace. It starts a process under a driver, and that process works in **steps**.
A step is a frame, or a whole run of a program that shows no frames. A **round** is a fixed series of steps, so any
two processes that run a round do the same work. A scene repeats its round in one process. A program cannot be wound
back, so it is started again.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Annotated, Protocol, runtime_checkable

from msgspec import Meta, Struct, structs

from interop.gate.results.commands import OutputFile, Printed
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import (
    GpuState,
    HandOver,
    Measurement,
    Part,
    Phase,
    Picture,
    StageTime,
    StepKind,
)
from interop.sharing.stages import Span

if TYPE_CHECKING:  # a scene's worker has no need of it
    from interop.gate.targets.driver import Driver

WATCH_SECONDS = 15  # of a program, unless the user says otherwise


class Purpose(enum.StrEnum):
    """What a process is started for."""

    TIMING = "timing"
    COLD_START = "cold-start"  # it is timed too, but starts with empty caches
    WATCH = "watch"  # it runs from its first frame on, by the real clock
    SURVEY = "survey"  # it does so by the frame clock, which runs fast
    CAUSE = "cause"  # it also records the shaders' sources
    INSPECTION = "inspection"  # it records those, and the devices' own times
    SOAK = "soak"  # it goes on without end, and keeps whatever it leaks
    SOAK_WITH_CHURN = "soak-with-churn"  # a scene also makes and destroys shared objects all the time

    @property
    def is_soak(self) -> bool:
        return self in (Purpose.SOAK, Purpose.SOAK_WITH_CHURN)


class StartUp(Struct, frozen=True):
    """How long a process took to finish its first step. A cold one gives the build time, and a warm one the other."""

    start_ms: float | None = None
    cold_build_ms: float | None = None


class Work(Struct, frozen=True):
    """What a program did in some steps. Nothing is counted in a scene, whose work is fixed."""

    draws: int = 0
    launches: int = 0
    cpu_seconds: float = 0  # of all threads, apart from spinning on the clock
    cpu_between_turns_seconds: float = 0  # while it ought to have stood still
    # Its own timed waits, on the thread that draws:
    slept_seconds: float = 0
    spun_seconds: float = 0
    timeouts: int = 0
    wakeups: int = 0  # before the time ran out
    signature: int = 0  # a bit for each shader, kernel and window in use

    def __add__(self, other: Work) -> Work:
        total = Work(*map(sum, zip(structs.astuple(self), structs.astuple(other), strict=True)))
        return structs.replace(total, signature=self.signature | other.signature)


class Steps(Struct, frozen=True):
    count: int
    seconds: float
    frame_ms: list[float] = []  # of each step, if the steps are frames
    work: Work = Work()
    printed: Printed | None = None  # what --metric found in a whole run
    kinds: list[StepKind] = []  # of a program that never swaps

    @property
    def waited_share(self) -> float:
        """The share of the time in which the program was seen to sleep, or to spin on the clock."""
        return (self.work.slept_seconds + self.work.spun_seconds) / self.seconds

    @classmethod
    def of_frames(cls, frame_ms: Sequence[float]) -> Steps:
        return cls(len(frame_ms), sum(frame_ms) / 1000, list(frame_ms))

    @classmethod
    def joined(cls, turns: Sequence[Steps]) -> Steps:
        return cls(
            sum(turn.count for turn in turns),
            sum(turn.seconds for turn in turns),
            [ms for turn in turns for ms in turn.frame_ms],
            sum((turn.work for turn in turns), Work()),
            next((turn.printed for turn in turns), None),
            [kind for turn in turns for kind in turn.kinds],
        )


class Pace(Struct, frozen=True):
    """What a process that has warmed up tells of its round."""

    steps: Steps  # the latest that it ran
    round_steps: int
    restart_seconds: float | None = None  # between two rounds. None if only a new process can run another
    first_frame: int = 0  # of the round, counted from 1, if the steps are a program's swaps


class Breakdown(Struct, frozen=True):
    """Where the time of some steps went. Each time and count is the mean for one step."""

    steps: int
    stages: dict[str, StageTime] = {}
    parts: list[Part] = []  # calls, kernels and shaders
    idle_share: float = 0  # of an inspected program's time, spent in no call and on no core


class Output(Struct, frozen=True):
    pictures: list[Picture] = []
    notices: list[Notice] = []


class Resources(Struct, frozen=True):
    peak_memory_bytes: int | None = None  # the most that has been resident at once
    gpu: GpuState | None = None
    # The rest is read only in a soak.
    frames: int = 0  # so far
    launches: int = 0
    held: dict[str, int] = {}  # memory, descriptors and so on, by their names in analysis/trends.py


class Running(Protocol):
    """A target's process under one driver. Every method raises `DriverError` if the process fails."""

    @property
    def pids(self) -> Sequence[int]:
        """The processes that do its work, which are no foreign load."""

    def start_up(self) -> StartUp:
        """Wait until the process is ready. Two processes may start side by side, so `Target.start` does not wait."""

    def output(self) -> Output:
        """Take pictures of the first round. This must come straight after the start."""

    def warm_up(self, seconds: float) -> Pace:
        """Get past the steps that are slow only because they are the first."""

    def rewind(self, round_steps: int) -> None:
        """Make the next step the first of a round of this length. A program gets a new process, with warm caches."""

    def advance(self, steps: int, pause_ms: float = 0) -> Steps:
        """Time the next steps, and add nothing to them but a pause in every second one."""

    def profile(self, steps: int) -> Breakdown:
        """Run the next steps, and wait for the work of each stage or call, so that it bears its own cost."""

    def trace(self, steps: int) -> list[Span]:
        """Run the next steps, and return their timeline."""

    def isolate(self, round_steps: int) -> Breakdown:
        """Time a round's stages and parts each with no other, if the target can be taken apart."""

    def sweep(self, sizes_bytes: Sequence[int]) -> list[HandOver]:
        """Time a hand-over of each size with no frame around it."""

    def describe(self) -> Measurement:
        """Check the round that `profile` has just run, and return its workload, drivers, code and status."""

    def confirm(self, inspected: Measurement) -> None:
        """Raise an error unless the round that has just ended did the work that `describe` checked earlier."""

    def resources(self) -> Resources: ...


class Target(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> str:
        """The text that names it in a stored run, so that it can be measured again."""

    @property
    def needs_both_screens(self) -> bool:
        """Whether the two screens differ so much that each side of a sample must run on both."""

    @property
    def allows_two_copies(self) -> bool:
        """Whether two of its processes can be alive at once. If not, the sides run one after the other."""

    def fitted(self, drivers: Sequence[Driver], longest_round_seconds: float) -> Target:
        """Return the target with a round that it can run under these drivers."""

    def start(self, driver: Driver, purpose: Purpose, screen: int = 0) -> AbstractContextManager[Running]:
        """Start a process, which ends with the block. Two that run at once need the screens 0 and 1."""

    def started_early(self, driver: Driver) -> AbstractContextManager[Target]:
        """Return the target with the process of its inspection started, if the machine has room for that."""


@runtime_checkable
class WritesFiles(Protocol):
    """A target whose files must agree between drivers."""

    def outputs(self, drivers: Sequence[Driver]) -> list[list[OutputFile]]:
        """Run it to its end, apart from any timing, and return what it wrote under each driver."""


class Position(Struct, frozen=True):
    """A moment in a program's run. Its time and its frames count from the first frame of the process that draws."""

    process: Annotated[int, Meta(ge=0, le=100)] = 0  # how many have drawn before this one, as a launcher does
    seconds: Annotated[float, Meta(ge=0, le=1e6)] = 0
    frames: Annotated[int, Meta(ge=0, le=10**9)] = 0


class Stretch(Struct, frozen=True):
    """The part of a phase that can be timed, as the watch saw it."""

    number: int  # of the phase, from 1
    is_first: bool  # it begins with the program
    is_last: bool
    ends: bool  # within the watch
    start_up_seconds: float = 0  # of the program, under the slower driver
    is_brief: bool = True  # too little of it was seen to tell its beginning from the rest
    position: Position = Position()
    frames: int = 0
    seconds: float = 0
    frame_seconds: float = 0  # under the slower driver
    frame_clock_seconds: float | None = None  # at which a survey found it


class Harm(enum.StrEnum):
    """How a way of timing changes what a program does, from the gravest to the least."""

    OTHER_FRAMES = "it drew other frames"
    WAITS_RUN_OUT = "its timed waits ran out"
    OTHER_WORK = "a frame held another amount of work"
    OTHER_PACE = "its frames came sooner"
    WORK_BETWEEN_TURNS = "it went on working between its turns"


@runtime_checkable
class Watched(Running, Protocol):
    """A process that was started for a watch or a survey."""

    @property
    def position(self) -> Position: ...

    @property
    def has_ended(self) -> bool:
        """Whether the program has ended by itself, and with success."""

    def run_for(self, seconds: float) -> Steps:
        """Let it run for about this long, or until it ends."""


@runtime_checkable
class Watchable(Target, Protocol):
    """A target that may change its work as it goes, and may notice how it is timed."""

    @property
    def needs_watch(self) -> bool: ...

    @property
    def watch_seconds(self) -> float | None:
        """How long the user wants it watched, or an earlier run has watched it."""

    @property
    def skipped(self) -> Position:
        """How far the user does not want it judged."""

    @property
    def earlier_phases(self) -> Sequence[Phase]:
        """Those of the run that it is compared with."""

    def timed_in(
        self,
        stretch: Stretch,
        longest_round_seconds: float,
        harm_of: Callable[[Target, int, float], Harm | None],
    ) -> Target:
        """Return the target with a round in this stretch, timed in the most precise way that does no harm.

        `harm_of` tries a target, and takes the steps of its round and the seconds of a step.
        """
