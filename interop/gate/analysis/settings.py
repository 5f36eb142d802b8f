"""Matching up imported runs, whose files state more or less of their settings, such as the resolution."""

import collections
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from interop.gate.results.logs.frames import FRAME_GENERATION
from interop.gate.results.run import Measurement, Run


def completed(runs: Sequence[Run]) -> list[Run]:
    """Give an imported run each setting that it does not state, if all runs of its scene that state it agree."""
    stated: dict[object, dict[str, set[object]]] = collections.defaultdict(dict)
    for run in runs:
        for scene in run.scenes if run.source else ():
            for name, value in scene.workload.parameters.items():
                stated[run.machine.key, scene.name].setdefault(name, set()).add(value)

    def complete(run: Run, scene: Measurement) -> Measurement:
        known = sorted(stated[run.machine.key, scene.name].items())
        defaults = {name: next(iter(values)) for name, values in known if len(values) == 1}
        if FRAME_GENERATION in stated[run.machine.key, scene.name]:  # which a log states only if it is on
            defaults[FRAME_GENERATION] = "off"
        parameters = dict(sorted((defaults | scene.workload.parameters).items()))
        return replace(scene, workload=replace(scene.workload, parameters=parameters))

    return _with_imported_scenes(runs, complete)


def matched(before: Sequence[Run], after: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """Complete two sides. A scene that a side has under several settings becomes one scene for each."""
    runs = completed([*before, *after])
    sides = runs[: len(before)], runs[len(before) :]
    mixed = set()
    for side in sides:
        first: dict[str, object] = {}
        for scene in (scene for run in side if run.source for scene in run.scenes):
            if first.setdefault(scene.name, scene.workload) != scene.workload:
                mixed.add(scene.name)

    def with_settings_in_name(run: Run, scene: Measurement) -> Measurement:
        settings = ",".join(f"{name}={value}" for name, value in scene.workload.parameters.items())
        return replace(scene, name=f"{scene.name}:{settings}") if settings and scene.name in mixed else scene

    return _with_imported_scenes(sides[0], with_settings_in_name), _with_imported_scenes(
        sides[1], with_settings_in_name
    )


def _with_imported_scenes(
    runs: Sequence[Run], change: Callable[[Run, Measurement], Measurement]
) -> list[Run]:
    return [
        replace(run, scenes=[change(run, scene) for scene in run.scenes]) if run.source else run
        for run in runs
    ]
