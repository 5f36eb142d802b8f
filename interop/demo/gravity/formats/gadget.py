"""Gadget's HDF5 snapshots, which AREPO, GIZMO and SWIFT write too."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import re
from pathlib import Path

import numpy as np

from interop.demo.gravity import galaxy
from interop.demo.gravity.bodies import Bodies, Floats
from interop.demo.gravity.formats import gadget_header, hdf5, periodic
from interop.demo.gravity.formats.gadget_header import Header, Program
from interop.demo.gravity.formats.reading import Reading, bodies_of, of_parts, require_room
from interop.errors import UsageError

MAGIC = b"\x89HDF\r\n\x1a\n"
_GADGET_TYPES = {
    0: ("gas", galaxy.YOUNG),
    1: ("halo", galaxy.DARK),
    2: ("disc", galaxy.DISC),
    3: ("bulge", galaxy.BULGE),
    4: ("star", galaxy.DISC),
    5: ("black hole or boundary", galaxy.DARK),
}
_COSMOLOGICAL_TYPES = _GADGET_TYPES | dict.fromkeys((2, 3), ("low-resolution dark", galaxy.DARK))
_SWIFT_TYPES = _GADGET_TYPES | {
    1: ("dark", galaxy.DARK),
    2: ("background dark", galaxy.DARK),
    3: ("sink", galaxy.BULGE),
    5: ("black hole", galaxy.DARK),
    6: ("neutrino", galaxy.DARK),
}
_POSITION = ("Coordinates",)
_VELOCITY = ("Velocities", "Velocity")
_MASS = ("Masses", "Mass", "DynamicalMasses")  # a black hole's SubgridMasses and BH_Mass do not pull
_SCALE_FACTOR_POWER = ("a-scale exponent", "a_scaling", "aexp-scale-exponent")  # SWIFT; AREPO; EAGLE
_MOST_NAMED = 5


@dataclasses.dataclass(frozen=True)
class _File:
    """One file of a snapshot, before its bodies are read."""

    path: Path
    data: bytes | None
    header: Header
    counts: dict[int, int]  # by type
    tracers: dict[int, int]  # AREPO's, which follow gas cells and have no place of their own

    def held(self, number: int) -> int:
        return self.counts.get(number, 0) + self.tracers.get(number, 0)


def read(path: Path, data: bytes, most: int) -> Reading:
    warnings: list[str] = []
    named = _surveyed(path, data)
    pieces = _all_files(named, warnings)
    for piece in pieces:
        _check_counts(piece, warnings)
    if not (total := sum(sum(piece.counts.values()) for piece in pieces)):
        raise UsageError(f"{path} has 0 bodies in its PartType groups.")
    require_room(path, total, most)

    by_type: dict[int, list[Bodies]] = collections.defaultdict(list)
    for piece in pieces:
        with hdf5.opened(piece.path, piece.data) as file:
            for number in piece.counts:
                by_type[number].append(_bodies(piece, file[f"PartType{number}"], number, warnings))
    header = named.header
    parts = [(*_type(header, number), Bodies.joined(by_type.pop(number))) for number in sorted(by_type)]
    if tracers := sum(sum(piece.tracers.values()) for piece in pieces):
        warnings.append(f"{path}: its {tracers:,} tracers of the gas are no bodies, and are left out.")
    if header.scale_factor:
        warnings.append(
            f"{path} is cosmological, at a = {header.scale_factor:.4g}. Its positions and peculiar velocities are "
            "made physical, and any h stays in the units. The expansion is ignored."
        )
    kind = f"{header.program} HDF5 in {len(pieces):,} files" if len(pieces) > 1 else f"{header.program} HDF5"
    reading = of_parts(kind, parts, header.G)
    position = periodic.unwrapped(reading.bodies.position, np.array(header.box) * (header.scale_factor or 1))
    moved = np.count_nonzero((position != reading.bodies.position).any(axis=1))
    return dataclasses.replace(
        reading,
        bodies=dataclasses.replace(reading.bodies, position=position),
        warnings=tuple(warnings),
        notes=(f"It lies across the edge of its periodic box, so {moved:,} bodies are moved.",)
        if moved
        else (),
    )


def _type(header: Header, number: int) -> tuple[str, int]:
    """Return a type's name and population."""
    if header.program is Program.SWIFT:
        types = _SWIFT_TYPES
    elif header.scale_factor:
        types = _COSMOLOGICAL_TYPES
    else:
        types = _GADGET_TYPES
    return types.get(number, (f"of type {number}", galaxy.DARK))


def _surveyed(path: Path, data: bytes | None = None) -> _File:
    counts, tracers = {}, {}
    with hdf5.opened(path, data) as file:
        header = gadget_header.read(file)
        numbers = [int(found[1]) for name in file if (found := re.fullmatch(r"PartType([0-9]+)", name))]
        if not (numbers or header.in_this_file):
            members = ", ".join(map(repr, itertools.islice(file, _MOST_NAMED))) or "nothing"
            raise UsageError(
                f"{path} is HDF5, but no snapshot of Gadget, AREPO, GIZMO or SWIFT: it has no PartType group.\n"
                f"It holds {members}. Save its bodies as a table of mass, x, y, z, vx, vy and vz."
            )
        for number in numbers:
            group = hdf5.member(path, file, f"PartType{number}")
            if "TracerID" in group and "Coordinates" not in group:
                tracers[number] = len(group["TracerID"])
            elif len(group) and (count := len(_dataset(path, group, _POSITION))):
                counts[number] = count
    return _File(path, data, header, counts, tracers)


