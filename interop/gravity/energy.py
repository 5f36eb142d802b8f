"""Total energy in float64: on the device where it has doubles, else in NumPy."""

import numpy as np
import pyopencl as cl

from interop.compute import memory, programs, quirks
from interop.gravity import reference
from interop.gravity.bodies import Bodies

_PAIRS_A_LAUNCH = 2**31  # a desktop's watchdog kills a kernel that runs for seconds


def total_energy(queue: cl.CommandQueue, bodies: Bodies, softening: float) -> float:
    if not quirks.has_doubles(queue.device):
        return bodies.kinetic_energy + reference.potential_energy(bodies, softening)
    group = 32
    stride = memory.round_up(len(bodies), group)
    columns = np.zeros((4, stride))
    columns[:, : len(bodies)] = [*bodies.position.T, bodies.mass]
    sources, potentials = memory.upload(queue, columns), memory.allocate(queue, stride * 8)
    kernel = programs.shipped(queue.context, "potential").potential
    kernel.set_args(sources, potentials, np.uint32(stride), np.float64(softening**2))
    rows = memory.round_up(max(_PAIRS_A_LAUNCH // stride, 16384), group)
    for first in range(0, stride, rows):
        cl.enqueue_nd_range_kernel(queue, kernel, (min(rows, stride - first),), (group,), (first,))
    return bodies.kinetic_energy + float(bodies.mass @ memory.download(queue, potentials, len(bodies), float))
