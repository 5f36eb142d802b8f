"""The verdict on two sides, each one run or several repeats: first what broke, then each scene."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from interop.gate.analysis import differences, drift, evidence, kernels, phases, scene, wording
from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria, is_named
from interop.gate.analysis.differences import Difference
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.results.outcomes import Unit, Verdict
from interop.gate.results.run import CheckResult, Measurement, Run

UNFINISHED_VERIFICATION = ("verify", "driver/start")  # the names of the checks that stand for it


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    reason: str
    before: str  # each side's name
    after: str
    scenes: Sequence[SceneVerdict] = ()
    broken: Sequence[str] = ()  # what worked and no longer does, apart from scenes
    known_failures: Sequence[str] = ()  # a line on each check or scene that failed before too
    differences: Sequence[Difference] = ()
    remarks: Sequence[str] = ()
    known_failure_names: Sequence[str] = ()

    @property
    def headline_scene(self) -> SceneVerdict | None:
        """Return the scene that the reason is about: the one that changed most, or that passed most narrowly."""
        deciding = [result for result in self.scenes if result.verdict == self.verdict and not self.broken]
        if self.verdict == Verdict.PASS:
            return max(deciding, key=lambda result: result.rules_out_percent or 0, default=None)
        return max(deciding, key=lambda result: abs(result.change_percent or 0), default=None)


def known_failures(checks: Sequence[CheckResult]) -> set[str]:
    """Return the names of the failed checks. A verification that did not finish excuses no later one."""
    return {check.name for check in checks if check.failed and check.name not in UNFINISHED_VERIFICATION}


def name_of(run: Run) -> str:
    return f"{run.profile} ({run.label})" if run.profile and run.profile not in run.label else run.label


def describe_failure(result: CheckResult | Measurement) -> str:
    return f"{result.name}: {result.status}: {result.detail}"


def newest_like(runs: Sequence[Run], *, of_a_program: bool) -> Run:
    """Return the newest run whose drivers were loaded by a program, or by interop. A baseline may hold both."""
    return ([run for run in runs if bool(run.environment.program) == of_a_program] or runs)[-1]


def compare(
    before: Sequence[Run],
    after: Sequence[Run],
    threshold_percent: float | None = None,
    history: Sequence[Run] = (),
    only: Sequence[str] = (),
    criteria: Criteria = DEFAULT_CRITERIA,
) -> Comparison:
    """Compare two sides, each oldest first. `history` shows the drift, and `only` names scenes that both need."""
    old, new = before[-1], after[-1]
    if not old.failure:
        old = newest_like(before, of_a_program=bool(new.environment.program))
    for requirement in evidence.OF_THE_RUNS:
        for objection in requirement(old, new):
            return Comparison(objection.verdict, objection.reason, name_of(old), name_of(new))

    known = known_failures(list({check.name: check for run in before for check in run.checks}.values()))
    failing = {
        check.name: describe_failure(check) for check in new.checks if check.failed and check.name in known
    }
    broken = [new.failure] if new.failure else list(differences.breakages(old.environment, new.environment))
    broken += [describe_failure(check) for check in new.checks if check.failed and check.name not in known]

    timed: dict[str, tuple[list[Measured], list[Measured]]] = {}
    untimed, new_versions, left_out = [], [], {}
    for name in only or dict.fromkeys(measured.name for run in (*after, *before) for measured in run.scenes):
        first, second = _measurements(before, name), _measurements(after, name)
        was, now = (side[-1][1] if side else None for side in (first, second))
        if broken and not (now and (now.samples or now.failed)):
            untimed.append(SceneVerdict(name, Verdict.BROKEN, "it was not timed, since the driver is broken"))
        elif was and was.failed and (was.is_program or (was.samples and new.pairing)):
            # A program's failure is more often a mistake in its command than a known fault. One that comes
            # after some pairs is no known fault either, and must not erase what they showed.
            reason = f"it failed in the earlier run, so there is nothing to compare with: {was.detail}"
            untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, reason))
        elif was and was.failed:
            state = "not checked" if not now else "still failing" if now.failed else "working"
            failing[name] = f"{describe_failure(was).rstrip('.')}. Now {state}"
        elif was and now and scene.has_new_version(was, now):
            new_versions.append(name)
        elif was and now:
            timed[name] = first, second
        elif now and now.failed:
            failure = evidence.failure_of(now)
            untimed.append(SceneVerdict(name, failure.verdict, failure.reason))
        elif new.interrupted:
            untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, "measuring was interrupted"))
        elif only:
            untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, _why_missing(was)))
        else:
            left_out[name] = f"{name} is left out: {_why_missing(was)}"
    drift_of = functools.partial(drift.estimate, history)
    judge = functools.partial(
        scene.judge,
        threshold_percent=threshold_percent,
        scenes=sum(len(second[-1][1].all_phases) for _, second in timed.values()),
        drift_of=drift_of,
        criteria=criteria,
    )
    judged = [phases.judge(*sides, judge) for sides in timed.values()]
    # One that failed has no workload of its own.
    units = {
        found.name: found.workload.unit for run in (*before, *after) for found in run.scenes if found.samples
    }
    scenes = [replace(result, unit=units.get(result.scene, result.unit)) for result in (*judged, *untimed)]
    verdict = Verdict.BROKEN if broken else Verdict.worst(result.verdict for result in scenes)

    # A baseline's scenes may have been accepted under different drivers. The one that decided is named.
    if deciding := [result.scene for result in judged if result.verdict == verdict]:
        first, _ = timed[deciding[0]]
        old, _ = first[-1]
    comparison = Comparison(
        verdict,
        "",
        name_of(old),
        name_of(new),
        scenes,
        broken,
        known_failures=list(failing.values()),
        differences=[] if new.failure else differences.between(old, new),
        remarks=[*left_out.values(), *_remarks(old, new, scenes, criteria)],
        known_failure_names=list(failing),
    )
    sentences = list(_reason(comparison)) if broken or scenes or not new_versions else []
    if verdict.is_good:
        sentences += _reservations(comparison, after, list(left_out))
    if new_versions:
        sentences.append(
            f"{', '.join(new_versions)}: checked but not compared, since this work differs between the two "
            "releases of interop. For a baseline, run `interop check --accept` again"
        )
    return replace(comparison, reason=wording.sentences(sentences))


def _measurements(side: Sequence[Run], name: str) -> list[Measured]:
    """Return a scene's measurements. One that an interruption left empty does not hide an earlier one."""
    found = [(run, measured) for run in side if (measured := run.scene(name))]
    return [(run, measured) for run, measured in found if measured.samples or measured.failed] or found


