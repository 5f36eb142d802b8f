"""The built-in scenes, and the text that names a scene: `name:key=value,…` or `file.py:key=value,…`.

This imports nothing heavy, since `--help` reads it.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from interop.demo.scenes import mandelbrot, nbody, particles, simplegl
from interop.errors import UsageError
from interop.system import files

# Flags, checks and the gate's suite follow this order.
BUILT_IN = {
    "simplegl": simplegl.DESCRIPTION,
    "nbody": nbody.DESCRIPTION,
    "particles": particles.DESCRIPTION,
    "mandelbrot": mandelbrot.DESCRIPTION,
}
# What can be measured under a name that is no scene's.
OTHER_BENCHMARKS = [name for scene in BUILT_IN.values() for name in scene.benchmarks if name not in BUILT_IN]

_SCRIPT = re.compile(r"(.*?\.py)(?::(.*))?", re.IGNORECASE | re.DOTALL)
# These go by name alone, so a user's scene with such a parameter has the same syntax.
_LISTS = {name for description in BUILT_IN.values() for name in description.lists}


@dataclass(frozen=True)
class Spec:
    name: str
    script: Path | None
    settings: list[tuple[str, str]]


def names_a_scene(text: str) -> bool:
    """Return whether the text names a built-in scene or a script."""
    return bool(_SCRIPT.fullmatch(text)) or text.partition(":")[0].lower() in (*BUILT_IN, *OTHER_BENCHMARKS)


def script_of(text: str) -> Path | None:
    """Return the user's file that the text names, if it names one."""
    return files.expanded(found[1]) if (found := _SCRIPT.fullmatch(text)) else None


def parse(text: str) -> Spec:
    script = None
    if found := _SCRIPT.fullmatch(text):
        script, settings = files.expanded(found[1]), found[2] or ""
        name = script.name
    else:
        name, _, settings = text.partition(":")
        name = name.lower()
    pairs: list[tuple[str, str]] = []
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = setting.partition("=")
        if equals:
            pairs.append((key.strip().replace("-", "_"), value.strip()))
        elif pairs and pairs[-1][0] in _LISTS:
            list_name, items = pairs.pop()
            pairs.append((list_name, f"{items},{setting.strip()}"))
        else:
            raise UsageError(f"{setting!r} in {text!r} is not key=value. Write it like nbody:bodies=4096.")
    return Spec(name, script, pairs)
