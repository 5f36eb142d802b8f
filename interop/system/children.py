"""Child processes: each in a process group of its own, and gone when its parent is.

A daemon leaves its parent, its process group and its session, and may clear its variables. It keeps its resource
limits. So on Linux a child is marked with a random limit on file locks, which has not been enforced since Linux 2.4.
"""

from __future__ import annotations

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

if sys.platform == "linux":
    import resource

_RLIMIT_LOCKS = 10
# A watchdog's arguments are a signal and a mark, and its input is the child's id. That input closes however the
# parent dies. It looks for the mark three times, to catch what was forked meanwhile.
_WATCHDOG = """
read -r group && { read -r _; kill -s "$1" -- "-$group"; }
[ -z "$2" ] || for round in 1 2 3; do
    for file in $(grep -ls "^Max file locks  *$2 " /proc/[0-9]*/limits); do
        pid=${file#/proc/}; kill -s KILL "${pid%/limits}"
    done
done
"""
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.0005, 0.02
_MAX_OUTPUT_BYTES = 2**22
_OUTPUT_END_SECONDS = 0.5

_starting = threading.RLock()
_started: weakref.WeakSet[subprocess.Popen[bytes]] = weakref.WeakSet()
_watchdogs: set[subprocess.Popen[bytes]] = set()
_endings: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def start(
    command: Sequence[str],
    *,
    on_parent_death: str | None = "SIGKILL",
    may_daemonize: bool = True,
    **options: Any,
) -> subprocess.Popen[bytes]:
    """Start a child that the terminal's Ctrl-C does not reach, so that the parent decides how it ends.

    When this process dies, the child's group gets the named signal. None is for a child that ends by itself when
    its input closes. With SIGKILL and `may_daemonize`, processes that have left the group die too.
    """
    child: subprocess.Popen[bytes]
    with _starting:
        if sys.platform == "win32":
            child = subprocess.Popen(command, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP, **options)
        elif hasattr(os, "waitid"):  # macOS lacks it before Python 3.13
            mark = _new_mark() if may_daemonize and on_parent_death == "SIGKILL" else None
            child = _GroupLeader(command, on_parent_death, mark, **options)
        else:
            child = subprocess.Popen(command, start_new_session=True, **options)
        _started.add(child)
    return child


class _GroupLeader(subprocess.Popen[bytes]):
    """A child that takes its process group, and the processes that bear its mark, with it when it ends.

    The group's id is the child's own, which no other process can get until the child is reaped. So the
    group is killed between the child's exit and its reaping, and never later.
    """

    def __init__(
        self, command: Sequence[str], on_parent_death: str | None, mark: int | None, **options: Any
    ) -> None:
        self.mark = mark
        self._reaping = threading.RLock()
        self._watchdog = _start_watchdog(on_parent_death, mark) if on_parent_death else None
        try:
            with _marking(mark):
                super().__init__(command, start_new_session=True, **options)
        except OSError:
            self._stop_watchdog()
            raise
        if self._watchdog and self._watchdog.stdin:
            self._watchdog.stdin.write(b"%d\n" % self.pid)

    def _stop_watchdog(self) -> None:
        if self._watchdog:
            with self._watchdog:
                self._watchdog.kill()
            _watchdogs.discard(self._watchdog)

    def poll(self) -> int | None:
        with self._reaping:
            if self.returncode is None:
                # The error means that it is not ours to wait for, as in a forked copy of its parent.
                with contextlib.suppress(ChildProcessError):
                    if not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                        return None
                    _kill_group(self)
                    _kill_marked(self.mark)
                self._stop_watchdog()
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


def _start_watchdog(signal_name: str, mark: int | None) -> subprocess.Popen[bytes] | None:
    arguments = signal_name.removeprefix("SIG"), str(mark or "")
    # With no mark of its own, it outlives this process even if this is a marked child.
    with contextlib.suppress(FileNotFoundError), _marking(mark and resource.RLIM_INFINITY):
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "interop-watchdog", *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        _watchdogs.add(watchdog)
        return watchdog
    return None  # a container may have no shell


def _new_mark() -> int | None:
    """Return a limit that no other process has, or None where processes cannot be marked."""
    if sys.platform != "linux" or resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
        return None
    return 2**60 + secrets.randbits(60)


