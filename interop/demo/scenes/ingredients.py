"""The files that a scene or a check is made of, by their places in an archive. No scene is imported."""

import contextlib
import importlib.util
import re
from pathlib import Path

from interop.demo.scenes.specs import BUILT_IN, Spec
from interop.errors import InteropError
from interop.system import sources

_QUOTED_SOURCE = re.compile(r"""["']([^"'\n]*\.(?:cl|glsl))["']""")
# What each may build, with any solver and renderer. A test compares these with what the scenes really open.
_POINTS = "shaders/stars.glsl shaders/blur.glsl shaders/tone.glsl"
_SHARING = "kernels/verify/sharing.cl kernels/round_trip.cl kernels/image_kinds.cl shaders/verify_words.glsl"
_SCENES = {
    "simplegl": "kernels/*wave.cl shaders/wave_*.glsl shaders/blur.glsl shaders/tone.glsl",
    "nbody": f"""
        kernels/direct_*.cl kernels/tree*.cl kernels/hermite*.cl kernels/leapfrog.cl
        kernels/gas.cl kernels/galaxies.cl shaders/globe.glsl
        kernels/potential.cl kernels/tracers.cl kernels/*stars.cl kernels/*glow.cl {_POINTS}
    """,
    "particles": "kernels/particles.cl shaders/edges.glsl shaders/spheres.glsl",
    "mandelbrot": "kernels/mandelbrot.cl shaders/picture.glsl",
}


def shipped(*patterns: str) -> dict[str, Path]:
    """Return interop's own kernels and shaders that match, and all that they include."""
    home = sources.kernel_folder().resolve().parent
    matches = [file for pattern in patterns for file in home.glob(pattern)]
    return {file.relative_to(home).as_posix(): file for match in matches for file in sources.files_of(match)}


def files_of(scene: Spec, users_folder: str = "scenes") -> dict[str, Path]:
    """Return a scene's sources. A user's scene comes with the kernels and shaders that it names, and no more."""
    if scene.script is None:
        return shipped(*_SCENES.get(scene.name, "").split())
    if not scene.script.is_file():
        return {}
    script = scene.script.resolve()
    code = importlib.util.decode_source(script.read_bytes())
    found = {f"{users_folder}/{scene.name}": script}
    for name in _QUOTED_SOURCE.findall(code):
        named = script.with_suffix(name) if name in (".cl", ".glsl") else script.parent / name
        with contextlib.suppress(InteropError):  # the text may be no file's name
            for file in sources.files_of(named):
                inside = file.relative_to(script.parent) if file.is_relative_to(script.parent) else file.name
                found[Path(users_folder, inside).as_posix()] = file
    if "PointRenderer" in code:  # the one public name that brings shaders of its own
        found |= shipped(*_POINTS.split())
    return found


def files_of_check(name: str) -> dict[str, Path]:
    """Return the sources of a check that the gate runs: `sharing/TRANSPORT/…` or `scenes/LABEL/…`."""
    match name.split("/"):
        case ["sharing" | "images", *_]:
            return shipped(*_SHARING.split())
        case ["scenes", label, _]:
            for scene, description in BUILT_IN.items():
                if label in description.verified:
                    return shipped(*_SCENES[scene].split())
    return {}
