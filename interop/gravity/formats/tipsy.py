"""Tipsy files, in either byte order: a header, then float32 records that start with mass, position and velocity."""

import functools
import struct
from pathlib import Path

import numpy as np

from interop.errors import UsageError
from interop.gravity import galaxy
from interop.gravity.formats.reading import Reading, bodies_of, of_parts, require_room

_PARTS = (
    ("gas", 12, galaxy.YOUNG),
    ("dark", 9, galaxy.DARK),
    ("star", 11, galaxy.DISC),
)  # with floats a record
_HEADER_BYTES = (32, 28)  # with its padding, and as 32-bit machines wrote it


def byte_order(data: bytes) -> str | None:
    """The format has no magic number. But it has three dimensions, which no text spells so."""
    return {b"\3\0\0\0": "<", b"\0\0\0\3": ">"}.get(data[12:16]) if len(data) >= min(_HEADER_BYTES) else None


def _is_unpadded(data: bytes, order: str, counts: list[int]) -> bool:
    """A padded file that lost four bytes is as long. Read early, its masses would be padding and potentials."""
    starts = np.cumsum([0, *np.repeat([width for _, width, _ in _PARTS], counts)])[:-1]
    return bool((np.frombuffer(data, f"{order}f4", offset=min(_HEADER_BYTES))[starts] > 1e-37).all())


def read(path: Path, data: bytes, order: str, most: int) -> Reading:
    _, total, _, *counts = struct.unpack_from(f"{order}d5i", data)
    if min(counts) < 0 or sum(counts) != total or not total:
        raise UsageError(
            f"{path}: its Tipsy header claims {total:,} bodies, but gas, dark and stars are {counts}."
        )
    needed = 4 * sum(count * width for count, (_, width, _) in zip(counts, _PARTS, strict=True))
    place = len(data) - needed
    if place not in _HEADER_BYTES or (place == min(_HEADER_BYTES) and not _is_unpadded(data, order, counts)):
        hint = "Is it cut short?" if place < max(_HEADER_BYTES) else "Only single precision is read."
        raise UsageError(
            f"{path}: its Tipsy header claims {total:,} bodies, which take {needed + 32:,} bytes, "
            f"and the file has {len(data):,}. {hint}"
        )
    require_room(path, total, most)

    def error(name: str, row: int, problem: str) -> UsageError:
        return UsageError(f"{path}, {name} particle {row:,}: {problem}")

    parts = []
    for count, (name, width, population) in zip(counts, _PARTS, strict=True):
        rows = np.frombuffer(data, f"{order}f4", count * width, place).reshape(count, width)
        place += rows.nbytes
        if count:
            with np.errstate(invalid="ignore"):
                parts.append(
                    (name, population, bodies_of(rows[:, :7].astype(float), functools.partial(error, name)))
                )
    return of_parts(f"{'little' if order == '<' else 'big'}-endian Tipsy", parts)
