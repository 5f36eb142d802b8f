"""People's files. An output is checked before the work starts, and replaced only by a finished one."""

import contextlib
import gzip
import itertools
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

from interop import hardware
from interop.errors import MachineError, UsageError

LARGEST_BYTES = 2**31


def read(path: Path) -> bytes:
    """Unpacked, if its name ends in .gz."""
    too_large = UsageError(f"{path} is larger than {LARGEST_BYTES // 2**30} GiB, the most that is read.")
    try:
        if (size_bytes := path.stat().st_size) > LARGEST_BYTES:
            raise too_large
        hardware.require_memory(f"Reading {path}", 2 * size_bytes)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = b"".join(itertools.islice(iter(lambda: file.read(2**24), b""), LARGEST_BYTES // 2**24 + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if len(data) > LARGEST_BYTES:
        raise too_large
    return data


def expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown ~name)


def writable(path: str | os.PathLike[str], *suffixes: str) -> Path:
    """The real path of an output file, once it is known that the file can be made."""
    given = Path(path)
    real = Path(os.path.realpath(expanded(given)))
    try:
        if real.exists() and not real.is_file():
            raise UsageError(f"{given} is a folder or a device. Name a file.")
        if suffixes and given.suffix.lower() not in suffixes:
            raise UsageError(f"{given} must end in {' or '.join(suffixes)}.")
        if not real.parent.is_dir():
            raise UsageError(f"The folder {given.parent} does not exist. Create it, or name another.")
        probe = _beside(real).with_suffix(".tmp")  # on Windows, tempfile would retry for ever
        try:
            probe.write_bytes(bytes(4096))  # a full disk still takes an empty file
        finally:
            probe.unlink(missing_ok=True)
    except OSError as error:
        raise MachineError(f"Cannot write {given}: {error.strerror}. Name another place.") from None
    return real


def _beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}{path.suffix}")


@contextlib.contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary name beside `path`, which takes its place if the block succeeds.

    Waiting for the disk is slow, and not `durable` skips that, for what can be made again.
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
        temporary.write_text(text, "utf-8", "replace")


def claim(path: Path) -> Path:
    """Create an empty file at `path` or, if that is taken, at the first free numbered name."""
    for number in itertools.count(1):
        free = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        try:
            free.touch(exist_ok=False)
        except FileExistsError:
            continue
        except OSError as error:
            raise MachineError(f"Cannot write {free}: {error.strerror}.") from None
        break
    return free
