"""The text that stands for a workload, in a command's list of them and in a stored run.

A program's is `program:` and its name. It holds no command, so it means something only where the user defines one.
"""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from interop.demo.scenes import specs as scene_specs
from interop.gate.results import privacy
from interop.gate.results.run import PROGRAM_PREFIX, Run
from interop.gate.targets.scene import pinned
from interop.system import files

_SOURCES = (".py", ".cl", ".glsl")  # a change in these is what a user wants judged


def is_program(spec: str) -> bool:
    return spec.startswith(PROGRAM_PREFIX)


def scenes_among(specs: Sequence[str]) -> list[str]:
    return [spec for spec in specs if not is_program(spec)]


def specs_in(runs: Sequence[Run]) -> list[str]:
    """Return the workloads of stored runs that can be measured again."""
    return [privacy.restored(scene.spec) for run in runs for scene in run.scenes if scene.spec]


@functools.cache
def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def inputs_of(spec: str) -> str:
    """Return the digests of the data files that a scene's settings name. Its name holds none of their folders."""
    if not spec or is_program(spec):
        return ""
    paths = [files.expanded(value) for _, value in sorted(scene_specs.parse(spec).settings)]
    data = filter(os.path.isfile, paths)  # pathlib's would raise on a value that is too long for a path
    return " ".join(digest_of_file(path) for path in data if path.suffix not in _SOURCES)


def name_of(spec: str) -> str:
    return spec.removeprefix(PROGRAM_PREFIX) if is_program(spec) else pinned.name_of(spec)