@contextlib.contextmanager
def _marking(mark: int | None) -> Iterator[None]:
    """Bear the mark for a moment, so that a child inherits it before it can fork.

    `preexec_fn` can deadlock beside threads, and a launcher in between would change what a measured program sees.
    A process that other code starts on another thread meanwhile would inherit the mark too, so the library, which
    runs in other people's programs, starts nothing that `may_daemonize`.
    """
    with contextlib.ExitStack() as restore:
        if mark:
            own_limits = resource.getrlimit(_RLIMIT_LOCKS)
            with contextlib.suppress(OSError, ValueError):  # a sandbox may forbid it
                resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))
                restore.callback(resource.setrlimit, _RLIMIT_LOCKS, own_limits)
        yield


def _marked(mark: int | None) -> set[int]:
    """Return the ids of the processes that bear the mark, zombies included."""
    pids = set()
    for folder in Path("/proc").glob("[0-9]*") if mark else ():
        with contextlib.suppress(OSError):
            if resource.prlimit(int(folder.name), _RLIMIT_LOCKS)[0] == mark:
                pids.add(int(folder.name))
    return pids


def _kill_marked(mark: int | None) -> None:
    killed: set[int] = set()
    while pids := _marked(mark) - killed:
        for pid in pids:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= pids


def _disown() -> None:
    """In a forked copy of this process, close the pipes that would keep children from seeing the original's end."""
    global _starting
    _starting = threading.RLock()  # its holder may be a thread that the copy lacks
    for child in [*_started, *_watchdogs]:
        if child.stdin and not child.stdin.closed:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), child.stdin.fileno(), inheritable=False)
    _started.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    """Return this process's variables with these changes, in which None removes one."""
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def started_by(child: subprocess.Popen[bytes]) -> set[int]:
    """Return the ids of the child and of all that it started, wherever they have gone since."""
    return {child.pid} | _marked(child.mark if isinstance(child, _GroupLeader) else None)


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
    """Wait on another thread for a child that has done its work. A GPU's driver takes 0.25 s to close."""
    thread = threading.Thread(target=ending, name="interop-ending")
    thread.start()
    _endings.add(thread)


def wait_for_endings() -> None:
    """Wait for the children that are ending in the background. Call it before timing anything."""
    for thread in list(_endings):
        thread.join()


def stop_all() -> None:
    """End every child. Threads that wait for children do not hear Ctrl-C."""
    with _starting:
        running = list(_started)
    for child in running:
        stop(child)


@dataclass(frozen=True)
class Ended:
    """How a child ended."""

    status: int | None  # None: it ran past its time limit
    output: str = ""
    log: str = ""
    was_working: bool = False  # when its time ran out, so it may only be slow: see hangs.py
    is_log_private: bool = False  # a user's wrapper script may have printed a secret

    @property
    def how_without_log(self) -> str:
        if self.status is None:
            return "had not finished when its time ran out" if self.was_working else "hung"
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    @property
    def how(self) -> str:
        """How it ended, in words, with the last line of its log if that may be stored."""
        lines = self.log.strip().splitlines()
        if self.status is None or self.is_log_private or not lines:
            return self.how_without_log
        return f"{self.how_without_log}: {lines[-1].strip()[:200]}"


class Output:
    """A pipe for a child to print to. Only the end of what it prints is kept.

    As a context manager it gives the descriptor to start the child with, and closes this process's copy.
    """

    def __init__(self, most_bytes: int = _MAX_OUTPUT_BYTES) -> None:
        self._most_bytes = most_bytes
        read_end, self._write_end = os.pipe()
        self._kept = bytearray()
        self._reader = threading.Thread(target=self._read, args=[read_end], daemon=True)
        self._reader.start()

    def _read(self, read_end: int) -> None:
        while chunk := os.read(read_end, 2**16):
            self._kept += chunk
            del self._kept[: -self._most_bytes]
        os.close(read_end)

    def __enter__(self) -> int:
        return self._write_end

    def __exit__(self, *exception: object) -> None:
        os.close(self._write_end)

    def text(self) -> str:
        self._reader.join(_OUTPUT_END_SECONDS)  # a process that is still alive may hold the pipe open
        return bytes(self._kept).decode(errors="backslashreplace")  # a driver may print any bytes


def run(command: Sequence[str], limit_seconds: float, **options: Any) -> Ended:
    """Run a tool to its end."""
    output, log = Output(), Output()
    with output as stdout, log as stderr:
        child = start(
            command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, may_daemonize=False, **options
        )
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
