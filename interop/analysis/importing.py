"""From logs and tables to runs, each with an id that follows from its contents, so that it is stored once."""

from __future__ import annotations

import collections
import datetime
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from interop.analysis import frames
from interop.errors import UsageError
from interop.results import logs, store
from interop.results.run import Environment, FrameTimes, Machine, Measurement, Run, Sample, Workload

_UNNAMED = "imported"


@dataclass(frozen=True)
class Naming:
    label: str | None = None
    scene: str | None = None
    machine: str | None = None
    process: str | None = None


def runs_of(paths: Sequence[Path], naming: Naming, warn: logs.Warn) -> list[Run]:
    """In the order of the files and their rows, which their times keep."""
    found: dict[str, Run] = {}
    start = store.now()
    for path in paths:
        read = logs.read(path, naming.process, warn)
        stem = path.stem.encode(errors="replace").decode()
        for run in (
            _of_table(path, stem, read, naming)
            if isinstance(read, logs.Rows)
            else [_of_log(stem, read, naming)]
        ):
            found.setdefault(
                run.id, replace(run, created=start + datetime.timedelta(microseconds=len(found)))
            )
    return list(found.values())


def outdated(stored: Sequence[Run], imported: Sequence[Run]) -> list[Run]:
    """Rows that an earlier import of these tables had, and this one has not."""
    ids, tables = {run.id for run in imported}, {(run.machine, run.scenes[0].name) for run in imported}
    return [
        run
        for run in stored
        if run.source == "table"
        and run.id not in ids
        and any((run.machine, each.name) in tables for each in run.scenes)
    ]


def _id(*parts: object, data: bytes = b"") -> str:
    return hashlib.sha256(repr(parts).encode() + data).hexdigest()[:16]


def _of_table(path: Path, stem: str, rows: logs.Rows, naming: Naming) -> Iterator[Run]:
    """A row's id does not depend on the others, so a table that has grown adds only its new rows."""
    if naming.label:
        raise UsageError(f"{path} is a table, whose rows have their own labels. Leave out --label.")
    machine, seen = Machine("", 0, name=naming.machine or _UNNAMED), collections.Counter[object]()
    for label, fps, own_scene in zip(rows.labels, rows.fps, rows.scenes, strict=True):
        scene = own_scene or naming.scene or stem
        seen[row := (naming.machine, scene, label, fps)] += 1
        measured = Measurement(
            scene, "", Workload(scene), "skip", summary=FrameTimes(fps), samples=[Sample(1, 1 / fps)]
        )
        yield Run(
            id=_id(row, seen[row]),
            created=store.now(),
            label=label,
            machine=machine,
            source="table",
            scenes=[measured],
        )


def _of_log(stem: str, log: logs.Log, naming: Naming) -> Run:
    scene, seconds = naming.scene or log.scene or _UNNAMED, float(log.frame_ms.sum()) / 1000
    sample = Sample(len(log.frame_ms), seconds, frame_ms=log.frame_ms.round(6).tolist())
    summary = FrameTimes(sample.frames / seconds) if log.sampled else frames.summary([sample])
    gpu = re.sub(r"\s*\((?!R\)|TM\)).*\)$", "", log.gpu)  # Mesa adds its own versions in brackets
    known = bool(log.cpu or gpu)
    return Run(
        id=_id(naming.label, naming.scene, naming.machine, data=log.frame_ms.tobytes()),
        created=store.now(),
        label=naming.label or stem,
        machine=Machine(log.cpu, 0, (gpu,) if gpu else (), naming.machine or ("" if known else _UNNAMED)),
        source=log.tool,
        environment=Environment(gl_renderer=log.gpu, gl_version=log.driver),
        scenes=[
            Measurement(
                scene,
                "",
                Workload(scene),
                "skip",
                notices=["sampled"] * log.sampled,
                summary=summary,
                samples=[sample],
            )
        ],
    )
