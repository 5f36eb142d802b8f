"""Forked children of a process that has started its drivers.

A child has the drivers' state and none of their threads, and shares the parent's GPU and X connections. A call
into a driver then hangs, or harms the parent. So the child uses nothing that it inherits, and frees nothing.
"""

import ctypes
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from interop.errors import UsageError

Owner = TypeVar("Owner")

ADVICE = (
    "This process was forked after its parent started GL or OpenCL, and drivers do not survive a fork.\n"
    'Spawn it instead: multiprocessing.get_context("spawn").'
)

_libc = ctypes.CDLL(None) if sys.platform == "linux" else None
_drivers_started = _drivers_inherited = False
_owners: weakref.WeakKeyDictionary[object, Callable[[Any], None] | None] = weakref.WeakKeyDictionary()


def is_forked() -> bool:
    """Return whether this process was forked from one that had started its drivers."""
    return _drivers_inherited


def require_unforked() -> None:
    if _drivers_inherited:
        raise UsageError(ADVICE)


def starting_drivers() -> None:
    global _drivers_started
    require_unforked()
    _drivers_started = True


def keep_in_children(owner: Owner, disable: Callable[[Owner], None] | None = None) -> None:
    """Have each forked child call `disable(owner)`, and never finalise `owner` or what it holds."""
    _owners[owner] = disable


def leak(python_object: object) -> None:
    """Keep an object from ever being finalised, even as the interpreter exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(python_object))


def _skip_exit_handlers() -> None:
    """Flush and exit ahead of the C exit handlers so far: NVIDIA's crash the child or hang its parent."""
    # Handlers run last first. `on_exit`, which only glibc has, passes the exit status on to `_exit`.
    if _libc and hasattr(_libc, "on_exit"):
        _libc.on_exit(_libc["_exit"], None)
        _libc["__cxa_atexit"](_libc.fflush, None, None)


def _after_fork_in_child() -> None:
    global _drivers_inherited
    if _drivers_started and not _drivers_inherited:
        _skip_exit_handlers()
    _drivers_inherited = _drivers_started
    for owner, disable in list(_owners.items()):
        leak(owner)
        if disable:
            disable(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
