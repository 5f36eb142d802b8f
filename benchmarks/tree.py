"""The tree solver's accuracy, speed, scaling and memory.

    python benchmarks/tree.py 104858 1048576 16777216
    python benchmarks/tree.py 100000 --rebound     against REBOUND's tree (pip install rebound)

Times are of whole leapfrog steps by the wall clock, the tree's build included: the median of five rounds. Errors
are relative errors of the force on a sample of bodies, against float64 sums over all bodies.
"""

import argparse
import functools
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl

from interop.compute import devices
from interop.gravity import models, reference
from interop.gravity.simulation import Simulation
from interop.gravity.tree import Tree

TINY_DT = 1e-6  # so that both contestants keep working on the same system


def seconds_a_step(step, finish):
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < 0.3:
        step()
        finish()
        steps += 1
    return (time.perf_counter() - started) / steps


def errors(got, expected):
    """The median and the 99th percentile."""
    return np.quantile(np.linalg.norm(got - expected, axis=1) / np.linalg.norm(expected, axis=1), [0.5, 0.99])


def rebound_at(model, theta):
    import rebound

    bodies, peer = model.bodies, rebound.Simulation()
    peer.root_size = 2.5 * np.abs(bodies.position).max()
    peer.integrator, peer.gravity = "leapfrog", "tree"
    peer.softening, peer.opening_angle2, peer.dt = model.softening, theta**2, TINY_DT
    for mass, (x, y, z) in zip(bodies.mass, bodies.position, strict=True):
        peer.add(m=mass, x=x, y=y, z=z)
    peer.steps(1)
    return peer


def against_rebound(model, simulation, sample, expected, own_errors):
    """REBOUND gets the widest angle, in steps of 0.05, at which its median error is no worse than ours."""
    for theta in np.arange(0.9, 0.1, -0.05):
        peer = rebound_at(model, theta)
        found = errors(
            np.array(
                [(each.ax, each.ay, each.az) for each in map(peer.particles.__getitem__, sample.tolist())]
            ),
            expected,
        )
        if found[0] <= own_errors[0]:
            break
    rounds = [
        (seconds_a_step(simulation.step, simulation.queue.finish), seconds_a_step(lambda: peer.steps(1), int))
        for _ in range(5)
    ]
    ours, theirs = np.median(rounds, axis=0)
    print(
        f"  REBOUND (float64, one thread) at theta {theta:.2f}: errors {found[0]:.3%}, {found[1]:.3%}; "
        f"{theirs * 1000:.0f} ms against {ours * 1000:.1f} ms, {theirs / ours:.1f}×"
    )


def measure(queue, name, count, options):
    started = time.perf_counter()
    model = models.build(name, count)
    built = time.perf_counter() - started
    simulation = Simulation(queue, model.bodies, dt=TINY_DT, softening=model.softening, solver=Tree)
    sample = np.random.default_rng(0).choice(count, min(count, options.pairs // count), replace=False)[:2000]
    exact = functools.partial(reference.accelerations, simulation.state(), model.softening)
    with ThreadPoolExecutor(min(os.cpu_count(), 16)) as pool:
        expected = np.concatenate(list(pool.map(exact, np.array_split(sample, 16))))
    found = errors(simulation.accelerations()[sample], expected)
    took = statistics.median(seconds_a_step(simulation.step, queue.finish) for _ in range(5))
    size_bytes = simulation.solver.size_bytes + 3 * simulation.velocities.size  # with the copies for a reset
    print(
        f"| {name} | {count:,} | {took * 1000:.2f} | {1 / took:.1f} | {found[0]:.3%} | {found[1]:.3%} "
        f"| {len(sample)} | {size_bytes / count:.0f} | {built:.1f} |",
        flush=True,
    )
    if options.rebound:
        against_rebound(model, simulation, sample, expected, found)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bodies", type=int, nargs="+")
    parser.add_argument("--models", nargs="+", default=["plummer", "collision"])
    parser.add_argument("--pairs", type=int, default=2**29, help="that the reference may take")
    parser.add_argument("--rebound", action="store_true")
    parser.add_argument("--device")
    options = parser.parse_args()
    queue = devices.queue_on(cl.Context(devices.candidates(options.device)[:1]))
    print(devices.describe(queue.device))
    print(
        "| Model | Bodies | ms a step | Steps/s | Median error | 99% | Sample | Bytes a body | Built in s |"
    )
    for name in options.models:
        for count in options.bodies:
            measure(queue, name, count, options)


if __name__ == "__main__":
    main()
