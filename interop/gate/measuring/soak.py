"""`soak`: one workload in one process for a long time. The readings are kept here, lest they look like a leak."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import psutil

from interop.gate.analysis import trends, verdicts
from interop.gate.analysis.trends import Control, Reading
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import host
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.measuring.session import Session
from interop.gate.results.outcomes import Verdict
from interop.gate.targets import turns
from interop.gate.targets.contract import Workload
from interop.gate.targets.program import planning, screens, soaking
from interop.gate.targets.program import process as programs
from interop.gate.targets.program.workload import ProgramWorkload
from interop.gate.targets.scene import messages, process
from interop.gate.targets.scene.workload import SceneWorkload
from interop.sharing.checks import Status

BUDGET_SECONDS = 60
_WINDOWS, _SHORTEST_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 300, 0.2, 30
_NOTE_EVERY_SECONDS = 30
_LEAST_FREE_MEMORY = 0.1
_MOST_CONTROLS, _CONTROL_TURNS, _TURN_SECONDS = 5, 12, 0.1

Read = Callable[[float], messages.SoakReading]  # runs frames for so many seconds


@dataclass
class Soak:
    scene: str
    driver: str = ""
    readings: list[Reading] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    failure: str = ""

    @property
    def frames(self) -> int:
        return self.readings[-1].frames if self.readings else 0

    @property
    def seconds(self) -> float:
        return self.readings[-1].seconds if self.readings else 0

    @functools.cached_property
    def report(self) -> trends.Report:
        return trends.examine(self.readings, self.controls)

    def conclusion(self) -> tuple[Verdict, str]:
        """The verdict and its reason."""
        ran = f"{self.scene} ran {self.frames:,} frames in {self.seconds:,.0f} s"
        if self.failure:
            return Verdict.BROKEN, f"{ran}, and then failed: {self.failure}"
        if kinds := dict.fromkeys(each.kind for each in self.report.findings):
            return Verdict.REGRESSED, f"{ran}, with a {' and a '.join(kinds)}."
        if self.report.doubt:
            return Verdict.INCONCLUSIVE, f"{ran}. {self.report.doubt}"
        if len(self.readings) >= trends.LEAST_READINGS:
            return Verdict.PASS, f"{ran}, with no leak and no slowdown."
        return Verdict.INCONCLUSIVE, f"{ran}, too few to show a trend. Raise --budget, or lower --frames."


def soak(session: Session, spec: str, profile: Profile, churn: bool) -> Soak:
    driver = session.identify(session.driver(profile, stores=False), [spec])
    (workload,) = session.workloads([spec], driver)
    if churn and isinstance(workload, ProgramWorkload):
        session.warn("--churn has no effect: a program makes its own objects.")
    result, budget = Soak(workload.name, driver.versions), session.budget_seconds or BUDGET_SECONDS
    window = min(
        max(budget / _WINDOWS, _SHORTEST_WINDOW_SECONDS), _LONGEST_WINDOW_SECONDS, session.limit_seconds / 2
    )
    try:
        with session.interruptible(), _running(workload, driver, churn) as (pids, read):
            started = noted = time.monotonic()
            while time.monotonic() - started < budget:
                load = host.Load(pids)
                answer = read(window)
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
            if not result.failure and trends.needs_control(result.readings):
                session.note("Comparing it with a fresh process, to tell a slowdown from the machine's own")
                result.controls = _controls(workload, driver, churn, read)
    except DriverError as error:
        if error.status == Status.BAD_INPUT and not result.readings:
            raise error.as_refusal() from None
        session.show_output(error)
        result.failure = f"{error.status}: {error.detail}"
    return result


def _controls(workload: Workload, driver: Driver, churn: bool, read_soaked: Read) -> list[Control]:
    """Let fresh processes take turns with the soaked one. One is enough if it shows no slowdown."""
    controls: list[Control] = []
    with contextlib.suppress(DriverError):  # a program may allow only one copy of itself
        while len(controls) < _MOST_CONTROLS:
            with _running(workload, driver, churn, screen=1) as (_, read_fresh):
                read_fresh(_SHORTEST_WINDOW_SECONDS)
                fresh_ms, soaked_ms = turns.take(
                    [read_fresh, read_soaked],
                    [_TURN_SECONDS] * _CONTROL_TURNS,
                    lambda read, seconds: read(seconds).stage_ms,
                )
            controls.append(Control(fresh_ms, soaked_ms))
            if verdicts.percent(controls[0].log_fps_ratio) > -trends.LIMIT_PERCENT / 2:
                break
    return controls


@contextlib.contextmanager
def _running(
    workload: Workload, driver: Driver, churn: bool, screen: int = 0
) -> Iterator[tuple[list[int], Read]]:
    """Start the workload, and give the ids of its processes and the function that runs it."""
    if isinstance(workload, ProgramWorkload):
        program = workload.program
        with programs.start(driver, program, planning.safest_clock(program), screen) as started:
            soaking.begin(started)
            yield [started.pid, *screens.server_pids()], functools.partial(soaking.window, started)
    else:
        assert isinstance(workload, SceneWorkload)
        with process.start(driver, workload.scene) as running:
            running.answer(messages.FirstFrame)
            yield (
                [running.worker.pid],
                lambda seconds: running.ask(messages.Soak(seconds, churn), messages.SoakReading),
            )


def _threatens_the_machine(readings: list[Reading]) -> bool:
    memory = psutil.virtual_memory()
    grown = readings[-1].resources["memory_bytes"] - readings[0].resources["memory_bytes"]
    return grown > memory.available and memory.available < _LEAST_FREE_MEMORY * memory.total + grown / 2
