"""Steps and creep in a series of log FPS.

Steps come from seeded binary segmentation (Kovács, Bühlmann, Li and Munk, 2023) after a Hampel filter has taken
out outliers. A step stays only if it fits better than a slope does. Noise with two modes is split first.
"""

from __future__ import annotations

import bisect
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.float64]

LEAST_VALUES = 6
ENOUGH_VALUES = 12  # to know the noise well
_ABRUPT = 0.6  # of a step, that must lie right at it
_SHORTEST = 3  # values on each side of a step
_NEAR = 30  # values on each side that a step's size is taken from
_LEAST_NOISE = 5e-4
_STEP_OVER_SLOPE = 4  # in squared deviations


@dataclass(frozen=True)
class Change:
    start: int  # the first value after a step, or the first of a creep
    size: float
    end: int | None = None  # the last of a creep


@dataclass(frozen=True)
class Found:
    steps: list[Change]
    creeps: list[Change]
    noise: float
    two_modes: bool = False


def find(values: Values, threshold_percent: float) -> Found:
    upper = _upper_mode(values)
    if upper is None:
        return _in_one_mode(values, threshold_percent)
    steps: list[Change] = []
    creeps: list[Change] = []
    noise = _LEAST_NOISE
    for places in sorted((np.flatnonzero(upper), np.flatnonzero(~upper)), key=len, reverse=True):
        if len(places) >= ENOUGH_VALUES:
            found = _in_one_mode(values[places], threshold_percent)
            noise = max(noise, found.noise)
            for step in (Change(int(places[each.start]), each.size) for each in found.steps):
                twin = next((each for each in steps if _are_one(each, step)), None)
                steps = [each for each in steps if each is not twin]
                steps.append(Change(min(twin.start, step.start), twin.size) if twin else step)
            creeps = creeps or [
                Change(int(places[each.start]), each.size, int(places[each.end])) for each in found.creeps
            ]

    # The modes may stay where they are while their shares change.
    flags = upper.astype(float)
    switching = float(np.abs(np.diff(flags)).mean())
    stickiness = max(4 * flags.var() / switching - 1, 1)
    edges = [0, *_segmented(flags, math.sqrt(max(flags.var(), 0.1) * stickiness)), len(values)]
    for low, start, high in zip(edges, edges[1:], edges[2:], strict=False):
        step = Change(start, float(values[start:high].mean() - values[low:start].mean()))
        if _is_past(step.size, threshold_percent) and not any(
            abs(step.start - each.start) <= 10 for each in steps
        ):
            steps.append(step)
    return Found(sorted(steps, key=lambda each: each.start), creeps, noise, two_modes=True)


def _are_one(first: Change, second: Change) -> bool:
    return abs(first.start - second.start) < 10 and first.size * second.size > 0


def _is_past(size: float, threshold_percent: float) -> bool:
    return abs(100 * math.expm1(size)) >= threshold_percent


