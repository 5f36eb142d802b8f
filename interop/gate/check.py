"""`interop check`: a driver against a profile, a baseline's kept drivers, or a baseline's stored times.

The driver is verified before it is timed, so that a fast but wrong one is broken.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate import installing, pipeline, sides
from interop.gate.analysis import differences
from interop.gate.analysis.comparison import Comparison, compare, describe_failure, known_failures, name_of
from interop.gate.analysis.criteria import OnChangedPicture
from interop.gate.analysis.pictures import Likeness
from interop.gate.drivers import installed
from interop.gate.drivers.profiles import Profile
from interop.gate.options import Log, Options
from interop.gate.pipeline import Outcome, Results
from interop.gate.results import baseline
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Run
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver, DriverError

LIVE_THRESHOLD_PERCENT = 10
_LIVE_BUDGET_SECONDS = 120


class UnusableCopyError(Exception):
    """The kept drivers cannot stand for the baseline."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"{' '.join(reason.split()).rstrip('.')}. The stored times are used, with a wider threshold; "
            "`interop check --accept --keep` makes a new baseline with a copy."
        )


def against_profile(options: Options, catalog: Catalog, reference: Profile, profile: Profile) -> Outcome:
    catalog = catalog.or_suite()
    return _compare_live(options, catalog, sides.identify_pair(options, catalog, reference, profile))


def against_baseline(options: Options, catalog: Catalog, path: Path, profile: Profile) -> Outcome:
    """Compare live with the baseline's kept drivers if they can be used, or else with its stored times."""
    catalog = like_baseline(options, catalog, path)
    accepted = catalog.earlier
    if not accepted:
        return _with_no_baseline(options, catalog, sides.identify(options, catalog, profile), path)
    is_kept = any(run.kept for run in accepted)
    driver = sides.identify(options, catalog, profile, catalog.earlier_setup, whole=is_kept)
    live = None
    if is_kept:
        try:
            copy = identify_kept(options.log, accepted, driver)
            driver = sides.verified(options, catalog, driver)
            live = _compare_live(options, catalog, [copy, driver])
            return held_to_baseline(options, accepted, live)
        except UnusableCopyError as error:
            if live and live.results.interrupted:
                raise KeyboardInterrupt from None
            options.log.remark(str(error))
    outcome = pipeline.compare(dataclasses.replace(options, verify=True), catalog, [driver], accepted)
    paths = [*(live.results.paths if live else ()), *outcome.results.paths]
    return Outcome(outcome.comparison, dataclasses.replace(outcome.results, paths=paths))


def _compare_live(options: Options, catalog: Catalog, drivers: Sequence[Driver]) -> Outcome:
    options = dataclasses.replace(
        options,
        threshold_percent=options.threshold_percent or LIVE_THRESHOLD_PERCENT,
        budget_seconds=options.budget_seconds or _LIVE_BUDGET_SECONDS,
        verify=True,
    )
    return pipeline.compare(options, catalog, drivers)


def like_baseline(options: Options, catalog: Catalog, path: Path) -> Catalog:
    """Return a catalog that repeats this machine's accepted runs, as far as they have any of its targets."""
    runs = catalog.migrated(baseline.of_machine(path, options.machine))
    catalog = catalog.like(runs).or_suite()
    return catalog.like([run for run in runs if any(map(run.scene, catalog.names))])


def _with_no_baseline(options: Options, catalog: Catalog, driver: Driver, path: Path) -> Outcome:
    driver = sides.verified(options, catalog, driver)
    is_wrong = any(check.failed for check in driver.checks)
    results = pipeline.measure(options, Catalog() if is_wrong else catalog, [driver])
    outcome = without_baseline(
        results,
        f"{path} has no baseline of these scenes for this machine, {options.machine}. Make one: run the same "
        "command with --accept, and commit the file. Where machines change from job to job, use --against.",
    )
    others = dict.fromkeys(
        str(run.machine) for run in baseline.read(path) if run.machine.key != options.machine.key
    )
    return outcome.with_remarks([f"it has baselines for {'; '.join(others)}"] if others else [])


