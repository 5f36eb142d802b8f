"""Workers: modules of interop that run in a fresh interpreter, where a driver's crash costs only one answer.

A worker's module defines `main(channel)`. The channel is a socket that the child gets as its standard input. A
profile's `python` may be a wrapper script, which may print to standard output or, like sudo, close every descriptor
above the first three.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import msgspec

import interop
from interop.errors import UsageError
from interop.system import children, hangs, x_server
from interop.system.channel import Channel

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Reply = TypeVar("Reply")
Kind = TypeVar("Kind")
Variables = Mapping[str, str | None]  # changes to this process's; None removes one

PROTOCOL = 3  # raise it in a release that changes any worker's messages

_NO_INTEROP, _NO_ENTRY_POINT, _NO_CHANNEL = 90, 91, 92  # exit statuses
_ENTRY_POINT = f"""\
try:
    from interop.system.workers import run_worker
except ImportError as error:
    if str(error.name).partition(".")[0] != "interop":
        raise
    raise SystemExit({_NO_INTEROP} if error.name == "interop" else {_NO_ENTRY_POINT})
run_worker()
"""
_INSTALL_THIS_RELEASE = f"Install interop {interop.__version__} there"


class _Handshake(msgspec.Struct, frozen=True):
    """A worker's first message. Like `run_worker` and its arguments, it must be the same in every later release."""

    protocol: int
    version: str


class WrongPythonError(UsageError):
    """A profile's `python` cannot run this release's workers."""

    def __init__(self, python: str, problem: str) -> None:
        super().__init__(f"python names {python}, which {problem}")


class NoReplyError(Exception):
    """The worker ended or ran out of time. Either way, it is gone."""

    def __init__(self, ended: children.Ended) -> None:
        super().__init__(ended.how_without_log)
        self.ended = ended


def interpreter(variables: Variables, python: str | None) -> tuple[list[str], dict[str, str]]:
    """Return the command and the environment for a Python that imports nothing from the working directory.

    Unless it is another `python`, it imports what this process does.
    """
    if python:
        return [python, "-P"], children.environment(variables)
    home, paths = str(Path(__file__).parents[2]), [path for path in sys.path if path]
    search_path = os.pathsep.join(paths if home in paths else [home, *paths])
    return [sys.executable, "-P"], children.environment({"PYTHONPATH": search_path, **variables})


