"""Why the probe has heard nothing from a program."""

from __future__ import annotations

import contextlib
import math
import os
import re
import stat
import struct
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil

from interop.gate.targets.program import messages

_ELF_32_BIT, _ELF_64_BIT = b"\x7fELF\x01", b"\x7fELF\x02"
_PT_INTERP = 3
_GRAPHICS_LIBRARY = re.compile(r"/lib(GL|GLX|GLESv2|OpenGL|EGL|OpenCL|vulkan)[-.]")
_LOOK_SECONDS = 0.25
_HELPER_SECONDS = 3  # a launcher, or a tool that a wrapper runs, is done by then


def cannot_load_probe(executable: Path) -> str:
    """Return why the probe cannot be loaded into this file, or an empty string."""
    with contextlib.suppress(OSError, struct.error), executable.open("rb") as file:
        header, status = file.read(64), os.fstat(file.fileno())
        if header.startswith(_ELF_32_BIT):
            return f"{executable.name} is a 32-bit program, and only 64-bit ones can be measured"
        if not header.startswith(_ELF_64_BIT):
            return ""
        is_setuid = status.st_mode & stat.S_ISUID and status.st_uid != os.getuid()
        is_setgid = status.st_mode & stat.S_ISGID and status.st_gid != os.getgid()
        if is_setuid or is_setgid:
            return (
                f"{executable.name} is setuid or setgid, so nothing can be loaded into it. Use a plain copy"
            )
        table_offset, entry_bytes, count = struct.unpack_from("<Q14xHH", header, 32)
        kinds = [os.pread(file.fileno(), 4, table_offset + index * entry_bytes) for index in range(count)]
        if struct.pack("<I", _PT_INTERP) not in kinds:
            return f"{executable.name} is linked statically, so nothing can be loaded into it"
    return ""


class Bypass:
    """Watches a program that has shown no frame yet for proof that the probe will never see one.

    Silence is no proof, since a program may be slow to start. Nor is libvulkan, which GL's users load too.
    """

    def __init__(self, library: Path) -> None:
        self.reason = ""  # the last that was seen, however briefly
        self._library = library
        self._next_look = time.monotonic() + _LOOK_SECONDS
        self._first_seen: dict[tuple[int, str], float] = {}

    def lasting_reason(
        self, members: Callable[[], list[psutil.Process]], notes: Callable[[], list[messages.Note]]
    ) -> str:
        """Return why the program cannot be measured, or an empty string. It can be called at any rate."""
        now = time.monotonic()
        if now < self._next_look:
            return ""
        self._next_look = now + _LOOK_SECONDS
        processes = members()
        if {note.pid for note in notes()} & {process.pid for process in processes}:
            self._next_look = math.inf  # its work is seen, and is being timed
            return ""
        if (self._library.parent / "vulkan").exists():
            return "it shows its frames with Vulkan, and only GL and OpenCL can be measured"
        for pid, reason in _bypasses(processes, self._library).items():
            self.reason = reason
            if now - self._first_seen.setdefault((pid, reason), now) > _HELPER_SECONDS:
                return reason
        return ""


def _bypasses(processes: Sequence[psutil.Process], library: Path) -> dict[int, str]:
    """Return why the probe cannot see each process that might draw, or nothing if it can see one of them."""
    reasons = {}
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            cannot_load = cannot_load_probe(Path(process.exe()))
            # A static or 32-bit process may yet call exec, so it counts only once it has loaded a driver's library.
            # A setuid one hides its libraries, and has already lost LD_PRELOAD for whatever it starts.
            if cannot_load and len(processes) == 1 and not os.access(f"/proc/{process.pid}/environ", os.R_OK):
                reasons[process.pid] = cannot_load
            elif _GRAPHICS_LIBRARY.search(maps := _maps_of(process)):
                reasons[process.pid] = cannot_load or _bypass_in(process, maps, library)
    return reasons if all(reasons.values()) else {}


def _bypass_in(process: psutil.Process, maps: str, library: Path) -> str:
    if library.name not in maps:
        return _lost_variable(process, "LD_PRELOAD")
    variables = process.environ()  # which a process that sets its title overwrites
    if "LD_PRELOAD" in variables and "INTEROP_PROBE_FOLDER" not in variables:
        return _lost_variable(process, "the INTEROP_PROBE_ variables")
    return ""


def _lost_variable(process: psutil.Process, name: str) -> str:
    return f"{process.name()} was started without {name}, which its wrapper must pass on"


def _maps_of(process: psutil.Process) -> str:
    return os.fsdecode(Path(f"/proc/{process.pid}/maps").read_bytes())


def why_unseen(processes: Sequence[psutil.Process], library: Path) -> str:
    """Return the likely reason that a program has run out of time with no call of GL or OpenCL seen."""
    for process in reversed(processes):
        with contextlib.suppress(psutil.Error, OSError):
            if reason := cannot_load_probe(Path(process.exe())):
                return reason
            maps = _maps_of(process)
            if library.name not in maps:
                return _lost_variable(process, "LD_PRELOAD")
            if "/libvulkan.so" in maps:
                return f"{process.name()} uses Vulkan, and only GL and OpenCL can be measured"
    return ""
