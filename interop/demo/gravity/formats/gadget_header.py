"""What the header of a Gadget HDF5 snapshot says, under the names of each program that writes one."""

import enum
import math
from dataclasses import dataclass

import numpy as np

from interop.demo.gravity.formats import hdf5

_G_CGS = 6.6743e-8
_USUAL_GROUPS = ("Units", "Parameters", "Header")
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
    counts_in_file: tuple[int, ...]  # by type, like the next two; empty if the header does not say
    total_counts: tuple[int, ...]
    masses: tuple[float, ...]  # 0 where each body has its own
    G: float | None  # in the file's units, if it names them
    scale_factor: float | None  # if the snapshot is cosmological
    box_size: tuple[float, ...]  # along every axis or along each, or empty if the box is not periodic


def read(file: hdf5.Group) -> Header:
    attributes = file["Header"].attrs if "Header" in file else {}

    def array(name: str) -> list[float]:
        return list(np.ravel(attributes.get(name, ())))

    return Header(
        program=_program(file),
        file_count=int(_number(file, "NumFilesPerSnapshot", "Header") or 1),
        time=_number(file, "Time", "Header") or 0,
        counts_in_file=tuple(map(int, array("NumPart_ThisFile"))),
        total_counts=tuple(map(int, array("NumPart_Total"))),
        masses=tuple(map(float, array("MassTable"))),
        G=_gravitational_constant(file),
        scale_factor=_scale_factor(file),
        box_size=tuple(map(float, array("BoxSize"))) if _may_be_periodic(file) else (),
    )


def _number(file: hdf5.Group, name: str, *groups: str) -> float | None:
    """Return an attribute from the first group that has it. SWIFT writes a number as an array of one."""
    for group in groups or _USUAL_GROUPS:
        if group in file and name in file[group].attrs:
            return float(np.ravel(file[group].attrs[name])[0])
    return None


def _positive_numbers(file: hdf5.Group, names: tuple[str, ...], *groups: str) -> list[float]:
    """Return the attributes if all are there and positive, and otherwise an empty list."""
    values = [_number(file, name, *groups) or 0 for name in names]
    return values if all(0 < value < math.inf for value in values) else []


def _may_be_periodic(file: hdf5.Group) -> bool:
    """Return whether no setting denies it. Most files do not say, and then a box with a size is periodic."""
    if "Config" in file and "GRAVITY_NOT_PERIODIC" in file["Config"].attrs:
        return False
    return 0 not in (_number(file, "PeriodicBoundariesOn"), _number(file, "InitialConditions:periodic"))


def _program(file: hdf5.Group) -> Program:
    names = {name for group in _USUAL_GROUPS if group in file for name in file[group].attrs}
    if names & {"Scale-factor", *_SWIFT_LENGTH_MASS_TIME}:
        return Program.SWIFT
    return Program.GIZMO if names & {"GIZMO_version", _GIZMO_G} else Program.GADGET


def _gravitational_constant(file: hdf5.Group) -> float | None:
    """Return G in the file's units. Where lengths are over h, so are masses, so h does not change it."""
    for name in ("GravityConstantInternal", _GIZMO_G):
        if stated := _positive_numbers(file, (name,)):
            return stated[0]
    for names in _LENGTH_MASS_SPEED:
        if units := _positive_numbers(file, names):
            length, mass, speed = units
            return _G_CGS * mass / length / speed**2
    if units := _positive_numbers(file, _SWIFT_LENGTH_MASS_TIME):
        length, mass, time = units
        return _swift_G_cgs(file) * mass * time**2 / length**3
    return None


def _swift_G_cgs(file: hdf5.Group) -> float:
    """Return the run's own G, if it has one. That is stored in the run's units, which need not be the snapshot's."""
    stated = _positive_numbers(file, ("newton_G",), "PhysicalConstants/InternalUnits")
    units = _positive_numbers(file, _SWIFT_LENGTH_MASS_TIME, "InternalCodeUnits")
    if not (stated and units):
        return _G_CGS
    length, mass, time = units
    return stated[0] * length**3 / mass / time**2


def _scale_factor(file: hdf5.Group) -> float | None:
    redshift = _number(file, "Redshift", "Header") or 0
    factor = _number(file, "Scale-factor") or _number(file, "Time", "Header") or 1 / (1 + redshift)
    is_comoving = _number(file, "ComovingIntegrationOn")
    if is_comoving is None:
        is_comoving = _number(file, "Cosmological run", "Cosmology")
    if is_comoving is None:  # Gadget-2 stores no such flag, but its time is then the scale factor
        is_comoving = redshift > 0 and math.isclose(factor * (1 + redshift), 1, rel_tol=1e-3)
    return factor if is_comoving and 0 < factor < math.inf else None
