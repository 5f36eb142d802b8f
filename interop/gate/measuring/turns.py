"""Two processes take turns, A B B A, in blocks so short that both meet the same noise."""

from __future__ import annotations

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from interop.gate.targets.contract import Pace

Side = TypeVar("Side")
Task = TypeVar("Task")
Result = TypeVar("Result")

_BLOCK_SECONDS_IN_TURNS, _BLOCK_SECONDS_ALONE = 0.02, 1


@dataclass(frozen=True)
class Round:
    """A target's round, and how long it takes under the slower driver."""

    steps: int
    step_seconds: float
    restart_seconds: float | None = None  # None if a process can run it only once

    @classmethod
    def of_slowest(cls, paces: Sequence[Pace]) -> Round:
        restarts = [pace.restart_seconds for pace in paces if pace.restart_seconds is not None]
        return cls(paces[0].round_steps, max(map(_step_seconds, paces)), max(restarts, default=None))

    @property
    def repeats(self) -> bool:
        """Whether one process can run it again and again."""
        return self.restart_seconds is not None

    @property
    def seconds(self) -> float:
        return self.steps * self.step_seconds + (self.restart_seconds or 0)

    def within(self, seconds: float) -> Round:
        """Return it cut to this length. One that does not repeat was cut by `Target.fitted`."""
        if not self.repeats:
            return self
        return dataclasses.replace(self, steps=max(int(min(seconds / self.step_seconds, self.steps)), 1))

    def count_in(self, seconds: float) -> int:
        """Return how many rounds one process runs in about this time, which is at least one."""
        return max(round(seconds / self.seconds), 1) if self.repeats else 1

    def steps_in(self, seconds: float) -> int:
        return self.count_in(seconds) * self.steps

    def blocks(self, seconds: float, sides: int) -> list[int]:
        """Return the steps of each turn, for whole rounds that take about this long."""
        block_seconds = _BLOCK_SECONDS_IN_TURNS if sides > 1 else _BLOCK_SECONDS_ALONE
        block, steps = max(round(block_seconds / self.step_seconds), 1), self.steps_in(seconds)
        return [min(block, steps - done) for done in range(0, steps, block)]


def _step_seconds(pace: Pace) -> float:
    steps = pace.steps
    return statistics.median(steps.frame_ms) / 1000 if steps.frame_ms else steps.seconds / steps.count


def take(
    sides: Sequence[Side], tasks: Iterable[Task], turn: Callable[[Side, Task], Result]
) -> list[list[Result]]:
    """Give each task to every side in turn, and return each side's results."""
    results: list[list[Result]] = [[] for _ in sides]
    order = list(range(len(sides)))
    for task in tasks:
        for place in order:
            results[place].append(turn(sides[place], task))
        order.reverse()
    return results
