"""`bisect`: live comparisons of an ordered list of profiles with the first that starts."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Sequence

from interop.analysis import bisection, differences, drift
from interop.analysis.bisection import Bisection
from interop.analysis.comparison import Comparison, compare
from interop.analysis.scene import LIVE_THRESHOLD_PERCENT
from interop.analysis.verdicts import percent
from interop.bench import schedule
from interop.bench.session import Session
from interop.bench.subject import FaultError, Subject
from interop.drivers.profiles import Profile
from interop.errors import MachineError
from interop.results.run import Setup

_CANNOT_START = ("not-loaded", "no-match", "unavailable")


class Search:
    def __init__(self, session: Session, profiles: Sequence[Profile], specs: Sequence[str]) -> None:
        self._session, self._profiles, self._specs = session, profiles, specs
        self._subjects: dict[str, Subject] = {}
        self.skipped: dict[str, str] = {}
        self.comparisons: dict[str, Comparison] = {}  # each with the first
        self.step: Comparison | None = None  # of the first bad one with the last good one

    def run(self) -> Bisection:
        session = self._session
        with session.interruptible():
            self._greet_all()
            self._first, *others = self._subjects.values()
            self._tasks = session.tasks(self._specs, self._first)
            self._deadline = time.monotonic() + (session.budget_seconds or math.inf)
            self._planned = math.ceil(math.log2(len(others))) + 2
            return self._explained(bisection.search(list(self._subjects), self._judge, self._looks_bad))
        return Bisection("inconclusive", "Interrupted before the search ended.")

    def _greet_all(self) -> None:
        """A driver that starts and then fails is broken, unless none before it has worked."""
        setup = Setup()
        for profile in self._profiles:
            subject = self._session.subject(profile, setup)
            try:
                subject.greet([] if self._subjects else self._specs)
            except FaultError as fault:
                if fault.status == "bad-input":
                    raise fault.as_error() from None
                if fault.status in _CANNOT_START or not self._subjects:
                    self.skipped[profile.name] = " ".join(fault.detail.split())
                    self._session.note(f"Stepping over {profile.name}: {self.skipped[profile.name]}")
                    continue
                subject.failure = f"the driver does not start: {fault.detail}"
            self._session.pass_on_warnings(subject)
            setup = setup if self._subjects else Setup(display=subject.environment.display)
            self._subjects[profile.name] = subject
        if len(self._subjects) < 2:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in self.skipped.items())
            raise MachineError(
                f"Fewer than two of the profiles start, so there is nothing to compare.\n{reasons}"
            )

    def _compare(self, before: Subject, after: Subject) -> Comparison:
        session = self._session
        session.note(f"Comparing {after.profile.name} with {before.profile.name}")
        before.forget()
        after.forget()
        share = (self._deadline - time.monotonic()) / max(self._planned - len(self.comparisons), 1)
        old, new = session.side_by_side(
            before, after, self._tasks, max(share, 1) if session.budget_seconds else 0
        )
        if session.interrupted:
            raise KeyboardInterrupt
        return compare([old], [new], session.threshold_percent, only=[task.name for task in self._tasks])

    def _judge(self, name: str) -> str:
        self.comparisons[name] = comparison = self._compare(self._first, self._subjects[name])
        return comparison.verdict

    def _looks_bad(self, name: str) -> bool:
        """From one pair of processes a scene."""
        first, subject = self._first, self._subjects[name]
        if subject.failure or any(differences.breakages(first.environment, subject.environment)):
            return True
        self._session.note(f"Glancing at {name}")
        schedule.glance(first, subject, self._tasks)
        threshold = self._session.threshold_percent or LIVE_THRESHOLD_PERCENT
        for task in self._tasks:
            old, new = first.scenes.get(task.name), subject.scenes.get(task.name)
            if new and new.failed and not (old and old.failed):
                return True
            if (
                old
                and new
                and new.samples
                and percent(drift.log_fps(new)[0] - drift.log_fps(old)[0]) < -threshold
            ):
                return True
        return False

    def _explained(self, found: Bisection) -> Bisection:
        if not (found.first_bad and found.last_good):
            if not self.skipped:
                return found
            # That the others did well says nothing of the newest.
            verdict = "inconclusive" if self._profiles[-1].name in self.skipped else found.verdict
            reason = f"{found.reason} {', '.join(self.skipped)} did not start."
            return dataclasses.replace(found, verdict=verdict, reason=reason)
        self.step = self.comparisons[found.first_bad]
        if (good := self._subjects[found.last_good]) is not self._first:
            self.step = self._compare(good, self._subjects[found.first_bad])
        names, reason = [profile.name for profile in self._profiles], found.reason
        between = names[names.index(found.last_good) : names.index(found.first_bad)]
        if untried := [name for name in between if name in self.skipped]:
            reason += f" {', '.join(untried)} did not start, so the change may have begun there."
        if self.step.verdict in bisection.GOOD:
            reason += (
                f" It is within the threshold of {found.last_good}, so the loss built up over several steps."
            )
        return dataclasses.replace(found, reason=reason)
