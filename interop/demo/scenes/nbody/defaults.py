"""What `nbody` does where it is not told: from the kind of device and its data sheet, never from timing."""

from __future__ import annotations

import dataclasses
import math

import pyopencl as cl

from interop.demo.scenes.nbody import NbodyParameters
from interop.sharing.cl import devices, quirks

_MOST_TRACED = 65_536


def sized_for(
    parameters: NbodyParameters, device: cl.Device, software_gl: bool, live: bool
) -> NbodyParameters:
    """Fill in the model and the counts. A window gets fewer, since it must keep up with the clock."""
    if parameters.load:
        return parameters
    model = parameters.model or "collision"
    has_galaxies = model not in ("plummer", "collapse")
    stars = 600_000 if quirks.is_discrete(device) and not software_gl else 160_000
    if live and (software_gl or quirks.is_cpu(device)):
        stars = 50_000
    bodies = parameters.bodies or _bodies_for(device, live, has_galaxies, parameters.solver == "direct")
    tracers = parameters.tracers
    if tracers is None:
        tracers = stars if has_galaxies and bodies <= _MOST_TRACED else 0
    return dataclasses.replace(parameters, model=model, bodies=bodies, tracers=tracers)


def _bodies_for(device: cl.Device, live: bool, has_galaxies: bool, is_direct: bool) -> int:
    if quirks.is_cpu(device):
        if live:
            return 4096
        return 5120 if has_galaxies or is_direct else 24_576
    gflops = max(devices.peak_gflops(device), 1)
    if is_direct:
        # A step of about 6 ms in a window, and 25 ms in a recording.
        interactions = gflops * (3e5 if live else 1.2e6)
        return _power_of_two_below(math.sqrt(interactions), least=2**12, most=2**18)
    return _power_of_two_below(gflops * (24 if live else 96), least=2**13, most=2**20)


def _power_of_two_below(count: float, least: int, most: int) -> int:
    return min(max(2 ** math.floor(math.log2(count)), least), most)


def solver_for(device: cl.Device, count: int) -> str:
    """The tree takes over about where it becomes the quicker."""
    if quirks.is_cpu(device):
        least = 16_384
    elif quirks.is_discrete(device):
        least = 65_536
    else:
        least = 32_768
    return "tree" if count >= least else "direct"
