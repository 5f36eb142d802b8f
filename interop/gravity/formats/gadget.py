"""Gadget's HDF5 snapshots, which AREPO, GIZMO and SWIFT write too."""

from __future__ import annotations

import dataclasses
import io
from pathlib import Path
from typing import Any

import numpy as np

from interop.errors import InteropError, MachineError, UsageError
from interop.gravity import galaxy
from interop.gravity.bodies import Bodies
from interop.gravity.formats.reading import Reading, bodies_of, of_parts, require_room

MAGIC = b"\x89HDF\r\n\x1a\n"
_TYPES = (
    ("gas", galaxy.YOUNG),
    ("halo", galaxy.DARK),
    ("disc", galaxy.DISC),
    ("bulge", galaxy.BULGE),
    ("star", galaxy.DISC),
    ("boundary", galaxy.DARK),
)
_G_CGS = 6.6743e-8


def read(path: Path, data: bytes, most: int) -> Reading:
    try:
        import h5py
    except ImportError:
        raise MachineError(f"{path} is HDF5, which needs h5py: pip install 'clgl-interop[hdf5]'.") from None
    try:
        with h5py.File(io.BytesIO(data)) as file:
            return _snapshot(path, file, most)
    except InteropError:
        raise
    except (
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        RuntimeError,
    ) as error:
        raise UsageError(f"{path} is damaged, cut short or no Gadget snapshot: {error}") from None


def _snapshot(path: Path, file: Any, most: int) -> Reading:
    header = file["Header"].attrs if "Header" in file else {}
    places = [file.get(f"PartType{number}/Coordinates", ()) for number in range(len(_TYPES))]
    for number, (claimed, held) in enumerate(zip(header.get("NumPart_ThisFile", ()), places, strict=False)):
        if claimed > len(held):
            raise UsageError(
                f"{path}: Header/NumPart_ThisFile claims {claimed:,} of type {number}, "
                f"and PartType{number}/Coordinates holds {len(held):,}."
            )
    if not (total := sum(map(len, places))):
        raise UsageError(f"{path} has 0 bodies in PartType0 to 5.")
    require_room(path, total, most)
    parts = [
        (name, population, _part(path, file[f"PartType{number}"], header.get("MassTable", [0] * 6)[number]))
        for number, (name, population) in enumerate(_TYPES)
        if len(places[number])
    ]
    reading = of_parts("Gadget HDF5", parts, _constant(file))
    if (pieces := int(np.ravel(header.get("NumFilesPerSnapshot", 1))[0])) > 1:
        return dataclasses.replace(reading, warnings=(f"{path} is one of {pieces} files. Only it is read.",))
    return reading


def _part(path: Path, group: Any, common_mass: float) -> Bodies:
    count = len(group["Coordinates"])

    def field(name: str, *shape: int) -> Any:
        if name not in group or group[name].shape != shape:
            found = f"has the shape {group[name].shape}, not {shape}" if name in group else "is missing"
            raise UsageError(f"{path}: {group.name}/{name} {found}.")
        return group[name][()].astype(float)

    mass = np.full(count, float(common_mass)) if common_mass else field("Masses", count)
    rows = np.column_stack([mass, field("Coordinates", count, 3), field("Velocities", count, 3)])
    return bodies_of(rows, lambda row, problem: UsageError(f"{path}, {group.name}, row {row:,}: {problem}"))


def _constant(file: Any) -> float | None:
    """G in the file's units, where it names them."""
    found = {
        key: each
        for name in ("Header", "Parameters", "Units")
        if name in file
        for key, each in file[name].attrs.items()
    }

    def values(*keys: str) -> list[float]:
        given = [float(np.ravel(found.get(key, 0))[0]) for key in keys]
        return given if all(each > 0 for each in given) else []

    if given := values("GravityConstantInternal"):
        return given[0]
    match values("UnitLength_in_cm", "UnitMass_in_g", "UnitVelocity_in_cm_per_s"):
        case [length, mass, speed]:
            return _G_CGS * mass / length / speed**2
    match values("Unit length in cgs (U_L)", "Unit mass in cgs (U_M)", "Unit time in cgs (U_t)"):
        case [length, mass, time]:
            return _G_CGS * mass * time**2 / length**3
    return None