def _windows(values: Values, width: int) -> Values:
    return sliding_window_view(np.pad(values, width // 2, mode="reflect"), width)


def _noise(values: Values) -> float:
    """From neighbours' differences, the largest of which are steps and outliers and are clipped."""
    jumps = np.abs(np.diff(values))
    clipped = np.minimum(jumps, np.quantile(jumps, 0.8))
    return max(
        math.sqrt(float(np.mean(clipped**2)) / 2) / 0.824, _LEAST_NOISE
    )  # 0.824 undoes that for a Gaussian


def _upper_mode(values: Values) -> NDArray[np.bool_] | None:
    """Which values are in the upper mode, if the series keeps jumping by one and the same large amount."""
    jumps = np.abs(np.diff(values))
    large = jumps[jumps > 16 * max(float(np.quantile(jumps, 0.25)), _LEAST_NOISE)]
    if len(large) < max(0.15 * len(jumps), 6):
        return None
    gap = float(np.median(large))
    if np.mean(np.abs(large / gap - 1) < 0.3) < 0.7:
        return None
    low, high = np.sort(_windows(values, 15), axis=1)[:, [1, -2]].T
    both = np.flatnonzero(np.abs((high - low) / gap - 1) < 0.35)
    if not len(both):
        return None
    nearest = both[np.rint(np.interp(np.arange(len(values)), both, np.arange(len(both)))).astype(int)]
    upper = values > (low + high)[nearest] / 2
    return upper if 0 < upper.sum() < len(upper) else None


def _in_one_mode(values: Values, threshold_percent: float) -> Found:
    noise = _noise(values) * max(ENOUGH_VALUES / len(values), 1) ** 1.5
    typical = np.median(_windows(values, 7), axis=1)
    clean = np.where(np.abs(values - typical) > 3 * noise, typical, values)
    edges = [0, *_segmented(clean, noise), len(values)]
    place = 1
    while place < len(edges) - 1:
        low, start, high = edges[place - 1 : place + 2]
        if _step_beats_slope(clean[low:high], start - low, noise):
            place += 1
        else:
            del edges[place]
            place = max(place - 1, 1)
    abrupt = []
    for low, start, high in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = clean[max(low, start - _NEAR) : start], clean[start : min(high, start + _NEAR)]
        size = float(after.mean() - before.mean())
        near = max(
            round(50 * noise**2 / max(size**2, 1e-12)), _SHORTEST
        )  # so that their noise is a fifth of it
        if (after[:near].mean() - before[-near:].mean()) * size > _ABRUPT * size**2:
            abrupt.append(Change(start, size))
    steps = [step for step in abrupt if _is_past(step.size, threshold_percent)]
    creeps = [
        creep
        for stretch in itertools.pairwise([0, *(step.start for step in steps), len(values)])
        for creep in _creeps(clean, *stretch, noise, threshold_percent)
        if not any(
            creep.start < step.start <= (creep.end or 0) and step.size / creep.size > 0.5 for step in abrupt
        )
    ]
    return Found(steps, creeps, noise)


def _penalty(count: int) -> float:
    return 2 * math.log(count) + 12


def _segmented(values: Values, noise: float) -> list[int]:
    """The best split of each of many overlapping intervals; then the clearest of those that do not conflict."""
    count, sums = len(values), np.concatenate([[0], np.cumsum(values - values.mean())])
    candidates: list[tuple[float, int, int, int]] = []
    width = count
    while width >= 2 * _SHORTEST:
        lows = np.unique(np.linspace(0, count - width, 4 * math.ceil(count / width) - 3).astype(int))[:, None]
        left = np.arange(_SHORTEST, width - _SHORTEST + 1)
        gains = (sums[lows + left] - sums[lows] - left / width * (sums[lows + width] - sums[lows])) ** 2
        gains *= width / (left * (width - left) * noise**2)
        best = gains.argmax(axis=1)
        for row in np.flatnonzero(gains.max(axis=1) > _penalty(count)):
            low = int(lows[row, 0])
            candidates.append((float(gains[row, best[row]]), low, low + int(left[best[row]]), low + width))
        width = int(width / math.sqrt(2))
    starts: list[int] = []
    for _, low, start, high in sorted(candidates, reverse=True):
        if bisect.bisect_right(starts, low) == bisect.bisect_left(starts, high):
            bisect.insort(starts, start)

    # An interval may have held two steps, so each is placed again between its neighbours.
    edges = [0, *starts, count]
    for place in range(1, len(edges) - 1):
        low, high = edges[place - 1], edges[place + 1]
        left = np.arange(_SHORTEST, high - low - _SHORTEST + 1)
        excess = sums[low + left] - sums[low] - left / (high - low) * (sums[high] - sums[low])
        edges[place] = low + int(left[np.argmax(excess**2 / (left * (high - low - left)))])
    return edges[1:-1]


def _misfit(values: Values, *terms: Values) -> float:
    design = np.column_stack([np.ones(len(values)), *terms])
    return float(((values - design @ np.linalg.lstsq(design, values, rcond=None)[0]) ** 2).sum())


def _step_beats_slope(values: Values, start: int, noise: float) -> bool:
    places = np.arange(len(values), dtype=float)
    after = (places >= start).astype(float)
    slope, step = _misfit(values, places), _misfit(values, after)
    bent = _misfit(values, places, after * (places - start))
    both = _misfit(values, places, after * (places - start), after)
    return (
        min(slope, bent + 2 * noise**2) - step > _STEP_OVER_SLOPE * noise**2
        or (bent - both) > _penalty(len(values)) * noise**2
    )


def _straight_pieces(values: Values, low: int, high: int, noise: float) -> list[tuple[int, int]]:
    """Split at the best bend, for as long as one is clear."""
    part, places = values[low:high], np.arange(high - low, dtype=float)
    if len(part) >= 2 * ENOUGH_VALUES:
        bends = np.unique(np.linspace(ENOUGH_VALUES, len(part) - ENOUGH_VALUES, 16).astype(int)).tolist()
        misfit, bend = min((_misfit(part, places, np.maximum(places - each, 0)), each) for each in bends)
        if _misfit(part, places) - misfit > 2 * _penalty(len(part)) * noise**2:
            return _straight_pieces(values, low, low + bend, noise) + _straight_pieces(
                values, low + bend, high, noise
            )
    return [(low, high)]


def _creeps(values: Values, low: int, high: int, noise: float, threshold_percent: float) -> list[Change]:
    """Pieces that lean the same way are one creep."""

    def leaning(piece: tuple[int, int]) -> float:
        places = np.arange(*piece) - (sum(piece) - 1) / 2
        clearness = places @ values[slice(*piece)] / (noise * math.sqrt(places @ places))
        return float(np.sign(clearness)) if abs(clearness) > 3 else 0

    groups = [
        list(group) for _, group in itertools.groupby(_straight_pieces(values, low, high, noise), leaning)
    ]
    for spans in ([(group[0][0], group[-1][1]) for group in groups], [(low, high)]):
        if found := [
            creep
            for start, end in spans
            if (creep := _creep(values[start:end], start, noise, threshold_percent))
        ]:
            return found
    return []


def _creep(values: Values, start: int, noise: float, threshold_percent: float) -> Change | None:
    """A line must fit, and the ends must really differ by as much: a line through a small step overshoots it."""
    count = len(values)
    if count < ENOUGH_VALUES:
        return None
    places = np.arange(count) - (count - 1) / 2
    slope, end = float(places @ values / (places @ places)), max(count // 10, 3)
    between_ends = float(np.median(values[-end:]) - np.median(values[:end])) * (count - 1) / (count - end)
    is_clear = slope**2 * (places @ places) > _penalty(count) * noise**2
    is_large = all(_is_past(each, threshold_percent) for each in (slope * (count - 1), between_ends))
    return Change(start, slope * (count - 1), start + count - 1) if is_clear and is_large else None
