"""The programs that the user has named: with --program, as a trace, or in interop.toml. Nothing else gives one."""

from __future__ import annotations

import enum
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from interop.drivers import profiles
from interop.errors import UsageError
from interop.results.privacy import scrubbed
from interop.scenes import specs
from interop.system import files

MOST_FRAMES = 100_000
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_FOLDERS = re.compile(r"[^\s=:,]*/(?=[^/\s])")


class Clock(enum.StrEnum):
    AUTO = "auto"
    FRAME = "frame"  # time advances by 1/60 s at each swap
    REAL = "real"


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

    def expanded(self, profile_env: Mapping[str, str]) -> Program:
        """With the profile's value for each $NAME that it has. Any other stays as it is, for a script."""

        def expand(text: str) -> str:
            return _VARIABLE.sub(lambda found: profile_env.get(found[1] or found[2], found[0]), text)

        env = {name: expand(value) for name, value in self.env.items()}
        first, *arguments = map(expand, self.command)
        return replace(self, command=(_with_home(first), *arguments), env=env)


def _with_home(word: str) -> str:
    return str(files.expanded(word)) if word.startswith("~/") else word


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: str | list[str]
    skip: Annotated[int, Meta(ge=0, le=MOST_FRAMES)] | None = None
    frames: Annotated[int, Meta(ge=1, le=MOST_FRAMES)] | None = None
    clock: Clock = Clock.AUTO
    cwd: str = "."
    env: dict[Annotated[str, Meta(pattern="^[^=]+$")], str | int | float] = {}


def read(path: Path | None) -> dict[str, Program]:
    """None stands for interop.toml, which need not exist."""
    path, tables = profiles.section(path, "programs")
    return {name: _from_table(path, name, table) for name, table in tables.items()}


def _from_table(path: Path, name: str, value: object) -> Program:
    where = f"{path}: programs.{name}"
    try:
        table = msgspec.convert(value, _Table)
    except msgspec.ValidationError as error:
        raise UsageError(
            f"{where}: {str(error).replace('$.', '')}.\n"
            "It takes command, skip, frames, clock (auto, frame or real), cwd and env."
        ) from None
    if not re.fullmatch(r"[\w .+-]+", name) or specs.names_a_scene(name) or name.lower().endswith(".trace"):
        raise UsageError(
            f"{where} needs another name: letters, digits and _.+-, and not a scene's or a file's."
        )
    env = {variable: str(text) for variable, text in table.env.items()}
    if "\0" in "".join([*table.command, table.cwd, *env, *env.values()]):
        raise UsageError(f"{where} holds a null character, which no command can take.")
    cwd = path.absolute().parent / files.expanded(table.cwd)
    command = _words(table.command, f"{where}.command")
    return Program(name, command, table.skip, table.frames, table.clock, cwd, env)


def from_command(text: str) -> Program:
    """Its name is the command without folders, so that it is the same on every machine."""
    command = _words(text, "--program")
    return Program(without_folders(command), command)


def without_folders(command: Sequence[str]) -> str:
    return scrubbed(shlex.join(_FOLDERS.sub("", word) for word in command))


def from_trace(text: str) -> Program:
    path = files.expanded(text).absolute()
    if not path.is_file():
        raise UsageError(f"There is no trace {text}.")
    return Program(
        scrubbed(path.name), ("apitrace", "replay", "--benchmark", str(path)), clock=Clock.REAL, trace=path
    )


def _words(command: str | list[str], where: str) -> tuple[str, ...]:
    try:
        words = shlex.split(command) if isinstance(command, str) else command
    except ValueError as error:
        raise UsageError(f"{where} cannot be split into words: {str(error).lower()}.") from None
    if not words or not words[0]:
        raise UsageError(f"{where} is empty. Give a command, such as 'glmark2 -b shading'.")
    return tuple(words)
