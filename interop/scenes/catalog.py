"""From `name:key=value,…` or `file.py:key=value,…` to a scene class and its parameters."""

from __future__ import annotations

import dataclasses
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from interop import files
from interop.errors import UsageError
from interop.scenes import parameters, scripts
from interop.scenes.builtin import BUILT_IN
from interop.scenes.contract import Scene


@dataclasses.dataclass(frozen=True)
class Choice:
    name: str
    kind: type[Scene]
    parameters: Any
    script: Path | None = None  # the user's file, if the scene is theirs


def choose(spec: str, flags: Mapping[str, str] | None = None, seed: int | None = None) -> Choice:
    """`flags` are more parameters. `seed` goes to a scene that has such a parameter."""
    script = None
    if found := re.fullmatch(r"(.*?\.py)(?::(.*))?", spec, re.IGNORECASE | re.DOTALL):
        script, settings = files.expanded(found[1]), found[2] or ""
        name, kind = script.name, scripts.load(script)
    else:
        name, _, settings = spec.partition(":")
        if (name := name.lower()) not in BUILT_IN:
            raise UsageError(
                f"There is no scene {name!r}. Choose from {', '.join(BUILT_IN)}, or name a .py file."
            )
        kind = pkgutil.resolve_name(BUILT_IN[name][1])

    pairs = list((flags or {}).items())
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = setting.partition("=")
        if not equals:
            raise UsageError(f"{setting!r} in {spec!r} is not key=value. Write it like nbody:bodies=4096.")
        pairs.append((key.strip().replace("-", "_"), value.strip()))
    if seed is not None and "seed" in parameters.kinds(kind.Parameters):
        pairs.append(("seed", str(seed)))
    texts = dict(pairs)
    if clash := next((key for key, value in pairs if texts[key] != value), None):
        raise UsageError(f"{clash} is given two values. Keep one.")
    with scripts.blamed(script):
        return Choice(name, kind, parameters.parse(name, kind.Parameters, texts), script)
