"""The store: a folder of run files, each written once under a name of its own, so merging is copying."""

from __future__ import annotations

import contextlib
import datetime
import enum
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.results import documents, migrations, slim
from interop.gate.results.documents import Document
from interop.gate.results.run import Machine, Run
from interop.system import files

_RUN = "interop-run"
_SET_ASIDE = ".replaced"


class ChangeKind(enum.StrEnum):
    DROP = "drop"
    RISE = "rise"
    CREEP = "creep"
    CHECK = "check"  # a check's result, or a picture. The acceptance's `scene` names the check


class Acceptance(Struct, frozen=True, kw_only=True):
    """A change in a history that someone has looked at."""

    format: str = "interop-acceptance"
    version: int = 1
    created: datetime.datetime
    machine: Machine
    scene: str
    label: str
    kind: ChangeKind
    change_percent: float
    note: str


def new_id() -> str:
    return secrets.token_hex(8)


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def read_run(path: Path) -> Run:
    return migrations.upgraded(documents.read(path, Run, _RUN))


def _read_part(path: Path, part: type[Struct]) -> Run:
    return migrations.upgraded(msgspec.convert(documents.read(path, part, _RUN), Run, from_attributes=True))


def _read_without_bulk(path: Path) -> Run:
    return _read_part(path, slim.WITHOUT_BULK)


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder, self._warn = files.expanded(folder), warn
        self._paths: dict[str, list[Path]] = {}  # by id, with every copy
        self._programs: list[migrations.ProgramIdentity] = []  # in the runs that were read, oldest first
        self._new_names: dict[str, str] = {}  # of the programs that were migrated
        self._warned: set[str] = set()
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"The store {folder} is a file. Name a folder.")

    def warn(self, message: str) -> None:
        """Once, however often a command reads the store."""
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def prepare(self) -> None:
        """Before measuring, so that nothing is measured in vain."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MachineError(
                f"Cannot make the store {self.folder}: {error.strerror}. Use --store."
            ) from None
        files.writable(self.folder / "run.json")

    def path_of(self, run: Run) -> Path:
        label = re.sub(r"[^A-Za-z0-9.]+", "-", run.label)[:48].strip("-.")
        return self.folder / f"{run.created:%Y%m%d-%H%M%S}-{label}-{run.id}.json"

    def add(self, run: Run) -> Path:
        self.prepare()
        path = self.path_of(run)
        documents.write(path, run)
        return path

    def add_new(self, runs: Sequence[Run]) -> set[str]:
        """For runs whose ids follow from their contents. Gives the ids of those that were there already."""
        self.prepare()
        wanted, there = {run.id for run in runs}, set()
        for path in self._files(".json"):
            if path.stem.rpartition("-")[2] in wanted:
                with contextlib.suppress(InteropError):
                    there.add(_read_without_bulk(path).id)
        for run in runs:
            if run.id not in there:
                documents.write(self.path_of(run), run, durable=False)
        return there

    def _files(self, suffix: str) -> Iterator[Path]:
        def unreadable(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                self.warn(f"Cannot read {error.filename}: {error.strerror}. It is left out.")

        for folder, _, names in os.walk(self.folder, onerror=unreadable):
            for name in sorted(names):
                if not name.endswith(suffix) or name.startswith("."):
                    continue
                path = Path(folder, name)
                if os.path.isfile(path):  # noqa: PTH113 (pathlib's raises where the folder may not be entered)
                    yield path
                else:  # opening a FIFO would wait for ever
                    self.warn(f"{path} is not a regular file. It is left out.")

    def _read_all(self, suffix: str, reader: Callable[[Path], Document]) -> Iterator[tuple[Path, Document]]:
        for path in self._files(suffix):
            try:
                yield path, reader(path)
            except InteropError as error:
                self.warn(f"{error} It is left out.")

    def runs(self) -> list[Run]:
        """Oldest first, from folders inside too. A copy counts once, and a bad file costs only a warning.

        They come without their bulk, which `whole` adds: frame times, pictures, extensions, sweeps and
        samples' stage times.
        """
        found: dict[str, Run] = {}
        self._paths = {}
        for path, run in self._read_all(".json", _read_without_bulk):
            found[run.id] = run
            self._paths.setdefault(run.id, []).append(path)
        stored = sorted(found.values(), key=lambda run: run.created)
        self._programs = migrations.programs_in(stored)
        runs = migrations.with_programs(stored, self._programs)
        self._new_names = migrations.new_names(stored, runs)
        return runs

    def whole(self, run: Run) -> Run:
        """With as much of its bulk as can be read."""
        if run.id not in self._paths:
            return run
        path = self._paths[run.id][-1]
        try:
            return migrations.with_programs([read_run(path)], self._programs)[0]
        except InteropError as error:
            problem = error
        try:
            run, lacking = _read_part(path, slim.WITHOUT_PICTURES), "pictures"
        except InteropError:
            lacking = "frame times and pictures"
        self.warn(f"{problem} It is used without its {lacking}.")
        return run

    def move_in_time(self, run: Run, created: datetime.datetime) -> None:
        """For a table's row from `runs`, whose time stands only for its place in the table."""
        for path in self._paths[run.id]:
            documents.write(path, msgspec.structs.replace(read_run(path), created=created))

    def set_aside(self, run: Run) -> None:
        """A run from `runs` no longer counts. Its file stays, with `.replaced` after its name."""
        for path in self._paths.pop(run.id):
            try:
                path.replace(files.claim(path.with_name(path.name + _SET_ASIDE)))
            except OSError as error:
                raise MachineError(f"Cannot rename {path}: {error.strerror}.") from None

    def accept(self, acceptance: Acceptance) -> None:
        key = acceptance.machine.key, acceptance.scene, acceptance.label, acceptance.kind.value
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        documents.write(self.folder / f"{name}.accepted", acceptance)

    def acceptances(self) -> list[Acceptance]:
        found = self._read_all(
            ".accepted", lambda path: documents.read(path, Acceptance, "interop-acceptance")
        )
        return [
            msgspec.structs.replace(acceptance, scene=migrations.renamed(acceptance.scene, self._new_names))
            for _, acceptance in found
        ]
