"""A process of replay.py under one driver, as the gate sees it."""

from __future__ import annotations

import contextlib
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from msgspec import Struct

from interop.gate.captures import records
from interop.gate.captures.records import Device, Loader, Parameter, Prepared, Reason, Times, Unchecked
from interop.system import children, hangs
from interop.system.channel import Channel

Value = TypeVar("Value")

SCRIPT = Path(__file__).with_name("replay.py")
_USUAL_LOADER = "libOpenCL.so.1"
_EXIT_SECONDS = 5


class _Reply(Struct, frozen=True):
    value: Any = None
    stage: str = ""  # the one that failed: device, capture, build, call or run
    message: str = ""
    log: str = ""


class ReplayError(Exception):
    """A launch did not run. It `is_fault` if the driver crashed, hung or failed to build, and did not just refuse."""

    def __init__(
        self, reason: Reason, detail: str, is_fault: bool = False, is_build: bool = False, quote: str = ""
    ) -> None:
        super().__init__(detail)
        self.is_fault, self.is_build, self.quote = is_fault, is_build, quote
        self.unchecked = Unchecked(reason, detail, quote)


class Replayer:
    """It starts at the first request, and again after a crash or a hang. Every request may raise ReplayError.

    `limit_seconds` is for each request, and `options` are added to those of every build.
    """

    def __init__(self, variables: Mapping[str, str | None], limit_seconds: float, options: str = "") -> None:
        self._variables, self._limit_seconds, self._options = variables, limit_seconds, options
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        return self._child.pid if self._child else None

    def device(self, capture: Path) -> Device:
        return self._ask(Device, capture, do="device")

    def prepare(self, capture: Path) -> Prepared:
        return self._ask(Prepared, capture, do="prepare")

    def parameters(self, capture: Path) -> list[Parameter]:
        return self._ask(list[Parameter], capture, do="parameters")

    def binary(self, capture: Path) -> bytes:
        return bytes.fromhex(self._ask(str, capture, do="binary"))

    def time(self, capture: Path, count: int) -> Times:
        """Time launches, each on the captured inputs."""
        return self._ask(Times, capture, do="time", count=count)

    def run(self, capture: Path) -> Mapping[int, bytes]:
        """Launch once, and return each memory that the kernel has changed, by its number."""
        with tempfile.TemporaryDirectory(prefix="interop-") as folder:
            numbers = self._ask(list[int], capture, do="run", into=folder)
            return {number: Path(folder, f"{number}.bin").read_bytes() for number in numbers}

    def another(self) -> Replayer:
        """Return a replayer with a process of its own, under the same driver."""
        return Replayer(self._variables, self._limit_seconds, self._options)

    def _start(self, capture: Path) -> subprocess.Popen[bytes]:
        file = capture / records.LOADER
        used = records.read(file, Loader) if file.exists() else Loader()
        # A program's private loader, such as pyopencl's, may know other drivers than the system's does.
        is_private = used.loader and not Path(used.loader).name.startswith("libOpenCL.so")
        loaders = [used.loader, _USUAL_LOADER] if is_private else [_USUAL_LOADER, used.loader]
        command = [sys.executable, "-I", "-S", str(SCRIPT), "--serve", *filter(None, loaders)]
        env = children.environment({"PYOPENCL_HOME": used.pyopencl_home or None, **self._variables})
        ours, theirs = socket.socketpair()
        self._channel, nowhere = Channel(ours), subprocess.DEVNULL
        with theirs:
            return children.start(command, env=env, stdin=theirs, stdout=nowhere, stderr=nowhere)

    def _ask(self, kind: type[Value], capture: Path, **request: object) -> Value:
        self._child = child = self._child or self._start(capture)
        self._channel.send({"capture": str(capture.absolute()), "options": self._options, **request})
        try:
            hangs.wait(self._channel.wait, self._limit_seconds, child)
            reply = self._channel.receive(_Reply)
        except hangs.TimeLimitError as error:
            self.close()
            how = children.Ended(None, was_working=not error.is_idle).how
            # A kernel that keeps the cores busy may only be slow.
            raise ReplayError(
                Reason.NOT_REPLAYED, f"its replay {how}", error.is_hang and error.is_idle
            ) from None
        except EOFError:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(_EXIT_SECONDS)
            self.close()
            how = children.Ended(child.returncode).how
            is_fault = child.returncode != -signal.SIGKILL  # which is the system's answer to a lack of memory
            raise ReplayError(Reason.NOT_REPLAYED, f"its replay {how}", is_fault) from None
        if reply.stage == "run":
            self.close()  # a GPU's context is lost after a kernel's fault
        if reply.stage:
            raise _error_of(reply)
        return msgspec.convert(reply.value, kind)

    def close(self) -> None:
        if self._child:
            children.stop(self._child)
            self._channel.close()
        self._child = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _error_of(reply: _Reply) -> ReplayError:
    if reply.stage == "build":
        # Compilers begin a line with the path of a temporary file, which would name the user's folders.
        errors = re.findall(r"error: (?:\S+:\d+:\d+: )?(.*)", reply.log)
        quote = errors[0][:200] if errors else reply.message
        return ReplayError(
            Reason.NOT_REPLAYED, "it does not build", is_fault=True, is_build=True, quote=quote
        )
    if reply.stage == "run":
        return ReplayError(Reason.NOT_REPLAYED, f"its launch failed: {reply.message}", is_fault=True)
    if reply.stage == "call":
        return ReplayError(Reason.OTHER_DEVICE, f"the device refuses the captured launch: {reply.message}")
    reason = Reason.OTHER_DEVICE if reply.stage == "device" else Reason.NOT_REPLAYED
    return ReplayError(reason, reply.message)
