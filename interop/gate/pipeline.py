"""The gate's pipeline: verify the live sides, measure them, store their runs, and judge.

`bench`, `compare`, `check`, `bisect` and the pytest fixture differ only in where their sides come from. Two live
drivers are measured in turns. One driver is measured alone, and its other side is a list of earlier runs, if any.
"""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from interop.gate import sides
from interop.gate.analysis import comparison, drift, phases, scene
from interop.gate.analysis.comparison import Comparison
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import replays, schedule
from interop.gate.measuring.experiments import Inspection
from interop.gate.measuring.progress import Progress, joined
from interop.gate.options import Options
from interop.gate.results import frames, store
from interop.gate.results.outcomes import Result, Verdict
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Measurement, Run, Setup
from interop.gate.targets.catalog import Catalog, inputs_of
from interop.gate.targets.contract import Target
from interop.gate.targets.driver import Driver
from interop.sharing.stages import Span
from interop.system import interrupts

_SECONDS_PER_TARGET_ALONE = 18
_SECONDS_PER_TARGET_IN_PAIRS = 60


@dataclass(frozen=True)
class Results:
    """The runs of both sides, oldest first."""

    before: Sequence[Run]
    after: Sequence[Run]
    history: Sequence[Run] = ()  # the store's earlier runs, which show how far this machine drifts
    paths: Sequence[Path] = ()  # of the runs that were stored just now
    interrupted: bool = False
    spans: Mapping[str, Sequence[Span]] = field(default_factory=dict)  # by target, if it was traced
    drivers: Mapping[str, Driver] = field(default_factory=dict)  # of the live sides, by their runs' ids
    # Of the targets that worked, by a verdict's `scene` and `phase_number`.
    inspections: Mapping[tuple[str, int | None], Inspection] = field(default_factory=dict)

    @property
    def run(self) -> Run:
        return self.after[-1]


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    results: Results
    is_accepted: bool = False  # as a baseline

    @property
    def is_only_noisy(self) -> bool:
        """Whether it is inconclusive from noise alone, and not from a lack of anything to judge."""
        if self.comparison.verdict != Verdict.INCONCLUSIVE or self.results.run.interrupted:
            return False
        scenes = self.comparison.scenes
        return self.is_accepted or (bool(scenes) and all(judged.is_complete for judged in scenes))

    def with_remarks(self, remarks: Sequence[str]) -> Outcome:
        remarks = [*self.comparison.remarks, *remarks]
        return dataclasses.replace(self, comparison=dataclasses.replace(self.comparison, remarks=remarks))


def compare(
    options: Options, catalog: Catalog, drivers: Sequence[Driver], earlier: Sequence[Run] = ()
) -> Outcome:
    """Measure the drivers, and judge the last one against the first, or else against the earlier runs."""
    return judge(options, measure(options, catalog, drivers, earlier), catalog.names)


def judge(options: Options, results: Results, names: Sequence[str]) -> Outcome:
    """Compare the named targets, which both sides must have. With no names, compare those that both have."""
    judged = comparison.compare(
        results.before, results.after, options.threshold_percent, results.history, names, options.criteria
    )
    return Outcome(judged, results)


def measure(
    options: Options, catalog: Catalog, drivers: Sequence[Driver], earlier: Sequence[Run] = ()
) -> Results:
    """Verify the drivers if the options ask for that, time the catalog's targets, and store the runs."""
    options.store.prepare()
    with contextlib.ExitStack() as stack:
        options = dataclasses.replace(options, log=stack.enter_context(options.log.never_silent()))
        targets = catalog.targets(drivers[0], options.log, options.store.runs if len(drivers) == 1 else tuple)
        if options.verify:
            if earlier:  # neither the verification nor a target's start is timed, so they may overlap
                targets = [stack.enter_context(target.started_early(drivers[0])) for target in targets]
            *reference, driver = drivers
            driver = sides.verified(options, catalog, driver)
            # The reference's checks only tell whether a failure is new.
            if any(check.failed for check in driver.checks):
                reference = [sides.verified(options, catalog, other) for other in reference]
            drivers = [*reference, driver]
        return time_targets(options, drivers, targets, earlier)


def store_checks(options: Options, results: Sequence[Result]) -> None:
    """Store the results of `interop verify` as a run with no scenes."""
    driver = sides.identify(options, Catalog(), Profile(), Setup(options.device))
    checks = [sides.as_stored(result) for result in results]
    measure(options, Catalog(), [dataclasses.replace(driver, checks=checks)])


def time_targets(
    options: Options, drivers: Sequence[Driver], targets: Sequence[Target], earlier: Sequence[Run] = ()
) -> Results:
    """Time the targets, and store a run for each driver, however the timing ends."""
    history = options.store.runs() if earlier else []
    latest, interrupted, started = dict[tuple[str, int | None], Progress](), False, store.now()
    try:
        for progress in _schedule(options, drivers, targets, earlier, history):
            latest[progress.target.name, progress.phase_number] = progress
            if progress.error and progress.error.output:
                options.log.warn(progress.error.output)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        with interrupts.deferred("") as stop_requested:
            runs = _runs_of(options, drivers, list(latest.values()), started, interrupted)
            paths = [options.store.add(run) for run in runs if _has_results(run)]
    spans = {name: progress.spans for (name, _), progress in reversed(latest.items()) if progress.spans}
    interrupted |= stop_requested.is_set()
    live = {run.id: driver for run, driver in zip(runs, drivers, strict=True)}
    inspections = {key: progress.inspection for key, progress in latest.items() if progress.inspection}
    return Results(runs[:-1] or earlier, runs[-1:], history, paths, interrupted, spans, live, inspections)


