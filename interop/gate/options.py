"""What the user chose for one of the gate's commands, and where the command's messages go."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria
from interop.gate.results.run import Machine
from interop.gate.results.store import Store

_SILENCE_SECONDS = 10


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

    @contextlib.contextmanager
    def never_silent(self, silence_seconds: float = _SILENCE_SECONDS) -> Iterator[Log]:
        """Yield this log with a note after each long silence, since a program may take any time to start."""
        started = noted = time.monotonic()
        has_ended = threading.Event()

        def note(text: str) -> None:
            nonlocal noted
            noted = time.monotonic()
            self.note(text)

        def fill_silences() -> None:
            while not has_ended.wait(noted + silence_seconds - time.monotonic()):
                if time.monotonic() >= noted + silence_seconds:
                    note(f"Still measuring, after {time.monotonic() - started:.0f} s")

        thread = threading.Thread(target=fill_silences, daemon=True)
        thread.start()
        try:
            yield replace(self, note=note)
        finally:
            has_ended.set()
            thread.join()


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
