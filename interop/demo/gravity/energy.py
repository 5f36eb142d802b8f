"""Total energy: over all pairs in float64 where that takes seconds, and from a tree where it would not."""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl

from interop.demo.gravity import reference
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tree import Tree
from interop.sharing.cl import devices, memory, programs, quirks, watchdog

_FLOPS_PER_PAIR = 40  # most of them in the square root
_EXACT_ON_CPU, _EXACT_IN_NUMPY = 2**17, 2**15
_THETA, _QUICK_THETA, _FEW = 0.3, 0.5, 4096
_QUICKER_IN_NUMPY = 256  # bodies, than building a kernel
_QUICKER_THAN_A_TREE = 8192  # bodies
_SHARES = 2**16  # of the total energy, that the device sums


def is_exact(simulation: Simulation | Hermite) -> bool:
    if isinstance(simulation, Hermite):
        return True
    device = simulation.queue.device
    most = max(_EXACT_ON_CPU, (devices.peak_gflops(device) * 2e7) ** 0.5)
    return simulation.problem.count <= (most if quirks.has_doubles(device) else _EXACT_IN_NUMPY)


def of_simulation(simulation: Simulation | Hermite) -> float:
    if isinstance(simulation, Hermite):
        sources = simulation.state(about_origin=True)[simulation.sources]
        return total_energy(simulation.queue, sources, simulation.softening)
    if is_exact(simulation):
        return total_energy(simulation.queue, simulation.state(about_origin=True), simulation.softening)
    return Gauge(simulation, _THETA).now()


def drift_scale(start: Bodies, energy: float, double: bool) -> float:
    """Return what a change is measured against: about the energy in the frame of the centre of mass."""
    kinetic, motion = start.kinetic_energy, start.mean(start.velocity)
    shared = float(start.mass.sum() * motion @ motion / 2)
    # A system that is barely bound has next to no energy.
    scale = max(abs(energy - shared), (kinetic - shared) / 100)
    # Rounding alone changes the energy of the motion that all bodies share.
    rounding = 1e4 * float(np.finfo(np.float64 if double else np.float32).eps) * kinetic
    return scale + rounding or math.inf


def needs_a_tree(simulation: Simulation) -> bool:
    """Return whether a gauge would take too long over all pairs."""
    most_exact = _QUICKER_THAN_A_TREE if quirks.has_doubles(simulation.queue.device) else _QUICKER_IN_NUMPY
    return bool(np.count_nonzero(simulation.start.mass) > most_exact)


class Gauge:
    """Measures a leapfrog's energy as it runs, in the time of a few steps, until the leapfrog is retuned."""

    def __init__(self, simulation: Simulation, theta: float = _QUICK_THETA) -> None:
        self._simulation, queue, problem = simulation, simulation.queue, simulation.problem
        self._tree, self._lender = None, simulation.solver if isinstance(simulation.solver, Tree) else None
        if needs_a_tree(simulation):
            theta = theta if problem.count > _FEW else 0
            self._tree = Tree(queue, problem, theta, potential=True, lender=self._lender)
            self._shares = memory.allocate(queue, _SHARES * problem.body_bytes // 4)
            self._kernel = programs.shipped(queue.context, "leapfrog", DOUBLE=int(problem.double)).energies

    def now(self) -> float:
        simulation, tree = self._simulation, self._tree
        queue, problem, units = simulation.queue, simulation.problem, simulation.units
        if not tree:
            return total_energy(queue, simulation.state(about_origin=True), simulation.softening)
        if not self._lender:
            cl.enqueue_copy(
                queue, tree.bodies, simulation.positions, byte_count=problem.count * problem.body_bytes
            )
        tree.accelerate()
        rows = tree.bodies, simulation.velocities, tree.accelerations
        self._kernel(queue, (_SHARES,), None, *rows, np.uint32(problem.count), self._shares)
        shares = memory.download(queue, self._shares, _SHARES, problem.real)
        if self._lender:
            self._lender.accelerate()
        return float(shares.sum(dtype=float)) * units.mass * units.speed**2


def total_energy(queue: cl.CommandQueue, bodies: Bodies, softening: float) -> float:
    """Sum over all pairs in float64: on the device if it has doubles and the bodies are many, or else in NumPy."""
    bodies = bodies[bodies.mass > 0]
    if not len(bodies):
        return 0.0
    if len(bodies) <= _QUICKER_IN_NUMPY or not quirks.has_doubles(queue.device):
        return bodies.kinetic_energy + reference.potential_energy(bodies, softening)
    group = 32
    stride = memory.round_up(len(bodies), group)
    columns = np.zeros((4, stride))
    columns[:, : len(bodies)] = [*bodies.position.T, bodies.mass]
    sources, potentials = memory.upload(queue, columns), memory.allocate(queue, stride * 8)
    kernel = programs.shipped(queue.context, "potential").potential
    arguments = sources, potentials, np.uint32(stride), np.float64(softening**2)
    watchdog.launch_in_tiles(
        queue, kernel, (stride,), (group,), *arguments, flops_per_item=stride * _FLOPS_PER_PAIR, double=True
    )
    return bodies.kinetic_energy + float(bodies.mass @ memory.download(queue, potentials, len(bodies), float))
