"""The result of comparing what a device computed with a reference, and the statuses that results have."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Status(enum.StrEnum):
    """How a check, a scene or a transport's trial ended. These values are stored in results."""

    PASS = "pass"
    SKIP = "skip"  # for a scene: it ran, and has nothing to be checked against
    WRONG_RESULT = "wrong-result"
    BUILD_ERROR = "build-error"
    OUT_OF_RESOURCES = "out-of-resources"
    ERROR = "error"
    TIMEOUT = "timeout"
    CRASH = "crash"
    # The rest do not count against a driver.
    BAD_INPUT = "bad-input"
    NOT_LOADED = "not-loaded"  # a profile names something that is not what runs
    NO_MATCH = "no-match"  # no device has the name that was asked for
    UNAVAILABLE = "unavailable"  # it was refused, with an ordinary error
    UNTRIED = "untried"  # no child process could make the trial

    @property
    def failed(self) -> bool:
        return self not in (Status.PASS, Status.SKIP)


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str

    @classmethod
    def compare(
        cls, name: str, got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike = 0, outliers: float = 0
    ) -> Check:
        """Check that values are within the absolute `tolerance`, except at most the fraction `outliers`."""
        import numpy as np

        got, expected = np.broadcast_arrays(np.atleast_1d(got), expected)
        if got.size == 0:
            return cls(name, False, "there were no values to compare")
        got, expected = (side.astype(int) if side.dtype == bool else side for side in (got, expected))
        # Subtracting the smaller from the larger is exact for unsigned integers too.
        error = np.maximum(got, expected) - np.minimum(got, expected)
        wrong = np.argwhere(~(error <= np.asarray(tolerance)))
        if 0 < len(wrong) <= outliers * got.size:
            return cls(name, True, f"all but {len(wrong):,} of {got.size:,} values agree")
        if len(wrong) == 0:
            return cls(name, True, f"{got.size:,} values agree, to {error.max():.2g}")
        first = "; ".join(
            f"{index.tolist()} is {got[*index]!s}, not {expected[*index]!s}" for index in wrong[:3]
        )
        return cls(name, False, f"{len(wrong):,} of {got.size:,} values are wrong: {first}")
