"""The files that a program writes. Each run starts without them, and a user's own copies come back afterwards."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from interop.errors import UsageError
from interop.gate.results import privacy
from interop.gate.results.commands import Content, checkpoints
from interop.gate.targets.program.definition import Program
from interop.system import files

_SET_ASIDE = ".before-interop"
_CHUNK_BYTES = 2**20


@dataclass
class _Cleared:
    """A path that is kept clear. Two copies of a program may run at once, and the last to end restores it."""

    users: int = 0
    undo: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)


_cleared: dict[Path, _Cleared] = {}


def path_of(program: Program, name: str) -> Path:
    return files.real_path((program.cwd or Path.cwd()) / files.expanded(name))


@contextlib.contextmanager
def cleared(program: Program) -> Iterator[None]:
    """Keep earlier files out of the program's way. What it writes in their place is removed when the block ends."""
    with contextlib.ExitStack() as stack:
        for path in sorted({path_of(program, name) for name in program.outputs}):
            state = _cleared.setdefault(path, _Cleared())
            if not state.users:
                state.undo.enter_context(_set_aside(path))
            state.users += 1
            stack.callback(_release, state)
        yield


def _release(state: _Cleared) -> None:
    state.users -= 1
    if not state.users:
        state.undo.close()


@contextlib.contextmanager
def _set_aside(path: Path) -> Iterator[None]:
    import filelock

    # Without the lock, a second interop could take the user's restored file for its program's, and remove it.
    lock = Path(tempfile.gettempdir(), f"interop-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.lock")
    with filelock.FileLock(lock, mode=0o666):
        aside = None
        try:
            if path.exists():
                if not path.is_file():
                    raise UsageError(f"The output {path} is not a regular file. List each file in `outputs`.")
                aside = path.replace(files.claim(path.with_name(path.name + _SET_ASIDE)))
        except OSError as error:
            raise UsageError(f"Cannot set aside the earlier {path}: {error.strerror}.") from None
        try:
            yield
        finally:
            if aside:
                _put_back(aside, path)
            elif path.is_file():
                path.unlink()


def _put_back(aside: Path, path: Path) -> None:
    try:
        aside.replace(path)
    except FileNotFoundError:  # the program has emptied its folder, as it would have done without interop
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot put back {path}: {error.strerror}. Your file is now {aside}.") from None


def content(file: BinaryIO) -> Content:
    size_bytes = os.fstat(file.fileno()).st_size
    digest, starts = hashlib.sha256(), []
    for length in [*checkpoints(size_bytes), size_bytes]:
        while chunk := file.read(min(length - file.tell(), _CHUNK_BYTES)):
            digest.update(chunk)
        starts.append(int.from_bytes(digest.digest()[:2]))
    return Content(size_bytes, privacy.digest(digest.hexdigest(), "output"), starts[:-1])


def first_difference(first: BinaryIO, second: BinaryIO) -> int:
    """Return the length of the start that two files have in common."""
    length = first.seek(0) + second.seek(0)
    while (old := first.read(_CHUNK_BYTES)) == (new := second.read(_CHUNK_BYTES)) and old:
        length += len(old)
    shorter = min(len(old), len(new))
    return length + next((index for index in range(shorter) if old[index] != new[index]), shorter)
