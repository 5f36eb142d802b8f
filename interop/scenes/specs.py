"""The text that names a scene: `name:key=value,…` or `file.py:key=value,…`."""

import re
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.system import files


@dataclass(frozen=True)
class Spec:
    name: str
    script: Path | None
    settings: list[tuple[str, str]]


def parse(text: str) -> Spec:
    script = None
    if found := re.fullmatch(r"(.*?\.py)(?::(.*))?", text, re.IGNORECASE | re.DOTALL):
        script, settings = files.expanded(found[1]), found[2] or ""
        name = script.name
    else:
        name, _, settings = text.partition(":")
        name = name.lower()
    pairs: list[tuple[str, str]] = []
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = setting.partition("=")
        if not equals and pairs and pairs[-1][0] == "columns":  # the one value that is a list
            pairs[-1] = ("columns", f"{pairs[-1][1]},{key.strip()}")
            continue
        if not equals:
            raise UsageError(f"{setting!r} in {text!r} is not key=value. Write it like nbody:bodies=4096.")
        pairs.append((key.strip().replace("-", "_"), value.strip()))
    return Spec(name, script, pairs)
