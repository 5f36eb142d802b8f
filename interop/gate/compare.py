"""`compare`: finding its two sides, and measuring those that are profiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate.analysis import scene, settings
from interop.gate.analysis.comparison import compare
from interop.gate.drivers import conda
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring.driver import Driver
from interop.gate.measuring.session import Session
from interop.gate.outcome import Outcome
from interop.gate.results import store
from interop.gate.results.run import Run
from interop.gate.targets.contract import Workload
from interop.gate.targets.names import name_of, specs_in
from interop.gate.targets.scene import pinned
from interop.system import files

Side = Profile | list[Run]
_MOST_LABELS_LISTED = 12


def compare_live(
    session: Session,
    before: Driver,
    after: Driver,
    workloads: Sequence[Workload],
    budget_seconds: float | None = None,
) -> Outcome:
    old, new = session.measure_in_pairs(before, after, workloads, budget_seconds)
    names = [workload.name for workload in workloads]
    return Outcome(compare([old], [new], session.threshold_percent, (), names, session.criteria), [old], new)


def compare_sides(
    session: Session, names: Sequence[str], profiles: Mapping[str, Profile], specs: Sequence[str]
) -> Outcome:
    history = session.store.runs()
    sides = [_side(name, profiles, history, session) for name in names]
    sides = _on_one_machine(sides, session)
    stored = [run for side in sides if not isinstance(side, Profile) for run in side]
    first, second = (
        side
        if isinstance(side, Profile)
        else session.programs.migrated([*map(session.store.whole, side)], stored)
        for side in sides
    )

    if isinstance(first, Profile) and isinstance(second, Profile):
        specs = specs or pinned.SUITE
        earlier, later = session.identify_both(first, second, specs)
        return compare_live(session, earlier, later, session.workloads(specs, earlier))

    before = _measured_like(session, first, second, specs, history, has_worked=False)
    after = _measured_like(session, second, first, specs, history, has_worked=True)
    before, after = settings.matched(before, after)
    history = settings.completed(history)
    known = dict.fromkeys(each.name for run in (*before, *after) for each in run.scenes)
    names = [spec if spec in known else name_of(spec) for spec in specs]
    only = [found for name in names for found in scene.matching(name, list(known))]
    return Outcome(
        compare(before, after, session.threshold_percent, history, only, session.criteria), before, after[-1]
    )


def _side(name: str, profiles: Mapping[str, Profile], stored: Sequence[Run], session: Session) -> Side:
    """A run file, a profile or a label, in that order. A name that could mean two of them gets a warning."""
    path, is_label = files.expanded(name), any(run.label == name for run in stored)
    if path.is_file() or (name.lower().endswith(".json") and name not in profiles and not is_label):
        if name in profiles:
            session.warn(f"{name!r} is a file and a driver profile. The file is used.")
        elif is_label:
            session.warn(
                f"{name!r} is a file and a stored label. The file is used; the label is label:{name}."
            )
        return [store.read_run(path)]
    if name in profiles:
        if is_label:
            session.warn(
                f"{name!r} is a driver profile and a stored label. The profile is measured now; "
                f"for the stored runs, write label:{name}."
            )
        return profiles[name]
    if conda.is_versioned_spec(name) and not is_label:
        return Profile(name, packages=(name,))
    return _labelled(name.removeprefix("label:"), stored, profiles, session.store.folder)


def _labelled(label: str, runs: Sequence[Run], profiles: Mapping[str, Profile], folder: Path) -> list[Run]:
    if found := [run for run in runs if run.label == label]:
        return found
    labels = "; ".join([*dict.fromkeys(repr(run.label) for run in reversed(runs))][:_MOST_LABELS_LISTED])
    raise UsageError(
        f"{label!r} is not a run file, a driver profile or a label in {folder}.\n"
        f"Profiles: {', '.join(profiles) or 'none'}. Labels: {labels or 'none'}."
    )


def _on_one_machine(sides: list[Side], session: Session) -> list[Side]:
    """A label may have runs from several machines. This one is preferred, and then the only one that has both."""
    here = session.machine
    machines = [
        {here.key: here} if isinstance(side, Profile) else {run.machine.key: run.machine for run in side}
        for side in sides
    ]
    common = {key: machine for key, machine in machines[0].items() if key in machines[1]}
    if here.name:
        common = {key: machine for key, machine in common.items() if machine.name == here.name} or common
    if here.key not in common and len(common) > 1:
        listed = "; ".join(map(str, common.values()))
        raise UsageError(
            f"Several machines have both sides: {listed}.\nChoose one with --machine, or name two run files."
        )
    key = here.key if here.key in common else next(iter(common), None)
    return [
        side if isinstance(side, Profile) else [run for run in side if run.machine.key == key] or side[-1:]
        for side in sides
    ]


def _measured_like(
    session: Session, side: Side, other: Side, specs: Sequence[str], history: Sequence[Run], has_worked: bool
) -> list[Run]:
    if not isinstance(side, Profile):
        return side
    assert not isinstance(other, Profile)
    specs = specs or specs_in(other)
    session.programs.draw_as_in(other)
    driver = session.driver(side, other[-1].setup)
    if other[-1].machine.key != session.machine.key:  # there will be no verdict, so spare the time
        return [replace(session.run_of(driver, [], store.now()), label=side.name)]
    driver = session.identify(driver, specs, worked=other[-1].setup if has_worked else None)
    return [
        session.measure(driver, session.workloads(specs, driver, other), other if has_worked else (), history)
    ]
