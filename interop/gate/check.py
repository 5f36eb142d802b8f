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

from interop.analysis import doubts
from interop.analysis.comparison import UNFINISHED_VERIFICATION, Comparison, compare, name_of
from interop.bench import workloads
from interop.bench.session import Session
from interop.bench.subject import Subject
from interop.drivers.profiles import Profile
from interop.results import baseline
from interop.results.checks import NOT_DETERMINED, Result
from interop.results.run import CheckResult, Measurement, Run, Setup
from interop.scenes import specs as scene_specs
from interop.scenes.builtin import BUILT_IN
from interop.system import children, files, workers

THRESHOLD_PERCENT_AGAINST = 10
BUDGET_SECONDS_AGAINST = 120
_VERIFY_LIMITS = 40  # `verify` limits each of its checks; this is for the case that it hangs itself


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    before: Sequence[Run]  # empty if there was nothing to compare with
    after: Run
    is_measured: bool = False  # set where nothing is compared, as in accepting a baseline

    @property
    def has_evidence(self) -> bool:
        """Whether an inconclusive verdict comes from noise alone, and not from a lack of anything to judge."""
        scenes = self.comparison.scenes
        is_compared = bool(scenes) and all(each.change_percent is not None for each in scenes)
        return (is_compared or self.is_measured) and not self.after.interrupted


def live(
    session: Session, before: Subject, after: Subject, specs: Sequence[str], budget_seconds: float = 0
) -> Outcome:
    tasks = session.tasks(specs, before)
    old, new = session.side_by_side(before, after, tasks, budget_seconds)
    return Outcome(
        compare([old], [new], session.threshold_percent, only=[task.name for task in tasks]), [old], new
    )


def stored(session: Session, subject: Subject, specs: Sequence[str], accepted: Sequence[Run]) -> Outcome:
    history, tasks = session.store.runs(), session.tasks(specs, subject, accepted)
    run = session.bench(subject, tasks, earlier=accepted)
    comparison = compare(accepted, [run], session.threshold_percent, history, [task.name for task in tasks])
    return Outcome(comparison, accepted, run)


def against_profile(session: Session, specs: Sequence[str], reference: Profile, profile: Profile) -> Outcome:
    specs = specs or workloads.SUITE
    session.threshold_percent = session.threshold_percent or THRESHOLD_PERCENT_AGAINST
    before, after = session.greet_both(reference, profile, specs)
    _verify(session, [before, after], specs)
    return live(session, before, after, specs, session.budget_seconds or BUDGET_SECONDS_AGAINST)


def against_baseline(session: Session, specs: Sequence[str], path: Path, profile: Profile) -> Outcome:
    specs, accepted = _accepted(session, specs, path)
    setup = accepted[-1].setup if accepted else None
    subject = session.greet(session.subject(profile, setup), specs, worked=setup)
    _verify(session, [subject], specs)
    return (
        stored(session, subject, specs, accepted)
        if accepted
        else _with_no_baseline(session, subject, specs, path)
    )


def accept(
    session: Session, specs: Sequence[str], path: Path, profile: Profile, *, even_if_busy: bool
) -> Outcome:
    """What the last baseline was given stays, unless it is given anew."""
    path = files.writable(path)
    specs, accepted = _accepted(session, specs, path)
    subject = session.greet(session.subject(profile, accepted[-1].setup if accepted else None), specs)
    _verify(session, [subject], specs)
    alike = [run for run in accepted if run.environment.cl_gpu == subject.environment.cl_gpu]
    tasks = session.tasks(specs, subject, [] if session.size or session.lap_frames else alike)
    run = session.bench(subject, [] if any(map(_did_not_finish, subject.checks)) else tasks)
    return accept_run(run, path, even_if_busy=even_if_busy)


