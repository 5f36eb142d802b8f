"""The files that a scene or a check is made of, for an archive. No scene is imported."""

import importlib.util
import re
from pathlib import Path

from interop.demo.scenes.builtin import BUILT_IN
from interop.demo.scenes.specs import Spec
from interop.errors import InteropError
from interop.system import dependencies, sources

_QUOTED_SOURCE = re.compile(r"""["']([^"'\n]*\.(?:cl|glsl))["']""")


def files_of(scene: Spec, users_folder: str = "scenes") -> dict[str, Path]:
    """By their places in an archive. A user's scene goes in with the kernels and shaders that it names, and no more."""
    if scene.script is None:
        return dependencies.sources_of_scene(module_of(scene)) if scene.name in BUILT_IN else {}
    if not scene.script.is_file():
        return {}
    script = scene.script.resolve()
    code = importlib.util.decode_source(script.read_bytes())
    found = {f"{users_folder}/{scene.name}": script}
    for name in _QUOTED_SOURCE.findall(code):
        try:
            files = sources.files_of(
                script.with_suffix(name) if name in (".cl", ".glsl") else script.parent / name
            )
        except InteropError:
            continue
        for file in files:
            inside = file.relative_to(script.parent) if file.is_relative_to(script.parent) else file.name
            found[Path(users_folder, inside).as_posix()] = file
    if "PointRenderer" in code:  # the one public name that brings kernels and shaders of its own
        found |= dependencies.sources_of_scene("interop.demo.render.points")
    return found


def files_of_check(name: str) -> dict[str, Path]:
    """Of one of the checks that the gate runs: `sharing/TRANSPORT/…` or `scenes/LABEL/…`."""
    match name.split("/"):
        case ["sharing" | "images", *_]:
            modules = "interop.gate.verify.checks.sharing", "interop.sharing.round_trip"
            return dependencies.sources_named_in("".join(map(dependencies.text_of, modules)))
        case ["scenes", label, _]:
            for scene, description in BUILT_IN.items():
                if label in description.verified:
                    return files_of(Spec(scene, None, []))
    return {}


def module_of(scene: Spec) -> str:
    """Of a built-in scene."""
    return BUILT_IN[scene.name].scene.partition(":")[0]
