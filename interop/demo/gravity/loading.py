"""Loading people's own bodies from any format, choosing how to run them, and warning of unlikely units."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from interop.demo.gravity import galaxy, orbits, reference, stepping
from interop.demo.gravity.bodies import Bodies, Indices, lengths
from interop.demo.gravity.formats import gadget, text, tipsy
from interop.demo.gravity.formats.initial_conditions import MAX_VALUE, InitialConditions
from interop.demo.gravity.galaxy import Stars
from interop.demo.gravity.model import Model
from interop.errors import UsageError
from interop.system import files

_MAX_BODIES = 2**26
_MIN_SINGLE_PRECISION_ORBIT = 0.01  # of the system's size. Single precision would blur a smaller one
_G_TOLERANCE = 0.01  # values this close differ only in their rounding
_MIN_VIRIAL_RATIO, _MAX_VIRIAL_RATIO = 0.01, 1.5  # of kinetic to binding energy, in a likely system
_KPC_OVER_KM_S_SECONDS = 3.0857e16


@dataclass(frozen=True)
class _UnitSystem:
    name: str
    G: float
    length_and_time: tuple[str, float] | None  # its unit of length by name, and of time in seconds


_UNIT_SYSTEMS = (
    _UnitSystem("SI", 6.6743e-11, ("m", 1.0)),
    _UnitSystem("cgs", 6.6743e-8, ("cm", 1.0)),
    _UnitSystem("kpc, km/s and solar masses", 4.3009e-6, ("kpc", _KPC_OVER_KM_S_SECONDS)),
    _UnitSystem("pc, km/s and solar masses", 4.3009e-3, ("pc", _KPC_OVER_KM_S_SECONDS / 1000)),
    _UnitSystem("au, days and solar masses", 2.9591e-4, ("AU", 86_400)),
    _UnitSystem("N-body units", 1, None),
    _UnitSystem("au, years and solar masses", 39.478, ("AU", 31_557_600)),
    _UnitSystem("kpc, km/s and 1e9 solar masses", 4300.9, ("kpc", _KPC_OVER_KM_S_SECONDS)),
    _UnitSystem("kpc, km/s and 1e10 solar masses", 43009, ("kpc", _KPC_OVER_KM_S_SECONDS)),
)


def load(
    path: Path,
    max_bodies: int = _MAX_BODIES,
    *,
    columns: str | None = None,
    G: float | None = None,
    softening: float | None = None,
    has_fixed_steps: bool = False,
) -> Model:
    """Read a file. With `has_fixed_steps`, the defaults suit the leapfrog however few the bodies are."""
    if path.suffix.lower() == ".npz":
        return _resume(path, max_bodies, columns, G, softening)
    return model_of(path, read(path, max_bodies, columns, bool(G)), G, softening, has_fixed_steps)


def read(
    path: Path, max_bodies: int = _MAX_BODIES, columns: str | None = None, is_G_given: bool = False
) -> InitialConditions:
    """Read a text table, Tipsy or HDF5, whichever the content shows."""
    data = files.read(path)
    is_hdf5, tipsy_order = data.startswith(gadget.MAGIC), tipsy.byte_order(data)
    if columns and (is_hdf5 or tipsy_order):
        raise UsageError(f"{path} is not a text table. Leave out --columns.")
    if is_hdf5:
        return gadget.read(path, data, max_bodies)
    if tipsy_order:
        return tipsy.read(path, data, tipsy_order, max_bodies)
    return text.read(path, data, max_bodies, columns, is_G_given)


def _resume(
    path: Path, max_bodies: int, columns: str | None, G: float | None, softening: float | None
) -> Model:
    from interop.demo.gravity.formats import snapshot  # verify's archived scripts run without its msgspec

    model = snapshot.read(path, max_bodies)
    if columns or G not in (None, model.G):
        raise UsageError(
            f"{path} is a snapshot, with its own columns and a G of {model.G:g}. Leave them out."
        )
    _check_softening(softening, model.bodies.radius)
    if softening is not None and softening != model.softening:
        model = replace(model, softening=softening, records=None)
    note = f"Read {path.name} as a snapshot: {len(model.bodies):,} bodies at time {model.time:.6g}."
    return replace(model, notes=(note,))


def model_of(
    path: Path, start: InitialConditions, G: float | None, softening: float | None, has_fixed_steps: bool
) -> Model:
    """Choose the integrator, the pace and whatever else is not given."""
    warnings = [*start.warnings, *_check_given_G(path, G, start)]
    if G:
        source = "as given"
    elif start.G:
        G, source = start.G, "from the file's units"
    else:
        G, source = 1, "the default"
    bodies = replace(start.bodies, mass=start.bodies.mass * G)
    radius, total_mass = bodies.radius, bodies.mass.sum()
    if radius < 1 / MAX_VALUE or not (total_mass == 0 or 1 / MAX_VALUE < total_mass < MAX_VALUE**1.5):
        raise UsageError(f"{path}: the system's size, or G times its mass, is out of range. Use other units.")
    _check_softening(softening, radius)

    population = np.broadcast_to(start.population, len(bodies)).astype(np.uint8)
    is_visible = population != galaxy.DARK
    # The pace is set by what is seen, which a halo may outweigh and outreach many times.
    visible = bodies[is_visible] if is_visible.any() else bodies
    stars = Stars(start.bodies, population, lengths(bodies.position - visible.centre) * (4 / visible.radius))
    sources = stepping.sources_among(bodies.mass)
    pace = stepping.pace_for(bodies, visible, sources)
    if len(sources) <= stepping.MAX_ADAPTIVE and not has_fixed_steps:
        model = _hermite_model(stars, bodies, sources, pace, softening or 0.0)
    else:
        model = _leapfrog_model(stars, bodies, sources, pace, softening)

    notes = (
        f"Read {path.name} as {start.description}: {len(bodies):,} bodies "
        f"of mass {start.bodies.mass.sum():.8g} in all.",
        *start.notes,
        f"G is {G:g} ({source}), and the softening {model.softening:.3g}.",
        *model.notes,
    )
    warnings += _check_virial_ratio(bodies, model.softening, G)
    if length_and_time := start.length_and_time or _unit_system_with(G).length_and_time:
        model = replace(model, length_unit=length_and_time[0], time_unit_seconds=length_and_time[1])
    model = replace(model, radius_unit_metres=start.radius_unit_metres)
    return replace(model, G=G, notes=notes, warnings=tuple(warnings), looks=start.looks)


def _hermite_model(stars: Stars, bodies: Bodies, sources: Indices, pace: float, softening: float) -> Model:
    notes = []
    if count := np.count_nonzero(bodies.mass) - len(sources):
        notes.append(
            f"The {count:,} lightest bodies hold under a millionth of the mass, and pull on nothing here."
        )
    affordable, pair = stepping.affordable_pace(bodies, sources, softening)
    if affordable < pace:
        notes.append(
            f"The clip is slowed {pace / affordable:.3g} times, to {affordable:.3g} units of time a second, since "
            f"{pair} circle each other so quickly. --pace would speed it up."
        )
        pace = affordable
    longest_dt = pace / 1500  # which serves only if a live parameter brings in the leapfrog
    settings = {"integrator": "hermite", "precision": "double"}
    return Model([stars], [], softening, longest_dt, pace, settings=settings, notes=tuple(notes))


def _leapfrog_model(
    stars: Stars, bodies: Bodies, sources: Indices, pace: float, softening: float | None
) -> Model:
    pairs = orbits.lasting(bodies)
    if softening is None:
        softening = stepping.leapfrog_softening(bodies, pairs)
    has_close_pairs = (pairs.pericentre < _MIN_SINGLE_PRECISION_ORBIT * bodies.radius).any()
    precision = "double" if len(sources) <= orbits.FEW_BODIES or has_close_pairs else "single"
    longest_dt = stepping.leapfrog_step(bodies, pairs, softening, pace)
    return Model([stars], [], softening, longest_dt, pace, settings={"precision": precision})


def _unit_system_with(G: float) -> _UnitSystem:
    matching = (system for system in _UNIT_SYSTEMS if abs(G / system.G - 1) < _G_TOLERANCE)
    return next(matching, _UnitSystem("", G, None))


def _check_softening(softening: float | None, radius: float) -> None:
    if softening and softening > 1e6 * radius:
        raise UsageError(
            f"A softening of {softening:g} dwarfs this system, whose size is {radius:.3g}. Use less."
        )


def _check_given_G(path: Path, given: float | None, start: InitialConditions) -> list[str]:
    """Return a warning if --G differs from the file's. The real constant in other units is refused as a mistake."""
    if not given or not start.G or abs(given / start.G - 1) < _G_TOLERANCE:
        return []
    system = _unit_system_with(given)
    if system.length_and_time and start.is_G_certain:
        raise UsageError(
            f"--G {given:g} is the value in {system.name}, but the units of {path} make it {start.G:.6g}. "
            "Leave out --G, or correct the file's units."
        )
    return [
        f"The units of {path} make G {start.G:.6g}. --G {given:g} is used instead, which makes gravity "
        f"{given / start.G:.3g} times as strong. Leave out --G to follow the file."
    ]


def _check_virial_ratio(bodies: Bodies, softening: float, G: float) -> list[str]:
    """Return a warning if the system is far from steady, where the kinetic energy is half the binding energy."""
    kinetic = bodies.inner_kinetic_energy
    binding = -reference.potential_energy(stepping.reduced(bodies.framework), softening)
    if not (kinetic and binding) or _MIN_VIRIAL_RATIO < kinetic / binding < _MAX_VIRIAL_RATIO:
        return []
    ratio = kinetic / binding
    steady_G = 2 * ratio * G
    likely = [
        f"{system.G:g} in {system.name}"
        for system in _UNIT_SYSTEMS
        if 0.1 < system.G / steady_G < 4 and system != _unit_system_with(G)
    ]
    hint = f"; it is {', and '.join(likely)}" if likely else ""
    state = "far from bound" if ratio > 1 else "almost at rest, and will collapse"
    return [
        f"This system is {state}: its kinetic energy is {ratio:.3g} times its binding energy. That usually means "
        f"a wrong --G or column order, or missing mass. A G of about {steady_G:.2g} would keep it steady{hint}."
    ]
