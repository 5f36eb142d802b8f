"""Figures and sentences, written one way in every verdict and report."""

from collections.abc import Iterable

_MAX_PERCENT = 9999


def number(value: float | None) -> str:
    """Return the value with three or four significant digits, or nothing if it is None."""
    if value is None:
        return ""
    if round(value, 1) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def interval(percent: tuple[float, float]) -> str:
    low, high = percent
    return f"{low:+.1f}% to {min(high, _MAX_PERCENT):+.1f}%"


def sentences(clauses: Iterable[str]) -> str:
    """Join the clauses on one line, each with one full stop."""
    return " ".join(" ".join(clause.split()).rstrip(".") + "." for clause in clauses)
