"""From specs to targets, so that the pipeline need not tell a scene from a program.

A spec is the text that names a target, on the command line and in a stored run. A program's is `program:` and its
name. It holds no command, so it means something only where the user defines that program.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from interop.demo.scenes import specs as scene_specs
from interop.errors import UsageError
from interop.gate.analysis.comparison import newest_like
from interop.gate.options import Log
from interop.gate.results import migrations, privacy
from interop.gate.results.run import PROGRAM_PREFIX, Run, Setup
from interop.gate.targets.contract import Target
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import command, definition, screens
from interop.gate.targets.program import target as program_target
from interop.gate.targets.program.definition import Better, Program
from interop.gate.targets.scene import pinned, process
from interop.gate.targets.scene.target import SceneTarget
from interop.system import files

_SOURCE_SUFFIXES = (".py", ".cl", ".glsl")  # a change in these files is what a user wants judged


@dataclass(frozen=True)
class Catalog:
    """The scenes and programs that one command measures."""

    specs: Sequence[str] = ()
    config: Path | None = None
    display: str = "auto"
    size: tuple[int, int] | None = None
    round_frames: int | None = None
    watch_seconds: float | None = None
    metric: str | None = None  # this and `better` replace those of every program
    better: Better | None = None
    programs: Mapping[str, Program] = field(default_factory=dict)  # those that the command line defines
    earlier: Sequence[Run] = ()  # the runs that supply the device and the displays
    sized_like: Sequence[Run] = ()  # those of them that supply the sizes and the frames
    keeps_phases: bool = True  # and the clocks, of the programs in those

    def with_arguments(self, scenes: Sequence[str], commands: Sequence[str] = ()) -> Catalog:
        """Return the catalog of a command line. Only this and interop.toml can define a program to run."""
        specs, programs = [], dict[str, Program]()

        def define(program: Program) -> str:
            if programs.setdefault(program.name, program) != program:
                raise UsageError(
                    f"Two programs would both be called {program.name}. Name them in interop.toml."
                )
            return PROGRAM_PREFIX + program.name

        for text in scenes:
            if text.lower().endswith(".trace"):
                specs.append(define(definition.from_trace(text)))
            elif not scene_specs.names_a_scene(text) and text in definition.read(self.config):
                specs.append(PROGRAM_PREFIX + text)
            else:
                specs.append(text)
        for text in commands:
            if text not in definition.read(self.config):
                specs.append(define(definition.from_command(text)))
            elif path := shutil.which(text):
                raise UsageError(
                    f"{text} is both a command and a program in interop.toml.\n"
                    f"For that program, give it as a scene. For the command, give --program {path}."
                )
            else:
                specs.append(PROGRAM_PREFIX + text)
        return replace(self, specs=specs, programs=programs)

    def or_suite(self) -> Catalog:
        return self if self.specs else replace(self, specs=pinned.SUITE)

    def like(self, earlier: Sequence[Run]) -> Catalog:
        """Return a catalog that repeats the work of these runs. If it names no target, it takes theirs."""
        stored = [privacy.restored(scene.spec) for run in earlier for scene in run.scenes if scene.spec]
        return replace(self, specs=self.specs or stored, earlier=earlier, sized_like=earlier)

    def for_new_baseline(self, driver: Driver) -> Catalog:
        """Return a catalog that keeps the earlier sizes only on the same GPU, and if the user gave none."""
        if self.size or self.round_frames:
            return replace(self, sized_like=())
        same_gpu = [run for run in self.earlier if run.environment.cl_gpu == driver.environment.cl_gpu]
        return replace(self, sized_like=same_gpu, keeps_phases=False)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(map(name_of, self.specs)))

    @property
    def _scenes(self) -> list[str]:
        return [spec for spec in self.specs if not _is_program(spec)]

    @property
    def chooses_its_own_device(self) -> bool:
        """Whether every target is a program, which loads the drivers that it likes."""
        return bool(self.specs) and not self._scenes

    @property
    def earlier_setup(self) -> Setup:
        if not self.earlier:
            return Setup()
        return newest_like(self.earlier, of_a_program=self.chooses_its_own_device).setup

    @property
    def check_patterns(self) -> list[str]:
        """The patterns of the checks that bear on these targets. No check bears on a program."""
        if not self._scenes:
            return []
        scenes = {scene_specs.parse(pinned.full_spec(spec, on_gpu=False)).name for spec in self._scenes}
        return ["sharing/*", *(f"scenes/{name}/*" for name in scene_specs.BUILT_IN if name in scenes)]

    def identify(self, driver: Driver, *, has_worked: bool = False, whole: bool = False) -> Driver:
        """Start the driver once, and return it with what it loaded. Raises DriverError.

        Scenes are loaded too, to refuse a mistake in one, unless they have worked under another driver. A program
        may load only OpenCL or only GL, so interop's own worker stands in for it where the `whole` driver is needed.
        """
        programs = [self.program(spec) for spec in self.specs if _is_program(spec)]
        if self.chooses_its_own_device and not whole:
            identify = command.identify if _is_command(programs[0]) else program_target.identify
            return identify(driver, programs[0])
        return process.identify(driver, [] if has_worked else self._scenes)

    def targets(self, driver: Driver, log: Log, stored: Callable[[], Sequence[Run]] = tuple) -> list[Target]:
        """Return the targets, with their work fixed for this identified driver."""
        if (self.metric or self.better) and self.specs and not any(map(_is_program, self.specs)):
            raise UsageError(
                "--metric and --better are for a program. Give one with --program, or by its name."
            )
        scenes = pinned.distinct(self._scenes)
        targets: list[Target] = [SceneTarget(self._pinned(spec, driver, log)) for spec in scenes.values()]
        for spec in dict.fromkeys(filter(_is_program, self.specs)):
            program = self.program(spec)
            if program.name in scenes:
                raise UsageError(
                    f"A scene and a program are both called {program.name}. Name it in interop.toml."
                )
            if measured := [scene for run in self.sized_like if (scene := run.scene(program.name))]:
                program = program_target.like(program, measured[-1], self.keeps_phases)
            if _is_command(program):
                targets.append(command.CommandTarget(program, log.remark))
                continue
            latest = [scene for run in stored() if (scene := run.scene(program.name)) and scene.phase][-1:]
            timed_before = [phase.workload for scene in latest for phase in scene.all_phases]
            targets.append(program_target.ProgramTarget(program, log.remark, timed_before=timed_before))
        return targets

    def _pinned(self, spec: str, driver: Driver, log: Log) -> pinned.PinnedScene:
        name = pinned.name_of(spec)
        for run in reversed(self.sized_like):
            measured = run.scene(name)
            if measured and measured.workload.lap_frames:
                scene = pinned.like(measured, run.environment, spec)
                if self.size not in (None, scene.size):
                    size = "{}x{}".format(*scene.size)
                    log.warn(f"--size has no effect on {name}, which keeps the earlier run's {size}.")
                if self.round_frames not in (None, frames := scene.round_frames):
                    log.warn(f"--frames has no effect on {name}, which keeps the earlier run's {frames}.")
                return scene
        return pinned.pinned(spec, driver.environment, self.size, self.round_frames)

    def program(self, spec: str) -> Program:
        name = name_of(spec)
        program = self.programs.get(name) or definition.read(self.config).get(name)
        if not program:
            raise UsageError(
                f"The program {name!r} is not defined, and a stored run never supplies a command.\n"
                "Give it with --program or as a trace, or add it to [programs] in interop.toml."
            )
        program = replace(program, metric=self.metric or program.metric, better=self.better or program.better)
        if program.better and not program.metric:
            raise UsageError(
                f"`better` is given for {name}, which has no metric. Give --metric, or metric in interop.toml."
            )
        if self.watch_seconds is not None:
            program = replace(program, watch_seconds=self.watch_seconds)
        return replace(program, display=self._display_of(name), frames=self.round_frames or program.frames)

    def _display_of(self, name: str) -> str:
        if self.display == "auto":
            for run in reversed(self.earlier):
                display = (scene := run.scene(name)) and scene.workload.parameters.get("display")
                if display in (screens.VIRTUAL, screens.DESKTOP, screens.NONE):
                    return str(display)
        return self.display

    def configured_programs(self, runs: Sequence[Run]) -> dict[str, Program]:
        """Return the programs in these runs that interop.toml defines, and the command line does not."""
        names = {scene.name for run in runs for scene in run.scenes if scene.is_program} - set(self.programs)
        programs = definition.read(self.config) if names else {}
        return {name: program for name, program in programs.items() if name in names}

    def migrated(self, runs: Sequence[Run], later: Sequence[Run] = ()) -> list[Run]:
        """Return stored runs with their programs named as they are now, here or in the `later` runs."""
        if not any(migrations.is_outlined(scene) for run in runs for scene in run.scenes):
            return list(runs)
        programs = [*self.programs.values(), *self.configured_programs(runs).values()]
        identities = [*migrations.programs_in(later), *(program.identity for program in programs)]
        return migrations.with_programs(runs, identities)


def name_of(spec: str) -> str:
    return spec.removeprefix(PROGRAM_PREFIX) if _is_program(spec) else pinned.name_of(spec)


def inputs_of(spec: str) -> str:
    """Return the digests of the data files that a scene loads, since its name holds none of their folders."""
    if not spec or _is_program(spec):
        return ""
    paths = [files.expanded(value) for _, value in sorted(scene_specs.parse(spec).settings)]
    data = filter(os.path.isfile, paths)  # pathlib's would raise on a value that is too long for a path
    return " ".join(definition.digest_of_file(path) for path in data if path.suffix not in _SOURCE_SUFFIXES)


def _is_command(program: Program) -> bool:
    return bool(program.metric or program.outputs)


def _is_program(spec: str) -> bool:
    return spec.startswith(PROGRAM_PREFIX)
