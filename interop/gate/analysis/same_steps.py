"""Comparing two sides of a program that never swaps on the same work.

A sample lists the kinds of step that it did, each with its count and its time. A benchmark of fixed duration does
fewer of them under a slower driver, and a program that tunes itself does other ones. So each sample's time is worked
out anew for one list of steps: those that all samples did, as often as the earlier side did them.
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Measurement, Sample, StepKind

Side = Sequence[Measurement]  # its repeats

_MIN_REPEATS = 4  # of a kind of step that is no part of the program's loading
_STEADY_SHARE = 0.1  # of a side's time, in steps that not all of its own samples did
_LONGER_RUN = 1.03  # than the runs of a benchmark of fixed duration differ
_LONGER_STEP = 2.5  # than tuning explains, which doubles a size until a step is long enough


@dataclass(frozen=True)
class Basis:
    """Both sides, with their samples timed for the same work."""

    before: Side
    after: Side
    unmatched_share: float = 0  # of one side's time, in steps that the other did not do
    assumed_share: float = 0  # of the earlier side's time here, which stands for such steps on both sides
    repeated: tuple[Side, Side] | None = None  # the same for the steps that the program repeats, alone
    step_growth: float = 1  # of the mean step as it was measured. If runs vary, the least that all show


AS_MEASURED = Basis((), ())


def of(before: Side, after: Side) -> Basis:
    old, new = ([sample for repeat in side for sample in repeat.samples] for side in (before, after))
    if not (old and new and all(sample.steps for sample in (*old, *new))):
        return Basis(before, after)
    common = _done_by_all([*old, *new])
    counts = dict.fromkeys(common, 0.0)
    for step in (step for sample in old for step in sample.steps if step.signature in common):
        counts[step.signature] += step.count / len(old)

    def retimed(seconds_of: Callable[[Sample], float]) -> tuple[Side, Side]:
        return _retimed(before, old[0].frames, seconds_of), _retimed(after, old[0].frames, seconds_of)

    often = {signature: count for signature, count in counts.items() if count >= _MIN_REPEATS}
    repeated = retimed(lambda sample: _seconds_for(often, sample)) if often else None
    if _did_the_same([*old, *new]):
        return Basis(before, after, repeated=repeated)

    # A side that only got less far has no such steps, and the rest of the other's are then left out.
    assumed_seconds = min(_seconds_outside(common, sample) for sample in (*old, *new))

    def seconds_of(sample: Sample) -> float:
        start_and_end_seconds = max(sample.seconds - sum(step.seconds for step in sample.steps), 0)
        return _seconds_for(counts, sample) + assumed_seconds + start_and_end_seconds

    def growth(seconds_of: Callable[[Sample], float]) -> float:
        return statistics.geometric_mean(map(seconds_of, new)) / statistics.geometric_mean(
            map(seconds_of, old)
        )

    share = max(_least_share_outside(common, side) for side in (old, new))
    as_measured = growth(_mean_step_seconds)
    # A seed that is taken for a count makes each run's steps a kind of their own, but leaves their number alone.
    is_steady = len({sample.frames for sample in (*old, *new)}) == 1 or all(
        _least_share_outside(_done_by_all(side), side) < _STEADY_SHARE for side in (old, new)
    )
    least_growth = min(map(_mean_step_seconds, new)) / max(map(_mean_step_seconds, old))
    step_growth = as_measured if is_steady else least_growth
    # A program may do its job in other launches under another driver. If that takes longer, it is a loss.
    if before[-1].workload.unit == Unit.RUNS:
        is_loss = _did_the_same(old) and as_measured > max(growth(seconds_of), _LONGER_RUN)
    else:
        is_loss = assumed_seconds > 0 and step_growth > max(growth(seconds_of), _LONGER_STEP)
    if is_loss:
        return Basis(before, after, share, repeated=repeated)
    assumed_share = assumed_seconds / statistics.fmean(map(seconds_of, old))
    return Basis(*retimed(seconds_of), share, assumed_share, repeated, step_growth)


def _mean_step_seconds(sample: Sample) -> float:
    return sample.seconds / sample.frames


def _done_by_all(samples: Sequence[Sample]) -> set[int]:
    return set.intersection(*({step.signature for step in sample.steps} for sample in samples))


def _did_the_same(samples: Sequence[Sample]) -> bool:
    return len({StepKind.digest(sample.steps) for sample in samples}) == 1


def _seconds_outside(signatures: set[int], sample: Sample) -> float:
    return sum(step.seconds for step in sample.steps if step.signature not in signatures)


def _least_share_outside(signatures: set[int], samples: Sequence[Sample]) -> float:
    return min(_seconds_outside(signatures, sample) / sample.seconds for sample in samples)


def _seconds_for(counts: dict[int, float], sample: Sample) -> float:
    return sum(counts.get(step.signature, 0) * step.seconds / step.count for step in sample.steps) or 1e-9


def _retimed(side: Side, frames: int, seconds_of: Callable[[Sample], float]) -> Side:
    return [
        replace(
            repeat,
            samples=[replace(sample, frames=frames, seconds=seconds_of(sample)) for sample in repeat.samples],
        )
        for repeat in side
    ]
