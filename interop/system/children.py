"""Every child process: in a process group of its own, with a time limit, and gone when its parent is."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

_PR_SET_PDEATHSIG = 1
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.05
# Its input closes when the parent dies, however that happens.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"'
_started: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()
_endings: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_watchdogs: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()


class _GroupLeader(subprocess.Popen[bytes]):
    """A child that takes its process group with it when it ends.

    The group's id is the child's own, which no other process can get until the child is reaped. So the
    group is killed between the child's exit and its reaping, and never later.
    """

    def __init__(self, command: Sequence[str], watched: bool, **options: Any) -> None:
        self._reaping = threading.RLock()
        self._watchdog: subprocess.Popen[bytes] | None = None
        super().__init__(command, start_new_session=True, **options)
        if watched:
            with contextlib.suppress(FileNotFoundError):  # a container may have no shell
                self._watchdog = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, "interop-watchdog", str(self.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                _watchdogs.add(self._watchdog)

    def poll(self) -> int | None:
        with self._reaping:
            if self.returncode is None:
                # The error: it is not ours to wait for, as in a forked copy of its parent.
                with contextlib.suppress(ChildProcessError):
                    if not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                        return None
                    _kill_group(self)
                if self._watchdog:
                    with self._watchdog:
                        self._watchdog.kill()
            return super().poll()

    def wait(self, timeout: float | None = None) -> int:
        started, pause_seconds = time.monotonic(), _FIRST_POLL_SECONDS
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - started >= timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(pause_seconds)
            pause_seconds = min(2 * pause_seconds, _LONGEST_POLL_SECONDS)
        return status

    def kill(self) -> None:
        with self._reaping:
            if self.poll() is None:
                _kill_group(self)


def _kill_group(leader: subprocess.Popen[bytes]) -> None:
    # macOS gives the second error for a group whose members have all exited.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, signal.SIGKILL)


def environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    """This process's variables, for a child. None removes one."""
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def start(
    command: Sequence[str], *, on_parent_death: str | None = "SIGKILL", **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child that the terminal's Ctrl-C does not reach, so that the parent decides how it ends.

    On Linux it gets the named signal when this thread dies. With SIGKILL, so does all that it started, when
    this process dies. None is for a child that ends by itself when its input closes.
    """
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    elif sys.platform == "linux" and on_parent_death:
        options["preexec_fn"] = _follow_parent(signal.Signals[on_parent_death])
    child: subprocess.Popen[bytes]
    if hasattr(os, "waitid"):  # Windows lacks it, and macOS before Python 3.13
        child = _GroupLeader(command, watched=on_parent_death == "SIGKILL", **options)
    else:
        child = subprocess.Popen(command, start_new_session=True, **options)
    _started.add(child)
    return child


def _disown() -> None:
    """In a forked copy of this process, which would keep each child from seeing the end of its input."""
    for child in [*_started, *_watchdogs]:
        if child.stdin and not child.stdin.closed:
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), child.stdin.fileno(), inheritable=False)
    _started.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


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
    if isinstance(child, _GroupLeader) or sys.platform == "win32":
        child.kill()
    elif child.poll() is None:
        _kill_group(child)
    child.wait()


def end_in_background(ending: Callable[[], None]) -> None:
    """For the wait on a child that has done its work. A GPU's driver takes a quarter of a second to close."""
    thread = threading.Thread(target=ending, name="interop-ending")
    thread.start()
    _endings.add(thread)


def wait_for_endings() -> None:
    """Before anything is timed."""
    for thread in list(_endings):
        thread.join()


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
        how = f"exited with status {self.status}"
        if self.status < 0:
            how = f"crashed ({signal.strsignal(-self.status)})"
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
    return file.read().decode(errors="backslashreplace")  # a driver may print any bytes
