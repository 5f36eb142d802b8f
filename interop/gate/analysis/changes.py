"""Steps and creep in a series of log FPS.

Steps that stand clear of all else are found first, since a few of them would swell a short series' noise. The others
come from seeded binary segmentation (Kovács, Bühlmann, Li and Munk, 2023) after a Hampel filter has taken
out outliers. A step stays only if it fits better than a slope does. Noise with two modes is split first.

A constant named SIGMAS counts standard deviations of the noise, and one named VARIANCES their squares.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Values = NDArray[np.float64]

LEAST_VALUES = 6
ENOUGH_VALUES = 12  # to know the noise well

# Noise and outliers
_LEAST_NOISE = 5e-4
_CLIPPED_QUANTILE = 0.8
_CLIPPING_BIAS = 0.824  # what clipping at that quantile leaves of a Gaussian's standard deviation
_SHORT_SERIES_POWER = 1.5  # of the shortfall from ENOUGH_VALUES, by which the noise is raised
_HAMPEL_WINDOW, _HAMPEL_SIGMAS = 7, 3

# Clear steps
_CLEAR_SIGMAS = 4  # between the values on one side and those on the other
_LEAST_FREEDOM = 3  # differences that are left to show the noise

# Unconfirmed changes
_LASTING_SIGMAS, _PASSING_SIGMAS = 3, 5

# Steps
_PENALTY_VARIANCES = 12  # beyond Schwarz's 2 ln n, which alone finds steps in noise with heavy tails
_INTERVALS_PER_WIDTH = 4  # so that each seeded interval shares three quarters of the next
_SHORTEST_SIDE = 3  # values on each side of a step
_LONGEST_SIDE = 30  # values on each side that a step's size is taken from
_ABRUPT_SHARE = 0.6  # of a step, that must lie right at it
_ABRUPT_SIGMAS = 5  # "right at it" is as few values as show the step this clearly
_LEAST_SQUARED_SIZE = 1e-12
_STEP_OVER_SLOPE_VARIANCES = 4
_BEND_VARIANCES = 2  # Akaike's charge for a bent line's extra term

# Creep
_BENDS_TRIED = 16
_BEND_PENALTIES = 2
_LEANING_SIGMAS = 3
_END_PARTS, _SHORTEST_END = 10, 3  # a creep's ends are its first and last tenths
_MOST_STEP_SHARE = 0.5  # of a creep
_SHORT_CREEP_CAUTION = 1.5  # times the scatter about a line through few values

# Two modes
_SMALL_JUMP_QUANTILE = 0.25
_LARGE_JUMP_FACTOR = 16  # times a small one
_LEAST_LARGE_JUMPS, _LEAST_LARGE_SHARE = 6, 0.15
_JUMP_TOLERANCE, _LEAST_ALIKE_SHARE = 0.3, 0.7  # so many large jumps must be so near their median
_MODE_WINDOW, _WINDOW_TOLERANCE = 15, 0.35  # a window holds both modes if its range is so near that median
_LEAST_MODE_VARIANCE = 0.1
_SAME_STEP_VALUES = 10  # steps this close are one, seen in both modes


@dataclass(frozen=True)
class Change:
    start: int  # the first value after a step, or the first of a creep
    size: float
    error: float  # the standard error of its size, if the values are independent
    end: int | None = None  # the last of a creep


@dataclass(frozen=True)
class Found:
    steps: list[Change]
    creeps: list[Change]
    noise: float  # its standard deviation
    two_modes: bool = False
    unconfirmed: Sequence[Change] = ()  # past the threshold, with too little evidence for a step


def find(values: Values, threshold_percent: float) -> Found:
    if len(values) < LEAST_VALUES:
        return Found([], [], noise=0, unconfirmed=unconfirmed(values, [], threshold_percent))
    upper = _upper_mode(values)
    if upper is None:
        return _in_one_mode(values, threshold_percent)
    steps: list[Change] = []
    creeps: list[Change] = []
    doubts: list[Change] = []
    noise = _LEAST_NOISE
    for places in sorted((np.flatnonzero(upper), np.flatnonzero(~upper)), key=len, reverse=True):
        if len(places) < ENOUGH_VALUES:
            continue
        found = _in_one_mode(values[places], threshold_percent)
        noise = max(noise, found.noise)
        for step in (replace(each, start=int(places[each.start])) for each in found.steps):
            if twin := next((each for each in steps if _are_one(each, step)), None):
                steps.remove(twin)
                steps.append(replace(twin, start=min(twin.start, step.start)))
            else:
                steps.append(step)
        doubts += [replace(doubt, start=int(places[doubt.start])) for doubt in found.unconfirmed]
        creeps = creeps or [
            replace(each, start=int(places[each.start]), end=int(places[each.end])) for each in found.creeps
        ]
    for step in _steps_in_shares(values, upper):
        is_known = any(abs(step.start - each.start) <= _SAME_STEP_VALUES for each in steps)
        if _is_past(step.size, threshold_percent) and not is_known:
            steps.append(step)
    return Found(
        sorted(steps, key=lambda each: each.start), creeps, noise, two_modes=True, unconfirmed=doubts
    )


def _steps_in_shares(values: Values, upper: NDArray[np.bool_]) -> list[Change]:
    """The modes may stay where they are while the share of runs in each changes."""
    flags = upper.astype(float)
    switching = float(np.abs(np.diff(flags)).mean())
    # A series that lingers in one mode says less. This is the variance inflation of a two-state Markov chain.
    stickiness = max(4 * flags.var() / switching - 1, 1)
    noise = math.sqrt(max(flags.var(), _LEAST_MODE_VARIANCE) * stickiness)
    edges = [0, *_segmented(flags, noise), len(values)]
    steps = []
    for low, start, high in zip(edges, edges[1:], edges[2:], strict=False):
        before, after = values[low:start], values[start:high]
        error = math.sqrt(stickiness * (before.var() / len(before) + after.var() / len(after)))
        steps.append(Change(start, float(after.mean() - before.mean()), error))
    return steps


def _are_one(first: Change, second: Change) -> bool:
    return abs(first.start - second.start) < _SAME_STEP_VALUES and first.size * second.size > 0


def _is_past(size: float, threshold_percent: float) -> bool:
    return abs(100 * math.expm1(size)) >= threshold_percent


def _windows(values: Values, width: int) -> Values:
    return sliding_window_view(np.pad(values, width // 2, mode="reflect"), width)


def _noise(values: Values, starts: Sequence[int]) -> float:
    """From neighbours' differences, the largest of which are steps and outliers and are clipped."""
    jumps = _jumps(values, starts)
    clipped = np.minimum(jumps, np.quantile(jumps, _CLIPPED_QUANTILE))
    variance = float(np.mean(clipped**2)) / 2  # a difference has the variance of two values
    noise = max(math.sqrt(variance) / _CLIPPING_BIAS, _LEAST_NOISE)
    return noise * max(ENOUGH_VALUES / len(values), 1) ** _SHORT_SERIES_POWER


