"""Bringing a store into line with imported files, of which it may hold earlier versions."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.gate.analysis.importing import TABLE, TICK, Imported
from interop.gate.results.logs import Warn
from interop.gate.results.run import Run
from interop.gate.results.store import Store

_Series = tuple[object, str]  # a machine's key and a scene


@dataclass(frozen=True)
class Changes:
    added: list[Run]
    moved: list[Run]  # stored rows, with the times that give them their new places
    set_aside: list[Run]
    kept: list[Run]  # stored rows that their table no longer has


def plan(stored: Sequence[Run], files: Sequence[Imported], removes: bool, warn: Warn) -> Changes:
    """`stored` are oldest first. If it `removes`, a table's earlier rows are set aside wherever it lacks them."""
    before = {run.id: run for run in stored}
    imported_ids = {run.id for file in files for run in file.runs}
    rows_now = {run.id: run for file in files if file.is_table for run in file.runs}
    after = {run.id: _as_now_read(run, rows_now.get(run.id, run)) for run in stored}
    series = _by_series([run for run in after.values() if run.source == TABLE])
    kept: dict[str, Run] = {}
    for file in files:
        if not file.is_table:
            _take_log(after, file, imported_ids, warn)
            continue
        for key, rows in _by_series(file.runs).items():
            old = series.get(key, [])
            gone = _gone(old, rows, imported_ids)
            corrections = _corrections(old, gone, rows, file)
            lacking = {run.id: run for run in gone if run.id not in corrections}
            if removes:
                remaining = [run for run in old if run.id not in lacking]
            else:
                remaining = old
                kept |= lacking
            corrected = [replace(corrections.get(run.id, run), created=run.created) for run in remaining]
            series[key] = _with_rising_times(_merged(corrected, rows))
            for run in old:
                del after[run.id]
            after |= {run.id: run for run in series[key]}

    def is_rewritten(run: Run) -> bool:
        return _meaning(after[run.id]) != _meaning(before[run.id])

    return Changes(
        added=[run for run in after.values() if run.id not in before or is_rewritten(run)],
        moved=[
            run
            for run in after.values()
            if run.id in before and run.created != before[run.id].created and not is_rewritten(run)
        ],
        set_aside=[run for run in stored if run.id not in after or is_rewritten(run)],
        kept=[run for run in kept.values() if run.id in after],
    )


def apply(changes: Changes, store: Store) -> None:
    store.prepare()
    for run in changes.set_aside:
        store.set_aside(run)
    for run in changes.moved:
        store.move_in_time(run, run.created)
    store.add_new(changes.added)


def _take_log(runs: dict[str, Run], file: Imported, imported_ids: Collection[str], warn: Warn) -> None:
    (run,) = file.runs
    for other_id in file.other_ids:
        if other_id in runs and other_id not in imported_ids:
            run = replace(run, created=runs.pop(other_id).created)
    old = runs.setdefault(run.id, run)
    if old.label != run.label:
        warn(
            f"{file.path} has the same frames as the run {old.label!r}, and they count once. Use --label to keep both."
        )
        return
    runs[run.id] = _as_now_read(old, run)


def _meaning(run: Run) -> tuple[object, ...]:
    """Return what a file says beside its numbers. Only a table's columns can move a run to another scene."""
    scenes = [(scene.workload.parameters, scene.notices) for scene in run.scenes]
    names = [scene.name for scene in run.scenes if run.source == TABLE]
    return run.environment.gl_version, scenes, names


def _as_now_read(stored: Run, imported: Run) -> Run:
    """Return the stored run, or the imported one in its place if the same numbers now mean something else."""
    return stored if _meaning(stored) == _meaning(imported) else replace(imported, created=stored.created)


def _by_series(rows: Sequence[Run]) -> dict[_Series, list[Run]]:
    found: dict[_Series, list[Run]] = collections.defaultdict(list)
    for row in rows:
        if len(row.scenes) == 1 and row.scenes[0].summary:
            found[row.machine.key, row.scenes[0].name].append(row)
    return found


def _table_of(row: Run) -> str:
    """Return the name of its table, which is empty if release 1.0.0 stored it."""
    return row.scenes[0].detail


def _fps(row: Run) -> float | None:
    summary = row.scenes[0].summary
    return summary.fps if summary else None


def _gone(old: Sequence[Run], rows: Sequence[Run], imported_ids: Collection[str]) -> list[Run]:
    """Return the missing rows of this table, or of another with which it has a row in common."""
    ids = {row.id for row in rows}
    tables = {"", _table_of(rows[0]), *(_table_of(run) for run in old if run.id in ids)}
    return [run for run in old if run.id not in imported_ids and _table_of(run) in tables]


def _corrections(
    old: Sequence[Run], gone: Sequence[Run], rows: Sequence[Run], file: Imported
) -> dict[str, Run]:
    """Return, by the id of a row that is gone, the new row that it has become.

    That has its label or its FPS, and follows the same unchanged row. With no unchanged row, the table may as
    well hold new measurements of the same labels, unless all its values are there under other labels.
    """
    unchanged = {run.id for run in old} & {row.id for row in rows}
    new = {row.id: row for row in rows if row.id not in unchanged}
    found = {run.id: new.pop(file.other_ids[run.id]) for run in gone if file.other_ids.get(run.id) in new}
    own = {run.id for run in gone if _table_of(run) in ("", _table_of(rows[0]))}
    old_fps = [_fps(run) for run in gone if run.id in own]
    is_relabelled = len(set(old_fps)) > 1 and old_fps == [_fps(row) for row in rows[: len(old_fps)]]
    for trait in (_fps,) if is_relabelled else (lambda run: run.label, _fps):
        candidates = collections.defaultdict[object, collections.deque[str]](collections.deque)
        for anchor, row in _anchored(rows, unchanged):
            if row.id in new:
                candidates[anchor, trait(row)].append(row.id)
        for anchor, run in _anchored(old, unchanged):
            matching = candidates.get((anchor, trait(run)))
            if matching and run.id in own and run.id not in found and (unchanged or is_relabelled):
                found[run.id] = new.pop(matching.popleft())
    return found


def _anchored(rows: Sequence[Run], unchanged: Collection[str]) -> Iterator[tuple[str, Run]]:
    """Yield each row that has changed, with the id of the last one above it that has not."""
    anchor = ""
    for row in rows:
        if row.id in unchanged:
            anchor = row.id
        else:
            yield anchor, row


def _merged(old: Sequence[Run], rows: Sequence[Run]) -> list[Run]:
    """The table's rows take, in its order, the places and times that they had. Other rows stay where they are."""
    stored, ids = {run.id: run for run in old}, {row.id for row in rows}
    waiting = iter(rows)
    merged = []
    for place in old:
        if place.id not in ids:
            merged.append(place)
            continue
        for row in waiting:  # the inserted rows, and then the stored one that follows them
            merged.append(replace(stored.get(row.id, row), created=place.created))
            if row.id in stored:
                break
    return [*merged, *waiting]


def _with_rising_times(rows: Sequence[Run]) -> list[Run]:
    timed = [rows[0]]
    for row in rows[1:]:
        timed.append(replace(row, created=max(row.created, timed[-1].created + TICK)))
    return timed
