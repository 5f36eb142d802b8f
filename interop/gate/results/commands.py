"""What a run keeps of a command's printed number and of the files that it wrote. It keeps none of their text."""

from typing import Annotated

from msgspec import Meta, Struct

SMALLEST, LARGEST = 1e-30, 1e30
_Figure = Annotated[float, Meta(ge=SMALLEST, le=LARGEST)]


class Printed(Struct, frozen=True, omit_defaults=True):
    """The number that --metric found."""

    value: _Figure
    last_digit: Annotated[float, Meta(ge=0, le=LARGEST)]  # what it is rounded to: 0.1 for 12.5
    scale: _Figure = 1  # of the unit after it: 1e6 for MH/s, and 0.001 for ms


class Content(Struct, frozen=True):
    size_bytes: int
    digest: str
    starts: list[int] = []  # a 16-bit checksum of the file up to each of `checkpoints`


class OutputFile(Struct, frozen=True):
    """One of a program's `outputs`."""

    name: str
    runs: list[Content | None]  # None where a run did not write it
    first_difference: int | None = None  # in bytes, from the other side of a live comparison


def checkpoints(size_bytes: int) -> list[int]:
    """Return the lengths of a file's starts that get a checksum. Shorter ones would give its text away."""
    lengths, length = [], 4096
    while length <= size_bytes:
        lengths.append(length)
        length += max(length // 4, 4096)
    return lengths