def _upper_mode(values: Values) -> NDArray[np.bool_] | None:
    """Which values are in the upper mode, if the series keeps jumping by one and the same large amount."""
    jumps = np.abs(np.diff(values))
    small_jump = max(float(np.quantile(jumps, _SMALL_JUMP_QUANTILE)), _LEAST_NOISE)
    large = jumps[jumps > _LARGE_JUMP_FACTOR * small_jump]
    if len(large) < max(_LEAST_LARGE_SHARE * len(jumps), _LEAST_LARGE_JUMPS):
        return None
    gap = float(np.median(large))
    if np.mean(np.abs(large / gap - 1) < _JUMP_TOLERANCE) < _LEAST_ALIKE_SHARE:
        return None
    ranked = np.sort(_windows(values, _MODE_WINDOW), axis=1)
    low, high = ranked[:, 1], ranked[:, -2]  # the very lowest and highest may be outliers
    both = np.flatnonzero(np.abs((high - low) / gap - 1) < _WINDOW_TOLERANCE)
    if not len(both):
        return None
    nearest = both[np.rint(np.interp(np.arange(len(values)), both, np.arange(len(both)))).astype(int)]
    upper = values > (low + high)[nearest] / 2
    return upper if 0 < upper.sum() < len(upper) else None


def _in_one_mode(values: Values, threshold_percent: float) -> Found:
    steps = [step for step in _clear_steps(values) if _is_past(step.size, threshold_percent)]
    starts = [step.start for step in steps]
    noise, creeps, clean = _noise(values, starts), [], values.copy()
    for low, high in itertools.pairwise([0, *starts, len(values)]):
        if high - low >= LEAST_VALUES:
            clean[low:high] = _without_outliers(values[low:high], noise)
            own_steps, own_creeps = _steps_and_creeps(clean[low:high], noise, threshold_percent)
            steps += [replace(step, start=low + step.start) for step in own_steps]
            creeps += [
                replace(creep, start=low + creep.start, end=low + (creep.end or 0)) for creep in own_creeps
            ]
    steps.sort(key=lambda step: step.start)

    # Outliers at the very end may be the start of a step. In a short series, every version matters.
    is_kept = np.logical_and.accumulate((clean != values)[::-1])[::-1] | (len(values) < ENOUGH_VALUES)
    doubts = unconfirmed(np.where(is_kept, values, clean), [*steps, *creeps], threshold_percent)
    return Found(steps, creeps, noise, unconfirmed=doubts)


