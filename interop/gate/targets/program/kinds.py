"""Finding out what ends a program's steps: its swaps, its waits after drawing offscreen, or any wait for a device.

A program may wait while it loads, and swap much later. So the answer here is quick, and a later swap overrules it:
the probe then goes by swaps, and the watch sees a new phase.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
from collections.abc import Iterator

from interop.gate.targets.contract import WATCH_SECONDS
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import messages, process
from interop.gate.targets.program.child import EndedError
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.process import Process
from interop.sharing.checks import Status

_OFFSCREEN, _SLICE = "INTEROP_PROBE_OFFSCREEN", "INTEROP_PROBE_SLICE_NS"  # see probe/steps.h
_TRIAL_SECONDS = 1
_TRIALS_WITH_GL = 3  # a program that has a display, or has drawn, gets longer to show what it does
MIN_OFFSCREEN_FRAMES = 16  # a program that ends after fewer is timed as a whole


class Kind(enum.Enum):
    SWAPS = enum.auto()
    OFFSCREEN = enum.auto()
    WAITS = enum.auto()


_known: dict[str, Kind] = {}


def _key(program: Program) -> str:
    return repr((program.command, program.env, program.cwd))


def offscreen(program: Program) -> Program:
    """Return the program with its frames ending at each wait for GL that follows a draw."""
    return dataclasses.replace(program, probe_variables={_OFFSCREEN: "1"})


def with_its_frames(driver: Driver, program: Program) -> Program:
    """Return the program with its frames ending at its swaps, or at its waits if it draws offscreen."""
    return offscreen(program) if find(driver, program) == Kind.OFFSCREEN else program


def for_soak(driver: Driver, program: Program) -> Program:
    """Return the program with its frames, or refuse one that shows none in the time that it is watched."""
    if find(driver, program) == Kind.WAITS:
        with process.start(driver, sliced(program, watch_seconds(program)), Clock.REAL) as started:
            started.wait_for_first_frame()
            if not started.has_mark("swap"):
                raise started.failure(Status.BAD_INPUT, "shows no frames, so it cannot be soaked")
        note_late_swap(program)
    return with_its_frames(driver, program)


def watch_seconds(program: Program) -> float:
    return WATCH_SECONDS if program.watch_seconds is None else max(program.watch_seconds, _TRIAL_SECONDS)


def sliced(program: Program, seconds: float) -> Program:
    """Return the program with its steps noted. It stops at the first wait after each slice of this length."""
    return dataclasses.replace(program, probe_variables={_SLICE: str(max(round(seconds * 1e9), 1))})


def step_notes(started: Process) -> list[messages.Steps]:
    return [note for note in started.notes() if isinstance(note, messages.Steps)]


def find(driver: Driver, program: Program) -> Kind:
    """Return the program's kind. It is tried only if `first_run` has not yet done that."""
    if _key(program) not in _known:
        with first_run(driver, program):
            pass
    return _known[_key(program)]


def note_late_swap(program: Program) -> None:
    _known[_key(program)] = Kind.SWAPS


@contextlib.contextmanager
def first_run(driver: Driver, program: Program) -> Iterator[Process]:
    """Run the program until it has loaded its drivers and shown its kind. The first driver decides that."""
    key, clock = _key(program), Clock.FRAME if program.clock == Clock.FRAME else Clock.REAL
    if _known.get(key, Kind.WAITS) == Kind.WAITS:
        with process.start(driver, sliced(program, _TRIAL_SECONDS), clock) as started:
            kind = _kind_of(started)
            if kind != Kind.OFFSCREEN or key in _known:
                _known.setdefault(key, kind)
                yield started
                return
        _known[key] = Kind.OFFSCREEN if _has_pictures(driver, program) else Kind.WAITS
        with first_run(driver, program) as started:
            yield started
        return
    with process.start(driver, with_its_frames(driver, program), clock) as started:
        started.wait_for_first_frame()
        yield started


def _kind_of(started: Process) -> Kind:
    has_ended, earlier_frames = not started.wait_for_first_frame(), 0
    for _ in range(_TRIALS_WITH_GL - 1):
        if has_ended or started.has_mark("swap"):
            break
        earlier_frames = _frames(started)
        if not (earlier_frames or started.has_mark("x11") or started.has_mark("wayland")):
            break
        try:
            started.advance(1)
        except EndedError:
            has_ended = True
    if started.has_mark("swap"):
        return Kind.SWAPS
    frames = _frames(started)
    draws_on = frames >= MIN_OFFSCREEN_FRAMES if has_ended else frames > earlier_frames
    return Kind.OFFSCREEN if draws_on else Kind.WAITS


def _frames(started: Process) -> int:
    return sum(note.frames for note in step_notes(started))


def _has_pictures(driver: Driver, program: Program) -> bool:
    """Return whether what it draws can be read as colors, which compute shaders and depth buffers cannot."""
    with process.start(driver, offscreen(program), Clock.REAL) as started, contextlib.suppress(EndedError):
        while started.wait_for_first_frame() and started.frame <= MIN_OFFSCREEN_FRAMES:
            if started.picture().shape[:2] != (1, 1):
                return True
            if not started.advance(1).frame_ns:  # another process has taken over, and counts from 1
                break
    return False