class Worker:
    """A worker as its parent sees it. This is not multiprocessing, which would run the user's script again.

    `options` are those of `children.start`. Unless they hold `stderr`, what the worker prints is kept as its log.
    """

    def __init__(
        self,
        module: str,
        request: object,
        variables: Variables | None = None,
        python: str | None = None,
        **options: Any,
    ) -> None:
        command, env = interpreter(variables or {}, python)
        self._python, self._has_shaken_hands = python, False
        self._log = children.Output()
        ours, theirs = socket.socketpair()
        with contextlib.ExitStack() as on_failure, theirs, self._log as log:
            on_failure.enter_context(ours)
            descriptor, passing = _passing(theirs)
            command += ["-c", _ENTRY_POINT, module, str(descriptor)]
            options = {"env": env, "stdout": subprocess.DEVNULL, "stderr": log, **passing, **options}
            try:
                self._process = children.start(command, **options)
            except OSError as error:
                if python:
                    raise WrongPythonError(python, f"did not start ({error.strerror})") from None
                raise
            on_failure.pop_all()
        self._channel = Channel(ours)
        self.send(request)

    @property
    def pid(self) -> int:
        return self._process.pid

    def send(self, request: object) -> None:
        self._channel.send(request)

    def receive(self, kind: TypeForm[Reply], limit_seconds: float) -> Reply:
        """Return the next reply, or raise NoReplyError. `kind` is usually a union of tagged structs."""
        deadline = time.monotonic() + limit_seconds
        if not self._has_shaken_hands:
            self._shake_hands(deadline)
        return self._receive(kind, deadline)

    def _receive(self, kind: TypeForm[Reply], deadline: float) -> Reply:
        try:
            hangs.wait(self._channel.wait, deadline - time.monotonic(), self._process)
            return self._channel.receive(kind)
        except hangs.TimeLimitError as error:
            raise NoReplyError(self._stopped(None, was_working=not error.is_hang)) from None
        except EOFError:
            raise NoReplyError(self.end(deadline - time.monotonic())) from None

    def _shake_hands(self, deadline: float) -> None:
        problems: dict[int | None, str] = {
            _NO_INTEROP: "has no interop installed",
            _NO_ENTRY_POINT: f"has an older interop that speaks another protocol. {_INSTALL_THIS_RELEASE}",
            _NO_CHANNEL: "does not pass its standard input on to Python as it is",
        }
        python = self._python or sys.executable
        try:
            theirs = self._receive(_Handshake, deadline)
        except NoReplyError as error:
            if self._python and error.ended.status in problems:
                raise WrongPythonError(python, problems[error.ended.status]) from None
            raise
        if theirs.protocol != PROTOCOL:
            problem = f"has an interop {theirs.version} that speaks another protocol. {_INSTALL_THIS_RELEASE}"
            raise WrongPythonError(python, problem)
        self._has_shaken_hands = True

    def end(self, limit_seconds: float) -> children.Ended:
        """Tell the worker that no more requests will come, and kill it if it takes too long to exit."""
        self._channel.stop_sending()
        try:
            hangs.wait(self._exits_in, max(limit_seconds, 0.1), self._process)
        except hangs.TimeLimitError as error:
            return self._stopped(None, was_working=not error.is_hang)
        return self._stopped(self._process.returncode)

    def _exits_in(self, seconds: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None

    def _stopped(self, status: int | None, was_working: bool = False) -> children.Ended:
        children.stop(self._process)
        log, is_private = self._log.text(), bool(self._python)
        return children.Ended(status, log=log, was_working=was_working, is_log_private=is_private)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        children.stop(self._process)
        self._channel.close()


def _passing(connection: socket.socket) -> tuple[int, dict[str, Any]]:
    """Return the descriptor that the socket will have in a child, and the options that pass it there."""
    if sys.platform == "win32":  # where a socket is no file, and so cannot be standard input
        connection.set_inheritable(True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [connection.fileno()]})
        return connection.fileno(), {"stdin": subprocess.DEVNULL, "startupinfo": inherited}
    return 0, {"stdin": connection}


@dataclass(frozen=True)
class Answer(Generic[Reply]):
    replies: list[Reply]  # as far as the worker got
    ended: children.Ended

    def last(self, kind: type[Kind]) -> Kind | None:
        """Return the latest reply of that type."""
        return next((reply for reply in reversed(self.replies) if isinstance(reply, kind)), None)


def ask(
    module: str, request: object, kind: TypeForm[Reply], limit_seconds: float, **options: Any
) -> Answer[Reply]:
    """Send a new worker one request, and collect its replies until it ends. `options` are those of `Worker`."""
    deadline = time.monotonic() + limit_seconds
    replies: list[Reply] = []
    with Worker(module, request, **options) as worker:
        try:
            while True:
                replies.append(worker.receive(kind, deadline - time.monotonic()))
        except NoReplyError as error:
            return Answer(replies, error.ended)


def run_worker() -> None:
    """Be the worker that the command line names."""
    module, descriptor = sys.argv[1:]
    try:
        inherited = socket.socket(fileno=int(descriptor))
    except OSError:
        sys.exit(_NO_CHANNEL)
    with inherited:
        channel = Channel(inherited.dup())  # which the worker's own children do not inherit
    if sys.platform != "win32":
        import resource

        os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)  # the new standard input
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a driver's crash is an expected answer here
    os.dup2(2, 1)  # what drivers print belongs in the log
    channel.send(_Handshake(PROTOCOL, interop.__version__))

    gc.disable()  # imports make many objects, and no garbage
    main = importlib.import_module(module).main
    gc.freeze()  # or the collector would go through all of those, in timed frames and again at exit
    gc.enable()
    x_server.on_lost_x_server(lambda: print("the X server has gone", file=sys.stderr, flush=True))
    with contextlib.closing(channel):
        main(channel)
