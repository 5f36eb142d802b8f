"""The words for how something went. Each value is what files, JSON and the terminal hold, so none may change."""

from __future__ import annotations

import enum
from collections.abc import Iterable


class Status(enum.StrEnum):
    """Of one check, scene or trial of a transport."""

    PASS = "pass"
    SKIP = "skip"  # of a scene: it ran, and has nothing to be checked against
    WRONG_RESULT = "wrong-result"
    BUILD_ERROR = "build-error"
    OUT_OF_RESOURCES = "out-of-resources"
    ERROR = "error"
    TIMEOUT = "timeout"
    CRASH = "crash"
    # These are no finding about a driver.
    BAD_INPUT = "bad-input"
    NOT_LOADED = "not-loaded"  # a profile names something that is not what runs
    NO_MATCH = "no-match"  # no device has the name that was asked for
    UNAVAILABLE = "unavailable"  # a plain refusal
    UNTRIED = "untried"  # no child process could make the trial

    @property
    def failed(self) -> bool:
        return self not in (Status.PASS, Status.SKIP)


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