def _why_missing(earlier: Measurement | None) -> str:
    if earlier:
        return "it was not measured in the later run"
    return "it is not in the earlier run. For a baseline, add it with --accept"


def _remarks(old: Run, new: Run, scenes: Sequence[SceneVerdict], criteria: Criteria) -> Iterator[str]:
    for name in filter(None, criteria.picture_tolerances_percent):
        if not any(is_named(result.scene, name) for result in scenes):
            yield f"--picture-tolerance has no effect on {name}, which is not among the scenes"
    names = ("cl_library", "cl_device", "gl_renderer", "libraries", "other_libraries", "software")
    is_same_driver = all(getattr(old.environment, name) == getattr(new.environment, name) for name in names)
    if old.id == new.id:
        yield "both sides are the same run"
    elif old.profile != new.profile and not new.failure and is_same_driver:
        yield "both profiles reach the same driver and the same libraries"


def _reason(comparison: Comparison) -> Iterator[str]:
    if headline := comparison.headline_scene:
        yield f"{headline.scene}: {headline.reason}"
        if headline.cause:
            yield headline.cause.summary
        if headline.watched_seconds is not None and headline.change_percent is not None:
            timed = sum(phase.change_percent is not None for phase in headline.phases)
            how_many = "its" if timed == len(headline.phases) else f"{timed} of its"
            phases_timed = (
                f", and {how_many} {len(headline.phases)} phases were timed" if headline.phases else ""
            )
            yield f"It was watched for {headline.watched_seconds:.0f} s{phases_timed}"
        alike = [result for result in comparison.scenes if result.verdict == headline.verdict]
        if others := ", ".join(result.scene for result in alike if result is not headline):
            is_pass = headline.verdict == Verdict.PASS
            yield (
                "The other scenes that were compared pass too"
                if is_pass
                else f"Also {headline.verdict}: {others}"
            )
    elif comparison.broken:
        yield comparison.broken[0]
    elif comparison.known_failures:
        yield f"No scene worked before, so there is nothing to compare with. {comparison.known_failures[-1]}"
    else:
        yield "The runs have no working scene in common. Measure both with the same scenes"


def _reservations(comparison: Comparison, after: Sequence[Run], left_out: Sequence[str]) -> list[str]:
    """Return a sentence for each thing that a good verdict does not vouch for."""
    drawn = {measured.name for run in after for measured in run.scenes if not run.source}
    changed, unchecked = (
        [result.scene for result in comparison.scenes if result.picture == likeness and result.scene in drawn]
        for likeness in (Likeness.DIFFERENT, Likeness.UNCHECKED)
    )
    checked = {result.scene for result in comparison.scenes if result.results == Likeness.SAME}
    unchecked = [name for name in unchecked if name not in checked]
    frameless = {result.scene for result in comparison.scenes if result.unit != Unit.FRAMES}
    names_by_sentence = {
        "The picture changed in {}, which is only reported": changed,
        "Only speed was judged in {}, and no picture": [name for name in unchecked if name not in frameless],
        "Only speed was judged in {}, and no result": [name for name in unchecked if name in frameless],
        "Not judged, since it failed before: {}": comparison.known_failure_names,
        "Not judged, since only one side has it: {}": left_out,
    }
    sentences = [sentence.format(", ".join(names)) for sentence, names in names_by_sentence.items() if names]
    clauses = {result.scene: kernels.reservation(result.kernels) for result in comparison.scenes}
    return [*sentences, *(f"In {name}, {clause}" for name, clause in clauses.items() if clause)]
