"""Making the model that the parameters ask for. A million bodies take as long as the drivers take to start."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopencl as cl

from interop.demo.gravity import hermite, loading, models
from interop.demo.gravity.formats import arrays
from interop.demo.gravity.model import Model
from interop.demo.scenes.description import Arrays
from interop.demo.scenes.nbody import MOST_BODIES, ORBIT, NbodyParameters
from interop.sharing.cl import memory

_begun: dict[NbodyParameters, Future[Model]] = {}


def begin(sized: NbodyParameters, device: cl.Device) -> None:
    """In a thread, for `model` to take up."""
    if not sized.load:
        _require_room(sized, device, sized.bodies or 0, sized.tracers or 0)
        pool = ThreadPoolExecutor(1)
        _begun[sized] = pool.submit(_built_in, sized)
        pool.shutdown(wait=False)


def model(sized: NbodyParameters, device: cl.Device, has_audience: bool) -> Model:
    if sized.load:
        # A measured frame must be a fixed amount of work.
        is_measured = not has_audience and sized.steps_per_frame is not None
        loaded = _loaded(sized, is_measured or sized.asks_for_leapfrog)
        if loaded.settings.get("integrator") == "hermite":
            size = hermite.record_type(np.float64).itemsize
            memory.require_room(
                device,
                "bodies",
                len(loaded.bodies),
                largest_bytes=size,
                total_bytes=2 * size,
                host_bytes=4 * size,
            )
        _require_room(sized, device, len(loaded.bodies), sum(len(part.bodies) for part in loaded.tracers))
        return loaded
    begun = _begun.pop(sized, None)
    _begun.clear()
    if begun:
        return begun.result()
    _require_room(sized, device, sized.bodies or 0, sized.tracers or 0)
    return _built_in(sized)


def _built_in(given: NbodyParameters) -> Model:
    assert given.model and given.bodies and given.tracers is not None
    orbit = {name: getattr(given, name) for name in ORBIT if getattr(given, name) is not None}
    return models.build(given.model, given.bodies, given.tracers, given.softening, given.seed, **orbit)


def _loaded(given: NbodyParameters, has_fixed_steps: bool) -> Model:
    assert given.load
    if isinstance(given.load, Arrays):
        reading = arrays.read(given.load.by_name, MOST_BODIES)
        return loading.model_of(Path(given.load.name), reading, given.G, given.softening, has_fixed_steps)
    return loading.load(
        given.load,
        MOST_BODIES,
        columns=given.columns,
        G=given.G,
        softening=given.softening,
        has_fixed_steps=has_fixed_steps,
    )


def _require_room(given: NbodyParameters, device: cl.Device, bodies: int, tracers: int) -> None:
    body_bytes = 32 if given.precision == "double" else 16
    memory.require_room(
        device,
        "bodies",
        bodies,
        largest_bytes=2 * body_bytes,
        total_bytes=12 * body_bytes + 96,
        host_bytes=12 * body_bytes + 170,
    )
    memory.require_room(device, "stars", bodies + tracers, largest_bytes=16, total_bytes=96, host_bytes=240)
