"""One zip file with what a driver's maker needs to reproduce a failure."""

from __future__ import annotations

import json
import re
import shlex
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import interop
from interop.demo.scenes import ingredients
from interop.gate.analysis.comparison import Comparison, known_failures
from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria
from interop.gate.report import markdown
from interop.gate.results import documents, variables
from interop.gate.results.run import Run
from interop.system import files

_GUIDE = """
## To reproduce it

With interop {version} installed, and `interop.toml` here edited to name the two drivers on your machine.
Comparing the two files gives the verdict again; comparing the two profiles measures it anew.
A program's command may hold a secret, and is not stored. Put it where COMMAND stands, here or in `interop.toml`.

{commands}

| File | Holds |
|---|---|
| `before*.json`, `after.json` | Each run: environment, checks, raw frame times, stage times and experiments |
| `comparison.json` | The verdict |
| `pictures/` | The frame that each driver drew of each scene that failed |
| `kernels/`, `shaders/`, `scenes/` | The sources of the scenes and the checks that failed |
"""


@dataclass(frozen=True)
class Recipe:
    """How someone else measures a scene or a program again."""

    arguments: Sequence[str]  # of a live `compare`
    selection: Sequence[str] = ()  # the arguments that choose it from two stored runs
    table: str = ""  # for interop.toml
    sources: Mapping[str, Path] = field(default_factory=dict)  # by their places in the archive


def write(
    path: Path,
    comparison: Comparison,
    before: Sequence[Run],
    after: Run,
    recipes: Mapping[str, Recipe],
    criteria: Criteria = DEFAULT_CRITERIA,
) -> None:
    """Write the archive. `recipes` has one for each scene or program that failed."""
    runs = {f"before-{number}" if number else "before": run for number, run in enumerate(reversed(before))}
    runs = {role: variables.published_run(run) for role, run in (runs | {"after": after}).items()}
    with (
        files.replacing(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        guide = _GUIDE.format(
            version=interop.__version__, commands=_commands(comparison, runs, recipes, criteria)
        )
        archive.writestr("README.md", markdown.document(comparison) + guide)
        archive.writestr("comparison.json", documents.encoded(comparison))
        tables = [_profile(role, runs[role]) for role in ("before", "after") if role in runs]
        tables += [recipe.table for recipe in recipes.values() if recipe.table]
        archive.writestr("interop.toml", "\n".join(tables))
        for role, run in runs.items():
            archive.writestr(f"{role}.json", documents.encoded(run))
            for number, measured in enumerate(run.scenes, start=1):
                if measured.picture_png and measured.name in recipes:
                    name = re.sub(r"[^\w=.-]+", "-", measured.name)
                    archive.writestr(f"pictures/{role}/{number}-{name}.png", measured.picture_png)
        for name, file in sorted(_sources(recipes, before, after).items()):
            archive.write(file, name)


def _sources(recipes: Mapping[str, Recipe], before: Sequence[Run], after: Run) -> dict[str, Path]:
    """Return the sources of the scenes that failed, and of the checks that newly fail."""
    found = {name: file for recipe in recipes.values() for name, file in recipe.sources.items()}
    known = known_failures([check for run in before for check in run.checks])
    for check in after.checks:
        if check.failed and check.name not in known:
            found |= ingredients.files_of_check(check.name)
    return found


def _profile(name: str, run: Run) -> str:
    lines = [f"[drivers.{name}.env]"]
    for variable, value in run.environment.variables.items():
        if variables.is_hidden(value):
            lines.append(
                f"# {json.dumps(variable)} was set too. Its value may be a secret, and was not stored."
            )
        else:
            lines.append(f"{json.dumps(variable)} = {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines) + "\n"


def _commands(
    comparison: Comparison, runs: Mapping[str, Run], recipes: Mapping[str, Recipe], criteria: Criteria
) -> str:
    run = runs["after"]
    display, transport = f"--display={run.setup.display}", f"--transport={run.setup.transport}"
    commands = [
        ["doctor", "--driver=after"],
        ["verify", "--driver=after", display, transport, "--archive=checks.zip"],
    ]
    for judged in comparison.scenes:
        name = judged.scene
        earlier = next((role for role in runs if role != "after" and runs[role].scene(name)), None)
        if not (judged.verdict.is_bad and earlier):
            continue
        flags = [f"--threshold={judged.threshold_percent}"] if judged.threshold_percent else []
        flags += _criteria_flags(criteria, name)
        commands.append(["compare", f"{earlier}.json", "after.json", *recipes[name].selection, *flags])
        commands.append(["compare", "before", "after", *recipes[name].arguments, *flags])
    lines = ["    " + shlex.join(["interop", *command]).replace("\n", " ") for command in commands]
    return "\n".join(dict.fromkeys(lines))


def _criteria_flags(criteria: Criteria, scene: str) -> list[str]:
    flags = [f"--limit={metric}={percent:g}" for metric, percent in criteria.limits_percent.items()]
    if criteria.picture_tolerances_percent:
        flags.append(f"--picture-tolerance={criteria.picture_tolerance_percent(scene):g}")
    if criteria.on_changed_picture != DEFAULT_CRITERIA.on_changed_picture:
        flags.append(f"--on-changed-picture={criteria.on_changed_picture}")
    return flags
