"""A program with the probe in it, as its parent sees it. Every method raises DriverError if the program fails."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import psutil
from numpy.typing import NDArray

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.targets.program import messages, screens, silence
from interop.gate.targets.program.definition import Clock, Program
from interop.sharing.checks import Status
from interop.system import children
from interop.system.drivers import caches

Reply = TypeVar("Reply", bound=messages.Message)
Detail = Literal["", "frames", "run", "trace"]  # see probe/probe.h

LIBRARY = Path(__file__).with_name("libinterop-probe.so")
_NO_VSYNC = {"vblank_mode": "0", "__GL_SYNC_TO_VBLANK": "0"}
_POLL_SECONDS, _EXIT_SECONDS = 0.02, 2
_LAST_OUTPUT_CHARACTERS, _LAST_OUTPUT_LINES = 400, 3
_LEAST_FREE_BYTES = 2**16


class ProgramError(DriverError):
    """The program failed, which need not be its driver's doing."""

    def as_failure(self) -> str:
        return self.detail

    def as_refusal(self) -> InteropError:
        name = self.driver.profile.name
        text = f"With the driver profile {name!r}, {self.detail}." if name else f"T{self.detail[1:]}."
        text = f"{text} {self.output}".strip()
        return UsageError(text) if self.status == Status.BAD_INPUT else MachineError(text)


class EndedError(ProgramError):
    """The program ended of its own accord, with status 0, before it had drawn the frames that were asked for."""


