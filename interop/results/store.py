"""The store: a folder of run files, each written once under a name of its own, so merging is copying."""

from __future__ import annotations

import datetime
import re
import secrets
from collections.abc import Callable
from pathlib import Path

from interop import files
from interop.errors import MachineError, UsageError
from interop.results import documents
from interop.results.run import Run

DEFAULT = Path("captures/runs")


def new_id() -> str:
    return secrets.token_hex(8)


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def read_run(path: Path) -> Run:
    return documents.read(path, Run, "interop-run")


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder, self._warn = files.expanded(folder), warn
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

    def runs(self) -> list[Run]:
        """Oldest first, from folders inside too. A copy counts once, and a bad file costs only a warning."""
        found: dict[str, Run] = {}
        for path in sorted(self.folder.rglob("[!.]*.json")):
            try:
                run = read_run(path)
            except UsageError as error:
                self._warn(f"{error} It is left out.")
            else:
                found.setdefault(run.id, run)
        return sorted(found.values(), key=lambda run: run.created)
