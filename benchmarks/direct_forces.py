"""All-pairs gravity against a peer, in one run.

    python benchmarks/direct_forces.py                        # against the plain kernel
    python benchmarks/direct_forces.py --cuda-sample ./nbody  # against NVIDIA's CUDA nbody sample

Every rate is for whole leapfrog steps by the wall clock, on bodies of unequal mass, at N² interactions a
step. Rounds alternate between the contestants, and the median round is shown.
"""

import argparse
import re
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from interop.demo.gravity import direct, reference, spheres
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.solver import Solver
from interop.sharing.cl import devices, quirks
from interop.sharing.cl.programs import ProgramFile

SOFTENING = 0.01
ROUND_SECONDS = 0.5


class Plain(Solver):
    name = "plain"

    def __init__(self, queue, problem):
        super().__init__(queue, problem, 64)
        kernel = ProgramFile(queue.context, Path(__file__).with_name("plain.cl")).kernel("accelerate")
        kernel.set_args(self.bodies, self.accelerations, np.uint32(self.padded), problem.softening_squared)
        self._launches = [(kernel, (self.padded,), (64,))]


def cluster(count):
    random = np.random.default_rng(0)
    bodies = spheres.plummer(random, count, SOFTENING)
    order = random.permutation(count)
    return Bodies(
        bodies.mass * random.uniform(0.1, 1.9, count), bodies.position[order], bodies.velocity[order]
    )


def force_errors(simulation):
    sample = np.arange(min(256, len(simulation.start)))
    expected = reference.accelerations(simulation.state(), SOFTENING, sample)
    error = simulation.accelerations()[sample] - expected
    return np.linalg.norm(error, axis=1) / np.linalg.norm(expected, axis=1)


def rate(simulation, steps):
    started = time.perf_counter()
    for _ in range(steps):
        simulation.step()
    simulation.queue.finish()
    return len(simulation.start) ** 2 * steps / (time.perf_counter() - started) / 1e9


def cuda_sample_rate(binary, count, steps):
    command = [binary, "-benchmark", f"-numbodies={count}", f"-i={steps}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"([\d.]+) billion interactions", output)[1])


def measure(queue, count, cuda_sample, rounds):
    solvers = [direct.best_for]
    if not quirks.is_cpu(queue.device):
        solvers.append(direct.Tiled)
    if not cuda_sample:
        solvers.append(Plain)
    bodies = cluster(count)
    simulations = [
        Simulation(queue, bodies, dt=1e-3, softening=SOFTENING, solver=solver) for solver in solvers
    ]
    steps = [
        max(2, round(ROUND_SECONDS * rate(simulation, 2) * 1e9 / count**2)) for simulation in simulations
    ]
    rates = []
    for _ in range(rounds):
        rates.append(
            [rate(simulation, length) for simulation, length in zip(simulations, steps, strict=True)]
        )
        if cuda_sample:
            rates[-1].append(cuda_sample_rate(cuda_sample, count, steps[0]))
    *ours, peer = [statistics.median(column) for column in zip(*rates, strict=True)]
    for simulation, own in zip(simulations, ours, strict=False):
        errors = force_errors(simulation)
        print(
            f"| {count:,} | {simulation.solver.name} | {own:,.2f} | {peer:,.2f} | {own / peer:.2f}× "
            f"| {np.median(errors):.1e} | {errors.max():.1e} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cuda-sample", help="path of the sample's binary, built with --use_fast_math")
    parser.add_argument("--bodies", type=int, nargs="+")
    parser.add_argument("--device")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    device = devices.candidates(options.device)[0]
    queue = devices.queue_on(cl.Context([device]))
    print(devices.describe(device))
    print("| Bodies | Kernel | G interactions/s | Peer | Ratio | Median error | Largest error |")
    for count in options.bodies or ([8192] if quirks.is_cpu(device) else [2**14, 2**16, 2**18, 2**20]):
        measure(queue, count, options.cuda_sample, options.rounds)


if __name__ == "__main__":
    main()
