"""`soak`: one target in one process for a long time. Its readings are kept here, where they cannot look like a leak."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import psutil

from interop.gate.analysis import trends, verdicts
from interop.gate.analysis.trends import Control, Reading
from interop.gate.measuring import host, turns
from interop.gate.results.outcomes import Verdict
from interop.gate.targets.contract import Purpose, Running, Target
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing.checks import Status

BUDGET_SECONDS = 60
_WINDOWS, _SHORTEST_WINDOW_SECONDS, _LONGEST_WINDOW_SECONDS = 300, 0.2, 30
_NOTE_EVERY_SECONDS = 30
_MIN_FREE_MEMORY = 0.1
_MAX_CONTROLS, _CONTROL_TURNS, _TURN_SECONDS = 5, 12, 0.1


@dataclass(frozen=True)
class Soak:
    scene: str
    driver: str
    readings: Sequence[Reading]
    report: trends.Report
    failure: str = ""
    interrupted: bool = False

    @property
    def frames(self) -> int:
        return self.readings[-1].frames if self.readings else 0

    @property
    def seconds(self) -> float:
        return self.readings[-1].seconds if self.readings else 0

    def conclusion(self) -> tuple[Verdict, str]:
        """Return the verdict and its reason."""
        ran = f"{self.scene} ran {self.frames:,} frames in {self.seconds:,.0f} s"
        if self.failure:
            return Verdict.BROKEN, f"{ran}, and then failed: {self.failure}"
        if kinds := dict.fromkeys(finding.kind for finding in self.report.findings):
            return Verdict.REGRESSED, f"{ran}, with a {' and a '.join(kinds)}."
        if self.report.doubt:
            return Verdict.INCONCLUSIVE, f"{ran}. {self.report.doubt}"
        if len(self.readings) >= trends.MIN_READINGS:
            return Verdict.PASS, f"{ran}, with no leak and no slowdown."
        return Verdict.INCONCLUSIVE, f"{ran}, too few to show a trend. Raise --budget, or lower --frames."


def _best_stage_ms(running: Running, seconds: float) -> dict[str, float]:
    """Run for this long, and return each stage's time in its best round, since stalls only ever add."""
    until, round_steps = time.monotonic() + seconds, running.warm_up(0).round_steps
    best_ms: dict[str, float] = {}
    while not best_ms or time.monotonic() < until:
        for stage, took in running.profile(round_steps).stages.items():
            best_ms[stage] = min(took.wall_ms, best_ms.get(stage, math.inf))
    return best_ms


def soak(
    target: Target,
    driver: Driver,
    budget_seconds: float | None,
    churn: bool,
    note: Callable[[str], None],
    warn: Callable[[str], None],
) -> Soak:
    """Run the target until the budget ends, it fails, or the user presses Ctrl-C."""
    purpose = Purpose.SOAK_WITH_CHURN if churn else Purpose.SOAK
    budget_seconds = budget_seconds or BUDGET_SECONDS
    window_seconds = min(max(budget_seconds / _WINDOWS, _SHORTEST_WINDOW_SECONDS), _LONGEST_WINDOW_SECONDS)
    readings: list[Reading] = []
    controls, failure, interrupted = [], "", False
    try:
        with target.start(driver, purpose) as soaked:
            soaked.start_up()
            soaked.warm_up(0)
            started = noted = time.monotonic()
            while not failure and time.monotonic() - started < budget_seconds:
                readings.append(_reading(soaked, window_seconds, started))
                if _threatens_the_machine(readings):
                    failure = "its memory grew until it had to be stopped, for the machine's sake"
                if time.monotonic() - noted > _NOTE_EVERY_SECONDS:
                    noted = time.monotonic()
                    note(f"{noted - started:.0f} of {budget_seconds:g} s, {readings[-1].frames:,} frames")
            if not failure and trends.needs_control(readings):
                note("Comparing it with a fresh process, to tell a slowdown from the machine's own")
                controls = _controls(target, driver, purpose, soaked)
    except KeyboardInterrupt:
        interrupted = True
    except DriverError as error:
        if error.status == Status.BAD_INPUT and (error.is_normal_end or not readings):
            raise error.as_refusal() from None
        if error.output:
            warn(error.output)
        failure = f"{error.status}: {error.detail}"
    return Soak(
        target.name, driver.versions, readings, trends.examine(readings, controls), failure, interrupted
    )


def _reading(soaked: Running, window_seconds: float, started: float) -> Reading:
    load = host.Load(soaked.pids)
    stage_ms = _best_stage_ms(soaked, window_seconds)
    resources = soaked.resources()
    seconds = time.monotonic() - started
    return Reading(
        seconds, resources.frames, resources.launches, stage_ms, resources.held, load.others_share()
    )


def _controls(target: Target, driver: Driver, purpose: Purpose, soaked: Running) -> list[Control]:
    """Let fresh processes take turns with the soaked one. One is enough if it shows no slowdown."""
    controls: list[Control] = []
    with contextlib.suppress(DriverError):  # a program may allow only one copy of itself
        while len(controls) < _MAX_CONTROLS:
            with target.start(driver, purpose, screen=1) as fresh:
                fresh.start_up()
                _best_stage_ms(fresh, _SHORTEST_WINDOW_SECONDS)
                fresh_ms, soaked_ms = turns.take(
                    [fresh, soaked], [_TURN_SECONDS] * _CONTROL_TURNS, _best_stage_ms
                )
            controls.append(Control(fresh_ms, soaked_ms))
            if verdicts.percent(controls[0].log_fps_ratio) > -trends.LIMIT_PERCENT / 2:
                break
    soaked.warm_up(0)  # this raises if it was the soaked process that failed
    return controls


def _threatens_the_machine(readings: Sequence[Reading]) -> bool:
    """Return whether the process has grown so far that the machine is about to run out of memory."""
    memory = psutil.virtual_memory()
    grown = readings[-1].resources["memory_bytes"] - readings[0].resources["memory_bytes"]
    return grown > memory.available and memory.available < _MIN_FREE_MEMORY * memory.total + grown / 2
