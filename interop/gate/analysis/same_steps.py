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
_LONGER = 1.03  # than the runs of a benchmark of fixed duration differ


@dataclass(frozen=True)
class Basis:
    """Both sides, with their samples timed for the same work."""

    before: Side
    after: Side
    unmatched_share: float = 0  # of one side's time, in steps that the other did not do
    assumed_share: float = 0  # of the earlier side's time here, which stands for such steps on both sides
    repeated: tuple[Side, Side] | None = None  # the same for the steps that the program repeats, alone


AS_MEASURED = Basis((), ())


def of(before: Side, after: Side) -> Basis:
    old, new = ([sample for repeat in side for sample in repeat.samples] for side in (before, after))
    if not (old and new and all(sample.steps for sample in (*old, *new))):
        return Basis(before, after)
    common = set.intersection(*({step.signature for step in sample.steps} for sample in (*old, *new)))
    counts = dict.fromkeys(common, 0.0)
    for step in (step for sample in old for step in sample.steps if step.signature in common):
        counts[step.signature] += step.count / len(old)

    def unmatched_seconds(sample: Sample) -> float:
        return sum(step.seconds for step in sample.steps if step.signature not in common)

    def retimed(seconds_of: Callable[[Sample], float]) -> tuple[Side, Side]:
        return _retimed(before, old[0].frames, seconds_of), _retimed(after, old[0].frames, seconds_of)

    often = {signature: count for signature, count in counts.items() if count >= _MIN_REPEATS}
    repeated = retimed(lambda sample: _seconds_for(often, sample)) if often else None
    if len({StepKind.digest(sample.steps) for sample in (*old, *new)}) == 1:
        return Basis(before, after, repeated=repeated)

    # A side that only got less far has no such steps, and the rest of the other's are then left out.
    assumed_seconds = min(map(unmatched_seconds, (*old, *new)))

    def seconds_of(sample: Sample) -> float:
        start_and_end_seconds = max(sample.seconds - sum(step.seconds for step in sample.steps), 0)
        return _seconds_for(counts, sample) + assumed_seconds + start_and_end_seconds

    def loss(seconds_of: Callable[[Sample], float]) -> float:
        return statistics.geometric_mean(map(seconds_of, new)) / statistics.geometric_mean(
            map(seconds_of, old)
        )

    share = max(min(unmatched_seconds(sample) / sample.seconds for sample in side) for side in (old, new))
    # A fixed job may be done in other launches under another driver. If it then takes longer, that is a loss.
    is_fixed = (
        before[-1].workload.unit == Unit.RUNS and len({StepKind.digest(sample.steps) for sample in old}) == 1
    )
    if is_fixed and loss(lambda sample: sample.seconds) > max(loss(seconds_of), _LONGER):
        return Basis(before, after, share, repeated=repeated)
    assumed_share = assumed_seconds / statistics.fmean(map(seconds_of, old))
    return Basis(*retimed(seconds_of), share, assumed_share, repeated)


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
