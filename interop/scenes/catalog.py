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
from interop.scenes.contract import Scene
from interop.scenes.description import Description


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
        return None if self.script else BUILT_IN[self.name]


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
