"""What the user chose for one of the gate's commands, and where the command's messages go."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria
from interop.gate.results.run import Machine
from interop.gate.results.store import Store


@dataclass(frozen=True)
class Log:
    note: Callable[[str], None]
    warn: Callable[[str], None]
    quiet: bool = False
    remarks: list[str] = field(default_factory=list)

    def remark(self, warning: str) -> None:
        """Warn once of something that bears on the result, and keep it for the reports."""
        if warning not in self.remarks:
            self.remarks.append(warning)
            self.warn(warning)


@dataclass(frozen=True)
class Options:
    """An option that is None takes the value of the earlier run, if there is one, or else its default."""

    store: Store
    machine: Machine
    log: Log
    device: str | None = None
    display: str | None = None
    transport: str | None = None
    budget_seconds: float | None = None
    threshold_percent: float | None = None
    criteria: Criteria = DEFAULT_CRITERIA
    timeout_seconds: float = 90  # for each answer of a worker
    label: str | None = None
    verify: bool = False  # before timing
    traced: bool = False
    is_for_baseline: bool = False  # so its kernels are captured afresh
