"""Gadget's HDF5 snapshots, which AREPO, GIZMO and SWIFT write too."""

import collections
import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from interop.demo.gravity import galaxy
from interop.demo.gravity.bodies import Bodies, Floats
from interop.demo.gravity.formats import gadget_header, hdf5, initial_conditions
from interop.demo.gravity.formats.gadget_header import Header, Program
from interop.demo.gravity.formats.initial_conditions import InitialConditions
from interop.errors import UsageError

MAGIC = b"\x89HDF\r\n\x1a\n"
# The name and the population of each particle type.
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
_MAX_NAMES_LISTED = 5

_SLAB_SHARE = 0.05  # of the bodies
_MIN_EMPTY_SLAB = 0.15  # of the box. If no such share is spread over more, the bodies fill it
_HALO_WIDTH = 0.08  # of the box. A quarter of the bodies within it is a halo, even on a background
_MAX_SPAN = 1.001  # of the box, which bodies may have left by a little


@dataclass(frozen=True)
class _Part:
    """One file of a snapshot, before its bodies are read."""

    path: Path
    data: bytes | None
    header: Header
    body_counts: collections.Counter[int]  # by type
    tracer_counts: collections.Counter[int]  # AREPO's tracers follow gas cells, and have no position

    def count(self, particle_type: int) -> int:
        return self.body_counts[particle_type] + self.tracer_counts[particle_type]


def read(path: Path, data: bytes, max_bodies: int) -> InitialConditions:
    warnings: list[str] = []
    first = _read_counts(path, data)
    header, parts = first.header, _all_parts(first, warnings)
    for part in parts:
        _check_counts(part, warnings)
    if not (total := sum(part.body_counts.total() for part in parts)):
        raise UsageError(f"{path} has 0 bodies in its PartType groups.")
    initial_conditions.require_room(path, total, max_bodies)

    by_type: dict[int, list[Bodies]] = collections.defaultdict(list)
    for part in parts:
        with hdf5.opened(part.path, part.data) as file:
            for particle_type in part.body_counts:
                by_type[particle_type].append(_read_bodies(part, file, particle_type, warnings))
    components = [(*_describe_type(header, key), Bodies.joined(by_type.pop(key))) for key in sorted(by_type)]
    if tracer_count := sum(part.tracer_counts.total() for part in parts):
        warnings.append(f"{path}: its {tracer_count:,} tracers of the gas are not bodies, and are left out.")
    if header.scale_factor:
        warnings.append(
            f"{path} is cosmological, at a = {header.scale_factor:.4g}. Its positions and peculiar velocities are "
            "made physical, and any h stays in the units. The expansion is ignored."
        )
    in_files = f" in {len(parts):,} files" if len(parts) > 1 else ""
    result = initial_conditions.from_components(f"{header.program} HDF5{in_files}", components)
    box_size = np.broadcast_to(header.box_size or 0, 3) * (header.scale_factor or 1)
    position = np.column_stack(list(map(_unwrap, result.bodies.position.T, box_size)))
    if moved_count := np.count_nonzero((position != result.bodies.position).any(axis=1)):
        note = f"It lies across the edge of its periodic box, so {moved_count:,} bodies are moved."
        result = replace(result, bodies=replace(result.bodies, position=position), notes=(note,))
    return replace(result, G=header.G, warnings=tuple(warnings))


def _describe_type(header: Header, particle_type: int) -> tuple[str, int]:
    types = _COSMOLOGICAL_TYPES if header.scale_factor else _GADGET_TYPES
    if header.program is Program.SWIFT:
        types = _SWIFT_TYPES
    return types.get(particle_type, (f"of type {particle_type}", galaxy.DARK))


def _read_counts(path: Path, data: bytes | None = None) -> _Part:
    body_counts, tracer_counts = collections.Counter[int](), collections.Counter[int]()
    with hdf5.opened(path, data) as file:
        header = gadget_header.read(file)
        types = [int(match[1]) for name in file if (match := re.fullmatch(r"PartType([0-9]+)", name))]
        if not (types or header.counts_in_file):
            members = ", ".join(map(repr, itertools.islice(file, _MAX_NAMES_LISTED))) or "nothing"
            raise UsageError(
                f"{path} is HDF5, but not a snapshot of Gadget, AREPO, GIZMO or SWIFT: it has no PartType group.\n"
                f"It holds {members}. Save its bodies as a table of mass, x, y, z, vx, vy and vz."
            )
        for particle_type in types:
            group = hdf5.member(path, file, f"PartType{particle_type}")
            if "TracerID" in group and "Coordinates" not in group:
                tracer_counts[particle_type] = len(group["TracerID"])
            elif len(group) and (count := len(_dataset(path, group, _POSITION))):
                body_counts[particle_type] = count
    return _Part(path, data, header, body_counts, tracer_counts)


