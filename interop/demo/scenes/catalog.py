"""From `name:key=value,…` or `file.py:key=value,…` to a scene class and its parameters."""

from __future__ import annotations

import dataclasses
import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from interop.demo.scenes import parameters, scripts, specs
from interop.demo.scenes.builtin import BUILT_IN
from interop.demo.scenes.contract import BuiltInScene, Scene
from interop.demo.scenes.description import Arrays, Description
from interop.errors import UsageError


@dataclasses.dataclass(frozen=True)
class Choice:
    name: str
    kind: type[Scene]
    parameters: Any
    script: Path | None = None  # the user's file, if the scene is theirs
    given: frozenset[str] = frozenset()  # the parameters that were set, and `seed` even if the scene has none

    @property
    def description(self) -> Description | None:
        """None for a user's scene."""
        return BUILT_IN[self.name] if issubclass(self.kind, BuiltInScene) else None

    @property
    def saving(self) -> tuple[str, ...]:
        """The parameters that say where and when to save a snapshot."""
        snapshots = self.description and self.description.snapshots
        return (snapshots.save, snapshots.every) if snapshots else ()


def choose(spec: str, flags: Mapping[str, object] | None = None, seed: int | None = None) -> Choice:
    """`flags` are more parameters. `seed` goes to a scene that has such a parameter."""
    parsed = specs.parse(spec)
    name, script = parsed.name, parsed.script
    if not script and name not in BUILT_IN:
        raise UsageError(
            f"There is no scene {name!r}. Choose from {', '.join(BUILT_IN)}, or name a .py file."
        )
    kind = scripts.load(script) if script else pkgutil.resolve_name(BUILT_IN[name].scene)

    pairs = [*(flags or {}).items(), *parsed.settings]
    if seed is not None and "seed" in parameters.kinds(kind.Parameters):
        pairs.append(("seed", str(seed)))
    texts = dict(pairs)
    if clash := next(
        (key for key, value in pairs if texts[key] is not value and str(texts[key]) != str(value)), None
    ):
        raise UsageError(f"{clash} is given two values. Keep one.")
    given = frozenset(texts if seed is None else [*texts, "seed"])
    with scripts.blamed(script):
        return Choice(
            name, kind, parameters.build(name, kind.Parameters, checked(name, kind, texts)), script, given
        )


def choose_in_python(scene: object, values: Mapping[str, object]) -> Choice:
    """From a spec or a class."""
    if isinstance(scene, str | os.PathLike):
        return choose(os.fsdecode(scene), values)
    if not (isinstance(scene, type) and issubclass(scene, Scene)):
        raise UsageError(
            f"A scene is a name, a .py file or a subclass of interop.Scene, not {type(scene).__name__}."
        )
    name, declared = scene.__name__, scripts.checked(scene).Parameters
    return Choice(
        name, scene, parameters.build(name, declared, checked(name, scene, values)), None, frozenset(values)
    )


def checked(name: str, kind: type[Scene], given: Mapping[str, object]) -> dict[str, object]:
    """Parameters from text, or from a program's values by way of their text. None stands for the default."""
    holders = BUILT_IN[name].arrays if issubclass(kind, BuiltInScene) else {}
    kinds = parameters.kinds(kind.Parameters)
    values: dict[str, object] = {}
    for key, value in given.items():
        if isinstance(value, Mapping) and key in holders:
            values |= {key: None, holders[key]: Arrays(dict(value))}
        else:
            text = None if value is None else parameters.text_of(key, value, kinds.get(key))
            values[key] = parameters.parse(name, kind.Parameters, key, text)
    return values
