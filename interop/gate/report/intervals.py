"""Tables of changes, in which each interval is drawn against its limit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.analysis.criteria import MetricName
from interop.gate.analysis.metrics import KINDS, Metric
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.report import verdict
from interop.gate.report.charts import Axis
from interop.gate.results.outcomes import Verdict

_ROOM = 1.25  # beyond the farthest interval or limit
_LEAST_RATIO = 1e-3


@dataclass(frozen=True)
class Change:
    name: str
    verdict: Verdict | None
    before: str = ""
    after: str = ""
    percent: float | None = None
    interval_percent: tuple[float, float] | None = None
    limit_percent: float | None = None  # with the sign of a change for the worse
    picture: str = ""

    @property
    def interval(self) -> str:
        return verdict.interval(self.interval_percent) if self.interval_percent else ""


@dataclass(frozen=True)
class Table:
    rows: Sequence[Change]

    @property
    def is_timed(self) -> bool:
        return any(row.interval_percent for row in self.rows)

    def at(self, percent: float) -> float:
        """On a log scale that all rows share, in percent of its width, with no change in the middle."""
        marked = [
            end for row in self.rows for end in (*(row.interval_percent or ()), row.limit_percent) if end
        ]
        reach = _ROOM * max((abs(_log_ratio(each)) for each in marked), default=1)
        return Axis(-reach, reach).at(_log_ratio(percent))


def _log_ratio(percent: float) -> float:
    return math.log(max(1 + percent / 100, _LEAST_RATIO))


def of_scenes(scenes: Sequence[SceneVerdict]) -> Table:
    rows = [
        Change(
            each.scene,
            each.verdict,
            verdict.number(each.fps_before),
            verdict.number(each.fps_after),
            each.change_percent,
            each.interval_percent,
            -each.threshold_percent if each.threshold_percent else None,
            each.picture,
        )
        for each in scenes
    ]
    return Table(rows)


def of_metrics(metrics: Sequence[Metric]) -> Table:
    return Table([*map(_of_metric, metrics)])


def _of_metric(metric: Metric) -> Change:
    limit_percent = metric.limit_percent
    if limit_percent and metric.name == MetricName.LOW_1:  # the others are costs, and get worse as they rise
        limit_percent = -limit_percent
    is_news = metric.verdict in (Verdict.REGRESSED, Verdict.IMPROVED) or metric.may_be_past_limit
    is_within_limit = metric.limit_percent and metric.verdict == Verdict.PASS
    return Change(
        KINDS[metric.name].title.capitalize(),
        metric.verdict if is_news or is_within_limit else None,
        f"{verdict.number(metric.before)} {metric.unit}",
        f"{verdict.number(metric.after)} {metric.unit}",
        metric.change_percent,
        metric.interval_percent,
        limit_percent,
    )
