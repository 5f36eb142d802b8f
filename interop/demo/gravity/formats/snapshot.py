"""Our own snapshots: a NumPy .npz archive from which a run goes on exactly. docs/formats.md lists its members."""

import dataclasses
import itertools
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from interop.demo.gravity import gas
from interop.demo.gravity.bodies import Bodies, Floats, Units
from interop.demo.gravity.formats.initial_conditions import checked_bodies, require_room
from interop.demo.gravity.galaxy import Stars
from interop.demo.gravity.model import Looks, Model
from interop.errors import InteropError, UsageError
from interop.system import files

_FORMAT, _VERSION = "interop-snapshot", 2
_VERSION_1_TRAIL_POINTS_PER_SECOND = 120
_DAMAGE_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, MemoryError)
_Positive = Annotated[float, msgspec.Meta(gt=0)]


class _Version(msgspec.Struct, frozen=True):
    format: str
    version: int


class _Galaxy(msgspec.Struct, frozen=True):
    bodies: Annotated[int, msgspec.Meta(ge=1)]
    tracers: Annotated[int, msgspec.Meta(ge=0)]
    scale_length: _Positive


class _Settings(msgspec.Struct, frozen=True, omit_defaults=True):
    precision: Literal["single", "double"]
    solver: Literal["direct", "tree"]
    integrator: Literal["leapfrog", "hermite"] = "leapfrog"
    dt: _Positive | None = None
    theta: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    steps_per_frame: Annotated[int, msgspec.Meta(ge=1)] | None = None


class _Header(_Version, frozen=True):
    time: float
    G: _Positive
    origin: tuple[float, float, float]  # to add to the positions. Since version 2 it is zero
    softening: Annotated[float, msgspec.Meta(ge=0)]
    longest_dt: _Positive
    time_per_second: _Positive
    seconds: _Positive | None
    elevation_degrees: float
    has_dust: bool
    unit_length: _Positive
    unit_mass: _Positive
    galaxies: Annotated[list[_Galaxy], msgspec.Meta(min_length=1)]
    settings: _Settings
    # Release 1.0.0 wrote none of these.
    is_loaded: bool = False
    length_unit: Annotated[str, msgspec.Meta(max_length=50)] = ""
    time_unit_seconds: _Positive | None = None
    radius_unit_metres: _Positive | None = None
    shot: dict[str, Any] | None = None
    device_origin: tuple[float, float, float] | None = None  # in version 1, that is `origin`
    disc_units: tuple[_Positive, _Positive] = (1, 1)  # of length and mass


