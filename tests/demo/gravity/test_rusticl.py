"""Mesa's rusticl on llvmpipe leaves a work item's loops after 65,535 rounds, and gives no error."""

from pathlib import Path

import pytest

from tests import commands, tools

ICD = Path("/etc/OpenCL/vendors/rusticl.icd")
WORST_ERROR = """
import numpy as np, pyopencl as cl
from interop.demo.gravity import models, reference
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tree import Tree

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()))
simulation = Simulation(queue, models.build("plummer", 4000).bodies, dt=0.01, softening=0.02, solver=Tree)
expected = reference.accelerations(simulation.state(about_origin=True), 0.02, np.arange(4000))
print(max(np.linalg.norm(simulation.accelerations() - expected, axis=1) / np.linalg.norm(expected, axis=1)))
"""


@pytest.mark.slow
def test_the_trees_forces_are_right():
    if not ICD.exists():
        tools.missing("not installed: rusticl")
    done = commands.python(WORST_ERROR, OCL_ICD_VENDORS=str(ICD), RUSTICL_ENABLE="llvmpipe")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 0.03
