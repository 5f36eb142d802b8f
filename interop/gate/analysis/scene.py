"""One scene's verdict, from its measurements before and after: its pictures, its FPS and its other metrics."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from interop.demo.scenes.builtin import BUILT_IN
from interop.errors import UsageError
from interop.gate.analysis import causes, differences, drift, hitches, metrics, pictures, speed, verdicts
from interop.gate.analysis.criteria import USUAL, Criteria, is_named
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.metrics import Metric
from interop.gate.analysis.pictures import Likeness, PictureVerdict
from interop.gate.analysis.speed import Evidence
from interop.gate.analysis.verdicts import Rule, percent
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Environment, Measurement, Workload

LIVE_THRESHOLD_PERCENT = 5
_EMPTY = {
    Notice.BLANK: "the picture is blank",
    Notice.UNWRITTEN: "OpenCL wrote nothing to the shared objects",
}
_LEAST_PAIRS = 2
_OF_A_COMMAND = {"command_digest", "command", "env"}  # parameters that no message shows


@dataclass(frozen=True)
class SceneVerdict:
    scene: str
    verdict: Verdict
    reason: str
    fps_before: float | None = None
    fps_after: float | None = None
    change_percent: float | None = None
    interval_percent: tuple[float, float] | None = None
    rules_out_percent: float | None = None  # a slowdown of more than this
    threshold_percent: float | None = None
    samples: tuple[int, int] = (0, 0)
    cause: causes.Cause | None = None
    remarks: Sequence[str] = ()
    picture: Likeness = Likeness.UNCHECKED
    picture_detail: PictureVerdict = pictures.NOT_TAKEN
    metrics: Sequence[Metric] = ()
    is_complete: bool = False  # all was measured and compared, so only noise can leave it inconclusive

    @property
    def looks_regressed(self) -> bool:
        """Its estimate is past the threshold, however uncertain that is."""
        if self.change_percent is None or self.threshold_percent is None:
            return False
        return self.change_percent < -self.threshold_percent

    @property
    def is_settled(self) -> bool:
        """At an early look: whether more samples are unlikely to change it."""
        if self.verdict.is_bad:
            return True
        if self.change_percent is None or self.threshold_percent is None:
            return False
        if any(each.may_be_past_limit for each in self.metrics):
            return False
        return verdicts.is_settled(self.verdict, self.change_percent, self.threshold_percent)


def judge(
    before: Sequence[Measured],
    after: Sequence[Measured],
    threshold_percent: float | None,
    scenes: int,
    drift_of: Callable[[Measured], drift.Drift] = lambda each: drift.assumed(each[0].environment),
    criteria: Criteria = USUAL,
) -> SceneVerdict:
    """Each side is oldest first. Its newest run says whether the scene works, and what its workload is."""
    (old_run, old), (new_run, new) = before[-1], after[-1]
    drivers_differ = differences.drivers_differ(
        old.environment or old_run.environment, new.environment or new_run.environment
    )
    if settled := without_timing(old, new):
        return (
            _with_pictures(settled, old, new, criteria, drivers_differ)
            if _is_same_work(old, new)
            else settled
        )
    evidence = fps_evidence(before, after, threshold_percent, scenes, drift_of)
    first, second = ([each for _, each in _repeats(side)] for side in (before, after))
    timed = _by_timing(evidence, first, second, criteria, bool(old_run.source)) if evidence else _untimed(new)
    return _with_pictures(timed, old, new, criteria, drivers_differ)


def judge_pairs(
    old: Measurement,
    new: Measurement,
    environment: Environment,
    threshold_percent: float,
    scenes: int,
    criteria: Criteria,
) -> SceneVerdict:
    """The same, for samples that are being taken in turns."""
    timed = _untimed(new)
    if len(new.samples) >= _LEAST_PAIRS:
        evidence = speed.from_pairs(old, new, environment, threshold_percent, scenes)
        timed = _by_timing(evidence, [old], [new], criteria)
    return _with_pictures(timed, old, new, criteria, drivers_differ=False)


def _untimed(new: Measurement) -> SceneVerdict:
    return SceneVerdict(new.name, Verdict.INCONCLUSIVE, "measuring ended before it had enough samples")


def fps_evidence(
    before: Sequence[Measured],
    after: Sequence[Measured],
    threshold_percent: float | None,
    scenes: int,
    drift_of: Callable[[Measured], drift.Drift],
) -> Evidence | None:
    """None if there are too few samples."""
    (old_run, old), (new_run, new) = before[-1], after[-1]
    before, after = _repeats(before), _repeats(after)
    is_live = bool(old_run.pairing) and old_run.pairing == new_run.pairing and len(before) == len(after) == 1
    if min(len(old.samples), len(new.samples)) < (_LEAST_PAIRS if is_live else 1):
        return None
    if is_live:
        return speed.from_pairs(
            old, new, new_run.environment, threshold_percent or LIVE_THRESHOLD_PERCENT, scenes
        )
    wander = max(drift_of(before[-1]), drift_of(after[-1]), key=lambda each: each.deviation)
    rule = Rule(threshold_percent or wander.threshold_percent, 1, scenes)
    return speed.from_separate_runs(before, after, wander, rule)


def _by_timing(
    evidence: Evidence,
    before: Sequence[Measurement],
    after: Sequence[Measurement],
    criteria: Criteria,
    is_imported: bool = False,
) -> SceneVerdict:
    fps_before = math.exp(evidence.log_fps_before)
    fps_after = fps_before * math.exp(evidence.estimate.mean)
    change_ms = 1000 / fps_after - 1000 / fps_before
    verdict, reason, cause = evidence.verdict, evidence.objection or speed.reason(evidence), None
    if verdict in (Verdict.REGRESSED, Verdict.IMPROVED):
        cause = causes.explain(before, after, change_ms)

    # Samples that were taken in turns bear the same load.
    is_confounded = evidence.drift is not None and bool(evidence.confounders)
    sides = metrics.Sides(before, after, evidence.rule, evidence.drift, is_confounded, is_imported)
    others = metrics.judge(sides, criteria.limits_percent)
    if others.verdict == verdict and others.reason:
        reason = f"{reason}. Also, {others.reason}"
    elif others.reason and Verdict.worst([verdict, others.verdict]) == others.verdict:
        verdict, cause = others.verdict, None
        reason = f"{others.reason}. Mean FPS changed by {percent(evidence.estimate.mean):+.1f}%"
    if others.hitch_ms and verdict == Verdict.REGRESSED:
        cause = causes.with_hitches(cause, change_ms, hitches.described(after, others.hitch_ms))
    return SceneVerdict(
        after[-1].name,
        verdict,
        reason,
        fps_before,
        fps_after,
        percent(evidence.estimate.mean),
        evidence.interval_percent,
        evidence.rules_out_percent,
        evidence.rule.threshold_percent,
        (_sample_count(before), _sample_count(after)),
        cause,
        [*others.remarks, *_remarks(evidence, before, after, is_imported)],
        metrics=others.metrics,
        is_complete=others.is_complete and not (evidence.was_capped or evidence.is_capped),
    )


def _with_pictures(
    so_far: SceneVerdict, old: Measurement, new: Measurement, criteria: Criteria, drivers_differ: bool
) -> SceneVerdict:
    found = pictures.judge(old, new, criteria, drivers_differ)
    so_far = replace(so_far, picture=found.likeness, picture_detail=found)
    if found.fails and so_far.verdict != Verdict.BROKEN:
        return replace(so_far, verdict=Verdict.BROKEN, reason=found.reason, cause=None)
    if found.blocks_pass and not so_far.verdict.is_bad:
        return replace(
            so_far, verdict=Verdict.INCONCLUSIVE, reason=found.reason, cause=None, is_complete=False
        )
    is_worth_saying = found.likeness != Likeness.SAME and not found.fails and bool(old.spec or new.spec)
    return replace(so_far, remarks=[found.reason, *so_far.remarks]) if is_worth_saying else so_far


def _breakage(old: Measurement, new: Measurement) -> str:
    if new.failed:
        return f"{new.status}: {new.detail}"
    if (
        old.environment
        and new.environment
        and (lost := list(differences.breakages(old.environment, new.environment)))
    ):
        return lost[0]
    if gone := [
        text for notice, text in _EMPTY.items() if notice in new.notices and notice not in old.notices
    ]:
        return f"the work did not really run: {' and '.join(gone)}"
    return ""


def is_reworked(old: Measurement, new: Measurement) -> bool:
    """Whether a built-in scene still works, and differs only in that a release of interop has changed its work."""
    if (
        new.workload.scene not in BUILT_IN
        or old.workload.version == new.workload.version
        or _breakage(old, new)
    ):
        return False
    return old.workload == msgspec.structs.replace(new.workload, version=old.workload.version)


def _kernels_of_a_whole_run(measurement: Measurement) -> set[str]:
    """Of a program that shows no frames, which has no picture to prove its work."""
    if not (measurement.is_program and "frame" in measurement.workload.parameters):
        return set()
    return {each.name for each in measurement.parts if each.kind == "kernel"}


def without_timing(old: Measurement, new: Measurement) -> SceneVerdict | None:
    """The verdict, if no FPS could change it."""
    if breakage := _breakage(old, new):
        return SceneVerdict(new.name, Verdict.BROKEN, breakage)
    if old.workload != new.workload:
        how = _how_they_differ(old.workload, new.workload)
        reason = f"the workloads differ ({how}). Measure both with one workload"
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, reason)
    if not _is_same_work(old, new):
        reason = (
            "the files that it loads differ, so the two sides did different work. Measure both with the same"
        )
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, reason)
    if dropped := _kernels_of_a_whole_run(old) - _kernels_of_a_whole_run(new):
        reason = f"it no longer launches the kernel {min(dropped)}, so the two sides did different work"
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, reason)
    if set(_EMPTY) <= set(old.notices):
        reason = f"the work did not really run in the earlier run: {' and '.join(_EMPTY.values())}"
        return SceneVerdict(new.name, Verdict.INCONCLUSIVE, reason)
    return None


def _is_same_work(old: Measurement, new: Measurement) -> bool:
    """A run of release 1.1.0 does not tell which files a scene loaded."""
    return old.workload == new.workload and (old.inputs == new.inputs or not (old.inputs and new.inputs))


def _how_they_differ(old: Workload, new: Workload) -> str:
    first, second = flat(old), flat(new)
    keys = [key for key in first | second if first.get(key) != second.get(key)]
    if _OF_A_COMMAND & set(keys):
        return "the command, its variables or its folder"
    return "; ".join(f"{key} {first.get(key)} and {second.get(key)}" for key in keys)


def matching(name: str, known: Sequence[str]) -> list[str]:
    if name in known:
        return [name]
    if found := [each for each in known if is_named(each, name)]:
        return found
    raise UsageError(f"These runs have no scene {name}. They have {', '.join(known) or 'none'}.")


def flat(workload: Workload) -> dict[str, object]:
    fields = msgspec.structs.asdict(workload)
    return fields.pop("parameters") | fields


def _repeats(side: Sequence[Measured]) -> list[Measured]:
    newest_run, newest = side[-1]
    return [
        (run, each)
        for run, each in side
        if each.samples
        and not each.failed
        and drift.circumstances(run) == drift.circumstances(newest_run)
        and _is_same_work(each, newest)
    ]


def _sample_count(side: Sequence[Measurement]) -> int:
    return sum(len(each.samples) for each in side)


def _remarks(
    evidence: Evidence, before: Sequence[Measurement], after: Sequence[Measurement], is_imported: bool
) -> list[str]:
    remarks = list(evidence.remarks)
    if Notice.ONE_PROCESS in (*before[-1].notices, *after[-1].notices):
        remarks.append(
            "its samples come from one process, which is weaker evidence than fresh processes give"
        )
    elif min(_sample_count(before), _sample_count(after)) == 1:
        what = "one log is one sample, however many frames it has" if is_imported else "a side has one sample"
        remarks.append(f"{what}, so its own noise is unknown")
    if evidence.verdict == Verdict.PASS and evidence.interval_percent[0] < -evidence.rule.threshold_percent:
        remarks.append("a pass needs 95% confidence, so the wider 99% interval can reach past the threshold")
    return [*remarks, *(confounder.reason for confounder in evidence.confounders)]
