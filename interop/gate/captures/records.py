"""What is known of a kernel, and the files in the folder of a captured launch.

launch.json      a `Launch`
source0.cl       with the headers that it includes, or source0.spv
memory0.bin      what the launch is given
expected.json    a list of `Output`, once the earlier driver's result has been recorded
expected0.bin    what that driver left in memory0.bin, if it changed it
private/         what only this machine needs
"""

from __future__ import annotations

import enum
import json
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

Record = TypeVar("Record")

LAUNCH, EXPECTED, PRIVATE = "launch.json", "expected.json", "private"
LOADER, PARAMETERS, LEEWAY = (f"{PRIVATE}/{name}.json" for name in ("loader", "parameters", "leeway"))
VARIES = f"{PRIVATE}/varies"  # it is there if the latest difference was no fault


class Reason(enum.StrEnum):
    """Why a kernel was left unchecked."""

    SVM = "svm"
    BINARY_ONLY = "binary-only"
    TOO_LARGE = "too-large"
    NO_ROOM = "no-room"
    UNSUPPORTED = "unsupported"
    UNFINISHED = "unfinished"
    NOT_REPLAYED = "not-replayed"
    OTHER_DEVICE = "other-device"
    NO_OUTPUT = "no-output"
    NOT_REPEATABLE = "not-repeatable"
    SENSITIVE = "sensitive"
    UNCONFIRMED = "unconfirmed"


class Unchecked(Struct, frozen=True):
    reason: Reason
    detail: str
    quote: str = ""  # the compiler's first error, which may hold the user's source


class Kernel(Struct, frozen=True):
    """One kernel of one build, in a run of a program."""

    name: str
    key: str  # its name, with a digest of its source and options
    launches: int
    device_ms: float  # 0 if the driver keeps no times
    capture: Path | None = None
    unchecked: Unchecked | None = None  # why there is no capture


class Device(Struct, frozen=True):
    type: int  # CL_DEVICE_TYPE
    name: str
    platform: str
    driver: str
    extensions: str
    library: str = ""  # a replayer tells it, and no capture holds it

    @property
    def is_gpu(self) -> bool:
        return bool(self.type & 4)


class Unit(Struct, frozen=True):
    """What is compiled at once."""

    file: str
    options: str
    constants: list[
        tuple[int, str]
    ] = []  # the ids of SPIR-V's specialization constants, and their bytes in hex


class Argument(Struct, frozen=True, omit_defaults=True):
    """One with no value, memory or sampler is local memory, or a null pointer."""

    size: int
    value: str | None = None  # in hex
    memory: int | None = None  # arguments that overlap have the same one
    offset: int = 0
    sampler: tuple[int, int, int] | None = None


class Image(Struct, frozen=True):
    type: int
    order: int
    channel: int
    region: tuple[int, int, int]


class Memory(Struct, frozen=True, omit_defaults=True):
    size: int
    flags: int
    image: Image | None = None


class Launch(Struct, frozen=True):
    device: Device
    global_offset: list[int]
    global_size: list[int]
    local_size: list[int]
    arguments: list[Argument]
    memories: list[Memory]
    kernel: str = ""
    units: list[Unit] = []
    link_options: str | None = None  # None: the one unit is built in one step


class Loader(Struct, frozen=True):
    """The ICD loader that the program used."""

    loader: str = ""
    pyopencl_home: str = ""


class Parameter(Struct, frozen=True):
    """An argument as the kernel declares it. Its type is empty if the driver does not tell."""

    name: str
    type: str = ""
    is_writable: bool = True


class Prepared(Struct, frozen=True):
    """What a driver tells of a kernel that it has built."""

    build_log: str
    local_bytes: int
    private_bytes: int


class Times(Struct, frozen=True):
    wall_ms: list[float]
    device_ms: list[float]  # all 0 if the driver keeps no times


class Field(Struct, frozen=True):
    """Numbers of one type within an element. One may be off by `absolute`, plus `relative` times its size."""

    offset: int
    code: str  # as in the struct module
    count: int = 1
    name: str = ""
    relative: float = 0
    absolute: float = 0


class Layout(Struct, frozen=True):
    """A way to read memory as elements. Bytes that are in no field are padding."""

    stride: int
    fields: list[Field]


class Output(Struct, frozen=True):
    """An argument that the kernel may write. A byte is wrong if it is so in each of the layouts."""

    name: str
    type: str
    memory: int
    offset: int
    size: int
    layouts: list[Layout]


class WrongElement(Struct, frozen=True):
    """The first wrong element of an argument, and how many there are."""

    argument: str
    type: str
    index: int
    expected: str
    found: str
    count: int
    total: int


class Result(Struct, frozen=True):
    status: Literal["same", "different", "unchecked"]
    detail: str = ""
    reason: Reason | None = None
    wrong: WrongElement | None = None  # None too for a crash, a hang or a failed build
    quote: str = ""  # as in Unchecked


def read(file: Path, kind: type[Record]) -> Record:
    return decode(file.read_bytes(), kind)


def decode(text: bytes, kind: type[Record]) -> Record:
    """Decode JSON that may hold options or paths in any encoding, which msgspec's own decoder refuses."""
    return msgspec.convert(json.loads(text.decode(errors="surrogateescape")), kind)


def write(file: Path, record: object) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(msgspec.to_builtins(record), indent=1) + "\n", encoding="ascii")


def source_text(capture: Path) -> str:
    """Return all of a capture's source, headers and options."""
    launch = read(capture / LAUNCH, Launch)
    texts = [file.read_text(encoding="latin-1") for file in source_files(capture)]
    return "\n".join([*texts, *(unit.options for unit in launch.units), launch.link_options or ""])


def source_files(capture: Path) -> list[Path]:
    return sorted([*capture.glob("source*.cl"), *capture.glob("header*")])
