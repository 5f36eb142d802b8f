"""From logs and tables to runs, each with an id that follows from its contents, so that it is stored once."""

from __future__ import annotations

import collections
import datetime
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.gate.analysis import frames
from interop.gate.results import logs, store
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Environment, FrameTimes, Machine, Measurement, Run, Sample, Workload
from interop.sharing.checks import Status

TABLE = "table"  # as a run's source
TICK = datetime.timedelta(microseconds=1)  # between the times of runs, which keep their order
_UNNAMED = "imported"


@dataclass(frozen=True)
class Naming(logs.Choice):
    label: str | None = None
    scene: str | None = None
    machine: str | None = None


@dataclass(frozen=True)
class Imported:
    """One file."""

    path: Path
    runs: list[Run]
    # The ids that an earlier import may have made of the same numbers, each with the run's id now.
    other_ids: dict[str, str]
    left_out: str

    @property
    def is_table(self) -> bool:
        return self.runs[0].source == TABLE


def read(paths: Sequence[Path], naming: Naming, warn: logs.Warn) -> list[Imported]:
    """Read the files. The times of the runs keep the order of the files and of their rows."""
    times = _times()
    found = []
    for path in dict.fromkeys(paths):
        content = logs.read(path, naming, warn)
        if isinstance(content, logs.Rows):
            found.append(_of_table(path, content, naming, times, warn))
        else:
            found.append(_of_log(path, content, naming, next(times)))
    return found


def _times() -> Iterator[datetime.datetime]:
    time = store.now()
    while True:
        yield time
        time += TICK


def _id(*parts: object, data: bytes = b"") -> str:
    """Stored runs are known by it, so what goes into it must never change."""
    return hashlib.sha256(repr(parts).encode() + data).hexdigest()[:16]


def _storable(name: str) -> str:
    """A file's name need not be Unicode."""
    return name.encode(errors="replace").decode()


def _of_table(
    path: Path, table: logs.Rows, naming: Naming, times: Iterator[datetime.datetime], warn: logs.Warn
) -> Imported:
    """A row's id does not depend on the others, so a table that has grown adds only its new rows."""
    if naming.label:
        raise UsageError(f"{path} is a table, whose rows have their own labels. Leave out --label.")
    with_scenes = sum(1 for row in table.rows if row.scene)
    if naming.scene and with_scenes:
        which = f"{with_scenes:,} of its {len(table.rows):,} rows"
        warn(f"{path} has a scene column, so --scene does not apply to {which}.")
    machine = Machine("", 0, name=naming.machine or _UNNAMED)
    seen, seen_as_written = collections.Counter[object](), collections.Counter[object]()
    runs, other_ids = [], {}
    for row in table.rows:
        # The id leaves out the columns of the workload, so a row stays one run however those are read.
        given = row.scene or naming.scene
        whose = naming.machine, given or _storable(path.stem), row.label
        key, key_as_written = (*whose, row.fps), (*whose, row.as_written)
        names = [*filter(None, [given]), *row.work.names] or [_storable(path.stem)]
        scene = ", ".join([*names, *row.work.variant])
        seen[key] += 1
        seen_as_written[key_as_written] += 1
        measured = Measurement(
            scene,
            "",
            Workload(scene, row.work.settings),
            Status.SKIP,
            notices=[Notice.CAPPED] if row.work.is_capped else [],
            detail=f"a row of {_storable(path.name)}",
            summary=FrameTimes(row.fps),
            samples=[Sample(1, 1 / row.fps)],
        )
        run = Run(
            id=_id(key, seen[key]),
            created=next(times),
            label=row.label,
            machine=machine,
            source=TABLE,
            scenes=[measured],
        )
        runs.append(run)
        if row.fps != row.as_written:  # a time, which was taken for FPS while its unit was not known
            other_ids[_id(key_as_written, seen_as_written[key_as_written])] = run.id
    return Imported(path, runs, other_ids, table.left_out)


def _of_log(path: Path, log: logs.Log, naming: Naming, created: datetime.datetime) -> Imported:
    scene, seconds = naming.scene or log.scene or _UNNAMED, float(log.frame_ms.sum()) / 1000
    sample = Sample(
        len(log.frame_ms), seconds, memory_bytes=log.memory_bytes, frame_ms=log.frame_ms.round(6).tolist()
    )
    notices = {Notice.SAMPLED: log.sampled, Notice.CAPPED: log.is_capped}
    measured = Measurement(
        _storable(scene),
        "",
        Workload(_storable(scene), log.settings),
        Status.SKIP,
        notices=[notice for notice, holds in notices.items() if holds],
        summary=FrameTimes(sample.frames / seconds) if log.sampled else frames.summary([sample]),
        samples=[sample],
    )
    gpu = re.sub(r"\s*\((?!R\)|TM\)).*\)$", "", log.gpu)  # Mesa adds its own versions in brackets
    default_name = "" if log.cpu or gpu else _UNNAMED
    own_id, *other_ids = (
        _id(naming.label, naming.scene, naming.machine, data=frame_ms.tobytes())
        for frame_ms in (log.frame_ms, *log.other_readings)
    )
    run = Run(
        id=own_id,
        created=created,
        label=naming.label or _storable(path.stem),
        machine=Machine(log.cpu, 0, (gpu,) if gpu else (), naming.machine or default_name),
        source=log.tool,
        environment=Environment(gl_renderer=log.gpu, gl_version=log.driver),
        scenes=[measured],
    )
    return Imported(
        path, [run], {other_id: own_id for other_id in other_ids if other_id != own_id}, log.left_out
    )
