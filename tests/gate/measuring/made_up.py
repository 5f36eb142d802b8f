"""A made-up target, whose processes take no real time."""

import contextlib
import itertools

from interop.gate.results.run import Measurement, StageTime, Workload
from interop.gate.targets.contract import Breakdown, Output, Pace, Purpose, Resources, StartUp, Steps
from interop.gate.targets.driver import DriverError
from interop.sharing.checks import Status

STEADY, NOISY = (0.999, 1.001), (0.7, 1.3)


class MadeUpTarget:
    """A step takes `step_seconds`. Under the driver named `later`, each new process runs at the next of `speeds`.

    Each of that driver's timed processes moves the clock on by `cost_seconds`, and its `fails_at`th one raises.
    """

    needs_both_screens, allows_two_copies = False, True
    fails_for = None  # a purpose

    def __init__(
        self, clock, name, speeds=STEADY, cost_seconds=1, step_seconds=0.01, fails_at=None, error=Status.CRASH
    ):
        self.name = self.spec = name
        self.step_seconds, self.restart_seconds = step_seconds, 0
        self._clock, self._speeds, self._cost_seconds = clock, itertools.cycle(speeds), cost_seconds
        self._fails_at, self._error = fails_at, error
        self.processes, self.timed, self.sampled_at = [], [], []

    def fitted(self, drivers, longest_round_seconds):
        self._later = drivers[-1]
        return self

    @contextlib.contextmanager
    def start(self, driver, purpose, screen=0):
        running = MadeUpProcess(self, driver, purpose, screen)
        self.processes.append(running)
        if driver is self._later:
            if purpose in (Purpose.TIMING, Purpose.COLD_START):
                self.timed.append(running)
                running.speed = next(self._speeds)
            if len(self.timed) == self._fails_at or purpose == self.fails_for:
                raise (
                    KeyboardInterrupt
                    if self._error is KeyboardInterrupt
                    else DriverError(driver, self._error, "made up")
                )
            if purpose in (Purpose.TIMING, Purpose.COLD_START):
                self.sampled_at.append(self._clock.seconds)
                self._clock.seconds += self._cost_seconds
        yield running


class MadeUpProcess:
    pids = ()

    def __init__(self, target, driver, purpose, screen):
        self.target, self.driver, self.purpose, self.screen = target, driver, purpose, screen
        self.speed, self.timed_steps, self.profiled_steps = 1, 0, 0

    def start_up(self):
        return StartUp(cold_build_ms=500) if self.purpose == Purpose.COLD_START else StartUp(start_ms=100)

    def output(self):
        return Output()

    def warm_up(self, seconds):
        step_ms = 1000 * self.target.step_seconds
        return Pace(Steps.of_frames([1.04 * step_ms, 0.96 * step_ms] * 8), 10, self.target.restart_seconds)

    def rewind(self, round_steps):
        pass

    def advance(self, steps, pause_ms=0):
        if pause_ms:
            return Steps.of_frames(
                [1000 * self.target.step_seconds + step % 2 * pause_ms for step in range(steps)]
            )
        self.timed_steps += steps
        return Steps(steps, steps * self.target.step_seconds / self.speed)

    def profile(self, steps):
        self.profiled_steps += steps
        return Breakdown(steps, {"compute": StageTime(4, 4), "draw": StageTime(6, 6)})

    def isolate(self, round_steps):
        return Breakdown(round_steps, {"draw": StageTime(1, 1)})

    def sweep(self, sizes_bytes):
        return []

    def describe(self):
        return Measurement(self.target.name, self.target.spec, Workload(self.target.name))

    def confirm(self, inspected):
        pass

    def resources(self):
        return Resources(peak_memory_bytes=100 - len(self.target.timed))
