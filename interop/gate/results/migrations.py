"""Migrations: each brings a run that an earlier release stored into today's form. The file stays as it is.

`upgraded` needs only the run itself. The others need a later run, or the program's definition.

Release 1.1.0 stored an outline of a program: its command without folders, and its short variables. That is too
little to compute the program's digest from. So a program also has a digest of its outline, by which it finds its
earlier runs and gives them its present name and digest.
"""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from interop.gate.results import privacy
from interop.gate.results.outcomes import Unit
from interop.gate.results.run import PROGRAM_PREFIX, Environment, Measurement, Run

_FOLDERS = re.compile(r"[^\s=:,]*/(?=[^/\s])")
_SHORT_VALUE = re.compile(r"[\w.+-]{0,16}")
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|LICEN[CS]E|AUTH", re.IGNORECASE)


def upgraded(run: Run) -> Run:
    """Return a run that was just read, with the fields that releases 1.0.0 and 1.1.0 lacked or held as wording."""
    checks = [
        replace(check, undetermined=True) if check.detail.startswith("not determined") else check
        for check in run.checks
    ]
    # A program's peak memory has always been the high-water mark.
    scenes = [replace(scene, memory_version=2) if scene.is_program else scene for scene in run.scenes]
    scenes = [
        replace(scene, workload=replace(scene.workload, unit=Unit.RUNS))
        if scene.is_program and scene.workload.parameters.get("frame") == "a whole run"
        else scene
        for scene in scenes
    ]
    run = replace(run, checks=checks, scenes=scenes)
    if run.label.endswith(f" ({run.profile})"):
        run = replace(run, base_label=run.label.removesuffix(f" ({run.profile})"))
    if run.source == "table" and scenes and not run.source_file:
        run = replace(run, source_file=scenes[0].detail.removeprefix("a row of "))
    return run


def with_inputs(runs: Sequence[Run]) -> list[Run]:
    """Give a scene of release 1.1.0, which did not record its data files, those of the first run that did."""
    first = {scene.name: scene.inputs for run in reversed(runs) for scene in run.scenes if scene.inputs}

    def completed(scene: Measurement) -> Measurement:
        return scene if scene.inputs else replace(scene, inputs=first.get(scene.name, ""))

    return [replace(run, scenes=[*map(completed, run.scenes)]) for run in runs] if first else list(runs)


class ProgramIdentity(NamedTuple):
    name: str
    digest: str
    outline: str


def outline_digest(name: str | None, command: Sequence[str], env: Mapping[str, str]) -> str:
    """Return a digest of what release 1.1.0 stored of this program. With no name, its command named it."""
    text = privacy.scrubbed(shlex.join(_FOLDERS.sub("", word) for word in command))
    variables = {
        variable: value if _SHORT_VALUE.fullmatch(value) and not _SECRET_NAME.search(variable) else "(set)"
        for variable, value in env.items()
    }
    return _digest(name or text, text, variables)


def _digest(name: str, command: str, env: object) -> str:
    return privacy.digest(json.dumps([name, command, env], sort_keys=True), command.partition(" ")[0])


def is_outlined(measurement: Measurement) -> bool:
    """Return whether this is a program as release 1.1.0 stored it."""
    return measurement.is_program and "command" in measurement.workload.parameters


def programs_in(runs: Iterable[Run]) -> list[ProgramIdentity]:
    return [
        ProgramIdentity(scene.name, str(scene.workload.parameters.get("command_digest")), scene.outline)
        for run in runs
        for scene in run.scenes
        if scene.outline
    ]


def with_programs(runs: Sequence[Run], programs: Sequence[ProgramIdentity]) -> list[Run]:
    """Return the runs, with each outline replaced by the first of these programs that fits it."""
    by_outline = {program.outline: program for program in reversed(programs)}
    return [_migrated(run, by_outline) for run in runs] if programs else list(runs)


def without_outlines(run: Run) -> Run:
    """Return the run with a digest in place of each outline that is left, since an outline may hold a secret."""
    outlines = map(_stored_outline, filter(is_outlined, run.scenes))
    return _migrated(
        run, {outline: ProgramIdentity(f"program-{outline[:6]}", outline, outline) for outline in outlines}
    )


def _stored_outline(scene: Measurement) -> str:
    parameters = scene.workload.parameters
    return _digest(scene.name, str(parameters["command"]), parameters.get("env", {}))


def new_names(stored: Sequence[Run], migrated: Sequence[Run]) -> dict[str, str]:
    """Return the present names of the programs that `with_programs` renamed, by their stored names."""
    return {
        old.name: new.name
        for old_run, new_run in zip(stored, migrated, strict=True)
        for old, new in zip(old_run.scenes, new_run.scenes, strict=True)
        if old.name != new.name
    }


def renamed(subject: str, new_names: Mapping[str, str]) -> str:
    """Return the present name of a program, or of one of its checks, such as `NAME/picture`."""
    name, slash, check = subject.partition("/")
    return new_names.get(name, name) + slash + check


def _migrated(run: Run, by_outline: Mapping[str, ProgramIdentity]) -> Run:
    for index, scene in enumerate(run.scenes):
        if not (is_outlined(scene) and (program := by_outline.get(_stored_outline(scene)))):
            continue
        parameters = {
            key: value for key, value in scene.workload.parameters.items() if key not in ("command", "env")
        }
        migrated = replace(
            scene,
            name=program.name,
            spec=PROGRAM_PREFIX + program.name,
            workload=replace(
                scene.workload,
                scene=program.name,
                parameters={"command_digest": program.digest, **parameters},
            ),
            environment=scene.environment and _renamed(scene.environment, scene.name, program.name),
            code="",  # it was a digest of another kind
        )
        run = replace(
            run,
            environment=_renamed(run.environment, scene.name, program.name),
            scenes=[*run.scenes[:index], migrated, *run.scenes[index + 1 :]],
        )
    return run


def _renamed(environment: Environment, old_name: str, new_name: str) -> Environment:
    return replace(environment, program=new_name) if environment.program == old_name else environment
