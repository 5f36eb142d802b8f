"""One scene's verdict, from its measurements under two drivers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from interop.demo.scenes.specs import BUILT_IN
from interop.errors import UsageError
from interop.gate.analysis import (
    causes,
    commands,
    differences,
    drift,
    hitches,
    kernels,
    metrics,
    pictures,
    speed,
    steps,
    verdicts,
    wording,
)
from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria, is_named
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.evidence import (
    AFTER_TIMING,
    BEFORE_TIMING,
    OF_AN_INTERLUDE,
    Evidence,
    same_work,
    still_works,
)
from interop.gate.analysis.kernels import KernelVerdict
from interop.gate.analysis.metrics import Metric
from interop.gate.analysis.pictures import Likeness, PictureVerdict
from interop.gate.analysis.speed import Speed
from interop.gate.analysis.verdicts import Objection
from interop.gate.results.outcomes import Unit, Verdict
from interop.gate.results.run import Environment, Measurement

LIVE_THRESHOLD_PERCENT = 5


@dataclass(frozen=True)
class PhaseVerdict:
    name: str
    before: float | None  # FPS
    after: float | None
    change_percent: float | None
    verdict: Verdict
    interval_percent: tuple[float, float] | None
    picture_detail: PictureVerdict
    reason: str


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
    picture_detail: PictureVerdict = pictures.NOT_COMPARED
    results: Likeness = Likeness.UNCHECKED  # of its kernels and output files
    kernels: Sequence[KernelVerdict] = ()
    metrics: Sequence[Metric] = ()
    is_complete: bool = False  # all was measured and compared, so only noise can leave it inconclusive
    unit: Unit = Unit.FRAMES  # `fps_before` and `fps_after` are speeds in any unit, so higher is better
    value_before: float | None = None  # as it is shown: FPS, ms a step, seconds a run, or the printed number
    value_after: float | None = None
    phases: Sequence[PhaseVerdict] = ()  # of a program that has more than one
    phase_number: int | None = None  # of the one among them that the other fields are about
    watched_seconds: float | None = None

    @property
    def looks_regressed(self) -> bool:
        """Return whether the estimate is a loss past the threshold, however uncertain it is."""
        if self.change_percent is None or self.threshold_percent is None:
            return False
        return self.change_percent < -self.threshold_percent

    @property
    def is_settled(self) -> bool:
        """Return whether more samples are unlikely to change the verdict."""
        if self.verdict.is_bad:
            return True
        if self.change_percent is None or self.threshold_percent is None:
            return self.is_complete
        if not (self.is_complete or self.looks_regressed):  # it can never pass
            return True
        if any(metric.may_be_past_limit for metric in self.metrics):
            return False
        return verdicts.is_settled(self.verdict, self.change_percent, self.threshold_percent)


def judge(
    before: Sequence[Measured],
    after: Sequence[Measured],
    threshold_percent: float | None,
    scenes: int,
    drift_of: Callable[[Measured], drift.Drift] = lambda measured: drift.assumed(measured[0].environment),
    criteria: Criteria = DEFAULT_CRITERIA,
) -> SceneVerdict:
    """Judge a scene from each side's runs, oldest first. The newest says whether it works, and what its work is."""
    (old_run, old), (new_run, new) = before[-1], after[-1]
    evidence = Evidence(old, new, old_run.environment, new_run.environment)
    untimed = _before_timing(evidence)
    if untimed and (untimed.verdict != Verdict.BROKEN or any(same_work(evidence))):
        return untimed
    picture = pictures.judge(old, new, criteria, differences.drivers_differ(before[-1], after[-1]))
    if untimed:  # the pictures may show how it broke
        return replace(untimed, picture=picture.likeness, picture_detail=picture)
    fps = compare_speed(before, after, threshold_percent, scenes, drift_of)

    def kernel_speed(first: Measurement, second: Measurement, count: int) -> Speed | None:
        sides = [(old_run, first)], [(new_run, second)]
        return compare_speed(*sides, threshold_percent, scenes * count, kernels.assumed_drift)

    replays = kernels.judge(old, new, kernel_speed)
    return _after_timing(replace(evidence, replays=replays, picture=picture, speed=fps), criteria)


def judge_pairs(
    old: Measurement,
    new: Measurement,
    environment: Environment,
    threshold_percent: float,
    scenes: int,
    criteria: Criteria,
) -> SceneVerdict:
    """Judge a scene from the pairs that a live comparison has taken so far."""
    fps = speed.from_pairs(old, new, environment, threshold_percent, scenes)
    replays = kernels.judge_pairs(old, new, environment, threshold_percent, scenes)
    picture = pictures.judge(old, new, criteria)
    return _after_timing(Evidence(old, new, replays=replays, picture=picture, speed=fps), criteria)


def without_timing(old: Measurement, new: Measurement) -> SceneVerdict | None:
    """Return the verdict, if no FPS could change it."""
    return _before_timing(Evidence(old, new))


def _before_timing(evidence: Evidence) -> SceneVerdict | None:
    objections = (objection for requirement in BEFORE_TIMING for objection in requirement(evidence))
    first = next(objections, None)
    unit = evidence.new.workload.unit
    return SceneVerdict(evidence.new.name, first.verdict, first.reason, unit=unit) if first else None


