"""Turning on the probe's captures, and making a folder of each from what it leaves: see probe/capture.h."""

from __future__ import annotations

import functools
import hashlib
import os
import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from interop.errors import UsageError
from interop.gate.captures import records, sources
from interop.gate.captures.records import Kernel, Launch, Loader, Reason, Unchecked

_LAUNCH_MIB, _LARGEST_LAUNCHES_IN_ALL = 256, 8

_TOTALS, _TOTALS_FILES = struct.Struct("5q"), "kernel-??????"
_BINARY_ONLY = Unchecked(Reason.BINARY_ONLY, "the program loaded it as a binary, with no source")
_NO_ROOM = Unchecked(
    Reason.NO_ROOM, "the captures had filled the disk, or the room that INTEROP_CAPTURE_MIB gives"
)
_REFUSALS = [
    Unchecked(Reason.UNFINISHED, "no launch of it had finished when the program ended"),
    Unchecked(Reason.SVM, "it uses shared virtual memory"),
    _BINARY_ONLY,
    Unchecked(Reason.TOO_LARGE, "it is given more memory than INTEROP_CAPTURE_MIB allows"),
    _NO_ROOM,
    Unchecked(
        Reason.UNSUPPORTED, "it is in a command buffer, or is given a pipe or memory that cannot be read"
    ),
]
_ACCESS_FLAGS = 7  # CL_MEM_READ_WRITE, WRITE_ONLY and READ_ONLY


@dataclass(frozen=True)
class _Tally:
    """What one process knows of one kernel."""

    name: str
    program: sources.Program | None
    launches: int
    device_ns: int
    refusal: Unchecked
    launch_file: Path | None


def _limits_bytes() -> tuple[int, int]:
    """Return the most memory that is captured of one launch, and of all."""
    text = os.environ.get("INTEROP_CAPTURE_MIB") or str(_LAUNCH_MIB)
    if not text.isdecimal():
        raise UsageError(f"INTEROP_CAPTURE_MIB must be a whole number, not {text!r}.")
    return int(text) * 2**20, int(text) * 2**20 * _LARGEST_LAUNCHES_IN_ALL


def variables(raw: Path) -> dict[str, str]:
    """Return the variables that make the probe capture into `raw`, and make programs build from their source."""
    (raw / "cache").mkdir(parents=True, exist_ok=True)
    return {
        "INTEROP_PROBE_CAPTURES": str(raw.absolute()),
        "INTEROP_PROBE_CAPTURE_BYTES": " ".join(map(str, _limits_bytes())),
        "INTEROP_PROBE_DETAIL": "frames",
        "XDG_CACHE_HOME": str(raw.absolute() / "cache"),  # hashcat's binaries, and most others
        "OPENCV_OPENCL_CACHE_ENABLE": "0",
        "PYOPENCL_NO_CACHE": "1",  # its cache adds a random line to each source
    }


def has_launches(raw: Path) -> bool:
    """Return whether the program has launched a kernel yet."""
    return any(_totals(file)[1] for file in raw.glob(_TOTALS_FILES))


def _totals(file: Path) -> tuple[int, ...]:
    return _TOTALS.unpack_from(file.read_bytes().ljust(_TOTALS.size, b"\0"))


def collect(raw: Path, destination: Path) -> list[Kernel]:
    """Write a folder for each captured launch, and return all kernels that ran, the longest first."""
    gather = functools.cache(functools.partial(sources.gather, raw))
    by_key = defaultdict[str, list[_Tally]](list)
    for file in sorted(raw.glob(_TOTALS_FILES)):
        recipe, launches, device_ns, refusal, is_typical = _totals(file)
        if not launches:
            continue
        name, program = os.fsdecode(file.read_bytes()[_TOTALS.size :].rstrip(b"\0")), gather(recipe)
        launch_file = file.with_suffix(".launch")
        # A small launch that was kept says nothing of the large ones that were refused.
        is_usable = launch_file.exists() and (is_typical or not refusal)
        tally = _Tally(
            name, program, launches, device_ns, _REFUSALS[refusal], launch_file if is_usable else None
        )
        by_key[f"{name[:200]}-{program.digest if program else 'binary'}"].append(tally)

    kernels, room_bytes = [], _limits_bytes()[1]
    for key in sorted(by_key, key=lambda key: (-sum(tally.device_ns for tally in by_key[key]), key)):
        tallies = by_key[key]
        best = max(tallies, key=lambda tally: (bool(tally.launch_file), tally.device_ns))
        capture, unchecked = None, None
        if not best.program:
            unchecked = _BINARY_ONLY
        elif not best.launch_file:
            unchecked = best.refusal
        elif best.launch_file.stat().st_size > room_bytes:
            unchecked = _NO_ROOM
        else:
            room_bytes -= best.launch_file.stat().st_size
            capture = destination / key
            _unpack(best.launch_file, best.name, best.program, capture)
        launches, device_ns = (
            sum(tally.launches for tally in tallies),
            sum(tally.device_ns for tally in tallies),
        )
        kernels.append(Kernel(best.name, key, launches, device_ns / 1e6, capture, unchecked))
    return kernels


def _unpack(launch_file: Path, name: str, program: sources.Program, capture: Path) -> None:
    capture.mkdir(parents=True)
    with launch_file.open("rb") as stream:
        description = stream.readline()
        launch = records.decode(description, Launch)
        for number, memory in enumerate(launch.memories):
            (capture / f"memory{number}.bin").write_bytes(stream.read(memory.size))
    launch_file.unlink()
    for file_name, content in program.files.items():
        (capture / file_name).write_bytes(content)
    memories = [
        msgspec.structs.replace(memory, flags=memory.flags & _ACCESS_FLAGS) for memory in launch.memories
    ]
    launch = msgspec.structs.replace(
        launch, kernel=name, units=program.units, link_options=program.link_options, memories=memories
    )
    records.write(capture / records.LAUNCH, launch)
    records.write(capture / records.LOADER, records.decode(description, Loader))


def digest(capture: Path) -> str:
    """Return a digest of the launch, with its recorded result if it has one."""
    whole = hashlib.sha256()
    for file in sorted(filter(Path.is_file, capture.iterdir())):
        with file.open("rb") as stream:
            whole.update(os.fsencode(file.name) + hashlib.file_digest(stream, "sha256").digest())
    return whole.hexdigest()[:16]
