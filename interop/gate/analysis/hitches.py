"""The slowest frames: how well their mean is known, and whether a driver has hitches that another lacks."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from interop.gate.results.run import Measurement, Sample

_MIN_BLOCKS = 8
_RESAMPLES = 100
_SHORTEST_MS = 1e-6
_MAX_HITCHES_PER_BLOCK = 3  # they come in bursts, so more of them are no more evidence
_MIN_HITCH_MS = 1  # by which a frame is longer than the slow ones were
_HITCH_IN_MEDIANS = 2
_MIN_TO_RECUR = 3
_MIN_SHARE_OF_TIME = 0.01


@dataclass(frozen=True)
class _Block:
    """A process's frames, or a stretch of them if there are few processes."""

    frames: int
    slowest_ms: NDArray[np.float64]  # longest first


def _samples(repeats: Sequence[Measurement]) -> list[Sample]:
    return [sample for repeat in repeats for sample in repeat.samples]


def _blocks(repeats: Sequence[Measurement]) -> list[_Block]:
    samples = _samples(repeats)
    stretches = max(_MIN_BLOCKS // len(samples), 1)
    blocks = []
    for sample in samples:
        if sample.slowest_ms:
            blocks.append(_Block(sample.frames, -np.sort(np.negative(sample.slowest_ms))))
        elif sample.frame_ms:
            for frame_ms in np.array_split(sample.frame_ms, min(stretches, len(sample.frame_ms))):
                blocks.append(_Block(len(frame_ms), -np.sort(-frame_ms)))
    return blocks


def has_frames(repeats: Sequence[Measurement]) -> bool:
    """Return whether the frames behind the 1% low were stored too."""
    return any(sample.frame_ms or sample.slowest_ms for sample in _samples(repeats))


def median_ms(repeats: Sequence[Measurement]) -> float:
    summary = repeats[-1].summary
    return max((summary and summary.median_ms) or 0, _SHORTEST_MS)


def log_low_error(repeats: Sequence[Measurement]) -> float:
    """Return the standard error of the log of the 1% low by a bootstrap over processes, or 0 if it is unknown."""
    blocks = _blocks(repeats)
    if len(blocks) < 2:
        return 0
    # Each row is a resample, and says how often it drew each block.
    draws = np.random.default_rng(0).multinomial(len(blocks), [1 / len(blocks)] * len(blocks), _RESAMPLES)
    wanted = draws @ [block.frames for block in blocks] // 100 + 1
    tails_ms = [block.slowest_ms[: wanted.max()] for block in blocks]
    frame_ms = np.concatenate(tails_ms)
    slowest_first = np.argsort(-frame_ms)
    copies = np.repeat(draws, [len(tail) for tail in tails_ms], axis=1)[:, slowest_first]
    taken = np.diff(np.minimum(copies.cumsum(axis=1), wanted[:, None]), prepend=0)
    means_ms = taken @ frame_ms[slowest_first] / taken.sum(axis=1)
    return float(np.log(np.maximum(means_ms, _SHORTEST_MS)).std())


def gain_without_longest(repeats: Sequence[Measurement]) -> float:
    """Return the factor by which the 1% low would be higher without the one longest frame."""
    blocks = _blocks(repeats)
    count = sum(block.frames for block in blocks) // 100 + 1
    slowest_ms = -np.sort(-np.concatenate([block.slowest_ms[: count + 1] for block in blocks]))
    return float(slowest_ms[:count].mean() / slowest_ms[1 : count + 1].mean())


@dataclass(frozen=True)
class LongFrames:
    """The frames of the later side that are longer than the earlier side's slow ones allow."""

    longer_than_ms: float
    count: int
    p_value: float  # the chance that so many would fall on the later side, were both alike


def long_frames(
    before: Sequence[Measurement], after: Sequence[Measurement], slow_ms: float, times: float
) -> LongFrames:
    """Count the frames that take `times` as long as `slow_ms`. The 1% low is no proof, as one stall can halve it."""
    level_ms = max(times * slow_ms, slow_ms + _MIN_HITCH_MS)
    old, new = (
        [min(int((block.slowest_ms > level_ms).sum()), _MAX_HITCHES_PER_BLOCK) for block in _blocks(side)]
        for side in (before, after)
    )
    old_frames, new_frames = (sum(sample.frames for sample in _samples(side)) for side in (before, after))
    share = max(new_frames / (old_frames + new_frames), 0.5)
    p_value = float(bdtrc(sum(new) - 1, sum(old) + sum(new), share)) if any(new) else 1
    return LongFrames(level_ms, sum(new), p_value)


def overrun_ms(samples: Sequence[Sample]) -> float | None:
    """Return by how much the longest frames overrun the usual one, if such hitches recur in these samples."""
    frame_ms = np.concatenate([sample.frame_ms for sample in samples])
    usual_ms = float(np.median(frame_ms)) if len(frame_ms) else 0
    over_ms = frame_ms[frame_ms > max(_HITCH_IN_MEDIANS * usual_ms, usual_ms + _MIN_HITCH_MS)] - usual_ms
    if len(over_ms) < _MIN_TO_RECUR or over_ms.sum() < _MIN_SHARE_OF_TIME * frame_ms.sum():
        return None
    return float(np.median(np.sort(over_ms)[-_MIN_TO_RECUR:]))


@dataclass(frozen=True)
class Hitches:
    sentence: str  # how often they come, and where
    stage: str | None
    ms_per_frame: float  # what they add to the mean


def describe(repeats: Sequence[Measurement], longer_than_ms: float) -> Hitches:
    blocks, samples = _blocks(repeats), _samples(repeats)
    long_ms = [float(ms) for block in blocks for ms in block.slowest_ms[block.slowest_ms > longer_than_ms]]
    frames, seconds = sum(sample.frames for sample in samples), sum(sample.seconds for sample in samples)
    usual_ms, stage = median_ms(repeats), repeats[-1].hitch_stage
    where = f"It is in the stage {stage}." if stage else "Its stage is not known."
    sentence = (
        f"A hitch of about {statistics.median(long_ms):,.1f} ms, where the usual frame takes {usual_ms:,.1f} ms, comes "
        f"once in {frames / len(long_ms):,.0f} frames, or every {seconds / len(long_ms):,.1f} s. {where}"
    )
    return Hitches(sentence, stage or None, sum(ms - usual_ms for ms in long_ms) / frames)
