"""Storing logs and tables as runs. A run's id follows from its contents, so that it is stored only once."""

import collections
import datetime
import difflib
import hashlib
import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from interop.errors import UsageError
from interop.gate.results import frames, logs
from interop.gate.results.logs.fps_table import FpsTable
from interop.gate.results.logs.frames import FrameLog, ImportOptions, Warn, is_possible
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Environment, FrameTimes, Machine, Measurement, Run, Sample, Workload
from interop.gate.results.store import Store, now
from interop.sharing.checks import Status

TABLE = "table"  # as a run's source
_TICK = datetime.timedelta(microseconds=1)  # between the times of runs, which keep their order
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


@dataclass(frozen=True)
class Changes:
    imported: list[Run]  # each once, though it may be in several files
    new_ids: set[str]  # of those that were not stored yet, or not as they are now read
    set_aside: list[Run]
    kept: list[Run]  # stored rows that their table no longer has


def read(paths: Sequence[Path], options: ImportOptions, warn: Warn) -> list[ImportedFile]:
    """Read the files. The times of the runs keep the order of the files and of their rows."""
    start = now()
    times = (start + count * _TICK for count in itertools.count())
    files = []
    for path in dict.fromkeys(paths):
        content = logs.read(path, options, warn)
        if isinstance(content, FpsTable):
            files.append(_from_table(path, content, options, times, warn))
        else:
            files.append(_from_log(path, content, options, next(times)))
    if options.replace and not any(file.is_table for file in files):
        warn("--replace applies only to tables, and none is given.")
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


def add_to_store(store: Store, files: Sequence[ImportedFile], options: ImportOptions) -> Changes:
    """Store the files' runs in the place of what an earlier import of the same files stored."""
    before = {run.id: run for run in store.runs()}
    after = dict(before)
    imported: dict[str, Run] = {}
    for run in (run for file in files for run in file.runs):
        imported.setdefault(run.id, run)
    kept: dict[str, Run] = {}
    for file in files:
        if not file.is_table:
            _update_log(after, file, imported.keys(), store.warn)
            continue
        stored = [run for run in after.values() if run.source == TABLE and run.scenes]
        missing = _missing_rows(stored, file, imported.keys())
        rows = _merge(stored, file, missing, options.replace)
        for run in stored:
            del after[run.id]
        after |= {run.id: run for run in rows}
        kept |= missing

    unchanged = {
        run.id for run in after.values() if run.id in before and _meaning(run) == _meaning(before[run.id])
    }
    store.prepare()
    for run in before.values():
        if run.id not in unchanged:
            store.set_aside(run)
        elif after[run.id].created != run.created:
            store.move_in_time(run, after[run.id].created)
    store.add_new([run for run in after.values() if run.id not in unchanged])
    return Changes(
        list(imported.values()),
        new_ids=after.keys() - unchanged,
        set_aside=[run for run in before.values() if run.id not in unchanged],
        kept=[run for run in kept.values() if run.id in after],
    )


def _meaning(run: Run) -> tuple[object, ...]:
    """Return what a file says of a run beyond its id. Only a table's columns can move a run to another scene."""
    scenes = [(scene.workload.parameters, scene.notices) for scene in run.scenes]
    names = [scene.name for scene in run.scenes if run.source == TABLE]
    return run.environment.gl_version, scenes, names


def _update_log(runs: dict[str, Run], file: ImportedFile, imported_ids: Collection[str], warn: Warn) -> None:
    (run,) = file.runs
    for other_id in (file.other_ids & runs.keys()).difference(imported_ids):
        run = replace(run, created=runs.pop(other_id).created)
    stored = runs.get(run.id, run)
    if stored.label == run.label:
        runs[run.id] = replace(run, created=stored.created)
    else:
        warn(
            f"{file.path} has the same frames as the run {stored.label!r}, and they count once. "
            "Use --label to keep both."
        )


def _missing_rows(stored: Sequence[Run], file: ImportedFile, imported_ids: Collection[str]) -> dict[str, Run]:
    """Return, by their ids, the stored rows that came from this table and are no longer in it.

    A table is known by its machine, scene and file name, or by a row in common. Release 1.0.0 stored no file name.
    """
    ids = {run.id for run in file.runs}
    known = [*file.runs, *(run for run in stored if run.id in ids)]
    tables = {(run.machine.key, run.scenes[0].name, name) for run in known for name in (run.source_file, "")}
    return {
        run.id: run
        for run in stored
        if run.id not in imported_ids and (run.machine.key, run.scenes[0].name, run.source_file) in tables
    }


def _correctable(stored: Sequence[Run], file: ImportedFile, missing: Collection[Run]) -> set[str]:
    """Return the ids of the missing rows that an edit may have changed.

    Where no row of a scene is the same, the table may as well hold new measurements under the same labels.
    """
    own = [run for run in missing if run.source_file in ("", file.runs[0].source_file)]
    old_fps, new_fps = list(map(_fps, own)), list(map(_fps, file.runs))
    is_relabelled = len(set(old_fps)) > 1 and old_fps == new_fps[: len(old_fps)]
    ids = file.other_ids.union(run.id for run in file.runs)
    edited_scenes = {run.scenes[0].name for run in stored if run.id in ids}
    return {run.id for run in own if is_relabelled or run.scenes[0].name in edited_scenes}


def _merge(stored: list[Run], file: ImportedFile, missing: dict[str, Run], drop_missing: bool) -> list[Run]:
    """Apply the table to the stored rows as a diff. A row that changed in place is replaced, and others stay."""
    stored_ids, ids = [run.id for run in stored], [run.id for run in file.runs]
    not_in_table, not_stored = set(stored_ids) - set(ids), set(ids) - set(stored_ids)
    correctable = _correctable(stored, file, missing.values())
    diff = difflib.SequenceMatcher(None, stored_ids, ids, autojunk=False)
    merged: list[Run] = []
    for tag, old_start, old_end, new_start, new_end in diff.get_opcodes():
        old, new = stored[old_start:old_end], file.runs[new_start:new_end]
        if tag == "equal":
            merged += [replace(row, created=run.created) for run, row in zip(old, new, strict=True)]
            continue
        corrected = _corrected(
            [run for run in old if run.id in correctable], [row for row in new if row.id in not_stored]
        )
        obsolete = missing if drop_missing else corrected
        position = next((index for index, run in enumerate(old) if run.id in obsolete), len(old))
        if old_start + position < len(stored):  # a row's time stands only for its place
            new = [replace(row, created=stored[old_start + position].created) for row in new]
        merged += [run for run in old[:position] if run.id in not_in_table]
        merged += new
        merged += [run for run in old[position:] if run.id in not_in_table and run.id not in obsolete]
    for index in range(1, len(merged)):
        if merged[index].created <= merged[index - 1].created:
            merged[index] = replace(merged[index], created=merged[index - 1].created + _TICK)
    return merged


def _corrected(old: Sequence[Run], new: Sequence[Run]) -> set[str]:
    """Return the ids of the old rows whose label or FPS a new row has. Each new row counts once for either."""

    def label_and_fps(row: Run) -> list[object]:
        return [(row.scenes[0].name, row.label), (row.scenes[0].name, _fps(row))]

    unmatched = collections.Counter(key for row in new for key in label_and_fps(row))
    ids = set()
    for run in reversed(old):
        if any(unmatched[key] > 0 for key in label_and_fps(run)):
            unmatched.subtract(label_and_fps(run))
            ids.add(run.id)
    return ids


def _fps(row: Run) -> float:
    summary = row.scenes[0].summary
    return summary.fps if summary else 0
