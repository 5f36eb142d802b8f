"""The text that stands for a workload, in a command's list of them and in a stored run.

A program's is `program:` and its name. It holds no command, so it means something only where the user defines one.
"""

from __future__ import annotations

from collections.abc import Sequence

from interop.bench.workloads.scene import pinned
from interop.results import privacy
from interop.results.run import PROGRAM_PREFIX, Run


def is_program(spec: str) -> bool:
    return spec.startswith(PROGRAM_PREFIX)


def scenes_among(specs: Sequence[str]) -> list[str]:
    return [spec for spec in specs if not is_program(spec)]


def specs_in(runs: Sequence[Run]) -> list[str]:
    """Return the workloads of stored runs that can be measured again."""
    return [privacy.restored(scene.spec) for run in runs for scene in run.scenes if scene.spec]


def name_of(spec: str) -> str:
    return spec.removeprefix(PROGRAM_PREFIX) if is_program(spec) else pinned.name_of(spec)
