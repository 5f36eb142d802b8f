"""What every kind of program has as a target."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from interop.gate.results.run import PROGRAM_PREFIX
from interop.gate.targets.driver import Driver
from interop.gate.targets.program.capturing import ProgramLaunches
from interop.gate.targets.program.definition import Program


@dataclass(frozen=True)
class BaseTarget:
    program: Program
    warn: Callable[[str], None]
    needs_both_screens: bool = False
    allows_two_copies: bool = True

    @property
    def name(self) -> str:
        return self.program.name

    @property
    def spec(self) -> str:
        """Its name alone, since a command is never taken from a stored run."""
        return PROGRAM_PREFIX + self.name

    @property
    def launches(self) -> ProgramLaunches:
        return ProgramLaunches(self.program)

    def started_early(self, driver: Driver) -> contextlib.AbstractContextManager[Self]:
        return contextlib.nullcontext(self)
