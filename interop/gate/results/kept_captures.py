"""The captures that this machine keeps, each in a folder that is named by its digest.

They hold the user's source and data, so they lie apart from the store, which is made to be published. One that a
baseline names stays for as long as the baseline does. The others go when they are old or too many.
"""

import atexit
import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from interop.gate.captures import collecting
from interop.system import files

MAX_BYTES = 4 * 2**30  # of those that no baseline names
MAX_AGE_SECONDS = 90 * 86_400  # since one was last used
_IN_USE_SECONDS = 3600  # another command may be replaying one that was used this recently
_DIGEST = re.compile(r"[0-9a-f]{16,64}")
_NAMED_IN_BASELINE = re.compile(rb'"capture":\s*"([0-9a-f]+)"')
_CAPTURE, _SCRATCH, _BASELINE = "capture-", "capturing-", "baseline-"


def home() -> Path:
    given = os.environ.get("INTEROP_CAPTURES_DIR")
    return _writable(
        files.expanded(given).absolute() if given else platformdirs.user_data_path("interop") / "captures"
    )


@functools.cache
def _writable(folder: Path) -> Path:
    """Return the folder. A container's user may have no home, and then captures last as long as the command."""
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    temporary = tempfile.mkdtemp(prefix="interop-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


def find(digest: str) -> Path | None:
    """Return a capture's folder, if it is here and whole. A baseline may be anyone's, so `digest` may be any text."""
    folder = home() / f"{_CAPTURE}{digest}"
    with contextlib.suppress(OSError):
        if _DIGEST.fullmatch(digest) and collecting.digest(folder) == digest:
            os.utime(folder)
            return folder
    return None


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Yield a folder for new captures, which `keep` can move without copying. It is deleted after the block."""
    trim()
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=home(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def keep(capture: Path) -> tuple[str, Path]:
    """Move a capture here, and return its digest and its folder. Another command may be reading an equal one."""
    digest = collecting.digest(capture)
    folder = home() / f"{_CAPTURE}{digest}"
    folder.mkdir(mode=0o700, exist_ok=True)
    for file in [path for path in capture.rglob("*") if path.is_file()]:
        kept = folder / file.relative_to(capture)
        kept.parent.mkdir(parents=True, exist_ok=True)
        file.replace(kept)
    return digest, folder


def hold_for(baseline: Path) -> None:
    """Keep whatever captures this baseline file names, now or later."""
    baseline = baseline.resolve()
    link = home() / f"{_BASELINE}{hashlib.sha256(os.fsencode(baseline)).hexdigest()[:16]}"
    with contextlib.suppress(FileExistsError):
        link.symlink_to(baseline)


def trim() -> None:
    """Delete the captures that were used longest ago, down to the limits, and what a killed command left."""
    held = set()
    for link in home().glob(f"{_BASELINE}*"):
        with contextlib.suppress(OSError):
            held |= {
                f"{_CAPTURE}{digest.decode()}" for digest in _NAMED_IN_BASELINE.findall(link.read_bytes())
            }
    with contextlib.suppress(OSError):  # another command may be trimming too
        ours = [
            folder
            for folder in home().iterdir()
            if re.fullmatch(rf"{_CAPTURE}{_DIGEST.pattern}|{_SCRATCH}\w{{8}}", folder.name)
            and folder.name not in held
        ]
        total_bytes = 0
        for idle_seconds, folder in sorted((time.time() - folder.stat().st_mtime, folder) for folder in ours):
            total_bytes += sum(file.lstat().st_size for file in folder.rglob("*"))
            longest_seconds = 24 * _IN_USE_SECONDS if folder.name.startswith(_SCRATCH) else MAX_AGE_SECONDS
            if idle_seconds > longest_seconds or (total_bytes > MAX_BYTES and idle_seconds > _IN_USE_SECONDS):
                shutil.rmtree(folder, ignore_errors=True)
