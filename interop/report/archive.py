"""One zip file with what a driver's maker needs to reproduce a failure."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import interop
from interop.analysis.comparison import Comparison, known_failures
from interop.errors import UsageError
from interop.report import markdown
from interop.results import documents
from interop.results.run import Run
from interop.scenes import ingredients, specs
from interop.system import files

_GUIDE = """
## To reproduce it

With interop {version} installed, and `interop.toml` here edited to name the two drivers on your machine.
Comparing the two files gives the verdict again; comparing the two profiles measures it anew.

{commands}

| File | Holds |
|---|---|
| `before*.json`, `after.json` | Each run: environment, checks, raw frame times, stage times and experiments |
| `comparison.json` | The verdict |
| `pictures/` | The frame that each driver drew of each scene that failed |
| `kernels/`, `shaders/`, `scenes/` | The sources of the scenes and the checks that failed |
"""


def write(path: Path, comparison: Comparison, before: Sequence[Run], after: Run) -> None:
    passed = {each.scene for each in comparison.scenes if not each.verdict.is_bad}
    runs = {f"before-{number}" if number else "before": run for number, run in enumerate(reversed(before))}
    runs["after"] = after
    with (
        files.replacing(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        guide = _GUIDE.format(version=interop.__version__, commands=_commands(comparison, runs))
        archive.writestr("README.md", markdown.document(comparison) + guide)
        archive.writestr("comparison.json", documents.encoded(comparison))
        archive.writestr(
            "interop.toml",
            "\n".join(_profile(role, runs[role]) for role in ("before", "after") if role in runs),
        )
        for role, run in runs.items():
            archive.writestr(f"{role}.json", documents.encoded(run))
            for number, each in enumerate(run.scenes, start=1):
                if each.picture_png and each.name not in passed:
                    name = re.sub(r"[^\w=.-]+", "-", each.name)
                    archive.writestr(f"pictures/{role}/{number}-{name}.png", each.picture_png)
        for name, file in sorted(_sources(comparison, before, after).items()):
            archive.write(file, name)


def _sources(comparison: Comparison, before: Sequence[Run], after: Run) -> dict[str, Path]:
    """Of the scenes that failed, and of the checks that newly fail."""
    found: dict[str, Path] = {}
    failed = {each.scene for each in comparison.scenes if each.verdict.is_bad}
    for each in after.scenes:
        if each.name in failed and not each.environment:  # only a program has its own
            with contextlib.suppress(UsageError):  # it is not a scene
                scene = specs.parse(each.spec)
                found |= ingredients.files_of(scene if scene.script else specs.parse(each.workload.scene))
    known = known_failures([check for run in before for check in run.checks])
    for check in after.checks:
        if check.failed and check.name not in known:
            found |= ingredients.files_of_check(check.name)
    return found


def _profile(name: str, run: Run) -> str:
    variables = "".join(
        f"{json.dumps(key)} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in run.environment.variables.items()
    )
    return f"[drivers.{name}.env]\n{variables}"


def _commands(comparison: Comparison, runs: Mapping[str, Run]) -> str:
    run = runs["after"]
    setup = [f"--display={run.setup.display}", f"--transport={run.setup.transport}"]
    commands = [["doctor", "--driver=after"], ["verify", "--driver=after", *setup, "--archive=checks.zip"]]
    for each in comparison.scenes:
        measured = run.scene(each.scene)
        earlier = next((name for name in runs if runs[name].scene(each.scene)), "after")
        if not (each.verdict.is_bad and measured and earlier != "after"):
            continue
        threshold = [f"--threshold={each.threshold_percent}"] if each.threshold_percent else []
        workload, sizes = measured.workload, []
        if all(workload.size):
            sizes = ["--size={}x{}".format(*workload.size), f"--frames={workload.lap_frames}"]
        spec = f"scenes/{each.scene}" if ".py" in each.scene else each.scene
        commands.append(["compare", f"{earlier}.json", "after.json", f"--scene={each.scene}", *threshold])
        named = (
            f"--program={workload.parameters.get('command')}" if measured.environment else f"--scene={spec}"
        )
        commands.append(["compare", "before", "after", named, *setup, *sizes, *threshold])
    return "\n".join("    " + shlex.join(["interop", *each]).replace("\n", " ") for each in commands)