def write(path: Path, model: Model) -> None:
    assert model.units
    tracer_counts = [len(part.bodies) for part in model.tracers] or [0] * len(model.live)
    header = _Header(
        format=_FORMAT,
        version=_VERSION,
        time=model.time,
        G=model.G,
        origin=(0, 0, 0),
        device_origin=tuple(model.origin.tolist()),
        softening=model.softening,
        longest_dt=model.longest_dt,
        time_per_second=model.time_per_second,
        seconds=model.seconds,
        elevation_degrees=model.elevation_degrees,
        has_dust=model.has_dust,
        unit_length=model.units.length,
        unit_mass=model.units.mass,
        galaxies=[
            _Galaxy(len(part.bodies), count, part.scale_length)
            for part, count in zip(model.live, tracer_counts, strict=True)
        ],
        settings=msgspec.convert(model.settings, _Settings),
        is_loaded=model.looks is not None,
        length_unit=model.length_unit,
        time_unit_seconds=model.time_unit_seconds,
        radius_unit_metres=model.radius_unit_metres,
        disc_units=(model.disc_units.length, model.disc_units.mass),
        shot=dict(model.shot) if model.shot else None,
    )
    arrays: dict[str, Any] = {"header": np.array(msgspec.json.encode(header).decode())}
    for prefix, parts in (("", model.live), ("tracer_", model.tracers)):
        if parts:
            stars = Stars.joined(parts)
            members = vars(stars.bodies) | {"population": stars.population, "home_radius": stars.home_radius}
            members["position"] = position = stars.bodies.position + model.origin
            if (rest := stars.bodies.position - (position - model.origin)).any():
                members["position_rest"] = rest  # what that sum has rounded away
            arrays |= {prefix + name: values for name, values in members.items()}
    optional = {
        **vars(model.looks or Looks()),
        "trails": model.trails,
        "hermite": model.records,
        "gas": model.gas,
    }
    arrays |= {name: values for name, values in optional.items() if values is not None}
    with files.replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def read(path: Path, max_bodies: int) -> Model:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            text = str(archive["header"]) if "header" in archive else ""
            if _FORMAT not in text:
                raise UsageError(f"{path} is not a snapshot that interop saved.")
            if (version := msgspec.json.decode(text, type=_Version).version) > _VERSION:
                raise UsageError(
                    f"{path} has format version {version}, and this interop reads up to {_VERSION}. Upgrade interop."
                )
            return _model(path, archive, msgspec.json.decode(text, type=_Header), max_bodies)
    except InteropError:
        raise
    except (*_DAMAGE_ERRORS, zipfile.BadZipFile, zlib.error, msgspec.DecodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot read the snapshot {path}: {reason}.") from None


def _model(path: Path, archive: np.lib.npyio.NpzFile, header: _Header, max_bodies: int) -> Model:
    def parts(prefix: str, counts: list[int]) -> list[Stars]:
        total = sum(counts)
        require_room(path, total, max_bodies)
        shapes = {"mass": (), "position": (3,), "velocity": (3,), "population": (), "home_radius": ()}
        arrays = {name: archive[prefix + name] for name in shapes}
        for name, shape in shapes.items():
            if arrays[name].shape != (total, *shape):
                raise UsageError(
                    f"{path}: its header claims {total:,} bodies, and {prefix}{name} is {arrays[name].shape}."
                )
        rows = np.column_stack([arrays["mass"], arrays["position"], arrays["velocity"]]).astype(float)
        bodies = checked_bodies(rows, f"{path}, {prefix}body")
        if header.device_origin:
            rest = archive.get(f"{prefix}position_rest", np.zeros(0))
            position = bodies.position - header.device_origin + (rest if rest.shape == (total, 3) else 0)
            bodies = dataclasses.replace(bodies, position=position)
        whole = Stars(bodies, arrays["population"].astype(np.uint8), arrays["home_radius"].astype(float))
        return _split(whole, counts, [galaxy.scale_length for galaxy in header.galaxies])

    def optional(name: str, dtype: type, shape: tuple[int, ...]) -> Any:
        count = sum(galaxy.bodies for galaxy in header.galaxies)
        return archive[name].astype(dtype).reshape(count, *shape) if name in archive else None

    looks = Looks(optional("name", str, ()), optional("radius", float, ()), optional("color", np.uint8, (3,)))
    tracer_counts = [galaxy.tracers for galaxy in header.galaxies]
    return Model(
        parts("", [galaxy.bodies for galaxy in header.galaxies]),
        parts("tracer_", tracer_counts) if any(tracer_counts) else [],
        header.softening,
        header.longest_dt,
        header.time_per_second,
        header.seconds,
        elevation_degrees=header.elevation_degrees,
        has_dust=header.has_dust,
        G=header.G,
        time=header.time,
        units=Units(header.unit_length, header.unit_mass),
        origin=np.array(header.device_origin or header.origin),
        settings=msgspec.to_builtins(header.settings),
        looks=looks if header.is_loaded else None,
        length_unit=header.length_unit,
        time_unit_seconds=header.time_unit_seconds,
        radius_unit_metres=header.radius_unit_metres,
        disc_units=Units(*header.disc_units),
        gas=_gas(archive),
        shot=header.shot,
        trails=_trails(archive, header),
        records=archive.get("hermite"),
    )


def _gas(archive: np.lib.npyio.NpzFile) -> gas.Parcels | None:
    if "gas" not in archive:
        return None
    parcels = archive["gas"].astype(np.float32).reshape(-1, gas.COLUMNS)
    if not np.isfinite(parcels).all():
        raise ValueError("its gas has values that are not finite")
    return parcels


def _trails(archive: np.lib.npyio.NpzFile, header: _Header) -> Floats | None:
    if "trails" in archive:
        return np.asarray(archive["trails"], float).reshape(-1, 5)
    if "trail" not in archive:
        return None
    points = archive["trail"].astype(float)  # version 1 has them by time, and then by trail
    steps, trail_numbers = np.indices(points.shape[:2]).reshape(2, -1)
    interval = header.time_per_second / _VERSION_1_TRAIL_POINTS_PER_SECOND
    times = header.time - (len(points) - 1 - steps) * interval
    return np.column_stack([trail_numbers, points.reshape(-1, 3), times])


def moved(parts: list[Stars], state: Bodies) -> list[Stars]:
    """Return the same stars, with the masses, positions and velocities of `state`."""
    whole = dataclasses.replace(Stars.joined(parts), bodies=state)
    return _split(whole, [len(part.bodies) for part in parts], [part.scale_length for part in parts])


def _split(whole: Stars, counts: list[int], scale_lengths: list[float]) -> list[Stars]:
    spans = itertools.starmap(slice, itertools.pairwise(itertools.accumulate(counts, initial=0)))
    return [
        Stars(
            Bodies(*(values[span] for values in vars(whole.bodies).values())),
            whole.population[span],
            whole.home_radius[span],
            scale_length,
        )
        for span, scale_length in zip(spans, scale_lengths, strict=True)
    ]
