"""Whether two drivers drew the same pictures, by NVIDIA's perceptual measure FLIP (Andersson and others, 2020)."""

from __future__ import annotations

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from interop.analysis.criteria import Criteria, OnChangedPicture
from interop.results import pictures
from interop.results.run import Measurement, Picture

PLAIN_ERROR = 0.3  # of FLIP's 0 to 1: from here on, a pixel plainly differs
_NEIGHBOURS = (3, 3, 1)
_NO_FLIP = "they are not identical, and to measure by how much needs `pip install flip-evaluator`"


class Likeness(enum.StrEnum):
    SAME = "same"
    DIFFERENT = "different"
    UNCHECKED = "unchecked"


@dataclass(frozen=True)
class PictureVerdict:
    likeness: Likeness
    reason: str
    fails: bool = False
    frame: int | None = None  # the one that differs most
    differing_percent: float | None = None  # of that frame
    tolerance_percent: float | None = None
    blocks_pass: bool = False  # it does not fail, but evidence that there ought to be is lacking


NOT_TAKEN = PictureVerdict(Likeness.UNCHECKED, "the pictures were not compared")


class IncomparableError(Exception):
    pass


def error_map(before: Picture, after: Picture) -> NDArray[np.float32]:
    """FLIP's error at each pixel, at the size of the smaller picture. Raises IncomparableError.

    GL lets drivers place points and edges a pixel apart. So a colour is forgiven as far as it lies between those of
    the same pixel's neighbours in the other picture.
    """
    from scipy import ndimage

    try:
        import flip_evaluator

        first, second = (
            np.divide(pictures.pixels(each), 255, dtype=np.float32)
            for each in pictures.at_one_step(before, after)
        )
    except ImportError:  # it has no wheel for some machines
        raise IncomparableError(_NO_FLIP) from None
    except ValueError:
        raise IncomparableError("a stored picture is damaged") from None
    if first.shape != second.shape:
        return np.ones(second.shape[:2], np.float32)

    def beyond(own: NDArray[np.float32], other: NDArray[np.float32]) -> NDArray[np.float32]:
        least, most = ndimage.minimum_filter(other, _NEIGHBOURS), ndimage.maximum_filter(other, _NEIGHBOURS)
        return own - np.clip(own, least, most)

    added, removed = beyond(second, first), -beyond(first, second)
    forgiven = first + np.where(abs(added) > abs(removed), added, removed)
    errors, _, _ = flip_evaluator.evaluate(first, forgiven, "LDR", applyMagma=False)
    return errors[..., 0]


@functools.lru_cache(maxsize=64)
def _differing_percent(before: Picture, after: Picture) -> float:
    if before.digest == after.digest:
        return 0
    return 100 * float((error_map(before, after) > PLAIN_ERROR).mean())


def differences(before: Sequence[Picture], after: Sequence[Picture]) -> dict[int, float]:
    """For each frame that both have, the percentage of it that plainly differs. Raises IncomparableError."""
    earlier = {each.frame: each for each in before}
    return {
        each.frame: _differing_percent(earlier[each.frame], each) for each in after if each.frame in earlier
    }


def spread_percent(first: Sequence[Picture], second: Sequence[Picture]) -> float | None:
    """How far two processes under one driver differ, if that can be told."""
    try:
        return max(differences(first, second).values(), default=None)
    except IncomparableError:
        return None


def _unchecked(why: str, *, blocks_pass: bool) -> PictureVerdict:
    reason = f"the pictures were not compared: {why}"
    return PictureVerdict(Likeness.UNCHECKED, reason, blocks_pass=blocks_pass)


def _took_pictures(measurement: Measurement) -> bool:
    """Return whether pictures were taken, even if the store has since left them out as damaged."""
    is_scene_since_1_1 = bool(measurement.code) and not measurement.is_program
    return bool(measurement.pictures) or measurement.picture_spread_percent is not None or is_scene_since_1_1


def judge(
    old: Measurement, new: Measurement, criteria: Criteria, drivers_differ: bool = False
) -> PictureVerdict:
    if not _took_pictures(old):
        if not new.pictures:
            return _unchecked("these runs hold none", blocks_pass=False)
        return _unchecked("the earlier run holds none. For a baseline, --accept adds them", blocks_pass=False)
    if not old.pictures:
        return _unchecked("those of the earlier run are damaged. Measure it again", blocks_pass=True)
    if not new.pictures:
        return _unchecked("the later run holds none. Measure it again", blocks_pass=True)
    tolerance = criteria.picture_tolerance_percent(new.name)
    if (old.picture_spread_percent or 0) > tolerance / 2:
        return _unchecked(
            f"the workload does not repeat its own picture. Under the earlier driver, two runs of it differ in "
            f"{_share(old.picture_spread_percent or 0)} of the frame",
            blocks_pass=False,
        )
    try:
        found = differences(old.pictures, new.pictures)
    except IncomparableError as error:
        return _unchecked(str(error), blocks_pass=True)
    if not found:
        return _unchecked("they are of different frames", blocks_pass=True)

    frame = max(found, key=found.__getitem__)
    percent, own_percent = found[frame], new.picture_spread_percent or 0
    allowed = f"the tolerance is {tolerance:g}%"
    if max(percent, own_percent) <= tolerance:
        most = (
            f"at most {_share(percent)} of a frame differs, and {allowed}" if percent else "nothing differs"
        )
        reason = f"the pictures agree at {_frames(found)}: {most}"
        return PictureVerdict(Likeness.SAME, reason, False, frame, percent, tolerance)
    if old.picture_spread_percent is None:
        return _unchecked(
            "they differ, but it is not known whether the workload repeats its own picture", blocks_pass=True
        )

    reason = f"it draws another picture: {_share(percent)} of frame {frame} plainly differs, and {allowed}"
    if percent <= tolerance:
        reason = (
            f"it no longer repeats its picture: two runs differ in {_share(own_percent)} of it, and {allowed}"
        )
    elif found[min(found)] <= tolerance:
        reason += f". Frame {min(found)} agrees"
    fails, blocks_pass = criteria.on_changed_picture != OnChangedPicture.REPORT, False
    if criteria.on_changed_picture == OnChangedPicture.AUTO and old.code != new.code:
        fails, blocks_pass = False, drivers_differ
        if drivers_differ:
            reason += ". The code changed as well as the driver, so compare both drivers with the same code"
        else:
            reason += ". The two sides ran different code, so this fails only with --on-changed-picture fail"
    return PictureVerdict(Likeness.DIFFERENT, reason, fails, frame, percent, tolerance, blocks_pass)


def _share(percent: float) -> str:
    return f"{percent:.0f}%" if percent >= 10 else f"{percent:.2f}%"


def _frames(found: dict[int, float]) -> str:
    *first, last = sorted(found)
    return f"frames {', '.join(map(str, first))} and {last}" if first else f"frame {last}"