def accept_run(run: Run, path: Path, *, even_if_busy: bool) -> Outcome:
    """Make it the baseline, if later checks could rely on it."""

    def outcome(verdict: str, reason: str, is_accepted: bool = False) -> Outcome:
        if is_accepted:
            baseline.accept(path, run)
        comparison = Comparison(verdict, reason, "", name_of(run), known_failures=_failures(run))
        return Outcome(comparison, [], run, is_measured=is_accepted)

    measured = [(run, each) for each in run.scenes if each.samples and not each.failed]
    results: list[CheckResult | Measurement] = [*run.checks, *run.scenes]
    if run.interrupted:
        return outcome("inconclusive", "Interrupted: nothing was accepted.")
    if unfinished := next(filter(_did_not_finish, results), None):
        failure = f"{unfinished.name}: {unfinished.status}: {unfinished.detail}"
        return outcome("broken", f"The verification did not finish, so nothing was accepted. {failure}")
    if not measured:
        return outcome("broken", f"No scene works, so nothing was accepted. {_failures(run)[0]}")
    if any("capped" in each.notices for _, each in measured):
        return outcome(
            "inconclusive", "A vsync or frame cap sets the pace, so nothing was accepted. Turn it off."
        )
    if share := max(doubts.busy_share([each]) for each in measured):
        busy = f"Other programs took {share:.0%} of the cores, and later checks would doubt this baseline"
        if even_if_busy:
            return outcome("inconclusive", f"{busy}. It was accepted, as asked.", is_accepted=True)
        advice = "Try again when the machine is quiet, or accept it anyway with --on-inconclusive pass"
        return outcome("inconclusive", f"{busy}, so nothing was accepted. {advice}.")
    return outcome("pass", f"Accepted as the baseline of {run.machine}.", is_accepted=True)


def _did_not_finish(result: CheckResult | Measurement) -> bool:
    """A transport that dies in its trial is a finished answer: another one is used."""
    if result.name in UNFINISHED_VERIFICATION:
        return result.failed
    if result.name.endswith("/trial"):
        return result.detail.startswith(NOT_DETERMINED)
    return result.status in ("crash", "timeout")


def keep_checks(session: Session, results: Sequence[Result]) -> None:
    """Store `verify`'s results as a run with no scenes."""
    subject = session.greet(session.subject(Profile()), [], worked=Setup(session.device))
    subject.checks = [CheckResult(each.name, each.status, each.detail * each.failed) for each in results]
    session.bench(subject, [])


def _accepted(session: Session, specs: Sequence[str], path: Path) -> tuple[Sequence[str], list[Run]]:
    """The scenes, which by default are the baseline's, and this machine's accepted runs that have any of them."""
    runs = baseline.of_machine(path, session.machine)
    specs = specs or [each.spec for run in runs for each in run.scenes if each.spec] or workloads.SUITE
    return specs, [run for run in runs if any(map(run.scene, workloads.distinct(specs)))]


def _with_no_baseline(session: Session, subject: Subject, specs: Sequence[str], path: Path) -> Outcome:
    """A driver that computes wrongly is broken, with or without a baseline."""
    is_wrong = any(check.failed for check in subject.checks)
    run = session.bench(subject, [] if is_wrong else session.tasks(specs, subject))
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
    command, env = workers.interpreter(subject.variables, subject.profile.python)
    command += [
        "-m",
        "interop",
        "verify",
        "--json",
        "--quiet",
        f"--only={','.join(only)}",
        f"--timeout={subject.limit_seconds}",
    ]
    command.append(f"--display={subject.environment.display}")
    if subject.setup.device:
        command.append(f"--device={subject.setup.device}")
    ended = children.run(command, _VERIFY_LIMITS * subject.limit_seconds, env=env)
    try:  # a wrapper or a preloaded library may print too
        found = json.JSONDecoder().raw_decode(ended.output, ended.output.index("{\n"))[0]["checks"]
    except (ValueError, KeyError):
        found = []
    checks = [CheckResult(each["name"], each["status"], each["detail"]) for each in found]
    # A verification that was told to stop prints the checks that it had done.
    if not checks or ended.status != int(any(check.failed for check in checks)):
        checks.append(
            CheckResult("verify", "timeout" if ended.status is None else "error", f"It {ended.how}")
        )
    return [check if check.failed else CheckResult(check.name, check.status) for check in checks]