def _all_files(named: _File, warnings: list[str]) -> list[_File]:
    """A snapshot in several files has them as NAME.0.hdf5, NAME.1.hdf5 and so on."""
    path, header = named.path, named.header
    if header.file_count <= 1:
        if shortfall := _shortfall([named]):
            warnings.append(f"{path}: {shortfall}. It is a part of a larger snapshot.")
        return [named]
    if any(header.in_all_files) and not _shortfall([named]):  # joined, and its header left as it was
        return [named]
    name = re.fullmatch(r"(.*\.)(0|[1-9][0-9]*)(\.\w+(?:\.gz)?)", path.name, re.IGNORECASE)
    if not name or int(name[2]) >= header.file_count:
        warnings.append(
            f"{path} is one of {header.file_count:,} files. Only it is read, since it is not named as one "
            "(NAME.0.hdf5)."
        )
        return [named]

    def part(index: int) -> Path:
        return path.with_name(f"{name[1]}{index}{name[3]}")

    absent = (other.name for other in map(part, range(header.file_count)) if not other.is_file())
    if missing := list(itertools.islice(absent, _MOST_NAMED + 1)):
        listed = ", ".join(missing[:_MOST_NAMED]) + (" and more" if len(missing) > _MOST_NAMED else "")
        raise UsageError(
            f"{path} is one of {header.file_count:,} files, and its folder lacks {listed}.\n"
            "To run this part alone, copy it to a name without its number."
        )
    pieces = [named if other == path else _surveyed(other) for other in map(part, range(header.file_count))]
    for piece in pieces:
        if (piece.header.time, piece.header.file_count) != (header.time, header.file_count):
            raise UsageError(
                f"{piece.path} is of another snapshot than {path}: its Time or NumFilesPerSnapshot differs."
            )
    if shortfall := _shortfall(pieces):
        raise UsageError(f"{path} and the rest of its {len(pieces):,} files are not whole: {shortfall}.")
    return pieces


def _shortfall(pieces: list[_File]) -> str:
    for number, claimed in enumerate(pieces[0].header.in_all_files):
        held = sum(piece.held(number) for piece in pieces)
        if claimed > held:
            return f"Header/NumPart_Total claims {claimed:,} of type {number}, and {held:,} are there"
    return ""


def _check_counts(piece: _File, warnings: list[str]) -> None:
    for number, claimed in enumerate(piece.header.in_this_file):
        held = piece.held(number)
        told = (
            f"{piece.path}: Header/NumPart_ThisFile claims {claimed:,} of type {number}, "
            f"and PartType{number}/Coordinates holds {held:,}."
        )
        if claimed > held:
            raise UsageError(told)
        if claimed < held:
            warnings.append(f"{told} All are read.")


def _dataset(path: Path, group: hdf5.Group, names: tuple[str, ...]) -> hdf5.Dataset:
    for name in names:
        if name in group:
            return hdf5.member(path, group, name)
    raise UsageError(f"{path}: {group.name}/{names[0]} is missing.")


def _bodies(piece: _File, group: hdf5.Group, number: int, warnings: list[str]) -> Bodies:
    path, header, count = piece.path, piece.header, piece.counts[number]

    def physical(names: tuple[str, ...], width: int, usual_power: float) -> Floats:
        """`usual_power` is that of the scale factor, where the dataset does not give its own."""
        dataset = _dataset(path, group, names)
        shape = (count, width) if width > 1 else (count,)
        if dataset.shape not in (shape, (count, width)):
            raise UsageError(f"{path}: {dataset.name} has the shape {dataset.shape}, not {shape}.")
        if dataset.dtype.kind not in "fiu":
            raise UsageError(f"{path}: {dataset.name} holds {dataset.dtype}, not real numbers.")
        if not hdf5.is_written(path, dataset):
            raise UsageError(
                f"{path}: {dataset.name} claims {count:,} rows, but not all of them were written."
            )
        values: Floats = dataset[()].astype(float).reshape(shape)
        if header.scale_factor:
            own = (np.ravel(dataset.attrs[name])[0] for name in _SCALE_FACTOR_POWER if name in dataset.attrs)
            values *= header.scale_factor ** float(next(own, usual_power))
        return values

    # Gadget and its descendants store the peculiar velocity over the root of the scale factor.
    position = physical(_POSITION, 3, 1)
    velocity = physical(_VELOCITY, 3, 0 if header.program is Program.SWIFT else 0.5)
    common_mass = header.masses[number] if number < len(header.masses) else 0
    has_masses = any(name in group for name in _MASS)
    if not common_mass or (has_masses and header.program is Program.SWIFT):
        mass = physical(_MASS, 1, 0)
    else:
        mass = np.full(count, common_mass)
        is_comparable = has_masses and _dataset(path, group, _MASS).size == count
        if is_comparable and not np.allclose(physical(_MASS, 1, 0), common_mass, atol=0):
            warnings.append(
                f"{path}: the masses in {group.name} differ from Header/MassTable's {common_mass:g}, "
                "which is used, as Gadget would."
            )
    rows = np.column_stack([mass, position, velocity])
    return bodies_of(rows, lambda row, problem: UsageError(f"{path}, {group.name}, row {row:,}: {problem}"))
