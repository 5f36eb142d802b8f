"""The time limit on a child, which tells a driver that hangs from a machine that is only slow.

A limit alone cannot tell them apart. What the child and its descendants were doing when it ran out can.
"""

from __future__ import annotations

import contextlib
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

from interop.system import children

_IDLE_SECONDS = 3  # a child that sleeps for this long waits for something that is not coming
_IDLE_CPU_SECONDS = 0.03  # what an idle X server or a loop of sleeps may use meanwhile
_SPINNING_CPU_SECONDS = 20  # several times what starting the drivers and compiling a kernel takes


class TimeLimitError(Exception):
    def __init__(self, is_idle: bool, is_hang: bool) -> None:
        super().__init__()
        self.is_idle = is_idle  # it was asleep for the last part of its time
        self.is_hang = is_hang  # False: it may only be slow, which says nothing about the driver


@dataclass(frozen=True)
class _Activity:
    cpu_seconds: float
    is_runnable: bool  # it runs, or waits for a core or for the disk


def wait(is_ready: Callable[[float], bool], limit_seconds: float, child: subprocess.Popen[bytes]) -> None:
    """Return once the child is ready, or raise TimeLimitError. `is_ready` waits up to that many seconds."""
    limit_seconds = max(limit_seconds, 0)
    is_long_enough_to_tell = limit_seconds > _IDLE_SECONDS
    watched_seconds = _IDLE_SECONDS if is_long_enough_to_tell else limit_seconds / 2
    if is_ready(limit_seconds - watched_seconds):
        return
    before = _activity(child)
    if is_ready(watched_seconds):
        return
    after = _activity(child)
    used_no_cpu = abs(after.cpu_seconds - before.cpu_seconds) <= _IDLE_CPU_SECONDS
    is_idle = used_no_cpu and not (before.is_runnable or after.is_runnable)
    is_spinning = after.cpu_seconds > _SPINNING_CPU_SECONDS
    raise TimeLimitError(is_idle, is_hang=is_long_enough_to_tell and (is_idle or is_spinning))


def _activity(child: subprocess.Popen[bytes]) -> _Activity:
    import psutil  # slow to import, and needed only near a time limit

    pids = children.started_by(child)
    with contextlib.suppress(psutil.Error):
        pids |= {process.pid for process in psutil.Process(child.pid).children(recursive=True)}
    cpu_seconds, states = 0.0, set()
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            times = process.cpu_times()
            cpu_seconds += times.user + times.system
            states.add(process.status())
    runnable = {psutil.STATUS_STOPPED}
    if sys.platform == "linux":  # elsewhere, a process that sleeps is said to be running too
        runnable |= {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP}
    return _Activity(cpu_seconds, is_runnable=not runnable.isdisjoint(states))
