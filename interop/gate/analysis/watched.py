"""What a program did as it was watched. Its timed frames are few, so a loss or a hitch there must not pass unseen."""

import heapq
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from interop.gate.analysis import confounders, hitches, metrics, verdicts
from interop.gate.analysis.confounders import Confounder
from interop.gate.analysis.drift import log_fps
from interop.gate.analysis.speed import Speed
from interop.gate.analysis.verdicts import Objection
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Environment, Measurement, Phase, Sample

# A watch has one process on each side, in long turns. On shared cores two of one driver can differ by this much for
# seconds on end, and on a GPU so can their X servers.
_MARGIN_PERCENT = 25
_PARTS, _MIN_TURNS = 3, 3  # of a phase, and in each of them
_MIN_TURNS_FOR_HITCHES = 6
_EARLY_END_SHARE, _EARLY_END_SECONDS = 0.8, 1


def difference_in_work(old: Sequence[Sample], new: Sequence[Sample], tolerance_percent: float) -> str:
    """Return how the draws or the launches in a frame differ between two sides, or an empty string."""
    for name in ("draws", "launches"):
        before, after = (
            sum(getattr(sample, name) for sample in side) / sum(sample.frames for sample in side)
            for side in (old, new)
        )
        if abs(after - before) > tolerance_percent / 100 * max(before, after, 1):
            return (
                f"a frame has {before:,.1f} {name} under the earlier driver and {after:,.1f} under the later"
            )
    return ""


def objections(timed: Speed, timed_change_percent: float) -> Iterator[Objection]:
    """Yield what the watch shows and the timed frames do not."""
    old, new = timed.before[-1], timed.after[-1]
    if not (old.phase and new.phase):
        return
    if new.phase.was_cut_short and new.phase.number == new.phase.count:
        reason = (
            "the watch was cut short by a loss that the timed frames do not show. Give --watch to see it all"
        )
        yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)
    if _has_ended_early(old.phase, new.phase):
        reason = (
            f"it ends after {new.phase.end_seconds:.0f} s, and goes on under the earlier driver. Find out why"
        )
        yield Objection(Verdict.INCONCLUSIVE, reason, is_unmeasured=True)
    count = min(len(old.phase.turns), len(new.phase.turns))
    if count >= _MIN_TURNS_FOR_HITCHES:
        whole = _speed(timed, range(count))
        assessment = metrics.judge(whole, {})
        for objection in assessment.objections:
            reason = f"while it was watched, {objection.reason}"
            if assessment.hitch_ms:
                reason += f". {hitches.describe(whole.after, assessment.hitch_ms).sentence}"
            verdict = Verdict.INCONCLUSIVE if whole.confounders else objection.verdict
            yield Objection(verdict, reason.rstrip("."), is_unmeasured=True)
    parts = min(_PARTS, count // _MIN_TURNS)
    speeds = [
        _speed(timed, range(count * part // parts, count * (part + 1) // parts)) for part in range(parts)
    ]
    worst = min(speeds, key=lambda speed: speed.change_percent, default=None)
    if not worst or worst.change_percent > min(
        -worst.rule.threshold_percent, timed_change_percent - _MARGIN_PERCENT
    ):
        return
    part = f"part {speeds.index(worst) + 1} of {parts} of " if parts > 1 else ""
    when = f"{part}the time that it was watched"
    reason = f"FPS fell by {-worst.change_percent:.1f}% in {when}, but not in the timed frames"
    other_work = difference_in_work(
        worst.before[0].samples, worst.after[0].samples, worst.rule.threshold_percent
    )
    # A live comparison would have made a phase of a lasting loss, and sampled that.
    if worst.drift and worst.verdict == Verdict.REGRESSED and not (worst.confounders or other_work):
        yield Objection(Verdict.REGRESSED, reason)
    else:
        advice = "Measure again, and if that repeats, set `skip` to time later frames or `clock` to real"
        yield Objection(Verdict.INCONCLUSIVE, f"{reason}. {advice}", is_unmeasured=True)


def _has_ended_early(old: Phase, new: Phase) -> bool:
    """Return whether it ended both sooner and after fewer frames, which no change of speed explains."""
    is_sooner = new.end_seconds + _EARLY_END_SECONDS < _EARLY_END_SHARE * old.end_seconds
    has_fewer_frames = new.program_frames < _EARLY_END_SHARE * old.program_frames
    return new.program_ended and new.number == new.count and is_sooner and has_fewer_frames


def _speed(timed: Speed, turns: range) -> Speed:
    """Compare these turns of the two watches."""
    old, new = (_as_measurement(side[-1], turns) for side in (timed.before, timed.after))
    environment = new.environment or Environment()
    if timed.drift:
        estimate = verdicts.unpaired([log_fps(old)], [log_fps(new)], timed.drift.deviation)
    else:
        estimate = verdicts.paired(
            [after - before for before, after in zip(log_fps(old), log_fps(new), strict=True)]
        )
    # A short spell of load is enough to make hitches, so the busiest turns count.
    busiest = [
        heapq.nlargest(_MIN_TURNS, side.samples, key=lambda turn: turn.others_share) for side in (old, new)
    ]
    shares = [
        confounders.busy_share([msgspec.structs.replace(new, samples=turns)], environment)
        for turns in busiest
    ]
    return replace(
        timed,
        before=[old],
        after=[new],
        fps_before=math.exp(statistics.fmean(log_fps(old))),
        estimate=estimate,
        rule=replace(timed.rule, threshold_percent=timed.rule.threshold_percent + _MARGIN_PERCENT),
        confounders=[Confounder(confounders.busy_reason(share), []) for share in shares if share],
    )


def _as_measurement(measurement: Measurement, turns: range) -> Measurement:
    assert measurement.phase
    samples = measurement.phase.turns[turns.start : turns.stop]
    return msgspec.structs.replace(
        measurement, samples=samples, summary=measurement.phase.summary, notices=[], hitch_stage=""
    )
