"""An OpenCL program with no window, which ends by itself."""

from pathlib import Path

import numpy as np
import pyopencl as cl

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
program = cl.Program(queue.context, Path(__file__).with_name("three_parts.cl").read_text()).build()
values = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096)
for kernel in program.all_kernels():
    for _ in range(5):
        kernel(queue, (1024,), None, values, np.int32(10))
queue.finish()
