"""What a scene has produced: its pictures and checks, and a digest of the code that produced them."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import hashlib
import io
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
from PIL import Image

import interop
from interop.demo.app.loop import FrameLoop
from interop.gate.results import pictures
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Picture
from interop.gate.targets.scene.rounds import Rounds
from interop.sharing.checks import Status
from interop.sharing.named import contents_of
from interop.system import sources
from interop.video import stills

_EARLY_FRAME, _LATEST_FRAME = 2, 60
_FRAMES_IF_CHAOTIC = (0, 1, 2)
_PATIENCE_SECONDS = 3  # for the frames after the early one
_THUMBNAIL_SIDE = 128


class EncodingError(Exception):
    """A picture was drawn, but could not be put in the form in which it is stored."""


def take_pictures(rounds: Rounds) -> list[Picture]:
    """Take them straight after the first frame, since a scene that has been reset may keep traces of its past."""
    loop = rounds.loop
    frames = (
        _FRAMES_IF_CHAOTIC if loop.scene.chaotic else (0, _EARLY_FRAME, min(rounds.length, _LATEST_FRAME))
    )
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with concurrent.futures.ThreadPoolExecutor() as pool:
        encoding = [pool.submit(pictures.for_run, 0, stills.pixels(loop.canvas))]
        for frame in range(1, max(frames) + 1):
            if frame > _EARLY_FRAME and time.monotonic() > deadline:
                break
            rounds.run(1)
            if frame in frames:
                encoding.append(pool.submit(pictures.for_run, frame, stills.pixels(loop.canvas)))
        try:
            return [future.result() for future in encoding]
        except (OSError, ValueError, KeyError, MemoryError) as error:  # a Pillow with no WebP raises KeyError
            raise EncodingError(
                f"The scene's picture could not be taken ({type(error).__name__}: {error})."
            ) from None


def thumbnail_png(loop: FrameLoop) -> bytes:
    image, file = Image.fromarray(stills.pixels(loop.canvas)), io.BytesIO()
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BOX)
    image.save(file, "PNG")
    return file.getvalue()


def verified(loop: FrameLoop) -> tuple[Status, str]:
    """Return the status and the detail that the scene's own checks give."""
    checks = loop.verify()
    if wrong := [f"{check.name}: {check.detail}" for check in checks if not check.passed]:
        return Status.WRONG_RESULT, "; ".join(wrong)
    if not checks:
        return Status.SKIP, "the scene defines no verify()"
    return Status.PASS, ", ".join(check.name for check in checks)


def signs_of_no_work(loop: FrameLoop) -> list[Notice]:
    """Return whether the picture or the shared objects are empty. A scene with no checks has only these."""
    notices = []
    pixels = stills.pixels(loop.canvas)
    if (pixels == pixels[0, 0]).all():
        notices.append(Notice.BLANK)
    written = [
        contents_of(loop.bridge.calls, shared.gl) for shared in loop.scene.shared if shared.access != "read"
    ]
    if written and not any(np.frombuffer(contents.read(), np.uint8).any() for contents in written):
        notices.append(Notice.UNWRITTEN)
    return notices


def code_digest(loop: FrameLoop) -> str:
    """Return a digest of interop, and of a user's scene with its modules, kernels, shaders and input files."""
    files = {*Path(interop.__file__).parent.rglob("*.py"), *loop.source_files}
    for folder in (sources.kernel("").parent, sources.shader("").parent):
        files |= {path.resolve() for path in folder.rglob("*")}
    if loop.choice.script:
        files |= _modules_in(loop.choice.script.resolve().parent)
    for field in dataclasses.fields(loop.choice.parameters):
        if isinstance(value := getattr(loop.choice.parameters, field.name), Path):
            files.add(value)
    digests = set()
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            digests.add(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]


def _modules_in(folder: Path) -> set[Path]:
    """Return the files of the modules that were imported from this folder, and are not installed there."""
    installed = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    paths = [Path(getattr(module, "__file__", "") or "") for module in list(sys.modules.values())]
    return {
        path for path in paths if path.is_relative_to(folder) and not any(map(path.is_relative_to, installed))
    }
