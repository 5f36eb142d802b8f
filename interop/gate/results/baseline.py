"""A baseline file: the accepted runs of each machine, made to be committed."""

import hashlib
import os
import tempfile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from interop.gate.results import documents, frames, kept_captures, migrations, pictures, variables
from interop.gate.results.run import Machine, Measurement, Run

DEFAULT = Path("interop-baseline.json")


class _Baseline(Struct, frozen=True, kw_only=True):
    format: str = "interop-baseline"
    version: int = 1
    runs: list[Run]


def read(path: Path) -> list[Run]:
    """Return the runs of every machine, oldest first. A machine has each scene in one run only."""
    if not path.exists():
        return []
    return [migrations.upgraded(run) for run in documents.read(path, _Baseline, "interop-baseline").runs]


def of_machine(path: Path, machine: Machine) -> list[Run]:
    return [run for run in read(path) if run.machine.key == machine.key]


def accept(path: Path, run: Run) -> None:
    """Add the run, in place of this machine's earlier measurements of the same scenes."""
    import filelock

    compact = replace(run, scenes=[_compact(scene) for scene in run.scenes])
    # pytest's workers accept at the same time. The lock is not beside the file, where it would be committed.
    lock = Path(tempfile.gettempdir(), f"interop-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.lock")
    with filelock.FileLock(lock, mode=0o666):
        kept = [
            _without_scenes_of(old, run) if old.machine.key == run.machine.key else old for old in read(path)
        ]
        kept = [variables.with_published_variables(old) for old in kept if old.scenes]
        documents.write(path, _Baseline(runs=[*kept, compact]))
    if any(scene.kernels for scene in run.scenes):
        kept_captures.hold_for(path)


def _without_scenes_of(old: Run, new: Run) -> Run:
    (old,) = migrations.with_programs([old], migrations.programs_in([new]))
    return replace(old, scenes=[scene for scene in old.scenes if not new.scene(scene.name)])


def _compact(measurement: Measurement) -> Measurement:
    """Return the measurement without its raw frame times and full pictures, which stay in the store."""
    return replace(
        measurement,
        samples=list(map(frames.only_slowest, measurement.samples)),
        pictures=list(map(pictures.for_baseline, measurement.pictures)),
        phases=list(map(_compact, measurement.phases)),
    )
