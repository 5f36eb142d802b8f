"""What `nbody` does where it is not told: from the kind of device and its data sheet, never from timing."""

from __future__ import annotations

import dataclasses
import math

import pyopencl as cl

from interop.compute import devices, quirks
from interop.scenes.nbody import NbodyParameters
from interop.sharing.bridge import Bridge

_MOST_TRACED = 65_536


def sized_for(parameters: NbodyParameters, bridge: Bridge) -> NbodyParameters:
    """Fill in the model and the counts. A window gets fewer, since it must keep up with the clock."""
    if parameters.load:
        return parameters
    device, software_gl = bridge.device, bridge._calls.gpu() is None
    live = bridge._display is not None and bridge._display.kind == "window"
    model = parameters.model or "collision"
    has_galaxies = model not in ("plummer", "collapse")
    gflops = max(devices.peak_gflops(device), 1)
    if quirks.is_cpu(device):
        bodies = 4096 if live else 5120 if has_galaxies or parameters.solver == "direct" else 24_576
    elif parameters.solver == "direct":
        # A step of about 6 ms in a window, and 25 ms in a recording.
        bodies = 2 ** min(max(math.floor(math.log2(gflops * (3e5 if live else 1.2e6)) / 2), 12), 18)
    else:
        bodies = 2 ** min(max(math.floor(math.log2(gflops * (24 if live else 96))), 13), 20)
    stars = 600_000 if quirks.is_discrete(device) and not software_gl else 160_000
    if live and (software_gl or quirks.is_cpu(device)):
        stars = 50_000
    bodies = parameters.bodies or bodies
    tracers = parameters.tracers
    if tracers is None:
        tracers = stars if has_galaxies and bodies <= _MOST_TRACED else 0
    return dataclasses.replace(parameters, model=model, bodies=bodies, tracers=tracers)


def solver_for(device: cl.Device, count: int) -> str:
    """The tree takes over about where it becomes the quicker."""
    least = 16_384 if quirks.is_cpu(device) else 65_536 if quirks.is_discrete(device) else 32_768
    return "tree" if count >= least else "direct"
