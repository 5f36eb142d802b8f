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
from typing import Any

import platformdirs
import pyopencl as cl

import interop
from interop.compute import devices, loader
from interop.drivers import loaded
from interop.errors import MachineError, UsageError
from interop.graphics import egl
from interop.graphics.calls import Calls
from interop.sharing.registry import TRANSPORTS
from interop.system import files, hangs

LIMIT_SECONDS = 30


WRONG = "a round trip came back wrong"


@dataclass(frozen=True)
class Outcome:
    """`buffers` and `textures` say why that kind of object failed; empty if it works."""

    buffers: str
    textures: str
    # How it failed: unavailable (a plain refusal), wrong-result, crash, timeout, or untried (no child
    # could be put in this process's place).
    status: str = "pass"
    determined: bool = True  # False: the machine was too slow for the trial, or ended it


def outcome(name: str, calls: Calls, device: cl.Device, *, gl_first: bool) -> Outcome:
    """From the cache if it is there. `gl_first`: GL was started before OpenCL, which some drivers mind."""
    if obstacle := TRANSPORTS[name].obstacle(calls, device):
        return Outcome(obstacle, obstacle, "unavailable")
    request = request_for(name, calls, device, gl_first)
    entry = _cache_entry(request, calls, device)
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Outcome(**json.loads(entry.read_text()))
    result = run(request, limit_seconds())
    # A failure of `copy` is a broken device, which is worth another try after the user has mended it.
    is_lasting = result.determined and result.status not in ("timeout", "untried")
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


def request_for(name: str, calls: Calls, device: cl.Device, gl_first: bool) -> dict[str, object]:
    """What a child needs to make a context like this one."""
    binding = calls.binding
    on_egl = binding is not None and binding.api == "egl"
    windowless = binding is not None and on_egl and not binding.surface
    return {
        "transport": name,
        "device": devices.all_devices().index(device),
        "device_name": devices.describe(device),
        "renderer": calls.gl.info["GL_RENDERER"],
        "display": "egl" if windowless else "hidden",
        "egl_window": on_egl,
        "egl_index": egl.index_behind(binding.display) if binding and windowless else None,
        "gl_first": gl_first,
    }


def run(request: dict[str, object], limit_seconds: float) -> Outcome:
    # PoCL's kernel cache would hide a compiler or linker that no longer works. The user's own setting stands.
    uncached = request["transport"] == "copy" and "POCL_KERNEL_CACHE" not in os.environ
    env = {"POCL_KERNEL_CACHE": "0"} if uncached else {}
    try:
        answer = hangs.ask("interop.sharing.round_trip", request, dict[str, Any], limit_seconds, env)
    except (OSError, TypeError) as error:  # TypeError: an embedded Python with no sys.executable
        reason = f"no child process could be started to try it ({error})"
        return Outcome(reason, reason, "untried")
    found = {key: value for reply in answer.replies for key, value in reply.items()}
    ended = answer.ended
    if not found.get("started") and ended.status is not None:
        reason = f"a child process could not try it: {found.get('reason', ended.how)}"
        return Outcome(reason, reason, "untried")
    if ended.status == 0 and "textures" in found:
        buffers, textures = found["buffers"], found["textures"]
        if WRONG in buffers or WRONG in textures:
            return Outcome(buffers, textures, "wrong-result")
        return Outcome(buffers, textures, "unavailable" if buffers and textures else "pass")
    death = f"its trial {answer.how}"
    if "textures" in found:  # it died on closing, and would do the same to this process
        found = {kind: found[kind] or f"{death}, on closing" for kind in ("buffers", "textures")}
    status = "timeout" if ended.status is None else "crash"
    # No driver's fault raises SIGKILL: it comes from a user, or from a system that is short of memory.
    was_killed = sys.platform != "win32" and ended.status == -signal.SIGKILL
    determined = answer.determined and not was_killed
    return Outcome(found.get("buffers", death), found.get("textures", death), status, determined)


def _cache_entry(request: dict[str, object], calls: Calls, device: cl.Device) -> Path:
    libraries = [loader.driver_library(device.platform), *loaded.loaded_libraries()]
    key = [
        interop.__version__,
        request,
        device.platform.version,
        calls.gl.info["GL_VERSION"],
        [(str(file), file.stat().st_mtime_ns) for file in libraries if file and file.exists()],
        loaded.variables(),
        shutil.which("ld"),
    ]
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    folder = os.environ.get("INTEROP_CACHE_DIR") or platformdirs.user_cache_path("interop")
    return Path(folder, "trials", f"{digest[:32]}.json")
