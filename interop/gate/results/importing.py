"""Turning logs and tables into runs. A run's id follows from its contents, so that it is stored only once."""

import collections
import datetime
import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.errors import UsageError
from interop.gate.results import frames, logs
from interop.gate.results.logs.fps_table import FpsTable
from interop.gate.results.logs.frames import FrameLog, ImportOptions, Warn, is_possible
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Environment, FrameTimes, Machine, Measurement, Run, Sample, Workload
from interop.gate.results.store import now
from interop.sharing.checks import Status

TABLE = "table"  # as a run's source
TICK = datetime.timedelta(microseconds=1)  # between the times of runs, which keep their order
_UNNAMED = "imported"


@dataclass(frozen=True)
class ImportedFile:
    path: Path
    runs: list[Run]
    # The ids that the same numbers have when they are read otherwise: with no unit, or from another swap chain.
    other_ids: set[str]
    left_out: str

    @property
    def is_table(self) -> bool:
        return self.runs[0].source == TABLE


def read(paths: Sequence[Path], options: ImportOptions, warn: Warn) -> list[ImportedFile]:
    """Read the files. The times of the runs keep the order of the files and of their rows."""
    start = now()
    times = (start + count * TICK for count in itertools.count())
    files = []
    for path in dict.fromkeys(paths):
        content = logs.read(path, options, warn)
        if isinstance(content, FpsTable):
            files.append(_from_table(path, content, options, times, warn))
        else:
            files.append(_from_log(path, content, options, next(times)))
    return files


def _run_id(*parts: object, data: bytes = b"") -> str:
    """Return the id by which a stored run is found again, so what goes into it must never change."""
    return hashlib.sha256(repr(parts).encode() + data).hexdigest()[:16]


def _as_unicode(file_name: str) -> str:
    return file_name.encode(errors="replace").decode()


def _from_table(
    path: Path, table: FpsTable, options: ImportOptions, times: Iterator[datetime.datetime], warn: Warn
) -> ImportedFile:
    if options.label:
        raise UsageError(f"{path} is a table, whose rows have their own labels. Leave out --label.")
    if options.scene and (count := sum(1 for row in table.rows if row.scene)):
        warn(
            f"{path} has a scene column, so --scene does not apply to {count:,} of its {len(table.rows):,} rows."
        )
    stem, repeats = _as_unicode(path.stem), collections.Counter[object]()
    runs, other_ids = [], set()
    for row in table.rows:
        # A row's id depends neither on the other rows nor on the workload's columns, which can be read in many ways.
        given_scene = row.scene or options.scene
        key = options.machine, given_scene or stem, row.label
        repeats[key, row.fps] += 1
        other_ids.add(_run_id((*key, row.value), repeats[key, row.fps]))
        names = [*filter(None, [given_scene]), *row.workload.names] or [stem]
        scene = ", ".join([*names, *row.workload.variant])
        measurement = Measurement(
            name=scene,
            spec="",
            workload=Workload(scene, row.workload.settings),
            status=Status.SKIP,
            notices=[Notice.CAPPED] if row.workload.is_capped else [],
            summary=FrameTimes(row.fps),
            samples=[Sample(1, 1 / row.fps)],
        )
        run = Run(
            id=_run_id((*key, row.fps), repeats[key, row.fps]),
            created=next(times),
            label=row.label,
            machine=Machine("", 0, name=options.machine or _UNNAMED),
            source=TABLE,
            source_file=_as_unicode(path.name),
            scenes=[measurement],
        )
        runs.append(run)
    return ImportedFile(path, runs, other_ids, table.left_out)


def _from_log(path: Path, log: FrameLog, options: ImportOptions, created: datetime.datetime) -> ImportedFile:
    scene, seconds = _as_unicode(options.scene or log.program or _UNNAMED), float(log.frame_ms.sum()) / 1000
    frame_ms = log.frame_ms.round(6).tolist()
    sample = Sample(len(frame_ms), seconds, memory_bytes=log.peak_memory_bytes, frame_ms=frame_ms)
    notices = {Notice.SAMPLED: log.is_sampled, Notice.CAPPED: log.is_capped}
    measurement = Measurement(
        name=scene,
        spec="",
        workload=Workload(scene, log.settings),
        status=Status.SKIP,
        notices=[notice for notice, applies in notices.items() if applies],
        summary=FrameTimes(sample.frames / seconds) if log.is_sampled else frames.summary([sample]),
        samples=[sample],
    )
    gpu = re.sub(r"\s*\((?!R\)|TM\)).*\)$", "", log.gpu)  # Mesa adds its own versions in brackets
    default_name = "" if log.cpu or gpu else _UNNAMED
    key = options.label, options.scene, options.machine
    run = Run(
        id=_run_id(*key, data=log.frame_ms.tobytes()),
        created=created,
        label=options.label or _as_unicode(path.stem),
        machine=Machine(log.cpu, 0, (gpu,) if gpu else (), options.machine or default_name),
        source=log.tool,
        environment=Environment(gl_renderer=log.gpu, gl_version=log.driver),
        scenes=[measurement],
    )
    other_ids = {_run_id(*key, data=ms[is_possible(ms)].tobytes()) for ms in log.swap_chains_ms}
    return ImportedFile(path, [run], other_ids, log.left_out)
