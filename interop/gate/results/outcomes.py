"""The words for how something went. Each value is what files, JSON and the terminal hold, so none may change."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass

from interop.sharing.checks import Status


class Verdict(enum.StrEnum):
    """Of a comparison. They are listed from the worst to the best."""

    BROKEN = "broken"
    REGRESSED = "regressed"
    INCONCLUSIVE = "inconclusive"
    IMPROVED = "improved"
    PASS = "pass"

    @classmethod
    def worst(cls, verdicts: Iterable[Verdict]) -> Verdict:
        return min(verdicts, key=list(cls).index, default=cls.INCONCLUSIVE)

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
    """What limits the worth of a scene's FPS."""

    CAPPED = "capped"  # a vsync or frame cap set the pace
    BLANK = "blank"  # the picture has one colour
    UNWRITTEN = "unwritten"  # OpenCL wrote nothing to the shared objects
    ONE_PROCESS = "one-process"  # the samples are not from fresh processes
    SAMPLED = "sampled"  # a log holds one frame in many


@dataclass(frozen=True)
class Result:
    """How one named check of a driver went."""

    name: str
    status: Status | Verdict  # a verdict, where it stands for a scene in a JUnit file
    detail: str
    seconds: float = 0
    undetermined: bool = False  # it timed out because the machine was slow, so no driver is to blame

    @property
    def failed(self) -> bool:
        return self.status not in (Status.PASS, Status.SKIP)
