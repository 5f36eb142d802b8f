"""The verdict on two sides, each one run or several repeats: first what broke, then each scene's speed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from interop.analysis import differences, drift, scene
from interop.analysis.drift import Measured
from interop.analysis.scene import SceneVerdict
from interop.results.outcomes import Verdict
from interop.results.run import CheckResult, Run

_NO_REFERENCE = "it is not in the earlier run. For a baseline, add it with --accept"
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


def compare(
    before: Sequence[Run],
    after: Sequence[Run],
    threshold_percent: float | None = None,
    history: Sequence[Run] = (),
    only: Sequence[str] = (),
) -> Comparison:
    """Each side is oldest first. Drift is estimated from `history`. `only` names scenes that must be in both."""
    old, new = before[-1], after[-1]
    result = Comparison(Verdict.INCONCLUSIVE, "", name_of(old), name_of(new))
    if old.machine.key != new.machine.key:
        reason = (
            f"The runs are from different machines: {old.machine}; and {new.machine}. Measure both on one."
        )
        return replace(result, reason=reason)
    if old.failure:
        return replace(result, reason=f"There is nothing to compare with: {old.failure}")

    known = known_failures(_checks(before))
    failing = [
        (check, f"{check.name}: {check.status}: {check.detail}") for check in new.checks if check.failed
    ]
    broken = [new.failure] if new.failure else list(differences.breakages(old.environment, new.environment))
    broken += [text for check, text in failing if check.name not in known]
    already = [text for check, text in failing if check.name in known]
    remarks = []

    series: dict[str, tuple[list[Measured], list[Measured]]] = {}
    scenes = []
    for name in only or dict.fromkeys(each.name for run in (*after, *before) for each in run.scenes):
        first, second = _series(before, name), _series(after, name)
        if broken and not (second and (second[-1][1].samples or second[-1][1].failed)):
            scenes.append(SceneVerdict(name, Verdict.BROKEN, "it was not timed, since the driver is broken"))
        elif first and (was := first[-1][1]).failed:
            already.append(f"{name}: {was.status}: {was.detail.rstrip('.')}. Now {_state(second)}")
        elif second and second[-1][1].failed and not first:
            scenes.append(
                SceneVerdict(name, Verdict.BROKEN, f"{second[-1][1].status}: {second[-1][1].detail}")
            )
        elif not (first and second):
            missing = "it was not measured in the later run" if first else _NO_REFERENCE
            if new.interrupted:
                scenes.append(SceneVerdict(name, Verdict.INCONCLUSIVE, "measuring was interrupted"))
            elif only:
                scenes.append(SceneVerdict(name, Verdict.INCONCLUSIVE, missing))
            else:
                remarks.append(f"{name} is left out: {missing}")
        elif obstacle := differences.obstacle(first[-1][0], second[-1][0]):
            scenes.append(SceneVerdict(name, Verdict.INCONCLUSIVE, obstacle))
        else:
            series[name] = first, second
    scenes[:0] = [
        scene.judge(*sides, threshold_percent, len(series), functools.partial(drift.estimate, history))
        for sides in series.values()
    ]

    verdict = Verdict.BROKEN if broken else Verdict.worst(each.verdict for each in scenes)
    # A baseline's scenes may have been accepted under different drivers.
    old = next(
        (series[each.scene][0][-1][0] for each in scenes if each.verdict == verdict and each.scene in series),
        old,
    )
    found = [] if new.failure else differences.between(old, new)
    if old.id == new.id:
        remarks.append("both sides are the same run")
    elif old.profile != new.profile and not new.failure and _same_driver(old, new):
        remarks.append("both profiles reach the same driver and the same libraries")
    return replace(
        result,
        verdict=verdict,
        before=name_of(old),
        reason=_sentence(broken[0] if broken else _reason(verdict, scenes, already)),
        scenes=scenes,
        broken=broken,
        known_failures=already,
        differences=found,
        remarks=remarks,
    )


def _checks(side: Sequence[Run]) -> list[CheckResult]:
    """The newest result of each."""
    return list({check.name: check for run in side for check in run.checks}.values())


def _series(side: Sequence[Run], name: str) -> list[Measured]:
    """A scene that an interruption left with no result does not hide an earlier one."""
    found = [(run, each) for run in side if (each := run.scene(name))]
    return [(run, each) for run, each in found if each.samples or each.failed] or found


def _state(series: Sequence[Measured]) -> str:
    if not series:
        return "not checked"
    return "still failing" if series[-1][1].failed else "working"


def _same_driver(old: Run, new: Run) -> bool:
    first, second = (
        (each.cl_library, each.cl_device, each.gl_renderer, each.libraries, each.software)
        for each in (old.environment, new.environment)
    )
    return first == second


def _reason(verdict: Verdict, scenes: Sequence[SceneVerdict], known_failures: Sequence[str]) -> str:
    deciding = [each for each in scenes if each.verdict == verdict]
    if not deciding and known_failures:
        return f"No scene worked before, so there is nothing to compare with. {known_failures[-1]}"
    if not deciding:
        return "The runs have no working scene in common. Measure both with the same scenes"
    if verdict == Verdict.PASS:
        closest = max(deciding, key=lambda each: each.rules_out_percent or 0)
        reason = f"{closest.scene}: {closest.reason}"
        return f"{reason}. The other scenes pass too" if len(deciding) > 1 else reason
    first = max(deciding, key=lambda each: abs(each.change_percent or 0))
    sentences = [f"{first.scene}: {first.reason}"]
    if first.cause:
        sentences.append(first.cause.summary)
    if others := ", ".join(each.scene for each in deciding if each is not first):
        sentences.append(f"Also {verdict}: {others}")
    return ". ".join(sentence.rstrip(".") for sentence in sentences)


def _sentence(text: str) -> str:
    return " ".join(text.split()).rstrip(".") + "."
