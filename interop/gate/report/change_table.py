"""The tables of scenes, and of their phases, kernels and other metrics. Every report shows these rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from interop.gate.analysis import wording
from interop.gate.analysis.kernels import KernelVerdict
from interop.gate.analysis.metrics import DEFINITIONS, Metric
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.scene import PhaseVerdict, SceneVerdict
from interop.gate.results.outcomes import Unit, Verdict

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
    more: Mapping[str, str] = field(default_factory=dict)  # its last cells, by their columns' headings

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


@dataclass(frozen=True)
class ChangeTable:
    name: str  # this and the next four are headings
    before: str
    after: str
    change: str
    limit: str  # empty if the rows have no limits
    rows: Sequence[ChangeRow]

    @property
    def is_timed(self) -> bool:
        return any(row.interval_percent for row in self.rows)

    @property
    def text_rows(self) -> list[tuple[str, ...]]:
        """Return the header and the rows as text. Figures are left out if no row has any."""
        shown = (5 if self.limit else 4) if self.is_timed else 0
        headings = self.before, self.after, self.change, "99% interval", self.limit
        rows = [(row.name, row.verdict or "", *row.figures[:shown], *row.more.values()) for row in self.rows]
        return [(self.name, "Verdict", *headings[:shown], *self.rows[0].more), *rows] if rows else []


def of_scenes(scenes: Sequence[SceneVerdict]) -> ChangeTable:
    """Return the scenes' table. It has a column for pictures or for results only if some scene can have those."""
    units = {scene.unit for scene in scenes if scene.interval_percent}
    is_fps = units == {Unit.FRAMES}
    has_pictures = Unit.FRAMES in units or any(scene.picture != Likeness.UNCHECKED for scene in scenes)
    has_results = units - {Unit.FRAMES} or any(
        scene.kernels or scene.results != Likeness.UNCHECKED for scene in scenes
    )
    rows = []
    for scene in scenes:
        terms = wording.TERMS[scene.unit]
        symbol = "" if is_fps else terms.symbol
        if symbol and scene.unit != Unit.FRAMES:
            symbol += f" a {terms.step}"
        before, after = (
            f"{wording.number(value)} {symbol}".strip() for value in (scene.value_before, scene.value_after)
        )
        limit = scene.threshold_percent and -scene.threshold_percent
        more: dict[str, str] = {"Picture": scene.picture} if has_pictures else {}
        more |= {"Results": scene.results} if has_results else {}
        change = scene.change_percent, scene.interval_percent
        rows.append(ChangeRow(scene.scene, scene.verdict, before, after, *change, limit, more))
    headings = ("FPS before", "FPS after", "Change") if is_fps else ("Before", "After", "Speed change")
    return ChangeTable("Scene", *headings, "Threshold", rows)


def of_phases(phases: Sequence[PhaseVerdict]) -> ChangeTable:
    rows = [
        ChangeRow(
            phase.name,
            phase.verdict,
            wording.number(phase.before),
            wording.number(phase.after),
            phase.change_percent,
            phase.interval_percent,
            None,
            {"Picture": phase.picture_detail.likeness},
        )
        for phase in phases
    ]
    return ChangeTable("Phase", "FPS before", "FPS after", "Change", "", rows)


def of_kernels(kernels: Sequence[KernelVerdict]) -> ChangeTable:
    """Return the kernels' table. One that is too small to decide anything has a verdict only if it is wrong."""
    rows = [
        ChangeRow(
            kernel.name,
            kernel.verdict if kernel.matters or kernel.verdict == Verdict.BROKEN else None,
            wording.number(kernel.before_ms),
            wording.number(kernel.after_ms),
            kernel.change_percent,
            kernel.interval_percent,
            None,
            {"Launches": f"{kernel.launches:,}", "Results": kernel.results},
        )
        for kernel in kernels
    ]
    return ChangeTable("Kernel", "ms before", "ms after", "Speed change", "", rows)


def of_metrics(metrics: Sequence[Metric]) -> ChangeTable:
    return ChangeTable("Metric", "Before", "After", "Change", "Limit", [*map(_of_metric, metrics)])


def _of_metric(metric: Metric) -> ChangeRow:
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
