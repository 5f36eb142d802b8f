"""What the sampler asks of a workload. It knows nothing else about one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from interop.gate.measuring.driver import Driver
from interop.gate.results.run import HandOver, Measurement, Part, Picture, Sample, StageTime
from interop.sharing.stages import Span


@dataclass(frozen=True)
class Inspection:
    """All about a workload under one driver but its FPS."""

    measurement: Measurement  # with its pictures, and no samples yet
    spans: Sequence[Span] = ()


@dataclass(frozen=True)
class Sampled:
    """What one fresh process measured."""

    sample: Sample
    pictures: Sequence[Picture] = ()


@dataclass(frozen=True)
class Explanation:
    """The evidence from which the cause of a change is found."""

    stages: dict[str, StageTime] = field(default_factory=dict)
    alone_ms: dict[str, float] = field(default_factory=dict)
    sweep: list[HandOver] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)


class Inspected(Protocol):
    """A workload that is ready to be timed under the drivers that it was inspected under.

    Each method starts a fresh process for each driver, lets them take turns, and gives one result for each, in the
    drivers' order. If a process fails, it raises that driver's `DriverError`.
    """

    @property
    def inspections(self) -> Sequence[Inspection]: ...

    @property
    def frame_seconds(self) -> float:
        """Roughly, under the slower driver."""

    def sample(self, seconds: float, cold: bool) -> Sequence[Sampled]:
        """Time the same work for about this long under the slower driver.

        A `cold` process starts with empty caches, and gives its build time and the inspection's pictures once more.
        Any other gives its time to the first frame, and its memory.
        """

    def explain(self) -> Sequence[Explanation]: ...

    def hitch_stage(self, longer_by_ms: float) -> str:
        """Under the last driver alone: the stage that now and then overruns by this much, or an empty string."""


class Workload(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def spec(self) -> str:
        """As the user typed it, so that it can be measured again."""

    def inspect(
        self, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
    ) -> Inspected:
        """Check that it works under one driver or two, and fill their caches.

        A single driver's inspection holds its explanation too, since after an update that driver is gone.
        """
