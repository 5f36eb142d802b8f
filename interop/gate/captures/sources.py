"""A captured program's sources, gathered with all that they include, so that they build in any folder."""

from __future__ import annotations

import hashlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from interop.gate.captures import records
from interop.gate.captures.records import Unit

_WORD = r"""(?:"[^"]*"|'[^']*'|\\.|\S)+"""
_INCLUDE_OPTION = re.compile(rf"(?<!\S)-I\s*({_WORD})\s*")
_DEFINE_OPTION = re.compile(rf"(?<!\S)-D\s*(\w+)=({_WORD})")
_DIRECTIVE = re.compile(
    r"^[ \t]*#[ \t]*(?:include\b|define[ \t]+(\w+)[ \t])[ \t]*(.*?)(?=/[/*]|\r|$)", re.MULTILINE
)
_MAX_EXPANSIONS = 8


class _Header(Struct, frozen=True):
    input: int
    name: str


class _Recipe(Struct, frozen=True):
    """One step in the making of a program: see probe/capture_programs.c."""

    step: str
    input: int
    options: str = ""
    directory: str = ""
    headers: list[_Header] = []
    units: list[int] = []
    id: int = 0
    value: str = ""


@dataclass(frozen=True)
class Program:
    units: list[Unit]
    link_options: str | None
    files: dict[str, bytes]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:8]


def gather(raw: Path, recipe_hash: int) -> Program | None:
    """Return the program of that recipe, or None if a part of it came from an unknown binary."""
    files: dict[str, bytes] = {}
    try:
        recipe = _recipe(raw, recipe_hash)
        units = [_unit(raw, build, number, files) for number, build in enumerate(_builds(raw, recipe))]
    except FileNotFoundError:
        return None
    return Program(units, recipe.options if recipe.step == "link" else None, files)


def _recipe(raw: Path, recipe_hash: int) -> _Recipe:
    return records.read(raw / f"blob-{recipe_hash}", _Recipe)


def _builds(raw: Path, recipe: _Recipe) -> list[_Recipe]:
    if recipe.step != "link":
        return [recipe]
    return [build for unit in recipe.units for build in _builds(raw, _recipe(raw, unit))]


def _unit(raw: Path, build: _Recipe, number: int, files: dict[str, bytes]) -> Unit:
    origin, constants = _recipe(raw, build.input), []
    while origin.step == "constant":
        constants.append((origin.id, origin.value))
        origin = _recipe(raw, origin.input)
    content = raw / f"blob-{origin.input}"
    # No folder of the user's is needed any more, and none should be sent to others.
    options = _INCLUDE_OPTION.sub("", build.options)
    if origin.step == "il":
        files[f"source{number}.spv"] = content.read_bytes()
        return Unit(f"source{number}.spv", options, constants[::-1])
    includes = _Includes(raw, build, files)
    files[f"source{number}.cl"] = includes.rewritten(content)
    if includes.names:
        options = _DEFINE_OPTION.sub(_without_path, options)
        # A driver's cache may go by the source and the options alone, and miss a change in a header.
        options += f" -I . -D SOURCES_{hashlib.sha256(repr(files).encode()).hexdigest()[:8]}"
    if (
        options != build.options
    ):  # the driver's cache will not have it, so one build may as well tell the types
        options += " -cl-kernel-arg-info"
    return Unit(f"source{number}.cl", options)


def _unquoted(word: str) -> str:
    return re.sub(r"""\\?["']|\\(?= )""", "", word)


def _without_path(define: re.Match[str]) -> str:
    value = _unquoted(define[2])
    return (
        f"-D {define[1]}=." if len(value) > 1 and value[0] == "/" and os.access(value, os.F_OK) else define[0]
    )


class _Includes:
    """Copies the headers of one unit into `files`, and points each #include at its copy.

    It evaluates no #if. A header that is not found is left to the compiler, which may never come to it.
    """

    def __init__(self, raw: Path, build: _Recipe, files: dict[str, bytes]) -> None:
        self.names: dict[Path, str] = {}
        self._files = files
        self._given = {
            header.name: raw / f"blob-{_recipe(raw, header.input).input}" for header in build.headers
        }
        folders = map(_unquoted, _INCLUDE_OPTION.findall(build.options))
        self._folders = [Path(build.directory, folder) for folder in (*folders, ".")]
        self._macros = defaultdict[str, set[str]](set)
        for name, value in _DEFINE_OPTION.findall(build.options):
            self._macros[name].add(_unquoted(value))

    def rewritten(self, file: Path) -> bytes:
        text = os.fsdecode(file.read_bytes())
        return os.fsencode(_DIRECTIVE.sub(lambda directive: self._follow(directive, file.parent), text))

    def _follow(self, directive: re.Match[str], folder: Path) -> str:
        macro, operand = directive[1], directive[2].strip()
        if macro:
            self._macros[macro].add(operand)
            return directive[0]
        name = self._expanded(operand)
        header = self._given.get(name) or self._find(name, folder)
        if not header:
            return directive[0]
        if header not in self.names:
            plain_name = re.sub(r"[^\w.]", "_", Path(name).name, flags=re.ASCII)
            self.names[header] = copy = f"header{len(self._files)}-{plain_name}"
            self._files[copy] = b""  # which takes its number
            self._files[copy] = self.rewritten(header)
        return f'#include "{self.names[header]}" '

    def _find(self, name: str, first_folder: Path) -> Path | None:
        for folder in (first_folder, *self._folders):
            if os.access(folder / name, os.R_OK) and (folder / name).is_file():
                return (folder / name).resolve()
        return None

    def _expanded(self, operand: str) -> str:
        """Return the path in `"a.h"`, `<a.h>`, `HEADER` or `STRING(FOLDER/a.h)`."""
        for _ in range(_MAX_EXPANSIONS):
            if quoted := re.fullmatch(r'"(.*)"|<(.*)>', operand):
                return quoted[1] or quoted[2] or ""
            if call := re.fullmatch(r"\w+\s*\((.*)\)", operand):
                operand = call[1].strip()
            elif (word := re.match(r"\w+", operand)) and len(self._macros[word[0]]) == 1:
                operand = min(self._macros[word[0]]) + operand[word.end() :]
        return operand
