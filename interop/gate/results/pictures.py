"""Pictures as they are stored: WebP, in steps of ever smaller size.

Each step is made from the one before it. So two equal pictures are equal at every step, and can be compared at the
lower of their two.
"""

import hashlib
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from interop.gate.results.run import Picture

Pixels = NDArray[np.uint8]  # upright rows of RGB

_LOSSLESS, GOOD_QUALITY = 100, 90
# Each is a quality and a reduction.
_STEPS = ((_LOSSLESS, 1), (GOOD_QUALITY, 1), (50, 1), (50, 2), (50, 4), (50, 8))
_LAST_STEP_AT_FULL_SIZE = 2
_MAX_LOSSLESS_PIXELS = 2**20  # a larger picture would seldom fit, and trying takes long
_BYTES_IN_A_RUN, _BYTES_IN_A_BASELINE = 2**18, 2**15
_PIXELS_PER_BYTE = (
    16  # a large picture gets more room in a baseline, since a reduced one loses its thin lines
)


class DamagedError(ValueError):
    """A stored picture cannot be decoded."""


def for_run(frame: int, pixels: Pixels) -> Picture:
    """Return the picture at full size, and lossless if that is small enough."""
    image = Image.fromarray(pixels)
    digest = hashlib.sha256(image.tobytes()).hexdigest()[:16]
    picture = _encoded(frame, digest, image, 0 if image.width * image.height <= _MAX_LOSSLESS_PIXELS else 1)
    while len(picture.webp) > _BYTES_IN_A_RUN and _step(picture) < _LAST_STEP_AT_FULL_SIZE:
        picture = _smaller(picture)
    return picture


def for_baseline(picture: Picture) -> Picture:
    """Return the picture small enough to be committed."""
    height, width, _ = pixels(picture).shape
    max_bytes = max(_BYTES_IN_A_BASELINE, width * height * picture.reduction**2 // _PIXELS_PER_BYTE)
    while len(picture.webp) > max_bytes and _step(picture) < len(_STEPS) - 1:
        picture = _smaller(picture)
    return picture


def at_same_quality(first: Picture, second: Picture) -> tuple[Picture, Picture]:
    """Compress the better picture as the other one was."""
    while _step(first) < _step(second):
        first = _smaller(first)
    while _step(second) < _step(first):
        second = _smaller(second)
    return first, second


def pixels(picture: Picture) -> Pixels:
    """Decode the picture, or raise DamagedError."""
    try:
        with Image.open(io.BytesIO(picture.webp), formats=["WEBP"]) as image:
            return np.asarray(image.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise DamagedError(error) from None


def _step(picture: Picture) -> int:
    if (picture.quality, picture.reduction) not in _STEPS:
        raise DamagedError("no picture is stored with this quality and reduction")
    return _STEPS.index((picture.quality, picture.reduction))


def _smaller(picture: Picture) -> Picture:
    step = _step(picture) + 1
    _, reduction = _STEPS[step]
    image = Image.fromarray(pixels(picture)).reduce(reduction // picture.reduction)
    return _encoded(picture.frame, picture.digest, image, step)


def _encoded(frame: int, digest: str, image: Image.Image, step: int) -> Picture:
    quality, reduction = _STEPS[step]
    file = io.BytesIO()
    if quality == _LOSSLESS:
        image.save(file, "WEBP", lossless=True, quality=0, method=1)  # here, both mean effort
    else:
        image.save(file, "WEBP", quality=quality, method=1)
    return Picture(frame, digest, quality, reduction, file.getvalue())
