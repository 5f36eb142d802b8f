"""Tipsy files, in either byte order: a header, then float32 records that start with mass, position and velocity."""

import struct
from pathlib import Path

import numpy as np

from interop.demo.gravity import galaxy
from interop.demo.gravity.formats import initial_conditions
from interop.demo.gravity.formats.initial_conditions import COLUMNS, InitialConditions
from interop.errors import UsageError

# Each component's name, the floats in one of its records, and its population.
_COMPONENTS = (("gas", 12, galaxy.YOUNG), ("dark", 9, galaxy.DARK), ("star", 11, galaxy.DISC))
_PADDED_HEADER_BYTES = 32
_UNPADDED_HEADER_BYTES = 28  # as 32-bit machines wrote it
_DIMENSIONS_OFFSET = 12  # after the time and the count
_MIN_MASS = 1e-37  # below it lie zero and float32's subnormal numbers


def byte_order(data: bytes) -> str | None:
    """Return the byte order if the data is Tipsy. With no magic number, the count of dimensions has to serve."""
    if len(data) >= _UNPADDED_HEADER_BYTES:
        for order in "<>":
            if struct.unpack_from(f"{order}i", data, _DIMENSIONS_OFFSET) == (3,):
                return order
    return None


def _is_unpadded(data: bytes, order: str, counts: list[int]) -> bool:
    """Tell an unpadded file from a padded one that lost four bytes, whose masses would be padding and potentials."""
    starts = np.cumsum([0, *np.repeat([width for _, width, _ in _COMPONENTS], counts)])[:-1]
    masses = np.frombuffer(data, f"{order}f4", offset=_UNPADDED_HEADER_BYTES)[starts]
    return bool((masses > _MIN_MASS).all())


def read(path: Path, data: bytes, order: str, max_bodies: int) -> InitialConditions:
    _, total, _, *counts = struct.unpack_from(f"{order}d5i", data)
    if min(counts) < 0 or sum(counts) != total or not total:
        raise UsageError(
            f"{path}: its Tipsy header claims {total:,} bodies, but gas, dark and stars are {counts}."
        )
    records_bytes = 4 * sum(count * width for count, (_, width, _) in zip(counts, _COMPONENTS, strict=True))
    offset = len(data) - records_bytes
    is_unpadded = offset == _UNPADDED_HEADER_BYTES and _is_unpadded(data, order, counts)
    if offset != _PADDED_HEADER_BYTES and not is_unpadded:
        hint = "Is it cut short?" if offset < _PADDED_HEADER_BYTES else "Only single precision is read."
        raise UsageError(
            f"{path}: its Tipsy header claims {total:,} bodies, "
            f"which take {records_bytes + _PADDED_HEADER_BYTES:,} bytes, and the file has {len(data):,}. {hint}"
        )
    initial_conditions.require_room(path, total, max_bodies)

    components = []
    for count, (name, width, population) in zip(counts, _COMPONENTS, strict=True):
        rows = np.frombuffer(data, f"{order}f4", count * width, offset).reshape(count, width)
        offset += rows.nbytes
        if count:
            with np.errstate(invalid="ignore"):
                bodies = initial_conditions.checked_bodies(
                    rows[:, : len(COLUMNS)].astype(float), f"{path}, {name} particle"
                )
            components.append((name, population, bodies))
    return initial_conditions.from_components(
        f"{'little' if order == '<' else 'big'}-endian Tipsy", components
    )
