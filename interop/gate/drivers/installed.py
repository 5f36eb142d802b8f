"""The user's folder of kept and added drivers.

Each has a folder there. Its mark is written first and deleted last, and only a folder with the mark is ever
deleted. Its record is written last and deleted first, and only a folder with the record is a driver.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from interop.errors import MachineError, UsageError
from interop.gate.drivers import prefixes
from interop.system import files, interrupts
from interop.system.drivers.fetched import RECORD
from interop.system.drivers.fetched import home as home

Source = Literal["kept", "conda-forge", "prefix", "deb"]

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,79}")
_MARK = ".made-by-interop"
_VERSION = 2  # a kept driver of version 1 holds only the settings that release 1.1.0 knew
# They only pass calls on to libGLdispatch, and copies of version 1 lack them.
_GLVND_API_LIBRARY = re.compile(r"lib(OpenGL|GLESv2|GLESv1_CM)\.so")


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal["interop-driver"] = "interop-driver"
    version: int = _VERSION
    source: Source
    root: str  # where its libraries lie
    env: dict[str, str]
    own_libraries: str  # a pattern for the names of libraries that may come from `root` only
    specs: list[str] = []  # as they were given
    packages: list[str] = []  # exactly what was installed
    installed_by: list[str] = []  # of a kept driver: the commands that install its original
    file_bytes: dict[str, int] = {}  # of a kept driver: each file's size, by its path under `root`

    def damage(self) -> str:
        """Return what is missing or changed among its files, if anything.

        A driver may replace a missing data file with the system's, and no list of mapped files shows that.
        """
        if not Path(self.root).is_dir():
            return f"its folder {self.root} is missing"
        for name, size_bytes in self.file_bytes.items():
            file = Path(self.root, name)
            if not file.is_file() or file.stat().st_size != size_bytes:
                return f"its file {file} is missing or has changed"
        return ""

    def stray_library(self, mapped: Sequence[str]) -> str:
        """Return which library a process took from elsewhere, though this driver should have supplied it."""
        root = Path(self.root).resolve()
        has_glvnd = any("libGLdispatch" in file for file in mapped)
        for file in map(Path, mapped):
            if has_glvnd and _GLVND_API_LIBRARY.match(file.name):
                continue
            if re.match(self.own_libraries, file.name) and not file.is_relative_to(root):
                return f"{file} was loaded, which is not one of its files"
        return ""


def folder_of(name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot be a driver's name. Use up to 80 letters, digits and _.+-, "
            "starting with a letter or a digit."
        )
    return home() / name


def exists(name: str) -> bool:
    """Return whether there is such a driver. `name` may be any text."""
    return bool(_NAME.fullmatch(name)) and os.path.isfile(home() / name / RECORD)  # noqa: PTH113 (never raises)


def names() -> list[str]:
    return sorted(folder.name for folder in home().glob("*") if exists(folder.name))


def read(name: str) -> Record:
    try:
        record = msgspec.json.decode((folder_of(name) / RECORD).read_bytes(), type=Record)
        re.compile(record.own_libraries)
    except (OSError, ValueError, re.error, msgspec.DecodeError) as error:
        raise UsageError(
            f"The record of the driver {name!r} is damaged ({error}). Run `interop drivers remove {name}`."
        ) from None
    if record.version > _VERSION:
        raise UsageError(f"A newer interop kept or added the driver {name!r}. Upgrade interop.")
    return record


def current(name: str) -> Record:
    """Return the record, selecting what its prefix holds now, since an upgrade renames libraries.

    What the prefix has lost stays selected, so that the driver is refused and the system's does not stand in.
    """
    record = read(name)
    if record.source == "kept":
        return record
    try:
        env, own_libraries = prefixes.selecting(Path(record.root), folder_of(name))
    except (OSError, MachineError):  # in a folder that cannot be written, the stored files may still do
        return record
    patterns = "|".join(filter(None, [record.own_libraries, own_libraries]))
    return msgspec.structs.replace(record, env=record.env | env, own_libraries=patterns)


def size_bytes(name: str) -> int:
    """Return a driver's size on disk, in which a file with several names counts once."""
    states = [file.lstat() for file in folder_of(name).rglob("*")]
    return sum({state.st_ino: state.st_size for state in states}.values())


@contextlib.contextmanager
def locked() -> Iterator[None]:
    """Hold the lock for making or removing a driver, and clear away what a killed command left."""
    import filelock

    try:
        home().mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(home() / ".lock"):
            for folder in home().iterdir():
                if _is_ours(folder) and not os.path.lexists(folder / RECORD):
                    _delete(folder)
            yield
    except OSError as error:
        raise MachineError(
            f"Cannot change the drivers in {home()}: {error.strerror or error}. "
            "INTEROP_DRIVERS_DIR names another folder."
        ) from None


def require_free(name: str) -> None:
    folder = folder_of(name)
    if exists(name):
        raise UsageError(
            f"There is already a driver {name!r}. Choose another name, or remove that one first."
        )
    if os.path.lexists(folder) and not _is_ours(folder):
        raise UsageError(f"{folder} exists, and interop did not make it. Choose another name.")


@contextlib.contextmanager
def making(name: str) -> Iterator[Path]:
    """Yield a new driver's folder, which is deleted unless the block calls `publish`. It needs the lock."""
    require_free(name)
    folder = folder_of(name)
    folder.mkdir(mode=0o700)  # a profile's variables may hold a secret
    try:
        (folder / _MARK).touch()
        yield folder
    finally:
        if not exists(name):
            _delete(folder)


def publish(name: str, record: Record) -> None:
    with files.replacing(folder_of(name) / RECORD) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(record)))


def remove(name: str) -> None:
    folder = folder_of(name)
    if not os.path.lexists(folder):
        raise UsageError(f"No driver {name!r} was kept or added. There are: {', '.join(names()) or 'none'}.")
    if not _is_ours(folder):
        raise UsageError(f"interop did not make {folder}, and so does not delete it.")
    with locked():
        _delete(folder)


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and os.path.isfile(folder / _MARK)  # noqa: PTH113 (never raises)


def _delete(folder: Path) -> None:
    """Delete a driver's folder, and follow no link."""
    if not folder.exists():
        return
    with interrupts.deferred(""):
        (folder / RECORD).unlink(missing_ok=True)
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != _MARK:
                entry.unlink()
        (folder / _MARK).unlink(missing_ok=True)
        folder.rmdir()
