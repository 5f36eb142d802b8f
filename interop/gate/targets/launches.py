"""What the replays of kernels ask of a target. One that launches no kernel of its own need not have it."""

from pathlib import Path
from typing import Protocol, runtime_checkable

from interop.gate.targets.driver import Driver


class Launches(Protocol):
    def capture(self, driver: Driver, folder: Path) -> None:
        """Run the target, apart from any timing, and leave in the folder what `collecting.collect` reads."""

    def variables(self, driver: Driver) -> dict[str, str | None]:
        """Return the variables under which the target reaches this driver."""


@runtime_checkable
class HasLaunches(Protocol):
    @property
    def launches(self) -> Launches: ...