def _without_outliers(values: Values, noise: float) -> Values:
    typical = np.median(_windows(values, _HAMPEL_WINDOW), axis=1)
    return np.where(np.abs(values - typical) > _HAMPEL_SIGMAS * noise, typical, values)


def _jumps(values: Values, starts: Sequence[int]) -> Values:
    """Return the distances between neighbours, but for those that these starts come between."""
    return np.abs(np.delete(np.diff(values), [start - 1 for start in starts if start < len(values)]))


def _plain_noise(values: Values, starts: Sequence[int]) -> float:
    jumps = _jumps(values, starts)
    return max(math.sqrt(float(jumps @ jumps) / max(2 * len(jumps), 1)), _LEAST_NOISE)


def _step(values: Values, low: int, start: int, high: int, noise: float) -> Change:
    before = values[max(low, start - _LONGEST_SIDE) : start]
    after = values[start : min(high, start + _LONGEST_SIDE)]
    size = float(after.mean() - before.mean())
    return Change(start, size, noise * math.sqrt(1 / len(before) + 1 / len(after)))


def _clear_steps(values: Values) -> list[Change]:
    """Return the steps at which the three values before lie far from the three after."""
    count, gaps = len(values), {}
    for start in range(1, count):
        before, after = values[max(start - _SHORTEST_SIDE, 0) : start], values[start : start + _SHORTEST_SIDE]
        if gap := max(after.min() - before.max(), 0) - max(before.min() - after.max(), 0):
            gaps[start] = float(gap)

    def is_confirmed(start: int) -> bool:
        # A stall makes a run slow, and nothing makes one fast. So two fast runs are enough to fall from.
        least_before = _SHORTEST_SIDE - 1 if gaps[start] < 0 and count > LEAST_VALUES else _SHORTEST_SIDE
        return least_before <= start <= count - _SHORTEST_SIDE

    widest_first = sorted(gaps, key=lambda start: -abs(gaps[start]))
    for wanted in range(min(len(gaps), count // _SHORTEST_SIDE, count - 1 - _LEAST_FREEDOM), 0, -1):
        starts = widest_first[:wanted]
        # A gap near an end is noise, unless it continues a staircase.
        if not all(map(is_confirmed, starts)) and len({gaps[start] > 0 for start in starts}) > 1:
            continue
        noise = _plain_noise(values, starts)
        if abs(gaps[starts[-1]]) > _CLEAR_SIGMAS * noise:
            edges = [0, *sorted(starts), count]
            stretches = zip(edges, edges[1:], edges[2:], strict=False)
            return [
                _step(values, low, start, high, noise)
                for low, start, high in stretches
                if is_confirmed(start)
            ]
    return []


def unconfirmed(values: Values, found: Sequence[Change], threshold_percent: float) -> list[Change]:
    """Return the changes past the threshold that no step or creep accounts for.

    One may hide another, so the search goes on after each: a loss can follow a gain, or a loss that is accepted.
    """
    doubts: list[Change] = []
    while doubt := _clearest(values, [*found, *doubts], threshold_percent, is_first=not doubts):
        doubts.append(doubt)
    return doubts


def _clearest(
    values: Values, found: Sequence[Change], threshold_percent: float, *, is_first: bool
) -> Change | None:
    """Return the clearest change past the threshold that is not among those found, a loss before any gain."""
    count, in_creeps = len(values), set()
    starts = [change.start for change in found if change.end is None]
    for creep in found:
        if creep.end is not None:  # a step among the newest values is too late to have cut it short
            values = values - np.interp(np.arange(count), [creep.start, creep.end], [0, creep.size])
            in_creeps |= set(range(creep.start, min(creep.end, count - _SHORTEST_SIDE) + 1))
    candidates, doubtful = [], []
    for low, high in itertools.pairwise(sorted({0, count, *starts, *in_creeps})):
        for start in range(low + 1, high):
            for end in range(start + 1, high + 1) if count < ENOUGH_VALUES else [high]:
                change = _step(values, low, start, end, _plain_noise(values, [*starts, start, end]))
                if not _is_past(change.size, threshold_percent):
                    continue
                candidates.append(change)
                is_halfway = end == high and start == (low + high) // 2  # so it was not picked for its size
                is_new_low = (
                    start == count - 1
                    and math.expm1(values[-1] - values[low:-1].min()) < -threshold_percent / 100
                )
                is_size_enough = is_first and (count < LEAST_VALUES or is_halfway or is_new_low)
                least_sigmas = _LASTING_SIGMAS if end == high else _PASSING_SIGMAS
                if is_size_enough or abs(change.size) > least_sigmas * change.error:
                    doubtful.append(change)
    if not doubtful:
        return None
    sign = -1 if any(change.size < 0 for change in doubtful) else 1
    return max(candidates, key=lambda change: sign * change.size / change.error)


def _steps_and_creeps(
    values: Values, noise: float, threshold_percent: float
) -> tuple[list[Change], list[Change]]:
    abrupt = _abrupt_steps(values, noise)
    steps = [step for step in abrupt if _is_past(step.size, threshold_percent)]

    def is_mostly_a_step(creep: Change) -> bool:
        inside = (step for step in abrupt if creep.start < step.start <= (creep.end or 0))
        return any(step.size / creep.size > _MOST_STEP_SHARE for step in inside)

    creeps = [
        creep
        for low, high in itertools.pairwise([0, *(step.start for step in steps), len(values)])
        for creep in _creeps(values, low, high, noise, threshold_percent)
        if not is_mostly_a_step(creep)
    ]
    return steps, creeps


def _abrupt_steps(values: Values, noise: float) -> list[Change]:
    edges = [0, *_segmented(values, noise), len(values)]
    place = 1
    while place < len(edges) - 1:
        low, start, high = edges[place - 1 : place + 2]
        if _step_beats_slope(values[low:high], start - low, noise):
            place += 1
        else:
            del edges[place]
            place = max(place - 1, 1)
    steps = []
    for low, start, high in zip(edges, edges[1:], edges[2:], strict=False):
        step = _step(values, low, start, high, noise)
        needed = 2 * _ABRUPT_SIGMAS**2 * noise**2 / max(step.size**2, _LEAST_SQUARED_SIZE)
        near = max(round(needed), _SHORTEST_SIDE)
        right_at_it = _step(values, max(low, start - near), start, min(high, start + near), noise)
        if right_at_it.size * step.size > _ABRUPT_SHARE * step.size**2:
            steps.append(step)
    return steps


def _penalty(count: int) -> float:
    """The variances by which a change must lower the squared error of `count` values."""
    return 2 * math.log(count) + _PENALTY_VARIANCES


def _segmented(values: Values, noise: float) -> list[int]:
    """The best split of each of many overlapping intervals; then the clearest of those that do not conflict."""
    count, sums = len(values), np.concatenate([[0], np.cumsum(values - values.mean())])
    candidates: list[tuple[float, int, int, int]] = []
    width = count
    while width >= 2 * _SHORTEST_SIDE:
        intervals = _INTERVALS_PER_WIDTH * (math.ceil(count / width) - 1) + 1
        lows = np.unique(np.linspace(0, count - width, intervals).astype(int))[:, None]
        left = np.arange(_SHORTEST_SIDE, width - _SHORTEST_SIDE + 1)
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
        left = np.arange(_SHORTEST_SIDE, high - low - _SHORTEST_SIDE + 1)
        excess = sums[low + left] - sums[low] - left / (high - low) * (sums[high] - sums[low])
        edges[place] = low + int(left[np.argmax(excess**2 / (left * (high - low - left)))])
    return edges[1:-1]


def _squared_error(values: Values, *terms: Values) -> float:
    """Of a least-squares fit with a constant and these terms."""
    design = np.column_stack([np.ones(len(values)), *terms])
    return float(((values - design @ np.linalg.lstsq(design, values, rcond=None)[0]) ** 2).sum())


def _step_beats_slope(values: Values, start: int, noise: float) -> bool:
    places = np.arange(len(values), dtype=float)
    after = (places >= start).astype(float)
    slope, step = _squared_error(values, places), _squared_error(values, after)
    bent = _squared_error(values, places, after * (places - start))
    bent_with_step = _squared_error(values, places, after * (places - start), after)
    return (
        min(slope, bent + _BEND_VARIANCES * noise**2) - step > _STEP_OVER_SLOPE_VARIANCES * noise**2
        or bent - bent_with_step > _penalty(len(values)) * noise**2
    )


def _straight_pieces(values: Values, low: int, high: int, noise: float) -> list[tuple[int, int]]:
    """Split at the best bend, for as long as one is clear."""
    part, places = values[low:high], np.arange(high - low, dtype=float)
    if len(part) < 2 * ENOUGH_VALUES:
        return [(low, high)]
    bends = np.unique(np.linspace(ENOUGH_VALUES, len(part) - ENOUGH_VALUES, _BENDS_TRIED).astype(int))
    bent, bend = min(
        (_squared_error(part, places, np.maximum(places - each, 0)), each) for each in bends.tolist()
    )
    if _squared_error(part, places) - bent <= _BEND_PENALTIES * _penalty(len(part)) * noise**2:
        return [(low, high)]
    middle = low + bend
    return _straight_pieces(values, low, middle, noise) + _straight_pieces(values, middle, high, noise)


def _creeps(values: Values, low: int, high: int, noise: float, threshold_percent: float) -> list[Change]:
    """Pieces that lean the same way are one creep. If none is, the whole stretch may be."""

    def leaning(piece: tuple[int, int]) -> float:
        start, end = piece
        places = np.arange(start, end) - (start + end - 1) / 2
        sigmas = places @ values[start:end] / (noise * math.sqrt(places @ places))
        return float(np.sign(sigmas)) if abs(sigmas) > _LEANING_SIGMAS else 0

    found = []
    for _, group in itertools.groupby(_straight_pieces(values, low, high, noise), leaning):
        pieces = list(group)
        start, end = pieces[0][0], pieces[-1][1]
        if creep := _creep(values[start:end], start, noise, threshold_percent):
            found.append(creep)
    if found:
        return found
    whole = _creep(values[low:high], low, noise, threshold_percent)
    return [whole] if whole else []


def _creep(values: Values, start: int, noise: float, threshold_percent: float) -> Change | None:
    """A line must fit, and the ends must really differ by as much: a line through a small step overshoots it."""
    count = len(values)
    if count < LEAST_VALUES:
        return None
    places = np.arange(count, dtype=float) - (count - 1) / 2
    slope = float(places @ values / (places @ places))
    size, end = slope * (count - 1), max(count // _END_PARTS, _SHORTEST_END)
    between_ends = float(np.median(values[-end:]) - np.median(values[:end])) * (count - 1) / (count - end)
    if count < ENOUGH_VALUES:  # the slope itself swells the noise of so few
        scatter = math.sqrt(_squared_error(values, places) / (count - 2))
        noise = max(_SHORT_CREEP_CAUTION * scatter, _LEAST_NOISE)
    is_clear = slope**2 * (places @ places) > _penalty(count) * noise**2
    if not (is_clear and _is_past(size, threshold_percent) and _is_past(between_ends, threshold_percent)):
        return None
    return Change(start, size, noise * (count - 1) / math.sqrt(places @ places), start + count - 1)
