"""Each scene against its reference, in numbers and in the picture."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from interop.demo.app.loop import FrameLoop
from interop.demo.render.view import View
from interop.demo.scenes import scripts
from interop.demo.scenes.catalog import choose
from interop.demo.scenes.contract import Scene
from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.sharing.checks import Check
from interop.video import stills

_SIZE, _FPS, _FRAMES = (320, 180), 4, 8
# Rasterisers may differ in which pixel a point on a boundary goes to.
_LEVELS, _OUTLIERS = 6, 0.02
_NUDGES = [(0, 0), *itertools.product((-1 / 8, 1 / 8), repeat=2)]  # softpipe moves every point by this much


@contextlib.contextmanager
def _after_some_frames(fixture: Fixture, spec: str) -> Iterator[FrameLoop]:
    choice, bridge = choose(spec), fixture.bridge(fixture.setup.best_transport)
    with (
        scripts.blamed(choice.script),
        FrameLoop(bridge, choice, _SIZE, _FPS) as loop,
    ):
        for _ in range(_FRAMES):
            loop.frame()
        yield loop


def numbers(fixture: Fixture, spec: str) -> Iterator[Check]:
    with _after_some_frames(fixture, spec) as loop:
        checks = loop.verify()
    if not checks:
        raise SkipError("the scene ran, and defines no verify()")
    yield from checks


def picture(fixture: Fixture, spec: str) -> Iterator[Check]:
    with _after_some_frames(fixture, spec) as loop:
        before = stills.pixels(loop.canvas)
        loop.frame()
        got = stills.pixels(loop.canvas)
        pixels = _against_reference(got, loop.scene, loop.camera.view(loop.canvas))
    drawn = bool((got != got[0, 0]).any())
    yield Check("something is drawn", drawn, "" if drawn else f"every pixel is {got[0, 0].tolist()}")
    if pixels is not None:
        moved = bool((got != before).any())
        yield Check("it moves", moved, "" if moved else "two frames in a row are the same")
        yield pixels


def _against_reference(got: NDArray[np.uint8], scene: Scene, view: View) -> Check | None:
    """Return the check of the first nudge that passes, or else the failure with none."""
    failures = []
    for nudge in _NUDGES:
        if (expected := scene.expected_picture(_nudged(view, *nudge))) is None:
            return None  # a user's scene has no reference
        check = Check.compare("pixels", got, expected * 255, _LEVELS, _OUTLIERS)
        if check.passed:
            return check
        failures.append(check)
    return failures[0]


def _nudged(view: View, right_pixels: float, up_pixels: float) -> View:
    matrix = view.matrix.copy()
    matrix[:, :2] += np.outer(matrix[:, 3], 2 * np.divide((right_pixels, up_pixels), view.size))
    return dataclasses.replace(view, matrix=matrix)
