"""`check`: correctness first, so that a fast but wrong driver is broken; then speed."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from interop import children, files, workers
from interop.analysis import doubts
from interop.analysis.comparison import Comparison, compare, name_of
from interop.checks import Result
from interop.config import Profile
from interop.measure.bench import workloads
from interop.measure.bench.session import Session
from interop.measure.bench.subject import Subject
from interop.results import baseline
from interop.results.run import CheckResult, Measurement, Run, Setup
from interop.scenes import specs as scene_specs
from interop.scenes.builtin import BUILT_IN

LIVE_THRESHOLD_PERCENT = 10
LIVE_BUDGET_SECONDS = 120
_VERIFY_LIMITS = 40  # `verify` limits each of its checks; this is for the case that it hangs itself


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    before: Sequence[Run]  # empty if there was nothing to compare with
    after: Run

    @property
    def has_reference(self) -> bool:
        """Whether each scene had the same work, on this machine, to be compared with."""
        return any(run.machine.key == self.after.machine.key for run in self.before) and all(
            any(
                (old := run.scene(each.name)) and (old.failed or old.workload == each.workload)
                for run in self.before
            )
            for each in self.after.scenes
        )


def against_profile(session: Session, specs: Sequence[str], reference: Profile, profile: Profile) -> Outcome:
    specs = specs or workloads.SUITE
    session.threshold_percent = session.threshold_percent or LIVE_THRESHOLD_PERCENT
    before = session.greet(session.subject(reference), specs)
    after = session.greet(
        session.subject(profile, Setup(display=before.environment.display)), [], has_worked=True
    )
    _verify(session, [before, after], specs)
    tasks = [] if _newly_failing(before.checks, after) else session.tasks(specs, before)
    old, new = session.side_by_side(before, after, tasks, session.budget_seconds or LIVE_BUDGET_SECONDS)
    return Outcome(
        compare([old], [new], session.threshold_percent, only=list(workloads.distinct(specs))), [old], new
    )


def against_baseline(session: Session, specs: Sequence[str], path: Path, profile: Profile) -> Outcome:
    specs, accepted = _accepted(session, specs, path)
    subject = session.subject(profile, accepted[-1].setup if accepted else Setup())
    if not accepted:
        return _with_no_baseline(session, subject, specs, path)
    session.greet(subject, specs, has_worked=True)
    _verify(session, [subject], specs)
    known = [check for run in accepted for check in run.checks]
    tasks = [] if _newly_failing(known, subject) else session.tasks(specs, subject, accepted)
    history = session.store.runs()
    run = session.bench(subject, tasks, known_good=True)
    comparison = compare(accepted, [run], session.threshold_percent, history, list(workloads.distinct(specs)))
    return Outcome(comparison, accepted, run)


def accept(session: Session, specs: Sequence[str], path: Path, profile: Profile) -> Outcome:
    """Its verdict is `pass` if the baseline was written."""
    path = files.writable(path)
    specs, accepted = _accepted(session, specs, path)
    subject = session.greet(session.subject(profile, accepted[-1].setup if accepted else Setup()), specs)
    _verify(session, [subject], specs)
    run = session.bench(subject, session.tasks(specs, subject))
    failures, measured = _failures(run), [each for each in run.scenes if each.samples and not each.failed]
    result = Comparison(
        "pass", f"Accepted as the baseline of {run.machine}.", "", name_of(run), known_failures=failures
    )
    if session.interrupted:
        result = dataclasses.replace(
            result, verdict="inconclusive", reason="Interrupted: nothing was accepted."
        )
    elif not measured:
        result = dataclasses.replace(
            result, verdict="broken", reason=f"No scene works, so nothing was accepted. {failures[0]}"
        )
    else:
        baseline.accept(path, run)
        if share := doubts.busy_share([(run, each) for each in measured]):
            remark = f"other programs took {share:.0%} of the cores. Accept again when the machine is quiet"
            result = dataclasses.replace(result, remarks=[remark])
    return Outcome(result, [], run)


def keep_checks(session: Session, results: Sequence[Result]) -> None:
    """Store `verify`'s results as a run with no scenes."""
    subject = session.greet(session.subject(Profile()), [], has_worked=True)
    subject.checks = [CheckResult(each.name, each.status, each.detail * each.failed) for each in results]
    session.bench(subject, [])


