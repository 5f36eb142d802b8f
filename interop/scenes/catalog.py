"""From `name:key=value,…` or `file.py:key=value,…` to a scene class and its parameters."""

from __future__ import annotations

import dataclasses
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from interop.errors import UsageError
from interop.scenes import parameters, scripts, specs
from interop.scenes.builtin import BUILT_IN
from interop.scenes.contract import BuiltInScene, Scene
from interop.scenes.description import Arrays, Description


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


def choose(spec: str, flags: Mapping[str, str] | None = None, seed: int | None = None) -> Choice:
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
    if clash := next((key for key, value in pairs if texts[key] != value), None):
        raise UsageError(f"{clash} is given two values. Keep one.")
    given = frozenset(texts if seed is None else [*texts, "seed"])
    with scripts.blamed(script):
        return Choice(name, kind, parameters.parse(name, kind.Parameters, texts), script, given)


def choose_in_python(scene: object, values: Mapping[str, object]) -> Choice:
    """From a spec or a class, with parameters as a program gives them."""
    texts = {name: str(each) for name, each in values.items() if not isinstance(each, Mapping | None)}
    if isinstance(scene, str | Path):
        choice = choose(str(scene), texts)
    elif isinstance(scene, type) and issubclass(scene, Scene):
        declared = scripts.checked(scene).Parameters
        choice = Choice(
            scene.__name__, scene, parameters.parse(scene.__name__, declared, texts), None, frozenset(texts)
        )
    else:
        raise UsageError(
            f"A scene is a name, a .py file or a subclass of interop.Scene, not {type(scene).__name__}."
        )
    arrays = values_from_python(
        choice, {name: each for name, each in values.items() if isinstance(each, Mapping)}
    )
    return dataclasses.replace(choice, parameters=dataclasses.replace(choice.parameters, **arrays))


def values_from_python(choice: Choice, values: Mapping[str, object]) -> dict[str, object]:
    """Checked as the command line's are. None stands for the default."""
    declared, found = type(choice.parameters), dict[str, object]()
    holders = choice.description.arrays if choice.description else {}
    for name, value in values.items():
        if isinstance(value, Mapping) and name in holders:
            found |= {name: None, holders[name]: Arrays(dict(value))}
        else:
            found[name] = parameters.parse_one(
                choice.name, declared, name, None if value is None else str(value)
            )
    return found
