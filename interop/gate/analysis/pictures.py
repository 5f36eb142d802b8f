"""Whether two drivers drew the same pictures."""

import enum
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.analysis import pixels
from interop.gate.analysis.criteria import Criteria, OnChangedPicture
from interop.gate.results import pictures
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Measurement, Picture

_SPREAD_FACTOR = 10  # a difference so many times a workload's own spread is more than chance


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
    blocks_pass: bool = False  # it does not fail, but the pictures ought to have been compared and were not


NOT_COMPARED = PictureVerdict(Likeness.UNCHECKED, "the pictures were not compared")


def differing(before: Picture, after: Picture) -> pixels.Mask:
    """Return the pixels that plainly differ, at the size of the smaller picture. Raises DamagedError."""
    before, after = pictures.at_same_quality(before, after)
    limits = pixels.COARSE if after.quality < pictures.GOOD_QUALITY else pixels.FINE
    return pixels.differing(pictures.pixels(before), pictures.pixels(after), limits)


@functools.lru_cache(maxsize=64)
def _differing_percent(before: Picture, after: Picture) -> float:
    return 0 if before.digest == after.digest else pixels.share_percent(differing(before, after))


def _percent_by_frame(before: Sequence[Picture], after: Sequence[Picture]) -> dict[int, float]:
    earlier = {picture.frame: picture for picture in before}
    return {
        picture.frame: _differing_percent(earlier[picture.frame], picture)
        for picture in after
        if picture.frame in earlier
    }


def spread_percent(first: Sequence[Picture], second: Sequence[Picture]) -> float | None:
    """Return how far two processes under one driver differ, if they have a frame in common."""
    return max(_percent_by_frame(first, second).values(), default=None)


def _unchecked(why: str, *, blocks_pass: bool) -> PictureVerdict:
    reason = f"the pictures were not compared: {why}"
    return PictureVerdict(Likeness.UNCHECKED, reason, blocks_pass=blocks_pass)


def were_taken(measurement: Measurement) -> bool:
    """Return whether the measurement has pictures, or shows that it once had."""
    return bool(measurement.pictures) or measurement.picture_spread_percent is not None


def judge(
    old: Measurement, new: Measurement, criteria: Criteria, drivers_differ: bool = False
) -> PictureVerdict:
    if Notice.BLANK in new.notices and Notice.BLANK not in old.notices:
        return PictureVerdict(Likeness.DIFFERENT, "the later picture is blank", fails=True)
    if not were_taken(old):
        if not new.pictures:
            return _unchecked("these runs hold none", blocks_pass=False)
        return _unchecked("the earlier run holds none. For a baseline, --accept adds them", blocks_pass=False)
    if not old.pictures:
        return _unchecked("those of the earlier run are damaged. Measure it again", blocks_pass=True)
    if not new.pictures:
        return _unchecked("the later run holds none. Measure it again", blocks_pass=True)
    try:
        found = _percent_by_frame(old.pictures, new.pictures)
    except pictures.DamagedError:
        return _unchecked("a stored picture is damaged. Measure its run again", blocks_pass=True)
    if not found:
        return _unchecked("they are of different frames. Measure both with one workload", blocks_pass=True)

    tolerance = criteria.picture_tolerance_percent(new.name)
    frame = max(found, key=found.__getitem__)
    percent, own_percent = found[frame], new.picture_spread_percent or 0
    # A workload that varied a little before may vary a little more now, by chance.
    old_percent = old.picture_spread_percent or 0
    varies = old_percent > tolerance / 2 or tolerance < own_percent <= _SPREAD_FACTOR * old_percent
    if varies and percent <= _SPREAD_FACTOR * max(old_percent, own_percent):
        return _unchecked(
            f"the workload does not repeat its own picture. Two runs of it differ in {_share(old_percent)} of "
            f"the frame under the earlier driver, and in {_share(own_percent)} under the later",
            blocks_pass=own_percent > _SPREAD_FACTOR * old_percent,
        )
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
    is_other_code = bool(old.code and new.code) and old.code != new.code
    fails, blocks_pass = criteria.on_changed_picture != OnChangedPicture.REPORT, False
    if criteria.on_changed_picture == OnChangedPicture.AUTO and is_other_code:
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
