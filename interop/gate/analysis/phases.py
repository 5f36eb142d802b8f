"""A program's verdict, from those of its phases. Each phase is judged as a scene is."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from interop.gate.analysis.drift import Measured
from interop.gate.analysis.scene import PhaseVerdict, SceneVerdict
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Measurement

Judge = Callable[[Sequence[Measured], Sequence[Measured]], SceneVerdict]


def counterparts(side: Sequence[Measured], phase: Measurement) -> list[Measured]:
    """Return the same phase from each run that has it."""
    return [
        (run, other)
        for run, measurement in side
        for other in measurement.all_phases
        if _from_the_end(other) == _from_the_end(phase)
    ]


def _from_the_end(measurement: Measurement) -> int:
    return measurement.phase.count - measurement.phase.number if measurement.phase else 0


def judge(before: Sequence[Measured], after: Sequence[Measured], judge_one: Judge) -> SceneVerdict:
    """Return the verdict of the worst phase, and of several such the last."""
    (_, old), (_, new) = before[-1], after[-1]
    last = judge_one(before, after)
    if not new.phase or (new.failed and not new.phases):
        return last
    counts = {len(old.all_phases), len(new.all_phases), new.phase.count}
    if len(counts) > 1 and not last.verdict.is_bad:
        reason = (
            f"{len(old.all_phases)} of its phases were timed in the earlier run, and {len(new.all_phases)} of "
            f"{new.phase.count} in the later. Measure both again. For a baseline, run `interop check --accept`"
        )
        return replace(last, verdict=Verdict.INCONCLUSIVE, reason=reason, is_complete=False)
    if counts != {new.phase.count} or not new.phases:
        return last

    judged = [judge_one(counterparts(before, phase), counterparts(after, phase)) for phase in new.phases]
    judged.append(last)
    records = [measurement.phase for measurement in new.all_phases if measurement.phase]
    deciding, remarks = len(judged) - 1, []
    for place in reversed(range(len(judged) - 1)):
        verdict = judged[place].verdict
        if verdict.is_good and judged[place].change_percent is None:
            remarks.append(f"{records[place].name} was only watched: {judged[place].reason}")
        elif not verdict.is_good and verdict.rank < judged[deciding].verdict.rank:
            deciding = place
    rows = [
        PhaseVerdict(
            record.name,
            found.fps_before,
            found.fps_after,
            found.change_percent,
            found.verdict,
            found.interval_percent,
            found.picture_detail,
            found.reason,
        )
        for record, found in zip(records, judged, strict=True)
    ]
    result = judged[deciding]
    return replace(
        result,
        reason=f"in {records[deciding].name}, {result.reason}",
        remarks=[*result.remarks, *remarks],
        results=last.results,
        kernels=last.kernels,
        phases=rows,
        watched_seconds=new.watched_seconds,
        phase_number=deciding + 1,
    )
