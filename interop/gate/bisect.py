"""`bisect`: live comparisons of an ordered list of profiles with the first that starts."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Sequence

from interop.errors import MachineError
from interop.gate.analysis import bisection, differences, drift, pictures
from interop.gate.analysis.bisection import Bisection
from interop.gate.analysis.comparison import Comparison
from interop.gate.analysis.scene import LIVE_THRESHOLD_PERCENT
from interop.gate.analysis.verdicts import percent
from interop.gate.compare import compare_live
from interop.gate.drivers.profiles import Profile
from interop.gate.installing import NoDriverError
from interop.gate.measuring import sampler
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.measuring.schedule import SAMPLE_SECONDS
from interop.gate.measuring.session import Session
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Setup
from interop.gate.targets.names import scenes_among
from interop.sharing.checks import Status

_CANNOT_START = (Status.NOT_LOADED, Status.NO_MATCH, Status.UNAVAILABLE)


class Search:
    def __init__(self, session: Session, profiles: Sequence[Profile], specs: Sequence[str]) -> None:
        self._session, self._profiles, self._specs = session, profiles, specs
        self._drivers: dict[str, Driver] = {}
        self.skipped: dict[str, str] = {}
        self.comparisons: dict[str, Comparison] = {}  # each with the first
        self.step: Comparison | None = None  # of the first bad one with the last good one

    def run(self) -> Bisection:
        session = self._session
        with session.interruptible():
            self._identify_all()
            self._first, *others = self._drivers.values()
            self._workloads = session.workloads(self._specs, self._first)
            self._deadline = time.monotonic() + (session.budget_seconds or math.inf)
            self._planned = math.ceil(math.log2(len(others))) + 2
            return self._explained(bisection.search(list(self._drivers), self._judge, self._looks_bad))
        return Bisection(Verdict.INCONCLUSIVE, "Interrupted before the search ended.")

    def _identify_all(self) -> None:
        """A driver that starts and then fails is broken, unless none before it has worked."""
        setup = Setup()
        for profile in self._profiles:
            try:
                driver = self._session.driver(profile, setup)
                is_checked = self._drivers and scenes_among(self._specs)
                driver = self._session.started(driver, [] if is_checked else self._specs)
            except NoDriverError as error:
                self._step_over(profile, str(error))
                continue
            except DriverError as error:
                if error.status == Status.BAD_INPUT:
                    raise error.as_refusal() from None
                self._session.show_output(error)
                if error.status in _CANNOT_START or not self._drivers:
                    self._step_over(profile, error.detail)
                    continue
                driver = dataclasses.replace(driver, failure=error.as_failure())
            else:
                self._session.introduce(driver)
            if not self._drivers:
                setup = Setup(display=driver.environment.display)
            self._drivers[profile.name] = driver
        if len(self._drivers) < 2:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in self.skipped.items())
            raise MachineError(
                f"Fewer than two of the profiles start, so there is nothing to compare.\n{reasons}"
            )

    def _step_over(self, profile: Profile, reason: str) -> None:
        self.skipped[profile.name] = " ".join(reason.split())
        self._session.note(f"Stepping over {profile.name}: {self.skipped[profile.name]}")

    def _compare(self, before: Driver, after: Driver) -> Comparison:
        session = self._session
        session.note(f"Comparing {after.profile.name} with {before.profile.name}")
        share = (self._deadline - time.monotonic()) / max(self._planned - len(self.comparisons), 1)
        outcome = compare_live(
            session, before, after, self._workloads, max(share, 1) if session.budget_seconds else None
        )
        if session.interrupted:
            raise KeyboardInterrupt
        return outcome.comparison

    def _judge(self, name: str) -> Verdict:
        self.comparisons[name] = comparison = self._compare(self._first, self._drivers[name])
        return comparison.verdict

    def _looks_bad(self, name: str) -> bool:
        """From one pair of processes a scene."""
        first, driver = self._first, self._drivers[name]
        if driver.failure or any(differences.breakages(first.environment, driver.environment)):
            return True
        self._session.note(f"Screening {name}")
        threshold = self._session.threshold_percent or LIVE_THRESHOLD_PERCENT
        drivers = first, dataclasses.replace(driver, has_reference=True)
        for workload in self._workloads:
            progress = sampler.inspect(workload, drivers, SAMPLE_SECONDS)
            if progress.works:
                progress = sampler.sample(progress, SAMPLE_SECONDS, cold=True)
            old, new = progress.results
            if new and new.failed and not (old and old.failed):
                return True
            if old and new and progress.works:
                change_percent = percent(drift.log_fps(new)[0] - drift.log_fps(old)[0])
                if change_percent < -threshold or pictures.judge(old, new, self._session.criteria).fails:
                    return True
        return False

    def _explained(self, found: Bisection) -> Bisection:
        if not (found.first_bad and found.last_good):
            if not self.skipped:
                return found
            # That the others agree says nothing of the newest, nor of how they stand to the oldest.
            lacks_an_end = self._profiles[0].name in self.skipped or self._profiles[-1].name in self.skipped
            verdict = Verdict.INCONCLUSIVE if lacks_an_end else found.verdict
            reason = f"{found.reason} {', '.join(self.skipped)} did not start."
            return dataclasses.replace(found, verdict=verdict, reason=reason)
        if (good := self._drivers[found.last_good]) is self._first:
            self.step = self.comparisons[found.first_bad]
        else:
            with self._session.interruptible():  # the search's answer stands without it
                self.step = self._compare(good, self._drivers[found.first_bad])
        names, reason = [profile.name for profile in self._profiles], found.reason
        between = names[names.index(found.last_good) : names.index(found.first_bad)]
        if untried := [name for name in between if name in self.skipped]:
            reason += f" {', '.join(untried)} did not start, so the change may have begun there."
        if self.step and self.step.verdict.is_good:
            reason += (
                f" It is within the threshold of {found.last_good}, so the loss built up over several steps."
            )
        return dataclasses.replace(found, reason=reason)
