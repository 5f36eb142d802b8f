"""Asking a worker within a time limit, and telling a driver that hangs from a machine that is only slow.

A time limit alone cannot tell them apart. What the worker and its children were doing when it ran out can.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from interop.system import children, workers

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Reply = TypeVar("Reply")
Kind = TypeVar("Kind")

_UNFINISHED = "had not finished when its time ran out"
_STILL_SECONDS = 3  # asleep for this long, it waits for something that is not coming
_STILL_CPU_SECONDS = 0.03  # what an idle X server or a loop of sleeps may use meanwhile
_SPINNING_CPU_SECONDS = 20  # several times what starting the drivers and compiling a trial's kernel takes


@dataclass(frozen=True)
class Answer(Generic[Reply]):
    replies: list[Reply]  # as far as the worker got
    ended: children.Ended
    determined: bool  # False: it was still at work when its time ran out, which says nothing of the driver

    @property
    def how(self) -> str:
        return self.ended.how if self.determined else _UNFINISHED

    def last(self, kind: type[Kind]) -> Kind | None:
        """The latest reply of that type."""
        return next((reply for reply in reversed(self.replies) if isinstance(reply, kind)), None)


@dataclass(frozen=True)
class _Activity:
    cpu_seconds: float
    waits_for_machine: bool  # for a core or for the disk


def ask(
    module: str,
    request: object,
    kind: TypeForm[Reply],
    limit_seconds: float,
    env: Mapping[str, str] | None = None,
) -> Answer[Reply]:
    """`kind` is the type of the worker's replies, usually a union of tagged structs."""
    deadline = time.monotonic() + limit_seconds
    replies: list[Reply] = []
    earlier: list[_Activity] = []
    with workers.Worker(module, request, env) as worker:
        timer = threading.Timer(
            deadline - _STILL_SECONDS - time.monotonic(), lambda: earlier.append(_activity(worker.pid))
        )
        timer.daemon = True
        if limit_seconds > _STILL_SECONDS:
            timer.start()
        try:
            while (reply := worker.reply(deadline - time.monotonic(), kind)) is not None:
                replies.append(reply)
        finally:
            timer.cancel()
        hangs = bool(earlier) and _hangs(earlier[0], _activity(worker.pid))
        ended = worker.end(deadline - time.monotonic())
    return Answer(replies, ended, determined=ended.status is not None or hangs)


def _hangs(earlier: _Activity, now: _Activity) -> bool:
    if now.cpu_seconds > _SPINNING_CPU_SECONDS:
        return True
    is_still = abs(now.cpu_seconds - earlier.cpu_seconds) <= _STILL_CPU_SECONDS
    return is_still and not (earlier.waits_for_machine or now.waits_for_machine)


def _activity(pid: int) -> _Activity:
    """Of a process and all that it has started."""
    import psutil  # slow to import, and needed only near a time limit

    cpu_seconds, states = 0.0, set()
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                cpu_seconds += times.user + times.system
                states.add(process.status())
    held_back = {psutil.STATUS_STOPPED}
    if sys.platform == "linux":  # elsewhere, a process that sleeps is said to be running too
        held_back |= {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP}
    return _Activity(cpu_seconds, waits_for_machine=not held_back.isdisjoint(states))
