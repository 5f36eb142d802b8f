"""From nbody's parameters to a model and the integrator's settings.

The defaults come from the kind of device and its data sheet, and never from timing.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from interop.demo.gravity import direct, hermite, models, tree
from interop.demo.gravity.model import Model
from interop.demo.gravity.solver import Problem, Solver
from interop.demo.scenes.description import Arrays
from interop.demo.scenes.nbody import MAX_BODIES, ORBIT, NbodyParameters
from interop.sharing.cl import devices, memory, quirks

_MAX_BODIES_WITH_TRACERS = 65_536
_STARS_PER_PARCEL, _MIN_DEFAULT_PARCELS, _MAX_DEFAULT_PARCELS = 3, 2000, 200_000
_prefetched: dict[NbodyParameters, Future[Model]] = {}


def with_default_counts(
    given: NbodyParameters, device: cl.Device, software_gl: bool, is_live: bool, is_demo: bool = True
) -> NbodyParameters:
    """Fill in the model and the counts. A live demo gets fewer, since it must keep up with the clock."""
    if given.load:
        return given
    model = given.model or "collision"
    has_galaxies = model not in ("plummer", "collapse")
    bodies = given.bodies or _default_bodies(device, is_live, has_galaxies, given.solver == "direct")
    if given.tracers is not None:
        tracers = given.tracers
    elif not has_galaxies or bodies > _MAX_BODIES_WITH_TRACERS:
        tracers = 0
    elif is_live and (software_gl or quirks.is_cpu(device)):
        tracers = 36_000
    else:
        tracers = 600_000 if quirks.is_discrete(device) and not software_gl else 100_000
    gas = given.gas
    if gas is None and is_demo:  # a measured scene keeps the work and the parameters that baselines hold
        gas = min((bodies + tracers) // _STARS_PER_PARCEL, _MAX_DEFAULT_PARCELS)
        gas = gas if has_galaxies and gas >= _MIN_DEFAULT_PARCELS else 0
    return dataclasses.replace(given, model=model, bodies=bodies, tracers=tracers, gas=gas)


def _default_bodies(device: cl.Device, is_live: bool, has_galaxies: bool, is_direct: bool) -> int:
    if quirks.is_cpu(device):
        if is_live:
            return 4096
        return 5120 if has_galaxies or is_direct else 24_576
    gflops = max(devices.peak_gflops(device), 1)
    if is_direct:
        # A step of about 6 ms in a window, and 25 ms in a recording.
        interactions = gflops * (3e5 if is_live else 1.2e6)
        return _power_of_two_below(math.sqrt(interactions), least=2**12, most=2**18)
    return _power_of_two_below(gflops * (24 if is_live else 96), least=2**13, most=2**20)


def _power_of_two_below(count: float, least: int, most: int) -> int:
    return min(max(2 ** math.floor(math.log2(count)), least), most)


def prefetch_model(given: NbodyParameters, device: cl.Device, is_live: bool) -> None:
    """Start to build the model in a thread, since a million bodies take as long as the drivers take to start."""
    if not given.load:
        given = with_default_counts(given, device, software_gl=False, is_live=is_live)
        _require_room(given, device, given.bodies or 0, given.tracers or 0)
        pool = ThreadPoolExecutor(1)
        _prefetched[given] = pool.submit(_built_in_model, given)
        pool.shutdown(wait=False)


def build_model(given: NbodyParameters, device: cl.Device, is_demo: bool) -> Model:
    prefetched = _prefetched.pop(given, None)
    _prefetched.clear()
    if prefetched:
        return prefetched.result()
    if not given.load:
        _require_room(given, device, given.bodies or 0, given.tracers or 0)
        return _built_in_model(given)

    from interop.demo.gravity import loading  # needs msgspec, and verify's scripts run without that
    from interop.demo.gravity.formats import arrays

    # A measured frame must be a fixed amount of work.
    is_fixed = given.asks_for_leapfrog or (not is_demo and given.steps_per_frame is not None)
    if isinstance(given.load, Arrays):
        reading = arrays.read(given.load.by_name, MAX_BODIES)
        model = loading.model_of(Path(given.load.name), reading, given.G, given.softening, is_fixed)
    else:
        options: dict[str, Any] = {"columns": given.columns, "G": given.G, "softening": given.softening}
        model = loading.load(given.load, MAX_BODIES, **options, has_fixed_steps=is_fixed)
    count = len(model.bodies)
    if model.settings.get("integrator") == "hermite":
        size = hermite.record_type(np.float64).itemsize
        memory.require_room(
            device, "bodies", count, largest_bytes=size, total_bytes=2 * size, host_bytes=4 * size
        )
    _require_room(given, device, count, sum(len(part.bodies) for part in model.tracers))
    return model


def _built_in_model(given: NbodyParameters) -> Model:
    assert given.model and given.bodies and given.tracers is not None
    orbit = {name: getattr(given, name) for name in ORBIT if getattr(given, name) is not None}
    is_galactic = given.units == "galactic"
    return models.build(
        given.model,
        given.bodies,
        given.tracers,
        given.softening,
        given.seed,
        is_galactic,
        given.gas or 0,
        **orbit,
    )


def _require_room(given: NbodyParameters, device: cl.Device, bodies: int, tracers: int) -> None:
    size = 32 if given.precision == "double" else 16
    memory.require_room(
        device,
        "bodies",
        bodies,
        largest_bytes=2 * size,
        total_bytes=12 * size + 96,
        host_bytes=12 * size + 170,
    )
    memory.require_room(device, "stars", bodies + tracers, largest_bytes=16, total_bytes=96, host_bytes=240)
    memory.require_room(
        device, "parcels of gas", given.gas or 0, largest_bytes=48, total_bytes=170, host_bytes=520
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    """A snapshot stores these. All but the integrator are named as the parameter that sets them."""

    precision: str
    solver: str
    integrator: str = "leapfrog"
    theta: float = tree.DEFAULT_THETA
    dt: float | None = None
    steps_per_frame: int | None = None

    def solver_for(self, is_demo: bool) -> Callable[[cl.CommandQueue, Problem], Solver]:
        if self.solver == "tree":
            return functools.partial(tree.Tree, theta=self.theta)
        return direct.best_for if is_demo else direct.for_measuring


def choose_settings(given: NbodyParameters, model: Model, device: cl.Device) -> Settings:
    """Return what the user gave, else what the model or its snapshot has, else what suits the device."""
    solver = "tree" if len(model.bodies) >= _least_bodies_for_tree(device) else "direct"
    chosen: dict[str, Any] = {"precision": "single", "solver": solver, **model.settings}
    if not quirks.has_doubles(device):
        chosen["precision"] = "single"
    if given.asks_for_leapfrog:
        chosen["integrator"] = "leapfrog"
    elif chosen.get("integrator") == "hermite":
        chosen["solver"] = "direct"
    if given.dt:  # the saved count of steps was for another step
        chosen.pop("steps_per_frame", None)
    if given.theta is not None:
        chosen["solver"] = "tree"
    for field in dataclasses.fields(Settings):
        if getattr(given, field.name, None) not in (None, "auto"):
            chosen[field.name] = getattr(given, field.name)
    return Settings(**chosen)


def _least_bodies_for_tree(device: cl.Device) -> int:
    """Return about where the tree becomes quicker than direct sums."""
    if quirks.is_cpu(device):
        return 16_384
    return 65_536 if quirks.is_discrete(device) else 32_768
