"""Where, in a history, a check's result or a scene's picture changed."""

from __future__ import annotations

import dataclasses
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from interop.analysis import pictures
from interop.analysis.criteria import USUAL
from interop.analysis.drift import Measured
from interop.analysis.lineage import Order, labels_in_order
from interop.analysis.series import Series
from interop.results.outcomes import Status
from interop.results.run import Machine, Measurement, Run
from interop.results.store import Acceptance, ChangeKind

PICTURE = "/picture"  # after a scene's name, as the name of a check
_THUMBNAIL_LEVELS, _THUMBNAIL_SHARE = 8, 0.001


@dataclass(frozen=True)
class CheckChange:
    """A picture is `wrong-result` once it has changed, and `skip` if the code changed with it."""

    machine: Machine
    check: str
    label: str
    before: Status
    after: Status
    note: str | None = None  # if it has been accepted


def of_checks(runs: Sequence[Run], order: Order) -> Iterator[CheckChange]:
    places = {label: place for place, label in enumerate(labels_in_order(runs, order))}
    known: dict[str, Status] = {}
    for run in sorted(runs, key=lambda run: places[run.label]):
        now = {check.name: check.status for check in run.checks}
        now |= {each.name: each.status for each in run.scenes}
        if not run.source:
            now["driver/start"] = Status.ERROR if run.failure else Status.PASS
        for name, status in now.items():
            if known.get(name, status) != status:
                yield CheckChange(run.machine, name, run.label, known[name], status)
        known |= now


def of_pictures(series: Series, whole: Callable[[Run], Run]) -> Iterator[CheckChange]:
    """From each label's newest run. `whole` adds the pictures, which a store leaves out."""

    def differs(before: Measured, after: Measured) -> pictures.PictureVerdict | None:
        if {each.digest for each in before[1].pictures} == {each.digest for each in after[1].pictures}:
            return None
        old, new = (whole(run).scene(each.name) or each for run, each in (before, after))
        if _thumbnails_agree(old, new):  # FLIP takes seconds, and a history may hold hundreds of pictures
            return None
        found = pictures.judge(old, new, USUAL)
        return found if found.likeness == pictures.Likeness.DIFFERENT else None

    drawn = [point.measured[-1] for point in series.points if point.measured[-1][1].pictures]
    status, first = Status.PASS, next(iter(drawn), None)
    for before, after in itertools.pairwise(drawn):
        if found := differs(before, after):
            assert first
            if not found.fails:
                now, first = Status.SKIP, after
            else:
                now = Status.WRONG_RESULT if differs(first, after) else Status.PASS
            yield CheckChange(series.machine, series.scene + PICTURE, after[0].label, status, now)
            status = now


def _thumbnails_agree(old: Measurement, new: Measurement) -> bool:
    try:
        first, second = (
            np.asarray(Image.open(io.BytesIO(each.picture_png), formats=["PNG"]), int) for each in (old, new)
        )
        return bool((abs(first - second) > _THUMBNAIL_LEVELS).mean() < _THUMBNAIL_SHARE)
    except (OSError, ValueError, Image.DecompressionBombError):  # damaged, or of different sizes
        return False


def with_notes(changes: Sequence[CheckChange], accepted: Sequence[Acceptance]) -> list[CheckChange]:
    notes = {
        (each.machine.key, each.scene, each.label): each.note
        for each in accepted
        if each.kind == ChangeKind.CHECK
    }
    return [
        dataclasses.replace(each, note=notes.get((each.machine.key, each.check, each.label), each.note))
        for each in changes
    ]