def _after_timing(evidence: Evidence, criteria: Criteria) -> SceneVerdict:
    fps, picture = steps.with_replays(evidence.speed, evidence.replays), evidence.picture
    others = metrics.judge(fps, criteria.limits_percent) if fps else metrics.Assessment()
    evidence = replace(evidence, speed=fps, other_metrics=others)
    if evidence.is_interlude:
        return _of_an_interlude(evidence)
    objections = [objection for requirement in AFTER_TIMING for objection in requirement(evidence)]
    verdict = Verdict.worst(source.verdict for source in (*objections, fps) if source)
    deciding = [objection for objection in objections if objection.verdict == verdict]
    reason = ". Also, ".join(objection.reason for objection in deciding)

    is_picture_the_reason = picture.fails or (picture.blocks_pass and not verdict.is_bad)
    unit, is_imported = evidence.new.workload.unit, not (evidence.old.spec or evidence.new.spec)
    was_drawn = bool(evidence.new.pictures) or (unit == Unit.FRAMES and not is_imported)
    has_remark = picture.likeness != Likeness.SAME and was_drawn and not is_picture_the_reason
    remarks = [picture.reason] if has_remark else []
    result = SceneVerdict(
        evidence.new.name,
        verdict,
        reason,
        remarks=remarks,
        picture=picture.likeness,
        picture_detail=picture,
        unit=unit,
        watched_seconds=evidence.new.watched_seconds,
    )
    replays = evidence.replays
    result = replace(
        result, results=commands.results(evidence.old, evidence.new, replays.results), kernels=replays.kernels
    )
    if not fps:
        return replace(result, cause=replays.with_culprit(None))

    terms = wording.terms_of(evidence.old)
    if verdict != fps.verdict and not is_picture_the_reason:
        reason += f". Mean {terms.speed} changed by {fps.change_percent:+.1f}%"
    changed = steps.repeated(fps) or fps
    change_ms, cause = 1000 / changed.fps_after - 1000 / changed.fps_before, None
    is_explained = replays.is_bad and steps.rests_on_replays(fps)  # and the sides' stages hold different work
    if verdict == changed.verdict and verdict in (Verdict.REGRESSED, Verdict.IMPROVED) and not is_explained:
        cause = causes.explain(fps.before, fps.after, change_ms)
    if others.hitch_ms and verdict == Verdict.REGRESSED:
        cause = causes.with_hitches(cause, change_ms, hitches.describe(fps.after, others.hitch_ms))
    return replace(
        result,
        reason=reason or fps.reason,
        fps_before=fps.fps_before,
        fps_after=fps.fps_after,
        value_before=terms.figure(fps.fps_before),
        value_after=terms.figure(fps.fps_after),
        change_percent=fps.change_percent,
        interval_percent=fps.interval_percent,
        rules_out_percent=fps.rules_out_percent,
        threshold_percent=fps.rule.threshold_percent,
        samples=fps.sample_counts,
        cause=replays.with_culprit(cause),
        remarks=[
            *remarks,
            *others.remarks,
            *commands.remarks(evidence.old, evidence.new, fps),
            *steps.remarks(fps, replays),
            *fps.remarks(),
        ],
        metrics=others.metrics,
        is_complete=not any(objection.is_unmeasured for objection in objections),
    )


def _of_an_interlude(evidence: Evidence) -> SceneVerdict:
    objections = [objection for requirement in OF_AN_INTERLUDE for objection in requirement(evidence)]
    only_watched = (
        "it keeps its own pace or does not repeat its frames, and the watch shows no large loss in it"
    )
    worst = min(
        objections,
        key=lambda objection: objection.verdict.rank,
        default=Objection(Verdict.PASS, only_watched),
    )
    picture = evidence.picture
    return SceneVerdict(
        evidence.new.name,
        worst.verdict,
        worst.reason,
        picture=picture.likeness,
        picture_detail=picture,
        is_complete=bool(evidence.speed),
    )


def compare_speed(
    before: Sequence[Measured],
    after: Sequence[Measured],
    threshold_percent: float | None,
    scenes: int,
    drift_of: Callable[[Measured], drift.Drift],
) -> Speed | None:
    """Compare FPS in pairs if the runs took turns, and otherwise allowing for drift. Too few samples give None."""
    (old_run, old), (new_run, new) = before[-1], after[-1]
    if not (old.is_timed and new.is_timed):
        return None
    before, after = _repeats(before), _repeats(after)
    if old_run.pairing and old_run.pairing == new_run.pairing and len(before) == len(after) == 1:
        threshold_percent = threshold_percent or LIVE_THRESHOLD_PERCENT
        return speed.from_pairs(old, new, new_run.environment, threshold_percent, scenes)
    larger = max(drift_of(before[-1]), drift_of(after[-1]), key=lambda found: found.deviation)
    rule = verdicts.Rule(threshold_percent or larger.threshold_percent, looks=1, scenes=scenes)
    return speed.from_separate_runs(before, after, larger, rule)


def _repeats(side: Sequence[Measured]) -> list[Measured]:
    """Return the runs that timed the same work as the newest, under the same conditions."""
    newest_run, newest = side[-1]
    return [
        (run, measurement)
        for run, measurement in side
        if measurement.is_timed
        and drift.conditions(run) == drift.conditions(newest_run)
        and not any(same_work(Evidence(measurement, newest)))
    ]


def has_new_version(old: Measurement, new: Measurement) -> bool:
    """Return whether a built-in scene still works, and differs only in that a release has changed its work."""
    if new.workload.scene not in BUILT_IN or old.workload == new.workload:
        return False
    as_before = msgspec.structs.replace(new.workload, version=old.workload.version)
    return old.workload == as_before and not any(still_works(Evidence(old, new)))


def matching(name: str, known: Sequence[str]) -> list[str]:
    """Return the known scenes that the user means by this name."""
    if name in known:
        return [name]
    if found := [scene for scene in known if is_named(scene, name)]:
        return found
    raise UsageError(f"These runs have no scene {name}. They have {', '.join(known) or 'none'}.")
