"""What a scene draws, for comparing drivers, and a digest of the code that draws it."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import hashlib
import sys
import sysconfig
import time
from pathlib import Path

import interop
from interop.gate.results import pictures
from interop.gate.results.run import Picture
from interop.gate.targets.scene.rounds import Rounds
from interop.system import sources
from interop.video import stills

_EARLY_FRAME, _LATEST_FRAME = 2, 60
_FRAMES_IF_CHAOTIC = (0, 1, 2)
_PATIENCE_SECONDS = 3  # for the frames after the early one
_PACKAGE = Path(interop.__file__).parent


class EncodingError(Exception):
    """A picture was drawn, but could not be put in the form in which it is stored."""


def take(rounds: Rounds) -> list[Picture]:
    """Straight after the first frame, since a scene that has been reset may keep traces of its past."""
    loop = rounds.loop
    frames = (0, _EARLY_FRAME, min(rounds.length, _LATEST_FRAME))
    if loop.scene.chaotic:
        frames = _FRAMES_IF_CHAOTIC
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with concurrent.futures.ThreadPoolExecutor() as pool:
        encoding = [pool.submit(pictures.for_run, 0, stills.pixels(loop.canvas))]
        for frame in range(1, max(frames) + 1):
            if frame > _EARLY_FRAME and time.monotonic() > deadline:
                break
            rounds.untimed(1)
            if frame in frames:
                encoding.append(pool.submit(pictures.for_run, frame, stills.pixels(loop.canvas)))
        try:
            return [future.result() for future in encoding]
        except (OSError, ValueError, KeyError, MemoryError) as error:  # a Pillow with no WebP raises KeyError
            raise EncodingError(f"{type(error).__name__}: {error}") from None


def code_digest(rounds: Rounds) -> str:
    """Of all of interop, and of the user's scene with its own modules, kernels, shaders and input files."""
    loop = rounds.loop
    files = {*_PACKAGE.rglob("*.py"), *loop.app.source_files}
    for folder in (sources.kernel("").parent, sources.shader("").parent):
        files |= {each.resolve() for each in folder.rglob("*")}
    installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    if loop.choice.script:
        folder = loop.choice.script.resolve().parent
        modules = [Path(getattr(each, "__file__", "") or "") for each in list(sys.modules.values())]
        files |= {
            each
            for each in modules
            if each.is_relative_to(folder) and not any(map(each.is_relative_to, installed))
        }
    settings = [
        getattr(loop.choice.parameters, each.name) for each in dataclasses.fields(loop.choice.parameters)
    ]
    files |= {each for each in settings if isinstance(each, Path)}
    digests = set()
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digests.add(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]
