"""People's own bodies: reading any format, and warning of unlikely units."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from interop.demo.gravity import galaxy, orbits, reference, stepping
from interop.demo.gravity.bodies import Bodies, Indices, lengths
from interop.demo.gravity.formats import gadget, text, tipsy
from interop.demo.gravity.formats.reading import LARGEST, Reading
from interop.demo.gravity.galaxy import Stars
from interop.demo.gravity.model import Model
from interop.errors import UsageError
from interop.system import files

_LEAST_SINGLE_ORBIT = 0.01  # of the system's size. Single precision would blur a smaller one
_SAME_G = 0.01  # values this close differ only in their rounding
_LEAST_LIKELY_RATIO, _MOST_LIKELY_RATIO = 0.01, 1.5  # of kinetic to binding energy
_KNOWN_G = {
    6.6743e-11: "SI",
    6.6743e-8: "cgs",
    4.3009e-6: "kpc, km/s and solar masses",
    4.3009e-3: "pc, km/s and solar masses",
    2.9591e-4: "au, days and solar masses",
    1: "N-body units",
    39.478: "au, years and solar masses",
    4300.9: "kpc, km/s and 1e9 solar masses",
    43009: "kpc, km/s and 1e10 solar masses",
}
_DAY, _YEAR, _KPC_OVER_KM_S = 86_400, 31_557_600, 3.0857e16
# By G: the unit of length that it implies, and that of time in seconds.
_IMPLIED_UNITS = {
    6.6743e-11: ("m", 1.0),
    6.6743e-8: ("cm", 1.0),
    4.3009e-3: ("pc", _KPC_OVER_KM_S / 1000),
    2.9591e-4: ("AU", _DAY),
    39.478: ("AU", _YEAR),
    **dict.fromkeys((4.3009e-6, 4300.9, 43009), ("kpc", _KPC_OVER_KM_S)),
}


def load(
    path: Path,
    most: int = 2**26,
    *,
    columns: str | None = None,
    G: float | None = None,
    softening: float | None = None,
    has_fixed_steps: bool = False,
) -> Model:
    """Read a file. With `has_fixed_steps`, the defaults suit the leapfrog however few the bodies are."""
    if path.suffix.lower() == ".npz":
        return _resumed(path, most, columns, G, softening)
    return model_of(path, _read(path, most, columns, is_G_given=bool(G)), G, softening, has_fixed_steps)


def model_of(
    path: Path, reading: Reading, G: float | None, softening: float | None, has_fixed_steps: bool
) -> Model:
    about_G = _about_given_G(path, G, reading)
    if G:
        source = "as given"
    elif reading.G:
        G, source = reading.G, "from the file's units"
    else:
        G, source = 1, "the default"
    found, radius = reading.bodies, reading.bodies.radius
    bodies = Bodies(found.mass * G, found.position, found.velocity)
    if radius < 1 / LARGEST or not (bodies.mass.sum() == 0 or 1 / LARGEST < bodies.mass.sum() < LARGEST**1.5):
        raise UsageError(f"{path}: the system's size, or G times its mass, is out of range. Use other units.")
    _require_smaller(softening, radius)

    population = np.broadcast_to(reading.population, len(bodies)).astype(np.uint8)
    lit = population != galaxy.DARK
    # The pace is set by what is seen, which a halo may outweigh and outreach many times.
    seen = bodies[lit] if lit.any() else bodies
    sources = stepping.sources_among(bodies.mass)
    pace = stepping.pace_for(bodies, seen, sources)
    if len(sources) <= stepping.MOST_ADAPTIVE and not has_fixed_steps:
        motion = _for_hermite(bodies, sources, pace, softening or 0.0)
    else:
        motion = _for_leapfrog(bodies, sources, pace, softening)
    softening = motion.softening
    stars = Stars(found, population, lengths(bodies.position - seen.centre) * (4 / seen.radius))
    notes = (
        f"Read {path.name} as {reading.description}: {len(found):,} bodies of mass {found.mass.sum():.8g} in all.",
        *reading.notes,
        f"G is {G:g} ({source}), and the softening {softening:.3g}.",
        *motion.notes,
    )
    warnings = (*reading.warnings, *about_G, *_about_balance(bodies, softening, G))
    implied = next(
        (units for known, units in _IMPLIED_UNITS.items() if abs(G / known - 1) < _SAME_G), ("", None)
    )
    length_unit, time_unit_seconds = reading.length_and_time or implied
    return Model(
        [stars],
        [],
        softening,
        motion.longest_dt,
        motion.pace,
        G=G,
        settings=motion.settings,
        notes=notes,
        warnings=warnings,
        looks=reading.looks,
        length_unit=length_unit,
        time_unit_seconds=time_unit_seconds,
    )


@dataclasses.dataclass(frozen=True)
class _Motion:
    softening: float
    longest_dt: float
    pace: float
    settings: dict[str, str]
    notes: Sequence[str] = ()


def _for_hermite(bodies: Bodies, sources: Indices, pace: float, softening: float) -> _Motion:
    notes = []
    if light := np.count_nonzero(bodies.mass) - len(sources):
        notes.append(
            f"The {light:,} lightest bodies hold under a millionth of the mass, and pull on nothing here."
        )
    affordable, pair = stepping.affordable_pace(bodies, sources, softening)
    if affordable < pace:
        notes.append(
            f"The clip is slowed {pace / affordable:.3g} times, to {affordable:.3g} units of time a second, since "
            f"{pair} circle each other so quickly. --pace would speed it up."
        )
        pace = affordable
    # The step serves only if a live parameter brings in the leapfrog.
    return _Motion(softening, pace / 1500, pace, {"integrator": "hermite", "precision": "double"}, notes)


def _for_leapfrog(bodies: Bodies, sources: Indices, pace: float, softening: float | None) -> _Motion:
    pairs = orbits.lasting(bodies)
    if softening is None:
        softening = stepping.leapfrog_softening(bodies, pairs)
    has_close_pairs = (pairs.pericentre < _LEAST_SINGLE_ORBIT * bodies.radius).any()
    precision = "double" if len(sources) <= orbits.FEW_BODIES or has_close_pairs else "single"
    return _Motion(
        softening, stepping.leapfrog_step(bodies, pairs, softening, pace), pace, {"precision": precision}
    )


def _require_smaller(softening: float | None, radius: float) -> None:
    if softening and softening > 1e6 * radius:
        raise UsageError(
            f"A softening of {softening:g} dwarfs this system, whose size is {radius:.3g}. Use less."
        )


def _read(path: Path, most: int, columns: str | None, is_G_given: bool) -> Reading:
    data = files.read(path)
    is_hdf5, order = data.startswith(gadget.MAGIC), tipsy.byte_order(data)
    if columns and (is_hdf5 or order):
        raise UsageError(f"{path} is not a text table. Leave out --columns.")
    if is_hdf5:
        return gadget.read(path, data, most)
    if order:
        return tipsy.read(path, data, order, most)
    return text.read(path, data, most, columns, is_G_given)


def _about_given_G(path: Path, given: float | None, reading: Reading) -> list[str]:
    """--G may change the strength of gravity. Nature's own value in other units than the file's is a slip."""
    if not given or not reading.G or abs(given / reading.G - 1) < _SAME_G:
        return []
    meant = [units for known, units in _KNOWN_G.items() if known != 1 and abs(given / known - 1) < _SAME_G]
    if meant and reading.is_G_certain:
        raise UsageError(
            f"--G {given:g} is the value in {meant[0]}, but the units of {path} make it {reading.G:.6g}. "
            "Leave out --G, or correct the file's units."
        )
    return [
        f"The units of {path} make G {reading.G:.6g}. --G {given:g} is used instead, which makes gravity "
        f"{given / reading.G:.3g} times as strong. Leave out --G to follow the file."
    ]


def _resumed(path: Path, most: int, columns: str | None, G: float | None, softening: float | None) -> Model:
    from interop.demo.gravity.formats import snapshot

    model = snapshot.read(path, most)
    if columns or G not in (None, model.G):
        raise UsageError(
            f"{path} is a snapshot, with its own columns and a G of {model.G:g}. Leave them out."
        )
    _require_smaller(softening, model.bodies.radius)
    count = sum(len(part.bodies) for part in model.live)
    note = f"Read {path.name} as a snapshot: {count:,} bodies at time {model.time:.6g}."
    if softening is not None and softening != model.softening:
        model = dataclasses.replace(model, softening=softening, records=None)
    return dataclasses.replace(model, notes=(note,))


def _about_balance(bodies: Bodies, softening: float, G: float) -> list[str]:
    """Twice the kinetic energy equals the binding energy in a steady system."""
    kinetic = bodies.inner_kinetic_energy
    binding = -reference.potential_energy(stepping.reduced(bodies.framework), softening)
    if not (kinetic and binding):
        return []
    ratio = kinetic / binding
    if _LEAST_LIKELY_RATIO < ratio < _MOST_LIKELY_RATIO:
        return []
    steady = 2 * ratio * G
    near = [
        f"{known:g} in {units}"
        for known, units in _KNOWN_G.items()
        if 0.1 < known / steady < 4 and abs(known / G - 1) > _SAME_G
    ]
    hint = f"; it is {', and '.join(near)}" if near else ""
    state = "far from bound" if ratio > 1 else "almost at rest, and will collapse"
    return [
        f"This system is {state}: its kinetic energy is {ratio:.3g} times its binding energy. That usually means "
        f"a wrong --G or column order, or missing mass. A G of about {steady:.2g} would keep it steady{hint}."
    ]
