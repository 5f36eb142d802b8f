"""The table of a comparison's scenes, and that of their other metrics. Every report shows these rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.analysis import wording
from interop.gate.analysis.metrics import DEFINITIONS, Metric
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.results.outcomes import Verdict

_MARGIN = 1.25  # of a drawn scale, beyond the farthest interval or limit
_MIN_RATIO = 1e-3


@dataclass(frozen=True)
class ChangeRow:
    name: str
    verdict: Verdict | None
    before: str
    after: str
    percent: float | None
    interval_percent: tuple[float, float] | None
    limit_percent: float | None  # with the sign of a change for the worse
    picture: str = ""

    @property
    def figures(self) -> tuple[str, str, str, str, str]:
        """Return the text of the values before and after, the change, its interval and its limit."""
        if self.interval_percent is None:
            return "", "", "", "", ""
        limit = f"{self.limit_percent:+g}%" if self.limit_percent else ""
        return (
            self.before,
            self.after,
            f"{self.percent:+z,.1f}%",
            wording.interval(self.interval_percent),
            limit,
        )


def of_scene(scene: SceneVerdict) -> ChangeRow:
    before, after = map(wording.number, (scene.fps_before, scene.fps_after))
    limit = scene.threshold_percent and -scene.threshold_percent
    return ChangeRow(
        scene.scene,
        scene.verdict,
        before,
        after,
        scene.change_percent,
        scene.interval_percent,
        limit,
        scene.picture,
    )


def of_metric(metric: Metric) -> ChangeRow:
    """Return the metric's row. It has a verdict only if the change is certain, or matters to a limit."""
    is_certain = metric.verdict in (Verdict.REGRESSED, Verdict.IMPROVED)
    is_within_limit = metric.limit_percent and metric.verdict == Verdict.PASS
    return ChangeRow(
        DEFINITIONS[metric.name].title.capitalize(),
        metric.verdict if is_certain or is_within_limit or metric.may_be_past_limit else None,
        f"{wording.number(metric.before)} {metric.unit}",
        f"{wording.number(metric.after)} {metric.unit}",
        metric.change_percent,
        metric.interval_percent,
        metric.limit_percent and metric.worse_sign * metric.limit_percent,
    )


def position(percent: float, rows: Sequence[ChangeRow]) -> float:
    """Return where a change lies on a log scale that fits these rows, in percent of its width. No change is at 50."""

    def log_ratio(percent: float) -> float:
        return math.log(max(1 + percent / 100, _MIN_RATIO))

    marked = [end for row in rows for end in (*(row.interval_percent or ()), row.limit_percent) if end]
    reach = _MARGIN * max((abs(log_ratio(end)) for end in marked), default=1)
    return round(50 + 50 * log_ratio(percent) / reach, 2)
