"""Tipsy files, in either byte order: a header, then float32 records that start with mass, position and velocity."""

import functools
import struct
from pathlib import Path

import numpy as np

from interop.demo.gravity import galaxy
from interop.demo.gravity.formats.reading import COLUMNS, Reading, bodies_of, of_parts, require_room
from interop.errors import UsageError

# Each part's name, the floats in one of its records, and its population.
_PARTS = (("gas", 12, galaxy.YOUNG), ("dark", 9, galaxy.DARK), ("star", 11, galaxy.DISC))
_PADDED_HEADER_BYTES = 32
_UNPADDED_HEADER_BYTES = 28  # as 32-bit machines wrote it
_DIMENSIONS_OFFSET = 12  # after the time and the count
_LEAST_MASS = 1e-37  # below it lie zero and float32's subnormal numbers


def byte_order(data: bytes) -> str | None:
    """The format has no magic number. But it has three dimensions, which no text spells so."""
    if len(data) >= _UNPADDED_HEADER_BYTES:
        for order in "<>":
            if struct.unpack_from(f"{order}i", data, _DIMENSIONS_OFFSET) == (3,):
                return order
    return None


def _is_unpadded(data: bytes, order: str, counts: list[int]) -> bool:
    """A padded file that lost four bytes is as long. Read early, its masses would be padding and potentials."""
    starts = np.cumsum([0, *np.repeat([width for _, width, _ in _PARTS], counts)])[:-1]
    masses = np.frombuffer(data, f"{order}f4", offset=_UNPADDED_HEADER_BYTES)[starts]
    return bool((masses > _LEAST_MASS).all())


def read(path: Path, data: bytes, order: str, most: int) -> Reading:
    _, total, _, *counts = struct.unpack_from(f"{order}d5i", data)
    if min(counts) < 0 or sum(counts) != total or not total:
        raise UsageError(
            f"{path}: its Tipsy header claims {total:,} bodies, but gas, dark and stars are {counts}."
        )
    needed = 4 * sum(count * width for count, (_, width, _) in zip(counts, _PARTS, strict=True))
    place = len(data) - needed
    is_unpadded = place == _UNPADDED_HEADER_BYTES and _is_unpadded(data, order, counts)
    if place != _PADDED_HEADER_BYTES and not is_unpadded:
        hint = "Is it cut short?" if place < _PADDED_HEADER_BYTES else "Only single precision is read."
        raise UsageError(
            f"{path}: its Tipsy header claims {total:,} bodies, which take {needed + _PADDED_HEADER_BYTES:,} bytes, "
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
                bodies = bodies_of(rows[:, : len(COLUMNS)].astype(float), functools.partial(error, name))
            parts.append((name, population, bodies))
    return of_parts(f"{'little' if order == '<' else 'big'}-endian Tipsy", parts)
