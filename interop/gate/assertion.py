"""What the pytest fixture asserts: one scene, or one function of the caller's, against `check`'s baseline."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from interop.errors import UsageError
from interop.gate import accept, check, pipeline, sides
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import host
from interop.gate.options import Options
from interop.gate.pipeline import Outcome, Results
from interop.gate.results import baseline
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Measurement, Run, Sample, Setup, Workload
from interop.gate.targets.catalog import Catalog, name_of
from interop.gate.targets.scene import environment
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Status

_FUNCTION_BUDGET_SECONDS = 3
_SAMPLES = 5
_MAX_FRAME_TIMES = 20_000  # that a sample keeps


@dataclass(frozen=True)
class FpsGate:
    options: Options
    baseline_path: Path
    accepts: bool  # what it measures becomes the baseline
    forgives_noise: bool

    def __post_init__(self) -> None:
        if self.options.threshold_percent is not None and not 0 < self.options.threshold_percent < 100:
            raise UsageError("threshold_percent must be between 0 and 100.")

    def judge_scene(self, spec: str) -> Outcome:
        accepted = self._accepted(name_of(spec))
        catalog = Catalog([spec]).like(accepted)
        driver = sides.identify(self.options, catalog, Profile(), catalog.earlier_setup if accepted else None)
        results = pipeline.measure(self.options, catalog, [driver], accepted)
        if results.interrupted:
            raise KeyboardInterrupt
        return self._judge(name_of(spec), results)

    def judge_function(self, frame: Callable[[], object], name: str, bridge: Bridge) -> Outcome:
        options, accepted = self.options, self._accepted(name)
        seconds = (options.budget_seconds or _FUNCTION_BUDGET_SECONDS) / (_SAMPLES + 1)
        _warm_up, *samples = (_sample(frame, bridge, seconds) for _ in range(_SAMPLES + 1))
        measured = Measurement(
            name, "", Workload(name), Status.SKIP, notices=[Notice.ONE_PROCESS], samples=samples
        )
        driver = replace(
            sides.prepare(options, Profile(), Setup()), environment=environment.describe(bridge, {})
        )
        run, history = pipeline.run_of(options, driver, [measured]), options.store.runs()
        return self._judge(name, Results(accepted, [run], history, [options.store.add(run)]))

    def _accepted(self, name: str) -> list[Run]:
        runs = [] if self.accepts else baseline.of_machine(self.baseline_path, self.options.machine)
        return [run for run in runs if run.scene(name)]

    def _judge(self, name: str, results: Results) -> Outcome:
        if self.accepts:
            outcome = accept.accept_results(
                results, self.baseline_path, self.forgives_noise, "--interop-on-inconclusive"
            )
            reason = f"{name}: {outcome.comparison.reason}"
            return replace(outcome, comparison=replace(outcome.comparison, reason=reason))
        if results.before:
            return pipeline.judge(self.options, results, [name])
        reason = (
            f"{name}: {self.baseline_path} has no baseline of it for {self.options.machine}. "
            "Run pytest --interop-accept, and commit the file."
        )
        return check.without_baseline(results, reason)


def _sample(frame: Callable[[], object], bridge: Bridge, seconds: float) -> Sample:
    control_ms, load, ticks = host.control_ms(), host.Load([]), [time.perf_counter()]
    while len(ticks) < 3 or ticks[-1] - ticks[0] < seconds:
        frame()
        bridge.queue.finish()
        bridge.gl.finish()
        ticks.append(time.perf_counter())
    frame_ms = [round(1000 * (end - start), 4) for start, end in itertools.pairwise(ticks[:_MAX_FRAME_TIMES])]
    frames, seconds = len(ticks) - 1, ticks[-1] - ticks[0]
    return Sample(frames, seconds, others_share=load.others_share(), control_ms=control_ms, frame_ms=frame_ms)
