"""Finding all that a child process has started, on Linux.

A daemon leaves its parent, its process group and its session, and may clear its variables. It keeps its resource
limits. So a child is marked with a random limit on file locks, which Linux has not enforced since version 2.4.
"""

from __future__ import annotations

import contextlib
import os
import secrets
import signal
import sys
from pathlib import Path

if sys.platform == "linux":
    import resource

_RLIMIT_LOCKS = 10
# For a shell, with a mark in $2. It goes round again for what was forked meanwhile.
KILL_IN_SHELL = (
    'for round in 1 2 3; do for file in $(grep -ls "^Max file locks  *$2 " /proc/[0-9]*/limits); do '
    'pid=${file#/proc/}; kill -s KILL "${pid%/limits}"; done; done'
)


def new_mark() -> int | None:
    """Return a limit that no other process has, or None where processes cannot be marked."""
    if sys.platform != "linux" or resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
        return None
    return 2**60 + secrets.randbits(60)


def set_mark(pid: int, mark: int | None) -> None:
    """Mark a process, and so all that it will start. None takes away the mark that it inherited."""
    with contextlib.suppress(OSError):  # a sandbox may forbid it
        resource.prlimit(pid, _RLIMIT_LOCKS, (mark or resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def marked(mark: int | None) -> set[int]:
    """Return the ids of the processes that bear the mark, zombies included."""
    found = set()
    for folder in Path("/proc").glob("[0-9]*") if mark else ():
        with contextlib.suppress(OSError):
            if resource.prlimit(int(folder.name), _RLIMIT_LOCKS)[0] == mark:
                found.add(int(folder.name))
    return found


def kill(mark: int | None) -> None:
    killed: set[int] = set()
    while pids := marked(mark) - killed:
        for pid in pids:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= pids
