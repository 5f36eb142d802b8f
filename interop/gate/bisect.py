"""`interop bisect`: live comparisons of an ordered list of profiles with the first one that starts."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from interop.errors import MachineError
from interop.gate import pipeline, sides
from interop.gate.analysis import bisection, commands, differences, drift, pictures
from interop.gate.analysis.bisection import Bisection
from interop.gate.analysis.comparison import Comparison
from interop.gate.analysis.scene import LIVE_THRESHOLD_PERCENT
from interop.gate.analysis.verdicts import percent
from interop.gate.drivers.profiles import Profile
from interop.gate.installing import NoDriverError
from interop.gate.measuring import failures, schedule
from interop.gate.options import Options
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Setup
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status

_CANNOT_START = (Status.NOT_LOADED, Status.NO_MATCH, Status.UNAVAILABLE)


@dataclasses.dataclass(frozen=True)
class Row:
    profile: str
    verdict: str  # against the reference; or else `reference`, `skipped` or `not judged`
    reason: str = ""


@dataclasses.dataclass(frozen=True)
class Search:
    found: Bisection
    rows: Sequence[Row]
    step: Comparison | None  # of the first bad profile with the last good one
    paths: Sequence[Path]
    interrupted: bool


def search(options: Options, catalog: Catalog, profiles: Sequence[Profile]) -> Search:
    drivers, skipped = _identify_all(options, catalog, profiles)
    first, *others = drivers.values()
    comparisons: dict[str, Comparison] = {}
    paths: list[Path] = []
    deadline = time.monotonic() + (options.budget_seconds or math.inf)
    expected_comparisons = math.ceil(math.log2(len(others))) + 2

    def compare(before: Driver, after: Driver) -> Comparison:
        options.log.note(f"Comparing {after.profile.name} with {before.profile.name}")
        share_seconds = (deadline - time.monotonic()) / max(expected_comparisons - len(comparisons), 1)
        share = dataclasses.replace(options, budget_seconds=options.budget_seconds and max(share_seconds, 1))
        outcome = pipeline.compare(share, catalog, [before, after])
        paths.extend(outcome.results.paths)
        if outcome.results.interrupted:
            raise KeyboardInterrupt
        return outcome.comparison

    def judge(name: str) -> Verdict:
        comparisons[name] = compare(first, drivers[name])
        return comparisons[name].verdict

    found = Bisection(Verdict.INCONCLUSIVE, "Interrupted before the search ended.")
    step, interrupted = None, False
    try:
        found = bisection.search(
            list(drivers), judge, lambda name: _looks_bad(options, catalog, first, drivers[name])
        )
        found = _with_skipped(found, [profile.name for profile in profiles], skipped)
        if found.first_bad and found.last_good:
            good, bad = drivers[found.last_good], drivers[found.first_bad]
            step = comparisons[found.first_bad] if good is first else compare(good, bad)
    except KeyboardInterrupt:
        interrupted = True
    if step and step.verdict.is_good:
        gradual = f"It is within the threshold of {found.last_good}, so the loss built up over several steps."
        found = dataclasses.replace(found, reason=f"{found.reason} {gradual}")

    rows = {profile.name: Row(profile.name, "not judged") for profile in profiles}
    rows[first.profile.name] = Row(first.profile.name, "reference")
    rows |= {name: Row(name, "skipped", reason) for name, reason in skipped.items()}
    rows |= {name: Row(name, judged.verdict, judged.reason) for name, judged in comparisons.items()}
    return Search(found, list(rows.values()), step, paths, interrupted)


def _identify_all(
    options: Options, catalog: Catalog, profiles: Sequence[Profile]
) -> tuple[dict[str, Driver], dict[str, str]]:
    """Return the drivers, and the reason for each profile that is stepped over.

    A driver that starts and then fails is broken, unless none before it has worked.
    """
    drivers, skipped, setup = dict[str, Driver](), dict[str, str](), Setup()

    def skip(profile: Profile, error: Exception) -> None:
        skipped[profile.name] = " ".join(str(error).split())
        options.log.note(f"Stepping over {profile.name}: {skipped[profile.name]}")

    for profile in profiles:
        try:
            prepared = sides.prepare(options, profile, setup)
            driver = failures.until_it_starts(
                functools.partial(catalog.identify, prepared, has_worked=bool(drivers)), bool(drivers)
            )
        except NoDriverError as error:
            skip(profile, error)
            continue
        except DriverError as error:
            if error.status == Status.BAD_INPUT:
                raise error.as_refusal() from None
            driver = sides.failed(options.log, error)
            if error.status in _CANNOT_START or not drivers:
                skip(profile, error)
                continue
            if error.may_be_chance and (
                also := failures.in_its_place(next(iter(drivers.values())), catalog.identify)
            ):
                skip(profile, also)
                continue
        else:
            sides.announce(options.log, driver)
        if not drivers:
            setup = Setup(display=driver.environment.display)
        drivers[profile.name] = driver
    if len(drivers) < 2:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in skipped.items())
        raise MachineError(
            f"Fewer than two of the profiles start, so there is nothing to compare.\n{reasons}"
        )
    return drivers, skipped


def _looks_bad(options: Options, catalog: Catalog, first: Driver, driver: Driver) -> bool:
    """Return a quick guess at whether the driver is slow or broken, from one pair of samples for each target."""
    if driver.failure or any(differences.breakages(first.environment, driver.environment)):
        return True
    options.log.note(f"Screening {driver.profile.name}")
    threshold_percent = options.threshold_percent or LIVE_THRESHOLD_PERCENT
    drivers = first, dataclasses.replace(driver, has_reference=True)
    targets = catalog.targets(first, options.log)
    for progress in (found for target in targets for found in schedule.quick_looks(target, drivers)):
        old, new = progress.results
        if new and new.failed and not (old and old.failed):
            return True
        if old and new and progress.works:
            change_percent = percent(drift.log_fps(new)[0] - drift.log_fps(old)[0])
            if change_percent < -threshold_percent or pictures.judge(old, new, options.criteria).fails:
                return True
            if commands.results(old, new) == pictures.Likeness.DIFFERENT:
                return True
    return False


def _with_skipped(found: Bisection, names: Sequence[str], skipped: Mapping[str, str]) -> Bisection:
    """Return the result with what the profiles that did not start leave open."""
    if found.first_bad and found.last_good:
        between = names[names.index(found.last_good) : names.index(found.first_bad)]
        if untried := ", ".join(name for name in between if name in skipped):
            reason = f"{found.reason} {untried} did not start, so the change may have begun there."
            return dataclasses.replace(found, reason=reason)
    elif skipped:
        # That the others agree says nothing of the newest, nor of how they stand to the oldest.
        verdict = Verdict.INCONCLUSIVE if names[0] in skipped or names[-1] in skipped else found.verdict
        return dataclasses.replace(
            found, verdict=verdict, reason=f"{found.reason} {', '.join(skipped)} did not start."
        )
    return found
