"""Forked copies of a process that has started its drivers.

A copy has the drivers' state and none of their threads, and shares the parent's GPU and X connections. A call
into a driver then hangs, or harms the parent. So the copy uses nothing that it inherits, and frees nothing.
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
_started = _inherited = False
_owners: weakref.WeakKeyDictionary[object, Callable[[Any], None] | None] = weakref.WeakKeyDictionary()


def is_copy() -> bool:
    return _inherited


def require_original() -> None:
    if _inherited:
        raise UsageError(ADVICE)


def starting_drivers() -> None:
    global _started
    require_original()
    _started = True


def keep_in_copies(owner: Owner, disable: Callable[[Owner], None] | None = None) -> None:
    """In a forked copy, `owner` is given to `disable`, and neither it nor what it holds is ever finalised."""
    _owners[owner] = disable


def _skip_exit_handlers() -> None:
    """NVIDIA's own, in C, crash the copy or hang its parent. Handlers run last first, so these two come before.

    `on_exit` passes the exit status on to `_exit`. Only glibc has it.
    """
    if _libc and hasattr(_libc, "on_exit"):
        _libc.on_exit(_libc["_exit"], None)
        _libc["__cxa_atexit"](_libc.fflush, None, None)


def _in_copy() -> None:
    global _inherited
    if _started and not _inherited:
        _skip_exit_handlers()
    _inherited = _started
    for owner, disable in list(_owners.items()):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
        if disable:
            disable(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_copy)
