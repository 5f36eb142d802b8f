"""Whether a transport works, found by a round trip in a child process, and remembered.

Drivers crash and hang on these calls, and their extension strings prove nothing either way.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import signal
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec
import platformdirs
import pyopencl as cl

import interop
from interop.errors import MachineError, UsageError
from interop.sharing.checks import Status
from interop.sharing.cl import devices, loader
from interop.sharing.gl import egl
from interop.sharing.gl.calls import Calls
from interop.sharing.transports.registry import TRANSPORTS
from interop.system import files, workers
from interop.system.drivers import caches, loaded

LIMIT_SECONDS = 30


class Request(msgspec.Struct, frozen=True, tag=True):
    """What a child needs to make a context like its parent's, and the transport to try there."""

    transport: str
    device: int
    device_name: str  # for the cache's key, since another driver may take the same index
    renderer: str
    display: str
    egl_window: bool
    egl_index: int | None
    gl_first: bool


class Started(msgspec.Struct, frozen=True, tag=True):
    """The child has such a context, so what goes wrong from here on is the transport's doing."""


class NotStarted(msgspec.Struct, frozen=True, tag=True):
    reason: str


class Tried(msgspec.Struct, frozen=True, tag=True):
    failure: str = ""  # empty if the round trip worked
    came_back_wrong: bool = False


class BuffersTried(Tried, frozen=True):
    pass


class TexturesTried(Tried, frozen=True):
    pass


Reply = Started | NotStarted | BuffersTried | TexturesTried


@dataclass(frozen=True)
class Outcome:
    """`buffers` and `textures` say why that kind of object failed; empty if it works."""

    buffers: str
    textures: str
    status: Status = Status.PASS
    determined: bool = True  # False: the machine was too slow for the trial, or ended it


def outcome(name: str, calls: Calls, device: cl.Device, *, gl_first: bool) -> Outcome:
    """From the cache if it is there. `gl_first`: GL was started before OpenCL, which some drivers mind."""
    if obstacle := TRANSPORTS[name].obstacle(calls, device):
        return Outcome(obstacle, obstacle, Status.UNAVAILABLE)
    request = request_for(name, calls, device, gl_first)
    entry = _cache_entry(request, calls, device)
    with contextlib.suppress(OSError, ValueError, msgspec.ValidationError):
        return msgspec.convert(json.loads(entry.read_text()), Outcome)
    result = run(request, limit_seconds())
    # A failure of `copy` is a broken device, which is worth another try after the user has mended it.
    is_lasting = result.determined and result.status not in (Status.TIMEOUT, Status.UNTRIED)
    if is_lasting and not (name == "copy" and result.buffers):
        with contextlib.suppress(OSError, MachineError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            with files.replacing(entry) as temporary:
                temporary.write_text(json.dumps(asdict(result)))
    return result


def limit_seconds() -> float:
    text = os.environ.get("INTEROP_TRIAL_SECONDS", "")
    if text and not text.isdecimal():
        raise UsageError(f"INTEROP_TRIAL_SECONDS must be a whole number, not {text!r}.")
    return int(text or LIMIT_SECONDS)


def request_for(name: str, calls: Calls, device: cl.Device, gl_first: bool) -> Request:
    binding = calls.binding
    on_egl = binding is not None and binding.api == "egl"
    windowless = binding is not None and on_egl and not binding.surface
    return Request(
        transport=name,
        device=devices.all_devices().index(device),
        device_name=devices.describe(device),
        renderer=calls.gl.info["GL_RENDERER"],
        display="egl" if windowless else "hidden",
        egl_window=on_egl,
        egl_index=egl.index_behind(binding.display) if binding and windowless else None,
        gl_first=gl_first,
    )


def run(request: Request, limit_seconds: float) -> Outcome:
    # PoCL's kernel cache would hide a compiler or linker that no longer works. The user's own setting stands.
    uncached = request.transport == "copy" and "POCL_KERNEL_CACHE" not in os.environ
    env = {"POCL_KERNEL_CACHE": "0"} if uncached else {}
    try:
        answer = workers.ask(
            "interop.sharing.trial_worker", request, Reply, limit_seconds, variables=env, may_daemonize=False
        )
    except (OSError, TypeError) as error:  # TypeError: an embedded Python with no sys.executable
        reason = f"no child process could be started to try it ({error})"
        return Outcome(reason, reason, Status.UNTRIED)
    ended = answer.ended
    if answer.last(Started) is None and ended.status is not None:
        refusal = answer.last(NotStarted)
        reason = f"a child process could not try it: {refusal.reason if refusal else ended.how}"
        return Outcome(reason, reason, Status.UNTRIED)
    buffers, textures = answer.last(BuffersTried), answer.last(TexturesTried)
    if ended.status == 0 and buffers and textures:
        if buffers.came_back_wrong or textures.came_back_wrong:
            return Outcome(buffers.failure, textures.failure, Status.WRONG_RESULT)
        neither_works = buffers.failure and textures.failure
        return Outcome(
            buffers.failure, textures.failure, Status.UNAVAILABLE if neither_works else Status.PASS
        )

    death = f"its trial {ended.how}"
    if buffers and textures:  # it died on closing, and would do the same to this process
        on_closing = f"{death}, on closing"
        failures = buffers.failure or on_closing, textures.failure or on_closing
    else:
        failures = buffers.failure if buffers else death, death
    # No driver's fault raises SIGKILL: it comes from a user, or from a system that is short of memory.
    was_killed = sys.platform != "win32" and ended.status == -signal.SIGKILL
    determined = not (ended.was_working or was_killed)
    return Outcome(*failures, Status.TIMEOUT if ended.status is None else Status.CRASH, determined)


def _cache_entry(request: Request, calls: Calls, device: cl.Device) -> Path:
    libraries = [loader.driver_library(device.platform), *loaded.loaded_libraries()]
    key = [
        interop.__version__,
        msgspec.to_builtins(request),
        device.platform.version,
        calls.gl.info["GL_VERSION"],
        [(str(file), file.stat().st_mtime_ns) for file in libraries if file and file.exists()],
        caches.inherited(),  # a cold sample has new folders for its caches, and is no new driver
        shutil.which("ld"),
    ]
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    folder = os.environ.get("INTEROP_CACHE_DIR") or platformdirs.user_cache_path("interop")
    return Path(folder, "trials", f"{digest[:32]}.json")
