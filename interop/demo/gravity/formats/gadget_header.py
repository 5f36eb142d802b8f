"""What the header of a Gadget HDF5 snapshot says, under the names of each program that writes one."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass

import numpy as np

from interop.demo.gravity.formats import hdf5

_G_CGS = 6.6743e-8
_GROUPS = ("Units", "Parameters", "Header")
_GIZMO_G = "Gravitational_Constant_In_Code_Inits"  # as GIZMO spells it
_LENGTH_MASS_SPEED = (
    ("UnitLength_in_cm", "UnitMass_in_g", "UnitVelocity_in_cm_per_s"),
    ("UnitLength_In_CGS", "UnitMass_In_CGS", "UnitVelocity_In_CGS"),
)
_SWIFT_LENGTH_MASS_TIME = ("Unit length in cgs (U_L)", "Unit mass in cgs (U_M)", "Unit time in cgs (U_t)")


class Program(enum.StrEnum):
    GADGET = "Gadget"  # AREPO too, whose header is the same
    GIZMO = "GIZMO"
    SWIFT = "SWIFT"


@dataclass(frozen=True)
class Header:
    program: Program
    file_count: int
    time: float
    in_this_file: tuple[int, ...]  # by type, like the next two; empty if the header does not say
    in_all_files: tuple[int, ...]
    masses: tuple[float, ...]  # 0 where each body has its own
    G: float | None  # in the file's units, if it names them
    scale_factor: float | None  # if the snapshot is cosmological
    box: tuple[float, ...]  # its size along every axis or along each, or 0 if it is not periodic


def read(file: hdf5.Group) -> Header:
    attributes = file["Header"].attrs if "Header" in file else {}

    def by_type(name: str) -> list[float]:
        return list(np.ravel(attributes.get(name, ())))

    return Header(
        _program(file),
        int(hdf5.number(file, "Header", "NumFilesPerSnapshot") or 1),
        hdf5.number(file, "Header", "Time") or 0,
        tuple(map(int, by_type("NumPart_ThisFile"))),
        tuple(map(int, by_type("NumPart_Total"))),
        tuple(map(float, by_type("MassTable"))),
        _constant_of_gravity(file),
        _scale_factor(file),
        tuple(map(float, by_type("BoxSize") if _may_be_periodic(file) else ())) or (0,),
    )


def _may_be_periodic(file: hdf5.Group) -> bool:
    """Most files do not say, and then a box with a size is periodic."""
    flags = (_setting(file, name) for name in ("PeriodicBoundariesOn", "InitialConditions:periodic"))
    if "Config" in file and "GRAVITY_NOT_PERIODIC" in file["Config"].attrs:
        return False
    return 0 not in flags


def _program(file: hdf5.Group) -> Program:
    names = {name for group in _GROUPS if group in file for name in file[group].attrs}
    if names & {"Scale-factor", *_SWIFT_LENGTH_MASS_TIME}:
        return Program.SWIFT
    if names & {"GIZMO_version", _GIZMO_G}:
        return Program.GIZMO
    return Program.GADGET


def _setting(file: hdf5.Group, name: str, groups: tuple[str, ...] = _GROUPS) -> float | None:
    for group in groups:
        value = hdf5.number(file, group, name)
        if value is not None:
            return value
    return None


def _positive(file: hdf5.Group, names: tuple[str, ...], groups: tuple[str, ...] = _GROUPS) -> list[float]:
    """Return all of the settings, or none."""
    values = [_setting(file, name, groups) or 0 for name in names]
    return values if all(0 < value < math.inf for value in values) else []


def _constant_of_gravity(file: hdf5.Group) -> float | None:
    """Lengths and masses are both over h where either is, so h does not change it."""
    for name in ("GravityConstantInternal", _GIZMO_G):
        if given := _positive(file, (name,)):
            return given[0]
    for names in _LENGTH_MASS_SPEED:
        if units := _positive(file, names):
            length, mass, speed = units
            return _G_CGS * mass / length / speed**2
    if units := _positive(file, _SWIFT_LENGTH_MASS_TIME):
        length, mass, time = units
        return _swift_constant_cgs(file) * mass * time**2 / length**3
    return None


def _swift_constant_cgs(file: hdf5.Group) -> float:
    """A run may set its own G. It is stored in the run's units, which need not be the snapshot's."""
    given = _positive(file, ("newton_G",), ("PhysicalConstants/InternalUnits",))
    units = _positive(file, _SWIFT_LENGTH_MASS_TIME, ("InternalCodeUnits",))
    if not (given and units):
        return _G_CGS
    length, mass, time = units
    return given[0] * length**3 / mass / time**2


def _scale_factor(file: hdf5.Group) -> float | None:
    redshift = hdf5.number(file, "Header", "Redshift") or 0
    stored = _setting(file, "Scale-factor") or hdf5.number(file, "Header", "Time") or 1 / (1 + redshift)
    is_comoving = _setting(file, "ComovingIntegrationOn")
    if is_comoving is None:
        is_comoving = hdf5.number(file, "Cosmology", "Cosmological run")
    if is_comoving is None:  # Gadget-2 stores no such flag, but its time is then the scale factor
        is_comoving = redshift > 0 and math.isclose(stored * (1 + redshift), 1, rel_tol=1e-3)
    return stored if is_comoving and 0 < stored < math.inf else None
