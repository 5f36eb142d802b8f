"""From `name:key=value,…` or `file.py:key=value,…` to a scene class and its parameters."""

from __future__ import annotations

import dataclasses
import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from interop.demo.scenes import parameters, scripts, specs
from interop.demo.scenes.contract import Scene
from interop.demo.scenes.description import Arrays, Description
from interop.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Choice:
    """A scene and its parameters, ready to be built."""

    name: str
    scene_class: type[Scene]
    parameters: Any = None
    script: Path | None = None  # the user's file, if the scene is in one
    description: Description | None = None  # of a built-in scene
    given: frozenset[str] = frozenset()  # the parameters that were set, and `seed` even if the scene has none

    @property
    def saving_parameters(self) -> tuple[str, ...]:
        """The names of the parameters that say where and when to save a snapshot."""
        return ("save", "save_every") if self.description and self.description.has_snapshots else ()

    @property
    def snapshot_path(self) -> Path | None:
        return self.parameters.save if self.saving_parameters else None

    def parse(self, given: Mapping[str, object]) -> dict[str, object]:
        """Return checked values from text, or from a program's values. None stands for the default."""
        declared = self.scene_class.Parameters
        array_holders = self.description.arrays if self.description else {}
        types = parameters.types_of(declared)
        values: dict[str, object] = {}
        for key, value in given.items():
            if isinstance(value, Mapping) and key in array_holders:
                values |= {key: None, array_holders[key]: Arrays(dict(value))}
            else:
                text = None if value is None else parameters.text_of(key, value, types.get(key))
                values[key] = parameters.parse(self.name, declared, key, text)
        return values

    def replace_values(self, values: Mapping[str, object]) -> Choice:
        return dataclasses.replace(self, parameters=dataclasses.replace(self.parameters, **values))


def choose(spec: str, flags: Mapping[str, object] | None = None, seed: int | None = None) -> Choice:
    """Return the scene that a spec names. `flags` are more parameters, and `seed` goes to a scene that has one."""
    parsed = specs.parse(spec)
    if parsed.script:
        choice = Choice(parsed.name, scripts.load(parsed.script), script=parsed.script)
    elif description := specs.BUILT_IN.get(parsed.name):
        choice = Choice(parsed.name, pkgutil.resolve_name(description.scene), description=description)
    else:
        raise UsageError(
            f"There is no scene {parsed.name!r}. Choose from {', '.join(specs.BUILT_IN)}, or name a .py file."
        )

    pairs = [*(flags or {}).items(), *parsed.settings]
    if seed is not None and "seed" in parameters.types_of(choice.scene_class.Parameters):
        pairs.append(("seed", str(seed)))
    given = dict(pairs)
    for key, value in pairs:
        if given[key] is not value and str(given[key]) != str(value):
            raise UsageError(f"{key} is given two values. Keep one.")
    with scripts.blamed(parsed.script):
        choice = _with_parameters(choice, given)
    return choice if seed is None else dataclasses.replace(choice, given=choice.given | {"seed"})


def choose_in_python(scene: object, values: Mapping[str, object]) -> Choice:
    """Choose by a spec or by a class."""
    if isinstance(scene, str | os.PathLike):
        return choose(os.fsdecode(scene), values)
    if not (isinstance(scene, type) and issubclass(scene, Scene)):
        raise UsageError(
            f"A scene is a name, a .py file or a subclass of interop.Scene, not {type(scene).__name__}."
        )
    return _with_parameters(Choice(scene.__name__, scripts.check_class(scene)), values)


def _with_parameters(choice: Choice, given: Mapping[str, object]) -> Choice:
    declared, values = choice.scene_class.Parameters, choice.parse(given)
    rest = [field.name for field in dataclasses.fields(declared) if field.init and field.name not in values]
    defaults = choice.parse(dict.fromkeys(rest))
    return dataclasses.replace(choice, parameters=declared(**values, **defaults), given=frozenset(given))
