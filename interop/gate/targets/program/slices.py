"""One run of a program that never swaps. It goes on slice by slice, and its time leaves out the pauses."""

from __future__ import annotations

import collections
import contextlib
import os
import signal
import time
from collections.abc import Iterator, Sequence

from interop.gate.results.run import StepKind
from interop.gate.targets import usage
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import kinds, messages, process
from interop.gate.targets.program.child import EndedError
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.process import Detail, Process

SLICE_SECONDS = 0.025
_MAX_KINDS = 512  # that a sample stores


class SlicedRun:
    def __init__(self, started: Process, detail: Detail) -> None:
        self.process, self._detail = started, detail
        self.seconds = 0.0  # that it has run since it was started
        self.first_seconds = 0.0  # of those, to the end of its first slice
        self.has_ended = False
        self._stopped_at = 0.0
        self._paused_seconds = 0.0
        self._groups: set[int] = set()
        self._profiles: list[messages.Profile] = []

    def run_slice(self, allowance_seconds: float = 0) -> None:
        started = self.process
        if not self.seconds:
            self.has_ended = not started.wait_for_first_frame()
            self.first_seconds = self.seconds = started.start_seconds
        else:
            self.resume()
            resumed_at = time.monotonic()
            self._paused_seconds += resumed_at - self._stopped_at
            try:
                if self._detail:
                    stopped = started.profile(1, self._detail == "trace", allowance_seconds)
                else:
                    stopped = started.advance(1, allowance_seconds=allowance_seconds)
                self.seconds += stopped.stopped_ns / 1e9 - resumed_at
            except EndedError:
                self.seconds, self.has_ended = started.whole_seconds - self._paused_seconds, True
        if started.latest and not self.has_ended:
            if not started.latest.frame_ns:  # the first stop of this process
                self._find_groups()
            # Otherwise its other threads and processes would work in the other side's turn.
            self._signal(signal.SIGSTOP)
            self._stopped_at = started.latest.stopped_ns / 1e9
            self._profiles += filter(None, [started.latest.profile])

    def resume(self) -> None:
        if self.process.latest and not self.has_ended:
            self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for group in self._groups:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    def _find_groups(self) -> None:
        """Note the groups of its processes. The id that the probe gives may be one inside a sandbox."""
        self._groups = set()
        for member in self.process.members():
            with contextlib.suppress(ProcessLookupError):
                self._groups.add(os.getpgid(member.pid))

    def profiles(self) -> list[messages.Profile]:
        return [*self._profiles, *filter(None, (exited.profile for exited in self.process.exits()))]

    def noted_kinds(self) -> list[messages.StepKind]:
        return [kind for note in kinds.step_notes(self.process) for kind in note.kinds]

    def peak_memory_bytes(self) -> int | None:
        alive = None if self.has_ended else usage.peak_memory_bytes(self.process.pid)
        return max([alive or 0, *(exited.peak_memory_bytes for exited in self.process.exits())]) or None

    def steps(self) -> list[StepKind]:
        return joined(self.noted_kinds(), self.seconds)


def joined(noted: Sequence[messages.StepKind], most_seconds: float) -> list[StepKind]:
    """Return one entry for each kind of step. Those past the limit become one, whose signature is their sum."""
    counts, took_ns = collections.Counter[int](), collections.Counter[int]()
    for kind in noted:
        counts[kind.signature] += kind.count
        took_ns[kind.signature] += kind.ns
    # The steps of several processes can add up to more than the run.
    scale = min(1e-9, most_seconds / (took_ns.total() or 1))
    steps = [StepKind(key, count, round(scale * took_ns[key], 9)) for key, count in counts.items()]
    if rest := steps[_MAX_KINDS:]:
        steps[_MAX_KINDS:] = [StepKind(StepKind.digest(rest), 1, sum(step.seconds for step in rest))]
    return steps


@contextlib.contextmanager
def start(
    driver: Driver,
    program: Program,
    screen: int = 0,
    detail: Detail = "",
    cold: bool = False,
    slice_seconds: float = SLICE_SECONDS,
) -> Iterator[SlicedRun]:
    """Start the program, which runs until its first slice is over. With a `detail`, each call is timed."""
    with process.start(
        driver, kinds.sliced(program, slice_seconds), Clock.REAL, screen, detail, cold
    ) as started:
        run = SlicedRun(started, detail)
        try:
            yield run
        finally:
            run.resume()  # so that it can answer its SIGTERM
