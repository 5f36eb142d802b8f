"""A program with the probe in it, as its parent sees it. Every method raises DriverError if the program fails."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np
import psutil
from numpy.typing import NDArray

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.targets import usage
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import diagnosis, messages, outputs, screens
from interop.gate.targets.program.definition import Clock, Program
from interop.sharing.checks import Status
from interop.system import children, hangs
from interop.system.channel import Channel
from interop.system.drivers import caches

Reply = TypeVar("Reply", bound=messages.Message)
Detail = Literal["", "frames", "run", "trace"]  # see probe/probe.h

LIBRARY = Path(__file__).with_name("libinterop-probe.so")
_NO_VSYNC = {"vblank_mode": "0", "__GL_SYNC_TO_VBLANK": "0"}
_POLL_SECONDS, _EXIT_SECONDS, _IDLE_SECONDS = 0.02, 2, 3
_SEVERAL_PROCESSES = "draws from several processes, so it has no one frame rate"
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


class Process:
    def __init__(
        self,
        driver: Driver,
        program: Program,
        variables: dict[str, str],
        for_the_probe: dict[str, str],
        screen: int,
        listener: socket.socket,
    ) -> None:
        self.driver, self.program = driver, program
        self.frame = 0  # the one that it has stopped in, before the swap
        self.handovers = 0  # how often another process has taken over the drawing, as after a launcher
        self.start_seconds = 0.0  # to its first swap, or to its end if it has none
        self.latest: messages.Frames | None = None
        self.variables = variables  # without the probe's own
        self._for_the_probe, self._screen, self._listener = for_the_probe, screen, listener
        self._folder = Path(for_the_probe["INTEROP_PROBE_FOLDER"])
        self._habits = _habits[repr((program.command, program.env))]
        self._is_on_weston = bool(self._habits.needs_wayland)
        self._channel: Channel | None = None
        self._earlier_channels: list[Channel] = []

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
            what = f"did not end in {limit_seconds:.3g} s: {_activity(error)}"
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
        self._listener.close()
        for channel in filter(None, [self._channel, *self._earlier_channels]):
            channel.close()
        # One that has stayed before gets only the time that a signal's handler needs.
        grace_seconds = _SHORT_GRACE_SECONDS if self._habits.outlives_sigterm else _GRACE_SECONDS
        deadline = time.monotonic() + grace_seconds
        while any(map(_is_alive, members)):
            if time.monotonic() > deadline:
                self._habits.outlives_sigterm = True
                break
            time.sleep(_GRACE_POLL_SECONDS)

    def release(self) -> None:
        """Let the program run at its own pace. The probe stops nowhere once it finds that nobody listens."""
        self._listener.close()

    def members(self) -> list[psutil.Process]:
        """Return the live processes that the command has started, oldest first."""
        found = []
        for pid in sorted(children.started_by(self._child)):
            with contextlib.suppress(psutil.Error):
                if _is_alive(member := psutil.Process(pid)):
                    found.append(member)
        return found

    @property
    def pid(self) -> int:
        return self.latest.pid if self.latest else self._child.pid

    def counts(self) -> messages.Counts:
        """Return the counts of the process that draws, or of all that have ended if none does."""
        if self.latest:
            return self.latest.counts
        all_counts = [msgspec.structs.astuple(exited.counts) for exited in self.exits()]
        return messages.Counts(*map(sum, zip(*all_counts, strict=True)))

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

    def wait_for_first_frame(self) -> bool:
        """Return True once the program has stopped at its first swap, or False if it has ended without one."""
        if self.latest:
            return True
        limit_seconds = self.driver.limit_seconds
        try:
            hangs.wait(self._connects_or_ends, self._started + limit_seconds - time.monotonic(), self._child)
        except hangs.TimeLimitError as error:
            if self.notes():
                what = f"did not show a frame, wait for its device or end in {limit_seconds:.3g} s: {_activity(error)}"
            else:
                why = diagnosis.why_unseen(self.members(), LIBRARY) or _activity(error)
                what = f"made no call of GL or OpenCL in {limit_seconds:.3g} s: {why}"
            raise self._timed_out(what, error, limit_seconds) from None
        has_frames = self._is_connecting()
        if not has_frames and self._lacks_wayland() and screens.has_weston():
            children.stop(self._child)
            self._is_on_weston = True
            self.launch()
            return self.wait_for_first_frame()
        if not has_frames:
            assert self._exit
            self.start_seconds = self._end_without_frames(self._exit[0])
        self._habits.needs_wayland = self._is_on_weston
        if not has_frames:
            return False
        self._channel = Channel(self._listener.accept()[0])
        self.latest, self.frame = self._reply(messages.Frames), 1
        self.start_seconds = self.latest.stopped_ns / 1e9 - self._started
        return True

    def _lacks_wayland(self) -> bool:
        """Return whether the program, which has ended, may have done so for want of a Wayland compositor."""
        if self._is_on_weston or self._habits.needs_wayland is False or self.program.display == screens.NONE:
            return False
        uses_only_wayland = self.has_mark("wayland") and not self.has_mark("x11")
        return uses_only_wayland and not (self.notes() or self.variables.get("WAYLAND_DISPLAY"))

    def has_mark(self, name: str) -> bool:
        """Return whether the probe has left this mark, in any of the program's processes."""
        return (self._folder / name).exists()

    def _is_connecting(self, wait_seconds: float = 0) -> bool:
        return bool(select.select([self._listener], [], [], wait_seconds)[0])

    def _connects_or_ends(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self._is_connecting(_POLL_SECONDS):
            if self._exit and (self._exit[0] or self.exits() or not self.members()):
                break
            if reason := self._bypass.lasting_reason(self.members, self.notes):
                raise self.failure(Status.ERROR, f"cannot be measured: {reason}")
            if time.monotonic() > deadline:
                return False
        return True

    @property
    def whole_seconds(self) -> float:
        """The time from its start to its end, which has come."""
        return max(self._exit[1] if self._exit else time.monotonic(), self._notes_written()) - self._started

    def _end_without_frames(self, status: int) -> float:
        """Return how long the program ran, if it did any work and succeeded."""
        if status == 0 and self.exits():
            return self.whole_seconds
        reason = diagnosis.cannot_load_probe(self._executable()) or ("" if status else self._bypass.reason)
        if reason and not self.notes():
            raise self.failure(Status.ERROR, f"was not measured: {reason}")
        advice = ""
        if self._lacks_wayland():
            advice = ". It seems to need Wayland, so install Weston (Debian and Ubuntu: apt install weston)"
        if status or advice:
            raise self._exited_with(status, advice)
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
        """Return when the last process ended. A wrapper need not have waited for it."""
        return time.monotonic() - (time.time() - (self._folder / "notes").stat().st_mtime)

    def _executable(self) -> Path:
        name = self.program.command[0]
        if "/" in name:
            return Path(self.program.cwd or "", name)
        return Path(shutil.which(name, path=self.variables.get("PATH")) or name)

    def advance(self, count: int, pause_ms: float = 0, allowance_seconds: float = 0) -> messages.Frames:
        """Time these frames. `pause_ms` holds up every second one, and the allowance adds to the time limit."""
        self.begin_turn(count, pause_ms)
        return self.end_turn(allowance_seconds)

    def profile(self, count: int, keeps_spans: bool = False, allowance_seconds: float = 0) -> messages.Frames:
        """Run these frames with each call timed and waited for."""
        self._send(f"{'trace' if keeps_spans else 'profile'} {count}")
        return self.end_turn(allowance_seconds)

    def begin_turn(
        self, count: int, pause_ms: float = 0, limit_seconds: float = 0, tick_seconds: float = 0
    ) -> None:
        """Let it draw these frames, or fewer if they take longer than the limit.

        With a tick, the frame clock advances that far in each frame. Under the real clock, each is held for that long.
        """
        assert count > 0
        self._send(
            f"frames {count} {round(pause_ms * 1e6)} {round(limit_seconds * 1e9)} {round(tick_seconds * 1e6) * 1000}"
        )

    def end_turn(self, allowance_seconds: float = 0) -> messages.Frames:
        """Wait for the turn's end. If another process takes over the drawing, the turn has no frames."""
        self.latest = self._reply(messages.Frames, allowance_seconds)
        self.frame = self.frame + len(self.latest.frame_ns) if self.latest.frame_ns else 1
        return self.latest

    def picture(self) -> NDArray[np.uint8]:
        """Return the frame that it has stopped in, as upright rows of RGB."""
        size = self._ask("picture", messages.Picture)
        if not size.width:
            self._require_room()
            raise MachineError(
                f"No picture could be taken of frame {self.frame} of {self.program.name}, so it cannot be judged.\n"
                f"It needs a current GL context that can read the window as it swaps, "
                f"and room for a file in {self._folder.parent}."
            )
        pixels = np.fromfile(self._folder / "picture", np.uint8).reshape(size.height, size.width, 4)
        return np.ascontiguousarray(pixels[::-1, :, :3])

    def sweep(self, size_bytes: int) -> messages.Sweep:
        return self._ask(f"sweep {size_bytes}", messages.Sweep)

    def _send(self, request: str) -> None:
        if not self._channel:
            raise self.failure(Status.ERROR, "ended without showing a frame")
        self._channel.send_line(request)

    def _ask(self, request: str, kind: type[Reply]) -> Reply:
        self._send(request)
        return self._reply(kind)

    def _reply(self, kind: type[Reply], allowance_seconds: float = 0) -> Reply:
        channel, limit_seconds = self._channel, self.driver.limit_seconds + allowance_seconds
        assert channel
        try:
            hangs.wait(
                lambda seconds: channel.wait(seconds, also=[self._listener]), limit_seconds, self._child
            )
            if channel.is_ready:
                reply = channel.receive(kind)
                self._require_one_drawing_process()
                return reply
        except hangs.TimeLimitError as error:
            what = f"gave no answer for {limit_seconds:.3g} s after frame {self.frame}: {_activity(error)}"
            raise self._timed_out(what, error, limit_seconds) from None
        except EOFError:
            if not self._wait_for_successor():
                raise self._ended_in_a_turn() from None
        if kind is not messages.Frames or not self.latest:
            raise self.failure(Status.ERROR, _SEVERAL_PROCESSES)
        self._earlier_channels.append(channel)
        self._channel = Channel(self._listener.accept()[0])
        self.handovers += 1
        return self._reply(kind)

    def _require_one_drawing_process(self) -> None:
        if self._is_connecting():
            raise self.failure(Status.ERROR, _SEVERAL_PROCESSES)
        for channel in self._earlier_channels:
            with contextlib.suppress(EOFError):
                if channel.wait(0) and channel.receive(messages.Frames):
                    raise self.failure(Status.ERROR, _SEVERAL_PROCESSES)

    def _wait_for_successor(self) -> bool:
        """Return whether another process goes on to show a frame, as after `exec`.

        Once the command itself has ended, what it left behind counts only while it works.
        """
        deadline = time.monotonic() + self.driver.limit_seconds
        cpu_seconds, busy_at = 0.0, time.monotonic()
        while not self._is_connecting(_POLL_SECONDS):
            members, now = self.members(), time.monotonic()
            if (used_seconds := _cpu_seconds(members)) != cpu_seconds:
                cpu_seconds, busy_at = used_seconds, now
            is_over = self._exit and (self._exit[0] or now > busy_at + _IDLE_SECONDS)
            if is_over or not members or now > deadline:
                return False
        return True

    def _ended_in_a_turn(self) -> DriverError:
        self._waiter.join(_EXIT_SECONDS)
        status, _ = self._exit or (0, 0)
        if status:
            return self._exited_with(status, f" after frame {self.frame}")
        failure = self.failure(Status.ERROR, f"ended early, after frame {self.frame}")
        return EndedError(self.driver, failure.status, failure.detail, failure.output, may_be_chance=True)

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


def _cpu_seconds(members: list[psutil.Process]) -> float:
    total = 0.0
    for member in members:
        with contextlib.suppress(psutil.Error):
            total += sum(member.cpu_times()[:2])
    return total


def _activity(error: hangs.TimeLimitError) -> str:
    if error.is_idle:
        return "it is idle, so it hangs or waits for input"
    return "it is busy, so it hangs or needs a longer --timeout"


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
    cold: bool = False,
    has_probe: bool = True,
) -> Iterator[Process]:
    """Start the program, with empty caches if `cold`. Nothing that it starts outlives this block."""
    require_probe()
    children.wait_for_endings()
    program = program.expanded(driver.profile.env)
    with contextlib.ExitStack() as stack:
        stack.enter_context(outputs.cleared(program))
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
            **(stack.enter_context(caches.empty()) if cold else {}),
        }
        variables = children.environment(changes)
        for_the_probe = {
            "LD_PRELOAD": f"{folder / LIBRARY.name} {variables.get('LD_PRELOAD', '')}".strip(),
            "INTEROP_PROBE_FOLDER": str(folder),
            "INTEROP_PROBE_CLOCK": clock,
            "INTEROP_PROBE_DETAIL": detail,
            **program.probe_variables,
            # The probe says so too, but a program's own default options would replace that.
            "ASAN_OPTIONS": f"{variables.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
        }
        if not has_probe:
            for_the_probe = {"INTEROP_PROBE_FOLDER": str(folder)}
        process = Process(driver, program, variables, for_the_probe, screen, listener)
        process.launch()
        stack.callback(process.end)
        yield process
