"""Every child process: in a process group of its own, with a time limit, and gone when its parent is."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from interop.system import descendants

_PR_SET_PDEATHSIG = 1
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.05
# Its input closes when the parent dies, however that happens.
_WATCHDOG = f'read -r _; kill -s KILL -- "-$1"; [ -z "$2" ] || {{ {descendants.KILL_IN_SHELL}; }}'
_MOST_OUTPUT_BYTES = 2**22
_OUTPUT_END_SECONDS = 0.5
_started: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()
_endings: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_watchdogs: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()


class _GroupLeader(subprocess.Popen[bytes]):
    """A child that takes its process group, and the processes that bear its mark, with it when it ends.

    The group's id is the child's own, which no other process can get until the child is reaped. So the
    group is killed between the child's exit and its reaping, and never later.
    """

    def __init__(self, command: Sequence[str], watched: bool, mark: int | None, **options: Any) -> None:
        self.mark = mark
        self._reaping = threading.RLock()
        self._watchdog: subprocess.Popen[bytes] | None = None
        super().__init__(command, start_new_session=True, **options)
        if watched:
            with contextlib.suppress(FileNotFoundError):  # a container may have no shell
                self._watchdog = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, "interop-watchdog", str(self.pid), str(mark or "")],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                _watchdogs.add(self._watchdog)
                if mark:  # it must outlive this process, which may itself be a marked child
                    descendants.set_mark(self._watchdog.pid, None)

    def poll(self) -> int | None:
        with self._reaping:
            if self.returncode is None:
                # The error: it is not ours to wait for, as in a forked copy of its parent.
                with contextlib.suppress(ChildProcessError):
                    if not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                        return None
                    _kill_group(self)
                    descendants.kill(self.mark)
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
    is_watched = on_parent_death == "SIGKILL"
    mark = descendants.new_mark() if is_watched else None
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    elif sys.platform == "linux" and on_parent_death:
        options["preexec_fn"] = _follow_parent(signal.Signals[on_parent_death], mark)
    child: subprocess.Popen[bytes]
    if hasattr(os, "waitid"):  # Windows lacks it, and macOS before Python 3.13
        child = _GroupLeader(command, is_watched, mark, **options)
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


def _follow_parent(death_signal: int, mark: int | None) -> Callable[[], None]:
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(death_signal))
        if mark:
            descendants.set_mark(0, mark)
        if os.getppid() != parent:
            os._exit(1)

    return in_child


def started_by(child: subprocess.Popen[bytes]) -> set[int]:
    """Return the ids of the child and of all that it started, wherever they have gone since."""
    return {child.pid} | descendants.marked(child.mark if isinstance(child, _GroupLeader) else None)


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


class Output:
    """A pipe for a child to print to. Only the end of what it prints is kept.

    As a context manager it gives the descriptor to start the child with, and closes this process's copy.
    """

    def __init__(self) -> None:
        read_end, self._write_end = os.pipe()
        self._kept = bytearray()
        self._reader = threading.Thread(target=self._read, args=[read_end], daemon=True)
        self._reader.start()

    def _read(self, read_end: int) -> None:
        while chunk := os.read(read_end, 2**16):
            self._kept += chunk
            del self._kept[:-_MOST_OUTPUT_BYTES]
        os.close(read_end)

    def __enter__(self) -> int:
        return self._write_end

    def __exit__(self, *exception: object) -> None:
        os.close(self._write_end)

    def text(self) -> str:
        self._reader.join(_OUTPUT_END_SECONDS)  # a process that is still alive may hold the pipe open
        return bytes(self._kept).decode(errors="backslashreplace")  # a driver may print any bytes


def run(command: Sequence[str], limit_seconds: float, **options: Any) -> Ended:
    output, log = Output(), Output()
    with output as stdout, log as stderr:
        child = start(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, **options)
    try:
        status: int | None = child.wait(limit_seconds)
    except subprocess.TimeoutExpired:
        status = None
    finally:
        stop(child)
    return Ended(status, output.text(), log.text())


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="backslashreplace")  # a driver may print any bytes
