"""Change points in a series of log FPS: steps, creep, and changes that are too uncertain to confirm.

One fit serves all three. The series is cut into the level or sloping pieces that have the least squared error, at a
penalty for each cut (PELT: Killick, Fearnhead and Eckley, 2012). An abrupt jump between two pieces is a step, and
what the fitted curve moves between steps is creep. What only a lower penalty would cut is unconfirmed.

A constant named SIGMAS counts standard deviations of the noise, and one named VARIANCES their squares.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from interop.gate.analysis.verdicts import percent

Values = NDArray[np.float64]

MIN_VALUES = 6  # for a step or a slope
LONG_SERIES = 12  # values, from which the noise is well known

# Noise and outliers
_MIN_NOISE = 5e-4
_MAX_JUMP_SHARE, _FEW_JUMPS = 0.2, 3  # of the differences between neighbours, that may be more than noise
_MIN_NOISE_DIFFERENCES = 3
_JUMP_SIGMAS = 3.5  # of the smaller differences, from which one is a step or an outlier
_SHORT_SERIES_POWER = 0.6  # of the shortfall from LONG_SERIES, by which the noise is raised
_HAMPEL_WINDOW, _HAMPEL_SIGMAS = 5, 3

# The fit
_PENALTY_VARIANCES = 12  # beyond Schwarz's 2 ln n, which alone finds steps in noise with heavy tails
_SLOPE_PENALTY_SHARE = 0.85  # of a cut's penalty
_CLEAR_SIGMAS = 3  # from which a change is at least unconfirmed
_MIN_SIDE = 3  # values on each side of a step
_ABRUPT_SHARE, _ABRUPT_SIGMAS = 0.6, 5  # so much of a step must show in as few values as show it so clearly
_MAX_STEP_SHARE = 0.5  # of a creep, that one step under the threshold may hold

# Two modes, as when each process lands on a fast or a slow core
_SMALL_JUMP_QUANTILE = 0.25
_LARGE_JUMP_FACTOR = 16  # times a small one
_MIN_LARGE_JUMPS, _MIN_LARGE_SHARE = 6, 0.15
_JUMP_TOLERANCE, _MIN_ALIKE_SHARE = 0.3, 0.7  # so many large jumps must be so near their median
_MODE_WINDOW, _WINDOW_TOLERANCE = 15, 0.35  # a window holds both modes if its range is so near that median
_MIN_MODE_VARIANCE = 0.1
_SAME_CHANGE_VALUES = 10  # changes this close are one, seen in both modes


@dataclass(frozen=True)
class Shift:
    """A step or a creep, by the indexes of the values."""

    start: int  # the first value after a step, or the first of a creep
    size: float
    error: float  # the standard error of its size, if the values are independent
    end: int | None = None  # the last value of a creep

    @property
    def span(self) -> range:
        """Return the indexes of the values that a creep moves. A step has none."""
        return range(self.start + 1, (self.end or 0) + 1)

    @property
    def is_clear(self) -> bool:
        return abs(self.size) > _CLEAR_SIGMAS * self.error

    def is_past(self, threshold_percent: float) -> bool:
        return abs(percent(self.size)) >= threshold_percent

    def reindexed(self, indexes: Sequence[int]) -> "Shift":
        return replace(self, start=indexes[self.start], end=None if self.end is None else indexes[self.end])


@dataclass(frozen=True)
class Detection:
    confirmed: list[Shift]
    unconfirmed: list[Shift]  # the clearest first
    noise: float  # its standard deviation
    two_modes: bool = False


class _End(NamedTuple):
    """One end of a fitted piece."""

    at: int
    value: float
    error: float


_Piece = tuple[_End, _End]


def detect(values: Values, threshold_percent: float) -> Detection:
    """Return the changes that reach the threshold. A series with two modes is searched one mode at a time."""
    is_upper = _in_upper_mode(values)
    if is_upper is None:
        return _detect_in_one_mode(values, threshold_percent)
    confirmed, doubts, noise = [], [], _MIN_NOISE
    for mode in (is_upper, ~is_upper):
        if len(indexes := np.flatnonzero(mode).tolist()) >= LONG_SERIES:
            found = _detect_in_one_mode(values[mode], threshold_percent)
            confirmed += [shift.reindexed(indexes) for shift in found.confirmed]
            doubts += [shift.reindexed(indexes) for shift in found.unconfirmed]
            noise = max(noise, found.noise)
    confirmed.sort(key=lambda shift: shift.start)
    confirmed += [step for step in _steps_in_share(values, is_upper) if step.is_past(threshold_percent)]
    distinct: list[Shift] = []
    for shift in confirmed:
        if not any(_are_one(earlier, shift) for earlier in distinct):
            distinct.append(shift)
    return Detection(distinct, doubts, noise, two_modes=True)


def _detect_in_one_mode(values: Values, threshold_percent: float) -> Detection:
    if len(values) < MIN_VALUES:
        return Detection([], unconfirmed(values, [], threshold_percent), _MIN_NOISE)
    noise = _noise(values, cautious=True)
    penalty = _penalty(len(values))
    pieces = _fit(_without_outliers(values, noise), noise, penalty, _SLOPE_PENALTY_SHARE * penalty)
    abrupt = [jump for jump in _jumps(pieces) if _is_abrupt(values, jump, noise)]
    steps = [jump for jump in abrupt if jump.is_past(threshold_percent)]
    confirmed = list(steps)
    for low, high in itertools.pairwise([0, *(step.start for step in steps), len(values)]):
        for creep in _creeps([piece for piece in pieces if low <= piece[0].at < high]):
            inside = [jump.size / creep.size for jump in abrupt if jump.start in creep.span]
            if creep.is_past(threshold_percent) and max(inside, default=0) <= _MAX_STEP_SHARE:
                confirmed.append(creep)
    return Detection(confirmed, unconfirmed(values, confirmed, threshold_percent), noise)


def _noise(values: Values, *, cautious: bool) -> float:
    """Estimate the noise from neighbours' differences, leaving out the jumps that stand clear of all smaller ones.

    A short series cannot tell a few steps from noise that is often far off. The cautious estimate, which must not
    invent a step, then takes more for noise than the other, which must not miss one.
    """
    count, differences = len(values), np.diff(values)
    max_jumps = max(int(_MAX_JUMP_SHARE * count), _FEW_JUMPS)
    if cautious:
        max_jumps = min(max_jumps, max((count - 1) // _MIN_SIDE, _FEW_JUMPS - 1))
    min_kept = max(count - 1 - max_jumps, _MIN_NOISE_DIFFERENCES)
    order = np.argsort(np.abs(differences))
    sizes = np.abs(differences[order])
    spreads = np.sqrt(np.cumsum(sizes**2) / np.arange(1, count))
    stands_clear = sizes[min_kept:] > _JUMP_SIGMAS * spreads[min_kept - 1 : -1]
    jumps = order[min_kept:][np.logical_or.accumulate(stands_clear)]
    is_staircase = len(set(np.sign(differences[jumps]))) < 2
    if cautious and count < LONG_SERIES and {0, count - 2} & set(jumps) and not is_staircase:
        jumps = jumps[:0]  # a lone value at one end lies as far off as the step does
    variance = float(np.delete(differences, jumps).var(ddof=1)) / 2  # a difference has that of two values
    caution = max(LONG_SERIES / count, 1) ** _SHORT_SERIES_POWER if cautious else 1
    return caution * max(math.sqrt(variance), _MIN_NOISE)


def _windows(values: Values, width: int) -> Values:
    return sliding_window_view(np.pad(values, width // 2, mode="reflect"), width)


def _without_outliers(values: Values, noise: float) -> Values:
    typical = np.median(_windows(values, _HAMPEL_WINDOW), axis=1)
    slope = abs(np.median(np.diff(values)))  # by which the first and the last value differ from their windows
    return np.where(np.abs(values - typical) > _HAMPEL_SIGMAS * noise + slope, typical, values)


def _penalty(count: int) -> float:
    """Return the variances by which a cut must lower the squared error of `count` values."""
    return 2 * math.log(count) + _PENALTY_VARIANCES


def _fit(values: Values, noise: float, cut_penalty: float, slope_penalty: float = math.inf) -> list[_Piece]:
    """Return the pieces with the least sum of squared error and penalties, both in variances of the noise."""
    scaled = (values - values.mean()) / noise
    sums, moments = (np.append(0, np.cumsum(terms)) for terms in (scaled, scaled * np.arange(len(values))))
    lengths = np.arange(len(values) + 1.0)
    slope_weights = np.where(lengths >= MIN_VALUES, 12 / np.maximum(lengths**3 - lengths, 1), 0)
    costs = np.zeros(len(values) + 1)  # of the best fit of so many values, less the sum of their squares
    last_pieces = {}  # the start of each such fit's last piece, and whether that slopes
    starts = np.array([0])
    for stop in range(1, len(values) + 1):
        counts, totals = stop - starts, sums[stop] - sums[starts]
        covariances = moments[stop] - moments[starts] - totals * (starts + (stop - 1)) / 2
        slope_gains = np.maximum(covariances**2 * slope_weights[counts] - slope_penalty, 0)
        candidates = costs[starts] - totals**2 / counts - slope_gains
        best = candidates.argmin()
        costs[stop] = candidates[best] + cut_penalty
        last_pieces[stop] = int(starts[best]), slope_gains[best] > 0
        # A start that is this far behind cannot catch up, unless its piece is still too short to slope.
        is_hopeful = (candidates <= costs[stop] + cut_penalty) | (counts < MIN_VALUES)
        starts = np.append(starts[is_hopeful], stop)

    pieces, stop = [], len(values)
    while stop:
        start, is_sloping = last_pieces[stop]
        line = np.polyfit(range(start, stop), values[start:stop], deg=int(is_sloping))
        error = noise * (2 if is_sloping else 1) / math.sqrt(stop - start)
        first, last = (_End(at, float(np.polyval(line, at)), error) for at in (start, stop - 1))
        pieces.append((first, last))
        stop = start
    return pieces[::-1]


def _difference(before: _End, after: _End) -> Shift:
    return Shift(after.at, after.value - before.value, math.hypot(before.error, after.error))


def _jumps(pieces: Sequence[_Piece]) -> list[Shift]:
    return [_difference(before, after) for (_, before), (after, _) in itertools.pairwise(pieces)]


def _is_abrupt(values: Values, jump: Shift, noise: float) -> bool:
    """Return whether the values next to the jump show most of it, which those of a slope or an outlier do not."""
    # A stall makes a run slow, and nothing makes one fast. So two fast runs are enough to fall from.
    min_before = _MIN_SIDE - 1 if jump.size < 0 and len(values) > MIN_VALUES else _MIN_SIDE
    if not (jump.is_clear and min_before <= jump.start <= len(values) - _MIN_SIDE):
        return False
    near = max(round(2 * (_ABRUPT_SIGMAS * noise / jump.size) ** 2), _HAMPEL_WINDOW)
    before, after = values[max(jump.start - near, 0) : jump.start], values[jump.start : jump.start + near]
    return bool((np.median(after) - np.median(before)) / jump.size > _ABRUPT_SHARE)


def _creeps(pieces: Sequence[_Piece]) -> Iterator[Shift]:
    """Yield each stretch over which the fitted curve keeps moving one way."""
    ends = [end for first, last in pieces if last.at + 1 - first.at >= _MIN_SIDE for end in (first, last)]
    moves = [move for move in itertools.pairwise(ends) if _difference(*move).is_clear]
    for _, group in itertools.groupby(moves, key=lambda move: _difference(*move).size > 0):
        first, *_, last = itertools.chain(*group)
        yield replace(_difference(first, last), start=first.at, end=last.at)


def unconfirmed(values: Values, confirmed: Sequence[Shift], threshold_percent: float) -> list[Shift]:
    """Return the changes past the threshold that none of the confirmed ones accounts for, the clearest first."""
    count = len(values)
    noise = _noise(values, cautious=False) if count >= MIN_VALUES else _MIN_NOISE
    if count >= LONG_SERIES:  # in a shorter one every version matters, and none is an outlier
        clean = _without_outliers(values, noise)
        # Outliers at the very end stay, since they may be the start of a step.
        is_trailing = np.logical_and.accumulate((clean != values)[::-1])[::-1]
        values = np.where(is_trailing, values, clean)
    for creep in confirmed:
        if creep.end is not None and creep.size < 0:  # a gain stays in, since its levelling off is no loss
            values = values - np.interp(np.arange(count), [creep.start, creep.end], [0, creep.size])
    # A step among the newest values came too late to cut a creep short, so it is still looked for.
    in_creeps = {index for creep in confirmed for index in creep.span if index <= count - _MIN_SIDE}
    doubts = []
    starts = sorted({0, count, *(step.start for step in confirmed if step.end is None)})
    for low, high in itertools.pairwise(starts):
        stretch = values[low:high]
        jumps = _jumps(_fit(stretch, noise, _CLEAR_SIGMAS**2))
        found = [jump for jump in jumps if jump.is_past(threshold_percent)]
        if not any(jump.size < 0 for jump in found) and len(stretch) > 1:
            found += _large_by_size_alone(stretch, noise, threshold_percent, count, high == count)
        doubts += [shift.reindexed(range(low, high)) for shift in found if low + shift.start not in in_creeps]
    return sorted(doubts, key=lambda shift: -abs(shift.size) / shift.error)


def _large_by_size_alone(
    values: Values, noise: float, threshold_percent: float, series_length: int, is_newest: bool
) -> list[Shift]:
    """Return the clearest split of a stretch, if one that was not picked for its size is past the threshold."""
    before = np.arange(1, len(values))
    after, sums = len(values) - before, np.cumsum(values)[:-1]
    sizes, errors = (values.sum() - sums) / after - sums / before, noise * np.sqrt(1 / before + 1 / after)
    splits = [Shift(*split) for split in zip(before.tolist(), sizes.tolist(), errors.tolist(), strict=True)]
    given = splits if series_length < MIN_VALUES else [splits[len(values) // 2 - 1]]
    if is_newest and percent(values[-1] - values[:-1].min()) < -threshold_percent:
        given = [*given, splits[-1]]
    if not (large := [split.size for split in given if split.is_past(threshold_percent)]):
        return []
    sign = math.copysign(1, min(large))
    splits = [split for split in splits if split.is_past(threshold_percent)]
    return [max(splits, key=lambda split: sign * split.size / split.error)]


def _in_upper_mode(values: Values) -> NDArray[np.bool_] | None:
    """Return which values are in the upper mode, if the series keeps jumping by one and the same large amount."""
    jumps = np.abs(np.diff(values))
    if len(jumps) < _MIN_LARGE_JUMPS:
        return None
    small_jump = max(float(np.quantile(jumps, _SMALL_JUMP_QUANTILE)), _MIN_NOISE)
    large = jumps[jumps > _LARGE_JUMP_FACTOR * small_jump]
    if len(large) < max(_MIN_LARGE_SHARE * len(jumps), _MIN_LARGE_JUMPS):
        return None
    gap = float(np.median(large))
    if np.mean(np.abs(large / gap - 1) < _JUMP_TOLERANCE) < _MIN_ALIKE_SHARE:
        return None
    ranked = np.sort(_windows(values, _MODE_WINDOW), axis=1)
    low, high = ranked[:, 1], ranked[:, -2]  # the very lowest and highest may be outliers
    both = np.flatnonzero(np.abs((high - low) / gap - 1) < _WINDOW_TOLERANCE)
    if not len(both):
        return None
    nearest = both[np.rint(np.interp(np.arange(len(values)), both, np.arange(len(both)))).astype(int)]
    is_upper = values > (low + high)[nearest] / 2
    return is_upper if 0 < is_upper.sum() < len(is_upper) else None


def _steps_in_share(values: Values, is_upper: NDArray[np.bool_]) -> Iterator[Shift]:
    """Yield the steps at which the modes stay where they are, and the share of runs in each changes."""
    flags = is_upper.astype(float)
    # A series that lingers in one mode says less. This is the variance inflation of a two-state Markov chain.
    inflation = max(4 * flags.var() / float(np.abs(np.diff(flags)).mean()) - 1, 1)
    noise = math.sqrt(max(flags.var(), _MIN_MODE_VARIANCE) * inflation)
    for pair in itertools.pairwise(_fit(flags, noise, _penalty(len(flags)))):
        before, after = (values[first.at : last.at + 1] for first, last in pair)
        error = math.sqrt(inflation * (before.var() / len(before) + after.var() / len(after)))
        if min(len(before), len(after)) >= _MIN_SIDE:
            yield Shift(pair[1][0].at, float(after.mean() - before.mean()), error)


def _are_one(first: Shift, second: Shift) -> bool:
    is_alike = first.size * second.size > 0 and (first.end is None) == (second.end is None)
    return is_alike and abs(second.start - first.start) <= _SAME_CHANGE_VALUES + len(first.span)