class Process:
    def __init__(
        self,
        driver: Driver,
        program: Program,
        variables: dict[str, str],
        folder: Path,
        listener: socket.socket,
    ) -> None:
        self.driver, self.program = driver, program
        self.limit_seconds = driver.limit_seconds  # for each answer
        self.frame = 0  # the one that it has stopped in, before the swap
        self.start_seconds = 0.0  # to its first swap, or to its end if it has none
        self.latest: messages.Frames | None = None
        self.variables = variables  # without the probe's own
        self._folder, self._listener = folder, listener
        self._connection: socket.socket | None = None
        self._exit: tuple[int, float] | None = None  # its status, and when

    def launch(self, for_the_probe: dict[str, str], stack: contextlib.ExitStack) -> None:
        variables, self._started = self.variables | for_the_probe, time.monotonic()
        command, cwd = self.program.command, self.program.cwd
        self._output = children.Output()
        try:
            with self._output as output:
                self._child = children.start(
                    command, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
        except OSError as error:
            reason = silence.cannot_load_probe(self._executable()) or f"{error.filename}: {error.strerror}"
            raise self.failure(Status.BAD_INPUT, f"did not start: {reason}") from None
        self._waiter = threading.Thread(target=self._wait_for_exit, daemon=True)
        self._waiter.start()
        stack.callback(self._end)

    def _wait_for_exit(self) -> None:
        """It is not reaped, which would end what a wrapper has left running in the background."""
        with contextlib.suppress(ChildProcessError):
            found = os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)
            assert found
            status = found.si_status if found.si_code == os.CLD_EXITED else -found.si_status
            self._exit = status, time.monotonic()

    def _end(self) -> None:
        children.stop(self._child)
        self._waiter.join()
        if self._connection:
            self._connection.close()

    def members(self) -> list[psutil.Process]:
        """Return the live processes that the command has started, oldest first."""
        found = []
        for pid in sorted(children.started_by(self._child)):
            with contextlib.suppress(psutil.Error):
                if (member := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    found.append(member)
        return found

    @property
    def pid(self) -> int:
        return self.latest.pid if self.latest else self._child.pid

    def peak_memory_bytes(self) -> int | None:
        """The most that has been resident, where the system tells."""
        if not self.latest:
            return max(each.peak_memory_bytes for each in self.exits()) or None
        with contextlib.suppress(OSError):
            if found := re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_bytes()):
                return 1024 * int(found[1])
        return None

    def code(self) -> str:
        """Return a digest of the program's file and of its command, in which a profile has set each $NAME."""
        digest = hashlib.sha256(self.program.digest.encode())
        if not self.program.trace:
            with contextlib.suppress(OSError), self._executable().open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:16]

    def notes(self) -> list[messages.Note]:
        return messages.decode_notes((self._folder / "notes").read_bytes())

    def exits(self) -> list[messages.Exited]:
        return [note for note in self.notes() if isinstance(note, messages.Exited)]

    def begin(self) -> None:
        """Wait for the first swap, or for the end of a program that has none."""
        while not select.select([self._listener], [], [], _POLL_SECONDS)[0]:
            if self._exit and (self._exit[0] or self.exits() or not self.members()):
                self.start_seconds = self._end_without_frames(*self._exit)
                return
            if time.monotonic() - self._started > self.limit_seconds:
                raise self.failure(Status.TIMEOUT, self._why_no_frame())
        self._connection, _ = self._listener.accept()
        self.latest, self.frame = self._reply(messages.Frames), 1
        self.start_seconds = self.latest.stopped_ns / 1e9 - self._started

    def _end_without_frames(self, status: int, ended: float) -> float:
        if status == 0 and self.exits():
            return max(ended, self._notes_written()) - self._started
        if not self.notes() and (reason := silence.cannot_load_probe(self._executable())):
            raise self.failure(Status.ERROR, f"was not measured: {reason}")
        if status:
            raise self.failure(Status.CRASH if status < 0 else Status.ERROR, _how(status))
        if self.notes():
            raise self.failure(
                Status.ERROR,
                "showed no frame, and launched no kernel or left by _exit, so no work was counted",
            )
        raise self.failure(
            Status.ERROR,
            "ended without drawing in GL or launching an OpenCL kernel (Vulkan and CUDA are not seen)",
        )

    def _notes_written(self) -> float:
        """When the last process ended, which a wrapper need not have waited for."""
        return time.monotonic() - (time.time() - (self._folder / "notes").stat().st_mtime)

    def _why_no_frame(self) -> str:
        limit = f"{self.limit_seconds:.3g} s"
        if self.notes():
            return f"neither showed a frame nor ended in {limit}: {silence.activity(self.members())}"
        return f"drew nothing in {limit}: {silence.before_any_frame(self.members(), LIBRARY)}"

    def _executable(self) -> Path:
        name = self.program.command[0]
        if "/" in name:
            return Path(self.program.cwd or "", name)
        return Path(shutil.which(name, path=self.variables.get("PATH")) or name)

    def advance(self, count: int, pause_seconds: float = 0) -> messages.Frames:
        """A turn. With `pause_seconds`, every second frame is held up that long."""
        return self._turn(f"frames {count} {round(pause_seconds * 1e9)}", count)

    def profile(self, count: int, keeps_spans: bool = False) -> messages.Frames:
        """A turn in which each call is timed and waited for."""
        return self._turn(f"{'trace' if keeps_spans else 'profile'} {count}", count)

    def _turn(self, request: str, count: int) -> messages.Frames:
        assert count > 0
        self.latest = self._ask(request, messages.Frames)
        self.frame += count
        return self.latest

    def picture(self) -> NDArray[np.uint8]:
        """Of the frame that it has stopped in: upright rows of RGB."""
        size = self._ask("picture", messages.Picture)
        if not size.width:
            self._require_room()
            raise MachineError(
                f"No picture could be taken of frame {self.frame} of {self.program.name}, so it cannot be judged.\n"
                f"It needs a current GL context as it swaps, and room for a file in {self._folder.parent}."
            )
        pixels = np.fromfile(self._folder / "picture", np.uint8).reshape(size.height, size.width, 4)
        return np.ascontiguousarray(pixels[::-1, :, :3])

    def sweep(self, size_bytes: int) -> messages.Sweep:
        return self._ask(f"sweep {size_bytes}", messages.Sweep)

    def _ask(self, request: str, kind: type[Reply]) -> Reply:
        if not self._connection:
            raise self.failure(Status.ERROR, "ended without showing a frame")
        with contextlib.suppress(ConnectionError):  # its silence then says why
            self._connection.sendall(f"{request}\n".encode())
        return self._reply(kind)

    def _reply(self, kind: type[Reply]) -> Reply:
        assert self._connection
        line = bytearray()
        while not line.endswith(b"\n"):
            ready = select.select([self._connection, self._listener], [], [], self.limit_seconds)[0]
            if not ready:
                stalled = f"gave no answer for {self.limit_seconds:.3g} s after frame {self.frame}"
                raise self.failure(Status.TIMEOUT, f"{stalled}: {silence.activity(self.members())}")
            if self._listener in ready:
                raise self.failure(Status.ERROR, "draws from several processes, so it has no one frame rate")
            received = b""
            with contextlib.suppress(ConnectionError):
                received = self._connection.recv(2**20)
            if not received:
                raise self._ended_in_a_turn()
            line += received
        return messages.decode(bytes(line), kind)

    def _ended_in_a_turn(self) -> DriverError:
        self._waiter.join(_EXIT_SECONDS)
        status, _ = self._exit or (0, 0)
        if status:
            how = f"{_how(status)} after frame {self.frame}"
            return self.failure(Status.CRASH if status < 0 else Status.ERROR, how)
        failure = self.failure(Status.ERROR, f"ended early, after frame {self.frame}")
        return EndedError(self.driver, failure.status, failure.detail, failure.output)

    def _require_room(self) -> None:
        """A full disk stops the probe and its pictures, and that is no finding about a driver."""
        if shutil.disk_usage(self._folder).free < _LEAST_FREE_BYTES:
            raise MachineError(
                f"The temporary folder {self._folder.parent} is full. Make room there, or name another in TMPDIR."
            )

    def failure(self, status: Status, what: str) -> DriverError:
        self._require_room()
        lines = self._output.text()[-_LAST_OUTPUT_CHARACTERS:].splitlines()
        said = [" ".join(line.split()) for line in lines if line.strip()][-_LAST_OUTPUT_LINES:]
        output = f"The last output of {self.program.name}: {' | '.join(said)!r}" if said else ""
        return ProgramError(self.driver, status, f"the program {self.program.name} {what}", output)


