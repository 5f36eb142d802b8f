"""Writing `nbody`'s snapshots, with the shot that a later run carries on."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from interop.demo.gravity.bodies import Bodies, Floats
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tracers import Tracers
from interop.demo.render.camera import CameraState
from interop.demo.render.exposure import MeterState
from interop.errors import UsageError
from interop.system import files


@dataclasses.dataclass(frozen=True)
class SavedShot:
    frame: int
    pace: float
    camera: CameraState
    meter: MeterState


def shot_of(model: Model, path: object) -> SavedShot | None:
    import msgspec  # verify's scripts run without it

    try:
        return msgspec.convert(model.shot, SavedShot | None)  # type: ignore[no-any-return]
    except msgspec.ValidationError as error:
        raise UsageError(f"Cannot read the snapshot {path}: in its shot, {error}.") from None


def write(
    pattern: Path,
    model: Model,
    simulation: Simulation | Hermite,
    state: Bodies,
    tracers: Tracers | None,
    settings: Mapping[str, str | float | None],
    shot: SavedShot,
    trails: Floats | None,
) -> None:
    """Write a snapshot. `state` has the user's masses, and positions about the simulation's origin."""
    from interop.demo.gravity.formats import snapshot

    now = dataclasses.replace(
        model,
        live=snapshot.moved(model.live, state),
        tracers=snapshot.moved(model.tracers, tracers.state()) if tracers else [],
        softening=simulation.softening,
        time=model.time + simulation.time,
        units=simulation.units,
        origin=model.origin + simulation.origin,
        settings={name: value for name, value in settings.items() if value is not None},
        shot=dataclasses.asdict(shot),
        trails=trails,
        records=simulation.records() if isinstance(simulation, Hermite) else None,
    )
    snapshot.write(files.writable(files.numbered(pattern, shot.frame)), now)
