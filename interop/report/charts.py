"""The geometry of charts, in percent of the plot, so that a page can stretch one to any width and keep its text."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

_MARGIN = 0.06


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    def at(self, value: float) -> float:
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 2)


def axis(values: Sequence[float], *, padded: bool = True, unit: str = "") -> Axis:
    """Around these values, with ticks at round numbers. It does not pass zero unless they do."""
    low, high = min(values), max(values)
    room = max(high - low, 0.02 * abs(high)) or 1
    if padded or low == high:
        low, high = max(low - _MARGIN * room, 0 if low >= 0 else -math.inf), high + _MARGIN * room
    power = math.floor(math.log10((high - low) / 5))
    step = next(each * 10.0**power for each in (1, 2, 5, 10) if (high - low) / (each * 10.0**power) <= 5.5)
    places = max(-math.floor(math.log10(step)), 0)
    ticks = (count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, [(tick, f"{tick:,.{places}f}{unit}") for tick in ticks])


@dataclass(frozen=True)
class Line:
    name: str
    style: str  # before or after
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    low: float
    high: float


@dataclass(frozen=True)
class Mark:
    x: float
    text: str
    style: str


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    x_title: str = ""
    lines: Sequence[Line] = ()
    dots: Sequence[Dot] = ()
    marks: Sequence[Mark] = ()
    tips: Sequence[tuple[float, str]] = ()  # exact values, each for the x nearest to it

    def path(self, line: Line) -> str:
        return " ".join(f"{self.x.at(x):g},{100 - self.y.at(y):.4g}" for x, y in line.points)

    def strips(self) -> list[tuple[float, float, str]]:
        """For each tip, where the strip that shows it starts, and its width."""
        places = [self.x.at(x) for x, _ in self.tips]
        edges = [0, *((left + right) / 2 for left, right in itertools.pairwise(places)), 100]
        return [
            (round(edges[at], 2), round(edges[at + 1] - edges[at], 2), text)
            for at, (_, text) in enumerate(self.tips)
        ]
