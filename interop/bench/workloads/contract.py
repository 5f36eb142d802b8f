"""What the sampler asks of a workload. It knows nothing else about one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from interop.bench.driver import Driver
from interop.results.run import HandOver, Measurement, Sample, StageTime
from interop.results.stages import Span


@dataclass(frozen=True)
class Inspection:
    """All about a workload under one driver but its FPS."""

    measurement: Measurement  # with no samples yet
    spans: Sequence[Span] = ()


@dataclass(frozen=True)
class Sampled:
    """What one fresh process measured."""

    sample: Sample
    peak_memory_bytes: int


@dataclass(frozen=True)
class Explanation:
    """The evidence from which the cause of a change is found."""

    stages: dict[str, StageTime] = field(default_factory=dict)
    alone_ms: dict[str, float] = field(default_factory=dict)
    sweep: list[HandOver] = field(default_factory=list)


class Inspected(Protocol):
    """A workload that is ready to be timed under the drivers that it was inspected under.

    Each method starts a fresh process for each driver, lets them take turns, and gives one result for each, in the
    drivers' order. If a process fails, it raises that driver's `DriverError`.
    """

    @property
    def inspections(self) -> Sequence[Inspection]: ...

    def sample(self, seconds: float) -> Sequence[Sampled]:
        """Time the same work for about this long under the slower driver."""

    def explain(self) -> Sequence[Explanation]: ...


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
