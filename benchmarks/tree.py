"""The tree solver's time against its error, and the same for the CUDA code jz-fmm.

    python benchmarks/tree.py 50000 500000
    python benchmarks/tree.py 16777216 --models plummer --thetas 0.4 0.5 0.7 --jzfmm 4,0.6 5,0.8

Times are by the wall clock, with the tree's build: the median of five rounds. Ours are of whole leapfrog steps, and
jz-fmm's of its forces alone. Errors are relative errors of the force on 2,000 bodies, against float64 sums over all.
--jzfmm takes pairs of an order and an opening angle, and needs `pip install 'jzfmm[cuda13]'`.
"""

import argparse
import functools
import statistics
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from interop.demo.gravity import models, tree
from interop.demo.gravity.simulation import Simulation
from interop.sharing.cl import devices, memory

TINY_DT = 1e-9  # so that both contestants keep working on the same system
SAMPLE, SHARES = 2000, 128


def milliseconds(work):
    def time_round():
        started, count = time.perf_counter(), 0
        while time.perf_counter() - started < 0.15:
            work()
            count += 1
        return 1000 * (time.perf_counter() - started) / count

    return statistics.median(time_round() for _ in range(5))


def exact_accelerations(queue, model, sample):
    kernel = cl.Program(queue.context, Path(__file__).with_name("exact.cl").read_text()).build().exact
    bodies = memory.upload(queue, np.column_stack([model.bodies.position, model.bodies.mass]))
    targets, shares = memory.upload(queue, sample), memory.allocate(queue, len(sample) * SHARES * 32)
    scalars = np.uint32(len(model.bodies)), np.float64(model.softening**2)
    kernel(queue, (SHARES, len(sample)), None, bodies, targets, shares, *scalars)
    return memory.download(queue, shares, (len(sample), SHARES, 4), float).sum(axis=1)[:, :3]


def time_interop(queue, model, theta):
    solver = functools.partial(tree.Tree, theta=theta)
    simulation = Simulation(queue, model.bodies, dt=TINY_DT, softening=model.softening, solver=solver)

    def step():
        simulation.step()
        queue.finish()

    return milliseconds(step), simulation.accelerations()


def time_jzfmm(model, order, theta):
    import jax
    from jzfmm import config, fmm
    from jztree.config import TreeConfig
    from jztree.data import PosMass

    TreeConfig.__hash__ = lambda self: hash(repr(self))  # jztree 1.2 has none, and jz-fmm 1.0.1 needs it
    settings = config.FMMConfig(
        kernel=config.PlummerKernel(model.softening),
        p=order,
        opening=config.OpeningByAngle(theta),
        alloc_fac_ilist=128,  # twice its default, which is too little for order 4 at 16 million bodies
    )
    position, mass = (
        jax.numpy.asarray(values, "float32") for values in (model.bodies.position, model.bodies.mass)
    )
    bodies = PosMass(pos=position, mass=mass)
    forces = jax.jit(lambda system: fmm.fast_multipole_method(system, settings).force())
    accelerations = np.asarray(forces(bodies))
    return milliseconds(lambda: forces(bodies).block_until_ready()), accelerations


def measure(queue, name, count, options):
    model = models.build(name, count)
    sample = np.random.default_rng(0).choice(count, min(count, SAMPLE), replace=False).astype(np.uint32)
    expected = exact_accelerations(queue, model, sample)

    def row(code, ms, accelerations):
        errors = np.linalg.norm(accelerations[sample] - expected, axis=1) / np.linalg.norm(expected, axis=1)
        median, percentile_99 = np.quantile(errors, [0.5, 0.99])
        print(f"| {name} | {count:,} | {code} | {ms:.2f} | {median:.3%} | {percentile_99:.2%} |", flush=True)

    for theta in options.thetas or [model.settings.get("theta", tree.DEFAULT_THETA)]:
        row(f"interop, θ {theta}", *time_interop(queue, model, theta))
    for pair in options.jzfmm:
        order, theta = pair.split(",")
        row(f"jz-fmm, order {order}, θ {theta}", *time_jzfmm(model, int(order), float(theta)))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("bodies", type=int, nargs="+")
    parser.add_argument("--models", nargs="+", default=["plummer", "collision"])
    parser.add_argument("--thetas", type=float, nargs="+", help="the model's own by default")
    parser.add_argument("--jzfmm", nargs="+", default=[], metavar="ORDER,THETA")
    parser.add_argument("--device")
    options = parser.parse_args()
    queue = devices.queue_on(cl.Context(devices.candidates(options.device)[:1]))
    print(devices.describe(queue.device))
    print("| Model | Bodies | Code | ms | Median error | 99th percentile |")
    for name in options.models:
        for count in options.bodies:
            measure(queue, name, count, options)


if __name__ == "__main__":
    main()
