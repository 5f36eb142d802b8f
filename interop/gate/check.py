"""`check`: correctness first, so that a fast but wrong driver is broken; then speed."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from interop.gate import kept
from interop.gate.analysis import confounders
from interop.gate.analysis.comparison import (
    UNFINISHED_VERIFICATION,
    Comparison,
    compare,
    name_of,
    newest_like,
    told,
)
from interop.gate.compare import compare_live
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring.driver import Driver
from interop.gate.measuring.session import Session
from interop.gate.outcome import Outcome
from interop.gate.results import baseline
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import CheckResult, Measurement, Run, Setup
from interop.gate.targets import names
from interop.gate.targets.scene import pinned
from interop.gate.targets.scene.workload import SceneWorkload
from interop.gate.verification import verified
from interop.sharing.checks import NOT_DETERMINED, Status
from interop.system import files

THRESHOLD_PERCENT_AGAINST = 10
BUDGET_SECONDS_AGAINST = 120


def against_profile(session: Session, specs: Sequence[str], reference: Profile, profile: Profile) -> Outcome:
    specs = specs or pinned.SUITE
    session.threshold_percent = session.threshold_percent or THRESHOLD_PERCENT_AGAINST
    before, after = session.identify_both(reference, profile, specs)
    after = verified(session, after, specs)
    if any(
        check.failed for check in after.checks
    ):  # the reference's checks only tell whether a failure is new
        before = verified(session, before, specs)
    return compare_live(
        session,
        before,
        after,
        session.workloads(specs, before),
        session.budget_seconds or BUDGET_SECONDS_AGAINST,
    )


def against_baseline(session: Session, specs: Sequence[str], path: Path, profile: Profile) -> Outcome:
    specs, accepted = _accepted(session, specs, path)
    setup = _setup_of(accepted, specs)
    shown_by = names.scenes_among(specs) if any(run.kept for run in accepted) else specs
    driver = session.identify(session.driver(profile, setup), shown_by, worked=setup)
    copy = kept.reference(session, accepted, driver) if accepted else None
    if accepted and not copy:
        return _against_stored_times(session, driver, specs, accepted, is_verified=False)
    driver = verified(session, driver, specs)
    if not copy:
        return _with_no_baseline(session, driver, specs, path)
    live = kept.compare_with(
        session, copy, driver, specs, accepted, THRESHOLD_PERCENT_AGAINST, BUDGET_SECONDS_AGAINST
    )
    return live or _against_stored_times(session, driver, specs, accepted, is_verified=True)


def _against_stored_times(
    session: Session, driver: Driver, specs: Sequence[str], accepted: list[Run], *, is_verified: bool
) -> Outcome:
    history, workloads = session.store.runs(), session.workloads(specs, driver, accepted)
    with contextlib.ExitStack() as stack:
        if not is_verified:
            # Neither the verification nor the start of an inspection is timed, so they may run side by side.
            for place, each in enumerate(workloads):
                if driver.has_room_for_many and isinstance(each, SceneWorkload) and each.spec in pinned.SUITE:
                    workloads[place] = stack.enter_context(each.started_early(driver))
            driver = verified(session, driver, specs)
        run = session.measure(driver, workloads, accepted, history)
    only = [workload.name for workload in workloads]
    return Outcome(
        compare(accepted, [run], session.threshold_percent, history, only, session.criteria), accepted, run
    )


def accept(
    session: Session,
    specs: Sequence[str],
    path: Path,
    profile: Profile,
    *,
    even_if_busy: bool,
    keeps: bool = False,
) -> Outcome:
    """What the last baseline was given stays, unless it is given anew."""
    path = files.writable(path)
    specs, accepted = _accepted(session, specs, path)
    shown_by = names.scenes_among(specs) if keeps else specs  # a program may load only some of the drivers
    driver = session.identify(session.driver(profile, _setup_of(accepted, specs)), shown_by)
    driver = verified(session, driver, specs)
    sized_like = []
    if not (session.size or session.round_frames):
        sized_like = [run for run in accepted if run.environment.cl_gpu == driver.environment.cl_gpu]
    workloads = (
        [] if any(map(_did_not_finish, driver.checks)) else session.workloads(specs, driver, sized_like)
    )
    run = replace(session.measure(driver, workloads), interrupted=session.interrupted)
    if keeps and _as_baseline(run, even_if_busy=True).is_accepted:
        run = replace(run, kept=kept.keep(session, driver))
    outcome = accept_run(run, path, even_if_busy=even_if_busy)
    if not outcome.is_accepted:
        return outcome
    remarks = kept.advice(session, driver, run, accepted, THRESHOLD_PERCENT_AGAINST, was_asked=keeps)
    return dataclasses.replace(outcome, comparison=dataclasses.replace(outcome.comparison, remarks=remarks))


def accept_run(run: Run, path: Path, *, even_if_busy: bool) -> Outcome:
    """Make it the baseline, if later checks could rely on it."""
    outcome = _as_baseline(run, even_if_busy=even_if_busy)
    if outcome.is_accepted:
        baseline.accept(path, run)
    return outcome


def _as_baseline(run: Run, *, even_if_busy: bool) -> Outcome:
    def outcome(verdict: Verdict, reason: str, is_accepted: bool = False) -> Outcome:
        comparison = Comparison(verdict, reason, "", name_of(run), known_failures=_failures(run))
        return Outcome(comparison, [], run, is_accepted)

    measured = [each for each in run.scenes if each.samples and not each.failed]
    results: list[CheckResult | Measurement] = [*run.checks, *run.scenes]
    if run.interrupted:
        return outcome(Verdict.INCONCLUSIVE, "Interrupted: nothing was accepted.")
    if unfinished := next(filter(_did_not_finish, results), None):
        return outcome(
            Verdict.BROKEN, f"The verification did not finish, so nothing was accepted. {told(unfinished)}"
        )
    if not measured:
        return outcome(Verdict.BROKEN, f"No scene works, so nothing was accepted. {_failures(run)[0]}")
    if any(Notice.CAPPED in each.notices for each in measured):
        return outcome(
            Verdict.INCONCLUSIVE, "A vsync or frame cap sets the pace, so nothing was accepted. Turn it off."
        )
    share = max(confounders.busy_share([each], run.environment) for each in measured)
    if share and not run.kept:  # kept drivers are timed anew in each check
        busy = f"Other programs took {share:.0%} of the cores, and later checks would doubt this baseline"
        if even_if_busy:
            return outcome(Verdict.INCONCLUSIVE, f"{busy}. It was accepted, as asked.", is_accepted=True)
        advice = "Try again when the machine is quiet, or accept it anyway with --on-inconclusive pass"
        return outcome(Verdict.INCONCLUSIVE, f"{busy}, so nothing was accepted. {advice}.")
    return outcome(Verdict.PASS, f"Accepted as the baseline of {run.machine}.", is_accepted=True)


def _did_not_finish(result: CheckResult | Measurement) -> bool:
    """A transport that dies in its trial is a finished answer: another one is used."""
    if result.name in UNFINISHED_VERIFICATION:
        return result.failed
    if result.name.endswith("/trial"):
        return result.detail.startswith(NOT_DETERMINED)
    return result.status in (Status.CRASH, Status.TIMEOUT)


def _setup_of(accepted: Sequence[Run], specs: Sequence[str]) -> Setup | None:
    return newest_like(accepted, of_a_program=not names.scenes_among(specs)).setup if accepted else None


def _accepted(session: Session, specs: Sequence[str], path: Path) -> tuple[Sequence[str], list[Run]]:
    """The scenes, which by default are the baseline's, and this machine's accepted runs that have any of them."""
    runs = session.programs.migrated(baseline.of_machine(path, session.machine))
    session.programs.draw_as_in(runs)
    if not specs:
        specs = names.specs_in(runs) or pinned.SUITE
    return specs, [run for run in runs if any(map(run.scene, map(names.name_of, specs)))]


def _with_no_baseline(session: Session, driver: Driver, specs: Sequence[str], path: Path) -> Outcome:
    """A driver that computes wrongly is broken, with or without a baseline."""
    is_wrong = any(check.failed for check in driver.checks)
    run = session.measure(driver, [] if is_wrong else session.workloads(specs, driver))
    others = "; ".join(
        dict.fromkeys(
            str(each.machine) for each in baseline.read(path) if each.machine.key != run.machine.key
        )
    )
    reason = (
        f"{path} has no baseline of these scenes for this machine, {run.machine}. Make one: run the same command "
        "with --accept, and commit the file. Where machines change from job to job, use --against."
    )
    remarks = [f"it has baselines for {others}"] if others else []
    result = Comparison(Verdict.INCONCLUSIVE, reason, "", name_of(run), remarks=remarks)
    if failures := _failures(run):
        result = dataclasses.replace(result, verdict=Verdict.BROKEN, reason=failures[0], broken=failures)
    return Outcome(result, [], run)


def _failures(run: Run) -> list[str]:
    results: list[CheckResult | Measurement] = [*run.checks, *run.scenes]
    return [told(each) for each in results if each.failed]
