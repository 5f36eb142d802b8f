"""A program as a workload: by its frames if it shows any, and otherwise by whole runs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from interop.gate.measuring.driver import Driver
from interop.gate.results import run
from interop.gate.results.run import PROGRAM_PREFIX, Measurement
from interop.gate.targets.contract import Inspected
from interop.gate.targets.program import planning, screens
from interop.gate.targets.program.by_frames import ByFrames
from interop.gate.targets.program.by_runs import ByRuns
from interop.gate.targets.program.definition import MOST_FRAMES, Clock, Program

_FRAME_CLOCK_FPS = 60


@dataclass(frozen=True)
class ProgramWorkload:
    program: Program
    warn: Callable[[str], None]

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def spec(self) -> str:
        """Only its name. The command is never taken from a stored run."""
        return PROGRAM_PREFIX + self.name

    def inspect(
        self, drivers: Sequence[Driver], longest_round_seconds: float, traced: bool = False
    ) -> Inspected:
        plan = planning.plan(self.program, drivers, longest_round_seconds, self.warn)
        blank = Measurement(
            self.name, self.spec, self._described(plan), outline=self.program.identity.outline
        )
        if not plan:
            self.warn(f"{self.name} shows no frames, so each whole run of it counts as one frame.")
            return ByRuns(self.program, drivers, blank, self.warn, traced)
        if len(drivers) > 1 and screens.kind(self.program.display) == screens.DESKTOP:
            self.warn(
                "Both sides of a program draw on one desktop. If one window hides the other, FPS is off."
            )
        return ByFrames(self.program, plan, drivers, blank, self.warn, traced)

    def _described(self, plan: planning.Plan | None) -> run.Workload:
        program = self.program
        parameters: dict[str, object] = {
            "command_digest": program.digest,
            "display": screens.kind(program.display),
        }
        if not plan:
            return run.Workload(self.name, parameters | {"frame": "a whole run"}, lap_frames=1)
        parameters |= {"skip": plan.skip, "clock": str(plan.clock)}
        fps = _FRAME_CLOCK_FPS if plan.clock == Clock.FRAME else 0
        return run.Workload(self.name, parameters, fps=fps, lap_frames=plan.frames)


def like(program: Program, earlier: run.Workload) -> Program:
    """With an earlier run's frames and clock, where the user has left those open."""
    skip, clock = earlier.parameters.get("skip"), earlier.parameters.get("clock")
    if not (isinstance(skip, int) and 0 <= skip <= MOST_FRAMES and 0 < earlier.lap_frames <= MOST_FRAMES):
        return program
    if program.clock == Clock.AUTO and clock in (Clock.FRAME, Clock.REAL):
        program = dataclasses.replace(program, clock=Clock(str(clock)))
    return dataclasses.replace(
        program,
        skip=skip if program.skip is None else program.skip,
        frames=program.frames or earlier.lap_frames,
    )
