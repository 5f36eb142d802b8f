"""Whether a transport works, found by round trips in a worker and remembered. This module is that worker too.

Drivers crash and hang on these calls, and their extension strings prove nothing either way.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import platformdirs
import pyopencl as cl

import interop
from interop.errors import InteropError, MachineError, UsageError
from interop.sharing.bridge import TRANSPORTS, Bridge, Selection
from interop.sharing.checks import Status
from interop.sharing.cl import devices, loader
from interop.sharing.gl import egl
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import Display
from interop.sharing.round_trip import through_buffer, through_texture
from interop.system import files, workers
from interop.system.channel import Channel
from interop.system.drivers import caches, loaded

LIMIT_SECONDS = 30
_LONGEST_REASON = 300


class Outcome(msgspec.Struct, frozen=True):
    buffers: str  # why they do not work; empty if they do
    textures: str
    status: Status = Status.PASS
    determined: bool = True  # False: the machine was too slow for the trial, or killed it


class _Request(msgspec.Struct, frozen=True):
    """What a worker needs to make a context like its parent's, and the transport to try there."""

    transport: str
    device_index: int
    renderer: str
    display: str
    egl_window: bool
    egl_index: int | None
    gl_first: bool


class Started(msgspec.Struct, frozen=True, tag=True):
    """The worker has such a context, so what goes wrong from here on is the transport's doing."""


class _NotStarted(msgspec.Struct, frozen=True, tag=True):
    reason: str


class RoundTrip(msgspec.Struct, frozen=True, tag=True):
    failure: str = ""  # empty if it worked
    came_back_wrong: bool = False


def outcome(name: str, calls: Calls, device: cl.Device, *, gl_first: bool) -> Outcome:
    """Try a transport. `gl_first` says that GL was started before OpenCL, which some drivers mind."""
    return prepare(name, calls, device, gl_first=gl_first)(limit_seconds())


def limit_seconds() -> float:
    text = os.environ.get("INTEROP_TRIAL_SECONDS", "")
    if text and not text.isdecimal():
        raise UsageError(f"INTEROP_TRIAL_SECONDS must be a whole number, not {text!r}.")
    return int(text or LIMIT_SECONDS)


def prepare(name: str, calls: Calls, device: cl.Device, *, gl_first: bool) -> Callable[[float], Outcome]:
    """Return a function that makes the trial within a time limit. It calls no GL, so any thread may call it."""
    if obstacle := TRANSPORTS[name].obstacle(calls, device):
        return lambda _: Outcome(obstacle, obstacle, Status.UNAVAILABLE)
    binding = calls.binding
    on_egl = binding is not None and binding.api == "egl"
    windowless = binding is not None and on_egl and not binding.surface
    request = _Request(
        transport=name,
        device_index=devices.all_devices().index(device),
        renderer=calls.gl.info["GL_RENDERER"],
        display="egl" if windowless else "hidden",
        egl_window=on_egl,
        egl_index=egl.index_behind(binding.display) if binding and windowless else None,
        gl_first=gl_first,
    )
    return functools.partial(_cached_trial, request, _cache_file(request, calls, device))


def _cache_file(request: _Request, calls: Calls, device: cl.Device) -> Path:
    libraries = [loader.driver_library(device.platform), *loaded.loaded_libraries()]
    key = [
        interop.__version__,
        msgspec.to_builtins(request),
        devices.describe(device),
        device.platform.version,
        calls.gl.info["GL_VERSION"],
        [(str(file), file.stat().st_mtime_ns) for file in libraries if file and file.exists()],
        caches.inherited(),  # a cold sample has new folders for its caches, and is no new driver
        shutil.which("ld"),
    ]
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    folder = os.environ.get("INTEROP_CACHE_DIR") or platformdirs.user_cache_path("interop")
    return Path(folder, "trials", f"{digest[:32]}.json")


