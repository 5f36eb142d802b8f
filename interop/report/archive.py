"""One zip file with what a driver's maker needs to reproduce a failure."""

from __future__ import annotations

import importlib.util
import json
import re
import shlex
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import interop
from interop.analysis.comparison import Comparison
from interop.errors import InteropError
from interop.report import markdown
from interop.results import documents
from interop.results.run import Run
from interop.system import files, sources

_GUIDE = """
## To reproduce it

With interop {version} installed, and `interop.toml` here edited to name the two drivers on your machine.
Comparing the two files gives the verdict again; comparing the two profiles measures it anew.

{commands}

| File | Holds |
|---|---|
| `before*.json`, `after.json` | Each run: environment, checks, raw frame times, stage times and experiments |
| `comparison.json` | The verdict |
| `pictures/` | The frame that each driver drew |
| `kernels/`, `shaders/`, `scenes/` | The sources that ran |
"""


def write(
    path: Path, comparison: Comparison, before: Sequence[Run], after: Run, scripts: Sequence[Path]
) -> None:
    """`scripts` are the user's scenes. They go in with the kernels and shaders that they name, and nothing else."""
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
                if each.picture_png:
                    name = re.sub(r"[^\w=.-]+", "-", each.name)
                    archive.writestr(f"pictures/{role}/{number}-{name}.png", each.picture_png)
        for folder in (sources.kernel("any").parent, sources.shader("any").parent):
            for file in sorted(folder.rglob("*.*")):
                archive.write(file, file.relative_to(folder.parent))
        folders = {
            file: script.parent for script in map(Path.resolve, scripts) for file in _sources_of(script)
        }
        for file, folder in folders.items():
            inside = file.relative_to(folder) if file.is_relative_to(folder) else file.name
            archive.write(file, Path("scenes", inside))


def _sources_of(script: Path) -> list[Path]:
    found = [script]
    for name in re.findall(
        r"""["']([^"'\n]*\.(?:cl|glsl))["']""", importlib.util.decode_source(script.read_bytes())
    ):
        try:
            file = script.with_suffix(name) if name in (".cl", ".glsl") else script.parent / name
            found += sources.read(file, lambda *_: "").files
        except InteropError:
            continue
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
    commands = [["doctor", "--driver=after"], ["verify", "--driver=after", *setup]]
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
