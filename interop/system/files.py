"""The user's files. An output is checked before the work starts, and replaced only by a finished one."""

import contextlib
import gzip
import io
import itertools
import os
import re
import secrets
import shutil
import stat
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from interop.errors import MachineError, UsageError
from interop.system import hardware

LARGEST_BYTES = 2**31
FRAME = "{frame}"  # in the name of numbered files
_CHUNK_BYTES = 2**24
_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_STORED_DOCUMENT = re.compile(rb'"format":\s*"interop-')


def read(path: Path, most_bytes: int = LARGEST_BYTES) -> bytes:
    """Return a file's bytes, decompressed if its name ends in .gz."""
    is_compressed = path.suffix.lower() == ".gz"
    try:
        with gzip.open(path) if is_compressed else path.open("rb") as file:
            if is_compressed and path.is_file():
                # The size that gzip records may wrap or lie. Seeking unpacks the data and keeps none of it.
                _require_room(path, file.seek(most_bytes + 1), most_bytes)
                file.seek(0)
            else:
                _require_room(path, path.stat().st_size, most_bytes)
            data = io.BytesIO()
            while chunk := file.read(_CHUNK_BYTES):
                data.write(chunk)
                if not path.is_file():  # a pipe tells no size in advance
                    _require_room(path, data.tell(), most_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    return data.getvalue()


def _require_room(path: Path, size_bytes: int, most_bytes: int) -> None:
    if size_bytes > most_bytes:
        most = f"{most_bytes // 2**30} GiB" if most_bytes >= 2**30 else f"{most_bytes // 2**20} MiB"
        raise UsageError(f"{path} is larger than {most}, the most that is read.")
    hardware.require_memory(f"Reading {path}", 2 * size_bytes)


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown ~name)


def writable(path: str | os.PathLike[str], *suffixes: str) -> Path:
    """Return the real path of an output file, once it is known that the file can be made."""
    given = Path(path)
    real = real_path(given)
    try:
        if real.exists() and not real.is_file():
            raise UsageError(f"{given} is a folder or a device. Name a file.")
        # Renaming would replace a read-only file, and root may write to any.
        if real.exists() and not (real.stat().st_mode & _ANYONE_WRITES and os.access(real, os.W_OK)):
            raise UsageError(f"{given} is read-only. Name another file, or make it writable.")
        if suffixes and given.suffix.lower() not in suffixes:
            raise UsageError(f"{given} must end in {' or '.join(suffixes)}.")
        if not real.parent.is_dir():
            raise UsageError(f"The folder {given.parent} does not exist. Create it, or name another.")
        scratch = _beside(real).with_suffix(".tmp")  # on Windows, tempfile would retry for ever
        try:
            scratch.write_bytes(bytes(4096))  # a full disk still takes an empty file
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise MachineError(f"Cannot write {given}: {error.strerror}. Name another place.") from None
    return real


def require_separate(outputs: Mapping[str, Path | None], inputs: Mapping[str, Path | None]) -> None:
    """Refuse an output that would replace an input or another output. The keys name them, as `--html` does.

    An input that is a folder is a store, and stands for the runs and acceptances in it.
    """
    taken = {name: path for name, path in inputs.items() if path}
    for name, output in outputs.items():
        if not output:
            continue
        for other, path in taken.items():
            if _is_same_file(output, path):
                raise UsageError(f"{name} names {output}, which is also {other}. Name another file.")
            if _is_stored_in(output, path):
                raise UsageError(f"{name} names {output}, which is a result in the store. Name another file.")
        taken[name] = output


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(expanded(path)))


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return real_path(first).samefile(real_path(second))  # on some systems, letter case does not count
    except OSError:
        return real_path(first) == real_path(second)


def _is_stored_in(path: Path, folder: Path) -> bool:
    with contextlib.suppress(OSError):
        if real_path(folder) in real_path(path).parents and real_path(path).is_file():
            with real_path(path).open("rb") as file:
                return bool(_STORED_DOCUMENT.search(file.read(256)))
    return False


def _beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}{path.suffix}")


@contextlib.contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block succeeds.

    Waiting for the disk is slow, so `durable=False` skips it, for a file that can be made again.
    """
    temporary = _beside(path)
    try:
        yield temporary
        if durable:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, temporary)
        temporary.replace(path)
    except OSError as error:
        raise MachineError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, "utf-8", "backslashreplace")  # a file's name need not be valid Unicode


def claim(path: Path, folder: bool = False) -> Path:
    """Create an empty file or folder at `path` or, if that is taken, at the first free numbered name."""
    for number in itertools.count(1):
        free = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        try:
            (free.mkdir if folder else free.touch)(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise MachineError(f"Cannot write {free}: {error.strerror}.") from None
        break
    return free


def numbered(pattern: Path, frame: int) -> Path:
    """Return the path with the frame's number in place of FRAME. Five digits keep the files in order."""
    return pattern.with_name(pattern.name.replace(FRAME, f"{frame:05d}"))


def number_of(name: str, pattern: Path) -> int | None:
    """Return the frame in a file's name, if it is one of the pattern's."""
    match = re.fullmatch(r"(\d{5,})".join(map(re.escape, pattern.name.split(FRAME))), name)
    return int(match[1]) if match else None


def is_numbered_like(path: Path, pattern: Path) -> bool:
    return real_path(path.parent) == real_path(pattern.parent) and number_of(path.name, pattern) is not None
