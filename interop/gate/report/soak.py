"""A soak's trends and findings as plain text."""

from collections.abc import Iterator

from interop.gate.analysis.trends import RESOURCES, Quantity, Report, Trend
from interop.gate.report.verdict import printable, table

_HEADER = ("Watched", "After warm-up", "At the end", "Change a minute")
_DECIMALS = {"ms": 3, "MiB": 1, "": 0}


def quantity_of(name: str) -> Quantity:
    """Return the title and the unit of a resource, a stage or the frame."""
    return RESOURCES.get(name, Quantity(name, "ms"))


def trend_row(trend: Trend) -> tuple[str, str, str, str]:
    quantity = quantity_of(trend.name)
    title = f"{quantity.title} ({quantity.unit})" if quantity.unit else quantity.title
    size, decimals = quantity.unit_size, _DECIMALS[quantity.unit]
    start, end = (f"{value / size:,.{decimals}f}" for value in (trend.start, trend.end))
    return title, start, end, f"{trend.per_minute / size:+z,.{max(decimals, 1)}f}"


def lines(report: Report) -> Iterator[str]:
    """Yield what follows the verdict, the findings first."""
    yield from (printable(finding.summary) for finding in report.findings)
    yield from map(printable, report.remarks)
    if report.trends:
        yield ""
        yield from table([_HEADER, *map(trend_row, report.trends)])
