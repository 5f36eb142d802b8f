"""What the experiments ask of the thing that they measure.

A **target** is a scene, a program or a trace. It starts a process under a driver, and that process works in **steps**.
A step is a frame, or a whole run of a program that shows no frames. A **round** is a fixed series of steps, so any
two processes that run a round do the same work. A scene repeats its round in one process. A program cannot be wound
back, so it is started again.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from msgspec import Struct

from interop.gate.results.commands import OutputFile, Printed
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import GpuState, HandOver, Measurement, Part, Picture, StageTime, StepKind
from interop.sharing.stages import Span

if TYPE_CHECKING:  # a scene's worker has no need of it
    from interop.gate.targets.driver import Driver


class Purpose(enum.StrEnum):
    """What a process is started for."""

    TIMING = "timing"
    COLD_START = "cold-start"  # it is timed too, but starts with empty caches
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


class Steps(Struct, frozen=True):
    count: int
    seconds: float
    frame_ms: list[float] = []  # of each step, if the steps are frames
    slept_seconds: float = 0  # at the program's own wish
    printed: Printed | None = None  # what --metric found in a whole run
    kinds: list[StepKind] = []  # of a program that never swaps

    @classmethod
    def of_frames(cls, frame_ms: Sequence[float], slept_seconds: float = 0) -> Steps:
        return cls(len(frame_ms), sum(frame_ms) / 1000, list(frame_ms), slept_seconds)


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