def _all_parts(first: _Part, warnings: list[str]) -> list[_Part]:
    """Return every file of the snapshot. Several are named NAME.0.hdf5, NAME.1.hdf5 and so on."""
    path, header, file_count = first.path, first.header, first.header.file_count
    if file_count <= 1:
        if shortfall := _shortfall([first]):
            warnings.append(f"{path}: {shortfall}. It is a part of a larger snapshot.")
        return [first]
    if any(header.total_counts) and not _shortfall([first]):  # joined, and its header left as it was
        return [first]
    one_of = f"{path} is one of {file_count:,} files"
    name = re.fullmatch(r"(.*\.)(0|[1-9][0-9]*)(\.\w+(?:\.gz)?)", path.name, re.IGNORECASE)
    if not name or int(name[2]) >= file_count:
        warnings.append(f"{one_of}. Only it is read, since its name is not like NAME.0.hdf5.")
        return [first]
    parts = []
    for index in range(file_count):
        other = path.with_name(f"{name[1]}{index}{name[3]}")
        if not other.is_file():
            advice = "To run this part alone, copy it to a name without its number."
            raise UsageError(f"{one_of}, and its folder lacks {other.name}.\n{advice}")
        part = first if other == path else _read_counts(other)
        if (part.header.time, part.header.file_count) != (header.time, file_count):
            raise UsageError(
                f"{other} is of another snapshot than {path}: its Time or NumFilesPerSnapshot differs."
            )
        parts.append(part)
    if shortfall := _shortfall(parts):
        raise UsageError(f"{path} and the rest of its {file_count:,} files are not whole: {shortfall}.")
    return parts


def _shortfall(parts: list[_Part]) -> str:
    """Say which type has fewer particles than the header's total, if any does."""
    for particle_type, claimed in enumerate(parts[0].header.total_counts):
        count = sum(part.count(particle_type) for part in parts)
        if claimed > count:
            return f"Header/NumPart_Total claims {claimed:,} of type {particle_type}, and {count:,} are there"
    return ""


def _check_counts(part: _Part, warnings: list[str]) -> None:
    for particle_type, claimed in enumerate(part.header.counts_in_file):
        count = part.count(particle_type)
        problem = (
            f"{part.path}: Header/NumPart_ThisFile claims {claimed:,} of type {particle_type}, "
            f"and PartType{particle_type}/Coordinates holds {count:,}."
        )
        if claimed > count:
            raise UsageError(problem)
        if claimed < count:
            warnings.append(f"{problem} All are read.")


def _dataset(path: Path, group: hdf5.Group, names: tuple[str, ...]) -> hdf5.Dataset:
    for name in names:
        if name in group:
            return hdf5.member(path, group, name)
    raise UsageError(f"{path}: {group.name}/{names[0]} is missing.")


def _read_bodies(part: _Part, file: hdf5.Group, particle_type: int, warnings: list[str]) -> Bodies:
    path, header, count = part.path, part.header, part.body_counts[particle_type]
    group = file[f"PartType{particle_type}"]

    def read_physical(names: tuple[str, ...], width: int, default_power: float) -> Floats:
        """Read a dataset, times the power of the scale factor that it states, or else the default power."""
        dataset = _dataset(path, group, names)
        shape = (count, width) if width > 1 else (count,)
        if dataset.shape not in (shape, (count, width)):
            raise UsageError(f"{path}: {dataset.name} has the shape {dataset.shape}, not {shape}.")
        if dataset.dtype.kind not in "fiu":
            raise UsageError(f"{path}: {dataset.name} holds {dataset.dtype}, not real numbers.")
        if not hdf5.is_written(path, dataset):
            raise UsageError(f"{path}: {dataset.name} has {count:,} rows, but not all of them were written.")
        values: Floats = dataset[()].astype(float).reshape(shape)
        if header.scale_factor:
            own = (np.ravel(dataset.attrs[name])[0] for name in _SCALE_FACTOR_POWER if name in dataset.attrs)
            values *= header.scale_factor ** float(next(own, default_power))
        return values

    position = read_physical(_POSITION, 3, 1)
    # Gadget and its descendants store the peculiar velocity over the root of the scale factor.
    velocity = read_physical(_VELOCITY, 3, 0 if header.program is Program.SWIFT else 0.5)
    common_mass = header.masses[particle_type] if particle_type < len(header.masses) else 0
    has_masses = any(name in group for name in _MASS)
    if not common_mass or (has_masses and header.program is Program.SWIFT):
        mass = read_physical(_MASS, 1, 0)
    else:
        mass = np.full(count, common_mass)
        is_comparable = has_masses and _dataset(path, group, _MASS).size == count
        if is_comparable and not np.allclose(read_physical(_MASS, 1, 0), common_mass, atol=0):
            warnings.append(
                f"{path}: the masses in {group.name} differ from Header/MassTable's {common_mass:g}, "
                "which is used, as Gadget would."
            )
    rows = np.column_stack([mass, position, velocity])
    return initial_conditions.checked_bodies(rows, f"{path}, {group.name}, row")


def _unwrap(coordinates: Floats, box_size: float) -> Floats:
    """Cut one axis of a periodic box where it is emptiest, which joins a halo that lies across the edge."""
    if not 0 < np.ptp(coordinates) < _MAX_SPAN * box_size:
        return coordinates
    count = len(coordinates)
    slab_count, quarter_count = int(_SLAB_SHARE * count) + 1, count // 4 + 1
    in_order = np.sort(coordinates)
    twice_around = np.concatenate([in_order, in_order + box_size])
    slab_widths = twice_around[slab_count : slab_count + count] - in_order
    quarter_widths = twice_around[quarter_count : quarter_count + count] - in_order
    if slab_widths.max() < _MIN_EMPTY_SLAB * box_size and quarter_widths.min() >= _HALO_WIDTH * box_size:
        return coordinates
    start = int(slab_widths.argmax())
    widest_gap = start + int(np.diff(twice_around[start : start + slab_count + 1]).argmax())
    is_below = coordinates <= in_order[widest_gap % count]
    if is_below.sum() < count / 2:  # the smaller part moves
        return coordinates + box_size * is_below
    return coordinates - box_size * ~is_below
