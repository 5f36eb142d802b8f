"""The outcome of comparing what a device computed with a reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from interop.results.outcomes import Status, Verdict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

NOT_DETERMINED = "not determined"  # starts the detail of a check that the machine was too slow for


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str

    @classmethod
    def compare(
        cls, name: str, got: ArrayLike, expected: ArrayLike, tolerance: ArrayLike = 0, outliers: float = 0
    ) -> Check:
        """Passes if values are within the absolute `tolerance`, but for a share of `outliers` at most."""
        import numpy as np

        got, expected = np.broadcast_arrays(np.atleast_1d(got), expected)
        if got.size == 0:
            return cls(name, False, "there were no values to compare")
        got, expected = (each.astype(int) if each.dtype == bool else each for each in (got, expected))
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


@dataclass(frozen=True)
class Result:
    """How one named check of a driver went."""

    name: str
    status: Status | Verdict  # a verdict, where it stands for a scene in a JUnit file
    detail: str
    seconds: float = 0

    @property
    def failed(self) -> bool:
        return self.status not in (Status.PASS, Status.SKIP)
