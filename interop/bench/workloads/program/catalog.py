"""The programs that one command may run."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from interop.bench.workloads import names
from interop.bench.workloads.program import definition, screens
from interop.bench.workloads.program.definition import Program
from interop.errors import UsageError
from interop.results.run import PROGRAM_PREFIX, Run
from interop.scenes import specs as scene_specs


@dataclasses.dataclass
class Catalog:
    config: Path | None = None
    display: str = "auto"
    frames: int | None = None  # in place of each program's own
    _given: dict[str, Program] = dataclasses.field(default_factory=dict)  # on the command line
    _arguments: dict[str, list[str]] = dataclasses.field(default_factory=dict)  # that gave each of those
    _earlier_displays: dict[str, str] = dataclasses.field(default_factory=dict)

    def draw_as_in(self, earlier: Sequence[Run]) -> None:
        """Where the user names no display, each program gets the one that it had in these runs."""
        for measurement in (each for run in earlier for each in run.scenes if each.is_program):
            display = measurement.workload.parameters.get("display")
            if display in (screens.VIRTUAL, screens.DESKTOP, screens.NONE):
                self._earlier_displays[measurement.name] = display

    def specs(self, scenes: Sequence[str], commands: Sequence[str]) -> list[str]:
        """From the command line, and from nowhere else: each of these becomes a program that may be run."""
        found = []
        for text in scenes:
            if text.lower().endswith(".trace"):
                found.append(self._add(definition.from_trace(text), [text]))
            elif not scene_specs.names_a_scene(text) and text in definition.read(self.config):
                found.append(PROGRAM_PREFIX + text)
            else:
                found.append(text)
        for text in commands:
            if not shutil.which(text) and text in definition.read(self.config):
                found.append(PROGRAM_PREFIX + text)
            else:
                found.append(self._add(definition.from_command(text), ["--program", text]))
        return found

    def _add(self, program: Program, arguments: list[str]) -> str:
        if self._given.setdefault(program.name, program) != program:
            raise UsageError(f"Two programs would both be called {program.name}. Name them in interop.toml.")
        self._arguments[program.name] = arguments
        return PROGRAM_PREFIX + program.name

    def arguments(self, spec: str) -> list[str]:
        """What a user types to name this workload."""
        if not names.is_program(spec):
            return [spec]
        return self._arguments.get(names.name_of(spec), [names.name_of(spec)])

    def program(self, spec: str) -> Program:
        name = names.name_of(spec)
        found = self._given.get(name) or definition.read(self.config).get(name)
        if not found:
            raise UsageError(
                f"The program {name!r} is not defined, and a stored run never supplies a command.\n"
                "Give it with --program or as a trace, or add it to [programs] in interop.toml."
            )
        display = self._earlier_displays.get(name, "auto") if self.display == "auto" else self.display
        return dataclasses.replace(found, display=display, frames=self.frames or found.frames)