def without_baseline(results: Results, advice: str) -> Outcome:
    """Judge a run that has nothing to be compared with. A driver that computes wrongly is broken even so."""
    failures = [describe_failure(failure) for failure in results.run.failures]
    verdict, reason = (Verdict.BROKEN, failures[0]) if failures else (Verdict.INCONCLUSIVE, advice)
    return Outcome(Comparison(verdict, reason, "", name_of(results.run), broken=failures), results)


def identify_kept(log: Log, accepted: Sequence[Run], driver: Driver) -> Driver:
    """Return the baseline's kept drivers, started as `driver` was. Raises UnusableCopyError."""
    # The baseline may be anyone's. It gives only a name, which is looked up among this user's kept drivers.
    name, environment = accepted[-1].kept, accepted[-1].environment
    if any(run.kept != name for run in accepted):
        raise UnusableCopyError(
            "The baseline's scenes were not all accepted with one kept copy of the drivers"
        )
    if not installed.exists(name):
        raise UnusableCopyError(f"The baseline's kept drivers, {name!r}, are not in {installed.home()}")
    try:
        record = installed.read(name)
        if record.source != "kept":
            raise UnusableCopyError(f"The baseline names the driver {name!r}, which is no kept copy")
        copy = installing.identify_copy(name, record, driver, environment)
    except (DriverError, UsageError) as error:
        raise UnusableCopyError(f"The kept drivers {name!r} no longer load: {error}") from None
    if not installing.is_same_driver(copy.environment, environment):
        raise UnusableCopyError(f"The kept drivers {name!r} are not the baseline's: they are {copy.versions}")
    sides.announce(log, copy)
    # The copy holds only the OpenCL driver that was used, so the baseline says which others had failed.
    passed_over = environment.devices_passed_over
    return dataclasses.replace(copy, environment=replace(copy.environment, devices_passed_over=passed_over))


def held_to_baseline(options: Options, accepted: Sequence[Run], outcome: Outcome) -> Outcome:
    """Add what only the baseline can show to a live outcome, whose two sides both ran today's code.

    Raises UnusableCopyError if the copy fails where the baseline did not, since it would excuse the same failure now.
    """
    live, (copy,), run = outcome.comparison, outcome.results.before, outcome.results.run
    known = known_failures([check for old in accepted for check in old.checks])
    known |= {scene.name for old in accepted for scene in old.scenes if scene.failed}
    for failure in copy.failures:
        if failure.name not in known:
            raise UnusableCopyError(
                f"The kept drivers fail where the baseline did not: {describe_failure(failure)}"
            )

    stored = compare(accepted, [copy], history=options.store.runs(), criteria=options.criteria)
    remarks = [
        f"{judged.scene} is {-judged.change_percent:.0f}% slower than in the baseline with the kept drivers too. "
        "That is no driver's doing, and is not judged: its code or the machine has changed"
        for judged in stored.scenes
        if judged.verdict == Verdict.REGRESSED and judged.change_percent and judged.change_percent < 0
    ]
    changed_pictures = [
        f"{judged.scene} differs from the baseline with the kept drivers too: {judged.picture_detail.reason}"
        for judged in stored.scenes
        if judged.picture == Likeness.DIFFERENT
    ]
    if changed_pictures and options.criteria.on_changed_picture == OnChangedPicture.FAIL:
        reason = live.reason if live.verdict == Verdict.BROKEN else f"{changed_pictures[0]}."
        broken = [*live.broken, *changed_pictures]
        live = dataclasses.replace(live, verdict=Verdict.BROKEN, reason=reason, broken=broken)
    else:
        remarks += changed_pictures
    # The copy differs from its original in every path, which is no news.
    live = dataclasses.replace(
        live, differences=[] if run.failure else differences.between(accepted[-1], run)
    )
    return Outcome(live, outcome.results).with_remarks(remarks)
