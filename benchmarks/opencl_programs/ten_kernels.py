"""Ten small kernels, each with an output of another type."""

from pathlib import Path

import numpy as np
import pyopencl as cl

COUNT, WIDEST_BYTES = 2**16, 16

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
program = cl.Program(queue.context, Path(__file__).with_suffix(".cl").read_text()).build()
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
given = cl.Buffer(queue.context, flags, hostbuf=np.random.default_rng(1).random(COUNT, np.float32))
for kernel in program.all_kernels():
    written = cl.Buffer(queue.context, flags, hostbuf=np.zeros(COUNT * WIDEST_BYTES, np.uint8))
    for _ in range(5):
        kernel(queue, (COUNT,), None, given, written)
        queue.finish()
