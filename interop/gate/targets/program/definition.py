"""A program's definition, which comes only from --program, a trace's name or interop.toml."""

from __future__ import annotations

import enum
import functools
import hashlib
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from interop.demo.scenes import specs
from interop.errors import UsageError
from interop.gate.drivers import profiles
from interop.gate.results import migrations, privacy
from interop.gate.results.run import Measurement, Workload
from interop.gate.targets.program import metric
from interop.system import files

MAX_FRAMES = 100_000
MAX_WATCH_SECONDS = 86_400
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_SCRIPT_SUFFIXES = (".py", ".sh")
_DIGITS_IN_NAME = 6


class Clock(enum.StrEnum):
    AUTO = "auto"
    FRAME = "frame"  # time advances by 1/60 s at each swap
    REAL = "real"


class Better(enum.StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


@dataclass(frozen=True)
class Program:
    name: str
    command: tuple[str, ...]
    skip: int | None = None  # frames of loading
    frames: int | None = None
    clock: Clock = Clock.AUTO
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    trace: Path | None = None  # the file that the command replays
    display: str = "auto"  # as --display says
    project: Path = field(default_factory=Path.cwd)  # the folder that its paths are stored relative to
    is_named: bool = True  # by the user, and not after its command
    watch_seconds: float | None = None  # for phases and late hitches; None leaves it to the gate
    metric: str | None = None  # a regular expression for the number that it prints, which is then judged
    better: Better | None = None  # higher, unless it is given
    outputs: tuple[str, ...] = ()  # files that it writes, from its own folder
    probe_variables: Mapping[str, str] = field(default_factory=dict)  # they tell the probe where a step ends
    earlier: Workload | None = None  # of the run that it is compared with, whose kind of step it keeps
    earlier_phases: Sequence[
        Measurement
    ] = ()  # of that run, if it was watched. The same ones are timed again

    @property
    def digest(self) -> str:
        """A digest of the work, which a run stores. It is the same in any checkout, and reveals no secret."""
        if self.trace:
            return digest_of_file(self.trace)
        command = [self._relative(word) for word in self.command]
        env = {name: self._relative(value) for name, value in self.env.items()}
        cwd = self._relative(str(self.cwd or self.project))
        return privacy.digest(json.dumps([command, env, cwd], sort_keys=True), Path(command[0]).name)

    def _relative(self, text: str) -> str:
        """Return the text with its paths taken from the project's folder, or else from the home folder."""
        home = files.expanded("~")
        for folder, short in ((self.project, "."), (self.project.resolve(), "."), (home, "~")):
            if folder.name:
                text = re.sub(rf"(?<![\w./-]){re.escape(str(folder))}(?![\w.-])", short, text)
        return re.sub(r"(?<![\w./-])\./", "", text)

    @property
    def identity(self) -> migrations.ProgramIdentity:
        outline = migrations.outline_digest(self.name if self.is_named else None, self.command, self.env)
        return migrations.ProgramIdentity(self.name, self.digest, outline)

    def expanded(self, profile_env: Mapping[str, str]) -> Program:
        """Return the program with each $NAME that the profile sets replaced. Others stay, for a script to expand."""

        def expand(text: str) -> str:
            return _VARIABLE.sub(lambda match: profile_env.get(match[1] or match[2], match[0]), text)

        env = {name: expand(value) for name, value in self.env.items()}
        first, *arguments = map(expand, self.command)
        executable = str(files.expanded(first)) if first.startswith("~/") else first
        return replace(
            self, command=(executable, *arguments), env=env, outputs=tuple(map(expand, self.outputs))
        )


@functools.cache
def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: str | list[str]
    skip: Annotated[int, Meta(ge=0, le=MAX_FRAMES)] | None = None
    frames: Annotated[int, Meta(ge=1, le=MAX_FRAMES)] | None = None
    watch: Annotated[float, Meta(ge=0, le=MAX_WATCH_SECONDS)] | None = None
    clock: Clock = Clock.AUTO
    cwd: str = "."
    env: dict[Annotated[str, Meta(pattern="^[^=]+$")], str | int | float] = {}
    metric: str | None = None
    better: Better | None = None
    outputs: list[Annotated[str, Meta(min_length=1)]] = []


def read(path: Path | None) -> dict[str, Program]:
    """Return the programs in this file, or with no path those in interop.toml, which need not exist."""
    path, tables = profiles.section(path, "programs")
    return {name: _from_table(path, name, table) for name, table in tables.items()}


def _from_table(path: Path, name: str, value: object) -> Program:
    where = f"{path}: programs.{name}"
    try:
        table = msgspec.convert(value, _Table)
    except msgspec.ValidationError as error:
        raise UsageError(
            f"{where}: {str(error).replace('$.', '')}.\n"
            "It takes command, skip, frames, watch, clock (auto, frame or real), cwd, env, metric, "
            "better (higher or lower) and outputs (a list of files)."
        ) from None
    if not re.fullmatch(r"[\w .+-]+", name) or specs.names_a_scene(name) or name.lower().endswith(".trace"):
        raise UsageError(
            f"{where} needs another name: letters, digits and _.+-, and not a scene's or a file's."
        )
    env = {variable: str(text) for variable, text in table.env.items()}
    if "\0" in "".join([*table.command, table.cwd, *table.outputs, *env, *env.values()]):
        raise UsageError(f"{where} holds a null character, which no command can take.")
    if table.metric is not None:
        metric.require_valid(table.metric, f"{where}.metric")
    project = path.absolute().parent
    cwd = project / files.expanded(table.cwd)
    command = _words(table.command, f"{where}.command")
    return Program(
        name,
        command,
        table.skip,
        table.frames,
        table.clock,
        cwd,
        env,
        project=project,
        watch_seconds=table.watch,
        metric=table.metric,
        better=table.better,
        outputs=tuple(dict.fromkeys(table.outputs)),
    )


def from_command(text: str) -> Program:
    """Name a command after its file or script. Its arguments may be secret, so its digest stands for them."""
    command = _words(text, "--program")
    is_script = len(command) > 1 and command[1].endswith(_SCRIPT_SUFFIXES) and Path(command[1]).is_file()
    name = privacy.scrubbed(Path(command[1 if is_script else 0]).name)
    program = Program(name, command, is_named=False)
    if len(command) == 1:
        return program
    return replace(program, name=f"{name}-{program.digest[:_DIGITS_IN_NAME]}")


def from_trace(text: str) -> Program:
    path = files.expanded(text).absolute()
    if not path.is_file():
        raise UsageError(f"There is no trace {text}.")
    command = ("apitrace", "replay", "--benchmark", str(path))
    return Program(privacy.scrubbed(path.name), command, clock=Clock.REAL, trace=path)


def _words(command: str | list[str], where: str) -> tuple[str, ...]:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise UsageError(f"{where} cannot be split into words: {str(error).lower()}.") from None
    if not words or not words[0]:
        raise UsageError(f"{where} is empty. Give a command, such as 'glmark2 -b shading'.")
    if "\u00a0" in words[0]:  # as text that is copied from a web page has
        raise UsageError(f"{where} holds a no-break space, which does not separate words. Type a plain one.")
    if re.match(r"\w+=", words[0]):
        raise UsageError(f"{where} starts by setting a variable, and no shell runs it. Put `env` before it.")
    return tuple(words)
