"""The verdict on two sides, each one run or several repeats: first what broke, then each scene's speed."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from interop.gate.analysis import differences, drift, scene
from interop.gate.analysis.criteria import USUAL, Criteria, is_named
from interop.gate.analysis.drift import Measured
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import CheckResult, Measurement, Run

_NO_REFERENCE = "it is not in the earlier run. For a baseline, add it with --accept"
_REWORKED = (
    "checked but not compared, since this work differs between the two releases of interop. "
    "For a baseline, run `interop check --accept` again"
)
UNFINISHED_VERIFICATION = ("verify", "driver/start")  # the names of the checks that stand for it


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    reason: str
    before: str  # each side's name
    after: str
    scenes: Sequence[SceneVerdict] = ()
    broken: Sequence[str] = ()  # what worked and no longer does, beside scenes
    known_failures: Sequence[str] = ()
    differences: Sequence[differences.Difference] = ()
    remarks: Sequence[str] = ()


def known_failures(checks: Sequence[CheckResult]) -> set[str]:
    """The checks whose failure is no news. A verification that did not finish excuses no later one."""
    return {check.name for check in checks if check.failed and check.name not in UNFINISHED_VERIFICATION}


def name_of(run: Run) -> str:
    return f"{run.profile} ({run.label})" if run.profile and run.profile not in run.label else run.label


def newest_like(runs: Sequence[Run], *, of_a_program: bool) -> Run:
    """A run of programs alone knows only the drivers that a program loaded, and a baseline may hold both kinds."""
    return ([run for run in runs if bool(run.environment.program) == of_a_program] or runs)[-1]


def compare(
    before: Sequence[Run],
    after: Sequence[Run],
    threshold_percent: float | None = None,
    history: Sequence[Run] = (),
    only: Sequence[str] = (),
    criteria: Criteria = USUAL,
) -> Comparison:
    """Each side is oldest first. Drift is estimated from `history`. `only` names scenes that must be in both."""
    new = after[-1]
    old = (
        before[-1] if before[-1].failure else newest_like(before, of_a_program=bool(new.environment.program))
    )
    result = Comparison(Verdict.INCONCLUSIVE, "", name_of(old), name_of(new))
    if old.machine.key != new.machine.key:
        reason = (
            f"The runs are from different machines: {old.machine}; and {new.machine}. Measure both on one."
        )
        return replace(result, reason=reason)
    if old.failure:
        return replace(result, reason=f"There is nothing to compare with: {old.failure}")

    broken = [new.failure] if new.failure else list(differences.breakages(old.environment, new.environment))
    already_failing, remarks = [], []
    known = known_failures(_checks(before))
    for check in new.checks:
        if check.failed and check.name in known:
            already_failing.append(told(check))
        elif check.failed:
            broken.append(told(check))

    timed: dict[str, tuple[list[Measured], list[Measured]]] = {}
    untimed, reworked, left_out = [], [], []
    for name in only or dict.fromkeys(each.name for run in (*after, *before) for each in run.scenes):
        first, second = _series(before, name), _series(after, name)
        was, now = _newest(first), _newest(second)
        if broken and not (now and (now.samples or now.failed)):
            untimed.append(SceneVerdict(name, Verdict.BROKEN, "it was not timed, since the driver is broken"))
        elif was and was.failed and was.is_program:  # more often the user's mistake than a known fault
            reason = f"it failed in the earlier run, so there is nothing to compare with: {was.detail}"
            untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, reason))
        elif was and was.failed:
            already_failing.append(f"{told(was).rstrip('.')}. Now {_state(now)}")
        elif now and now.failed and not was:
            untimed.append(SceneVerdict(name, Verdict.BROKEN, f"{now.status}: {now.detail}"))
        elif not (was and now):
            missing = "it was not measured in the later run" if was else _NO_REFERENCE
            if new.interrupted:
                untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, "measuring was interrupted"))
            elif only:
                untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, missing))
            else:
                remarks.append(f"{name} is left out: {missing}")
                left_out.append(name)
        elif obstacle := differences.obstacle(first[-1][0], second[-1][0]):
            untimed.append(SceneVerdict(name, Verdict.INCONCLUSIVE, obstacle))
        elif scene.is_reworked(was, now):
            reworked.append(name)
        else:
            timed[name] = first, second
    drift_of = functools.partial(drift.estimate, history)
    judged = [
        scene.judge(first, second, threshold_percent, len(timed), drift_of, criteria)
        for first, second in timed.values()
    ]
    scenes = [*judged, *untimed]
    verdict = Verdict.BROKEN if broken else Verdict.worst(each.verdict for each in scenes)

    # A baseline's scenes may have been accepted under different drivers. The one that decided is named.
    if deciding := [each.scene for each in judged if each.verdict == verdict]:
        first, _ = timed[deciding[0]]
        old, _ = first[-1]
    for name in filter(None, criteria.picture_tolerances_percent):
        if not any(is_named(each.scene, name) for each in scenes):
            remarks.append(f"--picture-tolerance has no effect on {name}, which is not among the scenes")
    if old.id == new.id:
        remarks.append("both sides are the same run")
    elif old.profile != new.profile and not new.failure and _libraries(old) == _libraries(new):
        remarks.append("both profiles reach the same driver and the same libraries")
    sentences = [broken[0] if broken else _reason(verdict, scenes, already_failing)]
    if verdict.is_good:
        drawn = {measurement.name for run in after for measurement in run.scenes if not run.source}
        sentences += _reservations(scenes, drawn, already_failing, left_out)
    if reworked:
        if not (broken or scenes):
            sentences = []
        sentences.append(f"{', '.join(reworked)}: {_REWORKED}")
    return Comparison(
        verdict,
        " ".join(map(_sentence, sentences)),
        name_of(old),
        name_of(new),
        scenes,
        broken,
        already_failing,
        [] if new.failure else differences.between(old, new),
        remarks,
    )


def told(result: CheckResult | Measurement) -> str:
    return f"{result.name}: {result.status}: {result.detail}"


def _checks(side: Sequence[Run]) -> list[CheckResult]:
    """The newest result of each."""
    return list({check.name: check for run in side for check in run.checks}.values())


def _series(side: Sequence[Run], name: str) -> list[Measured]:
    """A scene that an interruption left with no result does not hide an earlier one."""
    found = [(run, each) for run in side if (each := run.scene(name))]
    return [(run, each) for run, each in found if each.samples or each.failed] or found


def _newest(series: Sequence[Measured]) -> Measurement | None:
    return series[-1][1] if series else None


def _state(measurement: Measurement | None) -> str:
    if not measurement:
        return "not checked"
    return "still failing" if measurement.failed else "working"


def _libraries(run: Run) -> tuple[object, ...]:
    found = run.environment
    return found.cl_library, found.cl_device, found.gl_renderer, found.libraries, found.software


def _reason(verdict: Verdict, scenes: Sequence[SceneVerdict], known_failures: Sequence[str]) -> str:
    deciding = [each for each in scenes if each.verdict == verdict]
    if not deciding and known_failures:
        return f"No scene worked before, so there is nothing to compare with. {known_failures[-1]}"
    if not deciding:
        return "The runs have no working scene in common. Measure both with the same scenes"
    if verdict == Verdict.PASS:
        closest = max(deciding, key=lambda each: each.rules_out_percent or 0)
        sentences = [f"{closest.scene}: {closest.reason}"]
        if len(deciding) > 1:
            sentences.append("The other scenes that were compared pass too")
        return ". ".join(sentences)
    first = max(deciding, key=lambda each: abs(each.change_percent or 0))
    sentences = [f"{first.scene}: {first.reason}"]
    if first.cause:
        sentences.append(first.cause.summary)
    if others := ", ".join(each.scene for each in deciding if each is not first):
        sentences.append(f"Also {verdict}: {others}")
    return ". ".join(sentence.rstrip(".") for sentence in sentences)


def _reservations(
    scenes: Sequence[SceneVerdict],
    drawn: Collection[str],
    known_failures: Sequence[str],
    left_out: Sequence[str],
) -> list[str]:
    """Return a sentence for each thing that a good verdict does not vouch for."""
    changed = [scene.scene for scene in scenes if scene.picture == Likeness.DIFFERENT]
    unchecked = [
        scene.scene for scene in scenes if scene.picture == Likeness.UNCHECKED and scene.scene in drawn
    ]
    names_by_sentence = {
        "The picture changed in {}, which is only reported": changed,
        "Only speed was judged in {}, and no picture": unchecked,
        "Not judged, since it failed before: {}": [text.partition(": ")[0] for text in known_failures],
        "Not judged, since only one side has it: {}": left_out,
    }
    return [sentence.format(", ".join(names)) for sentence, names in names_by_sentence.items() if names]


def _sentence(text: str) -> str:
    return " ".join(text.split()).rstrip(".") + "."
