"""What each kind of reproducer is made from."""

from __future__ import annotations

from dataclasses import dataclass

from interop.gate.analysis.scene import SceneVerdict
from interop.gate.measuring.experiments import Inspection
from interop.gate.report.bug_report import Reproducer
from interop.gate.results.run import Measurement
from interop.gate.targets.driver import Driver

ROLES = {"before": "earlier", "after": "later"}


@dataclass(frozen=True)
class Failure:
    """A scene or a program with a bad verdict. The keys of its dictionaries are `before` and `after`."""

    judged: SceneVerdict
    measurements: dict[str, Measurement]
    drivers: dict[str, Driver]  # without a side that is only a stored run
    inspection: Inspection | None  # if it worked under those drivers
    folder: str  # for its reproducer in the archive

    def without_reproducer(self, reason: str) -> Reproducer:
        return Reproducer(self.judged.scene, f"There is no reproducer, since {reason.rstrip('.')}.")

    @property
    def not_run(self) -> str:
        """Return a sentence on the drivers that are not at hand, if there are any."""
        missing = [word for role, word in ROLES.items() if role not in self.drivers]
        if len(missing) == 1:
            return f"It could not be run under the {missing[0]} driver, of which there is only a stored run."
        return "It was not run, since both sides are stored runs." if missing else ""
