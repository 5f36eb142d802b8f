"""`interop check --accept`: making a run the baseline, and keeping a copy of its drivers."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from interop.errors import InteropError
from interop.gate import check, installing, pipeline, sides
from interop.gate.analysis import confounders, drift
from interop.gate.analysis.comparison import UNFINISHED_VERIFICATION, Comparison, describe_failure, name_of
from interop.gate.drivers import installed
from interop.gate.drivers.profiles import Profile
from interop.gate.options import Log, Options
from interop.gate.pipeline import Outcome, Results
from interop.gate.results import baseline
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import CheckResult, Measurement, Run
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver
from interop.sharing.checks import Status
from interop.system import files

_WIDE_THRESHOLD_PERCENT = 15


def accept(
    options: Options, catalog: Catalog, path: Path, profile: Profile, *, keep: bool, even_if_busy: bool
) -> Outcome:
    """Measure a new baseline, with the last one's scenes, sizes and setup where the user gives none."""
    catalog = check.like_baseline(options, catalog, files.writable(path))
    driver = sides.verified(options, catalog, sides.identify(options, catalog, profile, whole=keep))
    to_time = Catalog() if any(map(_is_unfinished, driver.checks)) else catalog.for_new_baseline(driver)
    results = pipeline.measure(dataclasses.replace(options, is_for_baseline=True), to_time, [driver])
    if keep and not _refusal(results):
        run = replace(results.run, kept=_keep_copy(options.log, driver))
        results = dataclasses.replace(results, after=[run])
    outcome = accept_results(results, path, even_if_busy)
    if not outcome.is_accepted:
        return outcome
    could_keep = not keep and not installing.obstacle(driver)
    return outcome.with_remarks(list(_remarks_on_keeping(options, results.run, catalog.earlier, could_keep)))


def accept_results(
    results: Results, path: Path, even_if_busy: bool, flag: str = "--on-inconclusive"
) -> Outcome:
    """Write the run to the baseline, if later checks could rely on it. The user sets `even_if_busy` with `flag`."""
    run = results.run
    if refusal := _refusal(results):
        (verdict, reason), is_accepted = refusal, False
    elif not run.kept and (share := _busy_share(run)):  # kept drivers are timed anew in each check
        verdict, is_accepted = Verdict.INCONCLUSIVE, even_if_busy
        reason = f"Other programs took {share:.0%} of the cores, and later checks would doubt this baseline"
        if is_accepted:
            reason += ". It was accepted, as asked."
        else:
            reason += f", so nothing was accepted. Try again when the machine is quiet, or accept it with {flag} pass."
    else:
        verdict, reason, is_accepted = Verdict.PASS, f"Accepted as the baseline of {run.machine}.", True
    if is_accepted:
        baseline.accept(files.writable(path), run)
    comparison = Comparison(
        verdict,
        reason,
        "",
        name_of(run),
        known_failures=[describe_failure(failure) for failure in run.failures],
        known_failure_names=[failure.name for failure in run.failures],
    )
    return Outcome(comparison, results, is_accepted)


def _refusal(results: Results) -> tuple[Verdict, str] | None:
    """Return why this run cannot be a baseline, however quiet the machine was."""
    failures = results.run.failures
    timed = [scene for scene in results.run.scenes if scene.is_timed]
    if results.interrupted:
        return Verdict.INCONCLUSIVE, "Interrupted: nothing was accepted."
    if unfinished := next(filter(_is_unfinished, failures), None):
        return (
            Verdict.BROKEN,
            f"The verification did not finish, so nothing was accepted. {describe_failure(unfinished)}",
        )
    if not timed:
        return Verdict.BROKEN, f"No scene works, so nothing was accepted. {describe_failure(failures[0])}"
    if any(Notice.CAPPED in scene.notices for scene in timed):
        return (
            Verdict.INCONCLUSIVE,
            "A vsync or frame cap sets the pace, so nothing was accepted. Turn it off.",
        )
    return None


def _is_unfinished(result: CheckResult | Measurement) -> bool:
    if result.name in UNFINISHED_VERIFICATION:
        return result.failed
    if isinstance(result, CheckResult) and result.name.endswith("/trial"):
        return result.undetermined  # a transport that crashes in its trial has an answer: another one is used
    return result.status in (Status.CRASH, Status.TIMEOUT)


def _busy_share(run: Run) -> float:
    return max(confounders.busy_share([scene], run.environment) for scene in run.scenes if scene.is_timed)


def _keep_copy(log: Log, driver: Driver) -> str:
    """Keep a copy of the driver, and return its name. If that fails, warn and return an empty name."""
    log.note(f"Keeping a copy of {driver.versions}")
    try:
        return installing.keep(driver)
    except InteropError as error:
        log.remark(f"{error} Later checks will compare with the stored baseline.")
        return ""


def _remarks_on_keeping(
    options: Options, run: Run, replaced: Sequence[Run], could_keep: bool
) -> Iterator[str]:
    if run.kept:
        yield f"its drivers are kept as {run.kept}, and later checks will compare with them live"
    elif could_keep:
        history, timed = options.store.runs(), [scene for scene in run.scenes if scene.samples]
        widest_percent = max(drift.estimate(history, (run, scene)).threshold_percent for scene in timed)
        if widest_percent > _WIDE_THRESHOLD_PERCENT:
            yield (
                f"against this baseline, a check can resolve only a loss of {widest_percent:g}%. With --accept "
                f"--keep, it would compare with a copy of these drivers live, at {check.LIVE_THRESHOLD_PERCENT}%"
            )
    for name in dict.fromkeys(old.kept for old in replaced):
        if name != run.kept and installed.exists(name):
            yield f"if no other baseline needs the earlier copy, run `interop drivers remove {name}`"
