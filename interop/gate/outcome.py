"""What every way of comparing ends in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.analysis.comparison import Comparison
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Run


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    before: Sequence[Run]  # empty if there was nothing to compare with
    after: Run
    is_accepted: bool = False  # as a baseline

    @property
    def is_only_noisy(self) -> bool:
        """Whether it is inconclusive from noise alone, and not from a lack of anything to judge."""
        if self.comparison.verdict != Verdict.INCONCLUSIVE or self.after.interrupted:
            return False
        scenes = self.comparison.scenes
        return self.is_accepted or (bool(scenes) and all(scene.is_complete for scene in scenes))
