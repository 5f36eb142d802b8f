"""Saying which kernel crashed the process, as one that writes out of bounds does on a CPU device.

Python cannot handle the signal itself: the crashing thread would need the interpreter's lock, whose holder may be
waiting for that very kernel. So the running kernels' names are kept in a mapped file, and faulthandler wakes a small
second process, which reads the file and prints the message.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import mmap
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyopencl as cl

from interop.sharing.cl import quirks
from interop.system import children

_NAMES_BYTES = 4096
# A wait costs some tens of microseconds, so this rate keeps them under 1% of the time.
_WAITS_PER_SECOND, _MAX_SAVED_WAITS = 200, 64
_SIGACTION_BYTES = 256  # more than any system's struct

record: KernelRecord | None = None


class KernelRecord:
    """Keeps the names of the kernels that may be running in `names`, on one line.

    Launches only join a queue. So if it `may_wait`, it lets one kernel finish before another starts, as often as
    it can afford to, and a single name remains.
    """

    def __init__(self, names: mmap.mmap, may_wait: bool) -> None:
        self._names, self._may_wait = names, may_wait
        self._running: dict[str, cl.Event] = {}
        self._saved_waits, self._counted_at = float(_MAX_SAVED_WAITS), time.monotonic()

    def launch(
        self, enqueue: Callable[..., cl.Event], queue: Any, kernel: Any, *arguments: Any, **options: Any
    ) -> cl.Event:
        name = kernel.function_name
        if name not in self._running:
            if self._running and self._may_wait and self._can_afford_wait():
                for event in list(self._running.values()):
                    event.wait()
                self._running.clear()
            self._write(" ".join([*self._running, name]))
        for value in (*arguments, *options.values()):
            if isinstance(value, list | tuple) and cl.UserEvent in map(type, value):
                self._may_wait = (
                    False  # the program has yet to release this kernel, so a wait would never end
                )
        self._running[name] = event = enqueue(queue, kernel, *arguments, **options)
        return event

    def note_finished(self) -> None:
        self._running.clear()
        self._write("")

    def _can_afford_wait(self) -> bool:
        earlier, self._counted_at = self._counted_at, time.monotonic()
        earned = (self._counted_at - earlier) * _WAITS_PER_SECOND
        self._saved_waits = min(self._saved_waits + earned, _MAX_SAVED_WAITS)
        if self._saved_waits < 1:
            return False
        self._saved_waits -= 1
        return True

    def _write(self, names: str) -> None:
        line = names.encode()[: _NAMES_BYTES - 1] + b"\n"
        self._names[: len(line)] = line


def watch(device: cl.Device) -> None:
    """Report a crash from now on, unless the program has set up faulthandler for itself."""
    global record
    if record or faulthandler.is_enabled():
        return
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("crash_message.py"))]
    with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:  # a run can do without the report
        file.write(b"\n" * _NAMES_BYTES)
        file.flush()
        names = mmap.mmap(file.fileno(), _NAMES_BYTES)
        reporter = children.start(command, on_parent_death=None, stdin=subprocess.PIPE, stdout=file)
        assert reporter.stdin
        _enable_faulthandler(reporter.stdin.fileno())
        atexit.register(_stop, reporter)
        record = KernelRecord(names, may_wait=quirks.is_cpu(device))


def _enable_faulthandler(descriptor: int) -> None:
    """Enable it for all but SIGFPE, which PoCL catches so that a kernel may divide an integer by zero."""
    if sys.platform == "win32":
        faulthandler.enable(descriptor)
        return
    sigaction, earlier = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(_SIGACTION_BYTES)
    sigaction(int(signal.SIGFPE), None, earlier)
    faulthandler.enable(descriptor)
    sigaction(int(signal.SIGFPE), earlier, None)


def _stop(reporter: subprocess.Popen[bytes]) -> None:
    faulthandler.disable()
    reporter.communicate()
