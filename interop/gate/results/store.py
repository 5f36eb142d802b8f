"""The store: a folder of run files, each written once under a name of its own, so merging is copying."""

import contextlib
import datetime
import enum
import hashlib
import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.results import documents, migrations
from interop.gate.results.documents import Document
from interop.gate.results.run import Environment, Machine, Measurement, Picture, Run, Sample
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


def _subset(record: type[Struct], without: Sequence[str] = (), **new_types: Any) -> Any:
    """Return a record type without some fields, which the decoder then skips without making their values."""
    fields = [
        (
            field.name,
            new_types.get(field.name, field.type),
            msgspec.field(default=field.default, default_factory=field.default_factory),  # type: ignore[call-overload]
        )
        for field in msgspec.structs.fields(record)
        if field.name not in without
    ]
    return msgspec.defstruct(record.__name__, fields, kw_only=True, gc=False)


def _list_of(record: Any) -> Any:
    return list[record]


def _scenes(without: Sequence[str], **new_types: Any) -> Any:
    """Return the type of a run's measurements without some fields, which their phases then lack too."""
    phase = _subset(Measurement, [*without, "phases"], **new_types)
    return _list_of(_subset(Measurement, without, phases=_list_of(phase), **new_types))


_DIGESTS = _list_of(_subset(Picture, ["webp"]))
_WITHOUT_IMAGES = _subset(Run, scenes=_scenes(["picture_png"], pictures=_DIGESTS))
_SAMPLES = _list_of(_subset(Sample, ["frame_ms", "slowest_ms", "stage_ms"]))
_WITHOUT_BULK = _subset(
    Run,
    environment=_subset(Environment, ["cl_extensions", "gl_extensions"]),
    scenes=_scenes(["picture_png", "sweep", "parts", "environment"], samples=_SAMPLES, pictures=_DIGESTS),
)


def read_run(path: Path, fields: type[Struct] = Run) -> Run:
    """Read a run, or only those of its fields that the type `fields` has."""
    return migrations.upgraded(msgspec.convert(documents.read(path, fields, _RUN), Run, from_attributes=True))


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
        """Give each warning once, however often a command reads the store."""
        if message not in self._warned:
            self._warned.add(message)
            self._warn(message)

    def prepare(self) -> None:
        """Make the folder and check that it can be written. Call this first, so that nothing is measured in vain."""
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

    def add_new(self, runs: Sequence[Run]) -> None:
        """Add many runs quickly, without waiting for the disk after each."""
        self.prepare()
        for run in runs:
            documents.write(self.path_of(run), run, durable=False)

    def _read_all(self, suffix: str, reader: Callable[[Path], Document]) -> Iterator[tuple[Path, Document]]:
        def unreadable(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                self.warn(f"Cannot read {error.filename}: {error.strerror}. It is left out.")

        for folder, _, names in os.walk(self.folder, onerror=unreadable):
            for name in sorted(name for name in names if name.endswith(suffix) and not name.startswith(".")):
                path = Path(folder, name)
                try:
                    # Opening a FIFO would wait for ever. pathlib's test raises in a folder that may not be entered.
                    if not os.path.isfile(path):  # noqa: PTH113
                        raise UsageError(f"{path} is not a regular file.")
                    yield path, reader(path)
                except InteropError as error:
                    self.warn(f"{error} It is left out.")

    def runs(self) -> list[Run]:
        """Return the runs, oldest first, from subfolders too. A copy counts once, and a bad file costs a warning.

        For speed, they come without their bulk, which `whole` adds: frame times, images, extensions, sweeps,
        parts, and the stage times of samples.
        """
        found: dict[str, Run] = {}
        self._paths = {}
        for path, run in self._read_all(".json", lambda path: read_run(path, _WITHOUT_BULK)):
            found[run.id] = run
            self._paths.setdefault(run.id, []).append(path)
        stored = sorted(found.values(), key=lambda run: run.created)
        self._programs = migrations.programs_in(stored)
        runs = migrations.with_programs(stored, self._programs)
        self._new_names = migrations.new_names(stored, runs)
        return migrations.with_inputs(runs)

    def whole(self, run: Run) -> Run:
        """Return a run from `runs` with as much of its bulk as can be read."""
        if run.id not in self._paths:
            return run
        path = self._paths[run.id][-1]
        try:
            run = read_run(path)
        except InteropError as error:
            lacking = "frame times and pictures"
            with contextlib.suppress(InteropError):
                run, lacking = read_run(path, _WITHOUT_IMAGES), "pictures"
            self.warn(f"{error} It is used without its {lacking}.")
        return migrations.with_programs([run], self._programs)[0]

    def move_in_time(self, run: Run, created: datetime.datetime) -> None:
        """Change the time of an imported row from `runs`. That time stands only for the row's place in its table."""
        for path in self._paths[run.id]:
            documents.write(path, msgspec.structs.replace(read_run(path), created=created))

    def set_aside(self, run: Run) -> None:
        """Take a run from `runs` out of the store. Its file stays, with `.replaced` after its name."""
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
