"""Every child process: in a process group of its own, with a time limit, and gone when its parent is."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Any

_PR_SET_PDEATHSIG = 1
_started: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()


def start(
    command: Sequence[str], *, on_parent_death: str | None = "SIGKILL", **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child that the terminal's Ctrl-C does not reach, so that the parent decides how it ends.

    On Linux it gets the named signal when this thread dies. None is for a child that ends by itself
    when its input closes.
    """
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    elif sys.platform == "linux" and on_parent_death:
        options["preexec_fn"] = _follow_parent(signal.Signals[on_parent_death])
    child = subprocess.Popen(command, start_new_session=True, **options)
    _started.add(child)
    return child


def _follow_parent(death_signal: int) -> Callable[[], None]:
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(death_signal))
        if os.getppid() != parent:
            os._exit(1)

    return in_child


def stop(child: subprocess.Popen[bytes], grace_seconds: float = 0) -> None:
    """End a child and whatever it started, asking first if there is a grace period."""
    if grace_seconds and child.poll() is None:
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(grace_seconds)
    if child.poll() is None:
        if sys.platform == "win32":
            child.kill()
        else:
            # It may have ended meanwhile, for which macOS gives the second error.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def stop_all() -> None:
    """For Ctrl-C, which threads that wait for children do not hear."""
    for child in list(_started):
        stop(child)


@dataclass(frozen=True)
class Ended:
    status: int | None  # None: it ran past its time limit
    output: str
    log: str

    @property
    def how(self) -> str:
        """How it ended, in words, with the last thing it said."""
        if self.status is None:
            return "hung"
        crashed = self.status < 0
        how = (
            f"crashed ({signal.strsignal(-self.status)})" if crashed else f"exited with status {self.status}"
        )
        lines = self.log.strip().splitlines()
        return f"{how}: {lines[-1].strip()[:200]}" if lines else how


def run(command: Sequence[str], limit_seconds: float, **options: Any) -> Ended:
    # Files, not pipes: a driver's helper process can hold a pipe open long after the child has gone.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        child = start(command, stdin=subprocess.DEVNULL, stdout=output, stderr=log, **options)
        try:
            status: int | None = child.wait(limit_seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            stop(child)
        return Ended(status, text_of(output), text_of(log))


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
