"""Why the probe has heard nothing from a program."""

from __future__ import annotations

import contextlib
import os
import stat
import struct
from collections.abc import Sequence
from pathlib import Path

import psutil

_ELF_32_BIT, _ELF_64_BIT = b"\x7fELF\x01", b"\x7fELF\x02"
_PT_INTERP = 3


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


def why_unseen(processes: Sequence[psutil.Process], library: Path) -> str:
    """Return why the probe sees neither GL nor OpenCL in a program that is still running, if that can be told."""
    for process in reversed(processes):
        with contextlib.suppress(psutil.Error, OSError):
            if reason := cannot_load_probe(Path(process.exe())):
                return reason
            maps = os.fsdecode(Path(f"/proc/{process.pid}/maps").read_bytes())
            if "/libvulkan.so" in maps:
                return f"{process.name()} uses Vulkan, and only GL and OpenCL can be measured"
            if library.name not in maps:
                return f"{process.name()} was started without LD_PRELOAD. Its wrapper must pass that on"
    return ""
