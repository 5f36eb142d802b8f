"""`interop compare`: two sides that the user names, each a run file, a profile or a stored label."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate import pipeline, sides
from interop.gate.analysis import scene, settings
from interop.gate.drivers import conda, profiles
from interop.gate.drivers.profiles import Profile
from interop.gate.options import Options
from interop.gate.pipeline import Outcome, Results
from interop.gate.results import store
from interop.gate.results.run import Machine, Run
from interop.gate.targets.catalog import Catalog, name_of
from interop.system import files

NamedSide = Profile | list[Run]
_MAX_LABELS_LISTED = 12


def find_sides(
    options: Options, names: Sequence[str], config: Path | None, history: Sequence[Run]
) -> list[NamedSide]:
    known = profiles.among(names, config)
    return _on_one_machine([_find(options, name, known, history) for name in names], options.machine)


def compare(
    options: Options, catalog: Catalog, named: Sequence[NamedSide], history: Sequence[Run]
) -> Outcome:
    stored = [run for side in named if not isinstance(side, Profile) for run in side]
    first, second = (
        side
        if isinstance(side, Profile)
        else catalog.migrated([options.store.whole(run) for run in side], stored)
        for side in named
    )
    if isinstance(first, Profile):
        if isinstance(second, Profile):
            catalog = catalog.or_suite()
            return pipeline.compare(options, catalog, sides.identify_pair(options, catalog, first, second))
        results = _measure_like(options, catalog.like(second), first, is_later=False)
        results = dataclasses.replace(results, before=results.after, after=second)
    elif isinstance(second, Profile):
        results = _measure_like(options, catalog.like(first), second, is_later=True)
    else:
        results = Results(first, second)

    old, new = settings.matched(results.before, results.after)
    results = dataclasses.replace(results, before=old, after=new, history=settings.completed(history))
    known = list(dict.fromkeys(measured.name for run in (*old, *new) for measured in run.scenes))
    wanted = [spec if spec in known else name_of(spec) for spec in catalog.specs]
    names = [match for name in wanted for match in scene.matching(name, known)]
    return pipeline.judge(options, results, names)


def _measure_like(options: Options, catalog: Catalog, profile: Profile, *, is_later: bool) -> Results:
    """Measure a profile on the work of the stored side, which is the catalog's earlier runs."""
    if catalog.earlier[-1].machine.key != options.machine.key:  # there will be no verdict, so spare the time
        run = pipeline.run_of(options, sides.prepare(options, profile, catalog.earlier_setup))
        return Results(catalog.earlier, [replace(run, label=profile.name)])
    driver = sides.identify(options, catalog, profile, catalog.earlier_setup if is_later else None)
    return pipeline.measure(options, catalog, [driver], catalog.earlier if is_later else ())


def _find(options: Options, name: str, known: Mapping[str, Profile], stored: Sequence[Run]) -> NamedSide:
    """Return the run file, the profile or the labelled runs with this name, in that order of preference."""
    warn, path = options.log.warn, files.expanded(name)
    is_label = any(run.label == name for run in stored)
    if path.is_file() or (name.lower().endswith(".json") and name not in known and not is_label):
        if name in known:
            warn(f"{name!r} is a file and a driver profile. The file is used.")
        elif is_label:
            warn(f"{name!r} is a file and a stored label. The file is used; the label is label:{name}.")
        return [store.read_run(path)]
    if name in known:
        if is_label:
            warn(
                f"{name!r} is a driver profile and a stored label. The profile is measured now; "
                f"for the stored runs, write label:{name}."
            )
        return known[name]
    if conda.is_versioned_spec(name) and not is_label:
        return Profile(name, packages=(name,))
    label = name.removeprefix("label:")
    if runs := [run for run in stored if run.label == label]:
        return runs
    labels = list(dict.fromkeys(repr(run.label) for run in reversed(stored)))[:_MAX_LABELS_LISTED]
    raise UsageError(
        f"{label!r} is not a run file, a driver profile or a label in {options.store.folder}.\n"
        f"Profiles: {', '.join(known) or 'none'}. Labels: {'; '.join(labels) or 'none'}."
    )


def _on_one_machine(named: Sequence[NamedSide], here: Machine) -> list[NamedSide]:
    """Return the two sides with the runs of one machine: this one, or else the only one that has both."""
    first, second = (
        {here.key: here} if isinstance(side, Profile) else {run.machine.key: run.machine for run in side}
        for side in named
    )
    common = {key: machine for key, machine in first.items() if key in second}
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
        for side in named
    ]