def _how(status: int) -> str:
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"


def require_probe() -> None:
    if sys.platform != "linux":
        raise MachineError("Measuring a program needs Linux.")
    if not LIBRARY.exists():
        raise MachineError(
            "This install lacks the probe, which is built for glibc on x86-64 and AArch64.\n"
            "In a checkout, run scripts/setup."
        )


@contextlib.contextmanager
def start(
    driver: Driver,
    program: Program,
    clock: Clock,
    screen: int = 0,
    detail: Detail = "",
    more_variables: Mapping[str, str] | None = None,
) -> Iterator[Process]:
    """Nothing that the program starts outlives this block."""
    require_probe()
    children.wait_for_endings()
    program = program.expanded(driver.profile.env)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="interop-")))
        (folder / "notes").touch()
        (folder / LIBRARY.name).symlink_to(LIBRARY)  # LD_PRELOAD cannot hold a path with a space
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        descriptor = os.open(folder, os.O_RDONLY)  # the folder's own path may be too long for an address
        stack.callback(os.close, descriptor)
        listener.bind(f"/proc/self/fd/{descriptor}/socket")
        listener.listen()

        changes = {
            **_NO_VSYNC,
            **screens.variables(program.display, driver.profile.env, screen),
            **program.env,
            **driver.variables,
        }
        variables = children.environment({**changes, **(more_variables or {})})
        process = Process(driver, program, variables, folder, listener)
        for_the_probe = {
            "LD_PRELOAD": f"{folder / LIBRARY.name} {variables.get('LD_PRELOAD', '')}".strip(),
            "INTEROP_PROBE_FOLDER": str(folder),
            "INTEROP_PROBE_CLOCK": clock,
            "INTEROP_PROBE_DETAIL": detail,
        }
        process.launch(for_the_probe, stack)
        yield process


@contextlib.contextmanager
def start_cold(driver: Driver, program: Program, clock: Clock, screen: int = 0) -> Iterator[Process]:
    """With empty caches."""
    with caches.empty() as variables, start(driver, program, clock, screen, "", variables) as running:
        yield running
