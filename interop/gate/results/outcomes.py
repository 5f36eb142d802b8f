"""Verdicts, notices and the results of checks. Their values are stored and printed, so none may change."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass

from interop.sharing.checks import Status


class Verdict(enum.StrEnum):
    """The outcome of a comparison, from the worst to the best."""

    BROKEN = "broken"
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    IMPROVED = "improved"
    PASS = "pass"

    @classmethod
    def worst(cls, verdicts: Iterable[Verdict]) -> Verdict:
        return min(verdicts, key=lambda verdict: verdict.rank, default=cls.INCONCLUSIVE)

    @property
    def rank(self) -> int:
        """Return a key that sorts the worst verdict first."""
        return list(Verdict).index(self)

    @property
    def is_good(self) -> bool:
        return self in (Verdict.PASS, Verdict.IMPROVED)

    @property
    def is_bad(self) -> bool:
        return self in (Verdict.BROKEN, Verdict.REGRESSED)

    @property
    def exit_code(self) -> int:
        if self.is_good:
            return 0
        return 1 if self.is_bad else 3


class Notice(enum.StrEnum):
    """A reason to trust a measurement's FPS less."""

    CAPPED = "capped"  # a vsync or frame cap set the pace
    BLANK = "blank"  # the picture has one colour
    UNWRITTEN = "unwritten"  # OpenCL wrote nothing to the shared objects
    DISTURBED = "disturbed"  # as it was timed, a program did other work than when it runs freely
    UNCONFIRMED = "unconfirmed"  # its failure is not shown to be the driver's
    ONE_PROCESS = "one-process"  # the samples are not from fresh processes
    SAMPLED = "sampled"  # a log holds one frame in many


class Unit(enum.StrEnum):
    """What a workload's samples count. Each gives a speed, which is better when it is higher."""

    FRAMES = "frames"
    STEPS = "steps"  # a program's work between two waits for its device
    RUNS = "runs"  # of a program, from its start to its end
    PRINTED_HIGHER = "printed-higher"  # the speed is the number that a run printed
    PRINTED_LOWER = "printed-lower"  # the speed is one over that number

    @property
    def is_printed(self) -> bool:
        return self in (Unit.PRINTED_HIGHER, Unit.PRINTED_LOWER)


@dataclass(frozen=True)
class Result:
    """The result of one named check of a driver."""

    name: str
    status: Status | Verdict  # a verdict, where it stands for a scene in a JUnit file
    detail: str
    seconds: float = 0
    undetermined: bool = False  # it timed out because the machine was slow, so no driver is to blame

    @property
    def failed(self) -> bool:
        return self.status not in (Status.PASS, Status.SKIP)
