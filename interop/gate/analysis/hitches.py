"""The slowest frames: how well their mean is known, and whether a driver has hitches that another lacks."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from interop.gate.results.run import Measurement, Sample

_LEAST_BLOCKS = 8
_RESAMPLES = 100
_SHORTEST_MS = 1e-6
_MOST_HITCHES_A_BLOCK = 3  # they come in bursts, so more of them are no more evidence
_LEAST_HITCH_MS = 1  # by which a frame is longer than the slow ones were
_HITCH_MEDIANS = 2
_LEAST_TO_RECUR = 3
_LEAST_SHARE_OF_TIME = 0.01


@dataclass(frozen=True)
class _Block:
    """A process's frames, or a stretch of them if there are few processes."""

    frames: int
    slowest_ms: NDArray[np.float64]  # longest first


def _blocks(series: Sequence[Measurement]) -> list[_Block]:
    samples = [sample for each in series for sample in each.samples]
    stretches = max(_LEAST_BLOCKS // len(samples), 1)
    blocks = []
    for sample in samples:
        if sample.slowest_ms:
            blocks.append(_Block(sample.frames, -np.sort(np.negative(sample.slowest_ms))))
        elif sample.frame_ms:
            for frame_ms in np.array_split(sample.frame_ms, min(stretches, len(sample.frame_ms))):
                blocks.append(_Block(len(frame_ms), -np.sort(-frame_ms)))
    return blocks


def has_frames(series: Sequence[Measurement]) -> bool:
    """A baseline of release 1.0.0 has its 1% low, and none of the frames behind it."""
    return any(sample.frame_ms or sample.slowest_ms for each in series for sample in each.samples)


def median_ms(series: Sequence[Measurement]) -> float:
    summary = series[-1].summary
    return max((summary and summary.median_ms) or 0, _SHORTEST_MS)


def log_low_error(series: Sequence[Measurement]) -> float | None:
    """The standard error of the log of the 1% low, by a bootstrap over processes. None without frame times."""
    blocks = _blocks(series)
    if len(blocks) < 2:
        return None
    # Each row is a resample, and says how often it drew each block.
    draws = np.random.default_rng(0).multinomial(len(blocks), [1 / len(blocks)] * len(blocks), _RESAMPLES)
    wanted = draws @ [each.frames for each in blocks] // 100 + 1
    tails_ms = [each.slowest_ms[: wanted.max()] for each in blocks]
    frame_ms = np.concatenate(tails_ms)
    slowest_first = np.argsort(-frame_ms)
    copies = np.repeat(draws, [len(each) for each in tails_ms], axis=1)[:, slowest_first]
    taken = np.diff(np.minimum(copies.cumsum(axis=1), wanted[:, None]), prepend=0)
    means_ms = taken @ frame_ms[slowest_first] / taken.sum(axis=1)
    return float(np.log(np.maximum(means_ms, _SHORTEST_MS)).std())


def gain_without_longest(series: Sequence[Measurement]) -> float:
    """Return the factor by which the 1% low would be higher without the one longest frame."""
    blocks = _blocks(series)
    count = sum(block.frames for block in blocks) // 100 + 1
    slowest_ms = -np.sort(-np.concatenate([block.slowest_ms[: count + 1] for block in blocks]))
    return float(slowest_ms[:count].mean() / slowest_ms[1 : count + 1].mean())


@dataclass(frozen=True)
class Excess:
    """The frames of the later side that are longer than the earlier side's slow ones allow."""

    longer_than_ms: float
    count: int
    chance: float  # that so many would fall on the later side, were both alike


def excess(
    before: Sequence[Measurement], after: Sequence[Measurement], slow_ms: float, times: float
) -> Excess:
    """Frames that take `times` as long as `slow_ms` count. One stall can halve a 1% low, so it takes a count."""
    level_ms = max(times * slow_ms, slow_ms + _LEAST_HITCH_MS)
    old, new = (
        [min(int((each.slowest_ms > level_ms).sum()), _MOST_HITCHES_A_BLOCK) for each in _blocks(side)]
        for side in (before, after)
    )
    old_frames, new_frames = (
        sum(sample.frames for each in side for sample in each.samples) for side in (before, after)
    )
    share = max(new_frames / (old_frames + new_frames), 0.5)
    chance = float(bdtrc(sum(new) - 1, sum(old) + sum(new), share)) if any(new) else 1
    return Excess(level_ms, sum(new), chance)


def overrun_ms(samples: Sequence[Sample]) -> float | None:
    """If frames far longer than the usual one recur in these samples, by how much they are longer."""
    frame_ms = np.concatenate([each.frame_ms for each in samples])
    usual_ms = float(np.median(frame_ms)) if len(frame_ms) else 0
    over_ms = frame_ms[frame_ms > max(_HITCH_MEDIANS * usual_ms, usual_ms + _LEAST_HITCH_MS)] - usual_ms
    if len(over_ms) < _LEAST_TO_RECUR or over_ms.sum() < _LEAST_SHARE_OF_TIME * frame_ms.sum():
        return None
    return float(np.median(np.sort(over_ms)[-_LEAST_TO_RECUR:]))


@dataclass(frozen=True)
class Hitches:
    sentence: str  # how often they come, and where
    stage: str | None
    ms_a_frame: float  # what they add to the mean


def described(series: Sequence[Measurement], longer_than_ms: float) -> Hitches:
    blocks, samples = _blocks(series), [sample for each in series for sample in each.samples]
    long_ms = [float(ms) for each in blocks for ms in each.slowest_ms[each.slowest_ms > longer_than_ms]]
    frames, seconds = sum(each.frames for each in samples), sum(each.seconds for each in samples)
    usual_ms, stage = median_ms(series), series[-1].hitch_stage
    where = f"It is in the stage {stage}." if stage else "Its stage is not known."
    sentence = (
        f"A hitch of about {statistics.median(long_ms):,.1f} ms, where the usual frame takes {usual_ms:,.1f} ms, comes "
        f"once in {frames / len(long_ms):,.0f} frames, or every {seconds / len(long_ms):,.1f} s. {where}"
    )
    return Hitches(sentence, stage or None, sum(ms - usual_ms for ms in long_ms) / frames)