def _schedule(
    options: Options,
    drivers: Sequence[Driver],
    targets: Sequence[Target],
    earlier: Sequence[Run],
    history: Sequence[Run],
) -> Iterator[Progress]:
    is_live = len(drivers) == 2
    reference = [run_of(options, drivers[0])] if is_live else earlier
    driver = dataclasses.replace(drivers[-1], has_reference=bool(reference))
    if not targets or (reference and _is_broken(driver, reference)):
        return iter(())

    threshold_percent = options.threshold_percent or scene.LIVE_THRESHOLD_PERCENT

    def judge_so_far(progress: Progress, target_count: int) -> scene.SceneVerdict | None:
        new, criteria = progress.measurements[-1], options.criteria
        if is_live:
            old = progress.measurements[0]
            return scene.judge_pairs(old, new, driver.environment, threshold_percent, target_count, criteria)
        before = [(run, stored) for run in earlier if (stored := run.scene(new.name)) and stored.samples]
        before = phases.counterparts(before, new)
        if not before:
            return None
        after, drift_of = [(run_of(options, driver), new)], functools.partial(drift.estimate, history)
        return scene.judge(before, after, options.threshold_percent, target_count, drift_of, criteria)

    default_seconds = len(targets) * (_SECONDS_PER_TARGET_IN_PAIRS if is_live else _SECONDS_PER_TARGET_ALONE)
    budget_seconds = options.budget_seconds or default_seconds
    agenda = schedule.Agenda(
        targets,
        budget_seconds,
        options.criteria,
        judge_so_far,
        options.log.note,
        replays.Plan(options, earlier, budget_seconds / len(targets), len(targets)),
        bool(reference),
        threshold_percent,
        is_budget_fixed=bool(options.budget_seconds),
    )
    if is_live:
        return schedule.in_pairs(*sides.without_idle_drivers(options.log, drivers[0], driver), agenda)
    return schedule.alone(driver, agenda, options.traced)


def _is_broken(driver: Driver, reference: Sequence[Run]) -> bool:
    """Return whether the verdict is `broken` before any timing. Work sized for a GPU would take a CPU minutes."""
    now = driver.environment
    before = comparison.newest_like(reference, of_a_program=bool(now.program)).environment
    lost_its_gpu = (before.cl_gpu and not now.cl_gpu) or (before.gl_gpu and not now.gl_gpu)
    known = comparison.known_failures([check for run in reference for check in run.checks])
    newly_fails = any(check.failed and check.name not in known for check in driver.checks)
    return bool(driver.failure or newly_fails or (lost_its_gpu and before.program == now.program))


def _runs_of(
    options: Options,
    drivers: Sequence[Driver],
    progress: Sequence[Progress],
    started: datetime.datetime,
    interrupted: bool,
) -> list[Run]:
    runs, pairing = [], store.new_id() if len(drivers) == 2 else ""
    by_target: dict[str, list[Progress]] = {}
    for of_phase in progress:
        by_target.setdefault(of_phase.target.name, []).append(of_phase)
    for index, driver in enumerate(drivers):
        run = run_of(options, driver, [joined(of_phases, index) for of_phases in by_target.values()])
        # A history knows the reference as the older run of a pair.
        created = started + datetime.timedelta(microseconds=index)
        label = options.label if options.label and index == len(drivers) - 1 else run.label
        runs.append(replace(run, created=created, label=label, interrupted=interrupted, pairing=pairing))
    if not pairing or runs[0].label != runs[1].label or drivers[0].profile == drivers[1].profile:
        return runs
    # Runs with one label count as repeats, which those of two profiles are not.
    return [
        replace(run, label=f"{run.label} ({run.profile})", base_label=run.label) if run.profile else run
        for run in runs
    ]


def run_of(options: Options, driver: Driver, measurements: Sequence[Measurement | None] = ()) -> Run:
    """Return a run that is labelled with the driver's versions, and holds nothing private."""
    return Run(
        id=store.new_id(),
        created=store.now(),
        label=driver.versions,
        machine=options.machine,
        profile=driver.profile.name,
        failure=scrubbed(driver.failure),
        setup=replace(driver.setup, display=driver.environment.display or driver.setup.display),
        environment=driver.environment,
        checks=[replace(check, detail=scrubbed(check.detail)) for check in driver.checks],
        scenes=[
            replace(
                measured,
                spec=scrubbed(measured.spec),
                inputs=inputs_of(measured.spec),
                detail=scrubbed(measured.detail),
                summary=frames.summary(measured.samples),
            )
            for measured in filter(None, measurements)
        ],
    )


def _has_results(run: Run) -> bool:
    has_measurements = any(measured.samples or measured.failed for measured in run.scenes)
    return bool(run.failure or run.checks or has_measurements)
