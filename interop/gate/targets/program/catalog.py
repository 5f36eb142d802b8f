"""The programs that one command may run."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path

from interop.demo.scenes import specs as scene_specs
from interop.errors import UsageError
from interop.gate.results import migrations
from interop.gate.results.run import PROGRAM_PREFIX, Run
from interop.gate.targets import names
from interop.gate.targets.program import definition, screens
from interop.gate.targets.program.definition import Program


@dataclasses.dataclass
class Catalog:
    config: Path | None = None
    display: str = "auto"
    frames: int | None = None  # in place of each program's own
    _given: dict[str, Program] = dataclasses.field(default_factory=dict)  # on the command line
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
                found.append(self._add(definition.from_trace(text)))
            elif not scene_specs.names_a_scene(text) and text in definition.read(self.config):
                found.append(PROGRAM_PREFIX + text)
            else:
                found.append(text)
        for text in commands:
            if not shutil.which(text) and text in definition.read(self.config):
                found.append(PROGRAM_PREFIX + text)
            else:
                found.append(self._add(definition.from_command(text)))
        return found

    def _add(self, program: Program) -> str:
        if self._given.setdefault(program.name, program) != program:
            raise UsageError(f"Two programs would both be called {program.name}. Name them in interop.toml.")
        return PROGRAM_PREFIX + program.name

    def in_config(self) -> dict[str, Program]:
        """Return the programs of interop.toml, but for those whose name the command line has taken."""
        return {
            name: program for name, program in definition.read(self.config).items() if name not in self._given
        }

    def migrated(self, runs: Sequence[Run], later: Sequence[Run] = ()) -> list[Run]:
        """Return stored runs with their programs named as they are now, here or in the `later` runs."""
        outlined = {scene.name for run in runs for scene in run.scenes if migrations.is_outlined(scene)}
        if not outlined:
            return list(runs)
        named = [program for program in self.in_config().values() if program.name in outlined]
        identities = [program.identity for program in (*self._given.values(), *named)]
        return migrations.with_programs(runs, [*migrations.programs_in(later), *identities])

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
