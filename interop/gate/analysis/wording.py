"""Figures and sentences, written one way in every verdict and report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from interop.gate.results.outcomes import Unit
from interop.gate.results.run import Measurement

_MAX_PERCENT = 9999


@dataclass(frozen=True)
class Terms:
    """How to speak of a workload whose samples count one `Unit`."""

    speed: str  # what a change in percent is a change of
    step: str  # what the times of stages and parts are given for
    rate: str  # the unit of a speed
    heading: str  # of the figure that is shown for a speed
    subject: str = ""  # of a sentence on that figure, unless the figure is FPS
    symbol: str = ""
    inverse_of: float | None = None  # the figure is this over the speed, so lower is better
    scale: float = 1  # of the unit that a printed number is shown in

    def figure(self, speed: float) -> float:
        return (self.inverse_of / speed if self.inverse_of else speed) / self.scale

    def amount(self, speed: float) -> str:
        return f"{number(self.figure(speed))} {self.symbol}".strip()

    def went(self, speed_before: float, speed_after: float) -> str:
        """Return the start of a sentence on a change, which a verb such as `fell by` continues."""
        if not self.subject:
            return self.speed
        return f"{self.from_to(speed_before, speed_after)}, so speed"

    def from_to(self, speed_before: float, speed_after: float) -> str:
        return f"{self.subject} went from {self.amount(speed_before)} to {self.amount(speed_after)}"


TERMS = {
    Unit.FRAMES: Terms("FPS", "frame", "FPS", "FPS", symbol="FPS"),
    Unit.STEPS: Terms("speed", "step", "steps/s", "ms a step", "the work between two waits", "ms", 1000),
    Unit.RUNS: Terms("speed", "run", "runs/s", "Seconds a run", "a run", "s", inverse_of=1),
    Unit.PRINTED_HIGHER: Terms(
        "speed", "run", "printed number", "Printed number", "its number (higher is better)"
    ),
    Unit.PRINTED_LOWER: Terms(
        "speed", "run", "1 / printed number", "Printed number", "its number (lower is better)", inverse_of=1
    ),
}
KERNEL_TERMS = Terms("speed", "launch", "launches/s", "ms a launch", "a launch", "ms", inverse_of=1000)


def terms_of(measurement: Measurement) -> Terms:
    """Return the terms of its unit. A printed number is shown as its first sample printed it."""
    terms = TERMS[measurement.workload.unit]
    printed = measurement.samples[0].printed if measurement.samples else None
    return replace(terms, scale=printed.scale) if printed else terms


def number(value: float | None) -> str:
    """Return the value with three or four significant digits, or nothing if it is None."""
    if value is None:
        return ""
    if round(value, 1) >= 1000:
        return f"{value:,.0f}"
    if 0 < value < 0.1:
        return f"{value:.3g}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def interval(percent: tuple[float, float]) -> str:
    low, high = percent
    return f"{low:+z.1f}% to {min(high, _MAX_PERCENT):+z.1f}%"


def sentences(clauses: Iterable[str]) -> str:
    """Join the clauses on one line, each with one full stop."""
    return " ".join(" ".join(clause.split()).rstrip(".") + "." for clause in clauses)