def _accepted(session: Session, specs: Sequence[str], path: Path) -> tuple[Sequence[str], list[Run]]:
    """The scenes, which by default are the baseline's, and this machine's accepted runs that have any of them."""
    runs = baseline.of_machine(path, session.machine)
    specs = specs or [each.spec for run in runs for each in run.scenes if each.spec] or workloads.SUITE
    return specs, [run for run in runs if any(map(run.scene, workloads.distinct(specs)))]


def _with_no_baseline(session: Session, subject: Subject, specs: Sequence[str], path: Path) -> Outcome:
    """A driver that computes wrongly is broken, with or without a baseline."""
    session.greet(subject, specs)
    _verify(session, [subject], specs)
    run = session.bench(subject, [] if _newly_failing([], subject) else session.tasks(specs, subject))
    others = "; ".join(
        dict.fromkeys(
            str(each.machine) for each in baseline.read(path) if each.machine.key != run.machine.key
        )
    )
    command = shlex.join(["interop", "check", *(specs if specs != workloads.SUITE else ()), "--accept"])
    reason = (
        f"{path} has no baseline of these scenes for this machine, {run.machine}. Make one: add --accept "
        f"(as in `{command}`) and commit the file. Where machines change from job to job, use --against."
    )
    result = Comparison(
        "inconclusive", reason, "", name_of(run), remarks=[f"it has baselines for {others}"] * bool(others)
    )
    if failures := _failures(run):
        result = dataclasses.replace(result, verdict="broken", reason=failures[0], broken=failures)
    return Outcome(result, [], run)


def _failures(run: Run) -> list[str]:
    results: list[CheckResult | Measurement] = [*run.checks, *run.scenes]
    return [f"{each.name}: {each.status}: {each.detail}" for each in results if each.failed]


def _newly_failing(before: Sequence[CheckResult], subject: Subject) -> bool:
    known = {check.name for check in before if check.failed}
    return any(check.failed and check.name not in known for check in subject.checks)


def _verify(session: Session, subjects: Sequence[Subject], specs: Sequence[str]) -> None:
    """Sharing, and the built-in scenes in numbers and pictures. Every scene is checked again at its measured size."""
    scenes = {scene_specs.parse(workloads.full_spec(spec, False)).name for spec in specs}
    only = ["sharing/*", *(f"scenes/{name}/*" for name in BUILT_IN if name in scenes)]
    if any(subject.failure for subject in subjects):
        return
    session.note("Verifying sharing and the scenes")
    with (
        session.interruptible(),
        concurrent.futures.ThreadPoolExecutor() as pool,
        contextlib.ExitStack() as ending,
    ):
        ending.callback(children.stop_all)
        for subject, checks in zip(
            subjects, pool.map(lambda each: _checks(each, only), subjects), strict=True
        ):
            subject.checks = checks


def _checks(subject: Subject, only: Sequence[str]) -> list[CheckResult]:
    """Through the command, which is the same in every release, since the profile may name another."""
    command, env = workers.invocation("interop", subject.variables, subject.profile.python)
    command += [
        "verify",
        "--json",
        "--quiet",
        "--only",
        ",".join(only),
        "--timeout",
        str(subject.limit_seconds),
    ]
    command += ["--display", subject.environment.display] + [f"--device={subject.setup.device}"] * bool(
        subject.setup.device
    )
    ended = children.run(command, _VERIFY_LIMITS * subject.limit_seconds, env=env)
    if not ended.output:
        return [CheckResult("verify", "timeout" if ended.status is None else "error", f"It {ended.how}")]
    checks = [
        CheckResult(each["name"], each["status"], each["detail"])
        for each in json.loads(ended.output)["checks"]
    ]
    return [check if check.failed else CheckResult(check.name, check.status) for check in checks]
