"""One of interop's modules in a fresh interpreter, which answers in lines of JSON as it goes."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from interop import children, drivers


def invocation(module: str, env: Mapping[str, str], python: str | None) -> tuple[list[str], dict[str, str]]:
    """A command and its variables. Unless it is another `python`, the child imports what this process does.

    It imports nothing from the working directory.
    """
    home, paths = str(Path(__file__).parent.parent), [path for path in sys.path if path]
    search = {} if python else {"PYTHONPATH": os.pathsep.join(paths if home in paths else [home, *paths])}
    return [python or sys.executable, "-P", "-m", module], {**os.environ, **search, **env}


class Worker:
    """Started as `python -m`: multiprocessing would run a user's script again."""

    def __init__(
        self, module: str, request: object, env: Mapping[str, str] | None = None, python: str | None = None
    ) -> None:
        command, variables = invocation(module, env or {}, python)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = children.start(
                [*command, json.dumps(request)],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
        except BaseException:
            self._log.close()
            raise
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._silent = False
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(b"{") and line.endswith(b"}\n"):
                    self._replies.put(json.loads(line))
        self._replies.put(None)

    @property
    def pid(self) -> int:
        return self._process.pid

    def tell(self, request: object) -> None:
        """One more request, for `further_requests`. If the worker has died, `reply` will show it."""
        assert self._process.stdin
        with contextlib.suppress(OSError):
            os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\n")

    def dismiss(self) -> None:
        """There will be no more requests."""
        assert self._process.stdin
        self._process.stdin.close()

    def reply(self, limit_seconds: float) -> dict[str, Any] | None:
        """None if the worker has ended, or stays silent for that long."""
        try:
            return self._replies.get(timeout=max(limit_seconds, 0))
        except queue.Empty:
            self._silent = True
            return None

    def end(self, limit_seconds: float) -> children.Ended:
        """Wait for it to exit, unless it has fallen silent, and then make sure that it is gone."""
        self.dismiss()
        status = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = self._process.wait(0 if self._silent else max(limit_seconds, 0.1))
        children.stop(self._process)
        return children.Ended(status, "", children.text_of(self._log))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        children.stop(self._process)
        self.dismiss()
        self._log.close()


def ask(
    module: str, request: object, limit_seconds: float, env: Mapping[str, str] | None = None
) -> tuple[dict[str, Any], children.Ended]:
    """All that a worker answered, merged, as far as it got in the time; and how it ended."""
    deadline, found = time.monotonic() + limit_seconds, {}
    with Worker(module, request, env) as worker:
        while (reply := worker.reply(deadline - time.monotonic())) is not None:
            found.update(reply)
        return found, worker.end(deadline - time.monotonic())


@contextlib.contextmanager
def serving() -> Iterator[tuple[Any, Callable[[Mapping[str, Any]], None]]]:
    """The worker's side: the request, and a function that sends one reply at once."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a driver's crash is an expected answer here
    # Left open, so that the parent hears the end only when the process has really gone.
    replies = os.fdopen(os.dup(1), "w", newline="\n", closefd=False)
    os.dup2(2, 1)  # drivers print to standard output
    drivers.on_lost_x_server(lambda: print("the X server has gone", file=sys.stderr, flush=True))
    yield json.loads(sys.argv[1]), lambda reply: print(json.dumps(reply), file=replies, flush=True)


def further_requests() -> Iterator[Any]:
    """The worker's side: what the parent tells it, until the parent ends it."""
    return map(json.loads, sys.stdin)
