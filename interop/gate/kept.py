"""`check` with a baseline whose drivers were kept: they stand in for its stored times, live."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from interop.errors import InteropError, UsageError
from interop.gate import installing
from interop.gate.analysis import differences, drift
from interop.gate.analysis.comparison import Comparison, compare, known_failures, told
from interop.gate.analysis.criteria import OnChangedPicture
from interop.gate.analysis.pictures import Likeness
from interop.gate.compare import compare_live
from interop.gate.drivers import installed
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.measuring.session import Session
from interop.gate.outcome import Outcome
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Run
from interop.gate.verification import verified

_WIDE_THRESHOLD_PERCENT = 15
_AGAIN = "`interop check --accept --keep` makes a new baseline with a copy"


def keep(session: Session, driver: Driver) -> str:
    """The name of the copy, or a warning and no name."""
    session.note(f"Keeping a copy of {driver.versions}")
    try:
        return installing.keep(driver)
    except InteropError as error:
        session.caution(f"{error} Later checks will compare with the stored baseline.")
        return ""


def advice(
    session: Session,
    driver: Driver,
    run: Run,
    replaced: Sequence[Run],
    live_percent: float,
    *,
    was_asked: bool,
) -> list[str]:
    """What to say of a run that was just accepted in place of the `replaced` ones."""
    remarks = []
    history = session.store.runs()
    thresholds = [
        drift.estimate(history, (run, each)).threshold_percent for each in run.scenes if each.samples
    ]
    if run.kept:
        remarks.append(f"its drivers are kept as {run.kept}, and later checks will compare with them live")
    elif max(thresholds) > _WIDE_THRESHOLD_PERCENT and not (was_asked or installing.obstacle(driver)):
        remarks.append(
            f"against this baseline, a check can resolve only a loss of {max(thresholds):g}%. "
            f"With --accept --keep, it would compare with a copy of these drivers live, at {live_percent:g}%"
        )
    for name in dict.fromkeys(each.kept for each in replaced):
        if name != run.kept and installed.exists(name):
            remarks.append(
                f"if no other baseline needs the earlier copy, run `interop drivers remove {name}`"
            )
    return remarks


def reference(session: Session, accepted: Sequence[Run], driver: Driver) -> Driver | None:
    """The baseline's drivers, identified. Where they should be there and are not, a warning says why.

    The baseline may be anyone's. It gives only a name, which is looked up among this user's kept drivers.
    """
    name, baseline = accepted[-1].kept, accepted[-1].environment
    if not any(run.kept for run in accepted):
        return None
    if any(run.kept != name for run in accepted):
        _fall_back(session, "The baseline's scenes were not all accepted with one kept copy of the drivers")
        return None
    if not installed.exists(name):
        _fall_back(session, f"The baseline's kept drivers, {name!r}, are not in {installed.home()}")
        return None
    try:
        record = installed.read(name)
        if record.source != "kept":
            _fall_back(session, f"The baseline names the driver {name!r}, which is no kept copy")
            return None
        copy = installing.identify_copy(name, record, driver, baseline)
    except (DriverError, UsageError) as error:
        _fall_back(session, f"The kept drivers {name!r} no longer load: {error}")
        return None
    if not installing.is_same_driver(copy.environment, baseline):
        _fall_back(session, f"The kept drivers {name!r} are not the baseline's: they are {copy.versions}")
        return None
    session.introduce(copy)
    # The copy holds only the OpenCL driver that was used, so the baseline says which others had failed.
    environment = replace(copy.environment, devices_passed_over=baseline.devices_passed_over)
    return dataclasses.replace(copy, environment=environment)


def compare_with(
    session: Session,
    copy: Driver,
    driver: Driver,
    specs: Sequence[str],
    accepted: Sequence[Run],
    default_threshold_percent: float,
    default_budget_seconds: float,
) -> Outcome | None:
    """None if the copy fails where the baseline did not, since it would then excuse the same failure now."""
    if any(check.failed for check in driver.checks):  # the copy's checks only tell whether a failure is new
        copy = verified(session, copy, specs)
    known = known_failures([check for run in accepted for check in run.checks])
    if failures := [check for check in copy.checks if check.failed and check.name not in known]:
        _fall_back(session, f"The kept drivers fail where the baseline did not: {told(failures[0])}")
        return None

    workloads = session.workloads(specs, copy, accepted)
    given_percent = session.threshold_percent
    session.threshold_percent = given_percent or default_threshold_percent
    outcome = compare_live(session, copy, driver, workloads, session.budget_seconds or default_budget_seconds)
    session.threshold_percent = given_percent
    live, (old,), new = outcome.comparison, outcome.before, outcome.after
    known = {each.name for run in accepted for each in run.scenes if each.failed}
    if failed := [each for each in old.scenes if each.failed and each.name not in known]:
        _fall_back(session, f"The kept drivers fail where the baseline did not: {told(failed[0])}")
        return None

    # Both sides ran today's code on today's machine, so only the baseline can show a change in those.
    stored = compare(accepted, [old], history=session.store.runs(), criteria=session.criteria)
    repainted = [
        f"{each.scene} differs from the baseline with the kept drivers too: {each.picture_detail.reason}"
        for each in stored.scenes
        if each.picture == Likeness.DIFFERENT
    ]
    live = dataclasses.replace(
        live,
        # The copy differs from its original in every path, which is no news.
        differences=[] if new.failure else differences.between(accepted[-1], new),
        remarks=[*live.remarks, *_slower_on_both_sides(stored)],
    )
    if not repainted or session.criteria.on_changed_picture != OnChangedPicture.FAIL:
        live = dataclasses.replace(live, remarks=[*live.remarks, *repainted])
    else:
        reason = live.reason if live.verdict == Verdict.BROKEN else f"{repainted[0]}."
        live = dataclasses.replace(
            live, verdict=Verdict.BROKEN, reason=reason, broken=[*live.broken, *repainted]
        )
    return Outcome(live, [old], new)


def _slower_on_both_sides(stored: Comparison) -> list[str]:
    return [
        f"{each.scene} is {-each.change_percent:.0f}% slower than in the baseline with the kept drivers too. "
        "That is no driver's doing, and is not judged: its code or the machine has changed"
        for each in stored.scenes
        if each.verdict == Verdict.REGRESSED and each.change_percent and each.change_percent < 0
    ]


def _fall_back(session: Session, reason: str) -> None:
    reason = " ".join(reason.split()).rstrip(".")
    session.caution(f"{reason}. The stored times are used, with a wider threshold; {_AGAIN}.")
