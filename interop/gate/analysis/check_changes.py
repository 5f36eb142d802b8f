"""Where, in a history, a check's result, a scene's picture or a program's results changed."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from interop.gate.analysis import commands, differences, kernels, pictures
from interop.gate.analysis.criteria import DEFAULT_CRITERIA
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.lineage import Order, labels_in_order
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.series import ReadWhole, Series
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Machine, Run
from interop.gate.results.store import Acceptance, ChangeKind
from interop.sharing.checks import Status


@dataclass(frozen=True)
class PictureChange:
    before: Measured
    after: Measured
    verdict: pictures.PictureVerdict


@dataclass(frozen=True)
class CheckChange:
    """A check whose status changed at a label.

    A scene's picture counts as the check SCENE/picture. It is `wrong-result` once it has changed, and `skip` if the
    code changed with it or it is damaged.
    """

    machine: Machine
    check: str
    label: str
    before: Status
    after: Status
    note: str | None = None  # if it has been accepted
    pictures: PictureChange | None = None

    @property
    def verdict(self) -> Verdict:
        if self.note is not None:
            return Verdict.PASS
        if self.after.failed:
            return Verdict.BROKEN
        return Verdict.INCONCLUSIVE if self.pictures and self.pictures.verdict.blocks_pass else Verdict.PASS


def of_checks(runs: Sequence[Run], order: Order) -> Iterator[CheckChange]:
    indexes = {label: index for index, label in enumerate(labels_in_order(runs, order))}
    known: dict[str, Status] = {}
    for run in sorted(runs, key=lambda run: indexes[run.label]):
        now = {check.name: check.status for check in run.checks}
        now |= {scene.name: scene.status for scene in run.scenes}
        if not run.source:
            now["driver/start"] = Status.ERROR if run.failure else Status.PASS
        for name, status in now.items():
            if known.get(name, status) != status:
                yield CheckChange(run.machine, name, run.label, known[name], status)
        known |= now


def of_pictures(series: Series, whole: ReadWhole) -> Iterator[CheckChange]:
    """Yield where the picture changed, between the newest runs of neighbouring labels."""
    *earlier, last = (point.measured[-1] for point in series.points)
    drawn = [*(measured for measured in earlier if measured[1].pictures), last]
    status, reference = Status.PASS, drawn[0]
    for before, after in itertools.pairwise(drawn):
        change = _picture_change(before, after, whole)
        if not change:
            continue
        if change.verdict.fails:
            now = Status.WRONG_RESULT if _picture_change(reference, after, whole) else Status.PASS
        else:
            now, reference = Status.SKIP, after
        yield CheckChange(
            series.machine, f"{series.scene}/picture", after[0].label, status, now, pictures=change
        )
        status = now


def of_results(series: Series) -> Iterator[CheckChange]:
    """Yield where a program's kernels or outputs began to differ from the last good ones, and where they stopped."""
    (_, good), *later = (point.measured[-1] for point in series.points)
    status = Status.PASS
    for run, measurement in later:
        found = commands.results(good, measurement, kernels.judge(good, measurement, lambda *_: None).results)
        now = {Likeness.SAME: Status.PASS, Likeness.DIFFERENT: Status.WRONG_RESULT}.get(found, status)
        if now != status:
            yield CheckChange(series.machine, f"{series.scene}/results", run.label, status, now)
        status = now
        if now == Status.PASS:
            good = measurement


def _picture_change(before: Measured, after: Measured, whole: ReadWhole) -> PictureChange | None:
    old_digests, new_digests = ([picture.digest for picture in side[1].pictures] for side in (before, after))
    if old_digests == new_digests or before[1].workload.parameters != after[1].workload.parameters:
        return None
    old_run, new_run = whole(before[0]), whole(after[0])
    old, new = old_run.scene(before[1].name) or before[1], new_run.scene(after[1].name) or after[1]
    verdict = pictures.judge(
        old, new, DEFAULT_CRITERIA, differences.drivers_differ((old_run, old), (new_run, new))
    )
    if verdict.likeness == Likeness.DIFFERENT or verdict.blocks_pass:
        return PictureChange((old_run, old), (new_run, new), verdict)
    return None


def with_notes(changes: Sequence[CheckChange], accepted: Sequence[Acceptance]) -> list[CheckChange]:
    notes = {
        (acceptance.machine.key, acceptance.scene, acceptance.label): acceptance.note
        for acceptance in accepted
        if acceptance.kind == ChangeKind.CHECK
    }
    return [
        dataclasses.replace(
            change, note=notes.get((change.machine.key, change.check, change.label), change.note)
        )
        for change in changes
    ]
