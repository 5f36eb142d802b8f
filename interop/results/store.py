"""The store: a folder of run files, each written once under a name of its own, so merging is copying."""

from __future__ import annotations

import contextlib
import datetime
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from interop import files
from interop.errors import MachineError, UsageError
from interop.results import documents
from interop.results.documents import Document
from interop.results.run import Machine, Run

_RUN = "interop-run"
_BULK = (
    (b'"frame_ms": [', b"]"),
    (b'"picture_png": "', b'"'),
    (b'_extensions": [', b"]"),
    (b'"sweep": [', b"]"),
    (b'"stage_ms": {', b"}"),
)


class Acceptance(Struct, frozen=True, kw_only=True):
    """A change in a history that someone has looked at."""

    format: str = "interop-acceptance"
    version: int = 1
    created: datetime.datetime
    machine: Machine
    scene: str
    label: str
    kind: str  # drop, rise or creep
    change_percent: float
    note: str


def new_id() -> str:
    return secrets.token_hex(8)


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def read_run(path: Path) -> Run:
    return documents.read(path, Run, _RUN)


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder, self._warn = files.expanded(folder), warn
        self._paths: dict[str, Path] = {}
        if self.folder.exists() and not self.folder.is_dir():
            raise UsageError(f"The store {folder} is a file. Name a folder.")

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
        documents.write(path := self.path_of(run), run)
        return path

    def add_new(self, runs: Sequence[Run]) -> set[str]:
        """For runs whose ids follow from their contents. Gives the ids of those that were there already."""
        self.prepare()
        wanted, there = {run.id for run in runs}, set()
        for path in self._files(".json"):
            if path.stem.rpartition("-")[2] in wanted:
                with contextlib.suppress(UsageError):
                    there.add(documents.read(path, Run, _RUN, _BULK).id)
        for run in runs:
            if run.id not in there:
                documents.write(self.path_of(run), run, durable=False)
        return there

    def _files(self, suffix: str) -> list[Path]:
        return [
            Path(folder, name)
            for folder, _, names in os.walk(self.folder)
            for name in sorted(names)
            if name.endswith(suffix) and not name.startswith(".")
        ]

    def _read_all(self, suffix: str, reader: Callable[[Path], Document]) -> Iterator[tuple[Path, Document]]:
        for path in self._files(suffix):
            try:
                yield path, reader(path)
            except UsageError as error:
                self._warn(f"{error} It is left out.")

    def runs(self) -> list[Run]:
        """Oldest first, from folders inside too. A copy counts once, and a bad file costs only a warning.

        They come without their bulk, which `whole` adds: frame times, pictures, extensions, sweeps and
        samples' stage times.
        """
        found: dict[str, Run] = {}
        for path, run in self._read_all(".json", lambda path: documents.read(path, Run, _RUN, _BULK)):
            found[run.id], self._paths[run.id] = run, path
        return sorted(found.values(), key=lambda run: run.created)

    def whole(self, run: Run) -> Run:
        return read_run(self._paths[run.id]) if run.id in self._paths else run

    def accept(self, acceptance: Acceptance) -> None:
        name = hashlib.sha256(
            repr((acceptance.machine.key, acceptance.scene, acceptance.label, acceptance.kind)).encode()
        )
        documents.write(self.folder / f"{name.hexdigest()[:16]}.accepted", acceptance)

    def acceptances(self) -> list[Acceptance]:
        found = self._read_all(
            ".accepted", lambda path: documents.read(path, Acceptance, "interop-acceptance")
        )
        return [each for _, each in found]
