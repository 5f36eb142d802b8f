"""Drivers' caches of compiled code, kept apart for each driver and its settings.

A driver does not key its cache by all of its settings. With one folder, two Mesa profiles run each other's
shaders, so that a real loss measures as none, and two Mesa versions crash on each other's index.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import platformdirs

from interop.system import files
from interop.system.drivers import loaded

_FOLDER = "interop-driver-caches"
_MARK = ".cache-of-interop"
_HOME_VARIABLE = "XDG_CACHE_HOME"  # pyopencl has no variable of its own
_VARIABLES = {
    "MESA_SHADER_CACHE_DIR": "mesa",
    "POCL_CACHE_DIR": "pocl",
    "CUDA_CACHE_PATH": "nvidia-opencl",
    "__GL_SHADER_DISK_CACHE_PATH": "nvidia-gl",
    "NEO_CACHE_DIR": "intel",
    "cl_cache_dir": "intel-legacy",
    "AMD_COMGR_CACHE_DIR": "amd",
}
MAX_BYTES = 2**30
_MAX_FOLDERS = 64
_IN_USE_SECONDS = 300  # another command may be running on a folder that was used this recently


def variables(settings: object, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that give every driver the caches of `settings`, in a process that also gets `env`.

    Where the user has chosen a place for a cache, the folder is made inside that place.
    """
    replace_unwritable_cache()
    given = as_given({**os.environ, **env})
    key = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
    home = Path(given.get(_HOME_VARIABLE) or platformdirs.user_cache_path(), _FOLDER, key)
    _claim(home)
    found = {_HOME_VARIABLE: str(home)}
    for variable, name in _VARIABLES.items():
        if given.get(variable):
            folder = Path(given[variable], _FOLDER, key)
            _claim(folder)
        else:
            folder = home / name
            with contextlib.suppress(OSError):
                folder.mkdir(exist_ok=True)  # NVIDIA's and Intel's drivers do not make theirs
        found[variable] = str(folder)
    if sys.platform != "linux":  # where pyopencl's cache cannot be moved
        found["PYOPENCL_NO_CACHE"] = "1"
    return found


@contextlib.contextmanager
def empty() -> Iterator[dict[str, str]]:
    """Yield the variables that give every driver empty caches, which last as long as the block."""
    with tempfile.TemporaryDirectory(prefix="interop-", ignore_cleanup_errors=True) as temporary:
        found = {}
        for variable, name in {_HOME_VARIABLE: "home", **_VARIABLES}.items():
            folder = Path(temporary, _FOLDER, "empty", name)
            folder.mkdir(parents=True)
            found[variable] = str(folder)
        yield found


def as_given(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables as the user set them. A run records these, or no two runs would count as repeats."""
    given = {}
    for variable, value in environment.items():
        place, is_ours, inside = value.partition(f"{os.sep}{_FOLDER}{os.sep}")
        if not is_ours:
            given[variable] = value
        elif os.sep not in inside:
            given[variable] = place
    return given


def is_location(variable: str) -> bool:
    """Return whether the variable only says where a cache lies."""
    return variable in _VARIABLES


def are_set() -> bool:
    """Return whether the process that started this one has chosen its caches."""
    return _FOLDER in os.environ.get(_HOME_VARIABLE, "")


def inherited() -> dict[str, str]:
    """Return the settings of drivers that this process passes on."""
    return as_given(loaded.variables())


def _claim(folder: Path) -> None:
    _trim_once(folder.parent)
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).touch()
        os.utime(folder)


def trim(root: Path) -> None:
    """Delete the caches that were used longest ago, down to the limits. PoCL and pyopencl never delete any.

    The root may be a link to a folder that holds other things, so only a folder with our mark is a cache.
    """
    with contextlib.suppress(OSError):  # another command may be trimming too
        marked = [mark.parent for mark in root.glob(f"*/{_MARK}") if not mark.parent.is_symlink()]
        used_at = {folder: folder.stat().st_mtime for folder in marked}
        total_bytes = 0
        for count, folder in enumerate(sorted(used_at, key=used_at.__getitem__, reverse=True), start=1):
            total_bytes += sum(file.lstat().st_size for file in folder.rglob("*"))
            is_idle = time.time() - used_at[folder] > _IN_USE_SECONDS
            if is_idle and (total_bytes > MAX_BYTES or count > _MAX_FOLDERS):
                shutil.rmtree(folder, ignore_errors=True)


_trim_once = functools.cache(trim)


@functools.cache
def replace_unwritable_cache() -> str:
    """Use a temporary folder if the user's cache cannot be written, and then return a warning.

    Call it before OpenCL is loaded: with nowhere to write, PoCL lists no device and pyopencl fails.
    """
    if sys.platform != "linux":
        return ""
    folder = files.expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as scratch:
            os.posix_fallocate(scratch.fileno(), 0, 2**22)
    except OSError as error:
        os.environ["XDG_CACHE_HOME"] = temporary = tempfile.mkdtemp(prefix="interop-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return f"{folder} cannot be written ({error.strerror}), so kernels compile anew. Set XDG_CACHE_HOME."
    return ""
