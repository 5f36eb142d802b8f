"""Total energy: over all pairs in float64 where that takes seconds, and from a tree where it would not."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from interop.compute import devices, memory, programs, quirks, watchdog
from interop.gravity import reference
from interop.gravity.bodies import Bodies
from interop.gravity.simulation import Simulation
from interop.gravity.tree import Tree

_FLOPS_PER_PAIR = 40  # most of them in the square root
_EXACT_ON_CPU, _EXACT_IN_NUMPY = 2**17, 2**15
_THETA, _FEW = 0.3, 4096
_QUICKER_IN_NUMPY = 256  # bodies, than building a kernel
_STEPS_TO_HIDE_IN = 100  # measuring twice costs as much as a few steps
_MOST_UNASKED = 2**22  # bodies. A second tree takes memory


def is_exact(simulation: Simulation) -> bool:
    device = simulation.queue.device
    most = max(_EXACT_ON_CPU, (devices.peak_gflops(device) * 2e7) ** 0.5)
    return simulation.problem.count <= (most if quirks.has_doubles(device) else _EXACT_IN_NUMPY)


def of_simulation(simulation: Simulation) -> float:
    if is_exact(simulation):
        return total_energy(simulation.queue, simulation.state(about_origin=True), simulation.softening)
    return Drift(simulation).energy(simulation.solver.bodies, simulation.velocities)


def is_cheap(simulation: Simulation, steps: int) -> bool:
    """Whether `drift` would go unnoticed after a run of that many steps."""
    count = simulation.problem.count
    return count <= _FEW or (steps >= _STEPS_TO_HIDE_IN and count <= _MOST_UNASKED)


def drift(simulation: Simulation, known: tuple[float, float] | None = None) -> float:
    """The change since the start, as a share of the energy about the centre of mass.

    `known` are the energies at the start and now, if they have been measured.
    """
    start = simulation.start
    first, last = known or _first_and_last(simulation)
    inner_kinetic = Bodies(
        start.mass, start.position, start.velocity - start.mean(start.velocity)
    ).kinetic_energy
    inner = first - start.kinetic_energy + inner_kinetic
    scale = max(abs(inner), inner_kinetic / 100)  # a system that is barely bound has next to no energy
    # Rounding alone changes the energy of the motion that all bodies share.
    scale += 1e4 * float(np.finfo(simulation.problem.real).eps) * start.kinetic_energy
    return (last - first) / scale if scale else 0.0


def _first_and_last(simulation: Simulation) -> tuple[float, float]:
    queue, softening, count = simulation.queue, simulation.softening, simulation.problem.count
    is_quick = not simulation.solver.theta and quirks.has_doubles(queue.device) and is_exact(simulation)
    if count > _FEW and not is_quick:
        tree = Drift(simulation)
        return tree.start, tree.energy(simulation.solver.bodies, simulation.velocities)
    now = simulation.state(about_origin=True)
    return total_energy(queue, simulation.start, softening), total_energy(queue, now, softening)


class Drift:
    """Quick enough to show while a simulation runs, and good to about 1e-4."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, queue, problem = simulation, simulation.queue, simulation.problem
        self._tree = Tree(queue, problem, _THETA if problem.count > _FEW else 0, potential=True)
        self._shares = memory.allocate(queue, problem.count * problem.body_bytes // 4)
        self._kernel = programs.shipped(queue.context, "leapfrog", DOUBLE=int(problem.double)).energies
        self.start = self.energy(*simulation.first)

    def energy(self, bodies: cl.Buffer, velocities: cl.Buffer) -> float:
        queue, problem, units, tree = (
            self._tree.queue,
            self._simulation.problem,
            self._simulation.units,
            self._tree,
        )
        cl.enqueue_copy(queue, tree.bodies, bodies, byte_count=problem.count * problem.body_bytes)
        tree.accelerate()
        self._kernel(queue, (problem.count,), None, bodies, velocities, tree.accelerations, self._shares)
        shares = memory.download(queue, self._shares, problem.count, problem.real)
        return float(shares.sum(dtype=float)) * units.mass * units.speed**2

    def now(self) -> float:
        """As a share of the energy at the start."""
        energy = self.energy(self._simulation.solver.bodies, self._simulation.velocities)
        return (energy - self.start) / (abs(self.start) or 1)


def total_energy(queue: cl.CommandQueue, bodies: Bodies, softening: float) -> float:
    """Over all pairs in float64: on the device where it has doubles and the work is worth a kernel, else in NumPy."""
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
