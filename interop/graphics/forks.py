"""Forked copies of a process that has started its drivers.

A copy has the drivers' state and none of their threads, and shares the parent's GPU and X connections. A call
into a driver then hangs, or harms the parent. So the copy uses nothing that it inherits, and frees nothing.
"""

import ctypes
import os
import weakref
from collections.abc import Callable
from typing import Any

from interop.errors import UsageError

ADVICE = (
    "This process was forked after its parent started GL or OpenCL, and drivers do not survive a fork.\n"
    'Spawn it instead: multiprocessing.get_context("spawn").'
)

_started = _inherited = False
_owners: weakref.WeakKeyDictionary[Any, Callable[[Any], None] | None] = weakref.WeakKeyDictionary()


def is_copy() -> bool:
    return _inherited


def require_original() -> None:
    if _inherited:
        raise UsageError(ADVICE)


def starting_drivers() -> None:
    global _started
    require_original()
    _started = True


def keep_in_copies(owner: object, disable: Callable[[Any], None] | None = None) -> None:
    """In a forked copy, `owner` is given to `disable`, and neither it nor what it holds is ever finalised."""
    _owners[owner] = disable


def _in_copy() -> None:
    global _inherited
    _inherited = _started
    for owner, disable in list(_owners.items()):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))
        if disable:
            disable(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_copy)