def _cached_trial(request: _Request, file: Path, limit_seconds: float) -> Outcome:
    with contextlib.suppress(OSError, ValueError, msgspec.ValidationError):
        return msgspec.convert(json.loads(file.read_text()), Outcome)
    result = _trial(request, limit_seconds)
    is_lasting = result.determined and result.status not in (Status.TIMEOUT, Status.UNTRIED)
    # A failure of `copy` is a broken device, which is worth another try after the user has mended it.
    if is_lasting and not (request.transport == "copy" and result.buffers):
        with contextlib.suppress(OSError, MachineError):
            file.parent.mkdir(parents=True, exist_ok=True)
            with files.replacing(file, durable=False) as temporary:
                temporary.write_text(json.dumps(msgspec.to_builtins(result)))
    return result


def _trial(request: _Request, limit_seconds: float) -> Outcome:
    # PoCL's kernel cache would hide a compiler or linker that no longer works. The user's own setting stands.
    uncached = request.transport == "copy" and "POCL_KERNEL_CACHE" not in os.environ
    variables = {"POCL_KERNEL_CACHE": "0"} if uncached else {}
    replies = Started | _NotStarted | RoundTrip
    try:
        answer = workers.ask(
            __name__, request, replies, limit_seconds, variables=variables, may_daemonize=False
        )
    except (OSError, TypeError) as error:  # TypeError: an embedded Python with no sys.executable
        reason = f"no child process could be started to try it ({error})"
        return Outcome(reason, reason, Status.UNTRIED)
    ended = answer.ended
    if answer.last(Started) is None and ended.status is not None:
        refusal = answer.last(_NotStarted)
        reason = f"a child process could not try it: {refusal.reason if refusal else ended.how}"
        return Outcome(reason, reason, Status.UNTRIED)

    death = f"its trial {ended.how}"
    match [reply for reply in answer.replies if isinstance(reply, RoundTrip)]:
        case [buffers, textures] if ended.status == 0:
            status = Status.UNAVAILABLE if buffers.failure and textures.failure else Status.PASS
            if buffers.came_back_wrong or textures.came_back_wrong:
                status = Status.WRONG_RESULT
            return Outcome(buffers.failure, textures.failure, status)
        case [buffers, textures]:  # it died on closing, and would do the same to this process
            failures = buffers.failure or f"{death}, on closing", textures.failure or f"{death}, on closing"
        case [buffers]:
            failures = buffers.failure, death
        case _:
            failures = death, death
    # No driver's fault raises SIGKILL: it comes from a user, or from a system that is short of memory.
    was_killed = sys.platform != "win32" and ended.status == -signal.SIGKILL
    status = Status.TIMEOUT if ended.status is None else Status.CRASH
    return Outcome(*failures, status, determined=not (ended.was_working or was_killed))


def round_trips(calls: Calls, device: cl.Device, name: str) -> Iterator[RoundTrip]:
    """Try buffers and then textures, in this process."""
    try:
        bridge = Bridge(calls.gl, Selection(device, name, name, strict=True, strict_textures=True))
    except (InteropError, cl.Error) as error:
        yield from [RoundTrip(str(error))] * 2
        return
    with bridge:
        for round_trip in (through_buffer, through_texture):
            try:
                check = round_trip(bridge)
            except (InteropError, cl.Error) as error:
                yield RoundTrip(" ".join(str(error).split())[:_LONGEST_REASON])
            else:
                wrong = RoundTrip(f"a round trip came back wrong ({check.detail})", came_back_wrong=True)
                yield RoundTrip() if check.passed else wrong


def main(channel: Channel) -> None:
    request = channel.receive(_Request)
    if not request.gl_first:
        devices.all_devices()
    try:
        display = Display(request.display, egl_window=request.egl_window, egl_index=request.egl_index)
    except MachineError as error:
        channel.send(_NotStarted(str(error)))
        return
    with display:
        if (renderer := display.gl.info["GL_RENDERER"]) != request.renderer:
            channel.send(_NotStarted(f"its GL landed on {renderer}"))
            return
        channel.send(Started())
        device = devices.all_devices()[request.device_index]
        for round_trip in round_trips(Calls(display.gl), device, request.transport):
            channel.send(round_trip)  # at once, so that a crash costs only what is left
