"""The geometry of charts, in percent of the plot, so that a page can stretch one to any width and keep its text."""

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


def axis(values: Sequence[float], *, padded: bool = True, is_count: bool = False) -> Axis:
    """Return an axis around these values, with ticks at round numbers. It crosses zero only if they do."""
    low, high = min(values), max(values)
    room = max(high - low, 0.02 * abs(high)) or 1
    if padded or low == high:
        low, high = max(low - _MARGIN * room, 0 if low >= 0 else -math.inf), high + _MARGIN * room
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(factor * power for factor in (1, 2, 5, 10) if (high - low) / (factor * power) <= 5.5)
    if is_count:
        step = max(step, 1)
    decimals = max(-math.floor(math.log10(step)), 0)
    ticks = (count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(low, high, [(tick, f"{tick:,.{decimals}f}") for tick in ticks])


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
    sign: str  # in place of the text, where there is no room for that
    text: str
    style: str
    span: tuple[float, float] | None = None  # of a change that is gradual


@dataclass(frozen=True)
class Row:
    """The values at one x, which a page lists in a table and shows under the pointer."""

    x: float
    cells: Sequence[str]


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    columns: Sequence[str]
    rows: Sequence[Row]
    x_title: str = ""
    note: str = ""
    alarm: str = ""  # a word beside the title
    lines: Sequence[Line] = ()
    dots: Sequence[Dot] = ()
    marks: Sequence[Mark] = ()
    warm_up: float | None = None  # the x until which values do not count

    def path(self, line: Line) -> str:
        return " ".join(f"{self.x.at(x):g},{100 - self.y.at(y):.4g}" for x, y in line.points)
