"""A program with the probe in it, as its parent sees it. Every method raises DriverError if the program fails."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np
import psutil
from numpy.typing import NDArray

from interop.errors import MachineError
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import diagnosis, messages, outputs, screens
from interop.gate.targets.program.child import LIBRARY, Child, EndedError, activity
from interop.gate.targets.program.definition import Clock, Program
from interop.sharing.checks import Status
from interop.system import children, hangs
from interop.system.channel import Channel
from interop.system.drivers import caches

Reply = TypeVar("Reply", bound=messages.Message)
Detail = Literal["", "frames", "run", "trace"]  # see probe/probe.h

_NO_VSYNC = {"vblank_mode": "0", "__GL_SYNC_TO_VBLANK": "0"}
_POLL_SECONDS, _EXIT_SECONDS, _IDLE_SECONDS = 0.02, 2, 3
_SEVERAL_PROCESSES = "draws from several processes, so it has no one frame rate"


class Process(Child):
    def __init__(
        self,
        driver: Driver,
        program: Program,
        variables: dict[str, str],
        for_the_probe: dict[str, str],
        screen: int,
        listener: socket.socket,
    ) -> None:
        super().__init__(driver, program, variables, for_the_probe, screen)
        self.handovers = 0  # how often another process has taken over the drawing, as after a launcher
        self.frame = 0  # the one that it has stopped in, before the swap
        self.tick_seconds = 0.0  # of `advance` and `profile`, as for `begin_turn`
        self.latest: messages.Frames | None = None
        self._listener = listener
        self._channel: Channel | None = None
        self._earlier_channels: list[Channel] = []

    def release(self) -> None:
        """Let the program run at its own pace. The probe stops nowhere once it finds that nobody listens."""
        self._listener.close()
        for channel in filter(None, [self._channel, *self._earlier_channels]):
            channel.close()

    @property
    def pid(self) -> int:
        return self.latest.pid if self.latest else self._child.pid

    def counts(self) -> messages.Counts:
        """Return the counts of the process that draws, or of all that have ended if none does."""
        if self.latest:
            return self.latest.counts
        all_counts = [msgspec.structs.astuple(exited.counts) for exited in self.exits()]
        return messages.Counts(*map(sum, zip(*all_counts, strict=True)))

    def wait_for_first_frame(self) -> bool:
        """Return True once the program has stopped at its first swap, or False if it has ended without one."""
        if self.latest:
            return True
        limit_seconds = self.driver.limit_seconds
        try:
            hangs.wait(self._connects_or_ends, self._started + limit_seconds - time.monotonic(), self._child)
        except hangs.TimeLimitError as error:
            if self.notes():
                what = f"did not show a frame, wait for its device or end in {limit_seconds:.3g} s: {activity(error)}"
            else:
                why = diagnosis.why_unseen(self.members(), LIBRARY) or activity(error)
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

    def advance(self, count: int, pause_ms: float = 0, allowance_seconds: float = 0) -> messages.Frames:
        """Time these frames. `pause_ms` holds up every second one, and the allowance adds to the time limit."""
        self.begin_turn(count, pause_ms, tick_seconds=self.tick_seconds)
        return self.end_turn(allowance_seconds)

    def profile(self, count: int, keeps_spans: bool = False, allowance_seconds: float = 0) -> messages.Frames:
        """Run these frames with each call timed and waited for."""
        self.begin_turn(count, tick_seconds=self.tick_seconds, verb="trace" if keeps_spans else "profile")
        return self.end_turn(allowance_seconds)

    def begin_turn(
        self,
        count: int,
        pause_ms: float = 0,
        limit_seconds: float = 0,
        tick_seconds: float = 0,
        verb: str = "frames",
    ) -> None:
        """Let it draw these frames, or fewer if they take longer than the limit.

        With a tick, the frame clock advances that far in each frame. Under the real clock, each is held for that long.
        """
        assert count > 0
        self._send(
            f"{verb} {count} {round(pause_ms * 1e6)} {round(limit_seconds * 1e9)} {round(tick_seconds * 1e6) * 1000}"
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
            what = f"gave no answer for {limit_seconds:.3g} s after frame {self.frame}: {activity(error)}"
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


def _cpu_seconds(members: list[psutil.Process]) -> float:
    total = 0.0
    for member in members:
        with contextlib.suppress(psutil.Error):
            total += sum(member.cpu_times()[:2])
    return total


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
