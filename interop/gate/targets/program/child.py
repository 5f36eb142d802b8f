"""A program's command as a child process: starting and ending it, and what to say when it fails."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import os
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.targets import usage
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import diagnosis, messages, screens
from interop.gate.targets.program.definition import Program
from interop.sharing.checks import Status
from interop.system import children, hangs

LIBRARY = Path(__file__).with_name("libinterop-probe.so")
_GRACE_SECONDS, _SHORT_GRACE_SECONDS, _GRACE_POLL_SECONDS = 3, 0.25, 0.002  # from SIGTERM to SIGKILL
_LAST_OUTPUT_CHARACTERS, _LAST_OUTPUT_LINES = 400, 3
_MIN_FREE_BYTES = 2**16
_STARVED_SHARE = 0.2  # of a time limit, spent waiting for a core
_SEARCHED_OUTPUT_BYTES = 2**27  # for a metric


@dataclass
class _Habits:
    """What a program's earlier processes have shown."""

    needs_wayland: bool | None = None  # None until one has worked
    outlives_sigterm: bool = False


_habits = collections.defaultdict[str, _Habits](_Habits)  # by the program's definition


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

    is_normal_end = True


class Child:
    def __init__(
        self,
        driver: Driver,
        program: Program,
        variables: dict[str, str],
        for_the_probe: dict[str, str],
        screen: int,
    ) -> None:
        self.driver, self.program = driver, program
        self.start_seconds = 0.0  # to its first swap, or to its end if it has none
        self.variables = variables  # without the probe's own
        self._for_the_probe, self._screen = for_the_probe, screen
        self._folder = Path(for_the_probe["INTEROP_PROBE_FOLDER"])
        self._habits = _habits[repr((program.command, program.env))]
        self._is_on_weston = bool(self._habits.needs_wayland)

    def launch(self) -> None:
        variables = self.variables | self._for_the_probe
        if self._is_on_weston:
            variables = screens.on_weston(variables, self._screen)
        self._exit: tuple[int, float] | None = None  # its status, and when
        self._bypass = diagnosis.Bypass(self._folder / LIBRARY.name)
        self._started = time.monotonic()
        command, cwd = self.program.command, self.program.cwd
        self._output = children.Output(_SEARCHED_OUTPUT_BYTES) if self.program.metric else children.Output()
        try:
            with self._output as output:
                self._child = children.start(
                    command, cwd=cwd, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
        except OSError as error:
            reason = diagnosis.cannot_load_probe(self._executable()) or f"{error.filename}: {error.strerror}"
            raise self.failure(Status.BAD_INPUT, f"did not start: {reason}") from None
        self._waiter = threading.Thread(target=self._wait_for_exit, daemon=True)
        self._waiter.start()

    def _wait_for_exit(self) -> None:
        """Note when the command exits. Reaping it would end what a wrapper has left running in the background."""
        with contextlib.suppress(ChildProcessError):
            found = os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)
            assert found
            status = found.si_status if found.si_code == os.CLD_EXITED else -found.si_status
            self._exit = status, time.monotonic()

    def has_ended(self, wait_seconds: float) -> bool:
        self._waiter.join(wait_seconds)
        return self._exit is not None

    def wait_for_end(self) -> None:
        """Wait until a command that was started without the probe has ended with status 0."""
        limit_seconds = self.driver.limit_seconds
        try:
            hangs.wait(self.has_ended, self._started + limit_seconds - time.monotonic(), self._child)
        except hangs.TimeLimitError as error:
            what = f"did not end in {limit_seconds:.3g} s: {activity(error)}"
            raise self._timed_out(what, error, limit_seconds) from None
        assert self._exit
        status, ended = self._exit
        if status:
            raise self._exited_with(status)
        self.start_seconds = ended - self._started

    def printed(self) -> str:
        """Return its standard output and error. They may hold a secret, so no run stores them."""
        return self._output.text()

    def end(self) -> None:
        """End whatever is left of the program. Its notes can still be read."""
        try:
            self._ask_to_end()
        finally:
            children.stop(self._child)
            self._waiter.join()

    def _ask_to_end(self) -> None:
        """Send SIGTERM, and let the program go on from its swap, so that it can remove a lock file."""
        members = self.members()
        for member in members:
            with contextlib.suppress(psutil.Error):
                member.terminate()
        self.release()
        # One that has stayed before gets only the time that a signal's handler needs.
        grace_seconds = _SHORT_GRACE_SECONDS if self._habits.outlives_sigterm else _GRACE_SECONDS
        deadline = time.monotonic() + grace_seconds
        while any(map(_is_alive, members)):
            if time.monotonic() > deadline:
                self._habits.outlives_sigterm = True
                break
            time.sleep(_GRACE_POLL_SECONDS)

    def release(self) -> None:
        """Let the program run at its own pace."""

    def members(self) -> list[psutil.Process]:
        """Return the live processes that the command has started, oldest first."""
        found = []
        for pid in sorted(children.started_by(self._child)):
            with contextlib.suppress(psutil.Error):
                if _is_alive(member := psutil.Process(pid)):
                    found.append(member)
        return found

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

    def has_mark(self, name: str) -> bool:
        """Return whether the probe has left this mark, in any of the program's processes."""
        return (self._folder / name).exists()

    @property
    def whole_seconds(self) -> float:
        """The time from its start to its end, which has come."""
        return max(self._exit[1] if self._exit else time.monotonic(), self._notes_written()) - self._started

    def _notes_written(self) -> float:
        """Return when the last process ended. A wrapper need not have waited for it."""
        return time.monotonic() - (time.time() - (self._folder / "notes").stat().st_mtime)

    def _executable(self) -> Path:
        name = self.program.command[0]
        if "/" in name:
            return Path(self.program.cwd or "", name)
        return Path(shutil.which(name, path=self.variables.get("PATH")) or name)

    def _exited_with(self, status: int, sequel: str = "") -> DriverError:
        what = children.Ended(status).how + sequel
        return self.failure(Status.CRASH if status < 0 else Status.ERROR, what, may_be_chance=True)

    def _timed_out(self, what: str, error: hangs.TimeLimitError, limit_seconds: float) -> DriverError:
        failure = self.failure(Status.TIMEOUT, what, may_be_chance=True)
        waited_seconds = sum(usage.scheduled_seconds(member.pid)[1] for member in self.members())
        failure.was_starved = not error.is_idle and waited_seconds > _STARVED_SHARE * limit_seconds
        return failure

    def _require_room(self) -> None:
        """A full disk stops the probe and its pictures, and that is no finding about a driver."""
        if shutil.disk_usage(self._folder).free < _MIN_FREE_BYTES:
            raise MachineError(
                f"The temporary folder {self._folder.parent} is full. Make room there, or name another in TMPDIR."
            )

    def failure(self, status: Status, what: str, may_be_chance: bool = False) -> DriverError:
        self._require_room()
        lines = self._output.text()[-_LAST_OUTPUT_CHARACTERS:].splitlines()
        last_lines = [" ".join(line.split()) for line in lines if line.strip()][-_LAST_OUTPUT_LINES:]
        output = f"The last output of {self.program.name}: {' | '.join(last_lines)!r}" if last_lines else ""
        return ProgramError(
            self.driver, status, f"the program {self.program.name} {what}", output, may_be_chance
        )


def _is_alive(member: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(member.status() != psutil.STATUS_ZOMBIE)
    return False


def activity(error: hangs.TimeLimitError) -> str:
    if error.is_idle:
        return "it is idle, so it hangs or waits for input"
    return "it is busy, so it hangs or needs a longer --timeout"
