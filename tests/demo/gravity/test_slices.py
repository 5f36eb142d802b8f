"""Forces shared among many launches, as on a GPU that drives a display. The limit on a launch is made up."""

import functools

import numpy as np
import pytest

from interop.demo.gravity import direct
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tree import Tree
from interop.sharing.cl import memory, programs, quirks, watchdog
from tests.demo.gravity.test_direct import cloud

COUNT = 9001
SOLVERS = {
    "tiled": direct.Tiled,
    "pairs": direct.Pairs,
    "vector walk": functools.partial(Tree, on_cpu=True),
    "work-group walk": functools.partial(Tree, on_cpu=False),
}


def limit_launches(monkeypatch, flops):
    monkeypatch.setattr(watchdog, "flops_per_launch", lambda device, double: flops)


@pytest.mark.slow
@pytest.mark.parametrize("name", SOLVERS)
def test_slices_give_the_bits_of_one_launch(bridge, monkeypatch, name):
    if name == "pairs" and not quirks.accepts_ptx(bridge.device):
        pytest.skip("this kernel is for NVIDIA GPUs")

    def after_a_step():
        simulation = Simulation(bridge.queue, cloud(COUNT), dt=0.01, softening=0.02, solver=SOLVERS[name])
        simulation.step()
        return simulation

    whole = after_a_step()
    assert whole.solver.slices == 1
    for flops in (COUNT**2 * 20 / 1.5, COUNT**2 * 20 / 6.5, 1):
        limit_launches(monkeypatch, flops)
        sliced = after_a_step()
        assert sliced.solver.slices > 1
        assert (sliced.accelerations() == whole.accelerations()).all()


@pytest.mark.parametrize(("flops", "most_items"), [(1e9, 960), (500, 500), (100, 100), (1, 16)])
def test_tiles_cover_a_range_once_and_keep_to_the_limit(bridge, monkeypatch, tmp_path, flops, most_items):
    (tmp_path / "mark.cl").write_text(
        "kernel void mark(global uint *marks) {"
        "  marks[get_global_id(1) * 40 + get_global_id(0)] += get_global_size(0) * get_global_size(1) << 8 | 1;"
        "}"
    )
    queue = bridge.queue
    kernel = programs.ProgramFile(queue.context, tmp_path / "mark.cl").kernel("mark")
    marks = memory.zeros(queue, 40 * 24 * 4)
    limit_launches(monkeypatch, flops)
    watchdog.launch_in_tiles(queue, kernel, (40, 24), (4, 4), marks, flops_per_item=1, double=False)
    launch_items, visits = np.divmod(memory.download(queue, marks, 40 * 24, np.uint32), 256)
    assert (visits == 1).all()
    assert most_items / 2 < launch_items.max() <= most_items
