"""One zip file with what a driver's maker needs to reproduce a failure."""

from __future__ import annotations

import contextlib
import json
import re
import shlex
import stat
import tempfile
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import interop
from interop.demo.scenes import ingredients
from interop.demo.scenes.specs import BUILT_IN
from interop.gate.analysis.comparison import Comparison, known_failures
from interop.gate.analysis.criteria import DEFAULT_CRITERIA, Criteria
from interop.gate.report import markdown
from interop.gate.report.masking import Mask
from interop.gate.results import documents, variables
from interop.gate.results.run import Run

_GUIDE = """
## To measure it again

With interop {version} installed, and `interop.toml` here edited to name the two drivers on your machine.
Comparing the two files gives the verdict again; comparing the two profiles measures it anew.
A program's command may hold a secret, and is not stored. Put it where COMMAND stands, here or in `interop.toml`.

{commands}

| File | Holds |
|---|---|
| `bug-report.md` | A draft for the driver's maintainers, with the drivers' packages |
| `reproduce*/` | The culprit alone, if there is one: a kernel's launch with its compiled code, or a trace |
| `before*.json`, `after.json` | Each run: environment, checks, raw frame times, stage times and experiments |
| `comparison.json` | The verdict |
| `pictures/` | The frame that each driver drew of each scene that failed |
| `kernels/`, `shaders/`, `scenes/` | The sources of the scenes and the checks that failed |

Each folder of the sender's has been replaced by a numbered one, such as `/folder1`.
"""


@dataclass(frozen=True)
class Recipe:
    """How someone else measures a scene or a program again."""

    arguments: Sequence[str]  # of a live `compare`
    selection: Sequence[str] = ()  # the arguments that choose it from two stored runs
    table: str = ""  # for interop.toml
    sources: Mapping[str, Path] = field(default_factory=dict)  # by their places in the archive


@dataclass
class Archive:
    """A zip file that is being written. It is whole after each addition, so it can be unpacked and tried."""

    path: Path
    mask: Mask
    users_files: dict[str, list[str]] = field(default_factory=dict)  # by what they hold

    def add(self, name: str, content: bytes, *, is_executable: bool = False) -> None:
        """Add a file without the user's folders and secrets."""
        self.add_unmasked(name, self.mask.content(content), is_executable=is_executable)

    def add_unmasked(self, name: str, content: bytes, *, is_executable: bool = False) -> None:
        entry = zipfile.ZipInfo(name, time.localtime()[:6])
        entry.external_attr = (stat.S_IFREG | (0o755 if is_executable else 0o644)) << 16
        with zipfile.ZipFile(self.path, "a") as archive:
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)

    def declare(self, what: str, name: str) -> None:
        """Note that a file holds something of the user's."""
        if name not in (names := self.users_files.setdefault(what, [])):
            names.append(name)

    @property
    def users_files_listed(self) -> list[str]:
        return [f"{what}: {', '.join(names)}" for what, names in self.users_files.items()]

    @contextlib.contextmanager
    def unpacked(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="interop-") as folder, zipfile.ZipFile(self.path) as archive:
            archive.extractall(folder)
            yield Path(folder)


def add_measurements(
    archive: Archive,
    comparison: Comparison,
    before: Sequence[Run],
    after: Run,
    recipes: Mapping[str, Recipe],
    criteria: Criteria,
) -> None:
    """Add the runs, the verdict, the sources and last the guide. `recipes` has one for each scene that failed."""
    runs = {f"before-{number}" if number else "before": run for number, run in enumerate(reversed(before))}
    runs = {role: variables.published_run(run) for role, run in (runs | {"after": after}).items()}
    runs, comparison = archive.mask.record(runs), archive.mask.record(comparison)
    archive.add_unmasked("comparison.json", documents.encoded(comparison))
    tables = [_profile(role, runs[role]) for role in ("before", "after") if role in runs]
    tables += [recipe.table for recipe in recipes.values() if recipe.table]
    archive.add_unmasked("interop.toml", "\n".join(tables).encode())
    for role, run in runs.items():
        _add_run(archive, role, run, recipes)
    for name, file in sorted(_sources(recipes, before, after).items()):
        archive.add(name, file.read_bytes())
        if name.startswith("scenes/"):
            archive.declare("source", name)

    commands = _commands(comparison, runs, recipes, criteria)
    guide = markdown.document(comparison) + _GUIDE.format(version=interop.__version__, commands=commands)
    if listed := archive.users_files_listed:
        guide += "\n## The sender's source and data\n\n"
        guide += "".join(f"- {markdown.text(line)}\n" for line in listed)
    archive.add_unmasked("README.md", guide.encode())


def _add_run(archive: Archive, role: str, run: Run, failed: Mapping[str, Recipe]) -> None:
    archive.add_unmasked(f"{role}.json", documents.encoded(run))
    for number, measured in enumerate(run.scenes, start=1):
        pictures = [f"{role}.json"] if measured.pictures or measured.picture_png else []
        if measured.picture_png and measured.name in failed:
            name = re.sub(r"[^\w=.-]+", "-", measured.name)
            pictures.append(f"pictures/{role}/{number}-{name}.png")
            archive.add_unmasked(pictures[-1], measured.picture_png)
        if measured.workload.scene not in BUILT_IN:
            for name in pictures:
                archive.declare("pictures", name)
            if any(part.source for phase in measured.all_phases for part in phase.parts):
                archive.declare("shaders", f"{role}.json")
                archive.declare("shaders", "comparison.json")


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
