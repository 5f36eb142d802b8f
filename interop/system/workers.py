"""One of interop's modules in a fresh interpreter, which answers in lines of JSON as it goes."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self, TypeVar

import msgspec

from interop.system import children, x_server

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Message = TypeVar("Message")

# Runs in the child, whichever release of interop it has: moves standard output, on which every release
# replies, to a pipe that no wrapper script writes to. A wrapper may have closed that pipe, as `sudo` does, so the
# child marks the one that it uses.
_MARK = "interop: replies follow"
_BOOTSTRAP = f"""\
import contextlib, os, runpy, sys
channel, module = int(sys.argv.pop(1)), sys.argv.pop(1)
if channel != 1:
    with contextlib.suppress(OSError):
        os.dup2(channel, 1)
        os.close(channel)
os.write(1, b"\\n{_MARK}\\n")
runpy.run_module(module, run_name="__main__", alter_sys=True)
"""


def _encoded(message: object) -> str:
    """Through the json module, since msgspec's own encoder refuses a file name that is not valid Unicode."""
    return json.dumps(msgspec.to_builtins(message))


def interpreter(env: Mapping[str, str | None], python: str | None) -> tuple[list[str], dict[str, str]]:
    """A command and its variables. Unless it is another `python`, the child imports what this process does.

    It imports nothing from the working directory. A variable that is None in `env` is not passed on.
    """
    home, paths = str(Path(__file__).parents[2]), [path for path in sys.path if path]
    search = {} if python else {"PYTHONPATH": os.pathsep.join(paths if home in paths else [home, *paths])}
    return [python or sys.executable, "-P"], children.environment({**search, **env})


class Worker:
    """Started as a module: multiprocessing would run a user's script again."""

    def __init__(
        self,
        module: str,
        request: object,
        env: Mapping[str, str | None] | None = None,
        python: str | None = None,
    ) -> None:
        command, variables = interpreter(env or {}, python)
        self._log = children.Output()
        with contextlib.ExitStack() as on_failure, self._log as stderr:
            read_end, write_end = os.pipe()
            channel = on_failure.enter_context(os.fdopen(read_end, "rb"))
            passed = () if sys.platform == "win32" else (write_end,)
            try:
                self._process = children.start(
                    [
                        *command,
                        "-c",
                        _BOOTSTRAP,
                        str(write_end if passed else 1),
                        module,
                        _encoded(request),
                    ],
                    env=variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    pass_fds=passed,
                )
            finally:
                os.close(write_end)
            on_failure.pop_all()
        self._replies: queue.SimpleQueue[dict[str, object] | None] = queue.SimpleQueue()
        self._silent = False
        self._both_ended = threading.Barrier(2, action=lambda: self._replies.put(None))
        for stream in (channel, self._process.stdout):
            threading.Thread(target=self._listen, args=[stream], daemon=True).start()

    def _listen(self, stream: IO[bytes]) -> None:
        is_marked = False
        with stream:
            for line in stream:
                if line.strip() == _MARK.encode():
                    is_marked = True
                elif is_marked and line.startswith(b"{"):
                    with contextlib.suppress(ValueError):  # the worker died in the middle of it
                        self._replies.put(json.loads(line))
        if is_marked:
            self._replies.put(None)  # what a wrapper left running may keep the other stream open
        self._both_ended.wait()

    @property
    def pid(self) -> int:
        return self._process.pid

    def tell(self, request: object) -> None:
        """One more request, for `further_requests`. If the worker has died, `reply` will show it."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            os.write(self._process.stdin.fileno(), _encoded(request).encode() + b"\n")

    def dismiss(self) -> None:
        """There will be no more requests."""
        assert self._process.stdin
        self._process.stdin.close()

    def reply(self, limit_seconds: float, kind: TypeForm[Message]) -> Message | None:
        """Of that type, or one of that union. None if the worker has ended, or stays silent for that long."""
        try:
            message = self._replies.get(timeout=max(limit_seconds, 0))
        except queue.Empty:
            self._silent = True
            return None
        return None if message is None else msgspec.convert(message, kind)

    def end(self, limit_seconds: float) -> children.Ended:
        """Wait for it to exit, unless it has fallen silent, and then make sure that it is gone."""
        self.dismiss()
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(0 if self._silent else max(limit_seconds, 0.1))
        children.stop(self._process)
        return children.Ended(status, "", self._log.text())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        children.stop(self._process)
        self.dismiss()


@contextlib.contextmanager
def serving(kind: TypeForm[Message]) -> Iterator[tuple[Message, Callable[[object], None]]]:
    """The worker's side: the request, and a function that sends one reply at once."""
    gc.freeze()  # or the collector would go through all imported modules, in timed frames and again at exit
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a driver's crash is an expected answer here
    # Left open, so that the parent hears the end only when the process has really gone.
    replies = os.fdopen(os.dup(1), "w", newline="\n", closefd=False)
    os.dup2(2, 1)  # drivers print to standard output
    print(file=replies)  # ends any line that a library printed as it was imported
    x_server.on_lost_x_server(lambda: print("the X server has gone", file=sys.stderr, flush=True))
    request = msgspec.convert(json.loads(sys.argv[1]), kind)
    yield request, lambda reply: print(_encoded(reply), file=replies, flush=True)


def further_requests(kind: TypeForm[Message]) -> Iterator[Message]:
    """The worker's side: what the parent tells it, until the parent ends it."""
    return (msgspec.convert(json.loads(line), kind) for line in sys.stdin)
