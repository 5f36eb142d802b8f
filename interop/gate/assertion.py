"""What the pytest plugin asserts: one scene, or one function of the caller's, against `check`'s baseline."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from interop.errors import UsageError
from interop.gate.analysis.comparison import Comparison, compare
from interop.gate.check import accept_run
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import host
from interop.gate.measuring.session import Session
from interop.gate.outcome import Outcome
from interop.gate.results import baseline, store
from interop.gate.results.outcomes import Notice, Verdict
from interop.gate.results.run import Measurement, Run, Sample, Workload
from interop.gate.targets.scene import environment, pinned
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Status
from interop.system import files

_FUNCTION_SECONDS = 3
_BATCHES = 5
_MOST_FRAME_TIMES = 20_000  # kept of a batch


@dataclass(frozen=True)
class Baseline:
    path: Path
    accepts: bool
    even_if_busy: bool


def of_scene(session: Session, spec: str, held_to: Baseline) -> Outcome:
    name = pinned.name_of(spec)
    accepted = [] if held_to.accepts else _accepted(session, name, held_to.path)
    setup = accepted[-1].setup if accepted else None
    driver = session.identify(session.driver(Profile(), setup), [spec], worked=setup)
    run = session.measure(driver, session.workloads([spec], driver, accepted), accepted, session.store.runs())
    if session.interrupted:
        raise KeyboardInterrupt
    return _judged(session, name, run, accepted, held_to)


def of_function(
    session: Session, frame: Callable[[], object], name: str, bridge: Bridge, held_to: Baseline
) -> Outcome:
    accepted, driver = _accepted(session, name, held_to.path), session.driver(Profile())
    seconds = (session.budget_seconds or _FUNCTION_SECONDS) / (_BATCHES + 1)
    _warm_up, *samples = (_batch(frame, bridge, seconds) for _ in range(_BATCHES + 1))
    driver = replace(driver, environment=environment.describe(bridge, {}))
    measurement = Measurement(
        name, "", Workload(name), Status.SKIP, notices=[Notice.ONE_PROCESS], samples=samples
    )
    run = session.run_of(driver, [measurement], store.now())
    session.keep([run])
    return _judged(session, name, run, accepted, held_to)


def _batch(frame: Callable[[], object], bridge: Bridge, seconds: float) -> Sample:
    control_ms, load, ticks = host.control_ms(), host.Load([]), [time.perf_counter()]
    while len(ticks) < 3 or ticks[-1] - ticks[0] < seconds:
        frame()
        bridge.queue.finish()
        bridge.gl.finish()
        ticks.append(time.perf_counter())
    frame_ms = [
        round(1000 * (end - start), 4) for start, end in itertools.pairwise(ticks[:_MOST_FRAME_TIMES])
    ]
    return Sample(
        len(ticks) - 1,
        ticks[-1] - ticks[0],
        others_share=load.others_share(),
        control_ms=control_ms,
        frame_ms=frame_ms,
    )


def _accepted(session: Session, name: str, path: Path) -> list[Run]:
    if session.threshold_percent is not None and not 0 < session.threshold_percent < 100:
        raise UsageError("threshold_percent must be between 0 and 100.")
    return [run for run in baseline.of_machine(path, session.machine) if run.scene(name)]


def _judged(session: Session, name: str, run: Run, accepted: list[Run], held_to: Baseline) -> Outcome:
    if held_to.accepts:
        outcome = accept_run(run, files.writable(held_to.path), even_if_busy=held_to.even_if_busy)
        reason = outcome.comparison.reason.replace("--on-inconclusive", "--interop-on-inconclusive")
        return replace(outcome, comparison=replace(outcome.comparison, reason=f"{name}: {reason}"))
    if accepted:
        history = [each for each in session.store.runs() if each.id != run.id]
        return Outcome(compare(accepted, [run], session.threshold_percent, history, [name]), accepted, run)
    if (measured := run.scenes[0]).failed:
        verdict, reason = Verdict.BROKEN, f"{measured.status}: {measured.detail}"
    else:
        verdict = Verdict.INCONCLUSIVE
        reason = (
            f"{held_to.path} has no baseline of it for {run.machine}. "
            "Run pytest --interop-accept, and commit the file."
        )
    return Outcome(Comparison(verdict, f"{name}: {reason}", "", run.label), [], run)
