"""What the probe says, in lines of JSON. It comes with this release, so the two always agree."""

from __future__ import annotations

import msgspec
from msgspec import Struct


class Counts(Struct, frozen=True):
    """Totals since the process began."""

    draws: int
    launches: int
    acquires: int  # of GL objects by OpenCL
    build_ns: int
    # The rest is of the program's own timed waits, on the thread that draws.
    slept_ns: int
    spun_ns: int  # reading the clock again and again
    timeouts: int
    wakeups: int  # before the time ran out


class Part(Struct, frozen=True):
    kind: str  # call, kernel or shader
    name: str
    call: str
    stage: str
    count: int
    call_ns: int
    wait_ns: int  # for its work, after the call returned
    cpu_ns: int
    bytes: int


class Span(Struct, frozen=True):
    track: str
    kind: str
    name: str
    started_ns: int
    took_ns: int


class Profile(Struct, frozen=True):
    cpu_ns: int
    parts: list[Part]
    spans: list[Span]


class Message(Struct, frozen=True, tag=True):
    pid: int


class Frames(Message, frozen=True):
    """The reply to a turn. The first one comes unasked, at the first swap, and has no times."""

    frame_ns: list[int]
    stopped_ns: int  # by the monotonic clock
    started_cpu_ns: int  # of all threads, since the process began
    stopped_cpu_ns: int
    signature: int  # a bit for each shader program, kernel and window in use
    thread_changes: int  # swaps by another thread than the one before, and all that ever met another's
    window_changes: int
    counts: Counts
    profile: Profile | None = None


class Picture(Message, frozen=True):
    width: int
    height: int


class Sweep(Message, frozen=True):
    """Repeated times of each call at one size. A call that the program's queue does not allow has none."""

    acquire_ns: list[int] = []
    release_ns: list[int] = []
    write_ns: list[int] = []
    read_ns: list[int] = []


class Gl(Message, frozen=True):
    """A note, at the first draw and at the first swap."""

    binding: str
    vendor: str
    renderer: str
    version: str
    extensions: str
    maps: str  # /proc/self/maps


class Cl(Message, frozen=True):
    """A note, at the first use of each device."""

    device: str
    vendor: str
    driver: str
    extensions: str
    platform: str
    version: str
    is_gpu: bool
    library: str
    maps: str


class Shader(Message, frozen=True):
    """A note for each stage of a shader program."""

    number: int
    source: str


class StepKind(Struct, frozen=True):
    shape: int  # a digest of its calls, kernels and sizes
    signature: int  # of those, and of the counts that it gives its kernels
    count: int
    ns: int
    first_ns: int  # when the first of them ended, in the program's own time since its first step


class Steps(Message, frozen=True):
    """A note of the steps since the last one, from a program that has not swapped."""

    frames: int  # those that waited for GL after a draw
    kinds: list[StepKind]


class Exited(Message, frozen=True):
    """A note from a process that drew or launched kernels, and never swapped."""

    counts: Counts
    peak_memory_bytes: int
    profile: Profile | None = None


Note = Gl | Cl | Shader | Steps | Exited


def decode_notes(text: bytes) -> list[Note]:
    *lines, _unfinished = text.decode(errors="replace").split("\n")  # a shader may be in any encoding
    return msgspec.json.decode(f"[{','.join(lines)}]", type=list[Note])
