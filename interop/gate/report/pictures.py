"""What two drivers drew, for a page: the frame that differs most, a map of the difference, and whether it matters."""

import base64
import io
import math
import struct
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from interop.gate.analysis.criteria import DEFAULT_CRITERIA
from interop.gate.analysis.pictures import Likeness, PictureVerdict, differing, judge
from interop.gate.analysis.pixels import Mask
from interop.gate.results import pictures
from interop.gate.results.pictures import DamagedError
from interop.gate.results.run import Measurement, Picture

# One is far lighter than the other, so they read without colour vision too.
SLIGHT_COLOR, PLAIN_COLOR = (130, 60, 190), (255, 225, 120)
_BACKDROP = 0.3  # the brightness of the picture behind the map
_OPAQUE_LEVELS = 32
_MAP_QUALITY = 80
_MIN_SHOWN_WIDTH = 384  # a smaller picture is enlarged by a whole number
_MAX_THUMBNAIL_PIXELS = 2**22
_DAMAGED_PNG = (  # Pillow has no one error for it
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    IndexError,
    struct.error,
    Image.DecompressionBombError,
    Image.DecompressionBombWarning,
)


@dataclass(frozen=True)
class Pair:
    matters: bool
    headline: str
    reason: str
    caption: str
    size: tuple[int, int]  # on the page
    is_enlarged: bool
    after: str  # each is a data URL
    before: str = ""  # empty if the two are identical
    difference: str = ""


def pair(old: Measurement, new: Measurement, judged: PictureVerdict | None) -> Pair | None:
    """Return the pictures to show, or None if the two have no frame in common. Raises DamagedError."""
    judged = judged or judge(old, new, DEFAULT_CRITERIA)
    if frames := _frames(old, new, judged):
        return _pair(*frames, judged)
    if old.picture_png and new.picture_png and old.workload == new.workload:
        caption = "The last frame of a round, as a thumbnail. Runs that are measured now hold full pictures."
        return _pair(_thumbnail(old), _thumbnail(new), caption, judged)
    return None


def _frames(
    old: Measurement, new: Measurement, judged: PictureVerdict
) -> tuple[Picture, Picture, str] | None:
    earlier, later = ({picture.frame: picture for picture in side.pictures} for side in (old, new))
    common = earlier.keys() & later.keys()
    if not common or old.workload.size != new.workload.size:
        return None
    frame, caption = max(common), f"Frame {max(common)}"
    if judged.differing_percent and judged.frame is not None:
        frame, caption = judged.frame, f"Frame {judged.frame}, which differs most"
    before, after = pictures.at_same_quality(earlier[frame], later[frame])
    height, width, _ = pictures.pixels(later[frame]).shape  # a program's workload has no size
    caption += f", at {width * later[frame].reduction}×{height * later[frame].reduction}."
    if after.reduction > 1:
        caption += f" A baseline keeps it at 1/{after.reduction} of that size, so both are shown that way."
    return before, after, caption


def _thumbnail(measurement: Measurement) -> Picture:
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(io.BytesIO(measurement.picture_png), formats=["PNG"])
        if image.width * image.height > _MAX_THUMBNAIL_PIXELS:
            raise DamagedError
        return pictures.for_run(0, np.asarray(image.convert("RGB")))
    except _DAMAGED_PNG:
        raise DamagedError from None


def _pair(before: Picture, after: Picture, caption: str, judged: PictureVerdict) -> Pair:
    first, second = pictures.pixels(before), pictures.pixels(after)
    height, width, _ = second.shape
    zoom = math.ceil(_MIN_SHOWN_WIDTH / width)
    is_identical = np.array_equal(first, second)
    has_map = not is_identical and first.shape == second.shape
    return Pair(
        judged.likeness == Likeness.DIFFERENT,
        _headline(judged, is_identical),
        judged.reason,
        caption,
        (zoom * width, zoom * height),
        zoom > 1,
        _url(after.webp),
        "" if is_identical else _url(before.webp),
        _url(_map(first, second, differing(before, after))) if has_map else "",
    )


def _headline(judged: PictureVerdict, is_identical: bool) -> str:
    if judged.fails:
        return "The difference matters."
    if judged.likeness == Likeness.DIFFERENT and judged.blocks_pass:
        return "The picture changed, and the driver may be the cause."
    if judged.likeness == Likeness.DIFFERENT:
        return "The picture changed, but that does not fail the gate."
    if is_identical:
        return "Both drew the same picture."
    if judged.likeness == Likeness.UNCHECKED:
        return "Whether the difference matters is not known."
    return "The difference does not matter." if judged.differing_percent else "The pictures look the same."


def _map(first: pictures.Pixels, second: pictures.Pixels, plain: Mask) -> bytes:
    """Draw the differences over a dim copy of the picture, which shows where things are."""
    levels = np.abs(second.astype(np.int16) - first).max(axis=2, keepdims=True)
    opacity = np.minimum(levels / _OPAQUE_LEVELS, 1)
    blended = opacity * SLIGHT_COLOR + (1 - opacity) * _BACKDROP * second.mean(axis=2, keepdims=True)
    # A single pixel would vanish when the page scales the map down.
    thickened = Image.fromarray(plain.astype(np.uint8)).filter(ImageFilter.MaxFilter(3))
    blended[np.asarray(thickened, bool)] = PLAIN_COLOR
    file = io.BytesIO()
    Image.fromarray(blended.astype(np.uint8)).save(file, "WEBP", quality=_MAP_QUALITY)
    return file.getvalue()


def _url(webp: bytes) -> str:
    return f"data:image/webp;base64,{base64.b64encode(webp).decode()}"
