"""Storing imported files, in the place of what an earlier import of them stored.

A table is applied to its stored rows as a diff. A row that changed in place is set aside for the new one.
A row that is simply gone is kept, since a table may hold only the newest results.
"""

import collections
import difflib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.gate.results.importing import TABLE, TICK, ImportedFile
from interop.gate.results.logs.frames import Warn
from interop.gate.results.run import Run
from interop.gate.results.store import Store


@dataclass(frozen=True)
class Changes:
    imported: list[Run]  # each once, though it may be in several files
    new_ids: set[str]  # of those that were not stored yet, or not as they are now read
    set_aside: list[Run]
    kept: list[Run]  # stored rows that their table no longer has


def add_to_store(store: Store, files: Sequence[ImportedFile], drop_missing: bool) -> Changes:
    """Store the files' runs. With `drop_missing`, every stored row that its table lacks is set aside."""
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
        rows = _merge(stored, file, missing, drop_missing)
        for run in stored:
            del after[run.id]
        after |= {run.id: run for run in rows}
        kept |= missing

    unchanged = {
        run.id for run in after.values() if run.id in before and _details(run) == _details(before[run.id])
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


def _details(run: Run) -> tuple[object, ...]:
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
    """Return the rows of all tables in their new order, with rising times."""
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
            merged[index] = replace(merged[index], created=merged[index - 1].created + TICK)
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
