"""Running a program once, at its own pace, while the probe captures its launches."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path

from interop.gate.captures import collecting
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import kinds, process
from interop.gate.targets.program.definition import Clock, Program

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class ProgramLaunches:
    program: Program

    def capture(self, driver: Driver, folder: Path) -> None:
        """Run the program to its end, or for as long after its first launch as it is watched."""
        program = replace(self.program, probe_variables=collecting.variables(folder))
        with process.start(driver, program, Clock.REAL) as started:
            started.release()
            deadline, has_launched = time.monotonic() + driver.limit_seconds, False
            while started.members() and time.monotonic() < deadline:
                if not has_launched and collecting.has_launches(folder):
                    deadline, has_launched = time.monotonic() + kinds.watch_seconds(program), True
                time.sleep(_POLL_SECONDS)
            if not started.members():
                started.wait_for_end()  # which raises if it failed, and so may not have reached all its kernels

    def variables(self, driver: Driver) -> dict[str, str | None]:
        return {**self.program.expanded(driver.profile.env).env, **driver.variables}
