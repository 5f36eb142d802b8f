"""A soak's trends and findings as plain text."""

from collections.abc import Iterator

from interop.analysis.trends import RESOURCES, Report
from interop.report.verdict import printable, table


def in_words(name: str) -> tuple[str, str, float]:
    """A resource's or a stage's name, unit and the size of that unit."""
    return RESOURCES[name][:3] if name in RESOURCES else (name, "ms", 1)


def trend_rows(report: Report) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("After warm-up", "Start", "End", "A minute")]
    for trend in report.trends:
        words, unit, size = in_words(trend.name)
        places = {"ms": 3, "MiB": 1, "": 0}[unit]
        figures = (f"{each / size:,.{places}f}" for each in (trend.start, trend.end))
        rows.append(
            (
                f"{words} ({unit})" if unit else words,
                *figures,
                f"{trend.per_minute / size:+,.{max(places, 1)}f}",
            )
        )
    return rows


def lines(report: Report) -> Iterator[str]:
    if report.trends:
        yield from table(trend_rows(report))
        yield ""
    yield from map(printable, report.remarks)
    yield from (f"{each.kind}: {each.summary}" for each in report.findings)
