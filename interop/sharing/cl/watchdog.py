"""Keeping each launch short: a system resets a GPU that drives a display when one takes about 2 s.

The limit comes from the device's data sheet, never from timing, so the same input gives the same launches.
"""

import functools
import itertools
import math
from collections.abc import Sequence

import pyopencl as cl

from interop.sharing.cl import devices, programs, quirks

_SECONDS_AT_PEAK = 0.2  # so a kernel that reaches a tenth of the peak still ends in time
_MIN_GFLOPS = 50  # for a driver that gives no clock
_SLOW_DOUBLES_RATIO, _FAST_DOUBLES_RATIO = 64, 2


@functools.cache  # a scene asks in each frame, and the answer takes several calls to the driver
def flops_per_launch(device: cl.Device, double: bool) -> float:
    """Return the most arithmetic that one launch should hold."""
    if quirks.is_cpu(device):
        return math.inf
    flops = max(devices.peak_gflops(device), _MIN_GFLOPS) * 1e9 * _SECONDS_AT_PEAK
    if not double:
        return flops
    return flops / (_FAST_DOUBLES_RATIO if quirks.has_fast_doubles(device) else _SLOW_DOUBLES_RATIO)


def launches_for(device: cl.Device, flops: float, double: bool) -> int:
    """Return how many launches this much arithmetic needs."""
    return max(math.ceil(flops / flops_per_launch(device, double)), 1)


def launch_in_tiles(
    queue: cl.CommandQueue,
    kernel: programs.Kernel,
    size: Sequence[int],
    group: Sequence[int],
    *arguments: object,
    flops_per_item: float,
    double: bool,
) -> None:
    """Launch a kernel, which must find its work by `get_global_id` alone, in tiles of one work group or more."""
    launches = launches_for(queue.device, math.prod(size) * flops_per_item, double)
    groups_left = max(math.prod(size) // math.prod(group) // launches, 1)
    tile = []
    for side, group_side in zip(size, group, strict=True):
        groups_along = min(side // group_side, groups_left)
        tile.append(groups_along * group_side)
        groups_left //= groups_along

    starts = [range(0, side, step) for side, step in zip(size, tile, strict=True)]
    for offset in itertools.product(*starts):
        part = tuple(min(step, side - start) for step, side, start in zip(tile, size, offset, strict=True))
        kernel(queue, part, tuple(group), *arguments, global_offset=offset)
        if launches > 1:
            queue.flush()  # a driver may otherwise submit them as one batch, which the watchdog times whole
