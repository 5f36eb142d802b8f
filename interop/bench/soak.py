"""`soak`: one scene in one worker for a long time. The readings are kept here, where they cannot look like a leak."""

from __future__ import annotations

import functools
import time
from dataclasses import dataclass, field

import psutil

from interop.analysis import trends
from interop.analysis.trends import Reading
from interop.bench import host
from interop.bench.driver import DriverError
from interop.bench.session import Session
from interop.bench.workloads.scene import messages, process
from interop.drivers.profiles import Profile
from interop.results.outcomes import Status, Verdict

BUDGET_SECONDS = 60
_WINDOWS, _SHORTEST_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 300, 0.2, 30
_NOTE_EVERY_SECONDS = 30
_LEAST_FREE_MEMORY = 0.1


@dataclass
class Soak:
    scene: str
    driver: str = ""
    readings: list[Reading] = field(default_factory=list)
    failure: str = ""

    @property
    def frames(self) -> int:
        return self.readings[-1].frames if self.readings else 0

    @property
    def seconds(self) -> float:
        return self.readings[-1].seconds if self.readings else 0

    @functools.cached_property
    def report(self) -> trends.Report:
        return trends.examine(self.readings)

    def conclusion(self) -> tuple[Verdict, str]:
        """The verdict and its reason."""
        ran = f"{self.scene} ran {self.frames:,} frames in {self.seconds:,.0f} s"
        if self.failure:
            return Verdict.BROKEN, f"{ran}, and then failed: {self.failure}"
        if kinds := dict.fromkeys(each.kind for each in self.report.findings):
            return Verdict.REGRESSED, f"{ran}, with a {' and a '.join(kinds)}."
        if len(self.readings) >= trends.LEAST_READINGS:
            return Verdict.PASS, f"{ran}, with no leak and no slowdown."
        return Verdict.INCONCLUSIVE, f"{ran}, too few to show a trend. Raise --budget, or lower --frames."


def soak(session: Session, spec: str, profile: Profile, churn: bool) -> Soak:
    driver = session.probe(session.driver(profile, stores=False), [spec])
    (workload,) = session.workloads([spec], driver)
    result, budget = Soak(workload.name, driver.versions), session.budget_seconds or BUDGET_SECONDS
    window = min(
        max(budget / _WINDOWS, _SHORTEST_WINDOW_SECONDS), _LONGEST_WINDOW_SECONDS, session.limit_seconds / 2
    )
    try:
        with session.interruptible(), process.start(driver, workload.scene) as running:
            running.answer(messages.FirstFrame)
            started = noted = time.monotonic()
            while time.monotonic() - started < budget:
                load = host.Load([running.worker.pid])
                answer = running.ask(messages.Soak(window, churn), messages.SoakReading)
                result.readings.append(
                    Reading(
                        time.monotonic() - started,
                        answer.frames,
                        answer.launches,
                        answer.stage_ms,
                        answer.resources,
                        load.others_share(),
                    )
                )
                if _threatens_the_machine(result.readings):
                    result.failure = "its memory grew until it had to be stopped, for the machine's sake"
                    break
                if time.monotonic() - noted > _NOTE_EVERY_SECONDS:
                    noted = time.monotonic()
                    session.note(f"{noted - started:.0f} of {budget:g} s, {answer.frames:,} frames")
    except DriverError as error:
        if error.status == Status.BAD_INPUT and not result.readings:
            raise error.as_refusal() from None
        result.failure = f"{error.status}: {error.detail}"
    return result


def _threatens_the_machine(readings: list[Reading]) -> bool:
    memory = psutil.virtual_memory()
    grown = readings[-1].resources["memory_bytes"] - readings[0].resources["memory_bytes"]
    return grown > memory.available and memory.available < _LEAST_FREE_MEMORY * memory.total + grown / 2
